/*
 * A trace's rows by partition and, within one, in replay order. What fits the budget is one run in memory.
 * More becomes several runs on disk, each a stretch of the input, and cursors merge them.
 */
#pragma once

#include "containers/pages.h"
#include "trace/segments.h"

struct rf_run {
	struct rf_spilled rows;
	int64_t starts_offset; /* of its copy of `starts` */
};

struct rf_grouping {
	rf_fields fields;
	uint32_t partition_count;
	uint32_t *partition_of; /* NULL: by caller */
	int64_t *partition_rows;
	bool longer_first;
	struct rf_resources resources;

	/* The run in memory; with `runs`, only the one that is being built. */
	struct rf_pages pages;
	struct rf_block rows;
	uint32_t *starts; /* each partition's first row, and then the end */

	GArray *runs; /* struct rf_run; NULL if all is in memory */
	rf_spill *spill;
};

struct rf_grouping *rf_grouping_new(const struct rf_segments *segments, const struct rf_trace_summary *summary,
				    const uint32_t *partition_of, struct rf_resources resources);
void rf_grouping_free(struct rf_grouping *grouping);

/* Neighbouring partitions: one worker's share at a time. */
struct rf_task {
	uint32_t first, end;
	int64_t rows;
};

#define RF_TASK_PARTITIONS 1024

/* All partitions as struct rf_task, the largest first, so that workers end together. */
GArray *rf_grouping_tasks(const struct rf_grouping *grouping);
