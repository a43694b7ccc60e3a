/* Measures the traffic as it was logged, for the report: peaks, the gateway's own refusals, and callers' retries. */
#include "audit/scans.h"
#include "containers/peak_counter.h"
#include "replay/setup/limit_view.h"
#include "tune/monthly/analysis.h"

struct job {
	const rf_analysis *analysis;
	const rf_compiled_policy *compiled;
};

struct scratch {
	rf_feed *feed;
	rf_limit_view *view;
	rf_retry_watch *retry_watch;
};

static void *scratch_new(const void *context)
{
	const struct job *job = context;
	struct scratch scratch = { rf_feed_new(job->analysis->input->trace), rf_limit_view_new(job->compiled),
				   rf_retry_watch_new(job->analysis->input->resolution_us) };
	return g_memdup2(&scratch, sizeof(scratch));
}

static void scratch_free(void *data)
{
	struct scratch *scratch = data;
	rf_feed_free(scratch->feed);
	rf_limit_view_free(scratch->view);
	rf_retry_watch_free(scratch->retry_watch);
	g_free(scratch);
}

/* The calendar second and minute that are being counted. */
struct peak_counters {
	struct rf_peak_counter seconds, minutes, minute_costs;
	int64_t *step_peak;
};

/* `peaks_by_step` is NULL for a caller that is in no plot. */
static void count_peaks(const rf_analysis *analysis, const struct rf_block *block, const int64_t *costs,
			struct peak_counters *counters, int64_t *peaks_by_step, struct rf_caller_as_logged *logged)
{
	for (size_t row = 0; row < block->count; row++) {
		int64_t now_us = block->arrival_us[row];
		rf_peak_counter_add(&counters->seconds, now_us, 1);
		rf_peak_counter_add(&counters->minute_costs, now_us, costs ? MAX(costs[row], 0) : 1);
		if (rf_peak_counter_add(&counters->minutes, now_us, 1)) {
			bool is_plotted = peaks_by_step && rf_is_plotted(&analysis->axis, now_us);
			counters->step_peak =
				is_plotted ? &peaks_by_step[rf_step_of(&analysis->peak_steps,
								       counters->minutes.end_us - RF_MINUTE_US)]
					   : NULL;
		}
		if (counters->step_peak)
			*counters->step_peak = MAX(*counters->step_peak, counters->minute_costs.count);
	}
	logged->peak_second = counters->seconds.peak;
	logged->peak_minute = counters->minutes.peak;
	logged->peak_minute_cost = counters->minute_costs.peak;
}

static void count_refusals(const struct rf_visit *visit, const struct rf_block *block,
			   struct rf_caller_as_logged *logged)
{
	const rf_analysis *analysis = ((const struct job *)visit->context)->analysis;
	for (size_t row = 0; block->logged && row < block->count; row++) {
		if (!rf_was_refused(block, row))
			continue;
		logged->refused++;
		logged->refused_tier =
			rf_row_limit_set(((const struct job *)visit->context)->compiled, block, row)->tier;
		rf_tally_add(&visit->tallies[RF_LOGGED_BY_TIER], logged->refused_tier, 1);
		if (rf_is_plotted(&analysis->axis, block->arrival_us[row]))
			((int64_t *)visit->sums)[rf_step_of(&analysis->steps, block->arrival_us[row])]++;
		if (block->route && block->route[row])
			rf_tally_add(&visit->tallies[RF_LOGGED_BY_ROUTE], block->route[row], 1);
	}
}

static void judge_window(const struct rf_targets *targets, int64_t requests, int64_t refused,
			 struct rf_caller_as_logged *logged)
{
	logged->failed |= rf_window_fails(targets, requests, refused);
	logged->worst =
		rf_larger_share(logged->worst, (struct rf_share){ refused, MAX(requests, targets->min_requests) });
}

static void judge_windows(const rf_analysis *analysis, rf_cursor *cursor, struct rf_caller_as_logged *logged)
{
	const struct rf_targets *targets = &analysis->policy->targets;
	int64_t end_us = INT64_MIN, requests = 0, refused = 0;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		for (size_t row = 0; row < block->count; row++) {
			if (block->arrival_us[row] >= end_us) {
				judge_window(targets, requests, refused, logged);
				end_us = rf_window_span(analysis->input->zone, targets->window_us,
							block->arrival_us[row])
						 .end_us;
				requests = refused = 0;
			}
			if (rf_caller_days_hold(analysis->excuses->days, block->caller, block->arrival_us[row]))
				continue;
			requests++;
			refused += rf_was_refused(block, row);
		}
	}
	judge_window(targets, requests, refused, logged);
}

