/*
 * Imports the limits and budgets of LiteLLM's keys and teams, from what its management API returns. A team becomes a
 * tier with limits per org, and a key's own limits an override.
 */
#include "gateway/litellm/importer.h"
#include "trace/amount.h"

#define LISTED_TIER "no-team-limits"
#define ACCOUNT_READ                                                                                            \
	"rpm_limit tpm_limit max_parallel_requests max_budget budget_duration model_rpm_limit model_tpm_limit " \
	"budget_id "                                                                                            \
	"budget_reset_at litellm_budget_table soft_budget soft_budget_cooldown soft_budget_alerting_emails"

struct accounts {
	struct rf_litellm *litellm;
	GPtrArray *teams, *keys; /* struct account */
	GHashTable *team_by_id, *key_by_name;
	const rf_yaml *total_keys, *total_teams; /* what a list in pages says it has */
};

struct account {
	const rf_yaml *fields; /* NULL for a key that only a team's request names */
	const char *name; /* a key's is what its log calls it */
	const char *team_id;
	rf_tier *tier; /* a team's, if it has limits */
	bool has_keys;
};

bool rf_litellm_lists_accounts(const rf_yaml *document)
{
	if (document->kind == RF_YAML_LIST)
		return rf_yaml_length(document) == 0 || rf_litellm_lists_accounts(rf_yaml_at(document, 0));
	for (size_t i = 0; i < rf_yaml_length(document); i++)
		if (rf_import_key_is_among(rf_yaml_at(document, i), "keys teams info team_id token"))
			return true;
	return false;
}

static const char *text_or_null(const rf_yaml *map, const char *key)
{
	const char *text = rf_yaml_get_text(map, key);

	return text && *text ? text : NULL;
}

/* A key can be in several files, and the last says what it has. */
static void add_key(struct accounts *accounts, const rf_yaml *fields, const char *name, const char *team_id)
{
	struct account *key = g_hash_table_lookup(accounts->key_by_name, name);

	if (!key) {
		key = rf_config_new0(accounts->litellm->config, struct account);
		g_hash_table_insert(accounts->key_by_name, (void *)name, key);
		g_ptr_array_add(accounts->keys, key);
	}
	*key = (struct account){ fields ? fields : key->fields, name, team_id ? team_id : key->team_id };
}

/* /key/info repeats the key as it was asked for, which may be the secret itself. */
static void read_key(struct accounts *accounts, const rf_yaml *fields, const char *key)
{
	struct rf_litellm *litellm = accounts->litellm;
	const char *name = text_or_null(fields, "key_alias");

	key = key ? key : text_or_null(fields, "token");
	if (!name && key)
		name = rf_config_keep(litellm->config, rf_litellm_key_hash(key), g_free);
	if (name)
		add_key(accounts, fields, name, text_or_null(fields, "team_id"));
	else
		rf_litellm_fail(litellm, fields, "a whole key (ask for /key/list?return_full_object=true)");
}

static void read_team(struct accounts *accounts, const rf_yaml *fields, const char *name)
{
	struct rf_litellm *litellm = accounts->litellm;
	const char *id = text_or_null(fields, "team_id");
	struct account *team = id ? g_hash_table_lookup(accounts->team_by_id, id) : NULL;

	if (!id) {
		rf_litellm_fail(litellm, fields, "a team, with a team_id");
		return;
	}
	if (!team) {
		team = rf_config_new0(litellm->config, struct account);
		g_hash_table_insert(accounts->team_by_id, (void *)id, team);
		g_ptr_array_add(accounts->teams, team);
	}
	*team = (struct account){ fields, name ? name : id, id };
}

static void read_request(struct accounts *accounts, const rf_yaml *request)
{
	const rf_yaml *body = rf_yaml_get(request, "body"), *keys = rf_yaml_get(request, "keys");

	if (g_strcmp0(rf_yaml_get_text(request, "path"), "/team/update") != 0) {
		read_key(accounts, body, text_or_null(body, "key"));
		return;
	}
	read_team(accounts, body, text_or_null(request, "name"));
	for (size_t i = 0; i < rf_yaml_length(keys); i++)
		if (rf_litellm_expect(accounts->litellm, rf_yaml_at(keys, i), RF_YAML_SCALAR))
			add_key(accounts, NULL, rf_yaml_at(keys, i)->text, text_or_null(body, "team_id"));
}

