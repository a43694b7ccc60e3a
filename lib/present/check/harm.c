/* Describes whom a change of policy hurts, by their episodes, and whom it relieves. */
#include "present/check/internal.h"
#include "present/episodes/episodes.h"
#include "result/table_builder.h"

#define SHOWN_CALLERS 6

static const struct {
	const char *cell, *of_one, *of_many;
} harm_words[] = {
	[RF_HARM_NEWLY_FAILS] = { "fails", "newly fails", "newly fail" },
	[RF_HARM_FAILS_WORSE] = { "worse", "fails worse", "fail worse" },
	[RF_HARM_WITHIN_TARGET] = { "meets", "is refused more, within the target",
				    "are refused more, within the target" },
	[RF_HARM_LOSES_MORE] = { "-", "loses more requests", "lose more requests" },
	[RF_HARM_EXCUSED] = { "excused", "is refused more, but excused", "are refused more, but excused" },
};

const struct rf_caller_episodes *rf_check_episodes_of(const rf_check_result *check, uint32_t caller)
{
	return check->episodes ? rf_episodes_of(check->episodes, caller) : NULL;
}

struct rf_value rf_check_episode_cell(const rf_check_result *check, uint32_t caller, rf_node *owner)
{
	const struct rf_caller_episodes *found = rf_check_episodes_of(check, caller);
	if (!found)
		return rf_null("-");
	const struct rf_episode *episode = found->chosen;
	const char *loss = rf_keep_printf(owner, "%s in %s", rf_share_words(episode->hit, episode->requests).text,
					  rf_episode_length_words(episode).text);
	if (!check->baseline_card)
		return rf_text(loss);
	return rf_text(rf_keep_printf(owner, "%s, %s", loss,
				      rf_minute_words(check->card->outcome->input->zone, episode->start_us).text));
}

/* Only the first clause of a sentence has its noun: "3 callers newly fail; 7 fail worse". */
static void append_clause(GString *words, int64_t count, const char *of_one, const char *of_many)
{
	if (count)
		g_string_append_printf(words, "%s%s %s", words->len ? "; " : "",
				       (words->len ? rf_count_words(count) : rf_counted(count, "caller")).text,
				       count == 1 ? of_one : of_many);
}

static int64_t count_unhurt(const rf_check_result *check, enum rf_refusal_change change)
{
	g_autoptr(GHashTable) hurt = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < check->hurt->len; i++)
		g_hash_table_add(hurt, GUINT_TO_POINTER(g_array_index(check->hurt, struct rf_hurt_caller, i).caller));
	const GArray *callers = check->changed_callers[change].worst_hit_first;
	int64_t count = 0;
	for (guint i = 0; i < callers->len; i++)
		count += !g_hash_table_contains(hurt, GUINT_TO_POINTER(g_array_index(callers, uint32_t, i)));
	return count;
}

static const char *change_words(int64_t before, int64_t after, rf_node *owner)
{
	return rf_keep_printf(owner, "%s → %s", rf_count_words(before).text, rf_count_words(after).text);
}

static void say_delays(const rf_outcome *before, const rf_outcome *after, rf_node *section)
{
	int64_t longest_us = rf_outcome_longest_delay_us(after);
	if (after->total.delayed > before->total.delayed || longest_us > rf_outcome_longest_delay_us(before))
		rf_say(section, RF_CAUTION,
		       "Requests that a limit delays: %s, the longest by %s (`delay_max` bounds it).",
		       change_words(before->total.delayed, after->total.delayed, section),
		       rf_duration_words(longest_us).text);
}

static void say_counts(const rf_check_result *check, rf_node *section)
{
	int64_t counts[G_N_ELEMENTS(harm_words)] = { 0 };
	for (guint i = 0; i < check->hurt->len; i++)
		counts[g_array_index(check->hurt, struct rf_hurt_caller, i).harm]++;
	g_autoptr(GString) words = g_string_new(NULL);
	for (size_t harm = 0; harm < G_N_ELEMENTS(harm_words); harm++)
		append_clause(words, counts[harm], harm_words[harm].of_one, harm_words[harm].of_many);
	append_clause(words, check->changed_callers[RF_RELIEVED].worst_hit_first->len, "is no longer refused",
		      "are no longer refused");
	append_clause(words, count_unhurt(check, RF_REFUSED_LESS), "is refused less", "are refused less");
	int64_t before = check->baseline_card->outcome->total.refused_requests,
		after = check->card->outcome->total.refused_requests;
	g_string_append(words, words->len ? "." : "");
	if (!check->hurt->len)
		g_string_prepend(words, words->len ? "Nobody is refused more. " : "Nobody is refused more.");
	if (before != after)
		g_string_append_printf(words, " Refused requests go from %s to %s.", rf_count_words(before).text,
				       rf_count_words(after).text);
	int64_t lost_before = check->baseline_card->outcome->total.lost, lost = check->card->outcome->total.lost;
	if (lost_before != lost && (lost_before != before || lost != after))
		g_string_append_printf(words, " Lost requests go from %s to %s.", rf_count_words(lost_before).text,
				       rf_count_words(lost).text);
	rf_say(section, RF_PLAIN, "%s", words->str);
}

void rf_say_check_harm(const rf_check_result *check, rf_node *page)
{
	rf_node *section = rf_add_object(page, NULL, "Whom it hurts");
	say_counts(check, section);
	say_delays(check->baseline_card->outcome, check->card->outcome, section);
	rf_table_builder *builder = rf_table_builder_new();
	for (guint i = 0; i < check->hurt->len; i++) {
		const struct rf_hurt_caller *hurt = &g_array_index(check->hurt, struct rf_hurt_caller, i);
		bool fails_as_before =
			hurt->harm == RF_HARM_WITHIN_TARGET && rf_caller_fails(check->card->outcome, hurt->caller);
		rf_table_builder_put(builder, NULL, "Caller",
				     rf_caller(rf_trace_caller(check->card->outcome->input->trace, hurt->caller)));
		rf_table_builder_put(builder, NULL, "Refused",
				     rf_text(change_words(hurt->refused_before, hurt->refused, section)));
		if (check->card->outcome->has_clients)
			rf_table_builder_put(builder, NULL, "Never served",
					     rf_text(change_words(hurt->lost_before, hurt->lost, section)));
		rf_table_builder_put(builder, NULL, "Lost in its worst episode",
				     rf_check_episode_cell(check, hurt->caller, section));
		rf_table_builder_put(builder, NULL, "Target",
				     rf_text(fails_as_before ? "no worse" : harm_words[hurt->harm].cell));
		rf_table_builder_end_row(builder);
	}
	rf_add_built_table(section, NULL, "", builder)->table.preview_rows = SHOWN_CALLERS;
}
