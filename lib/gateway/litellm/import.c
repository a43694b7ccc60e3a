/* Imports LiteLLM's proxy: its config.yaml with the files that it includes, and the lists of its keys and teams. */
#include "gateway/litellm/importer.h"

#define SECTIONS "model_list router_settings litellm_settings general_settings include " RF_LITELLM_REQUESTS

/* As in LiteLLM, a later file adds to a list, and replaces a whole section of settings. */
static void take_section(struct rf_litellm *litellm, const rf_yaml *document, const char *key, const rf_yaml **section)
{
	const rf_yaml *node = rf_litellm_expect(litellm, rf_yaml_get(document, key), RF_YAML_MAP);

	if (node && *section)
		rf_config_remark(litellm->config, rf_yaml_place(*section),
				 "LiteLLM replaces all these %s by those of %s", key, node->file);
	*section = node ? node : *section;
}

static void take_configuration(struct rf_litellm *litellm, const rf_yaml *document, GPtrArray *accounts)
{
	const rf_yaml *models = rf_litellm_expect(litellm, rf_yaml_get(document, "model_list"), RF_YAML_LIST);
	const rf_yaml *requests = rf_litellm_expect(litellm, rf_yaml_get(document, RF_LITELLM_REQUESTS), RF_YAML_LIST);

	for (size_t i = 0; i < rf_yaml_length(models); i++)
		g_ptr_array_add(litellm->model_list, (void *)rf_yaml_at(models, i));
	take_section(litellm, document, "router_settings", &litellm->router);
	take_section(litellm, document, "litellm_settings", &litellm->settings);
	take_section(litellm, document, "general_settings", &litellm->general);
	if (requests)
		g_ptr_array_add(accounts, (void *)requests);
	rf_litellm_note_unread(litellm, document, "the file", SECTIONS);
	rf_litellm_note_unread(litellm, rf_yaml_get(document, "environment_variables"), "environment_variables", "");
}

/* LiteLLM reads no `include` inside an included file. */
static bool take_includes(struct rf_litellm *litellm, const rf_yaml *document, GPtrArray *accounts, GError **error)
{
	const rf_yaml *names = rf_litellm_expect(litellm, rf_yaml_get(document, "include"), RF_YAML_LIST);

	for (size_t i = 0; i < rf_yaml_length(names); i++) {
		const rf_yaml *name = rf_litellm_expect(litellm, rf_yaml_at(names, i), RF_YAML_SCALAR);
		if (!name)
			continue;
		g_autofree char *folder = g_path_get_dirname(name->file);
		const char *path = rf_config_resolve(litellm->config, folder, name->text, NULL);
		const char *text = rf_config_include(litellm->config, path, rf_yaml_place(name), error);
		const rf_yaml *documents = text ? rf_import_yaml_text(litellm->import, text, path, error) : NULL;
		if (!documents)
			return false;
		for (size_t d = 0; d < rf_yaml_length(documents); d++) {
			const rf_yaml *included = rf_yaml_at(documents, d), *nested = rf_yaml_get(included, "include");
			if (nested)
				rf_config_note(litellm->config, rf_yaml_place(nested),
					       "these files are left out: only the main file's include is read");
			take_configuration(litellm, included, accounts);
		}
	}
	return true;
}

static bool is_configuration(const rf_yaml *document)
{
	for (size_t i = 0; i < rf_yaml_length(document); i++)
		if (rf_import_key_is_among(rf_yaml_at(document, i), SECTIONS))
			return true;
	return false;
}

static bool read_file(struct rf_litellm *litellm, const char *path, GPtrArray *accounts, GError **error)
{
	const rf_yaml *documents = rf_import_yaml(litellm->import, path, error);
	bool is_known = false;

	for (size_t i = 0; i < rf_yaml_length(documents); i++) {
		const rf_yaml *document = rf_yaml_at(documents, i);
		const rf_yaml *helm_values = rf_yaml_get(document, "proxy_config");

		document = helm_values ? helm_values : document;
		if (is_configuration(document)) {
			take_configuration(litellm, document, accounts);
			if (!take_includes(litellm, document, accounts, error))
				return false;
		} else if (rf_litellm_lists_accounts(document)) {
			g_ptr_array_add(accounts, (void *)document);
		} else {
			continue;
		}
		is_known = true;
	}
	return documents &&
	       (is_known || rf_config_is_empty(litellm->config) ||
		rf_fail_at(error, path, 0,
			   "it is neither LiteLLM's config.yaml, nor an answer of its /team/list, /key/list "
			   "or /key/info (if the request failed, the file has the cause)"));
}