static void read_answer(struct accounts *accounts, const rf_yaml *node)
{
	const rf_yaml *keys = rf_yaml_get(node, "keys"), *teams = rf_yaml_get(node, "teams");
	const rf_yaml *team = rf_yaml_get(node, "team_info") ? rf_yaml_get(node, "team_info") : node;
	const rf_yaml *list = node->kind == RF_YAML_LIST ? node : teams;

	for (size_t i = 0; i < rf_yaml_length(list); i++)
		read_answer(accounts, rf_yaml_at(list, i));
	if (teams && rf_yaml_get(node, "total"))
		accounts->total_teams = rf_yaml_get(node, "total");
	if (keys && rf_yaml_get(node, "total_count"))
		accounts->total_keys = rf_yaml_get(node, "total_count");
	if (rf_yaml_get(node, "body")) {
		read_request(accounts, node);
		return;
	}
	if (rf_yaml_get(node, "info"))
		read_key(accounts, rf_yaml_get(node, "info"), text_or_null(node, "key"));
	else if (rf_yaml_get(node, "token"))
		read_key(accounts, node, NULL);
	else if (rf_yaml_get(node, "team_id") || (!list && !keys))
		read_team(accounts, team, text_or_null(team, "team_alias"));
	for (size_t i = 0; i < rf_yaml_length(keys); i++)
		read_key(accounts, rf_yaml_at(keys, i), NULL);
}

/* A key or a team, as its limits are added. */
struct owner {
	struct rf_litellm *litellm;
	const rf_yaml *fields;
	const char *words;
	bool is_team;
	GPtrArray *limits;
};

/* A key takes what it lacks from the budget that it is tied to. */
static const rf_yaml *field_of(const struct owner *owner, const char *key)
{
	const rf_yaml *node = rf_yaml_get(owner->fields, key);

	node = node ? node
		    : rf_yaml_get(rf_yaml_get(owner->fields, "metadata"), g_str_has_prefix(key, "model_") ? key : "");
	return node ? node : rf_yaml_get(rf_yaml_get(owner->fields, "litellm_budget_table"), key);
}

static rf_limit *add_limit(const struct owner *owner, const rf_yaml *node, const char *kind, const char *model)
{
	rf_limit *limit = rf_limit_new(&rf_concurrency);

	limit->name = g_strconcat(owner->is_team ? "team-" : "key-", kind, model ? "-" : NULL, model, NULL);
	if (owner->is_team) {
		limit->per = g_strsplit("org", ",", 1);
		limit->missing = RF_MISSING_UNLIMITED;
	}
	if (model) {
		limit->routes = g_strdupv((char *[]){ (char *)model, NULL });
		g_ptr_array_add(owner->litellm->limited_models, (void *)model);
	}
	rf_import_expect(owner->litellm->import, rf_yaml_place(node));
	g_ptr_array_add(owner->limits, limit);
	return limit;
}

static void add_minute(const struct owner *owner, const rf_yaml *node, bool of_tokens, const char *model)
{
	struct rf_litellm *litellm = owner->litellm;
	int64_t count = rf_litellm_count(litellm, node);
	int type = RF_LITELLM_TOTAL;

	/* LiteLLM looks a model's limit up by its very name. */
	if (!node || count == RF_ABSENT || (model && strchr(model, '*')))
		return;
	if (model && owner->is_team && !of_tokens) {
		count /= RF_LITELLM_TEAM_MODEL_COUNTS;
		rf_config_note(
			litellm->config, rf_yaml_place(node),
			"%s: LiteLLM 1.82 counts each request twice against model_rpm_limit, so the policy has half",
			owner->words);
	}
	rf_litellm_limit_minute(add_limit(owner, node, of_tokens ? "tpm" : "rpm", model), count, of_tokens);
	rf_yaml_choice(rf_yaml_get(litellm->general, "token_rate_limit_type"), rf_litellm_token_types, &type, NULL);
	if (of_tokens && count > 0)
		rf_litellm_define_tokens(litellm->policy->costs, (enum rf_litellm_tokens)type, true);
}

static void add_model_minutes(const struct owner *owner, const char *key, bool of_tokens)
{
	const rf_yaml *models = rf_litellm_expect(owner->litellm, field_of(owner, key), RF_YAML_MAP);

	for (size_t i = 0; i < rf_yaml_length(models); i++)
		add_minute(owner, rf_yaml_at(models, i), of_tokens, rf_yaml_at(models, i)->key);
}

static void note_unread(const struct owner *owner)
{
	struct rf_litellm *litellm = owner->litellm;
	const rf_yaml *metadata = rf_yaml_get(owner->fields, "metadata");
	bool is_dynamic = g_strcmp0(rf_yaml_get_text(metadata, "rpm_limit_type"), "dynamic") == 0 ||
			  g_strcmp0(rf_yaml_get_text(metadata, "tpm_limit_type"), "dynamic") == 0;

	rf_litellm_note_unread(litellm, owner->fields, owner->words, ACCOUNT_READ);
	rf_litellm_note_unread(litellm, rf_yaml_get(owner->fields, "litellm_budget_table"), owner->words, ACCOUNT_READ);
	rf_litellm_note_unread(litellm, metadata, owner->words,
			       is_dynamic ? ACCOUNT_READ : ACCOUNT_READ " rpm_limit_type tpm_limit_type");
	if (text_or_null(owner->fields, "organization_id"))
		rf_config_note(litellm->config, (struct rf_place){ owner->fields->file },
			       "the limits and budgets of organizations are not in the policy");
}

