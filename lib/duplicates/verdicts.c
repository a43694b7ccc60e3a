/*
 * Decides which stretches are copies. Two things speak for a copy: surprises (surprises.c), and ends at which one of
 * the two logs begins or stops. Replicas that get the same probes through a quiet night have neither.
 */
#include "duplicates/internal.h"

#define CERTAIN_SURPRISES 50 /* varied ones make a copy, wherever the stretch lies */
#define CERTAIN_FINE_SURPRISES 15 /* the same in two sources whose stamps agree to the millisecond */
#define LEAST_SURPRISES 5 /* make a copy of a stretch that runs from one cut to another */
#define LEAST_SURPRISES_AT_ONCE 8 /* the same within one second of whole-second stamps, where order shows nothing */
#define LEAST_STEADY_ROWS 100
#define LEAST_STEADY_US (2 * RF_SECOND_US)
#define LEAST_STEADY_WITHIN_SOURCE_US \
	(10 * RF_SECOND_US) /* a gateway's workers each flush their lines every few seconds */
#define MOST_PROBING_ADDRESSES 8
#define LEAST_SHIFT_PERCENT 5 /* of a steady stretch's rows, which one of its sources has besides */
#define MOST_NEIGHBOURS 64 /* among the stretches, in the order of their copies */

/* What is known of a stretch that may be a copy. */
struct suspect {
	const struct rf_stretch *stretch;
	const struct rf_source *earlier, *later;
	struct rf_range round; /* of the copy: a stretch that came three times or more overlaps its own original */
	int64_t end_us[2]; /* the arrivals at the copy's ends */
	bool is_instant; /* its stamps cannot show that time went back */
	bool is_cut[2];
};

/* Two sources that are of one log, but do not agree line for line. */
struct ragged_pair {
	const struct rf_source_rows *original, *copy;
};

struct judgement {
	const rf_sequence *sequence;
	rf_row_reader reader;
	const GArray *stretches; /* by the beginning of the copy */
	GArray *joins, *copies, *undecided, *ragged_pairs;
};

static bool has_fine_stamps(const struct rf_source *source)
{
	return source->resolution_us < RF_SECOND_US;
}

static bool is_across_fine_sources(const struct suspect *suspect)
{
	return has_fine_stamps(suspect->later) && suspect->earlier != suspect->later;
}

/* Whether one of the two logs begins or stops here: at an end of its source, at a join, or where its time turns. */
static bool is_cut(struct judgement *judgement, const struct suspect *suspect, enum rf_end end)
{
	struct rf_walk walks[2];
	rf_walks_past(judgement->sequence, suspect->stretch, end, walks);
	int64_t here_us = suspect->end_us[end], there_us = suspect->end_us[!end], middle_us = (here_us + there_us) / 2;
	for (struct rf_walk *walk = walks; walk < walks + 2; walk++) {
		int64_t *boundary = walk->step > 0 ? &walk->room.begin : &walk->room.end;
		if (rf_range_rows(walk->room) == 0 ||
		    g_array_binary_search(judgement->joins, boundary, rf_compare_int64s, NULL))
			return true;
		int64_t next_us = rf_row_at(&judgement->reader, rf_walk_position(*walk, 0)).arrival_us;
		if (!suspect->is_instant && (here_us < there_us ? next_us > middle_us : next_us < middle_us))
			return true;
	}
	return false;
}

static bool ends_original(const rf_sequence *sequence, const struct rf_stretch *stretch, enum rf_end end)
{
	struct rf_walk walks[2];
	rf_walks_past(sequence, stretch, end, walks);
	return rf_range_rows(walks[0].room) == 0;
}

/*
 * In a store the earlier logs have lost their own copies, so one overlap is several stretches, end to end, and each
 * counts as cut where it meets the next. But not if both have one original: then a line was matched twice.
 */
static void meet_neighbours(const struct judgement *judgement, struct suspect *suspect)
{
	const struct rf_stretch *first = (const struct rf_stretch *)judgement->stretches->data,
				*self = suspect->stretch;
	const struct rf_stretch *end = self + MIN(first + judgement->stretches->len - self, MOST_NEIGHBOURS);
	bool matched_twice = false;
	for (const struct rf_stretch *other = self - MIN(self - first, MOST_NEIGHBOURS); other < end; other++) {
		bool before = other->copy.end == self->copy.begin, after = other->copy.begin == self->copy.end;
		if ((!before && !after) ||
		    rf_part_at(judgement->sequence, other->copy.begin)->source->source != suspect->later)
			continue;
		if (rf_ranges_meet(other->original, self->original))
			matched_twice |= rf_range_rows(other->copy) > rf_range_rows(self->copy);
		else if (ends_original(judgement->sequence, other, before ? RF_END_END : RF_END_BEGIN))
			suspect->is_cut[after] = true;
	}
	suspect->is_cut[RF_END_BEGIN] &= !matched_twice;
}

