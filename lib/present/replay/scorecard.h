/* A scorecard in words and as part of a result tree. */
#pragma once

#include "replay/engine/scorecard.h"
#include "result/tree.h"

/* The target's key in a policy. The two capacities share one. */
const char *rf_target_key(enum rf_target target);
/* A sentence with the counts behind the score's value, or with the remedy. It lives as long as `owner`. */
const char *rf_score_words(rf_node *owner, const struct rf_score *score, const rf_policy *policy,
			   const rf_input *input);

static inline const char *rf_card_score_words(rf_node *owner, const rf_scorecard *card, const struct rf_score *score)
{
	return rf_score_words(owner, score, card->outcome->policy, card->outcome->input);
}

/* Both borrow the card: rf_keep() it in the tree. This adds the table `targets`, and returns it. */
rf_node *rf_describe_targets(const rf_scorecard *card, rf_node *parent, const char *label);
/*
 * `failures` and `tolerated` (the callers that `may_fail` covers) for scripts, and a bullet for each miss for
 * people. Needs RF_MEASURE_CALLERS.
 */
void rf_describe_misses(const rf_scorecard *card, rf_node *parent);

/* A row of `failures`: a caller that misses `rejection`, or a miss of another target. */
struct rf_failure {
	const char *target, *tier, *caller, *limit;
	struct rf_value value, bound;
	int64_t window_begin_us, window_requests, window_refused;
};

struct rf_failure rf_caller_failure(const rf_outcome *outcome, uint32_t caller, const struct rf_caller_outcome *counts);
struct rf_failure rf_score_failure(const struct rf_score *score);
/* An empty array of struct rf_failure, which lives as long as `owner`. */
GArray *rf_failures_new(rf_node *owner);
/* Adds such an array as a table for scripts. */
void rf_describe_failures(rf_node *parent, const char *key, const GArray *failures);

/* "on 2024-05-13", "in the 1h from 2024-05-13 17:00:00" and "over the whole log". */
struct rf_words rf_worst_window_words(const rf_outcome *outcome, const struct rf_caller_outcome *caller);
/* A score's bound: 5%, 30 s, 200. */
struct rf_words rf_bound_words(struct rf_value bound);
/* When a budget that lasts so long is used up: "on day 9 of 30", "after 4 h 37 min". */
struct rf_words rf_run_out_words(int64_t lasts_us, int64_t period_us);
