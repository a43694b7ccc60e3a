/*
 * Runs a grid of any algorithm, a point at a time. If a point affects no request, neither does any point with at least
 * its rate and burst: it admits them all too, and is no fuller. So those points are not replayed.
 */
#include "replay/grid/internal.h"

/* One point's replay. */
struct point_replay {
	rf_grid_run *run;
	const struct rf_limiter *base;
	struct rf_limiter limiter; /* `base`, for a caller with `seats` */
	int64_t seats, most_within_utilization;
	size_t state_words;
};

/* Makes the replay use a rule, in the decimals of the rows' costs. If the algorithm cannot take it, nothing changes. */
static void use_rule(struct point_replay *replay, struct rf_rule rule)
{
	const struct rf_grid_request *request = replay->run->request;
	struct rf_limiter limiter;
	rf_rule_refine(&rule, rf_cost_decimals(replay->run->setup->compiled, request->limit));
	if (!rf_limiter_init(&limiter, &rule, replay->base->zone, NULL))
		return;
	replay->limiter = limiter;
	replay->most_within_utilization = rf_grid_most_within_utilization(request->grid, &limiter);
	replay->state_words = limiter.state_bytes / sizeof(int64_t);
}

static struct point_replay start_replay(rf_grid_run *run, size_t point)
{
	const rf_grid *grid = run->request->grid;
	const struct rf_limiter *limiter = &grid->limiters[point];
	struct point_replay replay = { .run = run,
				       .base = limiter,
				       .limiter = *limiter,
				       .seats = RF_ABSENT,
				       .most_within_utilization = rf_grid_most_within_utilization(grid, limiter),
				       .state_words = limiter->state_bytes / sizeof(int64_t) };
	if (run->request->limit->cost_name)
		use_rule(&replay, limiter->rule);
	return replay;
}

static void *state_of(const struct point_replay *replay, size_t key)
{
	return &g_array_index(replay->run->states, int64_t, key * replay->state_words);
}

static void make_states(const struct point_replay *replay, size_t key_count)
{
	if (replay->run->states->len < key_count * replay->state_words)
		g_array_set_size(replay->run->states, (guint)(key_count * replay->state_words));
}

static void end_replay(const struct point_replay *replay)
{
	for (size_t key = 0; key < replay->run->states->len / replay->state_words; key++)
		rf_limiter_reset(&replay->limiter, state_of(replay, key));
	g_array_set_size(replay->run->states, 0);
	g_array_set_size(replay->run->in_flight, 0);
	replay->run->free_in_flight = 0;
	replay->run->ends.count = 0;
}

static void set_seats(struct point_replay *replay, int64_t seats)
{
	if (seats == replay->seats)
		return;
	rf_limit limit = *replay->run->request->limit;
	rf_limit_resize(&limit, &replay->base->rule);
	struct rf_rule rule = rf_limit_rule(&limit, seats);
	if (!rf_limiter_init(&(struct rf_limiter){ 0 }, &rule, NULL, NULL))
		rule = replay->base->rule;
	use_rule(replay, rule);
	replay->seats = seats;
	replay->run->burst_with_seats = MAX(replay->run->burst_with_seats, rule.burst);
}

static void finish_due_requests(const struct point_replay *replay, int64_t now_us)
{
	rf_grid_run *run = replay->run;
	while (rf_heap_is_due(&run->ends, now_us)) {
		struct rf_timed_event end = rf_heap_pop(&run->ends);
		struct rf_in_flight *in_flight = &g_array_index(run->in_flight, struct rf_in_flight, end.item);
		rf_limiter_settle(&replay->limiter, state_of(replay, in_flight->key), end.time_us, in_flight->cost,
				  in_flight->reserved_us);
		in_flight->key = run->free_in_flight;
		run->free_in_flight = (uint32_t)end.item + 1;
	}
}

static void add_in_flight(rf_grid_run *run, int64_t end_us, struct rf_in_flight in_flight)
{
	if (!run->free_in_flight) {
		g_array_append_vals(run->in_flight, &(struct rf_in_flight){ 0 }, 1);
		run->free_in_flight = run->in_flight->len;
	}
	uint32_t index = run->free_in_flight - 1;
	run->free_in_flight = g_array_index(run->in_flight, struct rf_in_flight, index).key;
	g_array_index(run->in_flight, struct rf_in_flight, index) = in_flight;
	rf_heap_push(&run->ends, (struct rf_timed_event){ end_us, index });
}

struct step {
	bool refused, over_utilization;
	int64_t delay_us;
};

static inline bool is_seen(const struct rf_slice *slice, size_t row)
{
	return !slice->limit_rows.cost || slice->limit_rows.cost[row] != RF_ABSENT;
}

