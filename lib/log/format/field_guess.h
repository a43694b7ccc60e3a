/* Guesses what a log field means (its role, such as time or caller, and its unit) from its name and values. */
#pragma once

#include "log/format/mapping.h"

/* Adds to `rule` the fields in `places` (enum rf_field_place) whose names are known for the role. */
void rf_guess_fields(struct rf_field_rule *rule, enum rf_role role, const struct rf_field_samples *samples,
		     unsigned places);
/* Adds only the known API key headers, such as X-Api-Key. */
void rf_map_key_headers(struct rf_field_rule *rule, const struct rf_field_samples *samples);
/* Adds a term, unless the rule has its field already or is full. */
void rf_field_rule_add(struct rf_field_rule *rule, struct rf_term term);

/* RF_UNIT_UNKNOWN unless the name or the values tell. */
enum rf_unit rf_duration_unit(const struct rf_field_sample *field);
enum rf_edge rf_stamp_edge(const struct rf_field_sample *field);
enum rf_caller_kind rf_caller_kind_of(const struct rf_field_sample *field);
/* Whether the field's name is known for any role. */
bool rf_has_known_name(const struct rf_field_sample *field);
bool rf_holds_secrets(const struct rf_field_sample *field);

bool rf_looks_like_number(struct rf_str value);
bool rf_looks_like_count(struct rf_str value);
/* Whether the value has three decimals, as nginx writes seconds: 0.057. */
bool rf_looks_like_nginx_seconds(struct rf_str value);
bool rf_looks_like_addresses(struct rf_str value);
/* Whether the value is a date with a fraction of a second, or such a count from 1970. */
bool rf_looks_like_fine_time(struct rf_str value);
/* Whether the value is a name with dots, such as api.example.com, perhaps with a port. */
bool rf_looks_like_domain(struct rf_str value);