static struct suspect examine(struct judgement *judgement, const struct rf_stretch *stretch)
{
	int64_t distance = stretch->copy.begin - stretch->original.begin;
	struct suspect suspect = {
		stretch,
		rf_part_at(judgement->sequence, stretch->original.begin)->source->source,
		rf_part_at(judgement->sequence, stretch->copy.begin)->source->source,
		{ stretch->copy.begin, MIN(stretch->copy.end, stretch->copy.begin + distance) },
		{ rf_row_at(&judgement->reader, stretch->copy.begin).arrival_us,
		  rf_row_at(&judgement->reader, stretch->copy.end - 1).arrival_us },
	};
	bool is_adjacent = suspect.earlier == suspect.later && stretch->original.end >= stretch->copy.begin;
	int64_t span_us =
		ABS(rf_row_at(&judgement->reader, suspect.round.end - 1).arrival_us - suspect.end_us[RF_END_BEGIN]);
	suspect.is_instant = span_us < (has_fine_stamps(suspect.later) ? 1 : RF_SECOND_US);
	for (enum rf_end end = RF_END_BEGIN; end <= RF_END_END; end++)
		suspect.is_cut[end] = (is_adjacent && !stretch->reversed) || is_cut(judgement, &suspect, end);
	if (suspect.earlier != suspect.later)
		meet_neighbours(judgement, &suspect);
	return suspect;
}

static bool may_be_copy(const rf_sequence *sequence, const struct suspect *suspect)
{
	/* Without signatures, different lines may look equal. Such rows give way only to rows that have them. */
	if (!(sequence->compared & RF_WITH(SIGNATURE)))
		return suspect->earlier->has_signatures && !suspect->later->has_signatures;
	if (suspect->earlier != suspect->later)
		return true;
	/* A caller may well send the same calls again within a second. */
	return !suspect->is_instant && rf_range_rows(suspect->round) >= LEAST_SURPRISES;
}

static bool is_certain(struct judgement *judgement, const struct suspect *suspect)
{
	int64_t least = is_across_fine_sources(suspect) ? CERTAIN_FINE_SURPRISES : CERTAIN_SURPRISES;
	int64_t least_kinds = least / RF_SURPRISES_A_KIND;
	return !suspect->is_instant && rf_range_rows(suspect->round) >= least &&
	       rf_count_kinds(&judgement->reader, suspect->round, least_kinds) == least_kinds &&
	       rf_weigh_evidence(&judgement->reader, suspect->round).varied_surprises >= least;
}

static void note_ragged_pair(struct judgement *judgement, const struct rf_stretch *stretch)
{
	struct ragged_pair pair = { rf_part_at(judgement->sequence, stretch->original.begin)->source,
				    rf_part_at(judgement->sequence, stretch->copy.begin)->source };
	/* Pairs come in the order of their copies. */
	for (guint index = judgement->ragged_pairs->len; index-- > 0;) {
		struct ragged_pair known = g_array_index(judgement->ragged_pairs, struct ragged_pair, index);
		if (known.copy != pair.copy)
			break;
		if (known.original == pair.original)
			return;
	}
	if (pair.original != pair.copy)
		g_array_append_val(judgement->ragged_pairs, pair);
}

/* Returns whether the stretch is cut at both ends or certain, and then adds its fringes to `fringes`. */
static bool is_candidate(struct judgement *judgement, struct suspect *suspect, GArray *fringes)
{
	if (!may_be_copy(judgement->sequence, suspect))
		return false;
	guint kept = fringes->len;
	bool has_fringes = !suspect->stretch->exact &&
			   rf_count_kinds(&judgement->reader, suspect->round, LEAST_SURPRISES) == LEAST_SURPRISES;
	for (enum rf_end end = RF_END_BEGIN; has_fringes && end <= RF_END_END; end++)
		suspect->is_cut[end] |= rf_match_fringe(judgement->sequence, suspect->stretch, end, fringes);
	if (suspect->is_cut[RF_END_BEGIN] && suspect->is_cut[RF_END_END])
		return true;
	if (!is_certain(judgement, suspect)) {
		g_array_set_size(fringes, kept);
		return false;
	}
	note_ragged_pair(judgement, suspect->stretch);
	return true;
}

/* Candidates whose copies touch, which are judged together. */
struct overlap {
	struct suspect longest;
	struct rf_range copy;
	GArray *fringes;
};

