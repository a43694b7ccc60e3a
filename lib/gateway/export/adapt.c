/* Cuts each exported limit down to what the gateway can do, converts its rule, and notes whatever that changes. */
#include "gateway/export/internal.h"
#include "gateway/export/re2.h"

/* A step returns NULL, or the reason why the limit must be left out, in words that follow the gateway's name. */
typedef const char *adapt_step(struct rf_export *export, struct rf_exported_limit *exported);

static const char *adapt_key(struct rf_export *export, struct rf_exported_limit *exported)
{
	rf_limit *limit = exported->limit;

	if (rf_limit_is_per(limit, "all"))
		return rf_export_can(export, RF_CAN_COUNT_ALL) ? NULL : "has no counter for all callers together";
	for (char **field = limit->per; field && *field && !rf_export_can(export, RF_CAN_COUNT_ANY); field++) {
		const char *attribute = rf_export_attribute(export, *field);
		bool simple = field == limit->per && !field[1] && RF_ONE_OF(*field, "caller", RF_ADDRESS, RF_HOST);

		if (!attribute && rf_export_can(export, RF_CAN_COUNT_ROLES) && g_str_equal(*field, "org"))
			return "counts per org only by a field of the request (--key org=FIELD, with no orgs under "
			       "`callers`)";
		if (!attribute || (!simple && !rf_export_can(export, RF_CAN_COUNT_PATHS)))
			return rf_config_printf(
				export->config, "cannot count per %s",
				(char *)rf_config_keep(export->config, g_strjoinv(" and ", limit->per), g_free));
		if (g_str_equal(attribute, RF_ADDRESS) && !rf_export_can(export, RF_KEY_ADDRESS))
			return "cannot count per address";
	}
	if (limit->counter && !rf_export_can(export, RF_CAN_SHARE))
		rf_export_unshare(export, exported);
	return NULL;
}

static const char *adapt_anonymous(struct rf_export *export, struct rf_exported_limit *exported)
{
	rf_limit *limit = exported->limit;

	if (rf_export_can(export, RF_CAN_ANONYMOUS) && !g_str_equal(export->key, RF_ADDRESS))
		return NULL;
	if (limit->anonymous)
		return "cannot single out requests with no key";
	if (rf_counts_by(limit, "caller") && limit->missing >= RF_MISSING_SHARED) {
		rf_export_note(export, exported, "requests with no key are limited like any other caller's");
		limit->missing = RF_MISSING_CALLER;
	}
	return NULL;
}

static void add_exception(rf_limit *limit, const char *route)
{
	size_t count = limit->except ? g_strv_length(limit->except) : 0;

	limit->except = g_renew(char *, limit->except, count + 2);
	limit->except[count] = g_strdup(route);
	limit->except[count + 1] = NULL;
}

/* Converts a rule for requests that each cost `cost` into one that counts requests. */
static const char *count_requests(struct rf_rule *rule, int64_t cost)
{
	int64_t capacity = rf_rule_capacity(rule) / cost, common = rf_gcd(MAX(rule->rate.count, 1), cost);

	if (capacity == 0 || rule->rate.period_us > RF_MOST_PERIOD_US / (cost / common))
		return "cannot refuse every request, as a cost above the capacity would";
	if (rf_rule_caps_concurrency(rule)) {
		rule->max = capacity;
	} else if (rf_rule_has_burst(rule)) {
		struct rf_rate rate = { rule->rate.count / common, rule->rate.period_us * (cost / common) };
		*rule = rf_bucket_rule(&rf_token_bucket, rate, capacity);
	} else {
		rule->rate.count = capacity;
	}
	return NULL;
}

static const char *why_no_routes(const struct rf_export *export)
{
	const GPtrArray *routes = export->policy->routes;

	if (!rf_export_can(export, RF_CAN_ROUTE))
		return "is exported without routes";
	for (size_t i = 0; i < routes->len && !rf_export_can(export, RF_CAN_PCRE); i++) {
		const rf_route *route = routes->pdata[i];
		const char *refused = route->regex ? rf_re2_refused_part(export->config, route->regex) : NULL;
		if (refused)
			return rf_config_printf(export->config, "has no `%s` in a regex, which the route '%s' uses",
						refused, route->name);
	}
	return NULL;
}

