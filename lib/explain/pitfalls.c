/* Tests each limit for each kind of pitfall, from the policy's numbers alone. */
#include "explain/pitfalls.h"

#include "explain/overspend.h"
#include "gateway/export/rules.h"

#define LEAST_SERVER_ERROR 500
#define NGINX_DEFAULT_STATUS 503
/* What common models take in, and write, in one call. */
#define LONG_PROMPT_TOKENS 200000
#define LONG_ANSWER_TOKENS 16000

static bool is_fixed(const struct rf_rule *rule)
{
	return rule->algorithm->family == RF_FAMILY_FIXED_WINDOW;
}

/* Whether stays_under() was worked out for the rule's algorithm. Of any other, it claims nothing. */
static bool can_be_compared(const struct rf_rule *rule)
{
	const struct rf_algorithm *algorithm = rule->algorithm;
	return algorithm->family != RF_FAMILY_OTHER || algorithm == &rf_traefik || algorithm == &rf_envoy_timer ||
	       algorithm == &rf_haproxy;
}

/* Whether the requests that `other` admits can never use up the budget of `rule`. */
static bool stays_under(const struct rf_rule *other, const struct rf_rule *rule)
{
	if (!can_be_compared(other) || !can_be_compared(rule))
		return false;
	if (rf_rule_caps_concurrency(other) || rf_rule_caps_concurrency(rule))
		return rf_rule_caps_concurrency(other) && rf_rule_caps_concurrency(rule) && other->max <= rule->max;
	if (rf_rule_has_burst(rule))
		return other->algorithm != &rf_traefik && rule->algorithm != &rf_envoy_timer &&
		       rf_rate_compare(other->rate, rule->rate) <= 0 &&
		       rf_rule_capacity(other) *
				       (rf_rule_has_burst(other) && other->algorithm != &rf_envoy_timer ? 1 : 2) <=
			       rf_rule_capacity(rule);
	int64_t length_us = rule->rate.period_us + rule->months * RF_DAY_US, other_us = other->rate.period_us;
	bool aligned = is_fixed(other) && is_fixed(rule) && other->align == RF_ALIGN_EPOCH &&
		       rule->align == RF_ALIGN_EPOCH && !other->months && !rule->months &&
		       (length_us % other_us == 0 || other_us % length_us == 0);
	if (aligned)
		return (rf_int128)other->rate.count * MAX(length_us / other_us, 1) <= rule->rate.count;
	/* A weighted window also counts part of the window before it, so it can span twice its length. */
	return rf_rule_allowance(other, is_fixed(rule) || rule->algorithm->family == RF_FAMILY_SLIDING_LOG
						? length_us
						: 2 * length_us) <= rule->rate.count;
}

static bool charges_as_much_on(const rf_limit *other, const rf_limit *limit, const char *route)
{
	if (!rf_limit_covers(limit, route))
		return true;
	if (!rf_limit_covers(other, route))
		return false;
	int64_t cost = rf_limit_cost(limit, route), other_cost = rf_limit_cost(other, route);
	return other_cost >= cost && (cost != RF_ABSENT || other_cost == cost);
}

static bool charges_as_much(const rf_policy *policy, const rf_limit *other, const rf_limit *limit)
{
	for (char **route = limit->routes; route && *route; route++)
		if (!charges_as_much_on(other, limit, *route))
			return false;
	for (size_t i = 0; !limit->routes && i <= policy->routes->len; i++)
		if (!charges_as_much_on(other, limit, rf_policy_route_name(policy, i)))
			return false;
	return true;
}

/*
 * Whether `other` always refuses before `limit` would. It must be tighter, count all of the same requests together,
 * in the same stage or an earlier one, and charge at least as much for each.
 */
static bool refuses_first(const rf_policy *policy, const rf_limit *other, const rf_limit *limit)
{
	bool plain = !other->exempt && !other->only && !other->anonymous && !other->dry_run && !other->per_seat &&
		     !other->rule.on_completion && !limit->counter && !limit->rule.count_refused &&
		     !limit->rule.reserves && g_strcmp0(other->cost_name, limit->cost_name) == 0 &&
		     other->rule.decimals == limit->rule.decimals;

	if (!plain || other->stage > limit->stage ||
	    !((rf_limits_share_key(other, limit) && other->missing == limit->missing) || rf_limit_is_per(other, "all")))
		return false;
	return charges_as_much(policy, other, limit) && stays_under(&other->rule, &limit->rule);
}

