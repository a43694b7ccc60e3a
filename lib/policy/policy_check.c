/*
 * Checks that a policy is consistent: every name in it resolves, and every limit has numbers that its algorithm
 * accepts.
 */
#include "policy/keys.h"

#define MOST_IMPLIED_TIERS 100
#define MOST_ANCESTORS 32
#define LEAST_WITHOUT_CENTS 10000

/* A node that stands for a line of the policy, for errors. */
#define PLACE(policy, at_line) (&(rf_yaml){ .file = (policy)->file, .line = (at_line) })

/* `named` holds routes or tiers, which both begin with their name. */
static bool fail_unknown(const rf_yaml *place, const char *noun, const char *typed, const GPtrArray *named,
			 GError **error)
{
	g_autofree const char **names = g_new0(const char *, named->len + 1);
	for (guint i = 0; i < named->len; i++)
		names[i] = *(char **)named->pdata[i];
	return rf_yaml_fail_unknown(place, noun, typed, names, error);
}

bool rf_policy_check_tier_name(const rf_policy *policy, const char *name, const rf_yaml *place, GError **error)
{
	return !name || rf_policy_tier(policy, name) || fail_unknown(place, "tier", name, policy->tiers, error);
}

bool rf_policy_check_route_name(const rf_policy *policy, const char *name, const rf_yaml *place, GError **error)
{
	return rf_policy_route_index(policy, name) >= 0 || fail_unknown(place, "route", name, policy->routes, error);
}

static bool check_route_name(const rf_policy *policy, const char *name, const rf_limit *limit, GError **error)
{
	return rf_policy_check_route_name(policy, name, PLACE(policy, limit->line), error);
}

static bool check_route_names(const rf_policy *policy, GStrv names, const rf_limit *limit, GError **error)
{
	for (; names && *names; names++)
		if (!check_route_name(policy, *names, limit, error))
			return false;
	return true;
}

static bool check_limit(const rf_policy *policy, const rf_limit *limit, GError **error)
{
	if (!rf_limit_check(limit, 0, error) || !rf_policy_ask_for_limit(policy, limit, error))
		return rf_yaml_locate(PLACE(policy, limit->line), error);
	for (guint i = 0; limit->per_seat && i < policy->callers->len; i++) {
		const rf_assignment *assignment = policy->callers->pdata[i];
		if (assignment->seats > 0 && !rf_limit_check(limit, assignment->seats, error)) {
			g_prefix_error(error, "with %s: ", rf_counted(assignment->seats, "seat").text);
			return rf_yaml_locate(PLACE(policy, limit->line), error);
		}
	}
	for (guint i = 0; i < limit->route_costs->len; i++)
		if (!check_route_name(policy, g_array_index(limit->route_costs, struct rf_route_cost, i).route, limit,
				      error))
			return false;
	return check_route_names(policy, limit->routes, limit, error) &&
	       check_route_names(policy, limit->except, limit, error);
}

static bool check_limits(const rf_policy *policy, const GPtrArray *limits, GError **error)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		if (limit->name && !g_hash_table_add(names, limit->name))
			return rf_yaml_fail(PLACE(policy, limit->line), error,
					    "two limits in one list are named '%s' (rename one)", limit->name);
		if (!check_limit(policy, limit, error))
			return false;
	}
	return true;
}

/* Whether two limits can use one state. A bucket's units depend on its rate, and a window's count on its length. */
static bool can_share_state(const rf_limit *a, const rf_limit *b)
{
	const struct rf_rule *first = &a->rule, *second = &b->rule;
	bool count_matters = rf_rule_has_burst(first) || first->algorithm->family == RF_FAMILY_SLIDING_LOG;
	return g_strcmp0(a->cost_name, b->cost_name) == 0 && rf_limits_share_key(a, b) && a->missing == b->missing &&
	       first->algorithm == second->algorithm && first->rate.period_us == second->rate.period_us &&
	       first->months == second->months && first->align == second->align && !first->ban_us == !second->ban_us &&
	       (!count_matters || first->rate.count == second->rate.count);
}

