/* Finds which callers really meet on a counter. A limit per address, say, could join all callers, but joins few. */
#pragma once

#include "replay/setup/compiled_policy.h"

/*
 * Returns a `partition_of` for a pass, at the cost of a pass. It holds on whichever tier one of the `movable` callers
 * is put (NULL is everyone). Free it with g_free().
 */
uint32_t *rf_least_partitions(const rf_compiled_policy *compiled, const bool *movable, GError **error);

/*
 * These two return a `partition_of` for a compiled policy that has one, and split it further if regrouping is cheap.
 * Free it with g_free().
 */

/* A caller is alone unless it has a request on a route of a shared limit. The others stay together as they were. */
uint32_t *rf_partitions_by_route(const rf_compiled_policy *compiled, GError **error);
/* The same. If that leaves too much to one worker and all shared limits are per address, it splits by address. */
uint32_t *rf_replay_partitions(rf_caller_facts *facts, const rf_compiled_policy *compiled, GError **error);
