/*
 * Reads the `clients` sections of a policy. Each client starts from a named model, such as backoff or openai, whose
 * settings the section's other keys then change.
 */
#include "policy/sections/clients.h"

#include "match/term_test.h"
#include "policy/keys.h"
#include "policy/sections/client_models.h"

#define KEYS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define RETRY_KEYS "attempts", "delay", "base", "cap", "jitter", "retry_on"
#define SELECTOR_KEYS "tier", "caller", "agent"
#define MOST_SETTING INT64_C(1000000000)

const struct rf_key rf_client_keys[] = {
	{ "model", RF_KEY_TEXT, .help = "How it retries, such as none, fixed, backoff, retry-after or openai." },
	{ "attempts", RF_KEY_COUNT, .help = "The most attempts at one request, the first included." },
	{ "delay", RF_KEY_DURATION, .help = "The wait before each retry." },
	{ "base", RF_KEY_DURATION, .help = "The first wait, which then doubles." },
	{ "cap", RF_KEY_DURATION, .help = "The longest wait." },
	{ "jitter", RF_KEY_TEXT, .help = "How waits vary: none, full, equal or a share." },
	{ "retry_on", RF_KEY_TEXTS,
	  .help = "The statuses that it retries even without Retry-After, such as 429 or 5xx.",
	  .schema = RF_SCHEMA_TERM },
	{ "pace", RF_KEY_FLAG, .help = "Holds a request back until what remains of each limit covers it." },
	{ "reserve", RF_KEY_SECTION, .help = "What pacing leaves unused: a share, a number, or those by limit or cost.",
	  .schema = "{\"type\": [\"number\", \"string\", \"object\", \"array\"]}" },
	{ "rate", RF_KEY_TEXT, .help = "The rate of the client's own bucket." },
	{ "burst", RF_KEY_COUNT, .help = "The capacity of the client's own bucket." },
	{ "workers", RF_KEY_COUNT, .help = "The most requests under way at once." },
	{ "acquire_timeout", RF_KEY_DURATION, .help = "The longest wait for a worker, a token or its pace." },
	{ "breaker", RF_KEY_COUNT, .help = "The refusals in a row that open its circuit breaker." },
	{ "recovery", RF_KEY_DURATION, .help = "How long the breaker stays open." },
	{ "budget", RF_KEY_COUNT, .help = "The retries in store." },
	{ "budget_refill", RF_KEY_SHARE, .help = "The share of a retry that a success earns." },
	{ "deadline", RF_KEY_DURATION, .help = "A request is given up this long after its arrival." },
	{ "dedupe", RF_KEY_FLAG, .help = "Drops a request while its like is in flight." },
	{ "pinned", RF_KEY_FLAG, .help = "recommend leaves this client as it is." },
	{ NULL },
};

const struct rf_key rf_client_rule_keys[] = {
	{ "tier", RF_KEY_TEXTS, .help = "The tiers that run this client." },
	{ "caller", RF_KEY_TEXTS, .help = "The callers that run this client.", .schema = "{}" },
	{ "agent", RF_KEY_TEXTS, .help = "Patterns of the user agents that run this client." },
	{ "mix", RF_KEY_SECTION, .help = "Several clients, each with its share.",
	  .schema = RF_SCHEMA_LIST(RF_SCHEMA_TEXT_OR(RF_SCHEMA_OF("client"))) },
	{ "share", RF_KEY_SHARE, .help = "In a mix, the share of callers that run this client." },
	{ NULL },
};

static const struct rf_client_model *read_model(const rf_yaml *map, GError **error)
{
	const struct rf_client_model *models = rf_client_models;
	const char *names[RF_CLIENT_MODEL_COUNT + 1] = { NULL };
	for (size_t i = 0; i < RF_CLIENT_MODEL_COUNT; i++)
		names[i] = models[i].name;
	int index = 0;
	if (!rf_yaml_choice(rf_yaml_get(map, "model"), names, &index, error))
		return NULL;
	for (const char *const *key = KEYS(RETRY_KEYS); *key; key++)
		if (rf_yaml_get(map, *key) && !g_strv_contains(models[index].keys, *key)) {
			g_autofree char *taken = g_strjoinv(", ", (char **)models[index].keys);
			rf_yaml_fail(rf_yaml_get(map, *key), error, "the client model '%s' takes no %s (%s%s)",
				     models[index].name, *key, *taken ? "it takes " : "choose a model that retries",
				     taken);
			return NULL;
		}
	return &models[index];
}

