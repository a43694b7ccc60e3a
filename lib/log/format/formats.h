/*
 * Describes the log formats that are detected without configuration. A new format is a row in formats.c, and a function
 * in refusal_rules.c if it has its own way to show a refusal.
 */
#pragma once

#include "log/format/refusal_rules.h"
#include "log/format/roles.h"
#include "log/layout/layout.h"

enum rf_format_kind {
	RF_FORMAT_TEXT, /* has templates, or a layout of its own */
	RF_FORMAT_JSON,
	RF_FORMAT_LOGFMT,
	RF_FORMAT_LTSV,
	RF_FORMAT_W3C,
	RF_FORMAT_TABLE,
	RF_FORMAT_COLUMNS, /* with no header, and known by their values */
	RF_FORMAT_GIVEN, /* by --log-format or --regex */
};

struct rf_format {
	const char *name;
	const char *aliases; /* further names that --format takes, between spaces */
	enum rf_format_kind kind;
	const char *templates[5];
	rf_layout *(*layout)(void);
	/*
	 * For records that name their fields: the fields that identify the format, between spaces; a|b is either. NULL
	 * matches any record.
	 */
	const char *marker_fields;
	/* By role, in the syntax of --field. NULL guesses the field from known names; "" leaves the role empty. */
	const char *fields[RF_ROLE_CUSTOM];
	const char *const
		*amounts; /* each NAME=FIELDS, for the known amounts that are not to be guessed; NULL if none */
	const char *const *metadata_paths; /* for a table: the fields to pick from the JSON in its column `metadata` */
	rf_refusal_rule *refusal_rule;
	const char *no_caller; /* what the gateway logs in place of a missing key, between spaces */
	const char *success; /* the word that it logs in place of status 200 */
	const char *other_records; /* what its records that are no requests are, if not its own messages */
	bool combined; /* a referrer and an agent may follow the template */
	bool address_has_port; /* an address ends in a port, even in IPv6 without brackets */
	bool stamps_in_utc; /* the time stamps are in UTC, though they name no zone */
	uint8_t builtin_extras; /* values after the template that the gateway writes by default */
	bool in_arrival_order; /* lines are in order of arrival, not written as requests end */
	const char *advice; /* how to get millisecond arrivals */
};

/* Within a kind, the first row that fits wins. A NULL name ends the table. */
extern const struct rf_format rf_formats[];

/* Returns the function that lists a record's fields, or NULL if records of this kind do not name their fields. */
rf_visit_record *rf_format_visitor(enum rf_format_kind kind);
/* A NULL name allows every format. */
bool rf_format_is_called(const struct rf_format *format, const char *name);
bool rf_check_format_name(const char *name, GError **error);

/* What to log to get millisecond arrivals from the gateway that wrote a source's `format`. */
const char *rf_finer_time_advice(const char *format);
