/*
 * The engine's main loop: reads a partition's demand row by row, fires the events that are due, and sends each request.
 */
#include "replay/engine/engine.h"

#include "replay/engine/shortfalls.h"

rf_engine *rf_engine_new(const rf_trace *trace, size_t candidate_count, size_t most_limits)
{
	rf_engine *engine = g_new0(rf_engine, 1);
	engine->feed = rf_feed_new(trace);
	engine->matchers = g_new0(rf_matcher *, candidate_count);
	engine->matcher_count = candidate_count;
	engine->counters.refusals = g_array_new(false, true, sizeof(int64_t));
	engine->counters.limit_windows = g_array_new(false, true, sizeof(struct rf_window_counts));
	engine->free_event = RF_NO_EVENT;
	engine->waiting_slabs = g_ptr_array_new_with_free_func(rf_waiting_slab_free);
	RF_EACH_FIELD (field, RF_ALL_FIELDS)
		engine->field_bytes[field] = (uint8_t)rf_field_bytes(field);
	rf_states_init(&engine->states, most_limits);
	return engine;
}

void rf_engine_free(rf_engine *engine)
{
	for (size_t i = 0; i < engine->matcher_count; i++)
		g_clear_pointer(&engine->matchers[i], rf_matcher_free);
	rf_feed_free(engine->feed);
	rf_states_clear(&engine->states);
	rf_heap_clear(&engine->heap);
	g_array_unref(engine->counters.refusals);
	g_array_unref(engine->counters.limit_windows);
	g_ptr_array_unref(engine->waiting_slabs);
	rf_tally_clear(&engine->in_flight);
	g_free(engine->matchers);
	g_free(engine->caller_states);
	g_free(engine->caller_state_index);
	g_free(engine->events);
	g_free(engine);
}

/* Requests point to caller states, so the array must not move and is allocated whole. Unused pages cost nothing. */
static void reserve_caller_states(rf_engine *engine, const struct rf_block *first, int64_t rows)
{
	uint32_t caller_count = rf_trace_summary(engine->run->trace)->caller_count;
	size_t most = first->callers ? (size_t)MIN(rows, (int64_t)caller_count) : 1;
	if (most > engine->caller_state_capacity) {
		g_free(engine->caller_states);
		engine->caller_states = g_new(struct rf_caller_state, most);
		engine->caller_state_capacity = most;
	}
	if (!first->callers)
		rf_add_caller_state(engine, first->caller);
	else if (!engine->caller_state_index)
		engine->caller_state_index = g_new0(uint32_t, caller_count);
}

static void replay_block(rf_engine *engine, const struct rf_block *block)
{
	const rf_run *run = engine->run;
	rf_find_routes(run->compiled->classifier->routes, engine->matcher, block, engine->routes);
	if (run->long_quotas)
		rf_count_quota_demand(engine, block);
	struct rf_live_request live = { .layer = run->measures & RF_MEASURE_LATENCY ? RF_LAYER_LIMITS : 0 };
	bool use_fast_path = rf_fast_path_applies(engine);
	for (uint32_t row = 0; row < block->count; row++) {
		if (use_fast_path && (row = rf_fast_path(engine, block, row)) == block->count)
			break;
		int64_t now_us = block->arrival_us[row];
		if (engine->offered && now_us >= engine->offered->end_us)
			break;
		if (rf_heap_is_due(&engine->heap, now_us))
			rf_fire_events(engine, now_us);
		struct rf_caller_state *caller_state =
			block->callers ? rf_find_caller_state(engine, block->callers[row]) : engine->caller_states;
		live.request = rf_classified_row(engine, caller_state, block, row);
		live.caller_state = caller_state;
		live.counters = caller_state->has_parts
					? rf_counters_part(&engine->counters, &caller_state->counters,
							   rf_row_limit_set(run->compiled, block, row), now_us)
					: &caller_state->counters;
		live.request.tier = live.counters->tier;
		live.checks = &live.counters->limit_set->by_route[live.request.route + 1];
		live.number = caller_state->requests++;
		live.attempt = 0;
		live.counted = rf_run_is_counted(run, now_us);
		if (run->simulates_clients)
			rf_client_submit(engine, rf_suspend(engine, &live), now_us);
		else
			rf_send(engine, &live, now_us);
		if (block->callers)
			rf_row_done(engine, caller_state);
	}
}

static void replay_offered_rows(rf_engine *engine, const struct rf_block *block)
{
	if (block->arrival_us[block->count - 1] < engine->offered->begin_us)
		return;
	size_t first = 0, end = block->count;
	while (block->arrival_us[first] < engine->offered->begin_us)
		first++;
	while (end > first && block->arrival_us[end - 1] >= engine->offered->end_us)
		end--;
	struct rf_block rows = *block;
	rows.count = end - first;
	RF_EACH_FIELD (field, rf_block_fields(block))
		rows.column[field] = (char *)block->column[field] + first * engine->field_bytes[field];
	replay_block(engine, &rows);
}

static void release_callers(rf_engine *engine)
{
	for (size_t i = 0; i < engine->caller_state_count; i++)
		if (engine->caller_states[i].limit_set)
			rf_release_caller(engine, &engine->caller_states[i]);
	engine->caller_state_count = 0;
	engine->free_caller_states = NULL;
}

void rf_engine_run(rf_engine *engine, const rf_run *run, rf_cursor *cursor)
{
	engine->run = run;
	engine->matcher = &engine->matchers[run->candidate];
	struct rf_fills fills = run->compiled->fills;
	fills.durations = run->medians;
	rf_feed_start(engine->feed, cursor, &run->demand, fills);
	const struct rf_block *block = rf_feed_next(engine->feed);
	if (!block)
		return;
	reserve_caller_states(engine, block, rf_cursor_rows(cursor));
	const struct rf_span *offered = engine->offered;
	for (; block && (!offered || block->arrival_us[0] < offered->end_us); block = rf_feed_next(engine->feed))
		(offered ? replay_offered_rows : replay_block)(engine, block);
	rf_fire_events(engine, INT64_MAX);
	release_callers(engine);
	if (engine->quota_uses)
		rf_close_quota_uses(engine);
	rf_states_reset(&engine->states);
	g_clear_pointer(&engine->providers, rf_providers_free);
}
