/* Fits the policy of a patch to the configuration: its callers' names and tiers, its key, and its rules. */
#include "gateway/export/internal.h"
#include "gateway/export/real_names.h"
#include "gateway/export/routes.h"
#include "gateway/patch/internal.h"

static bool has_host_routes(rf_config *config, const rf_policy *policy)
{
	for (size_t i = 0; i < policy->routes->len; i++)
		if (rf_route_hosts(config, policy->routes->pdata[i])->len)
			return true;
	return false;
}

/* A policy that was imported for one host would otherwise be put on them all. */
static bool check_hosts(const struct rf_import *import, const rf_policy *policy, GError **error)
{
	return !has_host_routes(import->config, import->policy) || has_host_routes(import->config, policy) ||
	       rf_fail_at(error, import->request->paths[0], 0,
			  "its limits differ by host, and the policy has no route by host (name the host that the "
			  "policy is for with --host, or start from the import of all hosts)");
}

/* The log's field that names the policy's callers: "" for their addresses, and NULL if nothing says. */
static const char *caller_field(const struct rf_export *export)
{
	const char *named = rf_field_of_role(export->input, "caller");

	return named ? named : rf_fitted_caller_field(export);
}

/* Sets `caller_attribute` for a configuration that counts only by address, from --key or the policy. */
static bool take_policys_caller(struct rf_patch *patch, const struct rf_export *export, GError **error)
{
	const char *given = rf_given_attribute(export, "caller"), *field = caller_field(export);

	patch->caller_attribute = given ? given : field ? rf_attribute_of_field(export, field) : RF_ADDRESS;
	if (!given && !field && rf_any_limit(export->policy, rf_counts_by, "caller"))
		rf_patch_note(
			patch, NULL,
			"the caller is taken to be the address, as in the configuration (name another with --key)");
	if (patch->caller_attribute && rf_export_can_read(export, patch->caller_attribute))
		return true;
	patch->caller_attribute = RF_ADDRESS;
	return !given || rf_fail(error, "--key: %s cannot name the caller by that", export->gateway->name);
}

/* Sets `caller_attribute`. It fails if the policy's callers are not those that the configuration counts. */
static bool choose_caller(struct rf_patch *patch, const struct rf_export *export, GError **error)
{
	const struct rf_import *import = patch->import;
	const struct rf_import_field *caller = rf_import_field(import, "caller");
	const char *own = rf_field_of_role(import->policy->input, "caller"), *field = caller_field(export);

	if (!caller)
		return take_policys_caller(patch, export, error);
	patch->caller_attribute = import->caller_variable ? import->caller_variable : caller->attribute;
	if (!own || !field || g_str_equal(own, field) ||
	    g_strcmp0(rf_attribute_of_field(export, field), caller->attribute) == 0)
		return true;
	return rf_fail_at(
		error, import->request->paths[0], 0,
		"it counts callers by '%s', but the policy's caller is %s%s (if both hold the same value, say "
		"so with --field caller='%s')",
		own, *field ? "" : "the address", field, own);
}

static bool check_names(rf_config *config, const rf_policy *policy, GError **error)
{
	const GPtrArray *names = rf_policy_listed_names(config, policy);

	for (size_t i = 0; i < names->len; i++)
		if (rf_is_hidden_name(names->pdata[i]))
			return rf_fail(
				error,
				"no request carries a fingerprint or a shortened key, such as %s (give --callers a CSV "
				"with the real names in a column headed `caller`)",
				(char *)names->pdata[i]);
	return true;
}

/* Where the policy takes tiers from the log, a caller that it does not place stays on the tier that it has today. */
static void keep_tiers(const struct rf_import *import, const struct rf_export *export, rf_policy *policy)
{
	const GPtrArray *sources[] = { import->policy->callers, export->logged_tiers->callers };

	for (size_t s = 0; s < (import->caller_lookups->len && import->tier_variable ? 1 : 2); s++) {
		for (size_t i = 0; i < sources[s]->len; i++) {
			const rf_assignment *known = sources[s]->pdata[i];
			const char *caller = rf_listed_form(import->config, policy, known->caller);
			const rf_assignment *own = rf_policy_assignment(policy, caller);
			const char *tier = rf_policy_tier_spelling(policy, known->tier);

			if (!(own && own->tier) && tier && rf_policy_tier(policy, tier))
				rf_policy_assign(policy, caller, tier);
		}
	}
}

