/*
 * Works out from a policy alone, with no log, the most requests that one caller can get through, and which limits
 * have a pitfall (explain/pitfalls.h).
 *
 *	g_autoptr(rf_explanation) explanation = rf_explain(policy, replica_counts);
 */
#pragma once

#include "explain/pitfalls.h"

/* The spans of time for which allowances are given. */
enum rf_explained_span { RF_EXPLAINED_SECOND, RF_EXPLAINED_MINUTE, RF_EXPLAINED_DAY, RF_EXPLAINED_SPANS };

/* The most requests that one caller gets through on a route, when each replica of the gateway counts for itself. */
struct rf_route_allowance {
	const char *route; /* NULL for every route that has no entry of its own, and for requests on no route */
	int64_t replicas;
	int64_t requests[RF_EXPLAINED_SPANS], in_flight; /* RF_ABSENT where no limit bounds them */
};

/* The most cost that one limit admits by itself, on one counter. */
struct rf_limit_allowance {
	const rf_limit *limit;
	int64_t cost[RF_EXPLAINED_SPANS]; /* with the rule's decimals; RF_ABSENT for a concurrency cap */
	bool can_overspend; /* calls in flight can take more than `cost` */
};

/* The limits that apply together: to a tier's callers, to one caller with an override, or to calls to a provider. */
struct rf_explained_group {
	enum { RF_EXPLAINED_TIER, RF_EXPLAINED_OVERRIDE, RF_EXPLAINED_PROVIDER, RF_EXPLAINED_OWN_LIMITS } kind;
	const char *name; /* of the tier or the provider */
	const char *caller; /* whose override it is; else NULL */
	GArray *routes; /* struct rf_route_allowance */
	GArray *limits; /* struct rf_limit_allowance */
	GArray *pitfalls; /* struct rf_pitfall, but for those that an earlier group has listed */
};

typedef struct rf_explanation {
	bool has_routes; /* the policy defines routes */
	bool compares_replicas; /* allowances are given for several numbers of replicas */
	GArray *groups; /* struct rf_explained_group */
} rf_explanation;

/*
 * `replica_counts` lists the numbers of replicas to give allowances for, as int64_t. If it is empty, the number is
 * that of the policy's deployment. The explanation borrows from the policy.
 */
rf_explanation *rf_explain(const rf_policy *policy, const GArray *replica_counts);
void rf_explanation_free(rf_explanation *explanation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_explanation, rf_explanation_free)
