/*
 * Exports a policy as Traefik's dynamic configuration. Traefik's counters belong to a router, so there is a router for
 * each caller group and each set of limits that its routes have.
 */
#include "gateway/config/networks.h"
#include "gateway/export/routes.h"

#include <inttypes.h>

#define MOST_LIMITS 63 /* of one group, since each is a bit of a mask, and a stage */
/* No request can have a header of this name, so all of them have the same key, whatever their host. */
#define HEADER_OF_ALL "(all requests)"

struct rf_rule rf_traefik_bucket(struct rf_rate rate, int64_t capacity)
{
	return rf_bucket_rule(&rf_traefik, rate, capacity);
}

static uint64_t limits_on(const struct rf_export *export, const GPtrArray *limits, size_t route)
{
	uint64_t set = 0;

	for (size_t i = 0; i < MIN(limits->len, MOST_LIMITS); i++)
		set |= (uint64_t)rf_export_covers(export, limits->pdata[i], route) << i;
	return set;
}

/* Sorts the routes into sets that have the same limits, each a router. A set has a bool for each route. */
static GPtrArray *route_sets(const struct rf_export *export, const GPtrArray *limits)
{
	GPtrArray *sets = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) by_limits = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autofree uint64_t *limits_of = g_new(uint64_t, export->routes->len + 1);

	for (size_t route = 0; route <= export->routes->len; route++) {
		limits_of[route] = limits_on(export, limits, route);
		bool *set = g_hash_table_lookup(by_limits, &limits_of[route]);
		if (!set) {
			set = g_new0(bool, export->routes->len + 1);
			g_hash_table_insert(by_limits, &limits_of[route], set);
			g_ptr_array_add(sets, set);
		}
		set[route] = true;
	}
	return sets;
}

static size_t first_route(const bool *set)
{
	size_t route = 0;

	while (!set[route])
		route++;
	return route;
}

static void restrict_routes(const struct rf_export *export, rf_limit *limit, const bool *chosen)
{
	bool rest = chosen[export->routes->len];
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();

	for (size_t route = 0; route < export->routes->len; route++)
		if (chosen[route] != rest)
			g_strv_builder_add(names, rf_export_route_name(export, route));
	g_clear_pointer(&limit->routes, g_strfreev);
	g_clear_pointer(&limit->except, g_strfreev);
	*(rest ? &limit->except : &limit->routes) = g_strv_builder_end(names);
}

/* Splits a limit that is on several routers into one limit for each, since they cannot share a counter. */
static void split_limit(struct rf_export *export, struct rf_caller_group *group, struct rf_exported_limit *exported,
			const GPtrArray *routers)
{
	g_autoptr(GPtrArray) own = g_ptr_array_new();

	for (size_t r = 0; r < routers->len; r++)
		if (rf_export_covers(export, exported, first_route(routers->pdata[r])))
			g_ptr_array_add(own, routers->pdata[r]);
	if (own->len < 2)
		return;
	rf_export_note(export, exported,
		       "Traefik counts apart for each router, so it has %u budgets, one for each set of routes",
		       own->len);
	for (size_t r = 0; r < own->len; r++) {
		struct rf_exported_limit *part = rf_export_add(export, exported, exported->id);
		restrict_routes(export, part->limit, own->pdata[r]);
		rf_export_attach(part, group);
	}
	rf_export_remove(export, exported);
}

static int compare_stages(const void *a, const void *b)
{
	return (*(struct rf_exported_limit *const *)a)->limit->stage -
	       (*(struct rf_exported_limit *const *)b)->limit->stage;
}

static void adjust_group(struct rf_export *export, struct rf_caller_group *group)
{
	const GPtrArray *limits = rf_export_snapshot(export, group->limits);
	g_autoptr(GPtrArray) routers = route_sets(export, limits);

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];
		exported->limit->stage = (int)MIN(i + 1, RF_MOST_STAGE);
		if (!rf_rule_has_burst(&exported->wanted) && exported->wanted.rate.period_us >= RF_HOUR_US)
			rf_export_note(export, exported,
				       "it will not hold as a quota: Traefik forgets a caller after a short pause");
		split_limit(export, group, exported, routers);
	}
	g_ptr_array_sort(group->limits, compare_stages);
	while (group->limits->len > MOST_LIMITS)
		rf_export_leave_out(export, group->limits->pdata[MOST_LIMITS], "is given at most 63 limits a tier");
}

