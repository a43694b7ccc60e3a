/*
 * Parses a SPEC, which is a map written as one command-line argument: a first word, then KEY=VALUE pairs and bare
 * flags, as in 'nginx rate=1/s nodelay'.
 */
#include "yaml/tree.h"

/* A value that begins with a bracket or a quote is YAML, one with commas is a list, and any other is a scalar. */
static rf_yaml *read_value(const char *text, const char *origin, GError **error)
{
	if (*text && strchr("[{\"'", *text))
		return rf_yaml_parse(rf_str_of(text), origin, error);
	if (!strchr(text, ',')) {
		rf_yaml *scalar = rf_yaml_new(RF_YAML_SCALAR);
		scalar->text = g_strdup(text);
		return scalar;
	}
	g_auto(GStrv) items = g_strsplit(text, ",", 0);
	rf_yaml *list = rf_yaml_new(RF_YAML_LIST);
	for (char **item = items; *item; item++)
		rf_yaml_add_plain(list, NULL, *item);
	return list;
}

static void set_origin(rf_yaml *node, char *origin)
{
	g_clear_pointer(&node->file, g_ref_string_release);
	node->file = g_ref_string_acquire(origin);
	node->line = 0;
	for (size_t i = 0; i < rf_yaml_length(node); i++)
		set_origin(node->children->pdata[i], origin);
}

static bool read_word(rf_yaml *map, const char *word, const char *origin, GError **error)
{
	size_t key_len = strcspn(word, "=");
	g_autofree char *key = g_strdelimit(g_strndup(word, key_len), "-", '_');
	if (rf_yaml_get(map, key))
		return rf_fail_at(error, origin, 0, "'%s' is given twice (keep one)", key);
	rf_yaml *value = read_value(word[key_len] ? word + key_len + 1 : "true", origin, error);
	return value && rf_yaml_add(map, key, value);
}

rf_yaml *rf_yaml_from_spec(const char *spec, const char *first_key, GError **error)
{
	g_autofree char *quoted = g_strdup_printf("'%s'", spec);
	g_autoptr(GRefString) origin = g_ref_string_new(quoted);
	g_auto(GStrv) words = NULL;
	if (!g_shell_parse_argv(spec, NULL, &words, NULL)) {
		rf_fail_at(error, origin, 0,
			   "it is empty, or a quote is left open (write the %s, then KEY=VALUE pairs)", first_key);
		return NULL;
	}
	g_autoptr(rf_yaml) map = rf_yaml_new(RF_YAML_MAP);
	for (char **word = words; *word; word++) {
		if (word == words && !strchr(*word, '='))
			rf_yaml_add_plain(map, first_key, *word);
		else if (!read_word(map, *word, origin, error))
			return NULL;
	}
	map->flow = true;
	set_origin(map, origin);
	return g_steal_pointer(&map);
}
