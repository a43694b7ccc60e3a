/* Writes the maps and zones that pick each limit's requests, for both nginx's export and its shadow (a dry run). */
#pragma once

#include "gateway/export/exporter.h"
#include "gateway/nginx/syntax.h"

/* Says which variables hold a request's attributes, and how the names that the export defines start. */
struct rf_nginx_writer {
	struct rf_export *export;
	/* Of shared variables, of one limit's variables, and of zones. */
	const char *prefix, *short_prefix, *zone_prefix;
	const char *key, *tier, *address, *counted_address, *host; /* variables, with their `$`; `tier` may be NULL */
	GHashTable *roles; /* by role, the variable that holds `org` or a field of the user's own */
	bool writes_only_keys; /* and no zones */
	GHashTable *keys; /* optional: it gets the key of each struct rf_exported_limit's zone */
};

/* A writer for limits that read the request itself. */
struct rf_nginx_writer rf_nginx_writer_new(struct rf_export *export, const char *prefix, const char *short_prefix,
					   const char *zone_prefix);
/*
 * Returns the id of a request's route: a variable whose name starts with `stem`, or the id itself if it never varies.
 */
const char *rf_nginx_write_routes(const struct rf_nginx_writer *writer, const GPtrArray *ids, const char *stem);
/* After the zones, writes the maps and the directive that give refusals their Retry-After. */
void rf_nginx_write_retry_after(const struct rf_nginx_writer *writer);

/* Writes the maps and zones. Returns the `limit_req` and `limit_conn` lines, for the block that applies them. */
const GPtrArray *rf_nginx_write_zones(const struct rf_nginx_writer *writer);
/* The variable that holds an attribute, with its `$`. */
const char *rf_nginx_attribute_variable(struct rf_export *export, const char *attribute);

/* The length in bytes of the longest name among the listed callers. */
size_t rf_nginx_longest_caller(struct rf_export *export);
