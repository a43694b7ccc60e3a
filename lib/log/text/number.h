/* Numbers in logs, read exactly from their text. */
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

/* Reads a number from the start of `text`, and returns how many bytes it took. `point` is a further decimal mark. */
size_t rf_read_decimal(struct rf_str text, char decimal_mark, struct rf_decimal *number);
/* The size of the number times 10^places, to the nearest whole number. False if that passes INT64_MAX. */
bool rf_decimal_shift(struct rf_decimal number, int places, int64_t *value);

/* 0.250, 12ms, or a list of tries, which is summed. A negative one is RF_ABSENT. */
bool rf_read_duration(struct rf_str text, enum rf_unit unit, char decimal_mark, int64_t *duration_us);
/* The same, and quick for 68 or 0.068. The text must be padded. */
static inline bool rf_read_padded_duration(struct rf_str text, enum rf_unit unit, char decimal_mark,
					   int64_t *duration_us)
{
	if (unit == RF_UNIT_S && text.len == 5 && text.ptr[1] == '.') {
		int64_t whole_s = rf_read_few_digits(text.ptr, 1), part_ms = rf_read_few_digits(text.ptr + 2, 3);
		*duration_us = whole_s * RF_SECOND_US + part_ms * RF_MS_US;
		if ((whole_s | part_ms) >= 0)
			return true;
	} else if ((unit == RF_UNIT_MS || unit == RF_UNIT_US) && text.len >= 1 && text.len <= 8) {
		*duration_us = rf_read_few_digits(text.ptr, text.len) * (unit == RF_UNIT_MS ? RF_MS_US : 1);
		if (*duration_us >= 0)
			return true;
	}
	return rf_read_duration(text, unit, decimal_mark, duration_us);
}

/* A whole number, perhaps as 12.0 or 1,200. */
bool rf_read_cost(struct rf_str text, char decimal_mark, int64_t *cost);
/* How spreadsheets and data frames write that there is no number. */
bool rf_is_missing_number(struct rf_str text);

/* 0 unless it is from 100 to 999. */
static inline uint16_t rf_read_status(struct rf_str text)
{
	const char *at = text.ptr;
	if (text.len < 3 || !rf_is_digit(at[0]) || !rf_is_digit(at[1]) || !rf_is_digit(at[2]) || at[0] == '0' ||
	    (text.len > 3 && rf_is_digit(at[3])))
		return 0;
	return (uint16_t)((at[0] - '0') * 100 + (at[1] - '0') * 10 + at[2] - '0');
}
