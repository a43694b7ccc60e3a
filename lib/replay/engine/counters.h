/* Keeps the score of one run over one partition, in the pass's accumulators. */
#pragma once

#include "replay/engine/run.h"

#define RF_NO_TIME INT64_MIN
#define RF_DEFERRED_BINS 256
#define RF_WAITING_STREAKS 32

/* One caller's score so far. */
struct rf_caller_counters {
	uint32_t caller;
	int tier;
	bool excused;
	int64_t attempts, delayed;
	struct rf_span window;
	int64_t window_requests, window_refused;
	int64_t locked_since_us, locked_until_us; /* the first is RF_NO_TIME unless its last attempt was refused */
	size_t refusals_at; /* 1 + where its refusals by limit are in the ledger's `refusals`; 0 before the first */
	struct rf_caller_outcome outcome;
};

/* What waits to be added to a tally: one entry for as long as the key stays the same. */
struct rf_streaks {
	struct rf_tally_entry entries[RF_WAITING_STREAKS];
	size_t count;
};

struct rf_counters {
	const rf_run *run;
	struct rf_tier_outcome *tiers;
	struct rf_limit_counts *limits;
	struct rf_provider_counts *providers;
	struct rf_route_counts *routes, *folded_routes; /* the policy's and the log's; NULL unless they are measured */
	struct rf_run_sums *sums;
	struct rf_run_maxima *maxima;
	struct rf_tally *tallies;
	char *callers;
	size_t caller_bytes;
	struct rf_streaks streaks[RF_RUN_TALLIES];
	GArray *refusals; /* int64 */
	/* A bin takes long to work out, and the next request would wait for a store to it. So they come in batches. */
	int64_t *deferred_bins[RF_DEFERRED_BINS];
	uint32_t deferred_count;
};

/* Keeps `refusals`, which the ledger's owner makes and frees. */
void rf_counters_open(struct rf_counters *ledger, const rf_run *run, const struct rf_visit *visit, size_t caller_bytes);
void rf_counters_close(struct rf_counters *ledger);
void rf_caller_counters_open(const struct rf_counters *ledger, struct rf_caller_counters *account, uint32_t caller);
void rf_caller_counters_close(struct rf_counters *ledger, struct rf_caller_counters *account);

void rf_counters_count_deferred(struct rf_counters *ledger);
void rf_counters_add_streaks(struct rf_counters *ledger, enum rf_run_tally tally);
void rf_caller_counters_turn_window(const struct rf_counters *ledger, struct rf_caller_counters *account,
				    int64_t now_us);
/* `wait_us` is until it would pass, and matters only where callers are measured. */
void rf_caller_counters_refusal(struct rf_counters *ledger, struct rf_caller_counters *account, uint32_t row,
				int64_t now_us, int64_t wait_us);
void rf_caller_counters_delay(struct rf_counters *ledger, struct rf_caller_counters *account, int64_t delay_us);
/* `target_us` may be RF_ABSENT. */
void rf_waits_add(struct rf_waits *waits, int64_t wait_us, int64_t target_us);

/* Once for each logical request: at its first verdict, or when the client gives it up unsent. */
static inline void rf_caller_counters_request(const struct rf_counters *ledger, struct rf_caller_counters *account,
					      int64_t now_us, bool refused)
{
	if (now_us >= account->window.end_us)
		rf_caller_counters_turn_window(ledger, account, now_us);
	account->window_requests++;
	account->window_refused += refused;
}

static inline void rf_counters_defer(struct rf_counters *ledger, int64_t *bin)
{
	ledger->deferred_bins[ledger->deferred_count++] = bin;
	if (ledger->deferred_count == RF_DEFERRED_BINS)
		rf_counters_count_deferred(ledger);
}

/* For each limit that sees an attempt. */
static inline void rf_caller_counters_meet(struct rf_counters *ledger, const struct rf_caller_counters *account,
					   uint32_t row, int utilization_bp)
{
	ledger->limits[row].requests++;
	if (!account->excused)
		rf_counters_defer(ledger, &ledger->limits[row].utilization[utilization_bp]);
}

/* At an admission. */
static inline void rf_caller_counters_unlock(struct rf_caller_counters *account, int64_t now_us)
{
	if (account->locked_since_us == RF_NO_TIME)
		return;
	int64_t lockout_us = MIN(now_us, account->locked_until_us) - account->locked_since_us;
	account->outcome.lockout_us = MAX(account->outcome.lockout_us, lockout_us);
	account->locked_since_us = RF_NO_TIME;
}

static inline void rf_counters_tally(struct rf_counters *ledger, enum rf_run_tally tally, int64_t key)
{
	struct rf_streaks *streaks = &ledger->streaks[tally];
	if (streaks->count > 0 && streaks->entries[streaks->count - 1].key == key) {
		streaks->entries[streaks->count - 1].sum++;
		return;
	}
	if (streaks->count == RF_WAITING_STREAKS)
		rf_counters_add_streaks(ledger, tally);
	streaks->entries[streaks->count++] = (struct rf_tally_entry){ key, 1 };
}

static inline bool rf_counters_measures_attempts(const struct rf_counters *ledger)
{
	return ledger->routes || ledger->run->measures & RF_MEASURE_SECONDS;
}

/* For the measures by route and by time. `start_us` is when its service began, or RF_NO_TIME if it was refused. */
static inline void rf_counters_attempt(struct rf_counters *ledger, const struct rf_classified_request *request,
				       int64_t start_us)
{
	bool refused = start_us == RF_NO_TIME;
	if (ledger->routes) {
		struct rf_route_counts *route =
			request->route >= 0 ? &ledger->routes[request->route]
					    : &ledger->folded_routes[rf_route_at(request->block, request->row)];
		route->requests++;
		if (refused)
			route->refused++;
	}
	if (!refused && ledger->run->measures & RF_MEASURE_SECONDS)
		rf_counters_tally(ledger, RF_TALLY_ADMITTED, rf_floor_div(start_us, RF_SECOND_US));
}
