/* The engine, with several limits and retrying clients, equals a naive simulation. */
#include "replay/engine/run.h"

#define CALLERS 6
#define ORGS 2
#define REQUESTS 1500
#define TOKEN INT64_C(500000) /* the microseconds in which the bucket gains one */
#define WINDOW_US (5 * RF_SECOND_US)

static const char policy_text[] = "limits:\n"
				  "  - token-bucket rate=2/s burst=2\n"
				  "  - fixed-window rate=14/5s per=org\n"
				  "  - concurrency max=3\n";

struct request {
	int64_t due_us, duration_us, end_us, queued_as;
	uint32_t caller;
	int attempts;
	bool done;
};

struct naive {
	struct request requests[REQUESTS];
	int64_t level[CALLERS], filled_us[CALLERS], window[ORGS], in_window[ORGS];
	int64_t refused[CALLERS], lost[CALLERS], by_limit[3], attempts, retries, peak_concurrency;
};

static void make_requests(struct naive *naive, guint32 seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	int64_t now_us = 0;
	for (int i = 0; i < REQUESTS; i++) {
		now_us += g_rand_int_range(random, 0, 3) * INT64_C(125000);
		naive->requests[i] = (struct request){ .due_us = now_us,
						       .duration_us = g_rand_int_range(random, 1, 24) * INT64_C(125000),
						       .queued_as = INT32_MAX + (int64_t)i,
						       .caller = (uint32_t)g_rand_int_range(random, 0, CALLERS) };
	}
}

static rf_trace *trace_of(const struct naive *naive, unsigned threads)
{
	rf_fields fields = RF_WITH(ARRIVAL) | RF_WITH(CALLER) | RF_WITH(DURATION) | RF_WITH(ORG) | RF_WITH(CALL) |
			   RF_WITH(COST) | RF_WITH(METHOD);
	rf_trace *trace = rf_trace_new(fields, (struct rf_resources){ threads, 1 << 28 });
	for (char name[] = "a"; name[0] < 'a' + CALLERS; name[0]++)
		rf_names_add(rf_trace_names(trace, RF_FIELD_CALLER), rf_str_of(name));
	g_autofree struct rf_block *block = rf_block_new(fields, REQUESTS);
	for (const struct request *request = naive->requests; block->count < REQUESTS; block->count++, request++) {
		block->arrival_us[block->count] = request->due_us;
		block->duration_us[block->count] = request->duration_us;
		block->callers[block->count] = request->caller;
		uint64_t draw = rf_mix(0, block->count);
		block->call_hash[block->count] = (uint32_t)(draw % 7);
		block->cost[block->count] = (int64_t)(draw % 5) - 1;
		block->method[block->count] =
			rf_names_add(rf_trace_names(trace, RF_FIELD_METHOD), rf_str_of(draw % 3 ? "GET" : "POST"));
		block->org[block->count] = rf_names_add(rf_trace_names(trace, RF_FIELD_ORG),
							rf_str_of(request->caller % ORGS ? "x" : "y"));
	}
	rf_trace_append(trace, block, (struct rf_origin){ 0 });
	g_assert_true(rf_trace_seal(trace, NULL));
	return trace;
}

static struct request *earliest(struct naive *naive)
{
	struct request *best = NULL;
	for (struct request *request = naive->requests; request < naive->requests + REQUESTS; request++)
		if (!request->done && (!best || request->due_us < best->due_us ||
				       (request->due_us == best->due_us && request->queued_as < best->queued_as)))
			best = request;
	return best;
}

/* Of one caller, or with CALLERS of all. */
static int64_t in_flight(const struct naive *naive, uint32_t caller, int64_t now_us)
{
	int64_t count = 0;
	for (const struct request *request = naive->requests; request < naive->requests + REQUESTS; request++)
		count += (caller == CALLERS || request->caller == caller) && request->end_us > now_us;
	return count;
}

