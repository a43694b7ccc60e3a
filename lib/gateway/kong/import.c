/*
 * Imports Kong's rate-limiting and rate-limiting-advanced plugins from a declarative file. For each probe
 * (gateway/import/probe.h), only the most specific instance of each plugin runs.
 */
#include "gateway/import/documents.h"
#include "gateway/import/probe.h"
#include "gateway/kong/periods.h"

enum scope { SERVICE, ROUTE, GROUP, CONSUMER, SCOPES };

static const char *const list_keys[SCOPES] = { "services", "routes", "consumer_groups", "consumers" };
static const char *const reference_keys[SCOPES] = { "service", "route", "consumer_group", "consumer" };
static const char *const plugin_names[] = { "rate-limiting", "rate-limiting-advanced" };

/*
 * The names of the service, route, consumer group and consumer to which something belongs; NULL for each that it lacks.
 */
struct scopes {
	const char *names[SCOPES];
};

struct plugin {
	const rf_yaml *node, *config;
	struct scopes scopes;
	bool advanced;
	GArray *applied_limits; /* struct rf_applied_limit, without keys */
};

/* One path of a route. */
struct route_path {
	const rf_yaml *route;
	struct scopes scopes;
	const char *path;
	int64_t weight, priority;
};

struct kong {
	struct rf_import *import;
	rf_config *config;
	GPtrArray *plugins, *route_paths;
	GHashTable *names; /* an entity's name, by its id */
	GHashTable *groups; /* by consumer, its first group */
	/* From a consumer to "=" and the name of the first consumer with the same limits. */
	struct rf_lookup *consumers;
};

static const char *name_of(const rf_yaml *entity)
{
	if (!entity || entity->text)
		return entity ? entity->text : NULL;
	return rf_import_text(entity, "name",
			      rf_import_text(entity, "username",
					     rf_import_text(entity, "custom_id", rf_import_text(entity, "id", NULL))));
}

static void add_window(struct plugin *plugin, const char *name, struct rf_rule rule)
{
	int64_t status = 0;

	rf_config_number(rf_import_text(plugin->config, "error_code", NULL), 200, 599, &status);
	struct rf_applied_limit applied = { rf_yaml_place(plugin->node), name, .rule = rule, .status = (int)status };
	g_array_append_val(plugin->applied_limits, applied);
}

/* Counters belong to the route or service that the plugin is on. */
static const char *counter_name(struct kong *kong, const struct plugin *plugin, const char *period)
{
	const char *const *names = plugin->scopes.names;

	return rf_config_printf(kong->config, "%s %s",
				names[ROUTE]	 ? names[ROUTE]
				: names[SERVICE] ? names[SERVICE]
						 : "",
				period);
}

static bool read_periods(struct kong *kong, struct plugin *plugin, GError **error)
{
	bool counts_refused = g_str_equal(rf_import_text(plugin->config, "policy", ""), "redis") &&
			      g_str_equal(rf_import_text(plugin->config, "sync_rate", "-1"), "-1");

	for (const struct rf_kong_period *period = rf_kong_periods; period < rf_kong_periods + RF_KONG_PERIODS;
	     period++) {
		struct rf_rule rule = rf_kong_rule(period, 0);
		if (!rf_yaml_count(rf_import_get(plugin->config, period->name), 1, RF_MOST_COUNT, &rule.rate.count,
				   error))
			return false;
		rule.count_refused = counts_refused;
		if (rule.rate.count)
			add_window(plugin, counter_name(kong, plugin, period->name), rule);
	}
	return true;
}

