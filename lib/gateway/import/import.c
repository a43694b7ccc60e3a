/* Runs a gateway's importer, and then checks the policy that it made and heads it with the importer's notes. */
#include "gateway/import/import.h"

#define TOO_MANY_REQUESTS 429

void rf_import_expect(struct rf_import *import, struct rf_place place)
{
	g_array_append_val(import->expected, place);
}

void rf_import_add_host(struct rf_import *import, const char *host)
{
	if (!rf_list_has(import->hosts, host))
		g_ptr_array_add(import->hosts, (void *)rf_config_printf(import->config, "%s", host));
}

void rf_import_set_input(struct rf_import *import, struct rf_place place, const char *key, const char *value)
{
	g_autoptr(GError) error = NULL;

	if (!rf_log_settings_set(import->policy->input, key, value, &error))
		rf_config_note(import->config, place, "the policy's input section lacks %s: %s", key, error->message);
}

void rf_import_map_field(struct rf_import *import, struct rf_place place, const char *role, const char *logged_name)
{
	rf_import_set_input(import, place, "fields", rf_config_printf(import->config, "%s=%s", role, logged_name));
}

const char *rf_import_getenv(const struct rf_import *import, const char *name)
{
	return g_environ_getenv((char **)import->request->environment, name);
}

/* A log's reader takes only 429 for a refusal, so the policy's `input` must list any other status that limits use. */
static void set_refused_statuses(struct rf_import *import)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(import->policy);
	GPtrArray *statuses = rf_config_list(import->config);

	for (size_t i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		const char *status =
			rf_config_printf(import->config, "%d", limit->status ? limit->status : TOO_MANY_REQUESTS);

		if (!limit->dry_run && !rf_list_has(statuses, status))
			g_ptr_array_add(statuses, (void *)status);
	}
	if (statuses->len == 1 && g_str_equal(statuses->pdata[0], G_STRINGIFY(TOO_MANY_REQUESTS)))
		return;
	for (size_t i = 0; i < statuses->len; i++)
		rf_import_set_input(import, (struct rf_place){ import->request->paths[0] }, "refused_status",
				    statuses->pdata[i]);
}

static char *heading(const struct rf_gateway *gateway, const struct rf_import *import)
{
	const GPtrArray *notes = rf_config_notes(import->config);
	GString *text = g_string_new(NULL);

	g_string_printf(text, "Imported from %s (%s).", import->request->paths[0], gateway->name);
	for (size_t i = 0; i < notes->len; i++)
		g_string_append_printf(text, "%s\n  %s",
				       i ? "" : "\nWhere it differs from the gateway:", (const char *)notes->pdata[i]);
	return g_string_free(text, false);
}

/* The policy's parser refuses more than rf_policy_check() does, such as a path that could never match. */
static bool reads_back(const rf_policy *policy, GError **error)
{
	g_autofree char *text = rf_policy_text(policy);
	g_autoptr(rf_policy) read = rf_policy_parse(text, "policy", error);
	return read;
}

rf_policy *rf_import(const struct rf_gateway *gateway, const struct rf_import_request *request, rf_config *config,
		     GError **error)
{
	g_autoptr(rf_policy) policy = rf_policy_new();
	g_autoptr(GArray) expected = g_array_new(false, false, sizeof(struct rf_place));
	g_autoptr(GArray) fields = g_array_new(false, false, sizeof(struct rf_import_field));
	struct rf_import import = { request, config, policy, rf_config_list(config), expected, .fields = fields };

	if (!gateway->import(&import, error))
		return NULL;
	if (rf_config_is_empty(config)) {
		rf_fail_at(error, request->paths[0], 0, "there is no configuration in it");
		return NULL;
	}
	if (expected->len == 0)
		rf_config_note(config, (struct rf_place){ request->paths[0] },
			       "it sets no limit that ratefit can model (is this the main %s file?)", gateway->name);
	set_refused_statuses(&import);
	if (!rf_policy_check(policy, error) || !reads_back(policy, error)) {
		g_prefix_error(error, "%s: its limits make no valid policy: ", request->paths[0]);
		return NULL;
	}
	policy->comment = heading(gateway, &import);
	return g_steal_pointer(&policy);
}