/* A middleware that set or removed Retry-After would do so on the backend's answers too. */
static void adjust_refusal(struct rf_export *export, struct rf_exported_limit *exported)
{
	rf_limit *limit = exported->limit;
	bool sends_wait = !rf_rule_caps_concurrency(&limit->rule);
	int64_t retry_after_us = sends_wait ? RF_RETRY_AFTER_EXACT : RF_RETRY_AFTER_NONE;

	if (limit->retry_after_us != retry_after_us)
		rf_export_note(export, exported,
			       sends_wait ? "its retry_after is left out: Traefik always sends the real wait"
					  : "its refusals have no Retry-After");
	if (limit->status && limit->status != RF_TOO_MANY_REQUESTS)
		rf_export_note(export, exported, "its status is left out: Traefik always answers 429");
	limit->retry_after_us = retry_after_us;
	limit->status = 0;
}

static void adjust_limits(struct rf_export *export)
{
	for (size_t i = 0; i < export->limits->len; i++)
		adjust_refusal(export, export->limits->pdata[i]);
	for (size_t i = 0; i < export->groups->len; i++)
		adjust_group(export, export->groups->pdata[i]);
}

/* The file is a Go template before it is YAML, so `{{` must never stand in it. */
static const char *quote(rf_config *config, const char *text)
{
	g_autoptr(GString) escaped = g_string_new(rf_c_string(config, text));

	if (g_string_replace(escaped, "{{", "{\\x7b", 0) == 0 && !strchr(text, '`') && !strstr(escaped->str, "\\x"))
		return rf_config_printf(config, "`%s`", text);
	g_string_replace(escaped, "{", "\\x7b", 0);
	return rf_config_printf(config, "%s", escaped->str);
}

static const char *method_condition(rf_config *config, const char *method)
{
	return rf_config_printf(config, "Method(%s)", quote(config, method));
}

/* Traefik decodes a space or a letter outside ASCII before it matches, though logs have them escaped. */
static const char *as_matched(rf_config *config, const char *path)
{
	g_autoptr(GString) decoded = g_string_new(NULL);

	for (const char *at = path; *at; at++) {
		bool is_escape = *at == '%' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2]);
		int byte = is_escape ? 16 * g_ascii_xdigit_value(at[1]) + g_ascii_xdigit_value(at[2]) : 0;
		bool decodes = byte == ' ' || byte >= 0x80;

		g_string_append_c(decoded, (char)(decodes ? byte : *at));
		at += decodes ? 2 : 0;
	}
	return rf_config_printf(config, "%s", decoded->str);
}

static const char *path_condition(rf_config *config, const struct rf_path_test *test)
{
	if (test->kind == RF_PATH_REGEX || *test->text != '/' || strchr(test->text, '{'))
		return rf_config_printf(config, "PathRegexp(%s)", quote(config, rf_path_regex(config, test)));
	return rf_config_printf(config, "Path%s(%s)", test->kind == RF_PATH_PREFIX ? "Prefix" : "",
				quote(config, as_matched(config, test->text)));
}

static const char *host_condition(rf_config *config, const char *host)
{
	if (strchr(host, '*'))
		return rf_config_printf(config, "HostRegexp(%s)", quote(config, rf_host_regex(config, host)));
	return rf_config_printf(config, "Host(%s)", quote(config, host));
}

static const char *callers_condition(struct rf_export *export, const struct rf_caller_group *group)
{
	g_autoptr(GPtrArray) conditions = g_ptr_array_new();
	const char *header = rf_export_header(export);

	for (size_t i = 0; i < group->callers->len; i++) {
		const char *caller = group->callers->pdata[i], *quoted = quote(export->config, caller);

		if (header)
			g_ptr_array_add(conditions,
					(void *)rf_config_printf(export->config, "Header(`%s`, %s)", header, quoted));
		else if (rf_network_bits(export->config, caller))
			g_ptr_array_add(conditions, (void *)rf_config_printf(export->config, "ClientIP(%s)", quoted));
	}
	return rf_join_conditions(export->config, conditions, " || ");
}