/* Whether the limit applies to several tiers, so that it may be reached on one though not on another. */
static bool is_common(const rf_policy *policy, const rf_limit *limit)
{
	return policy->tiers->len > 1 && g_ptr_array_find(policy->limits, limit, NULL);
}

/* The first of `limits` that always refuses before `limit`, which is among them, would; NULL if there is none. */
static const rf_limit *find_tighter(const rf_policy *policy, const GPtrArray *limits, const rf_limit *limit)
{
	bool is_earlier = true;

	for (size_t i = 0; i < limits->len; i++) {
		const rf_limit *other = limits->pdata[i];

		is_earlier &= other != limit;
		if (other == limit || !refuses_first(policy, other, limit) ||
		    (is_common(policy, limit) && !is_common(policy, other)))
			continue;
		/* Of two equally tight limits, the earlier one is the one that refuses. */
		if (is_earlier || !refuses_first(policy, limit, other))
			return other;
	}
	return NULL;
}

static bool charges_on(const rf_limit *limit, const char *route)
{
	return rf_limit_covers(limit, route) && rf_limit_cost(limit, route) != 0;
}

static bool charges_any_request(const rf_policy *policy, const rf_limit *limit)
{
	for (char **route = limit->routes; route && *route; route++)
		if (charges_on(limit, *route))
			return true;
	for (size_t i = 0; !limit->routes && i <= policy->routes->len; i++)
		if (charges_on(limit, rf_policy_route_name(policy, i)))
			return true;
	return false;
}

static bool all_skip_keyless_requests(const GPtrArray *limits)
{
	for (size_t i = 0; i < limits->len; i++)
		if (((const rf_limit *)limits->pdata[i])->missing != RF_MISSING_UNLIMITED)
			return false;
	return true;
}

/* How many times an amount fits the rule's capacity; no more than a limit could count. */
static int64_t times_in_capacity(const struct rf_rule *rule, struct rf_fixed_point amount)
{
	if (amount.digits <= 0)
		return RF_MOST_COUNT;
	rf_int128 times = (rf_int128)rf_rule_capacity(rule) * rf_power_of_ten(amount.decimals) /
			  rf_power_of_ten(rule->decimals) / amount.digits;
	return (int64_t)MIN(times, RF_MOST_COUNT);
}

static bool find_cost_above_capacity(const rf_policy *policy, struct rf_pitfall *pitfall)
{
	const rf_limit *limit = pitfall->limit;

	for (size_t i = 0; i <= policy->routes->len; i++) {
		const char *route = rf_policy_route_name(policy, i);
		struct rf_fixed_point cost = { rf_limit_cost(limit, route), 0 };

		if (limit->rule.on_completion)
			cost = limit->reserve;
		if (!rf_limit_covers(limit, route) || times_in_capacity(&limit->rule, cost) > 0)
			continue;
		pitfall->cost_above_capacity.route = route;
		pitfall->cost_above_capacity.cost = cost;
		return true;
	}
	return false;
}

/* Keeps the field of tokens of which the fewest fill the capacity. */
static void note_weight(struct rf_pitfall *pitfall, struct rf_weight weight, const char *route)
{
	int64_t most = times_in_capacity(&pitfall->limit->rule, weight.factor);
	int64_t usual_most =
		strstr(weight.field, "completion") || strstr(weight.field, "output") || strstr(weight.field, "max")
			? LONG_ANSWER_TOKENS
			: LONG_PROMPT_TOKENS;

	if (g_str_has_suffix(weight.field, "_tokens") && most < usual_most &&
	    (!pitfall->large_call.field || most < pitfall->large_call.most)) {
		pitfall->large_call.field = weight.field;
		pitfall->large_call.route = route;
		pitfall->large_call.most = most;
	}
}

static void note_weights(struct rf_pitfall *pitfall, const rf_cost *cost, const char *route)
{
	for (guint i = 0; i < cost->weights->len; i++)
		note_weight(pitfall, g_array_index(cost->weights, struct rf_weight, i), route);
}

