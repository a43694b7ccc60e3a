/* Parses HAProxy's configuration, whose sections hold lines of words, into a tree of directives. */
#include "gateway/haproxy/internal.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

/* Expands `$NAME`, `${NAME}` or `${NAME-default}`. An unset variable stays as written, so that the user notices it. */
static const char *scan_variable(const struct rf_import *import, const char *at, GString *word)
{
	bool braced = at[1] == '{';
	const char *start = at + 1 + braced, *end = start + strspn(start, NAME_CHARACTERS);
	const char *closer = braced ? strchr(end, '}') : NULL, *next = closer ? closer + 1 : end;
	g_autofree char *name = g_strndup(start, (size_t)(end - start));
	const char *value = rf_import_getenv(import, name);

	if (value)
		g_string_append(word, value);
	else if (closer && *end == '-')
		g_string_append_len(word, end + 1, closer - end - 1);
	else
		g_string_append_len(word, at, next - at);
	return next;
}

static const char *scan_escape(const char *at, GString *word)
{
	static const char escapes[] = " #\\'\"$rnt", meanings[] = " #\\'\"$\r\n\t";
	const char *known = at[1] ? strchr(escapes, at[1]) : NULL;

	if (at[1] == 'x' && g_ascii_isxdigit(at[2]) && g_ascii_isxdigit(at[3])) {
		g_string_append_c(word, (char)(g_ascii_xdigit_value(at[2]) * 16 + g_ascii_xdigit_value(at[3])));
		return at + 4;
	}
	g_string_append_c(word, known ? meanings[known - escapes] : '\\');
	return at + (known ? 2 : 1);
}

/* Returns what follows the word, or NULL if a quote is left open. */
static const char *scan_word(const struct rf_import *import, const char *at, GString *word)
{
	char quote = '\0';

	while (*at && (quote || (!g_ascii_isspace(*at) && *at != '#'))) {
		if (quote ? *at == quote : *at == '"' || *at == '\'')
			quote = (char)(quote ^ *at++);
		else if (*at == '\\' && quote != '\'')
			at = scan_escape(at, word);
		else if (*at == '$' && quote == '"')
			at = scan_variable(import, at, word);
		else
			g_string_append_c(word, *at++);
	}
	return quote ? NULL : at;
}

static bool opens_section(const struct rf_directive *line)
{
	return RF_ONE_OF(line->words[0], "global", "defaults", "frontend", "backend", "listen", "peers", "userlist",
			 "resolvers", "mailers", "cache", "program", "ring", "http-errors", "log-forward", "fcgi-app",
			 "crt-store", "traces", "acme", "log-profile");
}

static bool add_line(struct rf_import *import, struct rf_directive *root, const char *text, struct rf_place place,
		     GError **error)
{
	GPtrArray *words = rf_config_list(import->config);

	for (text += strspn(text, " \t\r\v\f"); *text && *text != '#'; text += strspn(text, " \t\r\v\f")) {
		g_autoptr(GString) word = g_string_new(NULL);
		text = scan_word(import, text, word);
		if (!text)
			return rf_fail_in(error, place, "a quote is never closed (check the file with haproxy -c)");
		g_ptr_array_add(words, (void *)rf_config_printf(import->config, "%s", word->str));
	}
	if (words->len == 0)
		return true;
	struct rf_directive *line = rf_directive_new(import->config, place, words);
	if (rf_directive_is(line, ".if"))
		rf_config_note(import->config, place, ".if is not evaluated: every branch is read");
	if (opens_section(line)) {
		line->children = rf_config_list(import->config);
		rf_directive_adopt(root, line);
	} else if (root->children->len) {
		rf_directive_adopt(root->children->pdata[root->children->len - 1], line);
	} else if (*line->words[0] != '.') {
		return rf_fail_in(error, place, "`%s` stands outside any section (is it an HAProxy configuration?)",
				  line->words[0]);
	}
	return true;
}

static GStrv split_lines(const char *text, const char *path, GError **error)
{
	g_auto(GStrv) lines = text ? g_strsplit(text, "\n", RF_MOST_DIRECTIVES + 1) : NULL;

	if (lines && g_strv_length(lines) > RF_MOST_DIRECTIVES) {
		rf_fail_at(error, path, 0, "it has over a million lines");
		return NULL;
	}
	return g_steal_pointer(&lines);
}

static bool parse_file(struct rf_import *import, struct rf_directive *root, const char *name, GError **error)
{
	const char *path = rf_config_printf(import->config, "%s", name);
	g_auto(GStrv) lines = split_lines(rf_config_read(import->config, path, error), path, error);

	for (int64_t i = 0; lines && lines[i]; i++)
		if (!add_line(import, root, lines[i], (struct rf_place){ path, i + 1 }, error))
			return false;
	return lines != NULL;
}

const struct rf_directive *rf_haproxy_parse(struct rf_import *import, GError **error)
{
	struct rf_directive *root = rf_directive_root(import->config, import->request->paths[0]);

	for (const char *const *path = import->request->paths; *path; path++) {
		const GPtrArray *files = rf_config_folder(import->config, *path, "\\.cfg$");
		for (size_t i = 0; i < files->len; i++)
			if (!parse_file(import, root, files->pdata[i], error))
				return NULL;
	}
	return root;
}

const struct rf_directive *rf_haproxy_defaults(const struct rf_directive *section)
{
	const char *named = rf_directive_after(section, "from");
	const struct rf_directive *found = NULL;

	for (size_t i = 0; section->parent->children->pdata[i] != section; i++) {
		const struct rf_directive *earlier = section->parent->children->pdata[i];
		if (rf_directive_is(earlier, "defaults") && (!named || g_strcmp0(earlier->words[1], named) == 0))
			found = earlier;
	}
	return named || !rf_directive_is(section, "defaults") ? found : NULL;
}

const struct rf_directive *rf_haproxy_setting(const struct rf_directive *section, const char *name)
{
	while (section && !rf_directive_child(section, name))
		section = rf_haproxy_defaults(section);
	return section ? rf_directive_child(section, name) : NULL;
}

GPtrArray *rf_haproxy_read_lines(rf_config *config, const char *name, struct rf_place from, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(from.file);
	const char *path = rf_config_resolve(config, folder, name, "/haproxy/");
	g_auto(GStrv) lines = split_lines(rf_config_include(config, path, from, error), path, error);
	GPtrArray *entries = rf_config_list(config);

	for (char **line = lines; line && *line; line++)
		if (*g_strstrip(*line) && **line != '#')
			g_ptr_array_add(entries, (void *)rf_config_printf(config, "%s", *line));
	return lines ? entries : NULL;
}

bool rf_haproxy_duration(const char *text, int64_t *duration_us)
{
	const char *unit = text + strspn(text, G_CSET_DIGITS);
	g_autofree char *spelled = g_strconcat(text, !*unit ? "ms" : g_str_equal(unit, "m") ? "in" : "", NULL);

	return unit > text && rf_parse_duration(spelled, duration_us, NULL);
}
