/*
 * Works out which attribute of a request a log's field records. The field's name may tell (`http_x_api_key`), or the
 * log's format may show it to be an nginx variable. Otherwise only the user knows.
 */
#include "gateway/export/internal.h"

bool rf_name_matches(const char *regex, const char *text)
{
	return g_regex_match_simple(regex, text, G_REGEX_RAW, 0);
}

static bool is_logged_variable(const struct rf_export *export, const char *name)
{
	const char *format = rf_log_settings_get(export->input, "log_format")[0];

	return format && rf_name_matches("\\A\\w+\\z", name) &&
	       rf_name_matches(rf_config_printf(export->config, "\\$\\{?%s\\b", name), format);
}

/* The attribute that one field of the log records; NULL if the field's name does not tell. */
static const char *attribute_of_name(const struct rf_export *export, const char *field)
{
	const char *name = field + (*field == '$'), *own = export->gateway->exporter->own_key_fields;
	g_autoptr(GRegex) in_header = g_regex_new(
		"^(?:http_|request_(?=[A-Z])|(?i:(?:req(?:uest)?\\.?)?headers\\.))(.+)", G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	if (own && rf_name_matches(own, name))
		return RF_USER;
	if (rf_name_matches(
		    "(?i)^((binary_)?remote_?(addr(ess)?|ip)|client_?(ip|addr(ess)?|host)|ip|address|source_?ip)$",
		    name))
		return RF_ADDRESS;
	if (RF_ONE_OF(name, "remote_user", "ClientUsername", "cs-username"))
		return own ? NULL : RF_USER;
	if (g_regex_match(in_header, name, 0, &match)) {
		g_autofree char *header = g_match_info_fetch(match, 1);
		return rf_header_attribute(export->config,
					   g_str_has_prefix(name, "http_") ? g_strdelimit(header, "_", '-') : header);
	}
	if (*field == '$' || rf_name_matches("^(arg|cookie)_", name) || is_logged_variable(export, name))
		return rf_config_printf(export->config, "$%s", name);
	if (!rf_name_matches("(?i)^(x[_-]|authorization$)", name))
		return NULL;
	g_autofree char *header = g_strdelimit(g_strdup(name), "_", '-');
	return rf_header_attribute(export->config, header);
}

const char *rf_attribute_of_field(const struct rf_export *export, const char *field)
{
	g_auto(GStrv) names = g_strsplit(field, "|", -1);
	const char *first = NULL;

	for (char **name = names; *name; name++) {
		if (!*g_strstrip(*name))
			continue;
		const char *attribute = strchr(*name, '+') ? NULL : attribute_of_name(export, *name);
		if (!attribute || (first && !RF_ONE_OF(attribute, first, RF_ADDRESS)))
			return NULL;
		first = first ? first : attribute;
	}
	return first ? first : RF_ADDRESS;
}
