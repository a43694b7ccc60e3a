/*
 * Acts out the plugins that Kong runs before its limiters. One that answers a request keeps it from being counted.
 * Where a policy cannot say which requests those are, or the plugin is unknown, that is noted.
 */
#include "gateway/kong/internal.h"

#define PLUGIN_KEYS                                                                                                  \
	"name plugin instance_name id config enabled disabled protocols tags service route consumer consumer_group " \
	"created_at updated_at partials comment ignore apiVersion kind metadata status"
#define ROUTE_KEYS                                                                                       \
	"name id service plugins tags created_at updated_at paths hosts methods headers snis protocols " \
	"regex_priority "                                                                                \
	"priority strip_path preserve_host path_handling request_buffering response_buffering "          \
	"https_redirect_status_code comment ignore"

/* Each gives the request a consumer, or answers 401. */
#define CONSUMER_PLUGINS "key-auth", "key-auth-enc", "basic-auth", "hmac-auth", "jwt", "oauth2"
/* These answer nothing, or come after the limiters, which have then counted the request. */
#define HARMLESS_PLUGINS                                                                                           \
	"^(correlation-id|zipkin|session|grpc-gateway|grpc-web|tls-handshake-modifier|route-by-header|jq|canary|"  \
	"(request|response|route)-transformer(-advanced)?|request-termination|redirect|(graphql-)?proxy-cache"     \
	"(-advanced)?|ai-(proxy(-advanced)?|prompt-(template|decorator|guard)|(request|response)-transformer)|"    \
	"aws-lambda|azure-functions|upstream-timeout|forward-proxy|standard-webhooks|post-function|opentelemetry|" \
	"prometheus|statsd(-advanced)?|datadog)$"

/* The plugins that turn some requests away first, by what a policy cannot test. */
static const struct {
	const char *name;
	int status;
} gatekeepers[] = {
	{ "acl", 403 },
	{ "bot-detection", 403 },
	{ "request-size-limiting", 413 },
	{ "request-validator", 400 },
	{ "ldap-auth", 401 },
	{ "ldap-auth-advanced", 401 },
	{ "openid-connect", 401 },
	{ "mtls-auth", 401 },
	{ "oauth2-introspection", 401 },
};

bool rf_kong_is_log_plugin(const char *name)
{
	return RF_ONE_OF(name, "file-log", "http-log", "tcp-log", "udp-log", "kafka-log", "syslog", "loggly");
}

const struct rf_kong_plugin *rf_kong_plugin_named(const struct rf_kong_request *request, const char *name)
{
	for (size_t i = 0; i < request->plugins->len; i++) {
		const struct rf_kong_plugin *plugin = request->plugins->pdata[i];
		if (g_str_equal(plugin->name, name))
			return plugin;
	}
	return NULL;
}

static bool is_options(const struct rf_kong_request *request, const struct rf_kong_plugin *plugin)
{
	return rf_probe_equals(request->probe, rf_yaml_place(plugin->node),
			       rf_probe_attribute(request->probe, RF_METHOD), "OPTIONS");
}

static bool answers_preflights(const struct rf_kong_plugin *plugin)
{
	return g_str_equal(plugin->name, "cors") && !rf_import_flag(plugin->config, "preflight_continue", false);
}

/* With `anonymous`, a request that fails goes on as that consumer, and the log has it so. */
static bool demands_consumer(const struct rf_kong_plugin *plugin)
{
	return RF_ONE_OF(plugin->name, CONSUMER_PLUGINS) && !*rf_import_text(plugin->config, "anonymous", "");
}

/* A policy can spare the requests that have no consumer only in limits that count by it. */
static bool counts_by_consumer(const struct rf_kong_request *request)
{
	for (size_t i = 0; i < request->plugins->len; i++) {
		const struct rf_kong_plugin *plugin = request->plugins->pdata[i];
		if (plugin->windows && !RF_ONE_OF(rf_kong_identifier(plugin), "consumer", "credential"))
			return false;
	}
	return true;
}

