/* Finds Envoy's listeners, filters, virtual hosts and limits, wherever in the files they stand. */
#include "gateway/envoy/internal.h"

/* The state of a walk through the files. */
struct walk {
	struct rf_envoy *envoy;
	struct rf_envoy_listener *listener; /* the one that the current node is in, or else `loose` */
	struct rf_envoy_listener *loose;
	const char *listener_name;
	const rf_yaml *server_names;
	GPtrArray *global_nodes;
};

/* The type of a message, also of one inside a TypedStruct; "" if it has none. */
static const char *type_of(const rf_yaml *node)
{
	return rf_import_text(node, "type_url", rf_import_text(node, "@type", ""));
}

const rf_yaml *rf_envoy_unwrap(const rf_yaml *node)
{
	const rf_yaml *inner = g_str_has_suffix(type_of(node), "FilterConfig") ? rf_import_get(node, "config") : node;

	return rf_import_get(inner, "type_url") ? rf_import_get(inner, "value") : inner;
}

bool rf_envoy_is_local(const rf_yaml *typed)
{
	return g_str_has_suffix(type_of(typed), "http.local_ratelimit.v3.LocalRateLimit");
}

bool rf_envoy_is_global(const rf_yaml *typed)
{
	return g_str_has_suffix(type_of(typed), "http.ratelimit.v3.RateLimit");
}

const char *rf_envoy_filter_kind(rf_config *config, const rf_yaml *filter)
{
	static const char marker[] = "filters.http.";
	const char *type = type_of(rf_import_get(filter, "typed_config")), *name = rf_import_text(filter, "name", "");
	const char *kind = strstr(strstr(type, marker) ? type : name, marker);

	return kind ? rf_config_printf(config, "%.*s", (int)strcspn(kind + strlen(marker), "./"), kind + strlen(marker))
		    : name;
}

static struct rf_envoy_listener *new_listener(struct walk *walk, const rf_yaml *manager)
{
	rf_config *config = walk->envoy->config;
	struct rf_envoy_listener *listener = rf_config_new0(config, struct rf_envoy_listener);

	*listener = (struct rf_envoy_listener){ walk->listener_name, manager, walk->server_names,
						rf_config_list(config), rf_config_list(config) };
	return listener;
}

static void collect_patch(struct rf_envoy *envoy, const rf_yaml *node)
{
	const rf_yaml *value = rf_import_get(rf_import_get(node, "patch"), "value");
	const char *target = rf_import_text(node, "applyTo", "");
	const rf_yaml *owner = g_str_equal(target, "HTTP_ROUTE") ? rf_import_get(value, "route") : value;

	if (!RF_ONE_OF(target, "VIRTUAL_HOST", "HTTP_ROUTE") || !rf_import_get(owner, "rate_limits") ||
	    rf_import_get(value, "routes"))
		return;
	g_ptr_array_add(envoy->patched_actions, (void *)owner);
	rf_config_note(envoy->config, rf_yaml_place(rf_import_get(owner, "rate_limits")),
		       "these rate_limits are taken to apply to every request, whatever the patch matches");
}

static void note_other_limits(struct rf_envoy *envoy, const rf_yaml *node)
{
	const char *type = type_of(node);
	const rf_yaml *breakers = rf_import_get(node, "circuit_breakers");
	const rf_yaml *resource = rf_import_get(rf_import_get(node, "spec"), "rateLimit");

	if (*type && !rf_envoy_is_local(node) && !rf_envoy_is_global(node) &&
	    !g_str_has_suffix(type, "RateLimitPerRoute") &&
	    g_regex_match_simple("rate_?limit|_limit\\.|adaptive_concurrency|admission_control", type, G_REGEX_RAW, 0))
		rf_import_leave_out(envoy->import, rf_yaml_place(node), "%s is left out: ratefit has no model of it",
				    type);
	if (breakers)
		rf_config_remark(envoy->config, rf_yaml_place(breakers),
				 "circuit_breakers is left out: it caps one cluster, whoever calls, after the limits");
	if (resource)
		rf_import_leave_out(envoy->import, rf_yaml_place(resource),
				    "rateLimit is left out: it is Envoy Gateway's (try `import envoy-gateway`)");
}

