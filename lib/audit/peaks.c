/*
 * Finds one caller's peak number of requests in a second, ten seconds, a minute, an hour and a day, both in calendar
 * windows, which are aligned with the clock, and in rolling windows, which may start at any time.
 */
#include "audit/scans.h"

static const int64_t window_us[RF_PEAK_WINDOWS] = { RF_SECOND_US, 10 * RF_SECOND_US, RF_MINUTE_US, RF_HOUR_US,
						    RF_DAY_US };

struct calendar_count {
	uint64_t index;
	int64_t requests;
};

/* Counts a request in the window `index`. It has no branch, as a change of window is hard to predict. */
static inline void count_in(struct calendar_count *count, uint64_t index)
{
	count->requests = (count->requests & -(int64_t)(index == count->index)) + 1;
	count->index = index;
}

/*
 * Counts the rows from `row` that arrive before `end_us`, and returns the first row after them. All lie in the hour
 * that starts at `hour_us`, so their offsets fit in 32 bits.
 */
static size_t count_within_hour(const struct rf_block *block, size_t row, int64_t hour_us, int64_t end_us,
				int64_t burst_threshold, struct calendar_count *counts, struct rf_caller_peaks *peaks)
{
	struct calendar_count second = counts[RF_PEAK_SECOND], ten = counts[RF_PEAK_10_SECONDS],
			      minute = counts[RF_PEAK_MINUTE];
	int64_t active_minutes = 0;
	for (; row < block->count && block->arrival_us[row] < end_us; row++) {
		uint32_t into_s = (uint32_t)(block->arrival_us[row] - hour_us) / (uint32_t)RF_SECOND_US;
		count_in(&second, into_s);
		count_in(&ten, into_s / 10);
		count_in(&minute, into_s / 60);
		active_minutes += minute.requests == 1;
		if (G_UNLIKELY(second.requests > peaks->calendar[RF_PEAK_SECOND]))
			peaks->calendar[RF_PEAK_SECOND] = second.requests;
		if (G_UNLIKELY(ten.requests > peaks->calendar[RF_PEAK_10_SECONDS]))
			peaks->calendar[RF_PEAK_10_SECONDS] = ten.requests;
		if (G_UNLIKELY(minute.requests > peaks->calendar[RF_PEAK_MINUTE])) {
			peaks->calendar[RF_PEAK_MINUTE] = minute.requests;
			peaks->peak_minute_us = hour_us + (int64_t)minute.index * RF_MINUTE_US;
		}
		if (second.requests > burst_threshold) {
			bool begins = second.requests == burst_threshold + 1;
			peaks->burst_seconds += begins;
			peaks->burst_requests += begins ? second.requests : 1;
		}
	}
	peaks->active_minutes += active_minutes;
	counts[RF_PEAK_SECOND] = second;
	counts[RF_PEAK_10_SECONDS] = ten;
	counts[RF_PEAK_MINUTE] = minute;
	return row;
}

struct calendar {
	int64_t hour_end_us, day_end_us;
	struct calendar_count counts[RF_PEAK_WINDOWS];
};

static void count_calendar(const struct rf_block *block, const rf_zone *zone, int64_t burst_threshold,
			   struct calendar *calendar, struct rf_caller_peaks *peaks)
{
	for (size_t row = 0; row < block->count;) {
		int64_t now_us = block->arrival_us[row];
		if (now_us >= calendar->hour_end_us) {
			calendar->hour_end_us = (rf_floor_div(now_us, RF_HOUR_US) + 1) * RF_HOUR_US;
			memset(calendar->counts, 0, RF_PEAK_DAY * sizeof(*calendar->counts));
		}
		if (now_us >= calendar->day_end_us) {
			calendar->day_end_us = rf_window_span(zone, RF_DAY_US, now_us).end_us;
			calendar->counts[RF_PEAK_DAY].requests = 0;
			peaks->active_days++;
		}
		size_t first_row = row;
		row = count_within_hour(block, row, calendar->hour_end_us - RF_HOUR_US,
					MIN(calendar->hour_end_us, calendar->day_end_us), burst_threshold,
					calendar->counts, peaks);
		for (enum rf_peak_window window = RF_PEAK_HOUR; window <= RF_PEAK_DAY; window++) {
			calendar->counts[window].requests += (int64_t)(row - first_row);
			peaks->calendar[window] = MAX(peaks->calendar[window], calendar->counts[window].requests);
		}
	}
}

/*
 * A second position in the caller's requests, which lags behind the current request by as many requests as the rolling
 * peak so far. The peak grows by one exactly when the request at that position is still inside the window, so the
 * requests between the two need not be kept.
 */
struct lagging_cursor {
	rf_cursor *cursor;
	const int64_t *next_us, *end_us;
};

static void count_rolling(const struct rf_block *block, int64_t length_us, struct lagging_cursor *lagging,
			  int64_t *peak)
{
	const int64_t *now_us = block->arrival_us, *end_us = now_us + block->count;
	while (now_us < end_us) {
		if (lagging->next_us == lagging->end_us) {
			const struct rf_block *behind = rf_cursor_next(lagging->cursor);
			if (!behind) /* a failed read, which the pass reports */
				return;
			*lagging = (struct lagging_cursor){ lagging->cursor, behind->arrival_us,
							    behind->arrival_us + behind->count };
		}
		const int64_t *then_us = lagging->next_us;
		ptrdiff_t steps = MIN(end_us - now_us, lagging->end_us - then_us), step = 0;
		while (step < steps && now_us[step] - then_us[step] >= length_us)
			step++;
		bool grows = step < steps;
		*peak += grows;
		now_us += step + grows;
		lagging->next_us += step;
	}
}

void rf_scan_peaks(rf_cursor *cursor, const rf_zone *zone, int64_t burst_threshold, struct rf_caller_peaks *peaks)
{
	struct calendar calendar = { INT64_MIN, INT64_MIN };
	struct lagging_cursor lagging[RF_PEAK_WINDOWS];
	const struct rf_block *block = rf_cursor_next(cursor);
	for (unsigned window = 0; block && window < RF_PEAK_WINDOWS; window++)
		lagging[window] =
			(int64_t)block->count == rf_cursor_rows(cursor)
				? (struct lagging_cursor){ NULL, block->arrival_us, block->arrival_us + block->count }
				: (struct lagging_cursor){ rf_cursor_extra(cursor, window) };
	for (; block; block = rf_cursor_next(cursor)) {
		count_calendar(block, zone, burst_threshold, &calendar, peaks);
		for (unsigned window = 0; window < RF_PEAK_WINDOWS; window++)
			count_rolling(block, window_us[window], &lagging[window], &peaks->rolling[window]);
	}
}