static void attempt(struct naive *naive, struct request *request, int most_attempts)
{
	uint32_t caller = request->caller, org = caller % ORGS;
	int64_t now_us = request->due_us, *level = &naive->level[caller];
	*level = MIN(2 * TOKEN, *level + now_us - naive->filled_us[caller]);
	naive->filled_us[caller] = now_us;
	naive->in_window[org] *= naive->window[org] == now_us / WINDOW_US;
	naive->window[org] = now_us / WINDOW_US;
	int64_t waits_us[] = { MAX(0, TOKEN - *level), naive->in_window[org] < 14 ? 0 : WINDOW_US - now_us % WINDOW_US,
			       in_flight(naive, caller, now_us) < 3 ? 0 : RF_SECOND_US };
	int64_t wait_us = MAX(waits_us[0], MAX(waits_us[1], waits_us[2]));
	naive->attempts++;
	request->done = wait_us == 0 || ++request->attempts == most_attempts;
	if (wait_us == 0) {
		*level -= TOKEN;
		naive->in_window[org]++;
		request->end_us = now_us + request->duration_us;
		naive->peak_concurrency = MAX(naive->peak_concurrency, in_flight(naive, CALLERS, now_us));
		return;
	}
	naive->refused[caller]++;
	naive->lost[caller] += request->done;
	naive->by_limit[waits_us[0] ? 0 : waits_us[1] ? 1 : 2]++;
	request->due_us += (wait_us + RF_SECOND_US - 1) / RF_SECOND_US * RF_SECOND_US;
	request->queued_as = naive->retries++;
}

static void compare(const rf_outcome *outcome, struct naive *naive, int most_attempts)
{
	for (size_t caller = 0; caller < CALLERS; caller++)
		naive->level[caller] = 2 * TOKEN;
	for (struct request *request; (request = earliest(naive));)
		attempt(naive, request, most_attempts);
	g_assert_cmpint(outcome->total.attempts, ==, naive->attempts);
	for (uint32_t caller = 0; caller < CALLERS; caller++) {
		g_assert_cmpint(rf_outcome_caller(outcome, caller)->refused, ==, naive->refused[caller]);
		g_assert_cmpint(rf_outcome_caller(outcome, caller)->lost, ==, naive->lost[caller]);
	}
	for (size_t limit = 0; limit < G_N_ELEMENTS(naive->by_limit); limit++) {
		g_assert_cmpint(naive->by_limit[limit], >, 0);
		g_assert_cmpint(outcome->limits[limit].counts->refused, ==, naive->by_limit[limit]);
	}
	if (outcome->measures & RF_MEASURE_CONCURRENCY)
		g_assert_cmpint(outcome->peak_concurrency, ==, naive->peak_concurrency);
}

static void check_seed(const rf_policy *policy, const rf_yaml *clients, guint32 seed)
{
	g_autofree struct naive *naive = g_new0(struct naive, 1);
	make_requests(naive, seed);
	g_autoptr(rf_trace) trace = trace_of(naive, 1 + seed % 3);
	rf_input input = { .trace = trace, .resolution_us = 1 };
	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(&input);
	struct rf_candidate candidate = { "naive",
					  policy,
					  { .clients = clients },
					  .measures = RF_MEASURE_CALLERS | (seed % 2 ? RF_MEASURE_CONCURRENCY : 0) };
	g_autoptr(GPtrArray) outcomes = rf_replay(facts, &candidate, 1, NULL, NULL);
	compare(outcomes->pdata[0], naive, clients ? 3 : 1);
}

static void test_against_naive(void)
{
	g_autoptr(rf_policy) policy = rf_policy_parse(policy_text, "policy", NULL);
	g_autoptr(rf_yaml) clients = rf_yaml_from_spec("retry-after attempts=3", "model", NULL);
	for (guint32 seed = 0; seed < 8; seed++)
		check_seed(policy, seed < 4 ? NULL : clients, seed);
}

static void test_spans_add_up(void)
{
	g_autoptr(rf_policy) policy = rf_policy_parse(policy_text, "policy", NULL);
	g_autofree struct naive *naive = g_new0(struct naive, 1);
	make_requests(naive, 1);
	g_autoptr(rf_trace) trace = trace_of(naive, 2);
	rf_input input = { .trace = trace, .resolution_us = 1 };
	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(&input);
	int64_t middle_us = naive->requests[REQUESTS / 2].due_us;
	struct rf_candidate candidates[] = {
		{ "whole", policy, .measures = RF_MEASURE_SECONDS },
		{ "before", policy, .span = { INT64_MIN, middle_us } },
		{ "after", policy, .span = { middle_us, INT64_MAX } },
	};
	g_autoptr(GPtrArray) outcomes = rf_replay(facts, candidates, G_N_ELEMENTS(candidates), NULL, NULL);
	const rf_outcome *whole = outcomes->pdata[0], *before = outcomes->pdata[1], *after = outcomes->pdata[2];
	g_assert_cmpint(before->total.refused * after->total.refused, >, 0);
	g_assert_cmpint(before->total.requests + after->total.requests, ==, REQUESTS);
	g_assert_cmpint(before->total.refused + after->total.refused, ==, whole->total.refused);
	g_assert_cmpint(rf_outcome_admitted_peak(whole, WINDOW_US).sum, ==, INT64_C(14) * ORGS);
}

