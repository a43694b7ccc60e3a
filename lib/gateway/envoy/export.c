/*
 * Exports a policy as Envoy's http_filters: a local rate limit filter for each limit, with actions that pick its
 * requests.
 */
#include "gateway/envoy/cases.h"
#include "gateway/envoy/path_regex.h"
#include "gateway/envoy/rules.h"
#include "gateway/envoy/status.h"
#include "gateway/export/re2.h"

#include <inttypes.h>

#define MOST_CALLERS 100000
#define DEFAULT_MAX_PROGRAM_SIZE 100

struct rf_rule rf_envoy_bucket(struct rf_rate rate, int64_t capacity)
{
	return rf_bucket_rule(&rf_envoy_local, rf_rate_in_units(rate, RF_SECOND_US), capacity);
}

static void adjust_refusal(struct rf_export *export, struct rf_exported_limit *exported)
{
	enum { TOO_MANY_REQUESTS = 429, SERVER_ERRORS = 500, UNAVAILABLE = 503 };
	rf_limit *limit = exported->limit;
	int status = rf_refusal_status(limit);

	if (!rf_envoy_status(rf_words_printf("%d", status).text)) {
		limit->status = status < SERVER_ERRORS ? TOO_MANY_REQUESTS : UNAVAILABLE;
		rf_export_note(export, exported, "it refuses with %d: envoy has no status %d", limit->status, status);
	}
	if (limit->retry_after_us != RF_RETRY_AFTER_NONE)
		limit->retry_after_us = rf_fixed_retry_after_s(limit) * RF_SECOND_US;
}

static void adjust_limits(struct rf_export *export)
{
	const GPtrArray *limits = rf_export_snapshot(export, export->limits);

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];

		exported->limit->stage = (int)MIN(i + 1, RF_MOST_STAGE);
		adjust_refusal(export, exported);
		if (exported->limit->cost_logged)
			rf_export_leave_out(export, exported, "is not told a request's logged cost");
		else if (MAX(exported->limit->rule.burst, exported->limit->rule.rate.count) > UINT32_MAX)
			rf_export_leave_out(export, exported, "counts in 32 bits");
	}
	for (size_t i = 0; i < export->groups->len; i++)
		if (((const struct rf_caller_group *)export->groups->pdata[i])->limits->len > 1)
			rf_export_note(export, NULL,
				       "a request that one limit refuses stays charged to the limits before it");
}

static rf_yaml *add_map(rf_yaml *parent, const char *key, bool flow)
{
	rf_yaml *map = rf_yaml_add(parent, key, rf_yaml_new(RF_YAML_MAP));

	map->flow = flow;
	return map;
}

/* Envoy does not load a regex whose program is over a size, unless the matcher allows more. */
static void add_regex(struct rf_export *export, rf_yaml *string_match, const char *regex)
{
	rf_yaml *matcher = add_map(string_match, "safe_regex", true);
	int64_t size = rf_re2_size_bound(rf_re2_tokens(export->config, regex));

	rf_yaml_add_text(matcher, "regex", regex);
	if (size <= DEFAULT_MAX_PROGRAM_SIZE)
		return;
	rf_yaml_add_count(add_map(matcher, "google_re2", true), "max_program_size", size);
	rf_export_note(
		export, NULL,
		"a regex may be over RE2's program size of %d, so it has max_program_size, which Envoy warns of as "
		"deprecated (to do without, raise the runtime key re2.max_program_size.error_level)",
		DEFAULT_MAX_PROGRAM_SIZE);
}

static void add_matcher(struct rf_export *export, rf_yaml *headers, const char *name, const char *kind,
			const char *text, bool inverted)
{
	rf_yaml *matcher = add_map(headers, NULL, true);

	rf_yaml_add_text(matcher, "name", name);
	rf_yaml *string = add_map(matcher, "string_match", true);
	if (g_str_equal(kind, "regex"))
		add_regex(export, string, text);
	else
		rf_yaml_add_text(string, kind, text);
	if (inverted)
		rf_yaml_add_plain(matcher, "invert_match", "true");
	if (*name != ':')
		rf_yaml_add_plain(matcher, "treat_missing_header_as_empty", "true");
}

static void add_paths(struct rf_export *export, rf_yaml *headers, const GPtrArray *tests, bool inverted)
{
	for (size_t i = 0; i < tests->len; i++) {
		const struct rf_path_test *test = tests->pdata[i];
		if (test->kind == RF_PATH_PREFIX && !strchr(test->text, '?'))
			add_matcher(export, headers, ":path", "prefix", test->text, inverted);
		else
			add_matcher(export, headers, ":path", "regex", rf_envoy_path_regex(export->config, test),
				    inverted);
	}
}

