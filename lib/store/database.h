/* The store's SQLite connection, its prepared statements (queries/store) and its errors. Only lib/store uses this. */
#pragma once

#include "store/store.h"

#include <sqlite3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

sqlite3 *rf_store_connection(const rf_store *store);

/* Both set `error` and return false. rf_store_fail() explains the connection's last error. */
bool rf_store_fail(const rf_store *store, GError **error);
bool rf_store_damaged(const rf_store *store, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);

bool rf_store_execute(rf_store *store, const char *sql, GError **error);
/* Begins a transaction that holds the exclusive lock until the commit. */
bool rf_store_begin(rf_store *store, GError **error);
/* Has the system begin to write the changes so far to the disk, so that the commit waits for less. */
void rf_store_start_flush(rf_store *store);
bool rf_store_commit(rf_store *store, GError **error);
/* After a failure, removes the file if this connection made it and it holds no request. Then only free the store. */
void rf_store_remove_if_unused(rf_store *store);

/* Returns queries/store/NAME.sql, prepared and ready to be bound. The store owns it. */
sqlite3_stmt *rf_store_statement(rf_store *store, const char *name, GError **error);
/* Runs a statement that gives no rows. */
bool rf_store_run(rf_store *store, sqlite3_stmt *statement, GError **error);
/* Binds `numbers` to the named statement, which gives no rows, and runs it. */
bool rf_store_run_with(rf_store *store, const char *name, const int64_t *numbers, size_t count, GError **error);
bool rf_store_each_row(rf_store *store, const char *name,
		       bool (*read_row)(rf_store *store, sqlite3_stmt *row, void *context, GError **error),
		       void *context, GError **error);

/* SQLite does not notice a changed byte inside a row, so each row has a checksum. */
int64_t rf_checksum_text(const char *text); /* 0 for NULL */
int64_t rf_checksum_numbers(const int64_t *numbers, size_t count);
