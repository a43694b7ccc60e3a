/* Works out a recommendation's findings from its finished proposal. It makes no pass over the trace. */
#include "tune/recommend/proposal.h"

static bool has_fit_at_floor(const rf_proposal *proposal)
{
	for (guint index = 0; index < proposal->fits->len; index++)
		if (rf_fit_at(proposal, index)->lifted_to_floor)
			return true;
	return false;
}

static enum rf_conflict_kind conflict_of(const rf_proposal *proposal, const struct rf_score *score)
{
	if (score->grade == RF_GRADE_UNMEASURED)
		return RF_CONFLICT_UNMEASURED;
	if (score->target == RF_TARGET_UNREADABLE)
		return RF_CONFLICT_BAD_LOG;
	if (rf_target_wants_tighter(score->target))
		return has_fit_at_floor(proposal) ? RF_CONFLICT_FLOOR : RF_CONFLICT_REJECTION;
	if (rf_outcome_outage_refused(proposal->outcome))
		return RF_CONFLICT_OUTAGE;
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(proposal->policy);
	return limits->len > proposal->fits->len ? RF_CONFLICT_PINNED : RF_CONFLICT_UNREACHABLE;
}

static GArray *find_conflicts(const rf_proposal *proposal)
{
	GArray *conflicts = g_array_new(false, false, sizeof(struct rf_conflict));
	g_autoptr(GPtrArray) failures = rf_scorecard_first_failures(proposal->card);
	for (guint index = 0; index < failures->len; index++) {
		const struct rf_score *score = failures->pdata[index];
		struct rf_conflict conflict = { score->target, conflict_of(proposal, score) };
		g_array_append_val(conflicts, conflict);
	}
	return conflicts;
}

static bool is_margin_dropped(const rf_recommendation *recommendation)
{
	struct rf_share asked = recommendation->request.margin, used = recommendation->proposal->margin;
	return rf_scorecard_passes(recommendation->proposal->card) && rf_exceeds(asked.parts, used, asked.whole);
}

static int64_t count_tightened_limits(const rf_proposal *proposal)
{
	int64_t tightened = 0;
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		const struct rf_fit_search *search = fit->search;
		tightened += fit->existed &&
			     !rf_size_covers(search->size, rf_round_sizes_cover(search->round_sizes, &fit->before));
	}
	return tightened;
}

/* The most requests that the limit lets one caller send; INT64_MAX if it does not bound them all. */
static int64_t most_through(const rf_limit *limit, int64_t span_us)
{
	int64_t cheapest = limit->cost;
	for (guint index = 0; index < limit->route_costs->len; index++)
		cheapest = MIN(cheapest, g_array_index(limit->route_costs, struct rf_route_cost, index).cost);
	bool sees_all = (rf_limit_is_personal(limit) || rf_limit_is_per(limit, "all")) && !limit->routes &&
			!limit->only && !limit->anonymous;
	if (!sees_all || !cheapest || limit->cost_logged || limit->per_seat || rf_rule_caps_concurrency(&limit->rule))
		return INT64_MAX;
	return rf_rule_allowance(&limit->rule, span_us) / cheapest;
}

static int64_t most_on_default_tier(const rf_policy *policy, int64_t span_us)
{
	g_autoptr(GPtrArray) limits = rf_policy_limits(policy, rf_policy_tier(policy, policy->default_tier), NULL);
	int64_t most = INT64_MAX;
	for (guint index = 0; index < limits->len; index++)
		most = MIN(most, most_through(limits->pdata[index], span_us));
	return most == INT64_MAX ? RF_ABSENT : most;
}

static bool is_suspect(const rf_recommendation *recommendation, uint32_t caller)
{
	return caller != RF_NO_NAME && rf_profile_label(recommendation->profiles, caller) == RF_LABEL_SUSPECT;
}

static void list_promoted_and_suspects(rf_recommendation *recommendation)
{
	const rf_proposal *proposal = recommendation->proposal;
	struct rf_findings *findings = &recommendation->findings;
	rf_trace *trace = recommendation->input->trace;
	const uint32_t *busiest = rf_trace_busiest_first(trace);
	for (uint32_t rank = 0; rank < rf_trace_summary(trace)->caller_count; rank++) {
		uint32_t caller = busiest[rank];
		enum rf_label label = rf_profile_label(recommendation->profiles, caller);
		findings->labelled[label]++;
		if (proposal->proposed && proposal->tier_of[caller] > 0)
			g_array_append_val(findings->promoted, caller);
		if (label == RF_LABEL_SUSPECT && !proposal->outcome->excused[caller])
			g_array_append_val(findings->suspects, caller);
	}
	for (guint tier = 1; proposal->proposed && tier < proposal->policy->tiers->len; tier++) {
		findings->promoted_fitted += proposal->main_fit[tier]->callers;
		findings->promoted_failing += proposal->main_fit[tier]->failing_on_default;
	}
}

