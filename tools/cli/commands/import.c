/* The `import` command prints a gateway's configuration as a policy, and warns of what the policy leaves out. */
#include "gateway/import/import.h"
#include "cli/command.h"

static const struct rf_option options[] = {
	{ "host", "NAME", "import only this host, port or frontend" },
	{ "key", "FIELD", "what names the caller, where limits count by several: X-Api-Key, user or address" },
	{ NULL },
};

static enum rf_exit run(rf_call *call, GError **error)
{
	const char *const *operands = rf_call_operands(call);
	g_auto(GStrv) environment = g_get_environ();
	g_autoptr(rf_config) config = rf_config_new();

	if (!operands[0] || !operands[1]) {
		rf_fail(error, "import needs a gateway and its file (try: ratefit import nginx nginx.conf)");
		return RF_EXIT_ERROR;
	}
	const struct rf_gateway *gateway = rf_gateway_find(operands[0], RF_GATEWAY_IMPORT, error);
	struct rf_import_request request = { operands + 1, rf_call_value(call, "host"), rf_call_value(call, "key"),
					     (const char *const *)environment };
	const struct rf_import *import = gateway ? rf_import(gateway, &request, config, error) : NULL;
	for (size_t i = 0; i < rf_config_notes(config)->len; i++)
		rf_call_warn(call, "%s", (const char *)rf_config_notes(config)->pdata[i]);
	if (!import)
		return RF_EXIT_ERROR;
	for (size_t i = 0; i < rf_config_remarks(config)->len; i++)
		rf_call_tell(call, RF_PLAIN, "note: %s", (const char *)rf_config_remarks(config)->pdata[i]);
	for (size_t i = 0; i < rf_config_files(config)->len; i++)
		rf_call_protect_input(call, rf_config_files(config)->pdata[i]);
	g_autofree char *text = rf_policy_text(import->policy);
	return rf_call_print_text(call, text, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_import = {
	.name = "import",
	.operands = "GATEWAY FILE...",
	.summary = "turn a gateway's configuration into a policy",
	.description =
		"Prints the limits of nginx, haproxy, traefik, envoy, envoy-gateway, ingress-nginx, kong, litellm or "
		"providers "
		"as one policy for all hosts, with the settings that read that gateway's log. Whatever can make its "
		"figures differ is reported with its line, on standard error and at the head of the policy.",
	.examples = (const char *const[]){ "ratefit import nginx /etc/nginx/nginx.conf -o now.yaml",
					   "ratefit import envoy envoy.yaml ratelimit.yaml",
					   "ratefit import traefik traefik.yml --host api.example.com", NULL },
	.options = (const struct rf_option *const[]){ options, NULL },
	.run = run,
};
