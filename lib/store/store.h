/* A store is one SQLite file that holds requests, the sources that they came from, and each month's summary. */
#pragma once

#include "base/units.h"

#define RF_STORE_WAIT_US RF_MINUTE_US /* how long to wait for another program, unless the user says */

typedef struct rf_store rf_store;

enum rf_store_access {
	RF_STORE_READ, /* sees one state of the store, and keeps writers waiting, until it is freed */
	RF_STORE_WRITE,
	RF_STORE_CREATE, /* to write, making the file if there is none */
};

/* Whether `path` is an SQLite file, and so no log. It reads nothing from a pipe. */
bool rf_is_store(const char *path);

rf_store *rf_store_open(const char *path, enum rf_store_access access, int64_t wait_us, GError **error);
/* Undoes whatever was not committed. */
void rf_store_free(rf_store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_store, rf_store_free)

const char *rf_store_path(const rf_store *store);

/* A number of stored requests, and their first and last arrival. */
struct rf_stored_totals {
	int64_t requests, first_us, last_us; /* with no request, the times mean nothing */
};

bool rf_store_totals(rf_store *store, struct rf_stored_totals *holdings, GError **error);
