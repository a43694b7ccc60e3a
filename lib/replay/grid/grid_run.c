/* A trial's course: reading a partition in slices, its census, and the choice between lanes and single limiters. */
#include "replay/grid/internal.h"

rf_grid_run *rf_grid_run_new(const rf_grid_setup *setting, size_t most_points)
{
	rf_grid_run *trial = g_new0(rf_grid_run, 1);
	trial->setting = setting;
	trial->feed = rf_feed_new(setting->input->trace);
	trial->view = rf_limit_view_new(setting->compiled);
	rf_limit_view_deploy(trial->view, setting->deployment, setting->input->trace, setting->demand.seed);
	trial->harms = g_new(struct rf_point_result, most_points);
	trial->callers = g_array_new(false, false, sizeof(struct rf_grid_caller));
	trial->window_requests = g_array_new(false, true, sizeof(int64_t));
	trial->states = g_array_new(false, true, sizeof(int64_t));
	trial->flights = g_array_new(false, false, sizeof(struct rf_flight));
	trial->present = g_array_new(false, false, sizeof(uint32_t));
	trial->lanes =
		rf_simd_buckets_new(most_points, rf_simd_buckets_best()); /* without them a trial is only slower */
	return trial;
}

void rf_grid_run_free(void *data)
{
	rf_grid_run *trial = data;
	rf_feed_free(trial->feed);
	rf_limit_view_free(trial->view);
	g_free(trial->harms);
	g_array_unref(trial->callers);
	g_free(trial->index_of);
	g_array_unref(trial->window_requests);
	g_array_unref(trial->states);
	rf_heap_clear(&trial->ends);
	g_array_unref(trial->flights);
	g_array_unref(trial->present);
	free(trial->lanes);
	g_free(trial);
}

/* The first of the rows that arrives at `time_us` or later, else `end`. */
static size_t first_row_from(const int64_t *arrival_us, size_t begin, size_t end, int64_t time_us)
{
	if (arrival_us[end - 1] < time_us)
		return end;
	while (begin < end) {
		size_t middle = begin + (end - begin) / 2;
		if (arrival_us[middle] < time_us)
			begin = middle + 1;
		else
			end = middle;
	}
	return begin;
}

static bool next_block(rf_grid_run *trial, struct rf_slice *slice, bool seen_already)
{
	do {
		slice->block = rf_feed_next(trial->feed);
		if (!slice->block)
			return false;
		slice->end =
			first_row_from(slice->block->arrival_us, 0, slice->block->count, trial->plan->span.begin_us);
		if (!seen_already && (slice->end < slice->block->count || trial->setting->deployment)) {
			trial->limit_rows = rf_limit_view_project(trial->view, slice->block);
			trial->looks++;
		}
	} while (slice->end == slice->block->count);
	slice->limit_rows = trial->limit_rows;
	return true;
}

bool rf_grid_run_next_slice(rf_grid_run *trial, struct rf_slice *slice)
{
	const rf_grid_setup *setting = trial->setting;
	const struct rf_grid_request *plan = trial->plan;
	bool first = !slice->block, seen_already = first && trial->looks == 1;
	if (first) {
		bool needs_ends = plan->grid->limiters[0].needs_finish;
		rf_feed_start(trial->feed, trial->cursor, &setting->demand, needs_ends ? setting->medians : NULL);
	}
	if (first && !seen_already) {
		rf_limit_view_start(trial->view, plan->limit);
		trial->looks = 0;
	}
	if ((first || slice->end == slice->block->count) && !next_block(trial, slice, seen_already))
		return false;
	slice->begin = slice->end;
	int64_t now_us = slice->block->arrival_us[slice->begin];
	if (now_us >= plan->span.end_us)
		return false;
	slice->opens_window = first || now_us >= slice->window.end_us;
	if (slice->opens_window) {
		slice->window = rf_window_span(setting->input->zone, setting->policy->targets.window_us, now_us);
		slice->window_index += !first;
	}
	slice->end = first_row_from(slice->block->arrival_us, slice->begin,
				    MIN(slice->block->count, slice->begin + RF_SLICE_ROWS),
				    MIN(slice->window.end_us, plan->span.end_us));
	return true;
}

