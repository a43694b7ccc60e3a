/*
 * Finds a policy's shared quotas: what all callers may use together. One is a top-level limit with `per: all`, or what
 * the providers allow between them.
 */
#pragma once

#include "replay/engine/outcome.h"

struct rf_shared_quota {
	const rf_limit *limit; /* says what it counts; of several providers, the first one's */
	struct rf_rule rule; /* the sum over the providers; for each replica, if ours count apart */
	const char *provider; /* the first; NULL for a limit of our own */
	int providers;
	GHashTable *equal_costs; /* from rf_find_equal_costs(); may be NULL */
};

/* Which of our top-level limits with `per: all` count. */
enum rf_own_quotas {
	RF_QUOTAS_PINNED, /* those that a refit cannot raise */
	RF_QUOTAS_TO_DIVIDE, /* also those on a cost, and with `teams` those on requests */
	RF_QUOTAS_ALL,
};

/* Of several that count the same over a like period, it has the lowest. Equal costs count as one, unless `equal_costs`
 * is NULL. The array borrows from the policy. */
GArray *rf_quotas_of(const rf_policy *policy, enum rf_own_quotas which, GHashTable *equal_costs);

/* The same for those to divide. */
GArray *rf_shared_quotas(const rf_policy *policy, GHashTable *equal_costs);

static inline struct rf_shared_quota *rf_shared_quota_at(const GArray *quotas, size_t index)
{
	return &g_array_index(quotas, struct rf_shared_quota, index);
}

/* Whether the periods are equal, or both a minute or less. */
bool rf_periods_are_alike(int64_t a_us, int64_t b_us);
/* Whether both bound a rate of the same cost, on the same routes, over a like period. */
bool rf_limits_are_alike(const rf_limit *a, const rf_limit *b);
/* The same, where equal costs count as one. */
bool rf_is_like_quota(const struct rf_shared_quota *quota, const rf_limit *limit);
bool rf_is_like_a_quota(const GArray *quotas, const rf_limit *limit);

/* A rule's rate in the period and the decimals of `unit`, and its capacity in those decimals. Both round down. */
int64_t rf_rate_in(const struct rf_rule *rule, const struct rf_rule *unit);
int64_t rf_capacity_in(const struct rf_rule *rule, const struct rf_rule *unit);

/*
 * The highest count and capacity, in the period and decimals of `unit`, that the limit can have without giving more
 * than some quota does. Each is RF_MOST_COUNT if no quota bounds it.
 */
struct rf_quota_bound {
	int64_t count, capacity;
} rf_quota_bound_of(const GArray *quotas, const rf_limit *limit, const struct rf_rule *unit);
/* Lowers a limit's numbers to that bound. Returns whether it changed. */
bool rf_hold_to_quotas(const GArray *quotas, rf_limit *limit);

/* The limits of the callers or orgs that sent requests, added up in the quota's period and decimals. */
struct rf_limits_total {
	int64_t count;
	int64_t teams; /* that have such a limit */
	int64_t unlimited_callers;
} rf_limits_total_of(const rf_outcome *outcome, const struct rf_shared_quota *quota);
