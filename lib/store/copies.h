/* The last step of an ingest: finds the requests that the store now holds twice, and drops the copies. */
#pragma once

#include "store/depositor.h"
#include "store/scan.h"

/* Which columns tell equal requests among these records' blocks. */
rf_fields rf_compared_fields(const GPtrArray *records);

/*
 * Compares the records that are not `compared` with each other, and with those that share time with their new blocks.
 * It changes the store and the scan's records, but not its list of blocks. The result points into the records.
 */
rf_duplicates *rf_store_drop_copies(rf_scan *scan, rf_depositor *depositor, struct rf_resources resources,
				    GError **error);