/* A key is refused once it has spent its budget, and a team once it has spent more. So a team with 0 gets one call. */
static void add_budget(const struct owner *owner)
{
	const rf_yaml *amount = field_of(owner, "max_budget");
	bool is_zero = rf_litellm_scaled(owner->litellm, amount, RF_LITELLM_MONEY_DECIMALS) == 0;
	bool refuses_all = is_zero && (!owner->is_team || !field_of(owner, "budget_duration"));
	struct rf_rule window = rf_rule_of(&rf_fixed_window);

	if (!refuses_all && !rf_litellm_budget(owner->litellm, amount, field_of(owner, "budget_duration"), owner->words,
					       false, &window))
		return;
	if (is_zero) {
		window.rate.count = 1;
		window.decimals = RF_LITELLM_MONEY_DECIMALS;
	}
	rf_limit *limit = add_limit(owner, amount, "budget", NULL);
	rf_litellm_limit_budget(limit, &window);
	limit->cost_name = g_strdup(RF_RESPONSE_COST);
	if (refuses_all)
		rf_litellm_limit_zero(limit);
	else if (is_zero)
		limit->comment = g_strdup("A team's budget of 0 admits calls until one is billed.");
}

/* The budget comes first, as LiteLLM checks it when it authenticates. */
static void add_limits(struct rf_litellm *litellm, const rf_yaml *fields, const char *words, bool is_team,
		       GPtrArray *limits)
{
	const struct owner owner = { litellm, fields, words, is_team, limits };
	const rf_yaml *parallel = field_of(&owner, "max_parallel_requests");
	int64_t slots = rf_litellm_count(litellm, parallel);

	add_budget(&owner);
	add_minute(&owner, field_of(&owner, "rpm_limit"), false, NULL);
	add_minute(&owner, field_of(&owner, "tpm_limit"), true, NULL);
	if (parallel && slots != RF_ABSENT && is_team) {
		rf_config_remark(litellm->config, rf_yaml_place(parallel),
				 "%s: LiteLLM does not enforce a team's max_parallel_requests", words);
	} else if (parallel && slots != RF_ABSENT) {
		rf_limit *limit = add_limit(&owner, parallel, "parallel", NULL);
		limit->rule.max = slots;
		limit->retry_after_us = RF_MINUTE_US;
		if (slots == 0)
			rf_litellm_limit_zero(limit);
		else
			rf_config_note(litellm->config, rf_yaml_place(parallel), "%s: " RF_LITELLM_PARALLEL_LOCKOUT,
				       words);
	}
	add_model_minutes(&owner, "model_rpm_limit", false);
	add_model_minutes(&owner, "model_tpm_limit", true);
	note_unread(&owner);
}

/* New keys and teams are made with these, so they stand for those that the files do not list. */
static rf_tier *add_default_tier(struct rf_litellm *litellm)
{
	static const char *const keys[] = { "default_key_generate_params", "default_team_params" };
	rf_tier *tier = rf_policy_add_tier(litellm->policy, RF_DEFAULT_TIER);

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		add_limits(litellm, rf_litellm_expect(litellm, rf_yaml_get(litellm->settings, keys[i]), RF_YAML_MAP),
			   keys[i], i == 1, tier->limits);
	return tier;
}

static bool is_name_of_another(const struct accounts *accounts, const struct account *team)
{
	for (size_t i = 0; i < accounts->teams->len; i++) {
		const struct account *other = accounts->teams->pdata[i];
		if (other != team && RF_ONE_OF(team->name, other->name, other->team_id))
			return true;
	}
	return false;
}

/* Its tier takes each key that a log puts in the team, by the team's id or by its alias. */
static void add_team(const struct accounts *accounts, struct account *team, bool needs_tier)
{
	struct rf_litellm *litellm = accounts->litellm;
	g_autoptr(GPtrArray) limits = rf_limits_new();
	const char *name = team->name;
	bool has_alias = !g_str_equal(team->name, team->team_id) && !is_name_of_another(accounts, team);

	add_limits(litellm, team->fields, rf_config_printf(litellm->config, "team %s", name), true, limits);
	if (limits->len == 0 && !needs_tier && !has_alias)
		return;
	for (int number = 2; rf_policy_tier(litellm->policy, rf_policy_tier_spelling(litellm->policy, name)); number++)
		name = rf_config_printf(litellm->config, "%s-%d", team->name, number);
	team->tier = rf_policy_add_tier(litellm->policy, name);
	team->tier->org = g_strdupv((char *[]){ (char *)team->team_id, has_alias ? (char *)team->name : NULL, NULL });
	team->tier->comment = g_strdup(rf_place_words(litellm->config, rf_yaml_place(team->fields)));
	g_ptr_array_extend_and_steal(team->tier->limits, g_steal_pointer(&limits));
}

