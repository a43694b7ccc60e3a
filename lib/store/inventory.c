/* Reads and writes the rows of a store's table of contents, each with a checksum, and checks that they agree. */
#include "store/inventory.h"

#include "store/census.h"
#include "store/database.h"

#define BLOCK_NUMBERS (sizeof(struct rf_stored_block) / sizeof(int64_t))

static int64_t checksum_record(int64_t id, const char *facts)
{
	int64_t parts[] = { id, rf_checksum_text(facts) };
	return rf_checksum_numbers(parts, G_N_ELEMENTS(parts));
}

struct reading {
	rf_inventory *inventory;
	const struct rf_tally *only;
};

static bool is_wanted(const struct reading *reading, int64_t record_id)
{
	return !reading->only || rf_tally_get(reading->only, record_id);
}

static bool read_record(rf_store *store, sqlite3_stmt *row, void *context, GError **error)
{
	rf_inventory *inventory = ((const struct reading *)context)->inventory;
	int64_t id = sqlite3_column_int64(row, 0);
	if (!is_wanted(context, id))
		return true;
	const char *facts = (const char *)sqlite3_column_text(row, 1);
	rf_record *record = sqlite3_column_int64(row, 2) == checksum_record(id, facts) ? rf_record_read(facts) : NULL;
	if (!record)
		return rf_store_damaged(store, error, "the record of a log does not match its checksum");
	record->id = id;
	g_ptr_array_add(inventory->records, record);
	inventory->masked |= record->masked && (record->source->requests > 0 || record->kept > 0);
	return g_hash_table_insert(inventory->record_by_id, &record->id, record) ||
	       rf_store_damaged(store, error, "a log is listed twice");
}

static bool read_block(rf_store *store, sqlite3_stmt *row, void *context, GError **error)
{
	rf_inventory *inventory = ((const struct reading *)context)->inventory;
	int64_t numbers[BLOCK_NUMBERS];
	for (size_t column = 0; column < BLOCK_NUMBERS; column++)
		numbers[column] = sqlite3_column_int64(row, (int)column);
	if (sqlite3_column_int64(row, BLOCK_NUMBERS) != rf_checksum_numbers(numbers, BLOCK_NUMBERS))
		return rf_store_damaged(store, error, "the index of a block does not match its checksum");
	int64_t record_id = numbers[offsetof(struct rf_stored_block, source) / sizeof(int64_t)];
	if (is_wanted(context, record_id))
		g_array_append_vals(rf_inventory_record(inventory, record_id) ? inventory->blocks : inventory->orphans,
				    numbers, 1);
	return true;
}

static struct rf_stored_totals add_up(const struct rf_stored_block *blocks, size_t count)
{
	struct rf_stored_totals held = { 0, INT64_MAX, INT64_MIN };
	for (size_t index = 0; index < count; index++)
		held = (struct rf_stored_totals){ held.requests + blocks[index].requests,
						  MIN(held.first_us, blocks[index].first_us),
						  MAX(held.last_us, blocks[index].last_us) };
	return held;
}

/*
 * An ingest by version 1.0 during a rotation could save one file's record over another's blocks. The blocks are real
 * requests, so they stay, but the corrected record matches no file's content. Both files will therefore be read again,
 * and the search for copies then drops what came twice.
 */
static void correct_record(rf_record *record, struct rf_stored_totals held)
{
	struct rf_source *source = record->source;
	if (held.requests == 0 ||
	    (held.requests <= source->requests && held.first_us >= source->first_us && held.last_us <= source->last_us))
		return;
	record->source = rf_source_new(source->name);
	record->source->format = g_strdup(source->format ? source->format : "unknown");
	record->source->lines = record->source->requests = held.requests;
	record->source->first_us = held.first_us;
	record->source->last_us = held.last_us;
	record->source->resolution_us = source->resolution_us;
	record->source->origin = source->origin;
	record->source->callers[RF_CALLER_KEY] =
		source->requests ? MIN(source->callers[RF_CALLER_KEY], held.requests) : 0;
	char **mapping = record->source->mapping;
	record->source->mapping = source->mapping;
	source->mapping = mapping;
	record->was_corrected = true;
	rf_source_free(source);
}

/* Points each record at its blocks, and checks that they hold as many requests as the record says. */
static bool check_counts(rf_store *store, const rf_inventory *inventory, GError **error)
{
	for (guint index = 0; index < inventory->blocks->len; index++) {
		const struct rf_stored_block *block = &g_array_index(inventory->blocks, struct rf_stored_block, index);
		rf_record *record = rf_inventory_record(inventory, block->source);
		record->blocks = record->blocks ? record->blocks : block;
		if (block->requests < 1 || block->requests > RF_BLOCK_ROWS ||
		    (index > 0 && block->id == block[-1].id) || block != record->blocks + record->block_count++)
			return rf_store_damaged(store, error, "the index of a block is malformed");
	}
	for (guint index = 0; index < inventory->records->len; index++) {
		rf_record *record = inventory->records->pdata[index];
		struct rf_stored_totals held = add_up(record->blocks, record->block_count);
		if (held.requests != record->kept)
			return rf_store_damaged(store, error, "it holds %s of %s, where there should be %s",
						rf_counted(held.requests, "request").text, record->source->name,
						rf_count_words(record->kept).text);
		correct_record(record, held);
	}
	return true;
}

