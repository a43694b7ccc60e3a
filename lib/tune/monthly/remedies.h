/* Two ways to mend a given policy that misses its targets. Each is replayed, so that the report can vouch for it. */
#pragma once

#include "tune/monthly/analysis.h"

/* So many failing callers on a tier, or one in a hundred if that is more, are exceptions and not a sign of its limit.
 */
#define RF_FEW_CALLERS 3

/* Where there was nothing to try, it is the study's own outcome and card. */
struct rf_remedy {
	const rf_outcome *outcome;
	const rf_scorecard *card;
	rf_scorecard *own_card;
};

typedef struct rf_remedies {
	/* The limits that are to blame, raised to the recommended numbers. No number is lowered. */
	struct rf_remedy raised;
	rf_policy *policy;
	GHashTable *raised_rules; /* from a limit of the study's policy to its struct rf_rule in `policy` */

	/* The few callers that fail on a tier, each moved to the nearest higher one on which it does not. */
	struct rf_remedy moved;
	uint16_t *tier_of;
} rf_remedies;

rf_remedies *rf_remedies_new(const rf_analysis *analysis, GError **error);
void rf_remedies_free(rf_remedies *remedies);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_remedies, rf_remedies_free)

/* Whether a caller fails, and so makes a target miss. */
bool rf_caller_misses_target(const rf_scorecard *card, uint32_t caller);
/* Whether a card misses the target that a score of another card is about. */
bool rf_also_misses(const rf_scorecard *card, const rf_scorecard *other, const struct rf_score *score);
/* A missed target for lost requests or for the time to recover, on the tier of a limit that refused; else NULL. */
const struct rf_score *rf_missed_after_refusals(const rf_scorecard *card, size_t row);
/* `advised`, but with any number of `old` that is higher. False if that is no more than `old`. */
bool rf_raise_rule(const struct rf_rule *old, const struct rf_rule *recommended, struct rf_rule *raised);
