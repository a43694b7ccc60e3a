/* Constructs typed values. A figure that could not be measured becomes RF_NULL. */
#include "base/value.h"

#include <math.h>

struct rf_value rf_null(const char *words)
{
	return (struct rf_value){ RF_NULL, .text = words };
}

struct rf_value rf_flag(bool flag)
{
	return (struct rf_value){ RF_FLAG, .integer = flag };
}

struct rf_value rf_count(int64_t count)
{
	return (struct rf_value){ RF_COUNT, .integer = count };
}

struct rf_value rf_count_or_null(int64_t count)
{
	return count == RF_ABSENT ? rf_null(NULL) : rf_count(count);
}

struct rf_value rf_decimal_or_null(int64_t digits, int decimals)
{
	return decimals && digits != RF_ABSENT ? (struct rf_value){ RF_DECIMAL, decimals, .integer = digits }
					       : rf_count_or_null(digits);
}

struct rf_value rf_real(double real)
{
	return isfinite(real) ? (struct rf_value){ RF_REAL, .real = real } : rf_null(NULL);
}

struct rf_value rf_share_of(int64_t parts, int64_t whole)
{
	return whole > 0 ? (struct rf_value){ RF_SHARE, .share = { parts, whole } } : rf_null(NULL);
}

struct rf_value rf_duration(int64_t duration_us)
{
	return duration_us >= 0 ? (struct rf_value){ RF_DURATION, .integer = duration_us } : rf_null(NULL);
}

struct rf_value rf_time(int64_t time_us)
{
	return (struct rf_value){ RF_TIME, .integer = time_us };
}

struct rf_value rf_text(const char *text)
{
	return (struct rf_value){ text ? RF_TEXT : RF_NULL, .text = text };
}

struct rf_value rf_caller(const char *name)
{
	return (struct rf_value){ name ? RF_CALLER : RF_NULL, .text = name };
}
