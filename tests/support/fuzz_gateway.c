/*
 * Fuzzes the importers of gateways' configurations. An accepted configuration must give a policy that reads back and
 * can be explained, and that each gateway either exports or refuses with a cause.
 */
#include "gateway/export/export.h"
#include "gateway/import/import.h"
#include "present/explain/explain.h"
#include "support/fuzz.h"

static void export_to(const struct rf_gateway *gateway, const rf_policy *policy)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(rf_config) config = rf_config_new();
	g_autoptr(rf_policy) as_run = NULL;
	const char *text = rf_export(gateway, &(struct rf_export_request){ policy }, config, &as_run, &error);
	fuzz_expect_cause(text, error);
}

/* The first line names the gateway. */
bool fuzz_gateway(struct rf_str bytes)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(rf_config) config = rf_config_new();
	g_autofree char *name = fuzz_take_line(&bytes), *text = g_strndup(bytes.ptr, bytes.len);
	const struct rf_gateway *importer = rf_gateway_find(name, RF_GATEWAY_IMPORT, NULL);
	struct rf_import_request request = { (const char *const[]){ "fuzzed.cfg", NULL } };
	if (!importer)
		return false;
	rf_config_provide(config, request.paths[0], text);
	const struct rf_import *import = rf_import(importer, &request, config, &error);
	const rf_policy *policy = import ? import->policy : NULL;
	if (!fuzz_expect_cause(policy, error))
		return false;
	fuzz_expect_readable(policy);
	g_autoptr(GArray) replicas = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(rf_explanation) explanation = rf_explain(policy, replicas);
	g_autoptr(rf_node) result = rf_describe_explanation(explanation);
	fuzz_render(result);
	for (const struct rf_gateway *gateway = rf_gateways; gateway->name; gateway++)
		export_to(gateway, policy);
	return true;
}
