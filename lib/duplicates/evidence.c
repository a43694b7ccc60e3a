/*
 * Measures how unlikely it is that a stretch of rows matches another by chance. A kind is one caller's equal lines.
 * Pollers, probes and load tests send a kind at a steady period, so two replicas may well log the same lines. Only the
 * arrivals of the other, irregular kinds are evidence of a copy.
 */
#include "duplicates/internal.h"

#define MOST_ROWS 8192 /* about so many rows of a stretch are evidence enough */
#define CONTEXT_ROWS 1024 /* read on each side, to see a period that is longer than the stretch */
#define ARRIVALS_PER_BREAK 4 /* a steady kind breaks its period at most once in so many arrivals */

struct line {
	uint64_t kind;
	int64_t arrival_us;
	bool is_inside;
};

static int by_kind_and_time(const void *a, const void *b)
{
	const struct line *left = a, *right = b;
	return left->kind != right->kind ? RF_COMPARE(left->kind, right->kind)
					 : RF_COMPARE(left->arrival_us, right->arrival_us);
}

/* Rounding to whole seconds makes a steady kind's gaps vary by a second, and its lines in a second by one. */
static bool breaks_period(int64_t gap_us, int64_t last_gap_us, int64_t rows, int64_t last_rows)
{
	return ABS(gap_us - last_gap_us) > (gap_us % RF_SECOND_US == 0 ? RF_SECOND_US : 0) || ABS(rows - last_rows) > 1;
}

/* Adds one kind's lines, which are sorted by time. Lines with the same time count as one arrival. */
static void add_kind(struct rf_evidence *evidence, const struct line *line, const struct line *end)
{
	int64_t arrivals = 0, arrivals_inside = 0, breaks = 0, last_us = 0, last_gap_us = 0, last_rows = 0;
	while (line < end) {
		int64_t arrival_us = line->arrival_us, rows = 0, rows_inside = 0;
		for (; line < end && line->arrival_us == arrival_us; line++, rows++)
			rows_inside += line->is_inside;
		breaks += ++arrivals > 2 && breaks_period(arrival_us - last_us, last_gap_us, rows, last_rows);
		arrivals_inside += rows_inside > 0;
		evidence->rows += rows_inside;
		last_gap_us = arrival_us - last_us;
		last_us = arrival_us;
		last_rows = rows;
	}
	evidence->kinds += arrivals_inside > 0;
	if (arrivals > 2 && ARRIVALS_PER_BREAK * breaks <= arrivals - 2)
		return;
	evidence->irregular += arrivals_inside;
	evidence->capped_irregular += MIN(arrivals_inside, RF_MOST_IRREGULAR_PER_KIND);
}

struct rf_evidence rf_measure_evidence(rf_row_reader *reader, struct rf_range range)
{
	struct rf_range source = rf_part_at(reader->sequence, range.begin)->source->range;
	int64_t begin = MAX(range.begin - CONTEXT_ROWS, source.begin), end = MIN(range.end + CONTEXT_ROWS, source.end);
	g_autoptr(GArray) lines = g_array_new(false, false, sizeof(struct line));
	for (int64_t position = begin; position < end && lines->len < MOST_ROWS + 2 * CONTEXT_ROWS; position++) {
		struct rf_compared_row row = rf_row_at(reader, position);
		struct line line = { rf_row_kind(row), row.arrival_us,
				     position >= range.begin && position < range.end };
		if (!row.health_check)
			g_array_append_val(lines, line);
	}
	g_array_sort(lines, by_kind_and_time);
	struct rf_evidence evidence = { 0 };
	const struct line *all = (const struct line *)lines->data;
	for (guint first = 0, next = 0; first < lines->len; first = next) {
		while (next < lines->len && all[next].kind == all[first].kind)
			next++;
		add_kind(&evidence, all + first, all + next);
	}
	return evidence;
}

int64_t rf_count_kinds(rf_row_reader *reader, struct rf_range range, int64_t most)
{
	g_auto(rf_tally) kinds = { 0 };
	for (int64_t position = range.begin; position < range.end && (int64_t)kinds.page_count < most; position++) {
		struct rf_compared_row row = rf_row_at(reader, position);
		if (!row.health_check)
			rf_tally_add(&kinds, (int64_t)rf_row_kind(row), 1);
	}
	return (int64_t)kinds.page_count;
}