/* Callbacks mostly log, but these limit. */
static void note_limiting_callbacks(struct rf_litellm *litellm)
{
	const rf_yaml *node = rf_yaml_get(litellm->settings, "callbacks");
	const GPtrArray *names = rf_import_texts(litellm->config, node);

	for (size_t i = 0; i < names->len; i++)
		if (strstr(names->pdata[i], "limit"))
			rf_import_leave_out(litellm->import, rf_yaml_place(node),
					    "the callback %s is not in the policy", (const char *)names->pdata[i]);
}

/* The limiter of keys and teams uses the cache's Redis, and not the router's. */
static void note_cache(struct rf_litellm *litellm)
{
	const rf_yaml *cache = rf_yaml_get(litellm->settings, "cache"),
		      *params = rf_yaml_get(litellm->settings, "cache_params");
	const rf_yaml *cached_calls = rf_yaml_get(params, "supported_call_types");
	const char *type = rf_yaml_get_text(params, "type");
	bool has_redis = rf_litellm_flag(cache) && (!type || g_str_equal(type, "redis"));

	if (rf_litellm_flag(cache) && (!cached_calls || rf_yaml_length(cached_calls)))
		rf_config_note(litellm->config, rf_yaml_place(cache),
			       "in the policy, a call that the cache answers reaches a provider too");
	if (!has_redis && litellm->model_list->len && rf_costs_find(litellm->policy->costs, RF_LITELLM_KEY_TOKENS))
		rf_config_note(litellm->config,
			       (struct rf_place){ ((const rf_yaml *)litellm->model_list->pdata[0])->file },
			       RF_LITELLM_TOKEN_LOCKOUT ", which no replay shows");
}

static void note_settings(struct rf_litellm *litellm)
{
	rf_litellm_note_unread(litellm, litellm->router, "router_settings",
			       "num_retries fallbacks default_fallbacks max_fallbacks allowed_fails cooldown_time "
			       "disable_cooldowns timeout default_max_parallel_requests");
	rf_litellm_note_unread(litellm, rf_yaml_get(litellm->router, "default_litellm_params"),
			       "default_litellm_params", "");
	rf_litellm_note_unread(litellm, litellm->settings, "litellm_settings",
			       "num_retries fallbacks default_fallbacks max_fallbacks allowed_fails request_timeout "
			       "budget_duration cache");
	rf_litellm_note_unread(litellm, litellm->general, "general_settings",
			       "token_rate_limit_type database_connection_pool_limit database_connection_timeout");
	note_limiting_callbacks(litellm);
	note_cache(litellm);
}

bool rf_litellm_import(struct rf_import *import, GError **error)
{
	rf_config *config = import->config;
	struct rf_litellm litellm = { import,
				      config,
				      import->policy,
				      .model_list = rf_config_list(config),
				      .deployments = rf_config_list(config),
				      .price_names = rf_config_table(config),
				      .limited_models = rf_config_list(config) };
	GPtrArray *accounts = rf_config_list(config);

	if (import->request->host || import->request->key)
		return rf_fail(error, "import litellm takes neither --host nor --key: its callers are its keys");
	for (const char *const *path = import->request->paths; *path; path++) {
		if (!read_file(&litellm, *path, accounts, error)) {
			g_clear_error(&litellm.error);
			return false;
		}
	}
	/* A used-up budget answers 400, but so does any bad request. */
	import->log_marks_refusals = true;
	rf_litellm_add_accounts(&litellm, accounts);
	rf_litellm_add_providers(&litellm);
	rf_litellm_add_chains(&litellm);
	note_settings(&litellm);
	if (litellm.error)
		g_propagate_error(error, litellm.error);
	return !litellm.error;
}
