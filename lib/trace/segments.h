/* Holds a trace's blocks as they were appended, each as a segment: in memory while the budget lasts, then on disk. */
#pragma once

#include "containers/pages.h"
#include "trace/spill.h"
#include "trace/trace.h"

#include <pthread.h>

/* How the memory budget is split. The rest is for the readers' buffers. */
#define RF_SEGMENTS_PERCENT 35
#define RF_GROUPING_PERCENT 55

struct rf_segment {
	struct rf_origin origin;
	struct rf_spilled extent; /* the fields and rows; the offset is valid only if `memory` is NULL */
	void *memory;
};

struct rf_segments {
	pthread_mutex_t *lock;
	GArray *list; /* struct rf_segment; in input order once sealed */
	GArray *arenas; /* struct rf_pages */
	struct rf_pages arena; /* the last of them */
	size_t arena_used_bytes, budget_left_bytes;
	rf_spill *spill;
	int64_t *caller_rows; /* by caller, once sealed */
};

void rf_segments_init(struct rf_segments *segments, size_t budget_bytes);
void rf_segments_clear(struct rf_segments *segments);
/* Returns the segment's index, which is valid until rf_segments_seal(). */
size_t rf_segments_add(struct rf_segments *segments, const struct rf_block *block, struct rf_origin origin);
/* Replaces a segment by `block`: what rf_segment_read() gave, less some rows or columns. Any thread may call it. */
void rf_segment_shrink(struct rf_segments *segments, size_t index, const struct rf_block *block);
void rf_segments_remove_empty(struct rf_segments *segments);
/* Sorts the segments into input order, and counts each caller's rows. */
void rf_segments_seal(struct rf_segments *segments, uint32_t caller_count);

static inline const struct rf_segment *rf_segment_at(const struct rf_segments *segments, size_t index)
{
	return &g_array_index(segments->list, struct rf_segment, index);
}

/*
 * Returns a block with at least those of `fields` that the segment has. A segment on disk is read into `buffer`, which
 * must hold rf_columns_bytes(fields, RF_BLOCK_ROWS).
 */
struct rf_block rf_segment_read(const struct rf_segments *segments, size_t index, rf_fields fields, void *buffer);
