/* Gathers a trace's summary as blocks come in. */
#pragma once

#include "trace/trace.h"

#include <pthread.h>

#define RF_REQUIRED_FIELDS (RF_WITH(ARRIVAL) | RF_WITH(CALLER))

/* What was asked for, with the required fields; RF_WITH(CUSTOM) stands for all of the user's own. */
rf_fields rf_fields_kept(rf_fields asked);
struct rf_trace_summary rf_summary_empty(void);
/* The block without the columns that are not wanted, or that hold no value. */
struct rf_block rf_block_nonempty_columns(const struct rf_block *block, rf_fields wanted);
/* Adds all but the callers. */
void rf_summary_merge(struct rf_trace_summary *summary, const struct rf_trace_summary *part);
/* The same of a block with rows. It holds `lock` only while it writes. */
void rf_summary_add(struct rf_trace_summary *summary, const struct rf_block *block, struct rf_origin origin,
		    pthread_mutex_t *lock);
