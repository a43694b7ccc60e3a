/*
 * A trial of any limiter, a point at a time. A point that does no harm has admitted everything; so does every point
 * with at least its rate and burst, and none of those is fuller. They are not replayed.
 */
#include "replay/grid/internal.h"

/* One point's replay. */
struct run {
	rf_grid_run *trial;
	const struct rf_limiter *base;
	struct rf_limiter limiter; /* `base`, for a caller with `seats` */
	int64_t seats, uncrowded;
	size_t state_words;
};

static struct run start_run(rf_grid_run *trial, size_t point)
{
	const rf_grid *grid = trial->plan->grid;
	const struct rf_limiter *limiter = &grid->limiters[point];
	return (struct run){ .trial = trial,
			     .base = limiter,
			     .limiter = *limiter,
			     .seats = RF_ABSENT,
			     .uncrowded = rf_grid_most_within_utilization(grid, limiter),
			     .state_words = limiter->state_bytes / sizeof(int64_t) };
}

static void *state_of(const struct run *run, size_t key)
{
	return &g_array_index(run->trial->states, int64_t, key * run->state_words);
}

static void make_states(const struct run *run, size_t key_count)
{
	if (run->trial->states->len < key_count * run->state_words)
		g_array_set_size(run->trial->states, (guint)(key_count * run->state_words));
}

static void end_run(const struct run *run)
{
	for (size_t key = 0; key < run->trial->states->len / run->state_words; key++)
		rf_limiter_reset(run->base, state_of(run, key));
	g_array_set_size(run->trial->states, 0);
	g_array_set_size(run->trial->flights, 0);
	run->trial->spare_flight = 0;
	run->trial->ends.count = 0;
}

static void take_seats(struct run *run, int64_t seats)
{
	if (seats == run->seats)
		return;
	rf_limit limit = *run->trial->plan->limit;
	rf_limit_resize(&limit, &run->base->rule);
	struct rf_rule rule = rf_limit_rule(&limit, seats);
	if (!rf_limiter_init(&run->limiter, &rule, run->base->zone, NULL))
		run->limiter = *run->base;
	run->seats = seats;
	run->trial->seated_burst = MAX(run->trial->seated_burst, run->limiter.rule.burst);
	run->uncrowded = rf_grid_most_within_utilization(run->trial->plan->grid, &run->limiter);
}

static void land_flights(const struct run *run, int64_t now_us)
{
	rf_grid_run *trial = run->trial;
	while (rf_heap_is_due(&trial->ends, now_us)) {
		struct rf_due end = rf_heap_pop(&trial->ends);
		struct rf_flight *flight = &g_array_index(trial->flights, struct rf_flight, end.item);
		rf_limiter_finish(&run->limiter, state_of(run, flight->key), end.time_us, flight->cost);
		flight->key = trial->spare_flight;
		trial->spare_flight = (uint32_t)end.item + 1;
	}
}

static void add_flight(rf_grid_run *trial, int64_t end_us, struct rf_flight flight)
{
	if (!trial->spare_flight) {
		g_array_append_vals(trial->flights, &(struct rf_flight){ 0 }, 1);
		trial->spare_flight = trial->flights->len;
	}
	uint32_t index = trial->spare_flight - 1;
	trial->spare_flight = g_array_index(trial->flights, struct rf_flight, index).key;
	g_array_index(trial->flights, struct rf_flight, index) = flight;
	rf_heap_push(&trial->ends, (struct rf_due){ end_us, index });
}

struct step {
	bool refused, over_utilization;
	int64_t delay_us;
};

static inline struct step charge(const struct run *run, void *state, int64_t now_us, int64_t cost)
{
	struct rf_verdict verdict = rf_limiter_peek(&run->limiter, state, now_us, cost);
	rf_limiter_commit(&run->limiter, state, now_us, cost, rf_admits(verdict) ? RF_ADMITTED : RF_REFUSED_HERE);
	return (struct step){ !rf_admits(verdict), verdict.used > run->uncrowded, verdict.delay_us };
}

