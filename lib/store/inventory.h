/* An inventory is a store's table of contents: a record for each log, and the index of the blocks of requests. */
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
	GArray *orphans; /* blocks whose record is gone; they are not in `blocks` */
	GHashTable *record_by_id;
	bool masked; /* the stored callers are fingerprints, not their real names */
} rf_inventory;

/*
 * Reads the inventory, and checks each row and that no log lacks a block. Call it inside a transaction. Records are
 * slow to parse, so `only` may hold the ids that are wanted; with NULL, all are read.
 */
rf_inventory *rf_inventory_read(rf_store *store, const struct rf_tally *only, GError **error);
void rf_inventory_free(rf_inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_inventory, rf_inventory_free)

rf_record *rf_inventory_record(const rf_inventory *inventory, int64_t id);

/* Adds up the orphans. An ingest by version 1.0 during a rotation could lose a log's record, and leave its blocks. */
struct rf_stored_totals rf_inventory_orphans(const rf_inventory *inventory);

/* The functions below change the store, but no inventory that was read from it. */

/* Drops the orphans, and saves the records that were corrected. */
bool rf_store_repair(rf_store *store, const rf_inventory *inventory, GError **error);
bool rf_store_put_record(rf_store *store, const rf_record *record, GError **error);
bool rf_store_drop_record(rf_store *store, const rf_record *record, GError **error);
/* Sets the number of requests and the first and last arrival of `entry` from the block's rows. */
void rf_stored_block_measure(struct rf_stored_block *entry, const struct rf_block *block);
/* Stores an encoded block and sets the id of `entry`. rf_store_put_block() then adds it to the index. */
bool rf_store_add_data(rf_store *store, struct rf_str bytes, struct rf_stored_block *entry, GError **error);
bool rf_store_put_block(rf_store *store, const struct rf_stored_block *entry, GError **error);
bool rf_store_drop_block(rf_store *store, const struct rf_stored_block *entry, GError **error);
