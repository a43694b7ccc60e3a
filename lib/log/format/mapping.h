/* Which fields play which roles: what the user says, else what the format says, else what usual names suggest. */
#pragma once

#include "log/format/field_samples.h"
#include "log/format/formats.h"
#include "log/format/options.h"
#include "log/text/stamp.h"

#define RF_MAX_TERMS 8

struct rf_term {
	uint16_t field; /* in the catalog; in a parser, among the layout's values */
	uint8_t unit; /* enum rf_unit */
	uint8_t kind; /* enum rf_caller_kind */
	bool joins; /* a+b: it belongs with the term before; else it stands in for what is empty before */
	bool secret; /* only its fingerprint may be kept */
	bool holds_keys; /* by its name */
};

struct rf_field_rule {
	unsigned count;
	struct rf_term terms[RF_MAX_TERMS];
};

enum rf_edge { RF_EDGE_UNKNOWN, RF_EDGE_START, RF_EDGE_END };

struct rf_mapping {
	struct rf_field_rule rules[RF_ROLE_COUNT];
	enum rf_edge edge; /* what the stamp marks */
	enum rf_date_order order;
};

/*
 * Returns NULL, or what is wrong with the user's fields, to be freed; the other roles are mapped all the same.
 * It adds to an open catalog the fields that may come later; if the user named one, `doubt` says so, to be freed.
 */
char *rf_map_fields(struct rf_mapping *mapping, struct rf_field_samples *samples, const struct rf_format *format,
		    const struct rf_log_options *options, char **missing_field);
/* Each `role=field`, as --field takes it. */
char **rf_mapping_describe(const struct rf_mapping *mapping, const struct rf_field_samples *samples,
			   const struct rf_log_options *options);
/* Likewise, for unmapped fields that look useful. */
char **rf_mapping_hints(const struct rf_mapping *mapping, const struct rf_field_samples *samples,
			const struct rf_format *format);
/* The names of the first fields, for a message. */
char *rf_field_samples_names(const struct rf_field_samples *samples);
