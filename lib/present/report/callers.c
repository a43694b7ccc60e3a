/* The callers: how they are spread, and a row for each. */
#include "present/replay/caller_columns.h"
#include "present/report/parts.h"

#include <math.h>

#define LISTED_CALLERS 1000
#define PREVIEW_ROWS 15
#define PEAK_BINS 64
#define CELLS_PER_DECADE 12
#define CELLS_PER_AXIS 256

/* Bins begin at 1, 2, 3, 4, 6, 8, 12, 16 ... */
static int64_t bin_begin(int bin)
{
	return bin == 0 ? 1 : (int64_t)(2 + (bin + 1) % 2) << (bin - 1) / 2;
}

static void plot_distribution(const rf_analysis *analysis, rf_node *plots)
{
	int64_t callers[PEAK_BINS + 1] = { 0 };
	for (uint32_t caller = 0; caller < analysis->caller_count; caller++) {
		int bin = 0;
		while (bin < PEAK_BINS && bin_begin(bin + 1) <= analysis->logged[caller].peak_minute_cost)
			bin++;
		callers[bin]++;
	}
	rf_table_builder *bins = rf_table_builder_new(), *limits = rf_table_builder_new();
	for (int bin = 0; bin <= PEAK_BINS; bin++) {
		if (!callers[bin])
			continue;
		rf_table_builder_put(bins, "least", NULL, rf_count(bin_begin(bin)));
		rf_table_builder_put(bins, "most", NULL, rf_count(bin_begin(bin + 1) - 1));
		rf_table_builder_put(bins, "callers", NULL, rf_count(callers[bin]));
		rf_table_builder_end_row(bins);
	}
	for (guint shown_index = 0; shown_index < analysis->shown_tiers->len; shown_index++) {
		int tier = rf_shown_tier(analysis, shown_index);
		if (rf_analysis_allowance(analysis, tier) == RF_ABSENT)
			continue;
		rf_table_builder_put(limits, "tier", NULL, rf_text(analysis->tiers[tier].name));
		rf_table_builder_put(limits, "allowance", NULL, rf_count(rf_effective_allowance(analysis, tier)));
		rf_table_builder_end_row(limits);
	}
	rf_node *plot = rf_add_plot(plots, NULL, "Callers by their busiest minute", "distribution");
	rf_add_built_table(plot, "points", NULL, bins);
	rf_add_built_table(plot, "limits", NULL, limits);
	rf_say(plot, RF_PLAIN,
	       "How many callers peak where. A line is a tier's allowance: the most that one caller can send in a "
	       "minute.");
}

static int64_t cell_of(int64_t count)
{
	return lround(log10((double)count) * CELLS_PER_DECADE);
}

static struct rf_value count_at(int64_t cell)
{
	return rf_count(llround(pow(10, (double)cell / CELLS_PER_DECADE)));
}

static void plot_burstiness(const rf_analysis *analysis, rf_node *plots)
{
	const int64_t *requests = rf_trace_summary(analysis->input->trace)->caller_requests;
	g_auto(rf_tally) cells = { 0 };
	for (uint32_t caller = 0; caller < analysis->caller_count; caller++) {
		int64_t label = rf_profile_label(analysis->recommendation->profiles, caller);
		rf_tally_add(&cells,
			     (label * CELLS_PER_AXIS + cell_of(requests[caller])) * CELLS_PER_AXIS +
				     cell_of(analysis->logged[caller].peak_second),
			     1);
	}
	g_autoptr(GArray) entries = rf_tally_entries(&cells);
	rf_table_builder *builder = rf_table_builder_new();
	for (guint i = 0; i < entries->len; i++) {
		struct rf_tally_entry cell = g_array_index(entries, struct rf_tally_entry, i);
		rf_table_builder_put(builder, "requests", NULL, count_at(cell.key / CELLS_PER_AXIS % CELLS_PER_AXIS));
		rf_table_builder_put(builder, "peak_second", NULL, count_at(cell.key % CELLS_PER_AXIS));
		rf_table_builder_put(builder, "kind", NULL, rf_count(cell.key / CELLS_PER_AXIS / CELLS_PER_AXIS));
		rf_table_builder_put(builder, "callers", NULL, rf_count(cell.sum));
		rf_table_builder_end_row(builder);
	}
	rf_node *plot = rf_add_plot(plots, NULL, "Burstiness against volume", "burstiness");
	rf_add_built_table(plot, "points", NULL, builder);
	rf_say(plot, RF_PLAIN,
	       "Each caller's busiest second, against all its requests. Callers that are alike share a mark.");
}

