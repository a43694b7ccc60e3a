/*
 * Runs one SQL statement over a store. It adds the `requests` table, the views and the time functions to the
 * connection, refuses anything but reading, and collects the rows, all at once or in batches.
 */
#include "store/query/query.h"

#include "base/embedded.h"
#include "store/database.h"
#include "store/query/named_queries.h"
#include "store/query/requests_table.h"

#define MOST_CELLS (G_MAXUINT / 2)
#define BATCH_BYTES (4 << 20)

/* The state of local_time() and local_day(). Nearby rows mostly share a day, so the last day is kept. */
struct day_cache {
	const rf_zone *zone;
	struct rf_span day;
	struct rf_words day_words;
};

/* The open statement, and all that it needs. */
struct rf_query_reader {
	rf_zone *zone;
	rf_store *store;
	rf_scan *scan;
	sqlite3_stmt *statement;
	struct day_cache days;
	GStringChunk *names; /* of the columns */
	enum rf_type *text_types; /* by column */
	GString *valid_text;
	bool streams;
	int64_t bytes, most_bytes; /* of a batch */
};

static bool read_time(sqlite3_value *value, int64_t *time_us)
{
	*time_us = sqlite3_value_int64(value);
	return sqlite3_value_type(value) != SQLITE_NULL && *time_us > -RF_ARRIVAL_BOUND_US &&
	       *time_us < RF_ARRIVAL_BOUND_US;
}

static void local_time(sqlite3_context *call, int count G_GNUC_UNUSED, sqlite3_value **arguments)
{
	const struct day_cache *days = sqlite3_user_data(call);
	int64_t time_us;
	if (read_time(arguments[0], &time_us))
		sqlite3_result_text(call, rf_time_words(NULL, rf_zone_to_local(days->zone, time_us)).text, -1,
				    SQLITE_TRANSIENT);
}

static void local_day(sqlite3_context *call, int count G_GNUC_UNUSED, sqlite3_value **arguments)
{
	struct day_cache *days = sqlite3_user_data(call);
	int64_t time_us;
	if (!read_time(arguments[0], &time_us))
		return;
	if (time_us < days->day.begin_us || time_us >= days->day.end_us) {
		int64_t day = rf_zone_day(days->zone, time_us);
		days->day = rf_day_span(days->zone, day);
		days->day_words = rf_day_words(day);
	}
	sqlite3_result_text(call, days->day_words.text, -1, SQLITE_TRANSIENT);
}

static int allow_only_reading(void *context G_GNUC_UNUSED, int action, const char *first,
			      const char *second G_GNUC_UNUSED, const char *database G_GNUC_UNUSED,
			      const char *view G_GNUC_UNUSED)
{
	if (action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_FUNCTION || action == SQLITE_RECURSIVE)
		return SQLITE_OK;
	/* SQLite asks this when a virtual table is declared. prepare() still refuses a real change to the schema. */
	if (action == SQLITE_UPDATE && g_str_equal(first, "sqlite_master"))
		return SQLITE_OK;
	return SQLITE_DENY;
}

