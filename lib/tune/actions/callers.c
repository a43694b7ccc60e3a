/*
 * Finds the actions on single callers: those that have outgrown their tier, those that are set aside or look like
 * abusers, and those that retry a refusal at once.
 */
#include "tune/actions/steps.h"

static struct rf_action action_on(const rf_analysis *analysis, uint32_t caller, enum rf_action_kind kind)
{
	return (struct rf_action){ kind, .tier = analysis->tiers[analysis->outcome->tier_of[caller]].name,
				   .caller = rf_analysis_caller(analysis, caller) };
}

static void advise_exceptions(const rf_analysis *analysis, rf_actions *actions)
{
	const rf_proposal *proposal = analysis->recommendation->proposal;
	guint count = proposal->exceptions->len;
	for (guint i = 0; i < MIN(count, RF_FEW_CALLERS); i++) {
		const struct rf_exception *exception = &g_array_index(proposal->exceptions, struct rf_exception, i);
		struct rf_action action = action_on(analysis, exception->caller, RF_ACTION_OUTGROWN);
		action.weight = exception->today.refused;
		action.new_tier = exception->new_tier < 0 ? NULL : analysis->tiers[exception->new_tier].name;
		action.move.exception = exception;
		action.move.refused = rf_outcome_caller(proposal->outcome, exception->caller)->refused;
		rf_actions_add(actions, action);
	}
	if (count > RF_FEW_CALLERS)
		rf_actions_add(actions,
			       (struct rf_action){ RF_ACTION_MORE_OUTGROWN, .more_outgrown = count - RF_FEW_CALLERS });
}

/* A caller that has moved on needs nothing done. */
static void advise_on_set_aside(const rf_analysis *analysis, rf_actions *actions)
{
	const GArray *groups = analysis->recommendation->findings.aside_groups;
	for (guint i = 0; i < groups->len; i++) {
		const struct rf_aside_group *group = &g_array_index(groups, struct rf_aside_group, i);
		if (group->busiest->reason == RF_ASIDE_FORMER_TIER || (group->incident && i >= RF_FEW_CALLERS))
			continue;
		struct rf_action action =
			action_on(analysis, group->busiest->caller,
				  group->busiest->reason == RF_ASIDE_STORM ? RF_ACTION_INCIDENT : RF_ACTION_SET_ASIDE);
		action.weight = group->requests;
		action.aside = group;
		rf_actions_add(actions, action);
	}
}

/* The lower rule that would be recommended without a caller; NULL if the caller makes no such difference. */
static const struct rf_rule *lower_rule_without(const rf_fit *fit, uint32_t caller)
{
	const struct rf_rule *without = rf_fit_rule_without(fit, caller);
	if (!without || rf_rule_allowance(without, RF_MINUTE_US) >= rf_rule_allowance(&fit->limit->rule, RF_MINUTE_US))
		return NULL;
	return without;
}

static struct rf_suspect find_influence(const rf_analysis *analysis, uint32_t caller)
{
	const rf_proposal *proposal = analysis->recommendation->proposal;
	int tier = analysis->outcome->tier_of[caller];
	struct rf_suspect suspect = { caller, RF_INFLUENCE_NONE };
	if (analysis->policy_given) {
		if (rf_caller_misses_target(analysis->card, caller))
			suspect.influence = RF_INFLUENCE_FAILS;
	} else if (proposal->proposed && tier != proposal->tier_order[0]) {
		suspect.influence = RF_INFLUENCE_UPPER_TIER;
	} else if (proposal->main_fit[tier]) {
		suspect.without = lower_rule_without(proposal->main_fit[tier], caller);
		if (suspect.without)
			suspect.influence = RF_INFLUENCE_SETS_LIMIT;
	}
	return suspect;
}

/* A suspect that changes neither the verdict nor the recommended limits needs no action. */
static void advise_on_suspects(const rf_analysis *analysis, rf_actions *actions)
{
	const uint32_t *busiest = rf_trace_busiest_first(analysis->input->trace);
	for (uint32_t rank = 0, found = 0; rank < analysis->caller_count && found < RF_FEW_CALLERS; rank++) {
		if (!rf_is_suspect(analysis, busiest[rank]) ||
		    rf_caller_days_have(analysis->recommendation->proposal->outcome->excuses->days, busiest[rank]))
			continue;
		struct rf_action action = action_on(analysis, busiest[rank], RF_ACTION_SUSPECT);
		action.suspect = find_influence(analysis, busiest[rank]);
		if (action.suspect.influence == RF_INFLUENCE_NONE)
			continue;
		found++;
		rf_actions_add(actions, action);
	}
}

static void advise_backing_off(const rf_analysis *analysis, rf_actions *actions)
{
	const uint32_t *busiest = rf_trace_busiest_first(analysis->input->trace);
	uint32_t worst = RF_NO_NAME;
	int64_t storming = 0;
	for (uint32_t rank = 0; analysis->retries_at_once && rank < analysis->caller_count; rank++) {
		uint32_t caller = busiest[rank];
		if (analysis->retries_at_once[caller] &&
		    (!storming++ || analysis->logged[caller].refused > analysis->logged[worst].refused))
			worst = caller;
	}
	if (!storming)
		return;
	struct rf_action action = action_on(analysis, worst, RF_ACTION_RETRY_STORM);
	action.storm.callers = storming;
	action.storm.refused = analysis->logged[worst].refused;
	rf_actions_add(actions, action);
}

void rf_advise_on_callers(const rf_analysis *analysis, rf_actions *actions)
{
	advise_exceptions(analysis, actions);
	advise_on_set_aside(analysis, actions);
	advise_on_suspects(analysis, actions);
	advise_backing_off(analysis, actions);
}
