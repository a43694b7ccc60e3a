/* Finds shared quotas, and compares other limits with them. */
#include "tune/shares/shared_quota.h"

#include "replay/setup/compiled_policy.h"

bool rf_periods_are_alike(int64_t a_us, int64_t b_us)
{
	return a_us == b_us || MAX(a_us, b_us) <= RF_MINUTE_US;
}

static bool same_names(char *const *a, char *const *b)
{
	if (!a || !b)
		return a == b;
	for (char *const *name = a; *name; name++)
		if (!g_strv_contains((const char *const *)b, *name))
			return false;
	return g_strv_length((char **)a) == g_strv_length((char **)b);
}

static bool has_weights_of(const rf_limit *limit, const rf_limit *other)
{
	for (guint index = 0; other->route_costs && index < other->route_costs->len; index++) {
		const struct rf_route_cost *weight = &g_array_index(other->route_costs, struct rf_route_cost, index);
		if (rf_limit_cost(limit, weight->route) != weight->cost)
			return false;
	}
	return true;
}

static bool have_equal_costs(const rf_limit *a, const rf_limit *b, GHashTable *equal_costs)
{
	const void *group = equal_costs && a->cost_logged && b->cost_logged
				    ? g_hash_table_lookup(equal_costs, rf_limit_unit(a))
				    : NULL;
	return rf_limits_share_unit(a, b) || (group && group == g_hash_table_lookup(equal_costs, rf_limit_unit(b)));
}

static bool count_the_same(const rf_limit *a, const rf_limit *b, GHashTable *equal_costs)
{
	return !rf_rule_caps_concurrency(&a->rule) && !rf_rule_caps_concurrency(&b->rule) &&
	       have_equal_costs(a, b, equal_costs) && (a->cost_logged || a->cost == b->cost) && has_weights_of(a, b) &&
	       has_weights_of(b, a);
}

static bool see_same_routes(const rf_limit *a, const rf_limit *b)
{
	return same_names(a->routes, b->routes) && same_names(a->except, b->except);
}

bool rf_is_like_quota(const struct rf_shared_quota *quota, const rf_limit *limit)
{
	return count_the_same(quota->limit, limit, quota->equal_costs) && see_same_routes(quota->limit, limit) &&
	       rf_periods_are_alike(quota->limit->rule.rate.period_us, limit->rule.rate.period_us);
}

bool rf_limits_are_alike(const rf_limit *a, const rf_limit *b)
{
	return rf_is_like_quota(&(struct rf_shared_quota){ a }, b);
}

static int64_t with_decimals(rf_int128 amount, int from, int to)
{
	amount = MIN(amount, INT64_MAX);
	amount = to >= from ? amount * rf_power_of_ten(to - from) : amount / rf_power_of_ten(from - to);
	return (int64_t)MIN(amount, RF_MOST_COUNT);
}

int64_t rf_rate_in(const struct rf_rule *rule, const struct rf_rule *unit)
{
	int decimals = MAX(rule->decimals, unit->decimals);
	rf_int128 count = with_decimals(rule->rate.count, rule->decimals, decimals);
	return with_decimals(count * unit->rate.period_us / rule->rate.period_us, decimals, unit->decimals);
}

int64_t rf_capacity_in(const struct rf_rule *rule, const struct rf_rule *unit)
{
	return with_decimals(rf_rule_capacity(rule), rule->decimals, unit->decimals);
}

static bool is_for_all(const rf_limit *limit)
{
	return rf_limit_is_per(limit, "all") && !limit->only && !limit->anonymous &&
	       !rf_rule_caps_concurrency(&limit->rule);
}

static bool is_lower(const struct rf_rule *a, const struct rf_rule *b)
{
	return rf_rate_in(a, b) < b->rate.count;
}

static void add_quota(GArray *quotas, struct rf_shared_quota quota)
{
	for (guint index = 0; index < quotas->len; index++) {
		struct rf_shared_quota *known = rf_shared_quota_at(quotas, index);
		if (!rf_is_like_quota(known, quota.limit))
			continue;
		*known = is_lower(&quota.rule, &known->rule) ? quota : *known;
		return;
	}
	g_array_append_val(quotas, quota);
}

