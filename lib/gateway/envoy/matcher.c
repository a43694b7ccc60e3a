/* Turns Envoy's string matchers into questions about a probe, and notes where the query makes the answers differ. */
#include "gateway/envoy/matcher.h"

#include "gateway/envoy/path_regex.h"

const char *rf_envoy_attribute(rf_config *config, const char *header)
{
	if (RF_ONE_OF(header, ":path", ":method"))
		return header + 1;
	return g_str_equal(header, ":authority") || g_ascii_strcasecmp(header, "host") == 0
		       ? RF_HOST
		       : rf_header_attribute(config, header);
}

const char *rf_envoy_match_regex(rf_config *config, enum rf_envoy_match kind, const char *text, bool caseless)
{
	if (kind == RF_ENVOY_REGEX)
		return rf_envoy_whole_regex(config, text);
	return rf_config_printf(config, "%s%s%s%s", caseless ? "(?i)" : "", kind <= RF_ENVOY_PREFIX ? "^" : "",
				rf_regex_quote(config, text),
				kind == RF_ENVOY_EXACT || kind == RF_ENVOY_SUFFIX ? "$" : "");
}

static const GPtrArray *hosts_of(rf_config *config, const char *regex)
{
	g_autoptr(GString) names = g_string_new(regex + (g_str_has_prefix(regex, "(?i)") ? strlen("(?i)") : 0));

	g_string_replace(names, RF_ENVOY_ANY_PORT, "", 0);
	if (*names->str != '^')
		g_string_prepend(names, "^.*");
	if (!g_str_has_suffix(names->str, "$"))
		g_string_append(names, ".*$");
	g_string_replace(names, ".*", "\\*", 0);
	return rf_regex_literals(config, names->str);
}

static bool query_matters(rf_config *config, enum rf_envoy_match kind, const char *text)
{
	if (kind == RF_ENVOY_REGEX)
		return rf_envoy_query_matters(config, text);
	return kind != RF_ENVOY_PREFIX || strchr(text, '?');
}

struct rf_envoy_matcher *rf_envoy_matcher_new(struct rf_import *import, struct rf_place place, const char *header,
					      enum rf_envoy_match kind, const char *text, bool caseless)
{
	rf_config *config = import->config;
	struct rf_envoy_matcher *matcher = rf_config_new0(config, struct rf_envoy_matcher);

	*matcher =
		(struct rf_envoy_matcher){ import, place, rf_envoy_attribute(config, header), rf_config_list(config) };
	bool is_path = g_str_equal(matcher->attribute, RF_PATH);
	/* Alternatives that are plain paths make better routes than one regex. */
	const GPtrArray *alternatives = is_path && kind == RF_ENVOY_REGEX ? rf_envoy_alternatives(config, text) : NULL;
	for (size_t i = 0; i < (alternatives ? alternatives->len : 1); i++) {
		const char *part = alternatives ? alternatives->pdata[i] : text;

		g_ptr_array_add(matcher->regexes, (void *)rf_envoy_match_regex(config, kind, part, caseless));
		matcher->query_matters |= is_path && query_matters(config, kind, part);
	}
	matcher->hosts = g_str_equal(matcher->attribute, RF_HOST) ? hosts_of(config, matcher->regexes->pdata[0]) : NULL;
	return matcher;
}

bool rf_envoy_has(rf_probe *probe, struct rf_place place, const char *attribute)
{
	return !rf_attribute_is_identity(attribute) || *rf_probe_attribute_at(probe, place, attribute);
}

static bool host_matches(const struct rf_envoy_matcher *matcher, rf_probe *probe)
{
	if (!matcher->hosts)
		return rf_probe_cannot_tell(probe, matcher->place, "the host against this pattern");
	for (size_t i = 0; i < matcher->hosts->len; i++)
		if (rf_envoy_domain_rank(matcher->hosts->pdata[i], matcher->import->site->host))
			return true;
	return false;
}

bool rf_envoy_matches(const struct rf_envoy_matcher *matcher, rf_probe *probe)
{
	if (g_str_equal(matcher->attribute, RF_HOST))
		return host_matches(matcher, probe);
	if (matcher->query_matters && rf_probe_is_final(probe))
		rf_config_note(matcher->import->config, matcher->place,
			       "Envoy tests the path with its query here, and the policy without: a request that has a "
			       "query may meet other limits than in a replay");
	const char *value = rf_probe_attribute_at(probe, matcher->place, matcher->attribute);
	for (size_t i = 0; i < matcher->regexes->len; i++)
		if (rf_probe_matches(probe, matcher->place, value, matcher->regexes->pdata[i]))
			return true;
	return false;
}

const char *rf_envoy_header_value(struct rf_import *import, struct rf_place place, const char *header, rf_probe *probe)
{
	const char *attribute = rf_envoy_attribute(import->config, header);

	if (g_str_equal(attribute, RF_PATH) && rf_probe_is_final(probe))
		rf_config_note(
			import->config, place,
			":path holds the query too, so in Envoy /a?q=1 escapes a limit on /a, and has a counter of "
			"its own; the policy ignores queries, and so refuses more");
	return g_str_equal(attribute, RF_HOST) ? rf_probe_host(probe) : rf_probe_attribute_at(probe, place, attribute);
}

int rf_envoy_domain_rank(const char *domain, const char *host)
{
	enum { ANY = 1, PREFIX = 1 << 10, SUFFIX = 2 << 10, WHOLE = 3 << 10 };

	/* Most domains are whole names that differ at once. */
	if (*domain && !strchr(domain, '*') && g_ascii_strncasecmp(domain, host, strlen(host)) != 0)
		return 0;
	g_autofree char *name = g_ascii_strdown(domain, -1);
	char *port = strrchr(name, ':');

	if (port && !strchr(port, ']'))
		*port = '\0';
	if (RF_ONE_OF(name, "", "*"))
		return ANY;
	if (!rf_host_matches(name, host))
		return 0;
	return (!strchr(name, '*') ? WHOLE : *name == '*' ? SUFFIX : PREFIX) + (int)MIN(strlen(name), PREFIX - 1);
}
