/* A trace gives every partition back in replay order, whatever the order of appends, threads and memory. */
#include "trace/pass.h"

struct request {
	int64_t arrival_us, duration_us;
	int64_t line; /* its place in the input; carried in the cost column */
	uint32_t caller;
};

struct shape {
	size_t count;
	int callers, seconds, heavy_percent;
	bool longer_first, reversed;
};

static int compare_replay_order(const void *a, const void *b, void *longer_first)
{
	const struct request *left = a, *right = b;
	if (left->arrival_us != right->arrival_us)
		return left->arrival_us < right->arrival_us ? -1 : 1;
	if (longer_first && left->duration_us != right->duration_us)
		return left->duration_us > right->duration_us ? -1 : 1;
	return left->line < right->line ? -1 : 1;
}

static struct request *make_requests(GRand *random, struct shape shape, rf_trace *trace)
{
	struct request *requests = g_new(struct request, shape.count);
	for (size_t line = 0; line < shape.count; line++) {
		int64_t second =
			(int64_t)((shape.reversed ? shape.count - line : line) * (size_t)shape.seconds / shape.count);
		bool heavy = g_rand_int_range(random, 0, 100) < shape.heavy_percent;
		struct rf_words name =
			rf_words_printf("caller-%d", heavy ? 0 : g_rand_int_range(random, 0, shape.callers));
		requests[line] = (struct request){
			(second - g_rand_int_range(random, 0, 3)) * RF_SECOND_US,
			line % 9000 < 2000 ? RF_ABSENT : g_rand_int_range(random, 0, 4),
			(int64_t)line,
			rf_names_add(rf_trace_names(trace, RF_FIELD_CALLER), rf_str_of(name.text)),
		};
	}
	return requests;
}

/* Blocks go in last first: only their origins tell the order. */
static void append_backwards(rf_trace *trace, GRand *random, const struct request *requests, struct shape shape)
{
	g_autofree struct rf_block *block =
		rf_block_new(RF_WITH(ARRIVAL) | RF_WITH(CALLER) | RF_WITH(DURATION) | RF_WITH(COST), RF_BLOCK_ROWS);
	for (size_t end = shape.count; end > 0; end -= block->count) {
		size_t count = (size_t)g_rand_int_range(random, 1, 3000);
		block->count = MIN(end, count);
		for (size_t row = 0; row < block->count; row++) {
			const struct request *request = &requests[end - block->count + row];
			block->arrival_us[row] = request->arrival_us;
			block->callers[row] = request->caller;
			block->duration_us[row] = request->duration_us;
			block->cost[row] = request->line;
		}
		struct rf_origin origin = { (int64_t)end / 10000, .offset = end % 10000,
					    .written_at_end = shape.longer_first };
		g_assert_true(rf_trace_append(trace, block, origin));
	}
	g_assert_true(rf_trace_seal(trace, NULL));
}

static uint64_t chain(uint64_t digest, struct request request)
{
	return digest * 1000003 + (uint64_t)(request.line * 7 + request.arrival_us + request.duration_us * 3) +
	       request.caller;
}

static uint64_t digest_of(rf_cursor *cursor)
{
	uint64_t digest = 0;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++)
			digest = chain(digest, (struct request){ block->arrival_us[row], block->duration_us[row],
								 block->cost[row], rf_block_caller(block, row) });
	return digest;
}

static void digest_partition(const struct rf_visit *visit, rf_cursor *cursor)
{
	uint64_t digest = digest_of(cursor);
	g_assert_cmpuint(digest_of(rf_cursor_extra(cursor, 1)), ==, digest);
	rf_cursor_rewind(cursor);
	g_assert_cmpuint(digest_of(cursor), ==, digest);
	((uint64_t *)visit->per_caller)[rf_cursor_partition(cursor)] = digest;
	*(int64_t *)visit->sums += rf_cursor_rows(cursor);
	*(int64_t *)visit->maxima = MAX(*(int64_t *)visit->maxima, rf_cursor_rows(cursor));
	rf_tally_add(visit->tallies, rf_cursor_partition(cursor) % 2, rf_cursor_rows(cursor));
}