static struct rf_grid_caller *enrol(rf_grid_run *trial, uint32_t caller)
{
	if (!trial->index_of)
		trial->index_of = g_new0(uint32_t, rf_trace_summary(trial->setting->input->trace)->caller_count);
	uint32_t index = trial->index_of[caller];
	if (index >= trial->callers->len || rf_grid_caller_at(trial, index)->caller != caller) {
		index = trial->index_of[caller] = trial->callers->len;
		g_array_append_vals(trial->callers, &(struct rf_grid_caller){ .caller = caller }, 1);
	}
	return rf_grid_caller_at(trial, index);
}

static void count_rows(rf_grid_run *trial, const struct rf_slice *slice)
{
	for (size_t row = slice->begin; row < slice->end; row++) {
		struct rf_grid_caller *caller =
			trial->shared ? enrol(trial, slice->block->callers[row]) : rf_grid_caller_at(trial, 0);
		int64_t cost = slice->limit_rows.cost ? slice->limit_rows.cost[row] : 1;
		caller->requests++;
		if (cost == RF_ABSENT)
			continue;
		caller->seen++;
		trial->least_cost = MIN(trial->least_cost, cost);
		trial->total_cost = rf_add_saturating(trial->total_cost, cost);
	}
}

static void count_slice(rf_grid_run *trial, const struct rf_slice *slice)
{
	int64_t rows = (int64_t)(slice->end - slice->begin);
	if (slice->opens_window)
		g_array_append_val(trial->window_requests, rows);
	else
		g_array_index(trial->window_requests, int64_t, slice->window_index) += rows;
	trial->shared = slice->block->callers;
	if (!trial->shared && !trial->callers->len)
		g_array_append_vals(trial->callers, &(struct rf_grid_caller){ .caller = slice->block->caller }, 1);
	if (trial->shared || slice->limit_rows.cost) {
		count_rows(trial, slice);
		return;
	}
	rf_grid_caller_at(trial, 0)->requests += rows;
	rf_grid_caller_at(trial, 0)->seen += rows;
	trial->least_cost = MIN(trial->least_cost, 1);
	trial->total_cost = rf_add_saturating(trial->total_cost, rows);
}

/* False if the partition has no request in the span. */
static bool take_census(rf_grid_run *trial, rf_cursor *cursor, const struct rf_grid_request *plan)
{
	trial->cursor = cursor;
	trial->plan = plan;
	trial->harm_count = trial->looks = 0;
	if (trial->counted_limit == plan->limit && trial->partition == rf_cursor_partition(cursor) &&
	    trial->counted_span.begin_us == plan->span.begin_us && trial->counted_span.end_us == plan->span.end_us)
		return trial->callers->len > 0;
	trial->counted_limit = plan->limit;
	trial->partition = rf_cursor_partition(cursor);
	trial->counted_span = plan->span;
	trial->peaks.length_us = 0;
	trial->total_cost = 0;
	trial->least_cost = INT64_MAX;
	g_array_set_size(trial->callers, 0);
	g_array_set_size(trial->window_requests, 0);
	for (struct rf_slice slice = { 0 }; rf_grid_run_next_slice(trial, &slice);)
		count_slice(trial, &slice);
	return trial->callers->len > 0;
}

static void report_callers(const rf_grid_run *trial)
{
	for (size_t index = 0; index < trial->callers->len; index++) {
		const struct rf_grid_caller *caller = rf_grid_caller_at(trial, index);
		struct rf_grid_report report = { caller->caller, caller->requests, caller->seen, trial->harms,
						 trial->harm_count };
		trial->plan->report(trial->plan->context, &report);
	}
}

static bool splits_callers(const rf_deployment *deployment)
{
	return deployment && deployment->balancer != RF_HASHED;
}

void rf_grid_run_partition(rf_grid_run *trial, rf_cursor *cursor, const struct rf_grid_request *plan)
{
	if (!take_census(trial, cursor, plan))
		return;
	bool seen = trial->least_cost != INT64_MAX || trial->total_cost;
	if (trial->shared)
		report_callers(trial);
	if (seen && !trial->shared && plan->grid->lanes && trial->lanes && rf_limit_is_personal(plan->limit) &&
	    !plan->limit->per_seat && !splits_callers(trial->setting->deployment))
		rf_grid_run_simd(trial);
	else if (seen)
		rf_grid_run_scalar(trial);
	if (!trial->shared)
		report_callers(trial);
}