/* The report's own columns, beside those of the replay. */
enum cell { LABEL, REQUESTS, PEAK_SECOND, PEAK_MINUTE, NEED, PEAK_USE, LOGGED, NEW, STATE };

struct caller_table {
	const rf_analysis *analysis;
	const rf_month *before; /* NULL if new callers cannot be told */
};

static struct rf_value is_new(const struct caller_table *caller_table, uint32_t caller)
{
	return caller_table->before
		       ? rf_flag(!rf_month_has_caller(caller_table->before,
						      rf_trace_caller(caller_table->analysis->input->trace, caller)))
		       : rf_null(NULL);
}

static const char *state_of(const struct caller_table *caller_table, uint32_t caller)
{
	static const char *const states[][2] = { { "", "new" },
						 { "near limit", "near limit, new" },
						 { "fails", "fails, new" },
						 { "excused", "excused, new" } };
	const rf_outcome *outcome = caller_table->analysis->outcome;
	int state = outcome->excused[caller] ? 3
		    : rf_outcome_caller(outcome, caller)->failing_windows
			    ? 2
			    : rf_is_near_limit(caller_table->analysis, caller);
	return states[state][caller_table->before && is_new(caller_table, caller).integer];
}

static struct rf_value get_cell(const struct rf_column *column, const void *context, size_t index)
{
	const struct caller_table *caller_table = context;
	const rf_analysis *analysis = caller_table->analysis;
	uint32_t caller = (uint32_t)index;
	switch ((enum cell)column->offset) {
	case LABEL:
		return rf_text(rf_label_words(rf_profile_label(analysis->recommendation->profiles, caller)));
	case REQUESTS:
		return rf_count(rf_trace_summary(analysis->input->trace)->caller_requests[caller]);
	case PEAK_SECOND:
		return rf_count(analysis->logged[caller].peak_second);
	case PEAK_MINUTE:
		return rf_count(analysis->logged[caller].peak_minute);
	case NEED:
		return analysis->recommendation->proposal->need[caller] == RF_ABSENT
			       ? rf_null("-")
			       : rf_count(analysis->recommendation->proposal->need[caller]);
	case LOGGED:
		return analysis->has_verdicts ? rf_count(analysis->logged[caller].refused) : rf_null(NULL);
	case PEAK_USE:
		return rf_share_of(analysis->peak_bp[caller], RF_FULL_BP);
	case NEW:
		return is_new(caller_table, caller);
	case STATE:
		break;
	}
	return rf_text(state_of(caller_table, caller));
}

