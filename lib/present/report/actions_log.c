/* Words the report's actions on the log itself: the gateway's own refusals, and the warnings. */
#include "present/input/input.h"
#include "present/report/action_words.h"

struct rf_action_words rf_logged_failures_words(rf_node *owner, const rf_analysis *analysis,
						const struct rf_action *action)
{
	const struct rf_targets *targets = &analysis->policy->targets;
	const char *noun = action->logged_failures.has_others ? "more caller" : "caller";
	const char *title = rf_keep_printf(owner, "The gateway's own limit hurt %s",
					   rf_counted(action->logged_failures.callers, noun).text);
	const char *reason = rf_keep_printf(
		owner, "The log shows more than %s refused in %s%s. To find the limit in force, run ratefit calibrate.",
		rf_share_spec(targets->rejection).text, rf_window_words(targets).text,
		analysis->policy_given ? ", which this policy would not do" : "");
	return (struct rf_action_words){ title, reason };
}

struct rf_action_words rf_mismatch_words(rf_node *owner, const rf_analysis *analysis)
{
	int64_t logged = analysis->total.logged_refused, simulated = analysis->outcome->total.refused;
	const char *reason = rf_keep_printf(owner,
					    "The log shows %s, where the policy makes %s. If it is meant to be in "
					    "force, run ratefit calibrate with it.",
					    logged ? rf_counted(logged, "refusal").text : "no refusal",
					    rf_count_words(simulated).text);
	return (struct rf_action_words){ "Check that the gateway enforces this policy", reason };
}

/* The first sentence ends at the first full stop or colon that is outside a caller's name. */
static size_t first_sentence_bytes(const char *message)
{
	bool in_name = false;
	for (const char *at = message;; at++) {
		if (!*at || (!in_name && (*at == '.' || *at == ':') && (at[1] == ' ' || !at[1])))
			return (size_t)(at - message);
		in_name = *at == *RF_CALLER_OPEN || (in_name && *at != *RF_CALLER_CLOSE);
	}
}

struct rf_action_words rf_health_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action)
{
	g_autoptr(GString) quoted = g_string_new(NULL);
	for (int64_t i = 0; i < MIN(action->health.count, RF_QUOTED_WARNINGS); i++) {
		g_autofree char *message = rf_warning_message(analysis->input, action->health.first[i]);
		g_string_append_printf(quoted, "%.*s. ", (int)first_sentence_bytes(message), message);
	}
	const char *reason = rf_keep_printf(owner, "%sThe %s at the end of this report.", quoted->str,
					    action->health.count > 1 ? "warnings and their remedies are" : "remedy is");
	return (struct rf_action_words){ "Check the log's health before you act", reason };
}
