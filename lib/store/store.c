/* Opens, creates, migrates and locks a store's SQLite file, runs its statements, and explains SQLite's errors. */
#include "base/embedded.h"
#include "store/database.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#define APPLICATION_ID 0x52464954

struct rf_store {
	char *path;
	sqlite3 *connection;
	enum rf_store_access access;
	bool is_new; /* there was no file before this connection */
	int64_t wait_us;
	int flushed_file; /* the store's, or -1. Closing it drops the locks, so it outlives the connection */
	GHashTable *statements; /* by name */
};

/* What a database's header and schema say it is. */
struct identity {
	int64_t application_id, schema, table_count;
};

bool rf_is_store(const char *path)
{
	static const char magic[] = "SQLite format 3";
	FILE *file = strcmp(path, "-") != 0 && g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
	if (!file)
		return false;
	char head[sizeof(magic)];
	bool matches = fread(head, sizeof(head), 1, file) == 1 && memcmp(head, magic, sizeof(magic)) == 0;
	fclose(file);
	return matches;
}

const char *rf_store_path(const rf_store *store)
{
	return store->path;
}

sqlite3 *rf_store_connection(const rf_store *store)
{
	return store->connection;
}

bool rf_store_damaged(const rf_store *store, GError **error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *cause = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return rf_fail_at(error, store->path, 0,
			  "the store is damaged: %s (restore it from a backup, or ingest the logs into a new store)",
			  cause);
}

static bool fail_as_foreign(const rf_store *store, GError **error)
{
	return rf_fail_at(error, store->path, 0, "not a ratefit store (`ratefit ingest LOGS --db NEW.db` makes one)");
}

bool rf_store_fail(const rf_store *store, GError **error)
{
	const char *path = store->path, *message = sqlite3_errmsg(store->connection);
	int system_error = sqlite3_system_errno(store->connection);
	const char *cause = system_error ? g_strerror(system_error) : message;
	switch (sqlite3_errcode(store->connection)) {
	case SQLITE_BUSY:
		return rf_fail_at(error, path, 0,
				  "the store is locked: another program was still using it after %s (try again when "
				  "that has finished)",
				  rf_duration_words(store->wait_us).text);
	case SQLITE_FULL:
		return rf_fail_at(error, path, 0,
				  "the disk is full, so the unfinished change was undone (free some space and run this "
				  "again)");
	case SQLITE_IOERR:
		return rf_fail_at(error, path, 0,
				  "cannot read or write the store: %s; any unfinished change was undone (check the "
				  "disk, its free space and any quota)",
				  cause);
	case SQLITE_CANTOPEN:
		return rf_fail_at(error, path, 0, "cannot open the store: %s (check the path and its permissions)",
				  cause);
	case SQLITE_READONLY:
		return rf_fail_at(error, path, 0,
				  "cannot write to the store (check its permissions, and its folder's)");
	case SQLITE_NOTADB:
		return fail_as_foreign(store, error);
	case SQLITE_NOMEM:
		return rf_fail_at(error, path, 0, "%s", message);
	default:
		/* Our own statements are right, so it is the tables that are wrong. */
		return rf_store_damaged(store, error, "%s", message);
	}
}

bool rf_store_execute(rf_store *store, const char *sql, GError **error)
{
	return sqlite3_exec(store->connection, sql, NULL, NULL, NULL) == SQLITE_OK || rf_store_fail(store, error);
}

void rf_store_start_flush(rf_store *store)
{
	if (store->flushed_file < 0)
		store->flushed_file = open(sqlite3_db_filename(store->connection, "main"), O_RDONLY | O_CLOEXEC);
	if (store->flushed_file >= 0)
		sync_file_range(store->flushed_file, 0, 0, SYNC_FILE_RANGE_WRITE);
}

bool rf_store_commit(rf_store *store, GError **error)
{
	return rf_store_execute(store, "COMMIT", error);
}

sqlite3_stmt *rf_store_statement(rf_store *store, const char *name, GError **error)
{
	sqlite3_stmt *statement = g_hash_table_lookup(store->statements, name);
	if (statement)
		return statement;
	g_autofree char *path = g_strdup_printf("queries/store/%s.sql", name);
	if (sqlite3_prepare_v2(store->connection, rf_embedded(path), -1, &statement, NULL) != SQLITE_OK) {
		rf_store_fail(store, error);
		return NULL;
	}
	g_hash_table_insert(store->statements, g_strdup(name), statement);
	return statement;
}

