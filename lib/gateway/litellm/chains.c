/* Gives each model that callers can ask LiteLLM for a route, and a chain of its group and its fallbacks. */
#include "gateway/litellm/importer.h"

#define DEFAULT_RETRIES 2
#define DEFAULT_MOST_FALLBACKS 5
#define LONGEST_WAIT_US RF_MINUTE_US
#define WEIGHT_DECIMALS 3
#define MOST_WEIGHT 1000000

struct chain_builder {
	struct rf_litellm *litellm;
	rf_yaml *steps;
	GHashTable *groups, *providers; /* those that the chain has */
	int64_t most_fallbacks;
};

static const char *without_alias(const struct rf_litellm *litellm, const char *model)
{
	const rf_yaml *alias = rf_yaml_get(rf_yaml_get(litellm->router, "model_group_alias"), model);
	const char *name = alias && alias->text ? alias->text : rf_yaml_get_text(alias, "model");

	return name ? name : model;
}

/* The group of that name, else the one with the longest pattern that matches it; or NULL. */
static const char *group_of(const struct rf_litellm *litellm, const char *model)
{
	const char *name = without_alias(litellm, model), *found = NULL;

	for (size_t i = 0; i < litellm->deployments->len; i++) {
		const char *group = ((const struct rf_litellm_deployment *)litellm->deployments->pdata[i])->group;
		if (g_str_equal(group, name))
			return group;
		if (strchr(group, '*') && g_pattern_match_simple(group, name) &&
		    (!found || strlen(group) > strlen(found)))
			found = group;
	}
	return found;
}

/* Without enable_pre_call_checks, the router ignores `order`. One that has none comes after all that have. */
static int64_t order_of(struct rf_litellm *litellm, const struct rf_litellm_deployment *deployment)
{
	const rf_yaml *node = rf_yaml_get(deployment->params, "order");
	bool heeded = rf_litellm_flag(rf_yaml_get(litellm->router, "enable_pre_call_checks"));

	if (!node || !deployment->has_siblings)
		return RF_MOST_COUNT;
	if (heeded)
		rf_config_note(
			litellm->config, rf_yaml_place(rf_yaml_get(litellm->router, "enable_pre_call_checks")),
			"in the policy each `order` has retries of its own; in LiteLLM a group's orders share them");
	else
		rf_config_remark(litellm->config, rf_yaml_place(node),
				 "LiteLLM ignores order without enable_pre_call_checks");
	return heeded ? rf_litellm_count(litellm, node) : RF_MOST_COUNT;
}

