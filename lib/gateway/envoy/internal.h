/*
 * What the parts of Envoy's importer share. config.c finds the listeners and limits in the files, limits.c reads the
 * limits, unknown.c reports what else stands in a request's way, and import.c runs probes through it all, with the
 * matchers and actions of actions.c.
 */
#pragma once

#include "gateway/envoy/costs.h"
#include "gateway/envoy/descriptors.h"
#include "gateway/envoy/matcher.h"
#include "gateway/import/documents.h"

/* One connection manager, or the filters that stand outside any, as in Istio's patches. */
struct rf_envoy_listener {
	const char *name;
	const rf_yaml *manager; /* NULL for the latter */
	const rf_yaml *server_names; /* those for which TLS chooses this manager; NULL for any */
	GPtrArray *filters, *virtual_hosts;
};

/* One LocalRateLimit message. */
struct rf_envoy_local_filter {
	struct rf_applied_limit default_bucket; /* it has no algorithm if the message has no such bucket */
	rf_descriptor_tree *tree;
	bool enabled;
};

/* What a RateLimit message, the filter that asks the rate limit service, does with a refusal. */
struct rf_envoy_global_filter {
	int status;
	int64_t retry_after_us;
	bool enabled, dry_run;
};

struct rf_envoy {
	struct rf_import *import;
	rf_config *config;
	struct rf_envoy_log log;
	GPtrArray *listeners;
	GPtrArray *local_nodes; /* every LocalRateLimit, of filters and of routes */
	GPtrArray *unattached_nodes; /* those with a bucket that are no filter's own; NULL until a probe needs them */
	GPtrArray *patched_actions; /* what Istio merges into a host or a route, where it has rate_limits */
	GHashTable *route_configs; /* by a virtual host's node, the node that lists it */
	GHashTable *local_filters, *global_filters, *matchers; /* each by its node */
	GPtrArray *matched_hosts; /* the hosts that header matchers name */
	GHashTable *domains; /* by a domain's name, the rate limit service's tree of limits */
	GHashTable *names;
	const rf_descriptor_tree *standalone_domain; /* set if the service's file came without Envoy's */
};

/* The message itself, out of a TypedStruct or a FilterConfig. */
const rf_yaml *rf_envoy_unwrap(const rf_yaml *node);
bool rf_envoy_is_local(const rf_yaml *typed);
bool rf_envoy_is_global(const rf_yaml *typed);
/* What kind of HTTP filter it is, by its type or else its name: "cors", "jwt_authn". */
const char *rf_envoy_filter_kind(rf_config *config, const rf_yaml *filter);
bool rf_envoy_read_files(struct rf_envoy *envoy, GError **error);

bool rf_envoy_add_local(struct rf_envoy *envoy, const rf_yaml *node, GError **error);
bool rf_envoy_add_global(struct rf_envoy *envoy, const rf_yaml *node, GError **error);
/* Reads one domain of the rate limit service. */
bool rf_envoy_add_domain(struct rf_envoy *envoy, const rf_yaml *document, GError **error);

void rf_envoy_note_unknown(struct rf_envoy *envoy, const struct rf_envoy_listener *listener);
void rf_envoy_note_unknown_in_rate_limits(struct rf_envoy *envoy, const rf_yaml *rate_limits);

/* Prepares each header matcher of a list. */
void rf_envoy_add_matchers(struct rf_envoy *envoy, const rf_yaml *matchers);
/* Whether the probe passes all of the owner's `headers`. */
bool rf_envoy_headers_match(struct rf_envoy *envoy, const rf_yaml *owner, rf_probe *probe);
bool rf_envoy_route_matches(struct rf_envoy *envoy, const rf_yaml *match, rf_probe *probe);
/* The entries that one item of `rate_limits` makes; NULL if an action finds nothing. */
GArray *rf_envoy_descriptor(struct rf_envoy *envoy, const rf_yaml *rate_limit, rf_probe *probe);
