/* The private parts of lib/shard: samples of requests, partial results of passes, and the merging of what is sent. */
#pragma once

#include "log/format/settings.h"
#include "shard/job.h"
#include "trace/exchange.h"

/*
 * Adds a few hashes of a piece's requests to `samples`, as keys. Pieces that share one may hold copies of each other's
 * requests, which only a process that reads both can drop. The trace must keep RF_DUPLICATE_FIELDS, and its origins
 * must name their sources.
 */
void rf_sample_requests(const rf_trace *trace, struct rf_tally *samples);

/*
 * The bits of a sample's value in the tally. A service mesh's sample stands for a minute, and joins the pieces that
 * share it only if they have both inbound and outbound lines between them.
 */
enum rf_sample_kind { RF_SAMPLE_INBOUND = 1, RF_SAMPLE_OUTBOUND = 2, RF_SAMPLE_LINES = 3 };

/*
 * A partial result holds a pass's accumulators, for one shard or for all: the callers whose entry is not all zeros,
 * their entries, the sums, the maxima and the tallies.
 */
#define RF_PARTIAL_TYPE "(auayaxaxaa(xx))"

/* Returns a floating GVariant of RF_PARTIAL_TYPE. */
GVariant *rf_partial_of(const struct rf_pass *pass, uint32_t caller_count);
bool rf_partial_add(const struct rf_pass *pass, uint32_t caller_count, GVariant *partial, GError **error);

/* The shard's number, and its result. */
#define RF_SHARD_PARTIAL_TYPE "(u" RF_PARTIAL_TYPE ")"

/*
 * Merges the pieces' metadata, from the files `parts`, into the job. If pieces may hold the same requests, it instead
 * lists their files in the job's `together`, to be read again.
 */
bool rf_merge_metadata(rf_job *job, const char *const *parts, const rf_log_settings *settings, GError **error);
/* Merges the shards' partial results, from the files `parts`, into the pass, and adds the result to the job. */
bool rf_merge_partials(rf_job *job, const char *const *parts, const rf_trace *trace, const struct rf_pass *pass,
		       GError **error);
/* If the job does not yet keep each partition's callers on one shard, gives them one leader and starts the job over. */
bool rf_place_partitions(rf_job *job, rf_trace *trace, const uint32_t *partition_of, GError **error);
