/* Reads and checks a policy's `chains` section. */
#include "policy/sections/chains.h"

#include "policy/keys.h"
#include "policy/sections/clients.h"

#define DEFAULT_CHAIN "default"
#define MOST_WEIGHT 1000000

const struct rf_key rf_chain_keys[] = {
	{ "providers", RF_KEY_SECTION, .help = "The fallbacks, in order. Each is a provider, or {spread: WEIGHTS}.",
	  .schema = "{\"type\": [\"string\", \"array\"]}" },
	{ "spread", RF_KEY_SECTION, .help = "Weights by which requests begin at these providers.",
	  .schema = RF_SCHEMA_MAP("{}") },
	{ "retries", RF_KEY_COUNT, .help = "How often a refused or failed call is sent again at each step." },
	{ "max_wait", RF_KEY_DURATION, .help = "A longer Retry-After is not waited for." },
	{ NULL },
};

static rf_chain *chain_new(void)
{
	rf_chain *chain = g_new(rf_chain, 1);
	*chain = (rf_chain){ RF_NO_ROUTE, g_array_new(false, false, sizeof(struct rf_chain_link)),
			     RF_DEFAULT_MAX_WAIT_US, RF_ABSENT };
	return chain;
}

rf_chain *rf_chain_of(uint32_t provider)
{
	rf_chain *chain = chain_new();
	g_array_append_vals(chain->links, &(struct rf_chain_link){ .provider = provider, .step_end = 1 }, 1);
	return chain;
}

void rf_chain_free(rf_chain *chain)
{
	g_array_unref(chain->links);
	g_free(chain);
}

void rf_outbound_free(rf_outbound *outbound)
{
	if (!outbound)
		return;
	g_ptr_array_unref(outbound->providers);
	g_ptr_array_unref(outbound->chains);
	g_free(outbound);
}

static bool add_link(const rf_yaml *node, const char *name, int64_t weight, const GPtrArray *providers, rf_chain *chain,
		     GError **error)
{
	g_autofree const char **known = g_new0(const char *, providers->len + 1);
	for (guint i = 0; i < providers->len; i++) {
		known[i] = ((const rf_provider *)providers->pdata[i])->name;
		if (!g_str_equal(known[i], name))
			continue;
		for (guint link = 0; link < chain->links->len; link++)
			if (g_array_index(chain->links, struct rf_chain_link, link).provider == i)
				return rf_yaml_fail(node, error, "'%s' is in this chain twice", name);
		g_array_append_vals(chain->links,
				    &(struct rf_chain_link){ i, weight, chain->links->len, chain->links->len + 1 }, 1);
		return true;
	}
	if (providers->len == 0)
		return rf_yaml_fail(node, error, "unknown provider '%s' (define it under `providers`)", name);
	return rf_yaml_fail_unknown(node, "provider", name, known, error);
}

static bool read_spread(const rf_yaml *spread, const GPtrArray *providers, rf_chain *chain, GError **error)
{
	guint begin = chain->links->len;
	if (!rf_yaml_expect(spread, RF_YAML_MAP, error))
		return false;
	for (size_t i = 0; i < rf_yaml_length(spread); i++) {
		const rf_yaml *entry = rf_yaml_at(spread, i);
		int64_t weight = 1;
		if (!rf_yaml_count(entry, 1, MOST_WEIGHT, &weight, error) ||
		    !add_link(entry, entry->key, weight, providers, chain, error))
			return false;
	}
	for (guint i = begin; i < chain->links->len; i++) {
		g_array_index(chain->links, struct rf_chain_link, i).step_begin = begin;
		g_array_index(chain->links, struct rf_chain_link, i).step_end = chain->links->len;
	}
	return true;
}

static bool read_step(const rf_yaml *node, const GPtrArray *providers, rf_chain *chain, GError **error)
{
	if (node->kind == RF_YAML_SCALAR)
		return add_link(node, node->text, 0, providers, chain, error);
	if (rf_yaml_length(node) != 1 || !rf_yaml_get(node, "spread"))
		return rf_yaml_fail(node, error, "a step of a chain is a provider's name, or {spread: {NAME: WEIGHT}}");
	return read_spread(rf_yaml_get(node, "spread"), providers, chain, error);
}

/* `node` is a map, or just the list of providers. */
static bool read_links(const rf_yaml *node, const GPtrArray *providers, rf_chain *chain, GError **error)
{
	const rf_yaml *steps = node->kind == RF_YAML_MAP ? rf_yaml_get(node, "providers") : node;
	bool is_one = steps && (steps->kind == RF_YAML_SCALAR || steps->kind == RF_YAML_MAP);
	if (!read_spread(rf_yaml_get(node, "spread"), providers, chain, error))
		return false;
	for (size_t i = 0; i < (is_one ? 1 : rf_yaml_length(steps)); i++)
		if (!read_step(is_one ? steps : rf_yaml_at(steps, i), providers, chain, error))
			return false;
	return chain->links->len > 0 ||
	       rf_yaml_fail(node, error, "the chain has no provider (list some under `providers`)");
}

static bool read_chain(const rf_yaml *node, const rf_policy *policy, rf_outbound *outbound, GError **error)
{
	rf_chain *chain = chain_new();
	g_ptr_array_add(outbound->chains, chain);
	chain->route = rf_policy_route_index(policy, node->key);
	if (chain->route < 0 && !g_str_equal(node->key, DEFAULT_CHAIN))
		return rf_policy_check_route_name(policy, node->key, node, error);
	if (node->kind == RF_YAML_MAP && !rf_keys_check(node, rf_chain_keys, NULL, error))
		return false;
	return rf_yaml_duration(rf_yaml_get(node, "max_wait"), &chain->max_wait_us, error) &&
	       rf_yaml_count(rf_yaml_get(node, "retries"), 0, RF_MOST_ATTEMPTS, &chain->retries, error) &&
	       read_links(node, outbound->providers, chain, error);
}

rf_outbound *rf_outbound_read(const rf_policy *policy, GError **error)
{
	g_autoptr(rf_outbound) outbound = g_new(rf_outbound, 1);
	outbound->providers = rf_providers_new();
	outbound->chains = g_ptr_array_new_with_free_func((GDestroyNotify)rf_chain_free);
	if (!rf_providers_read(policy, outbound->providers, error) ||
	    !rf_yaml_expect(policy->written.chains, RF_YAML_MAP, error))
		return NULL;
	for (size_t i = 0; i < rf_yaml_length(policy->written.chains); i++)
		if (!read_chain(rf_yaml_at(policy->written.chains, i), policy, outbound, error))
			return NULL;
	return g_steal_pointer(&outbound);
}
