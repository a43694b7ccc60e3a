/* Reads and checks a policy's `providers` section. */
#include "policy/sections/providers.h"

#include "policy/keys.h"
#include "policy/sections/clients.h"

#define LEAST_ERROR_STATUS 400
#define MOST_ERROR_STATUS 599

const char *const rf_layer_names[RF_LAYERS] = { "client", "limits", "own_limits", "provider" };
static const char *const counter_names[] = { "shared", "local", NULL };
static const char *const queue_names[] = { "all", "concurrency", NULL };

const struct rf_key rf_provider_keys[] = {
	{ "limits", RF_KEY_LIMITS,
	  .help = "The provider's real limits, which all callers share unless `per` says otherwise." },
	{ "tiers", RF_KEY_SECTION, .help = "The plans that it sells, cheapest first.",
	  .schema = RF_SCHEMA_MAP(RF_SCHEMA_OF("provider_tier")) },
	{ "tier", RF_KEY_TEXT, .help = "The plan in force, whose limits add to `limits`." },
	{ "price", RF_KEY_TEXT, .help = "The name of the cost that it bills." },
	{ "duration", RF_KEY_SECTION, .help = "How long its calls take: a factor on the logged time, a time, or a map.",
	  .schema = RF_SCHEMA_TEXT_OR(RF_SCHEMA_OF("duration")) },
	{ "failures", RF_KEY_SHARE, .help = "The share of admitted calls that fail for another reason." },
	{ "incidents", RF_KEY_SECTION, .help = "When it is down, hangs or answers with errors.",
	  .schema = RF_SCHEMA_LIST(RF_SCHEMA_OF("incident")) },
	{ "own_limits", RF_KEY_LIMITS, .help = "Your limiter for it, on your replicas." },
	{ "counters", RF_KEY_CHOICE, .help = "Whether each replica counts `own_limits` and the cooldown for itself.",
	  .choices = counter_names },
	{ "acquire_timeout", RF_KEY_DURATION, .help = "Requests queue at your limiter this long, and then move on." },
	{ "queue_for", RF_KEY_CHOICE, .help = "Which of your limits requests queue at.", .choices = queue_names },
	{ "timeout", RF_KEY_DURATION, .help = "You give a call up after this long." },
	{ "retries", RF_KEY_COUNT,
	  .help = "How often a refused or failed call is sent again before the chain moves on." },
	{ "backoff", RF_KEY_DURATION,
	  .help = "The first wait of `retries` where there is no Retry-After. It doubles." },
	{ "backoff_cap", RF_KEY_DURATION, .help = "The longest such wait." },
	{ "cooldown", RF_KEY_SECTION, .help = "When chains skip it.", .schema = RF_SCHEMA_OF("cooldown") },
	{ NULL },
};

const struct rf_key rf_provider_tier_keys[] = {
	{ "limits", RF_KEY_LIMITS, .help = "The limits of this plan." },
	{ "fee", RF_KEY_TEXT, .help = "What the plan costs for a month, besides the price of calls." },
	{ NULL },
};

const struct rf_key rf_speed_keys[] = {
	{ "factor", RF_KEY_TEXT, .help = "So many times the logged duration." },
	{ "base", RF_KEY_DURATION, .help = "A time for each call." },
	{ "each", RF_KEY_DURATION, .help = "A time for each unit of `cost`." },
	{ "cost", RF_KEY_TEXT, .help = "The name of a cost, such as the tokens of the output." },
	{ NULL },
};

const struct rf_key rf_incident_keys[] = {
	{ "during", RF_KEY_TEXT, .help = "When, such as 2026-11-03T14:00/10min." },
	{ "status", RF_KEY_TEXT, .help = "What a call gets: a status such as 503, timeout, or outage." },
	{ "share", RF_KEY_SHARE, .help = "The share of calls that fail; all unless given." },
	{ "after", RF_KEY_DURATION, .help = "How long a call takes to fail." },
	{ "retry_after", RF_KEY_DURATION, .help = "The Retry-After that comes with the status." },
	{ NULL },
};

