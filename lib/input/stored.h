/* A store as a command's input. */
#pragma once

#include "input/input.h"
#include "store/inventory.h"

/*
 * Fills `input` as reading the logs would: an unsealed trace, the sources, the crowds, and whether callers are masked.
 * The store must be the request's only path.
 */
bool rf_input_load_store(rf_input *input, const struct rf_input_request *request, GError **error);

/* Warns if the store has orphans: blocks of requests whose log's record is gone. */
void rf_judge_orphans(GArray *warnings, const char *store_path, struct rf_holdings orphans);