static void collect_logs(struct rf_envoy *envoy, const rf_yaml *logs)
{
	for (size_t i = 0; i < rf_yaml_length(logs); i++) {
		const rf_yaml *filter = rf_import_get(rf_yaml_at(logs, i), "filter");
		const rf_yaml *settings = rf_envoy_unwrap(rf_import_get(rf_yaml_at(logs, i), "typed_config"));
		const rf_yaml *format = rf_import_get(settings, "log_format");

		rf_envoy_log_offer(&envoy->log, rf_import_get(format ? format : settings, "json_format"));
		rf_envoy_log_offer(&envoy->log, rf_import_get(settings, "typed_json_format"));
		rf_envoy_log_offer(&envoy->log,
				   rf_import_get(format ? format : settings, format ? "text_format" : "format"));
		rf_envoy_log_offer(&envoy->log,
				   rf_import_get(rf_import_get(format, "text_format_source"), "inline_string"));
		if (filter)
			rf_config_note(envoy->config, rf_yaml_place(filter),
				       "this log leaves requests out, which a replay of it cannot see");
	}
}

static void collect_limits(struct walk *walk, const rf_yaml *node)
{
	struct rf_envoy *envoy = walk->envoy;
	const rf_yaml *typed = rf_import_get(node, "typed_config");

	if (walk->listener == walk->loose && strstr(type_of(typed), "filters.http."))
		g_ptr_array_add(walk->loose->filters, (void *)node);
	if (rf_envoy_is_local(node) && rf_envoy_unwrap(node))
		g_ptr_array_add(envoy->local_nodes, (void *)rf_envoy_unwrap(node));
	if (rf_envoy_is_global(node) && rf_envoy_unwrap(node))
		g_ptr_array_add(walk->global_nodes, (void *)rf_envoy_unwrap(node));
	rf_envoy_add_matchers(envoy, rf_import_get(node, "headers"));
	rf_envoy_note_unknown_in_rate_limits(envoy, rf_import_get(node, "rate_limits"));
	collect_patch(envoy, node);
	note_other_limits(envoy, node);
}

/* The walk is passed by value, so that what a node sets holds only below it. */
static void collect(struct walk walk, const rf_yaml *node)
{
	const rf_yaml *filters = rf_import_get(node, "http_filters"), *hosts = rf_import_get(node, "virtual_hosts");

	if (rf_import_get(node, "filter_chains"))
		walk.listener_name = rf_import_text(rf_import_get(rf_import_get(node, "address"), "socket_address"),
						    "port_value", rf_import_text(node, "name", ""));
	if (rf_import_get(node, "filter_chain_match"))
		walk.server_names = rf_import_get(rf_import_get(node, "filter_chain_match"), "server_names");
	if (filters) {
		walk.listener = new_listener(&walk, node);
		g_ptr_array_add(walk.envoy->listeners, walk.listener);
		for (size_t i = 0; i < rf_yaml_length(filters); i++)
			g_ptr_array_add(walk.listener->filters, (void *)rf_yaml_at(filters, i));
	}
	for (size_t i = 0; i < rf_yaml_length(hosts); i++)
		g_hash_table_insert(walk.envoy->route_configs, (void *)rf_yaml_at(hosts, i), (void *)node);
	if (rf_import_get(node, "domains") && (rf_import_get(node, "routes") || rf_import_get(node, "matcher")))
		g_ptr_array_add(walk.listener->virtual_hosts, (void *)node);
	if (filters || !rf_import_get(node, "address"))
		collect_logs(walk.envoy, rf_import_get(node, "access_log"));
	collect_limits(&walk, node);
	for (size_t i = 0; i < rf_yaml_length(node); i++)
		if (rf_yaml_length(rf_yaml_at(node, i)))
			collect(walk, rf_yaml_at(node, i));
}

