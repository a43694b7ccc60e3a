/*
 * A grouping is a copy of a trace's rows, sorted by partition and then in replay order (trace/order.h). A run is a
 * sorted part of the input, as in an external merge sort. If all rows fit the memory budget, they are one run in
 * memory. Otherwise there are several runs on disk, which a cursor merges as it reads.
 */
#pragma once

#include "containers/pages.h"
#include "trace/segments.h"

struct rf_sorted_run {
	struct rf_spilled rows;
	int64_t starts_offset; /* where the spill file holds this run's `starts` */
};

struct rf_grouping {
	rf_fields fields, unread;
	uint32_t partition_count;
	uint32_t *partition_of; /* by caller; NULL if each caller is its own partition */
	int64_t *partition_rows;
	bool longer_first;
	struct rf_resources resources;

	/* The run in memory. If `runs` is set, these hold only the run that is being built. */
	struct rf_pages pages;
	struct rf_block rows;
	uint32_t *starts; /* each partition's first row, and then the end */

	GArray *runs; /* struct rf_sorted_run; NULL if all is in memory */
	rf_spill *spill;
};

struct rf_grouping *rf_grouping_new(const struct rf_segments *segments, const struct rf_trace_summary *summary,
				    const uint32_t *partition_of, rf_fields unread, struct rf_resources resources);
void rf_grouping_free(struct rf_grouping *grouping);

/* A range of partitions, which a worker thread takes as one unit of work. */
struct rf_task {
	uint32_t first, end;
	int64_t rows;
};

#define RF_TASK_PARTITIONS 1024

/* Splits all partitions into an array of struct rf_task, the largest first, so that the workers finish together. */
GArray *rf_grouping_tasks(const struct rf_grouping *grouping);
