/* The SQLite virtual table `requests`, which shows a store's encoded blocks as one row for each request. */
#pragma once

#include "store/scan.h"

#include <sqlite3.h>

/* The type of `caller`. SQLite reports it for a result's column too, through any alias or view. */
#define RF_CALLER_SQL_TYPE "CALLER TEXT"

/* The scan must outlive the statements that use the table. Returns SQLite's status. */
int rf_requests_table_add(sqlite3 *connection, rf_scan *scan);
