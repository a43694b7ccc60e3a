/* What changed between two policies. It compares them as they would be written, so no key can be overlooked. */
#include "tune/check/internal.h"

#define SHOWN_CHANGES 30

struct change {
	const char *path, *before, *after;
};

struct diff {
	GArray *changes;
	rf_node *owner;
};

/* A place in the policy. Under some keys, the names are callers', which may be secret. */
struct place {
	const char *path, *key;
	bool holds_callers;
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

/* As a SPEC has them: token-bucket rate=60/min burst=20. */
static void append_members(GString *out, const rf_yaml *map, bool holds_callers)
{
	for (size_t i = 0; i < rf_yaml_length(map); i++) {
		const rf_yaml *member = rf_yaml_at(map, i);
		g_string_append(out, i ? " " : "");
		if (!g_str_equal(member->key, "algorithm")) {
			append_name(out, member->key, holds_callers);
			g_string_append_c(out, '=');
		}
		append_flow(out, member, !holds_callers && names_callers(member->key));
	}
}

static void append_flow(GString *out, const rf_yaml *node, bool holds_callers)
{
	if (node->kind == RF_YAML_SCALAR) {
		append_name(out, node->text, holds_callers);
	} else if (node->kind == RF_YAML_MAP) {
		g_string_append_c(out, '{');
		append_members(out, node, holds_callers);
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

/* On one line; NULL if there is no node. */
static char *node_words(const rf_yaml *node, bool holds_callers)
{
	if (!node)
		return NULL;
	GString *words = g_string_new(NULL);
	if (node->kind == RF_YAML_MAP && rf_yaml_length(node))
		append_members(words, node, holds_callers);
	else
		append_flow(words, node, holds_callers);
	return g_string_free(words, false);
}

static void add_change(struct diff *diff, const char *path, const char *before, const char *after)
{
	if (g_strcmp0(before, after) == 0)
		return;
	struct change change = { rf_keep(diff->owner, g_strdup(path), g_free),
				 rf_keep(diff->owner, g_strdup(before), g_free),
				 rf_keep(diff->owner, g_strdup(after), g_free) };
	g_array_append_val(diff->changes, change);
}

static void compare_whole(struct diff *diff, struct place place, const rf_yaml *before, const rf_yaml *after)
{
	g_autofree char *old = node_words(before, place.holds_callers), *new = node_words(after, place.holds_callers);
	add_change(diff, place.path, old, new);
}

/* How well one limit passes for another's earlier form. */
enum likeness { LIKE_NOTHING, LIKE_ALGORITHM, LIKE_NAME, LIKE_ALL };

static enum likeness likeness_of(const rf_yaml *a, const rf_yaml *b)
{
	g_autofree char *a_words = node_words(a, false), *b_words = node_words(b, false);
	const char *name = rf_yaml_get_text(a, "name");
	if (g_str_equal(a_words, b_words))
		return LIKE_ALL;
	if (g_strcmp0(name, rf_yaml_get_text(b, "name")) != 0)
		return LIKE_NOTHING;
	if (name)
		return LIKE_NAME;
	return g_strcmp0(rf_yaml_get_text(a, "algorithm"), rf_yaml_get_text(b, "algorithm")) ? LIKE_NOTHING
											     : LIKE_ALGORITHM;
}

static void compare_limits(struct diff *diff, struct place place, const rf_yaml *before, const rf_yaml *after)
{
	size_t old_count = rf_yaml_length(before), new_count = rf_yaml_length(after);
	g_autofree const rf_yaml **earlier = g_new0(const rf_yaml *, new_count + 1);
	g_autofree bool *paired = g_new0(bool, old_count + 1);
	for (enum likeness wanted = LIKE_ALL; wanted > LIKE_NOTHING; wanted--)
		for (size_t new = 0; new < new_count; new ++)
			for (size_t old = 0; old < old_count && !earlier[new]; old++)
				if (!paired[old] &&
				    likeness_of(rf_yaml_at(before, old), rf_yaml_at(after, new)) == wanted) {
					earlier[new] = rf_yaml_at(before, old);
					paired[old] = true;
				}
	if (old_count == 1 && new_count == 1) {
		earlier[0] = rf_yaml_at(before, 0);
		paired[0] = true;
	}
	for (size_t new = 0; new < new_count; new ++)
		compare_whole(diff, place, earlier[new], rf_yaml_at(after, new));
	for (size_t old = 0; old < old_count; old++)
		if (!paired[old])
			compare_whole(diff, place, rf_yaml_at(before, old), NULL);
}

/* A policy can list a million callers, so members are not searched for one by one. */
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

static void compare(struct diff *diff, struct place place, const rf_yaml *before, const rf_yaml *after);

static void compare_member(struct diff *diff, struct place parent, const char *key, const rf_yaml *before,
			   const rf_yaml *after)
{
	g_autoptr(GString) path = g_string_new(parent.path);
	g_string_append(path, path->len ? "." : "");
	append_name(path, key, parent.holds_callers);
	compare(diff, (struct place){ path->str, key, !parent.holds_callers && names_callers(key) }, before, after);
}

static void compare_maps(struct diff *diff, struct place place, const rf_yaml *before, const rf_yaml *after)
{
	g_autoptr(GHashTable) old = index_of(before);
	g_autoptr(GHashTable) new = index_of(after);
	for (size_t i = 0; i < rf_yaml_length(after); i++) {
		const rf_yaml *member = rf_yaml_at(after, i);
		compare_member(diff, place, member->key, g_hash_table_lookup(old, member->key), member);
	}
	for (size_t i = 0; i < rf_yaml_length(before); i++) {
		const rf_yaml *member = rf_yaml_at(before, i);
		if (!g_hash_table_contains(new, member->key))
			compare_member(diff, place, member->key, member, NULL);
	}
	/* The first route that matches wins, so their order is part of the policy. */
	if (g_str_equal(place.path, "routes")) {
		g_autofree char *old_order = shared_keys(before, new), *new_order = shared_keys(after, old);
		add_change(diff, "routes (order)", old_order, new_order);
	}
}

static bool is_or_lacks(const rf_yaml *node, enum rf_yaml_kind kind)
{
	return !node || node->kind == kind;
}

static void compare(struct diff *diff, struct place place, const rf_yaml *before, const rf_yaml *after)
{
	bool has_members = rf_yaml_length(before) || rf_yaml_length(after) || (before && after);
	if (has_members && is_or_lacks(before, RF_YAML_MAP) && is_or_lacks(after, RF_YAML_MAP))
		compare_maps(diff, place, before, after);
	else if (has_members && g_str_equal(place.key, "limits") && is_or_lacks(before, RF_YAML_LIST) &&
		 is_or_lacks(after, RF_YAML_LIST))
		compare_limits(diff, place, before, after);
	else
		compare_whole(diff, place, before, after);
}

static struct rf_value side_cell(const struct rf_column *column, const void *rows, size_t index)
{
	const char *words =
		*(const char *const *)((const char *)((const struct change *)rows + index) + column->offset);
	return words ? rf_text(words) : rf_null("not set");
}

static const struct rf_column change_columns[] = {
	{ "path", "Setting", RF_TEXT, offsetof(struct change, path) },
	{ "before", "Before", RF_TEXT, offsetof(struct change, before), side_cell },
	{ "after", "After", RF_TEXT, offsetof(struct change, after), side_cell },
};

/* Without `fitted_to`, which changes nothing in a replay. */
static rf_yaml *tree_of(const rf_policy *policy, GError **error)
{
	g_autoptr(rf_policy) replayed = rf_policy_copy(policy);
	rf_fitted_fields_clear(&replayed->fitted_to);
	g_autofree char *text = rf_policy_text(replayed);
	return rf_yaml_parse(rf_str_of(text), policy->file, error);
}

static bool changes_under(const GArray *changes, const char *section)
{
	for (guint i = 0; i < changes->len; i++)
		if (g_str_has_prefix(g_array_index(changes, struct change, i).path, section))
			return true;
	return false;
}

bool rf_check_changes(const rf_policy *before, const rf_policy *after, rf_node *result, GError **error)
{
	GArray *changes = g_array_new(false, false, sizeof(struct change));
	rf_node *section = rf_add_object(result, NULL, before ? "What changes" : NULL);
	rf_keep(section, changes, (GDestroyNotify)g_array_unref);
	if (before) {
		g_autoptr(rf_yaml) old = tree_of(before, error);
		g_autoptr(rf_yaml) new = old ? tree_of(after, error) : NULL;
		if (!new)
			return false;
		compare_maps(&(struct diff){ changes, section }, (struct place){ "", "" }, old, new);
	}
	rf_add_table(section, "changes", "",
		     &(struct rf_table){ change_columns, G_N_ELEMENTS(change_columns), changes->data,
					 sizeof(struct change), changes->len, .context = changes->data,
					 .preview_rows = SHOWN_CHANGES });
	if (!changes->len)
		rf_say(section, RF_PLAIN, "Nothing: the plan says the same as the baseline.");
	if (changes_under(changes, "targets"))
		rf_say(section, RF_CAUTION, "The targets themselves change. Both policies are judged by the new ones.");
	if (changes_under(changes, "input"))
		rf_say(section, RF_CAUTION, "The input sections differ. The logs are read as the plan says, for both.");
	return true;
}
