/* Imports Envoy Gateway's resources: routes each probe, and finds the BackendTrafficPolicy that is in force there. */
#include "gateway/kubernetes/envoy_gateway.h"

/* What a policy can target, from the most specific. Only the most specific policy is in force, unless it merges. */
enum level { RULE, ROUTE, LISTENER, GATEWAY, LEVELS };

struct importer {
	struct rf_envoy_gateway gateway;
	GPtrArray *security_policies;
	GHashTable *in_force; /* by struct rf_eg_route, its struct attachment */
	const struct rf_eg_policy *unrouted; /* the policy for every request, if the files have no routes */
};

struct attachment {
	struct rf_eg_policy *policy, *parent; /* as for rf_eg_run_policy() */
	bool answers_preflights;
};

/* A resource, or a section of one, that a policy may target. */
struct target {
	const char *kind, *namespace, *name, *section;
	const rf_yaml *labels;
};

static bool refers_to(const rf_yaml *reference, const struct target *target)
{
	return reference && g_str_equal(rf_import_text(reference, "kind", ""), target->kind) &&
	       g_str_equal(rf_import_text(reference, "name", ""), target->name) &&
	       g_str_equal(rf_import_text(reference, "sectionName", ""), target->section);
}

static bool meets_expression(const rf_yaml *expression, const rf_yaml *labels)
{
	const char *label = rf_yaml_get_text(labels, rf_import_text(expression, "key", ""));
	const char *test = rf_import_text(expression, "operator", "");
	const rf_yaml *values = rf_import_get(expression, "values");
	bool is_listed = label && RF_ONE_OF(test, "Exists", "DoesNotExist");

	for (size_t i = 0; label && i < rf_yaml_length(values); i++)
		is_listed |= g_strcmp0(rf_yaml_at(values, i)->text, label) == 0;
	return is_listed == RF_ONE_OF(test, "In", "Exists");
}

static bool selects(const rf_yaml *selector, const struct target *target)
{
	const rf_yaml *labels = rf_import_get(selector, "matchLabels"),
		      *expressions = rf_import_get(selector, "matchExpressions");
	bool holds = !*target->section && g_str_equal(rf_import_text(selector, "kind", ""), target->kind);

	for (size_t i = 0; holds && i < rf_yaml_length(labels); i++)
		holds = rf_yaml_at(labels, i)->key &&
			g_strcmp0(rf_yaml_get_text(target->labels, rf_yaml_at(labels, i)->key),
				  rf_yaml_at(labels, i)->text) == 0;
	for (size_t i = 0; holds && i < rf_yaml_length(expressions); i++)
		holds = meets_expression(rf_yaml_at(expressions, i), target->labels);
	return holds;
}

static bool targets(const rf_yaml *policy, const struct target *target)
{
	const rf_yaml *references = rf_kubernetes_spec(policy, "targetRefs"),
		      *selectors = rf_kubernetes_spec(policy, "targetSelectors");
	bool found = refers_to(rf_kubernetes_spec(policy, "targetRef"), target);

	for (size_t i = 0; i < rf_yaml_length(references); i++)
		found |= refers_to(rf_yaml_at(references, i), target);
	for (size_t i = 0; i < rf_yaml_length(selectors); i++)
		found |= selects(rf_yaml_at(selectors, i), target);
	/* A manifest with no namespace goes wherever it is applied. */
	return found && (!rf_kubernetes_metadata(policy, "namespace") ||
			 g_str_equal(rf_kubernetes_namespace(policy), target->namespace));
}

static struct target target_at(enum level level, const struct rf_eg_listener *listener, const struct rf_eg_route *route)
{
	if (level >= LISTENER)
		return (struct target){ "Gateway", listener->namespace, listener->gateway,
					level == LISTENER ? listener->section : "",
					rf_kubernetes_metadata(listener->resource, "labels") };
	return (struct target){ rf_kubernetes_kind(route->resource), rf_kubernetes_namespace(route->resource),
				rf_kubernetes_name(route->resource),
				level == RULE ? rf_import_text(route->rule, "name", "") : "",
				rf_kubernetes_metadata(route->resource, "labels") };
}

/* The index of the most specific of these resources from `*level` on, which it sets. Of equal ones, the oldest wins. */
static bool find_attached(const GPtrArray *policies, enum level *level, const struct rf_eg_listener *listener,
			  const struct rf_eg_route *route, size_t *index)
{
	for (; *level < LEVELS; (*level)++) {
		struct target target = target_at(*level, listener, route);
		for (*index = 0; *index < policies->len; (*index)++)
			if (targets(policies->pdata[*index], &target))
				return true;
	}
	return false;
}

