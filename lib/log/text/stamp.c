/* Parses a time stamp in full: either a calendar date with a clock and a zone, or a number counted from an epoch. */
#include "log/text/stamp.h"

#define SPREADSHEET_EPOCH_DAYS 25569

struct scanner {
	const char *at, *end;
};

/* A calendar stamp, taken apart. */
struct calendar_stamp {
	struct rf_date date;
	int hour, minute, second, offset_minutes;
	const char *seconds_at, *suffix_at;
	struct rf_stamp fraction;
	bool zoned;
};

static bool take(struct scanner *in, const char *any_of)
{
	if (in->at == in->end || !*in->at || !strchr(any_of, *in->at))
		return false;
	in->at++;
	return true;
}

static void skip(struct scanner *in, const char *any_of)
{
	while (take(in, any_of))
		;
}

static bool take_word(struct scanner *in, const char *word)
{
	size_t length = strlen(word);
	if ((size_t)(in->end - in->at) < length || g_ascii_strncasecmp(in->at, word, length) != 0)
		return false;
	in->at += length;
	return true;
}

/* Returns how many digits were read. */
static int take_number(struct scanner *in, int most_digits, int *value)
{
	int digits = 0;
	for (*value = 0; digits < most_digits && in->at < in->end && rf_is_digit(*in->at); digits++)
		*value = *value * 10 + *in->at++ - '0';
	return digits;
}

/* Reads a month or weekday, short or in full. `names` has three letters for each. Returns its number from 1, or 0. */
static int take_name(struct scanner *in, const char *names)
{
	if (in->end - in->at < 3 || !g_ascii_isalpha(*in->at))
		return 0;
	for (int index = 0; *names; index++, names += 3) {
		if (*names != (*in->at | 0x20) || g_ascii_strncasecmp(in->at, names, 3) != 0)
			continue;
		while (in->at < in->end && g_ascii_isalpha(*in->at))
			in->at++;
		return index + 1;
	}
	return 0;
}

static bool take_month_name(struct scanner *in, int *month)
{
	*month = take_name(in, "janfebmaraprmayjunjulaugsepoctnovdec");
	return *month != 0;
}

static bool take_year(struct scanner *in, int *year)
{
	int digits = take_number(in, 4, year);
	if (digits == 2)
		*year += *year < 70 ? 2000 : 1900;
	return digits == 2 || digits == 4;
}

/* Reads what follows a month's name: "5, 2025", or just "5" where the year comes after the time. */
static bool take_day_and_year(struct scanner *in, struct rf_date *date)
{
	skip(in, " .-/");
	if (!take_number(in, 2, &date->day))
		return false;
	if (rf_starts_like(rf_str_between(in->at, in->end), " 99:"))
		return true;
	skip(in, ", -/");
	return take_year(in, &date->year);
}

static bool take_date(struct scanner *in, enum rf_date_order order, struct rf_date *date)
{
	if (take_name(in, "montuewedthufrisatsun"))
		skip(in, ", ");
	if (take_month_name(in, &date->month))
		return take_day_and_year(in, date);
	int digits = take_number(in, 4, &date->day);
	if (digits == 4) {
		date->year = date->day;
		take(in, "-/.");
		if (!take_month_name(in, &date->month) && !take_number(in, 2, &date->month))
			return false;
		take(in, "-/.");
		return take_number(in, 2, &date->day);
	}
	if (!digits || !take(in, "-/. "))
		return false;
	bool dotted = in->at[-1] == '.';
	if (!take_month_name(in, &date->month)) {
		if (!take_number(in, 2, &date->month) || (!order && !dotted && date->day != date->month))
			return false;
		if (order == RF_MONTH_FIRST)
			*date = (struct rf_date){ .month = date->day, .day = date->month };
	}
	return take(in, "-/. ") && take_year(in, &date->year);
}

static bool take_clock(struct scanner *in, struct calendar_stamp *parts)
{
	skip(in, "Tt :,_@-");
	if (!take_number(in, 2, &parts->hour))
		return false;
	take(in, ":");
	if (take_number(in, 2, &parts->minute) != 2)
		return false;
	if (take(in, ":") || (in->at < in->end && rf_is_digit(*in->at))) {
		parts->seconds_at = in->at;
		if (take_number(in, 2, &parts->second) != 2)
			return false;
		in->at = rf_read_fraction(in->at, in->end, &parts->fraction);
	}
	parts->suffix_at = in->at;
	skip(in, " ");
	bool afternoon = take_word(in, "pm");
	if (afternoon || take_word(in, "am")) {
		if (parts->hour > 12)
			return false;
		parts->hour = parts->hour % 12 + 12 * afternoon;
	}
	return parts->hour < 24 && parts->minute < 60 && parts->second <= 60;
}

