/* Checks that fitting, which skips points and uses SIMD, passes and fails the same round sizes as the replay engine. */
#include "support/invented.h"
#include "tune/recommend/proposal.h"

#define REACH 3 /* times the fit's allowance */

struct variant {
	const char *limit, *gateway;
};

static bool engine_passes(rf_caller_facts *facts, rf_policy *policy, struct rf_rule rule)
{
	rf_limit_resize(policy->limits->pdata[0], &rule);
	g_autoptr(GPtrArray) outcomes =
		rf_replay(facts, &(struct rf_candidate){ .name = "point", .policy = policy }, 1, NULL, NULL);
	g_autoptr(rf_scorecard) card = rf_scorecard_new(outcomes->pdata[0]);
	return rf_scorecard_passes(card);
}

static void compare(rf_caller_facts *facts, const rf_proposal *proposal)
{
	const struct rf_fit_search *search = rf_fit_at(proposal, 0)->search;
	const rf_round_sizes *round_sizes = search->round_sizes;
	g_autoptr(rf_policy) policy = rf_policy_copy(proposal->policy);
	size_t least = RF_NO_POINT;
	for (size_t place = 0;
	     round_sizes->allowances[round_sizes->order[place]] <= REACH * round_sizes->allowances[search->point];
	     place++) {
		size_t point = round_sizes->order[place];
		bool passes = engine_passes(facts, policy, rf_round_sizes_rule(round_sizes, round_sizes->sizes[point]));
		g_assert_cmpint(rf_groups_pass(search->groups, point, &policy->targets), ==, passes);
		least = passes && least == RF_NO_POINT ? point : least;
	}
	g_assert_cmpuint(search->point, ==, least);
}

static void test_equals_the_engine(const void *data)
{
	static const char *const targets[] = { "utilization_p95: 40%", "may_fail: 10%, excused: {c4: test}" };
	const struct variant *variant = data;
	for (uint64_t seed = 0; seed < (g_test_thorough() ? 40 : 2); seed++) {
		g_autofree char *text = g_strdup_printf("routes: {b: {path: /b}}\nlimits: [%s]\ntargets: {%s}\n",
							variant->limit, targets[(seed + seed / 2) % 2]);
		g_autoptr(rf_policy) policy = rf_policy_parse(text, "test.yaml", NULL);
		struct rf_recommend_request request = rf_recommend_defaults(policy);
		request.gateway = variant->gateway ? rf_gateway_find(variant->gateway, RF_GATEWAY_FIT, NULL) : NULL;
		request.backtest = request.comparison = false;
		struct invented *traffic = invented_new(seed, rf_recommend_fields(&request), 1);
		rf_caller_facts *facts = rf_caller_facts_new(traffic->input);
		rf_recommendation *found = rf_recommend(facts, &request, NULL);
		compare(facts, found->proposal);
		rf_recommendation_free(found);
		rf_caller_facts_free(facts);
		invented_free(traffic);
	}
}

int main(int argc, char **argv)
{
	static const struct variant variants[] = {
		{ "token-bucket rate=1/s burst=1 cost=logged" },
		{ "{algorithm: token-bucket, rate: 1/s, burst: 5, cost: {b: 5}}" },
		{ "token-bucket rate=1/s burst=1 per=org" },
		{ "leaky-bucket rate=1/s burst=1" },
		{ "gcra rate=1/s burst=1" },
		{ "fixed-window rate=1/day" },
		{ "sliding-log rate=1/10s cost=logged" },
		{ "sliding-log rate=1/min" },
		{ "sliding-counter rate=1/min routes=b" },
		{ "concurrency max=1" },
		{ "rate=1/s burst=1", "nginx" },
		{ "rate=1/s burst=1", "ingress-nginx" },
		{ "rate=1/s burst=1", "haproxy" },
		{ "rate=1/s burst=1", "traefik" },
		{ "rate=1/s burst=1", "envoy" },
		{ "rate=1/s burst=1", "kong" },
	};
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	for (size_t index = 0; index < G_N_ELEMENTS(variants); index++)
		g_test_add_data_func(rf_words_printf("/round-sizes/equals-the-engine/%zu", index).text,
				     &variants[index], test_equals_the_engine);
	return g_test_run();
}