static bool read_windows(struct kong *kong, struct plugin *plugin, GError **error)
{
	const rf_yaml *limits = rf_import_get(plugin->config, "limit"),
		      *sizes = rf_import_get(plugin->config, "window_size");
	bool fixed = g_str_equal(rf_import_text(plugin->config, "window_type", ""), "fixed");

	if (rf_yaml_length(limits) != rf_yaml_length(sizes))
		return rf_yaml_fail(plugin->node, error, "limit and window_size must be lists of one length");
	if (rf_import_flag(rf_import_get(plugin->config, "throttling"), "enabled", false))
		rf_config_note(kong->config, rf_yaml_place(plugin->node),
			       "throttling is not modelled: the policy refuses what Kong would queue");
	for (size_t i = 0; i < rf_yaml_length(limits); i++) {
		struct rf_rule rule = rf_rule_of(fixed ? &rf_fixed_window : &rf_kong_sliding);
		int64_t seconds = 0;

		if (!rf_yaml_count(rf_yaml_at(limits, i), 1, RF_MOST_COUNT, &rule.rate.count, error) ||
		    !rf_yaml_count(rf_yaml_at(sizes, i), 1, RF_MOST_PERIOD_US / RF_SECOND_US, &seconds, error))
			return false;
		rule.rate.period_us = seconds * RF_SECOND_US;
		rule.count_refused = fixed || !rf_import_flag(plugin->config, "disable_penalty", false);
		const char *space = rf_import_text(plugin->config, "namespace", counter_name(kong, plugin, "advanced"));
		add_window(plugin,
			   rf_config_printf(kong->config, "%s %s", space, rf_duration_spec(rule.rate.period_us).text),
			   rule);
	}
	return true;
}

static bool add_plugin(struct kong *kong, const rf_yaml *node, const char *name, struct scopes scopes, GError **error)
{
	struct plugin *plugin = rf_config_new0(kong->config, struct plugin);

	if (!rf_import_flag(node, "enabled", true))
		return true;
	if (!RF_ONE_OF(name, plugin_names[0], plugin_names[1])) {
		if (g_regex_match_simple("rate-?limit|service-protection", name, G_REGEX_RAW, 0))
			rf_config_note(kong->config, rf_yaml_place(node),
				       "the plugin %s is left out: ratefit has no model of it", name);
		return true;
	}
	*plugin = (struct plugin){ node, rf_import_get(node, "config"), scopes, g_str_equal(name, plugin_names[1]),
				   rf_config_keep(kong->config,
						  g_array_new(false, false, sizeof(struct rf_applied_limit)),
						  (GDestroyNotify)g_array_unref) };
	g_ptr_array_add(kong->plugins, plugin);
	return (plugin->advanced ? read_windows : read_periods)(kong, plugin, error);
}

/* Kong tries routes with more kinds of condition first, then regexes by their priority, then longer prefixes. */
static void add_route_paths(struct kong *kong, const rf_yaml *route, struct scopes scopes)
{
	const rf_yaml *paths = rf_import_get(route, "paths"), *hosts = rf_import_get(route, "hosts");
	int64_t conditions = (rf_yaml_length(paths) > 0) + (rf_yaml_length(hosts) > 0) +
			     (rf_yaml_length(rf_import_get(route, "methods")) > 0) +
			     (rf_yaml_length(rf_import_get(route, "headers")) > 0);

	for (size_t i = 0; i < rf_yaml_length(hosts); i++)
		if (rf_yaml_at(hosts, i)->text)
			rf_import_add_host(kong->import, rf_yaml_at(hosts, i)->text);
	for (size_t i = 0; i < MAX(rf_yaml_length(paths), 1); i++) {
		struct route_path *route_path = rf_config_new0(kong->config, struct route_path);
		const char *path =
			rf_yaml_length(paths) && rf_yaml_at(paths, i)->text ? rf_yaml_at(paths, i)->text : "/";

		*route_path = (struct route_path){
			route, scopes, path, 2 * conditions + (*path == '~'),
			*path == '~' ? g_ascii_strtoll(rf_import_text(route, "regex_priority", "0"), NULL, 10)
				     : (int64_t)strlen(path)
		};
		g_ptr_array_add(kong->route_paths, route_path);
	}
}

static struct scopes with_references(const rf_yaml *entity, struct scopes scopes)
{
	for (size_t scope = 0; scope < SCOPES; scope++)
		if (rf_import_get(entity, reference_keys[scope]))
			scopes.names[scope] = name_of(rf_import_get(entity, reference_keys[scope]));
	return scopes;
}

static bool add_entities(struct kong *kong, const rf_yaml *owner, struct scopes scopes, GError **error);

