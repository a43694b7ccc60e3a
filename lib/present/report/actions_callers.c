/* Words the report's actions on single callers. */
#include "present/replay/scorecard.h"
#include "present/report/action_words.h"

static const char *worst_window_words(rf_node *owner, const rf_outcome *outcome, uint32_t caller)
{
	const struct rf_caller_outcome *counts = rf_outcome_caller(outcome, caller);
	return rf_keep_printf(owner, "%s of its %s %s refused %s", rf_count_words(counts->worst_refused).text,
			      rf_counted(counts->worst_requests, "request").text,
			      counts->worst_refused == 1 ? "was" : "were", rf_worst_window_words(outcome, counts).text);
}

struct rf_action_words rf_outgrown_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action)
{
	const char *effect = action->move.refused ? rf_keep_printf(owner, "it stays within the target, with %s",
								   rf_counted(action->move.refused, "refusal").text)
						  : "it is never refused";
	const char *title = rf_keep_printf(owner, RF_CALLER_FORMAT " has outgrown %s", action->caller, action->tier);
	const char *reason = rf_keep_printf(owner, "%s. Move it to %s, where %s.",
					    worst_window_words(owner, analysis->outcome, action->move.caller),
					    action->new_tier, effect);
	return (struct rf_action_words){ title, reason };
}

struct rf_action_words rf_more_outgrown_words(rf_node *owner, const struct rf_action *action)
{
	const char *title =
		rf_keep_printf(owner, "%s outgrew a tier too", rf_counted(action->more_outgrown, "more caller").text);
	const char *reason = "On a higher one, none of them fails. The table of callers begins with those that do now.";
	return (struct rf_action_words){ title, reason };
}

static const char *influence_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action)
{
	if (action->suspect.influence == RF_INFLUENCE_FAILS)
		return worst_window_words(owner, analysis->outcome, action->suspect.caller);
	if (action->suspect.influence == RF_INFLUENCE_UPPER_TIER)
		return rf_keep_printf(owner, "The recommendation gives it a place on %s", action->tier);
	return rf_keep_printf(owner, "Without it, %s would do", rf_rule_words(owner, action->suspect.without));
}

struct rf_action_words rf_suspect_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action)
{
	g_autofree char *evidence = rf_profile_evidence(analysis->recommendation->profiles, action->suspect.caller);
	const char *title =
		rf_keep_printf(owner, "Find out whether " RF_CALLER_FORMAT " is a customer", action->caller);
	const char *reason =
		rf_keep_printf(owner, "%s. %s. If it is no customer, list it under the policy's targets as excused.",
			       evidence, influence_words(owner, analysis, action));
	return (struct rf_action_words){ title, reason };
}

struct rf_action_words rf_retry_storm_words(rf_node *owner, const struct rf_action *action)
{
	int64_t others = action->storm.callers - 1;
	const char *title =
		rf_keep_printf(owner, "Ask " RF_CALLER_FORMAT "%s to back off", action->caller,
			       others ? rf_keep_printf(owner, " and %s", rf_counted(others, "other").text) : "");
	const char *reason = rf_keep_printf(
		owner, "%s a refusal at once, and %s refused %s. Send Retry-After, and ask that it be obeyed.",
		others ? "They retry" : "It retries", others ? "the first was" : "was",
		rf_counted(action->storm.refused, "time").text);
	return (struct rf_action_words){ title, reason };
}
