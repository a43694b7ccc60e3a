/* The pass over the traffic as it was logged: peaks, the gateway's own refusals, and how callers got over them. */
#include "audit/scans.h"
#include "replay/setup/limit_view.h"
#include "tune/monthly/analysis.h"

struct job {
	const rf_study *study;
	const rf_rulebook *rulebook;
};

struct scratch {
	rf_lens *lens;
	rf_retry_watch *retry_watch;
};

static void *scratch_new(const void *context)
{
	const struct job *job = context;
	struct scratch scratch = { rf_lens_new(job->rulebook), rf_retry_watch_new(job->study->input->resolution_us) };
	return g_memdup2(&scratch, sizeof(scratch));
}

static void scratch_free(void *data)
{
	struct scratch *scratch = data;
	rf_lens_free(scratch->lens);
	rf_retry_watch_free(scratch->retry_watch);
	g_free(scratch);
}

/* The calendar second and minute that are being counted. */
struct clock {
	int64_t second, minute;
	int64_t in_second, in_minute, charge;
	int64_t *step_peak;
};

/* `peaks_by_step` is NULL for a caller that is in no plot. */
static void count_peaks(const rf_study *study, const struct rf_block *block, const int64_t *costs, struct clock *clock,
			int64_t *peaks_by_step, struct rf_observed_caller *observed)
{
	for (size_t row = 0; row < block->count; row++) {
		int64_t second = rf_floor_div(block->arrival_us[row], RF_SECOND_US), minute = rf_floor_div(second, 60);
		if (minute != clock->minute) {
			*clock = (struct clock){ second, minute, .step_peak = &observed->peak_charge };
			if (peaks_by_step && rf_is_plotted(&study->axis, block->arrival_us[row]))
				clock->step_peak =
					&peaks_by_step[rf_step_of(&study->peak_steps, minute * RF_MINUTE_US)];
		}
		clock->in_second = second == clock->second ? clock->in_second + 1 : 1;
		clock->second = second;
		clock->in_minute++;
		clock->charge = rf_add_saturating(clock->charge, costs ? MAX(costs[row], 0) : 1);
		observed->peak_second = MAX(observed->peak_second, clock->in_second);
		observed->peak_minute = MAX(observed->peak_minute, clock->in_minute);
		observed->peak_charge = MAX(observed->peak_charge, clock->charge);
		*clock->step_peak = MAX(*clock->step_peak, clock->charge);
	}
}

static void count_refusals(const struct rf_visit *visit, const struct rf_block *block,
			   struct rf_observed_caller *observed)
{
	const rf_study *study = ((const struct job *)visit->context)->study;
	for (size_t row = 0; block->logged && row < block->count; row++) {
		if (!rf_was_refused(block, row))
			continue;
		observed->refused++;
		if (rf_is_plotted(&study->axis, block->arrival_us[row]))
			((int64_t *)visit->sums)[rf_step_of(&study->steps, block->arrival_us[row])]++;
		if (block->route && block->route[row])
			rf_tally_add(visit->tallies, block->route[row], 1);
	}
}

static void judge_window(const struct rf_targets *targets, int64_t requests, int64_t refused,
			 struct rf_observed_caller *observed)
{
	observed->failed |= rf_window_fails(targets, requests, refused);
	observed->worst =
		rf_larger_share(observed->worst, (struct rf_share){ refused, MAX(requests, targets->min_requests) });
}

static void judge_windows(const rf_study *study, rf_cursor *cursor, struct rf_observed_caller *observed)
{
	const struct rf_targets *targets = &study->policy->targets;
	int64_t end_us = INT64_MIN, requests = 0, refused = 0;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		for (size_t row = 0; row < block->count; row++) {
			if (block->arrival_us[row] >= end_us) {
				judge_window(targets, requests, refused, observed);
				end_us = rf_window_span(study->input->zone, targets->window_us, block->arrival_us[row])
						 .end_us;
				requests = refused = 0;
			}
			requests++;
			refused += rf_was_refused(block, row);
		}
	}
	judge_window(targets, requests, refused, observed);
}

