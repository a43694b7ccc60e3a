/* The last step of an ingest: finds the requests that the store now holds twice, and drops the copies. */
#pragma once

#include "store/block_writer.h"
#include "store/scan.h"

/* RF_WITH(CALLER), unless these records' settings differ, which may give one line another caller. */
rf_fields rf_caller_if_comparable(const GPtrArray *records);

/*
 * Compares the depositor's blocks with the logs that share their time. It changes the store and the scan's records, but
 * not its list of blocks.
 */
rf_duplicates *rf_store_drop_copies(rf_scan *scan, rf_block_writer *writer, struct rf_resources resources,
				    GError **error);
