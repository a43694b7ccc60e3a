/*
 * Two ways to mend a given policy that misses its targets: raising limits, and moving callers to higher tiers. Each is
 * replayed, so that the report can say what it would achieve.
 */
#pragma once

#include "tune/monthly/analysis.h"

/*
 * Up to this many failing callers on a tier, or one in a hundred if that is more, are exceptions that can be moved.
 * It is also the most callers that the actions name for one reason.
 */
#define RF_FEW_CALLERS 3

/* The replay of one remedy. If there was nothing to try, it has the analysis's own outcome and scorecard. */
struct rf_remedy {
	const rf_outcome *outcome;
	const rf_scorecard *card;
	rf_scorecard *own_card;
};

typedef struct rf_remedies {
	/* The limits that cause a miss are raised to the recommended numbers. No number is lowered. */
	struct rf_remedy raised;
	rf_policy *policy;
	GHashTable *raised_rules; /* from a limit of the analysed policy to its struct rf_rule in `policy` */

	/* The few callers that fail on a tier are each moved to the nearest higher one on which they pass. */
	struct rf_remedy moved;
	uint16_t *tier_of;
} rf_remedies;

rf_remedies *rf_remedies_new(const rf_analysis *analysis, GError **error);
void rf_remedies_free(rf_remedies *remedies);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_remedies, rf_remedies_free)

/* Whether a caller fails, and so makes a target miss. */
bool rf_caller_misses_target(const rf_scorecard *card, uint32_t caller);
/* Whether `card` misses the same target as `score`, which belongs to the scorecard `other`. */
bool rf_also_misses(const rf_scorecard *card, const rf_scorecard *other, const struct rf_score *score);
/*
 * If the limit in a row of the outcome refused anything, returns its tier's missed target for lost requests or for the
 * time to recover. Returns NULL if there is none.
 */
const struct rf_score *rf_missed_after_refusals(const rf_scorecard *card, size_t row);
/* Sets `raised` to `recommended`, keeping any higher number of `old`. Returns false if that raises nothing. */
bool rf_raise_rule(const struct rf_rule *old, const struct rf_rule *recommended, struct rf_rule *raised);