struct writer {
	struct rf_export *export;
	rf_yaml *routers, *middlewares;
	GHashTable *middleware_names;
	const GPtrArray *route_ids;
};

/* Traefik drops the whole file if a map in it is empty, so the default strategy is spelled as a depth of 0. */
static void add_criterion(rf_yaml *settings, const rf_limit *limit, const char *header)
{
	rf_yaml *criterion = rf_yaml_add(settings, "sourceCriterion", rf_yaml_new(RF_YAML_MAP));

	if (rf_limit_is_per(limit, "all"))
		rf_yaml_add_text(criterion, "requestHeaderName", HEADER_OF_ALL);
	else if (rf_limit_is_per(limit, RF_HOST))
		rf_yaml_add_text(criterion, "requestHost", "true");
	else if (header && rf_counts_by(limit, "caller"))
		rf_yaml_add_text(criterion, "requestHeaderName", header);
	else
		rf_yaml_add_count(rf_yaml_add(criterion, "ipStrategy", rf_yaml_new(RF_YAML_MAP)), "depth", 0);
}

/* Returns the middleware's name. With a NULL header, a limit per caller counts by address. */
static const char *add_middleware(struct writer *writer, const struct rf_exported_limit *exported, const char *header,
				  const char *suffix)
{
	const struct rf_rule *rule = &exported->limit->rule;
	const char *name = rf_config_printf(writer->export->config, "ratefit-%s%s", exported->id, suffix);

	if (!g_hash_table_add(writer->middleware_names, (void *)name))
		return name;
	rf_yaml *middleware = rf_yaml_add(writer->middlewares, name, rf_yaml_new(RF_YAML_MAP));
	rf_yaml *settings = rf_yaml_add(middleware, rf_rule_caps_concurrency(rule) ? "inFlightReq" : "rateLimit",
					rf_yaml_new(RF_YAML_MAP));
	if (rf_rule_caps_concurrency(rule)) {
		rf_yaml_add_count(settings, "amount", rule->max);
	} else {
		bool whole = rule->rate.period_us % RF_SECOND_US == 0;
		rf_yaml_add_count(settings, "average", rule->rate.count);
		rf_yaml_add_text(settings, "period",
				 rf_words_printf("%" PRId64 "%s", rule->rate.period_us / (whole ? RF_SECOND_US : 1),
						 whole ? "s" : "us")
					 .text);
		rf_yaml_add_count(settings, "burst", rule->burst);
	}
	add_criterion(settings, exported->limit, header);
	return name;
}

enum router_scope { EVERYONE, KEYLESS };

static void add_middlewares(struct writer *writer, rf_yaml *router, const struct rf_caller_group *group, size_t route,
			    enum router_scope scope)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (size_t i = 0; i < group->limits->len; i++) {
		const struct rf_exported_limit *exported = group->limits->pdata[i];
		const rf_limit *limit = exported->limit;
		bool keyless = scope == KEYLESS && rf_counts_by(limit, "caller");
		bool by_address = keyless && limit->missing != RF_MISSING_SHARED;

		if (!rf_export_covers(writer->export, exported, route) || (limit->anonymous && scope != KEYLESS) ||
		    (keyless && limit->missing == RF_MISSING_UNLIMITED))
			continue;
		if (scope == KEYLESS && !keyless && !limit->anonymous)
			rf_export_note(writer->export, exported,
				       "requests with no key have routers, and so counters, of their own");
		g_ptr_array_add(names, (void *)add_middleware(writer, exported,
							      by_address ? NULL : rf_export_header(writer->export),
							      by_address ? "-by-address" : ""));
	}
	g_ptr_array_add(names, NULL);
	if (names->len > 1)
		rf_yaml_add_texts(router, "middlewares", (const char *const *)names->pdata);
}

static void add_routers(struct writer *writer, const struct rf_caller_group *group, const char *caller_rule,
			enum router_scope scope, int priority)
{
	static const struct rf_condition_syntax syntax = { " && ",	     " || ",	     "!",
							   method_condition, path_condition, host_condition };
	struct rf_export *export = writer->export;
	const GPtrArray *route_ids = writer->route_ids;
	g_autoptr(GPtrArray) sets = route_sets(export, group->limits);

