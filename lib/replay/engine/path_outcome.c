/* Derives the figures of the whole path from a run's counts: its latency, its waits in queues, and its price. */
#include "replay/engine/run.h"

static int64_t time_us(const rf_outcome *outcome, bool of_queue, int percent)
{
	g_autofree struct rf_histogram *all = g_new0(struct rf_histogram, 1);
	int64_t longest_us = 0;
	for (guint tier = 0; outcome->times && tier < outcome->policy->tiers->len; tier++) {
		const struct rf_waits *waits = of_queue ? &outcome->times[tier].queue : &outcome->times[tier].latency;
		const struct rf_longest_times *longest = &outcome->longest_times[tier];
		for (size_t bin = 0; bin < RF_HISTOGRAM_BINS; bin++)
			all->counts[bin] += waits->histogram.counts[bin];
		longest_us = MAX(longest_us, of_queue ? longest->queue_us : longest->latency_us);
	}
	int64_t rounded_us = rf_histogram_percentile(all, percent);
	return percent == 100 && rounded_us != RF_ABSENT ? longest_us : MIN(rounded_us, longest_us);
}

int64_t rf_outcome_latency_us(const rf_outcome *outcome, int percent)
{
	return outcome->knows_latency ? time_us(outcome, false, percent) : RF_ABSENT;
}

int64_t rf_outcome_queue_us(const rf_outcome *outcome, int percent)
{
	return time_us(outcome, true, percent);
}