static inline __attribute__((always_inline)) struct step take_step(struct run *run, const struct rf_slice *slice,
								   size_t row)
{
	int64_t cost = slice->limit_rows.cost ? slice->limit_rows.cost[row] : 1, now_us = slice->block->arrival_us[row];
	if (cost == RF_ABSENT)
		return (struct step){ 0 };
	const struct rf_limiter *limiter = &run->limiter;
	if (limiter->needs_finish)
		land_flights(run, now_us);
	if (run->trial->plan->limit->per_seat)
		take_seats(
			run,
			rf_caller_limit_set(run->trial->setting->compiled, rf_block_caller(slice->block, row))->seats);
	uint32_t key = slice->limit_rows.key ? slice->limit_rows.key[row] : 0;
	struct step step = charge(run, state_of(run, key), now_us, cost);
	if (limiter->needs_finish && !step.refused) {
		int64_t end_us = rf_add_saturating(now_us + step.delay_us, slice->block->duration_us[row]);
		add_flight(run->trial, end_us, (struct rf_flight){ cost, key });
	}
	return step;
}

static void take_steps(struct run *run, const struct rf_slice *slice, struct rf_point_result *harm)
{
	bool plain = !slice->limit_rows.cost && !slice->limit_rows.key && !run->limiter.needs_finish &&
		     !run->trial->plan->limit->per_seat;
	const int64_t *arrival_us = slice->block->arrival_us;
	void *state = state_of(run, 0);
	int64_t refused = 0, over_utilization = 0;
	for (size_t row = slice->begin; row < slice->end; row++) {
		struct step step = plain ? charge(run, state, arrival_us[row], 1) : take_step(run, slice, row);
		refused += step.refused;
		over_utilization += step.over_utilization;
	}
	harm->refused += refused;
	harm->over_utilization += over_utilization;
}

/* Returns whether the point did harm. */
static bool try_alone(rf_grid_run *trial, size_t point)
{
	struct run run = start_run(trial, point);
	struct rf_point_result harm = { .point = (uint32_t)point };
	int64_t refused_before = 0;
	for (struct rf_slice slice = { 0 }; rf_grid_run_next_slice(trial, &slice);) {
		make_states(&run, slice.limit_rows.key_count);
		if (slice.opens_window)
			refused_before = harm.refused;
		take_steps(&run, &slice, &harm);
		harm.failed |= harm.refused - refused_before > rf_grid_run_allowed_refusals(trial, slice.window_index);
		if (harm.failed && trial->plan->stop_at_failure) {
			harm.refused = harm.over_utilization = 0;
			break;
		}
	}
	end_run(&run);
	bool harmed = harm.failed || harm.refused || harm.over_utilization;
	if (harmed)
		trial->harms[trial->harm_count++] = harm;
	return harmed;
}

/* Returns whether a caller that is not excused failed in it. */
static bool close_shared_window(rf_grid_run *trial)
{
	bool failed = false;
	for (guint index = 0; index < trial->present->len; index++) {
		struct rf_grid_caller *caller =
			rf_grid_caller_at(trial, g_array_index(trial->present, uint32_t, index));
		if (rf_window_fails(&trial->setting->policy->targets, caller->window_requests,
				    caller->window_refused)) {
			caller->harm.failed = true;
			failed |= !trial->setting->excused[caller->caller];
		}
		caller->harm.refused += caller->window_refused;
		caller->window_requests = caller->window_refused = 0;
	}
	g_array_set_size(trial->present, 0);
	return failed;
}

static bool report_shared(rf_grid_run *trial, size_t point)
{
	bool harmed = false;
	for (size_t index = 0; index < trial->callers->len; index++) {
		struct rf_grid_caller *caller = rf_grid_caller_at(trial, index);
		if (!caller->harm.refused && !caller->harm.over_utilization)
			continue;
		caller->harm.point = (uint32_t)point;
		struct rf_grid_report report = { .caller = caller->caller, .harms = &caller->harm, .harm_count = 1 };
		trial->plan->report(trial->plan->context, &report);
		caller->harm = (struct rf_point_result){ 0 };
		harmed = true;
	}
	return harmed;
}

