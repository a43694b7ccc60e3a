/* Runs read-only SQL over a store: the `requests` table, the views of queries/views.sql, and the named queries. */
#pragma once

#include "base/calendar.h"
#include "base/value.h"
#include "secret/secret.h"
#include "store/inventory.h"

struct rf_query {
	const char *store_path;
	const char *text; /* one SQL statement, or the name of a query */
	const rf_log_settings *settings;
	struct rf_span span; /* the `requests` table shows only this time */
	int64_t memory_bytes; /* the most that the rows may take */
	bool streams; /* rows past the first batch are left for rf_query_read_on() */
	rf_secrets *secrets; /* optional: the secrets that the rows may hold are added to it */
};

struct rf_query_column {
	const char *name; /* unique within the result */
	enum rf_type type; /* of the first batch's first value that is not null; else RF_TEXT or RF_CALLER */
};

typedef struct rf_query_result {
	struct rf_query_column *columns;
	size_t column_count, row_count; /* the rows of this batch */
	bool has_more_rows;
	GArray *cells; /* struct rf_value, row after row */
	GStringChunk *texts; /* owns the cells' text */
	bool is_named; /* the query was a named one, not the user's own SQL */
	struct rf_stored_totals orphans; /* requests that the query could not see, because their log's record is lost */
	struct rf_query_reader *reader;
} rf_query_result;

rf_query_result *rf_query_run(const struct rf_query *query, GError **error);
/* Replaces the rows with the next batch, which may be empty. */
bool rf_query_read_on(rf_query_result *result, GError **error);
void rf_query_result_free(rf_query_result *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_query_result, rf_query_result_free)

static inline struct rf_value rf_query_cell(const rf_query_result *result, size_t row, size_t column)
{
	return g_array_index(result->cells, struct rf_value, row * result->column_count + column);
}
