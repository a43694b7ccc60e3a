/* Evaluates nginx's variables and `if` conditions for a probe, by running the `map`, `geo` and `set` directives. */
#include "gateway/nginx/variables.h"

#define MOST_VALUE_BYTES 65535 /* nginx skips a longer key */
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

/* A `map` or a `geo` block. */
struct table {
	const char *subject;
	struct rf_lookup *lookup;
	GPtrArray *patterns; /* the entries with a regex, in order */
	const char *otherwise;
};

struct rf_nginx_variables {
	rf_config *config;
	GHashTable *tables;
	rf_probe *probe;
	const struct rf_directive *block;
	GHashTable *values; /* the variables that have been evaluated for the current probe */
	int depth;
};

rf_nginx_variables *rf_nginx_variables_new(rf_config *config)
{
	rf_nginx_variables *variables = rf_config_new0(config, rf_nginx_variables);

	*variables = (rf_nginx_variables){ config, rf_config_table(config), .values = rf_config_table(config) };
	return variables;
}

static bool add_entry(rf_config *config, struct table *table, const struct rf_directive *entry, GError **error)
{
	bool geo = rf_directive_is(entry->parent, "geo");
	const char *key = entry->words[0], *value = entry->words[1];

	if (entry->word_count == 1 && RF_ONE_OF(key, "volatile", "hostnames", "proxy_recursive"))
		return true;
	if (geo && RF_ONE_OF(key, "ranges", "delete", "proxy")) {
		rf_config_note(config, entry->place,
			       "geo's `%s` is not modelled: only addresses and networks are matched", key);
		return true;
	}
	if (entry->word_count != 2)
		return rf_fail_in(error, entry->place, "an entry of %s is a key and a value", entry->parent->words[0]);
	if (g_str_equal(key, "default"))
		table->otherwise = table->lookup->otherwise = value;
	else if (*key == '~')
		g_ptr_array_add(table->patterns, (void *)entry);
	else if (g_str_equal(table->subject, "$request_method"))
		rf_lookup_add(table->lookup, rf_config_keep(config, g_ascii_strup(key, -1), g_free), value);
	else
		rf_lookup_add(table->lookup, key + (*key == '\\'), value);
	return true;
}

bool rf_nginx_variables_define(rf_nginx_variables *variables, const struct rf_directive *block, GError **error)
{
	rf_config *config = variables->config;
	const char *name = block->words[block->word_count - 1];
	size_t least_words = rf_directive_is(block, "geo") ? 2 : 3;
	struct table *table = rf_config_new0(config, struct table);

	if (!block->children || block->word_count < least_words || block->word_count > 3 || *name != '$')
		return rf_fail_in(error, block->place, "%s takes a subject, a $variable and a block", block->words[0]);
	*table = (struct table){ block->word_count == 3 ? block->words[1] : "$remote_addr",
				 rf_lookup_new(config, block->place), rf_config_list(config), "" };
	for (size_t i = 0; i < block->children->len; i++)
		if (!add_entry(config, table, block->children->pdata[i], error))
			return false;
	g_hash_table_insert(variables->tables, rf_config_keep(config, g_ascii_strdown(name + 1, -1), g_free), table);
	return true;
}

void rf_nginx_variables_begin(rf_nginx_variables *variables, rf_probe *probe, const struct rf_directive *block)
{
	variables->probe = probe;
	variables->block = block;
	g_hash_table_remove_all(variables->values);
}

static const char *request_variable(rf_nginx_variables *variables, const char *name)
{
	if (RF_ONE_OF(name, "server_addr", "server_port", "hostname", "server_protocol", "scheme"))
		return name;
	if (RF_ONE_OF(name, "host", "server_name", "http_host")) {
		const char *host = rf_probe_attribute(variables->probe, RF_HOST);
		return *host ? host : name;
	}
	if (RF_ONE_OF(name, "uri", "document_uri", "request_uri"))
		return rf_probe_attribute(variables->probe, RF_PATH);
	if (g_str_equal(name, "request_method"))
		return rf_probe_attribute(variables->probe, RF_METHOD);
	return rf_probe_attribute(
		variables->probe,
		rf_parse_attribute(variables->config, rf_config_printf(variables->config, "$%s", name)));
}

/* Whether a map's entry returns a part of what its regex matched, as in `~^Bearer (.+)$ $1`. */
static bool gives_a_capture(const struct rf_directive *entry)
{
	const char *value = entry->words[1];
	g_autofree char *group = g_strdup_printf("<%s>", value + (*value == '$'));

	return *value == '$' && (g_ascii_isdigit(value[1]) || strstr(entry->words[0], group));
}

