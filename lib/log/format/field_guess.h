/* What the name and the values of a field suggest that it is. */
#pragma once

#include "log/format/mapping.h"

/* Adds to `rule` the fields that have a usual name for the role. */
void rf_guess_fields(struct rf_field_rule *rule, enum rf_role role, const struct rf_field_samples *samples);
/* Adds the usual key headers alone. */
void rf_map_key_headers(struct rf_field_rule *rule, const struct rf_field_samples *samples);
/* Skips a field that the rule has, or has no room for. */
void rf_field_rule_add(struct rf_field_rule *rule, struct rf_term term);

/* RF_UNIT_UNKNOWN unless the name or the values tell. */
enum rf_unit rf_duration_unit(const struct rf_field_sample *field);
enum rf_edge rf_stamp_edge(const struct rf_field_sample *field);
enum rf_caller_kind rf_caller_kind_of(const struct rf_field_sample *field);
/* Whether some role is known by this name. */
bool rf_has_known_name(const struct rf_field_sample *field);
bool rf_holds_secrets(const struct rf_field_sample *field);

bool rf_looks_like_number(struct rf_str value);
bool rf_looks_like_count(struct rf_str value);
/* 0.057: how nginx writes seconds. */
bool rf_looks_like_nginx_seconds(struct rf_str value);
bool rf_looks_like_addresses(struct rf_str value);
