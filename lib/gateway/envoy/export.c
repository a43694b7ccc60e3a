/*
 * Exports a policy as Envoy's http_filters: a local rate limit filter for each limit, with actions that pick its
 * requests.
 */
#include "gateway/export/routes.h"

#include <inttypes.h>

#define UNLIMITED_TOKENS 1000000000
#define MOST_CALLERS 100000
#define ANY_QUERY "(\\?.*)?"

struct rf_rule rf_envoy_bucket(struct rf_rate rate, int64_t capacity)
{
	return rf_bucket_rule(&rf_envoy_local, rf_rate_in_units(rate, RF_SECOND_US), capacity);
}

static void adjust_limits(struct rf_export *export)
{
	const GPtrArray *limits = rf_export_snapshot(export, export->limits);

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];

		exported->limit->stage = (int)MIN(i + 1, RF_MOST_STAGE);
		if (MAX(exported->limit->rule.burst, exported->limit->rule.rate.count) > UINT32_MAX)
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

static void add_matcher(rf_yaml *headers, const char *name, const char *kind, const char *text, bool inverted)
{
	rf_yaml *matcher = add_map(headers, NULL, true);

	rf_yaml_add_text(matcher, "name", name);
	rf_yaml *string = add_map(matcher, "string_match", true);
	if (g_str_equal(kind, "regex"))
		string = add_map(string, "safe_regex", true);
	rf_yaml_add_text(string, kind, text);
	if (inverted)
		rf_yaml_add_plain(matcher, "invert_match", "true");
	if (*name != ':')
		rf_yaml_add_plain(matcher, "treat_missing_header_as_empty", "true");
}

/* Envoy's regex must match all of :path, which has the query too. */
static void add_path(rf_config *config, rf_yaml *headers, const struct rf_path_test *test, bool inverted)
{
	const char *regex = rf_path_regex(config, test);
	bool closed = g_str_has_suffix(regex, "$") && !g_str_has_suffix(regex, "\\$");

	if (test->kind == RF_PATH_PREFIX) {
		add_matcher(headers, ":path", "prefix", *test->text ? test->text : "/", inverted);
		return;
	}
	g_autoptr(GRegex) end = g_regex_new("\\\\.(*SKIP)(*FAIL)|\\[.*?\\](*SKIP)(*FAIL)|\\$", G_REGEX_RAW, 0, NULL);
	g_autofree char *open = g_regex_replace_literal(end, regex, -1, 0, ANY_QUERY "$", 0, NULL);
	if (*regex == '^' && !rf_regex_has_alternation(regex))
		add_matcher(headers, ":path", "regex", rf_config_printf(config, "%s%s", open, closed ? "" : ".*"),
			    inverted);
	else
		add_matcher(headers, ":path", "regex", rf_config_printf(config, "[^?]*(?:%s).*", open), inverted);
}

/*
 * Returns lists of header matchers. A request on the limit's routes matches exactly one list, and any other request
 * none.
 */
static GPtrArray *path_cases(struct rf_export *export, const struct rf_exported_limit *exported,
			     const struct rf_method_group *method_group)
{
	GPtrArray *cases = g_ptr_array_new_with_free_func((GDestroyNotify)rf_yaml_free);
	g_autoptr(rf_yaml) missed = rf_yaml_new(RF_YAML_LIST);
	size_t count = 0, last = export->routes->len;

	/* A route with no path matches every request that is left. */
	for (; count < method_group->routes->len && last == export->routes->len; count++) {
		size_t route = GPOINTER_TO_SIZE(method_group->routes->pdata[count]);
		if (rf_route_tests(export->config, export->routes->pdata[route])->len == 0)
			last = route;
	}
	bool rest = rf_export_covers(export, exported, last);

	while (count > 0 &&
	       rf_export_covers(export, exported, GPOINTER_TO_SIZE(method_group->routes->pdata[count - 1])) == rest)
		count--;
	for (size_t i = 0; i < count; i++) {
		size_t route = GPOINTER_TO_SIZE(method_group->routes->pdata[i]);
		const GPtrArray *tests = rf_export_route_tests(export, route);

		for (size_t t = 0; t < tests->len; t++) {
			if (rf_export_covers(export, exported, route)) {
				g_ptr_array_add(cases, rf_yaml_copy(missed));
				add_path(export->config, cases->pdata[cases->len - 1], tests->pdata[t], false);
			}
			add_path(export->config, missed, tests->pdata[t], true);
		}
	}
	if (rest)
		g_ptr_array_add(cases, g_steal_pointer(&missed));
	return cases;
}

