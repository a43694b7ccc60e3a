/* Actions on single callers. */
#include "present/report/actions.h"

static const char *harm_words(const rf_agenda *agenda, uint32_t caller)
{
	const rf_outcome *outcome = agenda->study->outcome;
	const struct rf_caller_outcome *harm = rf_outcome_caller(outcome, caller);
	return rf_phrase(agenda, "%s of its %s %s refused %s", rf_count_words(harm->worst_refused).text,
			 rf_counted(harm->worst_requests, "request").text, harm->worst_refused == 1 ? "was" : "were",
			 rf_worst_window_words(outcome, harm).text);
}

static void propose_move(const rf_agenda *agenda, uint32_t caller)
{
	const rf_study *study = agenda->study;
	const char *name = rf_agenda_caller(agenda, caller), *tier = study->tiers[study->outcome->tier_of[caller]].name;
	const char *new_tier = study->tiers[agenda->remedies->tier_of[caller]].name;
	const struct rf_caller_outcome *moved = rf_outcome_caller(agenda->remedies->moved.outcome, caller);
	int64_t refused = rf_outcome_caller(study->outcome, caller)->refused;
	const char *relief = moved->refused ? rf_phrase(agenda, "it stays within the target, with %s",
							rf_counted(moved->refused, "refusal").text)
					    : "it is never refused";
	rf_propose(agenda, (struct rf_action){ RF_DO_OUTGROWN, refused,
					       rf_phrase(agenda, RF_CALLER_FORMAT " has outgrown %s", name, tier),
					       rf_phrase(agenda, "%s. Move it to %s, where %s.",
							 harm_words(agenda, caller), new_tier, relief),
					       tier, name, new_tier });
}

static void propose_moves(const rf_agenda *agenda)
{
	const rf_study *study = agenda->study;
	g_autoptr(GArray) hit = rf_outcome_worst_hit(study->outcome);
	int64_t moves = 0;
	for (guint i = 0; i < hit->len; i++) {
		uint32_t caller = g_array_index(hit, uint32_t, i);
		if (agenda->remedies->tier_of[caller] != study->outcome->tier_of[caller] && moves++ < RF_FEW_CALLERS)
			propose_move(agenda, caller);
	}
	if (moves > RF_FEW_CALLERS)
		rf_propose(agenda,
			   (struct rf_action){ RF_DO_OUTGROWN, 0,
					       rf_phrase(agenda, "%s outgrew a tier too",
							 rf_counted(moves - RF_FEW_CALLERS, "more caller").text),
					       "On a higher one, none of them fails. The table of callers begins with "
					       "those that do now." });
}

/* How a caller bears on the verdict or on the recommended limits; NULL if it does not. */
static const char *influence_words(const rf_agenda *agenda, uint32_t caller)
{
	const rf_study *study = agenda->study;
	const rf_proposal *plan = study->recommendation->plan;
	int tier = study->outcome->tier_of[caller];
	if (study->given)
		return rf_counts_against(study->card, caller) ? harm_words(agenda, caller) : NULL;
	if (plan->proposed && tier != plan->tier_order[0])
		return rf_phrase(agenda, "The recommendation gives it a place on %s", study->tiers[tier].name);
	const rf_fit *fit = plan->main_fit[tier];
	const struct rf_setter *setter = !fit				      ? NULL
					 : fit->count_setter.caller == caller ? &fit->count_setter
									      : &fit->burst_setter;
	if (!setter || setter->caller != caller || !setter->has_without ||
	    rf_rule_allowance(&setter->without, RF_MINUTE_US) >= rf_rule_allowance(&fit->limit->rule, RF_MINUTE_US))
		return NULL;
	return rf_phrase(agenda, "Without it, %s would do", rf_rule_words(agenda->owner, &setter->without));
}

static void propose_on_suspects(const rf_agenda *agenda)
{
	const rf_study *study = agenda->study;
	const uint32_t *busiest = rf_trace_busiest_first(study->input->trace);
	for (uint32_t rank = 0, named = 0; rank < study->caller_count && named < RF_FEW_CALLERS; rank++) {
		uint32_t caller = busiest[rank];
		const char *influence = rf_is_suspect(study, caller) ? influence_words(agenda, caller) : NULL;
		if (!influence)
			continue;
		named++;
		const char *name = rf_agenda_caller(agenda, caller);
		g_autofree char *evidence = rf_profile_evidence(study->recommendation->profiles, caller);
		rf_propose(
			agenda,
			(struct rf_action){
				RF_DO_SUSPECT, 0,
				rf_phrase(agenda, "Find out whether " RF_CALLER_FORMAT " is a customer", name),
				rf_phrase(
					agenda,
					"%s. %s. If it is no customer, list it under the policy's targets as excused.",
					evidence, influence),
				study->tiers[study->outcome->tier_of[caller]].name, name });
	}
}

static void propose_backing_off(const rf_agenda *agenda)
{
	const rf_study *study = agenda->study;
	const uint32_t *busiest = rf_trace_busiest_first(study->input->trace);
	uint32_t worst = RF_NO_NAME;
	int64_t storming = 0;
	for (uint32_t rank = 0; study->retries_at_once && rank < study->caller_count; rank++) {
		uint32_t caller = busiest[rank];
		if (study->retries_at_once[caller] &&
		    (!storming++ || study->observed[caller].refused > study->observed[worst].refused))
			worst = caller;
	}
	if (!storming)
		return;
	const char *name = rf_agenda_caller(agenda, worst);
	const char *others = storming > 1 ? rf_phrase(agenda, " and %s", rf_counted(storming - 1, "other").text) : "";
	rf_propose(
		agenda,
		(struct rf_action){
			RF_DO_RETRY_STORM, 0, rf_phrase(agenda, "Ask " RF_CALLER_FORMAT "%s to back off", name, others),
			rf_phrase(
				agenda,
				"%s a refusal at once, and %s refused %s. Send Retry-After, and ask that it be obeyed.",
				storming > 1 ? "They retry" : "It retries", storming > 1 ? "the first was" : "was",
				rf_counted(study->observed[worst].refused, "time").text),
			study->tiers[study->outcome->tier_of[worst]].name, name });
}

void rf_propose_on_callers(const rf_agenda *agenda)
{
	propose_moves(agenda);
	propose_on_suspects(agenda);
	propose_backing_off(agenda);
}
