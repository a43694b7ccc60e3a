/*
 * Decides which repeated stretches of rows are copies. There are two kinds of evidence: irregular arrivals, which no
 * steady poller explains (evidence.c), and cuts. A stretch is cut at an end if one of its two logs begins or stops
 * there, as when exports overlap. Replicas that get the same probes through a quiet night show neither.
 */
#include "duplicates/internal.h"

#define CERTAIN_IRREGULAR 50 /* irregular arrivals, capped by kind, that prove a copy with no cuts */
#define CERTAIN_IRREGULAR_FINE 15 /* the same, between two sources with timestamps finer than a second */
#define LEAST_IRREGULAR 5 /* irregular arrivals that prove a copy if both ends are cut */
#define LEAST_IRREGULAR_IN_ONE_SECOND 8 /* the same, if all the rows have one whole-second timestamp */
#define LEAST_STEADY_ROWS 100
#define LEAST_STEADY_US (2 * RF_SECOND_US)
/* A gateway's workers each flush their lines every few seconds. */
#define LEAST_STEADY_WITHIN_SOURCE_US (10 * RF_SECOND_US)
#define MOST_PROBING_ADDRESSES 8
#define LEAST_UNSHARED_PERCENT 5 /* a steady copy's larger source must have this much more than the copy */
#define MOST_NEIGHBOURS 64 /* the stretches on each side that cut_at_neighbours() looks at */

/* What is known of a stretch that may be a copy. */
struct match {
	const struct rf_stretch *stretch;
	const struct rf_source *earlier, *later;
	/* The copy's first repetition. A stretch that came three times or more overlaps its own original. */
	struct rf_range first_copy;
	int64_t end_us[2]; /* the arrivals at the copy's ends */
	bool is_instant; /* it is too short for its timestamps to show that time went back */
	bool is_cut[2];
};

/* Two sources that are of one log, but do not agree line for line. */
struct inexact_pair {
	const struct rf_source_rows *original, *copy;
};

struct decider {
	const rf_sequence *sequence;
	rf_row_reader reader;
	const GArray *stretches; /* by the beginning of the copy */
	GArray *joins, *copies, *undecided, *inexact_pairs;
};

static bool has_fine_stamps(const struct rf_source *source)
{
	return source->resolution_us < RF_SECOND_US;
}

static bool is_across_fine_sources(const struct match *match)
{
	return has_fine_stamps(match->later) && match->earlier != match->later;
}

/* Whether one of the two logs begins or stops at this end: its source ends, a join is there, or time turns back. */
static bool is_cut(struct decider *decider, const struct match *match, enum rf_end end)
{
	struct rf_walk walks[2];
	rf_walks_past(decider->sequence, match->stretch, end, walks);
	int64_t here_us = match->end_us[end], there_us = match->end_us[!end], middle_us = (here_us + there_us) / 2;
	for (struct rf_walk *walk = walks; walk < walks + 2; walk++) {
		int64_t *boundary = walk->step > 0 ? &walk->range.begin : &walk->range.end;
		if (rf_range_rows(walk->range) == 0 ||
		    g_array_binary_search(decider->joins, boundary, rf_compare_int64s, NULL))
			return true;
		int64_t next_us = rf_row_at(&decider->reader, rf_walk_position(*walk, 0)).arrival_us;
		if (!match->is_instant && (here_us < there_us ? next_us > middle_us : next_us < middle_us))
			return true;
	}
	return false;
}

static bool ends_original(const rf_sequence *sequence, const struct rf_stretch *stretch, enum rf_end end)
{
	struct rf_walk walks[2];
	rf_walks_past(sequence, stretch, end, walks);
	return rf_range_rows(walks[0].range) == 0;
}

/*
 * A store's logs have already lost their own copies, so one overlap with them is several stretches, end to end. Each
 * counts as cut where it meets the next. If two neighbours share original rows, however, a line was matched twice, and
 * the shorter stretch does not count as cut.
 */
static void cut_at_neighbours(const struct decider *decider, struct match *match)
{
	const struct rf_stretch *first = (const struct rf_stretch *)decider->stretches->data, *self = match->stretch;
	const struct rf_stretch *end = self + MIN(first + decider->stretches->len - self, MOST_NEIGHBOURS);
	bool matched_twice = false;
	for (const struct rf_stretch *other = self - MIN(self - first, MOST_NEIGHBOURS); other < end; other++) {
		bool before = other->copy.end == self->copy.begin, after = other->copy.begin == self->copy.end;
		if ((!before && !after) ||
		    rf_part_at(decider->sequence, other->copy.begin)->source->source != match->later)
			continue;
		if (rf_ranges_overlap(other->original, self->original))
			matched_twice |= rf_range_rows(other->copy) > rf_range_rows(self->copy);
		else if (ends_original(decider->sequence, other, before ? RF_AT_END : RF_AT_BEGIN))
			match->is_cut[after] = true;
	}
	match->is_cut[RF_AT_BEGIN] &= !matched_twice;
}

