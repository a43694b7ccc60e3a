/* The private parts of this folder. */
#pragma once

#include "gateway/config/directive.h"
#include "gateway/import/probe.h"

#define RF_NGINX_SHADOW_NAME "ratefit_shadow" /* of its log format, and the start of its zones and variables */
#define RF_NGINX_SHADOW_PATH "/.ratefit-shadow" /* to which requests are mirrored */

struct rf_export;

/* The root has the files' directives as its children. A file may also be the output of `nginx -T`. */
const struct rf_directive *rf_nginx_parse(rf_config *config, const char *const *paths, GError **error);

struct rf_nginx_location_cache {
	rf_config *config;
	GHashTable *by_block; /* starts empty: each block's locations, in the order in which to try them */
};

/* Moves `*block` to the location of the request. Returns whether the match is final, as a prefix's is not. */
bool rf_nginx_locate(struct rf_nginx_location_cache *cache, rf_probe *probe, const struct rf_directive **block);

/* Fills the policy's `input`. The lists hold all limit_req and limit_conn directives, and all log_format ones. */
void rf_nginx_describe_log(struct rf_import *import, const struct rf_directive *server, const GPtrArray *limits,
			   const GPtrArray *log_formats);

bool rf_nginx_write_shadow(struct rf_export *export, GError **error);
