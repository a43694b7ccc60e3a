/*
 * Describes how the gateway is deployed: how many replicas it has, whether they share their counters in one store, and
 * when that store is down. This is a policy's `deployment` section.
 */
#pragma once

#include "policy/policy.h"

#define RF_MOST_REPLICAS 10000

enum rf_balancer { RF_ROUND_ROBIN, RF_RANDOM, RF_HASHED, RF_AS_LOGGED };
enum rf_on_outage { RF_FAIL_OPEN, RF_FAIL_CLOSED, RF_FALL_BACK_TO_LOCAL };

/* The names that a policy uses, indexed by the enums above. Each list ends in NULL. */
extern const char *const rf_balancer_names[], *const rf_on_outage_names[];

typedef struct rf_deployment {
	int64_t replicas; /* with RF_AS_LOGGED, the log gives the replicas instead */
	bool local; /* each replica counts for itself */
	enum rf_balancer balancer;
	GArray *outages; /* struct rf_span: when the shared store is down; sorted, with no overlaps */
	enum rf_on_outage on_outage;
} rf_deployment;

/* The policy's deployment, with the keys of `changes` (may be NULL) in place of its own, and its times in `zone`. */
rf_deployment *rf_deployment_for_run(const rf_policy *policy, const rf_yaml *changes, const rf_zone *zone,
				     GError **error);
void rf_deployment_free(rf_deployment *deployment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_deployment, rf_deployment_free)

/* Whether the deployment behaves like one shared store that never fails. */
bool rf_deployment_is_ideal(const rf_deployment *deployment);
/* How many sets of counters there are: replicas that share theirs act as one. `deployment` may be NULL. */
int64_t rf_deployment_counter_sets(const rf_deployment *deployment);
/* How much longer the shared store is down; 0 while it is up. */
int64_t rf_outage_left_us(const rf_deployment *deployment, int64_t time_us);
/* When the shared store next goes down or comes back; RF_NEVER if it does neither. */
int64_t rf_next_outage_edge_us(const rf_deployment *deployment, int64_t time_us);
