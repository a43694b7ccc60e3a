/* Looks for a limit that keeps any traffic within the backend's capacity, and not only the traffic of one log. */
#include "tune/protection/protection.h"

static bool is_replaced_in(const GPtrArray *tiers, const char *name)
{
	for (guint tier = 0; name && tier < tiers->len; tier++) {
		const GPtrArray *limits = ((const rf_tier *)tiers->pdata[tier])->limits;
		for (guint index = 0; index < limits->len; index++)
			if (g_strcmp0(((const rf_limit *)limits->pdata[index])->name, name) == 0)
				return true;
	}
	return false;
}

static int64_t least_cost(const rf_limit *limit)
{
	int64_t least = limit->cost;
	for (guint index = 0; index < limit->route_costs->len; index++)
		least = MIN(least, g_array_index(limit->route_costs, struct rf_route_cost, index).cost);
	return least;
}

static bool counts_every_request(const rf_policy *policy, const rf_limit *limit)
{
	return rf_limit_is_per(limit, "all") && !limit->routes && !limit->except && !limit->only && !limit->anonymous &&
	       least_cost(limit) && !limit->cost_logged && !limit->per_seat && !limit->dry_run &&
	       !limit->rule.on_completion && !is_replaced_in(policy->tiers, limit->name) &&
	       !is_replaced_in(policy->overrides, limit->name);
}

/* Requests that another limit holds afterwards can reach the backend closer together than this one admitted them. */
static bool comes_after_holds(const rf_policy *policy, const rf_limit *limit)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	for (guint index = 0; index < limits->len; index++) {
		const rf_limit *other = limits->pdata[index];
		if (other != limit && other->stage >= limit->stage && rf_rule_holds(&other->rule))
			return false;
	}
	return true;
}

/* The most that one replica admits, or RF_ABSENT. The target counts in calendar windows, as a fixed window does. */
static int64_t most_admitted(const rf_policy *policy, const rf_limit *limit, enum rf_capacity_kind kind,
			     int64_t window_us)
{
	const struct rf_rule *rule = &limit->rule;
	if (!counts_every_request(policy, limit) || rf_rule_caps_concurrency(rule) != (kind == RF_CAPACITY_CONCURRENCY))
		return RF_ABSENT;
	if (kind == RF_CAPACITY_RATE && !comes_after_holds(policy, limit))
		return RF_ABSENT;
	bool is_aligned = rule->algorithm->family == RF_FAMILY_FIXED_WINDOW && rule->align == RF_ALIGN_EPOCH &&
			  !rule->months && rule->rate.period_us == window_us;
	return (is_aligned ? rule->rate.count : rf_rule_allowance(rule, window_us)) / least_cost(limit);
}

struct rf_capacity_bound rf_capacity_bound_of(const rf_policy *policy, const rf_deployment *deployment,
					      enum rf_capacity_kind kind)
{
	struct rf_rate rate = rf_capacity_in_seconds(&policy->targets);
	struct rf_capacity_bound bound = { rate.count, rate.period_us, RF_GAP_NO_LIMIT };
	if (kind == RF_CAPACITY_CONCURRENCY) {
		bound.capacity =
			policy->targets.capacity_concurrency == RF_ABSENT ? 0 : policy->targets.capacity_concurrency;
		bound.window_us = RF_SECOND_US;
	}
	int64_t replicas = rf_deployment_counter_sets(deployment);
	for (guint index = 0; bound.capacity && index < policy->limits->len && !bound.limit; index++) {
		int64_t most = most_admitted(policy, policy->limits->pdata[index], kind, bound.window_us);
		if (most != RF_ABSENT && most <= bound.capacity / replicas)
			bound.limit = policy->limits->pdata[index];
	}
	if (!bound.limit)
		return bound;
	bool fails_open =
		deployment && !deployment->local && deployment->outages->len && deployment->on_outage != RF_FAIL_CLOSED;
	bound.gap = policy->exempt || bound.limit->exempt ? RF_GAP_EXEMPT : fails_open ? RF_GAP_OUTAGE : RF_GAP_NONE;
	return bound;
}
