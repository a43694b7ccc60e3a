/* Creates, copies and checks limits, and says whether a limit covers a route and what a request costs there. */
#include "policy/keys.h"

static void clear_route_cost(void *route_cost)
{
	g_free(((struct rf_route_cost *)route_cost)->route);
}

static GArray *route_costs_new(void)
{
	GArray *costs = g_array_new(false, false, sizeof(struct rf_route_cost));
	g_array_set_clear_func(costs, clear_route_cost);
	return costs;
}

rf_limit *rf_limit_new(const struct rf_algorithm *algorithm)
{
	rf_limit *limit = g_new(rf_limit, 1);
	*limit = (rf_limit){
		.rule = rf_rule_of(algorithm),
		.cost = 1,
		.route_costs = route_costs_new(),
		.stage = algorithm->after_holds ? 2 : 1,
	};
	return limit;
}

rf_limit *rf_limit_copy(const rf_limit *limit)
{
	rf_limit *copy = g_memdup2(limit, sizeof(*limit));
	copy->name = g_strdup(limit->name);
	copy->routes = g_strdupv(limit->routes);
	copy->except = g_strdupv(limit->except);
	copy->exempt = rf_caller_list_copy(limit->exempt);
	copy->only = rf_caller_list_copy(limit->only);
	copy->per = g_strdupv(limit->per);
	copy->cost_name = g_strdup(limit->cost_name);
	copy->reserve_name = g_strdup(limit->reserve_name);
	copy->counter = g_strdup(limit->counter);
	copy->comment = g_strdup(limit->comment);
	copy->route_costs = route_costs_new();
	for (guint i = 0; i < limit->route_costs->len; i++) {
		struct rf_route_cost route_cost = g_array_index(limit->route_costs, struct rf_route_cost, i);
		rf_limit_set_cost(copy, route_cost.route, route_cost.cost);
	}
	return copy;
}

void rf_limit_free(rf_limit *limit)
{
	if (!limit)
		return;
	g_free(limit->name);
	g_strfreev(limit->routes);
	g_strfreev(limit->except);
	rf_caller_list_free(limit->exempt);
	rf_caller_list_free(limit->only);
	g_strfreev(limit->per);
	g_free(limit->counter);
	g_free(limit->cost_name);
	g_free(limit->reserve_name);
	g_array_unref(limit->route_costs);
	g_free(limit->comment);
	g_free(limit);
}

GPtrArray *rf_limits_new(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)rf_limit_free);
}

static int by_stage(const void *a, const void *b)
{
	return (*(rf_limit *const *)a)->stage - (*(rf_limit *const *)b)->stage;
}

void rf_limits_sort_by_stage(GPtrArray *limits)
{
	g_ptr_array_sort(limits, by_stage);
}

static struct rf_route_cost *find_route_cost(const rf_limit *limit, const char *route)
{
	for (guint i = 0; route && i < limit->route_costs->len; i++) {
		struct rf_route_cost *route_cost = &g_array_index(limit->route_costs, struct rf_route_cost, i);
		if (strcmp(route_cost->route, route) == 0)
			return route_cost;
	}
	return NULL;
}

/* The rate's count or max, rounded up to a whole number. */
static int64_t whole_size(const struct rf_rule *rule)
{
	return rf_ceil_div(MAX(rule->rate.count, rule->max), rf_power_of_ten(rule->decimals));
}

void rf_limit_resize(rf_limit *limit, const struct rf_rule *rule)
{
	int decimals = limit->rule.decimals;
	limit->rule = rf_rule_simplified(*rule);
	rf_rule_refine(&limit->rule, decimals);
	if (limit->cap)
		limit->cap = MAX(limit->cap, whole_size(rule));
}

void rf_limit_answer_like(rf_limit *limit, const rf_limit *other)
{
	limit->status = other->status;
	limit->retry_after_us = other->retry_after_us;
	limit->retry_after_ms = other->retry_after_ms;
}

void rf_limit_set_cost(rf_limit *limit, const char *route, int64_t cost)
{
	struct rf_route_cost *route_cost = find_route_cost(limit, route);
	if (route_cost)
		route_cost->cost = cost;
	else
		g_array_append_vals(limit->route_costs, &(struct rf_route_cost){ g_strdup(route), cost }, 1);
}