static bool add_entity(struct kong *kong, const rf_yaml *entity, enum scope scope, struct scopes outer, GError **error)
{
	const rf_yaml *groups = rf_import_get(entity, "groups");
	const char *name = name_of(entity) ? name_of(entity)
					   : rf_config_printf(kong->config, "line %" G_GINT64_FORMAT, entity->line);
	struct scopes own = { 0 };

	own.names[scope] = outer.names[scope] = name;
	g_hash_table_insert(kong->names, (void *)rf_import_text(entity, "id", name), (void *)name);
	if (scope == ROUTE)
		add_route_paths(kong, entity, with_references(entity, outer));
	if (scope == CONSUMER && rf_yaml_length(groups))
		outer.names[GROUP] = name_of(rf_yaml_at(groups, 0));
	if (scope == CONSUMER && outer.names[GROUP])
		g_hash_table_insert(kong->groups, (void *)name, (void *)outer.names[GROUP]);
	if (scope == CONSUMER && rf_yaml_length(groups) > 1)
		rf_config_note(kong->config, rf_yaml_place(groups),
			       "only the first of a consumer's groups is modelled");
	return add_entities(kong, entity, own, error);
}

static bool add_entities(struct kong *kong, const rf_yaml *owner, struct scopes scopes, GError **error)
{
	/* The Admin API's /plugins lists them under `data`. */
	const rf_yaml *plugins = rf_import_get(owner, rf_import_get(owner, "plugins") ? "plugins" : "data");

	for (size_t i = 0; i < rf_yaml_length(plugins); i++) {
		const rf_yaml *plugin = rf_yaml_at(plugins, i);
		if (!add_plugin(kong, plugin, rf_import_text(plugin, "name", ""), with_references(plugin, scopes),
				error))
			return false;
	}
	for (int scope = 0; scope < SCOPES; scope++) {
		const rf_yaml *list = rf_import_get(owner, list_keys[scope]);
		for (size_t i = 0; i < rf_yaml_length(list); i++)
			if (!add_entity(kong, rf_yaml_at(list, i), (enum scope)scope, scopes, error))
				return false;
	}
	return true;
}

static bool read_file(struct kong *kong, const char *path, GError **error)
{
	const rf_yaml *documents = rf_import_yaml(kong->import, path, error);

	for (size_t i = 0; i < rf_yaml_length(documents); i++) {
		const rf_yaml *document = rf_yaml_at(documents, i);
		const char *resource = rf_import_text(document, "plugin", "");

		if (strstr(resource, "rate-limiting"))
			rf_config_note(kong->config, rf_yaml_place(document),
				       "this resource is taken to apply to every request");
		if (!add_plugin(kong, document, resource, (struct scopes){ 0 }, error) ||
		    !add_entities(kong, document, (struct scopes){ 0 }, error))
			return false;
	}
	return documents != NULL;
}

static void resolve_ids(const struct kong *kong, struct scopes *scopes)
{
	for (size_t scope = 0; scope < SCOPES; scope++)
		if (scopes->names[scope] && g_hash_table_contains(kong->names, scopes->names[scope]))
			scopes->names[scope] = g_hash_table_lookup(kong->names, scopes->names[scope]);
}

