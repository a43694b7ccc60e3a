/*
 * The input's metadata is all that is known of the logs besides their requests: the sources, the names and the counts.
 * It describes one piece of the input (the files that one process reads), or all pieces merged. The help and the
 * messages call it a census.
 */
#pragma once

#include "input/details.h"
#include "shard/job.h"

#define RF_INPUT_METADATA_TYPE "(aayaayaayax(xxxtbayxx)a(xx)a(xx)a(ayayxxx)(axaxxx))"

typedef struct rf_input_metadata {
	GPtrArray *files; /* the names of the piece's files */
	GPtrArray *sources; /* struct rf_source */
	rf_names *names[RF_FIELD_COUNT];
	GArray *caller_requests; /* int64, by caller */
	struct rf_trace_summary summary; /* without the callers */
	rf_shared_identities *shared_identities;
	GArray *undecided; /* struct rf_undecided */
	struct rf_choice_counts choice_counts;
	struct rf_filter_counts filter_counts;
	struct rf_span read; /* as in struct rf_choice */
} rf_input_metadata;

rf_input_metadata *rf_input_metadata_new(void);
void rf_input_metadata_free(rf_input_metadata *metadata);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_input_metadata, rf_input_metadata_free)

/* Returns a floating GVariant of RF_INPUT_METADATA_TYPE. */
GVariant *rf_input_metadata_variant(const rf_input_metadata *metadata, const rf_log_settings *settings);
/* Merges the variant `other` into `metadata`. New names get their ids in the variant's order. */
bool rf_input_metadata_add(rf_input_metadata *metadata, GVariant *other, GError **error);
