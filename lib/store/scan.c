/*
 * Fetches stored blocks, reading only as far as the wanted columns need, then decodes them and adapts their names and
 * columns to the scan.
 */
#include "store/scan.h"

#include "log/format/roles.h"
#include "log/request/masker.h"
#include "log/request/resource.h"
#include "log/text/address.h"
#include "log/text/models.h"
#include "log/text/path.h"
#include "store/database.h"
#include "trace/summary.h"

#define CUSTOM_FIELDS (RF_ALL_FIELDS & ~(RF_WITH(CUSTOM) - 1))

struct rf_scanner {
	rf_scan *scan;
	rf_decoder *decoder;
	GString *bytes;
	rf_masker *masker; /* NULL unless the scan masks a store that is not masked */
	struct rf_arena texts; /* the current block's names that were cleaned or masked */
	const struct rf_stored_block *failed_block;
	const char *fault;
	rf_filter_worker *filter; /* NULL if every request is kept */
	bool excluded[RF_BLOCK_ROWS];
	uint32_t resource[RF_BLOCK_ROWS];
};

/* The place of `name` in a list, or else of its NULL. */
static size_t place_in(const char *const *names, const char *name)
{
	size_t place = 0;
	while (names[place] && !g_str_equal(names[place], name))
		place++;
	return place;
}

static size_t custom_column(const rf_scan *scan, const char *name)
{
	return place_in(scan->custom, name);
}

/* Store 1 had no column for the host or the model, so users kept them as fields of their own. */
static bool is_built_in(const char *own_field)
{
	return rf_field_named(own_field, NULL) == RF_FIELD_HOST || rf_field_named(own_field, NULL) == RF_FIELD_MODEL;
}

static void add_amounts(rf_scan *scan, const char *const *names)
{
	for (; *names; names++)
		if (place_in(scan->amounts, *names) < RF_AMOUNT_FIELDS)
			scan->amounts[place_in(scan->amounts, *names)] = *names;
}

static void note_key_fields(rf_scan *scan, const struct rf_source *source)
{
	scan->key_fields |= source->callers[RF_CALLER_KEY] > 0 ? RF_WITH(CALLER) : 0;
	for (char **mapped = source->mapping; *mapped; mapped++) {
		g_auto(GStrv) role_and_field = g_strsplit(*mapped, "=", 2);
		if (g_strv_length(role_and_field) < 2 || !rf_is_key_field(role_and_field[1]))
			continue;
		enum rf_role role = rf_role_named(role_and_field[0]);
		size_t column = role == RF_ROLE_CUSTOM ? custom_column(scan, role_and_field[0]) : 0;
		if (role != RF_ROLE_CALLER && column < RF_CUSTOM_FIELDS)
			scan->key_fields |= rf_role_fields((enum rf_role)(role + column));
	}
}

static bool include_record(rf_scan *scan, const rf_record *record, const rf_log_settings *settings, GError **error)
{
	if (!rf_record_overlaps(record, scan->span))
		return true;
	for (char **name = record->custom; *name; name++) {
		size_t column = custom_column(scan, *name);
		if (column < RF_CUSTOM_FIELDS && !is_built_in(*name))
			scan->custom[column] = *name;
	}
	add_amounts(scan, (const char *const *)record->amounts);
	note_key_fields(scan, record->source);
	return !settings || rf_record_check_settings(record, settings, rf_store_path(scan->store), error);
}

static rf_scan *scan_new(rf_store *store, const struct rf_tally *only, const rf_log_settings *settings,
			 struct rf_span span, GError **error)
{
	g_autoptr(rf_scan) scan = g_new0(rf_scan, 1);
	pthread_mutex_init(&scan->store_lock, NULL);
	scan->store = store;
	scan->span = span;
	scan->inventory = rf_inventory_read(store, only, error);
	if (!scan->inventory)
		return NULL;
	scan->masked = scan->inventory->masked || (settings && rf_log_settings_masked(settings));
	/* Newest first: if there are more fields than columns, the ones in use now get them. */
	for (guint index = scan->inventory->records->len; index-- > 0;)
		if (!include_record(scan, scan->inventory->records->pdata[index], settings, error))
			return NULL;
	if (settings &&
	    !(scan->filter = rf_log_settings_filter(settings, scan->custom, scan->inventory->masked, error)))
		return NULL;
	return g_steal_pointer(&scan);
}

rf_scan *rf_scan_new(rf_store *store, const rf_log_settings *settings, struct rf_span span, GError **error)
{
	return scan_new(store, NULL, settings, span, error);
}

