/*
 * Writes a policy's providers and chains as LiteLLM's model_list and router_settings. Each step of a chain is a group
 * of deployments. A provider in several groups has one id there, so that they share its counters.
 */
#include "gateway/litellm/exporter.h"
#include "trace/amount.h"

#define ANY_MODEL "*"
#define DEFAULT_RETRIES 1 /* of a chain that gives none */

struct router {
	struct rf_export *export;
	const GPtrArray *providers, *chains;
	rf_yaml *models, *fallbacks;
	GHashTable *variables, *taken_variables; /* by provider, the start of its variables' names */
	GHashTable *fallback_groups; /* by a step's signature, the name of its group */
	bool enforces; /* some provider has a rate among its `own_limits` */
	const struct rf_cooldown *cooldown; /* the first provider's that has one */
};

static const struct rf_chain_link *link_at(const rf_chain *chain, guint index)
{
	return &g_array_index(chain->links, struct rf_chain_link, index);
}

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
		return ((const rf_provider *)policy->outbound->providers->pdata[link_at(chain, 0)->provider])->name;
	return route ? route->name : ANY_MODEL;
}

static const char *seconds(int64_t time_us, rf_config *config)
{
	return rf_config_printf(config, "%s", rf_decimal_spec(time_us, 6).text);
}

static const char *add_rate(struct router *router, const rf_limit *limit, enum rf_litellm_unit unit, rf_yaml *params)
{
	const char *key = unit == RF_LITELLM_TOKENS_UNIT ? "tpm" : "rpm";
	const rf_yaml *earlier = rf_yaml_get(params, key);
	int64_t count = rf_litellm_count_in_minute(&limit->rule);

	if (count == RF_ABSENT)
		return "counts requests and tokens only by the minute";
	if (earlier && g_ascii_strtoll(earlier->text, NULL, 10) > count)
		g_ptr_array_remove(params->children, (void *)earlier);
	if (!rf_yaml_get(params, key))
		rf_yaml_add_count(params, key, count);
	const struct rf_rule *rule = &limit->rule;
	if (router->enforces && (rule->algorithm != &rf_fixed_window || rule->align == RF_ALIGN_FIRST_USE ||
				 rule->rate.period_us != RF_MINUTE_US || rule->reserves ||
				 rule->on_completion != (unit == RF_LITELLM_TOKENS_UNIT)))
		rf_export_note(router->export, &(struct rf_exported_limit){ .written = limit },
			       "it becomes %s %s in each minute of the clock, which decides differently",
			       rf_count_words(count).text,
			       unit == RF_LITELLM_TOKENS_UNIT
				       ? "tokens of prompts and completions, charged as calls end,"
				       : "requests");
	return NULL;
}

/* Returns NULL, or the reason why the limit is left out. */
static const char *add_own_limit(struct router *router, const rf_limit *limit, rf_yaml *params)
{
	const struct rf_rule *rule = &limit->rule;
	enum rf_litellm_unit unit = rf_litellm_unit_of(router->export->policy, limit);
	const char *duration = rf_litellm_budget_duration(router->export->config, rule);

	if (!rf_limit_is_per(limit, "all") || limit->routes || limit->except || limit->only ||
	    unit == RF_LITELLM_OTHER_UNIT)
		return "counts all of a deployment's requests, tokens or money together";
	if (rf_rule_caps_concurrency(rule)) {
		if (unit != RF_LITELLM_REQUESTS_UNIT || rf_yaml_get(params, "max_parallel_requests"))
			return "has one cap on a deployment's requests in flight";
		rf_yaml_add_count(params, "max_parallel_requests", rule->max);
		return NULL;
	}
	if (unit != RF_LITELLM_MONEY_UNIT)
		return add_rate(router, limit, unit, params);
	if (!duration || rf_yaml_get(params, "max_budget"))
		return "has one budget for a deployment, over whole seconds";
	rf_yaml_add_plain(params, "max_budget", rf_decimal_spec(rule->rate.count, rule->decimals).text);
	rf_yaml_add_text(params, "budget_duration", duration);
	if (rule->align != RF_ALIGN_FIRST_USE || !rule->on_completion)
		rf_export_note(router->export, &(struct rf_exported_limit){ .written = limit },
			       "its window begins with the first call, and is charged as calls end");
	return NULL;
}

static bool is_rate(const struct router *router, const rf_limit *limit)
{
	return !rf_rule_caps_concurrency(&limit->rule) &&
	       rf_litellm_unit_of(router->export->policy, limit) <= RF_LITELLM_TOKENS_UNIT;
}

