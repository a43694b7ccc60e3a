/*
 * Exports a policy as a BackendTrafficPolicy of Envoy Gateway. Buckets become local rules, which need no Redis, and
 * windows become global rules. A rule has a count and a unit, but no burst.
 */
#include "gateway/envoy/rules.h"
#include "gateway/kubernetes/envoy_gateway_selectors.h"
#include "log/format/roles.h"

#include <inttypes.h>

#define MOST_LOCAL_RULES 16
#define MOST_GLOBAL_RULES 256
#define MOST_SELECTORS 8
#define TOO_MANY_REQUESTS 429
#define COST_NAMESPACE "io.envoy.ai_gateway"
#define DEFAULT_COST_KEY "llm_total_token"

static struct rf_rule local_rule(int64_t count, const struct rf_envoy_unit *unit)
{
	return rf_bucket_rule(&rf_envoy_local, (struct rf_rate){ count, unit->length_us }, count);
}

/* Uses the shortest unit in which the rate refills a whole burst. */
struct rf_rule rf_envoy_gateway_bucket(struct rf_rate rate, int64_t capacity)
{
	const struct rf_envoy_unit *unit = rf_envoy_units;

	while (unit[1].name && unit->length_us < rf_refill_us(rate, capacity))
		unit = rf_envoy_next_unit(unit, 1);
	return local_rule(MAX(capacity, rf_count_in(rate, unit->length_us)), unit);
}

static bool is_local(const struct rf_exported_limit *exported)
{
	return exported->limit->rule.algorithm == &rf_envoy_local;
}

static void make_global(struct rf_exported_limit *exported)
{
	struct rf_rule *rule = &exported->limit->rule;

	*rule = rf_bucket_rule(&rf_envoy_service, rule->rate, rule->rate.count);
	rule->on_completion = exported->wanted.on_completion && exported->limit->cost_logged;
	/* A refused request has no response of the backend's to tell its cost. */
	rule->count_refused = !rule->on_completion;
}

/*
 * A unit that is long enough for a bucket's rate may admit far more at once. This adds a rule in the next shorter unit.
 */
static void bound_burst(struct rf_export *export, struct rf_exported_limit *exported)
{
	const struct rf_rule *bucket = &exported->wanted;
	const struct rf_envoy_unit *unit = rf_envoy_unit_of(exported->limit->rule.rate.period_us);

	if (!rf_rule_has_burst(bucket) || unit == rf_envoy_units)
		return;
	unit = rf_envoy_next_unit(unit, -1);
	int64_t count =
		rf_rule_capacity(bucket) + (is_local(exported) ? 0 : rf_count_in(bucket->rate, unit->length_us));
	if (2 * count > exported->limit->rule.rate.count)
		return;
	struct rf_exported_limit *shorter = rf_export_add(export, exported, exported->id);
	shorter->limit->rule = local_rule(count, unit);
	if (!is_local(exported))
		make_global(shorter);
	shorter->wanted = shorter->limit->rule;
	for (size_t i = 0; i < exported->groups->len; i++)
		rf_export_attach(shorter, exported->groups->pdata[i]);
	rf_export_note(export, exported, "its bursts are bounded by %s", rf_export_limit_words(export, shorter->limit));
}

/* A local dry run would spare a request the rules in force that come after it. */
static bool needs_service(const struct rf_exported_limit *exported)
{
	return !rf_rule_has_burst(&exported->wanted) || exported->limit->dry_run || exported->limit->cost_logged;
}

