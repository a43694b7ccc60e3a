/*
 * Builds the policy that a gateway will really enforce with an export, so that a replay can compare it with the
 * original.
 */
#include "gateway/export/internal.h"

/* Adds the group's limits. With a `counter_suffix`, the copies that several calls add share their counters. */
static void add_run_limits(const struct rf_caller_group *group, const char *counter_suffix, GPtrArray *limits)
{
	for (size_t i = 0; i < group->limits->len; i++) {
		const struct rf_exported_limit *exported = group->limits->pdata[i];
		rf_limit *limit = rf_limit_copy(exported->limit);

		g_free(limit->name);
		limit->name = g_strdup(exported->id);
		if (!limit->counter && exported->groups->len > 1 && !rf_counts_by(limit, "caller"))
			limit->counter = g_strconcat(" ", exported->id, NULL);
		if (!limit->counter && counter_suffix)
			limit->counter = g_strconcat(" ", exported->id, " ", counter_suffix, NULL);
		g_ptr_array_add(limits, limit);
	}
}

/*
 * A tier takes much memory in a replay, and a policy can have thousands of overrides. So the group of one caller, which
 * may have two spellings, is an override here too.
 */
static bool runs_as_override(const struct rf_export *export, const struct rf_caller_group *group)
{
	for (size_t i = 0; i < group->limits->len; i++)
		if (rf_counts_by(((const struct rf_exported_limit *)group->limits->pdata[i])->limit, "tier"))
			return false;
	return group->callers->len <= 2 && group != rf_export_tier_group(export, group->tier);
}

/* Overrides are on a tier that has no limits, and the clients of the tier as written. */
static const char *run_tier_name(const struct rf_export *export, const struct rf_caller_group *group)
{
	return runs_as_override(export, group) ? rf_config_printf(export->config, "%s with overrides",
								  rf_export_tier_group(export, group->tier)->id)
					       : group->id;
}

static void add_run_group(const struct rf_export *export, rf_policy *run, const struct rf_caller_group *group)
{
	rf_tier *tier = rf_policy_add_tier(run, run_tier_name(export, group));
	const rf_tier *written = rf_policy_tier(export->policy, group->tier);
	bool as_override = runs_as_override(export, group);

	if (written && !tier->clients)
		tier->clients = rf_yaml_copy(rf_tier_clients(export->policy, written));
	if (!as_override)
		add_run_limits(group, NULL, tier->limits);
	for (size_t i = 0; i < group->callers->len; i++) {
		rf_policy_assign(run, group->callers->pdata[i], tier->name);
		if (as_override)
			add_run_limits(group, group->callers->len > 1 ? group->id : NULL,
				       rf_policy_add_override(run, group->callers->pdata[i])->limits);
	}
}

/*
 * The policy as run has tiers of its own, so an entry of `clients` that names tiers must name those.
 */
static void add_run_client_rule(const struct rf_export *export, const rf_yaml *written, rf_yaml *rules)
{
	g_auto(GStrv) tiers = NULL;
	rf_yaml_texts(rf_yaml_get(written, "tier"), &tiers, NULL);
	if (!tiers) {
		rf_yaml_add(rules, NULL, rf_yaml_copy(written));
		return;
	}
	g_autoptr(rf_yaml) rule = rf_yaml_new(RF_YAML_MAP);
	for (size_t i = 0; i < rf_yaml_length(written); i++) {
		const rf_yaml *setting = rf_yaml_at(written, i);
		if (!g_str_equal(setting->key, "tier"))
			rf_yaml_add(rule, setting->key, rf_yaml_copy(setting));
	}
	rf_yaml *ids = rf_yaml_add(rule, "tier", rf_yaml_new(RF_YAML_LIST));
	GHashTable *added = rf_config_table(export->config);
	for (size_t i = 0; i < export->groups->len; i++) {
		const struct rf_caller_group *group = export->groups->pdata[i];
		const char *name = run_tier_name(export, group);
		if (g_strv_contains((const char *const *)tiers, group->tier) && g_hash_table_add(added, (void *)name))
			rf_yaml_add_text(ids, NULL, name);
	}
	if (rf_yaml_length(ids) > 0)
		rf_yaml_add(rules, NULL, g_steal_pointer(&rule));
}

static rf_yaml *clients_as_run(const struct rf_export *export)
{
	const rf_yaml *written = export->policy->written.clients;
	rf_yaml *rules = rf_yaml_new(RF_YAML_LIST);

	if (written && written->kind == RF_YAML_LIST)
		for (size_t i = 0; i < rf_yaml_length(written); i++)
			add_run_client_rule(export, rf_yaml_at(written, i), rules);
	else if (written && written->kind != RF_YAML_NULL)
		add_run_client_rule(export, written, rules);
	return rules;
}

rf_policy *rf_export_as_run(const struct rf_export *export, GError **error)
{
	const rf_policy *policy = export->policy;
	g_autoptr(rf_policy) run = rf_policy_new();

	for (size_t i = 0; i < export->routes->len; i++)
		g_ptr_array_add(run->routes, rf_route_copy(export->routes->pdata[i]));
	for (size_t i = 0; i < export->groups->len; i++)
		add_run_group(export, run, export->groups->pdata[i]);
	for (size_t i = 0; i < policy->callers->len; i++) {
		const rf_assignment *assignment = policy->callers->pdata[i];
		if (assignment->org)
			rf_policy_assign(run, assignment->caller, NULL)->org = g_strdup(assignment->org);
	}
	for (size_t i = 0; i < export->logged_tiers->callers->len; i++) {
		const rf_assignment *logged = export->logged_tiers->callers->pdata[i];
		rf_assignment *own = logged->org ? rf_policy_assign(run, logged->caller, NULL) : NULL;
		if (own && !own->org)
			own->org = g_strdup(logged->org);
	}
	for (size_t i = 0; export->tier_attribute && i < export->logged_tiers->callers->len; i++) {
		const rf_assignment *logged = export->logged_tiers->callers->pdata[i];
		const rf_assignment *listed = rf_policy_assignment(run, logged->caller);
		if (!listed || !listed->tier)
			rf_policy_assign(run, logged->caller, rf_export_tier_group(export, logged->tier)->id);
	}
	run->default_tier = g_strdup(((const struct rf_caller_group *)export->groups->pdata[0])->id);
	run->normalize_paths = rf_export_can(export, RF_NORMALIZES_PATHS);
	run->targets = policy->targets;
	run->targets.excused = rf_caller_list_copy(policy->targets.excused);
	run->written.clients = clients_as_run(export);
	run->written.deployment = rf_yaml_copy(policy->written.deployment);
	if (export->sections_as_run) {
		rf_costs_copy(run->costs, export->sections_as_run->costs);
		run->written.providers = rf_yaml_copy(export->sections_as_run->written.providers);
		run->written.chains = rf_yaml_copy(export->sections_as_run->written.chains);
	}
	return rf_policy_check(run, error) ? g_steal_pointer(&run) : NULL;
}
