/*
 * Lets a trace be one shard of a larger trace: it holds the requests of some callers, and its passes exchange their
 * results with the processes that hold the other shards. lib/shard uses it.
 */
#pragma once

#include "trace/pass.h"

/* rf_trace_run() calls `run` in place of running the pass. It must fill the pass's accumulators for all shards. */
struct rf_exchange {
	bool (*run)(void *context, rf_trace *trace, const struct rf_pass *pass, GError **error);
	void *context;
};

/*
 * Call this after the last append and before rf_trace_seal(). `whole` is the summary of all shards: the trace takes
 * over its `per_second` and borrows its `caller_requests`. The trace's dictionary must hold the callers of all shards.
 */
void rf_trace_make_shard(rf_trace *trace, struct rf_trace_summary *whole, struct rf_exchange exchange);
/* Visits the partitions of this shard alone. */
bool rf_trace_run_local(rf_trace *trace, const struct rf_pass *pass, GError **error);
/* Merges one worker's sums, maxima and tallies into those of the pass. It may move the tallies out of `visit`. */
void rf_pass_merge(const struct rf_pass *pass, struct rf_visit *visit);