static void choose_scopes(struct rf_export *export)
{
	const GPtrArray *limits = rf_export_snapshot(export, export->limits);
	const rf_envoy_routes *routes = rf_envoy_routes_new(export);
	size_t local_rules = 0;

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];
		struct rf_rule rule = exported->limit->rule;
		bool has_bound = rule.rate.period_us > RF_SECOND_US &&
				 2 * rf_rule_capacity(&exported->wanted) <= rule.rate.count;

		if (rule.rate.count > UINT32_MAX)
			rf_export_leave_out(export, exported, "counts in 32 bits");
		else if (!needs_service(exported))
			local_rules +=
				(size_t)rf_eg_selections(export, routes, exported).lists->len * (has_bound ? 2 : 1);
	}
	if (local_rules > MOST_LOCAL_RULES)
		rf_export_note(export, NULL,
			       "the buckets need %zu rules, and a policy may have %d local ones, so they are global",
			       local_rules, MOST_LOCAL_RULES);
	limits = rf_export_snapshot(export, export->limits);
	for (size_t i = 0; i < limits->len; i++) {
		if (needs_service(limits->pdata[i]) || local_rules > MOST_LOCAL_RULES)
			make_global(limits->pdata[i]);
		bound_burst(export, limits->pdata[i]);
	}
}

/* Envoy charges the local buckets from the slowest, and gives nothing back. It then asks the service. */
static int stage_of(const GPtrArray *locals, const struct rf_exported_limit *exported)
{
	bool is_earlier = true;
	int stage = 1;

	for (size_t i = 0; i < locals->len; i++) {
		const struct rf_exported_limit *other = locals->pdata[i];
		int order = rf_rate_compare(other->limit->rule.rate, exported->limit->rule.rate);

		is_earlier &= other != exported;
		stage += !is_local(exported) || order < 0 || (order == 0 && is_earlier);
	}
	return MIN(stage, RF_MOST_STAGE);
}

/* All refusals carry one Retry-After. It is the shortest that a limit asks for, so that nobody waits too long. */
static int64_t common_retry_after_us(const struct rf_export *export)
{
	int64_t least_us = RF_NEVER;

	for (size_t i = 0; i < export->limits->len; i++) {
		const rf_limit *limit = ((const struct rf_exported_limit *)export->limits->pdata[i])->limit;
		if (!limit->dry_run && limit->retry_after_us != RF_RETRY_AFTER_NONE)
			least_us = MIN(least_us, rf_fixed_retry_after_s(limit) * RF_SECOND_US);
	}
	return least_us == RF_NEVER ? RF_RETRY_AFTER_NONE : least_us;
}

static void adjust_limits(struct rf_export *export)
{
	choose_scopes(export);
	int64_t retry_after_us = common_retry_after_us(export);
	GPtrArray *locals = rf_config_list(export->config);

	for (size_t i = 0; i < export->limits->len; i++)
		if (is_local(export->limits->pdata[i]))
			g_ptr_array_add(locals, export->limits->pdata[i]);
	for (size_t i = 0; i < export->limits->len; i++) {
		struct rf_exported_limit *exported = export->limits->pdata[i];
		rf_limit *limit = exported->limit;

		if (rf_refusal_status(limit) != TOO_MANY_REQUESTS)
			rf_export_note(export, exported, "it refuses with 429, and not %d", limit->status);
		if (limit->retry_after_us != retry_after_us && limit->retry_after_us != RF_RETRY_AFTER_EXACT &&
		    !limit->dry_run)
			rf_export_note(export, exported, "its refusals have the Retry-After of all others, %s",
				       rf_duration_spec(retry_after_us).text);
		if (limit->cost_logged)
			limit->cost = 0;
		limit->status = 0;
		limit->retry_after_us = retry_after_us;
		limit->stage = stage_of(locals, exported);
	}
}

static rf_yaml *add_map(rf_yaml *parent, const char *key, bool flow)
{
	rf_yaml *map = rf_yaml_add(parent, key, rf_yaml_new(RF_YAML_MAP));

	map->flow = flow;
	return map;
}

static const char *cost_key(const struct rf_export *export)
{
	const char *name = rf_value_of_role(rf_log_settings_get(export->input, "fields"), "cost");

	return name ? name : DEFAULT_COST_KEY;
}

