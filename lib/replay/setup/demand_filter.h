/* The first step of a feed (demand.h): it drops, folds and copies a cursor's rows, and leaves their times alone. */
#pragma once

#include "replay/setup/demand.h"

typedef struct rf_demand_filter rf_demand_filter;

rf_demand_filter *rf_demand_filter_new(const rf_trace *trace);
void rf_demand_filter_free(rf_demand_filter *filter);
void rf_demand_filter_start(rf_demand_filter *filter, rf_cursor *cursor, const struct rf_demand *demand);
const struct rf_block *rf_demand_filter_next(rf_demand_filter *filter);
/* True means that no block is left. False does not promise one, as the remaining rows may all be dropped. */
bool rf_demand_filter_is_done(const rf_demand_filter *filter);

/*
 * Fills `*to`, made anew unless it has the same columns, with these rows of `from`, which are at most RF_BLOCK_ROWS.
 * Free it with g_free().
 */
void rf_pick_rows(struct rf_block **to, const struct rf_block *from, const uint32_t *rows, size_t count);
