/*
 * Checks recommendations against a brute-force model, which tries every round pair of rate and burst on every caller.
 */
#include "tune/recommend/recommend.h"
#include "support/invented.h"

#define MOST_PAIRS 600
#define TOP 3000
#define MOST_REPLICAS 3

static const int64_t rounds[] = { 1,   2,   3,	 4,    5,    6,	   8,	 10,   12,   15,   20,	 25,
				  30,  40,  50,	 60,   80,   100,  120,	 150,  200,  250,  300,	 400,
				  500, 600, 800, 1000, 1200, 1500, 2000, 2500, 3000, 4000, 5000, 6000 };

/* With no burst it is a fixed minute. */
struct pair {
	int64_t rate, burst;
};

struct result {
	bool fails;
	int64_t requests, over_utilization;
};

/* A set of callers, a bit each. */
typedef uint32_t callers;

struct model {
	struct pair pairs[MOST_PAIRS]; /* by allowance, then rate */
	size_t pair_count;
	struct result results[INVENTED_CALLERS][MOST_PAIRS];
	callers present;
};

static int64_t allowance(struct pair pair)
{
	return pair.burst ? pair.rate + pair.burst : 2 * pair.rate;
}

static int compare_pairs(const void *a, const void *b)
{
	const struct pair *first = a, *second = b;
	return (int)(allowance(*first) != allowance(*second) ? allowance(*first) - allowance(*second)
							     : first->rate - second->rate);
}

/* The replicas take a caller's requests in turn. */
static struct result try_pair(const struct invented_caller *caller, struct pair pair, size_t replicas, int64_t until_us)
{
	struct result result = { 0 };
	int64_t full = (pair.burst ? pair.burst : pair.rate) * RF_MINUTE_US, requests = 0, refused = 0;
	int64_t lefts[MOST_REPLICAS] = { full, full, full };
	g_assert(replicas > 0 && replicas <= MOST_REPLICAS);
	for (size_t row = 0; row < caller->count && caller->arrival_us[row] < until_us; row++) {
		int64_t now_us = caller->arrival_us[row], last_us = caller->arrival_us[row ? row - 1 : 0];
		int64_t met_us = caller->arrival_us[row < replicas ? row : row - replicas],
			left = lefts[row % replicas];
		if (pair.burst)
			left = MIN(full, left + (now_us - met_us) * pair.rate);
		else if (now_us / RF_MINUTE_US != met_us / RF_MINUTE_US)
			left = full;
		if (now_us / RF_DAY_US != last_us / RF_DAY_US) {
			result.fails |= refused * 20 > MAX(requests, 20);
			requests = refused = 0;
		}
		requests++;
		result.requests++;
		result.over_utilization += left * 10 < full;
		refused += left < RF_MINUTE_US;
		lefts[row % replicas] = left < RF_MINUTE_US ? left : left - RF_MINUTE_US;
	}
	result.fails |= refused * 20 > MAX(requests, 20);
	return result;
}

static struct model *model_new(const struct invented *traffic, bool bucket, size_t replicas, int64_t until_us)
{
	struct model *model = g_new0(struct model, 1);
	for (const int64_t *rate = rounds; *rate <= TOP; rate++) {
		for (const int64_t *burst = rounds; bucket && *burst <= *rate; burst++)
			if (*burst * 60 >= *rate)
				model->pairs[model->pair_count++] = (struct pair){ *rate, *burst };
		if (!bucket)
			model->pairs[model->pair_count++] = (struct pair){ *rate, 0 };
	}
	qsort(model->pairs, model->pair_count, sizeof(struct pair), compare_pairs);
	for (int caller = 0; caller < INVENTED_CALLERS; caller++) {
		for (size_t pair = 0; pair < model->pair_count; pair++)
			model->results[caller][pair] =
				try_pair(&traffic->callers[caller], model->pairs[pair], replicas, until_us);
		model->present |= (callers)(model->results[caller][0].requests > 0) << caller;
	}
	return model;
}

static callers failing_at(const struct model *model, size_t pair)
{
	callers failing = 0;
	for (int caller = 0; caller < INVENTED_CALLERS; caller++)
		failing |= (callers)model->results[caller][pair].fails << caller;
	return failing;
}

