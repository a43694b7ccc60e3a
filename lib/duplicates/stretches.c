/*
 * Grows each anchor, a pair of places that look alike, into the longest stretch in which both hold the same requests.
 */
#include "duplicates/internal.h"

/* Rows may be out of order by up to this many rows or this much time, whichever covers more rows. */
#define REORDER_ROWS 64
#define REORDER_US (2 * RF_SECOND_US)
#define MOST_REORDER_ROWS 200000

static bool is_out_of_reach(int64_t rows, int64_t from_us, int64_t to_us)
{
	return rows > MOST_REORDER_ROWS || (rows > REORDER_ROWS && ABS(to_us - from_us) > REORDER_US);
}

static struct rf_walk walk_from(struct rf_range range, struct rf_range source, bool forward)
{
	return forward ? (struct rf_walk){ { range.end, source.end }, 1 }
		       : (struct rf_walk){ { source.begin, range.begin }, -1 };
}

static void walks_within(const struct rf_range sources[2], const struct rf_stretch *stretch, enum rf_end end,
			 struct rf_walk walks[2])
{
	walks[0] = walk_from(stretch->original, sources[0], (end == RF_AT_END) != stretch->reversed);
	walks[1] = walk_from(stretch->copy, sources[1], end == RF_AT_END);
	/* Two walks towards each other in one source must stop halfway. */
	if (stretch->reversed && end == RF_AT_BEGIN && sources[0].begin == sources[1].begin)
		walks[0].range.end = walks[1].range.begin = (stretch->original.end + stretch->copy.begin) / 2;
}

void rf_walks_past(const rf_sequence *sequence, const struct rf_stretch *stretch, enum rf_end end,
		   struct rf_walk walks[2])
{
	struct rf_range sources[] = { rf_part_at(sequence, stretch->original.begin)->source->range,
				      rf_part_at(sequence, stretch->copy.begin)->source->range };
	walks_within(sources, stretch, end, walks);
}

/* The most steps after which both walks have met the same requests. */
static int64_t count_matching(rf_row_reader readers[2], const struct rf_walk walks[2], bool exact)
{
	int64_t most = MIN(rf_range_rows(walks[0].range), rf_range_rows(walks[1].range)), matching = 0, diverged_us = 0;
	uint64_t difference = 0;
	for (int64_t steps = 0; steps < most; steps++) {
		struct rf_compared_row original = rf_row_at(&readers[0], rf_walk_position(walks[0], steps)),
				       copy = rf_row_at(&readers[1], rf_walk_position(walks[1], steps));
		diverged_us = steps == matching ? copy.arrival_us : diverged_us;
		difference += rf_row_hash(original) - rf_row_hash(copy);
		if (difference == 0)
			matching = steps + 1;
		else if (exact || is_out_of_reach(steps - matching, diverged_us, copy.arrival_us))
			break;
	}
	return matching;
}

static void widen(struct rf_range *range, struct rf_walk walk, int64_t rows)
{
	*(walk.step > 0 ? &range->end : &range->begin) += walk.step * rows;
}

static struct rf_stretch extend(rf_row_reader readers[2], const struct rf_anchor *anchor)
{
	const rf_sequence *sequence = readers->sequence;
	struct rf_stretch stretch = {
		{ anchor->original, anchor->original }, { anchor->copy, anchor->copy }, anchor->reversed, anchor->exact
	};
	struct rf_range sources[] = { rf_part_at(sequence, anchor->original - anchor->reversed)->source->range,
				      rf_part_at(sequence, anchor->copy)->source->range };
	for (enum rf_end end = RF_AT_BEGIN; end <= RF_AT_END; end++) {
		struct rf_walk walks[2];
		walks_within(sources, &stretch, end, walks);
		int64_t rows = count_matching(readers, walks, anchor->exact);
		widen(&stretch.original, walks[0], rows);
		widen(&stretch.copy, walks[1], rows);
	}
	return stretch;
}

