/*
 * Defines a value tagged with its type, such as a count, a duration or text, so that each output format can write it in
 * its own way.
 */
#pragma once

#include "base/units.h"

enum rf_type {
	RF_NULL, /* shown to people as "not measurable", or as `text` if that is set */
	RF_FLAG,
	RF_COUNT,
	RF_DECIMAL, /* an exact number with `decimals`, such as dollars; in a table's row, a struct rf_fixed_point */
	RF_REAL, /* a ratio or a mean, for display only: no decision depends on it */
	RF_SHARE, /* a fraction of 1 in JSON, a percentage for people */
	RF_DURATION, /* held in microseconds; seconds in JSON and CSV, so its key ends in _s */
	RF_TIME, /* held in microseconds; RFC 3339 in UTC in JSON and CSV */
	RF_TEXT,
	RF_CALLER, /* a caller's name, which may be a secret API key */
};

struct rf_value {
	enum rf_type type;
	int decimals;
	union {
		int64_t integer;
		double real;
		struct rf_share share;
		const char *text;
	};
};

/* A negative duration, a share of nothing, a real that is not finite and NULL text all give RF_NULL. */
struct rf_value rf_null(const char *words);
struct rf_value rf_flag(bool flag);
struct rf_value rf_count(int64_t count);
struct rf_value rf_count_or_null(int64_t count); /* RF_NULL for RF_ABSENT */
struct rf_value rf_decimal_or_null(int64_t digits, int decimals); /* with no decimals, a count */
struct rf_value rf_real(double real);
struct rf_value rf_share_of(int64_t parts, int64_t whole);
struct rf_value rf_duration(int64_t duration_us);
struct rf_value rf_time(int64_t time_us);
struct rf_value rf_text(const char *text);
struct rf_value rf_caller(const char *name);
