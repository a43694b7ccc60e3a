/* Parses HAProxy's configuration, whose sections hold lines of words, into a tree of directives. */
#include "gateway/haproxy/config.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
#define SPACES " \t\r\v\f"

struct parser {
	rf_config *config;
	struct rf_directive *root;
	GStrv environment; /* the request's, and what `setenv` has added so far */
};

/* Expands `$NAME`, `${NAME}` or `${NAME-default}`. An unset variable stays as written, so that the user notices it. */
static const char *scan_variable(GStrv environment, const char *at, GString *word)
{
	bool braced = at[1] == '{';
	const char *start = at + 1 + braced, *end = start + strspn(start, NAME_CHARACTERS);
	const char *closer = braced ? strchr(end, '}') : NULL, *next = closer ? closer + 1 : end;
	g_autofree char *name = g_strndup(start, (size_t)(end - start));
	const char *value = g_environ_getenv(environment, name);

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
static const char *scan_word(GStrv environment, const char *at, GString *word)
{
	char quote = '\0';

	while (*at && (quote || (!g_ascii_isspace(*at) && *at != '#'))) {
		if (quote ? *at == quote : *at == '"' || *at == '\'')
			quote = (char)(quote ^ *at++);
		else if (*at == '\\' && quote != '\'')
			at = scan_escape(at, word);
		else if (*at == '$' && quote == '"')
			at = scan_variable(environment, at, word);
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

/* `begin` is where the line stands in its file. */
static bool add_line(struct parser *parser, const char *text, size_t begin, struct rf_place place, GError **error)
{
	g_autoptr(GArray) extents = g_array_new(false, false, sizeof(struct rf_extent));
	const char *start = text;
	GPtrArray *words = rf_config_list(parser->config), *sections = parser->root->children;

	for (text += strspn(text, SPACES); *text && *text != '#'; text += strspn(text, SPACES)) {
		g_autoptr(GString) word = g_string_new(NULL);
		struct rf_extent extent = { begin + (size_t)(text - start) };

		text = scan_word(parser->environment, text, word);
		if (!text)
			return rf_fail_in(error, place, "a quote is never closed (check the file with haproxy -c)");
		g_ptr_array_add(words, (void *)rf_config_printf(parser->config, "%s", word->str));
		extent.end = begin + (size_t)(text - start);
		g_array_append_val(extents, extent);
	}
	if (words->len == 0)
		return true;
	struct rf_directive *line = rf_directive_new(parser->config, place, words);
	line->word_extents = rf_config_keep(parser->config, g_array_steal(extents, NULL), g_free);
	line->extent = (struct rf_extent){ line->word_extents[0].begin, line->word_extents[line->word_count - 1].end };
	if (rf_directive_is(line, ".if"))
		rf_config_note(parser->config, place, ".if is not evaluated: every branch is read");
	if (RF_ONE_OF(line->words[0], "setenv", "presetenv") && line->word_count > 2 && !strchr(line->words[1], '='))
		parser->environment = g_environ_setenv(parser->environment, line->words[1], line->words[2],
						       rf_directive_is(line, "setenv"));
	if (opens_section(line)) {
		line->children = rf_config_list(parser->config);
		rf_directive_adopt(parser->root, line);
	} else if (sections->len) {
		rf_directive_adopt(sections->pdata[sections->len - 1], line);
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

static bool parse_file(struct parser *parser, const char *name, GError **error)
{
	const char *path = rf_config_printf(parser->config, "%s", name);
	g_auto(GStrv) lines = split_lines(rf_config_read(parser->config, path, error), path, error);

	for (size_t i = 0, begin = 0; lines && lines[i]; begin += strlen(lines[i++]) + 1)
		if (!add_line(parser, lines[i], begin, (struct rf_place){ path, (int64_t)i + 1 }, error))
			return false;
	return lines != NULL;
}

const struct rf_directive *rf_haproxy_parse(struct rf_import *import, GError **error)
{
	struct parser parser = { import->config, rf_directive_root(import->config, import->request->paths[0]),
				 g_strdupv((char **)import->request->environment) };
	bool parsed = true;

	for (const char *const *path = import->request->paths; *path && parsed; path++) {
		const GPtrArray *files = rf_config_folder(import->config, *path, "\\.cfg$");
		for (size_t i = 0; i < files->len && parsed; i++)
			parsed = parse_file(&parser, files->pdata[i], error);
	}
	g_strfreev(parser.environment);
	return parsed ? parser.root : NULL;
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

GPtrArray *rf_haproxy_lines(rf_config *config, const struct rf_directive *section)
{
	GPtrArray *lines = rf_config_list(config);
	g_autoptr(GPtrArray) sections = g_ptr_array_new();

	for (; section; section = rf_haproxy_defaults(section))
		g_ptr_array_add(sections, section->children);
	for (size_t i = sections->len; i-- > 0;)
		g_ptr_array_extend(lines, sections->pdata[i], NULL, NULL);
	return lines;
}

const struct rf_directive *rf_haproxy_setting(const struct rf_directive *section, const char *name,
					      const char *argument)
{
	for (; section; section = rf_haproxy_defaults(section)) {
		for (size_t i = section->children->len; i-- > 0;) {
			const struct rf_directive *line = section->children->pdata[i];
			bool undoes = rf_directive_is(line, "no");
			const char *const *words = line->words + undoes;

			if (g_strcmp0(words[0], name) == 0 && (!argument || g_strcmp0(words[1], argument) == 0))
				return undoes ? NULL : line;
		}
	}
	return NULL;
}

const char *rf_haproxy_path(rf_config *config, const char *name, struct rf_place from)
{
	g_autofree char *folder = g_path_get_dirname(from.file);

	return rf_config_resolve(config, folder, name, "/haproxy/");
}

GPtrArray *rf_haproxy_read_lines(rf_config *config, const char *name, struct rf_place from, GError **error)
{
	const char *path = rf_haproxy_path(config, name, from);
	g_auto(GStrv) lines = split_lines(rf_config_include(config, path, from, error), path, error);
	GPtrArray *entries = rf_config_list(config);

	for (size_t i = 0, next = 0; lines && lines[i]; i++) {
		size_t begin = next + strspn(lines[i], SPACES);

		next += strlen(lines[i]) + 1;
		if (!*g_strstrip(lines[i]) || *lines[i] == '#')
			continue;
		struct rf_haproxy_file_line *entry = rf_config_new0(config, struct rf_haproxy_file_line);
		*entry = (struct rf_haproxy_file_line){ { path, (int64_t)i + 1 },
							rf_config_printf(config, "%s", lines[i]),
							begin };
		g_ptr_array_add(entries, entry);
	}
	return lines ? entries : NULL;
}

bool rf_haproxy_duration(const char *text, int64_t *duration_us)
{
	const char *unit = text + strspn(text, G_CSET_DIGITS);
	g_autofree char *spelled = g_strconcat(text, !*unit ? "ms" : g_str_equal(unit, "m") ? "in" : "", NULL);

	return unit > text && rf_parse_duration(spelled, duration_us, NULL);
}
