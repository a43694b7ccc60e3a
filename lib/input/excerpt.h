/* Chooses what an excerpt (trace/excerpt.h) reads of a store, and counts the rest from the sources' censuses. */
#pragma once

#include "input/input.h"
#include "store/scan.h"

typedef struct rf_excerpt rf_excerpt;

/* Returns NULL unless censuses can stand in for most of the scan's requests, within the memory budget. */
rf_excerpt *rf_excerpt_new(rf_scan *scan, const struct rf_input_request *request);
void rf_excerpt_free(rf_excerpt *excerpt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_excerpt, rf_excerpt_free)

/* Adds the censuses to the input, whose trace is empty, and finds the callers with these `names` in them. */
void rf_excerpt_count(rf_excerpt *excerpt, rf_input *input, const char *const *names);
/* Whether a census has counted the block, and if so, whether it may have rows of those callers. */
bool rf_excerpt_has_counted(const rf_excerpt *excerpt, const struct rf_stored_block *block);
bool rf_excerpt_needs(const rf_excerpt *excerpt, const struct rf_stored_block *block);
/* Drops the other callers' rows from a block that a census has counted. */
void rf_excerpt_keep_rows(const rf_excerpt *excerpt, struct rf_decoded *decoded);
