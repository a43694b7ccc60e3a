/* Finds the callers and networks that some policy treats differently, and the limits that each policy gives them. */
#include "containers/sort.h"
#include "gateway/config/networks.h"
#include "gateway/export/exporter.h"
#include "gateway/patch/cases.h"

#include <inttypes.h>

/* One imagined sender of requests. Each member may be NULL. */
struct sender {
	const char *name, *address, *tier;
	bool anonymous;
};

static void add_name(GPtrArray *names, GHashTable *seen, const char *name)
{
	if (*name && g_hash_table_add(seen, (void *)name))
		g_ptr_array_add(names, (void *)name);
}

static void add_names(GPtrArray *names, GHashTable *seen, const rf_caller_list *list)
{
	for (size_t i = 0; i < rf_caller_list_length(list); i++)
		add_name(names, seen, rf_caller_list_name(list, i));
}

GPtrArray *rf_policy_listed_names(rf_config *config, const rf_policy *policy)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	GPtrArray *names = rf_config_list(config);
	GHashTable *seen = rf_config_table(config);

	for (size_t i = 0; i < policy->callers->len; i++)
		add_name(names, seen, ((const rf_assignment *)policy->callers->pdata[i])->caller);
	for (size_t i = 0; i < policy->overrides->len; i++)
		add_name(names, seen, ((const rf_tier *)policy->overrides->pdata[i])->name);
	add_names(names, seen, policy->exempt);
	for (size_t i = 0; i < limits->len; i++) {
		add_names(names, seen, ((const rf_limit *)limits->pdata[i])->exempt);
		add_names(names, seen, ((const rf_limit *)limits->pdata[i])->only);
	}
	return names;
}

static const char *other_form(rf_config *config, const char *caller)
{
	return g_str_has_prefix(caller, RF_BEARER) ? caller + strlen(RF_BEARER)
						   : rf_config_printf(config, RF_BEARER "%s", caller);
}

static bool lists(const rf_policy *policy, const char *caller)
{
	return rf_policy_assignment(policy, caller) || rf_policy_override(policy, caller) ||
	       rf_caller_list_find(policy->exempt, caller);
}

const char *rf_listed_form(rf_config *config, const rf_policy *policy, const char *caller)
{
	return !lists(policy, caller) && lists(policy, other_form(config, caller)) ? other_form(config, caller)
										   : caller;
}

static bool is_in(rf_config *config, const rf_caller_list *list, struct sender sender)
{
	return list && ((sender.address && rf_caller_list_find(list, sender.address)) ||
			(sender.name && (rf_caller_list_find(list, sender.name) ||
					 rf_caller_list_find(list, other_form(config, sender.name)))));
}

static const rf_tier *tier_of(const struct rf_side *side, struct sender sender, const char *name)
{
	const rf_assignment *assignment = name ? rf_policy_assignment(side->policy, name) : NULL;
	const char *named = assignment && assignment->tier ? assignment->tier
			    : sender.anonymous		   ? side->anonymous_tier
							   : sender.tier;
	const rf_tier *tier = named ? rf_policy_tier(side->policy, rf_policy_tier_spelling(side->policy, named)) : NULL;

	return tier ? tier : rf_policy_tier(side->policy, side->policy->default_tier);
}

static GPtrArray *limits_of(const struct rf_cases *cases, const struct rf_side *side, struct sender sender)
{
	const rf_policy *policy = side->policy;
	const char *name = sender.name ? rf_listed_form(cases->config, policy, sender.name) : NULL;
	GPtrArray *limits =
		rf_policy_limits(policy, tier_of(side, sender, name), name ? rf_policy_override(policy, name) : NULL);

	for (guint i = limits->len; i-- > 0;) {
		const rf_limit *limit = limits->pdata[i];
		bool lacks_key =
			sender.anonymous && rf_counts_by(limit, "caller") && limit->missing == RF_MISSING_UNLIMITED;

		if (is_in(cases->config, policy->exempt, sender) || is_in(cases->config, limit->exempt, sender) ||
		    (limit->only && !is_in(cases->config, limit->only, sender)) ||
		    (limit->anonymous && !sender.anonymous) || lacks_key)
			g_ptr_array_remove_index(limits, i);
	}
	return rf_config_keep(cases->config, limits, (GDestroyNotify)g_ptr_array_unref);
}

/* Senders with the same limits share a case, but listed ones never with unlisted ones, whom no list can pick. */
static void add_sender(struct rf_cases *cases, GHashTable *by_limits, struct sender sender)
{
	struct rf_caller_case found = { rf_config_list(cases->config), sender.anonymous, sender.address };
	g_autoptr(GString) signature = g_string_new(sender.anonymous ? "anonymous" : "");

	g_string_append_printf(signature, "%s %s", sender.name ? " listed" : "", sender.address ? sender.address : "");
	for (size_t side = 0; side < cases->side_count; side++) {
		found.limits[side] = limits_of(cases, &cases->sides[side], sender);
		for (size_t i = 0; i < found.limits[side]->len; i++)
			g_string_append_printf(signature, " %zu:%p", side, found.limits[side]->pdata[i]);
	}
	GPtrArray *names = g_hash_table_lookup(by_limits, signature->str);
	if (!names) {
		names = found.names;
		found.example = rf_config_printf(cases->config, "%s%s%s",
						 sender.name	    ? "a listed caller"
						 : sender.anonymous ? "a request with no key"
								    : "an unlisted caller",
						 sender.address ? " from " : "", sender.address ? sender.address : "");
		g_hash_table_insert(by_limits, (void *)rf_config_printf(cases->config, "%s", signature->str), names);
		g_array_append_val(cases->callers, found);
	}
	if (sender.name && (names->len == 0 || names->pdata[names->len - 1] != sender.name))
		g_ptr_array_add(names, (void *)sender.name);
}

