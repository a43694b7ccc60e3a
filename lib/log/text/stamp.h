/* Reads time stamps ("stamps") in the spellings that gateways, databases and spreadsheets use. */
#pragma once

#include "base/calendar.h"
#include "log/text/number.h"

enum rf_date_order { RF_ORDER_UNKNOWN, RF_DAY_FIRST, RF_MONTH_FIRST };

/* How finely a stamp is written. */
enum rf_resolution { RF_RESOLUTION_MINUTE, RF_RESOLUTION_SECOND, RF_RESOLUTION_MS, RF_RESOLUTION_US, RF_RESOLUTIONS };

struct rf_stamp_rules {
	const rf_zone *zone; /* of stamps that name none */
	enum rf_unit unit; /* of a stamp that is a number; if unknown, its magnitude decides */
	enum rf_date_order order; /* of 03/04/2025; if unknown, such a date is read only if day equals month */
	char decimal_mark; /* accepted besides '.' */
	struct rf_date
		first_month; /* stamps with no year lie in the twelve months from this one; unread if it is zero */
};

struct rf_stamp {
	int64_t time_us; /* INT64_MAX if it is out of range */
	enum rf_resolution resolution;
	bool zoneless;
};

/*
 * Remembers the text before and after the seconds of the last calendar stamp, so that another stamp of the same minute
 * needs only its seconds read. Zero it when the rules change.
 */
struct rf_stamp_cache {
	size_t seconds_at, suffix_bytes;
	uint64_t prefix[3], prefix_mask[3], suffix, suffix_mask;
	int64_t minute_us;
	bool zoneless;
};

/* Parses the text without consulting the cache, and updates the cache. */
bool rf_parse_stamp(struct rf_str text, const struct rf_stamp_rules *rules, struct rf_stamp_cache *cache,
		    struct rf_stamp *stamp);

/* Adds the fraction of a second that may stand at `at`, and returns its end. */
static inline const char *rf_read_fraction(const char *at, const char *end, struct rf_stamp *stamp)
{
	stamp->resolution = RF_RESOLUTION_SECOND;
	if (end - at < 2 || (*at != '.' && *at != ',') || !rf_is_digit(at[1]))
		return at;
	const char *first = ++at;
	static const int32_t place_us[] = { 100000, 10000, 1000, 100, 10, 1 };
	for (; at < end && rf_is_digit(*at); at++)
		if (at - first < 6)
			stamp->time_us += (int64_t)(*at - '0') * place_us[at - first];
	if (at - first > 1 || *first != '0')
		stamp->resolution = at - first > 3 ? RF_RESOLUTION_US : RF_RESOLUTION_MS;
	return at;
}

/* A fast path for nginx's $msec, as in 1793577600.455. */
static inline bool rf_read_epoch_ms(struct rf_str text, const struct rf_stamp_rules *rules, struct rf_stamp *stamp)
{
	if (text.len != 14 || text.ptr[10] != '.' || *text.ptr != '1' || (rules->unit && rules->unit != RF_UNIT_S))
		return false;
	int64_t hundreds_s = rf_read_few_digits(text.ptr, 8), ones_s = rf_read_few_digits(text.ptr + 8, 2);
	int64_t part_ms = rf_read_few_digits(text.ptr + 11, 3);
	*stamp = (struct rf_stamp){ (hundreds_s * 100 + ones_s) * RF_SECOND_US + part_ms * RF_MS_US, RF_RESOLUTION_MS };
	return (hundreds_s | ones_s | part_ms) >= 0;
}

/* rf_read_fraction() with a fast path for up to six digits. The text must be padded. */
static inline const char *rf_read_padded_fraction(const char *at, const char *end, struct rf_stamp *stamp)
{
	static const int32_t place_us[] = { 0, 100000, 10000, 1000, 100, 10, 1 };
	size_t digits = rf_count_few_digits(at + 1);
	if (G_UNLIKELY(*at != '.' || digits < 2 || digits > 6 || end - at <= (ptrdiff_t)digits))
		return rf_read_fraction(at, end, stamp);
	stamp->time_us += rf_read_few_digits(at + 1, digits) * place_us[digits];
	stamp->resolution = digits > 3 ? RF_RESOLUTION_US : RF_RESOLUTION_MS;
	return at + 1 + digits;
}

/* Reads a stamp of the cached minute, or returns false. */
static inline bool rf_read_cached_stamp(struct rf_str text, const struct rf_stamp_cache *cache, struct rf_stamp *stamp)
{
	if (G_UNLIKELY(!cache->seconds_at || !text.len || text.len < cache->seconds_at + 2))
		return false;
	const char *at = text.ptr + cache->seconds_at, *end = text.ptr + text.len;
	uint64_t differences = ((rf_word_at(text.ptr) ^ cache->prefix[0]) & cache->prefix_mask[0]) |
			       ((rf_word_at(text.ptr + 8) ^ cache->prefix[1]) & cache->prefix_mask[1]) |
			       ((rf_word_at(text.ptr + 16) ^ cache->prefix[2]) & cache->prefix_mask[2]);
	unsigned tens_s = (unsigned char)at[0] - 0x30u, ones_s = (unsigned char)at[1] - 0x30u;
	if (G_UNLIKELY(differences || tens_s > 5 || ones_s > 9))
		return false;
	*stamp = (struct rf_stamp){ cache->minute_us + (tens_s * 10 + ones_s) * RF_SECOND_US, RF_RESOLUTION_SECOND,
				    cache->zoneless };
	at += 2;
	if ((*at | 2) == '.') /* or a comma */
		at = rf_read_padded_fraction(at, end, stamp);
	return (size_t)(end - at) == cache->suffix_bytes && !((rf_word_at(at) ^ cache->suffix) & cache->suffix_mask);
}

/* rf_parse_stamp() with a fast path within the cached minute. The text must be padded (see RF_PADDING). */
__attribute__((always_inline)) static inline bool rf_read_stamp(struct rf_str text, const struct rf_stamp_rules *rules,
								struct rf_stamp_cache *cache, struct rf_stamp *stamp)
{
	return G_LIKELY(rf_read_cached_stamp(text, cache, stamp)) || rf_read_epoch_ms(text, rules, stamp) ||
	       rf_parse_stamp(text, rules, cache, stamp);
}
