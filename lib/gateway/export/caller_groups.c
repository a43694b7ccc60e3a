/* Flattens tiers, overrides, seats and exempt callers into plans: all that a gateway's map can tell apart. */
#include "gateway/config/networks.h"
#include "gateway/export/keys.h"

#include <inttypes.h>

struct flattening {
	struct rf_export *export;
	GHashTable *plans, *limits; /* by what sets each apart */
	GHashTable *plan_ids;
};

/* A limit as one caller meets it. */
struct met {
	const rf_limit *limit;
	struct rf_rule rule;
	bool by_name; /* `only` names the caller, so its networks do not matter */
	const char *identity;
};

/* Where the address is the caller, a gateway that has no lists of networks can still list single addresses. */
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

struct rf_exported *rf_export_add(struct rf_export *export, const struct rf_exported *like, const char *preferred_name)
{
	struct rf_exported *exported = rf_config_new0(export->config, struct rf_exported);

	*exported = (struct rf_exported){
		rf_config_name(export->config, export->ids, preferred_name, "limit"), like->written, like->wanted,
		rf_config_keep(export->config, rf_limit_copy(like->limit), (GDestroyNotify)rf_limit_free),
		rf_config_list(export->config)
	};
	g_ptr_array_add(export->limits, exported);
	return exported;
}

void rf_export_attach(struct rf_exported *exported, struct rf_caller_group *plan)
{
	g_ptr_array_add(exported->plans, plan);
	g_ptr_array_add(plan->limits, exported);
}

void rf_export_remove(struct rf_export *export, struct rf_exported *exported)
{
	g_ptr_array_remove(export->limits, exported);
	for (size_t i = 0; i < exported->plans->len; i++)
		g_ptr_array_remove(((struct rf_caller_group *)exported->plans->pdata[i])->limits, exported);
}

bool rf_export_is_usual(const struct rf_export *export, const struct rf_exported *exported)
{
	return exported->plans->pdata[0] == export->plans->pdata[0];
}

const GPtrArray *rf_export_listed(struct rf_export *export, const struct rf_exported *exported)
{
	GPtrArray *callers = rf_config_list(export->config);
	for (size_t i = 1; i < export->plans->len; i++) {
		const struct rf_caller_group *plan = export->plans->pdata[i];
		if (g_ptr_array_find(exported->plans, plan, NULL) != rf_export_is_usual(export, exported))
			g_ptr_array_extend(callers, plan->callers, NULL, NULL);
	}
	return callers;
}

static struct rf_exported *new_exported(struct rf_export *export, const struct met *met, const char *preferred_name)
{
	struct rf_exported *exported = rf_export_add(
		export, &(struct rf_exported){ NULL, met->limit, met->rule, (rf_limit *)met->limit }, preferred_name);
	rf_limit *limit = exported->limit;

	limit->rule = met->rule;
	limit->per_seat = limit->seats_included = limit->cap = 0;
	g_clear_pointer(&limit->exempt, rf_caller_list_free);
	g_clear_pointer(&limit->only, rf_caller_list_free);
	add_networks(export, &limit->exempt, met->limit->exempt);
	add_networks(export, &limit->exempt, export->policy->exempt);
	add_networks(export, &limit->only, met->by_name ? NULL : met->limit->only);
	return exported;
}

static void attach(struct flattening *flattening, const struct met *met, struct rf_caller_group *plan)
{
	struct rf_export *export = flattening->export;
	struct rf_exported *exported = g_hash_table_lookup(flattening->limits, met->identity);
	const char *name = met->limit->name ? met->limit->name : rf_rule_caps_concurrency(&met->rule) ? "busy" : "";
	bool common = g_ptr_array_find(export->policy->limits, met->limit, NULL);
	bool spans = rf_export_can(export, RF_CAN_SPAN_TIERS);

	if (exported && !spans && !rf_export_can(export, RF_CAN_SHARE) && !rf_counts_by(met->limit, "caller"))
		rf_export_note(export, exported, "each tier gets counters of its own");
	if (!exported || !spans) {
		bool bare = *name && (g_str_has_prefix(name, plan->id) || export->policy->tiers->len == 1);
		exported = new_exported(
			export, met,
			rf_config_printf(export->config, "%s %s", bare || (common && spans) ? "" : plan->id, name));
		g_hash_table_insert(flattening->limits, (void *)met->identity, exported);
	}
	rf_export_attach(exported, plan);
}

/* `caller` is NULL for the tier as it stands. */
static GArray *limits_met(struct rf_export *export, const rf_tier *tier, const char *caller)
{
	const rf_policy *policy = export->policy;
	const rf_assignment *assignment = caller ? rf_policy_assignment(policy, caller) : NULL;
	g_autoptr(GPtrArray) limits =
		rf_policy_limits(policy, tier, caller ? rf_policy_override(policy, caller) : NULL);
	GArray *list = g_array_new(false, false, sizeof(struct met));

	for (size_t i = 0; i < limits->len && !(caller && rf_caller_list_find(policy->exempt, caller)); i++) {
		const rf_limit *limit = limits->pdata[i];
		struct met met = { limit,
				   rf_limit_rule(limit, assignment && assignment->seats != RF_ABSENT
								? assignment->seats
								: RF_DEFAULT_SEATS),
				   caller && rf_caller_list_find(limit->only, caller) };

		if ((caller && rf_caller_list_find(limit->exempt, caller)) ||
		    (limit->only && !met.by_name && !has_networks(export, limit->only)))
			continue;
		met.identity =
			rf_config_printf(export->config, "%p %p %" PRId64 " %" PRId64 " %d;", (const void *)limit,
					 g_ptr_array_find(policy->limits, limit, NULL) ? NULL : (const void *)tier,
					 met.rule.rate.count, met.rule.max, met.by_name);
		g_array_append_val(list, met);
	}
	return list;
}

