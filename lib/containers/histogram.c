/* Finds percentiles in a histogram, and the value that stands for each of its bins. */
#include "containers/histogram.h"

#include "base/units.h"

int64_t rf_histogram_value(size_t bin)
{
	if (bin < (size_t)2 * RF_HISTOGRAM_STEPS)
		return (int64_t)bin;
	size_t shift = bin / RF_HISTOGRAM_STEPS - 1;
	int64_t least = (int64_t)(bin - shift * RF_HISTOGRAM_STEPS) << shift;
	int64_t end = least + (INT64_C(1) << shift);
	int64_t step = 1;
	while (rf_ceil_div(least, step * 10) * step * 10 < end)
		step *= 10;
	return rf_ceil_div(least, step) * step;
}

int64_t rf_percentile_bin(const int64_t *counts, size_t bin_count, int percent)
{
	int64_t total = 0;
	for (size_t bin = 0; bin < bin_count; bin++)
		total += counts[bin];
	int64_t rank = MAX(1, rf_ceil_div(total * percent, 100));
	for (size_t bin = 0; bin < bin_count; bin++) {
		rank -= counts[bin];
		if (rank <= 0)
			return (int64_t)bin;
	}
	return RF_ABSENT;
}

int64_t rf_histogram_percentile(const struct rf_histogram *histogram, int percent)
{
	int64_t bin = rf_percentile_bin(histogram->counts, RF_HISTOGRAM_BINS, percent);
	return bin == RF_ABSENT ? RF_ABSENT : rf_histogram_value((size_t)bin);
}
