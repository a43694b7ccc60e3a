/*
 * A quick loop for the commonest case: requests that all their limits admit at once, where no replicas, chains or
 * clients are simulated. Other requests are left to decide.c, which would give the same results for these too.
 */
#include "limiter/bucket.h"
#include "limiter/window.h"
#include "replay/engine/engine.h"

#define PREFETCH_ROWS 8

bool rf_fast_path_applies(const rf_engine *engine)
{
	const rf_run *run = engine->run;
	return !run->acts_on_admitted && !run->deployment && !engine->observer &&
	       !(run->measures & RF_MEASURE_CONCURRENCY);
}

/* What is in use of the budget, or RF_ABSENT unless the limit admits the cost at once. */
static inline int64_t peek(const struct rf_check *check, const int64_t *state, int64_t now_us, int64_t cost)
{
	const struct rf_limiter *limiter = check->limiter;
	if (G_UNLIKELY(check->fast_family == RF_FAMILY_OTHER)) {
		struct rf_verdict verdict = rf_limiter_peek(limiter, state, now_us, cost);
		return verdict.delay_us == 0 ? verdict.used : RF_ABSENT;
	}
	int64_t used = check->fast_family == RF_FAMILY_TOKEN_BUCKET
			       ? rf_bucket_used(limiter, (const struct rf_bucket *)state, now_us)
		       : check->fast_family == RF_FAMILY_FIXED_WINDOW
			       ? rf_window_used((const struct rf_window_count *)state, now_us)
			       : *state;
	return cost <= limiter->most_cost && used + cost * limiter->ticks_per_cost <= limiter->capacity ? used
													: RF_ABSENT;
}

static inline bool ends_before_next_row(const struct rf_block *block, uint32_t row, int64_t end_us)
{
	return row + 1 < block->count && end_us <= block->arrival_us[row + 1];
}

static inline void commit(rf_engine *engine, const struct rf_peeked *peeked,
			  const struct rf_classified_request *request, int64_t now_us)
{
	const struct rf_check *check = peeked->check;
	int64_t *state = engine->states.words + peeked->state_at, used = peeked->verdict.used;
	if (check->fast_family == RF_FAMILY_TOKEN_BUCKET) {
		*(struct rf_bucket *)state =
			(struct rf_bucket){ used + peeked->cost * check->limiter->ticks_per_cost, now_us };
		return;
	}
	if (check->fast_family == RF_FAMILY_FIXED_WINDOW && used > 0) {
		((struct rf_window_count *)state)->used = used + peeked->cost;
		return;
	}
	int64_t end_us = rf_service_end_us(engine->run, request->block, request->row, now_us);
	/* A slot that is free again before anything else happens need not be taken. */
	if (check->fast_family == RF_FAMILY_CONCURRENCY && ends_before_next_row(request->block, request->row, end_us) &&
	    !rf_heap_is_due(&engine->heap, end_us))
		return;
	rf_limiter_commit(check->limiter, state, now_us, peeked->cost, RF_ADMITTED);
	if (check->limiter->needs_finish)
		rf_finish_at(engine, peeked, now_us, (struct rf_ending){ request, now_us, end_us, true });
}

/* Returns the end of the verdicts that it wrote from `next` on, or NULL if some limit refuses or holds the request. */
static inline struct rf_peeked *peek_all(rf_engine *engine, const struct rf_caller_state *caller_state,
					 const struct rf_classified_request *request, int64_t now_us,
					 struct rf_peeked *next)
{
	const struct rf_checks *checks = &caller_state->limit_set->by_route[request->route + 1];
	for (const struct rf_check *check = checks->begin; check < checks->end; check++) {
		size_t at = G_LIKELY(check->direct) ? caller_state->states_at + (size_t)check->state_at
						    : rf_find_state(engine, caller_state, request, check, 0);
		if (at == RF_NO_STATE)
			continue;
		int64_t cost = rf_check_cost(check, request);
		int64_t used = peek(check, engine->states.words + at, now_us, cost);
		if (used == RF_ABSENT)
			return NULL;
		*next++ = (struct rf_peeked){ check, at, cost, { used } };
	}
	return next;
}

