/*
 * Counts what happens in one run over one partition, in the pass's accumulators. What is counted for every request is
 * inline here, for speed.
 */
#pragma once

#include "replay/engine/run.h"

#define RF_NO_TIME INT64_MIN
#define RF_DEFERRED_BINS 256
#define RF_TALLY_BATCH_ENTRIES 32

/* The requests of one window, and those refused at their first attempt. */
struct rf_window_counts {
	int64_t requests, refused;
};

/* One caller's counts so far. If it changes tier or has excused days, it has a part for each such case. */
struct rf_caller_counters {
	uint32_t caller;
	int tier;
	bool excused;
	const struct rf_limit_set *limit_set;
	size_t limit_windows_at; /* where its partial limits are in the counters' `limit_windows` */
	struct rf_caller_counters *next_part; /* the list of its parts, which then count all its requests */
	int64_t attempts, delayed;
	struct rf_span window;
	int64_t window_requests, window_refused;
	/* A majority vote on the window's refusals. It finds the limit with over half of them, or else one with some.
	 */
	uint32_t window_row;
	int64_t window_row_lead;
	uint32_t worst_row; /* the limit of the worst window, if it is a limit's */
	int64_t locked_since_us, locked_until_us; /* the first is RF_NO_TIME unless its last attempt was refused */
	size_t refusals_at; /* 1 + where its refusals by limit are in the counters' `refusals`; 0 before the first */
	struct rf_caller_outcome outcome;
};

/* Additions to a tally that have not been made yet. Consecutive ones with the same key share an entry. */
struct rf_tally_batch {
	struct rf_tally_entry entries[RF_TALLY_BATCH_ENTRIES];
	size_t count;
};

struct rf_counters {
	const rf_run *run;
	struct rf_tier_outcome *tiers;
	struct rf_limit_counts *limits;
	struct rf_provider_counts *providers;
	struct rf_path_times *times; /* by tier, as are the next; both only with RF_MEASURE_LATENCY */
	struct rf_longest_times *longest_times;
	struct rf_route_counts *routes, *folded_routes; /* the policy's and the log's; NULL unless they are measured */
	struct rf_run_sums *sums;
	struct rf_run_maxima *maxima;
	struct rf_tally *tallies;
	char *callers;
	size_t caller_bytes;
	struct rf_tally_batch batches[RF_RUN_TALLIES];
	GArray *refusals; /* int64 */
	GArray *limit_windows; /* struct rf_window_counts */
	/*
	 * Utilization bins to increment later. A bin's address is slow to compute, and incrementing it at once would
	 * stall the next request.
	 */
	int64_t *deferred_bins[RF_DEFERRED_BINS];
	uint32_t deferred_count;
};

/* Points the counters at the run's accumulators. It leaves the arrays alone, which the engine makes and frees. */
void rf_counters_open(struct rf_counters *counters, const rf_run *run, const struct rf_visit *visit,
		      size_t caller_bytes);
void rf_counters_close(struct rf_counters *counters);
void rf_caller_counters_open(const struct rf_counters *counters, struct rf_caller_counters *caller_counters,
			     uint32_t caller, const struct rf_limit_set *limit_set);
/* Finds or opens the part that counts a request at this time. Closing `caller_counters` closes all. */
struct rf_caller_counters *rf_counters_part(const struct rf_counters *counters,
					    struct rf_caller_counters *caller_counters,
					    const struct rf_limit_set *limit_set, int64_t now_us);
void rf_caller_counters_close(struct rf_counters *counters, struct rf_caller_counters *caller_counters);

void rf_counters_flush_deferred(struct rf_counters *counters);
void rf_counters_flush_batch(struct rf_counters *counters, enum rf_run_tally tally);
void rf_start_next_window(const struct rf_counters *counters, struct rf_caller_counters *caller_counters,
			  int64_t now_us);
/* `wait_us` is the time until the request would pass. It matters only where callers are measured. */
void rf_count_caller_refusal(struct rf_counters *counters, struct rf_caller_counters *caller_counters, uint32_t row,
			     int64_t now_us, int64_t wait_us);
void rf_count_delay(struct rf_counters *counters, struct rf_caller_counters *caller_counters, int64_t delay_us);
/* `target_us` may be RF_ABSENT. */
void rf_waits_add(struct rf_waits *waits, int64_t wait_us, int64_t target_us);

