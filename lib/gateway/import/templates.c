/*
 * Reads YAML that has Go templates in it. An action such as {{env "A"}} is no YAML, so a mask of the same length takes
 * its place while the file is parsed. Every other byte then stands where it does in the file.
 */
#include "gateway/import/variables.h"

/* A mask is a private-use character that numbers the action, and then filler. */
#define FIRST_MASK 0xf0000u
#define MOST_MASKS 65000
#define MASK_CHARACTER_BYTES 4
#define FILLER "_"

#define STRING "[\"`]([^\"`\\\\]*)[\"`]"
#define VALUE "(?|" STRING "|(\\d+))"
#define ENV "env\\s+" STRING
#define CONVERSIONS "(?:\\s*\\|\\s*(?:toInt|toFloat|toBool|int|int64|atoi|quote|trim))*"

struct action {
	size_t bytes;
	const char *value;
	struct rf_yaml_variable variable;
};

struct masking {
	struct rf_import *import;
	char *text;
	struct rf_place place;
	GPtrArray *actions;
	int depth; /* of the blocks that are open */
	int else_depth; /* the depth of the block whose later branches are being blanked, or 0 */
	GArray *unrun; /* struct rf_place: the actions that decide which lines the file has */
};

/* Where the action that starts at `open` ends; NULL if it does not. */
static char *action_end(char *open)
{
	char quote = '\0';

	for (char *at = open; *at; at++) {
		if (!quote && g_str_has_prefix(at, "}}"))
			return at + 2;
		if (quote == '"' && *at == '\\' && at[1])
			at++;
		else if (quote ? *at == quote : *at == '"' || *at == '`')
			quote = (char)(quote ? '\0' : *at);
	}
	return NULL;
}

static bool starts_with_word(const char *action, const char *words)
{
	g_autofree char *regex = g_strdup_printf("^\\$?\\{\\{-?\\s*(?:%s)", words);

	return g_regex_match_simple(regex, action, G_REGEX_RAW, 0);
}

