/* Groups a policy's routes by method, and writes conditions that select the requests of some routes. */
#include "gateway/export/routes.h"

#include "log/text/address.h"

const char *rf_export_route_name(const struct rf_export *export, size_t route)
{
	return route < export->routes->len ? ((const rf_route *)export->routes->pdata[route])->name : NULL;
}

bool rf_export_covers(const struct rf_export *export, const struct rf_exported_limit *exported, size_t route)
{
	return rf_limit_covers(exported->limit, rf_export_route_name(export, route));
}

/* Limits that list no routes both see the requests that are on none. */
static bool share_a_route(const rf_limit *a, const rf_limit *b)
{
	char **route = a->routes ? a->routes : b->routes;

	while (route && *route && !(rf_limit_covers(b, *route) && rf_limit_covers(a, *route)))
		route++;
	return !route || *route;
}

GPtrArray *rf_export_limits_beside(const struct rf_exported_limit *exported)
{
	GPtrArray *others = g_ptr_array_new();

	for (size_t g = 0; g < exported->groups->len; g++) {
		const GPtrArray *limits = ((const struct rf_caller_group *)exported->groups->pdata[g])->limits;
		for (size_t i = 0; i < limits->len; i++) {
			struct rf_exported_limit *other = limits->pdata[i];
			bool was_seen = g > 0 && other->groups->pdata[0] == exported->groups->pdata[0];

			if (other != exported && !was_seen && share_a_route(exported->limit, other->limit))
				g_ptr_array_add(others, other);
		}
	}
	return others;
}

GPtrArray *rf_export_route_ids(struct rf_export *export)
{
	GHashTable *taken = rf_config_table(export->config);
	GPtrArray *ids = rf_config_list(export->config);

	for (size_t route = 0; route <= export->routes->len; route++)
		g_ptr_array_add(ids, (void *)rf_config_unique_name(export->config, taken,
								   rf_export_route_name(export, route), "other"));
	return ids;
}

const GPtrArray *rf_export_route_tests(struct rf_export *export, size_t route)
{
	GPtrArray *tests = rf_route_tests(export->config, export->routes->pdata[route]);

	if (tests->len == 0)
		g_ptr_array_add(tests, rf_path_test_new(export->config, RF_PATH_PREFIX, "/"));
	return tests;
}

/* The empty value is for logs that have no host. Every request that a gateway sees has one. */
const GPtrArray *rf_route_hosts(rf_config *config, const rf_route *route)
{
	GPtrArray *hosts = rf_config_list(config);

	for (size_t i = 0; route->terms && i < route->terms->len; i++) {
		const struct rf_match_term *term = rf_match_term_at(route->terms, i);
		for (char **value = term->values; g_str_equal(term->role, RF_HOST) && *value; value++) {
			g_auto(rf_arena) arena = { 0 };
			struct rf_str name = rf_host_name(rf_str_of(*value), &arena);
			if (name.len || !term->values[1])
				g_ptr_array_add(hosts,
						(void *)rf_config_printf(config, "%.*s", (int)name.len, name.ptr));
		}
	}
	return hosts;
}

bool rf_hosts_take(const GPtrArray *hosts, const char *host)
{
	size_t i = 0;

	while (i < hosts->len && !rf_host_matches(hosts->pdata[i], host))
		i++;
	return i < hosts->len || hosts->len == 0;
}

const char *rf_host_regex(rf_config *config, const char *host)
{
	g_autoptr(GString) regex = g_string_new(rf_regex_quote(config, host));

	g_string_replace(regex, "\\*", ".*", 0);
	return rf_config_printf(config, "^%s$", regex->str);
}

/* Finds or adds the group of a method. The method "" stands for those that no route lists. */
static struct rf_method_group *group_of(struct rf_export *export, GPtrArray *groups, const char *host,
					const char *method)
{
	GPtrArray *routes = rf_config_list(export->config);

	for (size_t i = 0; i < export->routes->len; i++) {
		char **listed = ((const rf_route *)export->routes->pdata[i])->methods;
		while (listed && *listed && g_ascii_strcasecmp(*listed, method) != 0)
			listed++;
		if ((!listed || *listed) &&
		    (!host || rf_hosts_take(rf_route_hosts(export->config, export->routes->pdata[i]), host)))
			g_ptr_array_add(routes, GSIZE_TO_POINTER(i));
	}
	for (size_t i = 1; i < groups->len; i++) {
		struct rf_method_group *group = groups->pdata[i];
		if (group->routes->len == routes->len &&
		    memcmp(group->routes->pdata, routes->pdata, routes->len * sizeof(void *)) == 0)
			return group;
	}
	struct rf_method_group *group = rf_config_new0(export->config, struct rf_method_group);
	*group = (struct rf_method_group){ rf_config_list(export->config), routes };
	g_ptr_array_add(groups, group);
	return group;
}

static int compare_hosts(const void *a, const void *b)
{
	return rf_compare_hosts(*(char *const *)a, *(char *const *)b);
}

