/*
 * One process's step in a run over shards, each of which holds the requests of some callers. Each process runs the
 * user's own command from its start. Passes that the job has results for are filled in from those. At the first work
 * that is not done yet, the process does its part, and stops the command with RF_ERROR_PAUSED. So no analysis knows of
 * shards, and each gives the same result as on one machine.
 */
#pragma once

#include "policy/policy.h"
#include "shard/split.h"

enum rf_step_role {
	RF_STEP_READ, /* splits logs into blocks by shard */
	RF_STEP_RUN, /* runs the next pass on one shard's blocks */
	RF_STEP_MERGE, /* merges metadata or partial results into the job; after the last pass, answers */
};

struct rf_listed_input {
	int64_t size_bytes;
	char name[];
};

typedef struct rf_step {
	enum rf_step_role role;
	rf_job *job;
	struct rf_input_piece piece; /* for RF_STEP_READ */
	uint32_t shard; /* for RF_STEP_RUN */
	/* The files of the shard's blocks, or of the parts to merge. It ends in NULL, and is NULL if there are none. */
	const char *const *parts;
	FILE *output; /* for frames, or a partial result */

	GPtrArray *inputs; /* struct rf_listed_input; set if a merge has paused for the logs to be read */

	rf_input_metadata *metadata;
	const struct rf_input_request *request;
	size_t passes_done;
} rf_step;

void rf_step_clear(rf_step *step);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_step, rf_step_clear)

/* These replace rf_input_open() and rf_policy_load(). Only the merging process reads a policy's file. */
rf_input *rf_step_open(rf_step *step, const struct rf_input_request *request, GError **error);
rf_policy *rf_step_policy(rf_step *step, const char *path, GError **error);
/* Fails if no shard could enforce the policy by itself. */
bool rf_step_check_shardable(const rf_policy *policy, GError **error);
