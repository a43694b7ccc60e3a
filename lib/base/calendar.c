/* Implements time zones as sorted lists of UTC offset changes, and does date arithmetic without the C library. */
#include "base/calendar.h"

#include <string.h>

#define DAY_S 86400
#define LAST_LISTED_YEAR 2100

struct offset_change {
	int64_t from_us, offset_us;
};

struct rf_zone {
	char *name;
	GArray *changes; /* struct offset_change, sorted by time; the first is at INT64_MIN */
};

static int64_t offset_at_s(GTimeZone *rules, int64_t time_s)
{
	return g_time_zone_get_offset(rules, g_time_zone_find_interval(rules, G_TIME_TYPE_UNIVERSAL, time_s));
}

/* Samples the offset once a day from 1970 on, and finds the exact second of each change by bisection. */
static GArray *list_offset_changes(GTimeZone *rules)
{
	GArray *changes = g_array_new(false, false, sizeof(struct offset_change));
	int64_t offset_s = offset_at_s(rules, 0);
	g_array_append_vals(changes, &(struct offset_change){ INT64_MIN, offset_s * RF_SECOND_US }, 1);
	int64_t end_s = rf_day_of_date((struct rf_date){ LAST_LISTED_YEAR + 1, 1, 1 }) * DAY_S;
	for (int64_t day_s = DAY_S; day_s < end_s; day_s += DAY_S) {
		if (offset_at_s(rules, day_s) == offset_s)
			continue;
		int64_t before_s = day_s - DAY_S, after_s = day_s;
		while (after_s - before_s > 1) {
			int64_t middle_s = (before_s + after_s) / 2;
			*(offset_at_s(rules, middle_s) == offset_s ? &before_s : &after_s) = middle_s;
		}
		offset_s = offset_at_s(rules, after_s);
		struct offset_change change = { after_s * RF_SECOND_US, offset_s * RF_SECOND_US };
		g_array_append_val(changes, change);
	}
	return changes;
}

rf_zone *rf_zone_new(const char *name, GError **error)
{
	/*
	 * GLib follows POSIX, where UTC+2 lies west of Greenwich, and accepts any letters before an offset as a zone's
	 * name. Users mean neither.
	 */
	const char *identifier =
		g_regex_match_simple("^(UTC|GMT)[+-]", name, G_REGEX_RAW | G_REGEX_CASELESS, 0) ? name + 3 : name;
	g_autofree char *offset = NULL;
	if (g_regex_match_simple("^[+-][0-9](:[0-9][0-9])?$", identifier, G_REGEX_RAW, 0)) {
		offset = g_strdup_printf("%c0%s", identifier[0], identifier + 1);
		identifier = offset;
	}
	if (g_ascii_strcasecmp(name, "utc") == 0)
		identifier = "UTC";
	bool posix_rule = g_regex_match_simple("^[A-Za-z]+[+-]?[0-9:]+$", identifier, G_REGEX_RAW, 0);
	g_autoptr(GTimeZone) rules = *identifier && !posix_rule ? g_time_zone_new_identifier(identifier) : NULL;
	if (!rules) {
		rf_fail(error,
			"unknown time zone '%s' (try Europe/Paris, UTC or +02:00; names need the tzdata package)",
			name);
		return NULL;
	}
	rf_zone *zone = g_new(rf_zone, 1);
	*zone = (rf_zone){ g_strdup(name), list_offset_changes(rules) };
	return zone;
}

void rf_zone_free(rf_zone *zone)
{
	if (!zone)
		return;
	g_free(zone->name);
	g_array_unref(zone->changes);
	g_free(zone);
}

const char *rf_zone_name(const rf_zone *zone)
{
	return zone ? zone->name : "UTC";
}

static int64_t offset_at_us(const rf_zone *zone, int64_t time_us)
{
	if (!zone)
		return 0;
	const struct offset_change *changes = (const void *)zone->changes->data;
	size_t low = 0, high = zone->changes->len;
	while (high - low > 1) {
		size_t middle = (low + high) / 2;
		*(changes[middle].from_us <= time_us ? &low : &high) = middle;
	}
	return changes[low].offset_us;
}

int64_t rf_zone_to_local(const rf_zone *zone, int64_t time_us)
{
	return time_us + offset_at_us(zone, time_us);
}

