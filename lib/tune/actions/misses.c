/* Finds the missed targets that no raise of a limit meets. Each becomes an action of its own. */
#include "tune/actions/steps.h"

static bool is_pinned(const struct rf_limit_outcome *tier_limit)
{
	return tier_limit->limit && tier_limit->tier >= 0 && tier_limit->limit->pinned;
}

/* Whether an action on a pinned limit already covers a missed target. */
static bool is_due_to_pinned_limit(const rf_analysis *analysis, const rf_remedies *remedies,
				   const struct rf_score *score)
{
	if (score->limit || score->target != RF_TARGET_REJECTION)
		return score->limit && is_pinned(score->limit);
	int tier = rf_policy_tier_index(analysis->policy, score->tier);
	for (uint32_t caller = 0; caller < analysis->caller_count; caller++)
		if (rf_outcome_caller_tier(analysis->outcome, caller) == tier &&
		    rf_caller_misses_target(remedies->raised.card, caller) &&
		    !(rf_caller_misses_target(analysis->card, caller) &&
		      is_pinned(&analysis->outcome->limits[rf_outcome_caller(analysis->outcome, caller)->limit])))
			return false;
	return true;
}

void rf_advise_on_misses(const rf_analysis *analysis, rf_actions *actions)
{
	bool is_met = analysis->policy_given && rf_scorecard_passes(analysis->recommendation->proposal->card);
	for (guint i = 0; i < analysis->card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(analysis->card, i);
		if (!rf_score_fails(score) || !rf_also_misses(actions->remedies->raised.card, analysis->card, score) ||
		    (analysis->policy_given && is_due_to_pinned_limit(analysis, actions->remedies, score)))
			continue;
		int64_t outage_refused =
			score->tier && !score->limit ? rf_outcome_outage_refused(analysis->outcome) : 0;
		rf_actions_add(actions, (struct rf_action){ RF_ACTION_MISSED, .tier = score->tier,
							    .miss = { score, is_met, outage_refused } });
	}
}
