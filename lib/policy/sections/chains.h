/* Describes outbound requests to other people's APIs. A chain lists the providers that a request tries in turn. */
#pragma once

#include "policy/sections/providers.h"

/* One provider in a chain. */
struct rf_chain_link {
	uint32_t provider;
	int64_t weight; /* how often calls start here, relative to the other links of its step; 0 if it is no spread */
	uint32_t step_begin, step_end; /* the links of its step: one provider, or those of one `spread` */
};

typedef struct rf_chain {
	int route; /* an index of the policy's routes, or RF_NO_ROUTE for the default chain */
	GArray *links; /* struct rf_chain_link: those of `spread`, then the others */
	int64_t max_wait_us; /* a longer Retry-After is not waited for */
	/* Calls after the first at each step. RF_ABSENT is one at each provider, after a refusal with a Retry-After. */
	int64_t retries;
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