int64_t rf_zone_from_local(const rf_zone *zone, int64_t local_us)
{
	int64_t early_us = local_us - offset_at_us(zone, local_us - RF_DAY_US);
	int64_t late_us = local_us - offset_at_us(zone, local_us + RF_DAY_US);
	if (early_us == late_us || rf_zone_to_local(zone, early_us) == local_us)
		return early_us;
	return rf_zone_to_local(zone, late_us) == local_us ? late_us : early_us;
}

static bool is_leap_year(int year)
{
	return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static int days_before_month(int year, int month)
{
	static const int in_common_year[] = { 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365 };
	return in_common_year[month - 1] + (month > 2 && is_leap_year(year));
}

int64_t rf_day_of_date(struct rf_date date)
{
	const int64_t days_from_year_1_to_1970 = 719162;
	int64_t years = date.year - 1;
	int64_t leap_days = rf_floor_div(years, 4) - rf_floor_div(years, 100) + rf_floor_div(years, 400);
	return years * 365 + leap_days + days_before_month(date.year, date.month) + date.day - 1 -
	       days_from_year_1_to_1970;
}

struct rf_date rf_date_of_day(int64_t day)
{
	const int64_t days_in_400_years = 146097;
	struct rf_date date = { (int)(1971 + rf_floor_div(day * 400, days_in_400_years)), 1, 1 };
	while (rf_day_of_date(date) > day)
		date.year--;
	int day_of_year = (int)(day - rf_day_of_date(date));
	while (days_before_month(date.year, date.month + 1) <= day_of_year)
		date.month++;
	date.day = day_of_year - days_before_month(date.year, date.month) + 1;
	return date;
}

bool rf_date_is_valid(struct rf_date date)
{
	return date.year >= 1 && date.year <= 9999 && date.month >= 1 && date.month <= 12 && date.day >= 1 &&
	       date.day <= days_before_month(date.year, date.month + 1) - days_before_month(date.year, date.month);
}

int64_t rf_zone_day(const rf_zone *zone, int64_t time_us)
{
	return rf_floor_div(rf_zone_to_local(zone, time_us), RF_DAY_US);
}

static struct rf_span span_of_days(const rf_zone *zone, int64_t first_day, int64_t end_day)
{
	return (struct rf_span){ rf_zone_from_local(zone, first_day * RF_DAY_US),
				 rf_zone_from_local(zone, end_day * RF_DAY_US) };
}

struct rf_span rf_day_span(const rf_zone *zone, int64_t day)
{
	return span_of_days(zone, day, day + 1);
}

struct rf_span rf_month_span(const rf_zone *zone, int64_t time_us)
{
	struct rf_date first = rf_date_of_day(rf_zone_day(zone, time_us));
	first.day = 1;
	struct rf_date next = { first.year + first.month / 12, first.month % 12 + 1, 1 };
	return span_of_days(zone, rf_day_of_date(first), rf_day_of_date(next));
}

struct rf_span rf_window_span(const rf_zone *zone, int64_t length_us, int64_t time_us)
{
	if (!zone || length_us % RF_DAY_US != 0) {
		int64_t begin_us = rf_floor_div(time_us, length_us) * length_us;
		return (struct rf_span){ begin_us, begin_us + length_us };
	}
	int64_t days = length_us / RF_DAY_US;
	int64_t first_day = rf_floor_div(rf_zone_day(zone, time_us), days) * days;
	struct rf_span span = span_of_days(zone, first_day, first_day + days);
	/* Where clocks go back across midnight, the repeated minutes belong to the day that has begun. */
	return time_us < span.end_us ? span : span_of_days(zone, first_day + days, first_day + 2 * days);
}

bool rf_parse_time(const char *text, const rf_zone *zone, int64_t *time_us, GError **error)
{
	static const char first_moment[] = "0000-01-01T00:00:00";
	size_t length = strlen(text);
	bool is_partial = length == 7 || length == 10 || length == 16;
	g_autoptr(GString) completed = g_string_append(g_string_new(text), is_partial ? first_moment + length : "");
	if (length > 16 && text[13] == ':' && strchr("Z+-", text[16]))
		g_string_insert(completed, 16, ":00");
	const char *whole = completed->str;
	g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
	g_autoptr(GDateTime) zoned = g_date_time_new_from_iso8601(whole, NULL);
	g_autoptr(GDateTime) read = g_date_time_new_from_iso8601(whole, utc);
	if (!read)
		return rf_fail(error, "'%s' is not a time (try 2026-11-03, '2026-11-03 14:00' or 2026-11-03T14:00:00Z)",
			       text);
	int64_t read_us = g_date_time_to_unix(read) * RF_SECOND_US + g_date_time_get_microsecond(read);
	*time_us = zoned ? read_us : rf_zone_from_local(zone, read_us);
	return true;
}

bool rf_parse_span(const char *text, const rf_zone *zone, struct rf_span *span, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(text, "/", 2);
	const char *from = *parts ? g_strstrip(parts[0]) : "";
	if (!rf_parse_time(from, zone, &span->begin_us, error))
		return false;
	if (parts[1]) {
		int64_t length_us;
		if (!rf_parse_duration(g_strstrip(parts[1]), &length_us, NULL))
			return rf_parse_time(parts[1], zone, &span->end_us, error);
		span->end_us = rf_add_saturating(span->begin_us, length_us);
	} else if (strlen(from) == strlen("2026-11-03")) {
		*span = rf_day_span(zone, rf_zone_day(zone, span->begin_us));
	} else if (strlen(from) == strlen("2026-11")) {
		*span = rf_month_span(zone, span->begin_us);
	} else {
		return rf_fail(error, "'%s' has no end (write it as 2026-11-03T14:00/10min)", text);
	}
	return true;
}

struct rf_words rf_day_words(int64_t day)
{
	struct rf_date date = rf_date_of_day(day);
	return rf_words_printf("%04d-%02d-%02d", date.year, date.month, date.day);
}

struct rf_words rf_days_words(int64_t first_day, int64_t last_day)
{
	if (first_day == last_day)
		return rf_day_words(first_day);
	return rf_words_printf("%s to %s", rf_day_words(first_day).text, rf_day_words(last_day).text);
}

static struct rf_words clock_words(int64_t local_us, char separator)
{
	int64_t day = rf_floor_div(local_us, RF_DAY_US);
	int second = (int)((local_us - day * RF_DAY_US) / RF_SECOND_US);
	return rf_words_printf("%s%c%02d:%02d:%02d", rf_day_words(day).text, separator, second / 3600, second / 60 % 60,
			       second % 60);
}

struct rf_words rf_time_rfc3339(int64_t time_us)
{
	int fraction_us = (int)(time_us - rf_floor_div(time_us, RF_SECOND_US) * RF_SECOND_US);
	struct rf_words clock = clock_words(time_us, 'T');
	return fraction_us ? rf_words_printf("%s.%06dZ", clock.text, fraction_us) : rf_words_printf("%sZ", clock.text);
}

static int64_t offset_us_at(const rf_zone *zone, int64_t time_us)
{
	return rf_zone_to_local(zone, time_us) - time_us;
}

/* " +02:00" where a change of the clocks gives another moment the same local time; else nothing. */
static struct rf_words offset_if_repeated(const rf_zone *zone, int64_t time_us)
{
	int64_t offset_us = offset_us_at(zone, time_us);
	for (int side = -1; side <= 1; side += 2) {
		int64_t other_us = offset_us_at(zone, time_us + side * RF_DAY_US);
		int minutes = (int)(ABS(offset_us) / RF_MINUTE_US);
		if (other_us != offset_us && offset_us_at(zone, time_us + offset_us - other_us) == other_us)
			return rf_words_printf(" %c%02d:%02d", offset_us < 0 ? '-' : '+', minutes / 60, minutes % 60);
	}
	return (struct rf_words){ "" };
}

struct rf_words rf_time_words(const rf_zone *zone, int64_t time_us)
{
	return rf_words_printf("%s%s", clock_words(rf_zone_to_local(zone, time_us), ' ').text,
			       offset_if_repeated(zone, time_us).text);
}

struct rf_words rf_minute_words(const rf_zone *zone, int64_t time_us)
{
	struct rf_words clock = clock_words(rf_zone_to_local(zone, time_us), ' ');
	clock.text[strlen(clock.text) - strlen(":00")] = '\0';
	return rf_words_printf("%s%s", clock.text, offset_if_repeated(zone, time_us).text);
}
