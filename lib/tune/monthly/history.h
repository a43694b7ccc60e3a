/*
 * The months up to a report's last. Each is what a store saved of it or, where the input has more of its requests
 * than that, is worked out under the policy under review, from the input opened again for that month alone.
 */
#pragma once

#include "secret/secret.h"
#include "tune/monthly/month.h"

struct rf_history_request {
	const struct rf_input_request *input; /* as the study's was opened */
	bool is_month; /* its span is a calendar month, so the months before it are looked for too */
	bool replaces; /* a month that is reported on may take the place of one saved under another policy */
};

typedef struct rf_history {
	GPtrArray *months; /* rf_month, oldest first */
	GPtrArray *unsaved; /* those of them that the store lacks, if there is one */
	GPtrArray *kept; /* a sentence for each month that stays as it was saved, under another policy */
	char *conflict; /* if set, a month cannot be saved, for this reason */
	const char *store_path; /* NULL for logs */
	int64_t first_stored_us;
	GPtrArray *omissions; /* a sentence for each reason why months are left out */
	const rf_month *reported_month; /* the month that holds the whole study; else NULL */
	bool is_pruned; /* that month is as saved, with more requests than the study has */
} rf_history;

rf_history *rf_history_new(const rf_analysis *analysis, const struct rf_history_request *request, GError **error);
void rf_history_free(rf_history *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_history, rf_history_free)

/* Fails, and saves nothing, if a month has requests to add but was saved under another policy. */
bool rf_history_save(const rf_history *history, GError **error);
/* Lists the callers of the policies that a store has saved. */
bool rf_history_list_callers(const char *store_path, rf_secrets *secrets, GError **error);
/* The month just before the one at `index`; NULL if it is not known. */
const rf_month *rf_history_before(const rf_history *history, guint index);
