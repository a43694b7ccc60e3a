/* Runs the search for copies: first a service mesh's pairs of lines and the edges of pages, and then repeated stretches
 * of rows. */
#include "duplicates/duplicates.h"

#include "duplicates/internal.h"
#include "log/read/counts.h"

static void clear_undecided(void *undecided)
{
	g_free(((struct rf_undecided *)undecided)->earlier);
	g_free(((struct rf_undecided *)undecided)->later);
}

GArray *rf_undecided_list_new(void)
{
	GArray *list = g_array_new(false, false, sizeof(struct rf_undecided));
	g_array_set_clear_func(list, clear_undecided);
	return list;
}

void rf_undecided_list_add(GArray *list, const GArray *more)
{
	for (guint index = 0; index < more->len; index++) {
		struct rf_undecided undecided = g_array_index(more, struct rf_undecided, index);
		undecided.earlier = g_strdup(undecided.earlier);
		undecided.later = g_strdup(undecided.later);
		g_array_append_val(list, undecided);
	}
}

static void count_copy(struct rf_source *source, struct rf_compared_row row)
{
	struct rf_source_day *day = rf_day_entry(source->days, rf_floor_div(row.arrival_us, RF_DAY_US));
	source->duplicates++;
	day->duplicates++;
	day->refused_duplicates += row.refused;
}

/* Flags and counts the rows of `copies`, which are struct rf_range and may overlap. The sequence is then stale. */
static void mark(rf_duplicates *found, const rf_sequence *sequence, GArray *copies)
{
	g_array_sort(copies, rf_compare_int64s);
	g_auto(rf_row_reader) reader = { sequence };
	int64_t position = 0;
	for (guint index = 0; index < copies->len; index++) {
		struct rf_range range = g_array_index(copies, struct rf_range, index);
		for (position = MAX(position, range.begin); position < range.end; position++) {
			struct rf_compared_row row = rf_row_at(&reader, position);
			size_t segment = reader.part->segment;
			if (!found->rows->pdata[segment])
				found->rows->pdata[segment] =
					g_new0(bool, rf_segment_at(sequence->segments, segment)->extent.count);
			((bool *)found->rows->pdata[segment])[rf_segment_row(&reader, position)] = true;
			count_copy(reader.part->source->source, row);
			found->count++;
		}
	}
}

static GArray *find_repeated(const rf_sequence *sequence, unsigned threads, rf_duplicates *found)
{
	g_autoptr(GArray) joins = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(GArray) anchors = rf_find_anchors(sequence, threads, joins);
	g_autoptr(GArray) stretches = rf_extend_anchors(sequence, anchors);
	for (guint index = 0; index < stretches->len; index++) {
		const struct rf_stretch *stretch = &g_array_index(stretches, struct rf_stretch, index);
		found->sources_share_rows |= rf_part_at(sequence, stretch->original.begin)->source->source !=
					     rf_part_at(sequence, stretch->copy.begin)->source->source;
	}
	return rf_select_copies(sequence, stretches, joins, found->undecided);
}

void rf_duplicates_list_undecided(const rf_trace *trace, rf_fields compared, GArray *undecided)
{
	g_autoptr(rf_sequence) sequence = rf_sequence_new(rf_trace_segments(trace), compared, NULL);
	g_array_unref(
		find_repeated(sequence, rf_trace_resources(trace).threads, &(rf_duplicates){ .undecided = undecided }));
}

rf_duplicates *rf_duplicates_find(const struct rf_segments *segments, rf_fields compared, struct rf_resources resources)
{
	rf_duplicates *found = g_new(rf_duplicates, 1);
	*found = (rf_duplicates){ 0, g_ptr_array_new_with_free_func(g_free), rf_undecided_list_new() };
	g_ptr_array_set_size(found->rows, (int)segments->list->len);

	/* The mesh comes first: a store's logs have lost their outbound lines, and new logs must too, to match them. */
	g_autoptr(rf_sequence) all = rf_sequence_new(segments, compared, found->rows);
	g_autoptr(GArray) outbound = rf_find_mesh_copies(all, resources.memory_bytes);
	g_autoptr(GArray) shared = rf_find_page_copies(all);
	mark(found, all, g_array_append_vals(outbound, shared->data, shared->len));

	g_autoptr(rf_sequence) rest =
		found->count ? rf_sequence_new(segments, compared, found->rows) : g_steal_pointer(&all);
	g_autoptr(GArray) repeated = find_repeated(rest, resources.threads, found);
	mark(found, rest, repeated);
	return found;
}

int64_t rf_duplicates_drop(rf_trace *trace, GArray *undecided)
{
	g_autoptr(rf_duplicates) found =
		rf_duplicates_find(rf_trace_segments(trace), RF_COMPARED_FIELDS, rf_trace_resources(trace));
	if (found->count > 0)
		rf_trace_drop_rows(trace, (const bool *const *)found->rows->pdata);
	rf_undecided_list_add(undecided, found->undecided);
	return found->count;
}

void rf_duplicates_free(rf_duplicates *duplicates)
{
	if (!duplicates)
		return;
	g_ptr_array_unref(duplicates->rows);
	g_array_unref(duplicates->undecided);
	g_free(duplicates);
}