const struct rf_key rf_cooldown_keys[] = {
	{ "after", RF_KEY_COUNT, .help = "So many failures or refusals start it; 1 unless given." },
	{ "within", RF_KEY_DURATION, .help = "They count for this long from the first; a minute unless given." },
	{ "for", RF_KEY_DURATION, .help = "How long it lasts." },
	{ "obey_retry_after", RF_KEY_FLAG, .help = "It lasts as long as a Retry-After says, where there is one." },
	{ NULL },
};

static void free_tier(void *data)
{
	rf_provider_tier *tier = data;
	g_free(tier->name);
	g_ptr_array_unref(tier->limits);
	g_free(tier);
}

static void clear_incident(void *incident)
{
	g_free(((struct rf_provider_incident *)incident)->during);
}

static rf_provider *provider_new(const char *name)
{
	rf_provider *provider = g_new(rf_provider, 1);
	*provider = (rf_provider){ .name = g_strdup(name),
				   .limits = rf_limits_new(),
				   .tiers = g_ptr_array_new_with_free_func(free_tier),
				   .tier = -1,
				   .speed.factor = { 1, 1 },
				   .failures = { 0, 1 },
				   .incidents = g_array_new(false, false, sizeof(struct rf_provider_incident)),
				   .own_limits = rf_limits_new(),
				   .counters = RF_OWN_AS_DEPLOYED,
				   .acquire_timeout_us = RF_ABSENT,
				   .timeout_us = RF_ABSENT,
				   .retries = RF_ABSENT,
				   .backoff_us = 500 * RF_MS_US,
				   .backoff_cap_us = 8 * RF_SECOND_US };
	g_array_set_clear_func(provider->incidents, clear_incident);
	return provider;
}

static void free_provider(void *data)
{
	rf_provider *provider = data;
	g_free(provider->name);
	g_ptr_array_unref(provider->limits);
	g_ptr_array_unref(provider->tiers);
	g_free(provider->price);
	g_free(provider->speed.cost);
	g_array_unref(provider->incidents);
	g_ptr_array_unref(provider->own_limits);
	g_free(provider);
}

GPtrArray *rf_providers_new(void)
{
	return g_ptr_array_new_with_free_func(free_provider);
}

bool rf_providers_give_durations(const GPtrArray *providers)
{
	for (guint i = 0; i < providers->len; i++)
		if (((const rf_provider *)providers->pdata[i])->speed.factor.parts > 0)
			return false;
	return providers->len > 0;
}

static bool check_routes(const rf_yaml *node, const rf_policy *policy, char *const *names, GError **error)
{
	for (; names && *names; names++)
		if (!rf_policy_check_route_name(policy, *names, node, error))
			return false;
	return true;
}

/* Makes `per` default to "all", and checks the names of the limit's routes. */
static bool complete_limit(const rf_yaml *node, const rf_policy *policy, rf_limit *limit, GError **error)
{
	g_autoptr(rf_yaml) spec = node->text ? rf_yaml_from_spec(node->text, "algorithm", NULL) : NULL;
	if (!rf_yaml_get(spec ? spec : node, "per"))
		limit->per = g_strsplit("all", ",", 1);
	for (guint i = 0; limit->route_costs && i < limit->route_costs->len; i++)
		if (!rf_policy_check_route_name(
			    policy, g_array_index(limit->route_costs, struct rf_route_cost, i).route, node, error))
			return false;
	return (rf_policy_ask_for_limit(policy, limit, error) || rf_yaml_locate(node, error)) &&
	       check_routes(node, policy, limit->routes, error) && check_routes(node, policy, limit->except, error);
}

/* Appends a list's limits. */
static bool read_limits(const rf_yaml *list, const rf_policy *policy, GPtrArray *limits, GError **error)
{
	guint first = limits->len;
	if (!rf_yaml_expect(list, RF_YAML_LIST, error) || !rf_limits_read(list, limits, error))
		return false;
	for (guint i = first; i < limits->len; i++)
		if (!complete_limit(rf_yaml_at(list, i - first), policy, limits->pdata[i], error))
			return false;
	rf_limits_sort_by_stage(limits);
	return true;
}

