/* Sorts the callers, addresses and methods that a configuration's look-ups list into the classes that get a probe. */
#include "gateway/config/networks.h"
#include "gateway/import/internal.h"

const GPtrArray *rf_lookups_of(struct rf_exploration *exploration, const char *attribute)
{
	const GPtrArray *lookups = attribute ? g_hash_table_lookup(exploration->lookups, attribute) : NULL;

	return lookups ? lookups : rf_config_list(exploration->config);
}

/* Lists each key of the look-ups once, but not the empty key. */
static GPtrArray *listed_keys(rf_config *config, const GPtrArray *lookups)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *keys = rf_config_list(config);

	for (size_t i = 0; i < lookups->len; i++) {
		const GPtrArray *listed = ((const struct rf_lookup *)lookups->pdata[i])->keys;
		for (size_t k = 0; k < listed->len; k++)
			if (*(const char *)listed->pdata[k] && g_hash_table_add(seen, listed->pdata[k]))
				g_ptr_array_add(keys, listed->pdata[k]);
	}
	return keys;
}

static struct rf_caller_class *add_caller_class(struct rf_exploration *exploration)
{
	struct rf_caller_class *caller_class = rf_config_new0(exploration->config, struct rf_caller_class);

	caller_class->names = rf_config_list(exploration->config);
	caller_class->original = exploration->caller_classes->len;
	g_ptr_array_add(exploration->caller_classes, caller_class);
	return caller_class;
}

static void offer_label(struct rf_caller_class *caller_class, const char *result)
{
	if (!caller_class->label && result && g_ascii_isalpha(*result) && rf_value_is_literal(result))
		caller_class->label = result;
}

/* Puts the callers that the look-ups list into classes, by the results that they get. */
static void classify_callers(struct rf_exploration *exploration)
{
	const GPtrArray *lookups = rf_lookups_of(exploration, exploration->caller_attribute);
	const GPtrArray *names = listed_keys(exploration->config, lookups);
	GHashTable *by_results = rf_config_table(exploration->config);

	exploration->caller_classes = rf_config_list(exploration->config);
	struct rf_caller_class *unlisted = add_caller_class(exploration);
	add_caller_class(exploration);
	for (size_t i = 0; i < lookups->len; i++)
		offer_label(unlisted, ((const struct rf_lookup *)lookups->pdata[i])->otherwise);
	for (size_t n = 0; n < names->len && exploration->steps < RF_MOST_STEPS; n++) {
		g_autoptr(GString) results = g_string_new(NULL);
		struct rf_caller_class found = { 0 };
		for (size_t i = 0; i < lookups->len; i++, exploration->steps++) {
			const struct rf_lookup *lookup = lookups->pdata[i];
			const char *result = g_hash_table_lookup(lookup->results, names->pdata[n]);
			if (result)
				g_string_append_printf(results, "%zu=%s\n", i, result);
			offer_label(&found, result);
		}
		struct rf_caller_class *caller_class = g_hash_table_lookup(by_results, results->str);
		if (!caller_class) {
			caller_class = add_caller_class(exploration);
			caller_class->label = found.label;
			g_hash_table_insert(by_results,
					    (void *)rf_config_printf(exploration->config, "%s", results->str),
					    caller_class);
		}
		g_ptr_array_add(caller_class->names, names->pdata[n]);
	}
}

static void add_tier_classes(struct rf_exploration *exploration)
{
	const GPtrArray *lookups = rf_lookups_of(exploration, exploration->tier_attribute);
	const GPtrArray *values = listed_keys(exploration->config, lookups);

	for (size_t i = 0; i < lookups->len; i++)
		offer_label(rf_caller_class_at(exploration, RF_UNLISTED),
			    ((const struct rf_lookup *)lookups->pdata[i])->otherwise);
	for (size_t i = 0; i < values->len; i++)
		add_caller_class(exploration)->tier_value = values->pdata[i];
}

static struct rf_caller_class *add_variant(struct rf_exploration *exploration, size_t original)
{
	struct rf_caller_class *variant = add_caller_class(exploration);

	*variant = *rf_caller_class_at(exploration, original);
	return variant;
}

