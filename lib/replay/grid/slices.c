/* Reads a partition for a grid run in slices, so that the loops over rows need not check for the end of a window. */
#include "replay/grid/internal.h"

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

static bool next_block(rf_grid_run *run, struct rf_slice *slice, bool is_projected)
{
	do {
		slice->block = rf_feed_next(run->feed);
		if (!slice->block)
			return false;
		slice->end =
			first_row_from(slice->block->arrival_us, 0, slice->block->count, run->request->span.begin_us);
		if (!is_projected && (slice->end < slice->block->count || run->setup->deployment)) {
			run->limit_rows = rf_limit_view_project(run->view, slice->block);
			run->blocks_projected++;
		}
	} while (slice->end == slice->block->count);
	slice->limit_rows = run->limit_rows;
	return true;
}

bool rf_grid_run_next_slice(rf_grid_run *run, struct rf_slice *slice)
{
	const rf_grid_setup *setup = run->setup;
	const struct rf_grid_request *request = run->request;
	bool first = !slice->block, is_projected = first && run->blocks_projected == 1;
	if (first) {
		struct rf_fills fills = setup->compiled->fills;
		fills.durations = request->grid->limiters[0].needs_finish ? setup->medians : NULL;
		rf_feed_start(run->feed, run->cursor, &setup->demand, fills);
	}
	if (first && !is_projected) {
		rf_limit_view_start(run->view, request->limit);
		run->blocks_projected = 0;
	}
	if ((first || slice->end == slice->block->count) && !next_block(run, slice, is_projected))
		return false;
	slice->begin = slice->end;
	int64_t now_us = slice->block->arrival_us[slice->begin];
	if (now_us >= request->span.end_us)
		return false;
	slice->opens_window = first || now_us >= slice->window.end_us;
	if (slice->opens_window) {
		slice->window = rf_window_span(setup->input->zone, setup->policy->targets.window_us, now_us);
		slice->window_index += !first;
	}
	int64_t until_us = MIN(slice->window.end_us, request->span.end_us);
	if (!slice->block->callers && rf_caller_days_have(setup->excuses->days, slice->block->caller)) {
		slice->is_excused = rf_caller_days_hold(setup->excuses->days, slice->block->caller, now_us);
		until_us = MIN(until_us, rf_window_span(setup->input->zone, RF_DAY_US, now_us).end_us);
	}
	slice->end = first_row_from(slice->block->arrival_us, slice->begin,
				    MIN(slice->block->count, slice->begin + RF_SLICE_ROWS), until_us);
	return true;
}
