/* Runs the recommendation and the passes that the monthly report needs, and adds up their results by tier. */
#include "tune/monthly/analysis.h"

#include "tune/recommend/proposal.h"

#define MOST_STEPS 750 /* a month by the hour */

rf_fields rf_analysis_fields(const struct rf_recommend_request *request)
{
	struct rf_candidate replayed = { .policy = request->policy,
					 .scenario = request->scenario,
					 .measures = RF_MEASURE_ROUTES };
	return rf_recommend_fields(request) | rf_candidate_fields(&replayed) | RF_WITH(LOGGED) | RF_WITH(ROUTE) |
	       RF_WITH(CALL) | RF_WITH(RETRY_AFTER);
}

/*
 * A tier's main limit is its broadest on each caller's rate or, if it has none, the first with a rate of whole units.
 */
static const rf_limit *find_main_limit(const rf_analysis *analysis, int tier)
{
	const rf_limit *main =
		rf_broadest_limit(analysis->policy, tier, analysis->recommendation->request.horizon_us, false);
	g_autoptr(GPtrArray) limits = rf_policy_limits(analysis->policy, rf_tier_at(analysis->policy, tier), NULL);
	for (guint i = 0; !main && i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		if (!rf_rule_caps_concurrency(&limit->rule) && !rf_cost_decimals(analysis->outcome->compiled, limit))
			main = limit;
	}
	return main;
}

static size_t count_busier_tiers(const rf_outcome *outcome, int tier)
{
	size_t busier = 0;
	for (int other = 0; other < (int)outcome->policy->tiers->len; other++) {
		int64_t lead = outcome->tiers[other].all.requests - outcome->tiers[tier].all.requests;
		busier += lead > 0 || (lead == 0 && other < tier);
	}
	return busier;
}

static void list_tiers(rf_analysis *analysis)
{
	analysis->tiers = g_new(struct rf_analysis_tier, analysis->policy->tiers->len);
	analysis->shown_tiers = g_array_new(false, false, sizeof(int));
	for (guint rank = 0; rank < analysis->policy->tiers->len; rank++) {
		int index = analysis->recommendation->proposal->tier_order[rank];
		const rf_tier *tier = analysis->policy->tiers->pdata[index];
		bool shown = analysis->outcome->tiers[index].all.requests > 0 &&
			     count_busier_tiers(analysis->outcome, index) < RF_MOST_SHOWN_TIERS;
		analysis->tiers[index] = (struct rf_analysis_tier){ tier->name, find_main_limit(analysis, index),
								    shown ? (int)analysis->shown_tiers->len : -1 };
		if (shown)
			g_array_append_val(analysis->shown_tiers, index);
	}
}

static void add_requests(const rf_analysis *analysis, uint32_t caller, int64_t requests, struct rf_analysis_tier *tier)
{
	tier->requests += requests;
	tier->agent_requests +=
		rf_profile_label(analysis->recommendation->profiles, caller) == RF_LABEL_AGENT ? requests : 0;
}

/* Each verdict on a caller belongs to the tier that it was on then. With `total` set, all go there. */
static void add_caller(rf_analysis *analysis, uint32_t caller, struct rf_analysis_tier *total)
{
	const struct rf_caller_as_logged *logged = &analysis->logged[caller];
	struct rf_analysis_tier *latest = total ? total : &analysis->tiers[analysis->outcome->tier_of[caller]];
	struct rf_analysis_tier *refused = total ? total : &analysis->tiers[logged->refused_tier];
	struct rf_analysis_tier *hit =
		total ? total : &analysis->tiers[rf_outcome_caller_tier(analysis->outcome, caller)];
	latest->callers++;
	add_requests(analysis, caller, rf_trace_summary(analysis->input->trace)->caller_requests[caller], latest);
	if (analysis->excuses->always[caller])
		return;
	refused = logged->refused ? refused : latest;
	refused->logged_failing += logged->failed;
	refused->logged_worst = rf_larger_share(refused->logged_worst, logged->worst);
	if (analysis->outcome->excused[caller])
		return;
	hit->worst = rf_larger_share(hit->worst,
				     rf_judged_share(analysis->outcome, rf_outcome_caller(analysis->outcome, caller)));
	latest->near_limit += rf_is_near_limit(analysis, caller);
}

static void add_callers(rf_analysis *analysis)
{
	for (uint32_t caller = 0; caller < analysis->caller_count; caller++) {
		add_caller(analysis, caller, NULL);
		add_caller(analysis, caller, &analysis->total);
	}
	const GArray *stays = analysis->outcome->stays;
	for (guint i = 0; i < stays->len; i++) {
		const struct rf_stay *stay = rf_stay_at(stays, i);
		int latest = analysis->outcome->tier_of[stay->caller];
		add_requests(analysis, stay->caller, -stay->requests, &analysis->tiers[latest]);
		add_requests(analysis, stay->caller, stay->requests, &analysis->tiers[stay->tier]);
		bool is_counted = stay->tier == latest;
		for (guint earlier = i; earlier-- > 0 && rf_stay_at(stays, earlier)->caller == stay->caller;)
			is_counted |= rf_stay_at(stays, earlier)->tier == stay->tier;
		analysis->tiers[stay->tier].callers += !is_counted;
	}
	for (guint tier = 0; tier < analysis->policy->tiers->len; tier++) {
		analysis->tiers[tier].logged_refused = rf_tally_get(&analysis->logged_by[RF_LOGGED_BY_TIER], tier);
		analysis->total.logged_refused += analysis->tiers[tier].logged_refused;
	}
}