/* The default strategy draws by the first of weight, rpm and tpm that the first deployment has. */
static const char *weight_key(struct rf_litellm *litellm, const struct rf_litellm_deployment *first)
{
	static const char *const keys[] = { "weight", "rpm", "tpm" };
	const rf_yaml *strategy = rf_yaml_get(litellm->router, "routing_strategy");

	if (strategy && g_strcmp0(strategy->text, "simple-shuffle") != 0) {
		rf_config_note(litellm->config, rf_yaml_place(strategy),
			       "routing_strategy is not in the policy, which spreads a group's calls evenly");
		return NULL;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (rf_yaml_get(first->params, keys[i]))
			return keys[i];
	return NULL;
}

static void add_spread(struct chain_builder *builder, const GPtrArray *members)
{
	struct rf_litellm *litellm = builder->litellm;
	const char *key = weight_key(litellm, members->pdata[0]);
	g_autofree int64_t *weights = g_new0(int64_t, members->len);
	int64_t common = 0, most = 0;

	for (size_t i = 0; i < members->len; i++) {
		const struct rf_litellm_deployment *member = members->pdata[i];
		weights[i] = key ? rf_litellm_scaled(litellm, rf_yaml_get(member->params, key), WEIGHT_DECIMALS) : 1;
		if (weights[i] > 0)
			common = common ? rf_gcd(common, weights[i]) : weights[i];
		else
			rf_config_note(
				litellm->config, rf_yaml_place(member->entry),
				"%s is in no chain: with no %s, LiteLLM calls it only while the others cool down",
				member->provider, key);
		most = MAX(most, weights[i]);
	}
	if (common == 0)
		return;
	common = MAX(common, rf_ceil_div(most, MOST_WEIGHT));
	rf_yaml *spread = rf_yaml_add(rf_yaml_add(builder->steps, NULL, rf_yaml_new(RF_YAML_MAP)), "spread",
				      rf_yaml_new(RF_YAML_MAP));
	for (size_t i = 0; i < members->len; i++)
		if (weights[i] > 0)
			rf_yaml_add_count(spread, ((const struct rf_litellm_deployment *)members->pdata[i])->provider,
					  MAX(weights[i] / common, 1));
}

/* Adds the group's deployments of the lowest order that the chain lacks, and returns whether there were any. */
static bool add_step(struct chain_builder *builder, const char *group)
{
	struct rf_litellm *litellm = builder->litellm;
	g_autoptr(GPtrArray) members = g_ptr_array_new();
	int64_t lowest = INT64_MAX;

	for (size_t i = 0; i < litellm->deployments->len; i++) {
		struct rf_litellm_deployment *deployment = litellm->deployments->pdata[i];
		if (!g_str_equal(deployment->group, group) ||
		    g_hash_table_contains(builder->providers, deployment->provider))
			continue;
		int64_t order = order_of(litellm, deployment);
		if (order < lowest)
			g_ptr_array_set_size(members, 0);
		lowest = MIN(lowest, order);
		if (order == lowest)
			g_ptr_array_add(members, deployment);
	}
	for (guint i = 0; i < members->len; i++)
		if (!g_hash_table_add(builder->providers,
				      (void *)((struct rf_litellm_deployment *)members->pdata[i])->provider))
			g_ptr_array_remove_index(members, i--);
	if (members->len > 1)
		add_spread(builder, members);
	else if (members->len == 1)
		rf_yaml_add_text(builder->steps, NULL, ((struct rf_litellm_deployment *)members->pdata[0])->provider);
	return members->len > 0;
}

static const rf_yaml *fallbacks_of(struct rf_litellm *litellm, const char *model)
{
	const rf_yaml *list = rf_litellm_expect(litellm, rf_litellm_setting(litellm, "fallbacks"), RF_YAML_LIST);
	const rf_yaml *general = NULL, *last_resort = rf_litellm_setting(litellm, "default_fallbacks");

	for (size_t i = 0; i < rf_yaml_length(list); i++) {
		const rf_yaml *entry = rf_litellm_expect(litellm, rf_yaml_at(list, i), RF_YAML_MAP);
		if (rf_yaml_get(entry, model))
			return rf_yaml_get(entry, model);
		general = rf_yaml_get(entry, RF_LITELLM_ANY_MODEL) ? rf_yaml_get(entry, RF_LITELLM_ANY_MODEL) : general;
	}
	return last_resort ? last_resort : general;
}

/* A fallback that fails goes on to its own fallbacks, before the next of the first list is tried. */
static void add_model(struct chain_builder *builder, const char *model, int64_t depth)
{
	struct rf_litellm *litellm = builder->litellm;
	const char *group = group_of(litellm, model);
	const rf_yaml *fallbacks = rf_litellm_expect(litellm, fallbacks_of(litellm, model), RF_YAML_LIST);
	size_t count = depth < builder->most_fallbacks ? rf_yaml_length(fallbacks) : 0;

	g_hash_table_add(builder->groups, (void *)model);
	while (group && add_step(builder, group))
		;
	for (size_t i = 0; i < count; i++) {
		const rf_yaml *node = rf_yaml_at(fallbacks, i);
		const char *name = node->text ? node->text : rf_yaml_get_text(node, "model");

		if (name && g_str_equal(name, model))
			continue;
		depth++;
		if (!name || !group_of(litellm, name))
			rf_config_note(litellm->config, rf_yaml_place(node),
				       "the fallback %s is left out: model_list lacks it", name ? name : "here");
		else if (g_hash_table_contains(builder->groups, name))
			rf_config_note(litellm->config, rf_yaml_place(node),
				       "LiteLLM can come back to %s in one request, where the policy tries it once",
				       name);
		else
			add_model(builder, name, depth);
	}
}

static void add_chain(struct rf_litellm *litellm, const char *name, const char *model)
{
	int64_t retries = rf_litellm_count(litellm, rf_litellm_setting(litellm, "num_retries")),
		most = rf_litellm_count(litellm, rf_litellm_setting(litellm, "max_fallbacks"));
	g_autoptr(GHashTable) groups = g_hash_table_new(g_str_hash, g_str_equal),
			      providers = g_hash_table_new(g_str_hash, g_str_equal);
	rf_yaml *chain = rf_yaml_add(litellm->policy->written.chains, name, rf_yaml_new(RF_YAML_MAP));
	struct chain_builder builder = { litellm, rf_yaml_add(chain, "providers", rf_yaml_new(RF_YAML_LIST)), groups,
					 providers,
					 most == RF_ABSENT ? DEFAULT_MOST_FALLBACKS : MIN(most, RF_CONFIG_MAX_DEPTH) };

	chain->flow = true;
	add_model(&builder, model, 0);
	rf_yaml_add_count(chain, "retries", retries == RF_ABSENT ? DEFAULT_RETRIES : retries);
	rf_yaml_add_text(chain, "max_wait", rf_duration_spec(LONGEST_WAIT_US).text);
}

static void add_route(struct rf_litellm *litellm, const char *model)
{
	if (rf_policy_route_index(litellm->policy, model) >= 0 || g_str_has_prefix(model, RF_LITELLM_FALLBACK_PREFIX))
		return;
	rf_route *route = rf_policy_add_route(litellm->policy, model);
	route->terms = rf_condition_new();
	rf_condition_add(route->terms, RF_LITELLM_MODEL_ROLE, (const char *const[]){ model, NULL });
	if (group_of(litellm, model))
		add_chain(litellm, model, model);
}

/* The first route that matches wins, so names come before patterns, and long patterns before short ones. */
static int compare_models(const void *a, const void *b)
{
	const char *first = *(const char *const *)a, *second = *(const char *const *)b;
	size_t first_rank = strchr(first, '*') ? strlen(first) : SIZE_MAX,
	       second_rank = strchr(second, '*') ? strlen(second) : SIZE_MAX;

	return (first_rank < second_rank) - (first_rank > second_rank);
}

static GPtrArray *list_models(struct rf_litellm *litellm)
{
	const rf_yaml *aliases =
		rf_litellm_expect(litellm, rf_yaml_get(litellm->router, "model_group_alias"), RF_YAML_MAP);
	const rf_yaml *fallbacks = rf_litellm_setting(litellm, "fallbacks");
	GPtrArray *models = rf_config_list(litellm->config);

	for (size_t i = 0; i < litellm->deployments->len; i++)
		g_ptr_array_add(models,
				(void *)((struct rf_litellm_deployment *)litellm->deployments->pdata[i])->group);
	for (size_t i = 0; i < rf_yaml_length(aliases); i++)
		g_ptr_array_add(models, rf_yaml_at(aliases, i)->key);
	for (size_t i = 0; i < rf_yaml_length(fallbacks); i++) {
		const rf_yaml *entry = rf_yaml_at(fallbacks, i);
		const char *model = rf_yaml_length(entry) ? rf_yaml_at(entry, 0)->key : NULL;
		if (model && !g_str_equal(model, RF_LITELLM_ANY_MODEL) && group_of(litellm, model))
			g_ptr_array_add(models, (void *)model);
	}
	g_ptr_array_extend(models, litellm->limited_models, NULL, NULL);
	g_ptr_array_sort(models, compare_models);
	return models;
}

static void note_other_checks(struct rf_litellm *litellm)
{
	const rf_yaml *node = rf_yaml_get(litellm->router, "optional_pre_call_checks");
	const GPtrArray *checks = rf_import_texts(litellm->config, node);

	for (size_t i = 0; i < checks->len; i++)
		if (!RF_ONE_OF(checks->pdata[i], RF_LITELLM_ENFORCE, "router_budget_limiting"))
			rf_config_note(litellm->config, rf_yaml_place(node), "the check %s is not in the policy",
				       (const char *)checks->pdata[i]);
}

void rf_litellm_add_chains(struct rf_litellm *litellm)
{
	const GPtrArray *models = list_models(litellm);

	if (litellm->deployments->len)
		litellm->policy->written.chains = rf_yaml_new(RF_YAML_MAP);
	for (size_t i = 0; i < models->len; i++) {
		if (g_str_equal(models->pdata[i], RF_LITELLM_ANY_MODEL) && group_of(litellm, RF_LITELLM_ANY_MODEL) &&
		    !rf_yaml_get(litellm->policy->written.chains, "default"))
			add_chain(litellm, "default", RF_LITELLM_ANY_MODEL);
		else if (!g_str_equal(models->pdata[i], RF_LITELLM_ANY_MODEL))
			add_route(litellm, models->pdata[i]);
	}
	note_other_checks(litellm);
}