/* Updates the client's counters as client.c does for a request that is admitted at once. */
static inline void update_client_counters(rf_engine *engine, struct rf_caller_state *caller_state,
					  const struct rf_classified_request *request, bool counted)
{
	const struct rf_block *block = request->block;
	int64_t end_us = rf_service_end_us(engine->run, block, request->row, block->arrival_us[request->row]);
	caller_state->requests++;
	if (counted && !caller_state->counters.excused)
		rf_waits_add(&engine->counters.sums->clients.queued, 0, RF_ABSENT);
	if (!ends_before_next_row(block, request->row, end_us))
		rf_keep_in_flight(engine, request, end_us);
}

static bool is_plain(const struct rf_check *check, enum rf_family family)
{
	return check->fast_family == family && check->direct && !check->cost_logged &&
	       !check->limiter->rule.count_refused && check->window_at == RF_NOT_PARTIAL;
}

/* Whether all rows meet one token bucket, at one cost, and nothing else but perhaps a fixed window after it. */
static bool has_single_bucket(const rf_engine *engine, const struct rf_block *block)
{
	if (block->callers || engine->run->compiled->classifier->routes)
		return false;
	const struct rf_checks *checks = engine->caller_states->limit_set->by_route;
	const struct rf_check *check = checks->begin;
	bool has_window = checks->end == check + 2 && !check->ends_stage &&
			  is_plain(check + 1, RF_FAMILY_FIXED_WINDOW) && check[1].cost == 1;
	return (checks->end == check + 1 || has_window) && is_plain(check, RF_FAMILY_TOKEN_BUCKET);
}

/*
 * Until when requests fall in the same window as the one at `now_us`, and on the same side of the counted span's ends.
 */
static int64_t same_window_until_us(const rf_run *run, const struct rf_caller_counters *caller_counters, int64_t now_us)
{
	if (now_us < run->span.begin_us)
		return run->span.begin_us;
	return now_us < run->span.end_us ? MIN(run->span.end_us, caller_counters->window.end_us) : INT64_MAX;
}

static void count_refusal(rf_engine *engine, const struct rf_check *check, int64_t now_us, int64_t lacking_ticks)
{
	struct rf_caller_counters *caller_counters = &engine->caller_states->counters;
	int64_t wait_us = engine->counters.callers ? rf_ceil_div(lacking_ticks, check->limiter->refill_ticks) : 0;
	rf_count_refusal(&engine->counters, caller_counters, check->row, now_us, wait_us);
	caller_counters->window_refused++;
	caller_counters->outcome.lost++;
}

/*
 * After row `last` was admitted, decides the next rows of the same window with the bucket in local variables. It stops
 * where the fixed window, if there is one, is full or ends. Returns the last row that is decided.
 */
static uint32_t run_single_bucket(rf_engine *engine, const struct rf_block *block, uint32_t last, bool counted)
{
	struct rf_counters *counters = &engine->counters;
	struct rf_caller_state *caller_state = engine->caller_states;
	struct rf_caller_counters *caller_counters = &caller_state->counters;
	const struct rf_check *check = caller_state->limit_set->by_route->begin;
	const struct rf_limiter limiter = *check->limiter;
	struct rf_bucket *state =
		(struct rf_bucket *)(engine->states.words + caller_state->states_at + check->state_at);
	struct rf_bucket bucket = *state;
	int64_t until_us = same_window_until_us(engine->run, caller_counters, bucket.last_us);
	int64_t ticks = check->cost * limiter.ticks_per_cost, *utilization = counters->limits[check->row].utilization;
	bool judged = !caller_counters->excused, measured = rf_counters_measures_attempts(counters);

	const struct rf_check *quota = check + 1 < caller_state->limit_set->by_route->end ? check + 1 : NULL;
	struct rf_window_count *window =
		quota ? (struct rf_window_count *)(engine->states.words + caller_state->states_at + quota->state_at)
		      : NULL;
	int64_t quota_used = quota ? window->used : 0, quota_capacity = quota ? quota->limiter->capacity : INT64_MAX;
	until_us = quota ? MIN(until_us, window->end_us) : until_us;

	uint32_t row = last + 1;
	for (const uint32_t count = (uint32_t)block->count;
	     row < count && block->arrival_us[row] < until_us && quota_used < quota_capacity; row++) {
		int64_t now_us = block->arrival_us[row], used = rf_bucket_used(&limiter, &bucket, now_us);
		bool admitted = used + ticks <= limiter.capacity;
		bucket = (struct rf_bucket){ admitted ? used + ticks : used, now_us };
		if (quota && counted && judged)
			rf_counters_defer(counters,
					  &counters->limits[quota->row]
						   .utilization[rf_utilization_bp(quota->limiter, quota_used)]);
		quota_used += admitted;
		if (!counted)
			continue;
		if (admitted)
			rf_end_lockout(caller_counters, now_us);
		else
			count_refusal(engine, check, now_us, used + ticks - limiter.capacity);
		if (judged)
			rf_counters_defer(counters, &utilization[rf_utilization_bp(&limiter, used)]);
		if (measured)
			rf_count_measured_attempt(counters,
						  &(struct rf_classified_request){ block, row, .route = RF_NO_ROUTE },
						  admitted ? now_us : RF_NO_TIME);
	}
	*state = bucket;
	int64_t decided = counted ? row - last - 1 : 0;
	counters->limits[check->row].requests += decided;
	if (quota) {
		window->used = quota_used;
		counters->limits[quota->row].requests += decided;
	}
	caller_counters->attempts += decided;
	caller_counters->window_requests += decided;
	return row - 1;
}

