/* Steps of an ingest or a prune that only the files of lib/store call. */
#pragma once

#include "store/ingest.h"
#include "store/scan.h"

/* Ingests `files` (struct rf_log_file) within one transaction. It adds to `ingested`, even if it fails. */
bool rf_ingest_batch(rf_store *store, const struct rf_ingest_request *request, const GPtrArray *files,
		     rf_ingested *ingested, GError **error);

/*
 * Sets `is_copy` if the file's requests are the first ones of `record`, or if a prune has made that unknowable. If only
 * duplicates were dropped from the record, `is_copy` is false, and the search for copies decides.
 */
bool rf_check_earlier_copy(rf_store *store, const rf_record *record, struct rf_log_file *file,
			   const rf_log_settings *settings, bool *is_copy, GError **error);

/*
 * Replaces the block by one without the rows that lie outside the scan's span or, in a scan of all time, are flagged in
 * `dropped`, which may be NULL. It lowers `kept` in the inventory's record, which the caller must then save.
 */
bool rf_store_rewrite_block(rf_scan *scan, const struct rf_stored_block *block, const bool *dropped, GError **error);

/* Prunes one log, inside a transaction. It adds the number of pruned requests to `dropped`. */
bool rf_store_prune_record(rf_store *store, int64_t record_id, int64_t before_us, int64_t *dropped, GError **error);