/* Envoy Gateway puts these filters before the rate limits. */
static void note_security(struct rf_import *import, const rf_yaml *policy)
{
	static const char *const checks[] = { "jwt", "oidc", "extAuth", "basicAuth", "apiKeyAuth", "authorization" };

	for (size_t i = 0; i < G_N_ELEMENTS(checks); i++)
		if (rf_kubernetes_spec(policy, checks[i]))
			rf_config_note(
				import->config, rf_yaml_place(rf_kubernetes_spec(policy, checks[i])),
				"%s turns requests away before the limits, which never count those; a replay does "
				"(leave them out with --exclude status=401,403)",
				checks[i]);
	rf_import_note_unknown_keys(
		import, rf_import_get(policy, "spec"),
		"targetRef targetRefs targetSelectors cors jwt oidc extAuth basicAuth apiKeyAuth authorization");
}

static bool has_rules(const struct rf_eg_policy *policy)
{
	return policy && (policy->local || policy->global);
}

static void attach_policies(struct importer *importer, const GPtrArray *resources,
			    const struct rf_eg_listener *listener, const struct rf_eg_route *route)
{
	struct rf_envoy_gateway *gateway = &importer->gateway;
	struct attachment *attachment = rf_config_new0(gateway->config, struct attachment);
	enum level level = RULE;
	size_t index;

	if (!find_attached(resources, &level, listener, route, &index))
		return;
	attachment->policy = gateway->policies->pdata[index];
	attachment->policy->is_attached = true;
	if (level <= ROUTE && rf_kubernetes_spec(attachment->policy->resource, "mergeType") &&
	    find_attached(resources, &(enum level){ LISTENER }, listener, route, &index)) {
		attachment->parent = gateway->policies->pdata[index];
		attachment->parent->is_attached = true;
	}
	if (!has_rules(attachment->policy) && !has_rules(attachment->parent))
		return;
	g_hash_table_insert(importer->in_force, (void *)route, attachment);
	if (find_attached(importer->security_policies, &(enum level){ RULE }, listener, route, &index)) {
		note_security(gateway->import, importer->security_policies->pdata[index]);
		attachment->answers_preflights =
			rf_kubernetes_spec(importer->security_policies->pdata[index], "cors") != NULL;
	}
}

/* Returns whether there is any route. */
static bool attach_to_routes(struct importer *importer)
{
	struct rf_envoy_gateway *gateway = &importer->gateway;
	GPtrArray *resources = rf_config_list(gateway->config);
	bool has_routes = false;

	for (size_t i = 0; i < gateway->policies->len; i++)
		g_ptr_array_add(resources,
				(void *)((const struct rf_eg_policy *)gateway->policies->pdata[i])->resource);
	for (size_t i = 0; i < gateway->listeners->len; i++) {
		const struct rf_eg_listener *listener = gateway->listeners->pdata[i];
		for (size_t r = 0; r < listener->routes->len; r++) {
			const struct rf_eg_route *route = listener->routes->pdata[r];

			attach_policies(importer, resources, listener, route);
			rf_import_add_site(gateway->import, listener->name, route->host);
			has_routes = true;
		}
		for (size_t h = 0; listener->routes->len && h < gateway->matched_hosts->len; h++)
			rf_import_add_site(gateway->import, listener->name, gateway->matched_hosts->pdata[h]);
	}
	return has_routes;
}

static void attach_without_routes(struct importer *importer, struct rf_eg_policy *policy)
{
	struct rf_envoy_gateway *gateway = &importer->gateway;

	importer->unrouted = policy;
	policy->is_attached = true;
	rf_config_note(gateway->config, rf_yaml_place(policy->resource),
		       "no HTTPRoute is in these files, so all requests are taken to be on one route of this policy; "
		       "Envoy counts each route apart unless a global rule is shared (name the routes' files too)");
	for (size_t h = 0; h < gateway->matched_hosts->len; h++)
		rf_import_add_site(gateway->import, "", gateway->matched_hosts->pdata[h]);
	for (size_t i = 0; i < importer->security_policies->len; i++)
		note_security(gateway->import, importer->security_policies->pdata[i]);
}

static void expect_rules(struct rf_import *import, const GPtrArray *rules)
{
	for (size_t i = 0; rules && i < rules->len; i++)
		rf_import_expect(import, ((const struct rf_eg_rule *)rules->pdata[i])->limit.place);
}

static void attach(struct importer *importer)
{
	struct rf_envoy_gateway *gateway = &importer->gateway;
	bool has_routes = attach_to_routes(importer);

	for (size_t i = 0; i < gateway->policies->len; i++) {
		struct rf_eg_policy *policy = gateway->policies->pdata[i];
		if (!has_routes && !importer->unrouted && has_rules(policy))
			attach_without_routes(importer, policy);
		if (has_rules(policy) && !policy->is_attached)
			rf_import_leave_out(
				gateway->import, rf_yaml_place(policy->resource),
				"this policy is left out: its routes are not in these files, or an older or more "
				"specific policy is in force on each");
		if (!policy->is_attached)
			continue;
		expect_rules(gateway->import, policy->local);
		expect_rules(gateway->import, policy->global);
		if (policy->local)
			rf_config_note(gateway->config, (struct rf_place){ policy->resource->file },
				       "each Envoy pod counts local rules for itself, and the policy has one (replay "
				       "with --replicas)");
	}
}