static struct pair fit(const struct model *model, callers group, struct pair below)
{
	for (size_t pair = 0;; pair++) {
		g_assert_cmpuint(pair, <, model->pair_count);
		int64_t requests = 0, over_utilization = 0;
		for (int caller = 0; caller < INVENTED_CALLERS; caller++) {
			requests += group >> caller & 1 ? model->results[caller][pair].requests : 0;
			over_utilization += group >> caller & 1 ? model->results[caller][pair].over_utilization : 0;
		}
		bool p95_passes = (requests - over_utilization) * 100 >= requests * 95;
		if (!(failing_at(model, pair) & group) && p95_passes && model->pairs[pair].rate >= below.rate &&
		    model->pairs[pair].burst >= below.burst)
			return model->pairs[pair];
	}
}

static int64_t need(const struct model *model, int caller)
{
	size_t pair = 0;
	while (model->results[caller][pair].fails)
		pair++;
	return allowance(model->pairs[pair]);
}

struct tiers {
	size_t count;
	callers groups[3];
	struct pair fits[3];
};

static int64_t fit_tiers(const struct model *model, struct tiers *tiers)
{
	int64_t total = 0;
	for (size_t tier = 0; tier < tiers->count; tier++) {
		tiers->fits[tier] = fit(model, tiers->groups[tier], tier ? tiers->fits[tier - 1] : (struct pair){ 0 });
		total += __builtin_popcount(tiers->groups[tier]) * allowance(tiers->fits[tier]);
	}
	return total;
}

static struct tiers propose(const struct model *model, int tolerated)
{
	size_t default_pair = 0;
	while (__builtin_popcount(failing_at(model, default_pair)) > tolerated)
		default_pair++;
	callers above = failing_at(model, default_pair);
	struct tiers best = { above ? 2 : 1, { model->present & ~above, above } };
	int64_t least = fit_tiers(model, &best);
	for (size_t cut = model->pair_count; cut-- > 0;) {
		callers top = 0;
		for (int caller = 0; caller < INVENTED_CALLERS; caller++)
			top |= (callers)(need(model, caller) > allowance(model->pairs[cut])) << caller & above;
		struct tiers tiers = { 3, { best.groups[0], above & ~top, top } };
		if (top && top != above && fit_tiers(model, &tiers) < least) {
			least = fit_tiers(model, &tiers);
			best = tiers;
		}
	}
	for (size_t tier = 2; tier < best.count;) {
		if (allowance(best.fits[tier]) >= 2 * allowance(best.fits[tier - 1])) {
			tier++;
			continue;
		}
		best.groups[tier - 1] |= best.groups[tier];
		best.groups[tier] = best.groups[2];
		best.count--;
		fit_tiers(model, &best);
	}
	return best;
}

static int64_t with_margin(int64_t value)
{
	const int64_t *round = rounds;
	while (*round * 2 < value * 3)
		round++;
	return value ? *round : 0;
}

static int64_t round_up(int64_t value)
{
	const int64_t *round = rounds;
	while (*round < value)
		round++;
	return value ? *round : 0;
}

/* The fit with its margin, at twice the rate of the tier below, and twice its burst if the allowance needs that. */
static struct pair recommended(struct pair fit, struct pair below)
{
	struct pair pair = { MAX(with_margin(fit.rate), round_up(2 * below.rate)),
			     MAX(with_margin(fit.burst), below.burst) };
	if (allowance(pair) < 2 * allowance(below))
		pair.burst = round_up(2 * below.burst);
	return pair;
}

static void compare_proposal(const rf_input *input, const rf_proposal *proposal, const struct model *model,
			     int tolerated)
{
	struct tiers expected = propose(model, tolerated);
	g_assert_cmpuint(proposal->policy->tiers->len, ==, expected.count);
	struct pair pair = { 0 };
	for (size_t tier = 0; tier < MIN(expected.count, proposal->policy->tiers->len); tier++) {
		const rf_fit *found = proposal->main_fit[tier];
		g_assert_cmpint(found->fit.rate.count, ==, expected.fits[tier].rate);
		g_assert_cmpint(found->fit.burst, ==, expected.fits[tier].burst);
		pair = recommended(expected.fits[tier], pair);
		g_assert_cmpint(found->limit->rule.rate.count, ==, pair.rate);
		g_assert_cmpint(found->limit->rule.burst, ==, pair.burst);
	}
	for (int caller = 0; caller < INVENTED_CALLERS; caller++) {
		uint32_t id = rf_input_find_caller(input, rf_words_printf("c%d", caller).text);
		g_assert_true(model->present >> caller & 1 ? expected.groups[proposal->tier_of[id]] >> caller & 1
							   : proposal->tier_of[id] == 0);
		if (proposal->need)
			g_assert_cmpint(proposal->need[id], ==, need(model, caller));
	}
}

