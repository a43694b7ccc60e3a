/* Helps the importers of gateways that are configured in YAML or JSON to read their documents. */
#pragma once

#include "gateway/import/import.h"

/* Lists every document of a file, also those inside Kubernetes lists and ConfigMaps. The config owns the list. */
const rf_yaml *rf_import_yaml(struct rf_import *import, const char *path, GError **error);
/* The same for a file's text, or for one in which everything stands where it does in the file. */
const rf_yaml *rf_import_yaml_text(struct rf_import *import, const char *text, const char *path, GError **error);

/* A map's entry for `key`, ignoring case and underscores as these gateways do. NULL if it is absent or null. */
const rf_yaml *rf_import_get(const rf_yaml *map, const char *key);
const char *rf_import_text(const rf_yaml *map, const char *key, const char *otherwise);
bool rf_import_flag(const rf_yaml *map, const char *key, bool otherwise);
/* The texts of a list's scalars, or of a scalar such as `a, b`. The config owns the list. */
GPtrArray *rf_import_texts(rf_config *config, const rf_yaml *node);
/* Whether the entry's key is one of the words of `keys`, as rf_import_get() compares them. */
bool rf_import_key_is_among(const rf_yaml *entry, const char *keys);
/* Notes each key of the map that has a value, and is not among the words of `known`. */
void rf_import_note_unknown_keys(struct rf_import *import, const rf_yaml *map, const char *known);
/* Calls `visit` for the node and, where that returns true, for all below it. */
void rf_import_walk(const rf_yaml *node, bool (*visit)(const rf_yaml *node, void *context), void *context);

static inline struct rf_place rf_yaml_place(const rf_yaml *node)
{
	return (struct rf_place){ node->file, node->line };
}
