/* The steps of an export. */
#pragma once

#include "gateway/export/exporter.h"

/* Sets `policy`, a copy with the real names, and `logged_tiers`. */
bool rf_export_find_callers(struct rf_export *export, GError **error);
/* Once the plans are made: fails if the gateway would not find a caller that needs a plan of its own. */
bool rf_export_check_callers(struct rf_export *export, GError **error);
/* Lists each bearer token in the forms in which requests carry it. */
void rf_export_add_token_forms(struct rf_export *export);

/* Sets `key`, `tier_attribute` and `role_attributes`. It fails where the gateway would count by another key. */
bool rf_export_choose_keys(struct rf_export *export, GError **error);
/* Whether the gateway can put callers on tiers by the key that was chosen. */
bool rf_export_lists_callers(const struct rf_export *export);
/* The field that the settings name for a role; NULL if they name none. */
const char *rf_field_of_role(const rf_log_settings *settings, const char *role);

bool rf_name_matches(const char *regex, const char *text);
/*
 * The one source behind a role's NAME, which may be alternatives (`a|b`) or joined (`a+b`); else NULL. The address
 * needs no mention after a key, since it stands in for a missing key anyway.
 */
const char *rf_attribute_of_field(const struct rf_export *export, const char *field);

/* Fills `plans` and `limits`. */
void rf_export_group_callers(struct rf_export *export);

void rf_export_adapt(struct rf_export *export);
rf_policy *rf_export_as_run(const struct rf_export *export, GError **error);
