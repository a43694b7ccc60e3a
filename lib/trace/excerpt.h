/*
 * Makes a trace an excerpt: its summary counts all requests, but it holds the rows of only some callers. Whatever needs
 * other rows fails, and the command then starts again on the whole trace.
 */
#pragma once

#include "trace/pass.h"

/* What is known of a caller's requests that have no row. They have at most one tier and one org; 0 is none. */
struct rf_absent {
	int64_t requests;
	uint32_t tier, org;
};

/*
 * Call these two before any append. The first adds requests to the summary, and may move the tally out of `part`. The
 * second says whose rows are absent.
 */
void rf_trace_count_apart(rf_trace *trace, struct rf_trace_summary *part);
void rf_trace_note_absent(rf_trace *trace, uint32_t caller, struct rf_absent absent);
/* All zeros in a trace that is no excerpt. */
struct rf_absent rf_trace_absent(const rf_trace *trace, uint32_t caller);
/* Like rf_trace_append(), for rows that were counted apart. */
bool rf_trace_append_counted(rf_trace *trace, const struct rf_block *block, struct rf_origin origin);

/*
 * Like rf_trace_run(), for a pass that passes over the partitions in which `callers`, by caller, flags nobody. NULL
 * flags all.
 */
bool rf_trace_run_for(rf_trace *trace, const struct rf_pass *pass, const bool *callers, GError **error);
/* Like rf_trace_run(), for code that makes up for the absent rows. */
bool rf_trace_run_on_rows(rf_trace *trace, const struct rf_pass *pass, GError **error);
/* Says that a result rests on every row, or on every name of a column other than the callers. */
void rf_trace_need_all(rf_trace *trace);
/* Whether the trace is an excerpt that was asked for more than it holds. No result of it may be used then. */
bool rf_trace_fell_short(const rf_trace *trace);
