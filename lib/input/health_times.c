/* Checks that the log's time stamps are plausible, that they cover at least a week, and that they have no gaps. */
#include "input/details.h"
#include "input/internal.h"
#include "input/totals.h"

#define HOUR_MINUTES INT64_C(60)
#define DAY_MINUTES (24 * HOUR_MINUTES)
#define WEEK_DAYS 7
#define STRAY_MINUTES (366 * DAY_MINUTES) /* requests this far from the rest of the log are strays */
#define NIGHT_MINUTES (4 * HOUR_MINUTES)
#define REGULAR_DAY_MINUTES 20 /* an empty day is a gap only if the mean day has so many minutes with traffic */
#define SLOTS 12 /* an interval is cut into this many slots, and is busy if BUSY_SLOTS have traffic */
#define BUSY_SLOTS 10
#define ROUNDING_LEAST_REQUESTS 10 /* for each minute with traffic; fewer could be one scheduled job */
#define ONE_STAMP_LEAST_REQUESTS 1000

/* The minutes that have traffic, in order; `key` counts from the epoch, and `sum` is the requests. */
struct timeline {
	const struct rf_tally_entry *minutes;
	size_t count;
	const rf_zone *zone;
};

/* Minutes from `begin` up to, and not including, `end`. */
struct interval {
	int64_t begin, end;
};

struct minute_counts {
	GArray *minutes;
	int64_t by_second_of_minute[60];
};

static void count_second(void *context, struct rf_tally_entry second)
{
	struct minute_counts *minute_counts = context;
	GArray *minutes = minute_counts->minutes;
	struct rf_tally_entry minute = { rf_floor_div(second.key, 60), 0 };
	if (minutes->len == 0 || g_array_index(minutes, struct rf_tally_entry, minutes->len - 1).key != minute.key)
		g_array_append_val(minutes, minute);
	g_array_index(minutes, struct rf_tally_entry, minutes->len - 1).sum += second.sum;
	minute_counts->by_second_of_minute[second.key - minute.key * 60] += second.sum;
}

static struct interval extent(const struct timeline *timeline)
{
	return (struct interval){ timeline->minutes[0].key, timeline->minutes[timeline->count - 1].key + 1 };
}

static struct interval silence_before(const struct timeline *timeline, size_t index)
{
	return (struct interval){ timeline->minutes[index - 1].key + 1, timeline->minutes[index].key };
}

static int64_t minutes_in(struct interval interval)
{
	return interval.end - interval.begin;
}

static struct rf_span span_of(struct interval interval)
{
	return (struct rf_span){ interval.begin * RF_MINUTE_US, interval.end * RF_MINUTE_US };
}

static int64_t day_of(const struct timeline *timeline, int64_t minute)
{
	return rf_zone_day(timeline->zone, minute * RF_MINUTE_US);
}

static int64_t count_requests(const struct timeline *timeline)
{
	int64_t requests = 0;
	for (size_t index = 0; index < timeline->count; index++)
		requests += timeline->minutes[index].sum;
	return requests;
}

/* Splits the timeline at each silence of over a year, and returns the part with the most requests. */
static struct timeline main_part(const struct timeline *whole)
{
	struct timeline best = *whole;
	int64_t best_requests = 0;
	for (size_t begin = 0, end = 1; end <= whole->count; end++) {
		if (end < whole->count && minutes_in(silence_before(whole, end)) < STRAY_MINUTES)
			continue;
		struct timeline part = { whole->minutes + begin, end - begin, whole->zone };
		int64_t requests = count_requests(&part);
		if (requests >= best_requests) {
			best = part;
			best_requests = requests;
		}
		begin = end;
	}
	return best;
}

static void check_strays(rf_input *input, const struct timeline *timeline)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	int64_t strays = summary->requests - count_requests(timeline);
	int64_t left_out = input->source_totals->flaws[RF_FLAW_STRAY_TIME].lines;
	struct interval kept = extent(timeline);
	int64_t farthest_us = summary->first_us < kept.begin * RF_MINUTE_US ? summary->first_us : summary->last_us;
	if (strays > 0)
		rf_warn(input->warnings, (struct rf_warning){ RF_WARN_STRAY_REQUESTS, .count = strays,
							      .time_us = farthest_us, .span = span_of(kept) });
	else if (left_out > 0)
		rf_warn(input->warnings, (struct rf_warning){ RF_WARN_STRAY_LINES, .count = left_out });
}

