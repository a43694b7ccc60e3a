/* Turns each of LiteLLM's deployments into a provider, with what the router puts in front of it. */
#include "policy/sections/providers.h"
#include "gateway/litellm/importer.h"
#include "trace/amount.h"

#define DEPLOYMENT_TOKENS "deployment_tokens"
#define DEFAULT_COOLDOWN_US (5 * RF_SECOND_US)
#define PARAMS_READ                                                                                   \
	"rpm tpm max_parallel_requests timeout request_timeout num_retries cooldown_time max_budget " \
	"budget_duration " PRICES_READ
#define PRICES_READ \
	"input_cost_per_token output_cost_per_token cache_read_input_token_cost cache_creation_input_token_cost"

/* Rates and prices can be written in three places. */
static const rf_yaml *find_param(const struct rf_litellm_deployment *deployment, const char *key)
{
	const rf_yaml *maps[] = { deployment->entry, deployment->params, rf_yaml_get(deployment->entry, "model_info") };

	for (size_t i = 0; i < G_N_ELEMENTS(maps); i++)
		if (rf_yaml_get(maps[i], key))
			return rf_yaml_get(maps[i], key);
	return NULL;
}

static const char *id_of(const struct rf_litellm_deployment *deployment)
{
	return rf_yaml_get_text(rf_yaml_get(deployment->entry, "model_info"), "id");
}

static void list_deployments(struct rf_litellm *litellm)
{
	GHashTable *first_of_group = rf_config_table(litellm->config);

	for (size_t i = 0; i < litellm->model_list->len; i++) {
		const rf_yaml *entry = litellm->model_list->pdata[i];
		struct rf_litellm_deployment *deployment =
			rf_config_new0(litellm->config, struct rf_litellm_deployment);

		*deployment = (struct rf_litellm_deployment){
			entry, rf_litellm_expect(litellm, rf_yaml_get(entry, "litellm_params"), RF_YAML_MAP),
			rf_yaml_get_text(entry, "model_name")
		};
		if (!deployment->params || !deployment->group || !*deployment->group) {
			rf_litellm_fail(litellm, entry, "a map with model_name and litellm_params");
			continue;
		}
		struct rf_litellm_deployment *first = g_hash_table_lookup(first_of_group, deployment->group);
		if (first)
			first->has_siblings = deployment->has_siblings = true;
		else
			g_hash_table_insert(first_of_group, (void *)deployment->group, deployment);
		g_ptr_array_add(litellm->deployments, deployment);
	}
	for (size_t i = 0; i < litellm->deployments->len; i++) {
		const struct rf_litellm_deployment *deployment = litellm->deployments->pdata[i];
		if (id_of(deployment) && g_hash_table_contains(first_of_group, id_of(deployment)))
			rf_config_note(
				litellm->config, rf_yaml_place(deployment->entry),
				"its id is a model_name too, so LiteLLM neither retries it nor heeds its cooldown, "
				"as the policy does (give it another id)");
	}
}

/* A provider has its deployment's id, or else its group's name, with a number if the group has several. */
static void name_providers(struct rf_litellm *litellm)
{
	GHashTable *by_id = rf_config_table(litellm->config), *taken = rf_config_table(litellm->config);

	for (size_t i = 0; i < litellm->deployments->len; i++) {
		struct rf_litellm_deployment *deployment = litellm->deployments->pdata[i];
		const char *id = id_of(deployment), *stem = id && *id ? id : deployment->group;

		deployment->provider = id ? g_hash_table_lookup(by_id, id) : NULL;
		deployment->is_repeat = deployment->provider != NULL;
		if (deployment->is_repeat)
			continue;
		if (stem == id && g_str_has_prefix(id, RF_LITELLM_ID_PREFIX))
			stem += strlen(RF_LITELLM_ID_PREFIX);
		deployment->provider = id || !deployment->has_siblings ? stem : NULL;
		for (int number = 1; !deployment->provider || g_hash_table_contains(taken, deployment->provider);
		     number++)
			deployment->provider = rf_config_printf(litellm->config, "%s-%d", stem, number);
		g_hash_table_add(taken, (void *)deployment->provider);
		if (id)
			g_hash_table_insert(by_id, (void *)id, (void *)deployment->provider);
	}
}

static int64_t price_of(struct rf_litellm *litellm, const struct rf_litellm_deployment *deployment, const char *key)
{
	return rf_litellm_scaled(litellm, find_param(deployment, key), RF_AMOUNT_PLACES);
}

static void set_weight(rf_cost *cost, const char *field, int64_t trillionths)
{
	struct rf_fixed_point factor = { trillionths, RF_AMOUNT_PLACES };

	for (; factor.decimals > 0 && factor.digits % 10 == 0; factor.decimals--)
		factor.digits /= 10;
	rf_cost_set_weight(cost, field, factor);
}