static void add_case(struct rf_export *export, rf_yaml *headers, const struct rf_envoy_case *requests)
{
	rf_config *config = export->config;

	for (int inverted = false; inverted <= true; inverted++) {
		const GPtrArray *hosts = inverted ? requests->hosts.none : requests->hosts.any;
		const GPtrArray *methods = inverted ? requests->methods.none : requests->methods.any;

		if (hosts->len)
			add_matcher(export, headers, ":authority", "regex", rf_envoy_hosts_regex(config, hosts),
				    inverted);
		if (methods->len)
			add_matcher(export, headers, ":method", "regex", rf_envoy_names_regex(config, methods),
				    inverted);
		add_paths(export, headers, inverted ? requests->paths.none : requests->paths.any, inverted);
	}
}

/* The header matchers for some of a limit's requests, and what each of those costs. */
struct selection {
	rf_yaml *matchers;
	int64_t cost;
};

static int64_t cost_on(const struct rf_export *export, const struct rf_exported_limit *exported, size_t route)
{
	return rf_export_covers(export, exported, route)
		       ? rf_limit_cost(exported->limit, rf_export_route_name(export, route))
		       : 0;
}

/* A request that the limit charges matches exactly one selection, and any other request none. */
static GPtrArray *selections_for(struct rf_export *export, const rf_envoy_routes *routes,
				 const struct rf_exported_limit *exported)
{
	size_t count = export->routes->len + 1;
	GPtrArray *selections = rf_config_list(export->config);
	g_autofree bool *chosen = g_new(bool, count), *done = g_new0(bool, count);

	for (size_t first = 0; first < count; first++) {
		int64_t cost = cost_on(export, exported, first);
		if (cost == 0 || done[first])
			continue;
		for (size_t route = 0; route < count; route++)
			done[route] |= chosen[route] = cost_on(export, exported, route) == cost;
		const GPtrArray *cases = rf_envoy_cases(routes, chosen, false);
		for (size_t i = 0; i < cases->len; i++) {
			struct selection *selection = rf_config_new0(export->config, struct selection);
			*selection = (struct selection){ rf_config_keep(export->config, rf_yaml_new(RF_YAML_LIST),
									(GDestroyNotify)rf_yaml_free),
							 cost };
			add_case(export, selection->matchers, cases->pdata[i]);
			g_ptr_array_add(selections, selection);
		}
	}
	return selections;
}

struct filter {
	struct rf_export *export;
	const struct rf_exported_limit *exported;
	const GPtrArray *selections;
	rf_yaml *rate_limits, *descriptors;
	bool counts_by_address;
};

static void add_bucket(rf_yaml *parent, const struct rf_rule *rule)
{
	rf_yaml *tokens = add_map(parent, "token_bucket", true);

	rf_yaml_add_count(tokens, "max_tokens", rule->burst);
	rf_yaml_add_count(tokens, "tokens_per_fill", rule->rate.count);
	rf_yaml_add_text(tokens, "fill_interval",
			 rf_words_printf("%" PRId64 "s", rule->rate.period_us / RF_SECOND_US).text);
}

/* Adds the actions that make one descriptor. If `attribute` is NULL, all matching requests share one bucket. */
static void add_actions(struct filter *filter, const rf_yaml *caller_matchers, const struct selection *selection,
			const char *attribute)
{
	const rf_yaml *route_matchers = selection->matchers;
	rf_yaml *item = add_map(filter->rate_limits, NULL, false);
	rf_yaml *actions = rf_yaml_add(item, "actions", rf_yaml_new(RF_YAML_LIST));
	bool has_matchers = rf_yaml_length(caller_matchers) + rf_yaml_length(route_matchers) > 0;
	rf_yaml *first = add_map(add_map(actions, NULL, false), has_matchers ? "header_value_match" : "generic_key",
				 !has_matchers);

	rf_yaml_add_text(first, "descriptor_key", "limit");
	rf_yaml_add_text(first, "descriptor_value", filter->exported->id);
	rf_yaml *headers =
		has_matchers ? rf_yaml_add(first, "headers",
					   caller_matchers ? rf_yaml_copy(caller_matchers) : rf_yaml_new(RF_YAML_LIST))
			     : NULL;
	for (size_t i = 0; i < rf_yaml_length(route_matchers); i++)
		rf_yaml_add(headers, NULL, rf_yaml_copy(rf_yaml_at(route_matchers, i)));
	if (selection->cost != 1)
		rf_yaml_add_count(add_map(item, "hits_addend", true), "number", selection->cost);
	if (!attribute)
		return;
	bool by_address = g_str_equal(attribute, RF_ADDRESS);
	rf_yaml *second =
		add_map(add_map(actions, NULL, false), by_address ? "remote_address" : "request_headers", true);
	if (by_address) {
		filter->counts_by_address = true;
	} else {
		rf_yaml_add_text(second, "header_name", attribute + strlen(RF_HEADER));
		rf_yaml_add_text(second, "descriptor_key", "caller");
	}
}

