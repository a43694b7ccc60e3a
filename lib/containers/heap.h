/* Defines a min-heap of timed events, which yields the earliest first. A zeroed struct is an empty heap. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct rf_timed_event {
	int64_t time_us;
	uint64_t item; /* identifies the event; among equal times, the smaller item comes first */
};

struct rf_heap {
	struct rf_timed_event *entries; /* the first is the earliest */
	size_t count, capacity;
};

void rf_heap_push(struct rf_heap *heap, struct rf_timed_event due);
struct rf_timed_event rf_heap_pop(struct rf_heap *heap);
void rf_heap_clear(struct rf_heap *heap);

static inline bool rf_heap_is_due(const struct rf_heap *heap, int64_t now_us)
{
	return heap->count > 0 && heap->entries[0].time_us <= now_us;
}