static void add_cost(struct rf_export *export, rf_yaml *rule, const struct rf_exported_limit *exported)
{
	bool on_completion = exported->limit->rule.on_completion;
	rf_yaml *cost = add_map(rule, "cost", false);

	if (on_completion) {
		rf_yaml *request = add_map(cost, "request", true);
		rf_yaml_add_text(request, "from", "Number");
		rf_yaml_add_count(request, "number", 0);
	}
	rf_yaml *logged = add_map(cost, on_completion ? "response" : "request", true);
	rf_yaml_add_text(logged, "from", "Metadata");
	rf_yaml *metadata = add_map(logged, "metadata", true);
	rf_yaml_add_text(metadata, "namespace", COST_NAMESPACE);
	rf_yaml_add_text(metadata, "key", cost_key(export));
	rf_export_note(export, exported,
		       "its cost is the metadata %s:%s, which a filter such as Envoy AI Gateway's must set; a request "
		       "without it costs nothing",
		       COST_NAMESPACE, cost_key(export));
}

static bool add_rules(struct rf_export *export, const rf_envoy_routes *routes, rf_yaml *rules,
		      const struct rf_exported_limit *exported, GError **error)
{
	struct rf_eg_selections selections = rf_eg_selections(export, routes, exported);
	const rf_limit *limit = exported->limit;

	if (selections.splits_counter)
		rf_export_note(export, exported,
			       "it needs several rules, which count apart, so a caller can get more than the replay of "
			       "this export shows");
	for (size_t i = 0; i < selections.lists->len; i++) {
		rf_yaml *rule = add_map(rules, NULL, false);

		if (rf_yaml_length(selections.lists->pdata[i]) > MOST_SELECTORS)
			return rf_fail(error,
				       "%s spares more callers or paths than a rule of envoy-gateway can list (try "
				       "`export envoy`)",
				       exported->id);
		rule->comment = i ? NULL : rf_limit_words(exported->written);
		rf_yaml_add(rule, "clientSelectors", rf_yaml_copy(selections.lists->pdata[i]));
		rf_yaml *numbers = add_map(rule, "limit", true);
		rf_yaml_add_count(numbers, "requests", limit->rule.rate.count);
		rf_yaml_add_text(numbers, "unit", rf_envoy_unit_of(limit->rule.rate.period_us)->name);
		if (limit->cost_logged)
			add_cost(export, rule, exported);
		if (!is_local(exported))
			rf_yaml_add_plain(rule, "shared", "true");
		if (limit->dry_run)
			rf_yaml_add_plain(rule, "shadowMode", "true");
	}
	return rf_yaml_length(rules) <= MOST_GLOBAL_RULES ||
	       rf_fail(error,
		       "the limits need over %d rules, more than envoy-gateway takes (try `export envoy`, or list "
		       "fewer "
		       "callers and networks)",
		       MOST_GLOBAL_RULES);
}

static bool add_scope(struct rf_export *export, rf_yaml *rate_limit, bool local, GError **error)
{
	const rf_envoy_routes *routes = rf_envoy_routes_new(export);
	g_autoptr(rf_yaml) rules = rf_yaml_new(RF_YAML_LIST);

	for (size_t i = 0; i < export->limits->len; i++)
		if (is_local(export->limits->pdata[i]) == local &&
		    !add_rules(export, routes, rules, export->limits->pdata[i], error))
			return false;
	if (rf_yaml_length(rules) == 0)
		return true;
	rf_export_note(export, NULL, "%s",
		       local ? "local rules are counted apart by each Envoy pod, and for each host and match of each "
			       "HTTPRoute "
			       "(for one count, make the limit a fixed-window)"
			     : "global rules need rateLimit, with Redis, in Envoy Gateway's own configuration: without "
			       "it, the "
			       "routes answer 500");
	rf_yaml_add(add_map(rate_limit, local ? "local" : "global", false), "rules", g_steal_pointer(&rules));
	return true;
}