static bool are_equal(const void *a, const void *b, size_t bytes)
{
	return bytes == 0 || memcmp(a, b, bytes) == 0;
}

static void assert_same_tally(const struct rf_tally *a, const struct rf_tally *b)
{
	g_autoptr(GArray) left = rf_tally_entries(a), right = rf_tally_entries(b);
	g_assert_true(left->len == right->len &&
		      are_equal(left->data, right->data, left->len * sizeof(struct rf_tally_entry)));
}

static void assert_same_accumulators(const struct rf_pass *a, const struct rf_pass *b)
{
	g_assert_true(are_equal(a->sums, b->sums, a->sums_bytes));
	g_assert_true(are_equal(a->maxima, b->maxima, a->maxima_bytes));
	g_assert_true(are_equal(a->per_caller, b->per_caller, CALLERS * a->per_caller_bytes));
	for (size_t i = 0; i < a->tally_count; i++)
		assert_same_tally(&a->tallies[i], &b->tallies[i]);
}

static void ignore_decision(G_GNUC_UNUSED const struct rf_visit *visit,
			    G_GNUC_UNUSED const struct rf_decision *decision)
{
}

/* With an observer, no request takes the fast path. */
static void compare_fast_with_general(rf_caller_facts *facts, const char *text, struct rf_span span)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(rf_policy) policy = rf_policy_parse(text, "policy", &error);
	g_assert_no_error(error);
	policy->targets.window_us = 20 * RF_SECOND_US;
	rf_caller_list_add(&policy->targets.excused, "b", "");
	unsigned measures = RF_MEASURE_CALLERS | (span.end_us ? 0 : RF_MEASURE_ROUTES | RF_MEASURE_SECONDS);
	struct rf_candidate candidate = { text, policy, .span = span, .measures = measures };
	g_autoptr(GPtrArray) by_fast_path = rf_replay(facts, &candidate, 1, NULL, NULL);
	g_autoptr(GPtrArray) by_general_path =
		rf_replay(facts, &candidate, 1, &(struct rf_observer){ ignore_decision }, NULL);
	const rf_outcome *fast = by_fast_path->pdata[0], *general = by_general_path->pdata[0];
	g_assert_cmpint(general->total.refused, >, 0);
	g_assert_cmpint(general->total.refused_requests, <, general->total.requests);
	assert_same_accumulators(&fast->storage->pass, &general->storage->pass);
}

static void test_fast_path_equals_general_path(void)
{
	static const char *const policies[] = {
		"limits: [token-bucket rate=1/s burst=3]",
		"limits: [token-bucket rate=3/s burst=7 cost=3]",
		"limits: [token-bucket rate=3/s burst=7 cost=3 count_refused]",
		"limits: [token-bucket rate=2/s burst=2 cost=logged]",
		"limits: [token-bucket rate=2/s burst=4 cost=logged charge=completion]",
		"limits: [leaky-bucket rate=1/s burst=3]",
		"limits: [sliding-log rate=9/8s cost=2 ban=3s]",
		"limits: [concurrency max=2]",
		"limits: [nginx rate=1/s burst=4, nginx-conn max=2]",
		"limits: [fixed-window rate=4/3s count_refused, fixed-window rate=20/9s cost=logged align=first-use]",
		"{limits: [token-bucket rate=5/s burst=5 per=all, concurrency max=9 per=all], exempt: [c]}",
		"{routes: {w: {method: POST}}, limits: [{rate: 2/s, burst: 5, cost: {w: 3}}]}",
		"{routes: {w: {method: POST}}, limits: [gcra rate=2/s burst=4, concurrency max=1 routes=w]}",
		"{limits: [token-bucket rate=1/s burst=3, concurrency max=2], clients: backoff jitter=full}",
		"{limits: [fixed-window rate=14/5s per=org], clients: retry-after dedupe deadline=6s}",
	};
	g_autofree struct naive *naive = g_new0(struct naive, 1);
	make_requests(naive, 2);
	g_autoptr(rf_trace) trace = trace_of(naive, 2);
	rf_input input = { .trace = trace, .resolution_us = 1 };
	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(&input);
	for (size_t i = 0; i < G_N_ELEMENTS(policies); i++) {
		compare_fast_with_general(facts, policies[i], (struct rf_span){ 0 });
		compare_fast_with_general(facts, policies[i],
					  (struct rf_span){ 33 * RF_SECOND_US, 150 * RF_SECOND_US });
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	g_test_add_func("/replay/naive", test_against_naive);
	g_test_add_func("/replay/spans", test_spans_add_up);
	g_test_add_func("/replay/fast-path", test_fast_path_equals_general_path);
	return g_test_run();
}
