/* Counts a run's refusals, delays and windows for each caller, and adds each finished caller to its tier's totals. */
#include "replay/engine/counters.h"

static void *place(void *base, size_t offset)
{
	return (char *)base + offset;
}

void rf_counters_open(struct rf_counters *counters, const rf_run *run, const struct rf_visit *visit,
		      size_t caller_bytes)
{
	counters->run = run;
	counters->tiers = place(visit->sums, run->at.tiers);
	counters->limits = place(visit->sums, run->at.limits);
	counters->providers = place(visit->sums, run->at.providers);
	counters->routes = run->route_count ? place(visit->sums, run->at.routes) : NULL;
	counters->folded_routes = counters->routes ? counters->routes + run->compiled->policy->routes->len : NULL;
	counters->sums = place(visit->sums, run->at.sums);
	counters->maxima = place(visit->maxima, run->at.maxima);
	counters->tallies = visit->tallies + run->at.tallies;
	counters->callers = run->measures & RF_MEASURE_CALLERS ? place(visit->per_caller, run->at.caller) : NULL;
	counters->caller_bytes = caller_bytes;
}

void rf_counters_flush_deferred(struct rf_counters *counters)
{
	for (uint32_t i = 0; i < counters->deferred_count; i++)
		++*counters->deferred_bins[i];
	counters->deferred_count = 0;
}

void rf_counters_flush_batch(struct rf_counters *counters, enum rf_run_tally tally)
{
	struct rf_tally_batch *batch = &counters->batches[tally];
	rf_tally_add_all(&counters->tallies[tally], batch->entries, batch->count);
	batch->count = 0;
}

void rf_counters_close(struct rf_counters *counters)
{
	rf_counters_flush_deferred(counters);
	for (enum rf_run_tally tally = 0; tally < RF_RUN_TALLIES; tally++)
		if (counters->batches[tally].count > 0)
			rf_counters_flush_batch(counters, tally);
	if (counters->refusals->len > 0)
		g_array_set_size(counters->refusals, 0);
}

void rf_caller_counters_open(const struct rf_counters *counters, struct rf_caller_counters *caller_counters,
			     uint32_t caller)
{
	*caller_counters = (struct rf_caller_counters){ .caller = caller,
							.tier = counters->run->compiled->tier_of[caller],
							.excused = counters->run->excused[caller],
							.window = { RF_NO_TIME, RF_NO_TIME },
							.locked_since_us = RF_NO_TIME };
}

static void close_window(const struct rf_targets *targets, struct rf_caller_counters *caller_counters)
{
	struct rf_caller_outcome *outcome = &caller_counters->outcome;
	int64_t requests = caller_counters->window_requests, refused = caller_counters->window_refused;
	outcome->requests += requests;
	caller_counters->window_requests = caller_counters->window_refused = 0;
	if (refused == 0)
		return;
	outcome->refused_requests += refused;
	outcome->failing_windows += rf_window_fails(targets, requests, refused);
	struct rf_share worst = { outcome->worst_refused, MAX(outcome->worst_requests, targets->min_requests) };
	if (outcome->worst_refused == 0 || rf_exceeds(refused, worst, MAX(requests, targets->min_requests))) {
		outcome->worst_begin_us = caller_counters->window.begin_us;
		outcome->worst_requests = requests;
		outcome->worst_refused = refused;
	}
}

void rf_start_next_window(const struct rf_counters *counters, struct rf_caller_counters *caller_counters,
			  int64_t now_us)
{
	close_window(&counters->run->targets, caller_counters);
	caller_counters->window = rf_window_span(counters->run->zone, counters->run->targets.window_us, now_us);
}

/* The number of the outcome's limit rows. The last one counts refusals in an outage. */
static guint row_count(const struct rf_counters *counters)
{
	return counters->run->compiled->rows->len + 1;
}

void rf_count_refusal(struct rf_counters *counters, struct rf_caller_counters *caller_counters, uint32_t row,
		      int64_t now_us, int64_t wait_us)
{
	counters->limits[row].refused++;
	caller_counters->outcome.refused++;
	if (now_us > caller_counters->locked_until_us) /* it could have got in since its last refusal */
		rf_end_lockout(caller_counters, now_us);
	if (caller_counters->locked_since_us == RF_NO_TIME)
		caller_counters->locked_since_us = now_us;
	caller_counters->locked_until_us = wait_us == RF_NEVER ? now_us : rf_add_saturating(now_us, wait_us);
	if (!counters->callers)
		return;
	if (!caller_counters->refusals_at) {
		caller_counters->refusals_at = 1 + (size_t)counters->refusals->len;
		g_array_set_size(counters->refusals, counters->refusals->len + row_count(counters));
	}
	int64_t *by_row = &g_array_index(counters->refusals, int64_t, caller_counters->refusals_at - 1);
	if (++by_row[row] > by_row[caller_counters->outcome.limit])
		caller_counters->outcome.limit = row;
}

void rf_waits_add(struct rf_waits *waits, int64_t wait_us, int64_t target_us)
{
	waits->count++;
	waits->over_target += target_us != RF_ABSENT && wait_us > target_us;
	rf_histogram_add(&waits->histogram, wait_us);
}

void rf_count_delay(struct rf_counters *counters, struct rf_caller_counters *caller_counters, int64_t delay_us)
{
	caller_counters->delayed++;
	if (caller_counters->excused)
		return;
	rf_waits_add(&counters->tiers[caller_counters->tier].delay, delay_us, counters->run->targets.delay_p95_us);
	counters->maxima->delay_us[caller_counters->tier] =
		MAX(counters->maxima->delay_us[caller_counters->tier], delay_us);
}

static void add_caller_counters(struct rf_counts *counts, const struct rf_caller_counters *caller_counters,
				bool may_fail)
{
	const struct rf_caller_outcome *outcome = &caller_counters->outcome;
	counts->requests += outcome->requests;
	counts->attempts += caller_counters->attempts;
	counts->refused += outcome->refused;
	counts->refused_requests += outcome->refused_requests;
	counts->delayed += caller_counters->delayed;
	counts->lost += outcome->lost;
	counts->callers += outcome->requests > 0;
	counts->callers_refused += outcome->refused > 0;
	counts->callers_failing += may_fail && outcome->failing_windows > 0;
}

void rf_caller_counters_close(struct rf_counters *counters, struct rf_caller_counters *caller_counters)
{
	close_window(&counters->run->targets, caller_counters);
	rf_end_lockout(caller_counters, INT64_MAX);
	struct rf_tier_outcome *tier = &counters->tiers[caller_counters->tier];
	add_caller_counters(&tier->all, caller_counters, !caller_counters->excused);
	if (caller_counters->excused) {
		add_caller_counters(&tier->excused, caller_counters, true);
	} else {
		int64_t undelayed =
			caller_counters->attempts - caller_counters->outcome.refused - caller_counters->delayed;
		tier->delay.count += undelayed;
		tier->delay.histogram.counts[0] += undelayed;
	}
	if (counters->callers)
		memcpy(counters->callers + caller_counters->caller * counters->caller_bytes, &caller_counters->outcome,
		       sizeof(caller_counters->outcome));
}
