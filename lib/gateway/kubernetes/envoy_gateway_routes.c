/*
 * Attaches HTTPRoutes and GRPCRoutes to the listeners of their Gateways, orders them as Envoy Gateway does, and matches
 * them.
 */
#include "gateway/kubernetes/envoy_gateway.h"

static struct rf_eg_listener *add_listener(struct rf_envoy_gateway *gateway, const char *namespace, const char *name,
					   const char *section)
{
	struct rf_eg_listener *listener = rf_config_new0(gateway->config, struct rf_eg_listener);

	*listener = (struct rf_eg_listener){
		namespace,
		name,
		section,
		.name = rf_config_printf(gateway->config, "%s/%s%s%s", namespace, name, *section ? "/" : "", section),
		.host = "",
		.routes = rf_config_list(gateway->config)
	};
	g_ptr_array_add(gateway->listeners, listener);
	return listener;
}

static bool is_grpc(const struct rf_eg_route *route)
{
	return g_str_equal(rf_kubernetes_kind(route->resource), "GRPCRoute");
}

/* The narrower of a route's host and its listener's; NULL if they have no host in common. */
static const char *common_host(const char *host, const char *listeners)
{
	if (rf_envoy_domain_rank(listeners, host))
		return host;
	return rf_envoy_domain_rank(host, listeners) ? listeners : NULL;
}

static void add_route(struct rf_envoy_gateway *gateway, struct rf_eg_listener *listener, struct rf_eg_route route)
{
	const rf_yaml *headers = rf_import_get(route.match, "headers");

	route.matchers = rf_config_list(gateway->config);
	for (size_t i = 0; i < rf_yaml_length(headers); i++) {
		const rf_yaml *header = rf_yaml_at(headers, i);
		bool is_regex = g_str_equal(rf_import_text(header, "type", ""), "RegularExpression");

		g_ptr_array_add(route.matchers, rf_envoy_matcher_new(gateway->import, rf_yaml_place(header),
								     rf_import_text(header, "name", ""),
								     is_regex ? RF_ENVOY_REGEX : RF_ENVOY_EXACT,
								     rf_import_text(header, "value", ""), false));
	}
	g_ptr_array_add(listener->routes, rf_config_keep(gateway->config, g_memdup2(&route, sizeof(route)), g_free));
}

/* Where a list is absent, one entry that takes everything stands for it. */
static size_t length_or_one(const rf_yaml *list)
{
	return MAX(rf_yaml_length(list), 1);
}

static const rf_yaml *entry_or_null(const rf_yaml *list, size_t index)
{
	return index < rf_yaml_length(list) ? rf_yaml_at(list, index) : NULL;
}

static void add_rules(struct rf_envoy_gateway *gateway, struct rf_eg_listener *listener, const rf_yaml *resource,
		      const char *host)
{
	const rf_yaml *rules = rf_kubernetes_spec(resource, "rules");

	for (size_t r = 0; r < length_or_one(rules); r++) {
		const rf_yaml *rule = entry_or_null(rules, r), *matches = rf_import_get(rule, "matches");
		for (size_t m = 0; m < length_or_one(matches); m++)
			add_route(gateway, listener,
				  (struct rf_eg_route){ resource, rule, entry_or_null(matches, m), host,
							rf_config_printf(gateway->config, "%s/%s/%s/%zu/%zu/%s",
									 rf_kubernetes_kind(resource),
									 rf_kubernetes_namespace(resource),
									 rf_kubernetes_name(resource), r, m, host) });
	}
}

static void attach(struct rf_envoy_gateway *gateway, struct rf_eg_listener *listener, const rf_yaml *resource)
{
	const rf_yaml *hosts = rf_kubernetes_spec(resource, "hostnames");

	for (size_t i = 0; i < length_or_one(hosts); i++) {
		const rf_yaml *named = entry_or_null(hosts, i);
		const char *host = common_host(named && named->text ? named->text : "", listener->host);
		if (host)
			add_rules(gateway, listener, resource, host);
	}
}