static void set_size(struct rf_rule *rule, int64_t count, int64_t capacity)
{
	rule->rate.count = CLAMP(count, 1, RF_MOST_COUNT);
	if (rf_rule_has_burst(rule))
		rule->burst = CLAMP(capacity, 1, RF_MOST_COUNT) - rule->algorithm->burst_offset;
}

/* A provider's own quotas. Our limiter for it counts only where it has one set of counters. */
static GArray *quotas_of_provider(const rf_policy *policy, const rf_provider *provider, GHashTable *equal_costs)
{
	GArray *quotas = g_array_new(false, false, sizeof(struct rf_shared_quota));
	bool own_are_shared = provider->counters == RF_OWN_SHARED ||
			      (provider->counters == RF_OWN_AS_DEPLOYED && !policy->deployment->local);
	const GPtrArray *lists[] = { provider->limits, own_are_shared ? provider->own_limits : NULL };
	for (size_t list = 0; list < G_N_ELEMENTS(lists) && lists[list]; list++) {
		for (guint index = 0; index < lists[list]->len; index++) {
			const rf_limit *limit = lists[list]->pdata[index];
			if (is_for_all(limit))
				add_quota(quotas, (struct rf_shared_quota){ limit, limit->rule, provider->name, 1,
									    equal_costs });
		}
	}
	return quotas;
}

/* Adds another provider's like quota to each. One that it lacks bounds nothing, as requests can go there. */
static void add_provider(GArray *sums, const GArray *quotas)
{
	for (guint index = sums->len; index-- > 0;) {
		struct rf_shared_quota *sum = rf_shared_quota_at(sums, index);
		const struct rf_rule *like = NULL;
		for (guint other = 0; other < quotas->len; other++)
			if (rf_is_like_quota(sum, rf_shared_quota_at(quotas, other)->limit))
				like = &rf_shared_quota_at(quotas, other)->rule;
		if (!like || !rf_rule_refine(&sum->rule, MAX(sum->rule.decimals, like->decimals))) {
			g_array_remove_index(sums, index);
			continue;
		}
		set_size(&sum->rule, sum->rule.rate.count + rf_rate_in(like, &sum->rule),
			 rf_rule_capacity(&sum->rule) + rf_capacity_in(like, &sum->rule));
		sum->providers++;
	}
}

static bool is_in_use(const rf_outbound *outbound, uint32_t provider)
{
	for (guint index = 0; index < outbound->chains->len; index++) {
		const GArray *links = ((const rf_chain *)outbound->chains->pdata[index])->links;
		for (guint link = 0; link < links->len; link++)
			if (g_array_index(links, struct rf_chain_link, link).provider == provider)
				return true;
	}
	return outbound->chains->len == 0;
}

static void add_providers_quotas(GArray *quotas, const rf_policy *policy, GHashTable *equal_costs)
{
	g_autoptr(GArray) sums = NULL;
	for (guint provider = 0; provider < policy->outbound->providers->len; provider++) {
		if (!is_in_use(policy->outbound, provider))
			continue;
		g_autoptr(GArray) own =
			quotas_of_provider(policy, policy->outbound->providers->pdata[provider], equal_costs);
		if (sums)
			add_provider(sums, own);
		else
			sums = g_steal_pointer(&own);
	}
	int64_t sets = rf_deployment_counter_sets(policy->deployment);
	for (guint index = 0; sums && index < sums->len; index++) {
		struct rf_shared_quota quota = *rf_shared_quota_at(sums, index);
		set_size(&quota.rule, quota.rule.rate.count / sets, rf_rule_capacity(&quota.rule) / sets);
		add_quota(quotas, quota);
	}
}

static bool is_taken(const rf_policy *policy, const rf_limit *limit, enum rf_own_quotas which)
{
	return is_for_all(limit) && (limit->pinned || which == RF_QUOTAS_ALL ||
				     (which == RF_QUOTAS_TO_DIVIDE && (limit->cost_logged || policy->written.teams)));
}

GArray *rf_quotas_of(const rf_policy *policy, enum rf_own_quotas which, GHashTable *equal_costs)
{
	GArray *quotas = g_array_new(false, false, sizeof(struct rf_shared_quota));
	for (guint index = 0; index < policy->limits->len; index++) {
		const rf_limit *limit = policy->limits->pdata[index];
		if (is_taken(policy, limit, which))
			add_quota(quotas, (struct rf_shared_quota){ limit, limit->rule, .equal_costs = equal_costs });
	}
	add_providers_quotas(quotas, policy, equal_costs);
	return quotas;
}

