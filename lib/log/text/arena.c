/* Implements the arena as a list of growing allocations. A reset keeps the newest for reuse. */
#include "log/text/arena.h"

#define ARENA_BLOCK_BYTES ((size_t)16 << 10)

char *rf_arena_take(struct rf_arena *arena, size_t bytes)
{
	if (!arena->blocks || bytes > arena->size - arena->used) {
		arena->size = MAX(MAX(bytes, ARENA_BLOCK_BYTES), MIN(2 * arena->size, 64 * ARENA_BLOCK_BYTES));
		arena->blocks = g_slist_prepend(arena->blocks, g_malloc0(arena->size + RF_PADDING));
		arena->used = 0;
	}
	arena->used += bytes;
	return (char *)arena->blocks->data + arena->used - bytes;
}

struct rf_str rf_arena_copy(struct rf_arena *arena, struct rf_str text)
{
	char *copy = rf_arena_take(arena, text.len);
	if (text.len)
		memcpy(copy, text.ptr, text.len);
	return (struct rf_str){ copy, text.len };
}

void rf_arena_reset(struct rf_arena *arena)
{
	if (arena->blocks)
		g_slist_free_full(g_steal_pointer(&arena->blocks->next), g_free);
	arena->used = 0;
}

void rf_arena_clear(struct rf_arena *arena)
{
	g_slist_free_full(arena->blocks, g_free);
	*arena = (struct rf_arena){ 0 };
}
