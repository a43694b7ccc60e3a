/* ratefit export: writes a policy for a gateway, and replays the result on the logs given. */
#include "gateway/export/export.h"
#include "cli/replay_options.h"
#include "gateway/patch/patch.h"
#include "policy/sections/chains.h"
#include "present/replay/export_comparison.h"
#include "trace/amount.h"

static const struct rf_option options[] = {
	{ "policy", "FILE", "the policy to export" },
	{ "key", "FIELD",
	  "what names the caller: a header (X-Api-Key), an nginx variable ('$api_key'), user or address; ROLE=FIELD "
	  "for another role, such as org=X-Org-Id; for LiteLLM, key or team (default: what the policy's input says)",
	  true },
	{ "tier", "FIELD",
	  "the header or nginx variable ('$plan') that holds the tier (default: the tiers in the logs)" },
	{ "callers", "FILE", "a CSV with the real names behind the policy's fingerprints, in a column headed caller" },
	{ "patch", "CONFIG", "print a unified diff against the gateway's own files, for patch -p0", true },
	{ "host", "NAME", "with --patch, the one host, port or frontend that the policy is for" },
	{ "shadow", NULL, "write a dry run to put beside the limits in force; it changes no verdict" },
	{ "listen", "ADDRESS",
	  "where HAProxy's frontend binds (default 127.0.0.1:8080), or the server of nginx's shadow" },
	{ "backend", "NAME",
	  "HAProxy's server (default 127.0.0.1:9000), Traefik's service (default app), or the target of Envoy "
	  "Gateway's policy (default Gateway/eg)" },
	{ NULL },
};

/* The export holds real names, but the messages about its replay are masked as those of any other command. */
static bool compare_with_policy(rf_call *call, const struct rf_gateway *gateway, rf_caller_facts *facts,
				const rf_policy *policy, const rf_policy *as_run, GError **error)
{
	g_autoptr(rf_policy) written = rf_policy_copy(policy);

	rf_call_mask_policy(call, written);
	g_autoptr(rf_export_comparison) comparison = rf_compare_export(facts, written, as_run, gateway->name, error);
	if (!comparison)
		return false;

	g_autoptr(rf_node) sentences = rf_describe_export_comparison(comparison);
	for (guint i = 0; i < sentences->children->len; i++) {
		const rf_node *sentence = sentences->children->pdata[i];
		rf_call_tell(call, sentence->tone, "%s", sentence->value.text);
	}
	return true;
}

/* A gateway may need them where the policy does not, since it charges a call when that ends. */
static bool lacks_durations(rf_caller_facts *facts, const rf_policy *as_run)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(as_run);
	bool are_needed = false;

	for (guint p = 0; as_run->outbound && p < as_run->outbound->providers->len; p++)
		g_ptr_array_extend(limits, ((const rf_provider *)as_run->outbound->providers->pdata[p])->own_limits,
				   NULL, NULL);
	for (guint i = 0; i < limits->len; i++) {
		const struct rf_rule *rule = &((const rf_limit *)limits->pdata[i])->rule;
		are_needed |= rule->on_completion || rf_rule_caps_concurrency(rule);
	}
	return are_needed && !(rf_trace_summary(rf_caller_facts_input(facts)->trace)->fields & RF_WITH(DURATION));
}

static GStrv given_values(const rf_call *call, const char *option)
{
	g_autoptr(GStrvBuilder) values = g_strv_builder_new();

	for (const struct rf_given *given = rf_call_given(call); given->name; given++)
		if (g_str_equal(given->name, option))
			g_strv_builder_add(values, given->value);
	return g_strv_builder_end(values);
}

static void warn_of_notes(rf_call *call, const rf_config *config)
{
	for (size_t i = 0; i < rf_config_notes(config)->len; i++)
		rf_call_warn(call, "%s", (const char *)rf_config_notes(config)->pdata[i]);
}

static bool print_patch(rf_call *call, const struct rf_gateway *gateway, const struct rf_export_request *export,
			GError **error)
{
	g_auto(GStrv) paths = given_values(call, "patch"), environment = g_get_environ();
	struct rf_patch_request request = { *export,
					    { (const char *const *)paths, rf_call_value(call, "host"),
					      .environment = (const char *const *)environment } };
	g_autoptr(rf_config) config = rf_config_new();
	struct rf_patch_result result;

	bool is_patched = rf_patch(gateway, &request, config, &result, error);
	warn_of_notes(call, config);
	if (!is_patched)
		return false;
	for (size_t i = 0; i < result.files->len; i++)
		rf_call_protect_input(call, result.files->pdata[i]);
	if (result.has_absolute_paths)
		rf_call_tell(call, RF_PLAIN, "Its paths are absolute, so apply it with: patch -p0 -d /");
	if (export->facts && !export->shadow &&
	    !compare_with_policy(call, gateway, export->facts, export->policy, result.as_run, error))
		return false;
	/* A diff must keep the files' bytes, whatever their encoding. */
	if (rf_call_is_terminal(call))
		return rf_call_print_text(call, result.diff, error);
	(void)fputs(result.diff, rf_call_output(call));
	return rf_call_print_text(call, "", error);
}