GArray *rf_shared_quotas(const rf_policy *policy, GHashTable *equal_costs)
{
	return rf_quotas_of(policy, RF_QUOTAS_TO_DIVIDE, equal_costs);
}

bool rf_is_like_a_quota(const GArray *quotas, const rf_limit *limit)
{
	for (guint index = 0; index < quotas->len; index++)
		if (rf_is_like_quota(rf_shared_quota_at(quotas, index), limit))
			return true;
	return false;
}

struct rf_quota_bound rf_quota_bound_of(const GArray *quotas, const rf_limit *limit, const struct rf_rule *unit)
{
	struct rf_quota_bound bound = { RF_MOST_COUNT, RF_MOST_COUNT };
	for (guint index = 0; index < quotas->len && !rf_limit_is_per(limit, "all"); index++) {
		const struct rf_shared_quota *quota = rf_shared_quota_at(quotas, index);
		bool sees_all = !quota->limit->routes && !quota->limit->except;
		if (!count_the_same(quota->limit, limit, quota->equal_costs) ||
		    !(sees_all || see_same_routes(quota->limit, limit)))
			continue;
		int64_t count = rf_rate_in(&quota->rule, unit), capacity = rf_capacity_in(&quota->rule, unit);
		/* Over another period, the quota gives all that it can admit in that time. */
		if (!rf_periods_are_alike(quota->rule.rate.period_us, unit->rate.period_us))
			count = capacity =
				unit->rate.period_us < quota->rule.rate.period_us ? capacity : count + capacity;
		bound.count = MIN(bound.count, MAX(count, 1));
		bound.capacity = MIN(bound.capacity, MAX(capacity, 1));
	}
	return bound;
}

bool rf_hold_to_quotas(const GArray *quotas, rf_limit *limit)
{
	struct rf_rule *rule = &limit->rule;
	struct rf_quota_bound bound = rf_quota_bound_of(quotas, limit, rule);
	if (rule->rate.count <= bound.count && (!rf_rule_has_burst(rule) || rf_rule_capacity(rule) <= bound.capacity))
		return false;
	set_size(rule, MIN(rule->rate.count, bound.count), MIN(rf_rule_capacity(rule), bound.capacity));
	return true;
}

/* The lowest of a caller's limits that is like the quota, and counts by org or else by caller. */
static const struct rf_check *find_team_check(const struct rf_limit_set *limit_set, const struct rf_shared_quota *quota)
{
	const struct rf_check *found = NULL;
	for (const struct rf_check *check = limit_set->limits; check < limit_set->limits + limit_set->limit_count;
	     check++) {
		const rf_limit *limit = check->key_spec->limit;
		bool by_org = rf_limit_is_per(limit, "org");
		if (!(by_org || rf_limit_is_per(limit, "caller")) || limit->only || limit->anonymous ||
		    !rf_is_like_quota(quota, limit))
			continue;
		bool found_by_org = found && rf_limit_is_per(found->key_spec->limit, "org");
		if (!found || by_org > found_by_org ||
		    (by_org == found_by_org && is_lower(&check->limiter->rule, &found->limiter->rule)))
			found = check;
	}
	return found;
}

struct rf_limits_total rf_limits_total_of(const rf_outcome *outcome, const struct rf_shared_quota *quota)
{
	const rf_compiled_policy *compiled = outcome->compiled;
	struct rf_limits_total total = { 0 };
	g_autofree bool *counted = g_new0(bool, compiled->classifier->org_count + 1);
	for (uint32_t caller = 0; caller < rf_trace_summary(outcome->input->trace)->caller_count; caller++) {
		const struct rf_check *check = find_team_check(rf_caller_limit_set(compiled, caller), quota);
		total.unlimited_callers += !check;
		uint32_t org = check && rf_limit_is_per(check->key_spec->limit, "org")
				       ? compiled->classifier->org_of[caller]
				       : 0;
		if (!check || (org && counted[org]))
			continue;
		counted[org] = true;
		total.teams++;
		total.count = rf_add_saturating(total.count, rf_rate_in(&check->limiter->rule, &quota->rule));
	}
	return total;
}
