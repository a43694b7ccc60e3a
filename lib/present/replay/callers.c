/* What a replay did to each caller, as tables: all callers for scripts, and the worst hit for people. */
#include "present/replay/caller_columns.h"
#include "present/replay/outcome.h"
#include "replay/engine/replay.h"

#define PREVIEW_ROWS 10
#define PREVIEW_ROWS_WITH_PROVIDERS 3 /* their own table needs the room */

/*
 * A table of all callers, busiest first. The candidate's column is for CSV, which joins the tables of all candidates.
 */
static struct rf_table callers_table(const rf_outcome *outcome, bool names_candidate, rf_node *owner)
{
	const struct rf_column *all = rf_caller_columns(outcome, owner);
	const struct rf_column columns[] = {
		all[RF_COLUMN_CANDIDATE],     all[RF_COLUMN_CALLER],	      all[RF_COLUMN_TIER],
		all[RF_COLUMN_REQUESTS],      all[RF_COLUMN_REFUSED],	      all[RF_COLUMN_REFUSED_REQUESTS],
		all[RF_COLUMN_LOST],	      all[RF_COLUMN_FAILING_WINDOWS], all[RF_COLUMN_EXCUSED],
		all[RF_COLUMN_VERDICT],	      all[RF_COLUMN_WORST_BEGIN],     all[RF_COLUMN_WORST_DAY],
		all[RF_COLUMN_WORST_REFUSED], all[RF_COLUMN_WORST_REQUESTS],  all[RF_COLUMN_WORST_SHARE],
		all[RF_COLUMN_LOCKOUT],	      all[RF_COLUMN_LIMIT],
	};
	size_t first = names_candidate ? 0 : 1;
	struct rf_table table = { .row_count = rf_trace_summary(outcome->input->trace)->caller_count,
				  .order = rf_trace_busiest_first(outcome->input->trace),
				  .preview_rows = PREVIEW_ROWS };
	rf_set_columns(&table, columns + first, G_N_ELEMENTS(columns) - first, owner);
	return table;
}

void rf_describe_callers(const rf_outcome *outcome, rf_node *parent)
{
	if (!(outcome->measures & RF_MEASURE_CALLERS))
		return;
	struct rf_table table = callers_table(outcome, false, parent);
	rf_add_table(parent, "callers", NULL, &table);

	GArray *worst = rf_keep(parent, rf_outcome_worst_hit(outcome), (GDestroyNotify)g_array_unref);
	table.order = (const uint32_t *)worst->data;
	table.row_count = worst->len;
	table.preview_rows = outcome->provider_count > 0 ? PREVIEW_ROWS_WITH_PROVIDERS : PREVIEW_ROWS;
	rf_add_table(parent, NULL, "Worst-hit callers", &table);
}

void rf_describe_callers_csv(const rf_outcome *outcome, rf_node *parent)
{
	struct rf_table table = callers_table(outcome, true, parent);
	table.main = true;
	rf_add_table(parent, NULL, NULL, &table);
}
