/* Guesses what a log field means (its role, such as time or caller, and its unit) from its name and values. */
#pragma once

#include "log/format/mapping.h"
#include "log/text/amounts.h"
#include "log/text/value_kinds.h"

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
/* Whether a row of a table names columns, and is not data. `current` is the table's layout so far, or NULL. */
bool rf_looks_like_header(struct rf_str row, const rf_layout *current);

/*
 * A field named `host` may hold the host that was called, the client (as in LTSV and Fluent Bit's parsers), or the
 * machine that wrote the log. These tell which; the first also checks the other names of the called host.
 */
bool rf_is_called_host(const struct rf_field_sample *field, const struct rf_field_samples *samples);
bool rf_is_client_host(const struct rf_field_sample *field, const struct rf_field_samples *samples);
bool rf_is_logging_host(const struct rf_field_sample *field, const struct rf_field_samples *samples);

/* Whether the fields' names may be a row of data, which no message should show. */
bool rf_field_names_could_be_data(const struct rf_field_samples *samples);
/* Fills the rule of an amount's role. Open-ended samples gain the fields that later records may have it in. */
void rf_guess_amount(struct rf_mapping *mapping, enum rf_role role, struct rf_field_samples *samples,
		     const struct rf_log_options *options);
/* Drops guessed alternatives if there are more than a layout of JSON can pick. */
void rf_trim_amounts(struct rf_mapping *mapping, const struct rf_log_options *options);