static bool read_wait(const rf_yaml *map, const char *key, int64_t *wait_us, GError **error)
{
	const rf_yaml *node = rf_yaml_get(map, key);
	if (!rf_yaml_duration(node, wait_us, error))
		return false;
	return !node || *wait_us <= RF_LONGEST_DEADLINE_US ||
	       rf_yaml_fail(node, error, "%s is longer than a year", key);
}

static const char *without_sign(const char *share)
{
	for (const char *const *sign = KEYS("±", "+-", "+/-"); *sign; sign++)
		if (g_str_has_prefix(share, *sign))
			return share + strlen(*sign);
	return share;
}

static bool read_jitter(const rf_yaml *node, struct rf_jitter *jitter, GError **error)
{
	const char *text = NULL;
	if (!rf_yaml_text(node, &text, error) || !text)
		return !node;
	struct rf_share share;
	if (g_str_equal(text, "none"))
		*jitter = (struct rf_jitter)RF_NO_JITTER;
	else if (g_str_equal(text, "full"))
		*jitter = (struct rf_jitter)RF_SHORTER_BY(1, 1);
	else if (g_str_equal(text, "equal"))
		*jitter = (struct rf_jitter)RF_SHORTER_BY(1, 2);
	else if (rf_parse_share(without_sign(text), &share, NULL))
		*jitter = (struct rf_jitter){ share, share };
	else
		return rf_yaml_fail(node, error, "'%s' is no jitter (use none, full, equal or a share such as 20%%)",
				    text);
	return true;
}

static bool read_retries(const rf_yaml *map, struct rf_client *client, GError **error)
{
	if (!rf_yaml_count(rf_yaml_get(map, "attempts"), 1, RF_MOST_ATTEMPTS, &client->attempts, error) ||
	    !read_wait(map, "base", &client->base_us, error) || !read_wait(map, "delay", &client->base_us, error))
		return false;
	client->cap_us = rf_yaml_get(map, "delay") ? client->base_us : MAX(client->cap_us, client->base_us);
	if (!read_wait(map, "cap", &client->cap_us, error))
		return false;
	if (client->cap_us < client->base_us && rf_yaml_get(map, "base"))
		return rf_yaml_fail(rf_yaml_get(map, "cap"), error,
				    "cap is below base (the wait starts at base, and doubles up to cap)");
	return read_jitter(rf_yaml_get(map, "jitter"), &client->jitter, error);
}

static bool add_statuses(bool *statuses, const char *const *values, GError **error)
{
	for (; values && *values; values++)
		if (!rf_statuses_add(statuses, *values, error))
			return false;
	return true;
}

static bool read_statuses(const rf_yaml *node, const struct rf_client_model *model, struct rf_client *client,
			  GError **error)
{
	g_auto(GStrv) given = NULL;
	if (!rf_yaml_texts(node, &given, error))
		return false;
	add_statuses(client->retries_with_header, model->retry_with_header_on, NULL);
	return add_statuses(client->retries, node ? (const char *const *)given : model->retry_on, error) ||
	       rf_yaml_locate(node, error);
}

/* Fails if `key` is given without the setting that it depends on, since it would then have no effect. */
static bool check_requires(const rf_yaml *map, const char *key, bool met, const char *needed, GError **error)
{
	const rf_yaml *node = rf_yaml_get(map, key);
	return !node || met || rf_yaml_fail(node, error, "%s has no effect without %s", key, needed);
}

static bool read_bucket(const rf_yaml *map, struct rf_client *client, GError **error)
{
	struct rf_rule rule = rf_rule_of(&rf_token_bucket);
	rule.burst = 1;
	client->has_bucket = rf_yaml_get(map, "rate") != NULL;
	if (!rf_yaml_rate(rf_yaml_get(map, "rate"), &rule.rate, error) ||
	    !rf_yaml_count(rf_yaml_get(map, "burst"), 1, RF_MOST_COUNT, &rule.burst, error))
		return false;
	if (client->has_bucket && !rf_limiter_init(&client->bucket, &rule, NULL, error))
		return rf_yaml_locate(rf_yaml_get(map, "rate"), error);
	return check_requires(map, "burst", client->has_bucket, "rate", error);
}

static bool read_self_limits(const rf_yaml *map, const rf_policy *policy, struct rf_client *client, GError **error)
{
	client->acquire_timeout_us = RF_ABSENT;
	return rf_yaml_flag(rf_yaml_get(map, "pace"), &client->paces, error) &&
	       rf_reserves_read(rf_yaml_get(map, "reserve"), policy, &client->reserves, error) &&
	       rf_yaml_count(rf_yaml_get(map, "workers"), 1, MOST_SETTING, &client->workers, error) &&
	       read_wait(map, "acquire_timeout", &client->acquire_timeout_us, error) &&
	       read_bucket(map, client, error) && check_requires(map, "reserve", client->paces, "pace", error) &&
	       check_requires(map, "acquire_timeout", client->paces || client->workers || client->has_bucket,
			      "rate, workers or pace", error);
}

