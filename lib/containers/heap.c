/* Implements the heap of events as a binary heap in a growing array. */
#include "containers/heap.h"

static bool earlier(struct rf_timed_event a, struct rf_timed_event b)
{
	return (a.time_us < b.time_us) | ((a.time_us == b.time_us) & (a.item < b.item));
}

void rf_heap_push(struct rf_heap *heap, struct rf_timed_event due)
{
	if (heap->count == heap->capacity) {
		heap->capacity = MAX(16, heap->capacity * 2);
		heap->entries = g_renew(struct rf_timed_event, heap->entries, heap->capacity);
	}
	size_t place = heap->count++;
	for (; place > 0 && earlier(due, heap->entries[(place - 1) / 2]); place = (place - 1) / 2)
		heap->entries[place] = heap->entries[(place - 1) / 2];
	heap->entries[place] = due;
}

struct rf_timed_event rf_heap_pop(struct rf_heap *heap)
{
	struct rf_timed_event *entries = heap->entries;
	struct rf_timed_event first = entries[0], last = entries[--heap->count];
	size_t place = 0;
	for (size_t child = 1; child < heap->count; child = place * 2 + 1) {
		/* entries[count] still holds `last`, so reading one past the final child is safe. */
		child += earlier(entries[child + 1], entries[child]);
		if (!earlier(entries[child], last))
			break;
		entries[place] = entries[child];
		place = child;
	}
	entries[place] = last;
	return first;
}

void rf_heap_clear(struct rf_heap *heap)
{
	g_free(heap->entries);
	*heap = (struct rf_heap){ 0 };
}