static size_t index_of_largest(const int64_t *counts)
{
	size_t largest = 0;
	for (size_t index = 1; index < 60; index++)
		if (counts[index] > counts[largest])
			largest = index;
	return largest;
}

/* Warns if nearly every request falls in the same minute of the hour, or second of the minute. */
static bool check_rounding(rf_input *input, const int64_t *counts, enum rf_warning_kind kind, int64_t unit_us)
{
	int64_t requests = rf_trace_summary(input->trace)->requests;
	size_t largest = index_of_largest(counts);
	if (!rf_exceeds(counts[largest], (struct rf_share){ 95, 100 }, requests))
		return false;
	rf_warn(input->warnings, (struct rf_warning){ kind, .count = counts[largest], .whole = requests,
						      .time_us = (int64_t)largest * unit_us });
	return true;
}

static void check_repeated_stamps(rf_input *input, const struct timeline *timeline, const int64_t *by_second_of_minute)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	if (summary->first_us == summary->last_us && summary->requests >= ONE_STAMP_LEAST_REQUESTS)
		rf_warn(input->warnings, (struct rf_warning){ RF_WARN_ONE_STAMP, .count = summary->requests });
	if (summary->requests < ROUNDING_LEAST_REQUESTS * (int64_t)timeline->count)
		return;

	int64_t by_minute_of_hour[60] = { 0 }, hours = 0, last_hour = INT64_MIN;
	for (size_t index = 0; index < timeline->count; index++) {
		int64_t hour = rf_floor_div(timeline->minutes[index].key, HOUR_MINUTES);
		by_minute_of_hour[timeline->minutes[index].key - hour * HOUR_MINUTES] += timeline->minutes[index].sum;
		hours += hour != last_hour;
		last_hour = hour;
	}
	/* A single spike also puts most requests in one minute, and is no sign of rounded stamps. */
	for (size_t index = 0; index < timeline->count; index++)
		if (timeline->minutes[index].sum > summary->requests / 2)
			return;
	if (hours >= 6 && check_rounding(input, by_minute_of_hour, RF_WARN_ONE_MINUTE_OF_HOUR, RF_MINUTE_US))
		return;
	if (timeline->count >= 30)
		check_rounding(input, by_second_of_minute, RF_WARN_ONE_SECOND_OF_MINUTE, RF_SECOND_US);
}

/* The pauses that are usual in a log, against which its length and its gaps are measured. */
struct daily_pattern {
	int64_t days; /* with traffic */
	int64_t longest_pause_minutes; /* among the pauses that are shorter than a day */
	bool pauses_nightly; /* most days have a long pause, as in an office */
};

static struct daily_pattern find_pattern(const struct timeline *timeline)
{
	struct daily_pattern pattern = { .days = 1 };
	int64_t nights = 0, day = day_of(timeline, timeline->minutes[0].key);
	for (size_t index = 1; index < timeline->count; index++) {
		int64_t pause_minutes = minutes_in(silence_before(timeline, index)), before = day;
		day = day_of(timeline, timeline->minutes[index].key);
		pattern.days += day != before;
		nights += pause_minutes >= NIGHT_MINUTES && pause_minutes < DAY_MINUTES;
		if (pause_minutes < DAY_MINUTES)
			pattern.longest_pause_minutes = MAX(pattern.longest_pause_minutes, pause_minutes);
	}
	pattern.pauses_nightly = 2 * nights >= pattern.days;
	return pattern;
}

