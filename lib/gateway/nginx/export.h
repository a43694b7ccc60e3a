/* What nginx's export and its shadow share: the maps and zones that pick each limit's requests. */
#pragma once

#include "gateway/export/exporter.h"

#define RF_NGINX_SHADOW_NAME "ratefit_shadow" /* of its log format, and the start of its zones and variables */
#define RF_NGINX_SHADOW_PATH "/.ratefit-shadow" /* to which requests are mirrored */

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

bool rf_nginx_write_shadow(struct rf_export *export, GError **error);
