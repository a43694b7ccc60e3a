/*
 * A trial in lanes. A first run, of each rate's largest bucket, finds the most that the caller ever has in use at
 * that rate. A bucket that holds that much behaves just the same, so only the smaller ones need a second run.
 */
#include "replay/grid/internal.h"

#define SCREENED_RATES 32 /* in one run: they cost no more than one does */
#define UNSCREENED_RATES 5 /* so few are quicker replayed than screened */

static void feed_lanes(rf_grid_run *trial, const struct rf_slice *slice)
{
	const int64_t *arrival_us = slice->block->arrival_us;
	if (!slice->limit_rows.cost) {
		rf_simd_buckets_run(trial->lanes, arrival_us + slice->begin, NULL, slice->end - slice->begin);
		return;
	}
	size_t count = 0;
	bool weighted = false;
	for (size_t row = slice->begin; row < slice->end; row++) {
		trial->arrival_us[count] = arrival_us[row];
		trial->costs[count] = slice->limit_rows.cost[row];
		weighted |= trial->costs[count] != 1 && trial->costs[count] != RF_ABSENT;
		count += trial->costs[count] != RF_ABSENT;
	}
	rf_simd_buckets_run(trial->lanes, trial->arrival_us, weighted ? trial->costs : NULL, count);
}

/* Whether a bucket does no harm to a caller that never wants more than `peak_units` of it. */
static bool holds(const rf_grid_run *trial, const struct rf_simd_bucket *lane, int64_t peak_units)
{
	return peak_units <= lane->capacity_units &&
	       peak_units - trial->least_cost * lane->token_units <= lane->over_utilization_above_units;
}

static bool holds_tokens(const rf_grid_run *trial, const struct rf_simd_bucket *lane, int64_t tokens)
{
	return tokens <= lane->burst && holds(trial, lane, tokens * lane->token_units);
}

/* Whether some bucket of this rate, or of a higher one, may not hold so many tokens. */
static bool may_harm(const rf_grid_run *trial, size_t rate, int64_t most_tokens)
{
	const rf_grid *grid = trial->plan->grid;
	return rate < grid->rate_count && !holds_tokens(trial, &grid->lanes[grid->rate_begin[rate]], most_tokens);
}

static void choose(rf_grid_run *trial, size_t point)
{
	const struct rf_grid_request *plan = trial->plan;
	if (!plan->skip || !plan->skip(plan->context, point))
		trial->harms[trial->harm_count++] = (struct rf_point_result){ .point = (uint32_t)point };
}

/* Chooses among the next rates by their peaks. The last one's peak bounds those of all higher rates. */
static size_t screen_rates(rf_grid_run *trial, size_t first, int64_t *most_tokens)
{
	const rf_grid *grid = trial->plan->grid;
	struct rf_simd_buckets *lanes = trial->lanes;
	rf_simd_buckets_start(lanes, RF_SIMD_BUCKETS_PEAK);
	for (size_t rate = first; lanes->count < SCREENED_RATES && may_harm(trial, rate, *most_tokens); rate++)
		rf_simd_buckets_add(lanes, &grid->lanes[grid->rate_begin[rate + 1] - 1], (int64_t)rate);
	for (struct rf_slice slice = { 0 }; rf_grid_run_next_slice(trial, &slice);)
		feed_lanes(trial, &slice);
	for (size_t lane = 0; lane < lanes->count; lane++) {
		size_t point = grid->rate_begin[first + lane], end = grid->rate_begin[first + lane + 1];
		for (; point < end && !holds(trial, &grid->lanes[point], lanes->peak_units[lane]); point++)
			choose(trial, point);
	}
	size_t last = lanes->count - 1;
	if (lanes->peak_units[last] <= lanes->capacity_units[last])
		*most_tokens = rf_ceil_div(lanes->peak_units[last], lanes->token_units[last]);
	return first + lanes->count;
}

static void choose_points(rf_grid_run *trial)
{
	const rf_grid *grid = trial->plan->grid;
	int64_t most_tokens = trial->total_cost;
	size_t rate = 0;
	while (may_harm(trial, rate + (rate ? UNSCREENED_RATES : 0), most_tokens))
		rate = screen_rates(trial, rate, &most_tokens);
	for (; may_harm(trial, rate, most_tokens); rate++)
		for (size_t point = grid->rate_begin[rate];
		     point < grid->rate_begin[rate + 1] && !holds_tokens(trial, &grid->lanes[point], most_tokens);
		     point++)
			choose(trial, point);
	rf_simd_buckets_start(trial->lanes, grid->over_utilization_above.whole ? RF_SIMD_BUCKETS_REFUSED_AND_CROWDED
									       : RF_SIMD_BUCKETS_REFUSED);
	for (size_t harm = 0; harm < trial->harm_count; harm++)
		rf_simd_buckets_add(trial->lanes, &grid->lanes[trial->harms[harm].point], (int64_t)harm);
}

static void drop_failed(rf_grid_run *trial, size_t window_index)
{
	struct rf_simd_buckets *lanes = trial->lanes;
	int64_t bearable = rf_grid_run_allowed_refusals(trial, window_index);
	for (size_t lane = lanes->count; lane-- > 0;) {
		if (lanes->refused[lane] <= bearable)
			continue;
		struct rf_point_result *harm = &trial->harms[lanes->tag[lane]];
		*harm = (struct rf_point_result){ .point = harm->point, .failed = true };
		rf_simd_buckets_remove(lanes, lane);
	}
}

static void close_window(rf_grid_run *trial, size_t window_index)
{
	struct rf_simd_buckets *lanes = trial->lanes;
	int64_t bearable = rf_grid_run_allowed_refusals(trial, window_index);
	for (size_t lane = 0; lane < lanes->count; lane++) {
		struct rf_point_result *harm = &trial->harms[lanes->tag[lane]];
		harm->failed |= lanes->refused[lane] > bearable;
		harm->refused += lanes->refused[lane];
		harm->over_utilization = lanes->figures == RF_SIMD_BUCKETS_REFUSED ? 0 : lanes->over_utilization[lane];
		lanes->refused[lane] = 0;
	}
}

void rf_grid_run_simd(rf_grid_run *trial)
{
	trial->lanes->as_nginx = trial->plan->grid->limiters->rule.algorithm->family == RF_FAMILY_NGINX;
	choose_points(trial);
	struct rf_slice slice = { 0 };
	while (trial->lanes->count && rf_grid_run_next_slice(trial, &slice)) {
		if (slice.opens_window && slice.window_index)
			close_window(trial, slice.window_index - 1);
		feed_lanes(trial, &slice);
		if (trial->plan->stop_at_failure)
			drop_failed(trial, slice.window_index);
	}
	close_window(trial, slice.window_index);
}
