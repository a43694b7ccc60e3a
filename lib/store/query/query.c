/*
 * Runs one SQL statement over a store. It adds the `requests` table, the views and the time functions to the
 * connection, refuses anything but reading, and collects the rows.
 */
#include "store/query/query.h"

#include "base/embedded.h"
#include "store/database.h"
#include "store/query/named_queries.h"
#include "store/query/requests_table.h"

#define MOST_CELLS (G_MAXUINT / 2)

/* A result that is being filled, and the memory that it takes so far. */
struct result_builder {
	rf_query_result *result;
	int64_t bytes;
};

/* The state of local_time() and local_day(). Nearby rows mostly share a day, so the last day is kept. */
struct day_cache {
	const rf_zone *zone;
	struct rf_span day;
	struct rf_words day_words;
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

static const char *keep_text(struct result_builder *builder, struct rf_str text)
{
	g_autoptr(GString) valid = g_string_new(NULL);
	rf_append_valid_utf8(valid, text);
	builder->bytes += (int64_t)valid->len + 1;
	return g_string_chunk_insert_len(builder->result->texts, valid->str, (gssize)valid->len);
}

static struct rf_value read_cell(struct result_builder *builder, sqlite3_stmt *row, int column, enum rf_type text_type)
{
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
		return (struct rf_value){ .type = text_type, .text = keep_text(builder, text) };
	}
	}
}

/* A JSON object cannot have two members of one name, so a name that is taken gains a `_`. */
static void name_columns(struct result_builder *builder, sqlite3_stmt *statement)
{
	rf_query_result *result = builder->result;
	g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
	result->column_count = (size_t)sqlite3_column_count(statement);
	result->columns = g_new(struct rf_query_column, result->column_count);
	for (size_t index = 0; index < result->column_count; index++) {
		g_autoptr(GString) name = g_string_new(sqlite3_column_name(statement, (int)index));
		bool is_caller = g_strcmp0(sqlite3_column_decltype(statement, (int)index), RF_CALLER_SQL_TYPE) == 0 ||
				 strstr(name->str, "caller");
		while (g_hash_table_contains(taken, name->str))
			g_string_append_c(name, '_');
		const char *key = keep_text(builder, (struct rf_str){ name->str, name->len });
		g_hash_table_add(taken, (void *)key);
		result->columns[index] = (struct rf_query_column){ key, is_caller ? RF_CALLER : RF_TEXT };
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

static bool read_rows(const struct rf_query *query, const rf_store *store, const char *sql, rf_query_result *result,
		      GError **error)
{
	g_autoptr(sqlite3_stmt) statement = NULL;
	if (!prepare(store, sql, &statement, error))
		return false;
	struct result_builder builder = { result };
	name_columns(&builder, statement);

	int status;
	for (; (status = sqlite3_step(statement)) == SQLITE_ROW; result->row_count++) {
		for (size_t column = 0; column < result->column_count; column++) {
			struct rf_value value =
				read_cell(&builder, statement, (int)column, result->columns[column].type);
			g_array_append_val(result->cells, value);
			builder.bytes += (int64_t)sizeof(value);
		}
		if (builder.bytes > query->memory_bytes || result->cells->len > MOST_CELLS)
			return rf_fail(error,
				       "the result passes the memory budget after %s (add a LIMIT, narrow it with "
				       "--since and --until, or raise --memory)",
				       rf_counted((int64_t)result->row_count + 1, "row").text);
	}
	if (status != SQLITE_DONE)
		return fail_in_sql(store, error);
	type_columns(result);
	return true;
}

rf_query_result *rf_query_run(const struct rf_query *query, GError **error)
{
	const char *sql = rf_query_sql(query->text, error),
		   *zone_name = rf_log_settings_get(query->settings, "timezone")[0];
	g_autoptr(rf_zone) zone = sql && zone_name ? rf_zone_new(zone_name, error) : NULL;
	if (!sql || (zone_name && !zone))
		return NULL;
	g_autoptr(rf_store) store = rf_store_open(query->store_path, RF_STORE_READ, RF_STORE_WAIT_US, error);
	g_autoptr(rf_scan) scan = store ? rf_scan_new(store, query->settings, query->span, error) : NULL;
	if (!scan)
		return NULL;
	scan->secrets = query->secrets;
	if (query->secrets)
		query->secrets->callers_are_keys = scan->masked || scan->key_fields & RF_WITH(CALLER);

	g_autoptr(rf_query_result) result = g_new(rf_query_result, 1);
	*result = (rf_query_result){
		.cells = g_array_new(false, false, sizeof(struct rf_value)),
		.texts = g_string_chunk_new(1 << 16),
		.is_named = sql != query->text,
		.orphans = rf_inventory_orphans(scan->inventory),
	};
	struct day_cache days = { .zone = zone };
	bool done = add_sql_objects(scan, &days, error) && read_rows(query, store, sql, result, error) &&
		    rf_filter_check(scan->filter, error);
	return done ? g_steal_pointer(&result) : NULL;
}

void rf_query_result_free(rf_query_result *result)
{
	if (!result)
		return;
	g_free(result->columns);
	g_array_unref(result->cells);
	g_string_chunk_free(result->texts);
	g_free(result);
}