static bool find_large_call(const rf_policy *policy, struct rf_pitfall *pitfall)
{
	const rf_limit *limit = pitfall->limit;
	char *name = limit->rule.on_completion ? limit->reserve_name : limit->cost_name;
	const rf_cost *cost = rf_costs_find(policy->costs, name);

	pitfall->large_call.field = NULL;
	if (cost)
		note_weights(pitfall, cost, NULL);
	else if (name)
		note_weight(pitfall, (struct rf_weight){ name, { 1, 0 } }, NULL);
	for (guint i = 0; cost && i < cost->routes->len; i++) {
		const rf_cost *on_route = cost->routes->pdata[i];

		if (rf_limit_covers(limit, on_route->name))
			note_weights(pitfall, on_route, on_route->name);
	}
	return pitfall->large_call.field != NULL;
}

static bool find_no_burst(const struct rf_rule *rule, struct rf_pitfall *pitfall)
{
	if (rule->unit || !rf_rule_has_burst(rule) || rf_rule_capacity(rule) != 1 || rule->rate.count < 2)
		return false;
	pitfall->least_gap_us = rf_refill_us(rule->rate, 1);
	return true;
}

static bool find_window_edge(const struct rf_rule *rule, struct rf_pitfall *pitfall)
{
	if (!is_fixed(rule))
		return false;
	pitfall->window_edge.admitted_count = 2 * rule->rate.count;
	pitfall->window_edge.is_quota = rule->rate.period_us >= RF_DAY_US;
	return true;
}

/* nginx keeps a rate in whole thousandths of a request a second, each of which is 6 hundredths a minute. */
static bool find_nginx_rounding(const struct rf_rule *rule, struct rf_pitfall *pitfall)
{
	if (!rf_nginx_rounds(rule))
		return false;
	int64_t per_minute = rf_count_in(rule->rate, RF_MINUTE_US);
	pitfall->nginx_rounding.written_per_minute = per_minute;
	pitfall->nginx_rounding.real_hundredths_per_minute = per_minute * 1000 / 60 * 6;
	return true;
}

static bool find_nginx_holds(const struct rf_rule *rule, struct rf_pitfall *pitfall)
{
	if (rule->algorithm != &rf_nginx || rule->delay >= rule->burst)
		return false;
	pitfall->longest_hold_us = rf_refill_us(rule->rate, rule->burst - rule->delay);
	return true;
}

static bool find_early_refill(const struct rf_rule *rule, struct rf_pitfall *pitfall)
{
	if (rule->algorithm != &rf_traefik)
		return false;
	int64_t pause_us = MAX(rf_refill_us(rule->rate, 1) / RF_SECOND_US, 1) * RF_SECOND_US;
	pitfall->early_refill.least_pause_us = pause_us;
	pitfall->early_refill.most_pause_us = pause_us + RF_SECOND_US;
	pitfall->early_refill.refill_us = rf_refill_us(rule->rate, rule->burst);
	return pitfall->early_refill.refill_us > pause_us;
}

/* Libraries differ on a few other statuses, but all of them retry 429 and 503, and most retry any 5xx. */
static bool is_final_status(int status)
{
	return status != RF_NO_RESPONSE && status != RF_TOO_MANY_REQUESTS && status < LEAST_SERVER_ERROR;
}

/*
 * Whether a limit has the pitfall, whose kind and limit are set. If so, the details are filled in. `beside` has at
 * least those of `limits` that see all of its routes.
 */
static bool has_pitfall(const rf_policy *policy, const GPtrArray *limits, const GPtrArray *beside,
			struct rf_pitfall *pitfall)
{
	const rf_limit *limit = pitfall->limit;
	const struct rf_rule *rule = &limit->rule;

