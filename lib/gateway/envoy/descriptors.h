/*
 * Envoy describes a request by descriptors: lists of keys and values, which a route's actions make. It finds a limit by
 * following a descriptor's entries down a tree. These functions do that for a probe, an imagined request (see
 * gateway/import/probe.h).
 */
#pragma once

#include "gateway/import/probe.h"

struct rf_descriptor_entry {
	const char *key, *value; /* the value may hold placeholders */
};

typedef struct rf_descriptor_tree rf_descriptor_tree;

/* The config owns it. */
rf_descriptor_tree *rf_descriptor_tree_new(rf_config *config, struct rf_place place);
/* The branch for an entry, new if there was none. A NULL value is the wildcard. */
rf_descriptor_tree *rf_descriptor_tree_branch(rf_descriptor_tree *tree, const char *key, const char *value);
/*
 * Sets the limit at this branch. One with no algorithm still matches, but limits nothing. Any other has as its `origin`
 * a list of the YAML nodes that hold its numbers.
 */
void rf_descriptor_tree_set(rf_descriptor_tree *tree, const struct rf_applied_limit *applied);
/*
 * Call it once the tree is complete. It merges branches with the same limits, and has the import expect those limits.
 */
void rf_descriptor_tree_finish(rf_descriptor_tree *tree, struct rf_import *import);

/*
 * Finds a descriptor's limit, and copies it to `applied` with its key. With `backtracks`, the wildcard is tried when a
 * matching value leads to no limit: the local filter does that, and the rate limit service does not.
 */
bool rf_descriptor_tree_find(const rf_descriptor_tree *tree, rf_probe *probe, const GArray *entries, bool backtracks,
			     struct rf_applied_limit *applied);
/* Guesses the probe's descriptors where no actions are known, by taking each key for the attribute of that name. */
void rf_descriptor_tree_guess(const rf_descriptor_tree *tree, rf_probe *probe, GPtrArray *descriptors);
