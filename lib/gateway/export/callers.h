/* Who is on which tier, under the names that requests carry, and the checks that no caller loses its tier. */
#pragma once

#include "gateway/export/exporter.h"

/* Sets `policy`, a copy with the real names, and `logged_tiers`. */
bool rf_export_find_callers(struct rf_export *export, GError **error);
/* Once the plans are made: fails if the gateway would not find a caller that needs a plan of its own. */
bool rf_export_check_callers(struct rf_export *export, GError **error);
/* Lists each bearer token in the forms in which requests carry it. */
void rf_export_add_token_forms(struct rf_export *export);
