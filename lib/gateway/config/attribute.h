/*
 * An attribute names a part of a request in a way that does not depend on the gateway. It is a string: one of the
 * names below, RF_HEADER followed by a header's name in lower case, or the gateway's own spelling of anything else,
 * such as "$arg_token". The config owns the strings that these functions return.
 */
#pragma once

#include "gateway/config/config.h"

#define RF_ADDRESS "address"
#define RF_METHOD "method"
#define RF_PATH "path"
#define RF_HOST "host"
#define RF_LISTENER "listener" /* the port, frontend or entry point that took the request */
#define RF_USER "user" /* whom the gateway has authenticated */
#define RF_HEADER "header:"

/* The attribute that a flag's value means, such as `$http_x_api_key`, `X-Api-Key` or `address`. */
const char *rf_parse_attribute(rf_config *config, const char *key);
const char *rf_header_attribute(rf_config *config, const char *header);
/* The attribute as a message names it: "the header x-api-key". */
const char *rf_attribute_words(rf_config *config, const char *attribute);
/* Whether the attribute could hold a caller's name: all but the address, method, path and site could. */
bool rf_attribute_is_identity(const char *attribute);
/* The nginx variable that holds the attribute, without its `$`. */
const char *rf_nginx_variable_name(rf_config *config, const char *attribute);
/* Whether every host that `host` stands for is one that `pattern` does. In both, `*` is any text. */
bool rf_host_matches(const char *pattern, const char *host);
/* Orders hosts as gateways try them: whole names, then `*.name`, then other wildcards, each from the longest. */
int rf_compare_hosts(const char *one, const char *other);