static inline __attribute__((always_inline)) struct step charge(const struct point_replay *replay, void *state,
								int64_t now_us, int64_t cost)
{
	struct rf_verdict verdict = rf_limiter_peek(&replay->limiter, state, now_us, cost);
	rf_limiter_commit(&replay->limiter, state, now_us, cost, rf_admits(verdict) ? RF_ADMITTED : RF_REFUSED_HERE);
	return (struct step){ !rf_admits(verdict), verdict.used > replay->most_within_utilization, verdict.delay_us };
}

static inline __attribute__((always_inline)) struct step decide_row(struct point_replay *replay,
								    const struct rf_slice *slice, size_t row)
{
	int64_t cost = slice->limit_rows.cost ? slice->limit_rows.cost[row] : 1, now_us = slice->block->arrival_us[row];
	if (cost == RF_ABSENT)
		return (struct step){ 0 };
	const struct rf_limiter *limiter = &replay->limiter;
	if (limiter->needs_finish)
		finish_due_requests(replay, now_us);
	if (replay->run->request->limit->per_seat)
		set_seats(replay, rf_row_limit_set(replay->run->setup->compiled, slice->block, row)->seats);
	uint32_t key = slice->limit_rows.key ? slice->limit_rows.key[row] : 0;
	int64_t reserve = limiter->rule.reserves ? slice->limit_rows.reserve[row] : 0;
	struct step step = charge(replay, state_of(replay, key), now_us, limiter->rule.reserves ? reserve : cost);
	if (limiter->needs_finish && !step.refused) {
		int64_t end_us = rf_add_saturating(now_us + step.delay_us,
						   slice->block->duration_us ? slice->block->duration_us[row] : 0);
		add_in_flight(replay->run, end_us, (struct rf_in_flight){ cost - reserve, key, now_us });
	}
	return step;
}

static void decide_slice(struct point_replay *replay, const struct rf_slice *slice, struct rf_point_result *result)
{
	bool plain = !slice->limit_rows.cost && !slice->limit_rows.key && !replay->limiter.needs_finish &&
		     !replay->run->request->limit->per_seat;
	const int64_t *arrival_us = slice->block->arrival_us;
	void *state = state_of(replay, 0);
	int64_t refused = 0, over_utilization = 0;
	for (size_t row = slice->begin; row < slice->end; row++) {
		struct step step = plain ? charge(replay, state, arrival_us[row], 1) : decide_row(replay, slice, row);
		refused += step.refused;
		over_utilization += step.over_utilization;
	}
	result->refused += refused;
	result->over_utilization += slice->is_excused ? 0 : over_utilization;
}

/* Returns whether the point affected some request. */
static bool replay_single_caller(rf_grid_run *run, size_t point)
{
	struct point_replay replay = start_replay(run, point);
	struct rf_point_result result = { .point = (uint32_t)point };
	int64_t window_refused = 0;
	for (struct rf_slice slice = { 0 }; rf_grid_run_next_slice(run, &slice);) {
		make_states(&replay, slice.limit_rows.key_count);
		int64_t refused_before = result.refused;
		decide_slice(&replay, &slice, &result);
		window_refused = (slice.opens_window ? 0 : window_refused) +
				 (slice.is_excused ? 0 : result.refused - refused_before);
		result.failed |= window_refused > rf_grid_run_allowed_refusals(run, slice.window_index);
		if (result.failed && run->request->stop_at_failure) {
			result.refused = result.over_utilization = 0;
			break;
		}
	}
	end_replay(&replay);
	bool affected = result.failed || result.refused || result.over_utilization;
	if (affected)
		run->results[run->result_count++] = result;
	return affected;
}

/* Ends a window of a shared partition, and returns whether a caller that is not excused failed in it. */
static bool close_shared_window(rf_grid_run *run)
{
	bool failed = false;
	for (guint index = 0; index < run->present->len; index++) {
		struct rf_grid_caller *caller = rf_grid_caller_at(run, g_array_index(run->present, uint32_t, index));
		if (rf_window_fails(&run->setup->policy->targets, caller->window_requests, caller->window_refused)) {
			caller->result.failed = true;
			failed |= !run->setup->excuses->always[caller->caller];
		}
		caller->result.refused += caller->window_refused;
		caller->window_requests = caller->window_refused = 0;
	}
	g_array_set_size(run->present, 0);
	return failed;
}

