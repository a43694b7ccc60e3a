/*
 * Sorts a policy's callers into groups that have the same limits. A gateway knows nothing of tiers, overrides, seats or
 * exempt callers, but it can map each caller to a group.
 */
#include "gateway/config/networks.h"
#include "gateway/export/internal.h"

#include <inttypes.h>

struct grouping {
	struct rf_export *export;
	GHashTable *groups, *limits; /* by signature */
	GHashTable *group_ids;
	GHashTable *common; /* the limits of the policy itself, which every tier has */
	GPtrArray *caller_lists; /* the policy's `exempt`, and each limit's `exempt` and `only` */
	GHashTable *plain_groups; /* by tier: the group of its callers that have nothing of their own */
};

/* A limit as it applies to one caller. */
struct caller_limit {
	const rf_limit *limit;
	struct rf_rule rule;
	bool by_name; /* the limit's `only` names the caller, so the networks in `only` do not matter */
	const char *signature;
};

/*
 * Whether a list's entry is exported as a network. If the address names the caller, a gateway that has no lists of
 * networks can still list a single address as a caller.
 */
static bool is_network(struct rf_export *export, const char *entry)
{
	return rf_network_bits(export->config, entry) &&
	       (rf_export_can(export, RF_CAN_NETWORKS) || !g_str_equal(export->key, RF_ADDRESS) || strchr(entry, '/'));
}

static void add_networks(struct rf_export *export, rf_caller_list **networks, const rf_caller_list *caller_list)
{
	for (size_t i = 0; i < rf_caller_list_length(caller_list); i++)
		if (is_network(export, rf_caller_list_name(caller_list, i)))
			rf_caller_list_add(networks, rf_caller_list_name(caller_list, i), "");
}

static bool has_networks(struct rf_export *export, const rf_caller_list *caller_list)
{
	size_t i = 0;

	while (i < rf_caller_list_length(caller_list) && !is_network(export, rf_caller_list_name(caller_list, i)))
		i++;
	return i < rf_caller_list_length(caller_list);
}

static struct rf_exported_limit *new_exported(struct rf_export *export, const struct caller_limit *caller_limit,
					      const char *preferred_name)
{
	struct rf_exported_limit *exported =
		rf_export_add(export,
			      &(struct rf_exported_limit){ NULL, caller_limit->limit, caller_limit->rule,
							   (rf_limit *)caller_limit->limit },
			      preferred_name);
	rf_limit *limit = exported->limit;

	limit->rule = caller_limit->rule;
	limit->per_seat = limit->seats_included = limit->cap = 0;
	g_clear_pointer(&limit->exempt, rf_caller_list_free);
	g_clear_pointer(&limit->only, rf_caller_list_free);
	add_networks(export, &limit->exempt, caller_limit->limit->exempt);
	add_networks(export, &limit->exempt, export->policy->exempt);
	add_networks(export, &limit->only, caller_limit->by_name ? NULL : caller_limit->limit->only);
	return exported;
}

static void attach(struct grouping *grouping, const struct caller_limit *caller_limit, struct rf_caller_group *group)
{
	struct rf_export *export = grouping->export;
	struct rf_exported_limit *exported = g_hash_table_lookup(grouping->limits, caller_limit->signature);
	const char *name = caller_limit->limit->name			   ? caller_limit->limit->name
			   : rf_rule_caps_concurrency(&caller_limit->rule) ? "busy"
									   : "";
	bool common = g_hash_table_contains(grouping->common, caller_limit->limit);
	bool spans = rf_export_can(export, RF_CAN_SPAN_TIERS);

	if (exported && !spans && !rf_export_can(export, RF_CAN_SHARE) && !rf_counts_by(caller_limit->limit, "caller"))
		rf_export_note(export, exported, "each tier gets counters of its own");
	if (!exported || !spans) {
		bool needs_no_prefix = *name && (g_str_has_prefix(name, group->id) || export->policy->tiers->len == 1);
		exported = new_exported(export, caller_limit,
					rf_config_printf(export->config, "%s %s",
							 needs_no_prefix || (common && spans) ? "" : group->id, name));
		g_hash_table_insert(grouping->limits, (void *)caller_limit->signature, exported);
	}
	rf_export_attach(exported, group);
}

