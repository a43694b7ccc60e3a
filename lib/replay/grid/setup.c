/*
 * Prepares what all the grid runs of one sweep or fit share: the compiled policy, the deployment and the callers'
 * ranks.
 */
#include "replay/grid/grid_run.h"

rf_grid_setup *rf_grid_setup_new(rf_caller_facts *facts, const rf_policy *policy, const uint16_t *tier_of,
				 struct rf_demand demand, GError **error)
{
	const rf_input *input = rf_caller_facts_input(facts);
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	g_autoptr(rf_grid_setup) setup = g_new(rf_grid_setup, 1);
	*setup = (rf_grid_setup){
		.facts = facts, .input = input, .policy = policy, .tier_of = tier_of, .demand = demand
	};
	setup->compiled = rf_compiled_policy_new(facts, policy, tier_of, RF_TIERS_BY_POLICY, error);
	if (!setup->compiled)
		return NULL;
	if ((summary->fields & RF_WITH(DURATION)) &&
	    !(setup->medians = rf_caller_facts_medians(facts, RF_FIELD_DURATION, error)))
		return NULL;
	setup->excuses = rf_excuses_new(facts, policy->targets.excused);
	setup->rank = g_new(uint32_t, summary->caller_count);
	const uint32_t *busiest = rf_trace_busiest_first(input->trace);
	for (uint32_t rank = 0; rank < summary->caller_count; rank++)
		setup->rank[busiest[rank]] = rank;
	return g_steal_pointer(&setup);
}

bool rf_grid_setup_deploy(rf_grid_setup *setup, const rf_yaml *changes, GError **error)
{
	g_autoptr(rf_deployment) deployment = rf_deployment_for_run(setup->policy, changes, setup->input->zone, error);
	if (!deployment || (deployment->balancer == RF_AS_LOGGED &&
			    !rf_require_column(setup->input, RF_FIELD_REPLICA, "the balancer 'logged'", error)))
		return false;
	if (deployment->local && !rf_deployment_is_ideal(deployment))
		setup->deployment = g_steal_pointer(&deployment);
	return true;
}

void rf_grid_setup_free(rf_grid_setup *setup)
{
	if (!setup)
		return;
	g_clear_pointer(&setup->compiled, rf_compiled_policy_free);
	rf_deployment_free(setup->deployment);
	rf_excuses_free(setup->excuses);
	g_free(setup->rank);
	g_free(setup);
}

bool rf_limit_is_personal(const rf_limit *limit)
{
	return rf_limit_is_per(limit, "caller") && limit->missing != RF_MISSING_SHARED;
}

const uint32_t *rf_grid_partitions(const rf_grid_setup *setup, bool personal)
{
	return personal ? NULL : rf_compiled_policy_partitions(setup->compiled);
}

int64_t rf_worst_caller_pack(const rf_grid_setup *setup, uint32_t caller, int64_t weight)
{
	return MIN(weight, RF_MOST_WEIGHT) << 32 | (UINT32_MAX - setup->rank[caller]);
}

uint32_t rf_worst_caller_unpack(const rf_grid_setup *setup, int64_t worst_caller)
{
	return worst_caller ? rf_trace_busiest_first(setup->input->trace)[UINT32_MAX - (uint32_t)worst_caller]
			    : RF_NO_NAME;
}