GPtrArray *rf_export_hosts(struct rf_export *export)
{
	GPtrArray *hosts = rf_config_list(export->config);

	for (size_t i = 0; i < export->routes->len; i++) {
		const GPtrArray *own = rf_route_hosts(export->config, export->routes->pdata[i]);
		for (size_t h = 0; h < own->len; h++)
			if (*(char *)own->pdata[h] && !rf_list_has(hosts, own->pdata[h]))
				g_ptr_array_add(hosts, own->pdata[h]);
	}
	g_ptr_array_sort(hosts, compare_hosts);
	return hosts;
}

GPtrArray *rf_method_groups(struct rf_export *export, const char *host)
{
	GPtrArray *groups = rf_config_list(export->config);
	GHashTable *seen = rf_config_table(export->config);

	group_of(export, groups, host, "");
	for (size_t i = 0; i < export->routes->len; i++) {
		for (char **listed = ((const rf_route *)export->routes->pdata[i])->methods; listed && *listed;
		     listed++) {
			char *method = rf_config_keep(export->config, g_ascii_strup(*listed, -1), g_free);
			if (g_hash_table_add(seen, method))
				g_ptr_array_add(group_of(export, groups, host, method)->methods, method);
		}
	}
	return groups;
}

const char *rf_join_conditions(rf_config *config, const GPtrArray *conditions, const char *joint)
{
	g_autoptr(GString) text = g_string_new(NULL);
	size_t count = 0;

	for (size_t i = 0; i < conditions->len; i++)
		if (conditions->pdata[i])
			g_string_append(g_string_append(text, count++ ? joint : ""), conditions->pdata[i]);
	return count ? rf_config_printf(config, count > 1 ? "(%s)" : "%s", text->str) : NULL;
}

static const char *route_condition(struct rf_export *export, size_t index, const struct rf_condition_syntax *syntax)
{
	rf_config *config = export->config;
	const rf_route *route = export->routes->pdata[index];
	const GPtrArray *names = rf_route_hosts(config, route);
	const GPtrArray *tests =
		route->methods || names->len ? rf_route_tests(config, route) : rf_export_route_tests(export, index);
	g_autoptr(GPtrArray) methods = g_ptr_array_new(), paths = g_ptr_array_new(), both = g_ptr_array_new();
	g_autoptr(GPtrArray) hosts = g_ptr_array_new();

	for (size_t i = 0; i < names->len; i++)
		g_ptr_array_add(hosts, (void *)syntax->host(config, names->pdata[i]));
	g_ptr_array_add(both, (void *)rf_join_conditions(config, hosts, syntax->either));
	for (char **method = route->methods; method && *method; method++)
		g_ptr_array_add(methods, (void *)syntax->method(
						 config, rf_config_keep(config, g_ascii_strup(*method, -1), g_free)));
	for (size_t i = 0; i < tests->len; i++)
		g_ptr_array_add(paths, (void *)syntax->path(config, tests->pdata[i]));
	g_ptr_array_add(both, (void *)rf_join_conditions(config, methods, syntax->either));
	g_ptr_array_add(both, (void *)rf_join_conditions(config, paths, syntax->either));
	return rf_join_conditions(config, both, syntax->both);
}

static void list_route_conditions(struct rf_export *export, const struct rf_condition_syntax *syntax)
{
	export->route_conditions = rf_config_list(export->config);
	for (size_t route = 0; route < export->routes->len; route++) {
		const char *condition = route_condition(export, route, syntax);

		g_ptr_array_add(export->route_conditions, (void *)condition);
		g_ptr_array_add(export->route_conditions,
				(void *)rf_config_printf(export->config, "%s%s", syntax->negation, condition));
	}
}

const char *rf_routes_condition(struct rf_export *export, const bool *chosen, const struct rf_condition_syntax *syntax)
{
	bool rest = chosen[export->routes->len];
	g_autoptr(GPtrArray) alternatives = g_ptr_array_new(), terms = g_ptr_array_new();

	if (!export->route_conditions)
		list_route_conditions(export, syntax);
	/*
	 * `terms` negates each earlier route that is treated like requests on no route, since a request must miss
	 * those.
	 */
	for (size_t route = 0; route < export->routes->len; route++) {
		if (chosen[route] == rest) {
			g_ptr_array_add(terms, export->route_conditions->pdata[2 * route + 1]);
			continue;
		}
		g_ptr_array_insert(terms, 0, export->route_conditions->pdata[2 * route]);
		g_ptr_array_add(alternatives, (void *)rf_join_conditions(export->config, terms, syntax->both));
		g_ptr_array_remove_index(terms, 0);
	}
	const char *any = rf_join_conditions(export->config, alternatives, syntax->either);
	return any && rest ? rf_config_printf(export->config, "%s%s", syntax->negation, any) : any;
}

const char *rf_c_string(rf_config *config, const char *text)
{
	return rf_config_printf(config, "\"%s\"", rf_config_escape(config, text, "\"\\"));
}
