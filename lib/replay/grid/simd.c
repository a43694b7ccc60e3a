/*
 * Runs a grid of buckets for one caller, many points at a time (simd_buckets.h). A first run, of each rate's largest
 * bucket, finds the most that the caller ever has in use at that rate. A bucket that holds that much affects no
 * request, so only the smaller ones need a second run.
 */
#include "replay/grid/internal.h"

#define SCREENED_RATES 16 /* rates screened in one run: a tile of the narrower vectors */
#define UNSCREENED_RATES 5 /* so few remaining rates are quicker to replay than to screen */

static void feed_buckets(rf_grid_run *run, const struct rf_slice *slice)
{
	const int64_t *arrival_us = slice->block->arrival_us;
	if (!slice->limit_rows.cost) {
		rf_simd_buckets_run(run->simd, arrival_us + slice->begin, NULL, slice->end - slice->begin);
		return;
	}
	size_t count = 0;
	bool weighted = false;
	for (size_t row = slice->begin; row < slice->end; row++) {
		run->arrival_us[count] = arrival_us[row];
		run->costs[count] = slice->limit_rows.cost[row];
		weighted |= run->costs[count] != 1 && run->costs[count] != RF_ABSENT;
		count += run->costs[count] != RF_ABSENT;
	}
	rf_simd_buckets_run(run->simd, run->arrival_us, weighted ? run->costs : NULL, count);
}

/* Whether a bucket affects no request of a caller that never needs more than `peak_units` of it. */
static bool is_large_enough(const rf_grid_run *run, const struct rf_simd_bucket *bucket, int64_t peak_units)
{
	return peak_units <= bucket->capacity_units &&
	       peak_units - run->least_cost * bucket->token_units <= bucket->over_utilization_above_units;
}

static bool has_room_for_tokens(const rf_grid_run *run, const struct rf_simd_bucket *bucket, int64_t tokens)
{
	return tokens <= bucket->burst && is_large_enough(run, bucket, tokens * bucket->token_units);
}

/* Whether some bucket of this rate, or of a higher one, may not hold so many tokens. */
static bool may_affect(const rf_grid_run *run, size_t rate, int64_t most_tokens)
{
	const rf_grid *grid = run->request->grid;
	return rate < grid->rate_count &&
	       !has_room_for_tokens(run, &grid->buckets[grid->rate_begin[rate]], most_tokens);
}

static void choose(rf_grid_run *run, size_t point)
{
	const struct rf_grid_request *request = run->request;
	if (!request->skip || !request->skip(request->context, point))
		run->results[run->result_count++] = (struct rf_point_result){ .point = (uint32_t)point };
}

/*
 * Finds the caller's peak at each rate from `first` on, chooses the points that are too small for it, and returns the
 * next rate. The last rate's peak bounds those of all higher rates, so it lowers `most_tokens`.
 */
static size_t screen_rates(rf_grid_run *run, size_t first, int64_t *most_tokens)
{
	const rf_grid *grid = run->request->grid;
	struct rf_simd_buckets *simd = run->simd;
	rf_simd_buckets_start(simd, RF_SIMD_BUCKETS_PEAK);
	for (size_t rate = first; simd->count < SCREENED_RATES && may_affect(run, rate, *most_tokens); rate++)
		rf_simd_buckets_add(simd, &grid->buckets[grid->rate_begin[rate + 1] - 1], (int64_t)rate);
	for (struct rf_slice slice = { 0 }; rf_grid_run_next_slice(run, &slice);)
		feed_buckets(run, &slice);
	for (size_t lane = 0; lane < simd->count; lane++) {
		size_t point = grid->rate_begin[first + lane], end = grid->rate_begin[first + lane + 1];
		for (; point < end && !is_large_enough(run, &grid->buckets[point], simd->peak_units[lane]); point++)
			choose(run, point);
	}
	size_t last = simd->count - 1;
	if (simd->peak_units[last] <= simd->capacity_units[last])
		*most_tokens = rf_ceil_div(simd->peak_units[last], simd->token_units[last]);
	return first + simd->count;
}

static void choose_points(rf_grid_run *run)
{
	const rf_grid *grid = run->request->grid;
	int64_t most_tokens = run->total_cost;
	size_t rate = 0;
	while (may_affect(run, rate + (rate ? UNSCREENED_RATES : 0), most_tokens))
		rate = screen_rates(run, rate, &most_tokens);
	for (; may_affect(run, rate, most_tokens); rate++)
		for (size_t point = grid->rate_begin[rate];
		     point < grid->rate_begin[rate + 1] &&
		     !has_room_for_tokens(run, &grid->buckets[point], most_tokens);
		     point++)
			choose(run, point);
	rf_simd_buckets_start(run->simd, grid->over_utilization_above.whole
						 ? RF_SIMD_BUCKETS_REFUSED_AND_OVER_UTILIZATION
						 : RF_SIMD_BUCKETS_REFUSED);
	for (size_t index = 0; index < run->result_count; index++)
		rf_simd_buckets_add(run->simd, &grid->buckets[run->results[index].point], (int64_t)index);
}

static void drop_failed(rf_grid_run *run, size_t window_index)
{
	struct rf_simd_buckets *simd = run->simd;
	int64_t allowed_refusals = rf_grid_run_allowed_refusals(run, window_index);
	for (size_t lane = simd->count; lane-- > 0;) {
		if (simd->refused[lane] <= allowed_refusals)
			continue;
		struct rf_point_result *result = &run->results[simd->tag[lane]];
		*result = (struct rf_point_result){ .point = result->point, .failed = true };
		rf_simd_buckets_remove(simd, lane);
	}
}

static void close_window(rf_grid_run *run, size_t window_index)
{
	struct rf_simd_buckets *simd = run->simd;
	int64_t allowed_refusals = rf_grid_run_allowed_refusals(run, window_index);
	for (size_t lane = 0; lane < simd->count; lane++) {
		struct rf_point_result *result = &run->results[simd->tag[lane]];
		result->failed |= simd->refused[lane] > allowed_refusals;
		result->refused += simd->refused[lane];
		result->over_utilization = simd->figures == RF_SIMD_BUCKETS_REFUSED ? 0 : simd->over_utilization[lane];
		simd->refused[lane] = 0;
	}
}

/* The rows use up the buckets, but their refusals go straight to the results, and so count in no window. */
static void feed_excused(rf_grid_run *run, const struct rf_slice *slice)
{
	struct rf_simd_buckets *simd = run->simd;
	g_autofree int64_t *refused = g_memdup2(simd->refused, simd->count * sizeof(int64_t));
	g_autofree int64_t *over_utilization = g_memdup2(simd->over_utilization, simd->count * sizeof(int64_t));
	feed_buckets(run, slice);
	for (size_t lane = 0; lane < simd->count; lane++) {
		run->results[simd->tag[lane]].refused += simd->refused[lane] - refused[lane];
		simd->refused[lane] = refused[lane];
		simd->over_utilization[lane] = over_utilization[lane];
	}
}

void rf_grid_run_simd(rf_grid_run *run)
{
	run->simd->as_nginx = run->request->grid->limiters->rule.algorithm->family == RF_FAMILY_NGINX;
	choose_points(run);
	struct rf_slice slice = { 0 };
	while (run->simd->count && rf_grid_run_next_slice(run, &slice)) {
		if (slice.opens_window && slice.window_index)
			close_window(run, slice.window_index - 1);
		if (slice.is_excused)
			feed_excused(run, &slice);
		else
			feed_buckets(run, &slice);
		if (run->request->stop_at_failure)
			drop_failed(run, slice.window_index);
	}
	close_window(run, slice.window_index);
}