static inline void rf_count_refusal(struct rf_counters *counters, struct rf_caller_counters *caller_counters,
				    uint32_t row, int64_t now_us, int64_t wait_us)
{
	counters->limits[row].refused++;
	rf_count_caller_refusal(counters, caller_counters, row, now_us, wait_us);
}

/* Call this once for each request: at its first verdict, or when the client gives it up unsent. */
static inline void rf_count_request(const struct rf_counters *counters, struct rf_caller_counters *caller_counters,
				    int64_t now_us, bool refused)
{
	if (now_us >= caller_counters->window.end_us)
		rf_start_next_window(counters, caller_counters, now_us);
	caller_counters->window_requests++;
	caller_counters->window_refused += refused;
}

/* Call this for each limit that sees a request's first attempt. */
static inline void rf_count_in_limit_window(const struct rf_counters *counters,
					    struct rf_caller_counters *caller_counters, const struct rf_check *check,
					    int64_t now_us, bool refused)
{
	if (check->window_at == RF_NOT_PARTIAL)
		return;
	if (now_us >= caller_counters->window.end_us)
		rf_start_next_window(counters, caller_counters, now_us);
	struct rf_window_counts *window = &g_array_index(counters->limit_windows, struct rf_window_counts,
							 caller_counters->limit_windows_at + (size_t)check->window_at);
	window->requests++;
	window->refused += refused;
}

static inline void rf_counters_defer(struct rf_counters *counters, int64_t *bin)
{
	counters->deferred_bins[counters->deferred_count++] = bin;
	if (counters->deferred_count == RF_DEFERRED_BINS)
		rf_counters_flush_deferred(counters);
}

/* Call this for each limit that sees an attempt. */
static inline void rf_count_limit_check(struct rf_counters *counters, const struct rf_caller_counters *caller_counters,
					uint32_t row, int utilization_bp)
{
	counters->limits[row].requests++;
	if (!caller_counters->excused)
		rf_counters_defer(counters, &counters->limits[row].utilization[utilization_bp]);
}

/* Ends the caller's lockout, if it has one, and keeps the longest. Call this at each admission. */
static inline void rf_end_lockout(struct rf_caller_counters *caller_counters, int64_t now_us)
{
	if (caller_counters->locked_since_us == RF_NO_TIME)
		return;
	int64_t lockout_us = MIN(now_us, caller_counters->locked_until_us) - caller_counters->locked_since_us;
	caller_counters->outcome.lockout_us = MAX(caller_counters->outcome.lockout_us, lockout_us);
	caller_counters->locked_since_us = RF_NO_TIME;
}

static inline void rf_counters_tally(struct rf_counters *counters, enum rf_run_tally tally, int64_t key)
{
	struct rf_tally_batch *batch = &counters->batches[tally];
	if (batch->count > 0 && batch->entries[batch->count - 1].key == key) {
		batch->entries[batch->count - 1].sum++;
		return;
	}
	if (batch->count == RF_TALLY_BATCH_ENTRIES)
		rf_counters_flush_batch(counters, tally);
	batch->entries[batch->count++] = (struct rf_tally_entry){ key, 1 };
}

static inline void rf_count_retry(struct rf_counters *counters, int64_t time_us)
{
	if (counters->run->variant == RF_AS_ASKED)
		rf_counters_tally(counters, RF_TALLY_RETRIES, rf_floor_div(time_us, RF_RETRY_PEAK_US));
}

static inline bool rf_counters_measures_attempts(const struct rf_counters *counters)
{
	return counters->routes || counters->run->measures & RF_MEASURE_SECONDS;
}

static inline void rf_count_on_route(struct rf_counters *counters, const struct rf_classified_request *request,
				     bool refused)
{
	if (!counters->routes)
		return;
	struct rf_route_counts *route = request->route >= 0
						? &counters->routes[request->route]
						: &counters->folded_routes[rf_route_at(request->block, request->row)];
	route->requests++;
	if (refused)
		route->refused++;
}

/* Counts the start of a service in its second. */
static inline void rf_count_start(struct rf_counters *counters, int64_t start_us)
{
	if (counters->run->measures & RF_MEASURE_SECONDS)
		rf_counters_tally(counters, RF_TALLY_ADMITTED, rf_floor_div(start_us, RF_SECOND_US));
}

/* Both of these, for an attempt that is decided at once. */
static inline void rf_count_measured_attempt(struct rf_counters *counters, const struct rf_classified_request *request,
					     int64_t start_us)
{
	rf_count_on_route(counters, request, start_us == RF_NO_TIME);
	if (start_us != RF_NO_TIME)
		rf_count_start(counters, start_us);
}
