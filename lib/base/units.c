/* Parses counts, durations, rates, shares and sizes as exact fractions, and compares rates. words.c formats them. */
#include "base/units.h"

#include <string.h>

struct unit {
	const char *name;
	int64_t size;
};

static const struct unit time_units[] = {
	{ "us", 1 },
	{ "ms", RF_MS_US },
	{ "s", RF_SECOND_US },
	{ "sec", RF_SECOND_US },
	{ "second", RF_SECOND_US },
	{ "seconds", RF_SECOND_US },
	{ "m", RF_MINUTE_US },
	{ "min", RF_MINUTE_US },
	{ "minute", RF_MINUTE_US },
	{ "minutes", RF_MINUTE_US },
	{ "h", RF_HOUR_US },
	{ "hr", RF_HOUR_US },
	{ "hour", RF_HOUR_US },
	{ "hours", RF_HOUR_US },
	{ "d", RF_DAY_US },
	{ "day", RF_DAY_US },
	{ "days", RF_DAY_US },
	{ "w", 7 * RF_DAY_US },
	{ "week", 7 * RF_DAY_US },
	{ "weeks", 7 * RF_DAY_US },
	{ NULL, 0 },
};

static const struct unit byte_units[] = {
	{ "", 1 },	   { "k", 1 << 10 },   { "kb", 1 << 10 },	  { "kib", 1 << 10 },
	{ "m", 1 << 20 },  { "mb", 1 << 20 },  { "mib", 1 << 20 },	  { "g", 1 << 30 },
	{ "gb", 1 << 30 }, { "gib", 1 << 30 }, { "t", INT64_C(1) << 40 }, { NULL, 0 },
};

#define LARGEST_NUMBER (INT64_MAX / 10 * 10 - 1)

/* Sums of a few durations and a time must not overflow. */
#define LONGEST_DURATION_US (RF_DAY_US * 366 * 100)

int64_t rf_gcd(int64_t a, int64_t b)
{
	while (b != 0) {
		int64_t rest = a % b;
		a = b;
		b = rest;
	}
	return a;
}

static struct rf_share reduced(struct rf_share fraction)
{
	int64_t common = rf_gcd(fraction.parts, fraction.whole);
	return (struct rf_share){ fraction.parts / common, fraction.whole / common };
}

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " ");
}

/* Reads 12 or 1.25 exactly, and returns what follows it; NULL if there is no number, or it is too long. */
static const char *read_decimal(const char *text, struct rf_share *number)
{
	*number = (struct rf_share){ 0, 1 };
	bool fraction = false, any_digit = false;
	int decimals = 0;
	for (text = skip_spaces(text);; text++) {
		if (*text == '.' && !fraction) {
			fraction = true;
		} else if (g_ascii_isdigit(*text)) {
			decimals += fraction;
			if (number->parts > LARGEST_NUMBER / 10 || decimals > RF_MOST_DECIMALS)
				return NULL;
			number->parts = number->parts * 10 + (*text - '0');
			number->whole *= fraction ? 10 : 1;
			any_digit = true;
		} else if (*text != '_' || !any_digit) {
			break;
		}
	}
	*number = reduced(*number);
	return any_digit ? skip_spaces(text) : NULL;
}

/* Multiplies `number` by `factor`. Returns false if the product is too large for read_decimal() to read back. */
static bool scale(struct rf_share *number, int64_t factor)
{
	int64_t common = rf_gcd(factor, number->whole);
	number->whole /= common;
	return !__builtin_mul_overflow(number->parts, factor / common, &number->parts) &&
	       number->parts <= LARGEST_NUMBER;
}

/* Like read_decimal(), but the number may end in k (thousands) or M (millions). */
static const char *read_amount(const char *text, struct rf_share *amount)
{
	const char *rest = read_decimal(text, amount);
	if (!rest || (*rest != 'k' && *rest != 'K' && *rest != 'M'))
		return rest;
	return scale(amount, *rest == 'M' ? 1000000 : 1000) ? skip_spaces(rest + 1) : NULL;
}

