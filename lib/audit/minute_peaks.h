/*
 * Finds the most that is spent in a minute. One caller's costs come in order. Those of a pool of callers do not, so
 * they are summed by second, and then by microsecond in only those seconds where the peak could begin or end.
 */
#pragma once

#include "audit/costs.h"

/* The last 60 seconds of costs. It starts as zeros. */
struct rf_minute_window {
	GArray *recent; /* struct rf_tally_entry: a time and a cost */
	guint first; /* those before it have left the window */
	rf_int128 in_window, in_minute;
	int64_t minute_us;
	struct rf_cost_peaks peaks;
};

/* Times must not decrease. */
void rf_minute_window_add(struct rf_minute_window *window, int64_t time_us, int64_t cost);
/* Returns the peaks, and leaves the window ready for other costs. */
struct rf_cost_peaks rf_minute_window_take(struct rf_minute_window *window);
void rf_minute_window_clear(struct rf_minute_window *window);

/* A tally of pools has a key for each pool and time. No time is a year before 1970, or after 2200. */
#define RF_MOST_POOLS 1024
#define RF_POOL_KEYS (INT64_C(1) << 53)
#define RF_POOL_EPOCH_US (-400 * RF_DAY_US)

static inline int64_t rf_pool_key(uint32_t pool, int64_t time_us)
{
	return pool * RF_POOL_KEYS + (time_us - RF_POOL_EPOCH_US);
}

/* From the sums at the start of each second, marks in `edges` the seconds that must be summed by microsecond. */
void rf_find_edge_seconds(const struct rf_tally *seconds, struct rf_tally *edges);
/* Fills the peaks of each pool that has costs. `sums` has those of the edge seconds, and gains the others. */
void rf_find_pool_peaks(const struct rf_tally *seconds, const struct rf_tally *edges, struct rf_tally *sums,
			struct rf_cost_peaks *pools);