rf_inventory *rf_inventory_read(rf_store *store, const struct rf_tally *only, GError **error)
{
	g_autoptr(rf_inventory) inventory = g_new0(rf_inventory, 1);
	inventory->records = g_ptr_array_new_with_free_func((GDestroyNotify)rf_record_free);
	inventory->blocks = g_array_new(false, false, sizeof(struct rf_stored_block));
	inventory->orphans = g_array_new(false, false, sizeof(struct rf_stored_block));
	inventory->record_by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
	struct reading reading = { inventory, only };
	if (!rf_store_each_row(store, "list-sources", read_record, &reading, error) ||
	    !rf_store_each_row(store, "list-blocks", read_block, &reading, error) ||
	    !check_counts(store, inventory, error))
		return NULL;
	return g_steal_pointer(&inventory);
}

void rf_inventory_free(rf_inventory *inventory)
{
	if (!inventory)
		return;
	g_hash_table_unref(inventory->record_by_id);
	g_array_unref(inventory->blocks);
	g_array_unref(inventory->orphans);
	g_ptr_array_unref(inventory->records);
	g_free(inventory);
}

rf_record *rf_inventory_record(const rf_inventory *inventory, int64_t id)
{
	return g_hash_table_lookup(inventory->record_by_id, &id);
}

struct rf_stored_totals rf_inventory_orphans(const rf_inventory *inventory)
{
	return add_up((const struct rf_stored_block *)inventory->orphans->data, inventory->orphans->len);
}

bool rf_store_repair(rf_store *store, const rf_inventory *inventory, GError **error)
{
	for (guint index = 0; index < inventory->orphans->len; index++)
		if (!rf_store_drop_block(store, &g_array_index(inventory->orphans, struct rf_stored_block, index),
					 error))
			return false;
	for (guint index = 0; index < inventory->records->len; index++) {
		const rf_record *record = inventory->records->pdata[index];
		if (record->was_corrected && !rf_store_put_record(store, record, error))
			return false;
	}
	return true;
}

bool rf_store_put_record(rf_store *store, const rf_record *record, GError **error)
{
	sqlite3_stmt *put = rf_store_statement(store, "put-source", error);
	if (!put)
		return false;
	char *facts = rf_record_write(record);
	sqlite3_bind_int64(put, 1, record->id);
	sqlite3_bind_int64(put, 3, checksum_record(record->id, facts));
	sqlite3_bind_text(put, 2, facts, -1, g_free);
	return rf_store_run(store, put, error);
}

bool rf_store_drop_record(rf_store *store, const rf_record *record, GError **error)
{
	return rf_store_run_with(store, "drop-source", &record->id, 1, error);
}

void rf_stored_block_measure(struct rf_stored_block *entry, const struct rf_block *block)
{
	int64_t first_us = INT64_MAX, last_us = INT64_MIN;
	for (size_t row = 0; row < block->count; row++) {
		first_us = MIN(first_us, block->arrival_us[row]);
		last_us = MAX(last_us, block->arrival_us[row]);
	}
	entry->requests = (int64_t)block->count;
	entry->first_us = first_us;
	entry->last_us = last_us;
}

bool rf_store_add_data(rf_store *store, struct rf_str bytes, struct rf_stored_block *entry, GError **error)
{
	if (bytes.len == 0)
		return rf_fail_at(error, rf_store_path(store), 0,
				  "one field's values in a block pass 256 MiB (map a shorter field with --field)");
	sqlite3_stmt *add = rf_store_statement(store, "add-data", error);
	if (!add)
		return false;
	sqlite3_bind_blob64(add, 1, bytes.ptr, bytes.len, SQLITE_STATIC);
	bool added = rf_store_run(store, add, error);
	sqlite3_clear_bindings(add);
	entry->id = sqlite3_last_insert_rowid(rf_store_connection(store));
	return added;
}

bool rf_store_put_block(rf_store *store, const struct rf_stored_block *entry, GError **error)
{
	int64_t numbers[BLOCK_NUMBERS + 1];
	memcpy(numbers, entry, sizeof(*entry));
	numbers[BLOCK_NUMBERS] = rf_checksum_numbers(numbers, BLOCK_NUMBERS);
	return rf_store_run_with(store, "put-block", numbers, G_N_ELEMENTS(numbers), error);
}

bool rf_store_drop_block(rf_store *store, const struct rf_stored_block *entry, GError **error)
{
	return rf_store_drop_census(store, entry->source, error) &&
	       rf_store_run_with(store, "drop-block", &entry->id, 1, error) &&
	       rf_store_run_with(store, "drop-data", &entry->id, 1, error);
}
