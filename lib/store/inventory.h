/* A store's table of contents: its sources and the index of its blocks. */
#pragma once

#include "store/codec/codec.h"
#include "store/record.h"
#include "store/store.h"

/* A row of block_index, in the order of its columns. */
struct rf_stored_block {
	int64_t id, source, offset_bytes, unfinished, requests, first_us, last_us;
};

typedef struct rf_inventory {
	GPtrArray *records; /* by id */
	GArray *blocks; /* struct rf_stored_block, by source and offset */
	GArray *orphans; /* likewise: blocks whose record is gone, which are not among those */
	GHashTable *record_by_id;
	bool masked; /* its callers are fingerprints */
} rf_inventory;

/*
 * Checks each row, and that no source lacks a block. Call it inside a transaction. Records are slow to parse, so `only`
 * may name the ids that are wanted; NULL is all.
 */
rf_inventory *rf_inventory_read(rf_store *store, const struct rf_tally *only, GError **error);
void rf_inventory_free(rf_inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_inventory, rf_inventory_free)

rf_record *rf_inventory_record(const rf_inventory *inventory, int64_t id);

/* An ingest by version 1.0 during a rotation could lose a log's record, and leave its blocks behind. */
struct rf_holdings rf_inventory_orphans(const rf_inventory *inventory);

/* These change the store, and leave an inventory as it was read. */
/* Drops the orphans, and puts the records that were corrected. */
bool rf_store_repair(rf_store *store, const rf_inventory *inventory, GError **error);
bool rf_store_put_record(rf_store *store, const rf_record *record, GError **error);
bool rf_store_drop_record(rf_store *store, const rf_record *record, GError **error);
/* Sets the requests and the times of `entry`. */
void rf_stored_block_measure(struct rf_stored_block *entry, const struct rf_block *block);
/* Sets the id of `entry`, which is then to be put. */
bool rf_store_add_data(rf_store *store, struct rf_str bytes, struct rf_stored_block *entry, GError **error);
bool rf_store_put_block(rf_store *store, const struct rf_stored_block *entry, GError **error);
bool rf_store_drop_block(rf_store *store, const struct rf_stored_block *entry, GError **error);