/* An anchor's alignment is its direction and the offset between its places. Anchors of one stretch share it. */
static int compare_alignments(const struct rf_anchor *left, const struct rf_anchor *right)
{
	int order = RF_COMPARE(2 * left->reversed + left->exact, 2 * right->reversed + right->exact);
	int64_t sign = left->reversed ? 1 : -1;
	return order ? order : RF_COMPARE(left->copy + sign * left->original, right->copy + sign * right->original);
}

static int by_alignment(const void *a, const void *b)
{
	const struct rf_anchor *left = a, *right = b;
	int order = compare_alignments(left, right);
	return order ? order : RF_COMPARE(left->copy, right->copy);
}

GArray *rf_extend_anchors(const rf_sequence *sequence, GArray *anchors)
{
	GArray *stretches = g_array_new(false, false, sizeof(struct rf_stretch));
	rf_row_reader readers[] = { { sequence }, { sequence } };
	g_array_sort(anchors, by_alignment);
	int64_t covered = 0;
	for (guint index = 0; index < anchors->len; index++) {
		const struct rf_anchor *anchor = &g_array_index(anchors, struct rf_anchor, index);
		if (index > 0 && compare_alignments(anchor - 1, anchor) == 0 && anchor->copy < covered)
			continue;
		struct rf_stretch stretch = extend(readers, anchor);
		covered = stretch.copy.end;
		if (rf_range_rows(stretch.copy) > 0)
			g_array_append_val(stretches, stretch);
	}
	rf_row_reader_clear(&readers[0]);
	rf_row_reader_clear(&readers[1]);
	return stretches;
}

/* How many of the walk's rows are near enough to its first row to have been reordered with it. */
static int64_t count_in_reach(rf_row_reader *reader, struct rf_walk walk)
{
	int64_t steps = 0, first_us = 0;
	for (; steps < rf_range_rows(walk.range); steps++) {
		int64_t arrival_us = rf_row_at(reader, rf_walk_position(walk, steps)).arrival_us;
		first_us = steps ? first_us : arrival_us;
		if (is_out_of_reach(steps, first_us, arrival_us))
			break;
	}
	return steps;
}

static int64_t key_at(rf_row_reader *reader, int64_t position)
{
	return (int64_t)(rf_row_hash(rf_row_at(reader, position)) >> 1);
}

bool rf_match_edge_rows(const rf_sequence *sequence, const struct rf_stretch *stretch, enum rf_end end, GArray *ranges)
{
	struct rf_walk walks[2];
	rf_walks_past(sequence, stretch, end, walks);
	/* Within one source, neither walk may enter the other's range, or a row could match itself. */
	if (walks[0].step > 0)
		walks[0].range.end = MAX(MIN(walks[0].range.end, stretch->copy.begin), walks[0].range.begin);
	if (walks[1].step < 0)
		walks[1].range.begin = MIN(MAX(walks[1].range.begin, stretch->original.end), walks[1].range.end);

	g_auto(rf_row_reader) reader = { sequence };
	g_auto(rf_tally) originals = { 0 };
	for (int64_t steps = count_in_reach(&reader, walks[0]); steps-- > 0;)
		rf_tally_add(&originals, key_at(&reader, rf_walk_position(walks[0], steps)), 1);
	int64_t matched = 0;
	for (int64_t steps = 0, most = count_in_reach(&reader, walks[1]); steps < most; steps++) {
		int64_t position = rf_walk_position(walks[1], steps), key = key_at(&reader, position);
		if (rf_tally_get(&originals, key) == 0)
			continue;
		rf_tally_decrement(&originals, key);
		g_array_append_vals(ranges, &(struct rf_range){ position, position + 1 }, 1);
		matched++;
	}
	return matched == rf_range_rows(walks[0].range) || matched == rf_range_rows(walks[1].range);
}
