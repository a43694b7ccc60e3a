/* The providers that imagined requests reach, and what those take of them. */
#pragma once

#include "replay/engine/outcome.h"
#include "tune/protection/threat.h"

/*
 * The struct rf_threat_provider of the chain of the traffic's route; empty if it has none. With `shared_only`, it
 * leaves out the limits that count each caller apart.
 */
GArray *rf_threat_chain(const rf_outcome *outcome, const struct rf_threat_traffic *traffic, bool shared_only);
bool rf_chain_has_limits(const GArray *chain);
/* The most of so many requests, paced over a day, that the providers take together. */
int64_t rf_chain_takes_in_a_day(const GArray *chain, const struct rf_threat_traffic *traffic, int64_t sent);
