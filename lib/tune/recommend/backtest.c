/*
 * Tests the procedure on days that it has not seen: makes a proposal from the first 70% of the days with traffic, and
 * replays the remaining days under it.
 */
#include "tune/recommend/proposal.h"

#include <math.h>

#define FIT_PERCENT 70

static void count_caller(struct rf_counts *counts, const struct rf_caller_outcome *caller)
{
	counts->callers++;
	counts->requests += caller->requests;
	counts->refused += caller->refused;
	counts->refused_requests += caller->refused_requests;
	counts->callers_refused += caller->refused > 0;
	counts->callers_failing += caller->failing_windows > 0;
}

static void count_later_days(rf_backtest *backtest, const rf_outcome *later, const bool *known, int64_t horizon_us)
{
	g_autofree int64_t *callers = g_new0(int64_t, later->policy->tiers->len);
	for (uint32_t caller = 0; caller < rf_trace_summary(later->input->trace)->caller_count; caller++) {
		const struct rf_caller_outcome *counts = rf_outcome_caller(later, caller);
		if (!counts->requests || later->excused[caller])
			continue;
		count_caller(known[caller] ? &backtest->known : &backtest->newcomers, counts);
		count_caller(&backtest->all, counts);
		callers[later->tier_of[caller]]++;
	}
	double total = 0;
	for (guint tier = 0; tier < later->policy->tiers->len; tier++) {
		int64_t allowance = rf_tier_allowance(later->policy, (int)tier, horizon_us);
		if (callers[tier])
			total += allowance == RF_ABSENT ? (double)NAN : (double)allowance * (double)callers[tier];
	}
	int64_t all = backtest->all.callers;
	backtest->mean_allowance = all ? total / (double)all : (double)NAN;
}

/* Copies the score, so that the outcome, whose callers take much memory, can be freed. */
static void add_miss(GArray *misses, struct rf_score score)
{
	score.limit = NULL;
	score.limit_label = g_strdup(score.limit_label);
	g_array_append_val(misses, score);
}

static void clear_miss(void *score)
{
	g_free((char *)((struct rf_score *)score)->limit_label);
}

static void judge_later_days(rf_backtest *backtest, const rf_scorecard *card, const bool *known)
{
	const rf_outcome *later = card->outcome;
	g_autoptr(GArray) hit = rf_outcome_worst_hit(later);
	for (guint index = 0; index < hit->len; index++) {
		uint32_t caller = g_array_index(hit, uint32_t, index);
		struct rf_backtest_failure failure = { caller, known[caller], *rf_outcome_caller(later, caller) };
		if (rf_caller_fails(later, caller))
			g_array_append_val(backtest->failures, failure);
	}
	backtest->passed = true;
	/* The later days alone are too few to set a quota's pace. */
	for (guint index = 0; index < card->scores->len; index++) {
		const struct rf_score *score = rf_score_at(card, index);
		if (score->grade != RF_GRADE_MISSED || score->target == RF_TARGET_UNREADABLE || score->shortfall)
			continue;
		backtest->passed = false;
		if (score->target != RF_TARGET_REJECTION && score->target != RF_TARGET_MAY_FAIL)
			add_miss(backtest->other_misses, *score);
	}
}

bool rf_run_backtest(rf_recommendation *recommendation, rf_caller_facts *facts, GError **error)
{
	const GArray *day_list = recommendation->day_list;
	const struct rf_recommend_request *request = &recommendation->request;
	const int64_t *days = (const int64_t *)day_list->data;
	int64_t count = day_list->len, fit_days = count * FIT_PERCENT / 100;
	rf_backtest *backtest = recommendation->backtest = g_new(rf_backtest, 1);
	*backtest = (rf_backtest){ fit_days,	       count - fit_days, days[0],
				   days[fit_days - 1], days[fit_days],	 days[count - 1] };
	backtest->failures = g_array_new(false, false, sizeof(struct rf_backtest_failure));
	backtest->other_misses = g_array_new(false, false, sizeof(struct rf_score));
	g_array_set_clear_func(backtest->other_misses, clear_miss);
	int64_t split_us = rf_day_span(recommendation->input->zone, backtest->first_test_day).begin_us;
	rf_proposal *proposal = backtest->proposal = rf_proposal_new(
		facts, recommendation, (struct rf_span){ request->span.begin_us, split_us }, false, error);
	if (!proposal)
		return false;
	uint32_t caller_count = rf_trace_summary(recommendation->input->trace)->caller_count;
	g_autofree bool *known = g_new0(bool, caller_count);
	for (uint32_t caller = 0; caller < caller_count; caller++)
		known[caller] = rf_outcome_caller(proposal->outcome, caller)->requests > 0;
	rf_proposal_free_caller_data(proposal);
	struct rf_candidate later_days = { .name = "backtest",
					   .policy = proposal->policy,
					   .scenario = request->scenario,
					   .tier_of = proposal->tier_of,
					   .span = { split_us, request->span.end_us } };
	g_autoptr(rf_scorecard) card = rf_evaluate(facts, later_days, error);
	if (!card)
		return false;
	count_later_days(backtest, card->outcome, known, request->horizon_us);
	judge_later_days(backtest, card, known);
	return true;
}

void rf_backtest_free(rf_backtest *backtest)
{
	rf_proposal_free(backtest->proposal);
	g_array_unref(backtest->failures);
	g_array_unref(backtest->other_misses);
	g_free(backtest);
}
