/* Describes whom a checked policy refuses, and what the worst hit of them were doing in their busiest minute. */
#include "present/check/internal.h"
#include "present/replay/outcome.h"

static void append_recurrence(GString *words, const struct rf_busiest_minute *minute)
{
	static const char *const endings[] = {
		[RF_RECURRENCE_ONE_OFF] = ". That looks like a one-off: ask its owner why.",
		[RF_RECURRENCE_HABIT] = ". That looks like a habit: give it more room, or warn its owner.",
		[RF_RECURRENCE_WITHIN_TARGET] = ".",
		[RF_RECURRENCE_ONE_DAY_CALLER] = "; it calls on no other day.",
		[RF_RECURRENCE_ONE_DAY_LOG] = ".",
	};
	if (minute->other_days_peak)
		g_string_append_printf(words, "; its busiest minute on any other day has %s",
				       rf_count_words(minute->other_days_peak).text);
	g_string_append(words, endings[minute->recurrence]);
}

static void say_busiest_minute(const rf_input *input, const struct rf_busiest_minute *minute, rf_node *list)
{
	g_autoptr(GString) words = g_string_new(NULL);
	g_string_printf(words, "In the log, " RF_CALLER_FORMAT " peaks at %s a minute at %s",
			rf_trace_caller(input->trace, minute->caller), rf_count_words(minute->requests).text,
			rf_minute_words(input->zone, minute->begin_us).text);
	if (minute->route)
		g_string_append_printf(words, ", %s %s",
				       minute->route_requests == minute->requests ? "all to" : "mostly to",
				       rf_names_text(rf_trace_names(input->trace, RF_FIELD_ROUTE), minute->route));
	append_recurrence(words, minute);
	rf_say(list, RF_PLAIN, "%s", words->str);
}

void rf_describe_check_worst_hit(const rf_check_result *check, rf_node *page)
{
	const rf_outcome *outcome = check->card->outcome;
	/* If the baseline refuses nobody, the table of the newly refused has shown these callers already. */
	bool are_all_new = check->baseline_card && !check->baseline_card->outcome->total.refused &&
			   !check->baseline_card->outcome->total.lost && outcome->total.refused;
	rf_describe_callers(outcome, rf_add_object(page, NULL, NULL));
	rf_node *section = rf_add_object(page, NULL, "Who is hit");
	rf_describe_refused_callers(check, &check->judged_callers, section, NULL, are_all_new ? NULL : "");
	if (!check->judged_callers.worst_hit_first->len) {
		rf_say(section, RF_PLAIN, "Nobody%s is refused.",
		       outcome->total_excused.refused ? " but excused callers" : "");
		return;
	}
	if (!outcome->total.refused)
		rf_say(section, RF_CAUTION, "No refusal reaches a client, but %s %s never served.",
		       rf_counted(outcome->total.lost, "request").text, outcome->total.lost == 1 ? "is" : "are");
	rf_node *list = rf_add_list(section, NULL, "");
	for (size_t i = 0; i < check->busiest_minute_count; i++)
		say_busiest_minute(outcome->input, &check->busiest_minutes[i], list);
}
