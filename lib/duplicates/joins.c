/*
 * Finds where one export ends and the next begins in a file that was concatenated from several. At such a join, time
 * jumps against the direction of the log. Only one row in STRIDE_ROWS is sampled.
 */
#include "duplicates/internal.h"

#define STRIDE_ROWS 64

static bool is_opposed(int64_t a_us, int64_t b_us)
{
	return (a_us < 0 && b_us > 0) || (a_us > 0 && b_us < 0);
}

/* One slow request makes a jump too, but the next sample undoes that. */
static bool jumps_in_middle(struct rf_join_samples *samples)
{
	const int64_t *arrival_us = samples->arrival_us;
	int64_t before_us = arrival_us[1] - arrival_us[0], jump_us = arrival_us[2] - arrival_us[1],
		after_us = arrival_us[3] - arrival_us[2];
	samples->direction_us = before_us ? before_us : samples->direction_us;
	return ABS(jump_us) > 2 * MAX(ABS(before_us), ABS(after_us)) &&
	       (is_opposed(jump_us, samples->direction_us) || is_opposed(jump_us, after_us));
}

/* The position after the longest step among the rows that follow `from`. */
static int64_t find_longest_step(const rf_sequence *sequence, int64_t from)
{
	g_auto(rf_row_reader) reader = { sequence };
	int64_t longest_us = -1, found = from, previous_us = rf_row_at(&reader, from).arrival_us;
	for (int64_t position = from + 1; position <= from + STRIDE_ROWS; position++) {
		int64_t arrival_us = rf_row_at(&reader, position).arrival_us;
		if (ABS(arrival_us - previous_us) > longest_us) {
			longest_us = ABS(arrival_us - previous_us);
			found = position;
		}
		previous_us = arrival_us;
	}
	return found;
}

void rf_find_joins(struct rf_join_samples *samples, const rf_row_reader *reader, GArray *joins)
{
	int64_t source_begin = reader->part->source->range.begin;
	if (reader->range.begin == source_begin)
		*samples = (struct rf_join_samples){ 0 };
	for (int64_t position =
		     source_begin + rf_ceil_div(reader->range.begin - source_begin, STRIDE_ROWS) * STRIDE_ROWS;
	     position < reader->range.end; position += STRIDE_ROWS) {
		memmove(samples->arrival_us, samples->arrival_us + 1, (RF_JOIN_SAMPLES - 1) * sizeof(int64_t));
		samples->arrival_us[RF_JOIN_SAMPLES - 1] = reader->block.arrival_us[position - reader->range.begin];
		if (++samples->count < RF_JOIN_SAMPLES || !jumps_in_middle(samples))
			continue;
		int64_t join = find_longest_step(reader->sequence, position - 2 * STRIDE_ROWS);
		g_array_append_val(joins, join);
	}
}
