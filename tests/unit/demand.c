/* The feed equals a plain model, for one caller or many, across blocks and on disk. */
#include "replay/setup/demand.h"

#define CALLERS 3
#define REQUESTS 40000

struct request {
	int64_t arrival_us;
	uint32_t caller;
	bool refused;
};

struct feeding {
	const rf_trace *trace;
	struct rf_demand demand;
	GArray **arrivals; /* by caller; the pass has one thread */
};

/* Some seconds hold more than two blocks of one caller. */
static struct request *random_requests(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(5);
	struct request *requests = g_new(struct request, REQUESTS);
	int64_t now_us = -100 * RF_SECOND_US;
	for (size_t i = 0; i < REQUESTS; i++) {
		bool flood = i > 3000 && i < 30000;
		now_us += !flood && g_rand_int_range(random, 0, 9) == 0 ? g_rand_int_range(random, 1, 4) * RF_SECOND_US
									: 0;
		int caller = flood && i % 10 ? 0 : g_rand_int_range(random, 0, CALLERS);
		requests[i] = (struct request){ now_us, (uint32_t)caller, g_rand_int_range(random, 0, 5) == 0 };
	}
	return requests;
}

static rf_trace *trace_of(const struct request *requests, int64_t memory_bytes)
{
	rf_trace *trace = rf_trace_new(RF_WITH(LOGGED), (struct rf_resources){ 1, memory_bytes });
	for (char name[] = "a"; name[0] < 'a' + CALLERS; name[0]++)
		rf_names_add(rf_trace_names(trace, RF_FIELD_CALLER), rf_str_of(name));
	g_autofree struct rf_block *block = rf_block_new(RF_WITH(ARRIVAL) | RF_WITH(CALLER) | RF_WITH(LOGGED), 1000);
	for (size_t i = 0; i < REQUESTS; i++) {
		block->arrival_us[i % 1000] = requests[i].arrival_us;
		block->callers[i % 1000] = requests[i].caller;
		block->logged[i % 1000] = requests[i].refused ? RF_LOGGED_REFUSED : RF_LOGGED_PASSED;
		block->count = i % 1000 + 1;
		if (block->count == 1000)
			rf_trace_append(trace, block, (struct rf_origin){ .offset = i });
	}
	g_assert_true(rf_trace_seal(trace, NULL));
	return trace;
}

static void collect(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct feeding *feeding = visit->context;
	int64_t last_us = INT64_MIN, steps_back = 0;
	rf_feed_start(visit->scratch, cursor, &feeding->demand, (struct rf_fills){ 0 });
	for (const struct rf_block *block; (block = rf_feed_next(visit->scratch));) {
		g_assert_true(block->count > 0 && block->count <= RF_BLOCK_ROWS);
		for (size_t row = 0; row < block->count; last_us = block->arrival_us[row++]) {
			steps_back += block->arrival_us[row] < last_us;
			g_array_append_val(feeding->arrivals[rf_block_caller(block, row)], block->arrival_us[row]);
		}
	}
	g_assert_cmpint(steps_back, ==, 0);
}

static void *new_feed(const void *context)
{
	return rf_feed_new(((const struct feeding *)context)->trace);
}

static GArray *feed_one(rf_trace *trace, struct rf_demand demand, bool as_one, uint32_t caller)
{
	static const uint32_t one_partition[CALLERS] = { 0 };
	GArray *arrivals[CALLERS];
	for (size_t i = 0; i < CALLERS; i++)
		arrivals[i] = g_array_new(false, false, sizeof(int64_t));
	struct feeding feeding = { trace, demand, arrivals };
	struct rf_pass pass = { collect, &feeding, as_one ? one_partition : NULL, .scratch_new = new_feed,
				.scratch_free = (GDestroyNotify)rf_feed_free };
	g_assert_true(rf_trace_run(trace, &pass, NULL));
	for (size_t i = 0; i < CALLERS; i++)
		if (i != caller)
			g_array_unref(arrivals[i]);
	return arrivals[caller];
}

/* For a whole growth. */
static GArray *model(const struct request *requests, struct rf_demand demand, uint32_t caller)
{
	GArray *arrivals = g_array_new(false, false, sizeof(int64_t));
	for (const struct request *request = requests; request < requests + REQUESTS; request++)
		if (request->caller == caller && !(request->refused && demand.logged_refusals == RF_REFUSALS_DROP))
			for (int64_t copy = 0; copy < MAX(1, demand.growth.parts); copy++)
				g_array_append_val(arrivals, request->arrival_us);
	int64_t *at_us = (int64_t *)arrivals->data;
	for (guint begin = 0, end = 0; demand.spread && begin < arrivals->len; begin = end) {
		while (end < arrivals->len && at_us[end] == at_us[begin])
			end++;
		for (guint i = begin; i < end; i++)
			at_us[i] += (i - begin) * RF_SECOND_US / (end - begin);
	}
	return arrivals;
}

static bool are_equal(const GArray *a, const GArray *b)
{
	return a->len == b->len && memcmp(a->data, b->data, a->len * sizeof(int64_t)) == 0;
}

static void test_against_model(void)
{
	static const struct rf_demand demands[] = {
		{ .spread = true },
		{ .logged_refusals = RF_REFUSALS_DROP },
		{ .logged_refusals = RF_REFUSALS_DROP, .growth = { 3, 1 }, .spread = true },
	};
	g_autofree struct request *requests = random_requests();
	for (int way = 0; way < 4; way++) {
		g_autoptr(rf_trace) trace = trace_of(requests, way & 1 ? 1 << 16 : 1 << 28);
		for (size_t i = 0; i < G_N_ELEMENTS(demands); i++)
			for (uint32_t caller = 0; caller < 2; caller++) {
				g_autoptr(GArray) fed = feed_one(trace, demands[i], way & 2, caller);
				g_autoptr(GArray) expected = model(requests, demands[i], caller);
				g_assert_true(are_equal(fed, expected));
			}
	}
}

static void test_fractions_and_folds_ignore_the_partition(void)
{
	g_autofree struct request *requests = random_requests();
	g_autoptr(rf_trace) trace = trace_of(requests, 1 << 28);
	g_autoptr(GArray) plain = model(requests, (struct rf_demand){ 0 }, 1);
	for (int64_t tenths = 3; tenths < 30; tenths += 12) {
		struct rf_demand demand = { .growth = { tenths, 10 } };
		g_autoptr(GArray) grown = feed_one(trace, demand, false, 1);
		g_assert_cmpint(ABS((int64_t)grown->len * 10 - plain->len * tenths), <, 10);
		demand.logged_refusals = RF_REFUSALS_FOLD;
		demand.spread = true;
		g_autoptr(GArray) alone = feed_one(trace, demand, false, 1),
				  together = feed_one(trace, demand, true, 1);
		g_assert_cmpuint(alone->len, <, grown->len);
		g_assert_true(are_equal(alone, together));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	g_test_add_func("/demand/model", test_against_model);
	g_test_add_func("/demand/partitions", test_fractions_and_folds_ignore_the_partition);
	return g_test_run();
}