static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const rf_analysis *analysis = ((const struct job *)visit->context)->analysis;
	rf_limit_view *view = ((struct scratch *)visit->scratch)->view;
	uint32_t caller = rf_cursor_partition(cursor);
	const struct rf_analysis_tier *tier = &analysis->tiers[analysis->outcome->tier_of[caller]];
	bool plotted = tier->shown_index >= 0 && !analysis->excuses->always[caller];
	int64_t *peaks_by_step =
		plotted ? (int64_t *)visit->maxima + (size_t)tier->shown_index * analysis->peak_steps.count : NULL;
	struct rf_caller_as_logged logged = { .worst = { 0, 1 } };
	struct peak_counters counters = { rf_peak_counter_of(RF_SECOND_US), rf_peak_counter_of(RF_MINUTE_US),
					  rf_peak_counter_of(RF_MINUTE_US) };
	rf_limit_view_start(view, tier->limit);
	rf_feed *feed = ((struct scratch *)visit->scratch)->feed;
	rf_feed_start(feed, cursor, &(struct rf_demand){ 0 },
		      (struct rf_fills){ .tiers = ((const struct job *)visit->context)->compiled->fills.tiers });
	for (const struct rf_block *block; (block = rf_feed_next(feed));) {
		count_peaks(analysis, block, tier->limit ? rf_limit_view_project(view, block).cost : NULL, &counters,
			    peaks_by_step, &logged);
		count_refusals(visit, block, &logged);
	}
	if (logged.refused) {
		rf_cursor_rewind(cursor);
		judge_windows(analysis, cursor, &logged);
	}
	((struct rf_caller_as_logged *)visit->per_caller)[caller] = logged;
}

static void visit_refused_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const rf_analysis *analysis = ((const struct job *)visit->context)->analysis;
	uint32_t caller = rf_cursor_partition(cursor);
	if (!analysis->logged[caller].refused || analysis->excuses->always[caller])
		return;
	struct rf_caller_retries retries = { 0 };
	rf_scan_retries(cursor, ((struct scratch *)visit->scratch)->retry_watch, &retries,
			(struct rf_histogram *)visit->sums + analysis->logged[caller].refused_tier);
	((bool *)visit->per_caller)[caller] = retries.style == RF_RETRY_IMMEDIATE;
}

static bool measure_retries(rf_analysis *analysis, const struct job *job, GError **error)
{
	analysis->recovery_us = g_new0(struct rf_histogram, analysis->policy->tiers->len);
	analysis->retries_at_once = g_new0(bool, analysis->caller_count);
	struct rf_pass pass = { .visit = visit_refused_caller,
				.context = job,
				.per_caller = analysis->retries_at_once,
				.per_caller_bytes = sizeof(bool),
				.sums = analysis->recovery_us,
				.sums_bytes = analysis->policy->tiers->len * sizeof(struct rf_histogram),
				.scratch_new = scratch_new,
				.scratch_free = scratch_free };
	return rf_trace_run(analysis->input->trace, &pass, error);
}

bool rf_analysis_scan_log(rf_analysis *analysis, GError **error)
{
	g_autoptr(rf_compiled_policy) compiled = rf_compiled_policy_new(
		analysis->facts, analysis->policy, analysis->outcome->tier_of, RF_TIERS_BY_POLICY, error);
	if (!compiled)
		return false;
	struct job job = { analysis, compiled };
	size_t peak_count = analysis->shown_tiers->len * analysis->peak_steps.count;
	analysis->logged = g_new0(struct rf_caller_as_logged, analysis->caller_count);
	analysis->logged_by_step = g_new0(int64_t, analysis->steps.count);
	analysis->peaks_by_step = g_new0(int64_t, peak_count);
	struct rf_pass pass = { .visit = visit_caller,
				.context = &job,
				.per_caller = analysis->logged,
				.per_caller_bytes = sizeof(*analysis->logged),
				.sums = analysis->logged_by_step,
				.sums_bytes = analysis->steps.count * sizeof(int64_t),
				.maxima = analysis->peaks_by_step,
				.maxima_bytes = peak_count * sizeof(int64_t),
				.tallies = analysis->logged_by,
				.tally_count = RF_LOGGED_TALLIES,
				.scratch_new = scratch_new,
				.scratch_free = scratch_free };
	if (!rf_trace_run(analysis->input->trace, &pass, error))
		return false;
	int64_t refused = 0;
	for (uint32_t caller = 0; caller < analysis->caller_count; caller++)
		refused += analysis->logged[caller].refused;
	const struct rf_trace_summary *summary = rf_trace_summary(analysis->input->trace);
	bool has_calls = (summary->fields & RF_WITH(CALL)) && refused > 2 * summary->opaque_refusals;
	return !has_calls || measure_retries(analysis, &job, error);
}
