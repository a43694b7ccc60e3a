/* The counts of the present window and the one before, for algorithms that weigh the two. */
#pragma once

#include "limiter/budget.h"

/* Times are in the algorithm's own unit. `begin` means nothing while both counts are 0. */
struct rf_two_windows {
	int64_t begin, current, previous;
};

/* Moves on to the window that holds `now`. False if nothing is left of the past, and `begin` must be chosen anew. */
static inline bool rf_two_windows_roll(struct rf_two_windows *windows, int64_t now, int64_t length)
{
	int64_t age = now - windows->begin;
	if (age >= 2 * length || (windows->current == 0 && windows->previous == 0))
		return false;
	if (age >= length)
		*windows = (struct rf_two_windows){ windows->begin + length, 0, windows->current };
	return true;
}

/* The previous count times the time left in the present window. */
static inline rf_int128 rf_two_windows_weighted_previous(const struct rf_two_windows *windows, int64_t now,
							 int64_t length)
{
	return (rf_int128)windows->previous * MIN(windows->begin + length - now, length);
}

/* For a value that is not negative. A 128-bit division is a slow call, and seldom needed. */
static inline rf_int128 rf_divide_wide(rf_int128 value, int64_t divisor)
{
	return value <= INT64_MAX ? (int64_t)value / divisor : value / divisor;
}

/*
 * When the estimate, which is now above `room`, has fallen to it. `slack` is how far the carried product may stand
 * above that, where the algorithm rounds down.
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
