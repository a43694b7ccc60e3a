/* What all the trials of one sweep or fit share. */
#include "replay/grid/grid_run.h"

rf_trial_setting *rf_trial_setting_new(rf_survey *survey, const rf_policy *policy, const uint16_t *tier_of,
				       struct rf_demand demand, GError **error)
{
	const rf_input *input = rf_survey_input(survey);
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	g_autoptr(rf_trial_setting) setting = g_new(rf_trial_setting, 1);
	*setting = (rf_trial_setting){
		.survey = survey, .input = input, .policy = policy, .tier_of = tier_of, .demand = demand
	};
	setting->rulebook = rf_rulebook_new(survey, policy, tier_of, error);
	if (!setting->rulebook)
		return NULL;
	if ((summary->fields & RF_WITH(DURATION)) && !(setting->medians = rf_survey_medians(survey, error)))
		return NULL;
	setting->excused = rf_survey_listed(survey, policy->targets.excused);
	setting->rank = g_new(uint32_t, summary->caller_count);
	const uint32_t *busiest = rf_trace_busiest_first(input->trace);
	for (uint32_t rank = 0; rank < summary->caller_count; rank++)
		setting->rank[busiest[rank]] = rank;
	return g_steal_pointer(&setting);
}

bool rf_trial_setting_deploy(rf_trial_setting *setting, const rf_yaml *changes, GError **error)
{
	g_autoptr(rf_deployment) deployment =
		rf_deployment_read(setting->policy->deployment, changes, setting->input->zone, error);
	if (!deployment || (deployment->balancer == RF_AS_LOGGED &&
			    !rf_require_column(setting->input, RF_FIELD_REPLICA, "the balancer 'logged'", error)))
		return false;
	if (deployment->local && !rf_deployment_is_ideal(deployment))
		setting->deployment = g_steal_pointer(&deployment);
	return true;
}

void rf_trial_setting_free(rf_trial_setting *setting)
{
	if (!setting)
		return;
	g_clear_pointer(&setting->rulebook, rf_rulebook_free);
	rf_deployment_free(setting->deployment);
	g_free(setting->excused);
	g_free(setting->rank);
	g_free(setting);
}

bool rf_limit_is_personal(const rf_limit *limit)
{
	return rf_limit_is_per(limit, "caller") && limit->missing != RF_MISSING_SHARED;
}

void rf_limit_resize(rf_limit *limit, const struct rf_rule *rule)
{
	limit->rule = *rule;
	if (limit->cap)
		limit->cap = MAX(limit->cap, MAX(rule->rate.count, rule->max));
}

const uint32_t *rf_trial_partitions(const rf_trial_setting *setting, bool personal)
{
	return personal ? NULL : rf_rulebook_partitions(setting->rulebook);
}

int64_t rf_witness_pack(const rf_trial_setting *setting, uint32_t caller, int64_t weight)
{
	return MIN(weight, RF_MOST_WEIGHT) << 32 | (UINT32_MAX - setting->rank[caller]);
}

uint32_t rf_witness_caller(const rf_trial_setting *setting, int64_t witness)
{
	return witness ? rf_trace_busiest_first(setting->input->trace)[UINT32_MAX - (uint32_t)witness] : RF_NO_NAME;
}
