/* Copies appended blocks into large arenas, or into the spill file once the memory budget is spent. */
#include "trace/segments.h"

#define ARENA_BYTES ((size_t)32 << 20)

void rf_segments_init(struct rf_segments *segments, size_t budget_bytes)
{
	*segments = (struct rf_segments){
		.list = g_array_new(false, false, sizeof(struct rf_segment)),
		.arenas = g_array_new(false, false, sizeof(struct rf_pages)),
		.budget_left_bytes = budget_bytes,
		.spill = rf_spill_new(),
		.lock = g_new(pthread_mutex_t, 1),
	};
	g_array_set_clear_func(segments->arenas, (GDestroyNotify)rf_pages_clear);
	pthread_mutex_init(segments->lock, NULL);
}

void rf_segments_clear(struct rf_segments *segments)
{
	pthread_mutex_destroy(segments->lock);
	g_free(segments->lock);
	g_array_unref(segments->list);
	g_array_unref(segments->arenas);
	rf_spill_free(segments->spill);
	g_free(segments->caller_rows);
}

/* Returns NULL once the budget is spent. */
static void *claim_memory(struct rf_segments *segments, size_t bytes)
{
	pthread_mutex_lock(segments->lock);
	if (bytes > segments->arena.bytes - segments->arena_used_bytes && bytes <= segments->budget_left_bytes) {
		segments->arena = rf_pages_new(MIN(ARENA_BYTES, segments->budget_left_bytes));
		g_array_append_val(segments->arenas, segments->arena);
		segments->arena_used_bytes = 0;
		segments->budget_left_bytes -= segments->arena.bytes;
	}
	struct rf_pages arena = segments->arena;
	size_t begin = segments->arena_used_bytes, end = begin + bytes;
	segments->arena_used_bytes = end <= arena.bytes ? end : begin;
	pthread_mutex_unlock(segments->lock);
	if (end > arena.bytes)
		return NULL;
	/* The thread that reaches a page gets the next one ready. */
	if (begin / RF_HUGE_PAGE_BYTES != end / RF_HUGE_PAGE_BYTES)
		rf_pages_populate(arena, end + RF_HUGE_PAGE_BYTES, 1);
	return (char *)arena.memory + begin;
}

size_t rf_segments_add(struct rf_segments *segments, const struct rf_block *block, struct rf_origin origin)
{
	rf_fields fields = rf_block_fields(block);
	struct rf_segment segment = { origin,
				      { .fields = fields, .count = block->count },
				      claim_memory(segments, rf_columns_bytes(fields, block->count)) };
	if (segment.memory) {
		struct rf_block copy = rf_block_over(segment.memory, fields, block->count);
		rf_block_copy(&copy, 0, block, 0, block->count);
	} else {
		segment.extent = rf_spill_block(segments->spill, block);
	}
	pthread_mutex_lock(segments->lock);
	size_t index = segments->list->len;
	g_array_append_val(segments->list, segment);
	pthread_mutex_unlock(segments->lock);
	return index;
}

void rf_segment_shrink(struct rf_segments *segments, size_t index, const struct rf_block *block)
{
	struct rf_segment *segment = &g_array_index(segments->list, struct rf_segment, index);
	segment->extent = (struct rf_spilled){ .fields = rf_block_fields(block), .count = block->count };
	if (segment->memory) {
		/* Each column moves towards the start, so none is overwritten before its turn. */
		struct rf_block packed = rf_block_over(segment->memory, segment->extent.fields, block->count);
		rf_block_copy(&packed, 0, block, 0, block->count);
	} else if (block->count > 0) {
		segment->extent = rf_spill_block(segments->spill, block);
	}
}

void rf_segments_remove_empty(struct rf_segments *segments)
{
	guint kept = 0;
	for (guint index = 0; index < segments->list->len; index++)
		if (rf_segment_at(segments, index)->extent.count > 0)
			g_array_index(segments->list, struct rf_segment, kept++) = *rf_segment_at(segments, index);
	g_array_set_size(segments->list, kept);
}

int rf_compare_origins(const struct rf_origin *left, const struct rf_origin *right)
{
	if (left->source_first_us != right->source_first_us)
		return left->source_first_us < right->source_first_us ? -1 : 1;
	if (left->source_hash != right->source_hash)
		return left->source_hash < right->source_hash ? -1 : 1;
	if (left->tiebreak_hash != right->tiebreak_hash)
		return left->tiebreak_hash < right->tiebreak_hash ? -1 : 1;
	return RF_COMPARE(left->offset, right->offset);
}

static int by_origin(const void *a, const void *b)
{
	return rf_compare_origins(&((const struct rf_segment *)a)->origin, &((const struct rf_segment *)b)->origin);
}

void rf_segments_seal(struct rf_segments *segments, uint32_t caller_count)
{
	g_array_sort(segments->list, by_origin);
	int64_t *caller_rows = segments->caller_rows = g_new0(int64_t, caller_count);
	uint32_t buffer[RF_BLOCK_ROWS];
	for (size_t index = 0; index < segments->list->len; index++) {
		struct rf_block block = rf_segment_read(segments, index, RF_WITH(CALLER), buffer);
		for (size_t row = 0; row < block.count; row++)
			caller_rows[block.callers[row]]++;
	}
}

struct rf_block rf_segment_read(const struct rf_segments *segments, size_t index, rf_fields fields, void *buffer)
{
	const struct rf_segment *segment = rf_segment_at(segments, index);
	size_t count = segment->extent.count;
	if (segment->memory) {
		struct rf_block block = rf_block_over(segment->memory, segment->extent.fields, count);
		block.count = count;
		return block;
	}
	struct rf_block block = rf_block_over(buffer, fields & segment->extent.fields, count);
	rf_spill_read_rows(segments->spill, segment->extent, 0, count, &block);
	return block;
}
