/* The table of callers that every section of a review uses. */
#include "present/replay/caller_columns.h"
#include "tune/check/internal.h"

#define SHOWN_CALLERS 10

static struct rf_table table_of(struct rf_check_callers callers, rf_node *owner)
{
	const struct rf_column *all = rf_caller_columns(callers.outcome, owner);
	struct rf_column tier = all[RF_COLUMN_TIER],
			 refused[] = { rf_with_label(all[RF_COLUMN_REFUSED], NULL),
				       rf_with_key(rf_with_label(all[RF_COLUMN_REFUSED_REQUESTS], "Refused"), NULL) };
	if (callers.before) {
		const struct rf_column *before = rf_caller_columns(callers.before, owner),
				       *after = rf_caller_columns(callers.after, owner);
		bool retries = callers.outcome->has_clients;
		tier = rf_with_label(after[RF_COLUMN_TIER], tier.label);
		refused[0] = rf_with_key(rf_with_label(before[RF_COLUMN_REFUSED],
						       retries ? "Refused attempts before" : "Refused before"),
					 "before");
		refused[1] = rf_with_key(
			rf_with_label(after[RF_COLUMN_REFUSED], retries ? "Refused attempts after" : "Refused after"),
			"after");
	}
	const struct rf_column columns[] = {
		all[RF_COLUMN_CALLER],
		tier,
		all[RF_COLUMN_REQUESTS],
		refused[0],
		refused[1],
		rf_with_key(rf_with_label(all[RF_COLUMN_LOST], callers.outcome->has_clients ? "Never served" : NULL),
			    NULL),
		all[RF_COLUMN_WORST_WORDS],
		rf_with_label(all[RF_COLUMN_WORST_BEGIN], NULL),
		rf_with_label(all[RF_COLUMN_WORST_REQUESTS], NULL),
		rf_with_label(all[RF_COLUMN_WORST_REFUSED], NULL),
		all[RF_COLUMN_FAILS],
		all[RF_COLUMN_VERDICT],
		all[RF_COLUMN_EXCUSED],
		rf_with_label(all[RF_COLUMN_LOCKOUT], "Longest lockout"),
		all[RF_COLUMN_LIMIT],
	};
	struct rf_table table = { .preview_rows = SHOWN_CALLERS };
	rf_set_columns(&table, columns, G_N_ELEMENTS(columns), owner);
	return table;
}

static GArray *those_included(const struct rf_check_callers *callers, const uint32_t *order, size_t count,
			      rf_node *owner)
{
	GArray *included = rf_keep(owner, g_array_new(false, false, sizeof(uint32_t)), (GDestroyNotify)g_array_unref);
	for (size_t i = 0; i < count; i++)
		if (rf_outcome_caller(callers->outcome, order[i])->refused && callers->includes(callers, order[i]))
			g_array_append_val(included, order[i]);
	return included;
}

static void add_table(rf_node *parent, const char *key, const char *label, struct rf_table table, const GArray *order)
{
	table.order = (const uint32_t *)(const void *)order->data;
	table.row_count = order->len;
	rf_add_table(parent, key, label, &table);
}

const GArray *rf_check_caller_table(struct rf_check_callers callers, rf_node *parent, const char *key,
				    const char *label)
{
	rf_trace *trace = callers.outcome->input->trace;
	struct rf_table table = table_of(callers, parent);
	if (key)
		add_table(parent, key, NULL, table,
			  those_included(&callers, rf_trace_busiest_first(trace), rf_trace_summary(trace)->caller_count,
					 parent));
	g_autoptr(GArray) hit = rf_outcome_worst_hit(callers.outcome);
	const GArray *worst_first =
		those_included(&callers, (const uint32_t *)(const void *)hit->data, hit->len, parent);
	add_table(parent, NULL, label, table, worst_first);
	return worst_first;
}