/* The caller states of a large partition do not fit the processor's cache, so a later row's is prefetched. */
static inline struct rf_caller_state *prefetch_and_find_caller(rf_engine *engine, const struct rf_block *block,
							       uint32_t row)
{
	if (!block->callers)
		return engine->caller_states;
	uint32_t later = engine->caller_state_index[block->callers[MIN(row + PREFETCH_ROWS, block->count - 1)]];
	const struct rf_caller_state *caller_state = &engine->caller_states[later - (later > 0)];
	__builtin_prefetch(&caller_state->limit_set);
	__builtin_prefetch(&caller_state->counters.window);
	__builtin_prefetch(&caller_state->counters.locked_since_us);
	return rf_find_caller_state(engine, block->callers[row]);
}

uint32_t rf_fast_path(rf_engine *engine, const struct rf_block *block, uint32_t first)
{
	struct rf_counters *counters = &engine->counters;
	struct rf_peeked *const verdicts = engine->states.peeked;
	bool has_clients = engine->run->has_clients, single_bucket = !has_clients && has_single_bucket(engine, block);
	for (uint32_t row = first; row < block->count; row++) {
		int64_t now_us = block->arrival_us[row];
		if (rf_heap_is_due(&engine->heap, now_us))
			rf_fire_events(engine, now_us);
		struct rf_caller_state *caller_state = prefetch_and_find_caller(engine, block, row);
		if (G_UNLIKELY(caller_state->has_parts))
			return row;
		struct rf_classified_request request = rf_classified_row(engine, caller_state, block, row);
		const struct rf_peeked *end = peek_all(engine, caller_state, &request, now_us, verdicts);
		if (!end || (has_clients && rf_is_duplicate(engine, &request)))
			return row;
		bool counted = rf_run_is_counted(engine->run, now_us);
		for (const struct rf_peeked *peeked = verdicts; peeked < end; peeked++) {
			commit(engine, peeked, &request, now_us);
			if (!counted)
				continue;
			rf_count_limit_check(counters, &caller_state->counters, peeked->check->row,
					     rf_utilization_bp(peeked->check->limiter, peeked->verdict.used));
			rf_count_in_limit_window(counters, &caller_state->counters, peeked->check, now_us, false);
		}
		if (counted) {
			caller_state->counters.attempts++;
			rf_count_request(counters, &caller_state->counters, now_us, false);
			rf_end_lockout(&caller_state->counters, now_us);
			rf_count_measured_attempt(counters, &request, now_us);
		}
		if (has_clients)
			update_client_counters(engine, caller_state, &request, counted);
		if (single_bucket)
			row = run_single_bucket(engine, block, row, counted);
		if (block->callers)
			rf_row_done(engine, caller_state);
	}
	return (uint32_t)block->count;
}
