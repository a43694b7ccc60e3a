/* Reads a regex for hosts from left to right, and makes a wildcard of each part that is not plain text. */
#include "gateway/traefik/hosts.h"

#include "gateway/config/paths.h"

#define MOST_HOSTS 64 /* that one regex is spelled out as */

/* One part: a group, a class, an escape or a character, and then how often it repeats. */
#define ATOM "\\\\.|\\[(?:\\\\.|[^]])*]"
#define PART "((\\((?:" ATOM "|[^()]|(?2))*+\\))|" ATOM "|.)((?:[*+?]|\\{[\\d,]+\\})?)\\??"
#define PLAIN "(?:[\\w-]|\\\\?\\.|\\\\-)*"

/* The texts that a part can be; NULL if they cannot be listed. A dot that does not repeat is meant as a dot. */
static GStrv texts_of(const char *part, const char *repeat)
{
	if (!RF_ONE_OF(repeat, "", "?") ||
	    !g_regex_match_simple("^(?:" PLAIN "|\\((?:\\?:)?" PLAIN "(?:\\|" PLAIN ")*\\))$", part, G_REGEX_RAW, 0))
		return NULL;
	g_autoptr(GRegex) syntax = g_regex_new("\\?:|[()\\\\]", G_REGEX_RAW, 0, NULL);
	g_autofree char *listed = g_regex_replace_literal(syntax, part, -1, 0, "", 0, NULL);
	g_autofree char *all = g_strconcat(listed, *repeat || !*listed ? "|" : "", NULL);
	return g_strsplit(all, "|", -1);
}

static GPtrArray *with_endings(rf_config *config, const GPtrArray *hosts, const char *const *endings)
{
	GPtrArray *longer = rf_config_list(config);

	for (size_t i = 0; i < hosts->len; i++) {
		const char *host = hosts->pdata[i];
		for (const char *const *ending = endings; *ending; ending++)
			g_ptr_array_add(longer, (void *)rf_config_printf(
							config, "%s%s", host,
							**ending == '*' && g_str_has_suffix(host, "*") ? "" : *ending));
	}
	return longer;
}

GPtrArray *rf_traefik_regex_hosts(rf_config *config, const char *regex, bool *is_exact)
{
	static const char *const anything[] = { "*", NULL };
	const char *body = regex + (g_str_has_prefix(regex, "(?i)") ? strlen("(?i)") : 0);
	bool has_start = *body == '^', has_end = g_str_has_suffix(body, "$"),
	     is_whole = !rf_regex_has_alternation(body);
	g_autofree char *inner = g_strndup(body + has_start, strlen(body) - has_start - has_end);
	g_autoptr(GRegex) parts = g_regex_new(PART, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	GPtrArray *hosts = rf_config_list(config);

	g_ptr_array_add(hosts, has_start && is_whole ? "" : "*");
	*is_exact &= is_whole;
	for (g_regex_match(parts, is_whole ? inner : "", 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_autofree char *whole = g_match_info_fetch(match, 0), *part = g_match_info_fetch(match, 1),
				*repeat = g_match_info_fetch(match, 3);
		g_auto(GStrv) texts = texts_of(part, repeat);
		bool is_listed = texts && hosts->len * g_strv_length(texts) <= MOST_HOSTS;

		*is_exact &= is_listed || g_regex_match_simple("^(\\((\\?:)?)?\\.[*+]\\)?$", whole, G_REGEX_RAW, 0);
		hosts = with_endings(config, hosts, is_listed ? (const char *const *)texts : anything);
	}
	return has_end ? hosts : with_endings(config, hosts, anything);
}

const char *rf_traefik_open_host(rf_config *config, const char *text)
{
	g_autoptr(GRegex) variables = g_regex_new("(?:\\$\\{\\w*\\}|\\{\\{.*?\\}\\})+", G_REGEX_RAW, 0, NULL);

	return rf_config_keep(config, g_regex_replace_literal(variables, text, -1, 0, "*", 0, NULL), g_free);
}
