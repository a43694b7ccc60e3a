/*
 * Exports to LiteLLM's proxy: a config.yaml that ends with the requests that set the limits of keys and teams. How the
 * router will run the providers and chains is found by importing what was written.
 */
#include "gateway/import/import.h"
#include "gateway/litellm/exporter.h"
#include "log/text/scan.h"
#include "trace/amount.h"

#define WRITTEN_FILE "config.yaml"

static const rf_provider *find_provider(const rf_policy *policy, const char *name)
{
	for (guint i = 0; policy->outbound && i < policy->outbound->providers->len; i++)
		if (g_str_equal(((const rf_provider *)policy->outbound->providers->pdata[i])->name, name))
			return policy->outbound->providers->pdata[i];
	return NULL;
}

static bool cool_alike(const struct rf_cooldown *a, const struct rf_cooldown *b)
{
	return a->after == b->after &&
	       (a->after == 0 || (a->for_us == b->for_us && a->obeys_retry_after == b->obeys_retry_after &&
				  (a->after == 1 || a->within_us == b->within_us)));
}

static void note_provider(struct rf_export *export, const rf_provider *wanted, const rf_provider *run)
{
	bool has_rates = false, has_slots = false;

	for (guint i = 0; i < wanted->own_limits->len; i++)
		*(rf_rule_caps_concurrency(&((const rf_limit *)wanted->own_limits->pdata[i])->rule) ? &has_slots
												    : &has_rates) =
			true;
	if (has_rates && wanted->acquire_timeout_us != RF_ABSENT && !wanted->queues_for_slots_only)
		rf_export_note(export, NULL,
			       "%s: LiteLLM has no queue at a rate, so a request that finds it full moves on",
			       wanted->name);
	if (has_slots && wanted->acquire_timeout_us != run->acquire_timeout_us)
		rf_export_note(export, NULL, "%s: requests wait for a slot without end", wanted->name);
	if (wanted->backoff_us != run->backoff_us || wanted->backoff_cap_us != run->backoff_cap_us)
		rf_export_note(export, NULL, "%s: its backoff becomes LiteLLM's, from %s to %s", wanted->name,
			       rf_duration_spec(run->backoff_us).text, rf_duration_spec(run->backoff_cap_us).text);
	if (!cool_alike(&wanted->cooldown, &run->cooldown))
		rf_export_note(
			export, NULL, "%s: its cooldown begins after %s, and lasts %s%s", wanted->name,
			rf_counted(run->cooldown.after, "failure").text, rf_duration_spec(run->cooldown.for_us).text,
			run->cooldown.obeys_retry_after ? " or as Retry-After says" : " whatever Retry-After says");
}

static void copy_keys(rf_yaml *to, const rf_yaml *from, const char *keys, bool are_wanted)
{
	for (size_t i = 0; i < rf_yaml_length(from); i++)
		if (rf_is_among(rf_str_of(rf_yaml_at(from, i)->key), keys) == are_wanted)
			rf_yaml_add(to, rf_yaml_at(from, i)->key, rf_yaml_copy(rf_yaml_at(from, i)));
}

static void count_models_apart(struct rf_export *export, const rf_yaml *provider)
{
	const rf_yaml *limits = rf_yaml_get(provider, "own_limits");

	for (size_t i = 0; i < rf_yaml_length(limits); i++) {
		if (!RF_ONE_OF(rf_yaml_get_text(rf_yaml_at(limits, i), "name"), "rpm", "tpm"))
			continue;
		rf_yaml_add_text((rf_yaml *)rf_yaml_at(limits, i), "per", "route");
		rf_export_note(
			export, NULL,
			"%s: each of its models gets the whole rpm and tpm, since LiteLLM counts them apart (to divide "
			"them, write a provider for each model)",
			provider->key);
	}
}

/* Where the logs cannot give LiteLLM's counts of tokens and dollars, the limits keep the policy's own costs. */
static void keep_own_costs(struct rf_export *export, const rf_provider *wanted, const rf_yaml *limits)
{
	for (guint w = 0; w < wanted->own_limits->len; w++) {
		const rf_limit *limit = wanted->own_limits->pdata[w];
		const char *name = rf_litellm_unit_of(export, limit) == RF_LITELLM_TOKENS_UNIT ? "tpm" : "budget";

		for (size_t i = 0; i < rf_yaml_length(limits) && !rf_litellm_replays_tokens(export, limit); i++) {
			rf_yaml *cost = (rf_yaml *)rf_yaml_get(rf_yaml_at(limits, i), "cost");
			if (!cost || g_strcmp0(rf_yaml_get_text(rf_yaml_at(limits, i), "name"), name) != 0)
				continue;
			g_free(cost->text);
			cost->text = g_strdup(limit->cost_name ? limit->cost_name : "logged");
		}
	}
}

