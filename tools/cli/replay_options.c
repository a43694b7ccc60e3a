/*
 * Turns the shared replay flags into a policy, a demand and scenarios. A scenario is a demand together with the
 * clients' behaviour and the gateway's replicas.
 */
#include "cli/replay_options.h"

#include "policy/masking.h"

#include "cli/call.h"
#include "log/text/amounts.h"

const struct rf_option rf_target_options[] = {
	{ "target", "KEY=VALUE", "override one of the policy's targets, such as rejection=2% or window=hour", true },
	{ NULL },
};

const struct rf_option rf_demand_options[] = {
	{ "growth", "FACTOR", "scale every caller's traffic, such as 2 or 1.5" },
	{ "logged-refusals", "HOW",
	  "keep the log's own refusals as demand (the default), drop them, or fold their retries" },
	{ "seed", "N", "seed of every random choice (default 0)" },
	{ NULL },
};

const struct rf_option rf_scenario_options[] = {
	{ "clients", "SPEC",
	  "how all callers react to a refusal, such as 'retry-after attempts=3': none, immediate, fixed, backoff, "
	  "retry-after, paced, sequential, openai, openai-node, anthropic, anthropic-node, aws, aws-standard or "
	  "urllib3",
	  true },
	{ "replicas", "LIST", "the number of gateway replicas" },
	{ "counters", "WHERE", "local to each replica (the default), or shared (the default with an outage)" },
	{ "balancer", "NAME", "round-robin (the default), random, hashed or logged" },
	{ "outage", "FROM/LENGTH", "a time when the shared store is down, such as 2026-11-03T14:00/10min", true },
	{ "on-outage", "HOW",
	  "fail open (the default), fail closed, or count on local buckets: open, closed or local" },
	{ NULL },
};

void rf_call_mask_policy(const rf_call *call, rf_policy *policy)
{
	/* Flags may have added callers to the policy since it was loaded. */
	rf_policy_list_callers(policy, call->secrets);
	if (call->command->reads_logs)
		rf_policy_mask(policy, rf_call_has(call, "mask-callers") || rf_log_settings_masked(policy->input));
	rf_directory_add_policy(call->directory, policy);
}

static bool excuse_named(rf_policy *policy, const char *name)
{
	g_auto(GStrv) keys = rf_policy_callers_named(policy, name);
	for (char **key = keys; *key; key++)
		rf_caller_list_add(&policy->targets.excused, *key, NULL);
	return *keys;
}

/* `excused` also takes callers' names, and one of those may hold a comma. */
static bool set_target(rf_policy *policy, const char *assignment, GError **error)
{
	const char *list = g_str_has_prefix(assignment, "excused=") ? strchr(assignment, '=') + 1 : NULL;
	if (!list)
		return rf_targets_set(&policy->targets, assignment, error);
	g_auto(GStrv) callers = excuse_named(policy, list) ? NULL : g_strsplit(list, ",", 0);
	for (char **caller = callers; caller && *caller; caller++)
		if (!excuse_named(policy, *caller))
			rf_caller_list_add(&policy->targets.excused, *caller, NULL);
	return true;
}

/* Takes over the policy. */
static rf_policy *apply_targets(const rf_call *call, rf_policy *loaded, GError **error)
{
	g_autoptr(rf_policy) policy = loaded;
	for (const struct rf_given *given = rf_call_given(call); policy && given->name; given++)
		if (g_str_equal(given->name, "target") && !set_target(policy, given->value, error)) {
			rf_blame_option("target", error);
			return NULL;
		}
	if (policy && call->step && !rf_step_check_shardable(policy, error))
		return NULL;
	if (policy)
		rf_call_mask_policy(call, policy);
	return g_steal_pointer(&policy);
}

static rf_policy *load_policy(const rf_call *call, const char *path, GError **error)
{
	return call->step ? rf_step_policy(call->step, path, error) : rf_policy_load(path, error);
}

