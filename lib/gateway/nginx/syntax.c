/* Spells texts and numbers for nginx's configuration. */
#include "gateway/nginx/syntax.h"

#include "gateway/config/paths.h"

#include <inttypes.h>

const char *rf_nginx_quote(rf_config *config, const char *text)
{
	g_autoptr(GString) quoted = g_string_new(text);
	static const char *const escapes[][2] = {
		{ "\\", "\\\\" }, { "\"", "\\\"" }, { "\n", "\\n" }, { "\r", "\\r" }, { "\t", "\\t" }
	};

	for (size_t i = 0; i < G_N_ELEMENTS(escapes); i++)
		g_string_replace(quoted, escapes[i][0], escapes[i][1], 0);
	return rf_config_printf(config, "\"%s\"", quoted->str);
}

const char *rf_nginx_regex_key(rf_config *config, const char *key)
{
	return rf_nginx_quote(config, rf_config_printf(config, "~^%s$", rf_regex_quote(config, key)));
}

/* A backslash keeps a map's key from being read as a regex or a parameter. Only a regex can spell any byte. */
const char *rf_nginx_map_key(rf_config *config, const char *key)
{
	bool special = *key == '~' || *key == '\\' || RF_ONE_OF(key, "default", "include", "hostnames", "volatile");
	g_autofree char *spaced = g_strdelimit(g_strdup(key), "\n\r\t", ' ');

	if (!rf_is_printable(spaced))
		return rf_nginx_regex_key(config, key);
	return rf_nginx_quote(config, special ? rf_config_printf(config, "\\%s", key) : key);
}

const char *rf_nginx_rate(rf_config *config, struct rf_rate rate)
{
	return rf_config_printf(config, "%" PRId64 "r/%c", rate.count, rate.period_us == RF_SECOND_US ? 's' : 'm');
}

const char *rf_nginx_options(rf_config *config, const struct rf_rule *rule)
{
	const char *burst = rule->burst ? rf_config_printf(config, " burst=%" PRId64, rule->burst) : "";

	if (rule->delay == RF_NODELAY)
		return rf_config_printf(config, "%s nodelay", burst);
	return rule->delay ? rf_config_printf(config, "%s delay=%" PRId64, burst, rule->delay) : burst;
}
