/* Writes the limits of keys and teams as requests for LiteLLM's management API, one line of JSON for each. */
#include "gateway/export/real_names.h"
#include "gateway/litellm/exporter.h"

#define KEY_HASH_DIGITS 64

struct team {
	const char *id;
	const struct rf_caller_group *group; /* that of its first key */
	rf_yaml *keys;
};

struct writer {
	struct rf_export *export;
	GHashTable *group_of, *written, *team_by_id;
	GPtrArray *teams;
	rf_yaml *key_requests;
	bool has_defaults;
	int64_t teamless_keys, hidden_keys;
};

/* The escapes are those that JSON and YAML share. */
static void append_json_text(GString *out, const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	g_string_append_c(out, '"');
	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		if (character == '"' || character == '\\' ||
		    (character != ' ' && character <= 0xffff && !g_unichar_isgraph(character)) ||
		    (character != ' ' && g_unichar_isspace(character)))
			g_string_append_printf(out, "\\u%04x", character);
		else
			g_string_append_unichar(out, character);
	}
	g_string_append_c(out, '"');
}

static void append_json(GString *out, const rf_yaml *node)
{
	if (node->text && node->quoted)
		append_json_text(out, node->text);
	else if (node->text)
		g_string_append(out, node->text);
	if (node->text)
		return;
	g_string_append_c(out, node->kind == RF_YAML_MAP ? '{' : '[');
	for (size_t i = 0; i < rf_yaml_length(node); i++) {
		g_string_append(out, i ? ", " : "");
		if (node->kind == RF_YAML_MAP) {
			append_json_text(out, rf_yaml_at(node, i)->key);
			g_string_append(out, ": ");
		}
		append_json(out, rf_yaml_at(node, i));
	}
	g_string_append_c(out, node->kind == RF_YAML_MAP ? '}' : ']');
}

static void add_text(rf_yaml *parent, const char *key, const char *text)
{
	rf_yaml_add_text(parent, key, text)->quoted = true;
}

static void add_model_limit(const struct rf_export *export, rf_yaml *body, const rf_limit *limit, bool is_team)
{
	const rf_route *route = export->policy->routes->pdata[rf_policy_route_index(export->policy, limit->routes[0])];
	const char *key = limit->cost_logged ? "model_tpm_limit" : "model_rpm_limit";
	rf_yaml *models = (rf_yaml *)rf_yaml_get(body, key);

	rf_yaml_add_count(models ? models : rf_yaml_add(body, key, rf_yaml_new(RF_YAML_MAP)),
			  rf_litellm_models_of(route)[0],
			  rf_litellm_count_in_minute(limit) *
				  (is_team && !limit->cost_logged ? RF_LITELLM_TEAM_MODEL_COUNTS : 1));
}

/* Adds the group's limits of a team, or else those of a key, and returns whether there were any. */
static bool add_limits(struct rf_export *export, const struct rf_caller_group *group, bool of_team, bool is_default,
		       rf_yaml *body)
{
	size_t before = rf_yaml_length(body);

	for (size_t i = 0; i < group->limits->len; i++) {
		const struct rf_exported_limit *exported = group->limits->pdata[i];
		const rf_limit *limit = exported->limit;
		const struct rf_rule *rule = &limit->rule;

		if (of_team != (rf_limit_is_per(limit, "org") || rf_litellm_callers_are_teams(export)))
			continue;
		if (limit->routes && is_default) {
			rf_export_note(export, exported, "a new key or team does not get it, as it is on one model");
		} else if (limit->routes) {
			add_model_limit(export, body, limit, of_team);
			if (of_team && !limit->cost_logged)
				rf_export_note(
					export, exported,
					"it is written doubled: LiteLLM 1.82 counts each request twice against it");
		} else if (rf_rule_caps_concurrency(rule)) {
			rf_yaml_add_count(body, "max_parallel_requests", rule->max);
			rf_export_note(export, exported, RF_LITELLM_PARALLEL_LOCKOUT);
		} else if (limit->status == RF_LITELLM_OVER_BUDGET) {
			rf_yaml_add_plain(body, "max_budget", rf_decimal_spec(rule->rate.count, rule->decimals).text);
			add_text(body, "budget_duration", rf_litellm_budget_duration(export->config, rule));
		} else {
			rf_yaml_add_count(body, limit->cost_logged ? "tpm_limit" : "rpm_limit",
					  rf_litellm_count_in_minute(limit));
		}
	}
	return rf_yaml_length(body) > before;
}

