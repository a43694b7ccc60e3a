/* Lists the paths of Kong's routes in the order in which its router tries them, and matches them against a probe. */
#include "gateway/kong/internal.h"

#define PLAIN_PATH_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._~/%-"

bool rf_kong_takes_http(rf_config *config, const rf_yaml *entity)
{
	const GPtrArray *protocols = rf_import_texts(config, rf_import_get(entity, "protocols"));

	for (size_t i = 0; i < protocols->len; i++)
		if (!RF_ONE_OF(protocols->pdata[i], "tcp", "tls", "tls_passthrough", "udp"))
			return true;
	return protocols->len == 0;
}

/* Before version 3 of the file, a regex has no `~`: it is any path with an unusual character. */
static const char *regex_of(struct rf_kong_setup *kong, const char *path)
{
	bool is_old = *rf_import_text(kong->document, "_format_version", "3") < '3';

	if (*path != '~' && !(is_old && path[strspn(path, PLAIN_PATH_CHARACTERS)]))
		return NULL;
	path += *path == '~';
	return rf_config_printf(kong->config, rf_regex_has_alternation(path) ? "^(?:%s)" : "^%s",
				path + (*path == '^'));
}

static int64_t count_conditions(const rf_yaml *route)
{
	int64_t count = 0;

	for (size_t i = 0; i < rf_yaml_length(route); i++)
		count += rf_yaml_length(rf_yaml_at(route, i)) &&
			 rf_import_key_is_among(rf_yaml_at(route, i), "paths hosts methods headers snis");
	return count;
}

/* Kong prefers more kinds of condition, hosts without wildcards, more headers, a regex, and then a longer path. */
void rf_kong_add_route(struct rf_kong_setup *kong, const rf_yaml *node, struct rf_kong_scopes scopes)
{
	const GPtrArray *hosts = rf_import_texts(kong->config, rf_import_get(node, "hosts"));
	const rf_yaml *paths = rf_import_get(node, "paths");
	bool has_plain_hosts = hosts->len > 0;

	if (!rf_kong_takes_http(kong->config, node))
		return;
	for (size_t i = 0; i < hosts->len; i++) {
		has_plain_hosts &= !strchr(hosts->pdata[i], '*');
		if (!rf_find_unknown_variable(rf_import_get(node, "hosts")))
			rf_import_add_site(kong->import, "", hosts->pdata[i]);
	}
	for (size_t i = 0; i < MAX(rf_yaml_length(paths), 1); i++) {
		struct rf_kong_route *route = rf_config_new0(kong->config, struct rf_kong_route);
		const char *path =
			rf_yaml_length(paths) && rf_yaml_at(paths, i)->text ? rf_yaml_at(paths, i)->text : "";
		const char *regex = regex_of(kong, path);

		*route = (struct rf_kong_route){
			node,
			scopes,
			regex ? NULL : path,
			regex,
			{ count_conditions(node), has_plain_hosts,
			  (int64_t)rf_yaml_length(rf_import_get(node, "headers")), regex != NULL,
			  regex ? g_ascii_strtoll(rf_import_text(node, "regex_priority", "0"), NULL, 10)
				: (int64_t)strlen(path) }
		};
		/* A route with an expression comes before all others. */
		if (rf_import_get(node, "expression"))
			route->rank[0] = INT64_MAX;
		g_ptr_array_add(kong->routes, route);
	}
}

static int compare_routes(const void *a, const void *b)
{
	const struct rf_kong_route *one = *(void *const *)a, *other = *(void *const *)b;
	size_t i = 0;

	while (i + 1 < G_N_ELEMENTS(one->rank) && one->rank[i] == other->rank[i])
		i++;
	return RF_COMPARE(other->rank[i], one->rank[i]);
}

void rf_kong_sort_routes(struct rf_kong_setup *kong)
{
	g_ptr_array_sort(kong->routes, compare_routes);
}

static bool has_host(struct rf_kong_setup *kong, const rf_yaml *hosts, rf_probe *probe)
{
	const rf_yaml *unknown = rf_find_unknown_variable(hosts);

	if (unknown && rf_probe_is_final(probe))
		rf_config_note(kong->config, rf_yaml_place(unknown),
			       "%s, so the policy takes this route to be for any host",
			       rf_unknown_variable_words(kong->config, unknown));
	for (size_t i = 0; !unknown && i < rf_yaml_length(hosts); i++) {
		const rf_yaml *host = rf_yaml_at(hosts, i);
		g_autofree char *name =
			host->text ? g_ascii_strdown(host->text, (gssize)strcspn(host->text, ":")) : NULL;

		if (!name || !rf_host_matches(name, kong->import->site->host))
			continue;
		if (strchr(host->text, ':') && rf_probe_is_final(probe))
			rf_config_note(kong->config, rf_yaml_place(host),
				       "the policy takes %s to be that host on any port", host->text);
		return true;
	}
	return unknown || rf_yaml_length(hosts) == 0;
}

/* Whether the probe's attribute has one of the list's values. An empty list matches everything. */
static bool has_value(rf_probe *probe, const rf_yaml *list, const char *attribute)
{
	for (size_t i = 0; i < rf_yaml_length(list); i++) {
		const rf_yaml *item = rf_yaml_at(list, i);
		struct rf_place place = rf_yaml_place(item);
		const char *value = rf_probe_attribute_at(probe, place, attribute);

		if (item->text && *value &&
		    (g_str_has_prefix(item->text, "~*") ? rf_probe_matches(probe, place, value, item->text + 2)
							: rf_probe_equals(probe, place, value, item->text)))
			return true;
	}
	return rf_yaml_length(list) == 0;
}

static bool matches(struct rf_kong_setup *kong, const struct rf_kong_route *route, rf_probe *probe)
{
	const rf_yaml *headers = rf_import_get(route->node, "headers");
	const rf_yaml *unknown = rf_find_unknown_variable(rf_import_get(route->node, "paths"));
	struct rf_place place = rf_yaml_place(route->node);

	if (rf_import_get(route->node, "expression"))
		return rf_probe_cannot_tell(probe, place, "a route's expression");
	if (!has_host(kong, rf_import_get(route->node, "hosts"), probe) ||
	    !has_value(probe, rf_import_get(route->node, "methods"), RF_METHOD))
		return false;
	if (unknown)
		return rf_probe_cannot_tell(probe, place,
					    rf_config_printf(kong->config, "this route's paths, since %s",
							     rf_unknown_variable_words(kong->config, unknown)));
	if (!rf_probe_path(probe, place, route->regex ? RF_PATH_REGEX : RF_PATH_PREFIX,
			   route->regex ? route->regex : route->path))
		return false;
	for (size_t i = 0; i < rf_yaml_length(headers); i++) {
		const rf_yaml *header = rf_yaml_at(headers, i);
		if (header->key && !has_value(probe, header, rf_header_attribute(kong->config, header->key)))
			return false;
	}
	if (rf_yaml_length(rf_import_get(route->node, "snis")) && rf_probe_is_final(probe))
		rf_config_note(kong->config, place, "a policy cannot test snis: it is taken as matching");
	return true;
}

const struct rf_kong_route *rf_kong_choose_route(struct rf_kong_setup *kong, rf_probe *probe)
{
	for (size_t i = 0; i < kong->routes->len; i++) {
		const struct rf_kong_route *route = kong->routes->pdata[i];
		const char *service = route->scopes.names[RF_KONG_SERVICE];

		if (!(service && rf_list_has(kong->disabled_services, service)) && matches(kong, route, probe))
			return route;
	}
	return NULL;
}