/* The limiting caller fails one step down, and taking it away gives the fit of the others. */
static void compare_limiting_caller(const rf_input *input, const struct rf_limiting_caller *limiting_caller,
				    const struct model *model)
{
	if (limiting_caller->caller == RF_NO_NAME)
		return;
	int caller = (int)g_ascii_strtoll(rf_trace_caller(input->trace, limiting_caller->caller) + 1, NULL, 10);
	struct pair others = fit(model, model->present & ~((callers)1 << caller), (struct pair){ 0 });
	g_assert_cmpint(limiting_caller->without.rate.count, ==, with_margin(others.rate));
	g_assert_cmpint(limiting_caller->without.burst, ==, with_margin(others.burst));
	struct pair tighter = { limiting_caller->tighter.rate.count, limiting_caller->tighter.burst };
	const struct pair *found = bsearch(&tighter, model->pairs, model->pair_count, sizeof(tighter), compare_pairs);
	g_assert_cmpint(model->results[caller][found - model->pairs].fails, ==,
			limiting_caller->cause == RF_CAUSE_REJECTION);
}

static void compare_alternatives(const rf_fit *found, const struct invented *traffic, size_t replicas)
{
	g_autofree struct model *windows = model_new(traffic, false, replicas, INT64_MAX);
	int64_t fixed = 0;
	for (guint index = 0; index < found->alternatives->len; index++)
		if (g_array_index(found->alternatives, struct rf_alternative, index).rule.algorithm == &rf_fixed_window)
			fixed = g_array_index(found->alternatives, struct rf_alternative, index).allowance;
	g_assert_cmpint(fixed, ==, allowance(fit(windows, windows->present, (struct pair){ 0 })));
}

struct variant {
	const char *name;
	int tiers, cover_percent;
	bool bucket;
	size_t replicas;
};

static void compare(const struct variant *variant, uint64_t seed)
{
	g_autoptr(rf_policy) policy = rf_policy_new();
	rf_policy_check(policy, NULL);
	struct rf_recommend_request request = rf_recommend_defaults(policy);
	request.keeps_outliers = true;
	request.most_tiers = variant->tiers;
	request.cover = (struct rf_share){ variant->cover_percent, 100 };
	request.algorithm = variant->bucket ? NULL : &rf_fixed_window;
	g_autoptr(rf_yaml) deployment = rf_yaml_new(RF_YAML_MAP);
	rf_yaml_add_count(deployment, "replicas", (int64_t)variant->replicas);
	request.scenario.deployment = deployment;
	struct invented *traffic = invented_new(seed, 0, 1 + (unsigned)seed % 3);
	rf_caller_facts *facts = rf_caller_facts_new(traffic->input);
	rf_recommendation *found = rf_recommend(facts, &request, NULL);
	g_assert_true(rf_scorecard_passes(found->proposal->card));
	g_assert_cmpint(found->backtest->fit_days, ==, 2);
	const rf_proposal *proposals[] = { found->proposal, found->backtest->proposal };
	for (size_t index = 0; index < G_N_ELEMENTS(proposals); index++) {
		g_autofree struct model *model =
			model_new(traffic, variant->bucket, variant->replicas, proposals[index]->span.end_us);
		int tolerated = __builtin_popcount(model->present) * (100 - variant->cover_percent) / 100;
		compare_proposal(traffic->input, proposals[index], model, variant->tiers == 1 ? 0 : tolerated);
		if (variant->tiers > 1 || index > 0)
			continue;
		compare_limiting_caller(traffic->input, &found->proposal->main_fit[0]->count_limiting_caller, model);
		compare_limiting_caller(traffic->input, &found->proposal->main_fit[0]->burst_limiting_caller, model);
		compare_alternatives(found->proposal->main_fit[0], traffic, variant->replicas);
	}
	rf_recommendation_free(found);
	rf_caller_facts_free(facts);
	invented_free(traffic);
}

