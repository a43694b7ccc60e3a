/* A gateway's configuration as a policy. */
#pragma once

#include "gateway/config/config.h"
#include "gateway/gateway.h"

struct rf_import_request {
	const char *const *paths; /* at least one; ends in NULL */
	const char *host; /* optional: whose requests the policy is for, where hosts have different limits */
	const char *key; /* optional: the field that names the caller, as rf_parse_attribute() reads it */
	const char *const *environment; /* NAME=VALUE; may be NULL */
};

/* One of the policy's fields, and the source (gateway/import/probe.h) that fills it. */
struct rf_import_field {
	const char *role, *attribute;
};

/* What an importer works on. */
struct rf_import {
	const struct rf_import_request *request;
	rf_config *config;
	rf_policy *policy;

	/* Filled before rf_explore(). */
	GPtrArray *hosts; /* the names that the configuration tells apart */
	GArray *expected; /* struct rf_place: every line that limits; one that reaches no limit is reported */
	enum rf_missing missing; /* what the gateway does with an empty key */

	/* Filled by it. */
	const char *host; /* "" if the configuration names none */
	GArray *fields; /* struct rf_import_field; the importer knows what its log calls them */
};

/* What was left out or approximated is in the config's notes, and heads the policy as a comment. */
rf_policy *rf_import(const struct rf_gateway *gateway, const struct rf_import_request *request, rf_config *config,
		     GError **error);

void rf_import_expect(struct rf_import *import, struct rf_place place);
void rf_import_add_host(struct rf_import *import, const char *host);
/* Sets a key of the policy's `input`. A value that ratefit cannot read logs with is noted instead. */
void rf_import_set_input(struct rf_import *import, struct rf_place place, const char *key, const char *value);
void rf_import_map_field(struct rf_import *import, struct rf_place place, const char *role, const char *logged_name);
/* The value of a variable of the request's environment, or NULL. */
const char *rf_import_getenv(const struct rf_import *import, const char *name);

bool rf_nginx_import(struct rf_import *import, GError **error);
bool rf_haproxy_import(struct rf_import *import, GError **error);
bool rf_traefik_import(struct rf_import *import, GError **error);
bool rf_envoy_import(struct rf_import *import, GError **error);
bool rf_kong_import(struct rf_import *import, GError **error);
bool rf_providers_import(struct rf_import *import, GError **error);
