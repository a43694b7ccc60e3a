/* Runs the rate limit rules of a BackendTrafficPolicy on a probe. */
#include "gateway/envoy/rules.h"
#include "gateway/kubernetes/envoy_gateway.h"

#define TOO_MANY_REQUESTS 429

/* The state of one probe on its way through a policy's rules. */
struct stream {
	struct rf_envoy_gateway *gateway;
	rf_probe *probe;
	const char *route_id;
	int status;
	int64_t retry_after_us;
};

static bool method_holds(const struct stream *stream, const struct rf_eg_rule *rule)
{
	for (size_t i = 0; i < rule->methods->len; i++) {
		const rf_yaml *method = rule->methods->pdata[i];
		if (rf_probe_equals(stream->probe, rf_yaml_place(method), rf_probe_attribute(stream->probe, RF_METHOD),
				    rf_import_text(method, "value", "")) != rf_import_flag(method, "invert", false))
			return true;
	}
	return rule->methods->len == 0;
}

static bool path_holds(const struct stream *stream, const struct rf_eg_rule *rule)
{
	const char *path = rf_import_text(rule->path, "value", "/");
	struct rf_place place = rf_yaml_place(rule->path);
	bool matches = rule->path_regex ? rf_envoy_matches(rule->path_regex, stream->probe)
		       : rf_eg_has_type(rule->path, "Exact")
			       ? rf_probe_path(stream->probe, place, RF_PATH_EXACT, path)
			       : rf_kubernetes_path_is_under(stream->gateway->config, stream->probe, place, path);

	return matches != rf_import_flag(rule->path, "invert", false);
}

static bool selectors_hold(const struct stream *stream, const struct rf_eg_rule *rule)
{
	rf_probe *probe = stream->probe;

	for (size_t i = 0; i < rule->conditions->len; i++) {
		const struct rf_eg_condition *condition = rule->conditions->pdata[i];
		const struct rf_envoy_matcher *matcher = condition->matcher;
		if ((rf_envoy_has(probe, matcher->place, matcher->attribute) && rf_envoy_matches(matcher, probe)) ==
		    condition->inverted)
			return false;
	}
	if (!method_holds(stream, rule) || (rule->path && !path_holds(stream, rule)))
		return false;
	if (rule->networks && (rf_probe_look_up(probe, rf_probe_attribute(probe, RF_ADDRESS), rule->networks) !=
			       NULL) == rule->spares_networks)
		return false;
	return !rule->query || rf_probe_cannot_tell(probe, rf_yaml_place(rule->query), "a query's parameters");
}

static bool is_shared(const struct rf_eg_rule *rule)
{
	return rule->limit.rule.algorithm == &rf_envoy_service && rf_import_flag(rule->node, "shared", false);
}

/* Applies the rule if it selects the probe, and returns whether it does. */
static bool run_rule(const struct stream *stream, const struct rf_eg_rule *rule, int stage)
{
	struct rf_applied_limit limit = rule->limit;
	g_autoptr(GString) key = g_string_new(rule->id);

	if (!selectors_hold(stream, rule))
		return false;
	g_string_append_printf(key, ";%s", is_shared(rule) ? "" : stream->route_id);
	for (size_t i = 0; i < rule->distinct_headers->len; i++) {
		const rf_yaml *header = rule->distinct_headers->pdata[i];
		const char *value = rf_envoy_header_value(stream->gateway->import, rf_yaml_place(header),
							  rf_import_text(header, "name", ""), stream->probe);
		if (!*value)
			return false;
		g_string_append_printf(key, ";%s", value);
	}
	if (rf_eg_has_type(rule->source, "Distinct"))
		g_string_append_printf(key, ";%s", rf_probe_attribute(stream->probe, RF_ADDRESS));
	limit.key = rf_config_printf(stream->gateway->config, "%s", key->str);
	limit.stage = MIN(stage, RF_MOST_STAGE);
	limit.status = stream->status;
	limit.retry_after_us = stream->retry_after_us;
	if (rf_envoy_set_costs(&stream->gateway->log, &limit, rule->on_request, rule->on_response))
		rf_probe_apply_limit(stream->probe, &limit);
	return true;
}

static bool overrides_refusals(const rf_yaml *override)
{
	const rf_yaml *codes = rf_import_get(rf_import_get(override, "match"), "statusCodes");
	int64_t bound;

	for (size_t i = 0; i < rf_yaml_length(codes) && !g_str_equal(rf_import_text(override, "source", ""), "Backend");
	     i++) {
		const rf_yaml *range = rf_import_get(rf_yaml_at(codes, i), "range");
		if (range ? rf_config_number(rf_import_text(range, "start", ""), 0, TOO_MANY_REQUESTS, &bound) &&
				    rf_config_number(rf_import_text(range, "end", ""), TOO_MANY_REQUESTS, INT32_MAX,
						     &bound)
			  : g_str_equal(rf_import_text(rf_yaml_at(codes, i), "value", ""),
					G_STRINGIFY(TOO_MANY_REQUESTS)))
			return true;
	}
	return false;
}

