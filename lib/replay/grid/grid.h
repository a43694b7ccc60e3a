/*
 * A grid: the rules to try for one limit. Its points are ordered by rate, and then by burst. It is read-only once
 * filled.
 */
#pragma once

#include "limiter/limiter.h"
#include "replay/grid/simd_buckets.h"

typedef struct rf_grid {
	size_t count, rate_count;
	struct rf_limiter *limiters; /* by point */
	size_t *rate_begin; /* by rate, its first point; one more entry ends the last */
	int64_t *least_burst_from; /* by rate: among its points and all later ones */
	struct rf_share over_utilization_above; /* a request that finds more in use is over utilization; may be unset */
	/* By point; NULL if some point is not a plain bucket, or the least burst falls as the rate rises. */
	struct rf_simd_bucket *buckets;
} rf_grid;

/* Makes an empty grid with room for `capacity` points. */
rf_grid *rf_grid_new(size_t capacity, struct rf_share over_utilization_above);
void rf_grid_free(rf_grid *grid);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_grid, rf_grid_free)

/*
 * Adds a point. The rules may differ only in their numbers, and windows must have the same length. They must come by
 * rising rate (or max) and then burst. It fails as rf_limiter_init() does.
 */
bool rf_grid_add(rf_grid *grid, const struct rf_rule *rule, const rf_zone *zone, GError **error);
/* The most of the limiter's capacity that a request can find in use without being over utilization. */
int64_t rf_grid_most_within_utilization(const rf_grid *grid, const struct rf_limiter *limiter);
