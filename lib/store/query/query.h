/* Read-only SQL over a store: the `requests` table, the views of queries/views.sql, and queries/named. */
#pragma once

#include "base/calendar.h"
#include "result/tree.h"
#include "secret/secret.h"
#include "store/inventory.h"

struct rf_query {
	const char *store_path;
	const char *text; /* one statement, or the name of a query */
	const rf_log_settings *settings;
	struct rf_span span; /* of `requests` */
	int64_t memory_bytes; /* the most that the rows may take */
	struct rf_holdings *orphans; /* set to the requests that damage keeps out of the rows */
	rf_secrets *secrets; /* optional: it learns the secrets that the rows may hold */
};

/* Adds the table `rows` to `result`. */
bool rf_query_run(const struct rf_query *query, rf_node *result, GError **error);