/* Where the router enforces no rate, rpm and tpm can state the provider's real limits. */
static void add_limits(struct router *router, const rf_provider *provider, rf_yaml *params)
{
	for (guint i = 0; i < provider->own_limits->len; i++) {
		const char *lacks = add_own_limit(router, provider->own_limits->pdata[i], params);
		if (lacks)
			rf_export_note(router->export,
				       &(struct rf_exported_limit){ .written = provider->own_limits->pdata[i] },
				       "it is left out: litellm %s", lacks);
	}
	for (guint i = 0; !router->enforces && i < provider->limits->len; i++)
		if (is_rate(router, provider->limits->pdata[i]) &&
		    !add_own_limit(router, provider->limits->pdata[i], params))
			rf_export_note(router->export, NULL,
				       "rpm and tpm are the providers' own limits, and LiteLLM does not enforce them "
				       "(to have it do so, give `own_limits`)");
}

static bool find_price(const rf_cost *cost, const char *field, int64_t *trillionths)
{
	for (guint i = 0; i < cost->weights->len; i++) {
		const struct rf_weight *weight = &g_array_index(cost->weights, struct rf_weight, i);
		*trillionths = weight->factor.digits;
		if (g_str_equal(weight->field, field))
			return weight->factor.decimals <= RF_AMOUNT_PLACES &&
			       rf_add_zeros(trillionths, RF_AMOUNT_PLACES - weight->factor.decimals);
	}
	return false;
}

/* The whole price of tokens that are a part of the prompt's. */
static struct rf_words price_beside(const rf_cost *cost, const char *field, int64_t input)
{
	int64_t extra = 0;

	extra = find_price(cost, field, &extra) ? CLAMP(extra, -input, RF_AMOUNT_ONE) : 0;
	return rf_decimal_spec(input + extra, RF_AMOUNT_PLACES);
}

/* Any other price is left to LiteLLM's own table. */
static void add_price(struct router *router, const rf_provider *provider, rf_yaml *params)
{
	const rf_cost *cost = rf_costs_find(router->export->policy->costs, provider->price);
	int64_t input = 0, output = 0, extra = 0;

	if (!cost || cost->routes->len || !find_price(cost, RF_PROMPT_TOKENS, &input) ||
	    !find_price(cost, RF_COMPLETION_TOKENS, &output) || input < 0 || output < 0 ||
	    MAX(input, output) > RF_AMOUNT_ONE)
		return;
	rf_yaml_add_plain(params, "input_cost_per_token", rf_decimal_spec(input, RF_AMOUNT_PLACES).text);
	rf_yaml_add_plain(params, "output_cost_per_token", rf_decimal_spec(output, RF_AMOUNT_PLACES).text);
	/* With no price for cached tokens, LiteLLM would bill none. */
	rf_yaml_add_plain(params, "cache_read_input_token_cost", price_beside(cost, RF_CACHED_TOKENS, input).text);
	if (find_price(cost, RF_CACHE_CREATION_TOKENS, &extra))
		rf_yaml_add_plain(params, "cache_creation_input_token_cost",
				  price_beside(cost, RF_CACHE_CREATION_TOKENS, input).text);
}

/* The router's cooldown_time is how long failures count, and how long a cooldown lasts with no Retry-After. */
static int64_t usual_cooldown_us(const struct rf_cooldown *cooldown)
{
	return cooldown->after > 1 ? cooldown->within_us : cooldown->for_us;
}

static const char *variable_of(struct router *router, const rf_provider *provider, const char *suffix)
{
	rf_config *config = router->export->config;
	const char *stem = g_hash_table_lookup(router->variables, provider->name);

	if (!stem) {
		stem = rf_config_unique_name(config, router->taken_variables, provider->name, "provider");
		stem = rf_config_keep(config, g_ascii_strup(stem, -1), g_free);
		g_hash_table_insert(router->variables, provider->name, (void *)stem);
	}
	return rf_config_printf(config, RF_LITELLM_ENVIRONMENT "%s%s_%s", g_ascii_isdigit(*stem) ? "_" : "", stem,
				suffix);
}

