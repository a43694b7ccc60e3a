/*
 * Runs the duckdb program on one open file, and streams the rows of a query as lines. The file is its standard input,
 * so no file's name enters the SQL. It can open nothing else, loads no extension and skips the user's ~/.duckdbrc.
 */
#pragma once

#include "log/stream/stream.h"

#define RF_DUCKDB_FILE "'/dev/stdin'" /* the file, in SQL */

/* Set the first three members, and zero the rest. */
struct rf_duckdb {
	struct rf_raw_file *raw_file; /* gets the problem, if duckdb is missing or fails */
	int fd;
	int64_t memory_bytes;

	GPid child; /* 0 if no query runs */
	int rows_fd, messages_fd;
};

/* Stops any query that runs. The new one must give one column of JSON. */
void rf_duckdb_start(struct rf_duckdb *duckdb, const char *query);
/* Returns fewer than `bytes` only at the end. */
size_t rf_duckdb_read(struct rf_duckdb *duckdb, char *into, size_t bytes);
void rf_duckdb_stop(struct rf_duckdb *duckdb);

/* Appends text as an SQL string. */
void rf_duckdb_append_text(GString *sql, const char *text);
