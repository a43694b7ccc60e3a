/* Builds and searches YAML trees, and reads their nodes as typed values, with errors that name the file and line. */
#include "yaml/tree.h"

#include <inttypes.h>

rf_yaml *rf_yaml_new(enum rf_yaml_kind kind)
{
	rf_yaml *node = g_new0(rf_yaml, 1);
	node->kind = kind;
	if (kind == RF_YAML_LIST || kind == RF_YAML_MAP)
		node->children = g_ptr_array_new_with_free_func((GDestroyNotify)rf_yaml_free);
	return node;
}

void rf_yaml_free(rf_yaml *node)
{
	if (!node)
		return;
	g_free(node->key);
	g_free(node->text);
	g_free(node->comment);
	g_clear_pointer(&node->children, g_ptr_array_unref);
	g_clear_pointer(&node->file, g_ref_string_release);
	g_free(node);
}

rf_yaml *rf_yaml_copy(const rf_yaml *node)
{
	if (!node)
		return NULL;
	rf_yaml *copy = g_memdup2(node, sizeof(*node));
	copy->key = g_strdup(node->key);
	copy->text = g_strdup(node->text);
	copy->comment = g_strdup(node->comment);
	copy->file = node->file ? g_ref_string_acquire(node->file) : NULL;
	if (node->children)
		copy->children = g_ptr_array_new_full(node->children->len, (GDestroyNotify)rf_yaml_free);
	for (size_t i = 0; i < rf_yaml_length(node); i++)
		g_ptr_array_add(copy->children, rf_yaml_copy(rf_yaml_at(node, i)));
	return copy;
}

rf_yaml *rf_yaml_add(rf_yaml *parent, const char *key, rf_yaml *node)
{
	char *own_key = g_strdup(key);
	g_free(node->key);
	node->key = own_key;
	g_ptr_array_add(parent->children, node);
	return node;
}

rf_yaml *rf_yaml_add_plain(rf_yaml *parent, const char *key, const char *text)
{
	rf_yaml *node = rf_yaml_add(parent, key, rf_yaml_new(RF_YAML_SCALAR));
	node->text = g_strdup(text);
	return node;
}

rf_yaml *rf_yaml_add_text(rf_yaml *parent, const char *key, const char *text)
{
	rf_yaml *node = rf_yaml_add_plain(parent, key, text);
	node->quoted = true;
	return node;
}

rf_yaml *rf_yaml_add_count(rf_yaml *parent, const char *key, int64_t count)
{
	return rf_yaml_add_plain(parent, key, rf_words_printf("%" PRId64, count).text);
}

rf_yaml *rf_yaml_add_texts(rf_yaml *parent, const char *key, const char *const *texts)
{
	rf_yaml *list = rf_yaml_add(parent, key, rf_yaml_new(RF_YAML_LIST));
	list->flow = true;
	for (; texts && *texts; texts++)
		rf_yaml_add_text(list, NULL, *texts);
	return list;
}

size_t rf_yaml_length(const rf_yaml *node)
{
	return node && node->children ? node->children->len : 0;
}

const rf_yaml *rf_yaml_at(const rf_yaml *node, size_t index)
{
	return index < rf_yaml_length(node) ? node->children->pdata[index] : NULL;
}

const rf_yaml *rf_yaml_get(const rf_yaml *map, const char *key)
{
	if (!map || map->kind != RF_YAML_MAP)
		return NULL;
	for (size_t i = 0; i < map->children->len; i++) {
		const rf_yaml *entry = map->children->pdata[i];
		if (strcmp(entry->key, key) == 0)
			return entry->kind == RF_YAML_NULL ? NULL : entry;
	}
	return NULL;
}

const char *rf_yaml_get_text(const rf_yaml *map, const char *key)
{
	const rf_yaml *node = rf_yaml_get(map, key);
	return node ? node->text : NULL;
}

bool rf_yaml_locate(const rf_yaml *node, GError **error)
{
	if (node->file && node->line > 0)
		g_prefix_error(error, "%s:%" PRId64 ": ", node->file, node->line);
	else if (node->file)
		g_prefix_error(error, "%s: ", node->file);
	return false;
}

bool rf_yaml_fail(const rf_yaml *node, GError **error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(RF_ERROR, RF_ERROR_INPUT, format, arguments));
	va_end(arguments);
	return rf_yaml_locate(node, error);
}

bool rf_yaml_fail_unknown(const rf_yaml *node, const char *noun, const char *typed, const char *const *known,
			  GError **error)
{
	const char *nearest = rf_nearest_name(typed, known);
	if (nearest)
		return rf_yaml_fail(node, error, "unknown %s '%s' (did you mean '%s'?)", noun, typed, nearest);
	if (!*known)
		return rf_yaml_fail(node, error, "unknown %s '%s' (there is no %s yet)", noun, typed, noun);
	g_autofree char *all = g_strjoinv(", ", (char **)known);
	return rf_yaml_fail(node, error, "unknown %s '%s' (try one of %s)", noun, typed, all);
}

