/* With no policy given, the actions are the recommended limits, and how to roll them out. */
#include "present/report/actions.h"

/* "They are a, b and c." or "The busiest are a, b and c." */
static const char *member_words(const rf_action_list *action_list, int tier)
{
	const rf_analysis *analysis = action_list->analysis;
	const uint32_t *busiest = rf_trace_busiest_first(analysis->input->trace);
	int64_t callers = analysis->tiers[tier].callers, named = MIN(callers, RF_FEW_CALLERS);
	GString *words = g_string_new(callers > named ? " The busiest are " : callers > 1 ? " They are " : " It is ");
	for (int64_t rank = 0, count = 0; count < named; rank++) {
		if (analysis->outcome->tier_of[busiest[rank]] != tier)
			continue;
		count++;
		g_string_append_printf(words, RF_CALLER_FORMAT "%s", rf_action_list_caller(action_list, busiest[rank]),
				       count == named	    ? "."
				       : count + 1 == named ? " and "
							    : ", ");
	}
	return rf_keep(action_list->owner, g_string_free(words, false), g_free);
}

static const char *limiting_caller_words(const rf_action_list *action_list, int tier)
{
	const rf_fit *fit = action_list->analysis->recommendation->proposal->main_fit[tier];
	if (!fit || action_list->analysis->tiers[tier].callers == 1 ||
	    (fit->count_limiting_caller.cause != RF_CAUSE_REJECTION &&
	     fit->count_limiting_caller.cause != RF_CAUSE_UTILIZATION))
		return "";
	return rf_phrase(action_list, " " RF_CALLER_FORMAT " sets the rate.",
			 rf_action_list_caller(action_list, fit->count_limiting_caller.caller));
}

static void propose_tier(const rf_action_list *action_list, int index, bool is_lowest)
{
	const rf_analysis *analysis = action_list->analysis;
	const struct rf_analysis_tier *tier = &analysis->tiers[index];
	const struct rf_counts *counts = &analysis->outcome->tiers[index].all;
	g_autoptr(GPtrArray) limits = rf_policy_limits(analysis->policy, analysis->policy->tiers->pdata[index], NULL);
	const rf_limit *first = limits->pdata[0];
	const char *rule = rf_rule_words(action_list->owner, &first->rule);
	bool is_proposed = analysis->recommendation->proposal->proposed || analysis->policy->tiers->len == 1;
	const char *title = !is_proposed ? rf_phrase(action_list, "Limit %s to %s", tier->name, rule)
			    : !is_lowest ? rf_phrase(action_list, "Put %s on %s, at %s",
						     rf_counted(tier->callers, "caller").text, tier->name, rule)
					 : rf_phrase(action_list, "Limit each caller to %s%s", rule,
						     analysis->policy->tiers->len > 1 ? " by default" : "");
	g_autoptr(GString) reason = g_string_new(NULL);
	g_string_printf(reason, "That refuses %s of the %s from %s.%s",
			counts->refused ? rf_count_words(counts->refused).text : "none",
			rf_counted(counts->attempts, analysis->outcome->has_clients ? "attempt" : "request").text,
			rf_counted(tier->callers, "caller").text,
			is_proposed && !is_lowest ? member_words(action_list, index)
						  : limiting_caller_words(action_list, index));
	for (guint i = 1; i < limits->len; i++)
		g_string_append_printf(reason, "%s %s%s", i == 1 ? " Beside it, allow" : " and",
				       (char *)rf_keep(action_list->owner, rf_limit_words(limits->pdata[i]), g_free),
				       i + 1 == limits->len ? "." : "");
	rf_propose(action_list,
		   (struct rf_action){ RF_ACTION_ADOPT, 0, title, rf_phrase(action_list, "%s", reason->str), tier->name,
				       .new_limit = rf_spec_with(action_list, first, &first->rule) });
}

static const char *backtest_words(const rf_action_list *action_list)
{
	const rf_recommendation *recommendation = action_list->analysis->recommendation;
	const rf_backtest *test = recommendation->backtest;
	if (rf_is_too_short(recommendation))
		return "The log is too short to measure a rate, so these numbers describe its bursts and no more.";
	if (!test)
		return "With under two days of traffic, they could not be tested on unseen days.";
	int64_t failing = test->all.callers_failing;
	return rf_phrase(action_list,
			 "Limits fitted in the same way to the first %s failed %s of %s on the other %s%s.",
			 rf_counted(test->fit_days, "day").text, rf_count_words(failing).text,
			 rf_counted(test->all.callers, "caller").text, rf_count_words(test->test_days).text,
			 test->other_misses->len ? ", and missed another target" : "");
}

void rf_propose_adopting(const rf_action_list *action_list)
{
	const rf_analysis *analysis = action_list->analysis;
	for (guint rank = 0; rank < analysis->policy->tiers->len; rank++) {
		int tier = analysis->recommendation->proposal->tier_order[rank];
		if (analysis->tiers[tier].requests)
			propose_tier(action_list, tier, rank == 0);
	}
	rf_propose(action_list, (struct rf_action){ RF_ACTION_LOG_ONLY, 0, "Run the limits in log-only mode first",
						    backtest_words(action_list) });
}