static void test_equals_brute_force(const void *variant)
{
	for (uint64_t seed = 0; seed < (g_test_thorough() ? 400 : 8); seed++)
		compare(variant, seed);
}

static void test_round_numbers(void)
{
	int64_t value = 0;
	for (size_t index = 0; index < G_N_ELEMENTS(rounds); index++) {
		value = rf_round_up(value + 1);
		g_assert_cmpint(value, ==, rounds[index]);
	}
	g_assert_cmpint(rf_round_up(INT64_MAX), ==, RF_MOST_COUNT);
}

static void test_forecast(void)
{
	static const struct {
		int64_t failed, over_days, days, low, high;
	} cases[] = { { 0, 14, 7, 0, 2 }, { 3, 14, 30, 0, 23 }, { 150, 7, 6, 22, 309 } };
	for (size_t index = 0; index < G_N_ELEMENTS(cases); index++) {
		struct rf_forecast forecast =
			rf_forecast_of(cases[index].failed, cases[index].over_days, cases[index].days);
		g_assert_cmpint(forecast.low, ==, cases[index].low);
		g_assert_cmpint(forecast.high, ==, cases[index].high);
	}
}

/* A day's needs are the least round numbers that the model passes with, on that day and at every larger one. */
static void compare_load(const struct invented_caller *caller, const struct rf_load *load)
{
	int64_t requests = 0, minute_need = 1;
	for (size_t row = 0; row < caller->count; row++)
		requests += caller->arrival_us[row] / RF_DAY_US == load->day;
	for (const int64_t *size = rounds; *size <= TOP; size++) {
		int64_t left = *size * RF_MINUTE_US, refused = 0;
		for (size_t row = 0; row < caller->count; row++) {
			int64_t gap_us = row ? caller->arrival_us[row] - caller->arrival_us[row - 1] : 0;
			left = MIN(*size * RF_MINUTE_US, left + gap_us * *size);
			refused += left < RF_MINUTE_US && caller->arrival_us[row] / RF_DAY_US == load->day;
			left -= left < RF_MINUTE_US ? 0 : RF_MINUTE_US;
		}
		minute_need = refused * 20 > MAX(requests, 20) ? size[1] : minute_need;
	}
	g_assert_cmpint(load->requests, ==, requests);
	g_assert_cmpint(rf_round_at(load->need_ranks[RF_NEED_MINUTE]), ==, minute_need);
	g_assert_cmpint(rf_round_at(load->need_ranks[RF_NEED_DAY]), ==, round_up(requests - MAX(requests, 20) / 20));
}

static void test_loads(void)
{
	for (uint64_t seed = 0; seed < 8; seed++) {
		struct invented *traffic = invented_new(seed, 0, 1 + (unsigned)seed % 3);
		struct rf_targets targets = rf_default_targets();
		rf_loads *loads =
			rf_loads_new(traffic->input, &(struct rf_load_request){ &targets, .span = RF_ALL_TIME }, NULL);
		g_assert_cmpuint(loads->all->len, >, INVENTED_CALLERS);
		for (guint index = 0; index < loads->all->len; index++) {
			const char *name = rf_trace_caller(traffic->input->trace, rf_load_at(loads, index)->caller);
			compare_load(&traffic->callers[g_ascii_strtoll(name + 1, NULL, 10)], rf_load_at(loads, index));
		}
		rf_loads_free(loads);
		invented_free(traffic);
	}
}

int main(int argc, char **argv)
{
	static const struct variant variants[] = {
		{ "/recommend/one-tier", 1, 60, true, 1 },
		{ "/recommend/three-tiers", 3, 80, true, 1 },
		{ "/recommend/narrow-cover", 3, 40, true, 1 },
		{ "/recommend/one-window", 1, 99, false, 1 },
		{ "/recommend/three-windows", 3, 50, false, 1 },
		{ "/recommend/three-replicas", 1, 99, true, 3 },
		{ "/recommend/tiers-on-two-replicas", 3, 80, true, 2 },
	};
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	g_test_add_func("/recommend/round-numbers", test_round_numbers);
	g_test_add_func("/recommend/forecast", test_forecast);
	g_test_add_func("/recommend/loads", test_loads);
	for (size_t index = 0; index < G_N_ELEMENTS(variants); index++)
		g_test_add_data_func(variants[index].name, &variants[index], test_equals_brute_force);
	return g_test_run();
}