static void place_in_team(struct rf_litellm *litellm, const char *caller, struct account *team)
{
	rf_assignment *assignment = rf_policy_assign(litellm->policy, caller, team->tier->name);

	g_free(assignment->org);
	assignment->org = g_strdup(team->team_id);
	team->has_keys = true;
}

static void add_caller(struct accounts *accounts, const struct account *key, bool has_defaults)
{
	struct rf_litellm *litellm = accounts->litellm;
	struct account *team = key->team_id ? g_hash_table_lookup(accounts->team_by_id, key->team_id) : NULL;
	g_autoptr(GPtrArray) limits = rf_limits_new();

	if (team && team->tier)
		place_in_team(litellm, key->name, team);
	else if (has_defaults)
		rf_policy_assign(litellm->policy, key->name, rf_policy_add_tier(litellm->policy, LISTED_TIER)->name);
	if (!key->fields)
		return;
	if (!team && key->team_id)
		rf_import_leave_out(litellm->import, (struct rf_place){ key->fields->file },
				    "the limits of the team %s are not in these files (add the answer of /team/list)",
				    key->team_id);
	add_limits(litellm, key->fields, rf_config_printf(litellm->config, "key %s", key->name), false, limits);
	if (limits->len == 0)
		return;
	rf_tier *override = rf_policy_add_override(litellm->policy, key->name);
	override->comment = g_strdup(rf_place_words(litellm->config, rf_yaml_place(key->fields)));
	g_ptr_array_extend_and_steal(override->limits, g_steal_pointer(&limits));
}

static void check_pages(struct rf_litellm *litellm, const rf_yaml *total, guint found, const char *noun)
{
	int64_t count = rf_litellm_count(litellm, total);

	if (total && count > found)
		rf_import_leave_out(litellm->import, rf_yaml_place(total),
				    "the files have %u of LiteLLM's %s (add the other pages)", found,
				    rf_counted(count, noun).text);
}

void rf_litellm_add_accounts(struct rf_litellm *litellm, const GPtrArray *documents)
{
	rf_config *config = litellm->config;
	struct accounts accounts = { litellm, rf_config_list(config), rf_config_list(config), rf_config_table(config),
				     rf_config_table(config) };
	const GPtrArray *defaults = add_default_tier(litellm)->limits;
	bool has_defaults = defaults->len > 0;
	bool has_team_defaults = has_defaults && rf_limit_is_per(defaults->pdata[defaults->len - 1], "org");

	for (size_t i = 0; i < documents->len; i++)
		read_answer(&accounts, documents->pdata[i]);
	for (size_t i = 0; i < accounts.teams->len; i++)
		add_team(&accounts, accounts.teams->pdata[i], has_team_defaults);
	for (size_t i = 0; i < accounts.keys->len; i++)
		add_caller(&accounts, accounts.keys->pdata[i], has_defaults);
	/* A team with no keys is listed as a caller itself, for a log whose callers are teams. */
	for (size_t i = 0; i < accounts.teams->len; i++) {
		struct account *team = accounts.teams->pdata[i];
		if (team->tier && !team->has_keys && !rf_policy_assignment(litellm->policy, team->team_id))
			place_in_team(litellm, team->team_id, team);
	}
	const rf_yaml *first = accounts.teams->len ? ((const struct account *)accounts.teams->pdata[0])->fields : NULL;
	if (first && accounts.keys->len == 0 && !rf_yaml_get(first, "keys") && g_strcmp0(first->key, "body") != 0)
		rf_config_note(config, (struct rf_place){ first->file },
			       "no key is in these files, so keys have only the limits of the team that a log gives "
			       "them (add the answer of /key/list)");
	check_pages(litellm, accounts.total_keys, accounts.keys->len, "key");
	check_pages(litellm, accounts.total_teams, accounts.teams->len, "team");
	if (documents->len == 0)
		rf_config_note(
			config, (struct rf_place){ litellm->import->request->paths[0] },
			"the limits of keys and teams are in LiteLLM's database, so the policy lacks them (add the "
			"answers of /team/list and /key/list?return_full_object=true)");
}