static bool check_counters(const rf_policy *policy, const rf_tier *tier, const rf_tier *override, GError **error)
{
	g_autoptr(GPtrArray) limits = rf_policy_limits(policy, tier, override);
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		for (guint j = 0; limit->counter && j < i; j++) {
			const rf_limit *earlier = limits->pdata[j];
			if (g_strcmp0(earlier->counter, limit->counter) == 0 && rf_limits_overlap(earlier, limit))
				return rf_yaml_fail(
					PLACE(policy, limit->line), error,
					"a request could be charged twice to the counter '%s' (give its limits "
					"different routes)",
					limit->counter);
		}
	}
	return true;
}

static bool check_shared_states(const rf_policy *policy, GError **error)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	g_autoptr(GHashTable) first_by_counter = g_hash_table_new(g_str_hash, g_str_equal);
	for (guint i = 0; i < limits->len; i++) {
		rf_limit *limit = limits->pdata[i];
		const rf_limit *first = limit->counter ? g_hash_table_lookup(first_by_counter, limit->counter) : limit;
		if (!first)
			g_hash_table_insert(first_by_counter, limit->counter, limit);
		else if (first != limit && !can_share_state(first, limit))
			return rf_yaml_fail(PLACE(policy, limit->line), error,
					    "limits that share the counter '%s' need the same algorithm, rate and key",
					    limit->counter);
	}
	return true;
}

static bool check_ancestors(const rf_policy *policy, const rf_tier *tier, GError **error)
{
	const rf_tier *ancestor = tier;
	guint limit_count = policy->limits->len;
	int steps = 0;
	do {
		if (!rf_policy_check_tier_name(policy, ancestor->extends, PLACE(policy, ancestor->line), error))
			return false;
		if (steps++ > MOST_ANCESTORS)
			return rf_yaml_fail(PLACE(policy, tier->line), error,
					    "the tiers that '%s' extends form a circle, or a chain of more than %d",
					    tier->name, MOST_ANCESTORS);
		limit_count += ancestor->limits->len;
		ancestor = rf_policy_tier(policy, ancestor->extends);
	} while (ancestor);
	return limit_count <= RF_MOST_LIMITS ||
	       rf_yaml_fail(PLACE(policy, tier->line), error, "the tier '%s' has more than %d limits", tier->name,
			    RF_MOST_LIMITS);
}

static bool check_org(const rf_policy *policy, const rf_tier *tier, GError **error)
{
	for (char **name = tier->org; name && *name; name++)
		if (rf_policy_org_tier(policy, *name) != tier)
			return rf_yaml_fail(PLACE(policy, tier->line), error,
					    "the org '%s' is on the tier '%s' already", *name,
					    rf_policy_org_tier(policy, *name)->name);
	return true;
}

static bool check_tiers(const rf_policy *policy, GError **error)
{
	for (guint i = 0; i < policy->tiers->len; i++) {
		const rf_tier *tier = policy->tiers->pdata[i];
		if (!check_ancestors(policy, tier, error) || !check_org(policy, tier, error) ||
		    !check_limits(policy, tier->limits, error) || !check_counters(policy, tier, NULL, error))
			return false;
	}
	return true;
}

static bool shares_a_counter(const GPtrArray *limits)
{
	for (guint i = 0; i < limits->len; i++)
		if (((const rf_limit *)limits->pdata[i])->counter)
			return true;
	return false;
}

static bool check_overrides(const rf_policy *policy, GError **error)
{
	for (guint i = 0; i < policy->overrides->len; i++) {
		const rf_tier *override = policy->overrides->pdata[i];
		if (!check_limits(policy, override->limits, error))
			return false;
		/* The log may put the caller on any tier. */
		for (guint j = 0; shares_a_counter(override->limits) && j < policy->tiers->len; j++)
			if (!check_counters(policy, policy->tiers->pdata[j], override, error))
				return false;
	}
	return true;
}

