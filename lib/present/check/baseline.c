/* The plan against the policy in force, in all and caller by caller. */
#include "present/replay/outcome.h"
#include "present/replay/scorecard.h"
#include "tune/check/internal.h"

static int64_t refused_before(const struct rf_check_callers *callers, uint32_t caller)
{
	return rf_outcome_caller(callers->before, caller)->refused;
}

static int64_t refused_after(const struct rf_check_callers *callers, uint32_t caller)
{
	return rf_outcome_caller(callers->after, caller)->refused;
}

static bool is_newly_refused(const struct rf_check_callers *callers, uint32_t caller)
{
	return !refused_before(callers, caller);
}

static bool is_refused_more(const struct rf_check_callers *callers, uint32_t caller)
{
	return refused_before(callers, caller) && refused_after(callers, caller) > refused_before(callers, caller);
}

static bool is_relieved(const struct rf_check_callers *callers, uint32_t caller)
{
	return !refused_after(callers, caller);
}

static bool is_refused_less(const struct rf_check_callers *callers, uint32_t caller)
{
	return refused_after(callers, caller) && refused_after(callers, caller) < refused_before(callers, caller);
}

static const struct shift {
	const char *key, *label, *words;
	bool is_worse;
	bool (*includes)(const struct rf_check_callers *callers, uint32_t caller);
} shifts[] = {
	{ "newly_refused", "Newly refused", "newly refused", true, is_newly_refused },
	{ "refused_more", "Refused more than before", "refused more", true, is_refused_more },
	{ "relieved", "Relieved, with what the baseline does to them", "relieved", false, is_relieved },
	{ "refused_less", "Refused less, with what the baseline does to them", "refused less", false, is_refused_less },
};

static void add_totals(const struct rf_check_replays *replays, rf_node *section)
{
	GPtrArray *both = rf_keep(section, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
	g_ptr_array_add(both, (void *)replays->baseline->outcome);
	g_ptr_array_add(both, (void *)replays->plan->outcome);
	rf_describe_side_by_side(both, section, "")->table.main = false;

	rf_node *baseline = rf_add_object(section, "baseline", NULL);
	rf_add(baseline, "passed", NULL, rf_flag(rf_scorecard_passes(replays->baseline)));
	rf_describe_totals(replays->baseline->outcome, baseline);
}

static char *verdict_words(const rf_scorecard *card)
{
	g_autoptr(GPtrArray) missed = g_ptr_array_new();
	for (guint index = 0; index < card->scores->len; index++) {
		const struct rf_score *score = rf_score_at(card, index);
		if (rf_score_fails(score) &&
		    !g_ptr_array_find_with_equal_func(missed, rf_target_key(score->target), g_str_equal, NULL))
			g_ptr_array_add(missed, (char *)rf_target_key(score->target));
	}
	if (!missed->len)
		return g_strdup("pass this check");
	g_ptr_array_add(missed, NULL);
	g_autofree char *targets = g_strjoinv(", ", (char **)missed->pdata);
	return g_strconcat("fail this check, on ", targets, NULL);
}

void rf_check_baseline(const struct rf_check_replays *replays, rf_node *result)
{
	if (!replays->baseline) {
		rf_add(result, "baseline", NULL, rf_null(NULL));
		for (size_t i = 0; i < G_N_ELEMENTS(shifts); i++)
			rf_add_list(result, shifts[i].key, NULL);
		return;
	}
	const rf_outcome *before = replays->baseline->outcome, *after = replays->plan->outcome;
	rf_node *section = rf_add_object(result, NULL, "Against the baseline");
	add_totals(replays, section);
	rf_node *summary = rf_add_object(section, NULL, "");

	g_autoptr(GString) counts = g_string_new(NULL);
	for (const struct shift *shift = shifts; shift < shifts + G_N_ELEMENTS(shifts); shift++) {
		struct rf_check_callers callers = { shift->is_worse ? after : before, before, after, shift->includes };
		guint count = rf_check_caller_table(callers, section, shift->key, shift->label)->len;
		if (count)
			g_string_append_printf(counts, "%s%s %s %s", counts->len ? "; " : "",
					       rf_counted(count, "caller").text, count == 1 ? "is" : "are",
					       shift->words);
	}
	g_autofree char *verdict = verdict_words(replays->baseline);
	rf_say(summary, RF_PLAIN, "%s. The baseline would %s.",
	       counts->len ? counts->str : "Every caller is refused exactly as often as before", verdict);
}