static void check_length(rf_input *input, const struct timeline *timeline, struct daily_pattern pattern)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	int64_t minutes = minutes_in(extent(timeline));
	/* A week's log may begin and end with a pause of its usual length. */
	if (minutes + MAX(pattern.longest_pause_minutes, HOUR_MINUTES) < WEEK_DAYS * DAY_MINUTES)
		rf_warn(input->warnings,
			(struct rf_warning){ RF_WARN_SHORT_LOG, .time_us = MIN(minutes * RF_MINUTE_US,
									       summary->last_us - summary->first_us +
										       input->resolution_us) });
	else if (pattern.days < WEEK_DAYS)
		rf_warn(input->warnings, (struct rf_warning){ RF_WARN_FEW_DAYS, .count = pattern.days });
}

static bool has_traffic(const struct timeline *timeline, struct interval interval)
{
	size_t low = 0, high = timeline->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (timeline->minutes[middle].key < interval.begin)
			low = middle + 1;
		else
			high = middle;
	}
	return low < timeline->count && timeline->minutes[low].key < interval.end;
}

static bool is_busy(const struct timeline *timeline, struct interval interval)
{
	int busy = 0;
	for (int64_t slot = 0; slot < SLOTS; slot++)
		busy += has_traffic(timeline,
				    (struct interval){ interval.begin + minutes_in(interval) * slot / SLOTS,
						       interval.begin + minutes_in(interval) * (slot + 1) / SLOTS });
	return busy >= BUSY_SLOTS;
}

static bool lies_within(const struct timeline *timeline, struct interval interval)
{
	return interval.begin >= extent(timeline).begin && interval.end <= extent(timeline).end;
}

static struct interval shifted_by_days(struct interval interval, int64_t days)
{
	return (struct interval){ interval.begin + days * DAY_MINUTES, interval.end + days * DAY_MINUTES };
}

/*
 * Whether the hours of the silence are busy on most days within a week of it. If the log has no such day, the hours
 * just before and after the silence must both be busy.
 */
static bool is_usually_busy(const struct timeline *timeline, struct interval silence)
{
	int compared = 0, busy = 0;
	for (int64_t days = -WEEK_DAYS; days <= WEEK_DAYS; days++) {
		if (days == 0 || !lies_within(timeline, shifted_by_days(silence, days)))
			continue;
		compared++;
		busy += is_busy(timeline, shifted_by_days(silence, days));
	}
	if (compared > 0)
		return 2 * busy > compared;
	struct interval whole = extent(timeline);
	struct interval before = { MAX(whole.begin, silence.begin - minutes_in(silence)), silence.begin };
	struct interval after = { silence.end, MIN(whole.end, silence.end + minutes_in(silence)) };
	return is_busy(timeline, before) && is_busy(timeline, after);
}

static bool is_weekend(int64_t day)
{
	return day - 2 - rf_floor_div(day - 2, WEEK_DAYS) * WEEK_DAYS < 2; /* day 2 was a Saturday */
}

static bool is_gap(const struct timeline *timeline, struct interval silence, struct daily_pattern pattern)
{
	if (minutes_in(silence) < HOUR_MINUTES)
		return false;
	int64_t first_empty_day = day_of(timeline, silence.begin - 1) + 1, end_day = day_of(timeline, silence.end);
	if (first_empty_day >= end_day)
		return is_usually_busy(timeline, silence);
	if (pattern.pauses_nightly && end_day - first_empty_day <= 2 && is_weekend(first_empty_day) &&
	    is_weekend(end_day - 1))
		return false;
	return (int64_t)timeline->count >= REGULAR_DAY_MINUTES * pattern.days;
}

static int by_longest(const void *a, const void *b)
{
	int64_t left = minutes_in(*(const struct interval *)a), right = minutes_in(*(const struct interval *)b);
	return RF_COMPARE(right, left);
}

/* Adds the parts of a silence that are gaps. A time that the filter sets apart is none. */
static void add_gaps(GArray *gaps, const rf_filter *filter, const struct timeline *timeline, struct interval silence,
		     struct daily_pattern pattern)
{
	if (!is_gap(timeline, silence, pattern))
		return;
	bool has_times = filter->fields & RF_WITH(ARRIVAL);
	for (struct interval part = { silence.begin, silence.begin }; part.begin < silence.end;
	     part.begin = ++part.end) {
		while (part.end < silence.end && !(has_times && rf_filter_sets_apart(filter, part.end * RF_MINUTE_US)))
			part.end++;
		if (is_gap(timeline, part, pattern))
			g_array_append_val(gaps, part);
	}
}