static void add_actions_on_routes(struct filter *filter, const rf_yaml *caller_matchers, const char *attribute)
{
	for (size_t i = 0; i < filter->selections->len; i++)
		add_actions(filter, caller_matchers, filter->selections->pdata[i], attribute);
}

static const struct rf_rule unlimited = { .rate = { RF_ENVOY_UNLIMITED_TOKENS, RF_SECOND_US },
					  .burst = RF_ENVOY_UNLIMITED_TOKENS };

/* With a NULL `caller` the descriptor is a wildcard, which Envoy tries last. */
static void add_descriptor(struct filter *filter, const char *attribute, const char *caller, const struct rf_rule *rule)
{
	rf_yaml *descriptor = add_map(filter->descriptors, NULL, false);
	rf_yaml *entries = rf_yaml_add(descriptor, "entries", rf_yaml_new(RF_YAML_LIST)),
		*first = add_map(entries, NULL, true);

	entries->flow = true;
	rf_yaml_add_text(first, "key", "limit");
	rf_yaml_add_text(first, "value", filter->exported->id);
	rf_yaml *second = attribute ? add_map(entries, NULL, true) : NULL;
	if (attribute)
		rf_yaml_add_text(second, "key", g_str_equal(attribute, RF_ADDRESS) ? "remote_address" : "caller");
	if (caller)
		rf_yaml_add_text(second, "value", caller);
	add_bucket(descriptor, rule);
}

/* Where the limit counts by the caller's header, each listed caller gets a descriptor of its own. */
static void add_by_caller(struct filter *filter, const char *attribute, const GPtrArray *listed, bool all_but)
{
	const struct rf_rule *rule = &filter->exported->limit->rule;
	add_actions_on_routes(filter, NULL, attribute);
	for (size_t i = 0; i < listed->len; i++)
		add_descriptor(filter, attribute, listed->pdata[i], all_but ? &unlimited : rule);
	if (all_but)
		add_descriptor(filter, attribute, NULL, rule);
}

/* Where the limit counts by anything else, each listed caller needs a header matcher. */
static void add_by_other(struct filter *filter, const char *attribute, const GPtrArray *listed, bool all_but)
{
	g_autoptr(rf_yaml) others = rf_yaml_new(RF_YAML_LIST);
	for (size_t i = 0; i < listed->len; i++) {
		g_autoptr(rf_yaml) one = rf_yaml_new(RF_YAML_LIST);
		add_matcher(filter->export, all_but ? others : one, rf_export_header(filter->export), "exact",
			    listed->pdata[i], all_but);
		if (!all_but)
			add_actions_on_routes(filter, one, attribute);
	}
	if (all_but)
		add_actions_on_routes(filter, others, attribute);
	add_descriptor(filter, attribute, NULL, &filter->exported->limit->rule);
}

static void add_requests(struct filter *filter)
{
	struct rf_export *export = filter->export;
	const rf_limit *limit = filter->exported->limit;
	const char *attribute = rf_export_attribute(export, limit->per ? limit->per[0] : "caller");
	bool by_header = attribute && g_str_has_prefix(attribute, RF_HEADER);

	bool by_default = rf_export_applies_by_default(export, filter->exported);

	if (!limit->anonymous)
		(by_header ? add_by_caller : add_by_other)(
			filter, attribute, rf_export_listed_callers(export, filter->exported), by_default);
	if (!by_default || !(limit->anonymous || by_header) || (by_header && limit->missing == RF_MISSING_UNLIMITED))
		return;
	g_autoptr(rf_yaml) keyless = rf_yaml_new(RF_YAML_LIST);
	const char *fallback = !by_header ? attribute : limit->missing == RF_MISSING_SHARED ? NULL : RF_ADDRESS;
	add_matcher(export, keyless, rf_export_header(export), "regex", ".+", true);
	add_actions_on_routes(filter, keyless, fallback);
	add_descriptor(filter, fallback, NULL, &limit->rule);
}

static void add_runtime_fraction(rf_yaml *settings, const char *key, const char *runtime_key)
{
	rf_yaml *fraction = add_map(settings, key, true);

	rf_yaml_add_text(fraction, "runtime_key", runtime_key);
	rf_yaml *value = add_map(fraction, "default_value", true);
	rf_yaml_add_count(value, "numerator", 100);
	rf_yaml_add_text(value, "denominator", "HUNDRED");
}

