/* Compares two policies as the YAML that they would be saved as, so that no key can be overlooked. */
#include "tune/check/policy_diff.h"

#include "secret/secret.h"

/* A place in the policy's YAML. `holds_callers` is set where the names below it are those of callers. */
struct place {
	const char *path, *key;
	bool holds_callers;
	const char *name, *parent_name; /* its key and its parent's, marked if they are callers */
};

static bool names_callers(const char *key)
{
	static const char *const keys[] = { "callers", "overrides", "exempt", "excused", "only", NULL };
	return key && g_strv_contains(keys, key);
}

static void append_name(GString *out, const char *name, bool is_caller)
{
	g_string_append_printf(out, is_caller ? RF_CALLER_FORMAT : "%s", name);
}

static void append_flow(GString *out, const rf_yaml *node, bool holds_callers);

/* Writes a map's entries as a SPEC has them: token-bucket rate=60/min burst=20. */
static void append_entries(GString *out, const rf_yaml *map, bool holds_callers)
{
	for (size_t i = 0; i < rf_yaml_length(map); i++) {
		const rf_yaml *entry = rf_yaml_at(map, i);
		g_string_append(out, i ? " " : "");
		if (!g_str_equal(entry->key, "algorithm")) {
			append_name(out, entry->key, holds_callers);
			g_string_append_c(out, '=');
		}
		append_flow(out, entry, !holds_callers && names_callers(entry->key));
	}
}

static void append_flow(GString *out, const rf_yaml *node, bool holds_callers)
{
	if (node->kind == RF_YAML_SCALAR) {
		append_name(out, node->text, holds_callers);
	} else if (node->kind == RF_YAML_MAP) {
		g_string_append_c(out, '{');
		append_entries(out, node, holds_callers);
		g_string_append_c(out, '}');
	} else {
		g_string_append_c(out, '[');
		for (size_t i = 0; i < rf_yaml_length(node); i++) {
			g_string_append(out, i ? ", " : "");
			append_flow(out, rf_yaml_at(node, i), holds_callers);
		}
		g_string_append_c(out, ']');
	}
}

/* The node's text; NULL if there is no node. */
static char *one_line(const rf_yaml *node, bool holds_callers)
{
	if (!node)
		return NULL;
	GString *text = g_string_new(NULL);
	if (node->kind == RF_YAML_MAP && rf_yaml_length(node))
		append_entries(text, node, holds_callers);
	else
		append_flow(text, node, holds_callers);
	return g_string_free(text, false);
}

static void add_if_changed(GArray *changes, enum rf_policy_change_kind kind, const char *path, const char *before,
			   const char *after)
{
	if (g_strcmp0(before, after) == 0)
		return;
	struct rf_policy_change change = { kind, g_strdup(path), g_strdup(before), g_strdup(after) };
	g_array_append_val(changes, change);
}

static void compare_whole(GArray *changes, struct place place, const rf_yaml *before, const rf_yaml *after)
{
	g_autofree char *old = one_line(before, place.holds_callers), *new = one_line(after, place.holds_callers);
	add_if_changed(changes, RF_CHANGED_VALUE, place.path, old, new);
}

static GArray *changes_new(void);
static void compare_maps(GArray *changes, struct place place, const rf_yaml *before, const rf_yaml *after);

/* `number` counts from 1, and is 0 for the only limit of its list. */
static void compare_limit(GArray *changes, struct place place, size_t number, const rf_yaml *before,
			  const rf_yaml *after)
{
	guint count = changes->len;
	compare_whole(changes, place, before, after);
	if (changes->len == count)
		return;
	struct rf_policy_change *change = &g_array_index(changes, struct rf_policy_change, count);
	const char *name = rf_yaml_get_text(after ? after : before, "name");
	change->owner = g_strdup(place.parent_name);
	change->limit = name || !number ? g_strdup(name) : g_strdup_printf("%zu", number);
	if (before && after)
		compare_maps(change->settings = changes_new(), (struct place){ "", "" }, before, after);
}