rf_analysis *rf_analysis_new(rf_input *input, const struct rf_recommend_request *request, GError **error)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	struct rf_axis axis = rf_axis_of(summary);
	g_autoptr(rf_analysis) analysis = g_new(rf_analysis, 1);
	*analysis = (rf_analysis){ .input = input,
				   .facts = rf_caller_facts_new(input),
				   .caller_count = summary->caller_count,
				   .has_verdicts = summary->fields & RF_WITH(LOGGED),
				   .axis = axis,
				   .steps = rf_steps_over(input->zone, axis.span, RF_SECOND_US, MOST_STEPS),
				   .peak_steps = rf_steps_over(input->zone, axis.span, RF_MINUTE_US, MOST_STEPS) };
	const rf_recommendation *recommendation = analysis->recommendation =
		rf_recommend(analysis->facts, request, error);
	if (!recommendation)
		return NULL;
	analysis->policy_given = recommendation->before;
	analysis->outcome = analysis->policy_given ? recommendation->before : recommendation->proposal->outcome;
	analysis->policy = analysis->outcome->policy;
	analysis->excuses = rf_excuses_new(analysis->facts, request->policy->targets.excused);
	analysis->card = rf_scorecard_new(analysis->outcome);
	list_tiers(analysis);
	if (!rf_analysis_scan_log(analysis, error) || !rf_analysis_replay(analysis, error))
		return NULL;
	add_callers(analysis);
	analysis->protection = analysis->policy_given ? rf_protection_new(analysis->outcome,
									  recommendation->proposal->outcome->excuses,
									  request->span, error)
						      : recommendation->protection;
	if (!analysis->protection)
		return NULL;
	return g_steal_pointer(&analysis);
}

void rf_analysis_free(rf_analysis *analysis)
{
	if (!analysis)
		return;
	for (struct rf_timeline *each = analysis->timelines; each < analysis->timelines + RF_MOST_TIMELINES; each++) {
		rf_tally_clear(&each->admitted);
		rf_tally_clear(&each->refused);
		rf_tally_clear(&each->utilization);
	}
	if (analysis->policy_given)
		rf_protection_free(analysis->protection);
	g_free(analysis->refused_by_step);
	g_free(analysis->peak_bp);
	g_clear_pointer(&analysis->replays, g_ptr_array_unref);
	for (size_t i = 0; i < RF_LOGGED_TALLIES; i++)
		rf_tally_clear(&analysis->logged_by[i]);
	g_free(analysis->retries_at_once);
	g_free(analysis->recovery_us);
	g_free(analysis->peaks_by_step);
	g_free(analysis->logged_by_step);
	g_free(analysis->logged);
	g_clear_pointer(&analysis->shown_tiers, g_array_unref);
	g_free(analysis->tiers);
	rf_excuses_free(analysis->excuses);
	g_clear_pointer(&analysis->card, rf_scorecard_free);
	rf_recommendation_free(analysis->recommendation);
	rf_caller_facts_free(analysis->facts);
	g_free(analysis);
}

const rf_fit *rf_analysis_fit(const rf_analysis *analysis, const rf_limit *limit)
{
	const rf_proposal *proposal = analysis->recommendation->proposal;
	return analysis->policy_given ? rf_fit_of_given(proposal, limit) : rf_fit_of(proposal, limit);
}

static bool is_per_minute(const rf_analysis *analysis, const rf_limit *limit)
{
	return limit && rf_limit_is_personal(limit) &&
	       rf_rule_paces(&limit->rule, analysis->recommendation->request.horizon_us);
}

int64_t rf_analysis_allowance(const rf_analysis *analysis, int tier)
{
	const rf_limit *limit = analysis->tiers[tier].limit;
	return is_per_minute(analysis, limit) ? rf_rule_allowance(&limit->rule, RF_MINUTE_US) : RF_ABSENT;
}

int64_t rf_analysis_need(const rf_analysis *analysis, int tier)
{
	const rf_limit *limit = analysis->tiers[tier].limit;
	const rf_fit *fit = is_per_minute(analysis, limit) ? rf_analysis_fit(analysis, limit) : NULL;
	if (!fit || !fit->requests || !analysis->tiers[tier].requests)
		return RF_ABSENT;
	/* The tier's own need is found anew, because the fit may have been lifted to that of the tier below. */
	const rf_round_sizes *round_sizes = fit->search->round_sizes;
	size_t point =
		rf_groups_fit(fit->search->groups, round_sizes, (struct rf_size){ 0 }, &analysis->policy->targets);
	struct rf_rule own =
		point == RF_NO_POINT ? fit->fit : rf_round_sizes_rule(round_sizes, round_sizes->sizes[point]);
	return rf_rule_allowance(&own, RF_MINUTE_US);
}