static void decide(void *context, rf_probe *probe)
{
	struct importer *importer = context;
	struct rf_envoy_gateway *gateway = &importer->gateway;
	const struct rf_eg_route *route = NULL;

	if (importer->unrouted) {
		rf_eg_run_policy(gateway, importer->unrouted, NULL, "", probe);
		return;
	}
	for (size_t i = 0; i < gateway->listeners->len && !route; i++) {
		const struct rf_eg_listener *listener = gateway->listeners->pdata[i];
		if (g_str_equal(listener->name, gateway->import->site->listener))
			route = rf_eg_find_route(gateway, listener, probe);
	}
	const struct attachment *attachment = g_hash_table_lookup(importer->in_force, route);
	if (!route || !attachment || rf_eg_route_answers(gateway, route, probe) ||
	    (attachment->answers_preflights &&
	     rf_probe_equals(probe, rf_yaml_place(route->resource), rf_probe_attribute(probe, RF_METHOD), "OPTIONS")))
		return;
	rf_eg_run_policy(gateway, attachment->policy, attachment->parent, route->id, probe);
}

static void read_proxy(struct rf_envoy_gateway *gateway, const rf_yaml *proxy)
{
	const rf_yaml *logs =
		rf_import_get(rf_import_get(rf_kubernetes_spec(proxy, "telemetry"), "accessLog"), "settings");

	for (size_t i = 0; i < rf_yaml_length(logs); i++) {
		const rf_yaml *format = rf_import_get(rf_yaml_at(logs, i), "format");
		const rf_yaml *filter = rf_import_get(rf_yaml_at(logs, i), "matches");

		rf_envoy_log_offer(&gateway->log, rf_import_get(format, "json"));
		rf_envoy_log_offer(&gateway->log, rf_import_get(format, "text"));
		if (filter)
			rf_config_note(gateway->config, rf_yaml_place(filter),
				       "this log leaves requests out, which a replay of it cannot see");
	}
	rf_import_note_unknown_keys(
		gateway->import, rf_import_get(proxy, "spec"),
		"provider logging telemetry concurrency routingType extraArgs mergeGateways shutdown backendTLS "
		"ipFamily luaValidation");
}

static void read_client_policy(struct rf_envoy_gateway *gateway, const rf_yaml *policy)
{
	const rf_yaml *cap = rf_import_get(rf_kubernetes_spec(policy, "connection"), "connectionLimit");

	if (cap)
		rf_import_leave_out(gateway->import, rf_yaml_place(cap),
				    "connectionLimit is left out: a log does not show connections");
	rf_import_note_unknown_keys(
		gateway->import, rf_import_get(policy, "spec"),
		"targetRef targetRefs targetSelectors tcpKeepalive enableProxyProtocol proxyProtocol "
		"clientIPDetection tls path headers timeout connection http1 http2 http3 scheme");
	rf_import_note_unknown_keys(
		gateway->import, rf_kubernetes_spec(policy, "headers"),
		"enableEnvoyHeaders disableRateLimitHeaders xForwardedClientCert withUnderscoresAction "
		"preserveXRequestID requestID lateResponseHeaders");
}

static bool read_resource(struct importer *importer, const rf_yaml *resource, GError **error)
{
	const char *kind = rf_kubernetes_kind(resource);

	if (g_str_equal(kind, "BackendTrafficPolicy"))
		return rf_eg_add_policy(&importer->gateway, resource, error);
	if (g_str_equal(kind, "SecurityPolicy"))
		g_ptr_array_add(importer->security_policies, (void *)resource);
	else if (g_str_equal(kind, "EnvoyProxy"))
		read_proxy(&importer->gateway, resource);
	else if (g_str_equal(kind, "ClientTrafficPolicy"))
		read_client_policy(&importer->gateway, resource);
	else if (RF_ONE_OF(kind, "EnvoyExtensionPolicy", "EnvoyPatchPolicy", "AIGatewayRoute"))
		rf_import_note_unknown(importer->gateway.import, rf_yaml_place(resource), kind);
	return true;
}

bool rf_envoy_gateway_import(struct rf_import *import, GError **error)
{
	rf_config *config = import->config;
	struct importer importer = {
		{ import, config, { import }, rf_config_list(config), rf_config_list(config), rf_config_list(config) },
		rf_config_list(config),
		rf_config_pointer_table(config)
	};
	const GPtrArray *resources = rf_kubernetes_read(import, error);

	if (!resources)
		return false;
	for (size_t i = 0; i < resources->len; i++)
		if (!read_resource(&importer, resources->pdata[i], error))
			return false;
	rf_eg_add_listeners(&importer.gateway, resources);
	attach(&importer);
	import->missing = RF_MISSING_UNLIMITED;
	rf_envoy_log_prepare(&importer.gateway.log);
	if (!rf_explore(import, decide, &importer, error))
		return false;
	rf_envoy_log_describe(&importer.gateway.log);
	return true;
}
