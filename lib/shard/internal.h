/* What the files of lib/shard share. */
#pragma once

#include "log/format/settings.h"
#include "shard/job.h"
#include "trace/exchange.h"

/* Adds them as keys. The trace keeps RF_DUPLICATE_FIELDS, and names its sources. */
void rf_sample_requests(const rf_trace *trace, struct rf_tally *samples);

/* In a sample's sum. One of a mesh is a minute, and joins the pieces that have it only if they have both sides. */
enum rf_sample_kind { RF_SAMPLE_INBOUND = 1, RF_SAMPLE_OUTBOUND = 2, RF_SAMPLE_LINES = 3 };

/* The callers whose entry is not all zeros, their entries, the sums, the maxima and the tallies. */
#define RF_PARTIAL_TYPE "(auayaxaxaa(xx))"

/* Floating. */
GVariant *rf_partial_of(const struct rf_pass *pass, uint32_t caller_count);
bool rf_partial_add(const struct rf_pass *pass, uint32_t caller_count, GVariant *partial, GError **error);

/* The shard's number, and its result. */
#define RF_SHARD_PARTIAL_TYPE "(u" RF_PARTIAL_TYPE ")"

/* Sets the job's census; or, if files of different pieces begin alike, has them read again, together. */
bool rf_merge_metadata(rf_job *job, const char *const *parts, const rf_log_settings *settings, GError **error);
/* Fills the pass, and adds its result to the job. */
bool rf_merge_partials(rf_job *job, const char *const *parts, const rf_trace *trace, const struct rf_pass *pass,
		       GError **error);
/* If a partition's callers lie on different shards, it gives them one leader, and starts the job over. */
bool rf_place_partitions(rf_job *job, rf_trace *trace, const uint32_t *partition_of, GError **error);
