/*
 * Forecasts how many callers will fail on days to come. Those that fail on exactly one day, when none has an exception,
 * are the ones that the other days would not have foretold (the Good-Turing count).
 */
#include "tune/recommend/proposal.h"

#include <math.h>

#define DRIFT 2.0 /* the less it is, the more the rate of failures may change */
#define TAIL 0.05

struct rf_forecast rf_forecast_of(int64_t failed, int64_t over_days, int64_t days)
{
	struct rf_forecast forecast = { days, 0, 0 };
	double shape = (double)failed + 0.5, mean = shape * (double)days / (double)over_days;
	double size = 1 / (1 / shape + 1 / DRIFT + 1 / (DRIFT * shape)), success = size / (size + mean);
	double chance = pow(success, size), total = chance;
	while (total < 1 - TAIL) {
		forecast.low += total < TAIL;
		forecast.high++;
		chance *= ((double)forecast.high - 1 + size) / (double)forecast.high * (1 - success);
		total += chance;
	}
	return forecast;
}

/* The recommended policy as a caller would meet it that the log had not shown. */
static rf_policy *without_exceptions(const rf_recommendation *recommendation)
{
	const rf_policy *given = recommendation->request.policy;
	rf_policy *policy = rf_policy_copy(recommendation->proposal->policy);
	rf_caller_list_free(policy->targets.excused);
	policy->targets.excused = rf_caller_list_copy(given->targets.excused);
	for (guint index = 0; index < policy->overrides->len; index++) {
		const rf_tier *override = policy->overrides->pdata[index],
			      *earlier = rf_policy_override(given, override->name);
		g_ptr_array_set_size(override->limits, earlier ? (int)earlier->limits->len : 0);
	}
	return policy;
}

/* By caller, whether it could fail without its exceptions. Any other passes as it does under the recommended policy. */
static bool *find_callers_at_risk(const rf_recommendation *recommendation)
{
	const rf_proposal *proposal = recommendation->proposal;
	const rf_trace *trace = recommendation->input->trace;
	bool *at_risk = g_new(bool, rf_trace_summary(trace)->caller_count);
	for (uint32_t caller = 0; caller < rf_trace_summary(trace)->caller_count; caller++)
		at_risk[caller] = proposal->tier_of[caller] != proposal->given_tier_of[caller] ||
				  rf_outcome_caller(proposal->outcome, caller)->refused ||
				  rf_policy_override(proposal->policy, rf_trace_caller(trace, caller));
	return at_risk;
}

static bool count_unforetold(const rf_recommendation *recommendation, rf_caller_facts *facts, int64_t *count,
			     GError **error)
{
	g_autoptr(rf_policy) policy = without_exceptions(recommendation);
	g_autofree bool *at_risk = find_callers_at_risk(recommendation);
	struct rf_candidate candidate = { "forecast",
					  policy,
					  recommendation->request.scenario,
					  recommendation->proposal->given_tier_of,
					  .span = recommendation->request.span,
					  .measures = RF_MEASURE_CALLERS,
					  .callers = at_risk };
	g_autoptr(GPtrArray) outcomes = rf_replay(facts, &candidate, 1, NULL, error);
	bool is_daily = policy->targets.window_us >= RF_DAY_US;
	for (uint32_t caller = 0; outcomes && caller < rf_trace_summary(recommendation->input->trace)->caller_count;
	     caller++)
		*count += rf_caller_fails(outcomes->pdata[0], caller) &&
			  (!is_daily || rf_outcome_caller(outcomes->pdata[0], caller)->failing_windows == 1);
	return outcomes;
}

/* Where the limits were fitted to every caller, hardly any fails on the log, so the backtest counts if it is worse. */
bool rf_make_forecast(rf_recommendation *recommendation, rf_caller_facts *facts, GError **error)
{
	int64_t days = recommendation->request.forecast_days, failed = 0;
	recommendation->forecast = (struct rf_forecast){ days, RF_ABSENT, RF_ABSENT };
	if (!rf_shows_a_day(recommendation, INT64_MAX))
		return true;
	if (!count_unforetold(recommendation, facts, &failed, error))
		return false;
	const rf_backtest *backtest = recommendation->backtest;
	bool has_cover = recommendation->proposal->proposed && recommendation->request.most_tiers > 1;
	if (backtest && !has_cover &&
	    backtest->all.callers_failing * recommendation->days > failed * backtest->test_days)
		recommendation->forecast = rf_forecast_of(backtest->all.callers_failing, backtest->test_days, days);
	else
		recommendation->forecast = rf_forecast_of(failed, recommendation->days, days);
	return true;
}
