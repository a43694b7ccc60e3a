/*
 * A policy's routes are tried in order, but Envoy runs every rate limit action that matches, and each is one list of
 * conditions that must all hold. So an export splits the requests of some routes into cases that exclude each other.
 */
#pragma once

#include "gateway/export/routes.h"

/* A value must match one of `any`, unless that is empty, and none of `none`. */
struct rf_envoy_term {
	GPtrArray *any, *none;
};

struct rf_envoy_case {
	struct rf_envoy_term hosts, methods; /* of names; in a host's, `*` is any text */
	struct rf_envoy_term paths; /* of struct rf_path_test */
};

/*
 * What all limits' cases start from: the tests of paths that each host and method meets. The export's config owns it.
 */
typedef struct rf_envoy_routes rf_envoy_routes;

const rf_envoy_routes *rf_envoy_routes_new(struct rf_export *export);
/*
 * The struct rf_envoy_case for the routes that are `chosen`, by index. `joins_paths` makes fewer cases; without it, the
 * `any` of each has one path at most.
 */
GPtrArray *rf_envoy_cases(const rf_envoy_routes *routes, const bool *chosen, bool joins_paths);

/* Regexes for all of a header: any of these names, and any of these hosts on any port. */
const char *rf_envoy_names_regex(rf_config *config, const GPtrArray *names);
const char *rf_envoy_hosts_regex(rf_config *config, const GPtrArray *hosts);
