/*
 * Turns a gateway's configuration into a policy. Each gateway has an importer, which parses its files and fills a
 * struct rf_import; gateway/import/probe.h explains how.
 */
#pragma once

#include "gateway/config/config.h"
#include "gateway/gateway.h"

struct rf_import_request {
	const char *const *paths; /* at least one; ends in NULL */
	const char *host; /* optional: the one host, or listener, to import */
	const char *key; /* optional: the attribute that names the caller, as rf_parse_attribute() reads it */
	const char *const *environment; /* NAME=VALUE; may be NULL */
	/* For RF_PATCH_FINDS_REACH: in place of the real limits, give one to each request that a limit could see. */
	bool finds_reach;
	bool allows_no_limits;
};

/* The requests that one listener takes for one host. A configuration may treat each site differently. */
struct rf_site {
	const char *listener; /* as the log spells it; "" where the gateway has one, or does not tell them apart */
	const char *host; /* in lower case, and `*` is any text; "" for every host that no other site names */
	struct rf_place place; /* optional: where the listener is set, for notes */
};

/* A role that the policy needs from the log ("caller", "tier", "listener", "by_x_org"), and what fills it. */
struct rf_import_field {
	const char *role, *attribute;
	const GPtrArray *fallbacks; /* the attributes that stand in for it, in turn, where a request lacks it */
	const char *logged_name; /* a field of the log that rf_probe_log_value() showed to hold it; else NULL */
};

/* The state of one import, which is passed to the gateway's importer. The config owns it. */
struct rf_import {
	const struct rf_import_request *request;
	rf_config *config;
	rf_policy *policy;

	/* The importer fills these before it calls rf_explore(). */
	GPtrArray *sites; /* struct rf_site, the likeliest to matter first */
	GPtrArray *logged; /* RF_HOST and RF_LISTENER, if the gateway's log records them */
	struct rf_place log_place; /* the line that sets that log; at first, the first file */
	GArray *expected; /* struct rf_place: each line that sets a limit; those that no request reaches are noted */
	bool leaves_out_limits;
	bool log_marks_refusals; /* its format tells a refusal from a backend's answer of the same status */
	enum rf_missing missing; /* what the gateway does with a request whose key is empty */
	bool normalizes_paths; /* as a policy with `normalize_paths` does */
	bool finds_every_limit; /* unless it guesses, a limit that no probe meets is one that no request does */
	void *parsed; /* optional: the importer's own state, for the gateway's patcher */

	/* rf_explore() fills these. */
	const GPtrArray *every_site; /* `sites` as the importer listed them */
	const struct rf_site *site; /* the probe's; afterwards, the first that has a limit */
	GArray *fields; /* struct rf_import_field; the importer then maps each to a field of the gateway's log */
	GHashTable *applied; /* by limit of the policy, the struct rf_applied_limit that it stands for */
	const GPtrArray *caller_lookups, *address_lookups; /* each struct rf_lookup in which those are looked up */
	/* Attributes that rf_probe_derive() showed to hold the caller, and its tier's name; or NULL. */
	const char *caller_variable, *tier_variable;
	bool requests_carry_tier; /* so callers that no table lists can be on any tier */
	const char *anonymous_tier; /* the tier that the log gives requests with no key, if that is not the default */
};

/*
 * The config's notes say what was left out or approximated, and also head the policy as a comment. It fails if the
 * configuration limits and the policy would not.
 */
struct rf_import *rf_import(const struct rf_gateway *gateway, const struct rf_import_request *request,
			    rf_config *config, GError **error);

/* Records that the line at `place` sets a limit, so that the user is told if the policy lacks it. */
void rf_import_expect(struct rf_import *import, struct rf_place place);
/* Notes a limit that the policy will lack. */
void rf_import_leave_out(struct rf_import *import, struct rf_place place, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Notes a directive or key that limited requests pass, and that the importer does not know to be harmless. */
void rf_import_note_unknown(struct rf_import *import, struct rf_place place, const char *name);
/* A port after the host is dropped. Each listener also gets a site for all other hosts. */
struct rf_site *rf_import_add_site(struct rf_import *import, const char *listener, const char *host);
/* The field that has this role; NULL if the policy needs none. */
const struct rf_import_field *rf_import_field(const struct rf_import *import, const char *role);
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
bool rf_ingress_nginx_import(struct rf_import *import, GError **error);
bool rf_envoy_gateway_import(struct rf_import *import, GError **error);
bool rf_kong_import(struct rf_import *import, GError **error);
bool rf_litellm_import(struct rf_import *import, GError **error);
bool rf_providers_import(struct rf_import *import, GError **error);
