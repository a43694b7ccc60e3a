/*
 * The whole path equals a naive simulation (support/naive_path.h), on seeded traffic. `-m thorough` tries many seeds.
 */
#include "support/naive_path.h"

#define SEEDS 24
#define THOROUGH_SEEDS 3000

static rf_trace *make_requests(struct naive *naive, guint32 seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	rf_fields fields = RF_WITH(ARRIVAL) | RF_WITH(CALLER) | RF_WITH(DURATION) | RF_WITH(REPLICA) | RF_WITH(COST);
	rf_trace *trace = rf_trace_new(fields, (struct rf_resources){ 1 + seed % 2, 1 << 28 });
	for (char name[] = "a"; name[0] < 'a' + CALLERS; name[0]++)
		rf_names_add(rf_trace_names(trace, RF_FIELD_CALLER), rf_str_of(name));
	for (char name[] = "1"; name[0] < '1' + REPLICAS; name[0]++)
		rf_names_add(rf_trace_names(trace, RF_FIELD_REPLICA), rf_str_of(name));
	g_autofree struct rf_block *block = rf_block_new(fields, REQUESTS);
	int64_t now_us = 0;
	EACH_REQUEST (request, naive) {
		size_t row = block->count++;
		block->arrival_us[row] = request->arrival_us = now_us += g_rand_int_range(random, 1, 700000);
		block->duration_us[row] = request->duration_us = g_rand_int_range(random, 1, 3000000);
		block->cost[row] = request->tokens = g_rand_int_range(random, 1, 600);
		block->callers[row] = request->caller = (uint32_t)g_rand_int_range(random, 0, CALLERS);
		block->replica[row] = request->replica = (uint32_t)g_rand_int_range(random, 1, 1 + REPLICAS);
	}
	rf_trace_append(trace, block, (struct rf_origin){ 0 });
	g_assert_true(rf_trace_seal(trace, NULL));
	return trace;
}

static rf_policy *policy_for(struct variant variant)
{
	g_autofree char *text = naive_policy(variant);
	g_autoptr(GError) error = NULL;
	rf_policy *policy = rf_policy_parse(text, "policy", &error);
	g_assert_no_error(error);
	policy->targets.latency_p95_us = 3 * SECOND;
	policy->targets.queue_p95_us = SECOND;
	return policy;
}

static void compare(const rf_outcome *outcome, const struct naive *naive)
{
	g_assert_cmpint(outcome->total.requests, ==, REQUESTS);
	g_assert_cmpint(outcome->total.attempts, ==, naive->attempts);
	g_assert_cmpint(outcome->total.refused_requests, ==, naive->refused_requests);
	for (uint32_t caller = 0; caller < CALLERS; caller++)
		g_assert_cmpint(rf_outcome_caller(outcome, caller)->lost, ==, naive->lost[caller]);
	for (enum rf_layer layer = 0; layer < RF_LAYERS; layer++) {
		g_assert_cmpint(outcome->layers[layer].refused, ==, naive->layers[layer].refused);
		g_assert_cmpint(outcome->layers[layer].lost, ==, naive->layers[layer].lost);
	}
	for (size_t i = 0; i < 2; i++) {
		const struct rf_provider_counts *got = outcome->providers[i].counts, *expected = &naive->providers[i];
		g_assert_cmpint(got->attempts, ==, expected->attempts);
		g_assert_cmpint(got->served, ==, expected->served);
		g_assert_cmpint(got->refused, ==, expected->refused);
		g_assert_cmpint(got->failed, ==, expected->failed);
		g_assert_cmpint(got->skipped, ==, expected->skipped);
		g_assert_cmpint(got->fallbacks, ==, expected->fallbacks);
	}
	g_assert_cmpint(outcome->price.parts, ==, naive->price * outcome->price.whole);
	g_assert_cmpint(rf_outcome_latency_us(outcome, 100), ==, naive->longest_us);
	g_assert_cmpint(rf_outcome_queue_us(outcome, 100), ==, naive->longest_queue_us);
	g_assert_cmpint(outcome->times->latency.over_target, ==, naive->slow);
	g_assert_cmpint(outcome->times->queue.over_target, ==, naive->long_queued);
}

static void test_against_naive(void)
{
	int64_t lost[RF_LAYERS] = { 0 };
	for (guint32 seed = 0; seed < (g_test_thorough() ? THOROUGH_SEEDS : SEEDS); seed++) {
		g_autofree struct naive *naive = g_new0(struct naive, 1);
		/* An outage moves a whole queue at one instant, which tests/cli/replay/path.sh covers. */
		naive->variant =
			(struct variant){ seed / 3 % 2, seed / 6 % 2 && seed % 3 != FAILING, seed / 12 % 2, seed % 3 };
		g_autoptr(rf_trace) trace = make_requests(naive, seed);
		g_autoptr(rf_policy) policy = policy_for(naive->variant);
		rf_input input = { .trace = trace, .resolution_us = 1 };
		g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(&input);
		struct rf_candidate candidate = { "naive", policy, .measures = RF_MEASURE_CALLERS };
		g_autoptr(GPtrArray) outcomes = rf_replay(facts, &candidate, 1, NULL, NULL);
		naive_run(naive);
		g_test_message("seed %u", seed);
		compare(outcomes->pdata[0], naive);
		for (enum rf_layer layer = 0; layer < RF_LAYERS; layer++)
			lost[layer] += naive->layers[layer].lost;
	}
	for (enum rf_layer layer = 0; layer < RF_LAYERS; layer++)
		g_assert_cmpint(lost[layer], >, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/path/naive", test_against_naive);
	return g_test_run();
}
