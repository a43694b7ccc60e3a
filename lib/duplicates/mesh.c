/*
 * Finds the calls that a service mesh logged twice: as outbound at the sender, and as inbound at the receiver. The
 * inbound line is kept, since it has the verdict of the receiver's limiter. A proxy's failed call and the
 * fallback that served its request are paired likewise.
 */
#include "log/format/mesh.h"
#include "duplicates/internal.h"

#define WINDOW_WITHOUT_ID_US RF_SECOND_US
#define SIDES (RF_MESH_INBOUND | RF_MESH_OUTBOUND)
#define MEMORY_DIVISOR 4 /* the lines of one round take at most about a quarter of the budget */

struct line {
	int64_t arrival_us, position;
	uint32_t mesh;
};

static int by_call_and_time(const void *a, const void *b)
{
	const struct line *left = a, *right = b;
	int order = RF_COMPARE(left->mesh & ~SIDES, right->mesh & ~SIDES);
	order = order ? order : RF_COMPARE(left->arrival_us, right->arrival_us);
	return order ? order : RF_COMPARE(right->mesh, left->mesh); /* an inbound line comes last */
}

static bool has_mesh_column(const rf_sequence *sequence, const struct rf_sequence_part *part)
{
	return rf_segment_at(sequence->segments, part->segment)->extent.fields & RF_WITH(MESH);
}

static bool has_both_sides(const rf_sequence *sequence)
{
	g_auto(rf_row_reader) reader = { sequence };
	uint32_t sides = 0;
	for (const struct rf_sequence_part *part = sequence->parts;
	     part < sequence->parts + sequence->part_count && sides != SIDES; part++) {
		if (!has_mesh_column(sequence, part))
			continue;
		rf_row_reader_load(&reader, part);
		for (size_t row = 0; row < reader.block.count; row++)
			sides |= reader.block.mesh[row] & SIDES;
	}
	return sides == SIDES;
}

/* Lines are split into rounds by their call's hash, to bound the memory. A call's two lines share a round. */
static GArray *gather_lines(const rf_sequence *sequence, uint32_t round, uint32_t rounds)
{
	GArray *lines = g_array_new(false, false, sizeof(struct line));
	g_auto(rf_row_reader) reader = { sequence };
	for (const struct rf_sequence_part *part = sequence->parts; part < sequence->parts + sequence->part_count;
	     part++) {
		if (!has_mesh_column(sequence, part))
			continue;
		rf_row_reader_load(&reader, part);
		for (size_t row = 0; row < reader.block.count; row++) {
			struct line line = { reader.block.arrival_us[row], part->range.begin + (int64_t)row,
					     reader.block.mesh[row] };
			if (line.mesh && line.mesh / (RF_MESH_FLAGS + 1) % rounds == round)
				g_array_append_val(lines, line);
		}
	}
	return lines;
}

static bool is_near(const struct line *outbound, const struct line *inbound, int64_t window_us)
{
	return inbound && ABS(inbound->arrival_us - outbound->arrival_us) <= window_us;
}

static void add_copy(const struct line *line, GArray *copies)
{
	g_array_append_vals(copies, &(struct rf_range){ line->position, line->position + 1 }, 1);
}

/* A request id names one call, however often it was exported. So one inbound line can match many outbound ones. */
static void pair_by_id(const struct line *lines, const struct line *end, GArray *copies)
{
	const struct line *before = NULL, *after = lines;
	for (const struct line *line = lines; line < end; line++) {
		if ((line->mesh & SIDES) == RF_MESH_INBOUND) {
			before = line;
			continue;
		}
		while (after < end && (after < line || (after->mesh & SIDES) != RF_MESH_INBOUND))
			after++;
		const struct line *next = after < end ? after : NULL;
		if ((line->mesh & SIDES) == RF_MESH_FAILED
			    ? is_near(line, next, RF_PAIR_WINDOW_US)
			    : is_near(line, before, RF_MESH_WINDOW_US) || is_near(line, next, RF_MESH_WINDOW_US))
			add_copy(line, copies);
	}
}

/* With no id, equal calls are many, and each inbound line stands for one outbound line. */
static void pair_in_turn(const struct line *lines, const struct line *end, GArray *copies)
{
	for (const struct line *outbound = lines, *inbound = lines; outbound < end && inbound < end;) {
		if (!(outbound->mesh & RF_MESH_OUTBOUND)) {
			outbound++;
		} else if (!(inbound->mesh & RF_MESH_INBOUND)) {
			inbound++;
		} else if (is_near(outbound, inbound, WINDOW_WITHOUT_ID_US)) {
			add_copy(outbound++, copies);
			inbound++;
		} else {
			(*(outbound->arrival_us < inbound->arrival_us ? &outbound : &inbound))++;
		}
	}
}

static void add_paired(const GArray *lines, GArray *copies)
{
	const struct line *all = (const struct line *)lines->data;
	for (guint first = 0, next = 0; first < lines->len; first = next) {
		while (next < lines->len && (all[next].mesh & ~SIDES) == (all[first].mesh & ~SIDES))
			next++;
		(all[first].mesh & RF_MESH_HAS_ID ? pair_by_id : pair_in_turn)(all + first, all + next, copies);
	}
}

GArray *rf_find_mesh_copies(const rf_sequence *sequence, int64_t memory_bytes)
{
	GArray *copies = g_array_new(false, false, sizeof(struct rf_range));
	if (!has_both_sides(sequence))
		return copies;
	int64_t rows = sequence->parts[sequence->part_count - 1].range.end;
	uint32_t rounds = (uint32_t)(rows * (int64_t)sizeof(struct line) * MEMORY_DIVISOR / memory_bytes + 1);
	for (uint32_t round = 0; round < rounds; round++) {
		g_autoptr(GArray) lines = gather_lines(sequence, round, rounds);
		g_array_sort(lines, by_call_and_time);
		add_paired(lines, copies);
	}
	return copies;
}
