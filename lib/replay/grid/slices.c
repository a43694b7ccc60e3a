/* Reads a partition for a grid run in slices, so that the loops over rows need not check for the end of a window. */
#include "replay/grid/internal.h"

#define SEEN_ROWS_PERCENT 5 /* of the memory budget, for all workers */

struct rf_seen_rows rf_seen_rows_new(const rf_trace *trace)
{
	struct rf_resources resources = rf_trace_resources(trace);
	size_t bytes = (size_t)resources.memory_bytes / 100 * SEEN_ROWS_PERCENT / resources.threads;
	size_t capacity =
		MIN(bytes / (2 * sizeof(int64_t) + 2 * sizeof(uint32_t)), (size_t)rf_trace_summary(trace)->requests);
	return (struct rf_seen_rows){ .block.arrival_us = g_new(int64_t, capacity),
				      .cost = g_new(int64_t, capacity),
				      .key = g_new(uint32_t, capacity),
				      .callers = g_new(uint32_t, capacity),
				      .capacity = capacity };
}

void rf_seen_rows_clear(struct rf_seen_rows *rows)
{
	g_free(rows->block.arrival_us);
	g_free(rows->cost);
	g_free(rows->key);
	g_free(rows->callers);
}

void rf_seen_rows_add(struct rf_seen_rows *rows, const struct rf_slice *slice)
{
	const struct rf_block *block = slice->block;
	struct rf_limit_rows from = slice->limit_rows;
	size_t count = rows->block.count;
	rows->is_whole &= from.cost && !from.reserve && count + slice->end - slice->begin <= rows->capacity;
	if (!rows->is_whole)
		return;
	for (size_t row = slice->begin; row < slice->end; row++) {
		if (from.cost[row] == RF_ABSENT && !(slice->opens_window && row == slice->begin))
			continue;
		rows->block.arrival_us[count] = block->arrival_us[row];
		rows->cost[count] = from.cost[row];
		rows->key[count] = from.key ? from.key[row] : 0;
		rows->callers[count++] = rf_block_caller(block, row);
	}
	rows->block.count = count;
	rows->block.caller = block->caller;
	rows->block.callers = block->callers ? rows->callers : NULL;
	rows->has_keys = from.key;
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

/* Gives the slice a block that has a row after the slice's end, or returns false. */
static bool read_on(rf_grid_run *run, struct rf_slice *slice)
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
	return (!first && slice->end < slice->block->count) || next_block(run, slice, is_projected);
}

static bool read_on_in_seen_rows(const struct rf_seen_rows *rows, struct rf_slice *slice)
{
	if (!slice->block)
		*slice = (struct rf_slice){ &rows->block, { rows->cost, rows->has_keys ? rows->key : NULL, 1 } };
	return slice->end < rows->block.count;
}

/* Most points end early, and so need the states of only the first keys. */
static void count_keys(struct rf_slice *slice)
{
	for (size_t row = slice->begin; row < slice->end; row++)
		slice->limit_rows.key_count = MAX(slice->limit_rows.key_count, slice->limit_rows.key[row] + 1);
}

bool rf_grid_run_next_slice(rf_grid_run *run, struct rf_slice *slice)
{
	const rf_grid_setup *setup = run->setup;
	const struct rf_grid_request *request = run->request;
	bool first = !slice->block;
	if (run->reads_seen_rows ? !read_on_in_seen_rows(&run->seen_rows, slice) : !read_on(run, slice))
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
	if (run->reads_seen_rows && slice->limit_rows.key)
		count_keys(slice);
	return true;
}
