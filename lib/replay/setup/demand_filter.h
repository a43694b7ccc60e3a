/* The first half of a feed: it drops, folds and copies a cursor's rows, and leaves their times alone. */
#pragma once

#include "replay/setup/demand.h"

typedef struct rf_shaper rf_shaper;

rf_shaper *rf_shaper_new(const rf_trace *trace);
void rf_shaper_free(rf_shaper *shaper);
void rf_shaper_start(rf_shaper *shaper, rf_cursor *cursor, const struct rf_demand *demand);
const struct rf_block *rf_shaper_next(rf_shaper *shaper);
/* If true, there is surely no further block. */
bool rf_shaper_is_done(const rf_shaper *shaper);

/*
 * Fills `*to`, made anew unless it has the same columns, with these rows of `from`, which are at most RF_BLOCK_ROWS.
 * Free it with g_free().
 */
void rf_pick_rows(struct rf_block **to, const struct rf_block *from, const uint32_t *rows, size_t count);
