/* Changes one key in a policy's clients, wherever they are written and however they are spelled. */
#include "policy/sections/client_models.h"
#include "tune/calling/settings.h"

void rf_set_key(rf_yaml *map, const char *key, const char *value)
{
	guint place = 0;
	while (place < map->children->len && !g_str_equal(rf_yaml_at(map, place)->key, key))
		place++;
	if (place < map->children->len)
		g_ptr_array_remove_index(map->children, place);
	if (!value)
		return;
	rf_yaml_add_plain(map, key, value);
	g_ptr_array_insert(map->children, (int)place, g_ptr_array_steal_index(map->children, map->children->len - 1));
}

static const struct rf_client_model *model_of(const rf_yaml *client)
{
	for (size_t index = 0; index < RF_CLIENT_MODEL_COUNT; index++)
		if (g_strcmp0(rf_client_models[index].name, rf_yaml_get_text(client, "model")) == 0)
			return &rf_client_models[index];
	return rf_client_models;
}

/* A client's present value, spelled as a new one would be. Free it with g_free(). */
static char *present_value(const rf_yaml *client, enum rf_setting_kind kind)
{
	const rf_yaml *node = rf_yaml_get(client, rf_setting_names[kind]);
	struct rf_client model = model_of(client)->client;
	switch (kind) {
	case RF_SETTING_ATTEMPTS:
		rf_yaml_count(node, 1, RF_MOST_ATTEMPTS, &model.attempts, NULL);
		return g_strdup_printf("%" G_GINT64_FORMAT, model.attempts);
	case RF_SETTING_CAP:
		rf_yaml_duration(node, &model.cap_us, NULL);
		return g_strdup(rf_duration_spec(model.cap_us).text);
	case RF_SETTING_PACE:
		rf_yaml_flag(node, &model.paces, NULL);
		return g_strdup(model.paces ? "true" : "false");
	case RF_SETTING_WORKERS:
		return node || !model.workers ? g_strdup(node ? node->text : NULL)
					      : g_strdup_printf("%" G_GINT64_FORMAT, model.workers);
	case RF_SETTING_DEADLINE:
		return node && rf_yaml_duration(node, &model.deadline_us, NULL)
			       ? g_strdup(rf_duration_spec(model.deadline_us).text)
			       : NULL;
	default:
		return g_strdup(node ? node->text : NULL);
	}
}

static bool change_client(rf_yaml *client, struct rf_setting_change *change, bool is_first)
{
	const char *key = rf_setting_names[change->kind];
	bool is_pinned = false, is_taken = g_strv_contains(model_of(client)->keys, key);
	rf_yaml_flag(rf_yaml_get(client, "pinned"), &is_pinned, NULL);
	g_autofree char *from = present_value(client, change->kind);
	if (is_pinned || g_strcmp0(from, change->to) == 0 || (change->kind == RF_SETTING_CAP && !is_taken) ||
	    (!change->to && !rf_yaml_get(client, key)))
		return false;
	if (change->kind == RF_SETTING_ATTEMPTS && !is_taken) {
		rf_set_key(client, "model", "backoff");
		rf_set_key(client, "jitter", "full");
		change->adds_backoff = true;
	}
	rf_set_key(client, key, change->to);
	if (change->kind == RF_SETTING_RATE && !change->to)
		rf_set_key(client, "burst", NULL);
	if (change->kind == RF_SETTING_PACE && g_str_equal(change->to, "false"))
		rf_set_key(client, "reserve", NULL);
	if (is_first)
		change->from = g_steal_pointer(&from);
	return true;
}

/*
 * `*node` is a client, a SPEC, a rule with a mix, or a list of any of them. Adds the clients that change to `changed`.
 */
static void change_node(rf_yaml **node, struct rf_setting_change *change, int *changed)
{
	if (!*node || (*node)->kind == RF_YAML_NULL)
		return;
	if ((*node)->kind == RF_YAML_SCALAR) {
		g_autoptr(rf_yaml) map = rf_yaml_from_spec((*node)->text, "model", NULL);
		if (!change_client(map, change, !*changed))
			return;
		++*changed;
		map->key = g_steal_pointer(&(*node)->key);
		map->flow = true;
		rf_yaml_free(*node);
		*node = g_steal_pointer(&map);
		return;
	}
	rf_yaml *list = (*node)->kind == RF_YAML_LIST ? *node : (rf_yaml *)rf_yaml_get(*node, "mix");
	if (!list)
		*changed += change_client(*node, change, !*changed);
	for (size_t index = 0; list && index < rf_yaml_length(list); index++)
		change_node((rf_yaml **)&list->children->pdata[index], change, changed);
}

bool rf_change_clients(rf_policy *policy, struct rf_setting_change *change)
{
	if (!policy->written.clients || policy->written.clients->kind == RF_YAML_NULL) {
		rf_yaml_free(policy->written.clients);
		policy->written.clients = rf_yaml_new(RF_YAML_MAP);
		policy->written.clients->flow = true;
	}
	int changed = 0;
	const GPtrArray *owners[] = { policy->tiers, policy->overrides };
	for (size_t kind = 0; kind < G_N_ELEMENTS(owners); kind++)
		for (guint index = 0; index < owners[kind]->len; index++)
			change_node(&((rf_tier *)owners[kind]->pdata[index])->clients, change, &changed);
	change_node(&policy->written.clients, change, &changed);
	return changed > 0;
}
