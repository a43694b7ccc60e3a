/* Which part of a request the gateway reads for the caller, the tier and each other role that the policy counts by. */
#pragma once

#include "gateway/export/exporter.h"

/* Sets `key`, `tier_attribute` and `role_attributes`. It fails where the gateway would count by another key. */
bool rf_export_choose_keys(struct rf_export *export, GError **error);
/* Whether the gateway can put callers on tiers by the key that was chosen. */
bool rf_export_lists_callers(const struct rf_export *export);
/* The field that the settings name for a role; NULL if they name none. */
const char *rf_field_of_role(const rf_log_settings *settings, const char *role);
