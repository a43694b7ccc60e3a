/*
 * Converts between times, dates, and the days and months of a time zone. A time is in microseconds since 1970, UTC. A
 * loaded zone is read-only, so threads can share it. Every function takes a NULL zone as UTC.
 */
#pragma once

#include "base/units.h"

typedef struct rf_zone rf_zone;

/* Europe/Paris, UTC, +02:00, or UTC+2 (two hours east, as people mean it). */
rf_zone *rf_zone_new(const char *name, GError **error);
void rf_zone_free(rf_zone *zone);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_zone, rf_zone_free)

const char *rf_zone_name(const rf_zone *zone);
/* Converts to local time: microseconds since the zone's clocks read 1970-01-01 00:00. */
int64_t rf_zone_to_local(const rf_zone *zone, int64_t time_us);
/*
 * Converts back. A local time that occurs twice gives its first occurrence; one that the clocks skipped uses the offset
 * from before the change.
 */
int64_t rf_zone_from_local(const rf_zone *zone, int64_t local_us);

struct rf_date {
	int year, month, day;
};

/* A `day` is a number of days since 1970-01-01. */
int64_t rf_day_of_date(struct rf_date date);
struct rf_date rf_date_of_day(int64_t day);
bool rf_date_is_valid(struct rf_date date);
int64_t rf_zone_day(const rf_zone *zone, int64_t time_us);

/* From `begin_us` up to, and not including, `end_us`. */
struct rf_span {
	int64_t begin_us, end_us;
};

#define RF_ALL_TIME ((struct rf_span){ INT64_MIN, INT64_MAX })

struct rf_span rf_day_span(const rf_zone *zone, int64_t day);
struct rf_span rf_month_span(const rf_zone *zone, int64_t time_us);
/*
 * The window of `length_us` that contains `time_us`. Windows of whole days begin at the zone's midnight; others at
 * multiples of their length since 1970.
 */
struct rf_span rf_window_span(const rf_zone *zone, int64_t length_us, int64_t time_us);

/* A time typed by the user: 2026-11, 2026-11-03, 2026-11-03 14:00, or RFC 3339. */
bool rf_parse_time(const char *text, const rf_zone *zone, int64_t *time_us, GError **error);
/* FROM/LENGTH or FROM/UNTIL, as an ISO 8601 interval is written; or a day or a month alone. It may be empty. */
bool rf_parse_span(const char *text, const rf_zone *zone, struct rf_span *span, GError **error);

struct rf_words rf_time_rfc3339(int64_t time_us); /* in UTC, with a fraction only where there is one */
struct rf_words rf_time_words(const rf_zone *zone, int64_t time_us); /* 2024-05-13 17:52:04 */
struct rf_words rf_minute_words(const rf_zone *zone, int64_t time_us); /* 2024-05-13 17:52 */
struct rf_words rf_day_words(int64_t day); /* 2024-05-13 */
struct rf_words rf_days_words(int64_t first_day, int64_t last_day); /* 2024-05-13 to 2024-05-19, or the one day */
