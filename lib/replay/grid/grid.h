/* The numbers to try for one limit: its points, by rate and, within a rate, by burst. Read-only once filled. */
#pragma once

#include "limiter/limiter.h"
#include "replay/grid/simd_buckets.h"

typedef struct rf_grid {
	size_t count, rate_count;
	struct rf_limiter *limiters; /* by point */
	size_t *rate_begin; /* by rate, its first point; one more entry ends the last */
	int64_t *least_burst_from; /* by rate: among its points and all later ones */
	struct rf_share over_utilization_above; /* a request that finds a higher utilization is crowded; may be unset */
	struct rf_simd_bucket
		*buckets; /* by point; NULL unless all are plain buckets and no rate's least burst falls */
} rf_grid;

/* With room for `capacity` points. */
rf_grid *rf_grid_new(size_t capacity, struct rf_share over_utilization_above);
void rf_grid_free(rf_grid *grid);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_grid, rf_grid_free)

/*
 * Rules differ in their numbers only, and windows not in their length. They come by rising rate (or max) and then
 * burst. Fails as rf_limiter_init() does.
 */
bool rf_grid_add(rf_grid *grid, const struct rf_rule *rule, const rf_zone *zone, GError **error);
/* The most of the limiter's capacity that can be in use without crowding. */
int64_t rf_grid_most_within_utilization(const rf_grid *grid, const struct rf_limiter *limiter);
