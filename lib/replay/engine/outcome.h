/* What a replay found for one candidate. Every figure is about the requests that arrived in the candidate's span. */
#pragma once

#include "containers/histogram.h"
#include "containers/tally.h"
#include "input/input.h"
#include "policy/sections/deployment.h"
#include "policy/sections/providers.h"
#include "replay/setup/excuses.h"

#define RF_RETRY_PEAK_US (100 * RF_MS_US) /* retries within one such step count as synchronised */
#define RF_OUTAGE_LABEL "store outage"

/* Without clients, `attempts` equals `requests`, and `refused`, `refused_requests` and `lost` are all equal. */
struct rf_counts {
	int64_t requests; /* logical ones: a retry is not another */
	int64_t attempts, refused; /* sent by clients, and answered with a refusal that no later provider made good */
	int64_t refused_requests; /* at their first attempt: what the rejection target counts */
	int64_t delayed; /* held by a limit, and then admitted */
	int64_t lost; /* never served */
	int64_t callers, callers_refused, callers_failing;
};

/* The waits of callers that are not excused. The histogram is only displayed; the exact `over_target` decides. */
struct rf_waits {
	int64_t count, over_target;
	struct rf_histogram histogram;
};

struct rf_tier_outcome {
	struct rf_counts all; /* but `callers_failing` leaves out the excused */
	struct rf_counts excused; /* the excused part. It counts a caller only where the other part does not */
	struct rf_waits delay; /* of every admitted request, 0 included; the target is delay_p95 */
	struct rf_waits recovery; /* from a first refusal to success; the target is recovery_p95 */
};

/* One tier's times along the whole path. */
struct rf_path_times {
	struct rf_waits latency; /* of served requests; the target is latency_p95 */
	struct rf_waits queue; /* of served and lost requests, 0 included; the target is queue_p95 */
};

struct rf_longest_times {
	int64_t latency_us, queue_us;
};

struct rf_layer_counts {
	int64_t refused; /* attempts that our limits refused; calls that own limits or providers did */
	int64_t lost; /* requests, by the layer that stopped their last attempt */
};

struct rf_limit_counts {
	int64_t requests, refused, delayed; /* attempts that it saw, refused, and held longest */
	int64_t oversized; /* RF_MEASURE_CALLERS: the requests among those refused whose cost could never pass */
	int64_t utilization[RF_FULL_BP + 1]; /* attempts by basis points, rounded up; without excused callers */
};

/* A limit, as one tier meets it. */
struct rf_limit_outcome {
	int tier; /* an index of the policy's tiers; -1 for a provider's limit, and for refusals in an outage */
	const rf_limit *limit; /* NULL stands for all the overrides of the tier's callers, or for the outage */
	const char *label;
	const struct rf_limit_counts *counts;
	int64_t factor; /* how many times over a caller gets the limit, as each replica counts on its own */
	enum rf_layer layer;
};

struct rf_caller_outcome {
	int64_t requests, refused, refused_requests, lost;
	/*
	 * The window with most refusals against max(requests, min_requests); the first such. Zeros if none. It counts
	 * the caller's requests on one tier, or only those that `limit` sees.
	 */
	int64_t worst_begin_us, worst_requests, worst_refused;
	int64_t lockout_us; /* the longest time from a refusal until it was, or would have been, admitted again */
	uint32_t failing_windows; /* counted for an excused caller too */
	uint32_t limit; /* if it was refused: an index of the outcome's `limits`. Unless `worst_is_of_limit`, the one
			   that refused it most */
	uint16_t worst_tier; /* if it was refused: the tier of the worst window */
	bool worst_is_of_limit;
	bool is_excused; /* see the outcome's `excused`. If not, its excused days count for no window */
};

/* A window in which a caller that is not excused misses the rejection target, on one tier. */
struct rf_failing_window {
	uint32_t caller;
	struct rf_caller_outcome counts; /* of this window alone: `refused_requests`, `limit` and the worst_ members */
};

/* A key that, at the log's pace, uses up a quota whose period is longer than the log. */
struct rf_shortfall {
	const struct rf_limit_outcome *row;
	const rf_limit *limit; /* also where it is an override's */
	uint32_t caller; /* the key's first */
	int64_t need, count; /* what a whole period takes, and what the quota gives over all replicas */
	int decimals; /* of those */
	int64_t lasts_us; /* from a full budget */
};

static inline const struct rf_shortfall *rf_shortfall_at(const GArray *shortfalls, size_t index)
{
	return &g_array_index(shortfalls, struct rf_shortfall, index);
}

struct rf_route_outcome {
	const char *route; /* the policy's route, else the path with its ids folded */
	int64_t requests, refused; /* attempts */
};

