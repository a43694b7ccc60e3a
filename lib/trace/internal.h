/* What the files of lib/trace share. */
#pragma once

#include "trace/exchange.h"
#include "trace/grouping.h"

struct rf_trace {
	rf_fields wanted, kept_also;
	struct rf_resources resources;
	rf_names *names[RF_FIELD_COUNT];
	char *custom_names[RF_CUSTOM_FIELDS];
	struct rf_segments segments;
	pthread_mutex_t lock; /* of the summary and the custom names, until sealed */
	struct rf_trace_summary summary;
	struct rf_grouping *grouping;
	uint32_t *busiest_first;
	struct rf_exchange exchange;
};

rf_cursor *rf_cursor_new(const struct rf_grouping *grouping);
void rf_cursor_free(rf_cursor *cursor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_cursor, rf_cursor_free)

/* The task says how far it pays to read ahead. */
void rf_cursor_open(rf_cursor *cursor, struct rf_task task, uint32_t partition);

typedef struct rf_merge rf_merge;

rf_merge *rf_merge_new(const struct rf_grouping *grouping);
void rf_merge_free(rf_merge *merge);

void rf_merge_open(rf_merge *merge, struct rf_task task, uint32_t partition);
/* NULL at the end, and after a failed read. */
const struct rf_block *rf_merge_next(rf_merge *merge);
