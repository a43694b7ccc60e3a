/* Gives the totals of a policy and of its export, and then the busiest callers that the export treats differently. */
#include "present/replay/export_comparison.h"

#define MOST_CALLERS_SHOWN 5

static void say_totals(const rf_outcome *outcome, rf_node *parent)
{
	const struct rf_counts *total = &outcome->total;

	rf_say(parent, RF_PLAIN, "Replayed as %s: %s of %s refused (%s), %s delayed; %s refused, %s over the target.",
	       outcome->name, rf_count_words(total->refused_requests).text, rf_counted(total->requests, "request").text,
	       rf_share_words(total->refused_requests, total->requests).text, rf_count_words(total->delayed).text,
	       rf_counted(total->callers_refused, "caller").text, rf_count_words(total->callers_failing).text);
}

rf_node *rf_describe_export_comparison(const rf_export_comparison *comparison)
{
	const GArray *changed = comparison->changed;
	rf_node *result = rf_object_new();

	say_totals(comparison->written, result);
	say_totals(comparison->as_run, result);
	for (guint i = 0; i < MIN(changed->len, MOST_CALLERS_SHOWN); i++) {
		const struct rf_changed_caller *caller = &g_array_index(changed, struct rf_changed_caller, i);
		rf_say(result, RF_PLAIN, "  " RF_CALLER_FORMAT ": %s refused in place of %s",
		       rf_trace_caller(comparison->written->input->trace, caller->caller),
		       rf_count_words(caller->refused_as_run).text, rf_count_words(caller->refused_as_written).text);
	}
	if (changed->len)
		rf_say(result, RF_PLAIN, "The export changes the refusals of %s.",
		       rf_counted(changed->len, "caller").text);
	else
		rf_say(result, RF_PLAIN, "The export refuses each caller as often as the policy does.");
	return result;
}
