/* Keeps the counts of the current and the previous window, for algorithms that estimate a sliding window from them. */
#pragma once

#include "limiter/budget.h"

/* Times are in the algorithm's own unit. `begin` means nothing while both counts are 0. */
struct rf_two_windows {
	int64_t begin, current, previous;
};

/*
 * Advances to the window that contains `now`. Returns false if both counts are 0 or have expired; the algorithm must
 * then start again with a new `begin`.
 */
static inline bool rf_two_windows_roll(struct rf_two_windows *windows, int64_t now, int64_t length)
{
	int64_t age = now - windows->begin;
	if (age >= 2 * length || (windows->current == 0 && windows->previous == 0))
		return false;
	if (age >= length)
		*windows = (struct rf_two_windows){ windows->begin + length, 0, windows->current };
	return true;
}

/* The previous count times the time left in the current window. Divide by `length` for its part of the estimate. */
static inline rf_int128 rf_two_windows_weighted_previous(const struct rf_two_windows *windows, int64_t now,
							 int64_t length)
{
	return (rf_int128)windows->previous * MIN(windows->begin + length - now, length);
}

/* Divides a value that is not negative, in 64 bits where it fits: a 128-bit division is a slow library call. */
static inline rf_int128 rf_divide_wide(rf_int128 value, int64_t divisor)
{
	return value <= INT64_MAX ? (int64_t)value / divisor : value / divisor;
}

/*
 * The time at which the estimate, now above `most_used`, has fallen to it. For an algorithm that rounds the estimate
 * down, `slack` is how much rf_two_windows_weighted_previous() may exceed the exact bound.
 */
static inline int64_t rf_two_windows_admission_time(struct rf_two_windows windows, int64_t length, int64_t most_used,
						    int64_t slack)
{
	if (windows.current > most_used)
		windows = (struct rf_two_windows){ windows.begin + length, 0, windows.current };
	rf_int128 left =
		rf_divide_wide((rf_int128)(most_used - windows.current) * length + slack, MAX(windows.previous, 1));
	return windows.begin + length - (int64_t)left;
}
