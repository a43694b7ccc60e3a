/* Parses nginx's configuration syntax into a tree of directives, with every `include` in place. */
#include "gateway/nginx/internal.h"

#include <glob.h>
#include <string.h>

#define DUMP_MARK "# configuration file "

struct parser {
	rf_config *config;
	const char *folder; /* of the main file: includes are relative to it */
	int depth, directives;
};

struct scanner {
	const char *text, *at;
	struct rf_place place;
};

static size_t offset_of(const struct scanner *scanner)
{
	return (size_t)(scanner->at - scanner->text);
}

static char advance(struct scanner *scanner)
{
	scanner->place.line += *scanner->at == '\n';
	return *scanner->at++;
}

static void skip_blanks(struct scanner *scanner)
{
	while (g_ascii_isspace(*scanner->at) || *scanner->at == '#')
		if (advance(scanner) == '#')
			scanner->at += strcspn(scanner->at, "\n");
}

/* A backslash stays unless nginx knows the escape, which is what lets regular expressions through. */
static void scan_character(struct scanner *scanner, GString *word)
{
	static const char escapes[] = "\"'\\trn", meanings[] = "\"'\\\t\r\n";
	char c = advance(scanner);

	if (c == '\\' && *scanner->at) {
		c = advance(scanner);
		const char *known = strchr(escapes, c);
		if (known)
			c = meanings[known - escapes];
		else
			g_string_append_c(word, '\\');
	}
	g_string_append_c(word, c);
}

static bool ends_bare_word(char c, const GString *word)
{
	if (c == '{')
		return word->len == 0 || word->str[word->len - 1] != '$';
	return c == '\0' || c == ';' || g_ascii_isspace(c);
}

static const char *scan_word(struct parser *parser, struct scanner *scanner, GError **error)
{
	g_autoptr(GString) word = g_string_new(NULL);
	struct rf_place start = scanner->place;

	if (*scanner->at != '"' && *scanner->at != '\'') {
		while (!ends_bare_word(*scanner->at, word))
			scan_character(scanner, word);
		return rf_config_printf(parser->config, "%s", word->str);
	}
	char quote = advance(scanner);
	while (*scanner->at && *scanner->at != quote)
		scan_character(scanner, word);
	if (!*scanner->at) {
		rf_fail_in(error, start, "a quote is never closed (check the file with nginx -t)");
		return NULL;
	}
	advance(scanner);
	return rf_config_printf(parser->config, "%s", word->str);
}

/* The body of a `*_by_lua_block` is Lua, whose strings and comments may hold braces. It becomes the last word. */
static const char *scan_lua(struct parser *parser, struct scanner *scanner)
{
	const char *start = scanner->at;
	int open = 1;

	while (open > 0 && *scanner->at) {
		const char *closer = g_str_has_prefix(scanner->at, "--[[") || g_str_has_prefix(scanner->at, "[[") ? "]]"
				     : g_str_has_prefix(scanner->at, "--")					  ? "\n"
				     : *scanner->at == '"'							  ? "\""
				     : *scanner->at == '\''							  ? "'"
							    : NULL;
		char c = advance(scanner);

		open += (c == '{') - (c == '}');
		while (closer && *scanner->at && !g_str_has_prefix(scanner->at, closer))
			if (advance(scanner) == '\\' && *scanner->at)
				advance(scanner);
		if (closer && *scanner->at)
			advance(scanner);
	}
	return open ? NULL : rf_config_printf(parser->config, "%.*s", (int)(scanner->at - start - 1), start);
}

static struct rf_directive *scan_directive(struct parser *parser, struct scanner *scanner, GError **error)
{
	GPtrArray *words = rf_config_list(parser->config);
	GArray *extents = rf_config_array(parser->config, sizeof(struct rf_extent));
	struct rf_place place = scanner->place;

	for (; *scanner->at && !strchr(";{}", *scanner->at); skip_blanks(scanner)) {
		struct rf_extent extent = { offset_of(scanner) };
		const char *word = scan_word(parser, scanner, error);
		if (!word)
			return NULL;
		extent.end = offset_of(scanner);
		g_ptr_array_add(words, (void *)word);
		g_array_append_val(extents, extent);
	}
	if (words->len == 0 || !*scanner->at || *scanner->at == '}') {
		rf_fail_in(error, place, "%s (is it an nginx configuration? check it with nginx -t)",
			   words->len ? "this directive does not end in `;`"
				      : "a `;` or `{` has no directive before it");
		return NULL;
	}
	bool opens = advance(scanner) == '{';
	if (opens && g_str_has_suffix(words->pdata[0], "_by_lua_block")) {
		const char *lua = scan_lua(parser, scanner);
		if (!lua) {
			rf_fail_in(error, place, "this Lua block is never closed");
			return NULL;
		}
		g_ptr_array_add(words, (void *)lua);
		opens = false;
	}
	struct rf_directive *directive = rf_directive_new(parser->config, place, words);
	directive->children = opens ? rf_config_list(parser->config) : NULL;
	directive->word_extents = &g_array_index(extents, struct rf_extent, 0);
	directive->extent = (struct rf_extent){ directive->word_extents->begin, offset_of(scanner) };
	directive->body.begin = offset_of(scanner);
	return directive;
}

