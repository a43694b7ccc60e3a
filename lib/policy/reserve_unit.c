/* Checks that a limit's reserve is in the unit of its cost, as far as names and weights show their units. */
#include "policy/compiled_cost.h"

static bool names_tokens(const char *field)
{
	g_autofree char *lower = g_ascii_strdown(field, -1);
	return strstr(lower, "token") != NULL;
}

static bool is_one(struct rf_fixed_point factor)
{
	return factor.digits == rf_cost_with_decimals(1, factor.decimals);
}

/* A sum is in the unit of a field that it weighs by 1. */
static bool has_unit_of_field(const rf_cost *cost, bool (*test)(const char *field))
{
	bool found = false;
	for (guint i = 0; i < cost->weights->len; i++) {
		struct rf_weight weight = g_array_index(cost->weights, struct rf_weight, i);
		found |= is_one(weight.factor) && test(weight.field);
	}
	for (guint i = 0; i < cost->routes->len; i++)
		found |= has_unit_of_field(cost->routes->pdata[i], test);
	return found;
}

static bool counts_tokens(const GPtrArray *costs, const char *name)
{
	const rf_cost *cost = rf_costs_find(costs, name);
	return cost ? has_unit_of_field(cost, names_tokens) : names_tokens(name);
}

static bool names_no_price(const char *field)
{
	return !g_str_equal(field, RF_RESPONSE_COST) && !g_str_equal(field, RF_PER_REQUEST);
}

/* Whether the cost has a unit of its own, such as dollars or credits, which no count in the log has. */
static bool is_priced(const GPtrArray *costs, const char *name)
{
	const rf_cost *cost = rf_costs_find(costs, name);
	return cost ? !has_unit_of_field(cost, names_no_price) : g_str_equal(name, RF_RESPONSE_COST);
}

/* Weights that the user wrote for the reserve are trusted, unless they set tokens against money. */
bool rf_check_reserve_unit(const GPtrArray *costs, const rf_limit *limit, bool has_decimals, GError **error)
{
	const char *cost = limit->cost_name, *reserve = limit->reserve_name;
	if (!cost || !reserve)
		return true;
	bool is_money = (has_decimals || rf_cost_has_fractions(costs, cost)) && !counts_tokens(costs, cost);
	bool is_field = !rf_costs_find(costs, reserve);
	bool differs = counts_tokens(costs, reserve)
			       ? is_money || (is_field && is_priced(costs, cost))
			       : counts_tokens(costs, cost) && g_str_equal(reserve, RF_RESPONSE_COST);
	return !differs ||
	       rf_fail(error,
		       "the reserve '%s' is not in the unit of the cost '%s' (name a cost that is, as in `costs: "
		       "{estimate: {prompt_tokens: WEIGHT, max_tokens: WEIGHT}}` with `reserve: estimate`)",
		       reserve, cost);
}