static bool read_cost_name(const rf_yaml *node, const rf_policy *policy, char **name, GError **error)
{
	const char *text = NULL;
	if (!rf_yaml_text(node, &text, error))
		return false;
	if (text && !rf_is_cost_name(text))
		return rf_yaml_fail(node, error,
				    "%s names a cost or a field of the log, and '%s' is neither (for a fixed amount, "
				    "define a cost with " RF_PER_REQUEST ")",
				    node->key, text);
	*name = g_strdup(text);
	return !text || rf_policy_ask_for_cost(policy, text, error) || rf_yaml_locate(node, error);
}

/* A duration short enough that sums of times cannot overflow. */
static bool read_time(const rf_yaml *map, const char *key, int64_t *time_us, GError **error)
{
	const rf_yaml *node = rf_yaml_get(map, key);
	return rf_yaml_duration(node, time_us, error) &&
	       (*time_us <= RF_LONGEST_DEADLINE_US || rf_yaml_fail(node, error, "%s is longer than a year", key));
}

static bool read_factor(const rf_yaml *node, struct rf_share *factor, GError **error)
{
	const char *text = NULL;
	return rf_yaml_text(node, &text, error) &&
	       (!text || rf_parse_factor(text, factor, error) || rf_yaml_locate(node, error));
}

static bool read_fee(const rf_yaml *node, struct rf_share *fee, GError **error)
{
	if (!node || (node->text && node->text[0] && !node->text[strspn(node->text, "0.")]))
		return true;
	return (node->text && !g_str_has_suffix(node->text, "x") && rf_parse_factor(node->text, fee, NULL)) ||
	       rf_yaml_fail(node, error, "a fee is a number, such as 250 or 19.99");
}

static bool read_tier(const rf_yaml *map, const rf_policy *policy, rf_provider *provider, GError **error)
{
	rf_provider_tier *tier = g_new(rf_provider_tier, 1);
	*tier = (rf_provider_tier){ g_strdup(map->key), rf_limits_new(), { 0, 1 } };
	g_ptr_array_add(provider->tiers, tier);
	return rf_keys_check(map, rf_provider_tier_keys, NULL, error) &&
	       read_limits(rf_yaml_get(map, "limits"), policy, tier->limits, error) &&
	       read_fee(rf_yaml_get(map, "fee"), &tier->fee, error);
}

static bool read_tiers(const rf_yaml *map, const rf_policy *policy, rf_provider *provider, GError **error)
{
	const rf_yaml *tiers = rf_yaml_get(map, "tiers"), *chosen = rf_yaml_get(map, "tier");
	if (!rf_yaml_expect(tiers, RF_YAML_MAP, error))
		return false;
	if (rf_yaml_length(tiers) == 0)
		return !chosen || rf_yaml_fail(chosen, error, "the provider has no tiers (list them under `tiers`)");
	g_autofree const char **names = g_new0(const char *, rf_yaml_length(tiers) + 1);
	for (size_t i = 0; i < rf_yaml_length(tiers); i++) {
		names[i] = rf_yaml_at(tiers, i)->key;
		if (!read_tier(rf_yaml_at(tiers, i), policy, provider, error))
			return false;
	}
	if (!chosen)
		return rf_yaml_fail(tiers, error, "say which of the provider's tiers is in force (add `tier: %s`)",
				    names[0]);
	return rf_yaml_choice(chosen, names, &provider->tier, error) &&
	       read_limits(rf_yaml_get(rf_yaml_at(tiers, (size_t)provider->tier), "limits"), policy, provider->limits,
			   error);
}

