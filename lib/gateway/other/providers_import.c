/*
 * Imports a client's own limits on the providers that it calls: a `providers` map, with overrides from the environment.
 */
#include "gateway/import/documents.h"

#define PREFIX "RATE_LIMIT_"

enum { RPM, BURST, CONCURRENCY, NUMBERS };

static const struct {
	const char *key, *suffix;
} numbers[NUMBERS] = { { "requests_per_minute", "RPM" }, { "burst", "BURST" }, { "max_concurrent", "CONCURRENCY" } };

static bool find_providers(const rf_yaml *node, void *context)
{
	const rf_yaml **found = context;

	if (!*found && g_strcmp0(node->key, "providers") == 0)
		*found = node;
	return !*found;
}

static const char *variable_name(rf_config *config, const char *provider, int number)
{
	g_autofree char *name = g_strcanon(g_ascii_strup(provider, -1), G_CSET_A_2_Z G_CSET_DIGITS, '_');

	return rf_config_printf(config, PREFIX "%s_%s", name, numbers[number].suffix);
}

/* One of a provider's numbers, from the environment or else from the file. It is a null node if neither has it. */
static rf_yaml setting(struct rf_import *import, const rf_yaml *provider, int number, GHashTable *used)
{
	const char *name = variable_name(import->config, provider->key, number),
		   *value = rf_import_getenv(import, name);
	const rf_yaml *node = rf_yaml_get(provider, numbers[number].key);

	g_hash_table_add(used, (void *)name);
	if (!value || !*value)
		return node ? *node : (rf_yaml){ RF_YAML_NULL };
	rf_config_note(import->config, rf_yaml_place(provider), "%s=%s takes the place of %s", name, value,
		       numbers[number].key);
	return (rf_yaml){ RF_YAML_SCALAR, .text = (char *)value, .file = (char *)name };
}

static bool add_rate(struct rf_import *import, const rf_yaml *provider, const rf_yaml *settings, rf_yaml *limits,
		     GError **error)
{
	g_autoptr(rf_limit) limit = rf_limit_new(&rf_token_bucket);
	struct rf_rule *rule = &limit->rule;
	struct rf_limiter limiter;
	const char *count = NULL;

	if (!rf_yaml_text(&settings[RPM], &count, error))
		return false;
	if (!rf_parse_rate(rf_config_printf(import->config, "%s/min", count), &rule->rate, error))
		return rf_yaml_locate(&settings[RPM], error);
	rule->burst =
		(int64_t)CLAMP((rf_int128)rule->rate.count * RF_MINUTE_US / rule->rate.period_us, 1, RF_MOST_COUNT);
	if (settings[BURST].kind == RF_YAML_NULL)
		rf_config_note(import->config, rf_yaml_place(provider),
			       "%s has no burst: a minute's requests are assumed", provider->key);
	else if (!rf_yaml_count(&settings[BURST], 1, RF_MOST_COUNT, &rule->burst, error))
		return false;
	if (!rf_limiter_init(&limiter, rule, NULL, error))
		return rf_yaml_locate(provider, error);
	rf_yaml_add(limits, NULL, rf_limit_yaml(limit));
	return true;
}

static bool add_concurrency(const rf_yaml *setting, rf_yaml *limits, GError **error)
{
	g_autoptr(rf_limit) limit = rf_limit_new(&rf_concurrency);

	if (!rf_yaml_count(setting, 1, RF_MOST_COUNT, &limit->rule.max, error))
		return false;
	rf_yaml_add(limits, NULL, rf_limit_yaml(limit));
	return true;
}

/* The timeout is in seconds, unless it has a unit. */
static bool add_timeout(const rf_yaml *node, rf_yaml *entry, GError **error)
{
	const char *text = NULL;
	int64_t timeout_us = 0;

	if (!rf_yaml_text(node, &text, error))
		return false;
	g_autofree char *spelled = g_strconcat(text, text[strspn(text, G_CSET_DIGITS ".")] ? "" : "s", NULL);
	if (!rf_parse_duration(spelled, &timeout_us, error))
		return rf_yaml_locate(node, error);
	rf_yaml_add_text(entry, "acquire_timeout", rf_duration_spec(timeout_us).text);
	return true;
}

static bool add_provider(struct rf_import *import, const rf_yaml *provider, GHashTable *used, GError **error)
{
	rf_yaml *entry = rf_yaml_add(import->policy->written.providers, provider->key, rf_yaml_new(RF_YAML_MAP));
	rf_yaml *limits = rf_yaml_add(entry, "limits", rf_yaml_new(RF_YAML_LIST));
	const rf_yaml *timeout = rf_yaml_get(provider, "acquire_timeout");
	rf_yaml settings[NUMBERS];

	if (!rf_yaml_expect(provider, RF_YAML_MAP, error))
		return false;
	rf_import_expect(import, rf_yaml_place(provider));
	for (int number = 0; number < NUMBERS; number++)
		settings[number] = setting(import, provider, number, used);
	for (size_t i = 0; i < rf_yaml_length(provider); i++) {
		const rf_yaml *node = rf_yaml_at(provider, i);
		if (!RF_ONE_OF(node->key, numbers[RPM].key, numbers[BURST].key, numbers[CONCURRENCY].key,
			       "acquire_timeout"))
			rf_config_note(import->config, rf_yaml_place(node), "%s is left out: ratefit does not know it",
				       node->key);
	}
	if (settings[RPM].kind == RF_YAML_NULL && settings[BURST].kind != RF_YAML_NULL)
		rf_config_note(import->config, rf_yaml_place(provider),
			       "burst is left out: %s has no requests_per_minute", provider->key);
	return (settings[RPM].kind == RF_YAML_NULL || add_rate(import, provider, settings, limits, error)) &&
	       (settings[CONCURRENCY].kind == RF_YAML_NULL || add_concurrency(&settings[CONCURRENCY], limits, error)) &&
	       (!timeout || add_timeout(timeout, entry, error));
}

static void note_unused_variables(struct rf_import *import, GHashTable *used)
{
	for (const char *const *entry = import->request->environment; entry && *entry; entry++) {
		g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
		if (g_regex_match_simple("^" PREFIX ".+_(RPM|BURST|CONCURRENCY)$", name, G_REGEX_RAW, 0) &&
		    !g_hash_table_contains(used, name))
			rf_config_note(import->config, (struct rf_place){ import->request->paths[0] },
				       "%s is left out: it names no provider here", name);
	}
}

bool rf_providers_import(struct rf_import *import, GError **error)
{
	const char *path = import->request->paths[0];
	const rf_yaml *providers = NULL;
	GHashTable *used = rf_config_table(import->config);

	if (import->request->paths[1])
		return rf_fail(error, "import providers takes one file");
	const rf_yaml *documents = rf_import_yaml(import, path, error);
	if (!documents)
		return false;
	rf_import_walk(documents, find_providers, &providers);
	if (!providers)
		return rf_fail_at(error, path, 0,
				  "it has no `providers:` map (write providers: {NAME: {requests_per_minute: 60}})");
	if (!rf_yaml_expect(providers, RF_YAML_MAP, error))
		return false;
	import->policy->written.providers = rf_yaml_new(RF_YAML_MAP);
	for (size_t i = 0; i < rf_yaml_length(providers); i++)
		if (!add_provider(import, rf_yaml_at(providers, i), used, error))
			return false;
	note_unused_variables(import, used);
	return true;
}