	switch (pitfall->kind) {
	case RF_PITFALL_COST_ABOVE_CAPACITY:
		return find_cost_above_capacity(policy, pitfall);
	case RF_PITFALL_LARGE_CALL:
		return find_large_call(policy, pitfall);
	case RF_PITFALL_OVERSHOOT:
		return (limit->cost_logged || rule->reserves) && rf_limit_can_overspend(policy, limit);
	case RF_PITFALL_NO_BURST:
		return find_no_burst(rule, pitfall);
	case RF_PITFALL_CHARGES_NOTHING:
		return !charges_any_request(policy, limit);
	case RF_PITFALL_NEVER_REACHED:
		pitfall->tighter = charges_any_request(policy, limit) ? find_tighter(policy, beside, limit) : NULL;
		return pitfall->tighter != NULL;
	case RF_PITFALL_WINDOW_EDGE:
		return find_window_edge(rule, pitfall);
	case RF_PITFALL_BY_ADDRESS:
		return rf_counts_by(limit, "address") && !rf_counts_by(limit, "caller");
	case RF_PITFALL_REFUSALS_COUNT:
		return rule->count_refused;
	case RF_PITFALL_KEYLESS_UNLIMITED:
		return all_skip_keyless_requests(limits) && rf_counts_by(limit, "caller");
	case RF_PITFALL_DRY_RUN:
		return limit->dry_run;
	case RF_PITFALL_NO_RETRY_AFTER:
		return limit->retry_after_us == RF_RETRY_AFTER_NONE && rf_limit_status_seen(limit) != RF_NO_RESPONSE;
	case RF_PITFALL_STATUS_NOT_RETRIED:
		return is_final_status(rf_limit_status_seen(limit));
	case RF_PITFALL_NO_RESPONSE:
		return rf_limit_status_seen(limit) == RF_NO_RESPONSE;
	case RF_PITFALL_NGINX_STATUS:
		return g_strcmp0(rule->algorithm->gateway, "nginx") == 0 &&
		       (!limit->status || limit->status == NGINX_DEFAULT_STATUS);
	case RF_PITFALL_NGINX_ROUNDING:
		return find_nginx_rounding(rule, pitfall);
	case RF_PITFALL_NGINX_HOLDS:
		return find_nginx_holds(rule, pitfall);
	case RF_PITFALL_TRAEFIK_EARLY_REFILL:
		return find_early_refill(rule, pitfall);
	case RF_PITFALL_ENVOY_DESCRIPTORS:
		return (rule->algorithm == &rf_envoy_local || rule->algorithm == &rf_envoy_timer) &&
		       !rf_limit_is_per(limit, "all");
	case RF_PITFALL_KINDS:
		break;
	}
	g_assert_not_reached();
}

static void add_to_route(GHashTable *by_route, const char *route, rf_limit *limit)
{
	GPtrArray *limits = g_hash_table_lookup(by_route, route);

	if (limits && rf_limit_covers(limit, route) && (limits->len == 0 || limits->pdata[limits->len - 1] != limit))
		g_ptr_array_add(limits, limit);
}

GHashTable *rf_limits_by_route(const rf_policy *policy, const GPtrArray *limits)
{
	GHashTable *by_route = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);

	for (size_t i = 0; i < policy->routes->len; i++)
		g_hash_table_insert(by_route, (void *)rf_policy_route_name(policy, i), g_ptr_array_new());
	for (size_t i = 0; i < limits->len; i++) {
		rf_limit *limit = limits->pdata[i];

		for (char **route = limit->routes; route && *route; route++)
			add_to_route(by_route, *route, limit);
		for (size_t route = 0; !limit->routes && route < policy->routes->len; route++)
			add_to_route(by_route, rf_policy_route_name(policy, route), limit);
	}
	return by_route;
}

GArray *rf_find_pitfalls(const rf_policy *policy, const GPtrArray *limits)
{
	GArray *pitfalls = g_array_new(false, false, sizeof(struct rf_pitfall));
	g_autoptr(GHashTable) by_route = rf_limits_by_route(policy, limits);

	for (size_t i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		const char *route = limit->routes ? limit->routes[0] : NULL;
		const GPtrArray *beside =
			route && rf_limit_covers(limit, route) ? g_hash_table_lookup(by_route, route) : NULL;

		for (enum rf_pitfall_kind kind = 0; kind < RF_PITFALL_KINDS; kind++) {
			struct rf_pitfall pitfall = { .kind = kind, .limit = limit };

			if (has_pitfall(policy, limits, beside ? beside : limits, &pitfall))
				g_array_append_val(pitfalls, pitfall);
		}
	}
	return pitfalls;
}