/* How much two limits have in common, and so how likely it is that one is an edit of the other. */
enum similarity { SAME_NOTHING, SAME_ALGORITHM, SAME_NAME, SAME_ALL };

static enum similarity similarity_of(const rf_yaml *a, const rf_yaml *b)
{
	g_autofree char *a_text = one_line(a, false), *b_text = one_line(b, false);
	const char *name = rf_yaml_get_text(a, "name");
	if (g_str_equal(a_text, b_text))
		return SAME_ALL;
	if (g_strcmp0(name, rf_yaml_get_text(b, "name")) != 0)
		return SAME_NOTHING;
	if (name)
		return SAME_NAME;
	return g_strcmp0(rf_yaml_get_text(a, "algorithm"), rf_yaml_get_text(b, "algorithm")) ? SAME_NOTHING
											     : SAME_ALGORITHM;
}

/* Limits have no keys, so each new limit is paired with the most similar old one that is still free. */
static void compare_limits(GArray *changes, struct place place, const rf_yaml *before, const rf_yaml *after)
{
	size_t old_count = rf_yaml_length(before), new_count = rf_yaml_length(after);
	g_autofree const rf_yaml **earlier = g_new0(const rf_yaml *, new_count + 1);
	g_autofree bool *paired = g_new0(bool, old_count + 1);
	for (enum similarity wanted = SAME_ALL; wanted > SAME_NOTHING; wanted--)
		for (size_t i = 0; i < new_count; i++)
			for (size_t j = 0; j < old_count && !earlier[i]; j++)
				if (!paired[j] &&
				    similarity_of(rf_yaml_at(before, j), rf_yaml_at(after, i)) == wanted) {
					earlier[i] = rf_yaml_at(before, j);
					paired[j] = true;
				}
	if (old_count == 1 && new_count == 1) {
		earlier[0] = rf_yaml_at(before, 0);
		paired[0] = true;
	}
	for (size_t i = 0; i < new_count; i++)
		compare_limit(changes, place, new_count > 1 ? i + 1 : 0, earlier[i], rf_yaml_at(after, i));
	for (size_t j = 0; j < old_count; j++)
		if (!paired[j])
			compare_limit(changes, place, 0, rf_yaml_at(before, j), NULL);
}

/* A policy can list a million callers, so entries are not searched for one by one. */
static GHashTable *index_of(const rf_yaml *map)
{
	GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);
	for (size_t i = 0; i < rf_yaml_length(map); i++)
		g_hash_table_insert(index, rf_yaml_at(map, i)->key, (void *)rf_yaml_at(map, i));
	return index;
}

static char *shared_keys(const rf_yaml *map, GHashTable *other)
{
	GString *keys = g_string_new(NULL);
	for (size_t i = 0; i < rf_yaml_length(map); i++)
		if (g_hash_table_contains(other, rf_yaml_at(map, i)->key))
			g_string_append_printf(keys, "%s%s", keys->len ? ", " : "", rf_yaml_at(map, i)->key);
	return g_string_free(keys, false);
}

static void compare(GArray *changes, struct place place, const rf_yaml *before, const rf_yaml *after);

static void compare_entry(GArray *changes, struct place parent, const char *key, const rf_yaml *before,
			  const rf_yaml *after)
{
	g_autoptr(GString) path = g_string_new(parent.path);
	g_string_append(path, path->len ? "." : "");
	size_t name_at = path->len;
	append_name(path, key, parent.holds_callers);
	struct place place = { path->str, key, !parent.holds_callers && names_callers(key), path->str + name_at,
			       parent.name };
	compare(changes, place, before, after);
}

static void compare_maps(GArray *changes, struct place place, const rf_yaml *before, const rf_yaml *after)
{
	g_autoptr(GHashTable) old = index_of(before);
	g_autoptr(GHashTable) new = index_of(after);
	for (size_t i = 0; i < rf_yaml_length(after); i++) {
		const rf_yaml *entry = rf_yaml_at(after, i);
		compare_entry(changes, place, entry->key, g_hash_table_lookup(old, entry->key), entry);
	}
	for (size_t i = 0; i < rf_yaml_length(before); i++) {
		const rf_yaml *entry = rf_yaml_at(before, i);
		if (!g_hash_table_contains(new, entry->key))
			compare_entry(changes, place, entry->key, entry, NULL);
	}
	/* The first route that matches wins, so their order is part of the policy. */
	if (g_str_equal(place.path, "routes")) {
		g_autofree char *old_order = shared_keys(before, new), *new_order = shared_keys(after, old);
		add_if_changed(changes, RF_CHANGED_ORDER, place.path, old_order, new_order);
	}
}

