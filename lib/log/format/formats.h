/* The formats that are known by sight. A new one is a row in formats.c, and perhaps a judge in judges.c. */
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
	RF_FORMAT_GIVEN, /* by --log-format or --regex */
};

struct rf_format {
	const char *name;
	const char *aliases; /* further names that --format takes, between spaces */
	enum rf_format_kind kind;
	const char *templates[4];
	rf_layout *(*layout)(void);
	/* If fields have names: those that show the format, between spaces; a|b is either. Without one, a row takes
	 * any. */
	const char *marker_fields;
	/* As --field would say them. Usual names fill the other roles; "" leaves a role empty. */
	const char *fields[RF_ROLE_CUSTOM];
	rf_refusal_rule *refusal_rule;
	bool combined; /* a referrer and an agent may follow the template */
	bool address_has_port; /* IPv6 too, with no brackets */
	bool stamps_in_utc; /* though they do not say so */
	uint8_t builtin_extras; /* how many values after the template are the format's own, and none that the user added
				 */
	bool in_arrival_order; /* not written as requests end */
	const char *advice; /* how to get millisecond arrivals */
};

/* Within a kind, the first row that fits wins. A NULL name ends the table. */
extern const struct rf_format rf_formats[];

/* How records of this kind name their own fields; NULL if they do not. */
rf_visit_record *rf_format_visitor(enum rf_format_kind kind);
/* A NULL name allows every format. */
bool rf_format_is_called(const struct rf_format *format, const char *name);
bool rf_check_format_name(const char *name, GError **error);

/* What to log to get millisecond arrivals from the gateway that wrote a source's `format`. */
const char *rf_finer_time_advice(const char *format);
