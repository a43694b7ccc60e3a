/* Sorts a trace's callers into the order in which they are listed: the most requests first, and then by name. */
#include "containers/sort.h"
#include "trace/internal.h"

/* Returns the name's eight bytes from `depth` on, as a number that sorts like them. `depth` is within the name. */
static uint64_t name_key(const char *name, size_t depth)
{
	uint64_t key = 0;
	for (int shift = 56; shift >= 0 && name[depth]; shift -= 8)
		key |= (uint64_t)(unsigned char)name[depth++] << shift;
	return key;
}

/* Sorts by the keys that are set, and each group of equal keys by the names' next bytes. */
static void sort_then_by_name(const rf_trace *trace, struct rf_keyed *callers, struct rf_keyed *spare, size_t count,
			      size_t depth)
{
	rf_sort_keyed(callers, spare, count);
	for (size_t tied; count > 0; callers += tied, count -= tied) {
		tied = rf_count_equal_keys(callers, count);
		if (tied == 1)
			continue;
		for (size_t i = 0; i < tied; i++)
			callers[i].key = name_key(rf_trace_caller(trace, callers[i].index), depth);
		sort_then_by_name(trace, callers, spare, tied, depth + sizeof(uint64_t));
	}
}

const uint32_t *rf_trace_busiest_first(rf_trace *trace)
{
	if (trace->busiest_first)
		return trace->busiest_first;
	uint32_t count = trace->summary.caller_count;
	struct rf_pages pages = rf_pages_new((size_t)count * 2 * sizeof(struct rf_keyed));
	struct rf_keyed *callers = pages.memory;
	for (uint32_t caller = 0; caller < count; caller++)
		callers[caller] =
			(struct rf_keyed){ rf_descending_key(trace->summary.caller_requests[caller]), caller };
	sort_then_by_name(trace, callers, callers + count, count, 0);
	trace->busiest_first = g_new(uint32_t, count);
	for (uint32_t rank = 0; rank < count; rank++)
		trace->busiest_first[rank] = callers[rank].index;
	rf_pages_clear(&pages);
	return trace->busiest_first;
}
