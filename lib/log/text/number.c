/* Parses numbers into digits and a power of ten, and handles units, exponents and thousands separators. */
#include "log/text/number.h"

#define MOST_DIGITS 19
#define GROUPED_BYTES 32
#define LONGEST_DURATION_US (366 * RF_DAY_US)

static const char *const unit_names[] = { "", "ns", "us", "ms", "s", "days" };

static const uint64_t powers_of_ten[MOST_DIGITS + 1] = {
	1,
	10,
	100,
	1000,
	10000,
	100000,
	1000000,
	10000000,
	100000000,
	1000000000,
	10000000000,
	100000000000,
	1000000000000,
	10000000000000,
	100000000000000,
	1000000000000000,
	10000000000000000,
	100000000000000000,
	1000000000000000000,
	10000000000000000000U,
};

enum rf_unit rf_unit_named(struct rf_str name)
{
	for (enum rf_unit unit = RF_UNIT_NS; unit <= RF_UNIT_DAYS; unit++)
		if (rf_str_equal(name, rf_str_of(unit_names[unit])))
			return unit;
	return rf_str_equal(name, RF_STR("µs")) ? RF_UNIT_US : RF_UNIT_UNKNOWN;
}

const char *rf_unit_name(enum rf_unit unit)
{
	return unit_names[unit];
}

static const char *read_exponent(const char *at, const char *end, int *exponent)
{
	if (end - at < 2 || (*at | 0x20) != 'e')
		return at;
	const char *digit = at + 1 + (at[1] == '-' || at[1] == '+');
	if (digit == end || !rf_is_digit(*digit))
		return at;
	int value = 0;
	for (; digit < end && rf_is_digit(*digit); digit++)
		value = MIN(value * 10 + *digit - '0', 999);
	*exponent += at[1] == '-' ? -value : value;
	return digit;
}

size_t rf_read_decimal(struct rf_str text, char decimal_mark, struct rf_decimal *number)
{
	const char *at = text.ptr, *end = rf_end(text);
	const uint64_t full = powers_of_ten[MOST_DIGITS - 1];
	uint64_t digits = 0;
	int exponent = 0;
	bool negative = at < end && *at == '-';
	if (negative || (at < end && *at == '+'))
		at++;
	const char *first = at;
	for (; at < end && rf_is_digit(*at); at++) {
		if (digits < full)
			digits = digits * 10 + (uint64_t)(*at - '0');
		else
			exponent++;
	}
	if (end - at > 1 && (*at == '.' || *at == decimal_mark) && rf_is_digit(at[1]))
		for (at++; at < end && rf_is_digit(*at); at++)
			if (digits < full) {
				digits = digits * 10 + (uint64_t)(*at - '0');
				exponent--;
			}
	if (at == first)
		return 0;
	at = read_exponent(at, end, &exponent);
	*number = (struct rf_decimal){ digits, exponent, negative && digits };
	return (size_t)(at - text.ptr);
}

bool rf_decimal_shift(struct rf_decimal number, int places, int64_t *value)
{
	int shift = number.exponent + places;
	if (shift < -MOST_DIGITS || number.digits == 0) {
		*value = 0;
		return true;
	}
	if (shift < 0) {
		*value = (int64_t)((number.digits / powers_of_ten[-shift - 1] + 5) / 10);
		return true;
	}
	return shift <= MOST_DIGITS && !__builtin_mul_overflow(number.digits, powers_of_ten[shift], value);
}

/* The length of the mark between groups of digits that `text` starts with, or 0. */
static size_t group_mark_bytes(struct rf_str text, char decimal_mark)
{
	if (*text.ptr == ' ' || *text.ptr == '\'' || *text.ptr == (decimal_mark == ',' ? '.' : ','))
		return 1;
	return rf_str_starts(text, RF_STR("\u00a0")) ? 2 : rf_str_starts(text, RF_STR("\u202f")) ? 3 : 0;
}

/* Copies 1,200,000.5 or 1 200 000 without the marks between its groups. Any other text is returned as it is. */
static struct rf_str ungrouped(struct rf_str text, char decimal_mark, char copy[static GROUPED_BYTES])
{
	if (text.len < 5 || text.len > GROUPED_BYTES || text.ptr[0] == '0')
		return text;
	char *out = copy;
	for (const char *at = text.ptr, *end = rf_end(text);;) {
		const char *group = at;
		while (at < end && at - group < 3 && rf_is_digit(*at))
			*out++ = *at++;
		if (at - group < (group == text.ptr ? 1 : 3))
			return text;
		if (at == end || *at == decimal_mark)
			return rf_str_between(copy, mempcpy(out, at, (size_t)(end - at)));
		size_t mark_bytes = group_mark_bytes(rf_str_between(at, end), decimal_mark);
		if (mark_bytes == 0)
			return text;
		at += mark_bytes;
	}
}