static bool read_speed(const rf_yaml *node, const rf_policy *policy, struct rf_speed *speed, GError **error)
{
	if (!node)
		return true;
	speed->factor = (struct rf_share){ 0, 1 };
	if (node->text && g_str_has_suffix(node->text, "x"))
		return read_factor(node, &speed->factor, error);
	if (node->text)
		return (rf_parse_duration(node->text, &speed->base_us, NULL) &&
			speed->base_us <= RF_LONGEST_DEADLINE_US) ||
		       rf_yaml_fail(
			       node, error,
			       "'%s' is no duration of a call (try 1.5x, 2s, or {base: 400ms, each: 20ms, cost: NAME})",
			       node->text);
	if (!rf_keys_check(node, rf_speed_keys, NULL, error))
		return false;
	if (rf_yaml_length(node) == 0 || !rf_yaml_get(node, "each") != !rf_yaml_get(node, "cost"))
		return rf_yaml_fail(node, error, "a duration needs `factor`, `base`, or both `each` and `cost`");
	return read_factor(rf_yaml_get(node, "factor"), &speed->factor, error) &&
	       read_time(node, "base", &speed->base_us, error) && read_time(node, "each", &speed->each_us, error) &&
	       read_cost_name(rf_yaml_get(node, "cost"), policy, &speed->cost, error);
}

static bool read_incident_status(const rf_yaml *map, struct rf_provider_incident *incident, GError **error)
{
	const rf_yaml *node = rf_yaml_get(map, "status"), *header = rf_yaml_get(map, "retry_after");
	bool hangs = g_strcmp0(node->text, "timeout") == 0;
	int64_t status = RF_NO_RESPONSE;
	if (!hangs && g_strcmp0(node->text, "outage") != 0 &&
	    !rf_yaml_count(node, LEAST_ERROR_STATUS, MOST_ERROR_STATUS, &status, NULL))
		return rf_yaml_fail(node, error, "an incident's status is a number from 400 to 599, timeout or outage");
	incident->status = (int)status;
	incident->after_us = hangs ? RF_DEFAULT_HANG_US : 0;
	return !header || status != RF_NO_RESPONSE ||
	       rf_yaml_fail(header, error, "with no response there is no Retry-After (give a status such as 503)");
}

static bool read_incident(const rf_yaml *map, rf_provider *provider, GError **error)
{
	struct rf_provider_incident incident = { .share = { 1, 1 }, .retry_after_us = RF_RETRY_AFTER_NONE };
	const rf_yaml *during = rf_yaml_get(map, "during");
	if (!rf_keys_check(map, rf_incident_keys, NULL, error))
		return false;
	if (!during || !during->text || !rf_yaml_get(map, "status"))
		return rf_yaml_fail(
			map, error,
			"an incident needs a time and a status (try {during: 2026-11-03T14:00/10min, status: 503})");
	if (!rf_parse_span(during->text, NULL, &incident.span, error))
		return rf_yaml_locate(during, error);
	if (!read_incident_status(map, &incident, error) ||
	    !rf_yaml_share(rf_yaml_get(map, "share"), &incident.share, error) ||
	    !read_time(map, "after", &incident.after_us, error) ||
	    !read_time(map, "retry_after", &incident.retry_after_us, error))
		return false;
	incident.during = g_strdup(during->text);
	g_array_append_val(provider->incidents, incident);
	return true;
}

static bool read_incidents(const rf_yaml *list, rf_provider *provider, GError **error)
{
	bool read = rf_yaml_expect(list, RF_YAML_LIST, error);
	for (size_t i = 0; read && i < rf_yaml_length(list); i++)
		read = read_incident(rf_yaml_at(list, i), provider, error);
	return read;
}

static bool read_cooldown(const rf_yaml *map, struct rf_cooldown *cooldown, GError **error)
{
	if (!map)
		return true;
	*cooldown = (struct rf_cooldown){ 1, RF_MINUTE_US, 0 };
	return rf_keys_check(map, rf_cooldown_keys, NULL, error) &&
	       rf_yaml_count(rf_yaml_get(map, "after"), 1, RF_MOST_COUNT, &cooldown->after, error) &&
	       rf_yaml_flag(rf_yaml_get(map, "obey_retry_after"), &cooldown->obeys_retry_after, error) &&
	       read_time(map, "within", &cooldown->within_us, error) &&
	       read_time(map, "for", &cooldown->for_us, error) &&
	       ((cooldown->for_us > 0 && cooldown->within_us > 0) ||
		rf_yaml_fail(map, error, "a cooldown needs times above 0 (try {after: 3, within: 1min, for: 5s})"));
}

