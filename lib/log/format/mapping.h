/*
 * A mapping says which of a log's fields play which roles (time, caller, status...). The user's --field decides first,
 * then the format's table, then guesses from the fields' names.
 */
#pragma once

#include "log/format/field_samples.h"
#include "log/format/formats.h"
#include "log/format/options.h"
#include "log/text/stamp.h"

#define RF_MAX_TERMS 8

/* One field within a role's rule: `a|b+c` has three terms. */
struct rf_term {
	uint16_t field; /* index in the field samples; in a parser, in the layout's values */
	uint8_t unit; /* enum rf_unit */
	uint8_t kind; /* enum rf_caller_kind, or for an amount enum rf_amount_kind */
	bool joins; /* a+b: joined to the term before; else a|b: a fallback if that is empty */
	bool secret; /* only its fingerprint may be kept */
	bool holds_keys; /* its name suggests that it holds API keys */
};

struct rf_field_rule {
	unsigned count;
	struct rf_term terms[RF_MAX_TERMS];
};

/* Whether a time stamp marks the start or the end of its request. */
enum rf_edge { RF_EDGE_UNKNOWN, RF_EDGE_START, RF_EDGE_END };

struct rf_mapping {
	struct rf_field_rule rules[RF_ROLE_COUNT];
	enum rf_edge edge;
	enum rf_date_order order;
	struct rf_date first_month; /* of stamps with no year */
};

/*
 * Fills the mapping. Returns NULL, or a message on what is wrong with the user's fields; the other roles are mapped all
 * the same. Open-ended samples gain the mapped fields that only later records may have; if the user named such a field,
 * `missing_field` gets a message. The caller frees both messages.
 */
char *rf_map_fields(struct rf_mapping *mapping, struct rf_field_samples *samples, const struct rf_format *format,
		    const struct rf_log_options *options, char **missing_field);
/* rf_role_name(), also for the user's own roles. */
const char *rf_given_role_name(enum rf_role role, const struct rf_log_options *options);
/* Returns each mapped role as `role=field`, the way --field takes it. The list ends in NULL. */
char **rf_mapping_describe(const struct rf_mapping *mapping, const struct rf_field_samples *samples,
			   const struct rf_log_options *options);
/* Returns suggestions in the same form, for unmapped fields that look useful. */
char **rf_mapping_hints(const struct rf_mapping *mapping, const struct rf_field_samples *samples,
			const struct rf_format *format);
/* Lists the first fields' names for a message, unless they could be data. */
char *rf_field_samples_names(const struct rf_field_samples *samples);
/* Return a source's `amounts` and its `numeric_fields`. */
char **rf_mapped_amounts(const struct rf_mapping *mapping, const struct rf_field_samples *samples,
			 const struct rf_format *format, const struct rf_log_options *options);
char **rf_numeric_fields(const struct rf_field_samples *samples);