/* `source: Local` leaves the backend's own 429 as it is. */
static void add_retry_after(rf_yaml *spec, int64_t wait_us)
{
	rf_yaml *override = add_map(rf_yaml_add(spec, "responseOverride", rf_yaml_new(RF_YAML_LIST)), NULL, false);
	rf_yaml *codes = rf_yaml_add(add_map(override, "match", true), "statusCodes", rf_yaml_new(RF_YAML_LIST));
	rf_yaml *code = add_map(codes, NULL, true);

	rf_yaml_add_text(code, "type", "Value");
	rf_yaml_add_count(code, "value", TOO_MANY_REQUESTS);
	rf_yaml_add_text(override, "source", "Local");
	rf_yaml *set = rf_yaml_add(add_map(add_map(override, "response", true), "header", true), "set",
				   rf_yaml_new(RF_YAML_LIST));
	rf_yaml *header = add_map(set, NULL, true);
	rf_yaml_add_text(header, "name", "Retry-After");
	rf_yaml_add_text(header, "value", rf_words_printf("%" PRId64, wait_us / RF_SECOND_US).text);
}

static bool add_target(const struct rf_export *export, rf_yaml *spec, GError **error)
{
	const char *named = export->request->backend ? export->request->backend : "Gateway/eg",
		   *slash = strchr(named, '/');
	const char *kind = slash ? rf_config_printf(export->config, "%.*s", (int)(slash - named), named) : "";
	rf_yaml *target = add_map(rf_yaml_add(spec, "targetRefs", rf_yaml_new(RF_YAML_LIST)), NULL, true);

	if (!slash || !slash[1] || !RF_ONE_OF(kind, "Gateway", "HTTPRoute", "GRPCRoute"))
		return rf_fail(error, "--backend: '%s' is no target of a policy (try Gateway/NAME or HTTPRoute/NAME)",
			       named);
	rf_yaml_add_text(target, "group", "gateway.networking.k8s.io");
	rf_yaml_add_text(target, "kind", kind);
	rf_yaml_add_text(target, "name", slash + 1);
	/* Without this, a route's policy would switch its Gateway's off there. */
	if (!g_str_equal(kind, "Gateway"))
		rf_yaml_add_text(spec, "mergeType", "StrategicMerge");
	return true;
}

static bool write_policy(struct rf_export *export, GError **error)
{
	g_autoptr(rf_yaml) root = rf_yaml_new(RF_YAML_MAP);

	rf_yaml_add_text(root, "apiVersion", "gateway.envoyproxy.io/v1alpha1");
	rf_yaml_add_text(root, "kind", "BackendTrafficPolicy");
	rf_yaml_add_text(add_map(root, "metadata", true), "name", export->shadow ? "ratefit-shadow" : "ratefit");
	rf_yaml *spec = add_map(root, "spec", false);
	if (!add_target(export, spec, error))
		return false;
	rf_yaml *rate_limit = add_map(spec, "rateLimit", false);
	if (!add_scope(export, rate_limit, true, error) || !add_scope(export, rate_limit, false, error))
		return false;
	if (common_retry_after_us(export) != RF_RETRY_AFTER_NONE)
		add_retry_after(spec, common_retry_after_us(export));
	rf_export_print(
		export,
		"# For Envoy Gateway 1.8 or later: apply it in its target's namespace. One policy is in force on a "
		"route,\n"
		"# so if the target or one of its routes has a BackendTrafficPolicy, add these rules to that.\n");
	if (export->shadow)
		rf_export_print(export, "# This shadow refuses nothing. The rate limit service counts what it would "
					"refuse in shadow_mode.\n");
	rf_yaml_write(export->out, root);
	return true;
}

const struct rf_exporter rf_envoy_gateway_exporter = {
	.can = RF_KEY_HEADER | RF_KEY_ADDRESS | RF_LISTS_HEADER | RF_CAN_ROUTE | RF_CAN_ROUTE_HOSTS | RF_CAN_NETWORKS |
	       RF_CAN_ANONYMOUS | RF_CAN_COUNT_ALL | RF_CAN_SPAN_TIERS | RF_CAN_LOGGED_COST | RF_CAN_SHADOW |
	       RF_CAN_DRY_RUN_ONE,
	.default_key = RF_HEADER "x-api-key",
	.comment = "#",
	.adjust_limits = adjust_limits,
	.write = write_policy,
};
