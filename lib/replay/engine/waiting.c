/*
 * What waits in the engine: requests that are copied out of their blocks, and future events, which fire in order of
 * time, then of phase, then of scheduling.
 */
#include "replay/engine/engine.h"

#define REQUESTS_PER_SLAB 512

struct waiting_slab {
	struct rf_block *rows;
	struct rf_waiting_request requests[REQUESTS_PER_SLAB];
};

void rf_waiting_slab_free(void *data)
{
	struct waiting_slab *slab = data;
	g_free(slab->rows);
	g_free(slab);
}

static void add_waiting_slab(rf_engine *engine, rf_fields fields)
{
	struct waiting_slab *slab = g_new0(struct waiting_slab, 1);
	slab->rows = rf_block_new(fields | RF_WITH(CALLER), REQUESTS_PER_SLAB);
	engine->waiting_field_count = 0;
	RF_EACH_FIELD (field, fields & ~RF_WITH(CALLER))
		engine->waiting_fields[engine->waiting_field_count++] = (uint8_t)field;
	slab->rows->count = REQUESTS_PER_SLAB;
	g_ptr_array_add(engine->waiting_slabs, slab);
	for (uint32_t row = 0; row < REQUESTS_PER_SLAB; row++) {
		slab->requests[row].live.request = (struct rf_classified_request){ .block = slab->rows, .row = row };
		rf_release_request(engine, &slab->requests[row]);
	}
}

/* Copies one row. This is several times as quick as rf_block_copy() is for a single row. */
static void copy_request(const rf_engine *engine, const struct rf_classified_request *to,
			 const struct rf_classified_request *from)
{
	void *const *targets = to->block->column, *const *sources = from->block->column;
	const size_t to_row = to->row, from_row = from->row;
	to->block->callers[to_row] = from->caller;
	for (const uint8_t *field = engine->waiting_fields, *end = field + engine->waiting_field_count; field < end;
	     field++)
		RF_BY_WIDTH(engine->field_bytes[*field], width,
			    memcpy((char *)targets[*field] + to_row * width,
				   (const char *)sources[*field] + from_row * width, width));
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

/* An item of the heap packs the phase, the order of scheduling and the event's index, from the high bits down. */
#define PLACE_BITS 28
#define PHASE_SHIFT 63

static size_t place_event(rf_engine *engine)
{
	size_t place = engine->free_event;
	if (place != RF_NO_EVENT) {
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
	rf_heap_push(&engine->heap, (struct rf_timed_event){ time_us, item });
	return &engine->events[place];
}

void rf_fire_events(rf_engine *engine, int64_t until_us)
{
	while (rf_heap_is_due(&engine->heap, until_us)) {
		struct rf_timed_event due = rf_heap_pop(&engine->heap);
		size_t place = due.item & ((UINT64_C(1) << PLACE_BITS) - 1);
		struct rf_event event = engine->events[place];
		engine->events[place].state_at = engine->free_event;
		engine->free_event = place;
		event.fire(engine, &event, due.time_us);
	}
}
