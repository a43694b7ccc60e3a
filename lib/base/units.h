/*
 * Defines exact types for rates, durations, shares (fractions) and sizes, and parses and formats them as people write
 * them. A parser's error quotes the value and shows what is expected; the code that calls it adds the flag, or the file
 * and line.
 */
#pragma once

#include "base/error.h"

#define RF_MS_US INT64_C(1000)
#define RF_SECOND_US INT64_C(1000000)
#define RF_MINUTE_US (60 * RF_SECOND_US)
#define RF_HOUR_US (60 * RF_MINUTE_US)
#define RF_DAY_US (24 * RF_HOUR_US)

/* The most digits after a decimal point. With the two more of a percentage, the denominator still fits an int64. */
#define RF_MOST_DECIMALS 16

/* A duration, cost or count that the log does not give. */
#define RF_ABSENT INT64_C(-1)

__extension__ typedef __int128 rf_int128;

/* `count` per `period_us`, as written and not reduced: a window's length is its period. */
struct rf_rate {
	int64_t count, period_us;
};

/* The fraction parts / whole. */
struct rf_share {
	int64_t parts, whole;
};

/* A short string that is returned by value, so it needs no freeing: printf("%s", rf_count_words(n).text). */
struct rf_words {
	char text[64];
};

struct rf_words rf_words_printf(const char *format, ...) G_GNUC_PRINTF(1, 2);

bool rf_parse_count(const char *text, int64_t *count, GError **error); /* 120, 10_000, 400k, 2M */
bool rf_parse_duration(const char *text, int64_t *duration_us, GError **error); /* 250ms, 1.5s, 10min, day */
bool rf_parse_rate(const char *text, struct rf_rate *rate, GError **error); /* 60/min, 100/10s, 0.5/s */
bool rf_parse_share(const char *text, struct rf_share *share, GError **error); /* 5%, 0.05; at most 1 */
bool rf_parse_factor(const char *text, struct rf_share *factor, GError **error); /* 1.5, 2x */
bool rf_parse_bytes(const char *text, int64_t *size_bytes, GError **error); /* 512M, 2G; powers of 1,024 */

/* These format a value exactly, so that the parsers above read it back unchanged. */
struct rf_words rf_duration_spec(int64_t duration_us);
struct rf_words rf_rate_spec(struct rf_rate rate);
struct rf_words rf_share_spec(struct rf_share share);

/* These format for people, and may round: 10,479; 2.5 min; 35.6%. A share is 0% or 100% only if it is exactly that. */
struct rf_words rf_count_words(int64_t count);
struct rf_words rf_duration_words(int64_t duration_us);
struct rf_words rf_share_words(int64_t parts, int64_t whole);
/* Names a step of time, to follow the word "each": "hour", "3 h". */
struct rf_words rf_step_words(int64_t step_us);
/* "1 caller", "1,204 callers", for a noun whose plural adds an s. */
struct rf_words rf_counted(int64_t count, const char *noun);

/* -1, 0 or 1 as `a` is less than, equal to or more than `b`. Each argument is evaluated twice. */
#define RF_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Negative, zero or positive as `a` is slower than, equal to or faster than `b`. */
int rf_rate_compare(struct rf_rate a, struct rf_rate b);
/* The same rate in its lowest terms. */
struct rf_rate rf_rate_reduced(struct rf_rate rate);

int64_t rf_gcd(int64_t a, int64_t b);

/* Whether `parts` is more than `share` of `whole`, exactly. */
static inline bool rf_exceeds(int64_t parts, struct rf_share share, int64_t whole)
{
	return (rf_int128)parts * share.whole > (rf_int128)whole * share.parts;
}

/* Both need a positive divisor. */
static inline int64_t rf_floor_div(int64_t value, int64_t divisor)
{
	return value / divisor - (value % divisor < 0);
}

static inline int64_t rf_ceil_div(int64_t value, int64_t divisor)
{
	return value / divisor + (value % divisor > 0);
}

/* value x parts / whole, rounded up. No argument may be negative. */
static inline rf_int128 rf_scale_up(int64_t value, int64_t parts, int64_t whole)
{
	return ((rf_int128)value * parts + whole - 1) / whole;
}

/* Stops at the largest integer instead of wrapping. The factor may not be negative. */
static inline int64_t rf_multiply_saturating(int64_t number, int64_t factor)
{
	return (int64_t)MIN((rf_int128)number * factor, INT64_MAX);
}

/* For sums of logged costs, which may be huge: stops at the largest integer instead of wrapping. */
static inline int64_t rf_add_saturating(int64_t a, int64_t b)
{
	int64_t sum;
	return __builtin_add_overflow(a, b, &sum) ? (b > 0 ? INT64_MAX : INT64_MIN) : sum;
}
