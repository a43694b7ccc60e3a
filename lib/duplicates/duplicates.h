/*
 * Finds the requests that were logged or exported twice: a stretch of consecutive lines that repeats another, in the
 * same source or a different one, and a call that a service mesh logged at both ends. docs/duplicates.md has the rules.
 *
 *	g_autoptr(rf_duplicates) found = rf_duplicates_find(segments, RF_COMPARED_FIELDS, resources);
 */
#pragma once

#include "log/source.h"
#include "trace/segments.h"

/* The most time between a mesh's two lines for one call. It allows for connecting, and for clocks that differ. */
#define RF_MESH_WINDOW_US (10 * RF_SECOND_US)
/* The most time between a failed call and its fallback, and so between any pair. It allows for timeouts and retries. */
#define RF_PAIR_WINDOW_US (5 * RF_MINUTE_US)

/* The columns that the search reads. */
#define RF_DUPLICATE_FIELDS (RF_WITH(SIGNATURE) | RF_WITH(MESH) | RF_WITH(LOGGED))
/*
 * What two requests must share to be equal, besides their arrival. A signature is a short hash of the log line; blocks
 * that have none are compared by CALL.
 */
#define RF_COMPARED_FIELDS (RF_WITH(CALLER) | RF_WITH(SIGNATURE))

/* Equal lines that may be copies, or two replicas' health checks. Both were kept. */
struct rf_undecided {
	char *earlier, *later; /* the names of the two sources, which may be one */
	int64_t requests, first_us, last_us;
};

/* An array of struct rf_undecided that owns their names. */
GArray *rf_undecided_list_new(void);
void rf_undecided_list_add(GArray *list, const GArray *more);

typedef struct rf_duplicates {
	int64_t count;
	GPtrArray *rows; /* by segment: a bool for each of its rows, true for a copy; or NULL if it has no copy */
	GArray *undecided; /* struct rf_undecided */
	bool sources_share_rows; /* two sources have an equal stretch, be it a copy or not */
} rf_duplicates;

/*
 * It searches the segments whose origin names a struct rf_source, and adds the copies to that source's counts. Of equal
 * stretches, the one in the source with the earliest origin is the original. A failure of the spill shows in
 * rf_spill_check().
 */
rf_duplicates *rf_duplicates_find(const struct rf_segments *segments, rf_fields compared,
				  struct rf_resources resources);
void rf_duplicates_free(rf_duplicates *duplicates);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_duplicates, rf_duplicates_free)

/*
 * Drops the copies from a trace that keeps RF_DUPLICATE_FIELDS and is not sealed yet, and returns their number. It adds
 * to `undecided`.
 */
int64_t rf_duplicates_drop(rf_trace *trace, GArray *undecided);
/* Only adds to `undecided`. It is for a trace whose copies were dropped already, such as one read from a store. */
void rf_duplicates_list_undecided(const rf_trace *trace, rf_fields compared, GArray *undecided);
