/*
 * Imports Kong's rate-limiting and rate-limiting-advanced plugins from a declarative file. For each probe
 * (gateway/import/probe.h), only the most specific instance of each plugin runs.
 */
#include "gateway/kong/internal.h"

/* Ranks a plugin: one with more scopes wins, and among as many, the narrower. 0 if it does not apply to the request. */
static int precedence(const struct rf_kong_plugin *plugin, const struct rf_kong_scopes *request)
{
	int count = 0, bits = 0;

	for (int scope = 0; scope < RF_KONG_SCOPES; scope++) {
		const char *name = plugin->scopes.names[scope];
		if (name && g_strcmp0(name, request->names[scope]) != 0)
			return 0;
		count += name != NULL;
		bits |= (name != NULL) << scope;
	}
	return 1 + (count << RF_KONG_SCOPES | bits);
}

static void choose_plugins(struct rf_kong_request *request)
{
	for (size_t i = 0; i < request->kong->plugins->len; i++) {
		struct rf_kong_plugin *plugin = request->kong->plugins->pdata[i];
		int own = precedence(plugin, &request->scopes);
		const struct rf_kong_plugin *rival = own ? rf_kong_plugin_named(request, plugin->name) : NULL;

		if (own <= (rival ? precedence(rival, &request->scopes) : 0))
			continue;
		g_ptr_array_remove(request->plugins, (void *)rival);
		g_ptr_array_add(request->plugins, plugin);
	}
}

static void identify_consumer(struct rf_kong_request *request)
{
	struct rf_kong_setup *kong = request->kong;
	const char *first =
		kong->consumers->keys->len
			? rf_probe_look_up(request->probe, rf_probe_attribute(request->probe, RF_USER), kong->consumers)
			: NULL;

	request->scopes.names[RF_KONG_CONSUMER] = first ? first + 1 : NULL;
	request->scopes.names[RF_KONG_GROUP] = first ? g_hash_table_lookup(kong->groups, first + 1) : NULL;
}

static void decide(void *context, rf_probe *probe)
{
	struct rf_kong_setup *kong = context;
	g_autoptr(GPtrArray) plugins = g_ptr_array_new();
	struct rf_kong_request request = { kong, probe, rf_kong_choose_route(kong, probe), .plugins = plugins };

	if (request.route)
		request.scopes = request.route->scopes;
	else if (kong->routes->len)
		return;
	identify_consumer(&request);
	choose_plugins(&request);
	const struct rf_kong_plugin *advanced = rf_kong_plugin_named(&request, RF_KONG_ADVANCED),
				    *basic = rf_kong_plugin_named(&request, RF_KONG_BASIC);
	if ((!advanced && !basic) || !rf_kong_reaches_limiters(&request))
		return;
	if (advanced)
		rf_kong_apply_limiter(&request, advanced);
	if (basic)
		rf_kong_apply_limiter(&request, basic);
	if (rf_probe_is_final(probe))
		rf_kong_note_plugins(&request);
}

/* ratefit already takes the consumer for the caller in the log of Kong's plugins, so that needs no mapping. */
static void describe_log(struct rf_import *import)
{
	struct rf_place place = { import->request->paths[0] };

	for (size_t i = 0; i < import->fields->len; i++) {
		struct rf_import_field field = g_array_index(import->fields, struct rf_import_field, i);

		if (g_str_has_prefix(field.attribute, RF_HEADER))
			rf_import_map_field(import, place, field.role,
					    rf_config_printf(import->config, "request.headers.%s",
							     field.attribute + strlen(RF_HEADER)));
		else if (g_str_equal(field.attribute, RF_USER) && !g_str_equal(field.role, "caller"))
			rf_import_map_field(import, place, field.role, "consumer.username");
		if (RF_ONE_OF(field.attribute, RF_HEADER "authorization", RF_HEADER "proxy-authorization"))
			rf_config_note(import->config, place,
				       "the limits count by %s, which Kong's log has as REDACTED",
				       rf_attribute_words(import->config, field.attribute));
	}
}

bool rf_kong_import(struct rf_import *import, GError **error)
{
	rf_config *config = import->config;
	struct rf_kong_setup kong = {
		import,
		config,
		.plugins = rf_config_list(config),
		.routes = rf_config_list(config),
		.names = rf_config_table(config),
		.groups = rf_config_table(config),
		.disabled_services = rf_config_list(config),
		.consumers = rf_lookup_new(config, (struct rf_place){ import->request->paths[0] }),
	};

	g_ptr_array_add(import->logged, RF_HOST);
	import->normalizes_paths = true;
	import->missing = RF_MISSING_ADDRESS;
	if (!rf_kong_read(&kong, error) || !rf_explore(import, decide, &kong, error))
		return false;
	describe_log(import);
	return true;
}
