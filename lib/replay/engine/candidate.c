/*
 * Checks a policy with its clients and replicas before any log is read. It lists the columns that the replay needs, and
 * says which callers share counters.
 */
#include "replay/engine/candidate.h"

static bool is_active(const struct rf_client *client)
{
	return !rf_client_sends_once(client);
}

static bool depends_on_method(const struct rf_client *client)
{
	return client->idempotent_only;
}

bool rf_selects_by_agent(const GPtrArray *rules)
{
	for (guint i = 0; i < rules->len; i++)
		if (((const rf_client_rule *)rules->pdata[i])->agents)
			return true;
	return false;
}

void rf_run_settings_clear(rf_run_settings *settings)
{
	g_clear_pointer(&settings->client_rules, g_ptr_array_unref);
	rf_deployment_free(settings->deployment);
}

bool rf_run_settings_init(rf_run_settings *settings, const struct rf_candidate *candidate, const rf_zone *zone,
			  GError **error)
{
	const rf_policy *policy = candidate->policy;
	const struct rf_scenario *scenario = &candidate->scenario;
	settings->client_rules = scenario->clients ? rf_clients_read(policy, scenario->clients, error)
						   : g_ptr_array_ref(policy->client_rules);
	if (!settings->client_rules)
		return false;
	settings->has_clients =
		rf_clients_any(settings->client_rules, is_active) || policy->outbound->providers->len > 0;
	settings->deployment = rf_deployment_for_run(policy, scenario->deployment, zone, error);
	return settings->deployment != NULL;
}

bool rf_candidate_check(const struct rf_candidate *candidate, GError **error)
{
	g_auto(rf_run_settings) settings = { 0 };
	return rf_run_settings_init(&settings, candidate, NULL, error);
}

bool rf_candidate_is_plain(const struct rf_candidate *candidate)
{
	g_auto(rf_run_settings) settings = { 0 };
	return rf_run_settings_init(&settings, candidate, NULL, NULL) && !settings.has_clients &&
	       rf_deployment_is_ideal(settings.deployment);
}

static rf_fields limit_fields(const rf_limit *limit)
{
	/* Durations and costs that the log lacks are guessed by route. */
	bool timed = limit->rule.on_completion || limit->rule.algorithm->finish;
	return rf_key_fields(limit) | (rf_limit_reads_cost_column(limit) ? RF_COST_FIELDS : 0) |
	       (limit->cost_name || limit->reserve_name ? RF_AMOUNT_INPUT_FIELDS : 0) | (timed ? RF_WITH(ROUTE) : 0) |
	       (limit->per_seat ? RF_WITH(ORG) : 0);
}

rf_fields rf_candidate_fields(const struct rf_candidate *candidate)
{
	const rf_policy *policy = candidate->policy;
	rf_fields fields = rf_demand_fields(&candidate->scenario.demand) | rf_route_fields(policy);
	fields |= rf_policy_names_tiers(policy) ? RF_WITH(TIER) : 0;
	fields |= rf_policy_has_org_tiers(policy) ? RF_WITH(ORG) : 0;
	fields |= rf_caller_list_has_addresses(policy->exempt) ? RF_WITH(ADDRESS) : 0;
	fields |= candidate->measures & (RF_MEASURE_ROUTES | RF_MEASURE_CONCURRENCY) ? RF_WITH(ROUTE) : 0;
	g_autoptr(GPtrArray) limits = rf_every_limit(policy);
	for (guint i = 0; i < limits->len; i++)
		fields |= limit_fields(limits->pdata[i]);
	for (guint i = 0; i < policy->outbound->providers->len; i++) {
		const rf_provider *provider = policy->outbound->providers->pdata[i];
		fields |= provider->price || provider->speed.cost ? RF_AMOUNT_INPUT_FIELDS : 0;
	}
	fields |= candidate->measures & RF_MEASURE_LATENCY || rf_targets_bound_latency(&policy->targets)
			  ? RF_WITH(ROUTE)
			  : 0;
	g_auto(rf_run_settings) settings = { 0 };
	if (!rf_run_settings_init(&settings, candidate, NULL, NULL))
		return fields;
	fields |= settings.has_clients || candidate->measures & RF_MEASURE_CLIENTS
			  ? RF_WITH(CALL) | RF_WITH(COST) | RF_WITH(ROUTE)
			  : 0;
	fields |= rf_clients_any(settings.client_rules, depends_on_method) ? RF_WITH(METHOD) : 0;
	fields |= rf_selects_by_agent(settings.client_rules) ? RF_WITH(AGENT) : 0;
	return fields | (settings.deployment->balancer == RF_AS_LOGGED ? RF_WITH(REPLICA) : 0);
}

enum rf_scope rf_candidate_scope(const struct rf_candidate *candidate, char **why)
{
	g_autofree char *reason = NULL;
	if (candidate->measures & RF_MEASURE_CONCURRENCY)
		reason = g_strdup("the peak concurrency is that of all callers together");
	else if (candidate->policy->outbound->providers->len > 0)
		reason = g_strdup("all callers share the providers");

	enum rf_scope scope = reason ? RF_SCOPE_ALL : RF_SCOPE_CALLER;
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(candidate->policy);
	for (guint i = 0; i < limits->len && scope != RF_SCOPE_ALL; i++) {
		scope = MAX(scope, rf_key_scope(limits->pdata[i]));
		if (scope != RF_SCOPE_ALL)
			continue;
		g_autofree char *subject = rf_limit_subject(candidate->policy, limits->pdata[i]);
		reason = g_strdup_printf("%s has counters that callers of different orgs share", subject);
	}
	if (why)
		*why = g_steal_pointer(&reason);
	return scope;
}