/* A text that is equal for groups that give a team the same limits; NULL if it gives none. */
static const char *team_limits_of(struct rf_export *export, const struct rf_caller_group *group)
{
	g_autoptr(rf_yaml) body = rf_yaml_new(RF_YAML_MAP);
	g_autoptr(GString) text = g_string_new(NULL);

	if (!add_limits(export, group, true, false, body))
		return NULL;
	append_json(text, body);
	return rf_config_printf(export->config, "%s", text->str);
}

static void join_team(struct writer *writer, const char *id, const struct rf_caller_group *group, const char *key)
{
	struct rf_export *export = writer->export;
	struct team *team = g_hash_table_lookup(writer->team_by_id, id);

	if (!team) {
		team = rf_config_new0(export->config, struct team);
		*team = (struct team){ id, group,
				       rf_config_keep(export->config, rf_yaml_new(RF_YAML_LIST),
						      (GDestroyNotify)rf_yaml_free) };
		g_hash_table_insert(writer->team_by_id, (void *)id, team);
		g_ptr_array_add(writer->teams, team);
	}
	if (team->group != group && !team_limits_of(export, team->group))
		team->group = group;
	if (team->group != group && g_strcmp0(team_limits_of(export, team->group), team_limits_of(export, group)) != 0)
		rf_export_note(
			export, NULL,
			"the keys of the team %s differ in their limits per org, and all get those of the tier %s", id,
			team->group->tier);
	if (key)
		add_text(team->keys, NULL, key);
}

static rf_yaml *new_request(const char *path)
{
	rf_yaml *request = rf_yaml_new(RF_YAML_MAP);

	add_text(request, "path", path);
	rf_yaml_add(request, "body", rf_yaml_new(RF_YAML_MAP));
	return request;
}

static void add_caller(struct writer *writer, const char *caller, const char *logged_org)
{
	struct rf_export *export = writer->export;
	const rf_assignment *assignment = rf_policy_assignment(export->policy, caller);
	const struct rf_caller_group *group = g_hash_table_lookup(writer->group_of, caller);
	const char *org_name = assignment && assignment->org ? assignment->org : logged_org;
	const rf_tier *org_tier = rf_policy_org_tier(export->policy, org_name);
	const char *org = org_tier ? org_tier->org[0] : org_name;

	if (!g_hash_table_add(writer->written, (void *)caller))
		return;
	if (rf_is_hidden_name(caller)) {
		writer->hidden_keys++;
		return;
	}
	group = group ? group : export->groups->pdata[0];
	if (rf_litellm_callers_are_teams(export)) {
		join_team(writer, caller, group, NULL);
		return;
	}
	g_autofree char *name = rf_litellm_key_hash(caller);
	g_autoptr(rf_yaml) request = new_request("/key/update");
	rf_yaml *body = (rf_yaml *)rf_yaml_get(request, "body");
	bool is_hash = strlen(name) == KEY_HASH_DIGITS && !name[strspn(name, G_CSET_DIGITS "abcdef")];

	add_text(body, is_hash ? "key" : "key_alias", name);
	if (add_limits(export, group, false, false, body) || (writer->has_defaults && !org))
		rf_yaml_add(writer->key_requests, NULL, g_steal_pointer(&request));
	if (org)
		join_team(writer, org, group, name);
	else
		writer->teamless_keys += team_limits_of(export, group) != NULL;
}

static bool add_logged_callers(struct writer *writer, GError **error)
{
	struct rf_export *export = writer->export;
	rf_caller_facts *facts = export->request->facts;
	const rf_input *input = rf_caller_facts_input(facts);
	const struct rf_logged_caller *logged = rf_caller_facts_callers(facts, error);
	const rf_real_names *names =
		logged ? rf_real_names_new(export->config, export->policy, export->request->callers_file, input, error)
		       : NULL;
	const uint32_t *order = rf_trace_busiest_first(input->trace);

	for (uint32_t i = 0; names && i < rf_trace_summary(input->trace)->caller_count; i++) {
		uint32_t org = logged[order[i]].org;
		add_caller(writer, rf_real_name(names, rf_trace_caller(input->trace, order[i])),
			   org ? rf_names_text(rf_trace_names(input->trace, RF_FIELD_ORG), org) : NULL);
	}
	return names != NULL;
}

