/* Reads a client's `reserve`, which is a share, a number, or one of those for each of several limits or costs. */
#include "policy/sections/reserves.h"

#include "policy/sections/chains.h"

#define REQUESTS "requests"
#define LOGGED "logged"

/* Fixed costs are weights of requests. */
static const char *unit_of(const rf_limit *limit)
{
	return limit->cost_name ? limit->cost_name : limit->cost_logged ? LOGGED : REQUESTS;
}

/* Every limit whose headers a client may see. The array borrows them. */
static GPtrArray *visible_limits(const rf_policy *policy)
{
	GPtrArray *limits = rf_policy_all_limits(policy);
	for (guint i = 0; i < policy->outbound->providers->len; i++) {
		const rf_provider *provider = policy->outbound->providers->pdata[i];
		g_ptr_array_extend(limits, provider->limits, NULL, NULL);
		for (guint tier = 0; tier < provider->tiers->len; tier++)
			g_ptr_array_extend(limits, ((rf_provider_tier *)provider->tiers->pdata[tier])->limits, NULL,
					   NULL);
	}
	return limits;
}

/* Thousands of tokens would be a whole limit of requests, so a bare number is for the limits on a cost, if any. */
static bool name_bare_number(const rf_yaml *node, const GPtrArray *limits, struct rf_reserve *reserve, GError **error)
{
	const char *unit = NULL;
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		if (!limit->cost_logged)
			continue;
		if (unit && !g_str_equal(unit, unit_of(limit)))
			return rf_yaml_fail(
				node, error,
				"a reserve of %s could be in %s or in %s (give a share such as 10%%, or say "
				"which, as in %s:%s)",
				node->text, unit, unit_of(limit), unit, node->text);
		unit = unit_of(limit);
	}
	reserve->name = g_intern_string(unit ? unit : REQUESTS);
	return true;
}

static void add_name(GPtrArray *names, const char *name)
{
	if (name && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
		g_ptr_array_add(names, (char *)name);
}

static bool check_name(const rf_yaml *node, const GPtrArray *limits, const char *name, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	add_name(names, REQUESTS);
	for (guint i = 0; i < limits->len; i++) {
		add_name(names, unit_of(limits->pdata[i]));
		add_name(names, ((const rf_limit *)limits->pdata[i])->name);
	}
	g_ptr_array_add(names, NULL);
	const char *const *known = (const char *const *)names->pdata;
	return g_strv_contains(known, name) || rf_yaml_fail_unknown(node, "limit or cost", name, known, error);
}

static bool read_size(const rf_yaml *node, const char *text, struct rf_reserve *reserve, GError **error)
{
	bool valid = g_str_has_suffix(text, "%")
			     ? rf_parse_share(text, &reserve->share, NULL)
			     : rf_parse_decimal(text, &reserve->amount, NULL) && reserve->amount.digits >= 0;
	return valid || rf_yaml_fail(node, error, "reserve: '%s' is no number, and no share such as 10%%", text);
}

/* `node` is an entry of a map, a SPEC's NAME:SIZE, or if it stands `alone` a size. */
static bool read_entry(const rf_yaml *node, const GPtrArray *limits, bool alone, struct rf_reserve *reserve,
		       GError **error)
{
	if (node->kind != RF_YAML_SCALAR)
		return rf_yaml_fail(node, error, "a reserve is a number, or a share such as 10%%");
	const char *key = alone ? NULL : node->key, *colon = key ? NULL : strrchr(node->text, ':');
	if (!read_size(node, colon ? colon + 1 : node->text, reserve, error))
		return false;
	g_autofree char *name = colon ? g_strndup(node->text, (size_t)(colon - node->text)) : g_strdup(key);
	reserve->name = g_intern_string(name);
	if (name)
		return check_name(node, limits, name, error);
	if (reserve->share.whole || reserve->amount.digits == 0)
		return true;
	if (!alone)
		return rf_yaml_fail(node, error, "the reserve '%s' names no limit or cost (try " REQUESTS ":%s)",
				    node->text, node->text);
	if (!name_bare_number(node, limits, reserve, error))
		return false;
	return reserve->amount.decimals == 0 || !g_str_equal(reserve->name, REQUESTS) ||
	       rf_yaml_fail(node, error, "reserve: '%s' is no number of requests (write a share with %%)", node->text);
}

bool rf_reserves_read(const rf_yaml *node, const rf_policy *policy, struct rf_reserves *reserves, GError **error)
{
	if (!node)
		return true;
	bool alone = node->kind == RF_YAML_SCALAR;
	reserves->count = alone ? 1 : rf_yaml_length(node);
	if (reserves->count > RF_MOST_RESERVES)
		return rf_yaml_fail(node, error, "more than %d reserves (name costs in place of limits)",
				    RF_MOST_RESERVES);
	g_autoptr(GPtrArray) limits = visible_limits(policy);
	for (size_t i = 0; i < reserves->count; i++)
		if (!read_entry(alone ? node : rf_yaml_at(node, i), limits, alone, &reserves->entries[i], error))
			return false;
	return true;
}

static const struct rf_reserve *find(const struct rf_reserves *reserves, const char *name)
{
	for (size_t i = 0; i < reserves->count; i++)
		if (g_strcmp0(reserves->entries[i].name, name) == 0)
			return &reserves->entries[i];
	return NULL;
}

int64_t rf_reserve_of(const struct rf_reserves *reserves, const rf_limit *limit, const struct rf_limiter *limiter)
{
	const struct rf_reserve *reserve = limit->name ? find(reserves, limit->name) : NULL;
	reserve = reserve ? reserve : find(reserves, unit_of(limit));
	reserve = reserve ? reserve : find(reserves, NULL);
	if (!reserve)
		return 0;
	rf_int128 parts = (rf_int128)limiter->most_cost * reserve->share.parts, whole = reserve->share.whole;
	if (whole == 0) {
		parts = (rf_int128)reserve->amount.digits * rf_power_of_ten(limiter->rule.decimals);
		whole = rf_power_of_ten(reserve->amount.decimals);
	}
	return (int64_t)MIN((parts + whole - 1) / whole, limiter->most_cost);
}
