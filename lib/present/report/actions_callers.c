/* Actions on single callers. */
#include "present/replay/scorecard.h"
#include "present/report/actions.h"

static const char *worst_window_words(const rf_action_list *action_list, uint32_t caller)
{
	const rf_outcome *outcome = action_list->analysis->outcome;
	const struct rf_caller_outcome *counts = rf_outcome_caller(outcome, caller);
	return rf_phrase(action_list, "%s of its %s %s refused %s", rf_count_words(counts->worst_refused).text,
			 rf_counted(counts->worst_requests, "request").text,
			 counts->worst_refused == 1 ? "was" : "were", rf_worst_window_words(outcome, counts).text);
}

static void propose_move(const rf_action_list *action_list, uint32_t caller)
{
	const rf_analysis *analysis = action_list->analysis;
	const char *name = rf_action_list_caller(action_list, caller),
		   *tier = analysis->tiers[analysis->outcome->tier_of[caller]].name;
	const char *new_tier = analysis->tiers[action_list->remedies->tier_of[caller]].name;
	const struct rf_caller_outcome *moved = rf_outcome_caller(action_list->remedies->moved.outcome, caller);
	int64_t refused = rf_outcome_caller(analysis->outcome, caller)->refused;
	const char *relief = moved->refused ? rf_phrase(action_list, "it stays within the target, with %s",
							rf_counted(moved->refused, "refusal").text)
					    : "it is never refused";
	rf_propose(action_list,
		   (struct rf_action){ RF_ACTION_OUTGROWN, refused,
				       rf_phrase(action_list, RF_CALLER_FORMAT " has outgrown %s", name, tier),
				       rf_phrase(action_list, "%s. Move it to %s, where %s.",
						 worst_window_words(action_list, caller), new_tier, relief),
				       tier, name, new_tier });
}

static void propose_moves(const rf_action_list *action_list)
{
	const rf_analysis *analysis = action_list->analysis;
	g_autoptr(GArray) hit = rf_outcome_worst_hit(analysis->outcome);
	int64_t moves = 0;
	for (guint i = 0; i < hit->len; i++) {
		uint32_t caller = g_array_index(hit, uint32_t, i);
		if (action_list->remedies->tier_of[caller] != analysis->outcome->tier_of[caller] &&
		    moves++ < RF_FEW_CALLERS)
			propose_move(action_list, caller);
	}
	if (moves > RF_FEW_CALLERS)
		rf_propose(action_list,
			   (struct rf_action){ RF_ACTION_OUTGROWN, 0,
					       rf_phrase(action_list, "%s outgrew a tier too",
							 rf_counted(moves - RF_FEW_CALLERS, "more caller").text),
					       "On a higher one, none of them fails. The table of callers begins with "
					       "those that do now." });
}

/* How a caller bears on the verdict or on the recommended limits; NULL if it does not. */
static const char *influence_words(const rf_action_list *action_list, uint32_t caller)
{
	const rf_analysis *analysis = action_list->analysis;
	const rf_proposal *proposal = analysis->recommendation->proposal;
	int tier = analysis->outcome->tier_of[caller];
	if (analysis->policy_given)
		return rf_caller_misses_target(analysis->card, caller) ? worst_window_words(action_list, caller) : NULL;
	if (proposal->proposed && tier != proposal->tier_order[0])
		return rf_phrase(action_list, "The recommendation gives it a place on %s", analysis->tiers[tier].name);
	const rf_fit *fit = proposal->main_fit[tier];
	const struct rf_limiting_caller *limiting_caller = !fit ? NULL
							   : fit->count_limiting_caller.caller == caller
								   ? &fit->count_limiting_caller
								   : &fit->burst_limiting_caller;
	if (!limiting_caller || limiting_caller->caller != caller || !limiting_caller->has_without ||
	    rf_rule_allowance(&limiting_caller->without, RF_MINUTE_US) >=
		    rf_rule_allowance(&fit->limit->rule, RF_MINUTE_US))
		return NULL;
	return rf_phrase(action_list, "Without it, %s would do",
			 rf_rule_words(action_list->owner, &limiting_caller->without));
}

static void propose_on_suspects(const rf_action_list *action_list)
{
	const rf_analysis *analysis = action_list->analysis;
	const uint32_t *busiest = rf_trace_busiest_first(analysis->input->trace);
	for (uint32_t rank = 0, named = 0; rank < analysis->caller_count && named < RF_FEW_CALLERS; rank++) {
		uint32_t caller = busiest[rank];
		const char *influence = rf_is_suspect(analysis, caller) ? influence_words(action_list, caller) : NULL;
		if (!influence)
			continue;
		named++;
		const char *name = rf_action_list_caller(action_list, caller);
		g_autofree char *evidence = rf_profile_evidence(analysis->recommendation->profiles, caller);
		rf_propose(
			action_list,
			(struct rf_action){
				RF_ACTION_SUSPECT, 0,
				rf_phrase(action_list, "Find out whether " RF_CALLER_FORMAT " is a customer", name),
				rf_phrase(
					action_list,
					"%s. %s. If it is no customer, list it under the policy's targets as excused.",
					evidence, influence),
				analysis->tiers[analysis->outcome->tier_of[caller]].name, name });
	}
}

static void propose_backing_off(const rf_action_list *action_list)
{
	const rf_analysis *analysis = action_list->analysis;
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
	const char *name = rf_action_list_caller(action_list, worst);
	const char *others =
		storming > 1 ? rf_phrase(action_list, " and %s", rf_counted(storming - 1, "other").text) : "";
	rf_propose(
		action_list,
		(struct rf_action){
			RF_ACTION_RETRY_STORM, 0,
			rf_phrase(action_list, "Ask " RF_CALLER_FORMAT "%s to back off", name, others),
			rf_phrase(
				action_list,
				"%s a refusal at once, and %s refused %s. Send Retry-After, and ask that it be obeyed.",
				storming > 1 ? "They retry" : "It retries", storming > 1 ? "the first was" : "was",
				rf_counted(analysis->logged[worst].refused, "time").text),
			analysis->tiers[analysis->outcome->tier_of[worst]].name, name });
}

void rf_propose_on_callers(const rf_action_list *action_list)
{
	propose_moves(action_list);
	propose_on_suspects(action_list);
	propose_backing_off(action_list);
}
