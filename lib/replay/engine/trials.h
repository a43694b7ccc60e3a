/*
 * Trials: replays of one partition, each with a small change to the candidate. They run inside a pass, so a search can
 * choose each trial from the last one's result, and it replays only the callers that really share a counter.
 *
 *	static void visit(const struct rf_visit *visit, rf_cursor *cursor)
 *	{
 *		rf_trial_run(visit->scratch, cursor, &(struct rf_trial){ 0 }, see, context);
 *	}
 *	rf_trials_pass(trials, (struct rf_pass){ .visit = visit }, error);
 */
#pragma once

#include "replay/engine/replay.h"
#include "replay/setup/compiled_policy.h"

typedef struct rf_trials rf_trials;
typedef struct rf_trial_runner rf_trial_runner;

/* Zeroed, it is the candidate as it stands. */
struct rf_trial {
	/* Each of `replaced` has the numbers of the same entry of `resized`, for all callers. */
	const rf_limit *const *replaced;
	rf_limit *const *resized;
	size_t resized_count;

	uint32_t caller; /* of the next two members */
	const int *tier; /* it is on this tier throughout, without its override */
	const struct rf_rule *pace; /* its client also waits for this bucket, in place of any that it has */

	/* Only these arrivals are replayed, from unused budgets. To stop a trial, its watcher may move the end back. */
	const struct rf_span *offered;
};

/* It borrows the candidate's policy. `callers`, by caller, are those of interest; NULL is everyone. */
rf_trials *rf_trials_new(rf_caller_facts *facts, const struct rf_candidate *candidate, const bool *callers,
			 GError **error);
void rf_trials_free(rf_trials *trials);

const rf_compiled_policy *rf_trials_policy(const rf_trials *trials);
bool rf_trials_want(const rf_trials *trials, uint32_t caller);

/* Visits the partitions of the callers of interest. It sets the pass's partitions, and its scratch to a runner. */
bool rf_trials_pass(const rf_trials *trials, struct rf_pass pass, GError **error);

bool rf_trial_has_providers(const rf_trial_runner *runner);

typedef void rf_decision_fn(void *context, const struct rf_decision *decision);

/* Shows `see` the decisions and the ends. False, with no replay, if a limiter cannot take the numbers. */
bool rf_trial_run(rf_trial_runner *runner, rf_cursor *cursor, const struct rf_trial *trial, rf_decision_fn *see,
		  void *context);
