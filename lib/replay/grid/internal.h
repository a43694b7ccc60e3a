/* The working memory of a grid run (grid_run.h), which only the files of this folder use. */
#pragma once

#include "containers/heap.h"
#include "replay/grid/grid_run.h"

/* A slice: consecutive rows of a block, all in the span and in one window of the rejection target. */
struct rf_slice {
	const struct rf_block *block;
	struct rf_limit_rows limit_rows;
	size_t begin, end;
	struct rf_span window;
	size_t window_index; /* among the windows that have a request */
	bool opens_window;
	bool is_excused; /* the rows are on an excused day of the partition's only caller */
};

/* One caller of the partition. */
struct rf_grid_caller {
	uint32_t caller;
	int tier; /* as in struct rf_grid_report */
	int64_t requests, seen, excused_requests, excused_seen;
	uint32_t days;
	int64_t window_requests, window_refused;
	struct rf_point_result result;
};

struct rf_in_flight {
	int64_t cost; /* what is left to pay; below 0 for a refund */
	uint32_t key;
	int64_t reserved_us;
};

/* The most cost in one window of this length, and in two in a row. The length is 0 until they are known. */
struct rf_window_peaks {
	int64_t length_us, in_one, in_two;
};

/*
 * The rows of a partition that the limit sees, with their costs and keys, so that each point need not find them again.
 * The first row of each window is among them too, so that windows keep their indexes.
 */
struct rf_seen_rows {
	struct rf_block block; /* only arrivals and callers; it may have more than RF_BLOCK_ROWS */
	int64_t *cost;
	uint32_t *key, *callers;
	size_t capacity;
	bool has_keys, is_whole;
};

#define RF_SLICE_ROWS 256

struct rf_grid_run {
	const rf_grid_setup *setup;
	const struct rf_grid_request *request;
	rf_cursor *cursor;
	rf_feed *feed;
	rf_limit_view *view;
	/* Most points end within one block. If no other was projected, the next point reuses its costs and keys. */
	size_t blocks_projected;
	struct rf_limit_rows limit_rows;
	struct rf_point_result *results; /* room for every point */
	size_t result_count;

	/* What count_partition() found. It is kept for the next grid with the same partition, limit and span. */
	uint32_t partition;
	const rf_limit *counted_limit;
	struct rf_span counted_span;
	GArray *callers; /* struct rf_grid_caller */
	uint32_t *index_of; /* by caller, its index in `callers`; made when a partition first has several */
	GArray *window_requests; /* int64: those that the limit sees, but not on excused days */
	bool shared;
	int64_t total_cost, least_cost; /* the total saturates */
	struct rf_window_peaks peaks;
	struct rf_seen_rows seen_rows;
	bool reads_seen_rows; /* slices come from there, and not from the cursor */

	struct rf_simd_buckets *simd;
	int64_t arrival_us[RF_SLICE_ROWS], costs[RF_SLICE_ROWS];

	int64_t cost_scale; /* how many units of the rows' costs make one of the grid's rules */
	int64_t burst_with_seats; /* the largest that seats made of a point's burst; at a higher rate they add less */
	GArray *states; /* int64: each key's state */
	struct rf_heap ends; /* of the admitted requests in flight; an item indexes `in_flight` */
	GArray *in_flight; /* struct rf_in_flight */
	uint32_t free_in_flight; /* 1 + the first unused entry of `in_flight`; `key` links to the next likewise */
	GArray *present; /* uint32: the indexes of the callers with a request in this window */
};

/* Moves to the next slice, or returns false at the end. Start with a zeroed slice, which rewinds the cursor. */
bool rf_grid_run_next_slice(rf_grid_run *run, struct rf_slice *slice);

/* Takes a small share of the trace's memory budget. */
struct rf_seen_rows rf_seen_rows_new(const rf_trace *trace);
void rf_seen_rows_clear(struct rf_seen_rows *rows);
/* Clears `is_whole` if the rows do not fit, or the limit sees every row at a cost of 1. */
void rf_seen_rows_add(struct rf_seen_rows *rows, const struct rf_slice *slice);

static inline struct rf_grid_caller *rf_grid_caller_at(const rf_grid_run *run, size_t index)
{
	return &g_array_index(run->callers, struct rf_grid_caller, index);
}

static inline bool rf_grid_row_is_excused(const rf_grid_run *run, const struct rf_slice *slice, size_t row)
{
	const struct rf_block *block = slice->block;
	return block->callers
		       ? rf_caller_days_hold(run->setup->excuses->days, block->callers[row], block->arrival_us[row])
		       : slice->is_excused;
}

/* The most refusals in that window that do not fail the caller of a partition that has no other. */
static inline int64_t rf_grid_run_allowed_refusals(const rf_grid_run *run, size_t window_index)
{
	return rf_allowed_refusals(&run->setup->policy->targets,
				   g_array_index(run->window_requests, int64_t, window_index));
}

/* Fills `results` for a partition of one caller, on a grid that has `buckets`. */
void rf_grid_run_simd(rf_grid_run *run);
/* Does the same for any grid, a point at a time. For a shared partition it reports the results as it goes. */
void rf_grid_run_scalar(rf_grid_run *run);
