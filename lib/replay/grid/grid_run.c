/* Runs a grid on one partition: counts its requests, chooses between simd.c and scalar.c, and reports the results. */
#include "replay/grid/internal.h"

rf_grid_run *rf_grid_run_new(const rf_grid_setup *setup, size_t most_points)
{
	rf_grid_run *run = g_new0(rf_grid_run, 1);
	run->setup = setup;
	run->feed = rf_feed_new(setup->input->trace);
	run->view = rf_limit_view_new(setup->compiled);
	rf_limit_view_deploy(run->view, setup->deployment, setup->input->trace, setup->demand.seed);
	run->seen_rows = rf_seen_rows_new(setup->input->trace);
	run->results = g_new(struct rf_point_result, most_points);
	run->callers = g_array_new(false, false, sizeof(struct rf_grid_caller));
	run->window_requests = g_array_new(false, true, sizeof(int64_t));
	run->states = g_array_new(false, true, sizeof(int64_t));
	run->in_flight = g_array_new(false, false, sizeof(struct rf_in_flight));
	run->present = g_array_new(false, false, sizeof(uint32_t));
	run->simd = rf_simd_buckets_new(most_points, rf_simd_buckets_best()); /* if NULL, scalar.c does the work */
	return run;
}

void rf_grid_run_free(void *data)
{
	rf_grid_run *run = data;
	rf_feed_free(run->feed);
	rf_limit_view_free(run->view);
	rf_seen_rows_clear(&run->seen_rows);
	g_free(run->results);
	g_array_unref(run->callers);
	g_free(run->index_of);
	g_array_unref(run->window_requests);
	g_array_unref(run->states);
	rf_heap_clear(&run->ends);
	g_array_unref(run->in_flight);
	g_array_unref(run->present);
	free(run->simd);
	g_free(run);
}

static void add_caller(rf_grid_run *run, uint32_t caller)
{
	g_array_append_vals(run->callers, &(struct rf_grid_caller){ caller, run->setup->tier_of[caller] }, 1);
}

static struct rf_grid_caller *find_or_add_caller(rf_grid_run *run, uint32_t caller)
{
	if (!run->index_of)
		run->index_of = g_new0(uint32_t, rf_trace_summary(run->setup->input->trace)->caller_count);
	uint32_t index = run->index_of[caller];
	if (index >= run->callers->len || rf_grid_caller_at(run, index)->caller != caller) {
		index = run->index_of[caller] = run->callers->len;
		add_caller(run, caller);
	}
	return rf_grid_caller_at(run, index);
}

static uint32_t day_bit(int64_t time_us)
{
	return UINT32_C(1) << (uint64_t)time_us / RF_DAY_US % RF_DAY_SLOTS;
}

/* Returns how many of the rows the limit sees, but for those on excused days. */
static int64_t count_rows(rf_grid_run *run, const struct rf_slice *slice)
{
	int64_t seen = 0;
	for (size_t row = slice->begin; row < slice->end; row++) {
		struct rf_grid_caller *caller =
			run->shared ? find_or_add_caller(run, slice->block->callers[row]) : rf_grid_caller_at(run, 0);
		int64_t cost = slice->limit_rows.cost ? slice->limit_rows.cost[row] : 1;
		bool is_excused = rf_grid_row_is_excused(run, slice, row);
		caller->requests++;
		caller->excused_requests += is_excused;
		if (cost == RF_ABSENT)
			continue;
		seen += !is_excused;
		caller->seen++;
		caller->excused_seen += is_excused;
		caller->days |= is_excused ? 0 : day_bit(slice->block->arrival_us[row]);
		if (G_UNLIKELY(rf_changes_tier(run->setup->compiled, caller->caller)))
			caller->tier = rf_row_limit_set(run->setup->compiled, slice->block, row)->tier;
		run->least_cost = MIN(run->least_cost, cost);
		run->total_cost = rf_add_saturating(run->total_cost, cost);
	}
	return seen;
}

