/*
 * Decides which stretches are copies. Two things speak for a copy: rows that could not have been foreseen from the ones
 * before (surprises), and ends at which one of the two logs begins or stops. Replicas that get the same probes through
 * a quiet night have neither.
 */
#include "duplicates/internal.h"

#define CERTAIN_SURPRISES 50 /* make a copy, wherever the stretch lies */
#define CERTAIN_FINE_SURPRISES 10 /* the same in two sources whose stamps agree to the millisecond */
#define LEAST_SURPRISES 5 /* make a copy of a stretch that runs from one cut to another */
#define LEAST_SURPRISES_AT_ONCE 8 /* the same within one second of whole-second stamps, where order shows nothing */
#define LEAST_UNDECIDED_WITHIN_SOURCE 30
#define MOST_NEIGHBOURS 64 /* among the stretches, in the order of their copies */

/* The latest arrivals of one caller's equal lines. */
struct series {
	uint32_t caller, content;
	int64_t arrival_us, gap_us; /* the gap is RF_ABSENT after the first arrival */
	int64_t rows, rows_before; /* at that arrival, and at the one before */
};

/* Rounding to whole seconds makes a steady probe's gaps differ by one. */
static bool breaks_rhythm(const struct series *series, int64_t gap_us)
{
	bool rounded = gap_us % RF_SECOND_US == 0 && MIN(gap_us, series->gap_us) > RF_SECOND_US;
	return series->gap_us != RF_ABSENT &&
	       (ABS(gap_us - series->gap_us) > (rounded ? RF_SECOND_US : 0) || series->rows != series->rows_before);
}

/* Counts up to CERTAIN_SURPRISES: each new kind of line, and each break in its rhythm. Health checks are none. */
static int64_t count_surprises(rf_row_reader *reader, struct rf_range range)
{
	struct series all[CERTAIN_SURPRISES], *end = all;
	int64_t surprises = 0;
	for (int64_t position = range.begin; position < range.end && surprises < CERTAIN_SURPRISES; position++) {
		struct rf_row row = rf_row_at(reader, position);
		if (row.health_check)
			continue;
		struct series *series = all;
		while (series < end && (series->caller != row.caller || series->content != row.content))
			series++;
		if (series == end) {
			*end++ = (struct series){ row.caller, row.content, row.arrival_us, RF_ABSENT, 1 };
			surprises++;
		} else if (row.arrival_us == series->arrival_us) {
			series->rows++;
		} else {
			int64_t gap_us = ABS(row.arrival_us - series->arrival_us);
			surprises += breaks_rhythm(series, gap_us);
			*series = (struct series){ row.caller, row.content, row.arrival_us, gap_us, 1, series->rows };
		}
	}
	return surprises;
}

/* What is known of a stretch that may be a copy. */
struct suspect {
	const struct rf_stretch *stretch;
	const struct rf_source *earlier, *later;
	int64_t end_us[2]; /* the arrivals at the copy's ends */
	int64_t surprises;
	bool is_instant; /* its stamps cannot show that time went back */
	bool is_cut[2];
};

struct judgement {
	const rf_sequence *sequence;
	rf_row_reader reader;
	const GArray *stretches; /* by the beginning of the copy */
	GArray *joins, *copies, *undecided;
};

static bool has_fine_stamps(const struct rf_source *source)
{
	return source->resolution_us < RF_SECOND_US;
}

/* Whether one of the two logs begins or stops here: its source ends, another was joined to it, or its time turns back
 * into the stretch. */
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
		else
			suspect->is_cut[after] = true;
	}
	suspect->is_cut[RF_END_BEGIN] &= !matched_twice;
}