/* The first group of methods matches every method but those that the other groups list. */
static void add_methods(rf_config *config, rf_yaml *headers, const GPtrArray *method_groups, size_t index)
{
	g_autoptr(GString) regex = g_string_new(NULL);

	for (size_t g = 1; g < method_groups->len; g++) {
		const GPtrArray *methods = ((const struct rf_method_group *)method_groups->pdata[g])->methods;
		for (size_t m = 0; (index == 0 || g == index) && m < methods->len; m++)
			g_string_append_printf(regex, "%s%s", regex->len ? "|" : "",
					       rf_regex_quote(config, methods->pdata[m]));
	}
	if (regex->len)
		add_matcher(headers, ":method", "regex", regex->str, index == 0);
}

static GPtrArray *route_cases(struct rf_export *export, const struct rf_exported_limit *exported)
{
	const GPtrArray *method_groups = rf_method_groups(export, NULL);
	GPtrArray *cases = g_ptr_array_new_with_free_func((GDestroyNotify)rf_yaml_free);
	size_t count = exported->limit->routes || exported->limit->except ? method_groups->len : 1;

	for (size_t g = 0; g < count; g++) {
		GPtrArray *own = path_cases(export, exported, method_groups->pdata[g]);
		for (size_t i = 0; count > 1 && i < own->len; i++)
			add_methods(export->config, own->pdata[i], method_groups, g);
		g_ptr_array_extend_and_steal(cases, own);
	}
	return cases;
}

struct filter {
	struct rf_export *export;
	const struct rf_exported_limit *exported;
	GPtrArray *routes;
	rf_yaml *rate_limits, *descriptors;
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
static void add_actions(struct filter *filter, const rf_yaml *caller_matchers, const rf_yaml *route_matchers,
			const char *attribute)
{
	rf_yaml *actions = rf_yaml_add(add_map(filter->rate_limits, NULL, false), "actions", rf_yaml_new(RF_YAML_LIST));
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
	if (!attribute)
		return;
	bool by_address = g_str_equal(attribute, RF_ADDRESS);
	rf_yaml *second =
		add_map(add_map(actions, NULL, false), by_address ? "remote_address" : "request_headers", true);
	if (!by_address) {
		rf_yaml_add_text(second, "header_name", attribute + strlen(RF_HEADER));
		rf_yaml_add_text(second, "descriptor_key", "caller");
	}
}

static void add_actions_on_routes(struct filter *filter, const rf_yaml *caller_matchers, const char *attribute)
{
	for (size_t i = 0; i < filter->routes->len; i++)
		add_actions(filter, caller_matchers, filter->routes->pdata[i], attribute);
}

static const struct rf_rule unlimited = { .rate = { UNLIMITED_TOKENS, RF_SECOND_US }, .burst = UNLIMITED_TOKENS };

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
		add_matcher(all_but ? others : one, rf_export_header(filter->export), "exact", listed->pdata[i],
			    all_but);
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
	add_matcher(keyless, rf_export_header(export), "regex", ".+", true);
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

static void add_filter(struct rf_export *export, rf_yaml *filters, const struct rf_exported_limit *exported)
{
	g_autoptr(GPtrArray) routes = route_cases(export, exported);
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
	if (exported->limit->status)
		rf_yaml_add_count(add_map(settings, "status", true), "code", rf_refusal_status(exported->limit));
	add_bucket(settings, &unlimited);
	rf_yaml_add_plain(settings, "always_consume_default_token_bucket", "false");
	rf_yaml_add_count(settings, "max_dynamic_descriptors", MOST_CALLERS);
	rf_yaml *rate_limits = rf_yaml_add(settings, "rate_limits", rf_yaml_new(RF_YAML_LIST));
	struct filter filter = { export, exported, routes, rate_limits,
				 rf_yaml_add(settings, "descriptors", rf_yaml_new(RF_YAML_LIST)) };
	add_requests(&filter);
}

static bool write_envoy(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	g_autoptr(rf_yaml) root = rf_yaml_new(RF_YAML_MAP);
	rf_yaml *filters = rf_yaml_add(root, "http_filters", rf_yaml_new(RF_YAML_LIST));

	for (size_t i = 0; i < export->limits->len; i++)
		add_filter(export, filters, export->limits->pdata[i]);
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
	.can = RF_KEY_HEADER | RF_KEY_ADDRESS | RF_LISTS_HEADER | RF_CAN_ROUTE | RF_CAN_ANONYMOUS | RF_CAN_COUNT_ALL |
	       RF_CAN_SPAN_TIERS | RF_CAN_SHADOW | RF_CAN_DRY_RUN_ONE,
	.default_key = RF_HEADER "x-api-key",
	.comment = "#",
	.adjust_limits = adjust_limits,
	.write = write_envoy,
};
