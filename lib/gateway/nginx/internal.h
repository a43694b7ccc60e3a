/* Declares what the files of nginx's importer and exporter share: parsing, locations, the log and the shadow. */
#pragma once

#include "gateway/config/directive.h"
#include "gateway/import/probe.h"

/* Names the log format of a shadow (a dry run beside the limits in force), and starts its zones and variables. */
#define RF_NGINX_SHADOW_NAME "ratefit_shadow"
#define RF_NGINX_SHADOW_PATH "/.ratefit-shadow" /* the path to which a shadow mirrors requests */

struct rf_export;

/*
 * Parses the files, with every `include` in place, into the children of a root. A file may be the output of `nginx -T`.
 */
const struct rf_directive *rf_nginx_parse(rf_config *config, const char *const *paths, GError **error);

struct rf_nginx_location_cache {
	rf_config *config;
	GHashTable *by_block; /* starts empty: each block's locations, in the order in which to try them */
};

/*
 * Moves `*block` to the location inside it that nginx picks for the probe's path. Returns whether that match ends the
 * search, as an exact or a regex match does.
 */
bool rf_nginx_locate(struct rf_nginx_location_cache *cache, rf_probe *probe, const struct rf_directive **block);

/*
 * Fills the policy's `input` from the server's access log. The lists hold every limit_req and limit_conn directive, and
 * every log_format.
 */
void rf_nginx_describe_log(struct rf_import *import, const struct rf_directive *server, const GPtrArray *limits,
			   const GPtrArray *log_formats);

bool rf_nginx_write_shadow(struct rf_export *export, GError **error);