static bool check_callers(const rf_policy *policy, GError **error)
{
	for (guint i = 0; i < policy->callers->len; i++) {
		const rf_assignment *assignment = policy->callers->pdata[i];
		rf_yaml place = { .file = policy->callers_file ? policy->callers_file : policy->file,
				  .line = assignment->line };
		if (!rf_policy_check_tier_name(policy, assignment->tier, &place, error))
			return false;
	}
	return true;
}

/*
 * Gives all limits of one cost the same decimals, so that their numbers can be compared. Small amounts of money get two
 * at least, so that fits and remedies come in cents.
 */
static bool align_decimals(const rf_policy *policy, GError **error)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	for (int round = 0; round < 2; round++) {
		for (guint i = 0; i < limits->len; i++) {
			rf_limit *limit = limits->pdata[i];
			if (!limit->cost_name)
				continue;
			bool is_small = rf_rule_capacity(&limit->rule) < LEAST_WITHOUT_CENTS;
			int decimals = MAX(is_small && rf_cost_has_fractions(policy->costs, limit->cost_name) ? 2 : 0,
					   GPOINTER_TO_INT(g_hash_table_lookup(by_name, limit->cost_name)));
			if (!rf_rule_refine(&limit->rule, decimals))
				return rf_yaml_fail(
					PLACE(policy, limit->line), error,
					"the limit is too large for the %d decimals of the other limits of '%s'",
					decimals, limit->cost_name);
			g_hash_table_insert(by_name, limit->cost_name, GINT_TO_POINTER(limit->rule.decimals));
		}
	}
	return true;
}

static bool check_costs(const rf_policy *policy, GError **error)
{
	for (guint i = 0; i < policy->costs->len; i++) {
		const rf_cost *cost = policy->costs->pdata[i];
		if (!rf_policy_ask_for_cost(policy, cost->name, error))
			return rf_yaml_locate(PLACE(policy, cost->line), error);
	}
	return true;
}

static bool check_routes(const rf_policy *policy, GError **error)
{
	g_autoptr(rf_router) router = rf_router_new(policy->routes, policy->normalize_paths, NULL, policy->file, error);
	return router != NULL;
}

/*
 * Adds the tiers that `callers` names, for a policy that defines none. Of spellings that differ in case, the first
 * wins.
 */
static void add_tiers_of_callers(rf_policy *policy)
{
	for (guint i = 0; i < policy->callers->len && policy->tiers->len < MOST_IMPLIED_TIERS; i++) {
		rf_assignment *assignment = policy->callers->pdata[i];
		if (!assignment->tier)
			continue;
		char *name =
			g_strdup(rf_policy_add_tier(policy, rf_policy_tier_spelling(policy, assignment->tier))->name);
		g_free(assignment->tier);
		assignment->tier = name;
	}
}

bool rf_policy_check(rf_policy *policy, GError **error)
{
	if (policy->tiers->len == 0)
		rf_policy_add_tier(policy, RF_DEFAULT_TIER);
	if (policy->tiers->len == 1 && !((const rf_tier *)policy->tiers->pdata[0])->line)
		add_tiers_of_callers(policy);
	if (!policy->default_tier) {
		const rf_tier *first = policy->tiers->pdata[0];
		policy->default_tier =
			g_strdup(rf_policy_tier(policy, RF_DEFAULT_TIER) ? RF_DEFAULT_TIER : first->name);
	}
	if (!align_decimals(policy, error))
		return false;
	return rf_policy_check_tier_name(policy, policy->default_tier, PLACE(policy, 0), error) &&
	       check_routes(policy, error) && check_costs(policy, error) &&
	       check_limits(policy, policy->limits, error) && check_tiers(policy, error) &&
	       check_overrides(policy, error) && check_shared_states(policy, error) && check_callers(policy, error) &&
	       rf_policy_read_sections(policy, error);
}
