/* Reads durations, costs and status codes from log text, exactly and without floating point. */
#pragma once

#include "base/units.h"
#include "log/text/scan.h"

#define RF_MAX_LOGGED_COST INT64_C(1000000000000)

enum rf_unit { RF_UNIT_UNKNOWN, RF_UNIT_NS, RF_UNIT_US, RF_UNIT_MS, RF_UNIT_S, RF_UNIT_DAYS };

/* digits * 10^exponent */
struct rf_decimal {
	uint64_t digits;
	int exponent;
	bool negative;
};

enum rf_unit rf_unit_named(struct rf_str name);
const char *rf_unit_name(enum rf_unit unit);

/* Reads a number from the start of `text`, and returns its length. Both '.' and `decimal_mark` start a fraction. */
size_t rf_read_decimal(struct rf_str text, char decimal_mark, struct rf_decimal *number);
/* Sets `value` to the number's magnitude times 10^places, rounded. Returns false if that exceeds INT64_MAX. */
bool rf_decimal_shift(struct rf_decimal number, int places, int64_t *value);

/* Reads 0.250, 12ms, or nginx's list of upstream times, which is summed. A negative duration gives RF_ABSENT. */
bool rf_read_duration(struct rf_str text, enum rf_unit unit, char decimal_mark, int64_t *duration_us);
/* A fast path for padded text like 68 or 0.068. It is negative where rf_read_duration() has to decide. */
static inline int64_t rf_read_usual_duration(struct rf_str text, enum rf_unit unit)
{
	if (unit == RF_UNIT_S && text.len == 5 && text.ptr[1] == '.') {
		int64_t whole_s = rf_read_few_digits(text.ptr, 1), part_ms = rf_read_few_digits(text.ptr + 2, 3);
		return (whole_s | part_ms) >= 0 ? whole_s * RF_SECOND_US + part_ms * RF_MS_US : RF_ABSENT;
	}
	if ((unit == RF_UNIT_MS || unit == RF_UNIT_US) && text.len >= 1 && text.len <= 8)
		return rf_read_few_digits(text.ptr, text.len) * (unit == RF_UNIT_MS ? RF_MS_US : 1);
	return RF_ABSENT;
}

/* Reads a whole number, which may be written as 12.0 or 1,200. */
bool rf_read_cost(struct rf_str text, char decimal_mark, int64_t *cost);
/* Whether the text is a spreadsheet's or data frame's word for no number, such as NaN or N/A. */
bool rf_is_missing_number(struct rf_str text);

/* Reads a status as a spreadsheet may write it: 2.00E+02. With fewer digits it has been rounded, and gives 0. */
uint16_t rf_read_exponent_status(struct rf_str text);

/* Returns the HTTP status, or 0 unless it is from 100 to 999. */
static inline uint16_t rf_read_status(struct rf_str text)
{
	const unsigned char *at = (const void *)text.ptr;
	if (G_UNLIKELY(text.len < 3))
		return 0;
	unsigned hundreds = at[0] - 0x30u, tens = at[1] - 0x30u, ones = at[2] - 0x30u;
	if (G_UNLIKELY(hundreds - 1 > 8 || tens > 9 || ones > 9 || (text.len > 3 && rf_is_digit(text.ptr[3]))))
		return G_UNLIKELY(text.len > 5) ? rf_read_exponent_status(text) : 0;
	return (uint16_t)(hundreds * 100 + tens * 10 + ones);
}
