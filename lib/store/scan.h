/*
 * Reads a store's requests as a command asks for them: within a span, masked or not, and with the user's own fields
 * in the same columns whatever log they came from.
 *
 *	g_autoptr(rf_scan) scan = rf_scan_new(store, settings, span, error);
 *	g_autoptr(rf_scanner) scanner = rf_scanner_new(scan);
 *	struct rf_decoded *decoded = rf_scanner_read(scanner, block, RF_WITH(STATUS));
 */
#pragma once

#include "match/filter.h"
#include "secret/secret.h"
#include "store/inventory.h"

#include <pthread.h>

typedef struct rf_scan {
	rf_store *store;
	rf_inventory *inventory;
	struct rf_span span;
	bool masked; /* by the store, or by this scan */
	rf_fields key_fields; /* the columns that some log filled from a field that holds API keys */
	const char *custom[RF_CUSTOM_FIELDS + 1]; /* the user's own fields, by column; ends in NULL */
	const char *amounts[RF_AMOUNT_FIELDS + 1]; /* likewise */
	rf_filter *filter; /* NULL if there are no settings; it fills the EXCLUDED column */
	rf_secrets *secrets; /* optional: the SQL table `requests` adds to it the secrets that it reads */
	pthread_mutex_t store_lock;
} rf_scan;

/* Fails if `settings`, which may be NULL, ask for what the store cannot give. */
rf_scan *rf_scan_new(rf_store *store, const rf_log_settings *settings, struct rf_span span, GError **error);
/* A scan of only the logs with these ids, which applies no settings. */
rf_scan *rf_scan_of_records(rf_store *store, const struct rf_tally *record_ids, struct rf_span span, GError **error);
/* Leaves out the amounts that only some logs were ingested with. Fails if the settings name one that is left out. */
bool rf_scan_keep_whole_amounts(rf_scan *scan, const rf_log_settings *settings, GError **error);
void rf_scan_free(rf_scan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_scan, rf_scan_free)

static inline bool rf_record_overlaps(const rf_record *record, struct rf_span span)
{
	return record->kept > 0 && record->source->first_us < span.end_us && record->source->last_us >= span.begin_us;
}

static inline bool rf_block_overlaps(const struct rf_stored_block *block, struct rf_span span)
{
	return block->first_us < span.end_us && block->last_us >= span.begin_us;
}

/* A scanner reads a scan's blocks on one thread. */
typedef struct rf_scanner rf_scanner;

rf_scanner *rf_scanner_new(rf_scan *scan);
void rf_scanner_free(rf_scanner *scanner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_scanner, rf_scanner_free)

/* Returns the block's rows within the span, which may be none, or NULL if the block is damaged. */
struct rf_decoded *rf_scanner_read(rf_scanner *scanner, const struct rf_stored_block *block, rf_fields wanted);
/* The same, but with names and columns just as they were stored. */
struct rf_decoded *rf_scanner_read_stored(rf_scanner *scanner, const struct rf_stored_block *block, rf_fields wanted);
/* Fails if this scanner has met a damaged block. */
bool rf_scanner_check(const rf_scanner *scanner, GError **error);