static bool take_zone(struct scanner *in, struct calendar_stamp *parts)
{
	skip(in, " ");
	parts->zoned = take(in, "Zz") || take_word(in, "utc") || take_word(in, "gmt");
	if (!take(in, "+-"))
		return true;
	int sign = in->at[-1] == '-' ? -1 : 1, hours, minutes;
	if (!take_number(in, 2, &hours))
		return false;
	take(in, ":");
	int minute_digits = take_number(in, 2, &minutes);
	parts->offset_minutes = sign * (hours * 60 + minutes);
	parts->zoned = true;
	if (take(in, " ")) /* Go writes the zone's name after its offset */
		skip(in, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
	return hours < 24 && minutes < 60 && minute_digits != 1;
}

static void cache_minute(struct rf_stamp_cache *cache, struct rf_str text, const struct calendar_stamp *parts,
			 int64_t minute_us)
{
	size_t before = (size_t)(parts->seconds_at - text.ptr), after = (size_t)(rf_end(text) - parts->suffix_at);
	if (before > sizeof(cache->prefix) || after > sizeof(cache->suffix))
		return;
	*cache = (struct rf_stamp_cache){ before, after, .minute_us = minute_us, .zoneless = !parts->zoned };
	memcpy(cache->prefix, text.ptr, before);
	memset(cache->prefix_mask, 0xff, before);
	memcpy(&cache->suffix, parts->suffix_at, after);
	cache->suffix_mask = rf_word_mask(after);
}

static bool parse_calendar(struct rf_str text, const struct rf_stamp_rules *rules, struct rf_stamp_cache *cache,
			   struct rf_stamp *stamp)
{
	struct scanner in = { text.ptr, rf_end(text) };
	struct calendar_stamp parts = { .date.year = -1 };
	skip(&in, "[ ");
	if (!take_date(&in, rules->order, &parts.date) || !take_clock(&in, &parts) || !take_zone(&in, &parts))
		return false;
	skip(&in, " ");
	if (parts.date.year < 0 && in.at == in.end && rules->first_month.year)
		parts.date.year = rules->first_month.year + (parts.date.month < rules->first_month.month);
	if (parts.date.year < 0 && !take_year(&in, &parts.date.year))
		return false;
	skip(&in, "] ");
	if (in.at != in.end || !rf_date_is_valid(parts.date))
		return false;
	int64_t minute_us = rf_day_of_date(parts.date) * RF_DAY_US + parts.hour * RF_HOUR_US +
			    (parts.minute - parts.offset_minutes) * RF_MINUTE_US;
	if (!parts.zoned)
		minute_us = rf_zone_from_local(rules->zone, minute_us);
	*stamp = (struct rf_stamp){ minute_us + parts.second * RF_SECOND_US + parts.fraction.time_us,
				    parts.fraction.resolution, !parts.zoned };
	if (parts.seconds_at)
		cache_minute(cache, text, &parts, minute_us);
	return true;
}

/* Seconds reach 10^11 in the year 5138, and milliseconds passed it in 1973. */
static enum rf_unit unit_by_size(struct rf_decimal number)
{
	int64_t whole;
	if (!rf_decimal_shift(number, 0, &whole) || whole >= INT64_C(100000000000000000))
		return RF_UNIT_NS;
	return whole < INT64_C(100000000000) ? RF_UNIT_S : whole < INT64_C(100000000000000) ? RF_UNIT_MS : RF_UNIT_US;
}

/* Spreadsheets count days from 30 December 1899, with a fraction that is precise to milliseconds at best. */
static struct rf_stamp from_serial_day(struct rf_decimal number, const rf_zone *zone)
{
	int64_t picodays;
	if (!rf_decimal_shift(number, 12, &picodays))
		return (struct rf_stamp){ INT64_MAX };
	int64_t ms = (int64_t)(((rf_int128)picodays * 864 + 5000000) / 10000000);
	return (struct rf_stamp){ rf_zone_from_local(zone, ms * RF_MS_US - SPREADSHEET_EPOCH_DAYS * RF_DAY_US),
				  ms % 1000 ? RF_RESOLUTION_MS : RF_RESOLUTION_SECOND, true };
}

static struct rf_stamp from_number(struct rf_decimal number, const struct rf_stamp_rules *rules)
{
	enum rf_unit unit = rules->unit ? rules->unit : unit_by_size(number);
	if (unit == RF_UNIT_DAYS)
		return from_serial_day(number, rules->zone);
	int64_t time_ns;
	if (number.negative || !rf_decimal_shift(number, 3 * ((int)unit - RF_UNIT_NS), &time_ns))
		return (struct rf_stamp){ INT64_MAX };
	/* A lone ".0" is how floats print a whole number. */
	int decimals = 3 * (RF_UNIT_S - (int)unit) - number.exponent;
	bool whole = decimals <= 0 || (decimals == 1 && number.digits % 10 == 0);
	return (struct rf_stamp){ time_ns / 1000, whole		 ? RF_RESOLUTION_SECOND
						  : decimals > 3 ? RF_RESOLUTION_US
								 : RF_RESOLUTION_MS };
}

bool rf_parse_stamp(struct rf_str text, const struct rf_stamp_rules *rules, struct rf_stamp_cache *cache,
		    struct rf_stamp *stamp)
{
	struct rf_decimal number;
	if (text.len == 0)
		return false;
	bool compact_date = text.len == 14 && !rules->unit && rf_starts_like(text, "20999999999999");
	if (compact_date || rf_read_decimal(text, rules->decimal_mark, &number) != text.len)
		return parse_calendar(text, rules, cache, stamp);
	*stamp = from_number(number, rules);
	return true;
}
