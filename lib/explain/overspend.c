/*
 * Compares a limit's reserve with its cost, weight by weight. No amount is negative, and max_tokens bounds an answer.
 */
#include "explain/overspend.h"

#include "trace/amount.h"

#define COMMON_DECIMALS 18

static rf_int128 scaled(struct rf_fixed_point number)
{
	return (rf_int128)number.digits * rf_power_of_ten(MAX(COMMON_DECIMALS - number.decimals, 0));
}

/* The weight of a field, on a route, in the cost or field of this name. */
static rf_int128 weight_in(const rf_policy *policy, const char *name, const char *route, const char *field)
{
	const rf_cost *cost = rf_costs_find(policy->costs, name);
	if (!cost)
		return scaled((struct rf_fixed_point){ g_str_equal(name, field), 0 });
	const struct rf_weight *weight = rf_cost_weight(rf_costs_find(cost->routes, route), field);
	weight = weight ? weight : rf_cost_weight(cost, field);
	return weight ? scaled(weight->factor) : 0;
}

/* How much more of a field the limit reserves than it charges. */
static rf_int128 surplus(const rf_policy *policy, const rf_limit *limit, const char *route, const char *field)
{
	rf_int128 reserved = limit->reserve_name		  ? weight_in(policy, limit->reserve_name, route, field)
			     : g_str_equal(field, RF_PER_REQUEST) ? scaled(limit->reserve)
								  : 0;
	return reserved - weight_in(policy, limit->cost_name, route, field);
}

static bool reserves_enough(const rf_policy *policy, const rf_limit *limit, const char *route)
{
	int64_t fixed = rf_limit_cost(limit, route);
	if (fixed != RF_ABSENT)
		return fixed == 0 || (!limit->reserve_name && limit->rule.reserves &&
				      scaled(limit->reserve) >= scaled((struct rf_fixed_point){ fixed, 0 }));
	if (!limit->cost_name || !limit->rule.reserves)
		return false;
	g_autoptr(GPtrArray) fields = g_ptr_array_new();
	g_ptr_array_add(fields, RF_PER_REQUEST);
	rf_cost_list_fields(policy->costs, limit->cost_name, fields);
	if (limit->reserve_name)
		rf_cost_list_fields(policy->costs, limit->reserve_name, fields);
	for (guint i = 0; i < fields->len; i++) {
		const char *field = fields->pdata[i];
		rf_int128 spare =
			g_str_equal(field, RF_COMPLETION_TOKENS) ? surplus(policy, limit, route, RF_MAX_TOKENS) : 0;
		if (surplus(policy, limit, route, field) + spare < 0)
			return false;
	}
	return true;
}

bool rf_limit_can_overspend(const rf_policy *policy, const rf_limit *limit)
{
	struct rf_fixed_point capacity = { rf_rule_capacity(&limit->rule), limit->rule.decimals };
	if (scaled(limit->reserve) > scaled(capacity)) /* no call passes */
		return false;
	for (size_t i = 0; limit->rule.on_completion && i <= policy->routes->len; i++) {
		const char *route = rf_policy_route_name(policy, i);
		if (rf_limit_covers(limit, route) && !reserves_enough(policy, limit, route))
			return true;
	}
	return false;
}
