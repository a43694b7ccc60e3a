/* Creates a trace, takes its blocks and seals it. segments.c stores the rows, and pass.c reads them. */
#include "trace/internal.h"
#include "trace/summary.h"

void rf_field_names_init(rf_names *names[RF_FIELD_COUNT])
{
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++) {
		if (!rf_field_is_named(field))
			continue;
		names[field] = rf_names_new();
		if (field != RF_FIELD_CALLER)
			rf_names_add(names[field], RF_STR(""));
	}
}

rf_trace *rf_trace_new(rf_fields fields, struct rf_resources resources)
{
	rf_trace *trace = g_new0(rf_trace, 1);
	trace->wanted = rf_fields_kept(fields);
	trace->resources = (struct rf_resources){ MAX(resources.threads, 1), resources.memory_bytes };
	rf_field_names_init(trace->names);
	rf_segments_init(&trace->segments, (size_t)resources.memory_bytes / 100 * RF_SEGMENTS_PERCENT);
	pthread_mutex_init(&trace->lock, NULL);
	trace->summary = rf_summary_empty();
	return trace;
}

void rf_trace_free(rf_trace *trace)
{
	if (!trace)
		return;
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
		rf_names_free(trace->names[field]);
	for (size_t i = 0; i < RF_CUSTOM_FIELDS; i++)
		g_free(trace->custom_names[i]);
	rf_segments_clear(&trace->segments);
	pthread_mutex_destroy(&trace->lock);
	rf_tally_clear(&trace->summary.per_second);
	rf_grouping_free(trace->grouping);
	g_free(trace->busiest_first);
	g_free(trace);
}

rf_names *rf_trace_names(const rf_trace *trace, enum rf_field field)
{
	return trace->names[field];
}

/* With a NULL name, it returns the first unused field. */
enum rf_field rf_trace_find_custom(const rf_trace *trace, const char *name)
{
	enum rf_field field = RF_FIELD_CUSTOM;
	while (field < RF_FIELD_COUNT && g_strcmp0(rf_trace_custom_name(trace, field), name) != 0)
		field++;
	return field;
}

enum rf_field rf_trace_add_custom(rf_trace *trace, const char *name)
{
	pthread_mutex_lock(&trace->lock);
	enum rf_field field = rf_trace_find_custom(trace, name);
	if (field == RF_FIELD_COUNT && (field = rf_trace_find_custom(trace, NULL)) < RF_FIELD_COUNT)
		trace->custom_names[field - RF_FIELD_CUSTOM] = g_strdup(name);
	pthread_mutex_unlock(&trace->lock);
	return field;
}

const char *rf_trace_custom_name(const rf_trace *trace, enum rf_field field)
{
	return field >= RF_FIELD_CUSTOM && field < RF_FIELD_COUNT ? trace->custom_names[field - RF_FIELD_CUSTOM] : NULL;
}

bool rf_trace_append(rf_trace *trace, const struct rf_block *block, struct rf_origin origin)
{
	if (block->count > 0) {
		struct rf_block kept = rf_block_nonempty_columns(block, trace->wanted | trace->kept_also),
				visible = kept;
		RF_EACH_FIELD (field, trace->kept_also & ~trace->wanted)
			visible.column[field] = NULL;
		rf_summary_add(&trace->summary, &visible, origin, &trace->lock);
		rf_segments_add(&trace->segments, &kept, origin);
	}
	return rf_spill_check(trace->segments.spill, NULL);
}

void rf_trace_keep_also(rf_trace *trace, rf_fields fields)
{
	trace->kept_also |= fields;
}

const struct rf_segments *rf_trace_segments(const rf_trace *trace)
{
	return &trace->segments;
}

/* `new_ids` holds, by old id, one more than the new id, or 0. */
static void rename_callers(struct rf_block *block, const rf_names *from, rf_names *to, uint32_t *new_ids)
{
	for (uint32_t *caller = block->callers; caller < block->callers + block->count; caller++) {
		if (!new_ids[*caller])
			new_ids[*caller] = 1 + rf_names_add(to, rf_str_of(rf_names_text(from, *caller)));
		*caller = new_ids[*caller] - 1;
	}
}

void rf_trace_drop_rows(rf_trace *trace, const bool *const *dropped)
{
	/* A failed spill file must stay in place, so that rf_trace_seal() reports it. */
	if (!rf_spill_check(trace->segments.spill, NULL))
		return;
	g_autoptr(rf_trace) old = rf_trace_new(trace->wanted, trace->resources);
	rf_segments_swap(&trace->segments, &old->segments);
	rf_names *old_callers = trace->names[RF_FIELD_CALLER];
	trace->names[RF_FIELD_CALLER] = old->names[RF_FIELD_CALLER];
	old->names[RF_FIELD_CALLER] = old_callers;
	old->summary = trace->summary;
	trace->summary = rf_summary_empty();

	g_autofree uint32_t *new_ids = g_new0(uint32_t, rf_names_count(old_callers));
	g_autofree void *buffer = g_malloc(rf_columns_bytes(RF_ALL_FIELDS, RF_BLOCK_ROWS));
	uint16_t rows[RF_BLOCK_ROWS];
	for (size_t index = 0; index < old->segments.list->len; index++) {
		struct rf_block block = rf_segment_read(&old->segments, index, RF_ALL_FIELDS, buffer);
		rf_block_select(&block, &block, rows, rf_kept_rows(dropped[index], block.count, rows));
		rename_callers(&block, old_callers, trace->names[RF_FIELD_CALLER], new_ids);
		rf_trace_append(trace, &block, rf_segment_at(&old->segments, index)->origin);
	}
	if (!rf_spill_check(old->segments.spill, NULL))
		rf_segments_swap(&trace->segments, &old->segments);
}

bool rf_trace_seal(rf_trace *trace, GError **error)
{
	if (!rf_spill_check(trace->segments.spill, error))
		return false;
	trace->summary.caller_count = rf_names_count(trace->names[RF_FIELD_CALLER]);
	rf_segments_seal(&trace->segments, trace->summary.caller_count);
	if (!trace->summary.caller_requests)
		trace->summary.caller_requests = trace->segments.caller_rows;
	return rf_spill_check(trace->segments.spill, error);
}

const struct rf_trace_summary *rf_trace_summary(const rf_trace *trace)
{
	return &trace->summary;
}

struct rf_resources rf_trace_resources(const rf_trace *trace)
{
	return trace->resources;
}

const char *rf_trace_caller(const rf_trace *trace, uint32_t caller)
{
	return rf_names_text(trace->names[RF_FIELD_CALLER], caller);
}

void rf_trace_make_shard(rf_trace *trace, struct rf_trace_summary *whole, struct rf_exchange exchange)
{
	rf_tally_clear(&trace->summary.per_second);
	trace->summary = *whole;
	whole->per_second = (struct rf_tally){ 0 };
	trace->exchange = exchange;
}
