/* Spells texts and numbers for nginx's configuration. The config owns what these functions return. */
#pragma once

#include "gateway/config/config.h"
#include "limiter/limiter.h"

#define RF_NGINX_SHORT_KEY_BYTES 30 /* fits a bucket of a map's default size */

const char *rf_nginx_quote(rf_config *config, const char *text);
/* Keys of a map that match just this text: a plain one if it can be, or a regex. */
const char *rf_nginx_map_key(rf_config *config, const char *key);
const char *rf_nginx_regex_key(rf_config *config, const char *key);
/* The rate's period must be a second or a minute. */
const char *rf_nginx_rate(rf_config *config, struct rf_rate rate);
/* The options of a limit_req, each after a space. */
const char *rf_nginx_options(rf_config *config, const struct rf_rule *rule);
