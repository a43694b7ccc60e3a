/* All that a run over shards has settled so far. Every process gets it whole, and only the merging one changes it. */
#pragma once

#include "base/error.h"

#include <stdio.h>

#define RF_MOST_SHARDS 100000

typedef struct rf_job {
	/* The plan. */
	char **command; /* its name, then its arguments */
	GHashTable *policies; /* by the path that the command names, as text that needs no other file */
	uint32_t shard_count, piece_count;
	GHashTable *leaders; /* by caller, the one whose shard it follows; most callers have none */
	GPtrArray *together; /* lists of files that one piece must read, since they may hold the same requests */

	GVariant *metadata; /* NULL until the logs are read */
	GPtrArray *results; /* of the passes so far, as partials */
} rf_job;

rf_job *rf_job_new(const char *const *command);
rf_job *rf_job_load(const char *path, GError **error);
void rf_job_write(const rf_job *job, FILE *stream);
void rf_job_free(rf_job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_job, rf_job_free)

/* Of the plan, for blocks and censuses; and of everything, for the partials of the next pass. */
uint64_t rf_job_spec_fingerprint(const rf_job *job);
uint64_t rf_job_fingerprint(const rf_job *job);

const char *rf_job_leader(const rf_job *job, const char *caller);
uint32_t rf_job_shard_of(const rf_job *job, const char *caller);
/* Forgets the census and the results, so that the logs are read anew. */
void rf_job_start_over(rf_job *job);