static bool restricts_address(const struct rf_kong_request *request, const struct rf_kong_plugin *plugin)
{
	const char *address = rf_probe_attribute(request->probe, RF_ADDRESS);

	if (rf_probe_is_final(request->probe))
		rf_note_variables(request->kong->config, plugin->config);
	if (rf_find_unknown_variable(plugin->config))
		return false;
	return (plugin->denied && rf_probe_look_up(request->probe, address, plugin->denied)) ||
	       (plugin->allowed && !rf_probe_look_up(request->probe, address, plugin->allowed));
}

static bool answers(const struct rf_kong_request *request, const struct rf_kong_plugin *plugin)
{
	if (answers_preflights(plugin))
		return is_options(request, plugin);
	if (plugin->allowed || plugin->denied)
		return restricts_address(request, plugin);
	if (!demands_consumer(plugin) || !counts_by_consumer(request) ||
	    (!rf_import_flag(plugin->config, "run_on_preflight", true) && is_options(request, plugin)))
		return false;
	return !*rf_probe_attribute(request->probe, RF_USER);
}

bool rf_kong_reaches_limiters(const struct rf_kong_request *request)
{
	for (size_t i = 0; i < request->plugins->len; i++)
		if (answers(request, request->plugins->pdata[i]))
			return false;
	return true;
}

/* The status with which the plugin turns away requests that the policy counts; 0 if it has none. */
static int unmodelled_status(const struct rf_kong_request *request, const struct rf_kong_plugin *plugin)
{
	for (size_t i = 0; i < G_N_ELEMENTS(gatekeepers); i++)
		if (g_str_equal(plugin->name, gatekeepers[i].name))
			return gatekeepers[i].status;
	return demands_consumer(plugin) && !counts_by_consumer(request) ? 401 : 0;
}

static bool is_known(const struct rf_kong_plugin *plugin)
{
	return plugin->windows || RF_ONE_OF(plugin->name, CONSUMER_PLUGINS, "cors", "ip-restriction") ||
	       rf_kong_is_log_plugin(plugin->name) ||
	       g_regex_match_simple(HARMLESS_PLUGINS, plugin->name, G_REGEX_RAW, 0);
}

static void note_plugin(const struct rf_kong_request *request, const struct rf_kong_plugin *plugin)
{
	struct rf_import *import = request->kong->import;
	struct rf_place place = rf_yaml_place(plugin->node);
	int status = unmodelled_status(request, plugin);

	rf_import_note_unknown_keys(import, plugin->node, PLUGIN_KEYS);
	if (answers_preflights(plugin))
		rf_config_note(
			import->config, place,
			"cors answers preflights before the limit: the policy takes every OPTIONS request for one");
	else if (status)
		rf_config_note(import->config, place,
			       "%s turns requests away before the limit, but the policy counts them (leave them out, "
			       "as with --exclude status=%d)",
			       plugin->name, status);
	else if (!is_known(plugin))
		rf_import_note_unknown(import, place, plugin->name);
}

static void note_protocols(rf_config *config, const rf_yaml *entity)
{
	const rf_yaml *list = rf_import_get(entity, "protocols");
	const GPtrArray *protocols = rf_import_texts(config, list);

	if (rf_list_has(protocols, "http") != rf_list_has(protocols, "https"))
		rf_config_note(config, rf_yaml_place(list),
			       "only requests over %s are limited here, but the policy counts all",
			       rf_list_has(protocols, "http") ? "http" : "https");
}

void rf_kong_note_plugins(const struct rf_kong_request *request)
{
	struct rf_kong_setup *kong = request->kong;
	bool is_logged = !kong->has_log;

	for (size_t i = 0; i < request->plugins->len; i++) {
		const struct rf_kong_plugin *plugin = request->plugins->pdata[i];

		note_plugin(request, plugin);
		is_logged |= rf_kong_is_log_plugin(plugin->name);
		if (plugin->windows)
			note_protocols(kong->config, plugin->node);
	}
	if (!request->route)
		return;
	rf_import_note_unknown_keys(kong->import, request->route->node, ROUTE_KEYS);
	note_protocols(kong->config, request->route->node);
	rf_note_variables(kong->config, rf_import_get(request->route->node, "paths"));
	if (!is_logged)
		rf_config_note(
			kong->config, rf_yaml_place(request->route->node),
			"this route's requests are limited, but no logging plugin has them, so a replay lacks them");
}
