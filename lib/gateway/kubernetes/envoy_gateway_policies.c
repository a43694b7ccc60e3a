/* Reads the rate limit rules of a BackendTrafficPolicy. */
#include "gateway/config/networks.h"
#include "gateway/envoy/rules.h"
#include "gateway/kubernetes/envoy_gateway.h"
#include "gateway/kubernetes/network_sets.h"

/* These concern the backend, and so only admitted requests. */
#define POLICY_KEYS                                                                                                \
	"targetRef targetRefs targetSelectors mergeType rateLimit responseOverride circuitBreaker loadBalancer "   \
	"retry proxyProtocol tcpKeepalive healthCheck timeout connection dns http2 useClientProtocol compression " \
	"compressor httpUpgrade telemetry routingType"

static bool check_type(const rf_yaml *selector, const char *const *types, GError **error)
{
	int index;

	return rf_yaml_choice(rf_import_get(selector, "type"), types, &index, error);
}

static bool add_header(struct rf_envoy_gateway *gateway, struct rf_eg_rule *rule, const rf_yaml *header, GError **error)
{
	const char *value = rf_import_text(header, "value", NULL);

	rf_import_note_unknown_keys(gateway->import, header, "name type value invert");
	if (!check_type(header, (const char *const[]){ "Exact", "RegularExpression", "Distinct", NULL }, error))
		return false;
	if (!rf_import_text(header, "name", NULL) || rf_eg_has_type(header, "Distinct") == (value != NULL) ||
	    (!value && rf_import_flag(header, "invert", false)))
		return rf_yaml_fail(header, error,
				    "a header needs a name, and either a value or `type: Distinct` with no invert");
	if (!value) {
		g_ptr_array_add(rule->distinct_headers, (void *)header);
		return true;
	}
	struct rf_eg_condition *condition = rf_config_new0(gateway->config, struct rf_eg_condition);
	*condition = (struct rf_eg_condition){
		rf_envoy_matcher_new(gateway->import, rf_yaml_place(header), rf_import_text(header, "name", ""),
				     rf_eg_has_type(header, "RegularExpression") ? RF_ENVOY_REGEX : RF_ENVOY_EXACT,
				     value, false),
		rf_import_flag(header, "invert", false)
	};
	g_ptr_array_add(rule->conditions, condition);
	if (condition->matcher->hosts)
		g_ptr_array_extend(gateway->matched_hosts, (GPtrArray *)condition->matcher->hosts, NULL, NULL);
	return true;
}

/* Envoy Gateway keeps one path and one network for a rule: the last. */
static void take_last(rf_config *config, const rf_yaml **kept, const rf_yaml *node)
{
	if (node && *kept)
		rf_config_note(config, rf_yaml_place(*kept),
			       "this is left out: of a rule's several %s selectors, Envoy Gateway uses the last or "
			       "refuses the policy",
			       node->key);
	*kept = node ? node : *kept;
}

static bool add_selector(struct rf_envoy_gateway *gateway, struct rf_eg_rule *rule, const rf_yaml *selector,
			 GError **error)
{
	const rf_yaml *headers = rf_import_get(selector, "headers"), *methods = rf_import_get(selector, "methods");

	rf_import_note_unknown_keys(gateway->import, selector, "headers methods path sourceCIDR queryParams");
	for (size_t i = 0; i < rf_yaml_length(headers); i++)
		if (!add_header(gateway, rule, rf_yaml_at(headers, i), error))
			return false;
	for (size_t i = 0; i < rf_yaml_length(methods); i++)
		g_ptr_array_add(rule->methods, (void *)rf_yaml_at(methods, i));
	take_last(gateway->config, &rule->path, rf_import_get(selector, "path"));
	take_last(gateway->config, &rule->source, rf_import_get(selector, "sourceCIDR"));
	rule->query = rule->query ? rule->query : rf_import_get(selector, "queryParams");
	return true;
}

static bool read_selectors(struct rf_envoy_gateway *gateway, struct rf_eg_rule *rule, GError **error)
{
	const rf_yaml *selectors = rf_import_get(rule->node, "clientSelectors");

	for (size_t i = 0; i < rf_yaml_length(selectors); i++)
		if (!add_selector(gateway, rule, rf_yaml_at(selectors, i), error))
			return false;
	if (!check_type(rule->path, (const char *const[]){ "Exact", "PathPrefix", "RegularExpression", NULL }, error) ||
	    !check_type(rule->source, (const char *const[]){ "Exact", "Distinct", NULL }, error))
		return false;
	if (rule->path && rf_eg_has_type(rule->path, "RegularExpression"))
		rule->path_regex =
			rf_envoy_matcher_new(gateway->import, rf_yaml_place(rule->path), ":path", RF_ENVOY_REGEX,
					     rf_import_text(rule->path, "value", "/"), false);
	if (rule->path && rf_eg_has_type(rule->path, "Exact"))
		rf_config_note(gateway->config, rf_yaml_place(rule->path),
			       "in some releases, a request with a query escapes an Exact path; the policy limits it");
	if (!rule->source)
		return true;
	const char *network = rf_import_text(rule->source, "value", "");
	rule->networks = rf_lookup_new(gateway->config, rf_yaml_place(rule->source));
	rf_lookup_add(rule->networks, network, "");
	rule->spares_networks = rf_import_flag(rule->source, "invert", false);
	return rf_network_bits(gateway->config, network) ||
	       rf_yaml_fail(rule->source, error, "'%s' is no network", network);
}

