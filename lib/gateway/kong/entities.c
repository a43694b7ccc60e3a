/*
 * Reads Kong's services, routes, consumers and plugins from declarative files, Kubernetes resources or the Admin API.
 */
#include "gateway/kong/internal.h"

static const char *const list_keys[RF_KONG_SCOPES] = { "services", "routes", "consumer_groups", "consumers" };
static const char *const reference_keys[RF_KONG_SCOPES] = { "service", "route", "consumer_group", "consumer" };

static const char *name_of(const rf_yaml *entity)
{
	if (!entity || entity->text)
		return entity ? entity->text : NULL;
	return rf_import_text(entity, "name",
			      rf_import_text(entity, "username",
					     rf_import_text(entity, "custom_id", rf_import_text(entity, "id", NULL))));
}

static struct rf_lookup *networks_in(rf_config *config, const rf_yaml *list)
{
	const GPtrArray *networks = rf_import_texts(config, list);
	struct rf_lookup *lookup = networks->len ? rf_lookup_new(config, rf_yaml_place(list)) : NULL;

	for (size_t i = 0; i < networks->len; i++)
		rf_lookup_add(lookup, networks->pdata[i], "");
	return lookup;
}

/* decK lets plugins share a config by its name. */
static const rf_yaml *config_of(struct rf_kong_setup *kong, const rf_yaml *plugin)
{
	const char *name = rf_yaml_get_text(plugin, "_config");
	const rf_yaml *own = rf_yaml_get(plugin, "config");
	const rf_yaml *shared = name ? rf_yaml_get(rf_yaml_get(kong->document, "_plugin_configs"), name) : NULL;

	if (!shared || !own)
		return shared ? shared : own;
	rf_yaml *merged = rf_config_keep(kong->config, rf_yaml_copy(own), (GDestroyNotify)rf_yaml_free);
	for (size_t i = 0; merged->kind == RF_YAML_MAP && shared->kind == RF_YAML_MAP && i < rf_yaml_length(shared);
	     i++)
		if (!rf_import_get(own, rf_yaml_at(shared, i)->key))
			rf_yaml_add(merged, rf_yaml_at(shared, i)->key, rf_yaml_copy(rf_yaml_at(shared, i)));
	return merged;
}

static bool add_plugin(struct rf_kong_setup *kong, const rf_yaml *node, const char *name, struct rf_kong_scopes scopes,
		       GError **error)
{
	rf_config *config = kong->config;

	if (!rf_require_variables(config, rf_import_get(node, "enabled"), error))
		return false;
	if (!*name || !rf_import_flag(node, "enabled", true) || rf_import_flag(node, "disabled", false) ||
	    !rf_kong_takes_http(config, node))
		return true;
	bool limits = RF_ONE_OF(name, RF_KONG_BASIC, RF_KONG_ADVANCED);
	if (!limits && g_regex_match_simple("rate-?limit|service-protection", name, G_REGEX_RAW, 0)) {
		rf_import_leave_out(kong->import, rf_yaml_place(node),
				    "the plugin %s is left out: ratefit has no model of it", name);
		return true;
	}
	struct rf_kong_plugin *plugin = rf_config_new0(config, struct rf_kong_plugin);
	*plugin =
		(struct rf_kong_plugin){ name, node, config_of(kong, node), scopes, .copies = rf_config_list(config) };
	g_ptr_array_add(kong->plugins, plugin);
	kong->has_advanced |= g_str_equal(name, RF_KONG_ADVANCED);
	kong->has_log |= rf_kong_is_log_plugin(name);
	if (g_str_equal(name, "ip-restriction")) {
		const rf_yaml *allow = rf_import_get(plugin->config, "allow"),
			      *deny = rf_import_get(plugin->config, "deny");
		plugin->allowed = networks_in(config, allow ? allow : rf_import_get(plugin->config, "whitelist"));
		plugin->denied = networks_in(config, deny ? deny : rf_import_get(plugin->config, "blacklist"));
	}
	return !limits || rf_kong_read_limiter(kong, plugin, error);
}

static struct rf_kong_scopes with_references(const rf_yaml *entity, struct rf_kong_scopes scopes)
{
	for (size_t scope = 0; scope < RF_KONG_SCOPES; scope++)
		if (rf_import_get(entity, reference_keys[scope]))
			scopes.names[scope] = name_of(rf_import_get(entity, reference_keys[scope]));
	return scopes;
}

static bool add_entities(struct rf_kong_setup *kong, const rf_yaml *owner, struct rf_kong_scopes scopes,
			 GError **error);

