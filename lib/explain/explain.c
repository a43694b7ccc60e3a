/* Computes the allowances of each tier, override and provider of a policy, and collects their limits' pitfalls. */
#include "explain/explain.h"

#include "explain/overspend.h"
#include "gateway/config/config.h"
#include "policy/sections/chains.h"
#include "policy/sections/deployment.h"

static const int64_t spans_us[RF_EXPLAINED_SPANS] = { RF_SECOND_US, RF_MINUTE_US, RF_DAY_US };

struct explainer {
	const rf_policy *policy;
	const GArray *replica_counts;
	GHashTable *listed_pitfalls;
	GArray *groups;
	bool has_given_counts; /* else `replica_counts` is from the deployment */
};

/* The lower of two bounds, where RF_ABSENT is no bound. */
static int64_t lower(int64_t bound, int64_t other)
{
	return bound == RF_ABSENT || (other != RF_ABSENT && other < bound) ? other : bound;
}

static int64_t multiply_bound(int64_t bound, int64_t factor)
{
	if (bound == RF_ABSENT)
		return RF_ABSENT;
	return bound > INT64_MAX / factor ? INT64_MAX : bound * factor;
}

/*
 * Whether the limit is sure to bound one caller on the route. It is not if it counts by a field, such as the path,
 * over whose values a caller can spread its requests, or if it charges a logged cost, which can be 0.
 */
static bool bounds_a_caller(const rf_limit *limit, const char *route)
{
	for (char **field = limit->per; field && *field; field++)
		if (!RF_ONE_OF(*field, "caller", "org", "address", "all", "tier"))
			return false;
	return rf_limit_covers(limit, route) && rf_limit_cost(limit, route) > 0 && !limit->anonymous && !limit->only &&
	       !limit->dry_run && !limit->rule.on_completion;
}

static struct rf_route_allowance allowance_on_one_replica(const GPtrArray *limits, const char *route)
{
	struct rf_route_allowance allowance = { route, 1, { RF_ABSENT, RF_ABSENT, RF_ABSENT }, RF_ABSENT };

	for (size_t i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		struct rf_rule rule = rf_limit_rule(limit, RF_DEFAULT_SEATS);

		if (!bounds_a_caller(limit, route))
			continue;
		int64_t cost = rf_cost_with_decimals(rf_limit_cost(limit, route), rule.decimals);
		if (rf_rule_caps_concurrency(&rule)) {
			allowance.in_flight = lower(allowance.in_flight, rule.max / cost);
			continue;
		}
		for (size_t s = 0; s < RF_EXPLAINED_SPANS; s++) {
			int64_t requests =
				cost > rf_rule_capacity(&rule) ? 0 : rf_rule_allowance(&rule, spans_us[s]) / cost;
			allowance.requests[s] = lower(allowance.requests[s], requests);
		}
	}
	return allowance;
}

static bool same_bounds(const struct rf_route_allowance *a, const struct rf_route_allowance *b)
{
	return a->in_flight == b->in_flight && memcmp(a->requests, b->requests, sizeof(a->requests)) == 0;
}

static void add_for_each_replica_count(GArray *routes, const struct rf_route_allowance *one,
				       const GArray *replica_counts)
{
	for (size_t i = 0; i < replica_counts->len; i++) {
		struct rf_route_allowance all = { one->route, g_array_index(replica_counts, int64_t, i) };

		for (size_t s = 0; s < RF_EXPLAINED_SPANS; s++)
			all.requests[s] = multiply_bound(one->requests[s], all.replicas);
		all.in_flight = multiply_bound(one->in_flight, all.replicas);
		g_array_append_val(routes, all);
	}
}

/* A route gets entries of its own only where its allowance differs from that of requests on no route. */
static GArray *route_allowances(const struct explainer *explainer, const GPtrArray *limits)
{
	GArray *routes = g_array_new(false, false, sizeof(struct rf_route_allowance));
	struct rf_route_allowance unrouted = allowance_on_one_replica(limits, NULL);
	g_autoptr(GHashTable) by_route = rf_limits_by_route(explainer->policy, limits);

	add_for_each_replica_count(routes, &unrouted, explainer->replica_counts);
	for (size_t i = 0; i < explainer->policy->routes->len; i++) {
		const char *route = rf_policy_route_name(explainer->policy, i);
		struct rf_route_allowance own = allowance_on_one_replica(g_hash_table_lookup(by_route, route), route);

		if (!same_bounds(&own, &unrouted))
			add_for_each_replica_count(routes, &own, explainer->replica_counts);
	}
	return routes;
}

static GArray *limit_allowances(const rf_policy *policy, const GPtrArray *limits)
{
	GArray *allowances = g_array_new(false, false, sizeof(struct rf_limit_allowance));

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_limit_allowance allowance = { limits->pdata[i] };
		struct rf_rule rule = rf_limit_rule(allowance.limit, RF_DEFAULT_SEATS);
		allowance.can_overspend = rf_limit_can_overspend(policy, allowance.limit);

		for (size_t s = 0; s < RF_EXPLAINED_SPANS; s++)
			allowance.cost[s] =
				rf_rule_caps_concurrency(&rule) ? RF_ABSENT : rf_rule_allowance(&rule, spans_us[s]);
		g_array_append_val(allowances, allowance);
	}
	return allowances;
}

