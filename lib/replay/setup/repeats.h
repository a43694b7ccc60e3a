/*
 * Finds repeats: requests that send a call again at once, after it was refused or answered with a 5xx. Many of them
 * make a storm.
 */
#pragma once

#include "containers/tally.h"
#include "trace/block.h"

#define RF_REPEAT_FIELDS (RF_WITH(CALL) | RF_WITH(STATUS) | RF_WITH(LOGGED) | RF_WITH(RESOURCE) | RF_WITH(DURATION))

/* What became of the recent calls. It starts as zeros. */
struct rf_recent_calls {
	struct rf_tally current, previous; /* by signature, for two periods in a row */
	int64_t period;
};

void rf_recent_calls_clear(struct rf_recent_calls *calls);

/* Whether a repeat could follow the row. */
static inline bool rf_invites_repeat(const struct rf_block *block, size_t row)
{
	return rf_was_refused(block, row) ||
	       (block->status && (block->status[row] >= 500 || block->status[row] == 429));
}

/* Notes the row, and says whether it is a repeat. It must see every row of the caller, in order. */
bool rf_is_repeat(struct rf_recent_calls *calls, const struct rf_block *block, size_t row);