static void add_deployment(struct router *router, const char *group, const struct rf_chain_link *link)
{
	rf_config *config = router->export->config;
	const rf_provider *provider = router->providers->pdata[link->provider];
	const struct rf_cooldown *cooldown = &provider->cooldown;
	rf_yaml *entry = rf_yaml_add(router->models, NULL, rf_yaml_new(RF_YAML_MAP));
	bool is_spread = link->step_end - link->step_begin > 1;

	rf_yaml_add_text(entry, "model_name", group);
	rf_yaml *params = rf_yaml_add(entry, "litellm_params", rf_yaml_new(RF_YAML_MAP));
	rf_yaml_add_text(params, "model", variable_of(router, provider, "MODEL"));
	rf_yaml_add_text(params, "api_key", variable_of(router, provider, "API_KEY"));
	if (is_spread)
		rf_yaml_add_count(params, "weight", link->weight);
	add_limits(router, provider, params);
	add_price(router, provider, params);
	if (provider->timeout_us != RF_ABSENT)
		rf_yaml_add_plain(params, "timeout", seconds(provider->timeout_us, config));
	if (provider->retries != RF_ABSENT && !is_spread)
		rf_yaml_add_count(params, "num_retries", provider->retries);
	if (router->cooldown &&
	    !(cooldown->obeys_retry_after && cooldown->for_us == usual_cooldown_us(router->cooldown)))
		rf_yaml_add_plain(params, "cooldown_time", seconds(cooldown->after ? cooldown->for_us : 0, config));
	rf_yaml *info = rf_yaml_add(entry, "model_info", rf_yaml_new(RF_YAML_MAP));
	rf_yaml_add_text(info, "id", rf_config_printf(config, RF_LITELLM_ID_PREFIX "%s", provider->name));
	info->flow = true;
}

static void add_group(struct router *router, const char *group, const rf_chain *chain, guint begin)
{
	for (guint i = begin; i < link_at(chain, begin)->step_end; i++)
		add_deployment(router, group, link_at(chain, i));
}

/* Whether all of `other` is in `chain`, from the link `begin`. */
static bool continues_with(const rf_chain *chain, guint begin, const rf_chain *other)
{
	for (guint i = 0; i < other->links->len; i++) {
		const struct rf_chain_link *a = begin + i < chain->links->len ? link_at(chain, begin + i) : NULL,
					   *b = link_at(other, i);
		if (!a || a->provider != b->provider || a->weight != b->weight || a->step_end != begin + b->step_end)
			return false;
	}
	return true;
}

static void add_fallbacks(struct router *router, const char *model, rf_yaml *names)
{
	rf_yaml *entry = rf_yaml_add(router->fallbacks, NULL, rf_yaml_new(RF_YAML_MAP));

	entry->flow = true;
	rf_yaml_add(entry, model, names);
}

static bool has_general_fallbacks(const struct router *router)
{
	for (guint i = 0; i < router->chains->len; i++) {
		const rf_chain *chain = router->chains->pdata[i];
		if (g_str_equal(rf_litellm_chain_model(router->export->policy, chain, 0), ANY_MODEL))
			return link_at(chain, 0)->step_end < chain->links->len;
	}
	return false;
}

/*
 * Returns the group to fall back to at the link `*at`, and moves past what that group serves. A group brings its own
 * fallbacks, so another chain's model will do only if this chain goes on as that one does.
 */
static const char *next_fallback(struct router *router, const rf_chain *chain, guint *at)
{
	rf_config *config = router->export->config;
	const char *signature = "";
	guint begin = *at;

	for (guint i = 0; i < router->chains->len; i++) {
		const rf_chain *other = router->chains->pdata[i];
		const char *model = rf_litellm_chain_model(router->export->policy, other, 0);
		if (!strchr(model, '*') && continues_with(chain, begin, other)) {
			*at += other->links->len;
			return model;
		}
	}
	for (; *at < link_at(chain, begin)->step_end; ++*at)
		signature = rf_config_printf(config, "%s %u:%" G_GINT64_FORMAT, signature,
					     link_at(chain, *at)->provider, link_at(chain, *at)->weight);
	const char *group = g_hash_table_lookup(router->fallback_groups, signature);
	if (group)
		return group;
	group = rf_config_printf(config, RF_LITELLM_FALLBACK_PREFIX "%u",
				 g_hash_table_size(router->fallback_groups) + 1);
	g_hash_table_insert(router->fallback_groups, (void *)signature, (void *)group);
	add_group(router, group, chain, begin);
	if (has_general_fallbacks(router))
		add_fallbacks(router, group, rf_yaml_new(RF_YAML_LIST));
	return group;
}