/* A cost that the policy does not define is taken for a field of the log, so a misspelt one is no error yet. */
static void warn_of_misspelt_costs(rf_call *call, const rf_policy *policy)
{
	if (!policy->costs->len)
		return;
	g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(policy->costs->len, NULL, true);
	for (guint i = 0; i < policy->costs->len; i++)
		g_ptr_array_add(names, ((const rf_cost *)policy->costs->pdata[i])->name);
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		const char *const used[] = { limit->cost_name, limit->reserve_name };
		for (size_t u = 0; u < G_N_ELEMENTS(used); u++) {
			if (!used[u] || rf_costs_find(policy->costs, used[u]) || rf_known_amount_named(used[u]))
				continue;
			const char *nearest = rf_nearest_name(used[u], (const char *const *)names->pdata);
			if (nearest)
				rf_call_warn(call,
					     "%s:%" G_GINT64_FORMAT ": '%s' is not in `costs`, so it is taken for a "
					     "field of the log (did you mean '%s'?).",
					     policy->file, limit->line, used[u], nearest);
		}
	}
}

rf_policy *rf_call_unmasked_policy(rf_call *call, const char *path, GError **error)
{
	g_autoptr(rf_policy) policy = path ? load_policy(call, path, error) : rf_policy_new();
	if (policy)
		rf_policy_list_callers(policy, call->secrets);
	if (!policy || (!path && !rf_policy_check(policy, error)))
		return NULL;
	warn_of_misspelt_costs(call, policy);
	if (policy->callers_file)
		rf_call_protect_input(call, policy->callers_file);
	return g_steal_pointer(&policy);
}

rf_policy *rf_call_policy(rf_call *call, const char *path, GError **error)
{
	return apply_targets(call, rf_call_unmasked_policy(call, path, error), error);
}

bool rf_call_put_policy(const rf_call *call, const rf_policy *policy, FILE *file)
{
	g_autofree char *text = rf_policy_text_with_details(policy);
	g_autofree char *shareable = rf_shareable_text(rf_str_of(text), rf_call_secrets(call));
	(void)fputs(text, file);
	return !g_str_equal(shareable, text);
}

/* A cost's weights may differ by route, so the routes come along. */
static void take_costs(rf_policy *policy, const rf_policy *from)
{
	rf_costs_copy(policy->costs, from->costs);
	for (guint i = 0; i < from->routes->len; i++)
		g_ptr_array_add(policy->routes, rf_route_copy(from->routes->pdata[i]));
	policy->normalize_paths = from->normalize_paths;
}

static rf_policy *policy_of_limit(const rf_call *call, const char *spec, GError **error)
{
	g_autoptr(rf_limit) limit = rf_limit_parse(spec, error);
	if (!limit)
		return NULL;
	for (const struct rf_given *given = rf_call_given(call); limit->cost_name && given->name; given++) {
		if (!g_str_equal(given->name, "policy"))
			continue;
		g_autoptr(rf_policy) beside = load_policy(call, given->value, error);
		if (!beside)
			return NULL;
		if (!rf_costs_find(beside->costs, limit->cost_name) &&
		    !rf_costs_find(beside->costs, limit->reserve_name))
			continue;
		g_autoptr(rf_policy) policy = rf_policy_new();
		take_costs(policy, beside);
		g_ptr_array_add(rf_policy_add_tier(policy, RF_DEFAULT_TIER)->limits, g_steal_pointer(&limit));
		return rf_policy_check(policy, error) ? g_steal_pointer(&policy) : NULL;
	}
	return rf_policy_from_spec(spec, error);
}

rf_policy *rf_call_limit_policy(const rf_call *call, const char *spec, GError **error)
{
	return apply_targets(call, policy_of_limit(call, spec, error), error);
}

bool rf_call_demand(const rf_call *call, struct rf_demand *demand, GError **error)
{
	*demand = (struct rf_demand){ 0 };
	const char *treatment = rf_call_value(call, "logged-refusals");
	while (treatment && !g_str_equal(treatment, rf_logged_refusals_names[demand->logged_refusals]))
		if (!rf_logged_refusals_names[++demand->logged_refusals])
			return rf_fail(error, "--logged-refusals: '%s' is unknown (use keep, drop or fold)", treatment);
	int64_t seed = 0;
	if (!rf_call_count(call, "seed", 0, INT64_MAX, &seed, error) ||
	    !rf_call_factor(call, "growth", &demand->growth, error))
		return false;
	demand->seed = (uint64_t)seed;
	struct rf_share growth = demand->growth;
	if (rf_share_is_set(growth) && (growth.parts == 0 || growth.parts > (rf_int128)growth.whole * RF_MOST_GROWTH))
		return rf_fail(error, "--growth: the factor must be above 0 and at most %d", RF_MOST_GROWTH);
	return true;
}