/* If `groups` is 0, each caller is a partition. */
static void check_partitions(rf_trace *trace, const struct request *sorted, size_t count, uint32_t groups)
{
	uint32_t callers = rf_trace_summary(trace)->caller_count;
	g_autofree uint32_t *partition_of = g_new0(uint32_t, callers);
	g_autofree uint64_t *expected = g_new0(uint64_t, callers), *digests = g_new0(uint64_t, callers);
	g_autofree int64_t *sizes = g_new0(int64_t, callers);
	int64_t expected_largest = 0, expected_odd = 0, rows = 0, largest = 0;
	for (size_t i = 0; i < count; i++) {
		uint32_t partition = partition_of[sorted[i].caller] =
			groups ? sorted[i].caller % groups : sorted[i].caller;
		expected[partition] = chain(expected[partition], sorted[i]);
		sizes[partition]++;
		expected_largest = MAX(expected_largest, sizes[partition]);
		expected_odd += partition % 2;
	}
	g_auto(rf_tally) by_parity = { 0 };
	struct rf_pass pass = { digest_partition,
				NULL,
				groups ? partition_of : NULL,
				digests,
				sizeof(*digests),
				&rows,
				sizeof(rows),
				&largest,
				sizeof(largest),
				&by_parity,
				1 };
	g_assert_true(rf_trace_run(trace, &pass, NULL));
	g_assert_true(memcmp(digests, expected, callers * sizeof(*expected)) == 0);
	g_assert_cmpint(rows, ==, (int64_t)count);
	g_assert_cmpint(largest, ==, expected_largest);
	g_assert_cmpint(rf_tally_get(&by_parity, 1), ==, expected_odd);
}

static void check_summary(rf_trace *trace, const struct request *sorted, size_t count)
{
	const struct rf_trace_summary *summary = rf_trace_summary(trace);
	g_assert_cmpint(summary->first_us, ==, sorted[0].arrival_us);
	g_assert_cmpint(summary->last_us, ==, sorted[count - 1].arrival_us);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && sorted[end].arrival_us == sorted[first].arrival_us)
			end++;
		g_assert_cmpint(rf_tally_get(&summary->per_second, sorted[first].arrival_us / RF_SECOND_US), ==,
				(int64_t)(end - first));
	}
	const uint32_t *ranked = rf_trace_busiest_first(trace);
	for (uint32_t rank = 1; rank < summary->caller_count; rank++) {
		int64_t lead = summary->caller_requests[ranked[rank - 1]] - summary->caller_requests[ranked[rank]];
		g_assert_true(lead > 0 || (lead == 0 && strcmp(rf_trace_caller(trace, ranked[rank - 1]),
							       rf_trace_caller(trace, ranked[rank])) < 0));
	}
}

static void test_replay_order(void)
{
	const struct shape shapes[] = {
		{ 40000, 50, 3000, 0, true, false },	   { 40000, 3000, 300, 90, true, false },
		{ 40000, 30000, 900000, 0, false, false }, { 40000, 5, 0, 0, true, false },
		{ 40000, 20, 5000, 50, false, true },
	};
	const struct rf_resources resources[] = { { 1, 1 << 30 }, { 3, 1 << 30 }, { 2, 1 << 20 }, { 3, 1 } };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (size_t s = 0; s < G_N_ELEMENTS(shapes); s++) {
		for (size_t r = 0; r < G_N_ELEMENTS(resources); r++) {
			struct shape shape = shapes[s];
			g_autoptr(rf_trace) trace = rf_trace_new(RF_WITH(DURATION) | RF_WITH(COST), resources[r]);
			g_autofree struct request *requests = make_requests(random, shape, trace);
			append_backwards(trace, random, requests, shape);
			qsort_r(requests, shape.count, sizeof(*requests), compare_replay_order,
				shape.longer_first ? &shape : NULL);
			check_summary(trace, requests, shape.count);
			check_partitions(trace, requests, shape.count, 0);
			check_partitions(trace, requests, shape.count, 3);
			check_partitions(trace, requests, shape.count, 1);
		}
	}
}

static void test_names_keep_bad_bytes_apart(void)
{
	g_autoptr(rf_names) names = rf_names_new();
	uint32_t first = rf_names_add(names, RF_STR("a\xff")), second = rf_names_add(names, RF_STR("a\0b"));
	g_assert_cmpstr(rf_names_text(names, first), ==, "a\\xFF");
	g_assert_cmpstr(rf_names_text(names, second), ==, "a\\x00b");
	g_assert_cmpuint(rf_names_add(names, RF_STR("a\xff")), ==, first);
	g_assert_cmpuint(rf_names_find(names, RF_STR("a")), ==, RF_NO_NAME);
	g_assert_cmpuint(rf_names_count(names), ==, 2);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	g_test_add_func("/trace/replay-order", test_replay_order);
	g_test_add_func("/trace/names-keep-bad-bytes-apart", test_names_keep_bad_bytes_apart);
	return g_test_run();
}
