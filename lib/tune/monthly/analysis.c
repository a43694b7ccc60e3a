#include "tune/monthly/analysis.h"

#include "tune/recommend/proposal.h"

#define MOST_STEPS 750 /* a month by the hour */

rf_fields rf_study_fields(const struct rf_recommend_request *request)
{
	struct rf_candidate replayed = { .policy = request->policy,
					 .scenario = request->scenario,
					 .measures = RF_MEASURE_ROUTES };
	return rf_recommend_fields(request) | rf_candidate_fields(&replayed) | RF_WITH(LOGGED) | RF_WITH(ROUTE) |
	       RF_WITH(CALL) | RF_WITH(RETRY_AFTER);
}

static const rf_limit *find_main_limit(const rf_study *study, const rf_tier *tier)
{
	int64_t horizon_us = study->recommendation->request.horizon_us;
	g_autoptr(GPtrArray) limits = rf_policy_limits(study->policy, tier, NULL);
	const rf_limit *pacing = NULL, *with_rate = NULL;
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		if (!with_rate && !rf_rule_caps_concurrency(&limit->rule))
			with_rate = limit;
		if (rf_limit_paces_callers(limit, horizon_us) &&
		    (!pacing ||
		     rf_rule_allowance(&limit->rule, horizon_us) < rf_rule_allowance(&pacing->rule, horizon_us)))
			pacing = limit;
	}
	return pacing ? pacing : with_rate;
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

static void list_tiers(rf_study *study)
{
	study->tiers = g_new(struct rf_study_tier, study->policy->tiers->len);
	study->shown_tiers = g_array_new(false, false, sizeof(int));
	for (guint rank = 0; rank < study->policy->tiers->len; rank++) {
		int index = study->recommendation->plan->tier_order[rank];
		const rf_tier *tier = study->policy->tiers->pdata[index];
		bool shown = study->outcome->tiers[index].all.requests > 0 &&
			     count_busier_tiers(study->outcome, index) < RF_MOST_SHOWN_TIERS;
		study->tiers[index] = (struct rf_study_tier){ tier->name, find_main_limit(study, tier),
							      shown ? (int)study->shown_tiers->len : -1 };
		if (shown)
			g_array_append_val(study->shown_tiers, index);
	}
}

static void add_caller(const rf_study *study, uint32_t caller, struct rf_study_tier *tier)
{
	const struct rf_observed_caller *observed = &study->observed[caller];
	int64_t requests = rf_trace_summary(study->input->trace)->caller_requests[caller];
	tier->callers++;
	tier->requests += requests;
	tier->agent_requests +=
		rf_profile_label(study->recommendation->profiles, caller) == RF_LABEL_AGENT ? requests : 0;
	tier->logged_refused += observed->refused;
	if (study->outcome->excused[caller])
		return;
	tier->logged_failing += observed->failed;
	tier->logged_worst = rf_larger_share(tier->logged_worst, observed->worst);
	tier->worst = rf_larger_share(tier->worst,
				      rf_judged_share(study->outcome, rf_outcome_caller(study->outcome, caller)));
	tier->near_limit += rf_is_near_limit(study, caller);
}

rf_study *rf_study_new(rf_input *input, const struct rf_recommend_request *request, GError **error)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	struct rf_axis axis = rf_axis_of(summary);
	g_autoptr(rf_study) study = g_new(rf_study, 1);
	*study = (rf_study){ .input = input,
			     .survey = rf_survey_new(input),
			     .caller_count = summary->caller_count,
			     .has_verdicts = summary->fields & RF_WITH(LOGGED),
			     .axis = axis,
			     .steps = rf_steps_over(input->zone, axis.span, RF_SECOND_US, MOST_STEPS),
			     .peak_steps = rf_steps_over(input->zone, axis.span, RF_MINUTE_US, MOST_STEPS) };
	const rf_recommendation *recommendation = study->recommendation = rf_recommend(study->survey, request, error);
	if (!recommendation)
		return NULL;
	study->given = recommendation->before;
	study->outcome = study->given ? recommendation->before : recommendation->plan->outcome;
	study->policy = study->outcome->policy;
	study->card = rf_scorecard_new(study->outcome);
	list_tiers(study);
	if (!rf_study_observe(study, error) || !rf_study_replay(study, error))
		return NULL;
	for (uint32_t caller = 0; caller < study->caller_count; caller++) {
		add_caller(study, caller, &study->tiers[study->outcome->tier_of[caller]]);
		add_caller(study, caller, &study->total);
	}
	return g_steal_pointer(&study);
}

void rf_study_free(rf_study *study)
{
	if (!study)
		return;
	for (struct rf_timeline *each = study->timelines; each < study->timelines + RF_MOST_TIMELINES; each++) {
		rf_tally_clear(&each->admitted);
		rf_tally_clear(&each->refused);
		rf_tally_clear(&each->fullest);
	}
	g_free(study->refused_by_step);
	g_free(study->peak_bp);
	g_clear_pointer(&study->replays, g_ptr_array_unref);
	rf_tally_clear(&study->logged_by_route);
	g_free(study->retries_at_once);
	g_free(study->recovery_us);
	g_free(study->peaks_by_step);
	g_free(study->logged_by_step);
	g_free(study->observed);
	g_clear_pointer(&study->shown_tiers, g_array_unref);
	g_free(study->tiers);
	g_clear_pointer(&study->card, rf_scorecard_free);
	rf_recommendation_free(study->recommendation);
	rf_survey_free(study->survey);
	g_free(study);
}

/* The plan's policy is a copy of a given one, so the two list their limits in the same order. */
const rf_fit *rf_study_fit(const rf_study *study, const rf_limit *limit)
{
	const rf_proposal *plan = study->recommendation->plan;
	g_autoptr(GPtrArray) reviewed = rf_policy_all_limits(study->policy);
	g_autoptr(GPtrArray) planned = rf_policy_all_limits(plan->policy);
	guint index;
	bool found = g_ptr_array_find(reviewed, limit, &index);
	for (guint i = 0; found && i < plan->fits->len; i++)
		if (rf_fit_at(plan, i)->limit == planned->pdata[index])
			return rf_fit_at(plan, i);
	return NULL;
}

static bool is_per_minute(const rf_study *study, const rf_limit *limit)
{
	return limit && rf_limit_is_personal(limit) &&
	       rf_rule_paces(&limit->rule, study->recommendation->request.horizon_us);
}

int64_t rf_study_allowance(const rf_study *study, int tier)
{
	const rf_limit *limit = study->tiers[tier].limit;
	return is_per_minute(study, limit) ? rf_rule_allowance(&limit->rule, RF_MINUTE_US) : RF_ABSENT;
}

int64_t rf_study_need(const rf_study *study, int tier)
{
	const rf_limit *limit = study->tiers[tier].limit;
	const rf_fit *fit = is_per_minute(study, limit) ? rf_study_fit(study, limit) : NULL;
	if (!fit || !fit->requests || !study->tiers[tier].requests)
		return RF_ABSENT;
	/* The fit itself may have been lifted to that of the tier below. */
	const rf_ladder *ladder = fit->search->ladder;
	size_t point = rf_groups_fit(fit->search->groups, ladder, (struct rf_size){ 0 }, &study->policy->targets);
	struct rf_rule own = point == RF_NO_POINT ? fit->fit : rf_ladder_rule(ladder, ladder->sizes[point]);
	return rf_rule_allowance(&own, RF_MINUTE_US);
}
