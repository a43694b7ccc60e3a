/* Declares the two commands that change a store, `ingest` and `prune`, which return what they did as plain data. */
#pragma once

#include "input/input.h"
#include "store/ingest.h"

struct rf_store_change {
	const char *path;
	int64_t wait_us; /* for another program that is using the store */
};

typedef struct rf_store_report {
	const char *path; /* borrowed */
	rf_input *input; /* with no trace: the logs that were new or had grown, and the warnings */
	struct rf_stored_totals held; /* what the store holds after the change */
	int64_t size_bytes; /* of the store after the change; RF_ABSENT if unknown */
	int64_t dropped; /* requests that the change removed from the store */

	/* Only after an ingest. */
	rf_ingested *ingested;
	struct rf_stored_totals read; /* the requests of `input` */
	int64_t added, reread_logs;
} rf_store_report;

/* Adds the request's logs to the store, which is made if there is none. */
rf_store_report *rf_input_ingest(const struct rf_input_request *request, struct rf_store_change change, GError **error);
/* Drops the requests that arrived before `before_us`. */
rf_store_report *rf_input_prune(struct rf_store_change change, int64_t before_us, GError **error);
void rf_store_report_free(rf_store_report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_store_report, rf_store_report_free)
