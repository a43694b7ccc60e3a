/* Reads YAML and JSON configurations. */
#pragma once

#include "gateway/import/import.h"

/* Every document of a YAML or JSON file, out of Kubernetes lists and ConfigMaps too, as a list that the config owns. */
const rf_yaml *rf_import_yaml(struct rf_import *import, const char *path, GError **error);

/* A map's entry under any spelling of `key`, as these gateways ignore case and underscores; or NULL. */
const rf_yaml *rf_import_get(const rf_yaml *map, const char *key);
const char *rf_import_text(const rf_yaml *map, const char *key, const char *otherwise);
bool rf_import_flag(const rf_yaml *map, const char *key, bool otherwise);
/* Calls `visit` for the node and, where that returns true, for all below it. */
void rf_import_walk(const rf_yaml *node, bool (*visit)(const rf_yaml *node, void *context), void *context);

static inline struct rf_place rf_yaml_place(const rf_yaml *node)
{
	return (struct rf_place){ node->file, node->line };
}
