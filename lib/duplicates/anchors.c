/*
 * Finds anchors, in one quick pass: pairs of places that look alike, and so may lie in a repeated stretch of rows. A
 * group is a run of rows with one arrival, and its hash does not depend on their order. A gap is the boundary between
 * two groups. Its hash is the sum of theirs, so it is the same in a reversed log. Four kinds of match give anchors:
 *
 * - a sample of gaps, chosen by their hashes, so that a long stretch and its copy have the same ones;
 * - the first and last rows and gaps of each export, which lie in any overlap of two exports, however short;
 * - gaps that came a little earlier in the same source, as at a join, where overlapping files were concatenated;
 * - the rows after time steps back by whole seconds, for a join that repeats no two whole groups.
 *
 * Callers are left out of these hashes, since their ids depend on the order of threads.
 */
#include "base/parallel.h"
#include "duplicates/internal.h"

#include <stdatomic.h>

#define SAMPLED_ROWS 128 /* one gap is sampled for about so many rows */
#define RECENT_GAPS 4096
#define TASK_PARTS 128 /* the parts that a worker takes at a time */
#define MOST_EQUAL_ROWS 512 /* the most earlier rows with the same hash that a row is paired with */
#define STEP_BACK_ROWS 3 /* so many rows must go back in time: one or two are only slow requests */
#define MOST_STEP_BACK_ANCHORS 2
#define BURST_ROWS 8
#define BURST_US (2 * RF_SECOND_US)
#define MOST_JOINS 20000
#define FILTER_BITS_PER_END 64

/* One occurrence of a row's or a gap's hash. */
struct occurrence {
	uint64_t hash;
	int64_t position;
	bool is_row;
	bool rises; /* of a gap: the group with the lesser hash comes first */
	bool at_end; /* a row that is the first or last of its export */
};

struct group {
	int64_t arrival_us, begin;
	uint64_t hash;
};

struct search {
	const rf_sequence *sequence;
	/* A Bloom filter of the hashes at the ends of exports. A false hit only costs one more occurrence. */
	uint64_t *filter;
	unsigned filter_shift;
	struct rf_tally join_rows; /* the positions on both sides of each join */
	atomic_size_t next_part;
	pthread_mutex_t lock;
	GArray *occurrences, *anchors, *joins;
};

/* One worker's pass over some parts. */
struct scan {
	const struct search *search;
	const struct rf_source_rows *source;
	struct group previous, current;
	int64_t begin; /* gaps before it are another worker's */
	rf_row_reader lookback;
	struct rf_anchor last_repeat; /* the latest gap that repeated a recent one */
	GArray *occurrences, *anchors;
	struct {
		uint64_t hash;
		int64_t position;
	} recent[RECENT_GAPS];
};

static inline uint64_t quick_hash(int64_t arrival_us, uint32_t content)
{
	return rf_quick_mix((uint64_t)arrival_us, content);
}

static uint64_t hash_at(rf_row_reader *reader, int64_t position)
{
	struct rf_compared_row row = rf_row_at(reader, position);
	return quick_hash(row.arrival_us, row.content);
}

/* A caller's burst of equal calls, logged a little out of order, matches itself in many meaningless ways. */
static bool is_within_burst(rf_row_reader *reader, struct rf_anchor anchor)
{
	struct rf_compared_row first = rf_row_at(reader, anchor.copy);
	struct rf_range source = reader->part->source->range;
	for (int64_t position = anchor.copy + 1; position < MIN(anchor.copy + BURST_ROWS, source.end); position++)
		if (rf_row_at(reader, position).content != first.content)
			return false;
	return anchor.original >= source.begin &&
	       ABS(rf_row_at(reader, (anchor.original + anchor.copy) / 2).arrival_us - first.arrival_us) <= BURST_US;
}

static void add_anchor(rf_row_reader *reader, struct rf_anchor anchor, GArray *anchors)
{
	if (!is_within_burst(reader, anchor))
		g_array_append_val(anchors, anchor);
}

/* Both of a hash's bits lie in one word. */
static inline uint64_t filter_bits(uint64_t hash)
{
	return UINT64_C(1) << (hash >> 20) % 64 | UINT64_C(1) << (hash >> 26) % 64;
}

static inline bool may_be_at_end(const struct search *search, uint64_t hash)
{
	uint64_t word = search->filter[hash >> search->filter_shift];
	return (word & filter_bits(hash)) == filter_bits(hash);
}

static void note_end(struct search *search, uint64_t hash)
{
	search->filter[hash >> search->filter_shift] |= filter_bits(hash);
}

