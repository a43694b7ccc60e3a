/* Reads the settings of Traefik's access log: which requests it has, and which of their fields. */
#include "gateway/traefik/internal.h"

#define HOST_HEADER_ROLE "host_header"

static const rf_yaml *settings_of(const struct rf_traefik_setup *traefik)
{
	return rf_import_get(traefik->static_config, "accessLog");
}

/* A log of which nothing is known is taken to be the kind that ratefit advises. */
static bool is_known(const struct rf_traefik_setup *traefik)
{
	return rf_traefik_is_on(traefik->static_config, "accessLog");
}

static bool is_json(const struct rf_traefik_setup *traefik)
{
	return g_ascii_strcasecmp(rf_import_text(settings_of(traefik), "format", ""), "json") == 0;
}

static bool keeps(const rf_yaml *fields, const char *name, const char *default_mode)
{
	return g_str_equal(rf_import_text(rf_import_get(fields, "names"), name,
					  rf_import_text(fields, "defaultMode", default_mode)),
			   "keep");
}

static bool has_field(const struct rf_traefik_setup *traefik, const char *name)
{
	return !is_known(traefik) ||
	       (is_json(traefik) && keeps(rf_import_get(settings_of(traefik), "fields"), name, "keep"));
}

void rf_traefik_find_logged(struct rf_traefik_setup *traefik)
{
	if (has_field(traefik, "RequestHost") || has_field(traefik, "RequestAddr"))
		g_ptr_array_add(traefik->import->logged, RF_HOST);
	if (has_field(traefik, "entryPointName"))
		g_ptr_array_add(traefik->import->logged, RF_LISTENER);
}

bool rf_traefik_logs_internals(const struct rf_traefik_setup *traefik)
{
	return rf_import_flag(settings_of(traefik), "addInternals", false);
}

void rf_traefik_note_unlogged(const struct rf_traefik_request *request)
{
	const struct rf_traefik_item *router = request->router->item;
	const rf_yaml *own = rf_import_get(rf_import_get(router->node, "observability"), "accessLogs");
	const rf_yaml *setting =
		own ? own : rf_import_get(rf_import_get(request->entry_point->node, "observability"), "accessLogs");
	const char *service =
		rf_import_text(router->node, "service",
			       rf_import_text(rf_yaml_at(rf_import_get(router->node, "services"), 0), "name", ""));

	if (setting && setting->text && g_ascii_strcasecmp(setting->text, "false") == 0)
		rf_config_note(request->traefik->config, rf_yaml_place(setting),
			       "these requests are limited but not logged, so a replay lacks them");
	else if (g_str_has_suffix(service, "@internal") && !rf_traefik_logs_internals(request->traefik))
		rf_config_note(request->traefik->config, rf_yaml_place(router->node),
			       "requests to %s are limited but not logged, so a replay lacks them (set addInternals)",
			       service);
}

/* Traefik logs a header under its canonical name: X-Api-Key. */
static const char *canonical_header(rf_config *config, const char *attribute)
{
	char *name = rf_config_keep(config, g_strdup(attribute + strlen(RF_HEADER)), g_free);

	for (char *at = name; *at; at++)
		if (at == name || at[-1] == '-')
			*at = g_ascii_toupper(*at);
	return name;
}

static void map_header(struct rf_traefik_setup *traefik, struct rf_place place, const struct rf_import_field *field)
{
	const rf_yaml *headers = rf_import_get(rf_import_get(settings_of(traefik), "fields"), "headers");
	const char *name = canonical_header(traefik->config, field->attribute);
	bool is_in_line = is_known(traefik) && !is_json(traefik) && g_str_equal(name, "User-Agent");

	rf_import_map_field(traefik->import, place, field->role,
			    is_in_line ? "http_user_agent" : rf_config_printf(traefik->config, "request_%s", name));
	if (is_known(traefik) && (!keeps(headers, name, "drop") || !(is_json(traefik) || is_in_line)))
		rf_config_note(traefik->config, place,
			       "the limits count by %s, which this log does not record (set format: json, and %s: keep "
			       "under fields.headers.names)",
			       name, name);
}

/* Where a proxy is trusted, the log's ClientHost is the forwarded address, but a limit's default is still the peer. */
static void map_address(struct rf_traefik_setup *traefik, struct rf_place place)
{
	const GPtrArray *proxies = rf_import_texts(traefik->config, traefik->proxies);

	for (size_t i = 0; i < proxies->len; i++)
		rf_import_set_input(traefik->import, rf_yaml_place(traefik->proxies), "trusted_proxies",
				    proxies->pdata[i]);
	if (!traefik->counts_by_peer)
		return;
	if (!traefik->counts_by_forwarded && has_field(traefik, "ClientAddr"))
		rf_import_map_field(traefik->import, place, RF_ADDRESS, "ClientAddr");
	else
		rf_config_note(traefik->config, place,
			       "a middleware with no ipStrategy goes by the proxy's address, but the policy by the "
			       "forwarded one");
}

/* Traefik counts by the Host header as it came, but ratefit's host has no port and no capitals. */
static void map_host_header(struct rf_traefik_setup *traefik, struct rf_place place)
{
	struct rf_import *import = traefik->import;
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(import->policy);

	for (size_t i = 0; i < limits->len; i++) {
		rf_limit *limit = limits->pdata[i];
		const struct rf_applied_limit *applied = g_hash_table_lookup(import->applied, limit);

		if (!rf_limit_is_per(limit, RF_HOST))
			continue;
		if (!is_known(traefik) || !has_field(traefik, "RequestAddr")) {
			rf_config_note(traefik->config, applied->place,
				       "Traefik counts each spelling and port of a host apart, but the policy together "
				       "(name the static file, if its log is JSON)");
			continue;
		}
		g_free(limit->per[0]);
		limit->per[0] = g_strdup(HOST_HEADER_ROLE);
		rf_import_map_field(import, place, HOST_HEADER_ROLE, "RequestAddr");
	}
}

static void note_filters(struct rf_traefik_setup *traefik)
{
	const rf_yaml *filters = rf_import_get(settings_of(traefik), "filters");

	if (rf_import_texts(traefik->config, rf_import_get(filters, "statusCodes"))->len ||
	    rf_import_flag(filters, "retryAttempts", false) ||
	    !RF_ONE_OF(rf_import_text(filters, "minDuration", "0"), "0", "0s"))
		rf_config_note(traefik->config, rf_yaml_place(filters),
			       "the limits count requests that these filters keep out of the log, so a replay refuses "
			       "too few");
}

void rf_traefik_describe_log(struct rf_traefik_setup *traefik)
{
	struct rf_import *import = traefik->import;
	const rf_yaml *log = settings_of(traefik);
	struct rf_place place = log ? rf_yaml_place(log) : (struct rf_place){ import->request->paths[0] };

	for (size_t i = 0; i < import->fields->len; i++) {
		const struct rf_import_field *field = &g_array_index(import->fields, struct rf_import_field, i);

		if (g_str_has_prefix(field->attribute, RF_HEADER))
			map_header(traefik, place, field);
		else if (g_str_equal(field->attribute, RF_LISTENER))
			rf_import_map_field(import, place, field->role, "entryPointName");
	}
	map_address(traefik, place);
	map_host_header(traefik, place);
	note_filters(traefik);
	if (rf_import_get(traefik->static_config, "entryPoints") && !is_known(traefik))
		rf_config_remark(traefik->config, place,
				 "Traefik writes no access log (set accessLog, with format: json)");
}
