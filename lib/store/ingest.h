/* Adds logs to a store. Content is known by its hash, so only what is new is added, whatever a file is called. */
#pragma once

#include "duplicates/duplicates.h"
#include "log/read/reader.h"
#include "store/inventory.h"

struct rf_ingest_request {
	const char *const *paths; /* files, folders or "-"; ends in NULL */
	const char *store_path;
	int64_t wait_us; /* for another program that is using the store */
	const rf_log_settings *settings;
	struct rf_resources resources;
	void (*progress)(void *context, int64_t done_bytes, int64_t total_bytes); /* optional */
	void *progress_context;
};

enum rf_ingest_kind {
	RF_INGEST_NEW,
	RF_INGEST_KNOWN,
	RF_INGEST_GROWN,
	RF_INGEST_REREAD, /* replaces requests that were read with other settings */
	RF_INGEST_DUPLICATE,
	RF_INGEST_SKIPPED,
};

struct rf_ingest_outcome {
	enum rf_ingest_kind kind;
	int64_t added; /* requests */
};

typedef struct rf_ingested {
	GPtrArray *sources; /* struct rf_source, as rf_log_read() gives them */
	GArray *outcomes; /* struct rf_ingest_outcome, for each of them */
	GArray *undecided; /* struct rf_undecided */
	GPtrArray *gone; /* the names of files that were rotated away before they could be opened */
	int64_t stored_copies; /* requests of logs that were stored before, which turned out to be copies */
	struct rf_stored_totals orphans; /* requests that had lost their log's record, and were dropped */
	struct rf_stored_totals held; /* what the store holds after the ingest */
} rf_ingested;

/* Commits now and then, between files: after any failure, each file is in the store whole or not at all. */
rf_ingested *rf_store_ingest(const struct rf_ingest_request *request, GError **error);
void rf_ingested_free(rf_ingested *ingested);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_ingested, rf_ingested_free)