/* If the gateway has no costs, every request gets the cost of the cheapest, so that none is refused sooner. */
static const char *adapt_costs(struct rf_export *export, struct rf_exported_limit *exported)
{
	rf_limit *limit = exported->limit;
	const GPtrArray *routes = export->policy->routes;
	int64_t least = INT64_MAX, most = 0;

	if ((limit->cost_logged && export->gateway->exporter->counts_amounts) ||
	    (rf_refuses_all(limit) && export->gateway->exporter->has_zero))
		return NULL;
	if (limit->cost_name)
		return rf_config_printf(
			export->config,
			rf_export_can(export, RF_CAN_COST) || rf_export_can(export, RF_CAN_LOGGED_COST)
				? "cannot work out the cost '%s' (for one that the request brings, use cost: logged)"
				: "counts requests, not the cost '%s'",
			limit->cost_name);
	if (limit->rule.reserves)
		return "cannot reserve a cost and settle it";
	if (rf_export_can(export, RF_CAN_COST) && (limit->route_costs->len == 0 || !why_no_routes(export)))
		return NULL;
	if (limit->cost_logged && !rf_export_can(export, RF_CAN_LOGGED_COST))
		return "counts requests, not logged costs";
	if (limit->cost_logged)
		return limit->route_costs->len ? "cannot charge logged costs and those of routes to one counter" : NULL;
	g_autoptr(GStrvBuilder) priced = g_strv_builder_new();
	for (size_t i = 0; i <= routes->len; i++) {
		const char *route = i < routes->len ? ((const rf_route *)routes->pdata[i])->name : NULL;
		int64_t cost = rf_limit_covers(limit, route) ? rf_limit_cost(limit, route) : RF_ABSENT;

		if (cost == 0 && route)
			add_exception(limit, route);
		if (cost == 0 && !route)
			limit->routes = g_strv_builder_end(priced);
		if (cost > 0 && route)
			g_strv_builder_add(priced, route);
		least = cost > 0 ? MIN(least, cost) : least;
		most = MAX(most, cost);
	}
	if (most == 0)
		return "needs no limit for requests that cost nothing";
	if (most > least)
		rf_export_note(export, exported, "%s %s, so every request costs %s, where some cost %s",
			       export->gateway->name,
			       rf_export_can(export, RF_CAN_COST) ? why_no_routes(export) : "has no weighted costs",
			       rf_count_words(least).text, rf_count_words(most).text);
	limit->cost = 1;
	g_array_set_size(limit->route_costs, 0);
	return least > 1 ? count_requests(&exported->wanted, least) : NULL;
}

static const char *adapt_routes(struct rf_export *export, struct rf_exported_limit *exported)
{
	rf_limit *limit = exported->limit;
	const char *why = limit->routes || limit->except ? why_no_routes(export) : NULL;

	if (why && !limit->routes) {
		g_autofree char *names = g_strjoinv(", ", limit->except);
		rf_export_note(export, exported, "it applies to %s too: %s %s", names, export->gateway->name, why);
		g_clear_pointer(&limit->except, g_strfreev);
		return NULL;
	}
	return why;
}

static const char *adapt_networks(struct rf_export *export, struct rf_exported_limit *exported)
{
	return exported->limit->only && !rf_export_can(export, RF_CAN_NETWORKS)
		       ? "is exported without lists of networks"
		       : NULL;
}

static const char *adapt_dry_run(struct rf_export *export, struct rf_exported_limit *exported)
{
	bool unsupported = exported->limit->dry_run && !export->shadow && !rf_export_can(export, RF_CAN_DRY_RUN_ONE);

	exported->limit->dry_run |= export->shadow;
	return unsupported ? "has no dry run for one limit" : NULL;
}

static const char *adapt_headers(struct rf_export *export, struct rf_exported_limit *exported)
{
	if (exported->limit->retry_after_ms)
		rf_export_note(export, exported, "its retry_after_ms is left out: clients get whole seconds");
	exported->limit->retry_after_ms = false;
	return NULL;
}

static const char *adapt_rule(struct rf_export *export, struct rf_exported_limit *exported)
{
	const struct rf_exporter *exporter = export->gateway->exporter;
	const struct rf_rule *wanted = &exported->wanted;
	struct rf_rule *rule = &exported->limit->rule;

	*rule = *wanted;
	if (!export->gateway->bucket)
		return NULL;
	if (rf_rule_caps_concurrency(wanted) && !exporter->concurrency_algorithm)
		return "has no cap on requests in flight";
	if (rf_rule_capacity(wanted) == 0)
		return "has no limit of 0";
	if (rf_rule_caps_concurrency(wanted)) {
		*rule = rf_rule_of(exporter->concurrency_algorithm);
		rule->max = wanted->max;
	} else {
		*rule = export->gateway->bucket(wanted->rate, rf_rule_capacity(wanted));
	}
	if (wanted->ban_us && !rf_export_can(export, RF_CAN_BAN))
		rf_export_note(export, exported, "the ban is left out");
	rule->ban_us = rf_export_can(export, RF_CAN_BAN) ? wanted->ban_us : 0;
	exported->limit->stage = rule->algorithm->after_holds ? 2 : 1;
	return NULL;
}