rf_scan *rf_scan_of_records(rf_store *store, const struct rf_tally *record_ids, struct rf_span span, GError **error)
{
	return scan_new(store, record_ids, NULL, span, error);
}

static const rf_record *record_lacking(const rf_scan *scan, const char *amount)
{
	for (guint index = 0; index < scan->inventory->records->len; index++) {
		const rf_record *record = scan->inventory->records->pdata[index];
		if (rf_record_overlaps(record, scan->span) &&
		    !g_strv_contains((const char *const *)record->amounts, amount))
			return record;
	}
	return NULL;
}

bool rf_scan_keep_whole_amounts(rf_scan *scan, const rf_log_settings *settings, GError **error)
{
	for (const char *const *name = rf_log_settings_named_amounts(settings); *name; name++) {
		const rf_record *record = record_lacking(scan, *name);
		if (!record)
			continue;
		const char *nearest = rf_nearest_name(*name, (const char *const *)record->source->amounts);
		g_autofree char *guess = nearest ? g_strdup_printf("did you mean %s? If not, ", nearest) : g_strdup("");
		return rf_fail_at(error, rf_store_path(scan->store), 0,
				  "%s was ingested without the field '%s' (%singest the logs again with --amount %s or "
				  "with this policy, or choose a later time with --since)",
				  record->source->name, *name, guess, *name);
	}
	size_t kept = 0;
	for (const char **name = scan->amounts; *name; name++)
		if (!record_lacking(scan, *name))
			scan->amounts[kept++] = *name;
	scan->amounts[kept] = NULL;
	return true;
}

void rf_scan_free(rf_scan *scan)
{
	if (!scan)
		return;
	pthread_mutex_destroy(&scan->store_lock);
	rf_inventory_free(scan->inventory);
	rf_filter_free(scan->filter);
	g_free(scan);
}

rf_scanner *rf_scanner_new(rf_scan *scan)
{
	rf_scanner *scanner = g_new0(rf_scanner, 1);
	scanner->scan = scan;
	scanner->decoder = rf_decoder_new();
	scanner->bytes = g_string_new(NULL);
	scanner->filter = rf_filter_worker_new(scan->filter);
	if (scan->masked && !scan->inventory->masked)
		scanner->masker = rf_masker_new();
	return scanner;
}

void rf_scanner_free(rf_scanner *scanner)
{
	if (!scanner)
		return;
	g_clear_pointer(&scanner->masker, rf_masker_free);
	rf_filter_worker_free(scanner->filter);
	rf_arena_clear(&scanner->texts);
	g_string_free(scanner->bytes, true);
	rf_decoder_free(scanner->decoder);
	g_free(scanner);
}

/* Reads more of the blob into `bytes`, until that holds `size` bytes or the blob ends. */
static int read_up_to(sqlite3_blob *blob, GString *bytes, size_t size)
{
	size_t start = bytes->len, end = MIN(size, (size_t)sqlite3_blob_bytes(blob));
	if (end <= start)
		return SQLITE_OK;
	g_string_set_size(bytes, end);
	return sqlite3_blob_read(blob, bytes->str + start, (int)(end - start), (int)start);
}

/* Reads as much of a block as the wanted columns need. Returns a phrase for what went wrong, or NULL. */
static const char *fetch(rf_scanner *scanner, int64_t id, rf_fields wanted)
{
	GString *bytes = g_string_truncate(scanner->bytes, 0);
	sqlite3_blob *blob = NULL;
	pthread_mutex_lock(&scanner->scan->store_lock);
	int status = sqlite3_blob_open(rf_store_connection(scanner->scan->store), "main", "block_data", "data", id, 0,
				       &blob);
	if (status == SQLITE_OK)
		status = read_up_to(blob, bytes, RF_ENCODED_HEAD_BYTES);
	if (status == SQLITE_OK)
		status = read_up_to(blob, bytes,
				    rf_encoded_bytes_needed((struct rf_str){ bytes->str, bytes->len }, wanted));
	sqlite3_blob_close(blob);
	pthread_mutex_unlock(&scanner->scan->store_lock);
	if (status == SQLITE_ERROR)
		return "it is missing";
	return status == SQLITE_OK ? NULL : sqlite3_errstr(status);
}