/* A Gateway that the files lack gets a listener for each section that a route names. */
static void attach_to_parent(struct rf_envoy_gateway *gateway, const rf_yaml *resource, const rf_yaml *parent)
{
	const char *namespace = rf_import_text(parent, "namespace", rf_kubernetes_namespace(resource));
	const char *name = rf_import_text(parent, "name", ""), *section = rf_import_text(parent, "sectionName", "");
	bool is_known = false;

	if (!g_str_equal(rf_import_text(parent, "kind", "Gateway"), "Gateway"))
		rf_import_note_unknown(gateway->import, rf_yaml_place(parent), rf_import_text(parent, "kind", ""));
	for (size_t i = 0; i < gateway->listeners->len; i++) {
		struct rf_eg_listener *listener = gateway->listeners->pdata[i];
		if (!g_str_equal(listener->namespace, namespace) || !g_str_equal(listener->gateway, name))
			continue;
		bool fits = !*section || g_str_equal(section, listener->section);
		is_known |= fits || listener->resource;
		if (fits)
			attach(gateway, listener, resource);
	}
	if (!is_known)
		attach(gateway, add_listener(gateway, namespace, name, section), resource);
}

static const char *path_type(const struct rf_eg_route *route)
{
	if (is_grpc(route))
		return rf_import_get(rf_import_get(route->match, "method"), "method") ? "Exact" : "PathPrefix";
	return rf_import_text(rf_import_get(route->match, "path"), "type", "PathPrefix");
}

static const char *path_of(rf_config *config, const struct rf_eg_route *route)
{
	const rf_yaml *method = rf_import_get(route->match, "method");

	if (is_grpc(route) && method)
		return rf_config_printf(config, "/%s/%s", rf_import_text(method, "service", ""),
					rf_import_text(method, "method", ""));
	return rf_import_text(rf_import_get(route->match, "path"), "value", "/");
}

/*
 * Exact paths come first, then regexes, then prefixes; then the longer path, and then the route with more conditions.
 */
static int compare_routes(const void *a, const void *b, void *config)
{
	int64_t ranks[2][4];

	for (size_t i = 0; i < 2; i++) {
		const struct rf_eg_route *route = *(const struct rf_eg_route *const *)(i ? b : a);
		ranks[i][0] =
			g_str_equal(path_type(route), "Exact") ? 2 : g_str_equal(path_type(route), "RegularExpression");
		ranks[i][1] = (int64_t)strlen(path_of(config, route));
		ranks[i][2] = route->matchers->len + (rf_import_text(route->match, "method", NULL) != NULL);
		ranks[i][3] = (int64_t)rf_yaml_length(rf_import_get(route->match, "queryParams"));
	}
	for (size_t k = 0; k < G_N_ELEMENTS(ranks[0]); k++)
		if (ranks[0][k] != ranks[1][k])
			return ranks[0][k] < ranks[1][k] ? 1 : -1;
	return 0;
}

static void add_gateway(struct rf_envoy_gateway *gateway, const rf_yaml *resource)
{
	const rf_yaml *listeners = rf_kubernetes_spec(resource, "listeners");

	for (size_t i = 0; i < rf_yaml_length(listeners); i++) {
		const rf_yaml *node = rf_yaml_at(listeners, i);
		if (!RF_ONE_OF(rf_import_text(node, "protocol", "HTTP"), "HTTP", "HTTPS"))
			continue;
		struct rf_eg_listener *listener =
			add_listener(gateway, rf_kubernetes_namespace(resource), rf_kubernetes_name(resource),
				     rf_import_text(node, "name", ""));
		listener->resource = resource;
		listener->host = rf_import_text(node, "hostname", "");
	}
}

void rf_eg_add_listeners(struct rf_envoy_gateway *gateway, const GPtrArray *resources)
{
	for (size_t i = 0; i < resources->len; i++)
		if (g_str_equal(rf_kubernetes_kind(resources->pdata[i]), "Gateway"))
			add_gateway(gateway, resources->pdata[i]);
	for (size_t i = 0; i < resources->len; i++) {
		const rf_yaml *resource = resources->pdata[i], *parents = rf_kubernetes_spec(resource, "parentRefs");
		for (size_t p = 0;
		     RF_ONE_OF(rf_kubernetes_kind(resource), "HTTPRoute", "GRPCRoute") && p < length_or_one(parents);
		     p++)
			attach_to_parent(gateway, resource, entry_or_null(parents, p));
	}
	for (size_t i = 0; i < gateway->listeners->len; i++)
		g_ptr_array_sort_with_data(((struct rf_eg_listener *)gateway->listeners->pdata[i])->routes,
					   compare_routes, gateway->config);
}

