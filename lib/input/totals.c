/* Groups an input's sources by format, and adds up their unreadable lines by reason. */
#include "input/totals.h"

static bool have_same_format(const struct rf_source *a, const struct rf_source *b)
{
	return strcmp(a->format, b->format) == 0 &&
	       g_strv_equal((const char *const *)a->mapping, (const char *const *)b->mapping);
}

static void add_to_format_group(GArray *groups, const struct rf_source *source)
{
	guint at = 0;
	while (at < groups->len && !have_same_format(g_array_index(groups, struct rf_format_group, at).example, source))
		at++;
	if (at == groups->len)
		g_array_append_vals(groups, &(struct rf_format_group){ source }, 1);
	struct rf_format_group *group = &g_array_index(groups, struct rf_format_group, at);
	group->files++;
	group->requests += rf_unique_requests(source);
}

static void add_flaw(struct rf_source_totals *totals, const struct rf_source *source, enum rf_flaw flaw)
{
	struct rf_flaw_total *total = &totals->flaws[flaw];
	total->lines += source->flaws[flaw];
	totals->unreadable += source->flaws[flaw];
	for (int64_t i = 0; i < source->flaws[flaw] && total->example_count < RF_SOURCE_EXAMPLES; i++) {
		total->examples[total->example_count].source = source;
		total->examples[total->example_count++].line = source->flaw_lines[flaw][i];
	}
}

struct rf_source_totals *rf_source_totals_new(const GPtrArray *sources)
{
	struct rf_source_totals *totals = g_new0(struct rf_source_totals, 1);
	totals->formats = g_array_new(false, false, sizeof(struct rf_format_group));
	for (guint i = 0; i < sources->len; i++) {
		const struct rf_source *source = sources->pdata[i];
		if (rf_unique_requests(source) != 0)
			add_to_format_group(totals->formats, source);
		for (enum rf_flaw flaw = 0; flaw < RF_FLAW_COUNT; flaw++)
			add_flaw(totals, source, flaw);
		totals->other_records += source->other_records;
	}
	totals->only_cut_lines = totals->flaws[RF_FLAW_CUT].lines == totals->unreadable;
	return totals;
}

void rf_source_totals_free(struct rf_source_totals *totals)
{
	if (!totals)
		return;
	g_array_unref(totals->formats);
	g_free(totals);
}
