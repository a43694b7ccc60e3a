/* Finds the actions for a report with no given policy: set each tier's recommended limits, and test them first. */
#include "tune/actions/steps.h"

static enum rf_tier_role role_of(const rf_analysis *analysis, int tier)
{
	const rf_proposal *proposal = analysis->recommendation->proposal;
	if (analysis->policy->tiers->len == 1)
		return RF_TIER_ONLY;
	if (!proposal->proposed)
		return RF_TIER_GIVEN;
	return tier == proposal->tier_order[0] ? RF_TIER_DEFAULT : RF_TIER_UPPER;
}

static void find_busiest(const rf_analysis *analysis, struct rf_adoption *adoption)
{
	const uint32_t *busiest = rf_trace_busiest_first(analysis->input->trace);
	int64_t wanted = MIN(analysis->tiers[adoption->tier].callers, RF_FEW_CALLERS);
	for (uint32_t rank = 0; adoption->busiest_count < wanted; rank++)
		if (analysis->outcome->tier_of[busiest[rank]] == adoption->tier)
			adoption->busiest[adoption->busiest_count++] = rf_analysis_caller(analysis, busiest[rank]);
}

static const char *find_limiting_caller(const rf_analysis *analysis, int tier)
{
	const rf_fit *fit = analysis->recommendation->proposal->main_fit[tier];
	if (!fit || analysis->tiers[tier].callers == 1)
		return NULL;
	const struct rf_limiting_caller *limiting = &fit->count_limiting_caller;
	bool has_caller = limiting->cause == RF_CAUSE_REJECTION || limiting->cause == RF_CAUSE_UTILIZATION;
	return has_caller ? rf_analysis_caller(analysis, limiting->caller) : NULL;
}

static struct rf_action adopt_tier(const rf_analysis *analysis, int tier)
{
	struct rf_adoption adoption = { tier, role_of(analysis, tier) };
	if (adoption.role == RF_TIER_UPPER)
		find_busiest(analysis, &adoption);
	else
		adoption.limiting_caller = find_limiting_caller(analysis, tier);
	g_autoptr(GPtrArray) limits = rf_policy_limits(analysis->policy, rf_tier_at(analysis->policy, tier), NULL);
	const rf_limit *first = limits->pdata[0];
	return (struct rf_action){ RF_ACTION_ADOPT, .tier = analysis->tiers[tier].name, .limit = first,
				   .new_rule = &first->rule, .adoption = adoption };
}

void rf_advise_adopting(const rf_analysis *analysis, rf_actions *actions)
{
	const rf_recommendation *recommendation = analysis->recommendation;
	for (guint rank = 0; rank < analysis->policy->tiers->len; rank++) {
		int tier = recommendation->proposal->tier_order[rank];
		if (analysis->tiers[tier].requests)
			rf_actions_add(actions, adopt_tier(analysis, tier));
	}
	enum rf_testing testing = rf_is_too_short(recommendation) ? RF_TESTING_TOO_SHORT
				  : recommendation->backtest	  ? RF_TESTING_BACKTESTED
								  : RF_TESTING_NO_BACKTEST;
	rf_actions_add(actions, (struct rf_action){ RF_ACTION_LOG_ONLY, .testing = testing });
}
