/* Finds pitfalls: the ways in which a limit does not do what its numbers suggest. The output calls them traps. */
#pragma once

#include "policy/policy.h"

/* A limit's pitfalls are listed in this order. */
enum rf_pitfall_kind {
	RF_PITFALL_COST_ABOVE_CAPACITY, /* some request costs more than the limit ever admits */
	RF_PITFALL_LARGE_CALL, /* so does a call with a number of tokens that models accept */
	RF_PITFALL_OVERSHOOT, /* a call may cost more than it reserves, so calls in flight overspend */
	RF_PITFALL_NO_BURST, /* a bucket holds one request, so it refuses parallel calls */
	RF_PITFALL_CHARGES_NOTHING, /* its routes and costs leave no request to charge */
	RF_PITFALL_NEVER_REACHED, /* another limit always refuses first */
	RF_PITFALL_WINDOW_EDGE, /* a fixed window admits twice its count around a reset */
	RF_PITFALL_BY_ADDRESS, /* it counts by address, and not by caller */
	RF_PITFALL_REFUSALS_COUNT, /* refused requests are charged too */
	RF_PITFALL_KEYLESS_UNLIMITED, /* no limit applies to a request that has no key */
	RF_PITFALL_DRY_RUN,
	RF_PITFALL_NO_RETRY_AFTER, /* a refusal does not say when to come back */
	RF_PITFALL_STATUS_NOT_RETRIED, /* client libraries take its status for a final answer */
	RF_PITFALL_NO_RESPONSE, /* it refuses by closing the connection */
	RF_PITFALL_NGINX_STATUS, /* nginx refuses with 503 */
	RF_PITFALL_NGINX_ROUNDING, /* nginx rounds the rate down */
	RF_PITFALL_NGINX_HOLDS, /* nginx delays the requests of a burst */
	RF_PITFALL_TRAEFIK_EARLY_REFILL, /* Traefik forgets a bucket before it has refilled */
	RF_PITFALL_ENVOY_DESCRIPTORS, /* by default, Envoy keeps buckets for only a few keys */
	RF_PITFALL_KINDS,
};

struct rf_pitfall {
	enum rf_pitfall_kind kind;
	const rf_limit *limit;
	/* The details, for the kinds that have any. */
	union {
		struct {
			const char *route; /* NULL for requests on no route */
			struct rf_fixed_point cost;
		} cost_above_capacity;
		struct {
			const char *field, *route; /* the route may be NULL */
			int64_t most; /* of the field, in a call that can be admitted */
		} large_call;
		int64_t least_gap_us; /* NO_BURST: between two requests that are both admitted */
		const rf_limit *tighter; /* NEVER_REACHED: the limit that refuses first */
		struct {
			int64_t admitted_count;
			bool is_quota; /* the window is a day or longer */
		} window_edge;
		struct {
			int64_t written_per_minute, real_hundredths_per_minute;
		} nginx_rounding;
		int64_t longest_hold_us; /* NGINX_HOLDS */
		struct {
			int64_t least_pause_us, most_pause_us; /* after which the bucket is forgotten */
			int64_t refill_us; /* how long the rate would take to fill the bucket */
		} early_refill;
	};
};

/* By the name of each route, the list of those of `limits` that see it, in their order. Unref it. */
GHashTable *rf_limits_by_route(const rf_policy *policy, const GPtrArray *limits);
/* Returns the struct rf_pitfall of `limits`, which apply together to some callers. They borrow from the policy. */
GArray *rf_find_pitfalls(const rf_policy *policy, const GPtrArray *limits);