static bool read_cost(rf_config *config, const rf_yaml *node, struct rf_envoy_cost *cost, GError **error)
{
	const rf_yaml *metadata = rf_import_get(node, "metadata");

	if (metadata)
		*cost = (struct rf_envoy_cost){ 0, rf_config_printf(config, "%%DYNAMIC_METADATA(%s:%s)%%",
								    rf_import_text(metadata, "namespace", ""),
								    rf_import_text(metadata, "key", "")) };
	else if (node && !rf_import_get(node, "number"))
		return rf_yaml_fail(node, error, "a cost needs a number or metadata");
	return rf_yaml_count(rf_import_get(node, "number"), 0, UINT32_MAX, &cost->number, error);
}

static bool read_limit(struct rf_envoy_gateway *gateway, struct rf_eg_rule *rule, bool is_local, GError **error)
{
	const rf_yaml *numbers = rf_import_get(rule->node, "limit"), *cost = rf_import_get(rule->node, "cost");
	struct rf_applied_limit *limit = &rule->limit;
	GPtrArray *origin = rf_config_list(gateway->config);

	if (!rf_import_get(numbers, "requests"))
		return rf_yaml_fail(rule->node, error, "a rule needs a limit with requests and a unit");
	rf_import_note_unknown_keys(gateway->import, numbers, "requests unit");
	g_ptr_array_add(origin, (void *)numbers);
	limit->origin = origin;
	rule->on_request.number = 1;
	limit->rule = rf_rule_of(is_local ? &rf_envoy_local : &rf_envoy_service);
	if (!rf_envoy_read_rate(numbers, "requests", &limit->rule.rate, error))
		return false;
	if (is_local) {
		limit->rule.burst = limit->rule.rate.count;
		if (cost)
			rf_config_note(
				gateway->config, rf_yaml_place(cost),
				"each request is taken to cost 1: Envoy Gateway passes costs on only for global rules");
		return true;
	}
	return read_cost(gateway->config, rf_import_get(cost, "request"), &rule->on_request, error) &&
	       read_cost(gateway->config, rf_import_get(cost, "response"), &rule->on_response, error);
}

/* A text that is equal for nodes that differ only in their order in the file, and in the network of a sourceCIDR. */
static void append_signature(GString *text, const rf_yaml *node, const rf_yaml *network)
{
	g_string_append_printf(text, "(%s=%s", node->key ? node->key : "",
			       node->text && node != network ? node->text : "");
	for (size_t i = 0; i < rf_yaml_length(node); i++)
		append_signature(text, rf_yaml_at(node, i), network);
	g_string_append_c(text, ')');
}

/*
 * A rule has one network, so one limit for each address of several networks is written as several rules. They become
 * one again. Returns whether the rule has joined an earlier one.
 */
static bool join_networks(rf_config *config, GHashTable *by_signature, const struct rf_eg_rule *rule)
{
	if (!rf_eg_has_type(rule->source, "Distinct") || rule->spares_networks)
		return false;
	g_autoptr(GString) signature = g_string_new(NULL);
	append_signature(signature, rule->node, rf_import_get(rule->source, "value"));
	struct rf_eg_rule *first = g_hash_table_lookup(by_signature, signature->str);
	if (!first) {
		g_hash_table_insert(by_signature, (void *)rf_config_printf(config, "%s", signature->str), (void *)rule);
		return false;
	}
	g_ptr_array_extend((GPtrArray *)first->limit.origin, (GPtrArray *)rule->limit.origin, NULL, NULL);
	rf_lookup_add(first->networks, rule->networks->keys->pdata[0], "");
	return true;
}

/* In a policy, ::/0 holds IPv4 too. So a rule for all of IPv6 is turned into one on the addresses that it leaves. */
static void list_other_addresses(rf_config *config, struct rf_eg_rule *rule)
{
	if (!rule->networks || !rf_list_has(rule->networks->keys, "::/0"))
		return;
	rf_caller_list *listed = NULL;
	for (size_t i = 0; i < rule->networks->keys->len; i++)
		rf_caller_list_add(&listed, rule->networks->keys->pdata[i], "");
	const GPtrArray *others = rf_networks_between(config, NULL, listed);
	rf_caller_list_free(listed);
	rule->networks = rf_lookup_new(config, rule->networks->place);
	for (size_t i = 0; i < others->len; i++)
		rf_lookup_add(rule->networks, others->pdata[i], "");
	rule->spares_networks = !rule->spares_networks;
}

