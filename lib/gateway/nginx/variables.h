/*
 * Gives the values of nginx's variables for a probe, an imagined request (see gateway/import/probe.h): the request's
 * own variables, and those that `map`, `geo` and `set` derive. A variable is evaluated only when it is read, so that
 * the conditions on which no limit depends are never tested.
 */
#pragma once

#include "gateway/config/directive.h"
#include "gateway/nginx/uri.h"

typedef struct rf_nginx_variables rf_nginx_variables;

/* The config owns it. */
rf_nginx_variables *rf_nginx_variables_new(rf_config *config);
/* Defines the variable of a `map` or `geo` block, or of an `auth_request_set`. */
bool rf_nginx_variables_define(rf_nginx_variables *variables, const struct rf_directive *directive, GError **error);

/* What the variables say of the server that takes a probe. */
struct rf_nginx_server_facts {
	const char *name, *port;
	bool uses_tls;
};

void rf_nginx_variables_begin(rf_nginx_variables *variables, rf_probe *probe, struct rf_nginx_server_facts server);
void rf_nginx_variables_set_uri(rf_nginx_variables *variables, const struct rf_nginx_uri *uri);
/* Records that the probe passes a `set`, or an `if` that has only such directives. */
void rf_nginx_variables_pass(rf_nginx_variables *variables, const struct rf_directive *directive);
/* How many it has passed. Going back to that count forgets the later ones. */
size_t rf_nginx_variables_passed(const rf_nginx_variables *variables);
void rf_nginx_variables_go_back(rf_nginx_variables *variables, size_t passed);
/* From now on the probe is refused with `status`, and the variable `verdict` says so. */
void rf_nginx_variables_refuse(rf_nginx_variables *variables, const char *verdict, const char *status);

/* The value of a text such as "$tier:$http_x_api_key", which stands at `place`. */
const char *rf_nginx_variables_expand(rf_nginx_variables *variables, struct rf_place place, const char *text);
/* Whether the condition of an `if` holds. It is RF_MAYBE if that depends on what a policy cannot test. */
enum rf_tristate rf_nginx_variables_test(rf_nginx_variables *variables, const struct rf_directive *condition);
/* Tells the probe each value that a map has given for it. `logged` names the variables that the log has. */
void rf_nginx_variables_report(const rf_nginx_variables *variables, const GPtrArray *logged);
/* The entries of maps whose captured part was taken for the whole of the map's subject. */
const GPtrArray *rf_nginx_variables_captures(const rf_nginx_variables *variables);
/* The names of the variables in a text, in lower case and without the `$`. */
GPtrArray *rf_nginx_variable_names(rf_config *config, const char *text);
