#include "log/text/scan.h"

#define ARENA_BLOCK_BYTES ((size_t)16 << 10)

bool rf_starts_like(struct rf_str text, const char *shape)
{
	for (size_t i = 0; shape[i]; i++) {
		if (i == text.len)
			return false;
		if (shape[i] == '9' ? !rf_is_digit(text.ptr[i]) : shape[i] != '?' && shape[i] != text.ptr[i])
			return false;
	}
	return true;
}

bool rf_is_among(struct rf_str word, const char *words)
{
	for (const char *at = words; at && *at;) {
		const char *end = strchrnul(at, ' ');
		if (rf_str_equal(word, rf_str_between(at, end)))
			return true;
		at = end + (*end != '\0');
	}
	return false;
}

void rf_normalize_name(const char *name, char *normalized, size_t size)
{
	size_t length = 0;
	for (; *name && length + 1 < size; name++)
		if (g_ascii_isalnum(*name) || (unsigned char)*name > 127)
			normalized[length++] = g_ascii_tolower(*name);
	normalized[length] = '\0';
}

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
