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
	if (score->shortfall)
		return RF_CONFLICT_QUOTA;
	if (proposal->exceeds_capacity)
		return RF_CONFLICT_CAPACITY;
	if (rf_outcome_outage_refused(proposal->outcome))
		return RF_CONFLICT_OUTAGE;
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(proposal->policy);
	for (guint index = 0; index < limits->len; index++)
		if (((const rf_limit *)limits->pdata[index])->pinned)
			return RF_CONFLICT_PINNED;
	return RF_CONFLICT_UNREACHABLE;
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

static int64_t count_changes(const rf_proposal *proposal, enum rf_limit_change change)
{
	int64_t count = 0;
	for (guint index = 0; index < proposal->fits->len; index++)
		count += rf_fit_at(proposal, index)->change == change && !rf_fit_at(proposal, index)->is_new_override;
	return count;
}

static const rf_limit *find_overtaken(const rf_proposal *proposal, int64_t horizon_us)
{
	int64_t raised_to = 0;
	for (guint place = 0; place < proposal->policy->tiers->len; place++) {
		int tier = proposal->tier_order[place];
		if (!rf_is_plan(proposal, tier))
			continue;
		const rf_limit *limit = rf_broadest_limit(proposal->policy, tier, horizon_us, false);
		int64_t allowance = limit ? rf_rule_allowance(&limit->rule, horizon_us) : INT64_MAX;
		if (limit && limit->pinned && allowance < raised_to)
			return limit;
		if (limit && proposal->main_fit[tier] && proposal->main_fit[tier]->change == RF_CHANGE_RAISED)
			raised_to = MAX(raised_to, allowance);
	}
	return NULL;
}

static const struct rf_incident *incident_of(const GArray *incidents, const struct rf_set_aside *entry)
{
	for (guint index = 0; entry->reason == RF_ASIDE_STORM && index < incidents->len; index++) {
		const struct rf_incident *incident = &g_array_index(incidents, struct rf_incident, index);
		if (entry->signs.storm_begin_us >= incident->span.begin_us &&
		    entry->signs.storm_begin_us < incident->span.end_us)
			return incident;
	}
	return NULL;
}

static int compare_groups(const void *a, const void *b)
{
	const struct rf_aside_group *first = a, *second = b;
	return first->incident && second->incident ? RF_COMPARE(second->requests, first->requests)
						   : !first->incident - !second->incident;
}

/* A group for each incident, and then for each reason. Some are empty. */
static struct rf_aside_group *group_of(GArray *groups, const GArray *incidents, const struct rf_set_aside *entry)
{
	const struct rf_incident *incident = incident_of(incidents, entry);
	size_t index = incident ? (size_t)(incident - (const struct rf_incident *)incidents->data)
				: incidents->len + (size_t)entry->reason;
	g_array_index(groups, struct rf_aside_group, index).incident = incident;
	return &g_array_index(groups, struct rf_aside_group, index);
}

static GArray *group_set_aside(const GArray *set_aside, const GArray *incidents)
{
	GArray *groups = g_array_set_size(g_array_new(false, true, sizeof(struct rf_aside_group)),
					  incidents->len + RF_ASIDE_REASONS);
	g_auto(rf_tally) seen = { 0 };
	for (guint index = 0; index < set_aside->len; index++) {
		const struct rf_set_aside *entry = rf_set_aside_at(set_aside, index);
		struct rf_aside_group *group = group_of(groups, incidents, entry);
		int64_t key = (group - (struct rf_aside_group *)groups->data) << 32 | entry->caller;
		group->callers += !rf_tally_get(&seen, key);
		rf_tally_add(&seen, key, 1);
		group->requests += rf_requests_set_aside(entry);
		group->busiest = !group->busiest || entry->requests > group->busiest->requests ? entry : group->busiest;
	}
	for (guint index = 0; index < set_aside->len; index++) {
		const struct rf_set_aside *entry = rf_set_aside_at(set_aside, index);
		struct rf_aside_group *group = group_of(groups, incidents, entry);
		group->busiest_days += entry->caller == group->busiest->caller;
	}
	for (guint index = groups->len; index-- > 0;)
		if (!g_array_index(groups, struct rf_aside_group, index).busiest)
			g_array_remove_index(groups, index);
	g_array_sort(groups, compare_groups);
	return groups;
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
		if (label == RF_LABEL_SUSPECT && !proposal->outcome->excuses->always[caller])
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
		int64_t allowance = rf_tier_allowance(proposal->policy, tier, horizon_us);
		if (above && rf_is_plan(proposal, tier) && allowance >= proposal->need[caller])
			return tier;
		above |= tier == proposal->tier_of[caller] && rf_is_plan(proposal, tier);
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
		if (proposal->screened_card || proposal->outcome->excused[caller] ||
		    !doubles_its_tier(recommendation, caller))
			continue;
		struct rf_outlier outlier = { caller, proposal->tier_of[caller], false,
					      find_better_tier(recommendation, caller) };
		g_array_append_val(recommendation->findings.outliers, outlier);
	}
	for (guint index = 0; index < proposal->exceptions->len; index++) {
		const struct rf_exception *exception = &g_array_index(proposal->exceptions, struct rf_exception, index);
		struct rf_outlier outlier = { exception->caller, proposal->given_tier_of[exception->caller], true,
					      exception->new_tier };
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
		.raised_limits = count_changes(proposal, RF_CHANGE_RAISED),
		.cut_limits = count_changes(proposal, RF_CHANGE_CUT),
		.overtaken = find_overtaken(proposal, recommendation->request.horizon_us),
		.aside_groups = group_set_aside(proposal->set_aside, recommendation->incidents),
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
	g_clear_pointer(&findings->aside_groups, g_array_unref);
	g_clear_pointer(&findings->promoted, g_array_unref);
	g_clear_pointer(&findings->suspects, g_array_unref);
	g_clear_pointer(&findings->outliers, g_array_unref);
}