/* What sets a plan apart from the others, given the limits that it meets. */
static char *plan_identity(const struct rf_export *export, const rf_tier *tier, const char *caller, const GArray *list)
{
	GString *identity =
		g_string_new(caller && rf_caller_list_find(export->policy->exempt, caller) ? "\n" : tier->name);

	for (size_t i = 0; i < list->len; i++)
		g_string_append_printf(identity, "\n%s", g_array_index(list, struct met, i).identity);
	return g_string_free(identity, false);
}

static struct rf_caller_group *find_plan(struct flattening *flattening, const rf_tier *tier, const char *caller)
{
	struct rf_export *export = flattening->export;
	g_autoptr(GArray) list = limits_met(export, tier, caller);
	bool exempt = caller && rf_caller_list_find(export->policy->exempt, caller);
	g_autofree char *identity = plan_identity(export, tier, caller, list);
	struct rf_caller_group *plan = g_hash_table_lookup(flattening->plans, identity);

	if (plan)
		return plan;
	plan = rf_config_new0(export->config, struct rf_caller_group);
	*plan = (struct rf_caller_group){
		rf_config_name(export->config, flattening->plan_ids, exempt ? "exempt" : tier->name, "tier"),
		exempt ? "exempt" : tier->name, rf_config_list(export->config), rf_config_list(export->config)
	};
	g_hash_table_insert(flattening->plans, (void *)rf_config_printf(export->config, "%s", identity), plan);
	g_ptr_array_add(export->plans, plan);
	for (size_t i = 0; i < list->len; i++)
		attach(flattening, &g_array_index(list, struct met, i), plan);
	return plan;
}

struct rf_caller_group *rf_export_tier_group(const struct rf_export *export, const char *tier)
{
	size_t i = 0;

	while (!g_str_equal(((const struct rf_caller_group *)export->plans->pdata[i])->tier, tier))
		i++;
	return export->plans->pdata[i];
}

/* Whether the caller meets just its tier's limits, whichever tier that is. */
static bool is_ordinary(struct flattening *flattening, const char *caller)
{
	const rf_policy *policy = flattening->export->policy;

	for (size_t i = 0; i < policy->tiers->len; i++) {
		const rf_tier *tier = policy->tiers->pdata[i];
		g_autoptr(GArray) own = limits_met(flattening->export, tier, caller);
		g_autofree char *identity = plan_identity(flattening->export, tier, caller, own);

		if (g_hash_table_lookup(flattening->plans, identity) !=
		    rf_export_tier_group(flattening->export, tier->name))
			return false;
	}
	return true;
}

static void place_caller(struct flattening *flattening, GHashTable *placed, const char *caller)
{
	struct rf_export *export = flattening->export;
	const rf_policy *policy = export->policy;
	const rf_assignment *assignment = rf_policy_assignment(policy, caller);

	if (!*caller || !g_hash_table_add(placed, (void *)caller))
		return;
	if (!assignment || !assignment->tier) {
		if (export->tier_source && is_ordinary(flattening, caller))
			return;
		assignment = rf_policy_assignment(export->logged_tiers, caller);
		export->tierless_callers +=
			export->tier_source && !assignment && !rf_caller_list_find(policy->exempt, caller);
	}
	struct rf_caller_group *plan = find_plan(
		flattening, rf_policy_tier(policy, assignment ? assignment->tier : policy->default_tier), caller);
	if (plan != export->plans->pdata[0] || export->tier_source)
		g_ptr_array_add(plan->callers, (void *)caller);
}

static void place_caller_list(struct flattening *flattening, GHashTable *placed, const rf_caller_list *caller_list)
{
	for (size_t i = 0; i < rf_caller_list_length(caller_list); i++)
		if (!is_network(flattening->export, rf_caller_list_name(caller_list, i)))
			place_caller(flattening, placed, rf_caller_list_name(caller_list, i));
}

void rf_export_flatten(struct rf_export *export)
{
	const rf_policy *policy = export->policy;
	rf_config *config = export->config;
	struct flattening flattening = { export, rf_config_table(config), rf_config_table(config),
					 rf_config_table(config) };
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	GHashTable *placed = rf_config_table(config);

	find_plan(&flattening, rf_policy_tier(policy, policy->default_tier), NULL);
	/* A gateway that lists no callers gets no plan for a tier that nobody is on. */
	for (size_t i = 0; rf_export_lists_callers(export) && i < policy->tiers->len; i++)
		find_plan(&flattening, policy->tiers->pdata[i], NULL);
	for (size_t i = 0; i < policy->callers->len; i++)
		place_caller(&flattening, placed, ((const rf_assignment *)policy->callers->pdata[i])->caller);
	for (size_t i = 0; i < policy->overrides->len; i++)
		place_caller(&flattening, placed, ((const rf_tier *)policy->overrides->pdata[i])->name);
	place_caller_list(&flattening, placed, policy->exempt);
	for (size_t i = 0; i < limits->len; i++) {
		place_caller_list(&flattening, placed, ((const rf_limit *)limits->pdata[i])->exempt);
		place_caller_list(&flattening, placed, ((const rf_limit *)limits->pdata[i])->only);
	}
	for (size_t i = 0; i < export->logged_tiers->callers->len; i++)
		place_caller(&flattening, placed,
			     ((const rf_assignment *)export->logged_tiers->callers->pdata[i])->caller);
}