static bool add_chain(struct router *router, const rf_chain *chain, const char *model, GError **error)
{
	struct rf_export *export = router->export;
	const rf_route *route = chain->route >= 0 ? export->policy->routes->pdata[chain->route] : NULL;
	g_autoptr(rf_yaml) names = rf_yaml_new(RF_YAML_LIST);

	if (!*model || g_str_has_prefix(model, RF_LITELLM_ENVIRONMENT) || g_str_has_prefix(model, RF_LITELLM_ID_PREFIX))
		return rf_fail(error, "a model's name cannot be '%s' in LiteLLM's configuration (rename it)", model);
	if (route && !rf_litellm_models_of(route))
		rf_export_note(export, NULL,
			       "LiteLLM tells requests apart only by their model, so those of the route %s must ask "
			       "for the model %s",
			       route->name, model);
	add_group(router, model, chain, 0);
	for (guint at = link_at(chain, 0)->step_end; at < chain->links->len;)
		rf_yaml_add_text(names, NULL, next_fallback(router, chain, &at));
	if (rf_yaml_length(names) && strchr(model, '*') && !g_str_equal(model, ANY_MODEL))
		rf_export_note(export, NULL,
			       "%s has no fallbacks: LiteLLM finds those by a model's whole name (list the names in "
			       "its route)",
			       model);
	else if (rf_yaml_length(names) || has_general_fallbacks(router))
		add_fallbacks(router, model, g_steal_pointer(&names));
	return true;
}

static void survey_providers(struct router *router)
{
	for (guint p = 0; p < router->providers->len; p++) {
		const rf_provider *provider = router->providers->pdata[p];
		for (guint i = 0; i < provider->own_limits->len; i++)
			router->enforces |= is_rate(router, provider->own_limits->pdata[i]);
		if (!router->cooldown && provider->cooldown.after)
			router->cooldown = &provider->cooldown;
	}
}

static void add_settings(struct router *router, rf_yaml *router_settings, rf_yaml *settings)
{
	enum { USUAL_MOST_FALLBACKS = 5 };
	int64_t retries = 0, most_links = 0;

	for (guint i = 0; i < router->chains->len; i++) {
		const rf_chain *chain = router->chains->pdata[i];
		retries = MAX(retries, chain->retries == RF_ABSENT ? DEFAULT_RETRIES : chain->retries);
		most_links = MAX(most_links, chain->links->len);
	}
	rf_yaml_add_count(router_settings, "num_retries", retries);
	if (most_links > USUAL_MOST_FALLBACKS)
		rf_yaml_add_count(router_settings, "max_fallbacks", most_links);
	if (router->enforces)
		rf_yaml_add_texts(router_settings, "optional_pre_call_checks",
				  (const char *const[]){ RF_LITELLM_ENFORCE, NULL });
	if (!router->cooldown) {
		rf_yaml_add_plain(router_settings, "disable_cooldowns", "true");
		return;
	}
	rf_yaml_add_count(router_settings, "allowed_fails", router->cooldown->after - 1);
	rf_yaml_add_plain(router_settings, "cooldown_time",
			  seconds(usual_cooldown_us(router->cooldown), router->export->config));
	if (router->cooldown->after - 1 == RF_LITELLM_ALLOWED_FAILS)
		rf_yaml_add_count(settings, "allowed_fails", 0)->comment =
			g_strdup("The router heeds its own allowed_fails only if this one differs.");
}

bool rf_litellm_write_router(struct rf_export *export, rf_yaml *root, rf_yaml *router_settings, rf_yaml *settings,
			     GError **error)
{
	rf_config *config = export->config;
	g_autoptr(rf_yaml) fallbacks = rf_yaml_new(RF_YAML_LIST);
	struct router router = { export,
				 export->policy->outbound->providers,
				 rf_litellm_chains(export),
				 rf_yaml_add(root, "model_list", rf_yaml_new(RF_YAML_LIST)),
				 fallbacks,
				 rf_config_table(config),
				 rf_config_table(config),
				 rf_config_table(config) };
	GHashTable *written = rf_config_table(config);

	router.models->comment =
		g_strdup("Set each provider's variables to its model, as PROVIDER/MODEL, and to its key.");
	survey_providers(&router);
	for (guint i = 0; i < router.chains->len; i++) {
		const char *model = NULL;
		for (size_t m = 0; (model = rf_litellm_chain_model(export->policy, router.chains->pdata[i], m)); m++)
			if (g_hash_table_add(written, (void *)model) &&
			    !add_chain(&router, router.chains->pdata[i], model, error))
				return false;
	}
	add_settings(&router, router_settings, settings);
	if (rf_yaml_length(fallbacks))
		rf_yaml_add(router_settings, "fallbacks", g_steal_pointer(&fallbacks));
	return true;
}