static void check_gaps(rf_input *input, const struct timeline *timeline, struct daily_pattern pattern)
{
	g_autoptr(GArray) gaps = g_array_new(false, false, sizeof(struct interval));
	for (size_t index = 1; index < timeline->count; index++)
		add_gaps(gaps, input->details->choice.filter, timeline, silence_before(timeline, index), pattern);
	if (gaps->len == 0)
		return;
	g_array_sort(gaps, by_longest);
	GArray *items = rf_warning_items_new();
	for (guint index = 0; index < gaps->len; index++)
		rf_add_warning_item(items, (struct rf_warning_item){
						   .span = span_of(g_array_index(gaps, struct interval, index)) });
	rf_warn(input->warnings, (struct rf_warning){ RF_WARN_GAPS, .items = items });
}

static bool has_zoneless_source(const rf_input *input)
{
	for (guint index = 0; index < input->details->sources->len; index++)
		if (((const struct rf_source *)input->details->sources->pdata[index])->zoneless)
			return true;
	return false;
}

/* When the clocks go back, the stamps of two hours are all read as the first, and the second is left empty. */
static void check_repeated_hour(rf_input *input, const struct timeline *timeline)
{
	for (size_t index = 1; input->zone && index < timeline->count; index++) {
		struct interval silence = silence_before(timeline, index);
		int64_t last_us = (silence.begin - 1) * RF_MINUTE_US;
		if (minutes_in(silence) < HOUR_MINUTES || !has_zoneless_source(input) ||
		    rf_zone_to_local(input->zone, last_us) != rf_zone_to_local(input->zone, last_us + RF_HOUR_US))
			continue;
		rf_warn(input->warnings, (struct rf_warning){ RF_WARN_REPEATED_HOUR, .time_us = last_us });
		return;
	}
}

/* Without the right --timezone there is no empty hour, but the lines still show the step. Unsorted ones show many. */
static void check_steps_back(rf_input *input)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	for (guint index = 0; index < input->details->sources->len; index++) {
		const struct rf_source *source = input->details->sources->pdata[index];
		struct rf_steps_back step = source->steps_back;
		int64_t step_us = step.from_us - step.to_us,
			years = (source->last_us - source->first_us) / (364 * RF_DAY_US);
		if (step.count == 0 || step.count > years + 1 || step_us < 30 * RF_MINUTE_US ||
		    step_us > RF_HOUR_US + 2 * RF_MINUTE_US || source->origin.source_first_us >= step.from_us ||
		    step.to_us > summary->last_us || step.from_us < summary->first_us ||
		    rf_filter_sets_apart(input->details->choice.filter, step.to_us))
			continue;
		rf_warn(input->warnings,
			(struct rf_warning){ RF_WARN_STEP_BACK, source->name, .span = { step.to_us, step.from_us } });
		return;
	}
}

void rf_health_check_times(rf_input *input)
{
	g_autoptr(GArray) minutes = g_array_new(false, false, sizeof(struct rf_tally_entry));
	struct minute_counts minute_counts = { .minutes = minutes };
	rf_tally_each(&rf_trace_summary(input->trace)->per_second, count_second, &minute_counts);

	struct timeline whole = { &g_array_index(minutes, struct rf_tally_entry, 0), minutes->len, input->zone };
	struct timeline timeline = main_part(&whole);
	struct daily_pattern pattern = find_pattern(&timeline);
	check_strays(input, &timeline);
	check_repeated_stamps(input, &timeline, minute_counts.by_second_of_minute);
	check_repeated_hour(input, &timeline);
	if (!rf_has_warning(input->warnings, RF_WARN_REPEATED_HOUR))
		check_steps_back(input);
	check_length(input, &timeline, pattern);
	check_gaps(input, &timeline, pattern);
}
