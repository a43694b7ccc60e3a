/*
 * Describes outbound requests to other people's APIs. A provider is one such API, with its limits. A chain lists the
 * providers that a request tries in turn.
 */
#pragma once

#include "policy/policy.h"

#define RF_MOST_PROVIDERS 1000

typedef struct rf_provider {
	char *name;
	GPtrArray *limits; /* rf_limit, by stage; `per` is "all" unless it says otherwise */
	int64_t acquire_timeout_us; /* how long a request may queue for admission; with RF_ABSENT, it is refused */
	struct rf_share failures; /* the share of admitted requests that fail for another reason */
} rf_provider;

/* One provider in a chain. */
struct rf_chain_link {
	uint32_t provider;
	int64_t weight; /* how often requests start here, relative to the other links; 0 for a mere fallback */
};

typedef struct rf_chain {
	int route; /* an index of the policy's routes, or RF_NO_ROUTE for the default chain */
	GArray *links; /* struct rf_chain_link: those of `spread`, then the others */
	int64_t max_wait_us; /* a longer Retry-After is not waited for */
} rf_chain;

/* If there are providers but no chains, a request goes to the provider with its route's name, or else its caller's. */
typedef struct rf_outbound {
	GPtrArray *providers, *chains; /* each may be empty */
} rf_outbound;

#define RF_DEFAULT_MAX_WAIT_US (5 * RF_MINUTE_US)

rf_outbound *rf_outbound_read(const rf_policy *policy, GError **error);
void rf_outbound_free(rf_outbound *outbound);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_outbound, rf_outbound_free)

/* A chain of one provider. */
rf_chain *rf_chain_of(uint32_t provider);
void rf_chain_free(rf_chain *chain);
