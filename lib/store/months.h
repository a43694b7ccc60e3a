/* A store keeps what each monthly report found, even after the month's requests are pruned. */
#pragma once

#include "store/store.h"

struct rf_saved_month {
	char *month; /* 2026-11 */
	char *summary; /* JSON, whose shape is the report's */
	char *policy; /* the policy file's text; NULL if the report had none */
};

/* Replaces what was saved for that month, and commits at once. */
bool rf_store_save_month(rf_store *store, const char *month, const char *summary, const char *policy, GError **error);
/* Returns every struct rf_saved_month, oldest first. */
GPtrArray *rf_store_months(rf_store *store, GError **error);