	for (size_t i = 0; i < sets->len; i++) {
		const bool *alike = sets->pdata[i];
		size_t route = first_route(alike);
		const char *route_rule = rf_routes_condition(export, alike, &syntax);
		const char *name = rf_config_printf(
			export->config, "ratefit-%s%s%s%s", group->id, scope == KEYLESS ? "--keyless" : "",
			route_rule ? "-" : "",
			route_rule ? (const char *)
					     route_ids->pdata[alike[export->routes->len] ? export->routes->len : route]
				   : "");
		rf_yaml *router = rf_yaml_add(writer->routers, name, rf_yaml_new(RF_YAML_MAP));

		rf_yaml_add_text(router, "rule",
				 caller_rule && route_rule
					 ? rf_config_printf(export->config, "%s && %s", caller_rule, route_rule)
				 : caller_rule ? caller_rule
				 : route_rule  ? route_rule
					       : "PathPrefix(`/`)");
		rf_yaml_add_count(router, "priority", priority);
		add_middlewares(writer, router, group, route, scope);
		rf_yaml_add_text(router, "service", export->request->backend ? export->request->backend : "app");
	}
}

/* Traefik puts all requests without the header in one bucket. Any other treatment needs routers of their own. */
static bool needs_keyless_routers(const struct rf_export *export, const struct rf_caller_group *group)
{
	for (size_t i = 0; rf_export_header(export) && i < group->limits->len; i++) {
		const rf_limit *limit = ((const struct rf_exported_limit *)group->limits->pdata[i])->limit;
		if (limit->anonymous || (rf_counts_by(limit, "caller") && limit->missing != RF_MISSING_SHARED))
			return true;
	}
	return false;
}

static bool write_traefik(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	g_autoptr(rf_yaml) root = rf_yaml_new(RF_YAML_MAP);
	rf_yaml *http = rf_yaml_add(root, "http", rf_yaml_new(RF_YAML_MAP));
	struct writer writer = { export, rf_yaml_add(http, "routers", rf_yaml_new(RF_YAML_MAP)),
				 rf_yaml_new(RF_YAML_MAP), rf_config_table(export->config),
				 rf_export_route_ids(export) };
	const struct rf_caller_group *default_group = export->groups->pdata[0];

	add_routers(&writer, default_group, NULL, EVERYONE, 1);
	if (needs_keyless_routers(export, default_group))
		add_routers(&writer, default_group,
			    rf_config_printf(export->config, "!HeaderRegexp(`%s`, `.`)", rf_export_header(export)),
			    KEYLESS, 2);
	for (size_t i = 1; i < export->groups->len; i++) {
		const struct rf_caller_group *group = export->groups->pdata[i];
		const char *caller_rule = callers_condition(export, group);
		if (caller_rule)
			add_routers(&writer, group, caller_rule, EVERYONE, 3);
		for (size_t l = 0; !caller_rule && l < group->limits->len; l++)
			add_middleware(&writer, group->limits->pdata[l], rf_export_header(export), "");
	}
	if (rf_yaml_length(writer.middlewares))
		rf_yaml_add(http, "middlewares", writer.middlewares);
	else
		rf_yaml_free(writer.middlewares);
	rf_export_print(export, "# For Traefik 3's file provider. Give the routers your entry points and host, and "
				"name your service with --backend.\n");
	rf_yaml_write(export->out, root);
	return true;
}

const struct rf_exporter rf_traefik_exporter = {
	.can = RF_KEY_HEADER | RF_KEY_ADDRESS | RF_LISTS_HEADER | RF_LISTS_ADDRESS | RF_CAN_ROUTE | RF_CAN_ANONYMOUS |
	       RF_CAN_COUNT_ALL | RF_CAN_ROUTE_HOSTS | RF_CAN_COUNT_HOSTS,
	.default_key = RF_HEADER "x-api-key",
	.comment = "#",
	.concurrency_algorithm = &rf_concurrency,
	.adjust_limits = adjust_limits,
	.write = write_traefik,
};
