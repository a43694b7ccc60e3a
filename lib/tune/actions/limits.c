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
	const rf_remedies *remedies;
	const rf_limit *limit;
	const rf_fit *fit; /* NULL if the limit is pinned */
	struct rf_limit_use use;
	bool has_callers;
	int64_t failing_if_raised;
	const struct rf_score *missed_utilization, *missed_after_refusals;
	bool needs_raise; /* moving callers and excusing suspects is not enough */
};

static void add_failing_callers(struct examined_limit *examined, size_t row)
{
	const rf_analysis *analysis = examined->analysis;
	const uint32_t *busiest = rf_trace_busiest_first(analysis->input->trace);
	for (uint32_t rank = 0; rank < analysis->caller_count; rank++) {
		uint32_t caller = busiest[rank];
		const struct rf_caller_outcome *counts = rf_outcome_caller(analysis->outcome, caller);
		if (counts->limit != row || !rf_caller_misses_target(analysis->card, caller))
			continue;
		if (!examined->use.failing++)
			examined->use.busiest_failing = rf_analysis_caller(analysis, caller);
		examined->use.failing_windows += counts->failing_windows;
		examined->failing_if_raised +=
			rf_outcome_caller(examined->remedies->raised.outcome, caller)->failing_windows > 0;
		examined->needs_raise |= !rf_is_suspect(analysis, caller) &&
					 examined->remedies->tier_of[caller] == analysis->outcome->tier_of[caller];
	}
}

/* Adds what the limit did on one tier, which is one row of the outcome's limits. */
static void add_row(struct examined_limit *examined, size_t row)
{
	const rf_analysis *analysis = examined->analysis;
	const rf_scorecard *after_moves = examined->remedies->moved.card;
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
	const struct rf_score *missed = rf_missed_after_refusals(analysis->card, row);
	if (missed) {
		examined->missed_after_refusals = missed;
		examined->needs_raise |= rf_also_misses(after_moves, analysis->card, missed);
	}
	for (guint i = 0; i < analysis->card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(analysis->card, i);
		if (score->limit != tier_limit || score->target == RF_TARGET_UTILIZATION_FLOOR ||
		    score->grade != RF_GRADE_MISSED)
			continue;
		examined->missed_utilization = score;
		examined->needs_raise |= rf_also_misses(after_moves, analysis->card, score);
	}
}

static struct examined_limit examine(const rf_analysis *analysis, const rf_remedies *remedies, const rf_limit *limit)
{
	struct examined_limit examined = { analysis, remedies, limit, rf_analysis_fit(analysis, limit) };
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

/* A caller that alone at least doubles the recommended limit; NULL if there is none. */
static const struct rf_limiting_caller *find_outlier(const rf_fit *fit)
{
	const struct rf_limiting_caller *limiting[] = { &fit->count_limiting_caller, &fit->burst_limiting_caller };
	for (size_t i = 0; i < G_N_ELEMENTS(limiting); i++)
		if (limiting[i]->has_without && rf_rule_allowance(&limiting[i]->without, RF_MINUTE_US) <=
							rf_rule_allowance(&fit->limit->rule, RF_MINUTE_US) / 2)
			return limiting[i];
	return NULL;
}

static struct rf_raise judge_raise(const struct examined_limit *examined)
{
	struct rf_raise raise = { .is_alone = g_hash_table_size(examined->remedies->raised_rules) == 1,
				  .still_failing = examined->failing_if_raised,
				  .outlier = examined->use.failing > 1 ? find_outlier(examined->fit) : NULL };
	if (raise.still_failing)
		raise.effect = RF_RAISE_STILL_FAILING;
	else if (rf_scorecard_passes(examined->remedies->raised.card))
		raise.effect = RF_RAISE_MEETS_TARGETS;
	else
		raise.effect = examined->use.failing ? RF_RAISE_NONE_FAILING : RF_RAISE_UNPROVEN;
	return raise;
}

/* Whether the limit was nearly used up and is below its recommended numbers. If so, it sets `raised`. */
static bool lacks_margin(const struct examined_limit *examined, struct rf_rule *raised)
{
	const rf_fit *fit = examined->fit;
	return fit && fit->requests && !fit->lifted_to_tier_below && !fit->lifted_to_floor &&
	       examined->use.peak_bp >= RF_NEAR_LIMIT_BP &&
	       examined->limit->rule.algorithm == fit->limit->rule.algorithm &&
	       rf_raise_rule(&examined->limit->rule, &fit->limit->rule, raised);
}

/* The allowance over the horizon, or over the longer of the two periods, so that quotas can be compared too. */
static rf_int128 allowance_of(const rf_analysis *analysis, const struct rf_rule *rule, const struct rf_rule *other)
{
	int64_t period_us = MAX(rule->rate.period_us, other->rate.period_us);
	return rf_rule_allowance(rule, MAX(analysis->recommendation->request.horizon_us, period_us));
}

/*
 * Whether two thirds of the allowance would do. A cut is not advised on one day's evidence, nor below what a recent
 * month needed.
 */
static bool has_headroom(const struct examined_limit *examined, const rf_history *history)
{
	const rf_analysis *analysis = examined->analysis;
	if (!examined->fit || !examined->fit->requests || examined->fit->unreachable ||
	    !analysis->recommendation->backtest)
		return false;
	const struct rf_rule *old = &examined->limit->rule, *new = &examined->fit->limit->rule;
	const GPtrArray *months = history->months;
	for (guint tier = 0; tier < analysis->policy->tiers->len; tier++) {
		for (guint i = months->len - MIN(months->len, REMEMBERED_MONTHS);
		     analysis->tiers[tier].limit == examined->limit && i < months->len; i++) {
			const struct rf_month_tier *past = rf_month_tier(months->pdata[i], analysis->tiers[tier].name);
			if (past && past->need > rf_rule_allowance(new, RF_MINUTE_US))
				return false;
		}
	}
	return allowance_of(analysis, new, old) * 3 <= allowance_of(analysis, old, new) * 2;
}

static int64_t count_backtest_failing(const rf_analysis *analysis, const rf_limit *limit)
{
	const GArray *failures = analysis->recommendation->backtest->failures;
	int64_t failing = 0;
	for (guint i = 0; i < failures->len; i++) {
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
	struct rf_rule raised;
	if (lacks_margin(examined, &raised)) {
		struct rf_rule *kept = g_memdup2(&raised, sizeof(raised));
		g_ptr_array_add(actions->own_rules, kept);
		action.kind = RF_ACTION_MARGIN;
		action.new_rule = kept;
	} else if (has_headroom(examined, history) && (use->is_main || use->refused)) {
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
	struct examined_limit examined = examine(analysis, actions->remedies, limit);
	struct rf_action action = { .weight = examined.use.failing,
				    .tier = tier,
				    .limit = limit,
				    .new_rule = g_hash_table_lookup(actions->remedies->raised_rules, limit),
				    .use = examined.use };
	bool is_second_choice = examined.use.failing && !examined.needs_raise;
	if (action.new_rule) {
		action.kind = is_second_choice ? RF_ACTION_OR_RAISE : RF_ACTION_RAISE;
		action.raise = judge_raise(&examined);
		rf_actions_add(actions, action);
	} else if (examined.use.problem != RF_PROBLEM_NONE && limit->pinned) {
		action.kind = is_second_choice ? RF_ACTION_OR_PINNED : RF_ACTION_PINNED;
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
