/*
 * Changes values in a YAML or JSON file where they stand, and keeps its comments, quotes and layout. The nodes must be
 * from rf_import_yaml(). `text` is a number, a duration or a flag. A value that reads as `text` already is left alone.
 */
#pragma once

#include "gateway/import/documents.h"
#include "gateway/patch/patcher.h"

/* An alias gives way to the value, and a variable gets it as its default. It fails for any other indirect spelling. */
bool rf_patch_yaml_scalar(struct rf_patch *patch, const rf_yaml *node, const char *text, GError **error);
/* Gives a key of the map this value. The key, matched as by rf_import_get(), is added if it is missing or from `<<`. */
bool rf_patch_yaml_set(struct rf_patch *patch, const rf_yaml *map, const char *key, const char *text, GError **error);
/* Where the key of an entry with a scalar value ends; 0 if it is not on the value's line. */
size_t rf_patch_yaml_key_end(const struct rf_patch *patch, const rf_yaml *entry);
/* Gives an entry another key. Returns false, and changes nothing, if the map has that key or only borrows the entry. */
bool rf_patch_yaml_rename(struct rf_patch *patch, const rf_yaml *map, const rf_yaml *entry, const char *key);
