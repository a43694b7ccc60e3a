/*
 * Writes a policy's providers and chains as LiteLLM's model_list and router_settings. Each step of a chain is a group
 * of deployments. A provider in several groups has one id there, so that they share its counters.
 */
#include "gateway/litellm/exporter.h"
#include "trace/amount.h"

#define DEFAULT_RETRIES 1 /* of a chain that gives none */

struct router {
	struct rf_export *export;
	const GPtrArray *providers, *chains;
	rf_yaml *models, *fallbacks;
	GHashTable *variables, *taken_variables; /* by what a variable is for, the start of its name */
	GHashTable *fallback_groups; /* by a step's signature, the name of its group */
	GHashTable *with_fallbacks; /* the names that `fallbacks` lists */
	const char *model; /* that of the chain being written, if it is general; else NULL */
	bool cools_by_default; /* the router's own rule gives the providers' cooldowns */
	bool names_a_model; /* some group is no pattern */
	bool enforces; /* some provider has a rate among its `own_limits` */
	const struct rf_cooldown *cooldown; /* the first provider's that has one */
};

static const char *seconds(int64_t time_us, rf_config *config)
{
	return rf_config_printf(config, "%s", rf_decimal_spec(time_us, 6).text);
}

static const char *add_rate(struct router *router, const rf_limit *limit, enum rf_litellm_unit unit, rf_yaml *params)
{
	const char *key = unit == RF_LITELLM_TOKENS_UNIT ? "tpm" : "rpm";
	const rf_yaml *earlier = rf_yaml_get(params, key);
	int64_t count = rf_litellm_count_in_minute(limit);

	if (count == RF_ABSENT)
		return "counts requests and tokens only by the minute";
	if (earlier && g_ascii_strtoll(earlier->text, NULL, 10) > count)
		g_ptr_array_remove(params->children, (void *)earlier);
	if (!rf_yaml_get(params, key))
		rf_yaml_add_count(params, key, count);
	const struct rf_rule *rule = &limit->rule;
	if (router->enforces && count > 0 &&
	    (rule->algorithm != &rf_fixed_window || rule->align == RF_ALIGN_FIRST_USE ||
	     rule->rate.period_us != RF_MINUTE_US || rule->reserves ||
	     rule->on_completion != (unit == RF_LITELLM_TOKENS_UNIT)))
		rf_export_note(router->export, &(struct rf_exported_limit){ .written = limit },
			       "it becomes %s %s in each minute of the clock", rf_count_words(count).text,
			       unit == RF_LITELLM_TOKENS_UNIT ? "tokens, charged as calls end," : "requests");
	return NULL;
}