/* The first override for 429 may give a refusal another status, and a Retry-After. */
static void read_refusal(struct stream *stream, const rf_yaml *overrides)
{
	size_t i = 0;
	int64_t status = 0;

	while (i < rf_yaml_length(overrides) && !overrides_refusals(rf_yaml_at(overrides, i)))
		i++;
	if (i == rf_yaml_length(overrides))
		return;
	const rf_yaml *response = rf_import_get(rf_yaml_at(overrides, i), "response"),
		      *edits = rf_import_get(response, "header");
	const char *code = rf_import_text(response, "statusCode", NULL);
	if (!response || (code && !rf_config_number(code, 400, 599, &status)))
		rf_config_note(stream->gateway->config, rf_yaml_place(rf_yaml_at(overrides, i)),
			       "this turns a refusal into an answer that is no error; the policy keeps 429");
	stream->status = (int)status;
	for (size_t e = 0; e < rf_yaml_length(edits); e++) {
		for (size_t h = 0; h < rf_yaml_length(rf_yaml_at(edits, e)); h++) {
			const rf_yaml *header = rf_yaml_at(rf_yaml_at(edits, e), h);
			if (g_ascii_strcasecmp(rf_import_text(header, "name", ""), "retry-after") == 0)
				stream->retry_after_us = rf_envoy_retry_after_us(stream->gateway->config, header);
		}
	}
}

/* A strategic merge joins both lists, and a JSON merge takes the parent's only if the policy has none. */
static GPtrArray *merged_rules(const struct rf_eg_policy *policy, const GPtrArray *own, const GPtrArray *parents)
{
	bool joins =
		g_str_equal(rf_import_text(rf_import_get(policy->resource, "spec"), "mergeType", ""), "StrategicMerge");
	GPtrArray *rules = own ? g_ptr_array_copy((GPtrArray *)own, NULL, NULL) : g_ptr_array_new();

	for (size_t i = 0; parents && (!own || own->len == 0 || joins) && i < parents->len; i++)
		if (!own || !((const struct rf_eg_rule *)parents->pdata[i])->is_default)
			g_ptr_array_add(rules, parents->pdata[i]);
	return rules;
}

static int default_last_slowest_first(const void *a, const void *b)
{
	const struct rf_eg_rule *one = *(const struct rf_eg_rule *const *)a,
				*other = *(const struct rf_eg_rule *const *)b;

	return one->is_default != other->is_default ? one->is_default - other->is_default
						    : rf_rate_compare(one->limit.rule.rate, other->limit.rule.rate);
}

/* Each local bucket is a stage of its own, since Envoy gives no tokens back. The service is asked after them all. */
void rf_eg_run_policy(struct rf_envoy_gateway *gateway, const struct rf_eg_policy *policy,
		      const struct rf_eg_policy *parent, const char *route_id, rf_probe *probe)
{
	struct stream stream = { gateway, probe, route_id, .retry_after_us = RF_RETRY_AFTER_NONE };
	g_autoptr(GPtrArray) local = merged_rules(policy, policy->local, parent ? parent->local : NULL);
	g_autoptr(GPtrArray) global = merged_rules(policy, policy->global, parent ? parent->global : NULL);
	const rf_yaml *overrides = rf_kubernetes_spec(policy->resource, "responseOverride");
	bool any_matched = false;

	read_refusal(&stream,
		     overrides || !parent ? overrides : rf_kubernetes_spec(parent->resource, "responseOverride"));
	g_ptr_array_sort(local, default_last_slowest_first);
	for (unsigned i = 0; i < local->len; i++)
		if (!any_matched || !((const struct rf_eg_rule *)local->pdata[i])->is_default)
			any_matched |= run_rule(&stream, local->pdata[i], (int)i + 1);
	bool met[2] = { false };
	for (size_t i = 0; i < global->len; i++)
		met[is_shared(global->pdata[i])] |= run_rule(&stream, global->pdata[i], (int)local->len + 1);
	if (met[false] && met[true] && rf_probe_is_final(probe))
		rf_config_note(
			gateway->config, rf_yaml_place(policy->resource),
			"Envoy asks about shared rules and the others in turn, so the later do not count what the "
			"earlier refuse; in the policy, all count it");
}