static bool apply_unit(struct rf_share *number, const char *name, const struct unit *units)
{
	for (; units->name; units++)
		if (g_ascii_strcasecmp(name, units->name) == 0)
			return scale(number, units->size);
	return false;
}

bool rf_parse_count(const char *text, int64_t *count, GError **error)
{
	struct rf_share amount;
	const char *rest = read_amount(text, &amount);
	if (!rest || *rest || amount.whole != 1)
		return rf_fail(error, "'%s' is not a whole number of up to 18 digits (try 120 or 400k)", text);
	*count = amount.parts;
	return true;
}

static bool read_duration(const char *text, int64_t *duration_us)
{
	struct rf_share number = { 1, 1 };
	const char *unit = g_ascii_isalpha(*text) ? text : read_decimal(text, &number);
	if (!unit)
		return false;
	bool bare_zero = number.parts == 0 && *unit == '\0';
	if (!bare_zero && !apply_unit(&number, unit, time_units))
		return false;
	*duration_us = number.parts;
	return number.whole == 1 && number.parts <= LONGEST_DURATION_US;
}

bool rf_parse_duration(const char *text, int64_t *duration_us, GError **error)
{
	int64_t read_us;
	if (!read_duration(text, &read_us))
		return rf_fail(error,
			       "'%s' is not a duration (the units are us, ms, s, min, h, day and week, as in 10s; the "
			       "most is 100 years)",
			       text);
	*duration_us = read_us;
	return true;
}

bool rf_parse_rate(const char *text, struct rf_rate *rate, GError **error)
{
	struct rf_share amount;
	int64_t period_us;
	const char *rest = read_amount(text, &amount);
	if (rest && *rest == 'r') /* as nginx spells it */
		rest++;
	if (!rest || *rest != '/' || !read_duration(skip_spaces(rest + 1), &period_us) || period_us == 0 ||
	    period_us > LONGEST_DURATION_US / amount.whole)
		return rf_fail(error, "'%s' is not a rate (try 10/s, 60/min, 100/10s or 10000/day)", text);
	if (amount.parts == 0)
		return rf_fail(error, "the rate '%s' is zero (it must be more)", text);
	*rate = (struct rf_rate){ amount.parts, period_us * amount.whole };
	return true;
}

bool rf_parse_share(const char *text, struct rf_share *share, GError **error)
{
	struct rf_share number;
	const char *rest = read_decimal(text, &number);
	if (rest && *rest == '%') {
		number.whole *= 100;
		rest++;
	}
	if (!rest || *rest || number.parts > number.whole)
		return rf_fail(error, "'%s' is not a share from 0 to 100%% (try 5%% or 0.05)", text);
	*share = reduced(number);
	return true;
}

bool rf_parse_factor(const char *text, struct rf_share *factor, GError **error)
{
	struct rf_share number;
	const char *rest = read_decimal(text, &number);
	if (!rest || (*rest && strcmp(rest, "x") != 0) || number.parts == 0 || number.parts > INT32_MAX ||
	    number.whole > INT32_MAX)
		return rf_fail(error, "'%s' is not a factor above 0 (try 1.5)", text);
	*factor = number;
	return true;
}

bool rf_parse_bytes(const char *text, int64_t *size_bytes, GError **error)
{
	struct rf_share number;
	const char *unit = read_decimal(text, &number);
	if (!unit || !apply_unit(&number, unit, byte_units))
		return rf_fail(error, "'%s' is not a size (try 512M or 2G)", text);
	*size_bytes = number.parts / number.whole;
	return true;
}

int rf_rate_compare(struct rf_rate a, struct rf_rate b)
{
	rf_int128 left = (rf_int128)a.count * b.period_us, right = (rf_int128)b.count * a.period_us;
	return RF_COMPARE(left, right);
}

struct rf_rate rf_rate_reduced(struct rf_rate rate)
{
	int64_t common = rf_gcd(rate.count, rate.period_us);
	return (struct rf_rate){ rate.count / common, rate.period_us / common };
}