static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const rf_study *study = ((const struct job *)visit->context)->study;
	rf_lens *lens = ((struct scratch *)visit->scratch)->lens;
	uint32_t caller = rf_cursor_partition(cursor);
	const struct rf_study_tier *tier = &study->tiers[study->outcome->tier_of[caller]];
	bool plotted = tier->place >= 0 && !study->outcome->excused[caller];
	int64_t *peaks_by_step =
		plotted ? (int64_t *)visit->maxima + (size_t)tier->place * study->peak_steps.count : NULL;
	struct rf_observed_caller observed = { .worst = { 0, 1 } };
	struct clock clock = { .minute = INT64_MIN, .step_peak = &observed.peak_charge };
	rf_lens_start(lens, tier->limit);
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		count_peaks(study, block, tier->limit ? rf_lens_look(lens, block).cost : NULL, &clock, peaks_by_step,
			    &observed);
		count_refusals(visit, block, &observed);
	}
	if (observed.refused) {
		rf_cursor_rewind(cursor);
		judge_windows(study, cursor, &observed);
	}
	((struct rf_observed_caller *)visit->per_caller)[caller] = observed;
}

static void visit_refused_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const rf_study *study = ((const struct job *)visit->context)->study;
	uint32_t caller = rf_cursor_partition(cursor);
	if (!study->observed[caller].refused || study->outcome->excused[caller])
		return;
	struct rf_caller_retries retries = { 0 };
	rf_scan_retries(cursor, ((struct scratch *)visit->scratch)->retry_watch, &retries,
			(struct rf_histogram *)visit->sums + study->outcome->tier_of[caller]);
	((bool *)visit->per_caller)[caller] = retries.style == RF_RETRY_IMMEDIATE;
}

static bool observe_retries(rf_study *study, const struct job *job, GError **error)
{
	study->recovery_us = g_new0(struct rf_histogram, study->policy->tiers->len);
	study->retries_at_once = g_new0(bool, study->caller_count);
	struct rf_pass pass = { .visit = visit_refused_caller,
				.context = job,
				.per_caller = study->retries_at_once,
				.per_caller_bytes = sizeof(bool),
				.sums = study->recovery_us,
				.sums_bytes = study->policy->tiers->len * sizeof(struct rf_histogram),
				.scratch_new = scratch_new,
				.scratch_free = scratch_free };
	return rf_trace_run(study->input->trace, &pass, error);
}

bool rf_study_observe(rf_study *study, GError **error)
{
	g_autoptr(rf_rulebook) rulebook = rf_rulebook_new(study->survey, study->policy, study->outcome->tier_of, error);
	if (!rulebook)
		return false;
	struct job job = { study, rulebook };
	size_t peak_count = study->shown_tiers->len * study->peak_steps.count;
	study->observed = g_new0(struct rf_observed_caller, study->caller_count);
	study->logged_by_step = g_new0(int64_t, study->steps.count);
	study->peaks_by_step = g_new0(int64_t, peak_count);
	struct rf_pass pass = { .visit = visit_caller,
				.context = &job,
				.per_caller = study->observed,
				.per_caller_bytes = sizeof(*study->observed),
				.sums = study->logged_by_step,
				.sums_bytes = study->steps.count * sizeof(int64_t),
				.maxima = study->peaks_by_step,
				.maxima_bytes = peak_count * sizeof(int64_t),
				.tallies = &study->logged_by_route,
				.tally_count = 1,
				.scratch_new = scratch_new,
				.scratch_free = scratch_free };
	if (!rf_trace_run(study->input->trace, &pass, error))
		return false;
	bool any_refused = false;
	for (uint32_t caller = 0; caller < study->caller_count; caller++)
		any_refused |= study->observed[caller].refused > 0;
	bool has_calls = rf_trace_summary(study->input->trace)->fields & RF_WITH(CALL);
	return !any_refused || !has_calls || observe_retries(study, &job, error);
}
