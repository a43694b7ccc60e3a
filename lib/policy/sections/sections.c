/* Parses a policy's `clients`, `deployment`, `providers` and `chains` into the structs that replays use, and checks
 * `teams`. */
#include "policy/sections/chains.h"
#include "policy/sections/clients.h"
#include "policy/sections/deployment.h"
#include "policy/sections/teams.h"

void rf_policy_clear_sections(rf_policy *policy)
{
	g_clear_pointer(&policy->client_rules, g_ptr_array_unref);
	g_clear_pointer(&policy->deployment, rf_deployment_free);
	g_clear_pointer(&policy->outbound, rf_outbound_free);
}

bool rf_policy_read_sections(rf_policy *policy, GError **error)
{
	rf_policy_clear_sections(policy);
	policy->outbound = rf_outbound_read(policy, error);
	if (policy->outbound)
		policy->client_rules = rf_clients_read(policy, NULL, error);
	if (policy->client_rules)
		policy->deployment = rf_deployment_for_run(policy, NULL, NULL, error);
	g_autoptr(GArray) teams = policy->deployment ? rf_team_terms_read(policy, error) : NULL;
	return teams != NULL;
}
