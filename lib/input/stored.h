/* Declares the warning about a damaged store, for commands that read a store without opening it as an input. */
#pragma once

#include "input/input.h"
#include "store/inventory.h"

/* Warns if the store has orphans: blocks of requests whose log's record is gone. */
void rf_judge_orphans(GArray *warnings, const char *store_path, struct rf_stored_totals orphans);
