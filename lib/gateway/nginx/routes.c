/* Writes the maps that give a request the first of a policy's routes that matches its host, method and path. */
#include "gateway/export/routes.h"
#include "gateway/nginx/zones.h"

static void write_path_map(struct rf_export *export, const struct rf_method_group *method_group, const char *variable,
			   const GPtrArray *ids)
{
	rf_config *config = export->config;

	rf_export_print(export, "map $uri %s {\n    default %s;\n", variable, (const char *)ids->pdata[ids->len - 1]);
	for (size_t i = 0; i < method_group->routes->len; i++) {
		size_t route = GPOINTER_TO_SIZE(method_group->routes->pdata[i]);
		const GPtrArray *tests = rf_export_route_tests(export, route);

		for (size_t t = 0; t < tests->len; t++) {
			const char *regex = rf_path_regex(config, tests->pdata[t]);
			rf_export_print(export, "    %s %s;\n",
					rf_nginx_quote(config, rf_config_printf(config, "~%s", regex)),
					(const char *)ids->pdata[route]);
		}
	}
	rf_export_print(export, "}\n");
}

static void write_method_maps(struct rf_export *export, const GPtrArray *method_groups, const GPtrArray *ids,
			      const char *route)
{
	for (size_t i = 0; i < method_groups->len; i++)
		write_path_map(export, method_groups->pdata[i],
			       method_groups->len > 1 ? rf_config_printf(export->config, "%s_%zu", route, i) : route,
			       ids);
	if (method_groups->len == 1)
		return;
	rf_export_print(export, "map $request_method %s {\n    default %s_0;\n", route, route);
	for (size_t i = 1; i < method_groups->len; i++) {
		const GPtrArray *methods = ((const struct rf_method_group *)method_groups->pdata[i])->methods;
		for (size_t m = 0; m < methods->len; m++)
			rf_export_print(export, "    %s %s_%zu;\n", rf_nginx_map_key(export->config, methods->pdata[m]),
					route, i);
	}
	rf_export_print(export, "}\n");
}

/* A text that is equal for hosts that are on the same routes. */
static const char *routes_of_host(struct rf_export *export, const char *host)
{
	char *taken = rf_config_keep(export->config, g_strnfill(export->routes->len, '0'), g_free);

	for (size_t i = 0; i < export->routes->len; i++)
		taken[i] = rf_hosts_take(rf_route_hosts(export->config, export->routes->pdata[i]), host) ? '1' : '0';
	return taken;
}

/* `hostnames` takes a wildcard only for a whole first or last part. It tries those before any regex. */
static bool are_plain_hosts(const GPtrArray *hosts)
{
	for (size_t i = 0; i < hosts->len; i++)
		if (strlen(hosts->pdata[i]) > RF_NGINX_SHORT_KEY_BYTES ||
		    !g_regex_match_simple("\\A(\\*\\.)?[\\w-]+(\\.[\\w-]+)*\\z|\\A([\\w-]+\\.)+\\*\\z", hosts->pdata[i],
					  G_REGEX_RAW, 0))
			return false;
	return true;
}

void rf_nginx_write_routes(const struct rf_nginx_writer *writer, const GPtrArray *ids, const char *route)
{
	struct rf_export *export = writer->export;
	rf_config *config = export->config;
	const GPtrArray *hosts = rf_export_hosts(export);
	GHashTable *variables = rf_config_table(config);
	g_autoptr(GString) entries = g_string_new(NULL);
	bool are_plain = are_plain_hosts(hosts);

	for (size_t i = 0; i <= hosts->len; i++) {
		const char *host = i ? hosts->pdata[i - 1] : "", *routes = routes_of_host(export, host);
		const char *variable = g_hash_table_lookup(variables, routes);

		if (!variable) {
			variable = hosts->len ? rf_config_printf(config, "%s_h%u", route, g_hash_table_size(variables))
					      : route;
			g_hash_table_insert(variables, (void *)routes, (void *)variable);
			write_method_maps(export, rf_method_groups(export, host), ids, variable);
		}
		g_string_append_printf(
			entries, "    %s %s;\n",
			!i ? "default"
			: are_plain
				? rf_nginx_map_key(config, host)
				: rf_nginx_quote(config, rf_config_printf(config, "~%s", rf_host_regex(config, host))),
			variable);
	}
	if (hosts->len)
		rf_export_print(export, "map %s %s {\n    hostnames;\n%s}\n", writer->host, route, entries->str);
	rf_export_print(export, "\n");
}