bool rf_store_run(rf_store *store, sqlite3_stmt *statement, GError **error)
{
	bool done = sqlite3_step(statement) == SQLITE_DONE || rf_store_fail(store, error);
	sqlite3_reset(statement);
	return done;
}

bool rf_store_run_with(rf_store *store, const char *name, const int64_t *numbers, size_t count, GError **error)
{
	sqlite3_stmt *statement = rf_store_statement(store, name, error);
	if (!statement)
		return false;
	for (size_t index = 0; index < count; index++)
		sqlite3_bind_int64(statement, (int)index + 1, numbers[index]);
	return rf_store_run(store, statement, error);
}

bool rf_store_each_row(rf_store *store, const char *name,
		       bool (*read_row)(rf_store *store, sqlite3_stmt *row, void *context, GError **error),
		       void *context, GError **error)
{
	sqlite3_stmt *statement = rf_store_statement(store, name, error);
	if (!statement)
		return false;
	int status;
	do
		status = sqlite3_step(statement);
	while (status == SQLITE_ROW && read_row(store, statement, context, error));
	if (status != SQLITE_ROW && status != SQLITE_DONE)
		rf_store_fail(store, error);
	sqlite3_reset(statement);
	return status == SQLITE_DONE;
}

int64_t rf_checksum_text(const char *text)
{
	return text ? (int64_t)XXH3_64bits(text, strlen(text)) : 0;
}

int64_t rf_checksum_numbers(const int64_t *numbers, size_t count)
{
	uint64_t checksum = 0;
	for (size_t index = 0; index < count; index++) {
		int64_t little_endian = GINT64_TO_LE(numbers[index]);
		checksum = XXH3_64bits_withSeed(&little_endian, sizeof(little_endian), checksum);
	}
	return (int64_t)checksum;
}

static bool read_identity(rf_store *store G_GNUC_UNUSED, sqlite3_stmt *row, void *identity,
			  GError **error G_GNUC_UNUSED)
{
	*(struct identity *)identity = (struct identity){ sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
							  sqlite3_column_int64(row, 2) };
	return true;
}

/* Returns the SQL that upgrades the previous schema to `schema`, or NULL past the newest. */
static const char *migration_to(int64_t schema)
{
	g_autofree char *path = g_strdup_printf("queries/migrations/%03" G_GINT64_FORMAT ".sql", schema);
	return rf_embedded(path);
}

/* Sets `schema`, which is 0 for a blank database that may become a store. Fails if this build cannot use the file. */
static bool find_schema(rf_store *store, int64_t *schema, GError **error)
{
	struct identity found = { 0 };
	if (!rf_store_each_row(store, "identify", read_identity, &found, error))
		return false;
	*schema = found.schema;
	if (store->access == RF_STORE_CREATE && found.application_id == 0 && found.schema == 0 &&
	    found.table_count == 0)
		return true;
	if (found.application_id != APPLICATION_ID || found.schema < 1)
		return fail_as_foreign(store, error);
	return migration_to(found.schema) || rf_fail_at(error, store->path, 0,
							"the store has schema version %" G_GINT64_FORMAT
							", which is newer than this ratefit knows (upgrade ratefit)",
							found.schema);
}

static bool lock(rf_store *store, GError **error)
{
	/* Waiting for readers here, once, spares a long write from waiting for them again at each page. */
	return rf_store_execute(store, "BEGIN EXCLUSIVE", error);
}

static bool migrate(rf_store *store, GError **error)
{
	int64_t schema;
	if (!find_schema(store, &schema, error))
		return false;
	if (!migration_to(schema + 1))
		return true;
	if (schema == 0 && !rf_store_execute(store, rf_embedded("queries/store/create.sql"), error))
		return false;
	/* Another writer may have migrated the store meanwhile. */
	if (!lock(store, error) || !find_schema(store, &schema, error))
		return false;
	while (migration_to(++schema)) {
		g_autofree char *mark = g_strdup_printf("PRAGMA user_version = %" G_GINT64_FORMAT, schema);
		if (!rf_store_execute(store, migration_to(schema), error) || !rf_store_execute(store, mark, error))
			return false;
	}
	return rf_store_commit(store, error);
}