static bool export(rf_call *call, const struct rf_gateway *gateway, const rf_policy *policy, GError **error)
{
	/* Addresses are read too, since the gateway may count by address where the policy does not. */
	rf_fields fields =
		rf_candidate_fields(&(struct rf_candidate){ .policy = policy, .measures = RF_MEASURE_CALLERS }) |
		RF_WITH(ADDRESS) |
		(rf_gateway_counts_amounts(gateway) ? RF_AMOUNT_INPUT_FIELDS | RF_WITH(DURATION) : 0);
	struct rf_input_request *logs = rf_call_input_request(call, policy->input, fields, error);

	if (!logs)
		return false;
	logs->paths = rf_call_operands(call) + 1;
	rf_input *input = logs->paths[0] ? rf_call_open(call, logs, error) : NULL;
	if (logs->paths[0] && !input)
		return false;

	g_autoptr(rf_caller_facts) facts = input ? rf_caller_facts_new(input) : NULL;
	g_auto(GStrv) keys = given_values(call, "key");
	struct rf_export_request request = { .policy = policy,
					     .keys = (const char *const *)keys,
					     .tier = rf_call_value(call, "tier"),
					     .callers_file = rf_call_value(call, "callers"),
					     .input = logs->settings,
					     .facts = facts,
					     .listen = rf_call_value(call, "listen"),
					     .backend = rf_call_value(call, "backend"),
					     .shadow = rf_call_has(call, "shadow") };
	if (rf_call_has(call, "patch"))
		return print_patch(call, gateway, &request, error);

	g_autoptr(rf_config) config = rf_config_new();
	g_autoptr(rf_policy) as_run = NULL;
	const char *text = rf_export(gateway, &request, config, &as_run, error);

	warn_of_notes(call, config);
	if (!text)
		return false;
	if (facts && !gateway->modelled)
		rf_call_warn(
			call,
			"the export was not replayed: ratefit has no exact model of %s (simulate replays the policy "
			"as written)",
			gateway->name);
	else if (facts && lacks_durations(facts, as_run))
		rf_call_warn(call, "the export was not replayed: that needs each call's duration (map it with --field "
				   "duration=NAME)");
	else if (facts && !compare_with_policy(call, gateway, facts, policy, as_run, error))
		return false;
	return rf_call_print_text(call, text, error);
}

static enum rf_exit run(rf_call *call, GError **error)
{
	const char *name = rf_call_operands(call)[0], *path = rf_call_value(call, "policy");

	if (!name || !path) {
		rf_fail(error, "export needs a gateway and a policy (try: ratefit export nginx --policy limits.yaml)");
		return RF_EXIT_ERROR;
	}
	if (rf_call_has(call, "host") && !rf_call_has(call, "patch")) {
		rf_fail(error, "--host goes with --patch (without it, the policy's routes say which hosts it limits)");
		return RF_EXIT_ERROR;
	}
	const struct rf_gateway *gateway =
		rf_gateway_find(name, rf_call_has(call, "patch") ? RF_GATEWAY_PATCH : RF_GATEWAY_EXPORT, error);
	g_autoptr(rf_policy) policy = gateway ? rf_call_unmasked_policy(call, path, error) : NULL;
	return policy && export(call, gateway, policy, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_export = {
	.name = "export",
	.operands = "GATEWAY --policy FILE [INPUT...]",
	.summary = "turn a policy into a gateway's configuration",
	.description =
		"Prints a policy for nginx, haproxy, traefik, envoy, envoy-gateway, ingress-nginx, kong, litellm, "
		"providers, aws, cloudflare, redis or headers. With --patch, it prints a diff of the gateway's own "
		"files "
		"instead. "
		"What the target cannot express is listed on standard error. An export that would lose a caller's "
		"tier, or count by another key than the policy's, is refused. With logs, callers get the tiers that "
		"the logs show, and the export is replayed as the gateway would run it, beside the policy as written.",
	.examples =
		(const char *const[]){ "ratefit export nginx --policy limits.yaml --key '$http_x_api_key'",
				       "ratefit export nginx --policy limits.yaml --patch nginx.conf -o change.diff",
				       "ratefit export haproxy --policy limits.yaml access.log -o limits.cfg",
				       "ratefit export envoy --policy limits.yaml --shadow", NULL },
	.options = (const struct rf_option *const[]){ options, NULL },
	.reads_logs = true,
	.run = run,
};
