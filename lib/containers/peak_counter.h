/*
 * Counts requests, or their cost, in calendar windows of one length (seconds, minutes), and keeps the busiest window.
 *
 *	struct rf_peak_counter minutes = rf_peak_counter_of(RF_MINUTE_US);
 *	for (size_t row = 0; row < block->count; row++)
 *		rf_peak_counter_add(&minutes, block->arrival_us[row], 1);
 */
#pragma once

#include "base/units.h"

struct rf_peak_counter {
	int64_t length_us;
	int64_t end_us, count; /* of the latest window */
	int64_t peak, peak_begin_us; /* of the busiest window so far; the first such */
};

static inline struct rf_peak_counter rf_peak_counter_of(int64_t length_us)
{
	return (struct rf_peak_counter){ length_us, .end_us = INT64_MIN };
}

/* Times must not step back. It returns whether this one begins a new window. The count saturates. */
static inline bool rf_peak_counter_add(struct rf_peak_counter *counter, int64_t time_us, int64_t amount)
{
	bool begins = time_us >= counter->end_us;
	if (begins) {
		counter->end_us = (rf_floor_div(time_us, counter->length_us) + 1) * counter->length_us;
		counter->count = 0;
	}
	counter->count = rf_add_saturating(counter->count, amount);
	if (counter->count > counter->peak) {
		counter->peak = counter->count;
		counter->peak_begin_us = counter->end_us - counter->length_us;
	}
	return begins;
}
