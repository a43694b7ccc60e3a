/* The merging process's work. Parts may come in any order, and more than once; a missing one is an error. */
#pragma once

#include "shard/step.h"

/* Sets the job's census; or, if files of different pieces begin alike, has them read again, together. */
bool rf_merge_metadata(rf_job *job, const char *const *parts, const rf_log_settings *settings, GError **error);
/* Fills the pass, and adds its result to the job. */
bool rf_merge_partials(rf_job *job, const char *const *parts, const rf_trace *trace, const struct rf_pass *pass,
		       GError **error);
/* If a partition's callers lie on different shards, it gives them one leader, and starts the job over. */
bool rf_place_partitions(rf_job *job, rf_trace *trace, const uint32_t *partition_of, GError **error);