static struct rf_eg_rule *read_rule(struct rf_envoy_gateway *gateway, const rf_yaml *resource, const rf_yaml *node,
				    bool is_local, GError **error)
{
	rf_config *config = gateway->config;
	struct rf_eg_rule *rule = rf_config_new0(config, struct rf_eg_rule);

	*rule = (struct rf_eg_rule){ { rf_yaml_place(node), rf_kubernetes_name(resource),
				       .dry_run = rf_import_flag(node, "shadowMode", false) },
				     node,
				     rf_config_printf(config, "%p", (const void *)node),
				     rf_config_list(config),
				     rf_config_list(config),
				     rf_config_list(config),
				     .is_default =
					     is_local && rf_yaml_length(rf_import_get(node, "clientSelectors")) == 0 };
	rf_import_note_unknown_keys(gateway->import, node,
				    "name clientSelectors limit cost shared shadowMode xRateLimitHeaders");
	if (!read_selectors(gateway, rule, error) || !read_limit(gateway, rule, is_local, error))
		return NULL;
	if (is_local && (rule->distinct_headers->len || rf_eg_has_type(rule->source, "Distinct")))
		rf_config_note(
			config, (struct rf_place){ node->file },
			"a local Distinct rule keeps the last 10,000 values, or 20 in releases before September 2026, "
			"and one that returns starts full; the policy keeps all");
	if (rule->is_default && rule->limit.dry_run)
		rf_config_note(config, rule->limit.place,
			       "this rule is enforced: shadowMode does not reach a local rule with no selector");
	rule->limit.dry_run &= !rule->is_default;
	return rule;
}

static bool check_default_rule(const GPtrArray *rules, GError **error)
{
	const struct rf_eg_rule *found = NULL;

	for (size_t i = 0; i < rules->len; i++) {
		const struct rf_eg_rule *rule = rules->pdata[i];
		if (rule->is_default && found)
			return rf_yaml_fail(rule->node, error,
					    "Envoy Gateway takes only one local rule without clientSelectors");
		found = rule->is_default ? rule : found;
	}
	for (size_t i = 0; found && i < rules->len; i++) {
		const struct rf_eg_rule *rule = rules->pdata[i];
		if (rule->limit.rule.rate.period_us % found->limit.rule.rate.period_us)
			return rf_yaml_fail(rule->node, error,
					    "Envoy Gateway needs this unit to be a multiple of that of the rule "
					    "without clientSelectors");
	}
	return true;
}

static bool read_rules(struct rf_envoy_gateway *gateway, const rf_yaml *resource, const char *scope, GPtrArray **rules,
		       GError **error)
{
	const rf_yaml *settings = rf_kubernetes_spec(resource, "rateLimit"), *section = rf_import_get(settings, scope);
	const rf_yaml *nodes = rf_import_get(section, "rules");
	GHashTable *by_signature = rf_config_table(gateway->config);

	if (!section)
		return true;
	if (g_ascii_strcasecmp(rf_import_text(settings, "type", scope), scope) != 0) {
		rf_import_leave_out(gateway->import, rf_yaml_place(section),
				    "these rules are left out: with `type: %s`, Envoy Gateway does not read them",
				    rf_import_text(settings, "type", ""));
		return true;
	}
	rf_import_note_unknown_keys(gateway->import, section, "rules");
	*rules = rf_config_list(gateway->config);
	for (size_t i = 0; i < rf_yaml_length(nodes); i++) {
		struct rf_eg_rule *rule =
			read_rule(gateway, resource, rf_yaml_at(nodes, i), g_str_equal(scope, "local"), error);
		if (!rule)
			return false;
		if (join_networks(gateway->config, by_signature, rule))
			continue;
		g_ptr_array_add(*rules, rule);
	}
	for (size_t i = 0; i < (*rules)->len; i++)
		list_other_addresses(gateway->config, (*rules)->pdata[i]);
	return check_default_rule(*rules, error);
}

bool rf_eg_add_policy(struct rf_envoy_gateway *gateway, const rf_yaml *resource, GError **error)
{
	struct rf_eg_policy *policy = rf_config_new0(gateway->config, struct rf_eg_policy);

	policy->resource = resource;
	g_ptr_array_add(gateway->policies, policy);
	rf_import_note_unknown_keys(gateway->import, rf_import_get(resource, "spec"), POLICY_KEYS);
	rf_import_note_unknown_keys(gateway->import, rf_kubernetes_spec(resource, "rateLimit"), "type local global");
	return read_rules(gateway, resource, "local", &policy->local, error) &&
	       read_rules(gateway, resource, "global", &policy->global, error);
}