static void add_variants(struct rf_exploration *exploration)
{
	const GPtrArray *values =
		listed_keys(exploration->config, rf_lookups_of(exploration, exploration->tier_attribute));

	exploration->first_variant = exploration->caller_classes->len;
	for (size_t original = 0; original < exploration->first_variant; original++) {
		for (size_t i = 0; original != RF_ANONYMOUS && i < exploration->fallbacks->len; i++)
			add_variant(exploration, original)->carrier = exploration->fallbacks->pdata[i];
		for (size_t i = 0; rf_caller_class_at(exploration, original)->names->len && i < values->len; i++)
			add_variant(exploration, original)->tier_value = values->pdata[i];
	}
	if (exploration->tier_attribute)
		add_variant(exploration, RF_UNLISTED)->tier_value = "";
}

static void list_networks(struct rf_exploration *exploration, const GPtrArray *lookups)
{
	const GPtrArray *keys = listed_keys(exploration->config, lookups);
	GHashTable *by_bits = rf_config_table(exploration->config);

	exploration->networks = rf_config_list(exploration->config);
	for (size_t i = 0; i < keys->len; i++) {
		const char *bits = rf_network_bits(exploration->config, keys->pdata[i]);
		if (!bits || g_hash_table_contains(by_bits, bits))
			continue;
		struct rf_listed_network *network = rf_config_new0(exploration->config, struct rf_listed_network);
		*network = (struct rf_listed_network){ keys->pdata[i], bits };
		g_hash_table_insert(by_bits, (void *)bits, network);
		g_ptr_array_add(exploration->networks, network);
	}
	for (size_t i = 0; i < exploration->networks->len; i++) {
		struct rf_listed_network *network = exploration->networks->pdata[i];
		network->parent = rf_network_find(by_bits, network->bits, strlen(network->bits) - 1);
	}
}

/* Puts the networks that the look-ups list into classes, by the results that they get. */
static void classify_addresses(struct rf_exploration *exploration)
{
	const GPtrArray *lookups = rf_lookups_of(exploration, RF_ADDRESS);
	GHashTable *by_results = rf_config_table(exploration->config);

	list_networks(exploration, lookups);
	exploration->address_classes = rf_config_list(exploration->config);
	g_ptr_array_add(exploration->address_classes, NULL);
	for (size_t n = 0; n < exploration->networks->len && exploration->steps < RF_MOST_STEPS; n++) {
		struct rf_listed_network *network = exploration->networks->pdata[n];
		g_autoptr(GString) results = g_string_new(NULL);
		for (size_t i = 0; i < lookups->len; i++, exploration->steps += 10) {
			const char *result = rf_look_up_network(exploration->config, lookups->pdata[i], network);
			if (result)
				g_string_append_printf(results, "%zu=%s\n", i, result);
		}
		const struct rf_listed_network *alike = g_hash_table_lookup(by_results, results->str);
		network->address_class = alike ? alike->address_class : exploration->address_classes->len;
		if (alike)
			continue;
		g_hash_table_insert(by_results, (void *)rf_config_printf(exploration->config, "%s", results->str),
				    network);
		g_ptr_array_add(exploration->address_classes, network);
	}
}

/* The first method stands for every method that is not in the list. */
static void list_methods(struct rf_exploration *exploration)
{
	static const char *const standard[] = { "UNLISTED", "GET",    "HEAD",	 "POST",    "PUT",
						"PATCH",    "DELETE", "OPTIONS", "CONNECT", "TRACE" };
	const GPtrArray *keys = listed_keys(exploration->config, rf_lookups_of(exploration, RF_METHOD));

	exploration->methods = rf_config_list(exploration->config);
	for (size_t i = 0; i < G_N_ELEMENTS(standard); i++)
		g_ptr_array_add(exploration->methods, (void *)standard[i]);
	for (size_t i = 0; i < keys->len && exploration->methods->len <= RF_MOST_CLASSES; i++)
		if (!rf_list_has(exploration->methods, keys->pdata[i]))
			g_ptr_array_add(exploration->methods, keys->pdata[i]);
}

/* A host that only a look-up names is a site too, on every listener. */
static void add_listed_hosts(struct rf_exploration *exploration)
{
	struct rf_import *import = exploration->import;
	const GPtrArray *hosts = listed_keys(exploration->config, rf_lookups_of(exploration, RF_HOST));

	for (size_t i = 0, count = import->sites->len; i < count; i++) {
		const struct rf_site *site = import->sites->pdata[i];
		for (size_t h = 0; !*site->host && h < hosts->len; h++)
			rf_import_add_site(import, site->listener, hosts->pdata[h]);
	}
}

void rf_make_classes(struct rf_exploration *exploration)
{
	classify_callers(exploration);
	add_tier_classes(exploration);
	add_variants(exploration);
	classify_addresses(exploration);
	list_methods(exploration);
	add_listed_hosts(exploration);
}
