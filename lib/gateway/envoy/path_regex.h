/*
 * A policy matches paths without their query. Envoy's rate limit actions see only the header :path, which holds the
 * query too, and a regex must match all of it. These functions convert between the two.
 */
#pragma once

#include "gateway/config/paths.h"

/*
 * A regex for all of :path that matches exactly if the path passes the test, whatever the query. RE2 must take the
 * test.
 */
const char *rf_envoy_path_regex(rf_config *config, const struct rf_path_test *test);
/* A policy's regex for the texts without a query that match all of Envoy's `regex`. */
const char *rf_envoy_whole_regex(rf_config *config, const char *regex);
/* The regexes that `|` joins outside all brackets; the regex alone if a flag reaches across them. */
const GPtrArray *rf_envoy_alternatives(rf_config *config, const char *regex);
/* Whether a query can change the answer of a regex on all of :path. In doubt, it can. */
bool rf_envoy_query_matters(rf_config *config, const char *regex);