static void note_undecided(struct judgement *judgement, const struct overlap *overlap, const int64_t end_us[2])
{
	const struct suspect *longest = &overlap->longest;
	int64_t rows = rf_range_rows(overlap->copy);
	/* A caller often repeats its calls, and a rotation often falls between them. That is not worth a word. */
	if (longest->earlier == longest->later ? ABS(end_us[1] - end_us[0]) < LEAST_STEADY_WITHIN_SOURCE_US
					       : longest->is_instant && !has_fine_stamps(longest->later))
		return;
	struct rf_undecided undecided = { g_strdup(longest->earlier->name), g_strdup(longest->later->name), rows,
					  MIN(end_us[0], end_us[1]), MAX(end_us[0], end_us[1]) };
	g_array_append_val(judgement->undecided, undecided);
}

static int64_t least_surprises(const struct suspect *longest, int64_t rows)
{
	/* A rotation made version 1.0 store the first line or two of a log a second time. */
	if (!longest->later->has_signatures && rows == longest->later->requests)
		return 1;
	/* Two different lines that agree to the millisecond in two files are no chance. */
	if (is_across_fine_sources(longest))
		return CLAMP(rows, 2, LEAST_SURPRISES);
	return longest->is_instant ? LEAST_SURPRISES_AT_ONCE : LEAST_SURPRISES;
}

/*
 * Steady traffic is copied too. Replicas that share it log over the same time, and exports do not. But a few anonymous
 * pollers are more likely health checks.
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
	       100 * (MAX(earlier->requests, later->requests) - rows) >= LEAST_SHIFT_PERCENT * rows;
}

static void settle(struct judgement *judgement, struct overlap *overlap)
{
	const struct suspect *longest = &overlap->longest;
	if (rf_range_rows(overlap->copy) == 0)
		return;
	int64_t end_us[] = { rf_row_at(&judgement->reader, overlap->copy.begin).arrival_us,
			     rf_row_at(&judgement->reader, overlap->copy.end - 1).arrival_us };
	struct rf_range weighed = longest->earlier == longest->later ? longest->round : overlap->copy;
	int64_t least = least_surprises(longest, rf_range_rows(weighed));
	/* One kind is quick to tell, and needs more than a moment to surprise. */
	bool is_worth_weighing =
		rf_range_rows(weighed) >= least &&
		(ABS(end_us[1] - end_us[0]) >= least * RF_SECOND_US ||
		 rf_count_kinds(&judgement->reader, weighed, 2) == 2 || has_fine_stamps(longest->later));
	struct rf_evidence evidence =
		is_worth_weighing ? rf_weigh_evidence(&judgement->reader, weighed) : (struct rf_evidence){ 0 };
	if (evidence.surprises >= least || is_steady_copy(overlap, evidence, ABS(end_us[1] - end_us[0]))) {
		g_array_append_val(judgement->copies, overlap->copy);
		g_array_append_vals(judgement->copies, overlap->fringes->data, overlap->fringes->len);
	} else {
		note_undecided(judgement, overlap, end_us);
	}
	overlap->copy = (struct rf_range){ 0 };
	g_array_set_size(overlap->fringes, 0);
}

static int by_copy(const void *a, const void *b)
{
	const struct rf_stretch *left = a, *right = b;
	int order = RF_COMPARE(left->copy.begin, right->copy.begin);
	return order ? order : RF_COMPARE(right->copy.end, left->copy.end);
}

GArray *rf_judge_stretches(const rf_sequence *sequence, GArray *stretches, GArray *joins, GArray *undecided)
{
	g_array_sort(stretches, by_copy);
	g_autoptr(GArray) ragged_pairs = g_array_new(false, false, sizeof(struct ragged_pair));
	struct judgement judgement = {
		sequence,  { sequence }, stretches, joins, g_array_new(false, false, sizeof(struct rf_range)),
		undecided, ragged_pairs
	};
	g_autoptr(GArray) fringes = g_array_new(false, false, sizeof(struct rf_range));
	struct overlap overlap = { .fringes = fringes };
	for (guint index = 0; index < stretches->len; index++) {
		const struct rf_stretch *stretch = &g_array_index(stretches, struct rf_stretch, index);
		struct suspect suspect = examine(&judgement, stretch);
		if (stretch->copy.begin > overlap.copy.end || suspect.later != overlap.longest.later)
			settle(&judgement, &overlap);
		if (!is_candidate(&judgement, &suspect, fringes))
			continue;
		bool is_first = rf_range_rows(overlap.copy) == 0;
		if (is_first || rf_range_rows(stretch->copy) > rf_range_rows(overlap.longest.stretch->copy))
			overlap.longest = suspect;
		overlap.copy = (struct rf_range){ is_first ? stretch->copy.begin : overlap.copy.begin,
						  MAX(overlap.copy.end, stretch->copy.end) };
	}
	settle(&judgement, &overlap);
	rf_row_reader_clear(&judgement.reader);
	for (guint index = 0; index < ragged_pairs->len; index++) {
		struct ragged_pair pair = g_array_index(ragged_pairs, struct ragged_pair, index);
		rf_add_common_rows(sequence, pair.original->range, pair.copy->range, judgement.copies);
	}
	return judgement.copies;
}