static bool add_entity(struct rf_kong_setup *kong, const rf_yaml *entity, enum rf_kong_scope scope,
		       struct rf_kong_scopes outer, GError **error)
{
	const rf_yaml *groups = rf_import_get(entity, "groups");
	const char *name = name_of(entity) ? name_of(entity)
					   : rf_config_printf(kong->config, "line %" G_GINT64_FORMAT ".%u",
							      entity->line, entity->span.begin);
	struct rf_kong_scopes own = { 0 };

	own.names[scope] = outer.names[scope] = name;
	g_hash_table_insert(kong->names, (void *)rf_import_text(entity, "id", name), (void *)name);
	if (scope == RF_KONG_SERVICE && !rf_import_flag(entity, "enabled", true))
		g_ptr_array_add(kong->disabled_services, (void *)name);
	if (scope == RF_KONG_ROUTE)
		rf_kong_add_route(kong, entity, with_references(entity, outer));
	if (scope == RF_KONG_CONSUMER && rf_yaml_length(groups))
		outer.names[RF_KONG_GROUP] = name_of(rf_yaml_at(groups, 0));
	if (scope == RF_KONG_CONSUMER && outer.names[RF_KONG_GROUP])
		g_hash_table_insert(kong->groups, (void *)name, (void *)outer.names[RF_KONG_GROUP]);
	if (scope == RF_KONG_CONSUMER && rf_yaml_length(groups) > 1)
		rf_config_note(kong->config, rf_yaml_place(groups),
			       "only the first of a consumer's groups is modelled");
	return add_entities(kong, entity, own, error);
}

static bool add_entities(struct rf_kong_setup *kong, const rf_yaml *owner, struct rf_kong_scopes scopes, GError **error)
{
	/* The Admin API's /plugins lists them under `data`. */
	const rf_yaml *plugins = rf_import_get(owner, rf_import_get(owner, "plugins") ? "plugins" : "data");

	for (size_t i = 0; i < rf_yaml_length(plugins); i++) {
		const rf_yaml *plugin = rf_yaml_at(plugins, i);
		if (!add_plugin(kong, plugin, rf_import_text(plugin, "name", ""), with_references(plugin, scopes),
				error))
			return false;
	}
	for (int scope = 0; scope < RF_KONG_SCOPES; scope++) {
		const rf_yaml *list = rf_import_get(owner, list_keys[scope]);
		for (size_t i = 0; i < rf_yaml_length(list); i++)
			if (!add_entity(kong, rf_yaml_at(list, i), (enum rf_kong_scope)scope, scopes, error))
				return false;
	}
	return true;
}

/* Kong's own declarative file lists a group's members apart, where decK's has them in the consumer. */
static void add_memberships(struct rf_kong_setup *kong, const rf_yaml *list)
{
	for (size_t i = 0; i < rf_yaml_length(list); i++) {
		struct rf_kong_scopes scopes = with_references(rf_yaml_at(list, i), (struct rf_kong_scopes){ 0 });
		const char *consumer = scopes.names[RF_KONG_CONSUMER], *group = scopes.names[RF_KONG_GROUP];
		const char *consumer_name = consumer ? g_hash_table_lookup(kong->names, consumer) : NULL;

		if (consumer && group &&
		    !g_hash_table_insert(kong->groups, (void *)(consumer_name ? consumer_name : consumer),
					 (void *)group))
			rf_config_note(kong->config, rf_yaml_place(rf_yaml_at(list, i)),
				       "only the last of a consumer's groups is modelled");
	}
}

static bool read_file(struct rf_kong_setup *kong, const char *path, GError **error)
{
	const rf_yaml *documents = rf_import_templated_yaml(kong->import, path, "${{", error);

	for (size_t i = 0; i < rf_yaml_length(documents); i++) {
		const rf_yaml *document = kong->document = rf_yaml_at(documents, i);
		const char *resource = rf_import_text(document, "plugin", "");

		if (*resource)
			rf_config_note(kong->config, rf_yaml_place(document),
				       "this resource is taken to apply to every request");
		if (!add_plugin(kong, document, resource, (struct rf_kong_scopes){ 0 }, error) ||
		    !add_entities(kong, document, (struct rf_kong_scopes){ 0 }, error))
			return false;
		add_memberships(kong, rf_import_get(document, "consumer_group_consumers"));
	}
	return documents != NULL;
}

static const char *resolved(const struct rf_kong_setup *kong, const char *reference)
{
	const char *name = reference ? g_hash_table_lookup(kong->names, reference) : NULL;

	return name ? name : reference;
}