/* Returns the name of its cost, or NULL. LiteLLM's prompt_tokens include those read from and written to a cache. */
static const char *add_price(struct rf_litellm *litellm, const struct rf_litellm_deployment *deployment)
{
	int64_t input = price_of(litellm, deployment, "input_cost_per_token"),
		output = price_of(litellm, deployment, "output_cost_per_token"),
		cached = price_of(litellm, deployment, "cache_read_input_token_cost"),
		created = price_of(litellm, deployment, "cache_creation_input_token_cost");

	if (input == RF_ABSENT || output == RF_ABSENT)
		return NULL;
	rf_cost *cost = rf_costs_add(
		litellm->policy->costs,
		rf_config_unique_name(litellm->config, litellm->price_names,
				      rf_config_printf(litellm->config, "usd %s", deployment->provider), "usd"));
	set_weight(cost, RF_PROMPT_TOKENS, input);
	set_weight(cost, RF_COMPLETION_TOKENS, output);
	if (cached == RF_ABSENT)
		rf_config_remark(litellm->config, rf_yaml_place(deployment->entry),
				 "with prices but no cache_read_input_token_cost, LiteLLM bills no cached tokens, and "
				 "nor does the policy");
	set_weight(cost, RF_CACHED_TOKENS, (cached == RF_ABSENT ? 0 : cached) - input);
	if (created != RF_ABSENT)
		set_weight(cost, RF_CACHE_CREATION_TOKENS, created - input);
	return cost->name;
}

static void add_own_limit(rf_yaml *provider, const char *name, const struct rf_rule *rule, const char *cost)
{
	rf_yaml *limits = (rf_yaml *)rf_yaml_get(provider, "own_limits");
	g_autoptr(rf_limit) limit = rf_limit_new(rule->algorithm);

	limit->rule = *rule;
	limit->name = g_strdup(name);
	limit->cost_name = g_strdup(cost);
	limit->rule.on_completion = limit->cost_logged = cost != NULL;
	limit->cost = !cost;
	/* LiteLLM compares no tokens before it has counted some, so a tpm of 0 acts as one of 1. */
	if (cost && rule->rate.count == 0)
		limit->rule.rate.count = 1;
	else if (!rf_rule_caps_concurrency(rule) && rule->rate.count == 0)
		rf_litellm_limit_zero(limit);
	rf_yaml_add(limits ? limits : rf_yaml_add(provider, "own_limits", rf_yaml_new(RF_YAML_LIST)), NULL,
		    rf_limit_yaml(limit));
}

static void add_minute(rf_yaml *provider, const char *name, int64_t count, enum rf_align align, const char *cost)
{
	struct rf_rule rule = rf_rule_of(&rf_fixed_window);

	rule.rate = (struct rf_rate){ count, RF_MINUTE_US };
	rule.align = align;
	add_own_limit(provider, name, &rule, cost);
}

static bool enforces_rates(struct rf_litellm *litellm)
{
	return rf_list_has(rf_import_texts(litellm->config, rf_yaml_get(litellm->router, "optional_pre_call_checks")),
			   RF_LITELLM_ENFORCE);
}

/* Returns whether the router enforces any of the deployment's rates. */
static bool add_rates(struct rf_litellm *litellm, const struct rf_litellm_deployment *deployment, int64_t rpm,
		      int64_t tpm, rf_yaml *provider)
{
	const char *strategy = rf_yaml_get_text(litellm->router, "routing_strategy");
	bool all = enforces_rates(litellm) || (strategy && g_str_has_prefix(strategy, "usage-based-routing"));
	bool checks_rpm = rf_litellm_flag(rf_yaml_get(litellm->router, "enable_pre_call_checks"));

	if (rpm != RF_ABSENT && (all || checks_rpm))
		add_minute(provider, "rpm", rpm, all ? RF_ALIGN_EPOCH : RF_ALIGN_FIRST_USE, NULL);
	if (tpm != RF_ABSENT && all) {
		rf_cost *cost = rf_costs_add(litellm->policy->costs, DEPLOYMENT_TOKENS);
		set_weight(cost, RF_PROMPT_TOKENS, RF_AMOUNT_ONE);
		set_weight(cost, RF_COMPLETION_TOKENS, RF_AMOUNT_ONE);
		add_minute(provider, "tpm", tpm, RF_ALIGN_EPOCH, DEPLOYMENT_TOKENS);
	}
	bool has_limits = rf_yaml_get(provider, "own_limits") != NULL;
	const char *unenforced = rpm != RF_ABSENT && !has_limits ? (tpm != RF_ABSENT ? "rpm and tpm" : "rpm")
				 : tpm != RF_ABSENT && !all	 ? "tpm"
								 : NULL;
	if (unenforced)
		rf_config_note(litellm->config, rf_yaml_place(deployment->entry),
			       "%s: without " RF_LITELLM_ENFORCE
			       ", LiteLLM does not enforce its %s (put the provider's "
			       "real limits under its `limits`)",
			       deployment->provider, unenforced);
	if (has_limits && enforces_rates(litellm) && deployment->has_siblings)
		rf_config_note(
			litellm->config, rf_yaml_place(deployment->entry),
			"%s: when it is full, LiteLLM skips its whole group for the request that finds it so, where "
			"the policy tries the others",
			deployment->provider);
	else if (has_limits && !enforces_rates(litellm))
		rf_config_note(
			litellm->config, rf_yaml_place(litellm->router),
			"when a whole group is full, LiteLLM waits and retries, where the policy moves on at once");
	return has_limits;
}

