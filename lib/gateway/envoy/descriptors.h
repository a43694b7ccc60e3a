/* Envoy's descriptors: the actions that make them of a request, and the trees of limits that they are looked up in. */
#pragma once

#include "gateway/import/probe.h"

struct rf_descriptor_entry {
	const char *key, *value; /* a probe's value */
};

/* Whether a route's `match` takes the request. */
bool rf_envoy_route_matches(rf_config *config, const rf_yaml *match, rf_probe *probe);
/* The entries that one item of `rate_limits` makes; NULL if an action finds nothing. */
GArray *rf_envoy_descriptor(rf_config *config, const rf_yaml *rate_limit, rf_probe *probe);

typedef struct rf_descriptor_tree rf_descriptor_tree;

/* The config owns it. */
rf_descriptor_tree *rf_descriptor_tree_new(rf_config *config, struct rf_place place);
/* The branch for an entry, new if there was none. A NULL value is the wildcard. */
rf_descriptor_tree *rf_descriptor_tree_branch(rf_descriptor_tree *tree, const char *key, const char *value);
/* A use with no algorithm is a match that limits nothing. */
void rf_descriptor_tree_set(rf_descriptor_tree *tree, const struct rf_applied_limit *applied);
/* Once all is added: joins branches that are alike, and has the import expect the limits. */
void rf_descriptor_tree_finish(rf_descriptor_tree *tree, struct rf_import *import);

/* Sets `use`, with its key. The service never goes back to a wildcard once a value has matched; the filter does. */
bool rf_descriptor_tree_find(const rf_descriptor_tree *tree, rf_probe *probe, const GArray *entries, bool backtracks,
			     struct rf_applied_limit *applied);
/* Adds to `descriptors` one for each chain of keys, taking each key for the field of that name. */
void rf_descriptor_tree_guess(const rf_descriptor_tree *tree, rf_probe *probe, GPtrArray *descriptors);