static bool parse_block(struct parser *parser, struct scanner *scanner, struct rf_directive *block, bool braced,
			GError **error);

static bool parse_text(struct parser *parser, const char *path, const char *text, struct rf_directive *block,
		       GError **error)
{
	struct scanner scanner = { text, text, { path, 1 } };

	return text && parse_block(parser, &scanner, block, false, error);
}

static GPtrArray *expand(struct parser *parser, const char *pattern, struct rf_place place)
{
	GPtrArray *paths = rf_config_provided(parser->config, pattern);
	g_autofree char *folder = g_path_get_dirname(pattern);
	glob_t found = { 0 };

	if (rf_config_is_bundle(parser->config))
		return paths;
	if (!strpbrk(pattern, "*?[")) {

		g_ptr_array_add(paths, (void *)pattern);
		return paths;
	}
	if (glob(pattern, 0, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			g_ptr_array_add(paths, (void *)rf_config_printf(parser->config, "%s", found.gl_pathv[i]));
	else if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
		rf_config_note(parser->config, place, "%s is missing, so what it holds is not in the policy", folder);
	globfree(&found);
	return paths;
}

static bool include(struct parser *parser, const struct rf_directive *directive, struct rf_directive *block,
		    GError **error)
{
	if (directive->word_count != 2)
		return rf_fail_in(error, directive->place, "include takes one path");
	if (g_str_has_suffix(directive->words[1], "mime.types"))
		return true;
	const char *pattern = rf_config_resolve(parser->config, parser->folder, directive->words[1], "/nginx/");
	GPtrArray *paths = expand(parser, pattern, directive->place);
	for (size_t i = 0; i < paths->len; i++) {
		const char *text = rf_config_include(parser->config, paths->pdata[i], directive->place, error);
		if (!parse_text(parser, paths->pdata[i], text, block, error))
			return false;
	}
	return true;
}

static bool add_directive(struct parser *parser, struct scanner *scanner, struct rf_directive *block, GError **error)
{
	struct rf_directive *directive = scan_directive(parser, scanner, error);

	if (!directive)
		return false;
	if (++parser->directives > RF_MOST_DIRECTIVES)
		return rf_fail_in(error, directive->place, "there are over a million directives");
	if (parser->depth > RF_CONFIG_MAX_DEPTH)
		return rf_fail_in(error, directive->place,
				  "blocks and includes nest over %d deep (does a file include itself?)",
				  RF_CONFIG_MAX_DEPTH);
	if (rf_directive_is(directive, "include"))
		return include(parser, directive, block, error);
	rf_directive_adopt(block, directive);
	return !directive->children || parse_block(parser, scanner, directive, true, error);
}

static bool parse_block(struct parser *parser, struct scanner *scanner, struct rf_directive *block, bool braced,
			GError **error)
{
	parser->depth++;
	for (skip_blanks(scanner); *scanner->at && *scanner->at != '}'; skip_blanks(scanner))
		if (!add_directive(parser, scanner, block, error))
			return false;
	parser->depth--;
	if (braced && !*scanner->at)
		return rf_fail_in(error, block->place, "this block has no closing `}`");
	if (!braced && *scanner->at)
		return rf_fail_in(error, scanner->place, "this `}` closes no block");
	if (braced) {
		block->body.end = offset_of(scanner);
		block->extent.end = block->body.end + 1;
		scanner->at++;
	}
	return true;
}

/*
 * Hands each file of an `nginx -T` dump to the config, and returns the path of the first. NULL if the text is no dump.
 */
static const char *split_dump(rf_config *config, const char *text)
{
	g_autofree char *padded = g_strconcat("\n", text, NULL);
	g_auto(GStrv) pieces = g_strsplit(padded, "\n" DUMP_MARK, RF_CONFIG_MAX_FILES);
	const char *first = NULL;

	if (!g_regex_match_simple("\\A(\\s|nginx: .*)*+\\z", pieces[0], G_REGEX_RAW, 0))
		return NULL;
	for (char **piece = pieces + 1; *piece; piece++) {
		int length = (int)strcspn(*piece, "\r\n");
		if (length == 0 || (*piece)[length - 1] != ':')
			return NULL;
		const char *path = rf_config_printf(config, "%.*s", length - 1, *piece);
		const char *body = strchr(*piece, '\n');
		rf_config_provide(config, path, body ? body + 1 : "");
		first = first ? first : path;
	}
	return first;
}

const struct rf_directive *rf_nginx_parse(rf_config *config, const char *const *paths, GError **error)
{
	struct rf_directive *root = rf_directive_root(config, paths[0]);

	for (; *paths; paths++) {
		const char *text = rf_config_read(config, *paths, error);
		const char *dumped = text ? split_dump(config, text) : NULL;
		const char *path = dumped ? dumped : *paths;
		struct parser parser = { config, rf_config_keep(config, g_path_get_dirname(path), g_free) };

		if (!parse_text(&parser, path, dumped ? rf_config_read(config, path, error) : text, root, error))
			return NULL;
	}
	return root;
}