static bool is_absent_or(const rf_yaml *node, enum rf_yaml_kind kind)
{
	return !node || node->kind == kind;
}

static void compare(GArray *changes, struct place place, const rf_yaml *before, const rf_yaml *after)
{
	bool has_entries = rf_yaml_length(before) || rf_yaml_length(after) || (before && after);
	if (has_entries && is_absent_or(before, RF_YAML_MAP) && is_absent_or(after, RF_YAML_MAP))
		compare_maps(changes, place, before, after);
	else if (has_entries && g_str_equal(place.key, "limits") && is_absent_or(before, RF_YAML_LIST) &&
		 is_absent_or(after, RF_YAML_LIST))
		compare_limits(changes, place, before, after);
	else
		compare_whole(changes, place, before, after);
}

/* The policy's YAML without `fitted_to`, which changes nothing in a replay. */
static rf_yaml *tree_of(const rf_policy *policy)
{
	g_autoptr(rf_policy) replayed = rf_policy_copy(policy);
	rf_fitted_fields_clear(&replayed->fitted_to);
	return rf_policy_file_yaml(replayed);
}

static void clear_change(void *data)
{
	struct rf_policy_change *change = data;
	g_free(change->path);
	g_free(change->before);
	g_free(change->after);
	g_free(change->owner);
	g_free(change->limit);
	g_clear_pointer(&change->settings, g_array_unref);
}

static GArray *changes_new(void)
{
	GArray *changes = g_array_new(false, false, sizeof(struct rf_policy_change));
	g_array_set_clear_func(changes, clear_change);
	return changes;
}

GArray *rf_policy_diff(const rf_policy *before, const rf_policy *after)
{
	g_autoptr(rf_yaml) old = tree_of(before);
	g_autoptr(rf_yaml) new = tree_of(after);
	GArray *changes = changes_new();
	compare_maps(changes, (struct place){ "", "" }, old, new);
	return changes;
}

/* The index of the limit with the same name or, without one, the same numbers; else -1. */
static int find_same_limit(const rf_limit *limit, const GPtrArray *limits)
{
	g_autofree char *label = rf_limit_label(limit);
	for (guint i = 0; i < limits->len; i++) {
		g_autofree char *other = rf_limit_label(limits->pdata[i]);
		if (g_str_equal(label, other))
			return (int)i;
	}
	return -1;
}

const rf_limit *rf_limit_replaced(const rf_limit *limit, const GPtrArray *before, const GPtrArray *after)
{
	int same = find_same_limit(limit, before);
	if (same >= 0)
		return before->pdata[same];
	const rf_limit *best = NULL;
	int most_shared = -1;
	for (guint i = 0; i < before->len; i++) {
		const rf_limit *old = before->pdata[i];
		int shared = 2 * rf_limits_share_routes(old, limit) +
			     (old->rule.rate.period_us == limit->rule.rate.period_us);
		if (shared > most_shared && g_strcmp0(old->cost_name, limit->cost_name) == 0 &&
		    rf_limits_share_key(old, limit) && rf_limits_overlap(old, limit) &&
		    rf_rule_caps_concurrency(&old->rule) == rf_rule_caps_concurrency(&limit->rule) &&
		    find_same_limit(old, after) < 0) {
			best = old;
			most_shared = shared;
		}
	}
	return best;
}

bool rf_policy_diff_touches(const GArray *changes, const char *section)
{
	for (guint i = 0; i < changes->len; i++)
		if (g_str_has_prefix(g_array_index(changes, struct rf_policy_change, i).path, section))
			return true;
	return false;
}