static struct suspect examine(struct judgement *judgement, const struct rf_stretch *stretch)
{
	struct suspect suspect = {
		stretch,
		rf_part_at(judgement->sequence, stretch->original.begin)->source->source,
		rf_part_at(judgement->sequence, stretch->copy.begin)->source->source,
		{ rf_row_at(&judgement->reader, stretch->copy.begin).arrival_us,
		  rf_row_at(&judgement->reader, stretch->copy.end - 1).arrival_us },
	};
	/* A stretch that came three times or more overlaps its own original. Only one round of it is evidence. */
	int64_t distance = stretch->copy.begin - stretch->original.begin;
	bool is_adjacent = suspect.earlier == suspect.later && stretch->original.end >= stretch->copy.begin;
	struct rf_range round = { stretch->copy.begin, MIN(stretch->copy.end, stretch->copy.begin + distance) };
	int64_t span_us = ABS(rf_row_at(&judgement->reader, round.end - 1).arrival_us - suspect.end_us[RF_END_BEGIN]);
	suspect.surprises = count_surprises(&judgement->reader, round);
	suspect.is_instant = span_us < (has_fine_stamps(suspect.later) ? 1 : RF_SECOND_US);
	for (enum rf_end end = RF_END_BEGIN; end <= RF_END_END; end++)
		suspect.is_cut[end] = (is_adjacent && !stretch->reversed) || is_cut(judgement, &suspect, end);
	if (suspect.earlier != suspect.later)
		meet_neighbours(judgement, &suspect);
	return suspect;
}

/* Returns whether the stretch is certain or cut at both ends, and then adds its fringes to `fringes`. */
static bool is_candidate(struct judgement *judgement, struct suspect *suspect, GArray *fringes)
{
	/* A caller may well send the same calls again within a second. */
	if (suspect->is_instant && suspect->earlier == suspect->later)
		return false;
	int64_t certain = has_fine_stamps(suspect->later) && suspect->earlier != suspect->later ? CERTAIN_FINE_SURPRISES
												: CERTAIN_SURPRISES;
	guint kept = fringes->len;
	for (enum rf_end end = RF_END_BEGIN; end <= RF_END_END; end++)
		if (suspect->surprises >= LEAST_SURPRISES && !suspect->stretch->exact)
			suspect->is_cut[end] |= rf_match_fringe(judgement->sequence, suspect->stretch, end, fringes);
	if ((suspect->is_cut[RF_END_BEGIN] && suspect->is_cut[RF_END_END]) ||
	    (suspect->surprises >= certain && !suspect->is_instant))
		return true;
	g_array_set_size(fringes, kept);
	return false;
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
	/* A rotation often falls between a caller's equal lines, so those are not worth a word. */
	if (longest->earlier == longest->later ? rows < LEAST_UNDECIDED_WITHIN_SOURCE
					       : longest->is_instant && !has_fine_stamps(longest->later))
		return;
	struct rf_undecided undecided = { g_strdup(longest->earlier->name), g_strdup(longest->later->name), rows,
					  MIN(end_us[0], end_us[1]), MAX(end_us[0], end_us[1]) };
	g_array_append_val(judgement->undecided, undecided);
}

static void settle(struct judgement *judgement, struct overlap *overlap)
{
	const struct suspect *longest = &overlap->longest;
	int64_t rows = rf_range_rows(overlap->copy);
	if (rows == 0)
		return;
	bool is_within_source = longest->earlier == longest->later;
	int64_t surprises = is_within_source ? longest->surprises : count_surprises(&judgement->reader, overlap->copy);
	int64_t least = longest->is_instant ? LEAST_SURPRISES_AT_ONCE : LEAST_SURPRISES;
	/* Two different lines that agree to the millisecond in two files are no chance. */
	if (has_fine_stamps(longest->later) && !is_within_source)
		least = CLAMP(rows, 2, LEAST_SURPRISES);
	if (surprises >= least) {
		g_array_append_val(judgement->copies, overlap->copy);
		g_array_append_vals(judgement->copies, overlap->fringes->data, overlap->fringes->len);
	} else {
		note_undecided(judgement, overlap,
			       (int64_t[]){ rf_row_at(&judgement->reader, overlap->copy.begin).arrival_us,
					    rf_row_at(&judgement->reader, overlap->copy.end - 1).arrival_us });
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
	struct judgement judgement = {
		sequence, { sequence }, stretches, joins, g_array_new(false, false, sizeof(struct rf_range)), undecided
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
	return judgement.copies;
}
