/*
 * A block writer takes the log reader's blocks during an ingest, encodes them on the reader's threads, and writes them
 * to the store. It also keeps the columns that the search for duplicate requests reads.
 */
#pragma once

#include "duplicates/duplicates.h"
#include "log/read/reader.h"
#include "store/inventory.h"

typedef struct rf_block_writer rf_block_writer;

/* Call it inside a transaction. */
rf_block_writer *rf_block_writer_new(rf_store *store, struct rf_resources resources);
void rf_block_writer_free(rf_block_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_block_writer, rf_block_writer_free)

struct rf_log_sink rf_block_writer_sink(rf_block_writer *writer);
/* Fails with the error of the first write that failed, if any. */
bool rf_block_writer_check(const rf_block_writer *writer, GError **error);
/* Enters the blocks of `source` in the index under `record_id`, and adds their requests to `added`. */
bool rf_block_writer_index(rf_block_writer *writer, const struct rf_source *source, int64_t record_id, int64_t *added,
			   GError **error);
/* Saves the census of `source`, which is now `record`, if it can have one. */
bool rf_block_writer_save_census(rf_block_writer *writer, const struct rf_source *source, const rf_record *record,
				 GError **error);

bool rf_block_writer_wrote(const rf_block_writer *writer, int64_t block_id);
/* Adds a block to the search for copies, and returns its segment. `decoded` is NULL if this writer wrote it. */
size_t rf_block_writer_add_to_search(rf_block_writer *writer, int64_t block_id, struct rf_decoded *decoded,
				     struct rf_origin origin);
const struct rf_segments *rf_block_writer_segments(const rf_block_writer *writer);
