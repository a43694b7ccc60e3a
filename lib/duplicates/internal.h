/*
 * The steps of the search for copies, in the order that they run. Rows are named by their positions in one sequence of
 * all sources (duplicates/sequence.h).
 */
#pragma once

#include "containers/sort.h"
#include "duplicates/sequence.h"

/* Returns a service mesh's outbound lines whose inbound line is there too, as an array of struct rf_range. */
GArray *rf_find_mesh_copies(const rf_sequence *sequence, int64_t memory_bytes);

/* Returns the rows that a page of Loki's shares with the one before it, likewise. */
GArray *rf_find_page_copies(const rf_sequence *sequence);

#define RF_JOIN_SAMPLES 4

/* The latest arrivals that rf_find_joins() has sampled. A zeroed struct is ready for use. */
struct rf_join_samples {
	int64_t arrival_us[RF_JOIN_SAMPLES];
	size_t count;
	int64_t direction_us; /* the latest step in time that was not 0; its sign is the direction of the log */
};

/*
 * A join is a position at which another export seems to begin, in a file that was concatenated from several. This adds
 * those of the reader's part to `joins`. Call it for each of a source's parts in turn.
 */
void rf_find_joins(struct rf_join_samples *samples, const rf_row_reader *reader, GArray *joins);

/* Two places that look alike, and so may lie in a repeated stretch. Each is just before the row at its position. */
struct rf_anchor {
	int64_t original, copy;
	bool reversed; /* the rows after one place match the rows before the other */
	bool exact; /* the rows must match in order; otherwise nearby rows may be in any order */
};

/*
 * Returns an array of struct rf_anchor. Nearly every repeated stretch has one, and few lie elsewhere. It also fills
 * `joins`, in ascending order.
 */
GArray *rf_find_anchors(const rf_sequence *sequence, unsigned threads, GArray *joins);

/* Two ranges of one length that hold the same requests. The copy begins later in the sequence. */
struct rf_stretch {
	struct rf_range original, copy;
	bool reversed, exact;
};

/* Returns the longest stretch around each anchor, as an array of struct rf_stretch. It sorts `anchors`. */
GArray *rf_extend_anchors(const rf_sequence *sequence, GArray *anchors);

enum rf_end { RF_AT_BEGIN, RF_AT_END }; /* of the copy's range */

/*
 * If two exports order nearby rows differently, some rows that they share lie just past an end of their stretch. This
 * adds the copy's rows of that kind to `ranges`, and returns whether they reach the end of either source.
 */
bool rf_match_edge_rows(const rf_sequence *sequence, const struct rf_stretch *stretch, enum rf_end end, GArray *ranges);

#define RF_MOST_IRREGULAR_PER_KIND 3

/*
 * The evidence that a stretch is a copy, and no coincidence. A kind is a set of equal lines of one caller. A kind that
 * comes at a steady period, as a poller's does, proves little. Health checks are not counted at all.
 */
struct rf_evidence {
	int64_t rows, kinds;
	int64_t irregular; /* the distinct arrivals of each kind that is not steady */
	int64_t capped_irregular; /* the same, capped for each kind, so that pollers whose period drifts count little */
};

struct rf_evidence rf_measure_evidence(rf_row_reader *reader, struct rf_range range);
/* Counts only the evidence's `kinds`, and stops at `most`. It is far quicker. */
int64_t rf_count_kinds(rf_row_reader *reader, struct rf_range range, int64_t most);

/* Adds to `copies` each further row of the range `copy` that the range `original` holds too, in any order. */
void rf_add_common_rows(const rf_sequence *sequence, struct rf_range original, struct rf_range copy, GArray *copies);

/*
 * Returns the rows that are copies, as an array of struct rf_range. It sorts `stretches`, and adds to `undecided` those
 * that the log cannot decide.
 */
GArray *rf_select_copies(const rf_sequence *sequence, GArray *stretches, GArray *joins, GArray *undecided);

/* A walk away from a stretch, through the rows of `range`. */
struct rf_walk {
	struct rf_range range;
	int64_t step; /* 1 to go forward from the beginning of the range, or -1 to go back from its end */
};

static inline int64_t rf_walk_position(struct rf_walk walk, int64_t steps)
{
	return walk.step > 0 ? walk.range.begin + steps : walk.range.end - 1 - steps;
}

/* Sets the walks past one end of a stretch: the original's, then the copy's. Each stops at its source's end. */
void rf_walks_past(const rf_sequence *sequence, const struct rf_stretch *stretch, enum rf_end end,
		   struct rf_walk walks[2]);
