/* The private parts of lib/trace: the trace's struct, and the life cycle of cursors and of their merges. */
#pragma once

#include "trace/exchange.h"
#include "trace/grouping.h"

#define RF_KEPT_GROUPINGS 3

struct rf_trace {
	rf_fields wanted, kept_also;
	struct rf_resources resources;
	rf_names *names[RF_FIELD_COUNT];
	char *custom_names[RF_CUSTOM_FIELDS + 1]; /* ends in NULL */
	char **amount_names; /* ends in NULL */
	struct rf_segments segments;
	pthread_mutex_t lock; /* guards the summary and the custom names, until the trace is sealed */
	struct rf_trace_summary summary;
	struct rf_grouping *groupings[RF_KEPT_GROUPINGS]; /* the latest used comes first */
	uint32_t *busiest_first;
	struct rf_exchange exchange;
	struct {
		bool fell_short;
		GArray *absent; /* struct rf_absent, by caller; NULL if the trace is no excerpt */
		int64_t *caller_requests;
	} excerpt; /* see excerpt.h */
};

void rf_trace_seal_excerpt(rf_trace *trace);

rf_cursor *rf_cursor_new(const struct rf_grouping *grouping);
void rf_cursor_free(rf_cursor *cursor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_cursor, rf_cursor_free)

/* Moves the cursor to the start of `partition`. Reads from disk go ahead no further than the end of `task`. */
void rf_cursor_open(rf_cursor *cursor, struct rf_task task, uint32_t partition);

/* Reads a partition that is spread over runs on disk, in replay order. */
typedef struct rf_merge rf_merge;

rf_merge *rf_merge_new(const struct rf_grouping *grouping);
void rf_merge_free(rf_merge *merge);

void rf_merge_open(rf_merge *merge, struct rf_task task, uint32_t partition);
/* Returns NULL at the end of the partition, and after a failed read. */
const struct rf_block *rf_merge_next(rf_merge *merge);

/* Adds a block that has no empty column to the summary, from any thread. */
void rf_trace_summarize(rf_trace *trace, struct rf_block block, struct rf_origin origin, bool counts_seconds);
