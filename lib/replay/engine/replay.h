/*
 * What a policy would have done. Any number of candidates are replayed in one pass.
 *
 *	struct rf_candidate candidate = { .name = "now", .policy = policy, .measures = RF_MEASURE_CALLERS };
 *	rf_fields fields = rf_candidate_fields(&candidate);
 *	... open the input with those fields ...
 *	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(input);
 *	g_autoptr(GPtrArray) outcomes = rf_replay(facts, &candidate, 1, NULL, error);
 *	const rf_outcome *outcome = outcomes->pdata[0];
 */
#pragma once

#include "replay/engine/outcome.h"
#include "replay/setup/classifier.h"

#define RF_MOST_CANDIDATES 1024

/* What to measure besides the figures per tier and limit. */
enum rf_measure {
	RF_MEASURE_CALLERS = 1 << 0, /* costs a struct rf_caller_outcome for each caller */
	RF_MEASURE_ROUTES = 1 << 1,
	RF_MEASURE_SECONDS = 1 << 2,
	RF_MEASURE_CONCURRENCY = 1 << 3, /* of all callers together, so the trace is replayed as one partition */
	RF_MEASURE_SPREAD = 1 << 4, /* its `spread` outcome has the same measures, but no callers or routes */
	RF_MEASURE_CLIENTS = 1 << 5, /* the clients' figures, such as duplicates, even if none of them does anything */
	RF_MEASURE_FAILURES = 1 << 6, /* each window in which a caller fails */
	RF_MEASURE_LATENCY = 1 << 7, /* the outcome's `times`; providers, and targets for those times, imply it */
	RF_MEASURE_SHORTFALLS = 1 << 8,
};

/* Everything about a replay but the policy. Zeroed, it is the log as it stands, under the policy as written. */
struct rf_scenario {
	struct rf_demand demand;
	const rf_yaml *clients; /* if set, one client for all callers, in place of the policy's */
	const rf_yaml *deployment; /* if set, its keys replace those of the policy's section */
};

/* It borrows all that it points to. The policy has been checked, and its targets are the ones judged by. */
struct rf_candidate {
	const char *name;
	const rf_policy *policy;
	struct rf_scenario scenario;
	const uint16_t *tier_of; /* if set, each caller's tier, in place of rf_latest_tiers() */
	enum rf_tier_source tier_source;
	struct rf_span span; /* the arrivals to count; earlier ones still use up budgets. Zeroed, all time */
	unsigned measures;
	const bool *callers; /* if set, only the partitions of these callers need be replayed */
	bool is_searched; /* a search has set it up, so a deadline that it leaves with nothing to bound is no error */
};

/* The columns to open the input with. */
rf_fields rf_candidate_fields(const struct rf_candidate *candidate);
/* Checks the scenario against the policy, so that a mistake is told before any log is read. */
bool rf_candidate_check(const struct rf_candidate *candidate, GError **error);
/* Whether each request is sent once to one set of counters: no clients, chains, local replicas or outages. */
bool rf_candidate_is_plain(const struct rf_candidate *candidate);

/* For RF_SCOPE_ALL, `why` (which may be NULL) gets the reason in words; free it with g_free(). */
enum rf_scope rf_candidate_scope(const struct rf_candidate *candidate, char **why);

/* How a request ends. One that is RF_END_EXHAUSTED is lost too: its client does not retry an exhausted chain. */
enum rf_request_end { RF_END_NOT_YET, RF_END_DONE, RF_END_LOST, RF_END_EXHAUSTED };

/* One attempt's verdict. It lasts for the call only. */
struct rf_decision {
	size_t candidate;
	const struct rf_block *block; /* the request, as the demand gave it, is `row` of `block` */
	size_t row;
	uint32_t caller;
	int tier;
	uint64_t number; /* of the request among its caller's, from 0 */
	int attempt; /* from 1; 0 if it tells only of the request's end */
	enum rf_request_end
		end; /* where clients are simulated, it is told apart from the attempts, with `wants_ends` */
	int64_t time_us; /* when it was sent */
	int64_t delay_us; /* how long limits held it; RF_ABSENT if it was refused */
	int64_t queued_us; /* at its end, if the run measures the path: its waits in queues before calls; else 0 */
	const char *provider; /* in a chain; else NULL */
	enum rf_layer layer; /* that gave this verdict */
	bool failed; /* a provider took the call, but gave no answer that is of use */
	/* The limit that refused it, else the one that held it, else the fullest. NULL if none saw it. */
	const rf_limit *limit;
	const char *label; /* of that limit */
	int utilization_bp; /* of that limit, before the charge */
	/* With `wants_headers`; else, or where there is none, RF_ABSENT. */
	int status; /* of a refusal or a failure; else, or with no response, 0 */
	int64_t remaining; /* of that limit, after the verdict */
	int decimals; /* of `remaining` */
	int64_t retry_after_us; /* what a refusal's header says; RF_NEVER if it has none */
};

/* A wait as the Retry-After header gives it: whole seconds, rounded up, and at least one. */
static inline int64_t rf_header_wait_us(int64_t wait_us)
{
	return wait_us == RF_NEVER ? RF_NEVER : MAX(1, rf_ceil_div(wait_us, RF_SECOND_US)) * RF_SECOND_US;
}

/*
 * Sees every attempt of the counted requests, but not those of `spread` and `ideal` replays: in each partition,
 * candidate by candidate, in the order of the verdicts. It has a pass's accumulators, under the same rules, except
 * that `visit->per_caller` is the entry of the decision's caller, and there is no scratch.
 */
struct rf_observer {
	void (*see)(const struct rf_visit *visit, const struct rf_decision *decision);
	const void *context;
	bool wants_headers, wants_ends;
	bool wants_calls; /* in place of an attempt that enters a chain, it sees each call, and each provider skipped */
	bool in_time_order; /* the trace is replayed as one partition, on one thread */
	void *per_caller;
	size_t per_caller_bytes;
	void *sums;
	size_t sums_bytes;
	struct rf_tally *tallies;
	size_t tally_count;
};

/*
 * An rf_outcome for each candidate, which the array owns. `observer` may be NULL. A limit or a client that needs a
 * column that the log lacks is an error.
 */
GPtrArray *rf_replay(rf_caller_facts *facts, const struct rf_candidate *candidates, size_t count,
		     const struct rf_observer *observer, GError **error);
