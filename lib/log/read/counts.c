/* Adds up the counts of a source's chunks, and turns their line numbers into the source's. */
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
	const struct rf_chunk_counts *left = a, *right = b;
	return RF_COMPARE(left->offset, right->offset);
}

static void add_flaws(struct rf_source *source, const struct rf_chunk_counts *chunk)
{
	for (enum rf_flaw flaw = 0; flaw < RF_FLAW_COUNT; flaw++) {
		for (int64_t i = 0; i < chunk->flaws[flaw] && source->flaws[flaw] + i < RF_SOURCE_EXAMPLES; i++)
			source->flaw_lines[flaw][source->flaws[flaw] + i] = source->lines + chunk->flaw_lines[flaw][i];
		source->flaws[flaw] += chunk->flaws[flaw];
		source->unreadable += chunk->flaws[flaw];
	}
}

static void add_requests(struct rf_source *source, const struct rf_chunk_counts *chunk)
{
	source->first_us = source->requests ? MIN(source->first_us, chunk->first_us) : chunk->first_us;
	source->last_us = source->requests ? MAX(source->last_us, chunk->last_us) : chunk->last_us;
	source->requests += chunk->requests;

	source->sampled += chunk->sampled;
	source->unexplained_503s += chunk->unexplained_503s;
	if (chunk->identified.begin_us < chunk->identified.end_us)
		source->identified =
			rf_identified_requests(source) == 0
				? chunk->identified
				: (struct rf_span){ MIN(source->identified.begin_us, chunk->identified.begin_us),
						    MAX(source->identified.end_us, chunk->identified.end_us) };
	for (enum rf_caller_kind kind = 0; kind < RF_CALLER_KINDS; kind++)
		source->callers[kind] += chunk->callers[kind];
}

/* `last_stamp_us` is that of the chunks before. */
static void add_zoneless_stamps(struct rf_source *source, const struct rf_chunk_counts *chunk, int64_t *last_stamp_us)
{
	if (source->zoneless)
		rf_note_step(&source->steps_back, *last_stamp_us, chunk->first_stamp_us);
	if (chunk->steps_back.count > 0)
		source->steps_back = (struct rf_steps_back){ source->steps_back.count + chunk->steps_back.count,
							     chunk->steps_back.from_us, chunk->steps_back.to_us };
	source->zoneless = true;
	*last_stamp_us = chunk->last_stamp_us;
}

/* Takes the median, since some writers drop the trailing zeros of a fraction. */
static int64_t median_resolution_us(const int64_t *resolutions, int64_t requests)
{
	static const int64_t resolution_us[RF_RESOLUTIONS] = { RF_MINUTE_US, RF_SECOND_US, RF_MS_US, 1 };
	int64_t coarser = 0;
	for (enum rf_resolution resolution = 0; resolution < RF_RESOLUTIONS; resolution++)
		if (2 * (coarser += resolutions[resolution]) > requests)
			return resolution_us[resolution];
	return 0;
}

void rf_sum_chunks(struct rf_source *source, GArray *chunks)
{
	g_array_sort(chunks, by_offset);
	int64_t resolutions[RF_RESOLUTIONS] = { 0 }, day = rf_floor_div(source->origin.source_first_us, RF_DAY_US);
	int64_t last_stamp_us = 0;
	struct rf_health_checks health_checks = { 0 };
	for (guint i = 0; i < chunks->len; i++) {
		const struct rf_chunk_counts *chunk = &g_array_index(chunks, struct rf_chunk_counts, i);
		add_flaws(source, chunk);
		source->lines += chunk->lines;
		source->other_records += chunk->other_records;
		if (chunk->early_flaws && !source->skipped)
			rf_day_entry(source->days, day)->unreadable += chunk->early_flaws;
		if (chunk->requests == 0)
			continue;
		add_requests(source, chunk);
		if (chunk->zoneless)
			add_zoneless_stamps(source, chunk, &last_stamp_us);
		rf_health_checks_add(&health_checks, &chunk->health_checks);
		day = chunk->last_day;
		for (enum rf_resolution resolution = 0; resolution < RF_RESOLUTIONS; resolution++)
			resolutions[resolution] += chunk->resolutions[resolution];
	}
	source->resolution_us = median_resolution_us(resolutions, source->requests);
	g_strfreev(source->health_checks);
	source->health_checks = rf_health_checks_terms(&health_checks);
}