static struct rf_decoded *decode(rf_scanner *scanner, const struct rf_stored_block *block, rf_fields wanted)
{
	scanner->fault = fetch(scanner, block->id, wanted);
	if (scanner->fault)
		return NULL;
	struct rf_str bytes = { scanner->bytes->str, scanner->bytes->len };
	struct rf_decoded *decoded = rf_decode(scanner->decoder, bytes, wanted, &scanner->fault);
	if (!decoded)
		return NULL;
	struct rf_stored_block found = *block;
	rf_stored_block_measure(&found, &decoded->block);
	if (memcmp(&found, block, sizeof(found)) == 0)
		return decoded;
	scanner->fault = "it is not the one that the index describes";
	return NULL;
}

static struct rf_str name_at(const struct rf_decoded *decoded, enum rf_field field, size_t row)
{
	return decoded->block.column[field] ? decoded->names[field].texts[rf_block_value(&decoded->block, field, row)]
					    : RF_STR("");
}

/* Logs that were ingested before there were amounts have a hash for each call, opaque or not. */
static struct rf_decoded *decode_with_opaque_calls(rf_scanner *scanner, const struct rf_stored_block *block,
						   rf_fields wanted)
{
	const rf_record *record = rf_inventory_record(scanner->scan->inventory, block->source);
	if (!(wanted & RF_WITH(CALL)) || *record->amounts)
		return decode(scanner, block, wanted);
	struct rf_decoded *decoded = decode(scanner, block, wanted | RF_WITH(METHOD) | RF_WITH(ROUTE));
	bool to_models = rf_maps_model_calls(record->source->format, (const char *const *)record->source->mapping);
	for (size_t row = 0; decoded && decoded->block.call_hash && row < decoded->block.count; row++)
		if (rf_is_opaque_call(name_at(decoded, RF_FIELD_METHOD, row), name_at(decoded, RF_FIELD_ROUTE, row),
				      to_models))
			decoded->block.call_hash[row] = RF_OPAQUE_CALL;
	return decoded;
}

struct rf_decoded *rf_scanner_read_stored(rf_scanner *scanner, const struct rf_stored_block *block, rf_fields wanted)
{
	struct rf_span span = scanner->scan->span;
	struct rf_decoded *decoded = decode_with_opaque_calls(scanner, block, wanted);
	if (!decoded)
		scanner->failed_block = block;
	else if (block->first_us < span.begin_us || block->last_us >= span.end_us)
		rf_decoded_keep_span(decoded, span);
	return decoded;
}

/* Copies a name and ends it in NUL, as every decoded name must. */
static struct rf_str keep_name(rf_scanner *scanner, struct rf_str name)
{
	char *text = rf_arena_take(&scanner->texts, name.len + 1);
	*(char *)mempcpy(text, name.ptr, name.len) = '\0';
	return (struct rf_str){ text, name.len };
}

/* An older store may hold paths and routes with secrets in them. They are cleaned as the log reader would today. */
static void clean_paths(rf_scanner *scanner, struct rf_name_list *names, bool are_routes)
{
	for (struct rf_str *name = names->texts, query; name < names->texts + names->count; name++) {
		if (strpbrk(name->ptr, "#=%"))
			*name = keep_name(scanner, rf_path_without_query(keep_name(scanner, *name), &query));
		if (are_routes && name->len >= RF_SHORTEST_KEY_BYTES) {
			char *route = rf_arena_take(&scanner->texts, RF_ROUTE_BYTES(name->len));
			*name = (struct rf_str){ route, rf_fold_path(*name, route) };
			route[name->len] = '\0';
		}
	}
}

static void mask(rf_scanner *scanner, enum rf_field field, struct rf_name_list *names)
{
	enum rf_masking masking = rf_masking_of(field, scanner->scan->key_fields & RF_FIELD_BIT(field));
	for (struct rf_str *name = names->texts; name < names->texts + names->count; name++)
		*name = keep_name(scanner, rf_mask(scanner->masker, masking, *name, &scanner->texts));
}

static void move_to(rf_scanner *scanner, enum rf_field field, const struct rf_decoded *stored, size_t own,
		    struct rf_decoded *decoded)
{
	struct rf_name_list names = decoded->names[field] = stored->names[RF_FIELD_CUSTOM + own];
	decoded->block.column[field] = stored->block.custom[own];
	for (size_t name = 0; field == RF_FIELD_HOST && decoded->block.host && name < names.count; name++)
		names.texts[name] = keep_name(scanner, rf_host_name(names.texts[name], &scanner->texts));
}

