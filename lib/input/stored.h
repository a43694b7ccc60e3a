/* Declares the warning about a damaged store, for commands that read a store without opening it as an input. */
#pragma once

#include "input/input.h"
#include "store/inventory.h"

/* Warns if the store has orphans: blocks of requests whose log's record is gone. */
void rf_judge_orphans(GArray *warnings, const char *store_path, struct rf_stored_totals orphans);

/*
 * Opens a store as an excerpt (trace/excerpt.h) with the rows of `callers`, a list that ends in NULL and whose first
 * may also be an org. Returns NULL if that cannot be done, for any reason: rf_input_open() then reads all, or says
 * what is wrong.
 */
rf_input *rf_input_open_excerpt(const struct rf_input_request *request, const char *const *callers);