/* A patch whose filter has an earlier one's name is for another workload, with other requests. */
static void drop_repeated_filters(struct rf_envoy *envoy, struct rf_envoy_listener *loose)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

	for (unsigned i = 0; i < loose->filters->len; i++) {
		const rf_yaml *filter = loose->filters->pdata[i];
		if (g_hash_table_add(names, (void *)rf_import_text(filter, "name", "")))
			continue;
		rf_import_leave_out(
			envoy->import, rf_yaml_place(filter),
			"an earlier filter has this name, so this one is taken for another listener's, and left out");
		g_ptr_array_remove_index(loose->filters, i--);
	}
}

/* A manager with no routes of its own gets those that stand apart: all, or the ones that its `rds` names. */
static void attach_routes(struct rf_envoy *envoy, struct rf_envoy_listener *listener, const GPtrArray *loose_hosts)
{
	const rf_yaml *discovery = rf_import_get(listener->manager, "rds");
	const char *wanted = rf_import_text(discovery, "route_config_name", NULL);

	if (listener->virtual_hosts->len)
		return;
	for (size_t i = 0; i < loose_hosts->len; i++) {
		const rf_yaml *route_config = g_hash_table_lookup(envoy->route_configs, loose_hosts->pdata[i]);
		if (!wanted || g_str_equal(wanted, rf_import_text(route_config, "name", wanted)))
			g_ptr_array_add(listener->virtual_hosts, loose_hosts->pdata[i]);
	}
	if (discovery && listener->virtual_hosts->len == 0)
		rf_import_leave_out(envoy->import, rf_yaml_place(discovery),
				    "these routes, with any limits of their own, are in another file (name it too)");
}

/* Several managers of one port need names that tell them apart. */
static void name_listeners(struct rf_envoy *envoy)
{
	GHashTable *taken = rf_config_table(envoy->config);

	for (size_t i = 0; i < envoy->listeners->len; i++) {
		struct rf_envoy_listener *listener = envoy->listeners->pdata[i];
		if (!g_hash_table_add(taken, (void *)listener->name) || (!*listener->name && envoy->listeners->len > 1))
			listener->name = rf_place_words(
				envoy->config,
				rf_yaml_place(listener->manager ? listener->manager : listener->filters->pdata[0]));
	}
}

static bool read_file(struct walk *walk, const char *path, GError **error)
{
	const rf_yaml *documents = rf_import_yaml(walk->envoy->import, path, error);

	for (size_t i = 0; i < rf_yaml_length(documents); i++) {
		const rf_yaml *document = rf_yaml_at(documents, i);
		if (rf_import_text(document, "domain", NULL) && !rf_envoy_add_domain(walk->envoy, document, error))
			return false;
		collect(*walk, document);
	}
	return documents != NULL;
}

bool rf_envoy_read_files(struct rf_envoy *envoy, GError **error)
{
	struct walk walk = { envoy, .listener_name = "", .global_nodes = rf_config_list(envoy->config) };

	walk.listener = walk.loose = new_listener(&walk, NULL);
	for (const char *const *path = envoy->import->request->paths; *path; path++)
		if (!read_file(&walk, *path, error))
			return false;
	for (size_t i = 0; i < envoy->listeners->len; i++)
		attach_routes(envoy, envoy->listeners->pdata[i], walk.loose->virtual_hosts);
	drop_repeated_filters(envoy, walk.loose);
	if (walk.loose->filters->len || envoy->listeners->len == 0)
		g_ptr_array_add(envoy->listeners, walk.loose);
	name_listeners(envoy);
	for (size_t i = 0; i < envoy->local_nodes->len; i++)
		if (!rf_envoy_add_local(envoy, envoy->local_nodes->pdata[i], error))
			return false;
	for (size_t i = 0; i < walk.global_nodes->len; i++)
		if (!rf_envoy_add_global(envoy, walk.global_nodes->pdata[i], error))
			return false;
	if (walk.global_nodes->len)
		envoy->standalone_domain = NULL;
	return true;
}
