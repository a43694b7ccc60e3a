/* Builds a grid point by point, with a SIMD bucket for each point if all of them can be replayed that way. */
#include "replay/grid/grid.h"

#include "limiter/bucket.h"

rf_grid *rf_grid_new(size_t capacity, struct rf_share over_utilization_above)
{
	rf_grid *grid = g_new0(rf_grid, 1);
	grid->limiters = g_new(struct rf_limiter, capacity);
	grid->buckets = g_new(struct rf_simd_bucket, capacity);
	grid->rate_begin = g_new0(size_t, capacity + 1);
	grid->least_burst_from = g_new(int64_t, capacity);
	grid->over_utilization_above = over_utilization_above;
	return grid;
}

void rf_grid_free(rf_grid *grid)
{
	if (!grid)
		return;
	g_free(grid->limiters);
	g_free(grid->buckets);
	g_free(grid->rate_begin);
	g_free(grid->least_burst_from);
	g_free(grid);
}

int64_t rf_grid_most_within_utilization(const rf_grid *grid, const struct rf_limiter *limiter)
{
	struct rf_share share = grid->over_utilization_above;
	return share.whole ? (int64_t)((rf_int128)limiter->capacity * share.parts / share.whole) : limiter->capacity;
}

static bool make_simd_bucket(const rf_grid *grid, const struct rf_limiter *limiter, struct rf_simd_bucket *bucket)
{
	const struct rf_rule *rule = &limiter->rule;
	enum rf_family family = rule->algorithm->family;
	bool is_nginx = family == RF_FAMILY_NGINX;
	bool is_bucket = family == RF_FAMILY_TOKEN_BUCKET || family == RF_FAMILY_LEAKY_BUCKET || is_nginx;
	if (!is_bucket || rule->count_refused || rule->on_completion || rule->ban_us || limiter->is_wide)
		return false;
	int64_t units_per_tick = is_nginx ? RF_SIMD_BUCKETS_GRAIN_UNITS : 1;
	if (!rf_simd_bucket_init(bucket, limiter->refill_ticks, limiter->ticks_per_cost * units_per_tick,
				 limiter->most_cost))
		return false;
	bucket->over_utilization_above_units = rf_grid_most_within_utilization(grid, limiter) * units_per_tick;
	return true;
}

static void add_rate(rf_grid *grid, int64_t least_burst)
{
	grid->least_burst_from[grid->rate_count] = least_burst;
	for (size_t rate = grid->rate_count++; rate-- > 0 && grid->least_burst_from[rate] > least_burst;) {
		grid->least_burst_from[rate] = least_burst;
		g_clear_pointer(&grid->buckets, g_free);
	}
}

bool rf_grid_add(rf_grid *grid, const struct rf_rule *rule, const rf_zone *zone, GError **error)
{
	struct rf_limiter *limiter = &grid->limiters[grid->count];
	if (!rf_limiter_init(limiter, rule, zone, error))
		return false;
	if (grid->buckets && !make_simd_bucket(grid, limiter, &grid->buckets[grid->count]))
		g_clear_pointer(&grid->buckets, g_free);
	bool same_rate =
		grid->count && rf_rule_has_burst(rule) && rf_rate_compare(limiter[-1].rule.rate, rule->rate) == 0;
	if (!same_rate)
		add_rate(grid, rule->burst);
	grid->rate_begin[grid->rate_count] = ++grid->count;
	return true;
}