static void count_slice(rf_grid_run *run, const struct rf_slice *slice)
{
	int64_t rows = (int64_t)(slice->end - slice->begin);
	if (slice->opens_window)
		g_array_set_size(run->window_requests, run->window_requests->len + 1);
	int64_t *window_requests = &g_array_index(run->window_requests, int64_t, slice->window_index);
	run->shared = slice->block->callers;
	if (!run->shared && !run->callers->len)
		add_caller(run, slice->block->caller);
	if (run->shared || slice->limit_rows.cost || slice->is_excused) {
		*window_requests += count_rows(run, slice);
		return;
	}
	*window_requests += rows;
	rf_grid_caller_at(run, 0)->requests += rows;
	rf_grid_caller_at(run, 0)->seen += rows;
	rf_grid_caller_at(run, 0)->days |=
		day_bit(slice->block->arrival_us[slice->begin]) | day_bit(slice->block->arrival_us[slice->end - 1]);
	run->least_cost = MIN(run->least_cost, 1);
	run->total_cost = rf_add_saturating(run->total_cost, rows);
}

/* Counts the partition's requests and costs, unless they are counted already. Returns false if none is in the span. */
static bool count_partition(rf_grid_run *run, rf_cursor *cursor, const struct rf_grid_request *request)
{
	run->cursor = cursor;
	run->request = request;
	run->result_count = run->blocks_projected = 0;
	run->reads_seen_rows = false;
	if (run->counted_limit == request->limit && run->partition == rf_cursor_partition(cursor) &&
	    run->counted_span.begin_us == request->span.begin_us && run->counted_span.end_us == request->span.end_us)
		return run->callers->len > 0;
	run->counted_limit = request->limit;
	run->partition = rf_cursor_partition(cursor);
	run->counted_span = request->span;
	run->peaks.length_us = 0;
	run->total_cost = 0;
	run->least_cost = INT64_MAX;
	g_array_set_size(run->callers, 0);
	g_array_set_size(run->window_requests, 0);
	run->seen_rows.block.count = 0;
	run->seen_rows.is_whole = true;
	for (struct rf_slice slice = { 0 }; rf_grid_run_next_slice(run, &slice);) {
		count_slice(run, &slice);
		rf_seen_rows_add(&run->seen_rows, &slice);
	}
	return run->callers->len > 0;
}

static void report_callers(const rf_grid_run *run)
{
	for (size_t index = 0; index < run->callers->len; index++) {
		const struct rf_grid_caller *caller = rf_grid_caller_at(run, index);
		struct rf_grid_report report = {
			caller->caller,		  caller->tier,		caller->requests, caller->seen,
			caller->excused_requests, caller->excused_seen, caller->days,	  run->results,
			run->result_count
		};
		run->request->report(run->request->context, &report);
	}
}

static bool splits_callers(const rf_deployment *deployment)
{
	return deployment && deployment->balancer != RF_HASHED;
}

void rf_grid_run_partition(rf_grid_run *run, rf_cursor *cursor, const struct rf_grid_request *request)
{
	if (!count_partition(run, cursor, request))
		return;
	/* The seen rows lack durations and tiers. */
	run->reads_seen_rows =
		run->seen_rows.is_whole && !request->grid->limiters->needs_finish && !request->limit->per_seat;
	bool seen = run->least_cost != INT64_MAX || run->total_cost;
	if (run->shared)
		report_callers(run);
	if (seen && !run->shared && request->grid->buckets && run->simd && rf_limit_is_personal(request->limit) &&
	    !request->limit->per_seat && !rf_cost_decimals(run->setup->compiled, request->limit) &&
	    !rf_changes_tier(run->setup->compiled, rf_cursor_partition(cursor)) &&
	    !splits_callers(run->setup->deployment))
		rf_grid_run_simd(run);
	else if (seen)
		rf_grid_run_scalar(run);
	if (!run->shared)
		report_callers(run);
}
