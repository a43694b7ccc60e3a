/* Fills in Compose's variables, and tells the user of the variables on which a configuration depends. */
#include "gateway/import/variables.h"

#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"
#define MOST_VALUE_BYTES 16384

struct expansion {
	struct rf_import *import;
	GHashTable *variables;
	const struct rf_yaml_variable **most_doubtful;
	GString *out;
};

static void record(struct expansion *expansion, const char *name, enum rf_variable_state state)
{
	rf_config *config = expansion->import->config;

	if (*expansion->most_doubtful && (*expansion->most_doubtful)->state >= state)
		return;
	struct rf_yaml_variable *variable = rf_config_new0(config, struct rf_yaml_variable);
	*variable = (struct rf_yaml_variable){ rf_config_printf(config, "${%s}", name), state };
	*expansion->most_doubtful = variable;
}

/* The brace that closes the one at `open`; NULL if none does before `end`. */
static const char *closing_brace(const char *open, const char *end)
{
	int depth = 0;

	for (const char *at = open; at < end; at++) {
		depth += (*at == '{') - (*at == '}');
		if (depth == 0)
			return at;
	}
	return NULL;
}

static void expand(struct expansion *expansion, struct rf_str text, int depth);

/* `reference` is NAME, then perhaps -DEFAULT, +ALTERNATIVE or ?ERROR. After a colon, an empty value counts as none. */
static void expand_reference(struct expansion *expansion, struct rf_str reference, int depth)
{
	const char *end = reference.ptr + reference.len, *sign = reference.ptr + strspn(reference.ptr, NAME_CHARACTERS);
	g_autofree char *name = g_strndup(reference.ptr, (size_t)(sign - reference.ptr));
	const char *value = rf_import_getenv(expansion->import, name);

	value = value ? value : g_hash_table_lookup(expansion->variables, name);
	bool has_colon = sign < end && *sign == ':', is_set = value && (*value || !has_colon);
	sign += has_colon;
	bool has_default = sign < end && *sign == '-', has_alternative = sign < end && *sign == '+';
	record(expansion, name,
	       value				? RF_VARIABLE_SET
	       : has_default || has_alternative ? RF_VARIABLE_DEFAULT
						: RF_VARIABLE_UNKNOWN);
	if (is_set ? has_alternative : has_default)
		expand(expansion, rf_str_between(sign + 1, end), depth + 1);
	else if (value)
		g_string_append(expansion->out, value);
	else if (!has_alternative)
		g_string_append_printf(expansion->out, "${%s}", name);
}

static void expand(struct expansion *expansion, struct rf_str text, int depth)
{
	const char *end = text.ptr + text.len;

	for (const char *at = text.ptr; at < end;) {
		bool starts = *at == '$' && at + 1 < end && depth < RF_CONFIG_MAX_DEPTH;
		const char *close = starts && at[1] == '{' ? closing_brace(at + 1, end) : NULL;
		size_t name_bytes = starts && !g_ascii_isdigit(at[1]) ? strspn(at + 1, NAME_CHARACTERS) : 0;

		if (close) {
			expand_reference(expansion, rf_str_between(at + 2, close), depth);
			at = close + 1;
		} else if (name_bytes) {
			expand_reference(expansion, (struct rf_str){ at + 1, name_bytes }, depth);
			at += 1 + name_bytes;
		} else {
			g_string_append_c(expansion->out, *at);
			at += 1 + (starts && at[1] == '$');
		}
	}
}

const char *rf_compose_expand(struct rf_import *import, GHashTable *variables, const char *text,
			      const struct rf_yaml_variable **variable)
{
	g_autoptr(GString) out = g_string_new(NULL);
	struct expansion expansion = { import, variables, variable, out };

	expand(&expansion, rf_str_of(text), 0);
	return rf_config_printf(import->config, "%s", out->str);
}

/* A value may use the variables before it. One that then is not known, or has grown huge, is left unset. */
static void add_assignment(struct rf_import *import, GHashTable *variables, const GMatchInfo *match)
{
	g_autofree char *name = g_match_info_fetch(match, 1), *quote = g_match_info_fetch(match, 2),
			*written = g_match_info_fetch(match, 3);
	const struct rf_yaml_variable *variable = NULL;
	const char *value = *quote == '\'' ? rf_config_printf(import->config, "%s", written)
					   : rf_compose_expand(import, variables, written, &variable);

	if ((!variable || variable->state != RF_VARIABLE_UNKNOWN) && strlen(value) <= MOST_VALUE_BYTES)
		g_hash_table_insert(variables, (void *)rf_config_printf(import->config, "%s", name), (void *)value);
}

GHashTable *rf_compose_variables(struct rf_import *import, const char *compose_path, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(compose_path);
	const char *path = rf_config_resolve(import->config, folder, ".env", NULL);
	GHashTable *variables = rf_config_table(import->config);

	if (g_str_equal(compose_path, "-") || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return variables;
	const char *text = rf_config_read(import->config, path, error);
	if (!text)
		return NULL;
	g_autoptr(GRegex) assignment =
		g_regex_new("^\\h*(?:export\\h+)?(\\w+)\\h*[=:]\\h*([\"']?)(.*?)\\2(?:\\h+#.*|\\h*)$",
			    G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_NEWLINE_ANYCRLF, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	for (g_regex_match(assignment, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL))
		add_assignment(import, variables, match);
	return variables;
}

const rf_yaml *rf_find_unknown_variable(const rf_yaml *node)
{
	const rf_yaml *found = node && node->variable && node->variable->state == RF_VARIABLE_UNKNOWN ? node : NULL;

	for (size_t i = 0; !found && i < rf_yaml_length(node); i++)
		found = rf_find_unknown_variable(rf_yaml_at(node, i));
	return found;
}

const char *rf_unknown_variable_words(rf_config *config, const rf_yaml *scalar)
{
	const char *name = scalar->variable->name;

	if (!strstr(name, "{{"))
		return rf_config_printf(config, "the variable %s is not set (set it, or pipe in docker compose config)",
					name);
	return rf_config_printf(config, "the template %s has no value here (%simport the rendered file)", name,
				strstr(name, "env") ? "set its variable, or " : "");
}

static bool note_variable(const rf_yaml *node, void *config)
{
	const struct rf_yaml_variable *variable = node->variable;

	if (variable && variable->state == RF_VARIABLE_UNKNOWN)
		rf_config_note(config, rf_yaml_place(node), "%s", rf_unknown_variable_words(config, node));
	else if (variable && variable->state == RF_VARIABLE_DEFAULT)
		rf_config_note(config, rf_yaml_place(node), "%s is not set here, so the policy has its default",
			       variable->name);
	else if (variable)
		rf_config_remark(config, rf_yaml_place(node), "the policy has the value that %s has here",
				 variable->name);
	return true;
}

void rf_note_variables(rf_config *config, const rf_yaml *node)
{
	rf_import_walk(node, note_variable, config);
}

bool rf_require_variables(rf_config *config, const rf_yaml *node, GError **error)
{
	const rf_yaml *unknown = rf_find_unknown_variable(node);

	if (unknown)
		return rf_yaml_fail(unknown, error, "%s", rf_unknown_variable_words(config, unknown));
	rf_note_variables(config, node);
	return true;
}
