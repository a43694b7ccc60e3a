/* Prunes a store log by log: drops the blocks that are wholly too old, and rewrites those that are partly so. */
#include "store/prune.h"

#include "store/census.h"
#include "store/database.h"
#include "store/internal.h"

static bool prune_record(rf_scan *scan, rf_record *record, int64_t *dropped, GError **error)
{
	int64_t kept_before = record->kept;
	for (const struct rf_stored_block *block = record->blocks; block < record->blocks + record->block_count;
	     block++)
		if (block->first_us < scan->span.begin_us && !rf_store_rewrite_block(scan, block, NULL, error))
			return false;
	*dropped += kept_before - record->kept;
	return record->kept == kept_before || rf_store_put_record(scan->store, record, error);
}

bool rf_store_prune_record(rf_store *store, int64_t record_id, int64_t before_us, int64_t *dropped, GError **error)
{
	g_auto(rf_tally) only = { 0 };
	rf_tally_add(&only, record_id, 1);
	g_autoptr(rf_scan) scan = rf_scan_of_records(store, &only, (struct rf_span){ before_us, INT64_MAX }, error);
	return scan && prune_record(scan, rf_inventory_record(scan->inventory, record_id), dropped, error);
}

bool rf_store_prune(rf_store *store, int64_t before_us, struct rf_pruned *pruned, GError **error)
{
	if (!rf_store_begin(store, error))
		return false;
	g_autoptr(rf_scan) scan = rf_scan_new(store, NULL, (struct rf_span){ before_us, INT64_MAX }, error);
	if (!scan || !rf_store_repair(store, scan->inventory, error))
		return false;
	*pruned = (struct rf_pruned){ .orphans = rf_inventory_orphans(scan->inventory) };
	for (guint index = 0; index < scan->inventory->records->len; index++) {
		rf_record *record = scan->inventory->records->pdata[index];
		if (!prune_record(scan, record, &pruned->requests, error) ||
		    !rf_store_drop_stale_census(store, record, error))
			return false;
		/*
		 * A file that held no request has no date to prune it by, and would otherwise draw a warning for ever.
		 */
		if (record->source->requests == 0 && !rf_store_drop_record(store, record, error))
			return false;
	}
	return rf_store_commit(store, error);
}