static void arrange_custom(rf_scanner *scanner, const rf_record *record, struct rf_decoded *decoded)
{
	struct rf_decoded stored = *decoded;
	memset(decoded->block.custom, 0, sizeof(decoded->block.custom));
	for (size_t own = 0; record->custom[own]; own++) {
		size_t column = custom_column(scanner->scan, record->custom[own]);
		if (is_built_in(record->custom[own]))
			move_to(scanner, rf_field_named(record->custom[own], NULL), &stored, own, decoded);
		if (!scanner->scan->custom[column])
			continue;
		decoded->block.custom[column] = stored.block.custom[own];
		decoded->names[RF_FIELD_CUSTOM + column] = stored.names[RF_FIELD_CUSTOM + own];
	}
}

static void arrange_amounts(const rf_scan *scan, const rf_record *record, struct rf_block *block)
{
	struct rf_block stored = *block;
	memset(block->amounts, 0, sizeof(block->amounts));
	for (size_t own = 0; record->amounts[own]; own++)
		if (stored.amounts[own] && scan->amounts[place_in(scan->amounts, record->amounts[own])])
			block->amounts[place_in(scan->amounts, record->amounts[own])] = stored.amounts[own];
}

static void flag_rows(rf_scanner *scanner, struct rf_decoded *decoded)
{
	struct rf_text_column columns[RF_FIELD_COUNT] = { 0 };
	RF_EACH_FIELD (field, scanner->scan->filter->fields)
		if (decoded->block.column[field] && rf_field_is_named(field))
			columns[field] =
				(struct rf_text_column){ decoded->names[field].texts, decoded->names[field].count,
							 decoded->block.column[field] };
	decoded->block.excluded = scanner->excluded;
	rf_filter_flag_rows(scanner->filter, &decoded->block, 0, decoded->block.count, columns);
}

static void make_resources(rf_scanner *scanner, struct rf_decoded *decoded)
{
	struct rf_block *block = &decoded->block;
	const struct rf_str *methods = decoded->names[RF_FIELD_METHOD].texts,
			    *paths = decoded->names[RF_FIELD_PATH].texts;
	if (!block->method && !block->path)
		return;
	block->resource = scanner->resource;
	for (size_t row = 0; row < block->count; row++)
		block->resource[row] = (block->method ? rf_resource_of_method(methods[block->method[row]]) : 0) +
				       (block->path ? rf_resource_of_path(paths[block->path[row]]) : 0);
}

struct rf_decoded *rf_scanner_read(rf_scanner *scanner, const struct rf_stored_block *block, rf_fields wanted)
{
	const rf_record *record = rf_inventory_record(scanner->scan->inventory, block->source);
	rf_fields read = wanted | (scanner->filter ? scanner->scan->filter->fields : 0);
	read |= wanted & RF_WITH(RESOURCE) ? RF_WITH(METHOD) | RF_WITH(PATH) : 0;
	for (char **own = record->custom; *own; own++)
		read |= is_built_in(*own) && read & RF_FIELD_BIT(rf_field_named(*own, NULL)) ? CUSTOM_FIELDS : 0;
	read |= (read & CUSTOM_FIELDS ? CUSTOM_FIELDS : 0) | (read & RF_ALL_AMOUNTS ? RF_ALL_AMOUNTS : 0);
	struct rf_decoded *decoded = rf_scanner_read_stored(scanner, block, read);
	if (!decoded)
		return NULL;
	rf_arena_reset(&scanner->texts);
	arrange_custom(scanner, record, decoded);
	arrange_amounts(scanner->scan, record, &decoded->block);
	RF_EACH_FIELD (field, rf_block_fields(&decoded->block) & (RF_WITH(PATH) | RF_WITH(ROUTE)))
		clean_paths(scanner, &decoded->names[field], field == RF_FIELD_ROUTE);
	if (scanner->filter)
		flag_rows(scanner, decoded);
	if (wanted & RF_WITH(RESOURCE))
		make_resources(scanner, decoded);
	wanted = rf_fields_kept(wanted) | RF_WITH(EXCLUDED) | (wanted & CUSTOM_FIELDS ? CUSTOM_FIELDS : 0);
	RF_EACH_FIELD (field, rf_block_fields(&decoded->block)) {
		if (!(wanted & RF_FIELD_BIT(field)))
			decoded->block.column[field] = NULL;
		else if (scanner->masker && rf_field_is_named(field))
			mask(scanner, field, &decoded->names[field]);
	}
	return decoded;
}

bool rf_scanner_check(const rf_scanner *scanner, GError **error)
{
	const struct rf_stored_block *block = scanner->failed_block;
	return !block || rf_store_damaged(scanner->scan->store, error, "the block of %s from %s cannot be read: %s",
					  rf_inventory_record(scanner->scan->inventory, block->source)->source->name,
					  rf_time_rfc3339(block->first_us).text, scanner->fault);
}