/* A text that is equal for pitfalls that a user could not tell apart. Free it with g_free(). */
static char *pitfall_signature(const struct rf_pitfall *pitfall)
{
	g_autofree char *tighter = pitfall->kind == RF_PITFALL_NEVER_REACHED ? rf_limit_words(pitfall->tighter) : NULL;

	return g_strdup_printf("%p %d %s", (const void *)pitfall->limit, pitfall->kind, tighter ? tighter : "");
}

/* A limit can apply to several groups. Each of its pitfalls is listed once, under the first group that has it. */
static GArray *new_pitfalls(struct explainer *explainer, const GPtrArray *limits)
{
	g_autoptr(GArray) found = rf_find_pitfalls(explainer->policy, limits);
	GArray *pitfalls = g_array_new(false, false, sizeof(struct rf_pitfall));

	for (size_t i = 0; i < found->len; i++) {
		const struct rf_pitfall *pitfall = &g_array_index(found, struct rf_pitfall, i);

		if (g_hash_table_add(explainer->listed_pitfalls, pitfall_signature(pitfall)))
			g_array_append_vals(pitfalls, pitfall, 1);
	}
	return pitfalls;
}

static void add_group(struct explainer *explainer, struct rf_explained_group group, const GPtrArray *limits)
{
	group.routes = route_allowances(explainer, limits);
	group.limits = limit_allowances(explainer->policy, limits);
	group.pitfalls = new_pitfalls(explainer, limits);
	g_array_append_val(explainer->groups, group);
}

/*
 * Our replicas multiply our limiter for a provider, unless they share its counters. They never multiply its own limits.
 */
static void add_provider(const struct explainer *explainer, const rf_provider *provider)
{
	const rf_deployment *deployment = explainer->policy->deployment;
	g_autoptr(GArray) counts = g_array_new(false, false, sizeof(int64_t));
	g_array_append_vals(counts, &(int64_t){ 1 }, 1);
	struct explainer with_counts = *explainer;
	with_counts.replica_counts = counts;
	add_group(&with_counts, (struct rf_explained_group){ RF_EXPLAINED_PROVIDER, provider->name }, provider->limits);

	if (provider->counters == RF_OWN_LOCAL && !explainer->has_given_counts)
		g_array_index(counts, int64_t, 0) = deployment->replicas;
	else if (provider->counters != RF_OWN_SHARED)
		with_counts = *explainer;
	const GArray *own = with_counts.replica_counts;
	bool says_more = !provider->mirrors_limits || own->len > 1 || g_array_index(own, int64_t, 0) > 1;
	if (provider->own_limits->len > 0 && says_more)
		add_group(&with_counts, (struct rf_explained_group){ RF_EXPLAINED_OWN_LIMITS, provider->name },
			  provider->own_limits);
}

static void add_groups(struct explainer *explainer)
{
	const rf_policy *policy = explainer->policy;
	const GPtrArray *providers = policy->outbound->providers;

	for (size_t i = 0; i < policy->tiers->len; i++) {
		const rf_tier *tier = policy->tiers->pdata[i];
		g_autoptr(GPtrArray) limits = rf_policy_limits(policy, tier, NULL);
		if (limits->len || providers->len == 0)
			add_group(explainer, (struct rf_explained_group){ RF_EXPLAINED_TIER, tier->name }, limits);
	}
	for (size_t i = 0; i < policy->overrides->len; i++) {
		const rf_tier *override = policy->overrides->pdata[i];
		const rf_assignment *assignment = rf_policy_assignment(policy, override->name);
		const char *tier_name = assignment && assignment->tier ? assignment->tier : policy->default_tier;
		const rf_tier *tier = rf_policy_tier(policy, tier_name);
		g_autoptr(GPtrArray) limits = rf_policy_limits(policy, tier, override);
		add_group(explainer, (struct rf_explained_group){ RF_EXPLAINED_OVERRIDE, tier->name, override->name },
			  limits);
	}
	for (size_t i = 0; i < providers->len; i++)
		add_provider(explainer, providers->pdata[i]);
}

static void clear_group(void *element)
{
	struct rf_explained_group *group = element;

	g_array_unref(group->routes);
	g_array_unref(group->limits);
	g_array_unref(group->pitfalls);
}

rf_explanation *rf_explain(const rf_policy *policy, const GArray *replica_counts)
{
	g_autoptr(GArray) deployed = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(GHashTable) listed_pitfalls = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	int64_t deployed_count = rf_deployment_counter_sets(policy->deployment);
	rf_explanation *explanation = g_new0(rf_explanation, 1);

	g_array_append_val(deployed, deployed_count);
	explanation->has_routes = policy->routes->len > 0;
	explanation->compares_replicas = replica_counts->len > 1;
	explanation->groups = g_array_new(false, false, sizeof(struct rf_explained_group));
	g_array_set_clear_func(explanation->groups, clear_group);
	struct explainer explainer = { policy, replica_counts->len ? replica_counts : deployed, listed_pitfalls,
				       explanation->groups, replica_counts->len > 0 };
	add_groups(&explainer);
	return explanation;
}

void rf_explanation_free(rf_explanation *explanation)
{
	if (!explanation)
		return;
	g_array_unref(explanation->groups);
	g_free(explanation);
}
