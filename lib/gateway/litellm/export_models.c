/* Finds the names of the models by which LiteLLM's callers reach each of a policy's chains. */
#include "gateway/litellm/exporter.h"

const GPtrArray *rf_litellm_chains(struct rf_export *export)
{
	const rf_outbound *outbound = export->policy->outbound;
	GPtrArray *chains = rf_config_list(export->config);

	for (guint i = 0; outbound->chains->len == 0 && i < outbound->providers->len; i++) {
		rf_chain *chain = rf_config_keep(export->config, rf_chain_of(i), (GDestroyNotify)rf_chain_free);
		chain->route = rf_policy_route_index(export->policy,
						     ((const rf_provider *)outbound->providers->pdata[i])->name);
		g_ptr_array_add(chains, chain);
	}
	return outbound->chains->len ? outbound->chains : chains;
}

const char *rf_litellm_chain_model(const rf_policy *policy, const rf_chain *chain, size_t index)
{
	const rf_route *route = chain->route >= 0 ? policy->routes->pdata[chain->route] : NULL;
	const char *const *models = route ? rf_litellm_models_of(route) : NULL;

	if (models || index > 0)
		return models ? models[index] : NULL;
	if (!route && policy->outbound->chains->len == 0)
		return ((const rf_provider *)policy->outbound->providers->pdata[rf_litellm_link(chain, 0)->provider])
			->name;
	return route ? route->name : RF_LITELLM_ANY_MODEL;
}

static bool has_provider(const rf_chain *chain, guint end, uint32_t provider)
{
	for (guint i = 0; i < end; i++)
		if (rf_litellm_link(chain, i)->provider == provider)
			return true;
	return false;
}

static int count_models(const rf_policy *policy, const rf_chain *chain)
{
	int count = 0;

	while (rf_litellm_chain_model(policy, chain, (size_t)count))
		count++;
	return count;
}

bool rf_litellm_is_general(const rf_policy *policy, const GPtrArray *chains, const rf_chain *chain)
{
	int models = 0;

	for (guint i = 0; i < chains->len; i++) {
		const rf_chain *other = chains->pdata[i];
		if (has_provider(other, rf_litellm_link(other, 0)->step_end, rf_litellm_link(chain, 0)->provider))
			models += count_models(policy, other);
	}
	return models > 1;
}

bool rf_litellm_has_several_models(const rf_policy *policy, const GPtrArray *chains, uint32_t provider)
{
	bool in_general = false;
	int models = 0;

	for (guint i = 0; i < chains->len; i++) {
		const rf_chain *chain = chains->pdata[i];
		if (!has_provider(chain, chain->links->len, provider))
			continue;
		models += count_models(policy, chain);
		in_general = in_general || rf_litellm_is_general(policy, chains, chain);
	}
	return in_general && models > 1;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const GPtrArray *rf_litellm_whole_names(struct rf_export *export, const char *model)
{
	rf_caller_facts *facts = export->request->facts;
	const rf_names *logged = facts ? rf_trace_names(rf_caller_facts_input(facts)->trace, RF_FIELD_MODEL) : NULL;
	GPtrArray *names = rf_config_list(export->config);

	if (!strchr(model, '*') || g_str_equal(model, RF_LITELLM_ANY_MODEL)) {
		g_ptr_array_add(names, (void *)model);
		return names;
	}
	for (uint32_t id = 0; logged && id < rf_names_count(logged); id++) {
		const char *name = rf_names_text(logged, id);
		if (*name && g_pattern_match_simple(model, name) && !strchr(name, '*') &&
		    g_utf8_validate(name, -1, NULL))
			g_ptr_array_add(names, (void *)name);
	}
	g_ptr_array_sort(names, compare_names);
	return names;
}
