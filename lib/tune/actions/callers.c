/*
 * Finds the actions on single callers: those that have outgrown their tier, those that look like abusers, and those
 * that retry a refusal at once.
 */
#include "tune/actions/steps.h"

static struct rf_action action_on(const rf_analysis *analysis, uint32_t caller, enum rf_action_kind kind)
{
	return (struct rf_action){ kind, .tier = analysis->tiers[analysis->outcome->tier_of[caller]].name,
				   .caller = rf_analysis_caller(analysis, caller) };
}

static void advise_moves(const rf_analysis *analysis, rf_actions *actions)
{
	const rf_remedies *remedies = actions->remedies;
	g_autoptr(GArray) hit = rf_outcome_worst_hit(analysis->outcome);
	int64_t moves = 0;
	for (guint i = 0; i < hit->len; i++) {
		uint32_t caller = g_array_index(hit, uint32_t, i);
		if (remedies->tier_of[caller] == analysis->outcome->tier_of[caller] || moves++ >= RF_FEW_CALLERS)
			continue;
		struct rf_action action = action_on(analysis, caller, RF_ACTION_OUTGROWN);
		action.weight = rf_outcome_caller(analysis->outcome, caller)->refused;
		action.new_tier = analysis->tiers[remedies->tier_of[caller]].name;
		action.move.caller = caller;
		action.move.refused = rf_outcome_caller(remedies->moved.outcome, caller)->refused;
		rf_actions_add(actions, action);
	}
	if (moves > RF_FEW_CALLERS)
		rf_actions_add(actions,
			       (struct rf_action){ RF_ACTION_MORE_OUTGROWN, .more_outgrown = moves - RF_FEW_CALLERS });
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
		if (!rf_is_suspect(analysis, busiest[rank]))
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
	advise_moves(analysis, actions);
	advise_on_suspects(analysis, actions);
	advise_backing_off(analysis, actions);
}
