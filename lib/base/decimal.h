/*
 * Reads and formats decimals exactly. A decimal is an integer with a number of decimal places: 250 with 2 decimals is
 * 2.50. Costs such as dollars are counted that way.
 */
#pragma once

#include "base/units.h"

struct rf_fixed_point {
	int64_t digits;
	int decimals;
};

/* Reads -1, 2.50, 400k or 2.5e-06, with the fewest decimals that hold it. */
bool rf_parse_decimal(const char *text, struct rf_fixed_point *number, GError **error);

/* The exponent must be from 0 to 18. */
int64_t rf_power_of_ten(int exponent);
/* Adds `places` zeros to a number. Returns false if that overflows. */
bool rf_add_zeros(int64_t *digits, int places);

/* Exactly, without zeros at the end, for files and JSON: 1234.5. */
struct rf_words rf_decimal_spec(int64_t digits, int decimals);
/* Exactly, for people: 1,234; 1,234.50; 0.0000025. */
struct rf_words rf_exact_decimal_words(int64_t digits, int decimals);
/* The same, but rounded to two decimals, or to three significant digits if it is below 1: 1,234.57; 0.00123. */
struct rf_words rf_decimal_words(int64_t digits, int decimals);
