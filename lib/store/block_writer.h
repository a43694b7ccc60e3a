/*
 * The log reader's sink during an ingest: it encodes blocks on the reader's threads, and writes their data.
 * It keeps the columns that the search for copies reads.
 */
#pragma once

#include "duplicates/duplicates.h"
#include "log/read/reader.h"
#include "store/inventory.h"

typedef struct rf_depositor rf_depositor;

/* Call it inside a transaction. */
rf_depositor *rf_depositor_new(rf_store *store, struct rf_resources resources);
void rf_depositor_free(rf_depositor *depositor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_depositor, rf_depositor_free)

struct rf_log_sink rf_depositor_sink(rf_depositor *depositor);
/* Fails if a write did. */
bool rf_depositor_check(const rf_depositor *depositor, GError **error);
/* Enters the blocks of `source` in the index under `record_id`, and adds their requests to `added`. */
bool rf_depositor_index(rf_depositor *depositor, const struct rf_source *source, int64_t record_id, int64_t *added,
			GError **error);

bool rf_depositor_wrote(const rf_depositor *depositor, int64_t block_id);
/* Enters a block in the search for copies, and returns its segment. `decoded` is NULL for one that it wrote. */
size_t rf_depositor_compare(rf_depositor *depositor, int64_t block_id, struct rf_decoded *decoded,
			    struct rf_origin origin);
const struct rf_segments *rf_depositor_segments(const rf_depositor *depositor);
