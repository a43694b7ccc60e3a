/* Parses and formats decimals with integers only. */
#include "base/decimal.h"

#include <inttypes.h>
#include <string.h>

#define MOST_EXPONENT 99

int64_t rf_power_of_ten(int exponent)
{
	int64_t power = 1;
	while (exponent-- > 0)
		power *= 10;
	return power;
}

bool rf_add_zeros(int64_t *digits, int places)
{
	for (; places > 0; places--)
		if (__builtin_mul_overflow(*digits, 10, digits))
			return false;
	return true;
}

static struct rf_fixed_point shortest(struct rf_fixed_point number, int least_decimals)
{
	for (; number.decimals > least_decimals && number.digits % 10 == 0; number.decimals--)
		number.digits /= 10;
	return number;
}

/* Returns what follows the digits; NULL if there are none, or too many. */
static const char *read_digits(const char *text, struct rf_fixed_point *number)
{
	bool fraction = false, any_digit = false;
	for (;; text++) {
		if (*text == '.' && !fraction) {
			fraction = true;
		} else if (g_ascii_isdigit(*text)) {
			if (number->digits >= INT64_MAX / 10 || number->decimals > MOST_EXPONENT)
				return NULL;
			number->digits = number->digits * 10 + (*text - '0');
			number->decimals += fraction;
			any_digit = true;
		} else if (*text != '_' || !any_digit) {
			return any_digit ? text + strspn(text, " ") : NULL;
		}
	}
}

static bool read_exponent(const char *text, gint64 *exponent)
{
	if (*text == 'e' || *text == 'E')
		return g_ascii_string_to_signed(text + 1, 10, -MOST_EXPONENT, MOST_EXPONENT, exponent, NULL);
	*exponent = *text == 'M' ? 6 : *text == 'k' || *text == 'K' ? 3 : 0;
	return text[*exponent != 0] == '\0';
}

bool rf_parse_decimal(const char *text, struct rf_fixed_point *number, GError **error)
{
	struct rf_fixed_point read = { 0 };
	gint64 exponent = 0;
	const char *rest = read_digits(text + (*text == '-'), &read);
	bool is_number = rest && read_exponent(rest, &exponent);
	read.decimals -= (int)exponent;
	read = shortest(read, 0);
	if (!is_number || read.decimals > RF_MOST_DECIMALS || !rf_add_zeros(&read.digits, -read.decimals))
		return rf_fail(error, "'%s' is not a number of up to 18 digits and %d decimals (try 2.50 or 400k)",
			       text, RF_MOST_DECIMALS);
	*number = (struct rf_fixed_point){ *text == '-' ? -read.digits : read.digits, MAX(read.decimals, 0) };
	return true;
}

static struct rf_words format(struct rf_fixed_point number, bool for_people)
{
	number = shortest(number, 0);
	int64_t one = rf_power_of_ten(number.decimals), whole = number.digits / one;
	struct rf_words front = for_people ? rf_count_words(whole) : rf_words_printf("%" PRId64, whole);
	if (number.decimals == 0)
		return front;
	return rf_words_printf("%s%s.%0*" PRId64 "%s", number.digits < 0 && whole == 0 ? "-" : "", front.text,
			       number.decimals, ABS(number.digits % one),
			       for_people && number.decimals == 1 ? "0" : "");
}

struct rf_words rf_decimal_spec(int64_t digits, int decimals)
{
	return format((struct rf_fixed_point){ digits, decimals }, false);
}

struct rf_words rf_exact_decimal_words(int64_t digits, int decimals)
{
	return format((struct rf_fixed_point){ digits, decimals }, true);
}

struct rf_words rf_decimal_words(int64_t digits, int decimals)
{
	int64_t step = 1, below_one = rf_power_of_ten(decimals) > digits ? 1000 : 0;
	for (; decimals > 2 && digits / step >= below_one; decimals--)
		step *= 10;
	return rf_exact_decimal_words(digits / step + (digits % step * 2 >= step), decimals);
}
