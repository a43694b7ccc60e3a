#include "present/explain/pitfalls.h"

#include "gateway/export/exporter.h"

#define NGINX_STATUS 503

static const rf_limit *limit_of(const struct rf_limit_in_context *context)
{
	return context->limits->pdata[context->index];
}

static bool is_fixed(const struct rf_rule *rule)
{
	return rule->algorithm->family == RF_FAMILY_FIXED_WINDOW;
}

static char *no_burst(const struct rf_limit_in_context *context)
{
	const struct rf_rule *rule = &limit_of(context)->rule;

	if (!rf_rule_has_burst(rule) || rf_rule_capacity(rule) != 1 || rule->rate.count < 2)
		return NULL;
	return g_strdup_printf(
		"It has no burst: of two requests less than %s apart the second is refused, however quiet the "
		"caller is otherwise. Give it a burst as large as a client's parallel calls.",
		rf_duration_words(rf_refill_us(rule->rate, 1)).text);
}

static char *window_edge(const struct rf_limit_in_context *context)
{
	const struct rf_rule *rule = &limit_of(context)->rule;

	if (!is_fixed(rule))
		return NULL;
	return g_strdup_printf("A fixed window lets twice its limit, %s, pass around the moment at which it resets. %s",
			       rf_count_words(2 * rule->rate.count).text,
			       rule->rate.period_us >= RF_DAY_US
				       ? "For a quota that is usual, with a shorter limit beside it."
				       : "A token bucket or a sliding window has no such edge.");
}

static char *by_address(const struct rf_limit_in_context *context)
{
	const rf_limit *limit = limit_of(context);

	if (!rf_counts_by(limit, "address") || rf_counts_by(limit, "caller"))
		return NULL;
	return g_strdup(
		"It counts by address: everyone behind one office, carrier or proxy shares a budget, and a caller "
		"with many addresses has many. Count by key where callers have one.");
}

/* Whether nothing that `other` admits can ever fill `rule`. */
static bool stays_under(const struct rf_rule *other, const struct rf_rule *rule)
{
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
	/* A weighted window remembers the one before it. */
	return rf_rule_allowance(other, is_fixed(rule) || rule->algorithm->family == RF_FAMILY_SLIDING_LOG
						? length_us
						: 2 * length_us) <= rule->rate.count;
}

/* Whether `other` sees every request that `limit` does, first or at once, on the same counter, and charges as much. */
static bool shields(const rf_policy *policy, const rf_limit *other, const rf_limit *limit)
{
	bool same_key = other->per && limit->per
				? g_strv_equal((const char *const *)other->per, (const char *const *)limit->per)
				: other->per == limit->per;
	bool plain = !other->exempt && !other->only && !other->anonymous && !other->dry_run && !other->per_seat &&
		     !other->rule.on_completion && !limit->counter && !limit->rule.count_refused;

	if (!plain || other->stage > limit->stage ||
	    !((same_key && other->missing == limit->missing) || rf_limit_is_per(other, "all")))
		return false;
	for (size_t i = 0; i <= policy->routes->len; i++) {
		const char *route = rf_policy_route_name(policy, i);
		int64_t cost = rf_limit_cost(limit, route), other_cost = rf_limit_cost(other, route);

		if (rf_limit_covers(limit, route) &&
		    (!rf_limit_covers(other, route) || other_cost < cost || (cost == RF_ABSENT && other_cost != cost)))
			return false;
	}
	return stays_under(&other->rule, &limit->rule);
}

/* Whether several tiers meet it, so that it may bind on another. */
static bool is_common(const rf_policy *policy, const rf_limit *limit)
{
	return policy->tiers->len > 1 && g_ptr_array_find(policy->limits, limit, NULL);
}

static char *never_binds(const struct rf_limit_in_context *context)
{
	const rf_limit *limit = limit_of(context);
	bool charges = false;

	for (size_t i = 0; i <= context->policy->routes->len; i++) {
		const char *route = rf_policy_route_name(context->policy, i);
		charges |= rf_limit_covers(limit, route) && rf_limit_cost(limit, route) != 0;
	}
	if (!charges)
		return g_strdup("It can never bind: it charges no request. Check its routes and costs.");
	for (size_t i = 0; i < context->limits->len; i++) {
		const rf_limit *other = context->limits->pdata[i];
		if (is_common(context->policy, limit) && !is_common(context->policy, other))
			continue;
		/* Of two that shield each other, the first is the one that binds. */
		if (i == context->index || !shields(context->policy, other, limit) ||
		    (i > context->index && shields(context->policy, limit, other)))
			continue;
		g_autofree char *words = rf_limit_words(other);
		return g_strdup_printf("It can never bind: %s always refuses first. Lower it, or remove it.", words);
	}
	return NULL;
}

