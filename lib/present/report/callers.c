/* The report's section "Callers": plots of how they are spread, and a table with a row for each. */
#include "present/replay/caller_columns.h"
#include "present/report/parts.h"

#define PREVIEW_ROWS 15

static void plot_distribution(const rf_analysis *analysis, const rf_figures *figures, rf_node *plots)
{
	rf_table_builder *bins = rf_table_builder_new(), *limits = rf_table_builder_new();
	for (guint i = 0; i < figures->callers.peak_bins->len; i++) {
		const struct rf_peak_bin *bin = &g_array_index(figures->callers.peak_bins, struct rf_peak_bin, i);
		rf_table_builder_put(bins, "least", NULL, rf_count(bin->least));
		rf_table_builder_put(bins, "most", NULL, rf_count(bin->most));
		rf_table_builder_put(bins, "callers", NULL, rf_count(bin->callers));
		rf_table_builder_end_row(bins);
	}
	for (guint shown_index = 0; shown_index < analysis->shown_tiers->len; shown_index++) {
		int tier = rf_shown_tier(analysis, shown_index);
		int64_t allowance = figures->traffic.limits[shown_index].allowance;
		if (allowance == RF_ABSENT)
			continue;
		rf_table_builder_put(limits, "tier", NULL, rf_text(analysis->tiers[tier].name));
		rf_table_builder_put(limits, "allowance", NULL, rf_count(allowance));
		rf_table_builder_end_row(limits);
	}
	rf_node *plot = rf_add_plot(plots, NULL, "Callers by their busiest minute", "distribution");
	rf_add_built_table(plot, "points", NULL, bins);
	rf_add_built_table(plot, "limits", NULL, limits);
	rf_say(plot, RF_PLAIN,
	       "How many callers peak where. A line is a tier's allowance: the most that one caller can send in a "
	       "minute.");
}

static void plot_burstiness(const GArray *clusters, rf_node *plots)
{
	rf_table_builder *builder = rf_table_builder_new();
	for (guint i = 0; i < clusters->len; i++) {
		const struct rf_caller_cluster *cluster = &g_array_index(clusters, struct rf_caller_cluster, i);
		rf_table_builder_put(builder, "requests", NULL, rf_count(cluster->requests));
		rf_table_builder_put(builder, "peak_second", NULL, rf_count(cluster->peak_second));
		rf_table_builder_put(builder, "kind", NULL, rf_count(cluster->label));
		rf_table_builder_put(builder, "callers", NULL, rf_count(cluster->callers));
		rf_table_builder_end_row(builder);
	}
	rf_node *plot = rf_add_plot(plots, NULL, "Burstiness against volume", "burstiness");
	rf_add_built_table(plot, "points", NULL, builder);
	rf_say(plot, RF_PLAIN,
	       "Each caller's busiest second, against all its requests. Callers that are alike share a mark.");
}

/* The report's own columns, beside those of the replay. */
enum cell { LABEL, REQUESTS, PEAK_SECOND, PEAK_MINUTE, NEED, PEAK_USE, LOGGED, NEW, STATE, NAME };

struct caller_table {
	const rf_analysis *analysis;
	const rf_month *before; /* NULL if new callers cannot be told */
	const rf_directory *directory;
};

static struct rf_value is_new(const struct caller_table *caller_table, uint32_t caller)
{
	return caller_table->before ? rf_flag(!rf_month_has_caller(caller_table->before,
								   rf_analysis_caller(caller_table->analysis, caller)))
				    : rf_null(NULL);
}

static const char *state_of(const struct caller_table *caller_table, uint32_t caller)
{
	/* The second of each pair is for a new caller. */
	static const char *const states[][2] = {
		[RF_STATUS_WITHIN_LIMITS] = { "", "new" },
		[RF_STATUS_NEAR_LIMIT] = { "near limit", "near limit, new" },
		[RF_STATUS_FAILS] = { "fails", "fails, new" },
		[RF_STATUS_EXCUSED] = { "excused", "excused, new" },
	};
	enum rf_caller_status status = rf_caller_status_of(caller_table->analysis, caller);
	return states[status][caller_table->before && is_new(caller_table, caller).integer];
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
	case NAME: {
		const char *name = rf_directory_name(caller_table->directory, rf_analysis_caller(analysis, caller));
		return rf_text(name ? name : "");
	}
	case STATE:
		break;
	}
	return rf_text(state_of(caller_table, caller));
}