bool rf_yaml_expect(const rf_yaml *node, enum rf_yaml_kind kind, GError **error)
{
	static const char *const kinds[] = { "nothing", "one value", "a list", "keys with values" };
	if (!node || node->kind == kind || (node->kind == RF_YAML_NULL && kind != RF_YAML_SCALAR))
		return true;
	if (node->key)
		return rf_yaml_fail(node, error, "'%s' takes %s, but has %s", node->key, kinds[kind],
				    kinds[node->kind]);
	return rf_yaml_fail(node, error, "expected %s, but found %s", kinds[kind], kinds[node->kind]);
}

bool rf_yaml_check_keys(const rf_yaml *map, const char *const *known, GError **error)
{
	if (!rf_yaml_expect(map, RF_YAML_MAP, error))
		return false;
	for (size_t i = 0; i < rf_yaml_length(map); i++) {
		const rf_yaml *entry = rf_yaml_at(map, i);
		if (g_strv_contains(known, entry->key))
			continue;
		if (map->flow && entry->kind == RF_YAML_NULL && g_ascii_isdigit(entry->key[0]))
			return rf_yaml_fail(entry, error,
					    "a comma cut '%s' off a value (write 10000 or 10k, not 10,000)",
					    entry->key);
		return rf_yaml_fail_unknown(entry, "key", entry->key, known, error);
	}
	return true;
}

bool rf_yaml_text(const rf_yaml *node, const char **text, GError **error)
{
	if (!rf_yaml_expect(node, RF_YAML_SCALAR, error))
		return false;
	if (node)
		*text = node->text;
	return true;
}

/* Prefixes a value parser's error with the node's file, line and key. Returns false. */
static bool prefix_key_and_line(const rf_yaml *node, GError **error)
{
	if (node->key)
		g_prefix_error(error, "%s: ", node->key);
	return rf_yaml_locate(node, error);
}

bool rf_yaml_flag(const rf_yaml *node, bool *flag, GError **error)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on" };
	if (!node || !rf_yaml_expect(node, RF_YAML_SCALAR, error))
		return !node;
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		if (g_ascii_strcasecmp(node->text, words[i]) == 0) {
			*flag = i % 2;
			return true;
		}
	}
	rf_fail(error, "'%s' is neither true nor false", node->text);
	return prefix_key_and_line(node, error);
}

bool rf_yaml_count(const rf_yaml *node, int64_t least, int64_t most, int64_t *count, GError **error)
{
	if (!node || !rf_yaml_expect(node, RF_YAML_SCALAR, error))
		return !node;
	int64_t read;
	if (!rf_parse_count(node->text, &read, error))
		return prefix_key_and_line(node, error);
	if (read < least || read > most) {
		rf_fail(error, "%s is too %s (the %s is %s)", node->text, read < least ? "small" : "large",
			read < least ? "least" : "most", rf_count_words(read < least ? least : most).text);
		return prefix_key_and_line(node, error);
	}
	*count = read;
	return true;
}

bool rf_yaml_duration(const rf_yaml *node, int64_t *duration_us, GError **error)
{
	return !node || (rf_yaml_expect(node, RF_YAML_SCALAR, error) &&
			 (rf_parse_duration(node->text, duration_us, error) || prefix_key_and_line(node, error)));
}

bool rf_yaml_rate(const rf_yaml *node, struct rf_rate *rate, GError **error)
{
	return !node || (rf_yaml_expect(node, RF_YAML_SCALAR, error) &&
			 (rf_parse_rate(node->text, rate, error) || prefix_key_and_line(node, error)));
}

bool rf_yaml_share(const rf_yaml *node, struct rf_share *share, GError **error)
{
	return !node || (rf_yaml_expect(node, RF_YAML_SCALAR, error) &&
			 (rf_parse_share(node->text, share, error) || prefix_key_and_line(node, error)));
}

bool rf_yaml_choice(const rf_yaml *node, const char *const *choices, int *index, GError **error)
{
	if (!node || !rf_yaml_expect(node, RF_YAML_SCALAR, error))
		return !node;
	for (int i = 0; choices[i]; i++) {
		if (strcmp(node->text, choices[i]) == 0) {
			*index = i;
			return true;
		}
	}
	return rf_yaml_fail_unknown(node, node->key ? node->key : "value", node->text, choices, error);
}

bool rf_yaml_texts(const rf_yaml *node, GStrv *texts, GError **error)
{
	if (!node)
		return true;
	bool single = node->kind == RF_YAML_SCALAR;
	if (!single && !rf_yaml_expect(node, RF_YAML_LIST, error))
		return false;
	size_t count = single ? 1 : rf_yaml_length(node);
	g_auto(GStrv) read = count ? g_new0(char *, count + 1) : NULL;
	for (size_t i = 0; i < count; i++) {
		const rf_yaml *item = single ? node : rf_yaml_at(node, i);
		if (!rf_yaml_expect(item, RF_YAML_SCALAR, error))
			return false;
		read[i] = g_strdup(item->text);
	}
	g_strfreev(*texts);
	*texts = g_steal_pointer(&read);
	return true;
}
