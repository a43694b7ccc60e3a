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
	if (run->measures & RF_MEASURE_LATENCY) {
		counters->times = place(visit->sums, run->at.times);
		counters->longest_times = place(visit->maxima, run->at.longest_times);
	}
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
							.excused = counters->run->excuses->always[caller],
							.limit_set = limit_set,
							.limit_windows_at = counters->limit_windows->len,
							.window = { RF_NO_TIME, RF_NO_TIME },
							.locked_since_us = RF_NO_TIME,
							.outcome.worst_tier = (uint16_t)limit_set->tier };
	if (limit_set->partial_count > 0)
		g_array_set_size(counters->limit_windows, counters->limit_windows->len + limit_set->partial_count);
}

struct rf_caller_counters *rf_counters_part(const struct rf_counters *counters,
					    struct rf_caller_counters *caller_counters,
					    const struct rf_limit_set *limit_set, int64_t now_us)
{
	bool excused = rf_is_excused_at(counters->run->excuses, caller_counters->caller, now_us);
	struct rf_caller_counters **link = &caller_counters->next_part;
	while (*link && ((*link)->tier != limit_set->tier || (*link)->excused != excused))
		link = &(*link)->next_part;
	if (!*link) {
		*link = g_new(struct rf_caller_counters, 1);
		rf_caller_counters_open(counters, *link, caller_counters->caller, limit_set);
		(*link)->excused = excused;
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

/* Keeps the counts in `worst` if they are worse. `check` is NULL for those of all the caller's requests. */
static void keep_worse(const struct rf_targets *targets, struct rf_caller_outcome *worst,
		       struct rf_window_counts window, const struct rf_check *check)
{
	if (!is_worse(targets, window, worst))
		return;
	worst->worst_requests = window.requests;
	worst->worst_refused = window.refused;
	worst->worst_is_of_limit = check != NULL;
	worst->limit = check ? check->row : worst->limit;
}

static void tally_failure(const struct rf_counters *counters, const struct rf_caller_counters *caller_counters,
			  const struct rf_caller_outcome *window, bool is_partial)
{
	if (!(counters->run->measures & RF_MEASURE_FAILURES) || caller_counters->excused)
		return;
	const int64_t figures[RF_FAILURE_FIGURES] = {
		[RF_FAILURE_BEGIN_US] = caller_counters->window.begin_us,
		[RF_FAILURE_REFUSED] = window->refused_requests,
		[RF_FAILURE_WORST_REQUESTS] = window->worst_requests,
		[RF_FAILURE_WORST_REFUSED] = window->worst_refused,
		[RF_FAILURE_IS_OF_LIMIT] = window->worst_is_of_limit,
		[RF_FAILURE_LIMIT] = window->limit,
		[RF_FAILURE_TIER] = caller_counters->tier,
		[RF_FAILURE_IS_PARTIAL] = is_partial,
	};
	struct rf_tally *tally = &counters->tallies[RF_TALLY_FAILURES];
	int64_t count_key = rf_failure_key(caller_counters->caller, 0, 0);
	rf_tally_add(tally, count_key, 1);
	int64_t number = rf_tally_get(tally, count_key);
	for (enum rf_failure_figure figure = 0; figure < RF_FAILURE_FIGURES; figure++)
		if (figures[figure])
			rf_tally_add(tally, rf_failure_key(caller_counters->caller, number, figure), figures[figure]);
}

static void judge_window(const struct rf_counters *counters, struct rf_caller_counters *caller_counters,
			 const struct rf_caller_outcome *window)
{
	const struct rf_targets *targets = &counters->run->targets;
	struct rf_caller_outcome *outcome = &caller_counters->outcome;
	if (is_worse(targets, (struct rf_window_counts){ window->worst_requests, window->worst_refused }, outcome)) {
		outcome->worst_begin_us = caller_counters->window.begin_us;
		outcome->worst_requests = window->worst_requests;
		outcome->worst_refused = window->worst_refused;
		outcome->worst_is_of_limit = window->worst_is_of_limit;
		caller_counters->worst_row = window->limit;
	}
	if (!rf_window_fails(targets, window->worst_requests, window->worst_refused))
		return;
	outcome->failing_windows++;
	tally_failure(counters, caller_counters, window, false);
}

static void judge_partial_limit(const struct rf_counters *counters, const struct rf_caller_counters *caller_counters,
				struct rf_window_counts window, const struct rf_check *check)
{
	if (!window.refused || !rf_window_fails(&counters->run->targets, window.requests, window.refused))
		return;
	struct rf_caller_outcome own = { .refused_requests = window.refused };
	keep_worse(&counters->run->targets, &own, window, check);
	tally_failure(counters, caller_counters, &own, true);
}

static void close_window(const struct rf_counters *counters, struct rf_caller_counters *caller_counters)
{
	const struct rf_targets *targets = &counters->run->targets;
	const struct rf_limit_set *limit_set = caller_counters->limit_set;
	struct rf_window_counts all = { caller_counters->window_requests, caller_counters->window_refused };
	caller_counters->window_requests = caller_counters->window_refused = 0;
	caller_counters->outcome.requests += all.requests;
	caller_counters->outcome.refused_requests += all.refused;
	caller_counters->window_row_lead = 0;
	struct rf_caller_outcome worst = { .refused_requests = all.refused, .limit = caller_counters->window_row };
	keep_worse(targets, &worst, all, NULL);
	for (uint32_t i = 0; limit_set->partial_count > 0 && i < limit_set->limit_count; i++) {
		const struct rf_check *check = &limit_set->limits[i];
		if (check->window_at == RF_NOT_PARTIAL)
			continue;
		struct rf_window_counts *window =
			&g_array_index(counters->limit_windows, struct rf_window_counts,
				       caller_counters->limit_windows_at + (size_t)check->window_at);
		keep_worse(targets, &worst, *window, check);
		judge_partial_limit(counters, caller_counters, *window, check);
		*window = (struct rf_window_counts){ 0 };
	}
	if (worst.worst_refused)
		judge_window(counters, caller_counters, &worst);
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
	return counters->run->compiled->rows->len + RF_ROWS_WITHOUT_LIMIT;
}

void rf_count_caller_refusal(struct rf_counters *counters, struct rf_caller_counters *caller_counters, uint32_t row,
			     int64_t now_us, int64_t wait_us)
{
	caller_counters->outcome.refused++;
	if (!caller_counters->window_row_lead)
		caller_counters->window_row = row;
	caller_counters->window_row_lead += caller_counters->window_row == row ? 1 : -1;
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

static void close_part(struct rf_counters *counters, struct rf_caller_counters *part)
{
	close_window(counters, part);
	rf_end_lockout(part, INT64_MAX);
	if (part->outcome.worst_is_of_limit)
		part->outcome.limit = part->worst_row;
	if (part->excused)
		return;
	int64_t undelayed = part->attempts - part->outcome.refused - part->delayed;
	counters->tiers[part->tier].delay.count += undelayed;
	counters->tiers[part->tier].delay.histogram.counts[0] += undelayed;
}

static void add_requests(struct rf_counts *counts, const struct rf_caller_counters *part)
{
	counts->requests += part->outcome.requests;
	counts->attempts += part->attempts;
	counts->refused += part->outcome.refused;
	counts->refused_requests += part->outcome.refused_requests;
	counts->delayed += part->delayed;
	counts->lost += part->outcome.lost;
}

/* What holds for some part of a caller. */
struct caller_facts {
	bool sends, is_refused, fails;
};

#define EVERY_TIER (-1)

/* Adds one caller's parts on a tier to the totals. Returns whether the caller counts as excused there. */
static inline bool add_parts(const struct rf_caller_counters *parts, int tier, struct rf_counts *all,
			     struct rf_counts *excused)
{
	struct caller_facts judged = { 0 }, any = { 0 };
	for (const struct rf_caller_counters *part = parts; part; part = part->next_part) {
		if (tier != EVERY_TIER && part->tier != tier)
			continue;
		add_requests(all, part);
		if (part->excused)
			add_requests(excused, part);
		const struct rf_caller_outcome *outcome = &part->outcome;
		any = (struct caller_facts){ any.sends || outcome->requests, any.is_refused || outcome->refused,
					     any.fails || outcome->failing_windows };
		if (!part->excused)
			judged = (struct caller_facts){ judged.sends || outcome->requests,
							judged.is_refused || outcome->refused,
							judged.fails || outcome->failing_windows };
	}
	all->callers += any.sends;
	all->callers_refused += any.is_refused;
	all->callers_failing += judged.fails;
	excused->callers += any.sends && !judged.sends;
	excused->callers_refused += any.is_refused && !judged.is_refused;
	excused->callers_failing += any.fails && !judged.fails;
	return any.is_refused ? !judged.is_refused : any.sends && !judged.sends;
}

static bool is_first_on_tier(const struct rf_caller_counters *parts, const struct rf_caller_counters *part)
{
	while (parts->tier != part->tier)
		parts = parts->next_part;
	return parts == part;
}

/* Only a part that `has_windows` can give the worst window, or fail. */
static void merge_outcome(const struct rf_targets *targets, struct rf_caller_outcome *outcome,
			  const struct rf_caller_outcome *part, bool has_windows)
{
	struct rf_caller_outcome before = *outcome;
	if (has_windows &&
	    (is_worse(targets, (struct rf_window_counts){ part->worst_requests, part->worst_refused }, &before) ||
	     (part->refused > 0 && before.worst_refused == 0)))
		*outcome = *part;
	outcome->requests = before.requests + part->requests;
	outcome->refused = before.refused + part->refused;
	outcome->refused_requests = before.refused_requests + part->refused_requests;
	outcome->lost = before.lost + part->lost;
	outcome->lockout_us = MAX(before.lockout_us, has_windows ? part->lockout_us : 0);
	outcome->failing_windows = before.failing_windows + (has_windows ? part->failing_windows : 0);
}

void rf_caller_counters_close(struct rf_counters *counters, struct rf_caller_counters *caller_counters)
{
	struct rf_caller_counters *parts = caller_counters->next_part ? caller_counters->next_part : caller_counters;
	for (struct rf_caller_counters *part = parts; part; part = part->next_part)
		close_part(counters, part);
	for (const struct rf_caller_counters *part = parts; part; part = part->next_part)
		if (is_first_on_tier(parts, part))
			add_parts(part, part->tier, &counters->tiers[part->tier].all,
				  &counters->tiers[part->tier].excused);
	bool is_excused = add_parts(parts, EVERY_TIER, &counters->sums->total, &counters->sums->total_excused);
	while (caller_counters->next_part) {
		g_autofree struct rf_caller_counters *part = caller_counters->next_part;
		caller_counters->next_part = part->next_part;
		merge_outcome(&counters->run->targets, &caller_counters->outcome, &part->outcome,
			      part->excused == is_excused);
	}
	caller_counters->outcome.is_excused = is_excused;
	if (counters->callers)
		memcpy(counters->callers + caller_counters->caller * counters->caller_bytes, &caller_counters->outcome,
		       sizeof(caller_counters->outcome));
}
