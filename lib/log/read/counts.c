#include "log/read/counts.h"

struct rf_source_day *rf_day_entry(GArray *days, int64_t day)
{
	guint low = 0, high = days->len;
	while (low < high) {
		guint middle = (low + high) / 2;
		if (g_array_index(days, struct rf_source_day, middle).day < day)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == days->len || g_array_index(days, struct rf_source_day, low).day != day)
		g_array_insert_vals(days, low, &(struct rf_source_day){ day }, 1);
	return &g_array_index(days, struct rf_source_day, low);
}

static int by_offset(const void *a, const void *b)
{
	const struct rf_piece_counts *left = a, *right = b;
	return RF_COMPARE(left->offset, right->offset);
}

static void add_flaws(struct rf_source *source, const struct rf_piece_counts *piece)
{
	for (enum rf_flaw flaw = 0; flaw < RF_FLAW_COUNT; flaw++) {
		for (int64_t i = 0; i < piece->flaws[flaw] && source->flaws[flaw] + i < RF_SOURCE_EXAMPLES; i++)
			source->flaw_lines[flaw][source->flaws[flaw] + i] = source->lines + piece->flaw_lines[flaw][i];
		source->flaws[flaw] += piece->flaws[flaw];
		source->unreadable += piece->flaws[flaw];
	}
}

static void add_requests(struct rf_source *source, const struct rf_piece_counts *piece)
{
	source->first_us = source->requests ? MIN(source->first_us, piece->first_us) : piece->first_us;
	source->last_us = source->requests ? MAX(source->last_us, piece->last_us) : piece->last_us;
	source->requests += piece->requests;

	source->zoneless |= piece->zoneless > 0;
	for (enum rf_caller_kind kind = 0; kind < RF_CALLER_KINDS; kind++)
		source->callers[kind] += piece->callers[kind];
}

/* That of the median stamp, since some writers drop a fraction's last zeros. */
static int64_t resolution_us(const int64_t *grains, int64_t requests)
{
	static const int64_t grain_us[RF_GRAINS] = { RF_MINUTE_US, RF_SECOND_US, RF_MS_US, 1 };
	int64_t coarser = 0;
	for (enum rf_grain grain = 0; grain < RF_GRAINS; grain++)
		if (2 * (coarser += grains[grain]) > requests)
			return grain_us[grain];
	return 0;
}

void rf_sum_pieces(struct rf_source *source, GArray *pieces)
{
	g_array_sort(pieces, by_offset);
	int64_t grains[RF_GRAINS] = { 0 }, day = rf_floor_div(source->origin.source_first_us, RF_DAY_US);
	for (guint i = 0; i < pieces->len; i++) {
		const struct rf_piece_counts *piece = &g_array_index(pieces, struct rf_piece_counts, i);
		add_flaws(source, piece);
		source->lines += piece->lines;
		source->other_records += piece->other_records;
		if (piece->early_flaws && !source->skipped)
			rf_day_entry(source->days, day)->unreadable += piece->early_flaws;
		if (piece->requests == 0)
			continue;
		add_requests(source, piece);
		day = piece->last_day;
		for (enum rf_grain grain = 0; grain < RF_GRAINS; grain++)
			grains[grain] += piece->grains[grain];
	}
	source->resolution_us = resolution_us(grains, source->requests);
}