/* The family whose verdicts the rule gives on any traffic; RF_FAMILY_OTHER where only its own algorithm is sure to. */
static enum rf_family family_of(const struct rf_rule *rule)
{
	switch (rule->algorithm->family) {
	case RF_FAMILY_NGINX:
		return rule->delay >= rule->burst && !rf_nginx_rounds(rule) ? RF_FAMILY_TOKEN_BUCKET : RF_FAMILY_OTHER;
	case RF_FAMILY_FIXED_WINDOW:
		return rule->align == RF_ALIGN_EPOCH ? RF_FAMILY_FIXED_WINDOW : RF_FAMILY_OTHER;
	default:
		return rule->algorithm->family;
	}
}

static bool decide_alike(const struct rf_rule *a, const struct rf_rule *b)
{
	bool same_kind = family_of(a) == family_of(b) &&
			 (family_of(a) != RF_FAMILY_OTHER ||
			  (a->algorithm == b->algorithm && a->delay == b->delay && a->align == b->align));

	return same_kind && rf_rule_capacity(a) == rf_rule_capacity(b) && a->on_completion == b->on_completion &&
	       (rf_rule_caps_concurrency(a) ||
		(rf_rate_compare(a->rate, b->rate) == 0 && a->count_refused == b->count_refused));
}

static bool is_same_bucket(const struct rf_rule *a, const struct rf_rule *b)
{
	return a->algorithm == &rf_token_bucket && rf_rate_compare(a->rate, b->rate) == 0 &&
	       rf_rule_capacity(a) == rf_rule_capacity(b);
}

/* Where the new rule reads as the old one did, the note must say what differs. Returns whether that was all. */
static bool note_same_numbers(struct rf_export *export, const struct rf_exported_limit *exported)
{
	const struct rf_rule *rule = &exported->limit->rule;
	struct rf_rule wanted = exported->wanted;
	bool is_charged_later = rule->on_completion && !wanted.on_completion;
	bool begins_at_first_use = rule->align == RF_ALIGN_FIRST_USE && wanted.align != RF_ALIGN_FIRST_USE;

	wanted.on_completion |= is_charged_later;
	wanted.align = begins_at_first_use ? rule->align : wanted.align;
	if (!decide_alike(&wanted, rule))
		return false;
	if (begins_at_first_use)
		rf_export_note(export, exported, "its window begins with the first request, and not by the clock");
	if (is_charged_later)
		rf_export_note(export, exported, "it is charged as calls end, so calls in flight can overspend it");
	return true;
}

/* Returns whether the gateway runs another rule than the policy has. */
static bool note_new_rule(struct rf_export *export, const struct rf_exported_limit *exported)
{
	const struct rf_rule *rule = &exported->limit->rule;
	g_autoptr(rf_limit) numbers = rf_limit_new(rule->algorithm);

	numbers->rule = *rule;
	if (rf_refuses_all(exported->limit) || note_same_numbers(export, exported))
		return false;
	rf_export_note(export, exported, "it becomes %s, which %s%s", rf_export_limit_words(export, numbers),
		       rf_nginx_rounds(rule) && is_same_bucket(&exported->wanted, rule)
			       ? "refills a little slower: r/m is exact only for multiples of 3"
			       : "decides differently",
		       rule->count_refused == exported->wanted.count_refused ? ""
		       : rule->count_refused				     ? " and counts refusals"
									     : " and does not count refusals");
	return true;
}

void rf_export_adapt(struct rf_export *export)
{
	static adapt_step *const steps[] = { adapt_key,	     adapt_anonymous, adapt_costs,   adapt_routes,
					     adapt_networks, adapt_dry_run,   adapt_headers, adapt_rule };
	const GPtrArray *limits = rf_export_snapshot(export, export->limits);

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];
		const char *lacks = NULL;

		for (size_t s = 0; s < G_N_ELEMENTS(steps) && !lacks; s++)
			lacks = steps[s](export, exported);
		if (lacks)
			rf_export_leave_out(export, exported, lacks);
		else if (exported->limit->routes || exported->limit->except || exported->limit->route_costs->len)
			export->routes = export->policy->routes;
	}
	if (export->gateway->exporter->adjust_limits)
		export->gateway->exporter->adjust_limits(export);
	limits = rf_export_snapshot(export, export->limits);
	bool has_new_rules = false;
	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];
		struct rf_limiter limiter;

		if (rf_limiter_init(&limiter, &exported->limit->rule, NULL, NULL))
			has_new_rules |= note_new_rule(export, exported);
		else
			rf_export_leave_out(export, exported, "cannot hold such numbers");
	}
	if (has_new_rules && export->gateway->bucket && !export->patches)
		rf_export_note(export, NULL,
			       "for limits that %s runs as written, fit them with `recommend --gateway %s`",
			       export->gateway->name, export->gateway->name);
}