static void resolve_ids(const struct rf_kong_setup *kong, struct rf_kong_scopes *scopes)
{
	for (size_t scope = 0; scope < RF_KONG_SCOPES; scope++)
		scopes->names[scope] = resolved(kong, scopes->names[scope]);
}

static void extend_signature(struct rf_kong_setup *kong, GHashTable *signatures, const char *consumer, const char *text)
{
	const char *known = g_hash_table_lookup(signatures, consumer);

	rf_lookup_add(kong->consumers, consumer, consumer);
	g_hash_table_insert(signatures, (void *)consumer,
			    (void *)rf_config_printf(kong->config, "%s\n%s", known ? known : "", text));
}

static const char *plugin_signature(rf_config *config, const struct rf_kong_plugin *plugin)
{
	const char *const *names = plugin->scopes.names;
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "%s %s %s\n", plugin->name, names[RF_KONG_SERVICE] ? names[RF_KONG_SERVICE] : "",
			names[RF_KONG_ROUTE] ? names[RF_KONG_ROUTE] : "");
	if (plugin->config && (plugin->windows || plugin->allowed || plugin->denied))
		rf_yaml_write(text, plugin->config);
	return rf_config_printf(config, "%s", text->str);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* Of consumers with equal plugins and groups, the first stands for all. */
static void group_consumers(struct rf_kong_setup *kong)
{
	GHashTable *signatures = rf_config_table(kong->config), *firsts = rf_config_table(kong->config);
	g_autoptr(GList) members = g_list_sort(g_hash_table_get_keys(kong->groups), compare_texts);

	for (const GList *member = members; member; member = member->next) {
		const char *group = resolved(kong, g_hash_table_lookup(kong->groups, member->data));
		g_hash_table_insert(kong->groups, member->data, (void *)group);
		extend_signature(kong, signatures, member->data, group);
	}
	for (size_t i = 0; i < kong->plugins->len; i++) {
		struct rf_kong_plugin *plugin = kong->plugins->pdata[i];

		resolve_ids(kong, &plugin->scopes);
		if (plugin->scopes.names[RF_KONG_CONSUMER])
			extend_signature(kong, signatures, plugin->scopes.names[RF_KONG_CONSUMER],
					 plugin_signature(kong->config, plugin));
	}
	for (size_t i = 0; i < kong->consumers->keys->len; i++) {
		char *consumer = kong->consumers->keys->pdata[i],
		     *signature = g_hash_table_lookup(signatures, consumer);
		if (!g_hash_table_contains(firsts, signature))
			g_hash_table_insert(firsts, signature, (void *)rf_config_printf(kong->config, "=%s", consumer));
		g_hash_table_insert(kong->consumers->results, consumer, g_hash_table_lookup(firsts, signature));
	}
}

/* The plugins of a consumer for whom another stands become copies of that one's. */
static void fold_copies(struct rf_kong_setup *kong)
{
	const GPtrArray *plugins = kong->plugins;
	GHashTable *originals = rf_config_table(kong->config);

	kong->plugins = rf_config_list(kong->config);
	for (size_t i = 0; i < plugins->len; i++) {
		struct rf_kong_plugin *plugin = plugins->pdata[i];
		const char *consumer = plugin->scopes.names[RF_KONG_CONSUMER];
		const char *first = consumer ? g_hash_table_lookup(kong->consumers->results, consumer) : NULL;
		const char *key =
			first ? rf_config_printf(kong->config, "%s\n%s", first, plugin_signature(kong->config, plugin))
			      : NULL;
		struct rf_kong_plugin *original = key ? g_hash_table_lookup(originals, key) : NULL;

		g_ptr_array_add(original ? original->copies : kong->plugins, plugin);
		if (key && !original) {
			plugin->scopes.names[RF_KONG_CONSUMER] = first + 1;
			g_hash_table_insert(originals, (void *)key, plugin);
		}
		if (!original && plugin->windows)
			rf_import_expect(kong->import, rf_yaml_place(plugin->node));
	}
}

bool rf_kong_read(struct rf_kong_setup *kong, GError **error)
{
	for (const char *const *path = kong->import->request->paths; *path; path++)
		if (!read_file(kong, *path, error))
			return false;
	for (size_t i = 0; i < kong->routes->len; i++)
		resolve_ids(kong, &((struct rf_kong_route *)kong->routes->pdata[i])->scopes);
	rf_kong_sort_routes(kong);
	group_consumers(kong);
	fold_copies(kong);
	return true;
}
