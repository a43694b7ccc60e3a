/*
 * What a policy stops: stated threats, sent against each tier's limits and its chain's, and whether the backend's
 * capacity can be exceeded.
 *
 *	g_autoptr(rf_protection) protection = rf_protection_new(outcome, outcome->excuses, RF_ALL_TIME, error);
 *	int64_t a_day = protection->tiers[tier].threats[RF_THREAT_SCRAPER].admitted;
 */
#pragma once

#include "replay/engine/outcome.h"

#define RF_RUNAWAY_PER_SECOND 20
#define RF_LEAST_OF_A_DAY_US (12 * RF_HOUR_US) /* a shorter log says nothing of a day's volume */
#define RF_SCRAPER_PERCENT 99

enum rf_threat {
	RF_THREAT_RUNAWAY, /* one caller sends RF_RUNAWAY_PER_SECOND for an hour */
	RF_THREAT_SCRAPER, /* one caller sends all day, at RF_SCRAPER_PERCENT of the slowest rate that paces it */
	RF_THREAT_HERD, /* every caller sends its own busiest second, in the same second */
	RF_THREATS,
};

struct rf_threat_outcome {
	int64_t sent, admitted;
};

struct rf_tier_protection {
	const char *route; /* the threats are on the most open route that its limits cover; NULL for any path */
	bool has_open_paths; /* requests on none of the policy's routes meet no limit on their caller */
	bool meets_providers_limits; /* the chain of that route has some, or own limits */
	struct rf_threat_outcome threats[RF_THREATS];
	int64_t busiest_day; /* the most in a day that is not excused, of a caller with no override; or RF_ABSENT */
};

enum rf_capacity_kind { RF_CAPACITY_RATE, RF_CAPACITY_CONCURRENCY, RF_CAPACITY_KINDS };

/* Why some traffic could exceed a capacity. */
enum rf_capacity_gap {
	RF_GAP_NONE,
	RF_GAP_NO_LIMIT, /* no limit on all requests together keeps within it */
	RF_GAP_EXEMPT, /* one does, but exempt callers pass it by */
	RF_GAP_OUTAGE, /* one does, but not while the counters' store is down */
};

struct rf_capacity_bound {
	int64_t capacity, window_us; /* in flight, or admitted in a window. The capacity is 0 if none is set */
	enum rf_capacity_gap gap;
	const rf_limit *limit; /* NULL for RF_GAP_NO_LIMIT */
};

typedef struct rf_protection {
	const rf_outcome *outcome;
	struct rf_tier_protection *tiers;
	struct rf_capacity_bound bounds[RF_CAPACITY_KINDS];
	bool has_held[RF_CAPACITY_KINDS]; /* in the outcome's own replay */
	int64_t *callers_to_reach[RF_CAPACITY_KINDS]; /* by tier: so many at their own limits take all the capacity */
} rf_protection;

/* It borrows the outcome, which must have measured what its targets need. The callers' real traffic is that in `span`,
 * less what `excuses` has. */
rf_protection *rf_protection_new(const rf_outcome *outcome, const rf_excuses *excuses, struct rf_span span,
				 GError **error);
void rf_protection_free(rf_protection *protection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_protection, rf_protection_free)

/* `deployment` may be NULL, for one store that never fails. */
struct rf_capacity_bound rf_capacity_bound_of(const rf_policy *policy, const rf_deployment *deployment,
					      enum rf_capacity_kind kind);