/* The columns of logged refusals and of states are hidden from people when they would be empty. */
static void set_columns(struct rf_table *table, const struct caller_table *caller_table, const GArray *findable,
			rf_node *owner)
{
	const rf_analysis *analysis = caller_table->analysis;
	bool has_state = false;
	for (guint i = 0; i < findable->len; i++)
		has_state |= *state_of(caller_table, g_array_index(findable, uint32_t, i)) != 0;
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
		rf_with_label(replayed[RF_COLUMN_LOST], rf_shown_if(analysis->outcome->has_clients, "Never served")),
		{ NULL, rf_shown_if(has_state, "State"), RF_TEXT, STATE, get_cell },
	};
	rf_set_columns(table, columns, G_N_ELEMENTS(columns), owner);
}

static const char *coverage_words(const rf_analysis *analysis, const struct rf_caller_figures *callers, rf_node *owner)
{
	if (callers->listed_count == analysis->caller_count)
		return "";
	const char *refused = !callers->refused_count ? ""
			      : callers->refused_count <= callers->listed_count
				      ? ", with every refused one"
				      : rf_keep_printf(owner, ", although %s are refused",
						       rf_count_words(callers->refused_count).text);
	const char *rest =
		callers->findable->len == analysis->caller_count
			? "the rest"
			: rf_keep_printf(owner, "%s more",
					 rf_count_words(callers->findable->len - callers->listed_count).text);
	return rf_keep_printf(owner, " %s of %s are listed%s. The search finds %s, and --csv has them all.",
			      rf_count_words(callers->listed_count).text, rf_count_words(analysis->caller_count).text,
			      refused, rest);
}

/* Adds what only the page's script reads. `table` has the findable callers. */
static void add_page_data(const struct rf_caller_figures *callers, const struct rf_report_options *options,
			  struct rf_table table, rf_node *parent)
{
	rf_add_code(parent, NULL, NULL, options->why_command)->style = "why-command";
	if (rf_directory_has_names(options->directory)) {
		struct rf_table names = table;
		const struct rf_column columns[] = { table.columns[0], { NULL, "Name", RF_TEXT, NAME, get_cell } };
		rf_set_columns(&names, columns, G_N_ELEMENTS(columns), parent);
		rf_add_table(parent, NULL, NULL, &names)->style = "data names";
	}
	table.order += callers->listed_count;
	table.row_count -= callers->listed_count;
	rf_add_table(parent, NULL, NULL, &table)->style = "data unlisted";
}

void rf_describe_report_callers(const rf_analysis *analysis, const rf_figures *figures,
				const struct rf_report_options *options, rf_node *parent)
{
	rf_node *part = rf_add_object(parent, NULL, "Callers"), *plots = rf_add_plots(part, NULL, "");
	plot_distribution(analysis, figures, plots);
	plot_burstiness(figures->callers.clusters, plots);
	rf_describe_report_timelines(analysis, figures->worst_moments, part);
	struct caller_table caller_table = { analysis, figures->callers.month_before, options->directory };
	struct rf_table table = { .row_count = analysis->caller_count,
				  .order = rf_trace_busiest_first(analysis->input->trace),
				  .context = rf_keep(part, g_memdup2(&caller_table, sizeof(caller_table)), g_free),
				  .preview_rows = PREVIEW_ROWS,
				  .main = true };
	const struct rf_caller_figures *callers = &figures->callers;
	set_columns(&table, &caller_table, callers->findable, part);
	rf_add_table(part, "callers", NULL, &table);

	table.order = (const uint32_t *)callers->findable->data;
	table.row_count = callers->listed_count;
	table.main = false;
	rf_node *shown = rf_add_object(part, NULL, "Caller by caller");
	shown->style = "callers";
	rf_note(shown,
		"Refused callers come first, then the busiest.%s Need is the least allowance at which a caller does "
		"not fail, and peak use the highest utilization that it met.%s",
		options->why_command ? rf_keep_printf(shown, " A row opens to its episodes.%s",
						      coverage_words(analysis, callers, shown))
		: callers->listed_count < analysis->caller_count ? " --csv has them all."
								 : "",
		analysis->outcome->total.refused ? rf_keep_printf(shown, " Worst is its highest share refused in %s.",
								  rf_window_words(&analysis->policy->targets).text)
						 : "");
	rf_add_table(shown, NULL, "", &table)->style = "sortable";
	if (!options->why_command)
		return;
	table.row_count = callers->findable->len;
	add_page_data(callers, options, table, shown);
	rf_describe_report_episodes(analysis, callers, shown);
}
