/* The steps of the search for copies, in the order that they run. */
#pragma once

#include "containers/sort.h"
#include "duplicates/sequence.h"

/* Outbound lines whose inbound line is there too, as struct rf_range. */
GArray *rf_find_mesh_copies(const rf_sequence *sequence, int64_t memory_bytes);

#define RF_JOIN_SAMPLES 4

/* The latest arrivals that were sampled. A zeroed struct is ready for use. */
struct rf_join_samples {
	int64_t arrival_us[RF_JOIN_SAMPLES];
	size_t count;
	int64_t direction_us; /* the latest step before them that was not 0 */
};

/* Takes a source's parts in turn, and adds to `joins` each position at which another export seems to begin. */
void rf_find_joins(struct rf_join_samples *samples, const rf_row_reader *reader, GArray *joins);

/* Two places that look alike. Each is the gap before the row at that position. */
struct rf_anchor {
	int64_t original, copy;
	bool reversed; /* the rows after one place match the rows before the other */
	bool exact; /* the rows must match in their order; else ties may be in any */
};

/* Some anchor lies in nearly every repeated stretch, and few lie elsewhere. It fills `joins`, in order. */
GArray *rf_find_anchors(const rf_sequence *sequence, unsigned threads, GArray *joins);

/* Two ranges of one length that hold the same requests. The copy begins later in the sequence. */
struct rf_stretch {
	struct rf_range original, copy;
	bool reversed, exact;
};

/* The longest stretch around each anchor. It sorts `anchors`. */
GArray *rf_extend_anchors(const rf_sequence *sequence, GArray *anchors);

enum rf_end { RF_AT_BEGIN, RF_AT_END }; /* of the copy's range */

/*
 * Where two exports order ties differently, a cut leaves some shared rows just past an end of their stretch. This adds
 * those of the copy to `ranges`, and returns whether they reach the end of either source.
 */
bool rf_match_edge_rows(const rf_sequence *sequence, const struct rf_stretch *stretch, enum rf_end end, GArray *ranges);

#define RF_MOST_IRREGULAR_PER_KIND 3

/* What speaks for a stretch being a copy. Health checks count for nothing. */
struct rf_evidence {
	int64_t rows, kinds;
	int64_t irregular;
	int64_t capped_irregular; /* at most RF_MOST_IRREGULAR_PER_KIND of each kind, so that a few drifting probes are
				     not many */
};

struct rf_evidence rf_measure_evidence(rf_row_reader *reader, struct rf_range range);
/* Its `kinds` alone, up to `most`, and far quicker. */
int64_t rf_count_kinds(rf_row_reader *reader, struct rf_range range, int64_t most);

/* Adds to `copies` the further rows of one source that another holds too. */
void rf_add_common_rows(const rf_sequence *sequence, struct rf_range original, struct rf_range copy, GArray *copies);

/* The ranges that are copies. It adds to `undecided` what the log cannot settle, and sorts `stretches`. */
GArray *rf_select_copies(const rf_sequence *sequence, GArray *stretches, GArray *joins, GArray *undecided);

/* A walk away from a stretch, through the rows of `room`. */
struct rf_walk {
	struct rf_range range;
	int64_t step; /* 1 from the beginning of the room, or -1 from its end */
};

static inline int64_t rf_walk_position(struct rf_walk walk, int64_t steps)
{
	return walk.step > 0 ? walk.range.begin + steps : walk.range.end - 1 - steps;
}

/* The walks past one end of a stretch: first the original's, then the copy's. Each stops at the end of its source. */
void rf_walks_past(const rf_sequence *sequence, const struct rf_stretch *stretch, enum rf_end end,
		   struct rf_walk walks[2]);