static const char *look_up(rf_nginx_variables *variables, const struct table *table)
{
	const char *subject = rf_nginx_variables_expand(variables, table->subject);
	const char *value = rf_probe_look_up(variables->probe, subject, table->lookup);

	for (size_t i = 0; !value && *subject && i < table->patterns->len; i++) {
		const struct rf_directive *entry = table->patterns->pdata[i];
		const char *regex = entry->words[0] + 1;

		if (gives_a_capture(entry) && !rf_value_is_literal(subject) && !strstr(table->subject, "uri")) {
			rf_config_note(variables->config, entry->place,
				       "the policy counts by the whole of %s, not by the part that this pattern takes",
				       table->subject);
			return subject;
		}
		if (*regex == '*')
			regex = rf_config_printf(variables->config, "(?i)%s", regex + 1);
		if (rf_probe_matches(variables->probe, entry->place, subject, regex))
			value = entry->words[1];
	}
	return rf_nginx_variables_expand(variables, value ? value : table->otherwise);
}

static bool sets(const struct rf_directive *directive, const char *name)
{
	return rf_directive_is(directive, "set") && directive->word_count == 3 && *directive->words[1] == '$' &&
	       g_ascii_strcasecmp(directive->words[1] + 1, name) == 0;
}

/* Runs the block's `set` directives for one variable. Returns whether it has any. */
static bool run_sets(rf_nginx_variables *variables, const struct rf_directive *block, const char *name)
{
	bool any = false;

	for (size_t i = 0; block->children && i < block->children->len; i++) {
		const struct rf_directive *directive = block->children->pdata[i];
		if (rf_directive_is(directive, "if") && !rf_directive_is(block, "if")) {
			any |= run_sets(variables, directive, name);
		} else if (sets(directive, name)) {
			any = true;
			if (!rf_directive_is(block, "if") || rf_nginx_variables_test(variables, block))
				g_hash_table_insert(variables->values, (void *)name,
						    (void *)rf_nginx_variables_expand(variables, directive->words[2]));
		}
	}
	return any;
}

static const char *variable(rf_nginx_variables *variables, const char *name)
{
	const struct table *table = g_hash_table_lookup(variables->tables, name);
	const struct rf_directive *server = variables->block;

	if (g_hash_table_contains(variables->values, name))
		return g_hash_table_lookup(variables->values, name);
	if (variables->depth >= RF_CONFIG_MAX_DEPTH) {
		rf_probe_cannot_tell(variables->probe, server->place, "variables that depend on so many others");
		return "";
	}
	variables->depth++;
	/* A variable that depends on itself is empty while it is evaluated, as in nginx. */
	g_hash_table_insert(variables->values, (void *)name, "");
	while (rf_directive_is(server, "location"))
		server = server->parent;
	bool is_set = run_sets(variables, server, name);
	is_set |= server != variables->block && run_sets(variables, variables->block, name);
	if (!is_set)
		g_hash_table_insert(variables->values, (void *)name,
				    (void *)(table ? look_up(variables, table) : request_variable(variables, name)));
	variables->depth--;
	return g_hash_table_lookup(variables->values, name);
}

const char *rf_nginx_variables_expand(rf_nginx_variables *variables, const char *text)
{
	g_autoptr(GString) value = g_string_new(NULL);

	while (*text && value->len <= MOST_VALUE_BYTES) {
		if (*text != '$') {
			g_string_append_c(value, *text++);
			continue;
		}
		bool braced = text[1] == '{';
		const char *start = text + 1 + braced;
		size_t length = strspn(start, NAME_CHARACTERS);
		g_autofree char *name = g_ascii_strdown(start, (gssize)length);

		g_string_append(value, variable(variables, rf_config_printf(variables->config, "%s", name)));
		text = start + length + (braced && start[length] == '}');
	}
	return value->len > MOST_VALUE_BYTES ? "" : rf_config_printf(variables->config, "%s", value->str);
}

/* The words between the parentheses of an `if`, which may touch those words or stand apart. */
static GPtrArray *condition_words(const struct rf_directive *condition)
{
	GPtrArray *words = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 1; i < condition->word_count; i++) {
		const char *word = condition->words[i];
		size_t opens = i == 1 && *word == '(', length = strlen(word);
		size_t closes = i + 1 == condition->word_count && length > opens && word[length - 1] == ')';

		if (length > opens + closes || length == 0)
			g_ptr_array_add(words, g_strndup(word + opens, length - opens - closes));
	}
	return words;
}

bool rf_nginx_variables_test(rf_nginx_variables *variables, const struct rf_directive *condition)
{
	g_autoptr(GPtrArray) words = condition_words(condition);

	if ((words->len != 1 && words->len != 3) || *(char *)words->pdata[0] != '$')
		return rf_probe_cannot_tell(variables->probe, condition->place, "this condition");
	const char *value = rf_nginx_variables_expand(variables, words->pdata[0]);
	if (words->len == 1)
		return !RF_ONE_OF(value, "", "0");
	const char *relation = words->pdata[1], *operand = words->pdata[2];
	const char *regex = rf_config_printf(variables->config, "%s%s", strchr(relation, '*') ? "(?i)" : "", operand);
	bool holds = strchr(relation, '=') ? rf_probe_equals(variables->probe, condition->place, value, operand)
					   : rf_probe_matches(variables->probe, condition->place, value, regex);
	return holds != (*relation == '!');
}