static char *cost_above_capacity(const struct rf_limit_in_context *context)
{
	const rf_limit *limit = limit_of(context);
	int64_t capacity = rf_rule_capacity(&limit->rule);

	for (size_t i = 0; i <= context->policy->routes->len && !limit->rule.on_completion; i++) {
		const char *route = rf_policy_route_name(context->policy, i);
		if (rf_limit_covers(limit, route) && rf_limit_cost(limit, route) > capacity)
			return g_strdup_printf(
				"A request%s%s costs %s, above the capacity of %s, so it is always refused. Raise the "
				"capacity, or lower the cost.",
				route ? " on " : "", route ? route : "",
				rf_count_words(rf_limit_cost(limit, route)).text, rf_count_words(capacity).text);
	}
	return NULL;
}

static char *refusals_count(const struct rf_limit_in_context *context)
{
	if (!limit_of(context)->rule.count_refused)
		return NULL;
	return g_strdup(
		"Refusals count against it, so a client that retries at once can lock itself out for as long as it "
		"keeps trying. Send Retry-After, and have clients back off.");
}

static char *nginx_status(const struct rf_limit_in_context *context)
{
	const rf_limit *limit = limit_of(context);

	if (g_strcmp0(limit->rule.algorithm->gateway, "nginx") != 0 || (limit->status && limit->status != NGINX_STATUS))
		return NULL;
	return g_strdup_printf(
		"nginx refuses with 503 unless told otherwise, which reads as an outage and makes more clients "
		"retry than 429 does. Set limit_%s_status 429.",
		rf_rule_caps_concurrency(&limit->rule) ? "conn" : "req");
}

static char *nginx_rounding(const struct rf_limit_in_context *context)
{
	const struct rf_rule *rule = &limit_of(context)->rule;
	if (!rf_nginx_rounds(rule))
		return NULL;
	int64_t per_minute = rf_count_in(rule->rate, RF_MINUTE_US);
	int64_t hundredths = per_minute * 1000 / 60 * 6;
	return g_strdup_printf(
		"nginx rounds r/m down to thousandths of a request a second, so %sr/m is really %s.%02d a minute. "
		"Multiples of 3 are exact.",
		rf_count_words(per_minute).text, rf_count_words(hundredths / 100).text, (int)(hundredths % 100));
}

static char *nginx_holds(const struct rf_limit_in_context *context)
{
	const struct rf_rule *rule = &limit_of(context)->rule;

	if (rule->algorithm != &rf_nginx || rule->delay >= rule->burst)
		return NULL;
	return g_strdup_printf("nginx holds the requests of a burst, for up to %s. Add nodelay to pass them at once.",
			       rf_duration_words(rf_refill_us(rule->rate, rule->burst - rule->delay)).text);
}

static char *traefik_refill(const struct rf_limit_in_context *context)
{
	const struct rf_rule *rule = &limit_of(context)->rule;

	if (rule->algorithm != &rf_traefik)
		return NULL;
	int64_t pause_us = MAX(rf_refill_us(rule->rate, 1) / RF_SECOND_US, 1) * RF_SECOND_US,
		refill_us = rf_refill_us(rule->rate, rule->burst);
	if (refill_us <= pause_us)
		return NULL;
	return g_strdup_printf(
		"Traefik refills early: it forgets a bucket after a pause of %s to %s, and a whole burst passes "
		"again, where the rate would take %s. Keep the burst small.",
		rf_duration_words(pause_us).text, rf_duration_words(pause_us + RF_SECOND_US).text,
		rf_duration_words(refill_us).text);
}

static char *envoy_descriptors(const struct rf_limit_in_context *context)
{
	const rf_limit *limit = limit_of(context);

	if ((limit->rule.algorithm != &rf_envoy_local && limit->rule.algorithm != &rf_envoy_timer) ||
	    rf_limit_is_per(limit, "all"))
		return NULL;
	return g_strdup("By default Envoy keeps buckets for only 20 values of a descriptor, and one that it has "
			"dropped returns "
			"full. Set max_dynamic_descriptors above the number of callers, as ratefit export does.");
}

static char *keyless_unlimited(const struct rf_limit_in_context *context)
{
	const rf_limit *limit = limit_of(context);

	for (size_t i = 0; i < context->limits->len; i++) {
		const rf_limit *other = context->limits->pdata[i];
		if (other->missing != RF_MISSING_UNLIMITED)
			return NULL;
	}
	return rf_counts_by(limit, "caller") ? g_strdup("A request with no key meets no limit at all. Refuse such "
							"requests first, or limit them by address.")
					     : NULL;
}

static char *dry_run(const struct rf_limit_in_context *context)
{
	return limit_of(context)->dry_run ? g_strdup("It is a dry run: the gateway only logs what it would refuse.")
					  : NULL;
}

const struct rf_pitfall rf_pitfalls[] = {
	{ "cost-above-capacity", cost_above_capacity },
	{ "no-burst", no_burst },
	{ "never-binds", never_binds },
	{ "window-edge", window_edge },
	{ "by-address", by_address },
	{ "refusals-count", refusals_count },
	{ "keyless-unlimited", keyless_unlimited },
	{ "dry-run", dry_run },
	{ "nginx-503", nginx_status },
	{ "nginx-rounding", nginx_rounding },
	{ "nginx-holds", nginx_holds },
	{ "traefik-early-refill", traefik_refill },
	{ "envoy-descriptors", envoy_descriptors },
	{ NULL },
};
