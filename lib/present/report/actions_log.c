/* Actions on the log itself: the gateway's own refusals, and the warnings. */
#include "present/input/input.h"
#include "present/report/actions.h"

/* Logged and simulated refusals may differ by this many, or by a quarter. */
#define LEAST_MISMATCH 20
#define QUOTED_WARNINGS 2
#define GRAVE_UNREADABLE_PERCENT 5

/* On a tier where the given policy fails callers too, its own actions cover them. */
static int64_t count_unexplained_failing(const rf_analysis *analysis)
{
	int64_t failing = 0;
	for (guint tier = 0; tier < analysis->policy->tiers->len; tier++)
		if (!analysis->policy_given || !analysis->outcome->tiers[tier].all.callers_failing)
			failing += analysis->tiers[tier].logged_failing;
	return failing;
}

static void propose_on_refusals(const rf_action_list *action_list)
{
	const rf_analysis *analysis = action_list->analysis;
	const struct rf_targets *targets = &analysis->policy->targets;
	int64_t logged = analysis->total.logged_refused, simulated = analysis->outcome->total.refused;
	int64_t unexplained = count_unexplained_failing(analysis);
	if (unexplained)
		rf_propose(action_list,
			   (struct rf_action){
				   RF_ACTION_LOGGED_FAILURES, 0,
				   rf_phrase(action_list, "The gateway's own limit hurt %s",
					     rf_counted(unexplained, unexplained < analysis->total.logged_failing
									     ? "more caller"
									     : "caller")
						     .text),
				   rf_phrase(action_list,
					     "The log shows more than %s refused in %s%s. To find the "
					     "limit in force, run ratefit calibrate.",
					     rf_share_spec(targets->rejection).text, rf_window_words(targets).text,
					     analysis->policy_given ? ", which this policy would not do" : "") });
	else if (analysis->policy_given && analysis->has_verdicts && rf_is_as_logged(analysis) &&
		 ABS(logged - simulated) > MAX(LEAST_MISMATCH, MAX(logged, simulated) / 4))
		rf_propose(action_list,
			   (struct rf_action){ RF_ACTION_MISMATCH, 0, "Check that the gateway enforces this policy",
					       rf_phrase(action_list,
							 "The log shows %s, where the policy makes %s. If it is meant "
							 "to be in force, run ratefit calibrate with it.",
							 logged ? rf_counted(logged, "refusal").text : "no refusal",
							 rf_count_words(simulated).text) });
}

/* Up to the first full stop or colon that is in no caller's name. */
static size_t first_sentence_bytes(const char *message)
{
	bool in_name = false;
	for (const char *at = message;; at++) {
		if (!*at || (!in_name && (*at == '.' || *at == ':') && (at[1] == ' ' || !at[1])))
			return (size_t)(at - message);
		in_name = *at == *RF_CALLER_OPEN || (in_name && *at != *RF_CALLER_CLOSE);
	}
}

static void propose_on_health(const rf_action_list *action_list)
{
	const rf_input *input = action_list->analysis->input;
	const GArray *warnings = input->warnings;
	g_autoptr(GString) quoted = g_string_new(NULL);
	int64_t count = 0;
	for (guint i = 0; i < warnings->len; i++) {
		const struct rf_warning *warning = rf_warning_at(warnings, i);
		/* The log's refusals have actions of their own. */
		if (warning->kind == RF_WARN_ALREADY_THROTTLED)
			continue;
		g_autofree char *message = rf_warning_message(input, warning);
		if (count++ < QUOTED_WARNINGS)
			g_string_append_printf(quoted, "%.*s. ", (int)first_sentence_bytes(message), message);
	}
	bool is_grave = rf_exceeds(input->unreadable, (struct rf_share){ GRAVE_UNREADABLE_PERCENT, 100 }, input->lines);
	if (count)
		rf_propose(
			action_list,
			(struct rf_action){ is_grave ? RF_ACTION_UNREADABLE : RF_ACTION_HEALTH, 0,
					    "Check the log's health before you act",
					    rf_phrase(action_list, "%sThe %s at the end of this report.", quoted->str,
						      count > 1 ? "warnings and their remedies are" : "remedy is") });
}

void rf_propose_on_log(const rf_action_list *action_list)
{
	propose_on_refusals(action_list);
	propose_on_health(action_list);
}