/* People see no column that would say the same of every listed caller. */
static void set_columns(struct rf_table *table, const struct caller_table *caller_table, const GArray *listed,
			rf_node *owner)
{
	const rf_analysis *analysis = caller_table->analysis;
	bool has_state = false;
	for (guint i = 0; i < listed->len; i++)
		has_state |= *state_of(caller_table, g_array_index(listed, uint32_t, i)) != 0;
	const struct rf_column *replayed = rf_caller_columns(analysis->outcome, owner);
	const struct rf_column columns[] = {
		replayed[RF_COLUMN_CALLER],
		replayed[RF_COLUMN_TIER],
		{ "label", "Kind", RF_TEXT, LABEL, get_cell },
		{ "requests", "Requests", RF_COUNT, REQUESTS, get_cell },
		{ "peak_second", "Peak second", RF_COUNT, PEAK_SECOND, get_cell },
		{ "peak_minute", "Peak minute", RF_COUNT, PEAK_MINUTE, get_cell },
		{ "need", "Need", RF_COUNT, NEED, get_cell },
		{ "peak_utilization", "Peak use", RF_SHARE, PEAK_USE, get_cell },
		{ "logged_refused", rf_shown_if(analysis->total.logged_refused, "Logged refusals"), RF_COUNT, LOGGED,
		  get_cell },
		rf_with_label(replayed[RF_COLUMN_REFUSED], "Simulated refusals"),
		replayed[RF_COLUMN_JUDGED_SHARE],
		replayed[RF_COLUMN_FAILING_WINDOWS],
		replayed[RF_COLUMN_EXCUSED],
		{ "new", NULL, RF_FLAG, NEW, get_cell },
		{ NULL, rf_shown_if(has_state, "State"), RF_TEXT, STATE, get_cell },
	};
	rf_set_columns(table, columns, G_N_ELEMENTS(columns), owner);
}

/* Those that the policy refuses, worst first, and then the busiest. */
static GArray *list_callers(const rf_analysis *analysis)
{
	GArray *listed = rf_outcome_worst_hit(analysis->outcome);
	g_array_set_size(listed, MIN(listed->len, analysis->caller_count > LISTED_CALLERS ? LISTED_CALLERS * 3 / 4
											  : LISTED_CALLERS));
	g_autofree bool *is_listed = g_new0(bool, analysis->caller_count);
	for (guint i = 0; i < listed->len; i++)
		is_listed[g_array_index(listed, uint32_t, i)] = true;
	const uint32_t *busiest = rf_trace_busiest_first(analysis->input->trace);
	for (uint32_t rank = 0; rank < analysis->caller_count && listed->len < LISTED_CALLERS; rank++)
		if (!is_listed[busiest[rank]])
			g_array_append_val(listed, busiest[rank]);
	return listed;
}

static const rf_month *month_before(const rf_analysis *analysis, const rf_history *history)
{
	const rf_month *before = history->reported_month ? rf_history_before(history, history->months->len - 1) : NULL;
	return before && before->masked == analysis->input->masked ? before : NULL;
}

void rf_describe_report_callers(const rf_analysis *analysis, const rf_history *history, rf_node *parent)
{
	rf_node *part = rf_add_object(parent, NULL, "Callers"), *plots = rf_add_plots(part, NULL, "");
	plot_distribution(analysis, plots);
	plot_burstiness(analysis, plots);
	rf_describe_report_timelines(analysis, part);
	struct caller_table caller_table = { analysis, month_before(analysis, history) };
	struct rf_table table = { .row_count = analysis->caller_count,
				  .order = rf_trace_busiest_first(analysis->input->trace),
				  .context = rf_keep(part, g_memdup2(&caller_table, sizeof(caller_table)), g_free),
				  .preview_rows = PREVIEW_ROWS,
				  .main = true };
	GArray *listed = rf_keep(part, list_callers(analysis), (GDestroyNotify)g_array_unref);
	set_columns(&table, &caller_table, listed, part);
	rf_add_table(part, "callers", NULL, &table);

	table.order = (const uint32_t *)listed->data;
	table.row_count = listed->len;
	table.main = false;
	rf_node *shown = rf_add_object(part, NULL, "Caller by caller");
	rf_note(shown,
		"Refused callers come first, then the busiest%s. Need is the least allowance at which a caller does "
		"not fail, "
		"and peak use the highest utilization that it met.%s",
		listed->len < analysis->caller_count
			? rf_keep_printf(shown, ": %u of %s (--csv has them all)", listed->len,
					 rf_count_words(analysis->caller_count).text)
			: "",
		analysis->outcome->total.refused ? rf_keep_printf(shown, " Worst is its highest share refused in %s.",
								  rf_window_words(&analysis->policy->targets).text)
						 : "");
	rf_add_table(shown, NULL, "", &table)->style = "sortable";
}
