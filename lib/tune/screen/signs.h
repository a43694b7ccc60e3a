/* Reads the signs of abuse from one caller's requests, a row at a time. */
#pragma once

#include "trace/block.h"

/* Answered 400, 401, 403, 404 or 405, unless that was a limiter's refusal. */
static inline bool rf_is_client_error(const struct rf_block *block, size_t row)
{
	unsigned status = block->status ? block->status[row] : 0;
	return status >= 400 && status <= 405 && status != 402 && !rf_was_refused(block, row);
}

/* Whether so many client errors among so many requests are a sign of abuse. */
static inline bool rf_is_mostly_errors(int64_t errors, int64_t requests)
{
	return requests >= 10 && errors * 2 > requests;
}

/* Consecutive requests that move through ids in one direction. */
struct rf_id_run {
	int64_t first_id, furthest_id, steps;
};

/* It starts as zeros. The counts are of the runs that have ended, and were long enough. */
struct rf_id_walk {
	struct rf_id_run up, down;
	int64_t steps, least_id, most_id;
};

void rf_id_walk_add(struct rf_id_walk *walk, int64_t id);
/* Ends the runs. Returns whether enough of so many requests were steps of a walk. */
bool rf_id_walk_finish(struct rf_id_walk *walk, int64_t requests);
