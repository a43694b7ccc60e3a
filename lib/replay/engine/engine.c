#include "replay/engine/engine.h"

#include "base/random.h"

#define REQUESTS_PER_SLAB 512
#define NO_EVENT SIZE_MAX

/* A heap's item is the phase, then the order of scheduling, then the event's place. */
#define PLACE_BITS 28
#define PHASE_SHIFT 63

struct waiting_slab {
	struct rf_block *rows;
	struct rf_waiting_request requests[REQUESTS_PER_SLAB];
};

static void free_waiting_slab(void *data)
{
	struct waiting_slab *slab = data;
	g_free(slab->rows);
	g_free(slab);
}

rf_engine *rf_engine_new(const rf_trace *trace, size_t candidate_count, size_t most_limits)
{
	rf_engine *engine = g_new0(rf_engine, 1);
	engine->feed = rf_feed_new(trace);
	engine->matchers = g_new0(rf_matcher *, candidate_count);
	engine->matcher_count = candidate_count;
	engine->counters.refusals = g_array_new(false, true, sizeof(int64_t));
	engine->free_event = NO_EVENT;
	engine->waiting_slabs = g_ptr_array_new_with_free_func(free_waiting_slab);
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
	g_ptr_array_unref(engine->waiting_slabs);
	rf_tally_clear(&engine->in_flight);
	g_free(engine->matchers);
	g_free(engine->caller_states);
	g_free(engine->caller_state_index);
	g_free(engine->events);
	g_free(engine);
}

static size_t place_event(rf_engine *engine)
{
	size_t place = engine->free_event;
	if (place != NO_EVENT) {
		engine->free_event = engine->events[place].state_at;
		return place;
	}
	if (engine->event_count == engine->event_capacity) {
		engine->event_capacity = MAX(64, 2 * engine->event_capacity);
		g_assert(engine->event_capacity <= UINT64_C(1) << PLACE_BITS);
		engine->events = g_renew(struct rf_event, engine->events, engine->event_capacity);
	}
	return engine->event_count++;
}

struct rf_event *rf_schedule(rf_engine *engine, int64_t time_us, enum rf_phase phase)
{
	size_t place = place_event(engine);
	engine->scheduled = engine->heap.count ? engine->scheduled + 1 : 0;
	uint64_t item = (uint64_t)phase << PHASE_SHIFT | engine->scheduled << PLACE_BITS | place;
	rf_heap_push(&engine->heap, (struct rf_due){ time_us, item });
	return &engine->events[place];
}

void rf_fire_events(rf_engine *engine, int64_t until_us)
{
	while (rf_heap_is_due(&engine->heap, until_us)) {
		struct rf_due due = rf_heap_pop(&engine->heap);
		size_t place = due.item & ((UINT64_C(1) << PLACE_BITS) - 1);
		struct rf_event event = engine->events[place];
		engine->events[place].state_at = engine->free_event;
		engine->free_event = place;
		event.fire(engine, &event, due.time_us);
	}
}

static void add_waiting_slab(rf_engine *engine, rf_fields fields)
{
	struct waiting_slab *slab = g_new(struct waiting_slab, 1);
	slab->rows = rf_block_new(fields | RF_WITH(CALLER), REQUESTS_PER_SLAB);
	engine->waiting_fields = fields & ~RF_WITH(CALLER);
	slab->rows->count = REQUESTS_PER_SLAB;
	g_ptr_array_add(engine->waiting_slabs, slab);
	for (uint32_t row = 0; row < REQUESTS_PER_SLAB; row++) {
		slab->requests[row].live.request = (struct rf_classified_request){ .block = slab->rows, .row = row };
		rf_release_request(engine, &slab->requests[row]);
	}
}

/* Several times as quick as rf_block_copy() is for one row. */
static void copy_request(const rf_engine *engine, const struct rf_classified_request *to,
			 const struct rf_classified_request *from)
{
	to->block->callers[to->row] = from->caller;
	RF_EACH_FIELD (field, engine->waiting_fields) {
		char *target = to->block->column[field];
		const char *source = from->block->column[field];
		RF_BY_WIDTH(engine->field_bytes[field], width,
			    memcpy(target + (size_t)to->row * width, source + (size_t)from->row * width, width));
	}
}

struct rf_waiting_request *rf_suspend(rf_engine *engine, struct rf_live_request *live)
{
	if (live->suspended)
		return (struct rf_waiting_request *)live;
	if (!engine->free_waiting)
		add_waiting_slab(engine, rf_block_fields(live->request.block));
	struct rf_waiting_request *waiting = engine->free_waiting;
	engine->free_waiting = waiting->next;

