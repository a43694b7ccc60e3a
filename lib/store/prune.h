/* Takes old requests out of a store. */
#pragma once

#include "store/inventory.h"

struct rf_pruned {
	int64_t requests;
	struct rf_stored_totals orphans; /* requests that had lost their log's record, and were dropped too */
};

/* Drops the requests that arrived before `before_us`, all or none. Their sources and the saved months stay. */
bool rf_store_prune(rf_store *store, int64_t before_us, struct rf_pruned *pruned, GError **error);
