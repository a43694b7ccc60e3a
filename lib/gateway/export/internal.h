/* Declares the steps of an export, which rf_export() runs on a struct rf_export, and the helpers that they share. */
#pragma once

#include "gateway/export/exporter.h"

/* The config owns it. */
struct rf_export *rf_export_new(const struct rf_gateway *gateway, const struct rf_export_request *request,
				rf_config *config);
/* Runs every step before the writing. */
bool rf_export_prepare(struct rf_export *export, GError **error);
/* Fails if every limit is left out, since a configuration that limits nothing must not pass for the policy's. */
bool rf_export_check_has_limits(const struct rf_export *export, GError **error);

/* Sets `policy`, a copy with the callers' real names, and `logged_tiers`. */
bool rf_export_find_callers(struct rf_export *export, GError **error);
bool rf_policy_assigns_tiers(const rf_policy *policy);
bool rf_export_takes_logged_tiers(const struct rf_export *export);
/* Once the groups are made, fails if the gateway could not recognize a caller that is outside the default group. */
bool rf_export_check_callers(struct rf_export *export, GError **error);
/* Lists each bearer token both with and without `Bearer `, where requests may carry either form. */
void rf_export_add_token_forms(struct rf_export *export);

/* Sets `key`, `tier_attribute` and `role_attributes`. It fails where the gateway would count by another key. */
bool rf_export_choose_keys(struct rf_export *export, GError **error);
/* The attribute that the last --key gives for a role; NULL if none does. */
const char *rf_given_attribute(const struct rf_export *export, const char *role);
/* The field that named the callers that the policy was fitted to: "" if they were addresses; NULL if unknown. */
const char *rf_fitted_caller_field(const struct rf_export *export);
bool rf_any_limit(const rf_policy *policy, bool (*test)(const rf_limit *limit, const char *role), const char *role);
/* Whether the gateway can count by the attribute. */
bool rf_export_can_read(const struct rf_export *export, const char *attribute);
/* Whether the gateway can put callers on tiers by the key that was chosen. */
bool rf_export_lists_callers(const struct rf_export *export);
/* The log's field that the settings name for a role, such as "caller" or "tier"; NULL if they name none. */
const char *rf_field_of_role(const rf_log_settings *settings, const char *role);

bool rf_name_matches(const char *regex, const char *text);
/*
 * The attribute that a log's field records; NULL if that is unknown, or is more than one. `field` may list alternatives
 * (`a|b`) or be joined (`a+b`). An address as a later alternative is ignored, since it stands in for a missing key
 * anyway.
 */
const char *rf_attribute_of_field(const struct rf_export *export, const char *field);

/* Fills `groups` and `limits`. */
void rf_export_group_callers(struct rf_export *export);

/* Cuts each limit down to what the gateway can do, and notes what that changes. */
void rf_export_adapt(struct rf_export *export);
/* The policy that the gateway will really enforce. The caller owns it. */
rf_policy *rf_export_as_run(const struct rf_export *export, GError **error);