static bool read_one_duration(struct rf_str text, enum rf_unit unit, char decimal_mark, int64_t *duration_us)
{
	struct rf_decimal number;
	size_t used = rf_read_decimal(text, decimal_mark, &number);
	if (used && used < text.len)
		unit = rf_unit_named(rf_trim(rf_str_between(text.ptr + used, rf_end(text))));
	if (!used || unit == RF_UNIT_UNKNOWN || unit == RF_UNIT_DAYS ||
	    !rf_decimal_shift(number, 3 * ((int)unit - RF_UNIT_US), duration_us))
		return false;
	if (number.negative)
		*duration_us = RF_ABSENT;
	return *duration_us <= LONGEST_DURATION_US;
}

/* Go writes a minute or more as 1m2.5s or 1h0m0s. */
static bool read_minutes(struct rf_str text, int64_t *duration_us)
{
	int64_t whole_us = 0, count;
	for (const char *unit = "hm"; *unit; unit++) {
		struct rf_decimal number;
		size_t used = rf_read_decimal(text, '.', &number);
		if (used == 0 || used == text.len || text.ptr[used] != *unit || number.negative ||
		    !rf_decimal_shift(number, 0, &count) || count > 9999)
			continue;
		whole_us += count * (*unit == 'h' ? RF_HOUR_US : RF_MINUTE_US);
		text = rf_str_between(text.ptr + used + 1, rf_end(text));
	}
	if (!read_one_duration(text, RF_UNIT_UNKNOWN, '.', duration_us) || *duration_us == RF_ABSENT)
		return false;
	*duration_us += whole_us;
	return *duration_us <= LONGEST_DURATION_US;
}

bool rf_read_duration(struct rf_str text, enum rf_unit unit, char decimal_mark, int64_t *duration_us)
{
	char copy[GROUPED_BYTES];
	if (read_one_duration(text, unit, decimal_mark, duration_us) || read_minutes(text, duration_us) ||
	    read_one_duration(ungrouped(text, decimal_mark, copy), unit, decimal_mark, duration_us))
		return true;
	*duration_us = RF_ABSENT;
	for (const char *at = text.ptr, *end = rf_end(text), *stop; at < end; at = stop + 1) {
		stop = rf_find_either(at, end, ',', ':');
		struct rf_str item = rf_trim(rf_str_between(at, stop));
		int64_t item_us = RF_ABSENT;
		if ((stop < end && stop[1] != ' ') ||
		    (!rf_str_equal(item, RF_STR("-")) && !read_one_duration(item, unit, decimal_mark, &item_us)))
			return false;
		if (item_us != RF_ABSENT)
			*duration_us = MAX(*duration_us, 0) + item_us;
	}
	return *duration_us <= LONGEST_DURATION_US;
}

bool rf_is_missing_number(struct rf_str text)
{
	return rf_is_among(text, "NaN nan NA N/A n/a #N/A None undefined");
}

bool rf_read_cost(struct rf_str text, char decimal_mark, int64_t *cost)
{
	struct rf_decimal number;
	char copy[GROUPED_BYTES];
	text = ungrouped(text, decimal_mark, copy);
	if (text.len == 0 || rf_read_decimal(text, decimal_mark, &number) != text.len || number.negative)
		return false;
	bool whole = number.exponent >= 0 || number.digits == 0 ||
		     (number.exponent >= -MOST_DIGITS && number.digits % powers_of_ten[-number.exponent] == 0);
	return whole && rf_decimal_shift(number, 0, cost) && *cost <= RF_MAX_LOGGED_COST;
}

uint16_t rf_read_exponent_status(struct rf_str text)
{
	int64_t status;
	bool read = rf_starts_like(text, "9?99") && (text.ptr[1] == '.' || text.ptr[1] == ',') &&
		    rf_read_cost(text, text.ptr[1], &status);
	return read && status >= 100 && status <= 999 ? (uint16_t)status : 0;
}
