/* Takes rows out of a stored block. */
#pragma once

#include "store/scan.h"

/*
 * Replaces the block by one without the rows that lie outside the scan's span or, in a scan of all time, are flagged in
 * `dropped`, which may be NULL. It lowers `kept` in the inventory's record, which is then to be put.
 */
bool rf_store_rewrite_block(rf_scan *scan, const struct rf_stored_block *block, const bool *dropped, GError **error);
