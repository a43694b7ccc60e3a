/* Works out what a rewritten URI is, and which tests it passes. */
#include "gateway/nginx/uri.h"

bool rf_nginx_uri_is_asked(const struct rf_nginx_uri *uri)
{
	return uri->middle == RF_URI_REST && g_str_equal(uri->head, uri->removed) && !*uri->index;
}

/* The path is a folder's, and the index file's name follows it. */
static bool index_passes(rf_config *config, rf_probe *probe, struct rf_place place, const char *index,
			 const struct rf_path_test *test)
{
	const char *slash = strrchr(test->literal_prefix, '/');
	const char *folder =
		slash ? rf_config_printf(config, "%.*s", (int)(slash + 1 - test->literal_prefix), test->literal_prefix)
		      : "/";
	bool directly_in = rf_path_passes(rf_config_printf(config, "%s%s", folder, index), test);
	bool deeper = rf_path_passes(rf_config_printf(config, "%sfolder/%s", folder, index), test);

	if (directly_in != deeper && rf_probe_path(probe, place, RF_PATH_EXACT, folder))
		return directly_in;
	if (test->kind == RF_PATH_PREFIX)
		return rf_probe_path(probe, place, RF_PATH_PREFIX, test->text);
	return deeper && rf_probe_path(probe, place, RF_PATH_PREFIX, folder);
}

bool rf_nginx_uri_passes(rf_config *config, rf_probe *probe, struct rf_place place, const struct rf_nginx_uri *uri,
			 const struct rf_path_test *test)
{
	const char *prefix = test->literal_prefix, *head = uri->head;

	if (uri->middle == RF_URI_NOTHING)
		return rf_path_passes(rf_config_printf(config, "%s%s", head, uri->index), test);
	if (uri->middle == RF_URI_REST && g_str_equal(head, uri->removed))
		return *uri->index ? index_passes(config, probe, place, uri->index, test)
				   : rf_probe_path(probe, place, test->kind, test->text);
	if (test->kind == RF_PATH_PREFIX && g_str_has_prefix(head, prefix))
		return true;
	if (!g_str_has_prefix(prefix, head) && (test->kind == RF_PATH_EXACT || !g_str_has_prefix(head, prefix)))
		return false;
	if (*uri->index && rf_path_tests_extension(test))
		return rf_path_passes(uri->index, test);
	if (test->kind == RF_PATH_REGEX && rf_path_passes(head, test) &&
	    rf_path_passes(rf_config_printf(config, "%sx/x", head), test))
		return true;
	if (uri->middle == RF_URI_UNKNOWN || *uri->index)
		return rf_probe_cannot_tell(probe, uri->place, "the URI that this makes against every location");
	if (test->kind != RF_PATH_REGEX)
		return rf_probe_path(probe, place, test->kind,
				     rf_config_printf(config, "%s%s", uri->removed, test->text + strlen(head)));
	const char *start = rf_config_printf(config, "^%s", rf_regex_quote(config, head));
	if (*head && g_str_has_prefix(prefix, head) && g_str_has_prefix(test->text, start))
		return rf_probe_path(probe, place, RF_PATH_REGEX,
				     rf_config_printf(config, "^%s%s", rf_regex_quote(config, uri->removed),
						      test->text + strlen(start)));
	return rf_path_tests_extension(test)
		       ? rf_probe_path(probe, place, RF_PATH_REGEX, test->text)
		       : rf_probe_cannot_tell(probe, uri->place, "the URI that this makes against every location");
}

/* If the regex's one group takes all that follows some text at the start of the URI, returns that text. */
static const char *text_before_group(rf_config *config, const char *regex)
{
	const char *group = regex ? strchr(regex, '(') : NULL;

	if (!group || !g_regex_match_simple("^\\(/?\\.[*+]\\)\\$?$", group, G_REGEX_RAW, 0))
		return NULL;
	if (group == regex)
		return "";
	const GPtrArray *literals =
		rf_regex_literals(config, rf_config_printf(config, "%.*s$", (int)(group - regex), regex));
	return literals ? literals->pdata[0] : NULL;
}

struct rf_nginx_uri rf_nginx_uri_moved(rf_config *config, struct rf_place place, const struct rf_nginx_uri *uri,
				       const char *target, const char *matched)
{
	const char *path = rf_config_printf(config, "%.*s", (int)strcspn(target, "?"), target);
	const char *variable = path + strcspn(path, "$");
	const char *head = rf_config_printf(config, "%.*s", (int)(variable - path), path);
	const char *cut = g_str_equal(variable, "$1")	  ? text_before_group(config, matched)
			  : g_str_equal(variable, "$uri") ? ""
							  : NULL;

	if (!*variable || g_str_has_prefix(variable, "$is_args"))
		return (struct rf_nginx_uri){ RF_URI_NOTHING, head, "", "", place };
	if (cut && g_str_has_prefix(uri->head, cut))
		return (struct rf_nginx_uri){ uri->middle,
					      rf_config_printf(config, "%s%s", head, uri->head + strlen(cut)),
					      uri->removed, uri->index, place };
	if (cut && uri->middle == RF_URI_REST && g_str_has_prefix(cut, uri->head))
		return (struct rf_nginx_uri){ RF_URI_REST, head,
					      rf_config_printf(config, "%s%s", uri->removed, cut + strlen(uri->head)),
					      uri->index, place };
	return (struct rf_nginx_uri){ RF_URI_UNKNOWN, head, "", "", place };
}
