/*
 * Gives the values of nginx's variables for a probe, an imagined request (see gateway/import/probe.h): the request's
 * own variables, and those that `map`, `geo` and `set` derive.
 */
#pragma once

#include "gateway/config/directive.h"
#include "gateway/import/probe.h"

typedef struct rf_nginx_variables rf_nginx_variables;

/* The config owns it. */
rf_nginx_variables *rf_nginx_variables_new(rf_config *config);
/* Defines the variable of a `map` or `geo` block. */
bool rf_nginx_variables_define(rf_nginx_variables *variables, const struct rf_directive *block, GError **error);

/* Starts on a new probe. `block` is its location, or else its server. */
void rf_nginx_variables_begin(rf_nginx_variables *variables, rf_probe *probe, const struct rf_directive *block);
/* The value of a text such as "$tier:$http_x_api_key". */
const char *rf_nginx_variables_expand(rf_nginx_variables *variables, const char *text);
/* Whether the condition of an `if` holds. */
bool rf_nginx_variables_test(rf_nginx_variables *variables, const struct rf_directive *condition);
