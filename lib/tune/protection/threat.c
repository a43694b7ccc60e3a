/* Works out what limits admit of a whole day of even requests, which can be too many to replay. */
#include "tune/protection/threat.h"

#include "policy/costs.h"

static const struct rf_fixed_point *named_mean(const char *name, const struct rf_threat_traffic *traffic)
{
	return name && traffic->named_costs ? g_hash_table_lookup(traffic->named_costs, name) : NULL;
}

struct rf_fixed_point rf_threat_mean_cost(const rf_limit *limit, const struct rf_threat_traffic *traffic)
{
	const struct rf_fixed_point *named = named_mean(limit->cost_name, traffic);
	return named ? (struct rf_fixed_point){ MAX(named->digits, 1), named->decimals }
		     : (struct rf_fixed_point){ traffic->cost, 0 };
}

static int64_t cost_of(const rf_limit *limit, const struct rf_threat_traffic *traffic)
{
	int64_t cost = rf_limit_cost(limit, traffic->route);
	struct rf_fixed_point mean = rf_threat_mean_cost(limit, traffic);
	return cost == RF_ABSENT ? mean.digits : rf_cost_with_decimals(cost, mean.decimals);
}

struct rf_rule rf_threat_rule(const rf_limit *limit, const struct rf_threat_traffic *traffic)
{
	struct rf_rule rule = limit->rule;
	rf_rule_refine(&rule, rf_threat_mean_cost(limit, traffic).decimals);
	return rule;
}

int64_t rf_threat_reserve(const rf_limit *limit, const struct rf_threat_traffic *traffic)
{
	if (!limit->rule.reserves)
		return limit->rule.on_completion ? 0 : cost_of(limit, traffic);
	const struct rf_fixed_point *named = named_mean(limit->reserve_name, traffic);
	struct rf_fixed_point reserve = named ? *named : limit->reserve;
	int places = rf_threat_mean_cost(limit, traffic).decimals - reserve.decimals;
	return places < 0 ? rf_ceil_div(reserve.digits, rf_power_of_ten(-places))
			  : rf_cost_with_decimals(reserve.digits, places);
}

bool rf_limit_sees(const rf_limit *limit, const struct rf_threat_traffic *traffic)
{
	return rf_limit_covers(limit, traffic->route) && !limit->only && !limit->anonymous && cost_of(limit, traffic);
}

GPtrArray *rf_limits_seeing(const GPtrArray *limits, const struct rf_threat_traffic *traffic)
{
	GPtrArray *seeing = g_ptr_array_new();
	for (guint index = 0; index < limits->len; index++)
		if (rf_limit_sees(limits->pdata[index], traffic))
			g_ptr_array_add(seeing, limits->pdata[index]);
	return seeing;
}

static bool paces(const struct rf_rule *rule)
{
	return !rf_rule_caps_concurrency(rule) && rule->rate.period_us < RF_DAY_US;
}

int64_t rf_paced_in_a_day(const GPtrArray *limits, const struct rf_threat_traffic *traffic)
{
	rf_int128 least = RF_MOST_COUNT;
	for (guint index = 0; index < limits->len; index++) {
		const rf_limit *limit = limits->pdata[index];
		if (!paces(&limit->rule))
			continue;
		rf_int128 most = (rf_int128)rf_threat_rule(limit, traffic).rate.count * RF_DAY_US /
				 limit->rule.rate.period_us / cost_of(limit, traffic);
		least = MIN(least, most);
	}
	return least == RF_MOST_COUNT ? RF_ABSENT : (int64_t)least;
}

/* A request passes while the budget covers its reserve, and so many earlier ones have paid only theirs. */
static rf_int128 most_of_budget(int64_t budget, int64_t cost, int64_t reserve, int64_t in_flight)
{
	rf_int128 room = budget - MAX(reserve, 1), reserved = (rf_int128)reserve * in_flight;
	if (reserve >= cost)
		return 1 + room / cost;
	return 1 + (reserved > room ? room / reserve : in_flight + (room - reserved) / cost);
}

static rf_int128 most_in_a_day(const rf_limit *limit, const struct rf_threat_traffic *traffic, int64_t sent)
{
	const struct rf_rule refined = rf_threat_rule(limit, traffic), *rule = &refined;
	int64_t cost = cost_of(limit, traffic), reserve = rf_threat_reserve(limit, traffic);
	int64_t capacity = rf_rule_capacity(rule);
	if (MAX(reserve, 1) > capacity)
		return 0;
	if (rf_rule_caps_concurrency(rule))
		return (rf_int128)(rule->max / cost) * RF_DAY_US / MAX(traffic->duration_us, 1);
	if (paces(rule))
		return RF_MOST_COUNT;
	rf_int128 in_flight = MIN(((rf_int128)sent * traffic->duration_us - 1) / RF_DAY_US, sent);
	rf_int128 most = most_of_budget(capacity, cost, reserve, (int64_t)in_flight);
	return rf_rule_has_burst(rule) ? MAX(most, rf_rule_allowance(rule, RF_DAY_US) / cost) : most;
}

/* The caps come first, as they bound the requests in flight that overspend a quota. */
int64_t rf_admitted_in_a_day(const GPtrArray *limits, const struct rf_threat_traffic *traffic, int64_t sent)
{
	for (guint index = 0; index < limits->len; index++)
		if (rf_rule_caps_concurrency(&((const rf_limit *)limits->pdata[index])->rule))
			sent = (int64_t)MIN(sent, most_in_a_day(limits->pdata[index], traffic, sent));
	rf_int128 least = sent;
	for (guint index = 0; index < limits->len; index++)
		least = MIN(least, most_in_a_day(limits->pdata[index], traffic, sent));
	return (int64_t)least;
}
