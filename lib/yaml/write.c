/* Writes a tree as YAML text. It does its own layout and quoting, since libyaml's emitter cannot write comments. */
#include "secret/secret.h"
#include "yaml/tree.h"

#define INDENT 2
#define LONGEST_SIMPLE_KEY 1000 /* YAML wants `? ` before a key of over 1,024 characters */
#define LETTERS_AND_DIGITS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS

static bool is_made_of(const char *text, const char *characters)
{
	return text[strspn(text, characters)] == '\0';
}

/* Whether a reader of YAML 1.1 or 1.2 could take it for a flag, a null, a number or a date. */
static bool looks_typed(const char *text)
{
	static const char *const words[] = { "y", "n", "yes", "no", "on", "off", "true", "false", "null" };
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		if (g_ascii_strcasecmp(text, words[i]) == 0)
			return true;
	bool several_dots = strchr(text, '.') != strrchr(text, '.');
	return g_ascii_isdigit(*text) && !several_dots && is_made_of(text, G_CSET_DIGITS "abcdefABCDEFxo_.+-");
}

static bool needs_no_quotes(const char *text, bool must_be_text)
{
	const char *start = !must_be_text && *text == '-' ? text + 1 : text;
	return (g_ascii_isalnum(*start) || *start == '/' || *start == '_') &&
	       is_made_of(text, LETTERS_AND_DIGITS "/_.-+*%@") && !(must_be_text && looks_typed(text));
}

/* Escapes what YAML forbids, takes for a line break or would hide from a reader. `special` gets a backslash. */
static void append_escaped(GString *out, const char *text, const char *special)
{
	g_autoptr(GString) valid = g_string_new(NULL);
	rf_append_valid_utf8(valid, rf_str_of(text));
	for (const char *at = valid->str; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		if (character < 0x80 && strchr(special, (int)character))
			g_string_append_printf(out, "\\%c", *at);
		else if (character == ' ' || (g_unichar_isprint(character) && !g_unichar_isspace(character)))
			g_string_append_unichar(out, character);
		else
			g_string_append_printf(out, character > 0xffff ? "\\U%08x" : "\\u%04x", character);
	}
}

static void append_scalar(GString *out, const char *text, bool must_be_text)
{
	if (needs_no_quotes(text, must_be_text)) {
		g_string_append(out, text);
		return;
	}
	g_autoptr(GString) unquoted = g_string_new(NULL);
	append_escaped(unquoted, text, "");
	/* Single quotes keep a pattern's backslashes readable. */
	if (strpbrk(text, "\\\"") && !strchr(text, '\'') && strcmp(unquoted->str, text) == 0) {
		g_string_append_printf(out, "'%s'", text);
		return;
	}
	g_string_append_c(out, '"');
	append_escaped(out, text, "\\\"");
	g_string_append_c(out, '"');
}

/* Escapes only quotes and backslashes: the renderer must recognise the name to shorten it, and escapes the rest. */
static void append_marked_caller(GString *out, const char *caller)
{
	g_autoptr(GString) name = g_string_new(caller);
	g_string_replace(name, "\\", "\\\\", 0);
	g_string_replace(name, "\"", "\\\"", 0);
	g_string_append_printf(out, "\"" RF_CALLER_FORMAT "\"", name->str);
}

static void append_comment(GString *out, const char *comment, int indent)
{
	if (!comment)
		return;
	g_autoptr(GString) unmarked = g_string_new(comment);
	g_string_replace(unmarked, RF_CALLER_OPEN, "", 0);
	g_string_replace(unmarked, RF_CALLER_CLOSE, "", 0);
	g_auto(GStrv) lines = g_strsplit(g_strchomp(unmarked->str), "\n", 0);
	for (char **line = lines; *line; line++) {
		g_string_append_printf(out, "%*s#%s", indent, "", **line ? " " : "");
		append_escaped(out, *line, "");
		g_string_append_c(out, '\n');
	}
}

/* `indent` is negative inside a map that is written on one line (flow style). */
static void append_key(GString *out, const rf_yaml *node, int indent)
{
	size_t begin = out->len;
	if (node->key_is_caller)
		append_marked_caller(out, node->key);
	else
		append_scalar(out, node->key, true);
	if (out->len - begin > LONGEST_SIMPLE_KEY) {
		g_string_insert(out, (gssize)begin, "? ");
		g_string_append_printf(out, "%s%*s", indent < 0 ? "" : "\n", indent < 0 ? 1 : indent, "");
	}
	g_string_append_c(out, ':');
}

static void append_flow(GString *out, const rf_yaml *node)
{
	if (node->text_is_caller) {
		append_marked_caller(out, node->text);
		return;
	}
	if (!node->children) {
		append_scalar(out, node->text ? node->text : "null", node->quoted);
		return;
	}
	bool is_map = node->kind == RF_YAML_MAP;
	g_string_append_c(out, is_map ? '{' : '[');
	for (size_t i = 0; i < rf_yaml_length(node); i++) {
		g_string_append(out, i ? ", " : "");
		if (is_map) {
			append_key(out, rf_yaml_at(node, i), -1);
			g_string_append_c(out, ' ');
		}
		append_flow(out, rf_yaml_at(node, i));
	}
	g_string_append_c(out, is_map ? '}' : ']');
}

static bool is_block(const rf_yaml *node)
{
	return !node->flow && rf_yaml_length(node) > 0;
}

/* With `after_dash`, the first child continues the line of a list item's dash. */
static void append_block(GString *out, const rf_yaml *node, int indent, bool after_dash)
{
	bool is_map = node->kind == RF_YAML_MAP;
	for (size_t i = 0; i < rf_yaml_length(node); i++) {
		const rf_yaml *child = rf_yaml_at(node, i);
		append_comment(out, child->comment, indent);
		g_string_append_printf(out, "%*s", after_dash && i == 0 ? 1 : indent, "");
		if (is_map)
			append_key(out, child, indent);
		else
			g_string_append_c(out, '-');
		if (is_block(child)) {
			bool same_line = !is_map && !rf_yaml_at(child, 0)->comment;
			g_string_append(out, same_line ? "" : "\n");
			append_block(out, child, indent + INDENT, same_line);
		} else {
			g_string_append_c(out, ' ');
			append_flow(out, child);
			g_string_append_c(out, '\n');
		}
	}
}

void rf_yaml_write(GString *out, const rf_yaml *root)
{
	append_comment(out, root->comment, 0);
	if (is_block(root)) {
		append_block(out, root, 0, false);
	} else {
		append_flow(out, root);
		g_string_append_c(out, '\n');
	}
}
