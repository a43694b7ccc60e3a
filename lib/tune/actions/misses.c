/* Finds the missed targets that no raise of a limit meets. Each becomes an action of its own. */
#include "tune/actions/steps.h"

#include "tune/recommend/proposal.h"

static bool is_pinned(const struct rf_limit_outcome *tier_limit)
{
	return tier_limit->limit && tier_limit->tier >= 0 && tier_limit->limit->pinned;
}

/* Whether an action on a pinned limit already covers a target that the recommended policy misses. */
static bool is_due_to_pinned_limit(const rf_analysis *analysis, const struct rf_score *score)
{
	const rf_proposal *proposal = analysis->recommendation->proposal;
	if (score->limit || score->target != RF_TARGET_REJECTION)
		return score->limit && is_pinned(score->limit);
	int tier = rf_policy_tier_index(analysis->policy, score->tier);
	const rf_outcome *today = proposal->screened_card->outcome;
	for (uint32_t caller = 0; caller < analysis->caller_count; caller++)
		if (rf_outcome_caller_tier(today, caller) == tier && rf_caller_misses_target(proposal->card, caller) &&
		    !(rf_caller_misses_target(proposal->screened_card, caller) &&
		      is_pinned(&today->limits[rf_outcome_caller(today, caller)->limit])))
			return false;
	return true;
}

static bool also_misses(const rf_scorecard *card, const struct rf_score *score)
{
	for (guint i = 0; i < card->scores->len; i++) {
		const struct rf_score *own = rf_score_at(card, i);
		if (own->target == score->target && g_strcmp0(own->tier, score->tier) == 0 && rf_score_fails(own))
			return true;
	}
	return false;
}

void rf_advise_on_misses(const rf_analysis *analysis, rf_actions *actions)
{
	const rf_scorecard *recommended = analysis->recommendation->proposal->card;
	bool is_met = analysis->policy_given && rf_scorecard_passes(recommended);
	for (guint i = 0; i < analysis->card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(analysis->card, i);
		bool is_about_raises = score->target != RF_TARGET_UNREADABLE && !rf_target_wants_tighter(score->target);
		if (!rf_score_fails(score) || (is_about_raises && !also_misses(recommended, score)) ||
		    (analysis->policy_given && is_due_to_pinned_limit(analysis, score)))
			continue;
		int64_t outage_refused =
			score->tier && !score->limit ? rf_outcome_outage_refused(analysis->outcome) : 0;
		rf_actions_add(actions, (struct rf_action){ RF_ACTION_MISSED, .tier = score->tier,
							    .miss = { score, is_met, outage_refused } });
	}
}