static void finalize(void *statement)
{
	sqlite3_finalize(statement);
}

static bool connect(rf_store *store, GError **error)
{
	/* A name such as ":memory:" or "file:x" would mean something else to SQLite. */
	g_autofree char *file =
		g_path_is_absolute(store->path) ? g_strdup(store->path) : g_strconcat("./", store->path, NULL);
	/* Even a reader opens the file for writing if it can, since it must roll back what a killed writer left. */
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX |
		    (store->access == RF_STORE_CREATE ? SQLITE_OPEN_CREATE : 0);
	store->is_new = !g_file_test(file, G_FILE_TEST_EXISTS);
	/* A store may hold API keys, and SQLite would make it readable by all. The journal takes the store's mode. */
	int made = store->is_new && store->access == RF_STORE_CREATE ? open(file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)
								     : -1;
	if (made >= 0)
		close(made);
	if (sqlite3_open_v2(file, &store->connection, flags, NULL) != SQLITE_OK)
		return rf_store_fail(store, error);
	sqlite3_busy_timeout(store->connection, (int)MIN(store->wait_us / RF_MS_US, G_MAXINT));
	sqlite3_db_config(store->connection, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(store->connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	return true;
}

static void disconnect(rf_store *store)
{
	g_hash_table_remove_all(store->statements);
	sqlite3_close(g_steal_pointer(&store->connection));
	if (store->flushed_file >= 0)
		close(store->flushed_file);
	store->flushed_file = -1;
}

static bool was_removed(const rf_store *store)
{
	int moved = 0;
	sqlite3_file_control(store->connection, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
	return moved;
}

bool rf_store_begin(rf_store *store, GError **error)
{
	bool locked = lock(store, error);
	if (store->access != RF_STORE_CREATE || !was_removed(store))
		return locked;
	/* The writer that this one waited for has failed and removed the file. */
	g_clear_error(error);
	disconnect(store);
	return connect(store, error) && migrate(store, error) && rf_store_begin(store, error);
}

static bool read_holdings(rf_store *store G_GNUC_UNUSED, sqlite3_stmt *row, void *holdings,
			  GError **error G_GNUC_UNUSED)
{
	*(struct rf_stored_totals *)holdings =
		(struct rf_stored_totals){ sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
					   sqlite3_column_int64(row, 2) };
	return true;
}

bool rf_store_totals(rf_store *store, struct rf_stored_totals *holdings, GError **error)
{
	return rf_store_each_row(store, "holdings", read_holdings, holdings, error);
}

static bool is_blank(rf_store *store)
{
	int64_t schema;
	struct rf_stored_totals held = { 0 };
	return find_schema(store, &schema, NULL) &&
	       (schema == 0 || (rf_store_totals(store, &held, NULL) && held.requests == 0));
}

void rf_store_remove_if_unused(rf_store *store)
{
	if (!store->is_new)
		return;
	rf_store_execute(store, "ROLLBACK", NULL);
	/* Another writer may be filling the store. The lock must need no journal file, since the disk may be full. */
	sqlite3_busy_timeout(store->connection, 0);
	rf_store_execute(store, "PRAGMA journal_mode = MEMORY", NULL);
	if (lock(store, NULL) && is_blank(store) && !was_removed(store))
		unlink(sqlite3_db_filename(store->connection, "main"));
}

rf_store *rf_store_open(const char *path, enum rf_store_access access, int64_t wait_us, GError **error)
{
	g_autoptr(rf_store) store = g_new0(rf_store, 1);
	store->path = g_strdup(path);
	store->access = access;
	store->wait_us = wait_us;
	store->flushed_file = -1;
	store->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize);
	if (!connect(store, error))
		return NULL;
	if (!migrate(store, error)) {
		rf_store_remove_if_unused(store);
		return NULL;
	}
	if (access == RF_STORE_READ && !rf_store_execute(store, "BEGIN", error))
		return NULL;
	return g_steal_pointer(&store);
}

void rf_store_free(rf_store *store)
{
	if (!store)
		return;
	disconnect(store);
	g_hash_table_unref(store->statements);
	g_free(store->path);
	g_free(store);
}