/* Whether a caller that is not excused has more refusals in this window than all its requests could outweigh. */
static bool is_must_fail(const rf_grid_run *trial, const struct rf_grid_caller *caller)
{
	return rf_window_fails(&trial->setting->policy->targets, caller->requests, caller->window_refused) &&
	       !trial->setting->excused[caller->caller];
}

/* The window is cut short, so it tells nothing of the others. */
static void blame_alone(rf_grid_run *trial, const struct rf_grid_caller *must_fail)
{
	for (guint index = 0; index < trial->present->len; index++) {
		struct rf_grid_caller *caller =
			rf_grid_caller_at(trial, g_array_index(trial->present, uint32_t, index));
		caller->window_refused = caller == must_fail ? caller->window_refused : 0;
	}
}

/* False if the trial of this point can stop. */
static bool share_slice(struct run *run, const struct rf_slice *slice)
{
	rf_grid_run *trial = run->trial;
	for (size_t row = slice->begin; row < slice->end; row++) {
		uint32_t index = trial->index_of[slice->block->callers[row]];
		struct rf_grid_caller *caller = rf_grid_caller_at(trial, index);
		if (!caller->window_requests++)
			g_array_append_val(trial->present, index);
		struct step step = take_step(run, slice, row);
		caller->window_refused += step.refused;
		caller->harm.over_utilization += step.over_utilization;
		if (step.refused && trial->plan->stop_at_failure && is_must_fail(trial, caller)) {
			blame_alone(trial, caller);
			return false;
		}
	}
	return true;
}

static bool try_shared(rf_grid_run *trial, size_t point)
{
	struct run run = start_run(trial, point);
	for (struct rf_slice slice = { 0 }; rf_grid_run_next_slice(trial, &slice);) {
		if (slice.opens_window && close_shared_window(trial) && trial->plan->stop_at_failure)
			break;
		make_states(&run, slice.limit_rows.key_count);
		if (!share_slice(&run, &slice))
			break;
	}
	close_shared_window(trial);
	end_run(&run);
	return report_shared(trial, point);
}