/* Returns NULL, or the reason why the limit is left out. */
static const char *add_own_limit(struct router *router, const rf_limit *limit, rf_yaml *params)
{
	const struct rf_rule *rule = &limit->rule;
	enum rf_litellm_unit unit = rf_litellm_unit_of(router->export, limit);
	const char *duration = rf_litellm_budget_duration(router->export->config, rule);

	if (unit == RF_LITELLM_OTHER_UNIT)
		return RF_LITELLM_NO_SUCH_COST;
	if (!rf_limit_is_per(limit, "all") || limit->routes || limit->except || limit->only || limit->exempt)
		return "counts all of a deployment's requests, tokens or money together";
	if (rf_rule_caps_concurrency(rule) && !rf_refuses_all(limit)) {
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
	       rf_litellm_unit_of(router->export, limit) <= RF_LITELLM_TOKENS_UNIT;
}

static void note_left_out(struct router *router, const rf_limit *limit, const char *lacks)
{
	if (lacks)
		rf_export_note(router->export, &(struct rf_exported_limit){ .written = limit },
			       "it is left out: litellm %s", lacks);
}

/* Where the router enforces no rate, rpm and tpm can state the provider's real limits. */
static const char *state_limit(struct router *router, const rf_limit *limit, rf_yaml *params)
{
	if (router->enforces || rf_rule_caps_concurrency(&limit->rule) ||
	    rf_litellm_unit_of(router->export, limit) == RF_LITELLM_MONEY_UNIT)
		return "would enforce it, and it is the provider's (to enforce it, put it under `own_limits`)";
	const char *lacks = add_own_limit(router, limit, params);
	if (!lacks)
		rf_export_note(router->export, NULL,
			       "rpm and tpm are the providers' own limits, and LiteLLM does not enforce them "
			       "(to have it do so, give `own_limits`)");
	return lacks;
}

static bool has_own_limit_like(const rf_provider *provider, const rf_limit *limit)
{
	for (guint i = 0; i < provider->own_limits->len; i++) {
		const rf_limit *own = provider->own_limits->pdata[i];
		if (rf_limits_share_unit(own, limit) &&
		    rf_rule_caps_concurrency(&own->rule) == rf_rule_caps_concurrency(&limit->rule) &&
		    (rf_litellm_count_in_minute(own) == RF_ABSENT) == (rf_litellm_count_in_minute(limit) == RF_ABSENT))
			return true;
	}
	return false;
}

static void add_limits(struct router *router, const rf_provider *provider, rf_yaml *params)
{
	for (guint i = 0; i < provider->own_limits->len; i++)
		note_left_out(router, provider->own_limits->pdata[i],
			      add_own_limit(router, provider->own_limits->pdata[i], params));
	for (guint i = 0; i < provider->limits->len; i++)
		if (!has_own_limit_like(provider, provider->limits->pdata[i]))
			note_left_out(router, provider->limits->pdata[i],
				      state_limit(router, provider->limits->pdata[i], params));
}

static bool find_price(const rf_cost *cost, const char *field, int64_t *trillionths)
{
	const struct rf_weight *weight = rf_cost_weight(cost, field);

	if (!weight || weight->factor.decimals > RF_AMOUNT_PLACES)
		return false;
	*trillionths = weight->factor.digits;
	return rf_add_zeros(trillionths, RF_AMOUNT_PLACES - weight->factor.decimals);
}

/* Tokens of a cache are a part of the prompt's, so their weight adds to its price. LiteLLM's default price is 0. */
static void add_cache_price(const rf_cost *cost, const char *field, const char *key, int64_t input, rf_yaml *params)
{
	int64_t extra = 0;

	if (find_price(cost, field, &extra) && extra > -input)
		rf_yaml_add_plain(params, key,
				  rf_decimal_spec(input + MIN(extra, RF_AMOUNT_ONE), RF_AMOUNT_PLACES).text);
}

/* One price replaces all of LiteLLM's table for a deployment. With none for cached tokens, those would be free. */
static void add_price(struct router *router, const rf_provider *provider, rf_yaml *params)
{
	const rf_cost *cost = rf_costs_find(router->export->policy->costs, provider->price);
	int64_t input = 0, output = 0, extra = 0;
	const char *lacks = NULL;

	if (!provider->price || (!cost && g_str_equal(provider->price, RF_RESPONSE_COST)))
		return;
	if (!cost || cost->routes->len || !find_price(cost, RF_PROMPT_TOKENS, &input) ||
	    !find_price(cost, RF_COMPLETION_TOKENS, &output) || input < 0 || output < 0 ||
	    MAX(input, output) > RF_AMOUNT_ONE)
		lacks = "is not one price for input and one for output";
	else if (!find_price(cost, RF_CACHED_TOKENS, &extra))
		lacks = "has no weight for cached_tokens, which LiteLLM would then not bill (give one; 0 is the full "
			"price)";
	if (lacks) {
		rf_export_note(router->export, NULL, "%s: its prices are left to LiteLLM, as %s %s", provider->name,
			       provider->price, lacks);
		return;
	}
	rf_yaml_add_plain(params, "input_cost_per_token", rf_decimal_spec(input, RF_AMOUNT_PLACES).text);
	rf_yaml_add_plain(params, "output_cost_per_token", rf_decimal_spec(output, RF_AMOUNT_PLACES).text);
	add_cache_price(cost, RF_CACHED_TOKENS, "cache_read_input_token_cost", input, params);
	add_cache_price(cost, RF_CACHE_CREATION_TOKENS, "cache_creation_input_token_cost", input, params);
	rf_export_note(router->export, NULL, "the prices of %s replace all of LiteLLM's own%s", provider->price,
		       find_price(cost, RF_CACHE_CREATION_TOKENS, &extra)
			       ? ""
			       : ", and writes to a cache cost nothing (give cache_creation_tokens a weight)");
}

/* The router's cooldown_time is how long failures count, and how long a cooldown lasts with no Retry-After. */
static int64_t usual_cooldown_us(const struct rf_cooldown *cooldown)
{
	return cooldown->after > 1 ? cooldown->within_us : cooldown->for_us;
}

static const char *variable_of(struct router *router, const rf_provider *provider, const char *model,
			       const char *suffix)
{
	rf_config *config = router->export->config;
	const char *purpose = !model ? provider->name
				     : rf_config_printf(config, "%s %s", provider->name,
							g_str_equal(model, RF_LITELLM_ANY_MODEL) ? "default" : model);
	const char *stem = g_hash_table_lookup(router->variables, purpose);

	if (!stem) {
		stem = rf_config_unique_name(config, router->taken_variables, purpose, "provider");
		stem = rf_config_keep(config, g_ascii_strup(stem, -1), g_free);
		g_hash_table_insert(router->variables, (void *)purpose, (void *)stem);
	}
	return rf_config_printf(config, RF_LITELLM_ENVIRONMENT "%s%s_%s", g_ascii_isdigit(*stem) ? "_" : "", stem,
				suffix);
}

static void add_cooldown(struct router *router, const rf_provider *provider, bool is_spread, rf_yaml *params)
{
	const struct rf_cooldown *cooldown = &provider->cooldown;

	if (!router->cooldown || (router->cools_by_default && !is_spread) ||
	    (cooldown->obeys_retry_after && cooldown->for_us == usual_cooldown_us(router->cooldown)))
		return;
	rf_yaml_add_plain(params, "cooldown_time",
			  seconds(cooldown->after ? cooldown->for_us : 0, router->export->config));
	if (router->enforces && (rf_yaml_get(params, "rpm") || rf_yaml_get(params, "tpm")) &&
	    cooldown->for_us != usual_cooldown_us(router->cooldown))
		rf_export_note(router->export, NULL, "%s: " RF_LITELLM_OWN_COOLDOWN ", which no replay shows",
			       provider->name);
}

/* LiteLLM fills each * of the model with what the group's matched. With none, all calls would go to one model. */
static void add_model(struct router *router, const rf_provider *provider, const char *group, rf_yaml *params)
{
	bool is_pattern = strchr(group, '*') != NULL;
	const char *variable = variable_of(router, provider, router->model, is_pattern ? "PATTERN" : "MODEL");
	g_autofree char *escaped = g_strescape(group, NULL);
	rf_yaml *model = rf_yaml_add_text(params, "model", variable);

	router->names_a_model |= !is_pattern;
	if (is_pattern)
		model->comment = g_strdup_printf("Set %s to PROVIDER/%s with the *, so that each call keeps its model.",
						 variable + strlen(RF_LITELLM_ENVIRONMENT), escaped);
}

static void add_deployment(struct router *router, const char *group, const struct rf_chain_link *link)
{
	rf_config *config = router->export->config;
	const rf_provider *provider = router->providers->pdata[link->provider];
	rf_yaml *entry = rf_yaml_add(router->models, NULL, rf_yaml_new(RF_YAML_MAP));
	bool is_spread = link->step_end - link->step_begin > 1;

	rf_yaml_add_text(entry, "model_name", group);
	rf_yaml *params = rf_yaml_add(entry, "litellm_params", rf_yaml_new(RF_YAML_MAP));
	add_model(router, provider, group, params);
	rf_yaml_add_text(params, "api_key", variable_of(router, provider, NULL, "API_KEY"));
	if (is_spread)
		rf_yaml_add_count(params, "weight", link->weight);
	add_limits(router, provider, params);
	add_price(router, provider, params);
	if (provider->timeout_us != RF_ABSENT)
		rf_yaml_add_plain(params, "timeout", seconds(provider->timeout_us, config));
	if (provider->retries != RF_ABSENT && !is_spread)
		rf_yaml_add_count(params, "num_retries", provider->retries);
	add_cooldown(router, provider, is_spread, params);
	rf_yaml *info = rf_yaml_add(entry, "model_info", rf_yaml_new(RF_YAML_MAP));
	rf_yaml_add_text(info, "id", rf_config_printf(config, RF_LITELLM_ID_PREFIX "%s", provider->name));
	info->flow = true;
}

static void add_group(struct router *router, const char *group, const rf_chain *chain, guint begin)
{
	for (guint i = begin; i < rf_litellm_link(chain, begin)->step_end; i++)
		add_deployment(router, group, rf_litellm_link(chain, i));
}

/* Whether all of `other` is in `chain`, from the link `begin`. */
static bool continues_with(const rf_chain *chain, guint begin, const rf_chain *other)
{
	for (guint i = 0; i < other->links->len; i++) {
		const struct rf_chain_link *a = begin + i < chain->links->len ? rf_litellm_link(chain, begin + i)
									      : NULL,
					   *b = rf_litellm_link(other, i);
		if (!a || a->provider != b->provider || a->weight != b->weight || a->step_end != begin + b->step_end)
			return false;
	}
	return true;
}

static void add_fallbacks(struct router *router, const char *model, const rf_yaml *names)
{
	if (!g_hash_table_add(router->with_fallbacks, (void *)model))
		return;
	rf_yaml *entry = rf_yaml_add(router->fallbacks, NULL, rf_yaml_new(RF_YAML_MAP));
	entry->flow = true;
	rf_yaml_add(entry, model, names ? rf_yaml_copy(names) : rf_yaml_new(RF_YAML_LIST));
}

static bool has_general_fallbacks(const struct router *router)
{
	for (guint i = 0; i < router->chains->len; i++) {
		const rf_chain *chain = router->chains->pdata[i];
		if (g_str_equal(rf_litellm_chain_model(router->export->policy, chain, 0), RF_LITELLM_ANY_MODEL))
			return rf_litellm_link(chain, 0)->step_end < chain->links->len;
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
	const char *signature = router->model ? router->model : "";
	guint begin = *at;

	for (guint i = 0; i < router->chains->len; i++) {
		const rf_chain *other = router->chains->pdata[i];
		const char *model = rf_litellm_chain_model(router->export->policy, other, 0);
		if (!strchr(model, '*') && continues_with(chain, begin, other) &&
		    !rf_litellm_is_general(router->export->policy, router->chains, other)) {
			*at += other->links->len;
			return model;
		}
	}
	for (; *at < rf_litellm_link(chain, begin)->step_end; ++*at)
		signature =
			rf_config_printf(config, "%s %u:%" G_GINT64_FORMAT, signature,
					 rf_litellm_link(chain, *at)->provider, rf_litellm_link(chain, *at)->weight);
	const char *group = g_hash_table_lookup(router->fallback_groups, signature);
	if (group)
		return group;
	group = rf_config_printf(config, RF_LITELLM_FALLBACK_PREFIX "%u",
				 g_hash_table_size(router->fallback_groups) + 1);
	g_hash_table_insert(router->fallback_groups, (void *)signature, (void *)group);
	add_group(router, group, chain, begin);
	if (has_general_fallbacks(router))
		add_fallbacks(router, group, NULL);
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
	router->model = rf_litellm_is_general(export->policy, router->chains, chain) ? model : NULL;
	add_group(router, model, chain, 0);
	for (guint at = rf_litellm_link(chain, 0)->step_end; at < chain->links->len;)
		rf_yaml_add_text(names, NULL, next_fallback(router, chain, &at));
	if (rf_yaml_length(names) == 0 && !has_general_fallbacks(router))
		return true;
	const GPtrArray *whole_names = rf_litellm_whole_names(export, model);
	for (guint i = 0; i < whole_names->len; i++)
		add_fallbacks(router, whole_names->pdata[i], names);
	if (whole_names->len == 0 || whole_names->pdata[0] != model)
		rf_export_note(export, NULL,
			       "LiteLLM finds fallbacks by a model's whole name, so of %s only the names in the logs "
			       "get this chain's",
			       model);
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
	router->cools_by_default = true;
	for (guint c = 0; c < router->chains->len; c++) {
		const rf_chain *chain = router->chains->pdata[c];
		for (guint i = 0; i < chain->links->len; i++) {
			const struct rf_chain_link *link = rf_litellm_link(chain, i);
			int64_t after = ((const rf_provider *)router->providers->pdata[link->provider])->cooldown.after;
			router->cools_by_default &= after <= (link->step_end - link->step_begin > 1);
		}
	}
}

static void add_settings(struct router *router, rf_yaml *router_settings, rf_yaml *settings)
{
	enum { USUAL_MOST_FALLBACKS = 5 };
	int64_t retries = 0, most_links = 0;

	for (guint i = 0; i < router->chains->len; i++) {
		const rf_chain *chain = router->chains->pdata[i];
		int64_t wanted = rf_litellm_chain_retries(router->export->policy, chain);
		retries = MAX(retries, wanted == RF_ABSENT ? DEFAULT_RETRIES : wanted);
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
	if (router->cools_by_default)
		rf_export_note(
			router->export, NULL,
			"a 429 starts a cooldown at once, but errors only when half of a minute's calls have failed");
	else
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
				 rf_config_table(config),
				 rf_config_table(config) };
	GHashTable *written = rf_config_table(config);

	survey_providers(&router);
	for (guint i = 0; i < router.chains->len; i++) {
		const char *model = NULL;
		for (size_t m = 0; (model = rf_litellm_chain_model(export->policy, router.chains->pdata[i], m)); m++)
			if (g_hash_table_add(written, (void *)model) &&
			    !add_chain(&router, router.chains->pdata[i], model, error))
				return false;
	}
	router.models->comment =
		g_strdup_printf("Set %seach *_API_KEY to its key.",
				router.names_a_model ? "each *_MODEL to a model, as PROVIDER/MODEL, and " : "");
	add_settings(&router, router_settings, settings);
	if (rf_yaml_length(fallbacks))
		rf_yaml_add(router_settings, "fallbacks", g_steal_pointer(&fallbacks));
	return true;
}
