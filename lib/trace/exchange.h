/* A trace that is one shard of a larger one. */
#pragma once

#include "trace/pass.h"

/* Stands in for rf_trace_run(): it fills the pass's accumulators with those of all shards. */
struct rf_exchange {
	bool (*run)(void *context, rf_trace *trace, const struct rf_pass *pass, GError **error);
	void *context;
};

/*
 * Comes between the last append and the seal. The trace takes over `whole`'s tally and borrows its counts by caller;
 * its dictionary of callers holds those of all shards.
 */
void rf_trace_make_shard(rf_trace *trace, struct rf_trace_summary *whole, struct rf_exchange exchange);
/* Visits the partitions of this shard alone. */
bool rf_trace_run_local(rf_trace *trace, const struct rf_pass *pass, GError **error);
/* Adds the sums, maxima and tallies of one visit to those of the pass. It may take the tallies over. */
void rf_pass_merge(const struct rf_pass *pass, struct rf_visit *visit);
