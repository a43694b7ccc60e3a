/*
 * Finds the entries that two of Loki's pages share at their edges. That is often one line, too few for a stretch, but
 * Loki's own times show that the pages overlap.
 */
#include "duplicates/internal.h"

static const struct rf_loki_pages *pages_of(const struct rf_source_rows *rows)
{
	return &rows->source->pages;
}

static int by_span(const void *a, const void *b)
{
	const struct rf_loki_pages *left = pages_of(a), *right = pages_of(b);
	int order = RF_COMPARE(left->first_ns, right->first_ns);
	return order ? order : RF_COMPARE(left->last_ns, right->last_ns);
}

/* Exports of different streams over the same time overlap too, but by most of their length. */
static bool are_neighbours(const struct rf_loki_pages *earlier, const struct rf_loki_pages *later)
{
	int64_t shared_ns = earlier->last_ns - later->first_ns;
	return later->last_ns >= earlier->last_ns && shared_ns <= (later->last_ns - earlier->first_ns) / 2;
}

static void add_shared_rows(const rf_sequence *sequence, const struct rf_source_rows *earlier,
			    const struct rf_source_rows *later, GArray *copies)
{
	struct rf_range original = earlier->range, copy = later->range;
	/* A caller may repeat a call within one stamp, so only the entries of the shared instant are compared. */
	if (pages_of(earlier)->last_ns == pages_of(later)->first_ns) {
		original.begin = MAX(original.begin, original.end - pages_of(earlier)->last_entries);
		copy.end = MIN(copy.end, copy.begin + pages_of(later)->first_entries);
	}
	rf_add_common_rows(sequence, original, copy, copies);
}

GArray *rf_find_page_copies(const rf_sequence *sequence)
{
	GArray *copies = g_array_new(false, false, sizeof(struct rf_range));
	g_autoptr(GArray) paged = g_array_new(false, false, sizeof(struct rf_source_rows));
	for (size_t i = 0; i < sequence->source_count; i++)
		if (pages_of(&sequence->sources[i])->first_entries)
			g_array_append_val(paged, sequence->sources[i]);
	g_array_sort(paged, by_span);
	const struct rf_source_rows *all = (const struct rf_source_rows *)paged->data;
	for (guint earlier = 0; earlier < paged->len; earlier++)
		for (guint later = earlier + 1;
		     later < paged->len && pages_of(&all[later])->first_ns <= pages_of(&all[earlier])->last_ns; later++)
			/* A stored page may have lost its copies already. */
			if (!all[later].source->duplicates &&
			    are_neighbours(pages_of(&all[earlier]), pages_of(&all[later])))
				add_shared_rows(sequence, &all[earlier], &all[later], copies);
	return copies;
}
