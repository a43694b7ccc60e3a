/* Attributes name the parts of a request. */
#pragma once

#include "gateway/config/config.h"

#define RF_ADDRESS "address"
#define RF_METHOD "method"
#define RF_PATH "path"
#define RF_HOST "host"
#define RF_USER "user" /* whom the gateway has authenticated */
#define RF_HEADER "header:"

/* The source that a flag such as `$http_x_api_key`, `X-Api-Key` or `address` means. */
const char *rf_parse_attribute(rf_config *config, const char *key);
const char *rf_header_attribute(rf_config *config, const char *header);
/* "the header x-api-key" */
const char *rf_attribute_words(rf_config *config, const char *attribute);
/* Whether it could name a caller. */
bool rf_attribute_is_identity(const char *attribute);
/* The variable, without its `$`, that holds a source. */
const char *rf_nginx_variable_name(rf_config *config, const char *attribute);