/* Each form has the variable's name and its default in the groups that follow it. */
static void evaluate(struct rf_import *import, struct action *action)
{
	static const struct {
		const char *regex;
		int name_group, default_group;
	} forms[] = {
		{ ENV CONVERSIONS "(?:\\s*\\|\\s*default\\s+" VALUE ")?", 1, 2 },
		{ "or\\s+\\(\\s*" ENV "\\s*\\)\\s+" VALUE, 1, 2 },
		{ "default\\s+" VALUE "\\s+\\(\\s*" ENV "\\s*\\)", 2, 1 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		g_autofree char *pattern =
			g_strdup_printf("^\\$?\\{\\{-?\\s*%s" CONVERSIONS "\\s*-?\\}\\}$", forms[i].regex);
		g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
		g_autoptr(GMatchInfo) match = NULL;

		if (!g_regex_match(regex, action->variable.name, 0, &match))
			continue;
		g_autofree char *name = g_match_info_fetch(match, forms[i].name_group);
		g_autofree char *otherwise = g_match_info_get_match_count(match) > 2
						     ? g_match_info_fetch(match, forms[i].default_group)
						     : NULL;
		const char *value = rf_import_getenv(import, name);
		bool is_set = value && (*value || !otherwise);
		if (is_set || otherwise) {
			action->value = rf_config_printf(import->config, "%s", is_set ? value : otherwise);
			action->variable.state = is_set ? RF_VARIABLE_SET : RF_VARIABLE_DEFAULT;
		}
	}
}

static void blank(char *begin, const char *end)
{
	for (char *at = begin; at < end; at++)
		*at = *at == '\n' ? '\n' : ' ';
}

static void mask(struct masking *masking, char *begin, const char *written)
{
	struct action *action = rf_config_new0(masking->import->config, struct action);

	*action = (struct action){ strlen(written), written, { written, RF_VARIABLE_UNKNOWN } };
	evaluate(masking->import, action);
	memset(begin, *FILLER, action->bytes);
	g_unichar_to_utf8(FIRST_MASK + masking->actions->len, begin);
	g_ptr_array_add(masking->actions, action);
}

static bool fills_its_line(const char *text, const char *begin, const char *end)
{
	while (begin > text && begin[-1] == ' ')
		begin--;
	return (begin == text || begin[-1] == '\n') && strchr("\r\n", end[strspn(end, " ")]);
}

static void hide_action(struct masking *masking, char *begin, const char *end)
{
	const char *written = rf_config_printf(masking->import->config, "%.*s", (int)(end - begin), begin);
	bool opens = starts_with_word(written, "(?:if|range|with|define|block)\\b");
	bool closes = starts_with_word(written, "end\\b"), branches = starts_with_word(written, "else\\b");
	bool prints = !opens && !closes && !branches && !starts_with_word(written, "/\\*|\\$\\w+\\s*:?=");
	bool prints_lines = prints && fills_its_line(masking->text, begin, end);

	if (prints && !prints_lines && !masking->else_depth)
		mask(masking, begin, written);
	else
		blank(begin, end);
	if (opens || prints_lines)
		g_array_append_val(masking->unrun, masking->place);
	if (masking->else_depth ? closes && masking->else_depth == masking->depth : branches)
		masking->else_depth = branches ? masking->depth : 0;
	masking->depth += opens - (closes && masking->depth > 0);
}

static int64_t count_lines(const char *begin, const char *end)
{
	int64_t lines = 0;

	for (const char *at = begin; at < end; at++)
		lines += *at == '\n';
	return lines;
}

static void hide_actions(struct masking *masking, const char *opening)
{
	char *at = masking->text, *begin, *end;

	while (masking->actions->len < MOST_MASKS && (begin = strstr(at, opening)) && (end = action_end(begin))) {
		masking->place.line += count_lines(at, begin);
		if (masking->else_depth)
			blank(at, begin);
		hide_action(masking, begin, end);
		masking->place.line += count_lines(begin, end);
		at = end;
	}
}

/* Puts each action's value in its mask's place. Returns the most doubtful, or NULL if the text has no mask. */
static const struct rf_yaml_variable *unmask_text(const GPtrArray *actions, char **text)
{
	const struct rf_yaml_variable *variable = NULL;
	GString *out = g_string_new(NULL);

	for (const char *at = *text; *at;) {
		gunichar number = g_utf8_get_char_validated(at, -1) - FIRST_MASK;
		const struct action *action = number < actions->len ? actions->pdata[number] : NULL;

		if (!action || MASK_CHARACTER_BYTES + strspn(at + MASK_CHARACTER_BYTES, FILLER) < action->bytes) {
			g_string_append_c(out, *at++);
			continue;
		}
		g_string_append(out, action->value);
		variable = variable && variable->state >= action->variable.state ? variable : &action->variable;
		at += action->bytes;
	}
	g_free(*text);
	*text = g_string_free(out, false);
	return variable;
}

static bool unmask(const rf_yaml *node, void *actions)
{
	rf_yaml *own = (rf_yaml *)node;

	if (own->key)
		unmask_text(actions, &own->key);
	if (own->text)
		own->variable = unmask_text(actions, &own->text);
	return true;
}

const rf_yaml *rf_import_templated_yaml(struct rf_import *import, const char *path, const char *opening, GError **error)
{
	const char *written = rf_config_read(import->config, path, error);

	if (!written)
		return NULL;
	g_autofree char *text = g_strdup(written);
	g_autoptr(GArray) unrun = g_array_new(false, false, sizeof(struct rf_place));
	struct masking masking = { import, text, { path, 1 }, rf_config_list(import->config), .unrun = unrun };
	hide_actions(&masking, opening);
	const rf_yaml *documents = rf_import_yaml_text(import, text, path, error);
	if (!documents && unrun->len) {
		g_clear_error(error);
		rf_fail_in(error, g_array_index(unrun, struct rf_place, 0),
			   "the file is no YAML until this template has run (import the rendered file)");
	}
	for (size_t i = 0; documents && i < unrun->len; i++)
		rf_config_note(import->config, g_array_index(unrun, struct rf_place, i),
			       "this template is not run: the policy lacks what it prints, and has a block's first "
			       "branch once (import the rendered file)");
	if (masking.actions->len)
		rf_import_walk(documents, unmask, masking.actions);
	return documents;
}
