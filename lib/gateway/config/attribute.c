/* Converts between attributes, which name the parts of a request, and the ways in which users and nginx spell them. */
#include "gateway/config/attribute.h"

const char *rf_header_attribute(rf_config *config, const char *header)
{
	g_autofree char *name = g_ascii_strdown(header, -1);

	return rf_config_concat(config, RF_HEADER, name, "");
}

const char *rf_parse_attribute(rf_config *config, const char *key)
{
	const char *name = key + (*key == '$');

	if (RF_ONE_OF(name, RF_ADDRESS, "remote_addr", "binary_remote_addr", "src"))
		return RF_ADDRESS;
	if (RF_ONE_OF(name, RF_USER, "remote_user", "consumer"))
		return RF_USER;
	if (!g_str_has_prefix(name, "http_"))
		return *key == '$' || strchr(key, '(') ? rf_config_printf(config, "%s", key)
						       : rf_header_attribute(config, key);
	g_autofree char *header = g_strdelimit(g_strdup(name + strlen("http_")), "_", '-');
	return rf_header_attribute(config, header);
}

const char *rf_attribute_words(rf_config *config, const char *attribute)
{
	if (g_str_has_prefix(attribute, RF_HEADER))
		return rf_config_printf(config, "the header %s", attribute + strlen(RF_HEADER));
	return rf_attribute_is_identity(attribute) && !g_str_equal(attribute, RF_USER)
		       ? attribute
		       : rf_config_printf(config, "the %s", attribute);
}

bool rf_attribute_is_identity(const char *attribute)
{
	return !RF_ONE_OF(attribute, RF_ADDRESS, RF_METHOD, RF_PATH, RF_HOST, RF_LISTENER);
}

const char *rf_nginx_variable_name(rf_config *config, const char *attribute)
{
	if (g_str_equal(attribute, RF_USER))
		return "remote_user";
	if (g_str_equal(attribute, RF_ADDRESS))
		return "remote_addr";
	if (g_str_equal(attribute, RF_LISTENER))
		return "server_port";
	if (!g_str_has_prefix(attribute, RF_HEADER))
		return attribute + (*attribute == '$');
	g_autofree char *header = g_strdelimit(g_strdup(attribute + strlen(RF_HEADER)), "-", '_');
	return rf_config_printf(config, "http_%s", header);
}

bool rf_host_matches(const char *pattern, const char *host)
{
	return strchr(pattern, '*') ? g_pattern_match_simple(pattern, host) : g_str_equal(pattern, host);
}

int rf_compare_hosts(const char *one, const char *other)
{
	int one_rank = !strchr(one, '*') ? 0 : *one == '*' ? 1 : 2;
	int other_rank = !strchr(other, '*') ? 0 : *other == '*' ? 1 : 2;

	return one_rank != other_rank ? one_rank - other_rank : one_rank ? (int)strlen(other) - (int)strlen(one) : 0;
}
