/*
 * A pass: the one way to read a trace. It visits each partition on some thread, and gathers results in
 * accumulators that it declares. Because they are declared, the trace can merge them across threads and shards.
 *
 *	static void count_slow(const struct rf_visit *visit, rf_cursor *cursor)
 *	{
 *		int64_t *slow = visit->per_caller;
 *		for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
 *			for (size_t row = 0; row < block->count; row++)
 *				slow[block->caller] += block->duration_us[row] > RF_SECOND_US;
 *	}
 *	rf_trace_run(trace, &(struct rf_pass){ .visit = count_slow, .per_caller = slow,
 *					       .per_caller_bytes = sizeof(*slow) }, error);
 *
 * Over shards, every process runs the same command, visits only its own partitions, and gets the merged
 * accumulators. So a visit writes to nothing but its accumulators and its scratch, accumulators hold no
 * pointers, and the passes that a command runs follow from its arguments and from earlier passes alone.
 * Each pass is a round trip on a cluster: loop over candidates inside a visit, not around a pass.
 */
#pragma once

#include "trace/trace.h"

typedef struct rf_cursor rf_cursor;

/* One worker's view of a pass. */
struct rf_visit {
	const void *context;
	void *per_caller; /* the pass's own array: write only the entries of this partition's callers */
	void *sums, *maxima; /* this worker's copies */
	struct rf_tally *tallies; /* this worker's copies */
	void *scratch;
};

struct rf_pass {
	void (*visit)(const struct rf_visit *visit, rf_cursor *cursor);
	const void *context;
	/* The partition of each caller, which is less than the number of callers. If NULL, each caller is its own. */
	const uint32_t *partition_of;

	/* The accumulators are each optional. The code that runs the pass owns them, and they must start as zeros. */
	void *per_caller; /* an entry for each caller */
	size_t per_caller_bytes; /* of one entry */
	void *sums; /* int64s, or a struct of nothing else; merged by adding */
	size_t sums_bytes;
	void *maxima; /* the same shape; merged by taking the larger */
	size_t maxima_bytes;
	struct rf_tally *tallies;
	size_t tally_count;

	/* Optional working memory, one for each worker. */
	void *(*scratch_new)(const void *context);
	void (*scratch_free)(void *scratch);

	/* Optional: columns that the pass does not read. Grouping is quicker without, but a pass that does must
	 * regroup. */
	rf_fields unread;
};

/* A change of `partition_of` from the last pass regroups the rows, which costs about as much as a simple pass. */
bool rf_trace_run(rf_trace *trace, const struct rf_pass *pass, GError **error);

/*
 * The partition's next block, in replay order, or NULL at its end. It is read-only, never empty, and lasts until
 * the next call. `callers` is set only in a pass with `partition_of`.
 */
const struct rf_block *rf_cursor_next(rf_cursor *cursor);
void rf_cursor_rewind(rf_cursor *cursor);
/* The partition's number (by default, the caller) and its size. */
uint32_t rf_cursor_partition(const rf_cursor *cursor);
int64_t rf_cursor_rows(const rf_cursor *cursor);
/* Whether the pass has a `partition_of`, so that a partition may hold several callers. */
bool rf_cursor_is_shared(const rf_cursor *cursor);

#define RF_EXTRA_CURSORS 8

/* Returns extra cursor number `index`, moved to the start of the same partition. `cursor` owns it. */
rf_cursor *rf_cursor_extra(rf_cursor *cursor, unsigned index);
