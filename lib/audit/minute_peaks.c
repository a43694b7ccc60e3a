/* Slides a window of 60 seconds over costs, and narrows down where the peak of a pool can lie. */
#include "audit/minute_peaks.h"

#define LEAST_COMPACTED 1024

static const struct rf_tally_entry *entry_at(const GArray *entries, guint index)
{
	return &g_array_index(entries, struct rf_tally_entry, index);
}

static void raise_peak(int64_t *peak, int64_t *peak_us, rf_int128 sum, int64_t start_us)
{
	if (sum <= *peak)
		return;
	*peak = (int64_t)MIN(sum, INT64_MAX);
	*peak_us = start_us;
}

void rf_minute_window_add(struct rf_minute_window *window, int64_t time_us, int64_t cost)
{
	if (!window->recent)
		window->recent = g_array_new(false, false, sizeof(struct rf_tally_entry));
	GArray *recent = window->recent;
	g_array_append_vals(recent, &(struct rf_tally_entry){ time_us, cost }, 1);
	window->in_window += cost;
	while (entry_at(recent, window->first)->key <= time_us - RF_MINUTE_US)
		window->in_window -= entry_at(recent, window->first++)->sum;
	if (window->first >= MAX(LEAST_COMPACTED, recent->len / 2)) {
		g_array_remove_range(recent, 0, window->first);
		window->first = 0;
	}
	int64_t minute_us = rf_floor_div(time_us, RF_MINUTE_US) * RF_MINUTE_US;
	window->in_minute = cost + (minute_us == window->minute_us ? window->in_minute : 0);
	window->minute_us = minute_us;

	struct rf_cost_peaks *peaks = &window->peaks;
	peaks->total += cost;
	raise_peak(&peaks->calendar, &peaks->calendar_us, window->in_minute, minute_us);
	raise_peak(&peaks->rolling, &peaks->rolling_us, window->in_window, entry_at(recent, window->first)->key);
}

struct rf_cost_peaks rf_minute_window_take(struct rf_minute_window *window)
{
	struct rf_cost_peaks peaks = window->peaks;
	*window = (struct rf_minute_window){ window->recent ? g_array_set_size(window->recent, 0) : NULL };
	return peaks;
}

void rf_minute_window_clear(struct rf_minute_window *window)
{
	g_clear_pointer(&window->recent, g_array_unref);
}

static void measure_pools(const GArray *entries, struct rf_cost_peaks *pools)
{
	struct rf_minute_window window = { 0 };
	for (guint i = 0; i < entries->len; i++) {
		int64_t key = entry_at(entries, i)->key, pool = key / RF_POOL_KEYS;
		rf_minute_window_add(&window, key % RF_POOL_KEYS + RF_POOL_EPOCH_US, entry_at(entries, i)->sum);
		if (i + 1 == entries->len || entry_at(entries, i + 1)->key / RF_POOL_KEYS != pool)
			pools[pool] = rf_minute_window_take(&window);
	}
	rf_minute_window_clear(&window);
}

/*
 * A span of 60 seconds touches 61 calendar seconds. It can be the peak only if those hold as much as the best 60 whole
 * seconds do.
 */
void rf_find_edge_seconds(const struct rf_tally *seconds, struct rf_tally *edges)
{
	g_autoptr(GArray) entries = rf_tally_entries(seconds);
	g_autofree struct rf_cost_peaks *whole_seconds = g_new(struct rf_cost_peaks, RF_MOST_POOLS);
	measure_pools(entries, whole_seconds);
	rf_int128 touched = 0;
	for (guint first = 0, end = 0; first < entries->len; touched -= entry_at(entries, first++)->sum) {
		int64_t key = entry_at(entries, first)->key;
		for (; end < entries->len && entry_at(entries, end)->key <= key + RF_MINUTE_US; end++)
			touched += entry_at(entries, end)->sum;
		if (touched < whole_seconds[key / RF_POOL_KEYS].rolling)
			continue;
		rf_tally_add(edges, key, 1);
		rf_tally_add(edges, key + RF_MINUTE_US, 1);
	}
}

void rf_find_pool_peaks(const struct rf_tally *seconds, const struct rf_tally *edges, struct rf_tally *sums,
			struct rf_cost_peaks *pools)
{
	g_autoptr(GArray) coarse = rf_tally_entries(seconds);
	for (guint i = 0; i < coarse->len; i++)
		if (!rf_tally_get(edges, entry_at(coarse, i)->key))
			rf_tally_add(sums, entry_at(coarse, i)->key, entry_at(coarse, i)->sum);
	g_autoptr(GArray) entries = rf_tally_entries(sums);
	measure_pools(entries, pools);
}
