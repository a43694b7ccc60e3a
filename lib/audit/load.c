/*
 * Measures one caller's load: its logged refusals, its costs, its concurrency, and the requests that it sent while the
 * same call (method, path and query) was still in flight.
 */
#include "audit/scans.h"

/* With up to this many requests in flight, a linear search is faster than keeping a hash table. */
#define SEARCHED_IN_FLIGHT 64

struct rf_open_requests {
	struct rf_heap ends; /* the end time of each request, with the hash of its call */
	GHashTable *copies; /* the number in flight for each call's hash; filled only while `indexed` */
	bool indexed;
};

rf_open_requests *rf_open_requests_new(void)
{
	rf_open_requests *in_flight = g_new0(rf_open_requests, 1);
	in_flight->copies = g_hash_table_new(NULL, NULL);
	return in_flight;
}

void rf_open_requests_free(rf_open_requests *in_flight)
{
	rf_heap_clear(&in_flight->ends);
	g_hash_table_unref(in_flight->copies);
	g_free(in_flight);
}

static void index_copies(rf_open_requests *in_flight, uint64_t call, int change)
{
	int copies = GPOINTER_TO_INT(g_hash_table_lookup(in_flight->copies, GUINT_TO_POINTER(call))) + change;
	if (copies > 0)
		g_hash_table_insert(in_flight->copies, GUINT_TO_POINTER(call), GINT_TO_POINTER(copies));
	else
		g_hash_table_remove(in_flight->copies, GUINT_TO_POINTER(call));
}

static void finish_until(rf_open_requests *in_flight, int64_t now_us)
{
	while (rf_heap_is_due(&in_flight->ends, now_us)) {
		uint64_t call = rf_heap_pop(&in_flight->ends).item;
		if (in_flight->indexed)
			index_copies(in_flight, call, -1);
	}
	in_flight->indexed &= in_flight->ends.count > 0;
}

static void start(rf_open_requests *in_flight, struct rf_timed_event end)
{
	rf_heap_push(&in_flight->ends, end);
	if (in_flight->indexed) {
		index_copies(in_flight, end.item, 1);
	} else if (in_flight->ends.count > SEARCHED_IN_FLIGHT) {
		for (size_t i = 0; i < in_flight->ends.count; i++)
			index_copies(in_flight, in_flight->ends.entries[i].item, 1);
		in_flight->indexed = true;
	}
}

static bool is_in_flight(const rf_open_requests *in_flight, uint32_t call)
{
	if (in_flight->indexed)
		return g_hash_table_contains(in_flight->copies, GUINT_TO_POINTER(call));
	bool found = false;
	for (size_t i = 0; i < in_flight->ends.count; i++)
		found |= in_flight->ends.entries[i].item == call;
	return found;
}

static void count_in_flight(const struct rf_block *block, rf_open_requests *in_flight, struct rf_caller_load *load)
{
	for (size_t row = 0; row < block->count; row++) {
		if (block->duration_us[row] == RF_ABSENT || rf_was_refused(block, row))
			continue;
		int64_t now_us = block->arrival_us[row], end_us = now_us + block->duration_us[row];
		uint32_t call = rf_call_at(block, row);
		if (in_flight->ends.count > 0) {
			finish_until(in_flight, now_us);
			load->duplicates += call != 0 && is_in_flight(in_flight, call);
		}
		load->peak_concurrency = MAX(load->peak_concurrency, (int64_t)in_flight->ends.count + 1);
		if (row + 1 == block->count || block->arrival_us[row + 1] < end_us)
			start(in_flight, (struct rf_timed_event){ end_us, call });
	}
}

struct minute_cost {
	int64_t minute, cost;
};

static void count_cost(const struct rf_block *block, struct minute_cost *current, struct rf_caller_load *load)
{
	for (size_t row = 0; row < block->count; row++) {
		int64_t cost = MAX(block->cost[row], 0), minute = rf_floor_div(block->arrival_us[row], RF_MINUTE_US);
		*current =
			(struct minute_cost){ minute,
					      rf_add_saturating(minute == current->minute ? current->cost : 0, cost) };
		load->cost = rf_add_saturating(load->cost, cost);
		load->peak_minute_cost = MAX(load->peak_minute_cost, current->cost);
	}
}

static int64_t count_refused(const struct rf_block *block)
{
	int64_t refused = 0;
	const uint8_t *end = block->logged + block->count;
	for (const uint8_t *next = block->logged; (next = memchr(next, RF_LOGGED_REFUSED, (size_t)(end - next)));
	     next++)
		refused++;
	return refused;
}

static void count_opaque(const struct rf_block *block, struct rf_caller_load *load)
{
	for (size_t row = 0; row < block->count; row++) {
		load->opaque_calls += block->call_hash[row] == RF_OPAQUE_CALL;
		load->opaque_refusals += block->call_hash[row] == RF_OPAQUE_CALL && rf_was_refused(block, row);
	}
}

void rf_scan_load(rf_cursor *cursor, rf_open_requests *in_flight, bool has_opaque_calls, struct rf_caller_load *load)
{
	struct minute_cost current = { 0 };
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		if (block->logged)
			load->logged_refused += count_refused(block);
		if (has_opaque_calls)
			count_opaque(block, load);
		if (block->cost)
			count_cost(block, &current, load);
		if (block->duration_us)
			count_in_flight(block, in_flight, load);
	}
	finish_until(in_flight, INT64_MAX);
}
