/* How long a request would have taken, where the log does not say: the median of its route's admitted requests. */
#pragma once

#include "trace/pass.h"

typedef struct rf_medians {
	int64_t missing; /* the requests that need one */
	int64_t overall_us; /* for a route with no admitted request */
	struct rf_tally by_route; /* by the id of the route: 1 + its median */
} rf_medians;

/* The trace must have durations. Of an even number of them, the median is the lower of the middle two. */
rf_medians *rf_medians_new(rf_trace *trace, GError **error);
void rf_medians_free(rf_medians *medians);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_medians, rf_medians_free)

/* The block must have durations. */
static inline bool rf_has_real_duration(const struct rf_block *block, size_t row)
{
	return block->duration_us[row] != RF_ABSENT && !rf_was_refused(block, row);
}

static inline uint32_t rf_route_at(const struct rf_block *block, size_t row)
{
	return block->route ? block->route[row] : 0;
}

static inline int64_t rf_duration_or_median_us(const rf_medians *medians, const struct rf_block *block, size_t row)
{
	if (rf_has_real_duration(block, row))
		return block->duration_us[row];
	int64_t stored = rf_tally_get(&medians->by_route, rf_route_at(block, row));
	return stored ? stored - 1 : medians->overall_us;
}
