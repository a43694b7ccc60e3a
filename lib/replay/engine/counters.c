#include "replay/engine/counters.h"

static void *place(void *base, size_t offset)
{
	return (char *)base + offset;
}

void rf_counters_open(struct rf_counters *ledger, const rf_run *run, const struct rf_visit *visit, size_t caller_bytes)
{
	ledger->run = run;
	ledger->tiers = place(visit->sums, run->at.tiers);
	ledger->limits = place(visit->sums, run->at.limits);
	ledger->providers = place(visit->sums, run->at.providers);
	ledger->routes = run->route_count ? place(visit->sums, run->at.routes) : NULL;
	ledger->folded_routes = ledger->routes ? ledger->routes + run->book->policy->routes->len : NULL;
	ledger->sums = place(visit->sums, run->at.sums);
	ledger->maxima = place(visit->maxima, run->at.maxima);
	ledger->tallies = visit->tallies + run->at.tallies;
	ledger->callers = run->measures & RF_MEASURE_CALLERS ? place(visit->per_caller, run->at.caller) : NULL;
	ledger->caller_bytes = caller_bytes;
}

void rf_counters_count_deferred(struct rf_counters *ledger)
{
	for (uint32_t i = 0; i < ledger->deferred_count; i++)
		++*ledger->deferred_bins[i];
	ledger->deferred_count = 0;
}

void rf_counters_add_streaks(struct rf_counters *ledger, enum rf_run_tally tally)
{
	struct rf_streaks *streaks = &ledger->streaks[tally];
	rf_tally_add_all(&ledger->tallies[tally], streaks->entries, streaks->count);
	streaks->count = 0;
}

void rf_counters_close(struct rf_counters *ledger)
{
	rf_counters_count_deferred(ledger);
	for (enum rf_run_tally tally = 0; tally < RF_RUN_TALLIES; tally++)
		if (ledger->streaks[tally].count > 0)
			rf_counters_add_streaks(ledger, tally);
	if (ledger->refusals->len > 0)
		g_array_set_size(ledger->refusals, 0);
}

void rf_caller_counters_open(const struct rf_counters *ledger, struct rf_caller_counters *account, uint32_t caller)
{
	*account = (struct rf_caller_counters){ .caller = caller,
						.tier = ledger->run->book->tier_of[caller],
						.excused = ledger->run->excused[caller],
						.window = { RF_NO_TIME, RF_NO_TIME },
						.locked_since_us = RF_NO_TIME };
}

static void close_window(const struct rf_targets *targets, struct rf_caller_counters *account)
{
	struct rf_caller_outcome *outcome = &account->outcome;
	int64_t requests = account->window_requests, refused = account->window_refused;
	outcome->requests += requests;
	account->window_requests = account->window_refused = 0;
	if (refused == 0)
		return;
	outcome->refused_requests += refused;
	outcome->failing_windows += rf_window_fails(targets, requests, refused);
	struct rf_share worst = { outcome->worst_refused, MAX(outcome->worst_requests, targets->min_requests) };
	if (outcome->worst_refused == 0 || rf_exceeds(refused, worst, MAX(requests, targets->min_requests))) {
		outcome->worst_begin_us = account->window.begin_us;
		outcome->worst_requests = requests;
		outcome->worst_refused = refused;
	}
}

void rf_caller_counters_turn_window(const struct rf_counters *ledger, struct rf_caller_counters *account,
				    int64_t now_us)
{
	close_window(&ledger->run->targets, account);
	account->window = rf_window_span(ledger->run->zone, ledger->run->targets.window_us, now_us);
}

/* The last is an outage's. */
static guint row_count(const struct rf_counters *ledger)
{
	return ledger->run->book->rows->len + 1;
}

void rf_caller_counters_refusal(struct rf_counters *ledger, struct rf_caller_counters *account, uint32_t row,
				int64_t now_us, int64_t wait_us)
{
	ledger->limits[row].refused++;
	account->outcome.refused++;
	if (now_us > account->locked_until_us) /* it could have got in since its last refusal */
		rf_caller_counters_unlock(account, now_us);
	if (account->locked_since_us == RF_NO_TIME)
		account->locked_since_us = now_us;
	account->locked_until_us = wait_us == RF_NEVER ? now_us : rf_add_saturating(now_us, wait_us);
	if (!ledger->callers)
		return;
	if (!account->refusals_at) {
		account->refusals_at = 1 + (size_t)ledger->refusals->len;
		g_array_set_size(ledger->refusals, ledger->refusals->len + row_count(ledger));
	}
	int64_t *by_row = &g_array_index(ledger->refusals, int64_t, account->refusals_at - 1);
	if (++by_row[row] > by_row[account->outcome.limit])
		account->outcome.limit = row;
}

void rf_waits_add(struct rf_waits *waits, int64_t wait_us, int64_t target_us)
{
	waits->count++;
	waits->over_target += target_us != RF_ABSENT && wait_us > target_us;
	rf_histogram_add(&waits->histogram, wait_us);
}

void rf_caller_counters_delay(struct rf_counters *ledger, struct rf_caller_counters *account, int64_t delay_us)
{
	account->delayed++;
	if (account->excused)
		return;
	rf_waits_add(&ledger->tiers[account->tier].delay, delay_us, ledger->run->targets.delay_p95_us);
	ledger->maxima->delay_us[account->tier] = MAX(ledger->maxima->delay_us[account->tier], delay_us);
}

static void add_account(struct rf_counts *counts, const struct rf_caller_counters *account, bool may_fail)
{
	const struct rf_caller_outcome *outcome = &account->outcome;
	counts->requests += outcome->requests;
	counts->attempts += account->attempts;
	counts->refused += outcome->refused;
	counts->refused_requests += outcome->refused_requests;
	counts->delayed += account->delayed;
	counts->lost += outcome->lost;
	counts->callers += outcome->requests > 0;
	counts->callers_refused += outcome->refused > 0;
	counts->callers_failing += may_fail && outcome->failing_windows > 0;
}

void rf_caller_counters_close(struct rf_counters *ledger, struct rf_caller_counters *account)
{
	close_window(&ledger->run->targets, account);
	rf_caller_counters_unlock(account, INT64_MAX);
	struct rf_tier_outcome *tier = &ledger->tiers[account->tier];
	add_account(&tier->all, account, !account->excused);
	if (account->excused) {
		add_account(&tier->excused, account, true);
	} else {
		int64_t prompt = account->attempts - account->outcome.refused - account->delayed;
		tier->delay.count += prompt;
		tier->delay.histogram.counts[0] += prompt;
	}
	if (ledger->callers)
		memcpy(ledger->callers + account->caller * ledger->caller_bytes, &account->outcome,
		       sizeof(account->outcome));
}