/* Gives each limit the rule that the gateway would run. Those that need more than that are left to the exporter. */
static void convert_rules(struct rf_patch *patch, const struct rf_gateway *gateway, rf_policy *policy)
{
	g_autoptr(GPtrArray) todays = rf_policy_all_limits(patch->import->policy),
			     limits = rf_policy_all_limits(policy);

	for (size_t i = 0; i < limits->len; i++) {
		rf_limit *limit = limits->pdata[i];
		struct rf_rule rule = limit->rule;
		bool is_native = false;

		for (size_t t = 0; t < todays->len; t++)
			is_native |= ((const rf_limit *)todays->pdata[t])->rule.algorithm == rule.algorithm;
		if (rf_rule_caps_concurrency(&rule) && gateway->exporter->concurrency_algorithm && !is_native) {
			limit->rule = rf_rule_of(gateway->exporter->concurrency_algorithm);
			limit->rule.max = rule.max;
			limit->stage = limit->rule.algorithm->after_holds ? 2 : 1;
		} else if (rule.algorithm == &rf_token_bucket && !rule.ban_us && !rule.count_refused &&
			   !rule.on_completion && rule.burst && rf_limit_cost(limit, NULL) == 1 &&
			   !limit->route_costs->len && !limit->per_seat) {
			limit->rule = gateway->bucket(rule.rate, rule.burst);
			g_autofree char *words = rf_limit_words(limit);
			if (limit->rule.algorithm != &rf_nginx || rf_nginx_rounds(&limit->rule) ||
			    rf_rate_compare(rule.rate, limit->rule.rate))
				rf_patch_note(patch, limit, "it becomes %s, which decides differently", words);
		} else if (rule.algorithm == &rf_nginx && gateway->bucket == rf_nginx_bucket) {
			limit->rule.rate = gateway->bucket(rule.rate, 1).rate;
			if (rf_rate_compare(rule.rate, limit->rule.rate))
				rf_patch_note(patch, limit, "its rate is rounded up to %s",
					      rf_rule_rate_spec(&limit->rule).text);
		}
	}
	if (gateway->patcher->round_rules)
		gateway->patcher->round_rules(patch, limits);
}

const struct rf_applied_limit *rf_patch_namesake(const struct rf_patch *patch, const rf_limit *limit)
{
	g_autoptr(GPtrArray) todays = rf_policy_all_limits(patch->import->policy);

	for (size_t i = 0; i < todays->len; i++) {
		const rf_limit *today = todays->pdata[i];
		if (today->rule.algorithm == limit->rule.algorithm && g_strcmp0(today->name, limit->name) == 0)
			return g_hash_table_lookup(patch->import->applied, today);
	}
	return NULL;
}

void rf_patch_round(struct rf_patch *patch, rf_limit *limit, struct rf_rule rule)
{
	const char *before = rf_case_numbers(patch->config, limit, NULL);

	limit->rule = rule;
	g_autofree char *words = rf_limit_words(limit);
	if (!g_str_equal(before, rf_case_numbers(patch->config, limit, NULL)))
		rf_patch_note(patch, limit, "it is rounded up to %s, which the gateway can say", words);
}

static bool feeds_no_limit(const GPtrArray *all, const rf_limit *limit)
{
	for (size_t i = 0; limit->counter && i < all->len; i++) {
		const rf_limit *other = all->pdata[i];
		if (g_strcmp0(other->counter, limit->counter) == 0 &&
		    rf_rule_capacity(&other->rule) != RF_NEVER_REACHED)
			return false;
	}
	return limit->counter && rf_rule_capacity(&limit->rule) == RF_NEVER_REACHED;
}

/* A limit that only counts has no use once the limits that refused by its counter are gone. */
static void drop_idle_counters(rf_policy *policy)
{
	g_autoptr(GPtrArray) all = rf_policy_all_limits(policy), idle = g_ptr_array_new();

	for (size_t i = 0; i < all->len; i++)
		if (feeds_no_limit(all, all->pdata[i]))
			g_ptr_array_add(idle, all->pdata[i]);
	for (size_t i = 0; i < idle->len; i++) {
		bool is_gone = g_ptr_array_remove(policy->limits, idle->pdata[i]);
		for (size_t tier = 0; !is_gone && tier < policy->tiers->len; tier++)
			is_gone = g_ptr_array_remove(rf_tier_at(policy, (int)tier)->limits, idle->pdata[i]);
	}
}

rf_policy *rf_wanted_policy(struct rf_patch *patch, const struct rf_gateway *gateway,
			    const struct rf_export_request *request, GError **error)
{
	const struct rf_import *import = patch->import;
	struct rf_export *export = rf_export_new(gateway, request, patch->config);

	if (!rf_export_find_callers(export, error))
		return NULL;
	rf_policy *policy = (rf_policy *)export->policy;
	rf_real_names_apply(rf_real_names_new(patch->config, import->policy, NULL, NULL, NULL), policy);
	if (!check_hosts(import, policy, error) || !choose_caller(patch, export, error) ||
	    !check_names(patch->config, policy, error))
		return NULL;
	if (rf_export_takes_logged_tiers(export))
		keep_tiers(import, export, policy);
	drop_idle_counters(policy);
	if (!request->shadow)
		convert_rules(patch, gateway, policy);
	return policy;
}