static bool report_shared(rf_grid_run *run, size_t point)
{
	bool affected = false;
	for (size_t index = 0; index < run->callers->len; index++) {
		struct rf_grid_caller *caller = rf_grid_caller_at(run, index);
		if (!caller->result.refused && !caller->result.over_utilization)
			continue;
		caller->result.point = (uint32_t)point;
		struct rf_grid_report report = {
			.caller = caller->caller, .tier = caller->tier, .results = &caller->result, .result_count = 1
		};
		run->request->report(run->request->context, &report);
		caller->result = (struct rf_point_result){ 0 };
		affected = true;
	}
	return affected;
}

/* Whether a caller that is not excused would fail this window even if all its requests fell in it. */
static bool must_fail(const rf_grid_run *run, const struct rf_grid_caller *caller)
{
	return rf_window_fails(&run->setup->policy->targets, caller->seen, caller->window_refused) &&
	       !run->setup->excuses->always[caller->caller];
}

/* Forgets the other callers' refusals in this window. It was cut short, so they cannot be judged by it. */
static void keep_refusals_of(rf_grid_run *run, const struct rf_grid_caller *failing)
{
	for (guint index = 0; index < run->present->len; index++) {
		struct rf_grid_caller *caller = rf_grid_caller_at(run, g_array_index(run->present, uint32_t, index));
		caller->window_refused = caller == failing ? caller->window_refused : 0;
	}
}

/* Returns false if the replay of this point can stop. */
static bool replay_shared_slice(struct point_replay *replay, const struct rf_slice *slice)
{
	rf_grid_run *run = replay->run;
	for (size_t row = slice->begin; row < slice->end; row++) {
		if (!is_seen(slice, row))
			continue;
		uint32_t index = run->index_of[slice->block->callers[row]];
		struct rf_grid_caller *caller = rf_grid_caller_at(run, index);
		struct step step = decide_row(replay, slice, row);
		if (rf_grid_row_is_excused(run, slice, row)) {
			caller->result.refused += step.refused;
			continue;
		}
		if (!caller->window_requests++)
			g_array_append_val(run->present, index);
		caller->window_refused += step.refused;
		caller->result.over_utilization += step.over_utilization;
		if (step.refused && run->request->stop_at_failure && must_fail(run, caller)) {
			keep_refusals_of(run, caller);
			return false;
		}
	}
	return true;
}

static bool replay_shared(rf_grid_run *run, size_t point)
{
	struct point_replay replay = start_replay(run, point);
	for (struct rf_slice slice = { 0 }; rf_grid_run_next_slice(run, &slice);) {
		if (slice.opens_window && close_shared_window(run) && run->request->stop_at_failure)
			break;
		make_states(&replay, slice.limit_rows.key_count);
		if (!replay_shared_slice(&replay, &slice))
			break;
	}
	close_shared_window(run);
	end_replay(&replay);
	return report_shared(run, point);
}

static struct rf_window_peaks find_window_peaks(rf_grid_run *run, int64_t length_us)
{
	struct rf_window_peaks peaks = { length_us };
	int64_t end_us = INT64_MIN, earlier = 0, current = 0;
	for (struct rf_slice slice = { 0 }; rf_grid_run_next_slice(run, &slice);) {
		for (size_t row = slice.begin; row < slice.end; row++) {
			int64_t now_us = slice.block->arrival_us[row];
			if (now_us >= end_us) {
				bool follows = now_us < end_us + length_us;
				end_us = follows ? end_us + length_us
						 : (rf_floor_div(now_us, length_us) + 1) * length_us;
				earlier = follows ? current : 0;
				current = 0;
			}
			current = rf_add_saturating(current,
						    slice.limit_rows.cost ? MAX(slice.limit_rows.cost[row], 0) : 1);
			peaks.in_one = MAX(peaks.in_one, current);
			peaks.in_two = MAX(peaks.in_two, rf_add_saturating(earlier, current));
		}
	}
	return peaks;
}

/* Whether a point affects no request of a partition that never needs more than `cost` of its budget. */
static bool is_large_enough(const rf_grid_run *run, size_t point, int64_t cost)
{
	const rf_grid *grid = run->request->grid;
	const struct rf_limiter *limiter = &grid->limiters[point];
	int64_t least_cost = run->least_cost;
	if (run->cost_scale > 1) {
		cost = cost == INT64_MAX ? cost : rf_ceil_div(cost, run->cost_scale);
		least_cost /= run->cost_scale;
	}
	return cost <= limiter->most_cost &&
	       (cost - least_cost) * limiter->ticks_per_cost <= rf_grid_most_within_utilization(grid, limiter);
}

/*
 * Proves without a replay that a point affects no request, where it can. No limiter has more in use than the total
 * cost. A fixed window has no more than the busiest window's cost, and a sliding one no more than that of two in a row.
 */
