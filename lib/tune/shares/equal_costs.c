/* Measures each cost that a policy limits, and compares the callers' totals. */
#include "tune/shares/equal_costs.h"

#include "tune/shares/meter.h"

#define EQUAL_PARTS 100

/* Adds a limit on all requests for each cost that `costs` lacks. */
static void add_costs(GPtrArray *costs, const GPtrArray *limits)
{
	for (guint index = 0; index < limits->len; index++) {
		const rf_limit *limit = limits->pdata[index];
		bool is_new = limit->cost_logged;
		for (guint known = 0; known < costs->len; known++)
			is_new &= !rf_limits_share_unit(costs->pdata[known], limit);
		if (!is_new)
			continue;
		rf_limit *cost = rf_limit_parse("fixed-window rate=1/min cost=logged", NULL);
		cost->cost_name = g_strdup(limit->cost_name);
		g_ptr_array_add(costs, cost);
	}
}

static GPtrArray *list_costs(const rf_policy *policy)
{
	GPtrArray *costs = rf_limits_new();
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	add_costs(costs, limits);
	for (guint index = 0; index < policy->outbound->providers->len; index++) {
		const rf_provider *provider = policy->outbound->providers->pdata[index];
		add_costs(costs, provider->limits);
		add_costs(costs, provider->own_limits);
		for (guint tier = 0; tier < provider->tiers->len; tier++)
			add_costs(costs, ((const rf_provider_tier *)provider->tiers->pdata[tier])->limits);
	}
	return costs;
}

struct totals {
	const rf_meter *meter;
	const struct rf_usage *usage;
	size_t costs, callers;
};

static bool are_equal(const struct totals *totals, size_t first, size_t second)
{
	int first_decimals = rf_meter_decimals(totals->meter, first),
	    second_decimals = rf_meter_decimals(totals->meter, second), decimals = MAX(first_decimals, second_decimals);
	bool is_used = false;
	for (size_t caller = 0; caller < totals->callers; caller++) {
		const struct rf_usage *usage = totals->usage + caller * totals->costs;
		rf_int128 a = (rf_int128)usage[first].total * rf_power_of_ten(decimals - first_decimals),
			  b = (rf_int128)usage[second].total * rf_power_of_ten(decimals - second_decimals);
		if (ABS(a - b) > MIN(a, b) / EQUAL_PARTS + usage[first].requests)
			return false;
		/* Costs of a few units would all be within one of each other. */
		is_used |= MIN(a, b) > 10 * (rf_int128)usage[first].requests;
	}
	return is_used;
}

GHashTable *rf_find_equal_costs(const struct rf_judge *judge, const rf_policy *policy, GError **error)
{
	g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) costs = list_costs(policy);
	if (costs->len < 2)
		return g_steal_pointer(&groups);
	g_autoptr(rf_meter) meter = rf_meter_new(judge, policy, costs, error);
	g_autofree struct rf_usage *usage = meter ? rf_meter_usage(meter, error) : NULL;
	if (!usage)
		return NULL;
	struct totals totals = { meter, usage, costs->len,
				 rf_trace_summary(rf_caller_facts_input(judge->facts)->trace)->caller_count };
	for (guint cost = 0; cost < costs->len; cost++) {
		guint first = 0;
		while (first < cost && !are_equal(&totals, first, cost))
			first++;
		g_hash_table_insert(groups, g_strdup(rf_limit_unit(costs->pdata[cost])), GUINT_TO_POINTER(first + 1));
	}
	return g_steal_pointer(&groups);
}
