/* The last step of an ingest: finds the requests that the store now holds twice, and drops the copies. */
#pragma once

#include "store/block_writer.h"
#include "store/scan.h"

/* Returns RF_WITH(CALLER), or 0 if the records were read with different settings, which may change a line's caller. */
rf_fields rf_caller_if_comparable(const GPtrArray *records);

/*
 * Compares the writer's blocks with the logs that share their time, and drops the copies. It updates the store and the
 * scan's records, but not the scan's list of blocks.
 */
rf_duplicates *rf_store_drop_copies(rf_scan *scan, rf_block_writer *writer, struct rf_resources resources,
				    GError **error);
