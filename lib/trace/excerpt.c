/* Counts the requests that an excerpt lacks, and refuses the passes that would need them. */
#include "trace/excerpt.h"

#include "base/error.h"
#include "trace/internal.h"
#include "trace/summary.h"

static bool refuse_pass(G_GNUC_UNUSED void *context, rf_trace *trace, G_GNUC_UNUSED const struct rf_pass *pass,
			GError **error)
{
	rf_trace_need_all(trace);
	return rf_fail(error, "only some callers' requests were read");
}

void rf_trace_count_apart(rf_trace *trace, struct rf_trace_summary *part)
{
	if (!trace->summary.per_second.slots) {
		trace->summary.per_second = part->per_second;
		part->per_second = (struct rf_tally){ 0 };
	}
	struct rf_trace_summary wanted = *part;
	wanted.fields &= trace->wanted;
	wanted.opaque_calls = wanted.fields & RF_WITH(CALL) ? part->opaque_calls : 0;
	wanted.opaque_refusals = wanted.opaque_calls && wanted.fields & RF_WITH(LOGGED) ? part->opaque_refusals : 0;
	rf_summary_merge(&trace->summary, &wanted);
	if (!trace->excerpt.absent)
		trace->excerpt.absent = g_array_new(false, true, sizeof(struct rf_absent));
	trace->exchange.run = refuse_pass;
}

void rf_trace_note_absent(rf_trace *trace, uint32_t caller, struct rf_absent absent)
{
	g_array_set_size(trace->excerpt.absent, MAX(trace->excerpt.absent->len, caller + 1));
	g_array_index(trace->excerpt.absent, struct rf_absent, caller) = absent;
}

struct rf_absent rf_trace_absent(const rf_trace *trace, uint32_t caller)
{
	const GArray *absent = trace->excerpt.absent;
	return absent && caller < absent->len ? g_array_index(absent, struct rf_absent, caller)
					      : (struct rf_absent){ 0 };
}

bool rf_trace_append_counted(rf_trace *trace, const struct rf_block *block, struct rf_origin origin)
{
	struct rf_block kept = rf_block_nonempty_columns(block, trace->wanted);
	rf_segments_add(&trace->segments, &kept, origin);
	return rf_spill_check(trace->segments.spill, NULL);
}

void rf_trace_seal_excerpt(rf_trace *trace)
{
	int64_t *requests = g_new(int64_t, trace->summary.caller_count);
	for (uint32_t caller = 0; caller < trace->summary.caller_count; caller++)
		requests[caller] = trace->segments.caller_rows[caller] + rf_trace_absent(trace, caller).requests;
	trace->summary.caller_requests = trace->excerpt.caller_requests = requests;
}

bool rf_trace_run_for(rf_trace *trace, const struct rf_pass *pass, const bool *callers, GError **error)
{
	bool is_held = trace->excerpt.absent && callers && !pass->partition_of;
	for (uint32_t caller = 0; is_held && caller < trace->summary.caller_count; caller++)
		is_held = !callers[caller] || rf_trace_absent(trace, caller).requests == 0;
	return is_held ? rf_trace_run_local(trace, pass, error) : rf_trace_run(trace, pass, error);
}

bool rf_trace_run_on_rows(rf_trace *trace, const struct rf_pass *pass, GError **error)
{
	return trace->excerpt.absent ? rf_trace_run_local(trace, pass, error) : rf_trace_run(trace, pass, error);
}

void rf_trace_need_all(rf_trace *trace)
{
	if (trace->excerpt.absent)
		trace->excerpt.fell_short = true;
}

bool rf_trace_fell_short(const rf_trace *trace)
{
	return trace->excerpt.fell_short;
}
