/*
 * One process's step in a run over shards. Each process runs the user's own command, from its start. The passes that
 * the job has results for are filled in from those; at the first new thing, the process does its part, and stops
 * the command with RF_ERROR_PAUSED. So no analysis knows of shards, and all give what they give on one machine.
 */
#pragma once

#include "policy/policy.h"
#include "shard/split.h"

enum rf_step_role {
	RF_STEP_READ, /* logs to blocks by shard */
	RF_STEP_RUN, /* a shard's blocks to its partial result of the next pass */
	RF_STEP_MERGE, /* censuses or partial results into the job; once no pass is left, the answer */
};

struct rf_listed_input {
	int64_t size_bytes;
	char name[];
};

typedef struct rf_step {
	enum rf_step_role role;
	rf_job *job;
	struct rf_input_piece piece; /* to read */
	uint32_t shard; /* to run */
	const char *const *parts; /* files: the shard's blocks, or what there is to merge; ends in NULL, and is NULL if
				     there is nothing */
	FILE *output; /* for frames, or a partial result */

	GPtrArray *inputs; /* struct rf_listed_input: once a merge has paused, set if the logs must be read next */

	rf_input_metadata *metadata;
	const struct rf_input_request *request;
	size_t passes_done;
} rf_step;

void rf_step_clear(rf_step *step);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_step, rf_step_clear)

/* They stand in for rf_input_open() and rf_policy_load(). Only the merging process reads a policy's file. */
rf_input *rf_step_open(rf_step *step, const struct rf_input_request *request, GError **error);
rf_policy *rf_step_policy(rf_step *step, const char *path, GError **error);
/* Fails if no shard could enforce the policy by itself. */
bool rf_step_check_splits(const rf_policy *policy, GError **error);