/* Adds a flag's value as a YAML node whose file name is the flag, so that errors about the node name the flag. */
static rf_yaml *add_flag(rf_yaml *parent, const char *key, const char *flag, const char *value)
{
	g_autofree char *source = g_strconcat("--", flag, NULL);
	rf_yaml *node = rf_yaml_add_plain(parent, key, value);
	node->file = g_ref_string_new(source);
	return node;
}

static rf_yaml *deployment_flags(const rf_call *call, const char *replicas)
{
	rf_yaml *map = rf_yaml_new(RF_YAML_MAP), *outages = NULL;
	if (replicas)
		add_flag(map, "replicas", "replicas", replicas);
	for (const struct rf_given *given = rf_call_given(call); given->name; given++) {
		g_autofree char *key = g_strdelimit(g_strdup(given->name), "-", '_');
		if (g_strv_contains((const char *const[]){ "counters", "balancer", "on_outage", NULL }, key))
			add_flag(map, key, given->name, given->value);
		if (!g_str_equal(key, "outage"))
			continue;
		outages = outages ? outages : rf_yaml_add(map, "outages", rf_yaml_new(RF_YAML_LIST));
		add_flag(outages, NULL, given->name, given->value);
	}
	return map;
}

static void clear_scenario(void *data)
{
	struct rf_named_scenario *named = data;
	rf_yaml_free((rf_yaml *)named->scenario.clients);
	rf_yaml_free((rf_yaml *)named->scenario.deployment);
	g_free(named->name);
}

/* `clients` and `replicas` may each be NULL. */
static bool add_scenario(const rf_call *call, const char *clients, const char *replicas, GArray *scenarios,
			 GError **error)
{
	g_array_set_size(scenarios, scenarios->len + 1);
	struct rf_scenario *scenario = &g_array_index(scenarios, struct rf_named_scenario, scenarios->len - 1).scenario;
	scenario->deployment = deployment_flags(call, replicas);
	scenario->clients = clients ? rf_yaml_from_spec(clients, "model", error) : NULL;
	return (!clients || scenario->clients) && rf_call_demand(call, &scenario->demand, error);
}

static char *name_scenario(const char *clients, const char *replicas)
{
	if (!replicas)
		return g_strdup(clients);
	return g_strdup_printf("%s%s%s replica%s", clients ? clients : "", clients ? ", " : "", replicas,
			       g_str_equal(replicas, "1") ? "" : "s");
}

GArray *rf_call_scenarios(const rf_call *call, GError **error)
{
	g_autoptr(GPtrArray) clients = g_ptr_array_new();
	for (const struct rf_given *given = rf_call_given(call); given->name; given++)
		if (g_str_equal(given->name, "clients"))
			g_ptr_array_add(clients, (char *)given->value);
	if (clients->len == 0)
		g_ptr_array_add(clients, NULL);
	const char *list = rf_call_value(call, "replicas");
	g_auto(GStrv) counts = g_strsplit(list ? list : "", ",", 0);
	guint count = g_strv_length(counts);

	g_autoptr(GArray) scenarios = g_array_new(false, true, sizeof(struct rf_named_scenario));
	g_array_set_clear_func(scenarios, clear_scenario);
	for (guint client = 0; client < clients->len; client++)
		for (guint i = 0; i < MAX(count, 1); i++) {
			const char *spec = clients->pdata[client], *replicas = count ? g_strstrip(counts[i]) : list;
			if (!add_scenario(call, spec, replicas, scenarios, error))
				return NULL;
			g_array_index(scenarios, struct rf_named_scenario, scenarios->len - 1).name =
				name_scenario(clients->len > 1 ? spec : NULL, count > 1 ? replicas : NULL);
		}
	return g_steal_pointer(&scenarios);
}

GArray *rf_call_scenario(const rf_call *call, GError **error)
{
	g_autoptr(GArray) scenarios = rf_call_scenarios(call, error);
	if (scenarios && scenarios->len > 1) {
		rf_fail(error, "this command takes one --clients and one number of --replicas (`ratefit simulate` "
			       "compares several)");
		return NULL;
	}
	return g_steal_pointer(&scenarios);
}
