/* Runs a gateway's importer, and then checks the policy that it made and heads it with the importer's notes. */
#include "gateway/import/import.h"

#define TOO_MANY_REQUESTS 429

void rf_import_expect(struct rf_import *import, struct rf_place place)
{
	g_array_append_val(import->expected, place);
}

void rf_import_leave_out(struct rf_import *import, struct rf_place place, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	rf_config_note(import->config, place, "%s", text);
	import->leaves_out_limits = true;
}

void rf_import_note_unknown(struct rf_import *import, struct rf_place place, const char *name)
{
	rf_config_note(import->config, place,
		       "ratefit does not know `%s`: if it answers, moves or limits requests, the policy misses that",
		       name);
}

const struct rf_import_field *rf_import_field(const struct rf_import *import, const char *role)
{
	for (size_t i = 0; i < import->fields->len; i++)
		if (g_str_equal(g_array_index(import->fields, struct rf_import_field, i).role, role))
			return &g_array_index(import->fields, struct rf_import_field, i);
	return NULL;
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

static void append_messages(GString *text, const char *title, const GPtrArray *messages)
{
	if (messages->len)
		g_string_append_printf(text, "\n%s", title);
	for (size_t i = 0; i < messages->len; i++)
		g_string_append_printf(text, "\n  %s", (const char *)messages->pdata[i]);
}

static char *heading(const struct rf_gateway *gateway, const struct rf_import *import)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "Imported from %s (%s).", import->request->paths[0], gateway->name);
	append_messages(text, "Where it differs from the gateway:", rf_config_notes(import->config));
	append_messages(text, "Remarks, which change no figure:", rf_config_remarks(import->config));
	return g_string_free(text, false);
}

/* The policy's parser refuses more than rf_policy_check() does, such as a path that could never match. */
static bool reads_back(const rf_policy *policy, GError **error)
{
	g_autofree char *text = rf_policy_text(policy);
	g_autoptr(rf_policy) read = rf_policy_parse(text, "policy", error);
	return read;
}

/* A policy with no limit refuses nothing in a replay, which would pass for good news. */
static bool check_has_limits(const struct rf_gateway *gateway, struct rf_import *import, GError **error)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(import->policy);
	const char *path = import->request->paths[0], *host = import->request->host;

	if (limits->len || import->policy->written.providers || import->request->allows_no_limits)
		return true;
	if (import->expected->len == 0 && !import->leaves_out_limits) {
		rf_config_note(import->config, (struct rf_place){ path },
			       "it sets no limit that ratefit can model (is this the main %s file?)", gateway->name);
		return true;
	}
	if (host)
		return rf_fail_at(error, path, 0, "none of its limits is in the policy for %s (leave --host out)",
				  host);
	return rf_fail_at(error, path, 0,
			  "it sets limits, but a policy can hold none of them (see the warnings; write the nearest by "
			  "hand, and try it with calibrate)");
}

/* The first file that has the gateway's sign; or NULL. */
static const char *file_of(const struct rf_gateway *gateway, const rf_config *config)
{
	const GPtrArray *files = rf_config_files(config);

	for (size_t i = 0; gateway->sign && i < files->len; i++) {
		const char *text = rf_config_text(config, files->pdata[i]);
		if (text && g_regex_match_simple(gateway->sign, text, G_REGEX_RAW | G_REGEX_MULTILINE, 0))
			return files->pdata[i];
	}
	return NULL;
}

/* If the files gave no limit and are another gateway's, that error replaces any other. */
static bool check_gateway(const struct rf_gateway *gateway, const struct rf_import *import, GError **error)
{
	if (g_hash_table_size(import->applied) || import->policy->written.providers || file_of(gateway, import->config))
		return true;
	for (const struct rf_gateway *other = rf_gateways; other->name; other++) {
		const char *path = file_of(other, import->config);
		if (path) {
			g_clear_error(error);
			return rf_fail_at(error, path, 0,
					  "it is a configuration of %s, not of %s (try: ratefit import %s)",
					  other->name, gateway->name, other->name);
		}
	}
	return true;
}

struct rf_import *rf_import(const struct rf_gateway *gateway, const struct rf_import_request *request,
			    rf_config *config, GError **error)
{
	rf_policy *policy = rf_config_keep(config, rf_policy_new(), (GDestroyNotify)rf_policy_free);
	struct rf_import *import = rf_config_new0(config, struct rf_import);

	*import = (struct rf_import){ request,
				      config,
				      policy,
				      .sites = rf_config_list(config),
				      .logged = rf_config_list(config),
				      .log_place = { request->paths[0] },
				      .expected = rf_config_array(config, sizeof(struct rf_place)),
				      .fields = rf_config_array(config, sizeof(struct rf_import_field)),
				      .applied = rf_config_pointer_table(config),
				      .caller_lookups = rf_config_list(config),
				      .address_lookups = rf_config_list(config) };
	bool imported = gateway->import(import, error);
	rf_config_sort_notes(config);
	if (!check_gateway(gateway, import, error) || !imported)
		return NULL;
	if (rf_config_is_empty(config)) {
		rf_fail_at(error, request->paths[0], 0, "there is no configuration in it");
		return NULL;
	}
	if (!check_has_limits(gateway, import, error))
		return NULL;
	if (!import->log_marks_refusals)
		set_refused_statuses(import);
	if (!rf_policy_check(policy, error) || !reads_back(policy, error)) {
		g_prefix_error(error, "%s: its limits make no valid policy: ", request->paths[0]);
		return NULL;
	}
	policy->comment = heading(gateway, import);
	return import;
}
