/*
 * Finds the action, if any, on each limit of a given policy: raise it, unpin it, lower it, or note that no request
 * came near it.
 */
#include "tune/actions/steps.h"

/* A limit is not lowered below the need of any of this many recent months. */
#define REMEMBERED_MONTHS 12

/* One limit, and what is known of it so far. */
struct examined_limit {
	const rf_analysis *analysis;
	const rf_proposal *proposal;
	const rf_limit *limit;
	const rf_fit *fit; /* NULL if the limit is pinned */
	struct rf_limit_use use;
	bool has_callers;
	int64_t still_failing; /* under the recommended policy */
	const struct rf_score *missed_utilization, *missed_after_refusals;
};

static void add_failing_callers(struct examined_limit *examined, size_t row)
{
	const rf_analysis *analysis = examined->analysis;
	const rf_scorecard *card = examined->proposal->screened_card;
	const uint32_t *busiest = rf_trace_busiest_first(analysis->input->trace);
	for (uint32_t rank = 0; rank < analysis->caller_count; rank++) {
		uint32_t caller = busiest[rank];
		const struct rf_caller_outcome *counts = rf_outcome_caller(card->outcome, caller);
		if (counts->limit != row || !rf_caller_misses_target(card, caller))
			continue;
		if (!examined->use.failing++)
			examined->use.busiest_failing = rf_analysis_caller(analysis, caller);
		examined->use.failing_windows += counts->failing_windows;
		examined->still_failing += rf_caller_fails(examined->proposal->outcome, caller);
	}
}

static void add_misses(struct examined_limit *examined, size_t row)
{
	const rf_scorecard *card = examined->proposal->screened_card;
	const struct rf_limit_outcome *tier_limit = &card->outcome->limits[row];
	for (guint i = 0; i < card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(card, i);
		if (score->grade != RF_GRADE_MISSED)
			continue;
		if (score->limit == tier_limit && score->target == RF_TARGET_UTILIZATION_P95)
			examined->missed_utilization = score;
		if (score->limit == tier_limit && score->shortfall && !examined->missed_after_refusals)
			examined->missed_after_refusals = score;
		if ((score->target == RF_TARGET_LOST || score->target == RF_TARGET_RECOVERY_P95) &&
		    tier_limit->counts->refused && rf_score_is_due_to_limits(card->outcome, score) &&
		    !examined->missed_after_refusals &&
		    g_str_equal(score->tier, examined->analysis->tiers[tier_limit->tier].name))
			examined->missed_after_refusals = score;
	}
}

/* Adds what the limit did on one tier, which is the same row of the outcome's limits and of the screened one's. */
static void add_row(struct examined_limit *examined, size_t row)
{
	const rf_analysis *analysis = examined->analysis;
	const struct rf_limit_outcome *tier_limit = &analysis->outcome->limits[row];
	struct rf_limit_use *use = &examined->use;
	use->requests += tier_limit->counts->requests;
	use->refused += tier_limit->counts->refused;
	use->delayed += tier_limit->counts->delayed;
	use->peak_bp = MAX(use->peak_bp, rf_peak_utilization(tier_limit->counts));
	use->is_main |= analysis->tiers[tier_limit->tier].limit == examined->limit;
	examined->has_callers |= analysis->tiers[tier_limit->tier].requests > 0;
	if (tier_limit->counts->refused)
		add_failing_callers(examined, row);
	add_misses(examined, row);
}

static struct examined_limit examine(const rf_analysis *analysis, const rf_limit *limit)
{
	struct examined_limit examined = { analysis, analysis->recommendation->proposal, limit,
					   rf_analysis_fit(analysis, limit) };
	for (size_t row = 0; row < analysis->outcome->limit_count; row++)
		if (analysis->outcome->limits[row].limit == limit && analysis->outcome->limits[row].tier >= 0)
			add_row(&examined, row);
	struct rf_limit_use *use = &examined.use;
	if (use->failing) {
		use->problem = RF_PROBLEM_FAILING_CALLERS;
	} else if (examined.missed_after_refusals) {
		use->problem = RF_PROBLEM_AFTER_REFUSALS;
		use->missed = examined.missed_after_refusals;
	} else if (examined.missed_utilization) {
		use->problem = RF_PROBLEM_UTILIZATION;
		use->missed = examined.missed_utilization;
	}
	return examined;
}

static struct rf_raise judge_raise(const struct examined_limit *examined)
{
	struct rf_raise raise = { .is_alone = examined->analysis->recommendation->findings.raised_limits == 1 &&
					      !examined->proposal->exceptions->len,
				  .still_failing = examined->still_failing,
				  .is_for_tier_below = examined->fit->lifted_to_tier_below };
	if (raise.still_failing)
		raise.effect = RF_RAISE_STILL_FAILING;
	else if (rf_scorecard_passes(examined->proposal->card))
		raise.effect = RF_RAISE_MEETS_TARGETS;
	else
		raise.effect = examined->use.failing ? RF_RAISE_NONE_FAILING : RF_RAISE_UNPROVEN;
	return raise;
}

