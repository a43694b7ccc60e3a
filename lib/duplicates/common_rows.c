/*
 * Finds the rows that two sources have in common, in any order. Two exports of one log need not agree line for line:
 * one may lack the lines that were delivered late, or group them by stream. Once a repeated stretch has shown that they
 * are of one log, every line that both hold is a copy.
 */
#include "duplicates/internal.h"

#define ROWS_A_ROUND (INT64_C(4) << 20) /* rows are split into rounds by hash, to bound the memory */

struct round {
	rf_row_reader reader;
	uint64_t number, count;
	struct rf_tally originals;
};

/* Returns the row's key in `originals`, or RF_ABSENT for a row of another round. */
static int64_t key_at(struct round *round, int64_t position)
{
	uint64_t hash = rf_row_hash(rf_row_at(&round->reader, position));
	return hash % round->count == round->number ? (int64_t)(hash >> 1) : RF_ABSENT;
}

/* Uses up an original that equals the row, if one is left: each original accounts for one copy. */
static bool take_original(struct round *round, int64_t position)
{
	int64_t key = key_at(round, position);
	bool is_there = rf_tally_get(&round->originals, key) > 0;
	if (is_there)
		rf_tally_decrement(&round->originals, key);
	return is_there;
}

void rf_add_common_rows(const rf_sequence *sequence, struct rf_range original, struct rf_range copy, GArray *copies)
{
	g_autofree bool *is_copy = g_new0(bool, (size_t)rf_range_rows(copy));
	for (guint index = 0; index < copies->len; index++) {
		struct rf_range known = g_array_index(copies, struct rf_range, index);
		if (rf_ranges_overlap(known, copy))
			memset(is_copy + (known.begin - copy.begin), true, (size_t)rf_range_rows(known));
	}
	struct round round = { { sequence }, 0, (uint64_t)rf_ceil_div(rf_range_rows(original), ROWS_A_ROUND) };
	for (; round.number < round.count; round.number++) {
		for (int64_t position = original.begin; position < original.end; position++)
			if (key_at(&round, position) != RF_ABSENT)
				rf_tally_add(&round.originals, key_at(&round, position), 1);
		for (int64_t position = copy.begin; position < copy.end; position++)
			if (is_copy[position - copy.begin])
				take_original(&round, position);
		for (int64_t position = copy.begin; position < copy.end; position++)
			if (!is_copy[position - copy.begin] && take_original(&round, position))
				g_array_append_vals(copies, &(struct rf_range){ position, position + 1 }, 1);
		rf_tally_clear(&round.originals);
	}
	rf_row_reader_clear(&round.reader);
}