/*
 * Calls queue for a slot without end. Without max_parallel_requests, the number of slots is the rpm, or 6 for each
 * 1,000 of the tpm. That is left out where those are enforced, since they then stop calls sooner.
 */
static void add_slots(struct rf_litellm *litellm, const struct rf_litellm_deployment *deployment, int64_t rpm,
		      int64_t tpm, bool rates_are_enforced, rf_yaml *provider)
{
	struct rf_rule rule = rf_rule_of(&rf_concurrency);

	rule.max = rf_litellm_count(litellm, rf_yaml_get(deployment->params, "max_parallel_requests"));
	if (rule.max == RF_ABSENT && !rates_are_enforced)
		rule.max = rpm != RF_ABSENT   ? rpm
			   : tpm != RF_ABSENT ? MAX(tpm * 6 / 1000, 1)
					      : rf_litellm_count(litellm, rf_yaml_get(litellm->router,
										      "default_max_parallel_requests"));
	if (rule.max <= 0)
		return;
	add_own_limit(provider, "parallel", &rule, NULL);
	rf_yaml_add_text(provider, "acquire_timeout", rf_duration_spec(RF_DAY_US).text);
	rf_yaml_add_text(provider, "queue_for", "concurrency");
}

/* RF_ABSENT where the router has its default rule. */
static int64_t allowed_fails(struct rf_litellm *litellm)
{
	const rf_yaml *own = rf_yaml_get(litellm->router, "allowed_fails"),
		      *general = rf_yaml_get(litellm->settings, "allowed_fails");
	int64_t fails = rf_litellm_count(litellm, own),
		unheeded = general ? rf_litellm_count(litellm, general) : RF_LITELLM_ALLOWED_FAILS;

	if ((own || general) && (!own || fails == unheeded))
		rf_config_remark(litellm->config, rf_yaml_place(own ? own : general),
				 "LiteLLM heeds allowed_fails only where router_settings has another number than "
				 "litellm_settings, whose default is 3");
	return fails == unheeded ? RF_ABSENT : fails;
}

static void add_cooldown(struct rf_litellm *litellm, const struct rf_litellm_deployment *deployment,
			 bool rates_are_enforced, rf_yaml *provider)
{
	int64_t fails = allowed_fails(litellm);
	int64_t usual_us = rf_litellm_time_us(litellm, rf_yaml_get(litellm->router, "cooldown_time"));
	int64_t own_us = rf_litellm_time_us(litellm, rf_yaml_get(deployment->params, "cooldown_time"));

	if (rf_litellm_flag(rf_yaml_get(litellm->router, "disable_cooldowns")) ||
	    (fails == RF_ABSENT && !deployment->has_siblings))
		return;
	usual_us = usual_us > 0 ? usual_us : DEFAULT_COOLDOWN_US;
	if (rates_are_enforced && enforces_rates(litellm) && own_us != RF_ABSENT && own_us != usual_us)
		rf_config_note(litellm->config, rf_yaml_place(deployment->entry),
			       "%s: " RF_LITELLM_OWN_COOLDOWN ", and in the policy for its own", deployment->provider);
	if (own_us == 0)
		return;
	rf_yaml *cooldown = rf_yaml_add(provider, "cooldown", rf_yaml_new(RF_YAML_MAP));
	cooldown->flow = true;
	if (fails > 0) {
		rf_yaml_add_count(cooldown, "after", fails + 1);
		rf_yaml_add_text(cooldown, "within", rf_duration_spec(usual_us).text);
	}
	rf_yaml_add_text(cooldown, "for", rf_duration_spec(own_us > 0 ? own_us : usual_us).text);
	if (own_us == RF_ABSENT)
		rf_yaml_add_plain(cooldown, "obey_retry_after", "true");
	if (fails == RF_ABSENT)
		rf_config_note(
			litellm->config,
			rf_yaml_place(litellm->router ? litellm->router : litellm->model_list->pdata[0]),
			"in the policy one 5xx or timeout starts a cooldown, as a 429 does; with no allowed_fails, "
			"LiteLLM waits until half of a minute's calls have failed");
}

