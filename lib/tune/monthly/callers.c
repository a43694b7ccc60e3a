/* Groups callers by their peaks for the report's plots, and chooses the callers that its table lists. */
#include "tune/monthly/callers.h"

#include <math.h>

/* These keep a page under 5 MB. */
#define LISTED_CALLERS 1000
#define LISTED_REFUSED_CALLERS 3000
#define FINDABLE_CALLERS 10000
#define LISTED_EPISODES 9000
#define LISTED_EPISODES_EACH 10

#define PEAK_BINS 64
#define CELLS_PER_DECADE 12
#define CELLS_PER_AXIS 256

/* Bins begin at 1, 2, 3, 4, 6, 8, 12, 16 ... */
static int64_t bin_begin(int bin)
{
	return bin == 0 ? 1 : (int64_t)(2 + (bin + 1) % 2) << (bin - 1) / 2;
}

static GArray *bin_peaks(const rf_analysis *analysis)
{
	int64_t callers[PEAK_BINS + 1] = { 0 };
	for (uint32_t caller = 0; caller < analysis->caller_count; caller++) {
		int bin = 0;
		while (bin < PEAK_BINS && bin_begin(bin + 1) <= analysis->logged[caller].peak_minute_cost)
			bin++;
		callers[bin]++;
	}
	GArray *bins = g_array_new(false, false, sizeof(struct rf_peak_bin));
	for (int bin = 0; bin <= PEAK_BINS; bin++) {
		struct rf_peak_bin range = { bin_begin(bin), bin_begin(bin + 1) - 1, callers[bin] };
		if (range.callers)
			g_array_append_val(bins, range);
	}
	return bins;
}

static int64_t cell_of(int64_t count)
{
	return lround(log10((double)count) * CELLS_PER_DECADE);
}

static int64_t count_at(int64_t cell)
{
	return llround(pow(10, (double)cell / CELLS_PER_DECADE));
}

/* A tally's key packs the label and the cell on each of the two axes. */
static GArray *cluster_callers(const rf_analysis *analysis)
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
	GArray *clusters = g_array_new(false, false, sizeof(struct rf_caller_cluster));
	for (guint i = 0; i < entries->len; i++) {
		struct rf_tally_entry cell = g_array_index(entries, struct rf_tally_entry, i);
		struct rf_caller_cluster cluster = { .requests = count_at(cell.key / CELLS_PER_AXIS % CELLS_PER_AXIS),
						     .peak_second = count_at(cell.key % CELLS_PER_AXIS),
						     .label = (enum rf_label)(cell.key / CELLS_PER_AXIS /
									      CELLS_PER_AXIS),
						     .callers = cell.sum };
		g_array_append_val(clusters, cluster);
	}
	return clusters;
}

static int most_logged_first(const void *a, const void *b, void *context)
{
	const struct rf_caller_as_logged *logged = context;
	return RF_COMPARE(logged[*(const uint32_t *)b].refused, logged[*(const uint32_t *)a].refused);
}

static void list_callers(const rf_analysis *analysis, struct rf_caller_figures *callers)
{
	GArray *findable = callers->findable = rf_outcome_worst_hit(analysis->outcome);
	g_autoptr(GArray) logged = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GArray) untouched = g_array_new(false, false, sizeof(uint32_t));
	const uint32_t *busiest = rf_trace_busiest_first(analysis->input->trace);
	for (const uint32_t *caller = busiest; caller < busiest + analysis->caller_count; caller++)
		if (!rf_outcome_caller(analysis->outcome, *caller)->refused)
			g_array_append_vals(analysis->logged[*caller].refused ||
							    rf_outcome_caller(analysis->outcome, *caller)->lost
						    ? logged
						    : untouched,
					    caller, 1);
	g_array_sort_with_data(logged, most_logged_first, analysis->logged);
	callers->refused_count = g_array_append_vals(findable, logged->data, logged->len)->len;
	g_array_append_vals(findable, untouched->data, untouched->len);
	g_array_set_size(findable, MIN(findable->len, FINDABLE_CALLERS));
	callers->listed_count =
		MIN(findable->len, CLAMP(callers->refused_count, LISTED_CALLERS, LISTED_REFUSED_CALLERS));
}

bool rf_find_listed_episodes(const rf_analysis *analysis, int64_t most_listed, struct rf_caller_figures *callers,
			     GError **error)
{
	callers->listed_count = (guint)MIN(callers->listed_count, most_listed);
	guint count = MIN(callers->refused_count, callers->listed_count);
	if (!count)
		return true;
	g_autofree bool *is_asked = g_new0(bool, analysis->caller_count);
	for (guint i = 0; i < count; i++)
		is_asked[g_array_index(callers->findable, uint32_t, i)] = true;
	struct rf_candidate candidate = { .name = analysis->outcome->name,
					  .policy = analysis->policy,
					  .scenario = analysis->recommendation->request.scenario,
					  .tier_of = analysis->outcome->tier_of };
	struct rf_episodes_request request = { &candidate, is_asked,
					       .most_episodes = MIN(LISTED_EPISODES / count, LISTED_EPISODES_EACH),
					       .counts_logged = true, .wants_remedies = true };
	callers->episodes = rf_episodes_find(analysis->facts, &request, error);
	return callers->episodes;
}

/* Masked names cannot be compared with plain ones, and a part of a month does not tell who is new. */
static const rf_month *month_before(const rf_analysis *analysis, const rf_history *history)
{
	const rf_month *before = history->reported_month ? rf_history_before(history, history->months->len - 1) : NULL;
	return before && before->masked == analysis->input->masked &&
			       rf_month_shows_absence(before, history->reported_month)
		       ? before
		       : NULL;
}

void rf_measure_callers(const rf_analysis *analysis, const rf_history *history, struct rf_caller_figures *callers)
{
	callers->peak_bins = bin_peaks(analysis);
	callers->clusters = cluster_callers(analysis);
	list_callers(analysis, callers);
	callers->episodes = NULL;
	callers->month_before = month_before(analysis, history);
}

void rf_caller_figures_clear(struct rf_caller_figures *callers)
{
	g_clear_pointer(&callers->peak_bins, g_array_unref);
	g_clear_pointer(&callers->clusters, g_array_unref);
	g_clear_pointer(&callers->findable, g_array_unref);
	g_clear_pointer(&callers->episodes, rf_episodes_free);
}

enum rf_caller_status rf_caller_status_of(const rf_analysis *analysis, uint32_t caller)
{
	if (analysis->outcome->excused[caller])
		return RF_STATUS_EXCUSED;
	if (rf_outcome_caller(analysis->outcome, caller)->failing_windows)
		return RF_STATUS_FAILS;
	return rf_is_near_limit(analysis, caller) ? RF_STATUS_NEAR_LIMIT : RF_STATUS_WITHIN_LIMITS;
}