static struct rf_window_peaks find_window_peaks(rf_grid_run *trial, int64_t length_us)
{
	struct rf_window_peaks peaks = { length_us };
	int64_t end_us = INT64_MIN, earlier = 0, current = 0;
	for (struct rf_slice slice = { 0 }; rf_grid_run_next_slice(trial, &slice);) {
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

/* Whether a point does no harm to a partition that never wants more than this much of it. */
static bool holds(const rf_grid_run *trial, size_t point, int64_t cost)
{
	const rf_grid *grid = trial->plan->grid;
	const struct rf_limiter *limiter = &grid->limiters[point];
	return cost <= limiter->most_cost &&
	       (cost - trial->least_cost) * limiter->ticks_per_cost <= rf_grid_most_within_utilization(grid, limiter);
}

/*
 * No limiter has more in use than was ever sent. These windows count nothing from before the previous window,
 * so none ever holds more than two in a row do (a fixed one: than one).
 */
static bool is_surely_harmless(rf_grid_run *trial, size_t point)
{
	const struct rf_rule *rule = &trial->plan->grid->limiters[point].rule;
	enum rf_family family = rule->algorithm->family;
	bool is_window = family == RF_FAMILY_FIXED_WINDOW || family == RF_FAMILY_SLIDING_LOG ||
			 family == RF_FAMILY_SLIDING_COUNTER;
	if (rule->on_completion || trial->plan->limit->per_seat)
		return false;
	if (holds(trial, point, trial->total_cost))
		return true;
	if (!is_window || rule->align != RF_ALIGN_EPOCH || rule->months)
		return false;
	if (trial->peaks.length_us != rule->rate.period_us)
		trial->peaks = find_window_peaks(trial, rule->rate.period_us);
	return holds(trial, point, family == RF_FAMILY_FIXED_WINDOW ? trial->peaks.in_one : trial->peaks.in_two);
}

void rf_grid_run_scalar(rf_grid_run *trial)
{
	const struct rf_grid_request *plan = trial->plan;
	const rf_grid *grid = plan->grid;
	int64_t harmless_burst = INT64_MAX;
	for (size_t rate = 0; rate < grid->rate_count; rate++) {
		size_t point = grid->rate_begin[rate];
		if (grid->least_burst_from[rate] >= harmless_burst)
			break;
		for (; point < grid->rate_begin[rate + 1] && grid->limiters[point].rule.burst < harmless_burst;
		     point++) {
			if (plan->skip && plan->skip(plan->context, point))
				continue;
			trial->seated_burst = grid->limiters[point].rule.burst;
			if (!is_surely_harmless(trial, point) &&
			    (trial->shared ? try_shared(trial, point) : try_alone(trial, point)))
				continue;
			harmless_burst = MIN(harmless_burst, trial->seated_burst);
			break;
		}
	}
}

/* The worst moment so far, and the window and the minute that are being counted. */
struct watch {
	struct rf_worst_moment worst, window;
	int64_t minute_us, minute_requests, minute_harmed;
	bool by_utilization;
};

static void watch_step(struct watch *watch, int64_t now_us, struct step step)
{
	int64_t minute_us = rf_floor_div(now_us, RF_MINUTE_US) * RF_MINUTE_US;
	if (minute_us != watch->minute_us)
		watch->minute_requests = watch->minute_harmed = 0;
	watch->minute_us = minute_us;
	watch->minute_requests++;
	watch->minute_harmed += watch->by_utilization ? step.over_utilization : step.refused;
	struct rf_worst_moment *window = &watch->window;
	window->window_requests++;
	window->window_refused += step.refused;
	window->window_over_utilization += step.over_utilization;
	if (watch->minute_harmed > window->minute_harmed || minute_us == window->minute_us) {
		window->minute_us = minute_us;
		window->minute_requests = watch->minute_requests;
		window->minute_harmed = watch->minute_harmed;
	}
}

static void watch_window(struct watch *watch, int64_t min_requests, int64_t next_us)
{
	const struct rf_worst_moment *now = &watch->window, *worst = &watch->worst;
	struct rf_share worst_share = { worst->window_refused, MAX(MAX(worst->window_requests, min_requests), 1) };
	if (watch->by_utilization
		    ? now->window_over_utilization > worst->window_over_utilization
		    : rf_exceeds(now->window_refused, worst_share, MAX(now->window_requests, min_requests)))
		watch->worst = *now;
	watch->window = (struct rf_worst_moment){ .window_us = next_us };
}

struct rf_worst_moment rf_grid_run_worst_moment(rf_grid_run *trial, rf_cursor *cursor,
						const struct rf_grid_request *plan, size_t point, uint32_t caller,
						bool by_utilization)
{
	trial->cursor = cursor;
	trial->plan = plan;
	trial->looks = 0;
	int64_t min_requests = trial->setting->policy->targets.min_requests;
	struct run run = start_run(trial, point);
	struct watch watch = { .by_utilization = by_utilization };
	for (struct rf_slice slice = { 0 }; rf_grid_run_next_slice(trial, &slice);) {
		make_states(&run, slice.limit_rows.key_count);
		if (slice.opens_window)
			watch_window(&watch, min_requests, slice.window.begin_us);
		for (size_t row = slice.begin; row < slice.end; row++) {
			struct step step = take_step(&run, &slice, row);
			if (rf_block_caller(slice.block, row) == caller)
				watch_step(&watch, slice.block->arrival_us[row], step);
		}
	}
	watch_window(&watch, min_requests, 0);
	end_run(&run);
	return watch.worst;
}