static void add_timeout(struct rf_litellm *litellm, const struct rf_litellm_deployment *deployment, rf_yaml *provider)
{
	const rf_yaml *nodes[] = { rf_yaml_get(deployment->params, "timeout"),
				   rf_yaml_get(deployment->params, "request_timeout"),
				   rf_yaml_get(litellm->router, "timeout"),
				   rf_yaml_get(litellm->settings, "request_timeout") };
	int64_t timeout_us = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(nodes) && timeout_us <= 0; i++)
		timeout_us = rf_litellm_time_us(litellm, nodes[i]);
	if (timeout_us > 0)
		rf_yaml_add_text(provider, "timeout", rf_duration_spec(timeout_us).text);
}

static void add_provider(struct rf_litellm *litellm, const struct rf_litellm_deployment *deployment)
{
	rf_yaml *provider =
		rf_yaml_add(litellm->policy->written.providers, deployment->provider, rf_yaml_new(RF_YAML_MAP));
	const rf_yaml *params = deployment->params, *info = rf_yaml_get(deployment->entry, "model_info");
	int64_t rpm = rf_litellm_count(litellm, find_param(deployment, "rpm")),
		tpm = rf_litellm_count(litellm, find_param(deployment, "tpm")),
		retries = rf_litellm_count(litellm, rf_yaml_get(params, "num_retries"));
	const char *price = add_price(litellm, deployment);
	struct rf_rule budget;

	provider->comment = g_strdup(rf_place_words(litellm->config, rf_yaml_place(deployment->entry)));
	bool rates_are_enforced = add_rates(litellm, deployment, rpm, tpm, provider);
	if (rf_litellm_budget(litellm, rf_yaml_get(params, "max_budget"), rf_yaml_get(params, "budget_duration"),
			      deployment->provider, true, &budget) &&
	    budget.rate.count > 0)
		add_own_limit(provider, "budget", &budget, price ? price : RF_RESPONSE_COST);
	add_slots(litellm, deployment, rpm, tpm, rates_are_enforced, provider);
	if (price)
		rf_yaml_add_text(provider, "price", price);
	if (retries != RF_ABSENT)
		rf_yaml_add_count(provider, "retries", retries);
	if (retries != RF_ABSENT && deployment->has_siblings)
		rf_config_note(litellm->config, rf_yaml_place(deployment->entry),
			       "%s: in its group, the policy has the router's num_retries and not its own",
			       deployment->provider);
	add_timeout(litellm, deployment, provider);
	add_cooldown(litellm, deployment, rates_are_enforced, provider);
	rf_litellm_note_unread(litellm, deployment->entry, deployment->provider, "rpm tpm");
	rf_litellm_note_unread(litellm, params, deployment->provider, PARAMS_READ);
	rf_litellm_note_unread(litellm, info, deployment->provider, "rpm tpm " PRICES_READ);
	if (rf_yaml_get(info, "team_id"))
		rf_config_note(litellm->config, rf_yaml_place(info),
			       "%s: in the policy it serves all teams, and not only its own", deployment->provider);
}

/* A total that lacks some providers' prices would look like the whole bill. */
static void note_missing_prices(struct rf_litellm *litellm)
{
	const rf_yaml *providers = litellm->policy->written.providers;
	bool any_priced = false;

	for (size_t i = 0; i < rf_yaml_length(providers); i++)
		any_priced |= rf_yaml_get(rf_yaml_at(providers, i), "price") != NULL;
	for (size_t i = 0; any_priced && i < litellm->deployments->len; i++) {
		const struct rf_litellm_deployment *deployment = litellm->deployments->pdata[i];
		if (!rf_yaml_get(rf_yaml_get(providers, deployment->provider), "price"))
			rf_config_note(litellm->config, rf_yaml_place(deployment->entry),
				       "%s: its price is in LiteLLM's own table, so a replay's price lacks it (give it "
				       "a `price`)",
				       deployment->provider);
	}
}

void rf_litellm_add_providers(struct rf_litellm *litellm)
{
	list_deployments(litellm);
	if (litellm->deployments->len == 0)
		return;
	if (litellm->deployments->len > RF_MOST_PROVIDERS) {
		rf_litellm_fail(litellm, litellm->model_list->pdata[RF_MOST_PROVIDERS],
				"one of at most " G_STRINGIFY(RF_MOST_PROVIDERS) " deployments");
		g_ptr_array_set_size(litellm->deployments, 0);
		return;
	}
	name_providers(litellm);
	litellm->policy->written.providers = rf_yaml_new(RF_YAML_MAP);
	for (size_t i = 0; i < litellm->deployments->len; i++)
		if (!((const struct rf_litellm_deployment *)litellm->deployments->pdata[i])->is_repeat)
			add_provider(litellm, litellm->deployments->pdata[i]);
	note_missing_prices(litellm);
}
