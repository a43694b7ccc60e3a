/* What nginx's export and its shadow share: the maps and zones that pick each limit's requests. */
#pragma once

#include "gateway/export/exporter.h"

/* Where a request's fields are found, and what the names that we define start with. */
struct rf_nginx_writer {
	struct rf_export *export;
	const char *prefix, *short_prefix, *zone_prefix; /* of variables, of those of one limit, and of zones */
	const char *key, *tier, *address, *counted_address; /* variables, with their `$`; `tier` may be NULL */
	GHashTable *roles; /* likewise, by role */
};

/* Writes the maps and each limit's zone. Returns the `limit_req` and `limit_conn` lines, for the block that applies
 * them. */
const GPtrArray *rf_nginx_write_zones(const struct rf_nginx_writer *writer);
const char *rf_nginx_quote(rf_config *config, const char *text);
/* A key of a map that matches just this text. */
const char *rf_nginx_map_key(rf_config *config, const char *key);
/* The variable, with its `$`, that holds a source. */
const char *rf_nginx_attribute_variable(struct rf_export *export, const char *attribute);

size_t rf_nginx_longest_caller(struct rf_export *export);