static void add_refusal(rf_yaml *settings, const rf_limit *limit)
{
	if (limit->status)
		rf_yaml_add_count(add_map(settings, "status", true), "code", rf_refusal_status(limit));
	if (limit->retry_after_us == RF_RETRY_AFTER_NONE)
		return;
	rf_yaml *headers = rf_yaml_add(settings, "response_headers_to_add", rf_yaml_new(RF_YAML_LIST));
	rf_yaml *header = add_map(add_map(headers, NULL, true), "header", true);
	rf_yaml_add_text(header, "key", "Retry-After");
	rf_yaml_add_text(header, "value", rf_words_printf("%" PRId64, limit->retry_after_us / RF_SECOND_US).text);
}

/* Returns whether the filter counts some requests by their address. */
static bool add_filter(struct rf_export *export, const rf_envoy_routes *routes, rf_yaml *filters,
		       const struct rf_exported_limit *exported)
{
	rf_yaml *entry = add_map(filters, NULL, false);
	bool dry_run = exported->limit->dry_run;
	/*
	 * A dry run must not share a name with a filter in force, whose per-route settings and runtime keys would reach
	 * it.
	 */
	const char *name = rf_config_printf(export->config, "%s%s", dry_run ? "ratefit_shadow_" : "", exported->id);

	entry->comment = rf_limit_words(exported->written);
	rf_yaml_add_text(entry, "name",
			 rf_config_printf(export->config, "envoy.filters.http.local_ratelimit.%s", name));
	rf_yaml *settings = add_map(entry, "typed_config", false);
	rf_yaml_add_text(settings, "@type",
			 "type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit");
	rf_yaml_add_text(settings, "stat_prefix", name);
	add_runtime_fraction(settings, "filter_enabled", dry_run ? "ratefit_shadow.enabled" : "ratefit.enabled");
	/* Without this setting Envoy enforces nothing, and no runtime key can make it. */
	if (!dry_run)
		add_runtime_fraction(settings, "filter_enforced", "ratefit.enforced");
	add_refusal(settings, exported->limit);
	add_bucket(settings, &unlimited);
	rf_yaml_add_plain(settings, "always_consume_default_token_bucket", "false");
	rf_yaml_add_count(settings, "max_dynamic_descriptors", MOST_CALLERS);
	rf_yaml *rate_limits = rf_yaml_add(settings, "rate_limits", rf_yaml_new(RF_YAML_LIST));
	struct filter filter = { export, exported, selections_for(export, routes, exported), rate_limits,
				 rf_yaml_add(settings, "descriptors", rf_yaml_new(RF_YAML_LIST)) };
	add_requests(&filter);
	return filter.counts_by_address;
}

static bool write_envoy(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	g_autoptr(rf_yaml) root = rf_yaml_new(RF_YAML_MAP);
	rf_yaml *filters = rf_yaml_add(root, "http_filters", rf_yaml_new(RF_YAML_LIST));
	const rf_envoy_routes *routes = rf_envoy_routes_new(export);
	bool counts_by_address = false;

	for (size_t i = 0; i < export->limits->len; i++)
		counts_by_address |= add_filter(export, routes, filters, export->limits->pdata[i]);
	if (counts_by_address)
		rf_export_note(
			export, NULL,
			"remote_address is the end of X-Forwarded-For, which a client can write, until the "
			"connection manager has use_remote_address: true (behind proxies, xff_num_trusted_hops too)");
	rf_export_print(export, "# For Envoy 1.34 or later: put these before the router filter. Each Envoy process "
				"counts for itself.\n");
	if (export->shadow)
		rf_export_print(export, "# This shadow refuses nothing. Keep the filters that you have, and add these "
					"after them: they see only\n"
					"# what your limits admit. Each counts what it would refuse in "
					"http_local_rate_limit.rate_limited.\n");
	rf_yaml_write(export->out, root);
	return true;
}

const struct rf_exporter rf_envoy_exporter = {
	.can = RF_KEY_HEADER | RF_KEY_ADDRESS | RF_LISTS_HEADER | RF_CAN_ROUTE | RF_CAN_ROUTE_HOSTS | RF_CAN_COST |
	       RF_CAN_ANONYMOUS | RF_CAN_COUNT_ALL | RF_CAN_SPAN_TIERS | RF_CAN_SHADOW | RF_CAN_DRY_RUN_ONE,
	.default_key = RF_HEADER "x-api-key",
	.comment = "#",
	.adjust_limits = adjust_limits,
	.write = write_envoy,
};