/* What clients did, besides retrying. */
struct rf_client_counts {
	int64_t duplicates, duplicate_cost; /* served though the same call was in flight; the cost is logged, else 1 */
	int64_t deduplicated; /* dropped for that reason instead: neither sent nor lost */
	int64_t breaker_trips;
	/* Why requests were lost. */
	int64_t out_of_attempts, past_deadline, out_of_budget, breaker_open, acquire_timeouts, chain_exhausted;
	int64_t no_retry_after, status_not_retried; /* with attempts left */
	int64_t unsent; /* of those, the ones that made no attempt */
	int64_t retried_without_real_wait; /* of `out_of_attempts`: the client obeys a Retry-After, but got none or a
					      fixed one */
	int64_t fallbacks; /* moves to a chain's next provider */
	struct rf_waits queued; /* from arrival to the first attempt */
};

struct rf_provider_counts {
	int64_t attempts, served, refused, failed; /* the calls that were sent to it, and what became of them */
	int64_t errors, timeouts; /* of `failed`: answered by an incident, and given up by us */
	int64_t own_refused; /* calls that our limiter for it did not let through */
	int64_t cooldowns, skipped; /* how often it began to cool down, and the calls that passed it by for that */
	int64_t waits, waited_us; /* before a retry, or at our limiter */
	int64_t fallbacks; /* requests that left it for the next provider */
	int64_t billed, billed_unserved; /* in the ticks of its `price`: for all calls, and for those that failed */
	int64_t unpriced; /* billed calls for which the log has none of the price's fields */
};

struct rf_provider_outcome {
	const char *name;
	const struct rf_provider_counts *counts;
	GArray *quota_out_us; /* int64: for each day on which a quota ran out, when it first refused */
	struct rf_share price; /* its `whole` is 0 if the provider has no `price`, or no call could be priced */
};

typedef struct rf_replay_outcome rf_outcome;

/* It borrows the candidate's policy and the input. */
struct rf_replay_outcome {
	char *name;
	const rf_policy *policy;
	const struct rf_compiled_policy *compiled;
	const rf_input *input;
	unsigned measures;
	const uint16_t *tier_of; /* by caller; the latest, if it changes tier */
	const GArray *stays; /* struct rf_stay, of those that do */
	const rf_excuses *excuses;
	/*
	 * By caller: it is excused on every day, or all its refusals (if it has none, its requests) are on excused
	 * days.
	 */
	const bool *excused;

	struct rf_counts total,
		total_excused; /* a caller that changes tier counts once here, and on each of its tiers */
	const struct rf_tier_outcome *tiers; /* one for each of the policy's */
	const int64_t *longest_delay_us; /* by tier, without excused callers */
	struct rf_limit_outcome *limits; /* by tier, in the order in which a request meets them */
	size_t limit_count;

	GArray *routes; /* RF_MEASURE_ROUTES: struct rf_route_outcome, the most refused first; else NULL */
	GArray *failing_windows; /* RF_MEASURE_FAILURES: struct rf_failing_window, by caller; else NULL */
	GArray *failing_limits; /* likewise, with an entry for each partial limit by which a window fails */
	GArray *shortfalls; /* struct rf_shortfall, the earliest first; empty without RF_MEASURE_SHORTFALLS */
	struct rf_tally admitted_per_second; /* RF_MEASURE_SECONDS: by the second in which service began */
	int64_t peak_concurrency; /* RF_MEASURE_CONCURRENCY; else, or with no durations, RF_ABSENT */

	bool has_clients; /* some client does more than send each request once, or there are chains */
	bool sees_duplicates; /* the log has the paths by which duplicates are recognised */
	const struct rf_client_counts *clients;
	int unretried_status; /* the highest behind `status_not_retried` */
	/* The most retries in one RF_RETRY_PEAK_US, and when. They are not measured for `spread` or `ideal`. */
	int64_t retry_peak, retry_peak_us;
	struct rf_provider_outcome *providers;
	size_t provider_count;
	struct rf_layer_counts layers[RF_LAYERS]; /* all 0 unless it has `times` */
	int64_t unchained; /* likewise: attempts that our limits admitted, and that have no chain */
	/* Of the providers that have a `price`, for all calls and for those that failed. With none, `whole` is 0. */
	struct rf_share price, price_unserved;
	int price_decimals; /* each price's `whole` is ten to this power */
	/* By tier. NULL unless there are providers, targets for them, or RF_MEASURE_LATENCY. */
	const struct rf_path_times *times;
	const struct rf_longest_times *longest_times;
	bool knows_latency; /* the log or the providers say how long each call takes */