/* Adds an export's end to the filter. Its outermost group may be incomplete, so the gap is that of the next two. */
static void note_end_of(struct search *search, rf_row_reader *reader, struct rf_walk walk)
{
	note_end(search, hash_at(reader, rf_walk_position(walk, 0)));
	int64_t arrival_us = rf_row_at(reader, rf_walk_position(walk, 0)).arrival_us;
	uint64_t gap_hash = 0;
	for (int64_t steps = 0, group = 0; steps < MIN(rf_range_rows(walk.range), RF_BLOCK_ROWS); steps++) {
		struct rf_compared_row row = rf_row_at(reader, rf_walk_position(walk, steps));
		group += row.arrival_us != arrival_us;
		if (group == 3) {
			note_end(search, gap_hash);
			return;
		}
		arrival_us = row.arrival_us;
		gap_hash += group ? quick_hash(row.arrival_us, row.content) : 0;
	}
}

/* Builds the filter from both ends of each source, and both sides of each join. */
static void note_ends(struct search *search)
{
	const rf_sequence *sequence = search->sequence;
	unsigned bits = MAX(g_bit_storage((sequence->source_count + search->joins->len) * 4 * FILTER_BITS_PER_END), 15);
	search->filter = g_new0(uint64_t, ((size_t)1 << bits) / 64);
	search->filter_shift = 64 - (bits - 6);
	g_auto(rf_row_reader) reader = { sequence };
	for (size_t source = 0; source < sequence->source_count; source++)
		for (int64_t step = -1; step <= 1; step += 2)
			note_end_of(search, &reader, (struct rf_walk){ sequence->sources[source].range, step });
	for (guint index = 0; index < search->joins->len; index++) {
		int64_t join = g_array_index(search->joins, int64_t, index);
		struct rf_range source = rf_part_at(sequence, join)->source->range;
		rf_tally_add(&search->join_rows, join - 1, 1);
		rf_tally_add(&search->join_rows, join, 1);
		note_end_of(search, &reader, (struct rf_walk){ { source.begin, join }, -1 });
		note_end_of(search, &reader, (struct rf_walk){ { join, source.end }, 1 });
	}
}

__attribute__((noinline)) static void note_row(struct scan *scan, uint64_t hash, int64_t position)
{
	struct rf_range source = scan->source->range;
	bool at_end = position == source.begin || position == source.end - 1 ||
		      rf_tally_get(&scan->search->join_rows, position);
	if (position >= scan->begin)
		g_array_append_vals(scan->occurrences,
				    &(struct occurrence){ hash, position, .is_row = true, .at_end = at_end }, 1);
}

__attribute__((noinline)) static void note_gap(struct scan *scan, struct occurrence gap)
{
	if (gap.position >= scan->begin)
		g_array_append_val(scan->occurrences, gap);
}

__attribute__((noinline)) static void note_repeat(struct scan *scan, int64_t original, int64_t copy)
{
	struct rf_anchor last = scan->last_repeat;
	scan->last_repeat = (struct rf_anchor){ original, copy, .exact = true };
	bool continues = copy - original == last.copy - last.original && original < last.copy;
	if (!continues && original >= scan->source->range.begin)
		add_anchor(&scan->lookback, scan->last_repeat, scan->anchors);
}

/* Looks for the rows from `copy` on among the earlier ones of its part, and of the part before. */
__attribute__((noinline)) static void note_step_back(struct scan *scan, const rf_row_reader *reader, int64_t copy,
						     int64_t from_us)
{
	size_t row = (size_t)(copy - reader->range.begin);
	if (copy < scan->begin || !reader->block.signature || row + STEP_BACK_ROWS > reader->block.count)
		return;
	const int64_t *arrival_us = reader->block.arrival_us + row;
	const uint8_t *sought = reader->block.signature + row;
	/* Rows that are all alike would be found everywhere. */
	if (arrival_us[STEP_BACK_ROWS - 1] >= from_us || memcmp(sought, sought + 1, STEP_BACK_ROWS - 1) == 0)
		return;
	const struct rf_sequence_part *first = reader->part - (reader->range.begin > reader->part->source->range.begin);
	for (const struct rf_sequence_part *part = first; part <= reader->part; part++) {
		rf_row_reader_load(&scan->lookback, part);
		const struct rf_block *earlier = &scan->lookback.block;
		size_t count = earlier->signature ? MIN(earlier->count, (size_t)(copy - part->range.begin)) : 0;
		for (size_t from = 0, found = 0; from < count && found < MOST_STEP_BACK_ANCHORS;) {
			const uint8_t *at = memmem(earlier->signature + from, count - from, sought, STEP_BACK_ROWS);
			from = at ? (size_t)(at - earlier->signature) + 1 : count;
			if (!at || earlier->arrival_us[from - 1] != *arrival_us)
				continue;
			g_array_append_vals(
				scan->anchors,
				&(struct rf_anchor){ part->range.begin + (int64_t)from - 1, copy, .exact = true }, 1);
			found++;
		}
	}
}