static bool read_retries(const rf_yaml *map, rf_provider *provider, GError **error)
{
	if (!rf_yaml_count(rf_yaml_get(map, "retries"), 0, RF_MOST_ATTEMPTS, &provider->retries, error) ||
	    !read_time(map, "backoff", &provider->backoff_us, error))
		return false;
	provider->backoff_cap_us = MAX(provider->backoff_cap_us, provider->backoff_us);
	return read_time(map, "backoff_cap", &provider->backoff_cap_us, error);
}

static bool read_own_limits(const rf_yaml *map, const rf_policy *policy, rf_provider *provider, GError **error)
{
	const rf_yaml *counters = rf_yaml_get(map, "counters");
	int choice = RF_OWN_AS_DEPLOYED;
	if (!read_limits(rf_yaml_get(map, "own_limits"), policy, provider->own_limits, error) ||
	    !rf_yaml_choice(counters, counter_names, &choice, error) ||
	    !rf_yaml_duration(rf_yaml_get(map, "acquire_timeout"), &provider->acquire_timeout_us, error))
		return false;
	provider->counters = (enum rf_own_counters)choice;
	provider->mirrors_limits = provider->own_limits->len == 0 && provider->acquire_timeout_us != RF_ABSENT;
	for (guint i = 0; provider->mirrors_limits && i < provider->limits->len; i++)
		g_ptr_array_add(provider->own_limits, rf_limit_copy(provider->limits->pdata[i]));
	return !counters || provider->own_limits->len > 0 || provider->cooldown.after ||
	       rf_yaml_fail(counters, error,
			    "`counters` is for your limiter in front of the provider (add `own_limits`)");
}

static bool read_queue_for(const rf_yaml *node, rf_provider *provider, GError **error)
{
	int choice = 0;
	if (!rf_yaml_choice(node, queue_names, &choice, error))
		return false;
	provider->queues_for_slots_only = choice != 0;
	return !node || provider->acquire_timeout_us != RF_ABSENT ||
	       rf_yaml_fail(node, error, "requests queue only with an `acquire_timeout` (add one)");
}

static bool read_provider(const rf_yaml *map, const rf_policy *policy, rf_provider *provider, GError **error)
{
	return rf_keys_check(map, rf_provider_keys, NULL, error) &&
	       read_limits(rf_yaml_get(map, "limits"), policy, provider->limits, error) &&
	       read_tiers(map, policy, provider, error) &&
	       read_cost_name(rf_yaml_get(map, "price"), policy, &provider->price, error) &&
	       read_speed(rf_yaml_get(map, "duration"), policy, &provider->speed, error) &&
	       rf_yaml_share(rf_yaml_get(map, "failures"), &provider->failures, error) &&
	       read_incidents(rf_yaml_get(map, "incidents"), provider, error) &&
	       read_cooldown(rf_yaml_get(map, "cooldown"), &provider->cooldown, error) &&
	       read_own_limits(map, policy, provider, error) &&
	       read_queue_for(rf_yaml_get(map, "queue_for"), provider, error) && read_retries(map, provider, error) &&
	       read_time(map, "timeout", &provider->timeout_us, error) &&
	       (provider->timeout_us != 0 || rf_yaml_fail(rf_yaml_get(map, "timeout"), error,
							  "a timeout of 0 ends every call (leave it out for none)"));
}

bool rf_providers_read(const rf_policy *policy, GPtrArray *providers, GError **error)
{
	const rf_yaml *section = policy->written.providers;
	if (!rf_yaml_expect(section, RF_YAML_MAP, error))
		return false;
	if (rf_yaml_length(section) > RF_MOST_PROVIDERS)
		return rf_yaml_fail(section, error, "a policy can have %d providers at most", RF_MOST_PROVIDERS);
	for (size_t i = 0; i < rf_yaml_length(section); i++) {
		g_ptr_array_add(providers, provider_new(rf_yaml_at(section, i)->key));
		if (!read_provider(rf_yaml_at(section, i), policy, providers->pdata[i], error))
			return false;
	}
	return true;
}
