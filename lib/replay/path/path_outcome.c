/* Derives the figures of the whole path from a run's counts: its latency, its waits in queues, and its price. */
#include "replay/engine/run.h"

struct rf_provider_counts rf_outcome_provider_totals(const rf_outcome *outcome)
{
	struct rf_provider_counts all = { 0 };
	for (size_t i = 0; i < outcome->provider_count; i++) {
		const struct rf_provider_counts *counts = outcome->providers[i].counts;
		all.attempts += counts->attempts;
		all.served += counts->served;
		all.refused += counts->refused;
		all.failed += counts->failed;
		all.errors += counts->errors;
		all.timeouts += counts->timeouts;
		all.own_refused += counts->own_refused;
		all.cooldowns += counts->cooldowns;
		all.skipped += counts->skipped;
		all.unpriced += counts->unpriced;
		all.waits += counts->waits;
		all.waited_us = rf_add_saturating(all.waited_us, counts->waited_us);
		all.billed = rf_add_saturating(all.billed, counts->billed);
		all.billed_unserved = rf_add_saturating(all.billed_unserved, counts->billed_unserved);
		all.fallbacks += counts->fallbacks;
	}
	return all;
}

/* A sum that has overflowed is no price. */
static struct rf_share price_of(const rf_outcome *outcome, int64_t ticks)
{
	return (struct rf_share){ ticks, ticks == INT64_MAX ? 0 : rf_power_of_ten(outcome->price_decimals) };
}

static void gather_prices(rf_outcome *outcome, const rf_compiled_policy *compiled)
{
	bool has_any = false, has_all = true;
	for (size_t i = 0; i < outcome->provider_count; i++) {
		const struct rf_provider_counts *counts = outcome->providers[i].counts;
		if (!compiled->provider_costs[i].price)
			continue;
		outcome->price_decimals = compiled->provider_costs[i].price->decimals;
		bool is_known = counts->billed > 0 || counts->unpriced == 0;
		if (is_known)
			outcome->providers[i].price = price_of(outcome, counts->billed);
		has_any = true;
		has_all &= is_known;
	}
	struct rf_provider_counts all = rf_outcome_provider_totals(outcome);
	if (has_any && has_all) {
		outcome->price = price_of(outcome, all.billed);
		outcome->price_unserved = price_of(outcome, all.billed_unserved);
	}
}

void rf_outcome_gather_path(rf_outcome *outcome, const rf_run *run, const struct rf_run_sums *sums)
{
	const struct rf_pass *pass = &outcome->storage->pass;
	outcome->times = (const void *)((const char *)pass->sums + run->at.times);
	outcome->longest_times = (const void *)((const char *)pass->maxima + run->at.longest_times);
	memcpy(outcome->layers, sums->layers, sizeof(sums->layers));
	outcome->unchained = sums->unchained;
	outcome->knows_latency =
		rf_trace_summary(run->trace)->fields & RF_WITH(DURATION) ||
		(sums->unchained == 0 && rf_providers_give_durations(outcome->policy->outbound->providers));
	gather_prices(outcome, run->compiled);
}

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