static bool read_safeguards(const rf_yaml *map, struct rf_client *client, GError **error)
{
	client->recovery_us = 30 * RF_SECOND_US;
	client->budget = client->budget ? client->budget : RF_ABSENT;
	client->budget_refill = (struct rf_share){ 1, 5 };
	client->deadline_us = RF_LONGEST_DEADLINE_US;
	return rf_yaml_count(rf_yaml_get(map, "breaker"), 1, MOST_SETTING, &client->breaker, error) &&
	       read_wait(map, "recovery", &client->recovery_us, error) &&
	       rf_yaml_count(rf_yaml_get(map, "budget"), 0, MOST_SETTING, &client->budget, error) &&
	       rf_yaml_share(rf_yaml_get(map, "budget_refill"), &client->budget_refill, error) &&
	       read_wait(map, "deadline", &client->deadline_us, error) &&
	       rf_yaml_flag(rf_yaml_get(map, "dedupe"), &client->dedupes, error) &&
	       check_requires(map, "recovery", client->breaker, "breaker", error) &&
	       check_requires(map, "budget_refill", client->budget != RF_ABSENT, "budget", error);
}

static bool read_client(const rf_yaml *map, const rf_policy *policy, struct rf_client *client, GError **error)
{
	const struct rf_client_model *model = read_model(map, error);
	if (!model)
		return false;
	*client = model->client;
	bool is_pinned = false;
	return rf_yaml_flag(rf_yaml_get(map, "pinned"), &is_pinned, error) && read_retries(map, client, error) &&
	       read_statuses(rf_yaml_get(map, "retry_on"), model, client, error) &&
	       read_self_limits(map, policy, client, error) && read_safeguards(map, client, error);
}

/* Adds one client. `node` is a map of a client's keys and those in `others`, or the same on one line (a SPEC). */
static bool add_to_mix(const rf_yaml *node, const rf_policy *policy, const char *const *others, GArray *mix,
		       GError **error)
{
	struct rf_mix_entry part = { .share = { 1, 1 } };
	if (node->kind == RF_YAML_SCALAR) {
		g_autoptr(rf_yaml) map = rf_yaml_from_spec(node->text, "model", error);
		const char *const *in_spec = g_strv_contains(others, "share") ? others : KEYS(NULL);
		return (map && add_to_mix(map, policy, in_spec, mix, error)) || rf_yaml_locate(node, error);
	}
	if (!rf_keys_check(node, rf_client_keys, others, error) || !read_client(node, policy, &part.client, error) ||
	    !rf_yaml_share(rf_yaml_get(node, "share"), &part.share, error))
		return false;
	g_array_append_val(mix, part);
	return true;
}

static bool read_mix(const rf_yaml *list, const rf_policy *policy, GArray *mix, GError **error)
{
	if (!rf_yaml_expect(list, RF_YAML_LIST, error))
		return false;
	int64_t sum_bp = 0;
	for (size_t i = 0; i < rf_yaml_length(list); i++) {
		if (!add_to_mix(rf_yaml_at(list, i), policy, KEYS("share"), mix, error))
			return false;
		struct rf_share *share = &g_array_index(mix, struct rf_mix_entry, i).share;
		*share =
			(struct rf_share){ (int64_t)((rf_int128)share->parts * RF_FULL_BP / share->whole), RF_FULL_BP };
		sum_bp += share->parts;
	}
	return sum_bp == RF_FULL_BP ||
	       rf_yaml_fail(list, error, "the shares of a mix add up to %s (give each a share, to make 100%%)",
			    rf_share_words(sum_bp, RF_FULL_BP).text);
}

static void free_rule(void *data)
{
	rf_client_rule *rule = data;
	g_strfreev(rule->tiers);
	rf_caller_list_free(rule->callers);
	g_strfreev(rule->agents);
	g_array_unref(rule->mix);
	g_free(rule);
}

