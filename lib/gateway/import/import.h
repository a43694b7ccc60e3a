/*
 * Turns a gateway's configuration into a policy. Each gateway has an importer, which parses its files and fills a
 * struct rf_import; gateway/import/probe.h explains how.
 */
#pragma once

#include "gateway/config/config.h"
#include "gateway/gateway.h"

struct rf_import_request {
	const char *const *paths; /* at least one; ends in NULL */
	const char *host; /* optional: the host to import, where hosts have different limits */
	const char *key; /* optional: the attribute that names the caller, as rf_parse_attribute() reads it */
	const char *const *environment; /* NAME=VALUE; may be NULL */
};

/* A field that the policy's limits count by ("caller", "by_x_org"), and the attribute of a request that fills it. */
struct rf_import_field {
	const char *role, *attribute;
};

/* The state of one import, which is passed to the gateway's importer. */
struct rf_import {
	const struct rf_import_request *request;
	rf_config *config;
	rf_policy *policy;

	/* The importer fills these before it calls rf_explore(). */
	GPtrArray *hosts; /* the host names that the configuration tells apart */
	GArray *expected; /* struct rf_place: each line that sets a limit; those that no request reaches are noted */
	enum rf_missing missing; /* what the gateway does with a request whose key is empty */

	/* rf_explore() fills these. */
	const char *host; /* the host that the policy is for; "" if the configuration names none */
	GArray *fields; /* struct rf_import_field; the importer then maps each to a field of the gateway's log */
};

/* Whatever was left out or approximated is in the config's notes, which also head the policy as a comment. */
rf_policy *rf_import(const struct rf_gateway *gateway, const struct rf_import_request *request, rf_config *config,
		     GError **error);

/* Records that the line at `place` sets a limit, so that the user is told if the policy lacks it. */
void rf_import_expect(struct rf_import *import, struct rf_place place);
void rf_import_add_host(struct rf_import *import, const char *host);
/* Sets a key of the policy's `input`. An invalid value is noted instead. */
void rf_import_set_input(struct rf_import *import, struct rf_place place, const char *key, const char *value);
/* Records in the policy's `input` that the log's field `logged_name` holds `role`. */
void rf_import_map_field(struct rf_import *import, struct rf_place place, const char *role, const char *logged_name);
/* The value of a variable in the request's `environment`, or NULL. */
const char *rf_import_getenv(const struct rf_import *import, const char *name);

bool rf_nginx_import(struct rf_import *import, GError **error);
bool rf_haproxy_import(struct rf_import *import, GError **error);
bool rf_traefik_import(struct rf_import *import, GError **error);
bool rf_envoy_import(struct rf_import *import, GError **error);
bool rf_kong_import(struct rf_import *import, GError **error);
bool rf_providers_import(struct rf_import *import, GError **error);
