/* Reads a gateway's YAML or JSON files, unpacks Kubernetes' wrappers around them, and looks up their keys. */
#include "gateway/import/documents.h"

/* Parses a YAML or JSON file that a ConfigMap holds as text, and appends its documents. */
static void add_config_map_file(rf_config *config, rf_yaml *documents, const rf_yaml *entry, const char *text)
{
	if (!entry->key || !entry->text || !g_regex_match_simple("\\.(ya?ml|json)$", entry->key, G_REGEX_RAW, 0))
		return;
	g_autoptr(rf_yaml) parsed = rf_yaml_parse_embedded(entry, rf_str_of(text), NULL);
	if (!parsed) {
		rf_config_note(config, rf_yaml_place(entry), "%s is left out: it is not valid YAML", entry->key);
		return;
	}
	for (size_t i = 0; i < rf_yaml_length(parsed); i++)
		rf_yaml_add(documents, NULL, rf_yaml_copy(rf_yaml_at(parsed, i)));
}

/* Copies the documents. The items of a Kubernetes list, and the files in a ConfigMap, become documents too. */
static void unpack(rf_config *config, rf_yaml *documents, const rf_yaml *list, const char *text)
{
	for (size_t i = 0; i < rf_yaml_length(list); i++) {
		const rf_yaml *document = rf_yaml_at(list, i), *files = rf_import_get(document, "data");
		const char *kind = rf_import_text(document, "kind", "");
		if (g_str_has_suffix(kind, "List"))
			unpack(config, documents, rf_import_get(document, "items"), text);
		else
			rf_yaml_add(documents, NULL, rf_yaml_copy(document));
		for (size_t f = 0; g_str_equal(kind, "ConfigMap") && f < rf_yaml_length(files); f++)
			add_config_map_file(config, documents, rf_yaml_at(files, f), text);
	}
}

const rf_yaml *rf_import_yaml_text(struct rf_import *import, const char *text, const char *path, GError **error)
{
	rf_yaml *written = rf_yaml_parse_all(rf_str_of(text), path, error);
	if (!written)
		return NULL;
	rf_config_keep(import->config, written, (GDestroyNotify)rf_yaml_free);
	rf_yaml *documents = rf_config_keep(import->config, rf_yaml_new(RF_YAML_LIST), (GDestroyNotify)rf_yaml_free);
	unpack(import->config, documents, written, text);
	return documents;
}

const rf_yaml *rf_import_yaml(struct rf_import *import, const char *path, GError **error)
{
	const char *text = rf_config_read(import->config, path, error);

	return text ? rf_import_yaml_text(import, text, path, error) : NULL;
}

static bool same_key(const char *a, const char *b)
{
	for (;; a++, b++) {
		while (*a == '_')
			a++;
		while (*b == '_')
			b++;
		if (!*a || (*a != *b && ((*a ^ *b) != ('a' ^ 'A') || !g_ascii_isalpha(*a))))
			return *a == *b;
	}
}

const rf_yaml *rf_import_get(const rf_yaml *map, const char *key)
{
	size_t count = map && map->kind == RF_YAML_MAP ? rf_yaml_length(map) : 0;

	for (size_t i = 0; i < count; i++) {
		const rf_yaml *entry = rf_yaml_at(map, i);
		if (same_key(entry->key, key) && entry->kind != RF_YAML_NULL)
			return entry;
	}
	return NULL;
}

const char *rf_import_text(const rf_yaml *map, const char *key, const char *otherwise)
{
	const rf_yaml *node = rf_import_get(map, key);

	return node && node->text ? node->text : otherwise;
}

bool rf_import_flag(const rf_yaml *map, const char *key, bool otherwise)
{
	return g_ascii_strcasecmp(rf_import_text(map, key, otherwise ? "true" : "false"), "true") == 0;
}

GPtrArray *rf_import_texts(rf_config *config, const rf_yaml *node)
{
	g_auto(GStrv) listed = g_strsplit(node && node->text ? node->text : "", ",", -1);
	GPtrArray *texts = rf_config_list(config);

	for (char **text = listed; *text; text++)
		g_ptr_array_add(texts, (void *)rf_config_printf(config, "%s", g_strstrip(*text)));
	for (size_t i = 0; i < rf_yaml_length(node); i++)
		if (rf_yaml_at(node, i)->text)
			g_ptr_array_add(texts, rf_yaml_at(node, i)->text);
	return texts;
}

bool rf_import_key_is_among(const rf_yaml *entry, const char *keys)
{
	g_auto(GStrv) words = g_strsplit(keys, " ", -1);

	for (char **word = words; entry->key && *word; word++)
		if (same_key(entry->key, *word))
			return true;
	return false;
}

void rf_import_note_unknown_keys(struct rf_import *import, const rf_yaml *map, const char *known)
{
	for (size_t i = 0; i < rf_yaml_length(map); i++) {
		const rf_yaml *entry = rf_yaml_at(map, i);
		if (entry->key && entry->kind != RF_YAML_NULL && !rf_import_key_is_among(entry, known))
			rf_import_note_unknown(import, rf_yaml_place(entry), entry->key);
	}
}

void rf_import_walk(const rf_yaml *node, bool (*visit)(const rf_yaml *node, void *context), void *context)
{
	size_t count = node && visit(node, context) ? rf_yaml_length(node) : 0;

	for (size_t i = 0; i < count; i++)
		rf_import_walk(rf_yaml_at(node, i), visit, context);
}
