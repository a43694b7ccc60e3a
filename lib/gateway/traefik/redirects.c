/* Works out whether one of Traefik's redirecting middlewares answers a probe. */
#include "gateway/traefik/internal.h"

#define SAMPLE_LABEL "other-name" /* stands for the part of a host that a site leaves open */
#define ANY_HOST_REGEX "://\\(?(\\[\\^\\\\?/\\]|\\.)[*+]\\??\\)?$"

static const char *scheme_of(const struct rf_traefik_request *request)
{
	return request->entry_point->gets_tls ? "https" : "http";
}

bool rf_traefik_redirects_scheme(struct rf_traefik_request *request, const struct rf_traefik_step *step,
				 const char *scheme)
{
	const struct rf_traefik_entry_point *entry_point = request->entry_point;
	bool is_guess = !*entry_point->name || (!entry_point->gets_tls && rf_import_get(entry_point->node, "address") &&
						rf_traefik_may_trust_proxy(entry_point));

	if (is_guess)
		rf_traefik_doubt(
			request, step->settings,
			"%s redirects requests that do not use %s before the limit: the policy assumes that all do",
			step->name, scheme);
	return !is_guess && !g_str_equal(scheme, scheme_of(request));
}

/* The length of what comes before the path in a regex for a whole URL; all of it if no slash is outside brackets. */
static int origin_bytes(const char *regex)
{
	g_autoptr(GRegex) host =
		g_regex_new("^(?:(?:[^/]*?:\\\\?/\\\\?/)?+((?:\\\\[^/]|\\[(?:\\\\.|[^]])*]|[^/()[\\\\]|"
			    "\\((?1)\\))*+))(?=\\\\?/)",
			    G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	int end = (int)strlen(regex);

	if (g_regex_match(host, regex, 0, &match))
		g_match_info_fetch_pos(match, 0, NULL, &end);
	return end;
}

/* Traefik passes on a request that it would redirect to the same URL. */
static bool changes_url(const GRegex *regex, const char *url, const char *replacement)
{
	g_autoptr(GRegex) reference = g_regex_new("\\$\\{?(\\w+)\\}?", G_REGEX_RAW, 0, NULL);
	g_autofree char *ours = g_regex_replace(reference, replacement, -1, 0, "\\\\g<\\1>", 0, NULL);
	g_autofree char *target = g_regex_replace(regex, url, -1, 0, ours, 0, NULL);

	return g_strcmp0(target, url) != 0;
}

static bool cannot_tell(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	rf_traefik_doubt(request, step->settings,
			 "%s may redirect requests before the limit, but a policy cannot say which: it counts them",
			 step->name);
	return false;
}

static bool redirects_path(struct rf_traefik_request *request, const struct rf_traefik_step *step, const char *head,
			   const char *path)
{
	bool spans_slashes = !*head || strstr(head, ".*") || strstr(head, ".+");

	if (request->rewrite)
		return cannot_tell(request, step);
	if (strstr(path, "\\?") ||
	    (g_str_has_suffix(path, "$") && !g_regex_match_simple("\\.[*+]\\)?\\$$", path, G_REGEX_RAW, 0)))
		rf_traefik_doubt(request, step->settings,
				 "%s tests the query too: the policy takes requests to have none", step->name);
	return rf_probe_path(request->probe, rf_yaml_place(step->settings), RF_PATH_REGEX,
			     rf_config_printf(request->traefik->config, "%s%s", spans_slashes ? "" : "^", path));
}

/* The regex is split where the path starts. The site decides the first part, and the probe's path the second. */
bool rf_traefik_redirects_url(struct rf_traefik_request *request, const struct rf_traefik_step *step)
{
	rf_config *config = request->traefik->config;
	const char *text = rf_import_text(step->settings, "regex", "");
	const char *head = rf_config_printf(config, "%.*s", origin_bytes(text), text), *path = text + strlen(head);
	const char *site_host = request->traefik->import->site->host;
	g_autoptr(GRegex) regex = g_regex_new(text, G_REGEX_RAW, 0, NULL);
	g_autoptr(GString) origin = g_string_new(NULL);

	if (!regex || rf_regex_has_alternation(text) ||
	    rf_find_unknown_variable(rf_import_get(step->settings, "regex")))
		return cannot_tell(request, step);
	g_string_printf(origin, "%s://%s", scheme_of(request), *site_host ? site_host : "*");
	if (g_string_replace(origin, "*", SAMPLE_LABEL, 0) && *head &&
	    !g_regex_match_simple(ANY_HOST_REGEX, head, G_REGEX_RAW, 0))
		cannot_tell(request, step);
	const char *root = rf_config_printf(config, "%s/", origin->str);
	bool takes_root = g_regex_match(regex, root, 0, NULL);
	if (takes_root && !changes_url(regex, root, rf_import_text(step->settings, "replacement", "")))
		return false;
	if (*path)
		return g_regex_match_simple(rf_config_printf(config, "%s$", head), origin->str, G_REGEX_RAW, 0) &&
		       redirects_path(request, step, head, path);
	/* With no slash to split at, it is known only if it takes every path, or none. */
	g_autoptr(GMatchInfo) match = NULL;
	if (takes_root ? g_regex_match(regex, rf_config_printf(config, "%s" SAMPLE_LABEL "/.?", root), 0, NULL)
		       : *text == '^' && !g_regex_match(regex, root, G_REGEX_MATCH_PARTIAL, &match) &&
				 !g_match_info_is_partial_match(match))
		return takes_root;
	return cannot_tell(request, step);
}
