/* Declares what nginx's importer, exporter and patcher share: the parser, and the shadow's names. */
#pragma once

#include "gateway/config/directive.h"

/* Names the log format of a shadow (a dry run beside the limits in force), and starts its zones and variables. */
#define RF_NGINX_SHADOW_NAME "ratefit_shadow"
#define RF_NGINX_SHADOW_PATH "/.ratefit-shadow" /* the path to which a shadow mirrors requests */

struct rf_export;

/*
 * Parses the files, with every `include` in place, into the children of a root. A file may be the output of `nginx -T`.
 */
const struct rf_directive *rf_nginx_parse(rf_config *config, const char *const *paths, GError **error);

bool rf_nginx_write_shadow(struct rf_export *export, GError **error);
