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
	trace->amount_names = g_new0(char *, 1);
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
	g_strfreev(trace->amount_names);
	rf_segments_clear(&trace->segments);
	pthread_mutex_destroy(&trace->lock);
	rf_tally_clear(&trace->summary.per_second);
	for (size_t i = 0; i < RF_KEPT_GROUPINGS; i++)
		rf_grouping_free(trace->groupings[i]);
	g_free(trace->busiest_first);
	g_clear_pointer(&trace->excerpt.absent, g_array_unref);
	g_free(trace->excerpt.caller_requests);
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

const char *const *rf_trace_custom_names(const rf_trace *trace)
{
	return (const char *const *)trace->custom_names;
}

const char *rf_trace_custom_name(const rf_trace *trace, enum rf_field field)
{
	return field >= RF_FIELD_CUSTOM && field < RF_FIELD_COUNT ? trace->custom_names[field - RF_FIELD_CUSTOM] : NULL;
}

void rf_trace_name_amounts(rf_trace *trace, const char *const *names)
{
	g_strfreev(trace->amount_names);
	trace->amount_names = g_strdupv((char **)names);
}

enum rf_field rf_trace_find_amount(const rf_trace *trace, const char *name)
{
	for (unsigned i = 0; trace->amount_names[i]; i++)
		if (g_str_equal(trace->amount_names[i], name))
			return RF_FIELD_AMOUNT + i;
	return RF_FIELD_COUNT;
}

void rf_trace_summarize(rf_trace *trace, struct rf_block block, struct rf_origin origin, bool counts_seconds)
{
	RF_EACH_FIELD (field, trace->kept_also & ~trace->wanted & ~RF_WITH(EXCLUDED))
		block.column[field] = NULL;
	rf_summary_add(&trace->summary, &block, origin, counts_seconds, &trace->lock);
}

bool rf_trace_append(rf_trace *trace, const struct rf_block *block, struct rf_origin origin)
{
	if (block->count > 0) {
		struct rf_block kept = rf_block_nonempty_columns(block, trace->wanted | trace->kept_also);
		rf_trace_summarize(trace, kept, origin, true);
		rf_segments_add(&trace->segments, &kept, origin);
	}
	return rf_spill_check(trace->segments.spill, NULL);
}

void rf_trace_keep_also(rf_trace *trace, rf_fields fields)
{
	trace->kept_also |= fields;
}

void rf_trace_hide(rf_trace *trace, rf_fields fields)
{
	trace->kept_also |= trace->wanted & fields;
	trace->wanted &= ~fields;
	trace->summary.fields &= ~fields;
}

const struct rf_segments *rf_trace_segments(const rf_trace *trace)
{
	return &trace->segments;
}

bool rf_trace_seal(rf_trace *trace, GError **error)
{
	if (!rf_spill_check(trace->segments.spill, error))
		return false;
	trace->summary.caller_count = rf_names_count(trace->names[RF_FIELD_CALLER]);
	rf_segments_seal(&trace->segments, trace->summary.caller_count);
	if (trace->excerpt.absent)
		rf_trace_seal_excerpt(trace);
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
