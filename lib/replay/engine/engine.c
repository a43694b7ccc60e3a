#include "replay/engine/engine.h"

#include "base/random.h"

#define ERRANDS_IN_STORE 512
#define NO_EVENT SIZE_MAX

/* A heap's item is the phase, then the order of scheduling, then the event's place. */
#define PLACE_BITS 28
#define PHASE_SHIFT 63

struct errand_store {
	struct rf_block *rows;
	struct rf_waiting_request errands[ERRANDS_IN_STORE];
};

static void free_errand_store(void *data)
{
	struct errand_store *store = data;
	g_free(store->rows);
	g_free(store);
}

rf_engine *rf_engine_new(const rf_trace *trace, size_t candidate_count, size_t most_limits)
{
	rf_engine *engine = g_new0(rf_engine, 1);
	engine->feed = rf_feed_new(trace);
	engine->matchers = g_new0(rf_matcher *, candidate_count);
	engine->matcher_count = candidate_count;
	engine->ledger.refusals = g_array_new(false, true, sizeof(int64_t));
	engine->free_event = NO_EVENT;
	engine->errand_stores = g_ptr_array_new_with_free_func(free_errand_store);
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
	g_array_unref(engine->ledger.refusals);
	g_ptr_array_unref(engine->errand_stores);
	rf_tally_clear(&engine->in_flight);
	g_free(engine->matchers);
	g_free(engine->members);
	g_free(engine->member_of);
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

static void add_errand_store(rf_engine *engine, rf_fields fields)
{
	struct errand_store *store = g_new(struct errand_store, 1);
	store->rows = rf_block_new(fields | RF_WITH(CALLER), ERRANDS_IN_STORE);
	engine->errand_fields = fields & ~RF_WITH(CALLER);
	store->rows->count = ERRANDS_IN_STORE;
	g_ptr_array_add(engine->errand_stores, store);
	for (uint32_t row = 0; row < ERRANDS_IN_STORE; row++) {
		store->errands[row].job.request = (struct rf_classified_request){ .block = store->rows, .row = row };
		rf_release_request(engine, &store->errands[row]);
	}
}

/* Several times as quick as rf_block_copy() is for one row. */
static void copy_request(const rf_engine *engine, const struct rf_classified_request *to,
			 const struct rf_classified_request *from)
{
	to->block->callers[to->row] = from->caller;
	RF_EACH_FIELD (field, engine->errand_fields) {
		char *target = to->block->column[field];
		const char *source = from->block->column[field];
		RF_BY_WIDTH(engine->field_bytes[field], width,
			    memcpy(target + (size_t)to->row * width, source + (size_t)from->row * width, width));
	}
}

struct rf_waiting_request *rf_suspend(rf_engine *engine, struct rf_live_request *job)
{
	if (job->suspended)
		return (struct rf_waiting_request *)job;
	if (!engine->free_errands)
		add_errand_store(engine, rf_block_fields(job->request.block));
	struct rf_waiting_request *errand = engine->free_errands;
	engine->free_errands = errand->behind;

	struct rf_classified_request home = errand->job.request;
	copy_request(engine, &home, &job->request);
	errand->job = *job;
	errand->chain = NULL;
	errand->job.request.block = home.block;
	errand->job.request.row = home.row;
	errand->job.suspended = true;
	return errand;
}

void rf_release_request(rf_engine *engine, struct rf_waiting_request *errand)
{
	errand->behind = engine->free_errands;
	engine->free_errands = errand;
}

void rf_queue_join(struct rf_queue *line, struct rf_waiting_request *errand)
{
	errand->behind = NULL;
	*(line->head ? &line->tail->behind : &line->head) = errand;
	line->tail = errand;
}

struct rf_waiting_request *rf_queue_leave(struct rf_queue *line)
{
	struct rf_waiting_request *errand = line->head;
	line->head = errand->behind;
	return errand;
}

uint64_t rf_draw(const struct rf_live_request *job, enum rf_draw purpose)
{
	return rf_attempt_bits(job->member->seed, job->number, job->attempt, purpose);
}

struct rf_caller_state *rf_add_caller_state(rf_engine *engine, uint32_t caller)
{
	const rf_run *run = engine->run;
	struct rf_caller_state *member =
		engine->free_members ? engine->free_members : &engine->members[engine->member_count++];
	engine->free_members = engine->free_members ? member->next_free : NULL;
	bool grows = run->demand.growth.parts > run->demand.growth.whole;
	member->to_come = grows ? INT64_MAX : rf_trace_summary(run->trace)->caller_requests[caller];
	rf_caller_counters_open(&engine->ledger, &member->account, caller);
	member->limit_set = rf_caller_limit_set(run->book, caller);
	member->states_at = rf_states_add(&engine->states, member->limit_set->state_words);
	member->seed = run->reacts || run->deployment ? rf_caller_seed(run->trace, caller, run->demand.seed) : 0;
	member->requests = member->turns = 0;
	member->senders = NULL;
	if (engine->member_of)
		engine->member_of[caller] = (uint32_t)(member - engine->members) + 1;
	return member;
}

/* Jobs point to members, so room for all is made at the start. Pages that stay unused cost nothing. */
static void seat_members(rf_engine *engine, const struct rf_block *first, int64_t rows)
{
	uint32_t caller_count = rf_trace_summary(engine->run->trace)->caller_count;
	size_t most = first->callers ? (size_t)MIN(rows, (int64_t)caller_count) : 1;
	if (most > engine->member_capacity) {
		g_free(engine->members);
		engine->members = g_new(struct rf_caller_state, most);
		engine->member_capacity = most;
	}
	if (!first->callers)
		rf_add_caller_state(engine, first->caller);
	else if (!engine->member_of)
		engine->member_of = g_new0(uint32_t, caller_count);
}

static void play_block(rf_engine *engine, const struct rf_block *block)
{
	const rf_run *run = engine->run;
	rf_classify_routes(run->book->classifier, engine->matcher, block, engine->routes);
	struct rf_live_request job = { 0 };
	bool express = rf_fast_path_suits(engine);
	for (uint32_t row = 0; row < block->count; row++) {
		if (express && (row = rf_fast_path(engine, block, row)) == block->count)
			break;
		int64_t now_us = block->arrival_us[row];
		if (rf_heap_is_due(&engine->heap, now_us))
			rf_fire_events(engine, now_us);
		struct rf_caller_state *member =
			block->callers ? rf_find_caller_state(engine, block->callers[row]) : engine->members;
		job.request = rf_classified_row(engine, member, block, row);
		job.member = member;
		job.checks = &member->limit_set->by_route[job.request.route + 1];
		job.number = member->requests++;
		job.attempt = 0;
		job.counted = rf_run_counts(run, now_us);
		if (run->reacts)
			rf_sender_take(engine, rf_suspend(engine, &job), now_us);
		else
			rf_send(engine, &job, now_us);
		if (block->callers)
			rf_row_done(engine, member);
	}
}

void rf_release_caller(rf_engine *engine, struct rf_caller_state *member)
{
	rf_caller_counters_close(&engine->ledger, &member->account);
	if (member->limit_set->releases)
		rf_states_release_own(&engine->states, member);
	if (member->senders)
		rf_senders_free(member->senders);
	if (engine->member_of)
		engine->member_of[member->account.caller] = 0;
	member->limit_set = NULL;
	member->next_free = engine->free_members;
	engine->free_members = member;
}

static void dismiss_members(rf_engine *engine)
{
	for (size_t i = 0; i < engine->member_count; i++)
		if (engine->members[i].limit_set)
			rf_release_caller(engine, &engine->members[i]);
	engine->member_count = 0;
	engine->free_members = NULL;
}

void rf_engine_play(rf_engine *engine, const rf_run *run, rf_cursor *cursor)
{
	engine->run = run;
	engine->matcher = &engine->matchers[run->candidate];
	rf_feed_start(engine->feed, cursor, &run->demand, run->medians);
	const struct rf_block *block = rf_feed_next(engine->feed);
	if (!block)
		return;
	seat_members(engine, block, rf_cursor_rows(cursor));
	for (; block; block = rf_feed_next(engine->feed))
		play_block(engine, block);
	rf_fire_events(engine, INT64_MAX);
	dismiss_members(engine);
	rf_states_reset(&engine->states);
	g_clear_pointer(&engine->providers, rf_providers_free);
}
