/* Changes a store, and says what was done. */
#pragma once

#include "input/input.h"

struct rf_store_change {
	const char *path;
	int64_t wait_us; /* for another program that is using the store */
};

/*
 * Adds the request's logs. The result begins with `input`, which describes what was new or had grown; its warnings
 * are also in `*warnings`, as struct rf_warning, which the result owns.
 */
rf_node *rf_input_ingest(const struct rf_input_request *request, struct rf_store_change change, const GArray **warnings,
			 GError **error);
rf_node *rf_input_prune(struct rf_store_change change, int64_t before_us, GError **error);
