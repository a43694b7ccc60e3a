/*
 * Defines a fixed-size histogram of non-negative integers, which is exact below 256 and within 0.8% above. It contains
 * only int64 counts, so the histograms of several threads can be added element by element.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define RF_HISTOGRAM_STEPS 128 /* bins from one power of two to the next */
#define RF_HISTOGRAM_BINS (RF_HISTOGRAM_STEPS * 42) /* up to 2^48; larger values share the last bin */

struct rf_histogram {
	int64_t counts[RF_HISTOGRAM_BINS];
};

static inline size_t rf_histogram_bin(int64_t value)
{
	if (value < INT64_C(2) * RF_HISTOGRAM_STEPS)
		return (size_t)value;
	int shift = 56 - __builtin_clzll((uint64_t)value);
	size_t bin = (size_t)shift * RF_HISTOGRAM_STEPS + (size_t)(value >> shift);
	return bin < RF_HISTOGRAM_BINS ? bin : RF_HISTOGRAM_BINS - 1;
}

static inline void rf_histogram_add(struct rf_histogram *histogram, int64_t value)
{
	histogram->counts[rf_histogram_bin(value)]++;
}

/* The roundest number in a bin, so that a wait of exactly 2 s reads back as 2 s. */
int64_t rf_histogram_value(size_t bin);
/* The percentile by the nearest-rank method, or RF_ABSENT if the histogram is empty. */
int64_t rf_histogram_percentile(const struct rf_histogram *histogram, int percent);
/* The index of the bin that contains the percentile, in any array of counts; RF_ABSENT if all are 0. */
int64_t rf_percentile_bin(const int64_t *counts, size_t bin_count, int percent);
