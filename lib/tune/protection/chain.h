/* The providers that imagined requests reach, and what those take of them in a day. */
#pragma once

#include "policy/sections/chains.h"
#include "replay/engine/outcome.h"
#include "tune/protection/threat.h"

/* A provider, as the requests meet it. */
struct rf_threat_provider {
	const rf_provider *written;
	GPtrArray *own_limits, *limits; /* those that see the requests, with the numbers of all replicas together */
	int64_t duration_us;
};

typedef struct rf_threat_chain {
	GArray *providers; /* struct rf_threat_provider; empty if the route has no chain */
	rf_chain *steps; /* its links are indexes of those */
} rf_threat_chain;

/* The chain of the traffic's route. With `shared_only`, it leaves out the limits that count each caller apart. */
rf_threat_chain *rf_threat_chain_new(const rf_outcome *outcome, const struct rf_threat_traffic *traffic,
				     bool shared_only);
void rf_threat_chain_free(rf_threat_chain *chain);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_threat_chain, rf_threat_chain_free)

static inline const struct rf_threat_provider *rf_threat_provider_at(const rf_threat_chain *chain, guint index)
{
	return &g_array_index(chain->providers, struct rf_threat_provider, index);
}

bool rf_chain_has_limits(const rf_threat_chain *chain);
/* The most of so many requests, paced over a day, that pass our `limits` and some provider of the chain. */
int64_t rf_served_in_a_day(const GPtrArray *limits, const rf_threat_chain *chain, struct rf_threat_traffic traffic,
			   int64_t sent);