static bool surely_affects_none(rf_grid_run *run, size_t point)
{
	const struct rf_rule *rule = &run->request->grid->limiters[point].rule;
	enum rf_family family = rule->algorithm->family;
	bool is_window = family == RF_FAMILY_FIXED_WINDOW || family == RF_FAMILY_SLIDING_LOG ||
			 family == RF_FAMILY_SLIDING_COUNTER;
	if (rule->on_completion || run->request->limit->per_seat)
		return false;
	if (is_large_enough(run, point, run->total_cost))
		return true;
	if (!is_window || rule->align != RF_ALIGN_EPOCH || rule->months)
		return false;
	if (run->peaks.length_us != rule->rate.period_us)
		run->peaks = find_window_peaks(run, rule->rate.period_us);
	return is_large_enough(run, point, family == RF_FAMILY_FIXED_WINDOW ? run->peaks.in_one : run->peaks.in_two);
}

void rf_grid_run_scalar(rf_grid_run *run)
{
	const struct rf_grid_request *request = run->request;
	const rf_grid *grid = request->grid;
	int64_t sufficient_burst = INT64_MAX;
	run->cost_scale =
		rf_power_of_ten(rf_cost_decimals(run->setup->compiled, request->limit) - grid->limiters->rule.decimals);
	for (size_t rate = 0; rate < grid->rate_count; rate++) {
		size_t point = grid->rate_begin[rate];
		if (grid->least_burst_from[rate] >= sufficient_burst)
			break;
		for (; point < grid->rate_begin[rate + 1] && grid->limiters[point].rule.burst < sufficient_burst;
		     point++) {
			if (request->skip && request->skip(request->context, point))
				continue;
			run->burst_with_seats = grid->limiters[point].rule.burst;
			if (!surely_affects_none(run, point) &&
			    (run->shared ? replay_shared(run, point) : replay_single_caller(run, point)))
				continue;
			sufficient_burst = MIN(sufficient_burst, run->burst_with_seats);
			break;
		}
	}
}

/* The worst moment so far, and the window and the minute that are being counted. */
struct moment_search {
	struct rf_worst_moment worst, window;
	int64_t minute_us, minute_requests, minute_affected;
	bool by_utilization;
};

static void note_step(struct moment_search *search, int64_t now_us, struct step step)
{
	int64_t minute_us = rf_floor_div(now_us, RF_MINUTE_US) * RF_MINUTE_US;
	if (minute_us != search->minute_us)
		search->minute_requests = search->minute_affected = 0;
	search->minute_us = minute_us;
	search->minute_requests++;
	search->minute_affected += search->by_utilization ? step.over_utilization : step.refused;
	struct rf_worst_moment *window = &search->window;
	window->window_requests++;
	window->window_refused += step.refused;
	window->window_over_utilization += step.over_utilization;
	if (search->minute_affected > window->minute_affected || minute_us == window->minute_us) {
		window->minute_us = minute_us;
		window->minute_requests = search->minute_requests;
		window->minute_affected = search->minute_affected;
	}
}

static void note_window(struct moment_search *search, int64_t min_requests, int64_t next_us)
{
	const struct rf_worst_moment *now = &search->window, *worst = &search->worst;
	struct rf_share worst_share = { worst->window_refused, MAX(MAX(worst->window_requests, min_requests), 1) };
	if (search->by_utilization
		    ? now->window_over_utilization > worst->window_over_utilization
		    : rf_exceeds(now->window_refused, worst_share, MAX(now->window_requests, min_requests)))
		search->worst = *now;
	search->window = (struct rf_worst_moment){ .window_us = next_us };
}

struct rf_worst_moment rf_grid_run_worst_moment(rf_grid_run *run, rf_cursor *cursor,
						const struct rf_grid_request *request, size_t point, uint32_t caller,
						bool by_utilization)
{
	run->cursor = cursor;
	run->request = request;
	run->blocks_projected = 0;
	run->reads_seen_rows = false;
	int64_t min_requests = run->setup->policy->targets.min_requests;
	struct point_replay replay = start_replay(run, point);
	struct moment_search search = { .by_utilization = by_utilization };
	for (struct rf_slice slice = { 0 }; rf_grid_run_next_slice(run, &slice);) {
		make_states(&replay, slice.limit_rows.key_count);
		if (slice.opens_window)
			note_window(&search, min_requests, slice.window.begin_us);
		for (size_t row = slice.begin; row < slice.end; row++) {
			struct step step = decide_row(&replay, &slice, row);
			if (rf_block_caller(slice.block, row) == caller && is_seen(&slice, row) &&
			    !rf_grid_row_is_excused(run, &slice, row))
				note_step(&search, slice.block->arrival_us[row], step);
		}
	}
	note_window(&search, min_requests, 0);
	end_replay(&replay);
	return search.worst;
}