static struct match match_of(struct decider *decider, const struct rf_stretch *stretch)
{
	int64_t distance = stretch->copy.begin - stretch->original.begin;
	struct match match = {
		stretch,
		rf_part_at(decider->sequence, stretch->original.begin)->source->source,
		rf_part_at(decider->sequence, stretch->copy.begin)->source->source,
		{ stretch->copy.begin, MIN(stretch->copy.end, stretch->copy.begin + distance) },
		{ rf_row_at(&decider->reader, stretch->copy.begin).arrival_us,
		  rf_row_at(&decider->reader, stretch->copy.end - 1).arrival_us },
	};
	bool is_adjacent = match.earlier == match.later && stretch->original.end >= stretch->copy.begin;
	int64_t span_us =
		ABS(rf_row_at(&decider->reader, match.first_copy.end - 1).arrival_us - match.end_us[RF_AT_BEGIN]);
	match.is_instant = span_us < (has_fine_stamps(match.later) ? 1 : RF_SECOND_US);
	for (enum rf_end end = RF_AT_BEGIN; end <= RF_AT_END; end++)
		match.is_cut[end] = (is_adjacent && !stretch->reversed) || is_cut(decider, &match, end);
	if (match.earlier != match.later)
		cut_at_neighbours(decider, &match);
	return match;
}

static bool may_be_copy(const rf_sequence *sequence, const struct match *match)
{
	/* Without signatures, different lines may look equal. Such rows can only be copies of rows that have them. */
	if (!(sequence->compared & RF_WITH(SIGNATURE)))
		return match->earlier->has_signatures && !match->later->has_signatures;
	if (match->earlier != match->later)
		return true;
	/* A caller may well send the same calls again within a second. */
	return !match->is_instant && rf_range_rows(match->first_copy) >= LEAST_IRREGULAR;
}

static bool is_certain(struct decider *decider, const struct match *match)
{
	int64_t least = is_across_fine_sources(match) ? CERTAIN_IRREGULAR_FINE : CERTAIN_IRREGULAR;
	int64_t least_kinds = least / RF_MOST_IRREGULAR_PER_KIND;
	return !match->is_instant && rf_range_rows(match->first_copy) >= least &&
	       rf_count_kinds(&decider->reader, match->first_copy, least_kinds) == least_kinds &&
	       rf_measure_evidence(&decider->reader, match->first_copy).capped_irregular >= least;
}

static void note_inexact_pair(struct decider *decider, const struct rf_stretch *stretch)
{
	struct inexact_pair pair = { rf_part_at(decider->sequence, stretch->original.begin)->source,
				     rf_part_at(decider->sequence, stretch->copy.begin)->source };
	/* Pairs come in the order of their copies. */
	for (guint index = decider->inexact_pairs->len; index-- > 0;) {
		struct inexact_pair known = g_array_index(decider->inexact_pairs, struct inexact_pair, index);
		if (known.copy != pair.copy)
			break;
		if (known.original == pair.original)
			return;
	}
	if (pair.original != pair.copy)
		g_array_append_val(decider->inexact_pairs, pair);
}

/* Returns whether the stretch is cut at both ends or certain. If so, its edge rows are added to `edge_rows`. */
static bool is_likely_copy(struct decider *decider, struct match *match, GArray *edge_rows)
{
	if (!may_be_copy(decider->sequence, match))
		return false;
	guint kept = edge_rows->len;
	bool has_edge_rows = !match->stretch->exact &&
			     rf_count_kinds(&decider->reader, match->first_copy, LEAST_IRREGULAR) == LEAST_IRREGULAR;
	for (enum rf_end end = RF_AT_BEGIN; has_edge_rows && end <= RF_AT_END; end++)
		match->is_cut[end] |= rf_match_edge_rows(decider->sequence, match->stretch, end, edge_rows);
	if (match->is_cut[RF_AT_BEGIN] && match->is_cut[RF_AT_END])
		return true;
	if (!is_certain(decider, match)) {
		g_array_set_size(edge_rows, kept);
		return false;
	}
	note_inexact_pair(decider, match->stretch);
	return true;
}

/* Likely copies whose ranges touch, and which are decided together. */
struct overlap {
	struct match longest;
	struct rf_range copy;
	GArray *edge_rows;
};

static void note_undecided(struct decider *decider, const struct overlap *overlap, const int64_t end_us[2])
{
	const struct match *longest = &overlap->longest;
	int64_t rows = rf_range_rows(overlap->copy);
	/* A caller often repeats its calls, and a rotation often falls between them. That needs no warning. */
	if (longest->earlier == longest->later ? ABS(end_us[1] - end_us[0]) < LEAST_STEADY_WITHIN_SOURCE_US
					       : longest->is_instant && !has_fine_stamps(longest->later))
		return;
	struct rf_undecided undecided = { g_strdup(longest->earlier->name), g_strdup(longest->later->name), rows,
					  MIN(end_us[0], end_us[1]), MAX(end_us[0], end_us[1]) };
	g_array_append_val(decider->undecided, undecided);
}