/* A provider itself stays as the policy has it. What stands in front of it is LiteLLM's. */
static rf_yaml *providers_as_run(struct rf_export *export, const rf_policy *imported)
{
	static const char own_keys[] = "limits tiers tier price duration failures incidents";
	const rf_yaml *written = export->policy->written.providers;
	const GPtrArray *chains = rf_litellm_chains(export);
	rf_yaml *providers = rf_yaml_new(RF_YAML_MAP);

	for (size_t i = 0; i < rf_yaml_length(written); i++) {
		const char *name = rf_yaml_at(written, i)->key;
		rf_yaml *provider = rf_yaml_add(providers, name, rf_yaml_new(RF_YAML_MAP));

		copy_keys(provider, rf_yaml_at(written, i), own_keys, true);
		copy_keys(provider, rf_yaml_get(imported->written.providers, name), own_keys, false);
		if (rf_yaml_get(provider, "own_limits"))
			copy_keys(provider, rf_yaml_at(written, i), "counters", true);
		keep_own_costs(export, find_provider(export->policy, name), rf_yaml_get(provider, "own_limits"));
		if (rf_litellm_has_several_models(export->policy, chains, (uint32_t)i))
			count_models_apart(export, provider);
		if (find_provider(imported, name))
			note_provider(export, find_provider(export->policy, name), find_provider(imported, name));
		else
			rf_export_note(export, NULL, "%s is left out: it is in no chain", name);
	}
	return providers;
}

static rf_yaml *chains_as_run(struct rf_export *export, const rf_policy *imported)
{
	const rf_policy *policy = export->policy;
	const GPtrArray *wanted = rf_litellm_chains(export);
	rf_yaml *chains = rf_yaml_new(RF_YAML_MAP);

	for (guint i = 0; i < wanted->len; i++) {
		const rf_chain *chain = wanted->pdata[i];
		const char *model = rf_litellm_chain_model(policy, chain, 0);
		const char *name = chain->route >= 0 ? rf_policy_route_name(policy, (size_t)chain->route) : "default";
		const GPtrArray *names = rf_litellm_whole_names(export, model);
		const rf_yaml *run = rf_yaml_get(imported->written.chains, names->len ? names->pdata[0] : model);
		int64_t retries = 0;

		run = run ? run
			  : rf_yaml_get(imported->written.chains,
					g_str_equal(model, RF_LITELLM_ANY_MODEL) ? "default" : model);
		rf_yaml_count(rf_yaml_get(run, "retries"), 0, INT64_MAX, &retries, NULL);
		if (rf_litellm_chain_retries(policy, chain) != retries)
			rf_export_note(export, NULL,
				       "every chain gets `retries: %" G_GINT64_FORMAT
				       "`, since LiteLLM has one rule for all, and retries errors too",
				       retries);
		if (chain->max_wait_us != RF_MINUTE_US && chain->max_wait_us != RF_DEFAULT_MAX_WAIT_US)
			rf_export_note(export, NULL, "every chain gets `max_wait: 1min`, as LiteLLM has no other");
		if (run && policy->outbound->chains->len)
			rf_yaml_add(chains, name, rf_yaml_copy(run));
	}
	return chains;
}

static bool find_router_as_run(struct rf_export *export, rf_policy *sections, GError **error)
{
	g_autoptr(rf_config) config = rf_config_new();
	const struct rf_import_request request = { (const char *const[]){ WRITTEN_FILE, NULL } };

	rf_config_provide(config, WRITTEN_FILE, export->out->str);
	const struct rf_import *import = rf_import(export->gateway, &request, config, error);
	if (!import)
		return false;
	sections->written.providers = providers_as_run(export, import->policy);
	sections->written.chains = chains_as_run(export, import->policy);
	for (guint i = 0; i < import->policy->costs->len; i++) {
		const rf_cost *cost = import->policy->costs->pdata[i];
		for (guint w = 0; w < cost->weights->len && !g_str_equal(cost->name, RF_LITELLM_KEY_TOKENS); w++) {
			const struct rf_weight *weight = &g_array_index(cost->weights, struct rf_weight, w);
			rf_cost_set_weight(rf_costs_add(sections->costs, cost->name), weight->field, weight->factor);
		}
	}
	return true;
}

