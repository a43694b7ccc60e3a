/* Builds a trace's summary (its requests, times, fields and requests a second) as blocks are appended. */
#pragma once

#include "trace/trace.h"

#include <pthread.h>

#define RF_REQUIRED_FIELDS (RF_WITH(ARRIVAL) | RF_WITH(CALLER))

/* Returns `asked` and the required fields. RF_WITH(CUSTOM) stands for all of the user's own fields, and RF_WITH(AMOUNT)
 * for all amounts. */
rf_fields rf_fields_kept(rf_fields asked);
struct rf_trace_summary rf_summary_empty(void);
/* Returns a view of the block without the columns that are not wanted, or that hold no value. */
struct rf_block rf_block_nonempty_columns(const struct rf_block *block, rf_fields wanted);
/* Adds `part` to `summary`, except for the number of callers and their requests. */
void rf_summary_merge(struct rf_trace_summary *summary, const struct rf_trace_summary *part);
/* Adds a block, which must have rows, in the same way. It holds `lock` only while it writes to `summary`. */
/* `per_second` never counts excluded rows, so it need not be counted again when they are dropped. */
void rf_summary_add(struct rf_trace_summary *summary, const struct rf_block *block, struct rf_origin origin,
		    bool counts_seconds, pthread_mutex_t *lock);
