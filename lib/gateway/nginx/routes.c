/* Writes the maps that give a request the first of a policy's routes that matches its host, method and path. */
#include "gateway/export/routes.h"
#include "gateway/nginx/zones.h"

struct route_maps {
	struct rf_export *export;
	const GPtrArray *ids;
	const char *stem; /* of the variables */
	GHashTable *variables; /* by a map's subject and entries, so that equal maps are written once */
};

/* Returns the map's variable. */
static const char *write_map(struct route_maps *maps, const char *subject, const char *entries)
{
	rf_config *config = maps->export->config;
	const char *name = rf_config_printf(config, "%s %s", subject, entries),
		   *variable = g_hash_table_lookup(maps->variables, name);

	if (variable)
		return variable;
	guint count = g_hash_table_size(maps->variables);
	variable = count ? rf_config_printf(config, "%s_%u", maps->stem, count + 1) : maps->stem;
	g_hash_table_insert(maps->variables, (void *)name, (void *)variable);
	rf_export_print(maps->export, "map %s %s {\n%s}\n", subject, variable, entries);
	return variable;
}

/* Whether every limit treats the route as it does requests on none. */
static bool is_like_no_route(const struct rf_export *export, size_t route)
{
	for (size_t i = 0; i < export->limits->len; i++)
		if (rf_export_covers(export, export->limits->pdata[i], route) !=
		    rf_export_covers(export, export->limits->pdata[i], export->routes->len))
			return false;
	return true;
}

/* This and the next return a route's id, or a variable that holds one. */
static const char *write_path_map(struct route_maps *maps, const GPtrArray *routes)
{
	struct rf_export *export = maps->export;
	rf_config *config = export->config;
	const char *otherwise = maps->ids->pdata[maps->ids->len - 1];
	g_autoptr(GString) entries = g_string_new(NULL);
	size_t needed_bytes = 0;

	for (size_t i = 0; i < routes->len; i++) {
		size_t route = GPOINTER_TO_SIZE(routes->pdata[i]);
		const GPtrArray *tests = rf_route_tests(config, export->routes->pdata[route]);

		for (size_t t = 0; t < tests->len; t++)
			g_string_append_printf(
				entries, "    %s %s;\n",
				rf_nginx_quote(config,
					       rf_config_printf(config, "~%s", rf_path_regex(config, tests->pdata[t]))),
				(const char *)maps->ids->pdata[route]);
		needed_bytes = is_like_no_route(export, route) ? needed_bytes : entries->len;
		if (tests->len == 0) {
			otherwise = is_like_no_route(export, route) ? otherwise : maps->ids->pdata[route];
			break;
		}
	}
	return needed_bytes ? write_map(maps, "$uri",
					rf_config_printf(config, "    default %s;\n%.*s", otherwise, (int)needed_bytes,
							 entries->str))
			    : otherwise;
}

static const char *write_method_map(struct route_maps *maps, const char *host)
{
	rf_config *config = maps->export->config;
	const GPtrArray *groups = rf_method_groups(maps->export, host);
	const char *otherwise = write_path_map(maps, ((const struct rf_method_group *)groups->pdata[0])->routes);
	g_autoptr(GString) entries = g_string_new(NULL);

	for (size_t i = 1; i < groups->len; i++) {
		const struct rf_method_group *group = groups->pdata[i];
		const char *route = write_path_map(maps, group->routes);

		for (size_t m = 0; route != otherwise && m < group->methods->len; m++)
			g_string_append_printf(entries, "    %s %s;\n",
					       rf_nginx_map_key(config, group->methods->pdata[m]), route);
	}
	return entries->len ? write_map(maps, "$request_method",
					rf_config_printf(config, "    default %s;\n%s", otherwise, entries->str))
			    : otherwise;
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

const char *rf_nginx_write_routes(const struct rf_nginx_writer *writer, const GPtrArray *ids, const char *stem)
{
	rf_config *config = writer->export->config;
	struct route_maps maps = { writer->export, ids, stem, rf_config_table(config) };
	const GPtrArray *hosts = rf_export_hosts(writer->export);
	const char *route = write_method_map(&maps, "");
	g_autoptr(GString) entries = g_string_new(NULL);
	bool are_plain = are_plain_hosts(hosts), after_wildcard = false;

	/*
	 * The hosts are taken from the last, since one that is like any other needs an entry only to beat a wildcard.
	 */
	for (size_t i = hosts->len; i-- > 0;) {
		const char *host = hosts->pdata[i], *own = write_method_map(&maps, host);

		if (own == route && !after_wildcard)
			continue;
		after_wildcard |= strchr(host, '*') != NULL;
		g_string_prepend(
			entries,
			rf_config_printf(
				config, "    %s %s;\n",
				are_plain ? rf_nginx_map_key(config, host)
					  : rf_nginx_quote(config, rf_config_printf(config, "~%s",
										    rf_host_regex(config, host))),
				own));
	}
	if (entries->len)
		route = write_map(&maps, writer->host,
				  rf_config_printf(config, "    hostnames;\n    default %s;\n%s", route, entries->str));
	rf_export_print(writer->export, "\n");
	return route;
}
