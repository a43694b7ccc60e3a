/* Adds a shadow (see shadow.c) to a configuration: it takes the steps that the head of an exported shadow lists. */
#include "gateway/nginx/patcher.h"

#define SERVER_MARK "#> "
#define MIRROR "mirror " RF_NGINX_SHADOW_PATH ";\n"

/* A mirror makes nginx read the whole body before it passes any on. */
static bool streams_bodies(const struct rf_directive *location)
{
	static const char *const buffering[] = { "proxy_request_buffering", "fastcgi_request_buffering",
						 "uwsgi_request_buffering", "scgi_request_buffering" };

	for (size_t i = 0; i < G_N_ELEMENTS(buffering); i++)
		if (g_str_equal(rf_directive_argument(rf_directive_inherited(location, buffering[i]), ""), "off"))
			return true;
	return rf_directive_child(location, "grpc_pass") ||
	       !g_str_equal(rf_directive_argument(rf_directive_inherited(location, "dav_methods"), "off"), "off");
}

static void patch_locations(struct rf_patch *patch, const struct rf_directive *block)
{
	for (size_t i = 0; i < block->children->len; i++) {
		const struct rf_directive *location = block->children->pdata[i];

		if (!rf_directive_is(location, "location"))
			continue;
		const struct rf_directive *own = rf_directive_child(location, "mirror");
		bool mirrors =
			!g_str_equal(rf_directive_argument(rf_directive_inherited(location, "mirror"), "off"), "off");
		if (own && mirrors) {
			rf_nginx_add_after(patch, own, MIRROR);
		} else if (own || (!mirrors && streams_bodies(location))) {
			rf_patch_note(patch, NULL, "the shadow does not see the location at %s, which %s",
				      rf_place_words(patch->config, location->place),
				      own ? "turns mirrors off" : "streams request bodies");
			if (!own)
				rf_nginx_add_at_start(patch, location, "mirror off;\n");
		}
		patch_locations(patch, location);
	}
}

/* A server with a mirror of its own inherits none, so it repeats those of the http block. */
static void patch_server(struct rf_patch *patch, const struct rf_directive *server, const char *lines)
{
	g_autoptr(GPtrArray) mirrors = rf_directives_inherited(server, "mirror");
	g_autoptr(GString) added = g_string_new(lines);

	for (size_t i = 0; i < mirrors->len; i++) {
		const struct rf_directive *mirror = mirrors->pdata[i];
		bool is_off = g_str_equal(rf_directive_argument(mirror, "off"), "off");

		if (mirror->parent == server && is_off) {
			rf_patch_note(patch, NULL, "the shadow does not see the server at %s, which turns mirrors off",
				      rf_place_words(patch->config, server->place));
			return;
		}
		if (mirror->parent != server && !is_off)
			g_string_append_printf(added, "mirror %s;\n", rf_nginx_written_word(patch, mirror, 1));
	}
	rf_nginx_add_at_start(patch, server, added->str);
	patch_locations(patch, server);
}

bool rf_nginx_patch_shadow(struct rf_patch *patch, GError **error)
{
	const struct rf_nginx *nginx = patch->import->parsed;
	g_autoptr(GString) server_lines = g_string_new(NULL);
	g_autoptr(GString) definitions =
		g_string_new("\n# A shadow: it logs what these limits would refuse, and changes no verdict. It sees "
			     "only what the limits\n"
			     "# in force admit, so it cannot vouch for a raise. Take it out with patch -R.\n");

	if (nginx->has_shadow)
		return rf_fail(error, "it has a shadow already, which patch -R takes out");
	if (nginx->servers->len == 0)
		return rf_fail(error, "it has no server to watch");
	if (!rf_nginx_write_shadow(patch->export, error))
		return false;
	g_auto(GStrv) lines = g_strsplit(patch->export->out->str, "\n", -1);
	for (char **line = lines; *line && line[1]; line++) {
		bool is_for_servers = g_str_has_prefix(*line, SERVER_MARK);

		if (is_for_servers)
			g_string_append_printf(server_lines, "%s\n", *line + strlen(SERVER_MARK));
		else if (server_lines->len)
			g_string_append_printf(definitions, "%s\n", *line);
	}
	for (size_t i = 0; i < nginx->servers->len; i++)
		if (!rf_directive_child(nginx->servers->pdata[i], "return"))
			patch_server(patch, nginx->servers->pdata[i], server_lines->str);
	rf_nginx_add_at_end(patch, nginx->http, definitions->str);
	return true;
}