static bool path_matches(rf_config *config, const struct rf_eg_route *route, rf_probe *probe)
{
	const char *type = path_type(route), *path = path_of(config, route);
	struct rf_place place = rf_yaml_place(route->match);

	if (g_str_equal(type, "Exact"))
		return rf_probe_path(probe, place, RF_PATH_EXACT, path);
	if (g_str_equal(type, "RegularExpression"))
		return rf_probe_path(probe, place, RF_PATH_REGEX,
				     rf_envoy_match_regex(config, RF_ENVOY_REGEX, path, false));
	return rf_kubernetes_path_is_under(config, probe, place, path);
}

static bool route_matches(rf_config *config, const struct rf_eg_route *route, rf_probe *probe)
{
	const char *method = rf_import_text(route->match, "method", NULL);
	const rf_yaml *call = is_grpc(route) ? rf_import_get(route->match, "method") : NULL;
	struct rf_place place = rf_yaml_place(route->match);

	if (call && (!rf_import_get(call, "service") || !g_str_equal(rf_import_text(call, "type", "Exact"), "Exact")))
		return rf_probe_cannot_tell(probe, place, "this match of gRPC methods");
	if (!path_matches(config, route, probe) ||
	    (method && !rf_probe_equals(probe, place, rf_probe_attribute(probe, RF_METHOD), method)))
		return false;
	for (size_t i = 0; i < route->matchers->len; i++) {
		const struct rf_envoy_matcher *matcher = route->matchers->pdata[i];
		if (!rf_envoy_has(probe, matcher->place, matcher->attribute) || !rf_envoy_matches(matcher, probe))
			return false;
	}
	return !rf_import_get(route->match, "queryParams") ||
	       rf_probe_cannot_tell(probe, place, "a query's parameters");
}

/* Envoy takes the one virtual host that fits best, and tries no other if none of its routes matches. */
const struct rf_eg_route *rf_eg_find_route(struct rf_envoy_gateway *gateway, const struct rf_eg_listener *listener,
					   rf_probe *probe)
{
	const char *host = gateway->import->site->host;
	int best = 0;

	for (size_t i = 0; i < listener->routes->len; i++)
		best = MAX(best,
			   rf_envoy_domain_rank(((const struct rf_eg_route *)listener->routes->pdata[i])->host, host));
	for (size_t i = 0; best && i < listener->routes->len; i++) {
		const struct rf_eg_route *route = listener->routes->pdata[i];
		if (rf_envoy_domain_rank(route->host, host) == best &&
		    (!route->match || route_matches(gateway->config, route, probe)))
			return route;
	}
	return NULL;
}

bool rf_eg_route_answers(struct rf_envoy_gateway *gateway, const struct rf_eg_route *route, rf_probe *probe)
{
	const rf_yaml *filters = rf_import_get(route->rule, "filters");

	if (rf_probe_is_final(probe))
		rf_import_note_unknown_keys(gateway->import, route->rule,
					    "name matches filters backendRefs timeouts retry sessionPersistence");
	for (size_t i = 0; i < rf_yaml_length(filters); i++) {
		const char *type = rf_import_text(rf_yaml_at(filters, i), "type", "");
		struct rf_place place = rf_yaml_place(rf_yaml_at(filters, i));

		if (g_str_equal(type, "RequestRedirect") ||
		    (g_str_equal(type, "CORS") &&
		     rf_probe_equals(probe, place, rf_probe_attribute(probe, RF_METHOD), "OPTIONS")))
			return true;
		if (!RF_ONE_OF(type, "CORS", "RequestHeaderModifier", "ResponseHeaderModifier", "URLRewrite",
			       "RequestMirror"))
			rf_import_note_unknown(gateway->import, place, type);
	}
	return false;
}
