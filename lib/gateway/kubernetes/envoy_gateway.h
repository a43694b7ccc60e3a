/*
 * What the files of Envoy Gateway's importer share. envoy_gateway_policies.c reads each BackendTrafficPolicy. For a
 * probe (gateway/import/probe.h), envoy_gateway_routes.c finds the route, envoy_gateway_import.c the policy in force
 * there, and envoy_gateway_rules.c runs its rules.
 */
#pragma once

#include "gateway/envoy/costs.h"
#include "gateway/envoy/matcher.h"
#include "gateway/kubernetes/resources.h"

/* One listener of a Gateway. If the files lack the Gateway, it is what a route's parentRef tells. */
struct rf_eg_listener {
	const char *namespace, *gateway, *section; /* `section` is "" if it is not known */
	const rf_yaml *resource; /* the Gateway; may be NULL */
	const char *name; /* as a site's listener */
	const char *host; /* "" for any */
	GPtrArray *routes; /* struct rf_eg_route, in the order in which Envoy tries them */
};

/* One match of a rule of an HTTPRoute, for one of its hosts. Envoy has a route, and counters, for each such. */
struct rf_eg_route {
	const rf_yaml *resource, *rule;
	const rf_yaml *match; /* NULL takes every request */
	const char *host;
	const char *id;
	GPtrArray *matchers; /* struct rf_envoy_matcher, for the match's headers */
};

struct rf_eg_condition {
	const struct rf_envoy_matcher *matcher;
	bool inverted;
};

/* All of a rule's selectors must hold. */
struct rf_eg_rule {
	struct rf_applied_limit limit; /* without a key; its origin lists the nodes that hold its numbers */
	const rf_yaml *node;
	const char *id;
	GPtrArray *conditions; /* on headers */
	GPtrArray *distinct_headers; /* their selectors' nodes */
	GPtrArray *methods; /* their nodes; one of them must hold */
	const rf_yaml *path, *source, *query;
	struct rf_envoy_cost on_request, on_response;
	const struct rf_envoy_matcher *path_regex;
	struct rf_lookup *networks; /* NULL if it has no sourceCIDR */
	bool spares_networks; /* it selects the addresses that are not in them */
	bool is_default; /* a local rule with no selector, which only requests that match no other pay */
};

static inline bool rf_eg_has_type(const rf_yaml *selector, const char *type)
{
	return g_str_equal(rf_import_text(selector, "type", ""), type);
}

struct rf_eg_policy {
	const rf_yaml *resource;
	GPtrArray *local, *global; /* their rules; NULL if the policy has no such section */
	bool is_attached; /* it is in force on some route */
};

struct rf_envoy_gateway {
	struct rf_import *import;
	rf_config *config;
	struct rf_envoy_log log;
	GPtrArray *listeners, *policies;
	GPtrArray *matched_hosts; /* the hosts that selectors name */
};

void rf_eg_add_listeners(struct rf_envoy_gateway *gateway, const GPtrArray *resources);
/* NULL if no route takes the probe. */
const struct rf_eg_route *rf_eg_find_route(struct rf_envoy_gateway *gateway, const struct rf_eg_listener *listener,
					   rf_probe *probe);
/* Whether a filter of the route's rule answers its requests, so that no limit sees them. */
bool rf_eg_route_answers(struct rf_envoy_gateway *gateway, const struct rf_eg_route *route, rf_probe *probe);

bool rf_eg_add_policy(struct rf_envoy_gateway *gateway, const rf_yaml *resource, GError **error);
/*
 * Applies the rules of a policy. `parent` is the Gateway's policy, if this one merges with it, and else NULL.
 * `route_id` tells the counters of routes apart.
 */
void rf_eg_run_policy(struct rf_envoy_gateway *gateway, const struct rf_eg_policy *policy,
		      const struct rf_eg_policy *parent, const char *route_id, rf_probe *probe);
