/* Finds which callers really meet on a counter. A limit per address, say, could join all callers, but joins few. */
#pragma once

#include "replay/setup/compiled_policy.h"

/*
 * Returns a `partition_of` for a pass, at the cost of a pass. It holds on whichever tier one of the `movable` callers
 * is put (NULL is everyone). Free it with g_free().
 */
uint32_t *rf_least_partitions(const rf_compiled_policy *compiled, const bool *movable, GError **error);

/*
 * Sets the `partition_of` for a replay, which it borrows. That is the compiled policy's, unless callers share counters
 * only by address and regrouping is cheap: then only callers that have an address in common are together.
 */
bool rf_replay_partitions(rf_caller_facts *facts, const rf_compiled_policy *compiled, const uint32_t **partition_of,
			  GError **error);

/*
 * Returns the compiled policy's partitions, which it must have, as a copy. If regrouping is cheap, a caller is alone in
 * it unless it has a request on a route of one of `limits`. Free it with g_free().
 */
uint32_t *rf_partitions_for_limits(const rf_compiled_policy *compiled, const GPtrArray *limits, GError **error);
