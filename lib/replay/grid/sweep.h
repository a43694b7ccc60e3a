/*
 * A sweep: replays one limit with every pair of the given rates and bursts, in one pass.
 *
 *	g_autoptr(rf_sweep) sweep = rf_sweep_run(facts, &(struct rf_sweep_request){ ... }, error);
 *	printf("%" PRId64 "\n", rf_sweep_at(sweep, RF_ALL_TIERS, rate, burst).refused);
 */
#pragma once

#include "replay/setup/caller_facts.h"

#define RF_MOST_SWEEP_POINTS 65536
#define RF_MOST_SWEEP_HITS 4

struct rf_sweep_request {
	const rf_policy *policy; /* checked; it gives the targets, the routes and the exempt callers */
	/*
	 * One of the policy's limits. Each point is this limit with other numbers, and no other limit beside it. For an
	 * algorithm without a burst, give one burst, which is ignored, and rates of one period. For a concurrency cap,
	 * a rate's count is the max. All numbers have the decimals of the limit's rule.
	 */
	const rf_limit *limit;
	const uint16_t *tier_of; /* optional, as in a candidate */
	struct rf_demand demand;
	struct rf_span span; /* the arrivals to replay. Zeroed, all time */
	const struct rf_rate *rates; /* in any order */
	const int64_t *bursts; /* likewise */
	size_t rate_count, burst_count;
	bool ranks_callers; /* find the few callers that each point refuses most, and not only the worst */
	bool on_replicas; /* count as the policy's `deployment` does, outages aside */
	const rf_yaml *deployment; /* as in a scenario */
};

struct rf_sweep_counts {
	int64_t refused, callers_refused, callers_failing; /* the last leaves out the excused */
	/* The callers with most refusals, worst first; among equals, the busier. One at most, unless `ranks_callers`.
	 */
	struct rf_sweep_hit {
		uint32_t caller;
		int64_t refused; /* RF_ABSENT past 2^31 */
	} hit[RF_MOST_SWEEP_HITS];
	size_t hit_count;
};

/* The callers that the limit sees, and their requests. */
struct rf_sweep_demand {
	int64_t callers, requests;
};

typedef struct rf_sweep rf_sweep;

/* The sweep borrows `facts`, the policy and `tier_of`. */
rf_sweep *rf_sweep_run(rf_caller_facts *facts, const struct rf_sweep_request *request, GError **error);
void rf_sweep_free(rf_sweep *sweep);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_sweep, rf_sweep_free)

#define RF_ALL_TIERS (-1)

/* `tier` is an index of the policy's tiers, or RF_ALL_TIERS; `rate` and `burst` index the request's lists. */
struct rf_sweep_counts rf_sweep_at(const rf_sweep *sweep, int tier, size_t rate, size_t burst);
const struct rf_limiter *rf_sweep_limiter(const rf_sweep *sweep, size_t rate, size_t burst);
struct rf_sweep_demand rf_sweep_demand(const rf_sweep *sweep, int tier);
/*
 * The frontier: the pairs of rate and burst that fail no caller, except where another such pair has no higher rate and
 * no higher burst. Returns a new array of uint32, by rising rate; each is `rate * burst_count + burst`.
 */
GArray *rf_sweep_frontier(const rf_sweep *sweep);
