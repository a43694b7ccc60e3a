/*
 * A record is what a store knows of one source: its counts, its content's hashes and the settings that it was read
 * with. It is stored as a JSON object.
 */
#pragma once

#include "log/format/settings.h"
#include "log/source.h"

typedef struct rf_record {
	int64_t id;
	struct rf_source *source;
	char **settings; /* each `key=value` that it was read with; ends in NULL */
	char **custom; /* the user's own fields, in the order of its blocks' columns; ends in NULL */
	char **amounts; /* likewise, the amounts that were looked for; none if it was ingested before there were any */
	bool masked;
	int64_t kept; /* its requests, less the duplicates and the pruned ones */

	/* Set in an inventory, and not stored. */
	const struct rf_stored_block *blocks;
	size_t block_count;
	bool was_corrected; /* the stored record disagreed with its blocks, and was rebuilt from them */
} rf_record;

/* Takes over the source. */
rf_record *rf_record_new(struct rf_source *source, const rf_log_settings *settings);
/* The name under which a store keeps a source. If `masked`, API keys in it are shortened. Free it with g_free(). */
char *rf_record_name(const char *source_name, bool masked);
void rf_record_free(rf_record *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_record, rf_record_free)

static inline bool rf_record_was_pruned(const rf_record *record)
{
	return record->kept < rf_unique_requests(record->source);
}

char *rf_record_write(const rf_record *record);
/* Returns NULL if the text is not a record. */
rf_record *rf_record_read(const char *text);

/* Whether reading the log again with `settings` would give it amounts that the store lacks. */
bool rf_record_lacks_amounts(const rf_record *record, const rf_log_settings *settings);
/* Whether the log was read with exactly these settings. */
bool rf_record_has_settings(const rf_record *record, const rf_log_settings *settings);
/* Fails unless reading the log again with `settings` would give the requests that the store holds. */
bool rf_record_check_settings(const rf_record *record, const rf_log_settings *settings, const char *store_path,
			      GError **error);
/* Fails unless the new part of a grown log was read just as the part before it. */
bool rf_record_check_grown(const rf_record *record, const rf_record *grown, const char *store_path, GError **error);