static int64_t least_irregular(const struct match *longest, int64_t rows)
{
	/* A rotation made version 1.0 store the first line or two of a log a second time. */
	if (!longest->later->has_signatures && rows == longest->later->requests)
		return 1;
	/* Two different lines do not agree to the millisecond in two files by chance. */
	if (is_across_fine_sources(longest))
		return CLAMP(rows, 2, LEAST_IRREGULAR);
	return longest->is_instant ? LEAST_IRREGULAR_IN_ONE_SECOND : LEAST_IRREGULAR;
}

/*
 * Steady traffic can be copied too. Replicas that share such traffic log over the same time, while overlapping exports
 * have rows of their own. A few anonymous pollers are more likely to be health checks, and are kept.
 */
static bool is_steady_copy(const struct overlap *overlap, struct rf_evidence evidence, int64_t span_us)
{
	const struct rf_source *earlier = overlap->longest.earlier, *later = overlap->longest.later;
	int64_t rows = rf_range_rows(overlap->longest.stretch->copy),
		named = later->callers[RF_CALLER_IDENTITY] + later->callers[RF_CALLER_KEY];
	if (later->only_health_checks || (2 * named < later->requests && evidence.kinds <= MOST_PROBING_ADDRESSES))
		return false;
	return evidence.rows >= LEAST_STEADY_ROWS &&
	       span_us >= (earlier == later ? LEAST_STEADY_WITHIN_SOURCE_US : LEAST_STEADY_US) &&
	       100 * (MAX(earlier->requests, later->requests) - rows) >= LEAST_UNSHARED_PERCENT * rows;
}

static void decide_overlap(struct decider *decider, struct overlap *overlap)
{
	const struct match *longest = &overlap->longest;
	if (rf_range_rows(overlap->copy) == 0)
		return;
	int64_t end_us[] = { rf_row_at(&decider->reader, overlap->copy.begin).arrival_us,
			     rf_row_at(&decider->reader, overlap->copy.end - 1).arrival_us };
	struct rf_range measured = longest->earlier == longest->later ? longest->first_copy : overlap->copy;
	int64_t least = least_irregular(longest, rf_range_rows(measured));
	/*
	 * Measuring is slow, so it is skipped where one kind over a few whole seconds could not give enough evidence.
	 */
	bool is_worth_measuring =
		rf_range_rows(measured) >= least &&
		(ABS(end_us[1] - end_us[0]) >= least * RF_SECOND_US ||
		 rf_count_kinds(&decider->reader, measured, 2) == 2 || has_fine_stamps(longest->later));
	struct rf_evidence evidence =
		is_worth_measuring ? rf_measure_evidence(&decider->reader, measured) : (struct rf_evidence){ 0 };
	if (evidence.irregular >= least || is_steady_copy(overlap, evidence, ABS(end_us[1] - end_us[0]))) {
		g_array_append_val(decider->copies, overlap->copy);
		g_array_append_vals(decider->copies, overlap->edge_rows->data, overlap->edge_rows->len);
	} else {
		note_undecided(decider, overlap, end_us);
	}
	overlap->copy = (struct rf_range){ 0 };
	g_array_set_size(overlap->edge_rows, 0);
}

static int by_copy(const void *a, const void *b)
{
	const struct rf_stretch *left = a, *right = b;
	int order = RF_COMPARE(left->copy.begin, right->copy.begin);
	return order ? order : RF_COMPARE(right->copy.end, left->copy.end);
}

GArray *rf_select_copies(const rf_sequence *sequence, GArray *stretches, GArray *joins, GArray *undecided)
{
	g_array_sort(stretches, by_copy);
	g_autoptr(GArray) inexact_pairs = g_array_new(false, false, sizeof(struct inexact_pair));
	struct decider decider = {
		sequence,  { sequence }, stretches, joins, g_array_new(false, false, sizeof(struct rf_range)),
		undecided, inexact_pairs
	};
	g_autoptr(GArray) edge_rows = g_array_new(false, false, sizeof(struct rf_range));
	struct overlap overlap = { .edge_rows = edge_rows };
	for (guint index = 0; index < stretches->len; index++) {
		const struct rf_stretch *stretch = &g_array_index(stretches, struct rf_stretch, index);
		struct match match = match_of(&decider, stretch);
		if (stretch->copy.begin > overlap.copy.end || match.later != overlap.longest.later)
			decide_overlap(&decider, &overlap);
		if (!is_likely_copy(&decider, &match, edge_rows))
			continue;
		bool is_first = rf_range_rows(overlap.copy) == 0;
		if (is_first || rf_range_rows(stretch->copy) > rf_range_rows(overlap.longest.stretch->copy))
			overlap.longest = match;
		overlap.copy = (struct rf_range){ is_first ? stretch->copy.begin : overlap.copy.begin,
						  MAX(overlap.copy.end, stretch->copy.end) };
	}
	decide_overlap(&decider, &overlap);
	rf_row_reader_clear(&decider.reader);
	for (guint index = 0; index < inexact_pairs->len; index++) {
		struct inexact_pair pair = g_array_index(inexact_pairs, struct inexact_pair, index);
		rf_add_common_rows(sequence, pair.original->range, pair.copy->range, decider.copies);
	}
	return decider.copies;
}