static bool logs_have_cached_tokens(const struct rf_export *export)
{
	rf_caller_facts *facts = export->request->facts;

	return facts && rf_trace_find_amount(rf_caller_facts_input(facts)->trace, RF_CACHED_TOKENS) != RF_FIELD_COUNT;
}

static bool limits_tokens(const struct rf_export *export)
{
	for (size_t i = 0; i < export->limits->len; i++)
		if (((const struct rf_exported_limit *)export->limits->pdata[i])->limit->rule.reserves)
			return true;
	return false;
}

static void add_section(rf_yaml *root, const char *key, const rf_yaml *section)
{
	if (rf_yaml_length(section))
		rf_yaml_add(root, key, rf_yaml_copy(section));
}

static void note_other_sections(struct rf_export *export)
{
	const rf_policy *policy = export->policy;

	if (policy->client_rules->len)
		rf_export_note(export, NULL,
			       "`clients` is left out: set its retries, pacing and deadlines in the programs that call "
			       "LiteLLM");
	if (policy->written.deployment)
		rf_export_note(export, NULL,
			       "`deployment` is left out: LiteLLM's processes share their counters only through Redis "
			       "(set litellm_settings.cache and router_settings.redis_host)");
}

static bool check_key(const struct rf_export *export, GError **error)
{
	const char *const *keys = export->request->keys;

	return !keys || !keys[0] || (!keys[1] && RF_ONE_OF(keys[0], "key", "team")) ||
	       rf_fail(error, "--key: LiteLLM's callers are its keys or its teams (give --key key or --key team)");
}

static bool write_litellm(struct rf_export *export, GError **error)
{
	g_autoptr(rf_yaml) root = rf_yaml_new(RF_YAML_MAP), router = rf_yaml_new(RF_YAML_MAP),
			   settings = rf_yaml_new(RF_YAML_MAP), general = rf_yaml_new(RF_YAML_MAP);
	g_autoptr(GString) requests = g_string_new(NULL);
	rf_policy *sections = rf_config_keep(export->config, rf_policy_new(), (GDestroyNotify)rf_policy_free);
	bool has_providers = rf_yaml_length(export->policy->written.providers) > 0;
	enum rf_litellm_tokens tokens = rf_litellm_token_type(export);

	if (!check_key(export, error) ||
	    (has_providers && !rf_litellm_write_router(export, root, router, settings, error)) ||
	    !rf_litellm_write_accounts(export, settings, requests, error))
		return false;
	if (rf_litellm_budget_zone(export))
		rf_yaml_add_text(settings, "timezone", rf_litellm_budget_zone(export));
	if (tokens != RF_LITELLM_TOTAL)
		rf_yaml_add_text(general, "token_rate_limit_type", rf_litellm_token_types[tokens]);
	add_section(root, "router_settings", router);
	add_section(root, "litellm_settings", settings);
	add_section(root, "general_settings", general);
	if (rf_yaml_length(root))
		rf_yaml_write(export->out, root);
	rf_costs_copy(sections->costs, export->policy->costs);
	if (limits_tokens(export)) {
		rf_litellm_define_tokens(sections->costs, tokens, logs_have_cached_tokens(export));
		rf_export_note(export, NULL, RF_LITELLM_TOKEN_LOCKOUT " (set litellm_settings.cache)");
	}
	note_other_sections(export);
	export->sections_as_run = sections;
	if (has_providers && !find_router_as_run(export, sections, error))
		return false;
	if (requests->len) {
		rf_export_comment(export, "",
				  "LiteLLM ignores these. POST each body to its path, as docs/litellm.md shows.");
		/* LiteLLM would take a name such as os.environ/X for a variable, but looks into no list within a list.
		 */
		rf_export_print(export, RF_LITELLM_REQUESTS ":\n-\n%s", requests->str);
	}
	return true;
}

const struct rf_exporter rf_litellm_exporter = {
	.can = RF_KEY_USER | RF_LISTS_USER | RF_CAN_ROUTE | RF_CAN_PCRE | RF_CAN_COUNT_ALL | RF_CAN_COUNT_ANY |
	       RF_CAN_SPAN_TIERS | RF_CAN_ROUTE_MODELS,
	.own_key_fields = "user_api_key",
	.writes_providers = true,
	.has_teams = true,
	.has_zero = true,
	.counts_amounts = true,
	.comment = "#",
	.concurrency_algorithm = &rf_concurrency,
	.adjust_limits = rf_litellm_adjust_limits,
	.write = write_litellm,
};