/* Lists the struct caller_limit of a caller on a tier. With a NULL `caller`, they are the tier's own. */
static GArray *limits_of_caller(const struct grouping *grouping, const rf_tier *tier, const char *caller)
{
	struct rf_export *export = grouping->export;
	const rf_policy *policy = export->policy;
	const rf_assignment *assignment = caller ? rf_policy_assignment(policy, caller) : NULL;
	g_autoptr(GPtrArray) limits =
		rf_policy_limits(policy, tier, caller ? rf_policy_override(policy, caller) : NULL);
	GArray *list = g_array_new(false, false, sizeof(struct caller_limit));

	for (size_t i = 0; i < limits->len && !(caller && rf_caller_list_find(policy->exempt, caller)); i++) {
		const rf_limit *limit = limits->pdata[i];
		struct caller_limit caller_limit = { limit,
						     rf_limit_rule(limit, assignment && assignment->seats != RF_ABSENT
										  ? assignment->seats
										  : RF_DEFAULT_SEATS),
						     caller && rf_caller_list_find(limit->only, caller) };

		if ((caller && rf_caller_list_find(limit->exempt, caller)) ||
		    (limit->only && !caller_limit.by_name && !has_networks(export, limit->only)))
			continue;
		caller_limit.signature =
			rf_config_printf(export->config, "%p %p %" PRId64 " %" PRId64 " %d;", (const void *)limit,
					 g_hash_table_contains(grouping->common, limit) ? NULL : (const void *)tier,
					 caller_limit.rule.rate.count, caller_limit.rule.max, caller_limit.by_name);
		g_array_append_val(list, caller_limit);
	}
	return list;
}

/* A text that is equal for callers that belong in one group, given the list of their limits. */
static char *group_signature(const struct rf_export *export, const rf_tier *tier, const char *caller,
			     const GArray *list)
{
	GString *signature =
		g_string_new(caller && rf_caller_list_find(export->policy->exempt, caller) ? "\n" : tier->name);

	for (size_t i = 0; i < list->len; i++)
		g_string_append_printf(signature, "\n%s", g_array_index(list, struct caller_limit, i).signature);
	return g_string_free(signature, false);
}

static struct rf_caller_group *find_group_by_limits(struct grouping *grouping, const rf_tier *tier, const char *caller)
{
	struct rf_export *export = grouping->export;
	g_autoptr(GArray) list = limits_of_caller(grouping, tier, caller);
	bool exempt = caller && rf_caller_list_find(export->policy->exempt, caller);
	g_autofree char *signature = group_signature(export, tier, caller, list);
	struct rf_caller_group *group = g_hash_table_lookup(grouping->groups, signature);

	if (group)
		return group;
	group = rf_config_new0(export->config, struct rf_caller_group);
	*group = (struct rf_caller_group){ rf_config_unique_name(export->config, grouping->group_ids,
								 exempt ? "exempt" : tier->name, "tier"),
					   exempt ? "exempt" : tier->name, rf_config_list(export->config),
					   rf_config_list(export->config), export->groups->len };
	g_hash_table_insert(grouping->groups, (void *)rf_config_printf(export->config, "%s", signature), group);
	g_ptr_array_add(export->groups, group);
	for (size_t i = 0; i < list->len; i++)
		attach(grouping, &g_array_index(list, struct caller_limit, i), group);
	return group;
}

/* Whether the policy says more of the caller than its tier. */
static bool is_singled_out(const struct grouping *grouping, const char *caller)
{
	const rf_policy *policy = grouping->export->policy;
	const rf_assignment *assignment = rf_policy_assignment(policy, caller);
	bool is_named = rf_policy_override(policy, caller) || (assignment && assignment->seats != RF_ABSENT);

	for (size_t i = 0; i < grouping->caller_lists->len && !is_named; i++)
		is_named = rf_caller_list_find(grouping->caller_lists->pdata[i], caller);
	return is_named;
}

static struct rf_caller_group *find_group(struct grouping *grouping, const rf_tier *tier, const char *caller)
{
	if (caller && is_singled_out(grouping, caller))
		return find_group_by_limits(grouping, tier, caller);
	if (!g_hash_table_contains(grouping->plain_groups, tier))
		g_hash_table_insert(grouping->plain_groups, (void *)tier, find_group_by_limits(grouping, tier, NULL));
	return g_hash_table_lookup(grouping->plain_groups, tier);
}