	int64_t replicas; /* 1 unless the deployment says otherwise */
	int64_t limit_factor; /* the largest `factor` of a limit */
	const rf_deployment *deployment; /* NULL if it acts as one shared store that never fails */
	int64_t outage_attempts; /* made while the shared store was down */

	/* The same candidate, replayed in another way; each is NULL where it does not apply. */
	rf_outcome *spread; /* RF_MEASURE_SPREAD, on a log with whole-second stamps */
	rf_outcome *ideal; /* with one shared store that never fails, where the deployment differs from that */

	struct rf_outcome_storage *storage;
	bool *own_excused;
	size_t caller_offset;
};

/* One caller's figures. Needs RF_MEASURE_CALLERS. */
const struct rf_caller_outcome *rf_outcome_caller(const rf_outcome *outcome, uint32_t caller);
/* The tier on which a caller is hit worst; its latest, if it is never refused. Needs RF_MEASURE_CALLERS. */
int rf_outcome_caller_tier(const rf_outcome *outcome, uint32_t caller);
/* Whether a caller is hit worst on a tier that it has since left. Needs RF_MEASURE_CALLERS. */
bool rf_outcome_caller_has_moved(const rf_outcome *outcome, uint32_t caller);
/* The refused callers, busiest first, as uint32s. Needs RF_MEASURE_CALLERS. */
GArray *rf_outcome_refused_callers(const rf_outcome *outcome);
/* The same, worst window first. */
GArray *rf_outcome_worst_hit(const rf_outcome *outcome);

/*
 * A percentile of a limit's utilization, in basis points and by nearest rank; RF_ABSENT if the limit saw no request. As
 * bins round up, `<= bound` is exact.
 */
int64_t rf_utilization_percentile(const struct rf_limit_counts *counts, int percent);
/* Whether the p95 is above the target that `over_target` counts against, exactly. */
bool rf_waits_miss_p95(const struct rf_waits *waits);
/* The most admitted in one window of `period_us`, whole seconds from the epoch. Needs RF_MEASURE_SECONDS. */
struct rf_tally_entry rf_outcome_admitted_peak(const rf_outcome *outcome, int64_t period_us); /* key: begin_us */
/* Attempts admitted beyond what the `ideal` replay admits, which may be negative; 0 if there is none. */
int64_t rf_outcome_overshoot(const rf_outcome *outcome);

/* How many may fail, of so many callers that are not excused. `may_fail` counts over all tiers together. */
int64_t rf_callers_that_may_fail(const struct rf_targets *targets, int64_t callers);
/* Whether more callers fail than may. */
bool rf_outcome_misses_rejection(const rf_outcome *outcome);
/* The highest utilization p95 of any limit of a tier; RF_ABSENT if none saw a request. */
int64_t rf_outcome_utilization_p95_bp(const rf_outcome *outcome);
/* Whether some limit misses the policy's utilization_p95 target. */
bool rf_outcome_misses_utilization(const rf_outcome *outcome);
/* Whether the `spread` replay gives another verdict on the rejection target or the utilization target. */
bool rf_outcome_depends_on_stamps(const rf_outcome *outcome);

/* How many requests cost more than a full limit holds, so that they can never pass. Needs RF_MEASURE_CALLERS. */
int64_t rf_outcome_oversized_requests(const rf_outcome *outcome);
/* The attempts that are refused because the shared store is down, and the limits fail closed. */
int64_t rf_outcome_outage_refused(const rf_outcome *outcome);
/* The label of a layer's refusals by no limit: those of an outage, or of a provider's incident. */
const char *rf_label_without_limit(enum rf_layer layer);
/* The counts of all providers together. */
struct rf_provider_counts rf_outcome_provider_totals(const rf_outcome *outcome);
/* The longest delay in any tier, without excused callers. */
int64_t rf_outcome_longest_delay_us(const rf_outcome *outcome);
/* How many requests waited in their client before the first attempt. */
int64_t rf_outcome_queued_requests(const rf_outcome *outcome);
/* A percentile of a tier's delays, where 100 is the longest; RF_ABSENT if no request that is judged was admitted. */
int64_t rf_outcome_delay_us(const rf_outcome *outcome, size_t tier, int percent);
/* A percentile, over all tiers, of the time from a first refusal to success; RF_ABSENT if no request recovered. */
int64_t rf_outcome_recovery_us(const rf_outcome *outcome, int percent);
/* Percentiles over all tiers, where 100 is the longest; RF_ABSENT if there is no figure. */
int64_t rf_outcome_latency_us(const rf_outcome *outcome, int percent);
int64_t rf_outcome_queue_us(const rf_outcome *outcome, int percent);

/* A copy of the row's limit, which must not be NULL, with its numbers multiplied by the row's `factor`. */
rf_limit *rf_effective_limit(const struct rf_limit_outcome *row);