static void extend_signature(struct kong *kong, GHashTable *signatures, const char *consumer, const char *text)
{
	const char *known = g_hash_table_lookup(signatures, consumer);

	rf_lookup_add(kong->consumers, consumer, consumer);
	g_hash_table_insert(signatures, (void *)consumer,
			    (void *)rf_config_printf(kong->config, "%s\n%s", known ? known : "", text));
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* Of consumers with equal plugins and groups, the first stands for all, and the others' plugins are dropped. */
static void merge_consumers(struct kong *kong)
{
	GHashTable *signatures = rf_config_table(kong->config), *firsts = rf_config_table(kong->config);
	g_autoptr(GList) members = g_list_sort(g_hash_table_get_keys(kong->groups), compare_texts);
	GPtrArray *plugins = kong->plugins;

	for (const GList *member = members; member; member = member->next)
		extend_signature(kong, signatures, member->data, g_hash_table_lookup(kong->groups, member->data));
	for (size_t i = 0; i < plugins->len; i++) {
		struct plugin *plugin = plugins->pdata[i];
		const char *const *names = plugin->scopes.names;

		resolve_ids(kong, &plugin->scopes);
		g_autoptr(GString) text = g_string_new(NULL);
		g_string_printf(text, "%d %s %s\n", plugin->advanced, names[SERVICE] ? names[SERVICE] : "",
				names[ROUTE] ? names[ROUTE] : "");
		if (plugin->config)
			rf_yaml_write(text, plugin->config);
		if (names[CONSUMER])
			extend_signature(kong, signatures, names[CONSUMER], text->str);
	}
	for (size_t i = 0; i < kong->consumers->keys->len; i++) {
		char *consumer = kong->consumers->keys->pdata[i],
		     *signature = g_hash_table_lookup(signatures, consumer);
		if (!g_hash_table_contains(firsts, signature))
			g_hash_table_insert(firsts, signature, (void *)rf_config_printf(kong->config, "=%s", consumer));
		g_hash_table_insert(kong->consumers->results, consumer, g_hash_table_lookup(firsts, signature));
	}
	kong->plugins = rf_config_list(kong->config);
	for (size_t i = 0; i < plugins->len; i++) {
		const struct plugin *plugin = plugins->pdata[i];
		const char *consumer = plugin->scopes.names[CONSUMER];
		if (consumer &&
		    !g_str_equal((char *)g_hash_table_lookup(kong->consumers->results, consumer) + 1, consumer))
			continue;
		g_ptr_array_add(kong->plugins, plugins->pdata[i]);
		rf_import_expect(kong->import, rf_yaml_place(plugin->node));
	}
}

static int compare_route_paths(const void *a, const void *b)
{
	const struct route_path *one = *(void *const *)a, *other = *(void *const *)b;

	if (one->weight != other->weight)
		return one->weight < other->weight ? 1 : -1;
	return RF_COMPARE(other->priority, one->priority);
}

/* Whether the probe's attribute equals an item of the list. An empty list matches everything. */
static bool is_listed(rf_probe *probe, const rf_yaml *list, const char *attribute)
{
	for (size_t i = 0; i < rf_yaml_length(list); i++) {
		const rf_yaml *item = rf_yaml_at(list, i);
		if (item->text &&
		    rf_probe_equals(probe, rf_yaml_place(item), rf_probe_attribute(probe, attribute), item->text))
			return true;
	}
	return rf_yaml_length(list) == 0;
}

static bool route_path_matches(struct kong *kong, const struct route_path *route_path, rf_probe *probe)
{
	const rf_yaml *headers = rf_import_get(route_path->route, "headers");
	struct rf_place place = rf_yaml_place(route_path->route);

	if (rf_import_get(route_path->route, "expression"))
		return rf_probe_cannot_tell(probe, place, "a route's expression");
	if (!is_listed(probe, rf_import_get(route_path->route, "hosts"), RF_HOST) ||
	    !is_listed(probe, rf_import_get(route_path->route, "methods"), RF_METHOD))
		return false;
	for (size_t i = 0; i < rf_yaml_length(headers); i++) {
		const rf_yaml *header = rf_yaml_at(headers, i);
		if (header->key && !is_listed(probe, header, rf_header_attribute(kong->config, header->key)))
			return false;
	}
	if (*route_path->path != '~')
		return rf_probe_path(probe, place, RF_PATH_PREFIX, route_path->path);
	return rf_probe_path(
		probe, place, RF_PATH_REGEX,
		rf_config_printf(kong->config, "^%s", route_path->path + 1 + (route_path->path[1] == '^')));
}

/* Ranks a plugin: one with more scopes wins, and among as many, the narrower. 0 if it does not apply to the request. */
static int precedence(const struct plugin *plugin, const struct scopes *request)
{
	int count = 0, bits = 0;

	for (int scope = 0; scope < SCOPES; scope++) {
		const char *name = plugin->scopes.names[scope];
		if (name && g_strcmp0(name, request->names[scope]) != 0)
			return 0;
		count += name != NULL;
		bits |= (name != NULL) << scope;
	}
	return 1 + (count << SCOPES | bits);
}

static const char *key_of(struct kong *kong, const struct plugin *plugin, const struct scopes *request, rf_probe *probe)
{
	const char *by = rf_import_text(plugin->config, plugin->advanced ? "identifier" : "limit_by", "consumer"),
		   *key = "";

	if (RF_ONE_OF(by, "consumer", "credential"))
		key = rf_probe_attribute(probe, RF_USER);
	else if (g_str_equal(by, "header"))
		key = rf_probe_attribute(
			probe, rf_header_attribute(kong->config, rf_import_text(plugin->config, "header_name", "")));
	else if (RF_ONE_OF(by, "service", "consumer-group"))
		key = request->names[g_str_equal(by, "service") ? SERVICE : GROUP];
	else if (g_str_equal(by, "path") && rf_probe_path(probe, rf_yaml_place(plugin->node), RF_PATH_EXACT,
							  rf_import_text(plugin->config, "path", "")))
		key = by;
	if (!key && g_str_equal(by, "service"))
		key = by;
	return key && *key ? key : rf_probe_attribute(probe, RF_ADDRESS);
}

static void run_plugin(struct kong *kong, bool advanced, const struct scopes *request, rf_probe *probe)
{
	const struct plugin *best = NULL;

	for (size_t i = 0; i < kong->plugins->len; i++) {
		const struct plugin *plugin = kong->plugins->pdata[i];
		if (plugin->advanced == advanced &&
		    precedence(plugin, request) > (best ? precedence(best, request) : 0))
			best = plugin;
	}
	for (size_t i = 0; best && i < best->applied_limits->len; i++) {
		struct rf_applied_limit applied = g_array_index(best->applied_limits, struct rf_applied_limit, i);
		applied.key = key_of(kong, best, request, probe);
		rf_probe_apply_limit(probe, &applied);
	}
}

static void decide(void *context, rf_probe *probe)
{
	struct kong *kong = context;
	struct scopes request = { 0 };

	for (size_t i = 0; i < kong->route_paths->len && !request.names[ROUTE]; i++)
		if (route_path_matches(kong, kong->route_paths->pdata[i], probe))
			request = ((const struct route_path *)kong->route_paths->pdata[i])->scopes;
	if (kong->route_paths->len && !request.names[ROUTE])
		return;
	const char *first = kong->consumers->keys->len
				    ? rf_probe_look_up(probe, rf_probe_attribute(probe, RF_USER), kong->consumers)
				    : NULL;
	request.names[CONSUMER] = first ? first + 1 : NULL;
	request.names[GROUP] = first ? g_hash_table_lookup(kong->groups, first + 1) : NULL;
	run_plugin(kong, false, &request, probe);
	run_plugin(kong, true, &request, probe);
}

bool rf_kong_import(struct rf_import *import, GError **error)
{
	rf_config *config = import->config;
	struct rf_place place = { import->request->paths[0] };
	struct kong kong = { import,
			     config,
			     rf_config_list(config),
			     rf_config_list(config),
			     rf_config_table(config),
			     rf_config_table(config),
			     rf_lookup_new(config, place) };

	for (const char *const *path = import->request->paths; *path; path++)
		if (!read_file(&kong, *path, error))
			return false;
	for (size_t i = 0; i < kong.route_paths->len; i++)
		resolve_ids(&kong, &((struct route_path *)kong.route_paths->pdata[i])->scopes);
	g_ptr_array_sort(kong.route_paths, compare_route_paths);
	merge_consumers(&kong);
	import->missing = RF_MISSING_ADDRESS;
	if (!rf_explore(import, decide, &kong, error))
		return false;
	/* ratefit already takes the consumer for the caller in Kong's log, so that needs no mapping. */
	for (size_t i = 0; i < import->fields->len; i++) {
		struct rf_import_field field = g_array_index(import->fields, struct rf_import_field, i);
		if (g_str_has_prefix(field.attribute, RF_HEADER))
			rf_import_map_field(
				import, place, field.role,
				rf_config_printf(config, "request.headers.%s", field.attribute + strlen(RF_HEADER)));
		else if (!g_str_equal(field.role, "caller"))
			rf_import_map_field(import, place, field.role, "consumer.username");
	}
	return true;
}