/* Whether the caller has just its tier's limits, whichever tier that is. */
static bool has_only_tier_limits(struct grouping *grouping, const char *caller)
{
	const rf_policy *policy = grouping->export->policy;

	if (!is_singled_out(grouping, caller))
		return true;
	for (size_t i = 0; i < policy->tiers->len; i++) {
		const rf_tier *tier = policy->tiers->pdata[i];
		g_autoptr(GArray) own = limits_of_caller(grouping, tier, caller);
		g_autofree char *signature = group_signature(grouping->export, tier, caller, own);

		if (g_hash_table_lookup(grouping->groups, signature) !=
		    rf_export_tier_group(grouping->export, tier->name))
			return false;
	}
	return true;
}

static void place_caller(struct grouping *grouping, GHashTable *placed, const char *caller)
{
	struct rf_export *export = grouping->export;
	const rf_policy *policy = export->policy;
	const rf_assignment *assignment = rf_policy_assignment(policy, caller);

	if (!*caller || !g_hash_table_add(placed, (void *)caller))
		return;
	if (!assignment || !assignment->tier) {
		if (export->tier_attribute && has_only_tier_limits(grouping, caller))
			return;
		assignment = rf_policy_assignment(export->logged_tiers, caller);
		export->tierless_callers +=
			export->tier_attribute && !assignment && !rf_caller_list_find(policy->exempt, caller);
	}
	struct rf_caller_group *group = find_group(
		grouping, rf_policy_tier(policy, assignment ? assignment->tier : policy->default_tier), caller);
	if (group != export->groups->pdata[0] || export->tier_attribute)
		g_ptr_array_add(group->callers, (void *)caller);
}

static void place_caller_list(struct grouping *grouping, GHashTable *placed, const rf_caller_list *caller_list)
{
	for (size_t i = 0; i < rf_caller_list_length(caller_list); i++)
		if (!is_network(grouping->export, rf_caller_list_name(caller_list, i)))
			place_caller(grouping, placed, rf_caller_list_name(caller_list, i));
}

static GPtrArray *caller_lists_of(const struct rf_export *export)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(export->policy);
	GPtrArray *lists = rf_config_list(export->config);

	g_ptr_array_add(lists, export->policy->exempt);
	for (size_t i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		if (limit->exempt)
			g_ptr_array_add(lists, limit->exempt);
		if (limit->only)
			g_ptr_array_add(lists, limit->only);
	}
	return lists;
}

void rf_export_group_callers(struct rf_export *export)
{
	const rf_policy *policy = export->policy;
	rf_config *config = export->config;
	struct grouping grouping = { export,
				     rf_config_table(config),
				     rf_config_table(config),
				     rf_config_table(config),
				     rf_config_pointer_table(config),
				     caller_lists_of(export),
				     rf_config_pointer_table(config) };
	GHashTable *placed = rf_config_table(config);

	for (size_t i = 0; i < policy->limits->len; i++)
		g_hash_table_add(grouping.common, policy->limits->pdata[i]);
	find_group(&grouping, rf_policy_tier(policy, policy->default_tier), NULL);
	/* A gateway that cannot list callers gets no group for a tier that nobody is on. */
	for (size_t i = 0; rf_export_lists_callers(export) && i < policy->tiers->len; i++)
		find_group(&grouping, policy->tiers->pdata[i], NULL);
	for (size_t i = 0; i < policy->callers->len; i++)
		place_caller(&grouping, placed, ((const rf_assignment *)policy->callers->pdata[i])->caller);
	for (size_t i = 0; i < policy->overrides->len; i++)
		place_caller(&grouping, placed, ((const rf_tier *)policy->overrides->pdata[i])->name);
	for (size_t i = 0; i < grouping.caller_lists->len; i++)
		place_caller_list(&grouping, placed, grouping.caller_lists->pdata[i]);
	for (size_t i = 0; i < export->logged_tiers->callers->len; i++)
		place_caller(&grouping, placed,
			     ((const rf_assignment *)export->logged_tiers->callers->pdata[i])->caller);
}