/* One address for each combination of lists that hold it. The first is NULL, for an address in none. */
static GPtrArray *sample_addresses(const struct rf_cases *cases, const GPtrArray *names)
{
	GPtrArray *samples = rf_config_list(cases->config);
	GHashTable *seen = rf_config_table(cases->config);

	g_ptr_array_add(samples, NULL);
	for (size_t i = 0; i < names->len; i++) {
		if (!rf_network_bits(cases->config, names->pdata[i]))
			continue;
		g_autoptr(GString) holders = g_string_new(NULL);
		for (size_t side = 0; side < cases->side_count; side++) {
			g_autoptr(GPtrArray) limits = rf_policy_all_limits(cases->sides[side].policy);
			g_string_append_c(
				holders,
				rf_caller_list_find(cases->sides[side].policy->exempt, names->pdata[i]) ? 'x' : '-');
			for (size_t k = 0; k < limits->len; k++) {
				const rf_limit *limit = limits->pdata[k];
				g_string_append_c(holders,
						  rf_caller_list_find(limit->exempt, names->pdata[i]) ? 'x' : '-');
				g_string_append_c(holders,
						  rf_caller_list_find(limit->only, names->pdata[i]) ? 'x' : '-');
			}
		}
		if (g_hash_table_add(seen, (void *)rf_config_printf(cases->config, "%s", holders->str)))
			g_ptr_array_add(samples, names->pdata[i]);
	}
	return samples;
}

static bool is_address(const struct rf_cases *cases, const char *name)
{
	return !strchr(name, '/') && rf_network_bits(cases->config, name);
}

static void add_unlisted(struct rf_cases *cases, GHashTable *by_limits, const char *address)
{
	bool is_one_address = address && is_address(cases, address);

	if (!is_one_address)
		add_sender(cases, by_limits, (struct sender){ .address = address, .anonymous = true });
	if (!cases->has_callers)
		return;
	add_sender(cases, by_limits, (struct sender){ .address = address });
	for (size_t side = 0; cases->requests_carry_tier && side < cases->side_count; side++)
		for (int tier = 0; tier < (int)cases->sides[side].policy->tiers->len; tier++)
			add_sender(cases, by_limits,
				   (struct sender){ .address = address,
						    .tier = rf_policy_tier_name(cases->sides[side].policy, tier) });
}

void rf_list_caller_cases(struct rf_cases *cases)
{
	GHashTable *by_limits = rf_config_table(cases->config), *seen = rf_config_table(cases->config);
	GPtrArray *names = rf_config_list(cases->config);

	for (size_t side = 0; side < cases->side_count; side++) {
		const GPtrArray *listed = rf_policy_listed_names(cases->config, cases->sides[side].policy);
		for (size_t i = 0; i < listed->len; i++)
			if (!g_hash_table_contains(seen, other_form(cases->config, listed->pdata[i])))
				add_name(names, seen, listed->pdata[i]);
	}
	const GPtrArray *addresses = sample_addresses(cases, names);
	cases->callers = rf_config_array(cases->config, sizeof(struct rf_caller_case));
	for (size_t a = 0; a < addresses->len; a++)
		add_unlisted(cases, by_limits, addresses->pdata[a]);
	for (size_t i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];

		if (is_address(cases, name))
			add_sender(cases, by_limits, (struct sender){ name, name, .anonymous = true });
		for (size_t a = 0; !rf_network_bits(cases->config, name) && a < addresses->len; a++)
			add_sender(cases, by_limits, (struct sender){ name, addresses->pdata[a] });
	}
}

const char *rf_case_key(const struct rf_cases *cases, size_t side, const struct rf_caller_case *caller,
			const rf_limit *limit)
{
	static const char *const caller_only[] = { "caller", NULL };
	g_autoptr(GPtrArray) parts = g_ptr_array_new();

	for (const char *const *role = limit->per ? (const char *const *)limit->per : caller_only; *role; role++) {
		const char *part = g_hash_table_lookup(cases->sides[side].attributes, *role);

		if (g_str_equal(*role, "caller") && caller->anonymous && limit->missing == RF_MISSING_SHARED)
			return "";
		part = g_str_equal(*role, "caller") ? caller->anonymous ? RF_ADDRESS : *role : part ? part : *role;
		if (!g_str_equal(part, "all") && !rf_list_has(parts, part))
			g_ptr_array_add(parts, (void *)part);
	}
	g_ptr_array_sort(parts, rf_compare_strings);
	return rf_config_join(cases->config, parts, "+");
}

const char *rf_case_numbers(rf_config *config, const rf_limit *limit, const char *route)
{
	struct rf_rule rule = limit->rule;
	/* A bucket refills alike over any period, but a window does not. */
	int64_t common = rf_rule_has_burst(&rule) && rule.rate.count ? rf_gcd(rule.rate.count, rule.rate.period_us) : 1;

	return rf_config_printf(config,
				"%s %" PRId64 "/%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %d %" PRId64 " %" PRId64
				" %" PRId64,
				rule.algorithm->name, rule.rate.count / common, rule.rate.period_us / common,
				rule.burst, rule.max, MIN(rule.delay, rule.burst), rule.on_completion, rule.ban_us,
				rf_limit_cost(limit, route), limit->per_seat);
}