/* The current group has ended at `end`. */
static inline void end_group(struct scan *scan, struct group previous, struct group current, int64_t end)
{
	uint64_t hash = previous.hash + current.hash;
	bool sampled = (int64_t)((hash >> 24) % (2 * SAMPLED_ROWS)) < end - previous.begin;
	if (G_UNLIKELY(sampled || may_be_at_end(scan->search, hash)) && previous.begin < current.begin)
		note_gap(scan, (struct occurrence){ hash, current.begin, .rises = previous.hash < current.hash });
	/* Counting one group's hash twice tells the two orders of the groups apart. */
	hash += current.hash;
	size_t slot = (hash >> 32) % RECENT_GAPS;
	if (G_UNLIKELY(scan->recent[slot].hash == hash))
		note_repeat(scan, scan->recent[slot].position, current.begin);
	scan->recent[slot].hash = hash;
	scan->recent[slot].position = current.begin;
}

static inline void scan_rows(struct scan *scan, const rf_row_reader *reader, const uint8_t *signatures,
			     const uint32_t *calls)
{
	struct group previous = scan->previous, current = scan->current;
	const int64_t *arrival_us = reader->block.arrival_us, begin = reader->range.begin;
	int64_t least_step_us = reader->part->source->source->resolution_us < RF_SECOND_US ? INT64_MAX : RF_SECOND_US;
	for (size_t row = 0, count = reader->block.count; row < count; row++) {
		int64_t position = begin + (int64_t)row;
		if (arrival_us[row] != current.arrival_us) {
			end_group(scan, previous, current, position);
			/* In a log that is newest first, time never went forward before the step. */
			if (G_UNLIKELY(current.arrival_us - arrival_us[row] >= least_step_us) &&
			    previous.arrival_us < current.arrival_us)
				note_step_back(scan, reader, position, current.arrival_us);
			previous = current;
			current = (struct group){ arrival_us[row], position };
		}
		uint64_t hash = quick_hash(arrival_us[row], signatures ? signatures[row] : calls ? calls[row] : 0);
		current.hash += hash;
		if (G_UNLIKELY(may_be_at_end(scan->search, hash)))
			note_row(scan, hash, position);
	}
	scan->previous = previous;
	scan->current = current;
}

static void scan_part(struct scan *scan, rf_row_reader *reader, const struct rf_sequence_part *part)
{
	rf_row_reader_load(reader, part);
	g_assert(part->source);
	if (part->source != scan->source) {
		scan->source = part->source;
		scan->previous = scan->current = (struct group){ reader->block.arrival_us[0], part->range.begin };
	}
	if (!(reader->sequence->compared & RF_WITH(SIGNATURE)))
		scan_rows(scan, reader, NULL, reader->block.call_hash);
	else if (reader->block.signature)
		scan_rows(scan, reader, reader->block.signature, NULL);
	if (part->range.end == part->source->range.end)
		end_group(scan, scan->previous, scan->current, part->range.end);
}

static void scan_parts(void *context, unsigned worker G_GNUC_UNUSED)
{
	struct search *search = context;
	const rf_sequence *sequence = search->sequence;
	g_autofree struct scan *scan = g_new(struct scan, 1);
	g_autoptr(GArray) occurrences = g_array_new(false, false, sizeof(struct occurrence));
	g_autoptr(GArray) anchors = g_array_new(false, false, sizeof(struct rf_anchor));
	g_autoptr(GArray) joins = g_array_new(false, false, sizeof(int64_t));
	g_auto(rf_row_reader) reader = { sequence };
	for (size_t first; (first = atomic_fetch_add(&search->next_part, TASK_PARTS)) < sequence->part_count;) {
		*scan = (struct scan){ search, .begin = sequence->parts[first].range.begin, .occurrences = occurrences,
				       .anchors = anchors, .lookback = { sequence } };
		/* The part before is read too, for the gaps that came a little earlier. */
		struct rf_join_samples samples = { 0 };
		for (size_t part = first ? first - 1 : 0; part < MIN(first + TASK_PARTS, sequence->part_count);
		     part++) {
			scan_part(scan, &reader, &sequence->parts[part]);
			rf_find_joins(&samples, &reader, joins);
		}
		rf_row_reader_clear(&scan->lookback);
	}
	pthread_mutex_lock(&search->lock);
	g_array_append_vals(search->occurrences, occurrences->data, occurrences->len);
	g_array_append_vals(search->anchors, anchors->data, anchors->len);
	g_array_append_vals(search->joins, joins->data, joins->len);
	pthread_mutex_unlock(&search->lock);
}

