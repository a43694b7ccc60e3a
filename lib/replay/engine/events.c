/* The engine's queue of future events, which fire in order of time, then of phase, then of scheduling. */
#include "replay/engine/engine.h"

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
