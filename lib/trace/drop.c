/* Removes rows from a trace's segments in place, on several threads, and renews the summary and the callers' ids. */
#include "base/parallel.h"
#include "trace/internal.h"
#include "trace/summary.h"

#include <stdatomic.h>

struct dropping {
	rf_trace *trace;
	const bool *const *dropped; /* by segment; NULL to go by the EXCLUDED column */
	_Atomic bool *has_rows; /* by the caller's old id */
	uint32_t *new_ids; /* likewise; NULL if every caller keeps a row, and so its id */
	rf_fields removed_fields; /* columns that go with the rows */
	void (*step)(const struct dropping *dropping, size_t segment, void *buffer);
	atomic_size_t next_segment;
};

static const bool *dropped_rows(const struct dropping *dropping, size_t segment, const struct rf_block *block)
{
	return dropping->dropped ? dropping->dropped[segment] : block->excluded;
}

static void note_callers(const struct dropping *dropping, size_t segment, void *buffer)
{
	struct rf_block block =
		rf_segment_read(&dropping->trace->segments, segment, RF_WITH(CALLER) | RF_WITH(EXCLUDED), buffer);
	const bool *dropped = dropped_rows(dropping, segment, &block);
	for (size_t row = 0; row < block.count; row++) {
		_Atomic bool *has_rows = &dropping->has_rows[block.callers[row]];
		if (!atomic_load_explicit(has_rows, memory_order_relaxed) && !(dropped && dropped[row]))
			atomic_store_explicit(has_rows, true, memory_order_relaxed);
	}
}

static void rewrite_segment(const struct dropping *dropping, size_t segment, void *buffer)
{
	struct rf_segments *segments = &dropping->trace->segments;
	struct rf_block block = rf_segment_read(segments, segment, RF_ALL_FIELDS, buffer);
	const bool *dropped = dropped_rows(dropping, segment, &block);
	if (dropped) {
		uint16_t rows[RF_BLOCK_ROWS];
		size_t count = rf_kept_rows(dropped, block.count, rows);
		RF_EACH_FIELD (field, dropping->removed_fields)
			block.column[field] = NULL;
		rf_block_select(&block, &block, rows, count);
	}
	for (size_t row = 0; dropping->new_ids && row < block.count; row++)
		block.callers[row] = dropping->new_ids[block.callers[row]];
	block = rf_block_nonempty_columns(&block, RF_ALL_FIELDS);
	if (block.count > 0)
		rf_trace_summarize(dropping->trace, block, rf_segment_at(segments, segment)->origin,
				   dropping->dropped != NULL);
	if (dropped || dropping->new_ids)
		rf_segment_shrink(segments, segment, &block);
}

static void work(void *context, unsigned worker)
{
	(void)worker;
	struct dropping *dropping = context;
	g_autofree void *buffer = g_malloc(rf_columns_bytes(RF_ALL_FIELDS, RF_BLOCK_ROWS));
	for (size_t segment; (segment = dropping->next_segment++) < dropping->trace->segments.list->len;)
		dropping->step(dropping, segment, buffer);
}

static void each_segment(struct dropping *dropping, void (*step)(const struct dropping *, size_t, void *))
{
	dropping->step = step;
	dropping->next_segment = 0;
	rf_parallel(dropping->trace->resources.threads, work, dropping);
}

/* Returns the callers' new ids, or NULL if none has to go. */
static uint32_t *forget_idle_callers(rf_trace *trace, const _Atomic bool *has_rows)
{
	uint32_t count = rf_names_count(trace->names[RF_FIELD_CALLER]), first_idle = 0;
	while (first_idle < count && has_rows[first_idle])
		first_idle++;
	if (first_idle == count)
		return NULL;
	g_autoptr(rf_names) old = trace->names[RF_FIELD_CALLER];
	trace->names[RF_FIELD_CALLER] = rf_names_new();
	uint32_t *new_ids = g_new0(uint32_t, count);
	for (uint32_t caller = 0; caller < count; caller++)
		if (has_rows[caller])
			new_ids[caller] =
				rf_names_add(trace->names[RF_FIELD_CALLER], rf_str_of(rf_names_text(old, caller)));
	return new_ids;
}

static void drop(rf_trace *trace, const bool *const *dropped, rf_fields removed_fields)
{
	/* After a failed spill the rows cannot be trusted, and rf_trace_seal() will say so. */
	if (!rf_spill_check(trace->segments.spill, NULL))
		return;
	g_autofree void *has_rows = g_new0(_Atomic bool, rf_names_count(trace->names[RF_FIELD_CALLER]));
	struct dropping dropping = { trace, dropped, has_rows, .removed_fields = removed_fields };
	each_segment(&dropping, note_callers);
	dropping.new_ids = forget_idle_callers(trace, has_rows);
	struct rf_tally per_second = trace->summary.per_second;
	trace->summary = rf_summary_empty();
	if (dropped)
		rf_tally_clear(&per_second);
	else
		trace->summary.per_second = per_second;
	each_segment(&dropping, rewrite_segment);
	rf_segments_remove_empty(&trace->segments);
	g_free(dropping.new_ids);
}

void rf_trace_drop_rows(rf_trace *trace, const bool *const *dropped)
{
	drop(trace, dropped, 0);
}

void rf_trace_drop_excluded(rf_trace *trace)
{
	/* Excluded rows go last, so the columns that were kept only for dropping rows go with them. */
	drop(trace, NULL, RF_WITH(EXCLUDED) | (trace->kept_also & ~trace->wanted));
}