/*
 * Turns occurrences of one hash, sorted by position, into anchors. A gap is paired with the previous occurrence and
 * with the first. Two rows are paired if either is at an end of its export, both forward and reversed, since one row
 * does not show the direction.
 */
static void link_occurrences(rf_row_reader *reader, const struct occurrence *equal, size_t count, GArray *anchors)
{
	for (size_t later = 1; later < count; later++) {
		const struct occurrence *copy = &equal[later];
		if (!copy->is_row) {
			add_anchor(
				reader,
				(struct rf_anchor){ copy[-1].position, copy->position, copy[-1].rises != copy->rises },
				anchors);
			if (later > 1)
				add_anchor(reader,
					   (struct rf_anchor){ equal->position, copy->position,
							       equal->rises != copy->rises },
					   anchors);
			continue;
		}
		for (const struct occurrence *original = copy - MIN(later, MOST_EQUAL_ROWS); original < copy;
		     original++) {
			if (!original->at_end && !copy->at_end)
				continue;
			add_anchor(reader, (struct rf_anchor){ original->position, copy->position, false, true },
				   anchors);
			add_anchor(reader, (struct rf_anchor){ original->position + 1, copy->position, true, true },
				   anchors);
		}
	}
}

static int by_hash(const void *a, const void *b)
{
	const struct occurrence *left = a, *right = b;
	return left->hash != right->hash ? RF_COMPARE(left->hash, right->hash)
					 : RF_COMPARE(left->position, right->position);
}

/* Nearly every hash is seen once, and leaving those out is quicker than sorting them. */
static void drop_unique(GArray *occurrences)
{
	unsigned bits = g_bit_storage(occurrences->len) + 3;
	g_autofree uint8_t *counts = g_new0(uint8_t, (size_t)1 << bits);
	struct occurrence *all = (struct occurrence *)occurrences->data;
	for (guint index = 0; index < occurrences->len; index++) {
		uint8_t *count = &counts[all[index].hash >> (64 - bits)];
		*count = *count ? 2 : 1;
	}
	guint kept = 0;
	for (guint index = 0; index < occurrences->len; index++)
		if (counts[all[index].hash >> (64 - bits)] > 1)
			all[kept++] = all[index];
	g_array_set_size(occurrences, kept);
}

static void scan_sequence(struct search *search, unsigned threads)
{
	g_array_set_size(search->occurrences, 0);
	g_array_set_size(search->anchors, 0);
	search->next_part = 0;
	note_ends(search);
	rf_parallel((unsigned)MIN(threads, search->sequence->part_count / TASK_PARTS + 1), scan_parts, search);
	g_free(search->filter);
	rf_tally_clear(&search->join_rows);
}

GArray *rf_find_anchors(const rf_sequence *sequence, unsigned threads, GArray *joins)
{
	g_autoptr(GArray) occurrences = g_array_new(false, false, sizeof(struct occurrence));
	struct search search = { sequence, .lock = PTHREAD_MUTEX_INITIALIZER, .occurrences = occurrences,
				 .anchors = g_array_new(false, false, sizeof(struct rf_anchor)), .joins = joins };
	scan_sequence(&search, threads);
	/* Each join gives more ends to look for, in a second scan. A log in no order seems to have joins everywhere. */
	if (joins->len > MOST_JOINS)
		g_array_set_size(joins, 0);
	if (joins->len > 0)
		scan_sequence(&search, threads);
	g_array_sort(joins, rf_compare_int64s);

	drop_unique(occurrences);
	g_array_sort(occurrences, by_hash);
	const struct occurrence *all = (const struct occurrence *)occurrences->data;
	g_auto(rf_row_reader) reader = { sequence };
	for (guint first = 0, next = 0; first < occurrences->len; first = next) {
		while (next < occurrences->len && all[next].hash == all[first].hash)
			next++;
		link_occurrences(&reader, all + first, next - first, search.anchors);
	}
	return search.anchors;
}
