/* Tests a value against the usual spellings of numbers, times, addresses and requests. */
#include "log/text/value_kinds.h"

#include "log/text/address.h"
#include "log/text/stamp.h"

bool rf_looks_like_number(struct rf_str value)
{
	struct rf_decimal number;
	return rf_read_decimal(value, ',', &number) == value.len;
}

bool rf_looks_like_count(struct rf_str value)
{
	int64_t count;
	return rf_read_cost(value, '.', &count) || rf_read_cost(value, ',', &count);
}

bool rf_looks_like_nginx_seconds(struct rf_str value)
{
	return value.len > 4 && value.len < 9 && value.ptr[value.len - 4] == '.' && rf_looks_like_number(value);
}

bool rf_looks_like_addresses(struct rf_str value)
{
	struct rf_network host;
	return rf_parse_network(rf_str_between(value.ptr, rf_find(value.ptr, rf_end(value), ',')), &host);
}

static bool read_any_stamp(struct rf_str value, struct rf_stamp *stamp)
{
	struct rf_stamp_cache cache;
	return rf_parse_stamp(value,
			      &(struct rf_stamp_rules){
				      .order = RF_DAY_FIRST, .decimal_mark = ',', .first_month = { 2000, 1 } },
			      &cache, stamp) ||
	       rf_parse_stamp(value, &(struct rf_stamp_rules){ .order = RF_MONTH_FIRST }, &cache, stamp);
}

bool rf_looks_like_stamp(struct rf_str value)
{
	struct rf_stamp stamp;
	return read_any_stamp(value, &stamp);
}

bool rf_looks_like_clock(struct rf_str value)
{
	return rf_starts_like(value, "99:99") || rf_starts_like(value, "9:99");
}

bool rf_has_own_unit(struct rf_str value)
{
	int64_t duration_us;
	return rf_read_duration(value, RF_UNIT_UNKNOWN, '.', &duration_us);
}

bool rf_could_be_duration(struct rf_str value)
{
	return rf_looks_like_number(value) ? !rf_starts_like(value, "1999999999") : !rf_looks_like_stamp(value);
}

bool rf_looks_like_absolute_time(struct rf_str value)
{
	return !rf_could_be_duration(value) && rf_looks_like_stamp(value);
}

bool rf_looks_like_fine_time(struct rf_str value)
{
	struct rf_stamp stamp;
	return !rf_could_be_duration(value) && read_any_stamp(value, &stamp) && stamp.resolution > RF_RESOLUTION_SECOND;
}

bool rf_looks_like_domain(struct rf_str value)
{
	size_t length = MIN(value.len, strspn(value.ptr, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-"));
	const char *dot = memrchr(value.ptr, '.', length), *end = value.ptr + length;
	return dot && dot > value.ptr && end - dot > 2 &&
	       strspn(dot + 1, G_CSET_a_2_z G_CSET_A_2_Z) >= (size_t)(end - dot - 1) &&
	       (length == value.len || rf_starts_like(rf_str_between(end, rf_end(value)), ":9"));
}

bool rf_looks_like_method(struct rf_str value)
{
	return rf_is_among(value, "GET POST PUT DELETE PATCH HEAD OPTIONS CONNECT TRACE PROPFIND");
}

bool rf_looks_like_request_line(struct rf_str value)
{
	const char *space = value.len ? memchr(value.ptr, ' ', value.len) : NULL;
	return space && rf_looks_like_method(rf_str_between(value.ptr, space));
}
