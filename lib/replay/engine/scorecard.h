/*
 * An outcome, judged against the targets of its policy.
 *
 *	candidate.measures |= rf_target_measures(&policy->targets);
 *	... replay ...
 *	g_autoptr(rf_scorecard) card = rf_scorecard_new(outcome);
 *	if (!rf_scorecard_passes(card))
 *		...
 */
#pragma once

#include "replay/engine/replay.h"
#include "result/tree.h"

enum rf_grade {
	RF_GRADE_MET,
	RF_GRADE_MISSED,
	RF_GRADE_UNMEASURED, /* the log or the scenario cannot tell, so it does not pass */
	RF_GRADE_IDLE, /* there was nothing to judge, as in a tier with no traffic */
	RF_GRADES,
};

/* One target, for one tier and limit where it has them. */
struct rf_score {
	const char *target; /* its key in the policy */
	const char *tier; /* NULL for a target of the whole traffic */
	const struct rf_limit_outcome *limit; /* for utilization; else NULL */
	struct rf_value value, bound;
	bool is_floor; /* the value must be at least the bound, and not at most */
	bool is_tolerated; /* it is met only because `may_fail` covers those that fail */
	enum rf_grade grade;
	char *detail; /* a sentence with the counts behind the value, or with the remedy */
};

/* It borrows the outcome. */
typedef struct rf_scorecard {
	const rf_outcome *outcome;
	GArray *scores; /* struct rf_score */
	int64_t graded[RF_GRADES]; /* how many scores got each grade */
	bool tolerates_failing; /* `may_fail` covers every caller that fails */
} rf_scorecard;

/* What a replay must measure for these targets. Without RF_MEASURE_CALLERS the grades hold, but name no caller. */
unsigned rf_target_measures(const struct rf_targets *targets);
/* How many may fail, of so many callers that are not excused. `may_fail` counts over all tiers together. */
int64_t rf_callers_that_may_fail(const struct rf_targets *targets, int64_t callers);

rf_scorecard *rf_scorecard_new(const rf_outcome *outcome);
void rf_scorecard_free(rf_scorecard *card);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_scorecard, rf_scorecard_free)

static inline const struct rf_score *rf_score_at(const rf_scorecard *card, size_t index)
{
	return &g_array_index(card->scores, struct rf_score, index);
}

static inline bool rf_score_fails(const struct rf_score *score)
{
	return score->grade == RF_GRADE_MISSED || score->grade == RF_GRADE_UNMEASURED;
}

static inline bool rf_scorecard_passes(const rf_scorecard *card)
{
	return !card->graded[RF_GRADE_MISSED] && !card->graded[RF_GRADE_UNMEASURED];
}

/* Both borrow the card: rf_keep() it in the tree. This adds the table `targets`, and returns it. */
rf_node *rf_describe_targets(const rf_scorecard *card, rf_node *parent, const char *label);
/*
 * `failures` and `tolerated` (the callers that `may_fail` covers) for scripts, and a bullet for each miss for
 * people. Needs RF_MEASURE_CALLERS.
 */
void rf_describe_misses(const rf_scorecard *card, rf_node *parent);

/* "on 2024-05-13", "in the 1h from 2024-05-13 17:00:00" and "over the whole log". */
struct rf_words rf_worst_window_words(const rf_outcome *outcome, const struct rf_caller_outcome *caller);
/* A tier's counts without its excused callers. */
struct rf_counts rf_judged_counts(const struct rf_tier_outcome *tier);
/* The share that the rejection target judges: refused against max(requests, min_requests). */
struct rf_share rf_judged_share(const rf_outcome *outcome, const struct rf_caller_outcome *caller);