static bool add_sql_objects(rf_scan *scan, struct day_cache *days, GError **error)
{
	sqlite3 *connection = rf_store_connection(scan->store);
	int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
	/* Otherwise a mistyped name in double quotes would silently be a string. */
	sqlite3_db_config(connection, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
	if (rf_requests_table_add(connection, scan) != SQLITE_OK ||
	    sqlite3_create_function(connection, "local_time", 1, flags, days, local_time, NULL, NULL) != SQLITE_OK ||
	    sqlite3_create_function(connection, "local_day", 1, flags, days, local_day, NULL, NULL) != SQLITE_OK)
		return rf_store_fail(scan->store, error);
	return rf_store_execute(scan->store, rf_embedded("queries/views.sql"), error);
}

static bool fail_in_sql(const rf_store *store, GError **error)
{
	sqlite3 *connection = rf_store_connection(store);
	if (sqlite3_extended_errcode(connection) == SQLITE_CORRUPT_VTAB)
		return rf_fail(error, "%s", sqlite3_errmsg(connection));
	int code = sqlite3_errcode(connection);
	if (code == SQLITE_CORRUPT || code == SQLITE_IOERR || code == SQLITE_BUSY || code == SQLITE_FULL)
		return rf_store_fail(store, error);
	return rf_fail(error, "SQL: %s (`ratefit help query` lists the tables and their columns)",
		       sqlite3_errmsg(connection));
}

static bool prepare(const rf_store *store, const char *sql, sqlite3_stmt **statement, GError **error)
{
	sqlite3 *connection = rf_store_connection(store);
	const char *rest = "";
	sqlite3_set_authorizer(connection, allow_only_reading, NULL);
	int status = sqlite3_prepare_v2(connection, sql, -1, statement, &rest);
	/* SQLite refuses to change a view or a virtual table before it calls the authorizer. */
	if (status == SQLITE_AUTH || !sqlite3_stmt_readonly(*statement) ||
	    (status != SQLITE_OK && strstr(sqlite3_errmsg(connection), " modif")))
		return rf_fail(error, "SQL: a query is read-only (use SELECT; `ratefit prune` drops old requests)");
	if (status != SQLITE_OK)
		return fail_in_sql(store, error);
	if (!*statement)
		return rf_fail(error, "SQL: no statement (try 'SELECT * FROM callers')");
	g_autoptr(sqlite3_stmt) further = NULL;
	return (sqlite3_prepare_v2(connection, rest, -1, &further, NULL) == SQLITE_OK && !further) ||
	       rf_fail(error, "SQL: more than one statement (run one at a time)");
}

static const char *keep_text(struct rf_query_reader *reader, GStringChunk *pool, struct rf_str text)
{
	GString *valid = g_string_truncate(reader->valid_text, 0);
	rf_append_valid_utf8(valid, text);
	reader->bytes += (int64_t)valid->len + 1;
	return g_string_chunk_insert_len(pool, valid->str, (gssize)valid->len);
}

static struct rf_value read_cell(rf_query_result *result, int column)
{
	sqlite3_stmt *row = result->reader->statement;
	switch (sqlite3_column_type(row, column)) {
	case SQLITE_NULL:
		return rf_null("-");
	case SQLITE_INTEGER:
		return rf_count(sqlite3_column_int64(row, column));
	case SQLITE_FLOAT:
		return rf_real(sqlite3_column_double(row, column));
	default: {
		const char *bytes = (const char *)sqlite3_column_text(row, column);
		struct rf_str text = { bytes ? bytes : "", (size_t)sqlite3_column_bytes(row, column) };
		return (struct rf_value){ .type = result->reader->text_types[column],
					  .text = keep_text(result->reader, result->texts, text) };
	}
	}
}

/* A JSON object cannot have two members of one name, so a name that is taken gains a `_`. */
static void name_columns(rf_query_result *result)
{
	struct rf_query_reader *reader = result->reader;
	sqlite3_stmt *statement = reader->statement;
	g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
	result->column_count = (size_t)sqlite3_column_count(statement);
	result->columns = g_new(struct rf_query_column, result->column_count);
	reader->text_types = g_new(enum rf_type, result->column_count);
	for (size_t index = 0; index < result->column_count; index++) {
		g_autoptr(GString) name = g_string_new(sqlite3_column_name(statement, (int)index));
		bool is_caller = g_strcmp0(sqlite3_column_decltype(statement, (int)index), RF_CALLER_SQL_TYPE) == 0 ||
				 strstr(name->str, "caller");
		while (g_hash_table_contains(taken, name->str))
			g_string_append_c(name, '_');
		const char *key = keep_text(reader, reader->names, (struct rf_str){ name->str, name->len });
		g_hash_table_add(taken, (void *)key);
		reader->text_types[index] = is_caller ? RF_CALLER : RF_TEXT;
		result->columns[index] = (struct rf_query_column){ key, reader->text_types[index] };
	}
}

/* Gives each column the type of its first value that is not null. The loop runs backwards, so that value wins. */
static void type_columns(rf_query_result *result)
{
	for (size_t index = result->cells->len; index-- > 0;) {
		enum rf_type type = g_array_index(result->cells, struct rf_value, index).type;
		if (type != RF_NULL)
			result->columns[index % result->column_count].type = type;
	}
}

bool rf_query_read_on(rf_query_result *result, GError **error)
{
	struct rf_query_reader *reader = result->reader;
	g_array_set_size(result->cells, 0);
	g_string_chunk_clear(result->texts);
	result->row_count = 0;
	reader->bytes = 0;

	int status;
	while ((status = sqlite3_step(reader->statement)) == SQLITE_ROW) {
		for (size_t column = 0; column < result->column_count; column++) {
			struct rf_value value = read_cell(result, (int)column);
			g_array_append_val(result->cells, value);
			reader->bytes += (int64_t)sizeof(value);
		}
		result->row_count++;
		if (reader->bytes > reader->most_bytes || result->cells->len > MOST_CELLS)
			break;
	}
	result->has_more_rows = status == SQLITE_ROW;
	if (result->has_more_rows)
		return reader->streams || rf_fail(error,
						  "the result passes the memory budget after %s (give --csv or --json, "
						  "which need no memory for it; "
						  "or add a LIMIT, or raise --memory)",
						  rf_counted((int64_t)result->row_count, "row").text);
	return status == SQLITE_DONE ? rf_filter_check(reader->scan->filter, error) : fail_in_sql(reader->store, error);
}

static bool open_reader(const struct rf_query *query, const char *sql, struct rf_query_reader *reader, GError **error)
{
	const char *zone_name = rf_log_settings_get(query->settings, "timezone")[0];
	reader->days.zone = reader->zone = zone_name ? rf_zone_new(zone_name, error) : NULL;
	if (zone_name && !reader->zone)
		return false;
	reader->store = rf_store_open(query->store_path, RF_STORE_READ, RF_STORE_WAIT_US, error);
	rf_scan *scan = reader->scan =
		reader->store ? rf_scan_new(reader->store, query->settings, query->span, error) : NULL;
	if (!scan)
		return false;
	scan->secrets = query->secrets;
	if (query->secrets)
		query->secrets->callers_are_keys = scan->masked || scan->key_fields & RF_WITH(CALLER);
	return add_sql_objects(scan, &reader->days, error) && prepare(reader->store, sql, &reader->statement, error);
}

static void close_store(struct rf_query_reader *reader)
{
	g_clear_pointer(&reader->statement, sqlite3_finalize);
	g_clear_pointer(&reader->scan, rf_scan_free);
	g_clear_pointer(&reader->store, rf_store_free);
	g_clear_pointer(&reader->zone, rf_zone_free);
}

rf_query_result *rf_query_run(const struct rf_query *query, GError **error)
{
	const char *sql = rf_query_sql(query->text, error);
	if (!sql)
		return NULL;
	struct rf_query_reader *reader = g_new(struct rf_query_reader, 1);
	*reader = (struct rf_query_reader){
		.names = g_string_chunk_new(256),
		.valid_text = g_string_new(NULL),
		.streams = query->streams,
		.most_bytes = query->streams ? BATCH_BYTES : query->memory_bytes,
	};
	g_autoptr(rf_query_result) result = g_new(rf_query_result, 1);
	*result = (rf_query_result){
		.cells = g_array_new(false, false, sizeof(struct rf_value)),
		.texts = g_string_chunk_new(1 << 16),
		.is_named = sql != query->text,
		.reader = reader,
	};
	if (!open_reader(query, sql, reader, error))
		return NULL;
	result->orphans = rf_inventory_orphans(reader->scan->inventory);
	name_columns(result);
	if (!rf_query_read_on(result, error))
		return NULL;
	type_columns(result);
	if (!result->has_more_rows)
		close_store(reader);
	return g_steal_pointer(&result);
}

void rf_query_result_free(rf_query_result *result)
{
	if (!result)
		return;
	close_store(result->reader);
	g_string_chunk_free(result->reader->names);
	g_string_free(result->reader->valid_text, true);
	g_free(result->reader->text_types);
	g_free(result->reader);
	g_free(result->columns);
	g_array_unref(result->cells);
	g_string_chunk_free(result->texts);
	g_free(result);
}
