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
	if (counters->limit_windows->len > 0)
		g_array_set_size(counters->limit_windows, 0);
}

void rf_caller_counters_open(const struct rf_counters *counters, struct rf_caller_counters *caller_counters,
			     uint32_t caller, const struct rf_limit_set *limit_set)
{
	*caller_counters = (struct rf_caller_counters){ .caller = caller,
							.tier = limit_set->tier,
							.excused = counters->run->excused[caller],
							.limit_set = limit_set,
							.limit_windows_at = counters->limit_windows->len,
							.window = { RF_NO_TIME, RF_NO_TIME },
							.locked_since_us = RF_NO_TIME,
							.outcome.worst_tier = (uint16_t)limit_set->tier };
	if (limit_set->partial_count > 0)
		g_array_set_size(counters->limit_windows, counters->limit_windows->len + limit_set->partial_count);
}

struct rf_caller_counters *rf_counters_on_tier(const struct rf_counters *counters,
					       struct rf_caller_counters *caller_counters,
					       const struct rf_limit_set *limit_set)
{
	struct rf_caller_counters **link = &caller_counters->next_tier;
	while (*link && (*link)->tier != limit_set->tier)
		link = &(*link)->next_tier;
	if (!*link) {
		*link = g_new(struct rf_caller_counters, 1);
		rf_caller_counters_open(counters, *link, caller_counters->caller, limit_set);
	}
	return *link;
}

static bool is_worse(const struct rf_targets *targets, struct rf_window_counts window,
		     const struct rf_caller_outcome *than)
{
	struct rf_share worst = { than->worst_refused, MAX(than->worst_requests, targets->min_requests) };
	return window.refused > 0 && (than->worst_refused == 0 ||
				      rf_exceeds(window.refused, worst, MAX(window.requests, targets->min_requests)));
}

/* Returns whether the caller fails in the window. `check` is NULL for the one of all its requests. */
static bool judge_window(const struct rf_targets *targets, struct rf_caller_counters *caller_counters,
			 struct rf_window_counts window, const struct rf_check *check)
{
	struct rf_caller_outcome *outcome = &caller_counters->outcome;
	if (is_worse(targets, window, outcome)) {
		outcome->worst_begin_us = caller_counters->window.begin_us;
		outcome->worst_requests = window.requests;
		outcome->worst_refused = window.refused;
		outcome->worst_is_of_limit = check != NULL;
		caller_counters->worst_row = check ? check->row : 0;
	}
	return rf_window_fails(targets, window.requests, window.refused);
}

static void close_window(const struct rf_counters *counters, struct rf_caller_counters *caller_counters)
{
	const struct rf_targets *targets = &counters->run->targets;
	const struct rf_limit_set *limit_set = caller_counters->limit_set;
	struct rf_window_counts all = { caller_counters->window_requests, caller_counters->window_refused };
	caller_counters->window_requests = caller_counters->window_refused = 0;
	caller_counters->outcome.requests += all.requests;
	caller_counters->outcome.refused_requests += all.refused;
	bool fails = all.refused > 0 && judge_window(targets, caller_counters, all, NULL);
	for (uint32_t i = 0; limit_set->partial_count > 0 && i < limit_set->limit_count; i++) {
		const struct rf_check *check = &limit_set->limits[i];
		if (check->window_at == RF_NOT_PARTIAL)
			continue;
		struct rf_window_counts *window =
			&g_array_index(counters->limit_windows, struct rf_window_counts,
				       caller_counters->limit_windows_at + (size_t)check->window_at);
		fails |= window->refused > 0 && judge_window(targets, caller_counters, *window, check);
		*window = (struct rf_window_counts){ 0 };
	}
	caller_counters->outcome.failing_windows += fails;
}

void rf_start_next_window(const struct rf_counters *counters, struct rf_caller_counters *caller_counters,
			  int64_t now_us)
{
	close_window(counters, caller_counters);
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

static void close_on_tier(struct rf_counters *counters, struct rf_caller_counters *caller_counters)
{
	close_window(counters, caller_counters);
	rf_end_lockout(caller_counters, INT64_MAX);
	if (caller_counters->outcome.worst_is_of_limit)
		caller_counters->outcome.limit = caller_counters->worst_row;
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
}

static void count_repeats(struct rf_counts *repeated, const struct rf_caller_outcome *so_far,
			  const struct rf_caller_outcome *part, bool may_fail)
{
	repeated->callers += so_far->requests > 0 && part->requests > 0;
	repeated->callers_refused += so_far->refused > 0 && part->refused > 0;
	repeated->callers_failing += may_fail && so_far->failing_windows > 0 && part->failing_windows > 0;
}

/* Adds a caller's outcome on one tier to that on its others. */
static void merge_outcome(struct rf_counters *counters, struct rf_caller_counters *whole,
			  const struct rf_caller_outcome *part)
{
	struct rf_caller_outcome before = whole->outcome, *outcome = &whole->outcome;
	count_repeats(&counters->sums->repeated, &before, part, !whole->excused);
	if (whole->excused)
		count_repeats(&counters->sums->repeated_excused, &before, part, true);
	if (is_worse(&counters->run->targets, (struct rf_window_counts){ part->worst_requests, part->worst_refused },
		     &before) ||
	    (part->refused > 0 && before.refused == 0))
		*outcome = *part;
	outcome->requests = before.requests + part->requests;
	outcome->refused = before.refused + part->refused;
	outcome->refused_requests = before.refused_requests + part->refused_requests;
	outcome->lost = before.lost + part->lost;
	outcome->lockout_us = MAX(before.lockout_us, part->lockout_us);
	outcome->failing_windows = before.failing_windows + part->failing_windows;
}

void rf_caller_counters_close(struct rf_counters *counters, struct rf_caller_counters *caller_counters)
{
	close_on_tier(counters, caller_counters);
	while (caller_counters->next_tier) {
		g_autofree struct rf_caller_counters *part = caller_counters->next_tier;
		caller_counters->next_tier = part->next_tier;
		close_on_tier(counters, part);
		merge_outcome(counters, caller_counters, &part->outcome);
	}
	if (counters->callers)
		memcpy(counters->callers + caller_counters->caller * counters->caller_bytes, &caller_counters->outcome,
		       sizeof(caller_counters->outcome));
}