	struct rf_classified_request copy = waiting->live.request;
	copy_request(engine, &copy, &live->request);
	waiting->live = *live;
	waiting->chain = NULL;
	waiting->live.request.block = copy.block;
	waiting->live.request.row = copy.row;
	waiting->live.suspended = true;
	return waiting;
}

void rf_release_request(rf_engine *engine, struct rf_waiting_request *waiting)
{
	waiting->next = engine->free_waiting;
	engine->free_waiting = waiting;
}

void rf_queue_push(struct rf_queue *queue, struct rf_waiting_request *waiting)
{
	waiting->next = NULL;
	*(queue->head ? &queue->tail->next : &queue->head) = waiting;
	queue->tail = waiting;
}

struct rf_waiting_request *rf_queue_pop(struct rf_queue *queue)
{
	struct rf_waiting_request *waiting = queue->head;
	queue->head = waiting->next;
	return waiting;
}

uint64_t rf_draw(const struct rf_live_request *live, enum rf_draw purpose)
{
	return rf_attempt_bits(live->caller_state->seed, live->number, live->attempt, purpose);
}

struct rf_caller_state *rf_add_caller_state(rf_engine *engine, uint32_t caller)
{
	const rf_run *run = engine->run;
	struct rf_caller_state *caller_state = engine->free_caller_states
						       ? engine->free_caller_states
						       : &engine->caller_states[engine->caller_state_count++];
	engine->free_caller_states = engine->free_caller_states ? caller_state->next_free : NULL;
	bool grows = run->demand.growth.parts > run->demand.growth.whole;
	caller_state->requests_left = grows ? INT64_MAX : rf_trace_summary(run->trace)->caller_requests[caller];
	rf_caller_counters_open(&engine->counters, &caller_state->counters, caller);
	caller_state->limit_set = rf_caller_limit_set(run->compiled, caller);
	caller_state->states_at = rf_states_add(&engine->states, caller_state->limit_set->state_words);
	caller_state->seed =
		run->has_clients || run->deployment ? rf_caller_seed(run->trace, caller, run->demand.seed) : 0;
	caller_state->requests = caller_state->balanced_attempts = 0;
	caller_state->client_states = NULL;
	if (engine->caller_state_index)
		engine->caller_state_index[caller] = (uint32_t)(caller_state - engine->caller_states) + 1;
	return caller_state;
}

/* Jobs point to members, so room for all is made at the start. Pages that stay unused cost nothing. */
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
	rf_classify_routes(run->compiled->classifier, engine->matcher, block, engine->routes);
	struct rf_live_request live = { 0 };
	bool use_fast_path = rf_fast_path_applies(engine);
	for (uint32_t row = 0; row < block->count; row++) {
		if (use_fast_path && (row = rf_fast_path(engine, block, row)) == block->count)
			break;
		int64_t now_us = block->arrival_us[row];
		if (rf_heap_is_due(&engine->heap, now_us))
			rf_fire_events(engine, now_us);
		struct rf_caller_state *caller_state =
			block->callers ? rf_find_caller_state(engine, block->callers[row]) : engine->caller_states;
		live.request = rf_classified_row(engine, caller_state, block, row);
		live.caller_state = caller_state;
		live.checks = &caller_state->limit_set->by_route[live.request.route + 1];
		live.number = caller_state->requests++;
		live.attempt = 0;
		live.counted = rf_run_is_counted(run, now_us);
		if (run->has_clients)
			rf_client_submit(engine, rf_suspend(engine, &live), now_us);
		else
			rf_send(engine, &live, now_us);
		if (block->callers)
			rf_row_done(engine, caller_state);
	}
}

void rf_release_caller(rf_engine *engine, struct rf_caller_state *caller_state)
{
	rf_caller_counters_close(&engine->counters, &caller_state->counters);
	if (caller_state->limit_set->releases)
		rf_states_release_own(&engine->states, caller_state);
	if (caller_state->client_states)
		rf_client_states_free(caller_state->client_states);
	if (engine->caller_state_index)
		engine->caller_state_index[caller_state->counters.caller] = 0;
	caller_state->limit_set = NULL;
	caller_state->next_free = engine->free_caller_states;
	engine->free_caller_states = caller_state;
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
	rf_feed_start(engine->feed, cursor, &run->demand, run->medians);
	const struct rf_block *block = rf_feed_next(engine->feed);
	if (!block)
		return;
	reserve_caller_states(engine, block, rf_cursor_rows(cursor));
	for (; block; block = rf_feed_next(engine->feed))
		replay_block(engine, block);
	rf_fire_events(engine, INT64_MAX);
	release_callers(engine);
	rf_states_reset(&engine->states);
	g_clear_pointer(&engine->providers, rf_providers_free);
}