static bool read_selectors(const rf_yaml *map, const rf_policy *policy, rf_client_rule *rule, GError **error)
{
	g_auto(GStrv) callers = NULL;
	if (!rf_yaml_texts(rf_yaml_get(map, "tier"), &rule->tiers, error) ||
	    !rf_yaml_texts(rf_yaml_get(map, "caller"), &callers, error) ||
	    !rf_yaml_texts(rf_yaml_get(map, "agent"), &rule->agents, error))
		return false;
	for (char **name = callers; name && *name; name++)
		rf_caller_list_add(&rule->callers, *name, "");
	for (char **name = rule->tiers; name && *name; name++)
		if (!rf_policy_tier(policy, *name))
			return rf_yaml_fail(rf_yaml_get(map, "tier"), error, "no tier is named '%s'", *name);
	return true;
}

/* `node` is one rule or a list of them. A rule `nested` in a tier or an override may select only by user agent. */
static bool add_rules(const rf_yaml *node, const rf_policy *policy, bool nested, GPtrArray *rules, GError **error)
{
	if (!node || node->kind == RF_YAML_NULL)
		return true;
	bool listed = node->kind == RF_YAML_LIST;
	for (size_t i = 0; i < (listed ? rf_yaml_length(node) : 1); i++) {
		const rf_yaml *entry = listed ? rf_yaml_at(node, i) : node, *mix = rf_yaml_get(entry, "mix");
		rf_client_rule *rule = g_new0(rf_client_rule, 1);
		rule->mix = g_array_new(false, false, sizeof(struct rf_mix_entry));
		g_ptr_array_add(rules, rule);
		const char *const *others = nested ? KEYS("agent", "mix") : KEYS(SELECTOR_KEYS, "mix");
		bool read = mix ? rf_yaml_check_keys(entry, others, error) && read_mix(mix, policy, rule->mix, error)
				: add_to_mix(entry, policy, others, rule->mix, error);
		if (!read || !read_selectors(entry, policy, rule, error))
			return false;
	}
	return true;
}

static bool add_override_rules(const rf_policy *policy, GPtrArray *rules, GError **error)
{
	for (guint i = 0, first = rules->len; i < policy->overrides->len; i++) {
		const rf_tier *override = policy->overrides->pdata[i];
		if (!add_rules(override->clients, policy, true, rules, error))
			return false;
		for (; first < rules->len; first++)
			rf_caller_list_add(&((rf_client_rule *)rules->pdata[first])->callers, override->name, "");
	}
	return true;
}

static bool add_tier_rules(const rf_policy *policy, GPtrArray *rules, GError **error)
{
	for (guint tier = 0, first = rules->len; tier < policy->tiers->len; tier++) {
		if (!add_rules(rf_tier_clients(policy, policy->tiers->pdata[tier]), policy, true, rules, error))
			return false;
		for (; first < rules->len; first++) {
			rf_client_rule *rule = rules->pdata[first];
			rule->tiers = g_strdupv((char *[]){ (char *)rf_policy_tier_name(policy, (int)tier), NULL });
		}
	}
	return true;
}

static bool matches_everyone(const rf_client_rule *rule)
{
	return !rule->tiers && !rule->callers && !rule->agents;
}

/* Puts rules that match everyone last. GLib's sort is stable, so the order is otherwise kept. */
static int selective_first(const void *a, const void *b)
{
	return matches_everyone(*(rf_client_rule *const *)a) - matches_everyone(*(rf_client_rule *const *)b);
}

GPtrArray *rf_clients_read(const rf_policy *policy, const rf_yaml *replacement, GError **error)
{
	g_autoptr(GPtrArray) rules = g_ptr_array_new_with_free_func(free_rule);
	bool read = replacement ? add_rules(replacement, policy, false, rules, error)
				: add_override_rules(policy, rules, error) &&
					  add_rules(policy->written.clients, policy, false, rules, error) &&
					  add_tier_rules(policy, rules, error);
	if (!read)
		return NULL;
	g_ptr_array_sort(rules, selective_first);
	return g_steal_pointer(&rules);
}

bool rf_client_limits_itself(const struct rf_client *client)
{
	return client->paces || client->has_bucket || client->workers || client->breaker;
}

bool rf_client_sends_once(const struct rf_client *client)
{
	return client->attempts == 1 && !rf_client_limits_itself(client) && !client->dedupes &&
	       client->deadline_us == RF_LONGEST_DEADLINE_US;
}

bool rf_clients_any(const GPtrArray *rules, bool (*test)(const struct rf_client *client))
{
	for (guint i = 0; i < rules->len; i++) {
		const GArray *mix = ((const rf_client_rule *)rules->pdata[i])->mix;
		for (guint part = 0; part < mix->len; part++)
			if (test(&g_array_index(mix, struct rf_mix_entry, part).client))
				return true;
	}
	return false;
}