int64_t rf_limit_cost(const rf_limit *limit, const char *route)
{
	const struct rf_route_cost *route_cost = find_route_cost(limit, route);
	if (route_cost)
		return route_cost->cost;
	return limit->cost_logged ? RF_ABSENT : limit->cost;
}

const char *rf_limit_unit(const rf_limit *limit)
{
	if (!limit)
		return "requests";
	if (limit->cost_name)
		return limit->cost_name;
	return limit->cost_logged || limit->cost != 1 || limit->route_costs->len ? "cost" : "requests";
}

bool rf_limits_share_unit(const rf_limit *a, const rf_limit *b)
{
	return a->cost_logged == b->cost_logged && g_strcmp0(a->cost_name, b->cost_name) == 0;
}

static bool contains(GStrv names, const char *name)
{
	return names && name && g_strv_contains((const char *const *)names, name);
}

bool rf_limit_covers(const rf_limit *limit, const char *route)
{
	return (!limit->routes || contains(limit->routes, route)) && !contains(limit->except, route);
}

bool rf_limit_is_per(const rf_limit *limit, const char *field)
{
	if (!limit->per)
		return strcmp(field, "caller") == 0;
	return strcmp(limit->per[0], field) == 0 && !limit->per[1];
}

static bool lists_equal(GStrv a, GStrv b)
{
	return a && b ? g_strv_equal((const char *const *)a, (const char *const *)b) : a == b;
}

bool rf_limits_share_key(const rf_limit *a, const rf_limit *b)
{
	return lists_equal(a->per, b->per);
}

bool rf_limits_share_routes(const rf_limit *a, const rf_limit *b)
{
	return lists_equal(a->routes, b->routes);
}

struct rf_rule rf_limit_rule(const rf_limit *limit, int64_t seats)
{
	struct rf_rule rule = limit->rule;
	int64_t *count = rf_rule_caps_concurrency(&rule) ? &rule.max : &rule.rate.count;
	if (limit->per_seat == 0 || seats <= limit->seats_included || *count == 0)
		return rule;
	rf_int128 one = rf_power_of_ten(rule.decimals), most = rule.decimals ? RF_MOST_FINE_COUNT : RF_MOST_COUNT;
	rf_int128 added = MIN((rf_int128)limit->per_seat * (seats - limit->seats_included), RF_MOST_COUNT) * one;
	rf_int128 grown = MIN(*count + added, limit->cap ? MIN(limit->cap * one, most) : most);
	rule.burst = (int64_t)MIN(rule.burst * grown / *count, most);
	*count = (int64_t)grown;
	return rule;
}

bool rf_limit_check(const rf_limit *limit, int64_t seats, GError **error)
{
	struct rf_limiter limiter;
	struct rf_rule rule = rf_limit_rule(limit, seats);
	if (!rf_limiter_init(&limiter, &rule, NULL, error))
		return false;
	if (limit->per && limit->per[1] && contains(limit->per, "all"))
		return rf_fail(error, "per: all is one counter, and goes with no other field");
	if (limit->retry_after_ms && limit->retry_after_us == RF_RETRY_AFTER_NONE)
		return rf_fail(error, "retry_after_ms has no wait to send with retry_after: false (take one out)");
	if (!limit->per_seat && (limit->cap || limit->seats_included))
		return rf_fail(error, "cap and seats_included need per_seat (to limit requests in flight, use max)");
	if (limit->cap && limit->cap < whole_size(&limit->rule))
		return rf_fail(error, "the cap is below the limit for one seat (raise it)");
	return true;
}

static bool lists_name(const rf_caller_list *list, const char *name)
{
	for (size_t i = 0; i < rf_caller_list_length(list); i++)
		if (g_str_equal(rf_caller_list_name(list, i), name))
			return true;
	return false;
}

/* Whether `other` exempts each caller and network that the limit is only for. */
static bool is_only_for_exempt(const rf_limit *limit, const rf_limit *other)
{
	for (size_t i = 0; i < rf_caller_list_length(limit->only); i++)
		if (!lists_name(other->exempt, rf_caller_list_name(limit->only, i)))
			return false;
	return limit->only != NULL;
}

bool rf_limits_overlap(const rf_limit *a, const rf_limit *b)
{
	if (is_only_for_exempt(a, b) || is_only_for_exempt(b, a))
		return false;
	for (char **route = a->routes ? a->routes : b->routes; route && *route; route++)
		if (rf_limit_covers(a, *route) && rf_limit_covers(b, *route))
			return true;
	return !a->routes && !b->routes;
}