bool rf_raises_only_move_loss(const rf_analysis *analysis)
{
	const rf_proposal *proposal = analysis->recommendation->proposal;
	const rf_outcome *today = analysis->outcome, *raised = proposal->outcome;
	int64_t moved = rf_lost_beyond_limits(raised) - rf_lost_beyond_limits(today);
	return moved > 0 && moved > today->total.lost - raised->total.lost && !rf_scorecard_passes(proposal->card);
}

/* Whether the refit cuts the limit, and not below what a recent month needed. */
static bool has_headroom(const struct examined_limit *examined, const rf_history *history)
{
	const rf_analysis *analysis = examined->analysis;
	if (!examined->fit || examined->fit->change != RF_CHANGE_CUT)
		return false;
	const struct rf_rule *new = &examined->fit->limit->rule;
	const GPtrArray *months = history->months;
	for (guint tier = 0; tier < analysis->policy->tiers->len; tier++) {
		for (guint i = months->len - MIN(months->len, REMEMBERED_MONTHS);
		     analysis->tiers[tier].limit == examined->limit && i < months->len; i++) {
			const struct rf_month_tier *past = rf_month_tier(months->pdata[i], analysis->tiers[tier].name);
			if (past && past->need > rf_rule_allowance(new, RF_MINUTE_US))
				return false;
		}
	}
	return true;
}

static int64_t count_backtest_failing(const rf_analysis *analysis, const rf_limit *limit)
{
	const GArray *failures =
		analysis->recommendation->backtest ? analysis->recommendation->backtest->failures : NULL;
	int64_t failing = 0;
	for (guint i = 0; failures && i < failures->len; i++) {
		uint32_t caller = g_array_index(failures, struct rf_backtest_failure, i).caller;
		failing += analysis->tiers[analysis->outcome->tier_of[caller]].limit == limit;
	}
	return failing;
}

/* `action` arrives with its subject and evidence filled in. */
static void advise_on_passing_limit(const struct examined_limit *examined, const rf_history *history,
				    struct rf_action action, rf_actions *actions)
{
	const struct rf_limit_use *use = &examined->use;
	if (has_headroom(examined, history)) {
		action.kind = RF_ACTION_HEADROOM;
		action.new_rule = &examined->fit->limit->rule;
		action.backtest_failing = count_backtest_failing(examined->analysis, examined->limit);
	} else if (!use->refused && !use->delayed && use->peak_bp < RF_NEAR_LIMIT_BP &&
		   !(use->is_main && examined->fit)) {
		action.kind = RF_ACTION_NEVER_BOUND;
	} else {
		return;
	}
	action.weight = use->requests;
	rf_actions_add(actions, action);
}

/* `tier` is where the limit is written. It is NULL for the policy's own limits, and if there is only one tier. */
static void advise_on_limit(const rf_analysis *analysis, const rf_history *history, const rf_limit *limit,
			    const char *tier, rf_actions *actions)
{
	struct examined_limit examined = examine(analysis, limit);
	struct rf_action action = { .weight = examined.use.failing, .tier = tier, .limit = limit, .use = examined.use };
	if (examined.fit && examined.fit->change == RF_CHANGE_RAISED) {
		action.kind = RF_ACTION_RAISE;
		action.new_rule = &examined.fit->limit->rule;
		action.raise = judge_raise(&examined);
		if (!rf_raises_only_move_loss(analysis))
			rf_actions_add(actions, action);
	} else if (examined.use.problem != RF_PROBLEM_NONE && limit->pinned) {
		action.kind = RF_ACTION_PINNED;
		rf_actions_add(actions, action);
	} else if (examined.use.problem == RF_PROBLEM_NONE && examined.has_callers) {
		advise_on_passing_limit(&examined, history, action, actions);
	}
}

void rf_advise_on_limits(const rf_analysis *analysis, const rf_history *history, rf_actions *actions)
{
	const rf_policy *policy = analysis->policy;
	for (guint i = 0; i < policy->limits->len; i++)
		advise_on_limit(analysis, history, policy->limits->pdata[i], NULL, actions);
	for (guint rank = 0; rank < policy->tiers->len; rank++) {
		const rf_tier *tier = rf_tier_at(policy, analysis->recommendation->proposal->tier_order[rank]);
		for (guint i = 0; i < tier->limits->len; i++)
			advise_on_limit(analysis, history, tier->limits->pdata[i],
					policy->tiers->len > 1 ? tier->name : NULL, actions);
	}
}
