/* Writes and reads the store's rows of monthly summaries, each with a checksum. */
#include "store/months.h"

#include "store/database.h"

static int64_t checksum_month(const char *month, const char *summary, const char *policy)
{
	int64_t parts[] = { rf_checksum_text(month), rf_checksum_text(summary), rf_checksum_text(policy) };
	return rf_checksum_numbers(parts, G_N_ELEMENTS(parts));
}

bool rf_store_save_month(rf_store *store, const char *month, const char *summary, const char *policy, GError **error)
{
	sqlite3_stmt *put = rf_store_statement(store, "put-month", error);
	if (!put)
		return false;
	sqlite3_bind_text(put, 1, month, -1, SQLITE_TRANSIENT);
	sqlite3_bind_text(put, 2, summary, -1, SQLITE_TRANSIENT);
	sqlite3_bind_text(put, 3, policy, -1, SQLITE_TRANSIENT);
	sqlite3_bind_int64(put, 4, checksum_month(month, summary, policy));
	return rf_store_run(store, put, error);
}

static void month_free(void *data)
{
	struct rf_saved_month *saved = data;
	g_free(saved->month);
	g_free(saved->summary);
	g_free(saved->policy);
	g_free(saved);
}

static bool read_month(rf_store *store, sqlite3_stmt *row, void *months, GError **error)
{
	struct rf_saved_month *saved = g_new(struct rf_saved_month, 1);
	saved->month = g_strdup((const char *)sqlite3_column_text(row, 0));
	saved->summary = g_strdup((const char *)sqlite3_column_text(row, 1));
	saved->policy = g_strdup((const char *)sqlite3_column_text(row, 2));
	g_ptr_array_add(months, saved);
	return sqlite3_column_int64(row, 3) == checksum_month(saved->month, saved->summary, saved->policy) ||
	       rf_store_damaged(store, error, "a month's summary does not match its checksum");
}

GPtrArray *rf_store_months(rf_store *store, GError **error)
{
	g_autoptr(GPtrArray) months = g_ptr_array_new_with_free_func(month_free);
	return rf_store_each_row(store, "list-months", read_month, months, error) ? g_steal_pointer(&months) : NULL;
}
