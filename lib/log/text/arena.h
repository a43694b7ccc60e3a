/* An arena hands out scratch memory for log text, and frees all of it at once. Each worker has its own. */
#pragma once

#include "log/text/scan.h"

/* Its memory is padded (see RF_PADDING) and lasts until the next reset. A zeroed struct is an empty arena. */
struct rf_arena {
	GSList *blocks;
	size_t used, size; /* of the first block */
};

char *rf_arena_take(struct rf_arena *arena, size_t bytes);
struct rf_str rf_arena_copy(struct rf_arena *arena, struct rf_str text);
void rf_arena_reset(struct rf_arena *arena);
void rf_arena_clear(struct rf_arena *arena);

typedef struct rf_arena rf_arena;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_arena, rf_arena_clear)