static bool add_callers(struct writer *writer, GError **error)
{
	struct rf_export *export = writer->export;

	for (size_t g = 0; g < export->groups->len; g++) {
		struct rf_caller_group *group = export->groups->pdata[g];
		for (size_t i = 0; i < group->callers->len; i++)
			g_hash_table_insert(writer->group_of, group->callers->pdata[i], group);
	}
	if (export->request->facts && !add_logged_callers(writer, error))
		return false;
	for (size_t i = 0; i < export->policy->callers->len; i++)
		add_caller(writer, ((const rf_assignment *)export->policy->callers->pdata[i])->caller, NULL);
	for (size_t g = 0; g < export->groups->len; g++) {
		const GPtrArray *callers = ((const struct rf_caller_group *)export->groups->pdata[g])->callers;
		for (size_t i = 0; i < callers->len; i++)
			add_caller(writer, callers->pdata[i], NULL);
	}
	for (size_t i = 0; i < export->policy->tiers->len; i++) {
		const rf_tier *tier = export->policy->tiers->pdata[i];
		if (tier->org && !g_hash_table_contains(writer->team_by_id, tier->org[0]))
			join_team(writer, tier->org[0], rf_export_tier_group(export, tier->name), NULL);
	}
	return true;
}

static void append_request(GString *out, const rf_yaml *request)
{
	g_string_append(out, "  - ");
	append_json(out, request);
	g_string_append_c(out, '\n');
}

/* `name` and `keys` are no part of the request. They let an import give the same tiers and callers. */
static void append_team(const struct writer *writer, const struct team *team, GString *out)
{
	g_autoptr(rf_yaml) request = new_request("/team/update");
	rf_yaml *body = (rf_yaml *)rf_yaml_get(request, "body");

	add_text(body, "team_id", team->id);
	if (!add_limits(writer->export, team->group, true, false, body) && !writer->has_defaults)
		return;
	if (!rf_litellm_callers_are_teams(writer->export) && team->group != writer->export->groups->pdata[0])
		add_text(request, "name", team->group->tier);
	if (rf_yaml_length(team->keys))
		rf_yaml_add(request, "keys", rf_yaml_copy(team->keys));
	append_request(out, request);
}

static bool add_defaults(struct rf_export *export, rf_yaml *settings, bool of_team)
{
	g_autoptr(rf_yaml) body = rf_yaml_new(RF_YAML_MAP);

	body->flow = true;
	return add_limits(export, export->groups->pdata[0], of_team, true, body) &&
	       rf_yaml_add(settings, of_team ? "default_team_params" : "default_key_generate_params",
			   g_steal_pointer(&body));
}

static void note_unlimited(const struct writer *writer)
{
	struct rf_export *export = writer->export;

	if (writer->has_defaults && !export->request->facts)
		rf_export_note(
			export, NULL,
			"a key or team that exists gets the default tier's limits only if the policy lists it (name "
			"logs, to list theirs)");
	if (writer->hidden_keys)
		rf_export_note(export, NULL,
			       "the logs have only a fingerprint of %s, which the requests lack (give --callers)",
			       rf_counted(writer->hidden_keys, "caller").text);
	if (writer->teamless_keys)
		rf_export_note(export, NULL,
			       "limits per org do not reach %s with no org (give it under `callers`, or name logs that "
			       "have it)",
			       rf_counted(writer->teamless_keys, "key").text);
}

bool rf_litellm_write_accounts(struct rf_export *export, rf_yaml *settings, GString *out, GError **error)
{
	rf_config *config = export->config;
	g_autoptr(rf_yaml) key_requests = rf_yaml_new(RF_YAML_LIST);
	struct writer writer = { export,
				 rf_config_table(config),
				 rf_config_table(config),
				 rf_config_table(config),
				 rf_config_list(config),
				 key_requests };

	writer.has_defaults = add_defaults(export, settings, false);
	writer.has_defaults |= add_defaults(export, settings, true);
	if (!add_callers(&writer, error))
		return false;
	for (size_t i = 0; i < writer.teams->len; i++)
		append_team(&writer, writer.teams->pdata[i], out);
	for (size_t i = 0; i < rf_yaml_length(key_requests); i++)
		append_request(out, rf_yaml_at(key_requests, i));
	note_unlimited(&writer);
	return true;
}
