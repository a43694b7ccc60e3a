/*
 * A job is the state of a command that runs over shards, each of which holds the requests of some callers. Every
 * process gets the whole job as a file, and only `shard-merge` changes it.
 */
#pragma once

#include "base/error.h"

#include <stdio.h>

#define RF_MOST_SHARDS 100000

typedef struct rf_job {
	/* The spec: what to run, and how to split it. A piece is the files that one process reads. */
	char **command; /* its name, then its arguments */
	GHashTable *policies; /* each policy's self-contained text, by the path that the command names */
	uint32_t shard_count, piece_count;
	GHashTable *leaders; /* by caller, another caller whose shard it must share; most have none */
	GPtrArray *together; /* lists of files that one piece must read, since they may hold the same requests */

	GVariant *metadata; /* the input's metadata (shard/metadata.h); NULL until the logs are read */
	GPtrArray *results; /* the merged results of the passes so far, as GVariants */
} rf_job;

rf_job *rf_job_new(const char *const *command);
rf_job *rf_job_load(const char *path, GError **error);
void rf_job_write(const rf_job *job, FILE *stream);
void rf_job_free(rf_job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_job, rf_job_free)

/*
 * Fingerprints tie a message to its job. Blocks and metadata carry that of the spec. A pass's partial results carry
 * that of the whole job, which changes with each pass.
 */
uint64_t rf_job_spec_fingerprint(const rf_job *job);
uint64_t rf_job_fingerprint(const rf_job *job);

const char *rf_job_leader(const rf_job *job, const char *caller);
uint32_t rf_job_shard_of(const rf_job *job, const char *caller);
/* Forgets the metadata and the results, so that the logs are read again. */
void rf_job_start_over(rf_job *job);