/* The suspect that gains most by counting as legitimate. The promoted callers must have been listed. */
static uint32_t find_favoured_suspect(const rf_recommendation *recommendation)
{
	const rf_proposal *proposal = recommendation->proposal;
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		if (is_suspect(recommendation, fit->count_limiting_caller.caller))
			return fit->count_limiting_caller.caller;
		if (is_suspect(recommendation, fit->burst_limiting_caller.caller))
			return fit->burst_limiting_caller.caller;
	}
	const GArray *promoted = recommendation->findings.promoted;
	for (guint index = 0; index < promoted->len; index++)
		if (is_suspect(recommendation, g_array_index(promoted, uint32_t, index)))
			return g_array_index(promoted, uint32_t, index);
	return RF_NO_NAME;
}

static bool doubles_its_tier(const rf_recommendation *recommendation, uint32_t caller)
{
	const rf_proposal *proposal = recommendation->proposal;
	const rf_fit *fit = proposal->main_fit[proposal->tier_of[caller]];
	const struct rf_rule *without = fit ? rf_fit_rule_without(fit, caller) : NULL;
	int64_t horizon_us = recommendation->request.horizon_us;
	return without &&
	       rf_rule_allowance(without, horizon_us) <= rf_rule_allowance(&fit->limit->rule, horizon_us) / 2;
}

/* By what each tier allows today, or else by what its own callers need. */
static int find_better_tier(const rf_recommendation *recommendation, uint32_t caller)
{
	const rf_proposal *proposal = recommendation->proposal;
	int64_t horizon_us = recommendation->request.horizon_us;
	const rf_fit *own = proposal->main_fit[proposal->tier_of[caller]];
	if (proposal->need[caller] == RF_ABSENT || !rf_limit_paces_callers(own->limit, horizon_us))
		return -1;
	bool above = false;
	for (guint place = 0; place < proposal->policy->tiers->len; place++) {
		int tier = proposal->tier_order[place];
		int64_t allowance = rf_tier_allowance(
			recommendation->before ? recommendation->request.policy : proposal->policy, tier, horizon_us);
		if (above && allowance >= proposal->need[caller])
			return tier;
		above |= tier == proposal->tier_of[caller];
	}
	return -1;
}

static int compare_outliers(const void *a, const void *b, void *need)
{
	int64_t first = ((int64_t *)need)[((const struct rf_outlier *)a)->caller];
	int64_t second = ((int64_t *)need)[((const struct rf_outlier *)b)->caller];
	return RF_COMPARE(second, first);
}

static void find_outliers(rf_recommendation *recommendation)
{
	const rf_proposal *proposal = recommendation->proposal;
	rf_trace *trace = recommendation->input->trace;
	const uint32_t *busiest = rf_trace_busiest_first(trace);
	for (uint32_t rank = 0; rank < rf_trace_summary(trace)->caller_count; rank++) {
		uint32_t caller = busiest[rank];
		bool fails_now = recommendation->before &&
				 rf_outcome_caller(recommendation->before, caller)->failing_windows &&
				 !rf_outcome_caller_has_moved(recommendation->before, caller);
		if (proposal->outcome->excused[caller] || (!fails_now && !doubles_its_tier(recommendation, caller)))
			continue;
		struct rf_outlier outlier = { caller, proposal->tier_of[caller], fails_now,
					      find_better_tier(recommendation, caller) };
		g_array_append_val(recommendation->findings.outliers, outlier);
	}
	g_array_sort_with_data(recommendation->findings.outliers, compare_outliers, proposal->need);
}

void rf_collect_findings(rf_recommendation *recommendation)
{
	const rf_proposal *proposal = recommendation->proposal;
	recommendation->findings = (struct rf_findings){
		.conflicts = find_conflicts(proposal),
		.margin_dropped = is_margin_dropped(recommendation),
		.tightened_limits = count_tightened_limits(proposal),
		.runaway_per_horizon = most_on_default_tier(proposal->policy, recommendation->request.horizon_us),
		.runaway_per_day = most_on_default_tier(proposal->policy, RF_DAY_US),
		.promoted = g_array_new(false, false, sizeof(uint32_t)),
		.suspects = g_array_new(false, false, sizeof(uint32_t)),
		.outliers = g_array_new(false, false, sizeof(struct rf_outlier)),
	};
	list_promoted_and_suspects(recommendation);
	recommendation->findings.favoured_suspect = find_favoured_suspect(recommendation);
	find_outliers(recommendation);
}

void rf_findings_clear(struct rf_findings *findings)
{
	g_clear_pointer(&findings->conflicts, g_array_unref);
	g_clear_pointer(&findings->promoted, g_array_unref);
	g_clear_pointer(&findings->suspects, g_array_unref);
	g_clear_pointer(&findings->outliers, g_array_unref);
}
