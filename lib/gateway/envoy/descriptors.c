/* Keeps Envoy's limits in trees of descriptors, and looks a probe's descriptors up in them. */
#include "gateway/envoy/descriptors.h"

#include <inttypes.h>

/* The branches of a tree for one descriptor key: one for each listed value, and the wildcard. */
struct key_node {
	const char *key;
	GHashTable *by_value, *by_signature;
	struct rf_lookup *lookup; /* from a value to the signature of its branch */
	rf_descriptor_tree *wildcard;
};

struct rf_descriptor_tree {
	rf_config *config;
	struct rf_place place;
	GPtrArray *key_nodes;
	const struct rf_applied_limit *applied;
};

rf_descriptor_tree *rf_descriptor_tree_new(rf_config *config, struct rf_place place)
{
	rf_descriptor_tree *tree = rf_config_new0(config, rf_descriptor_tree);

	*tree = (rf_descriptor_tree){ config, place, rf_config_list(config) };
	return tree;
}

static struct key_node *find_key_node(const rf_descriptor_tree *tree, const char *key)
{
	for (size_t i = 0; i < tree->key_nodes->len; i++)
		if (g_str_equal(((struct key_node *)tree->key_nodes->pdata[i])->key, key))
			return tree->key_nodes->pdata[i];
	return NULL;
}

rf_descriptor_tree *rf_descriptor_tree_branch(rf_descriptor_tree *tree, const char *key, const char *value)
{
	rf_config *config = tree->config;
	struct key_node *key_node = find_key_node(tree, key);

	if (!key_node) {
		key_node = rf_config_new0(config, struct key_node);
		*key_node = (struct key_node){ key, rf_config_table(config), rf_config_table(config),
					       rf_lookup_new(config, tree->place) };
		g_ptr_array_add(tree->key_nodes, key_node);
	}
	if (!value)
		return key_node->wildcard =
			       key_node->wildcard ? key_node->wildcard : rf_descriptor_tree_new(config, tree->place);
	if (!g_hash_table_contains(key_node->by_value, value)) {
		g_hash_table_insert(key_node->by_value, (void *)value, rf_descriptor_tree_new(config, tree->place));
		rf_lookup_add(key_node->lookup, value, "");
	}
	return g_hash_table_lookup(key_node->by_value, value);
}

void rf_descriptor_tree_set(rf_descriptor_tree *tree, const struct rf_applied_limit *applied)
{
	tree->applied = rf_config_keep(tree->config, g_memdup2(applied, sizeof(*applied)), g_free);
}

/* Adds the origins of one tree's limits to those of an equal tree, which stands for both. */
static void merge_origins(rf_descriptor_tree *kept, const rf_descriptor_tree *equal)
{
	if (kept->applied && kept->applied->rule.algorithm)
		g_ptr_array_extend((GPtrArray *)kept->applied->origin, (GPtrArray *)equal->applied->origin, NULL, NULL);
	for (size_t i = 0; i < kept->key_nodes->len; i++) {
		const struct key_node *one = kept->key_nodes->pdata[i], *other = equal->key_nodes->pdata[i];
		if (one->wildcard)
			merge_origins(one->wildcard, other->wildcard);
		for (size_t k = 0; k < one->lookup->keys->len; k++)
			merge_origins(g_hash_table_lookup(one->by_value, one->lookup->keys->pdata[k]),
				      g_hash_table_lookup(other->by_value, one->lookup->keys->pdata[k]));
	}
}

/* Returns a text that is equal for trees with the same limits, and indexes the tree's branches by theirs. */
static const char *compute_signature(rf_descriptor_tree *tree)
{
	const struct rf_rule *rule = tree->applied ? &tree->applied->rule : &(struct rf_rule){ .burst = -1 };
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "%" PRId64 " %" PRId64 " %" PRId64 " %d", rule->rate.count, rule->rate.period_us,
			rule->burst, tree->applied && tree->applied->dry_run);
	for (size_t i = 0; i < tree->key_nodes->len; i++) {
		struct key_node *key_node = tree->key_nodes->pdata[i];
		g_string_append_printf(text, "(%zu:%s:%s", strlen(key_node->key), key_node->key,
				       key_node->wildcard ? compute_signature(key_node->wildcard) : "");
		for (size_t k = 0; k < key_node->lookup->keys->len; k++) {
			char *value = key_node->lookup->keys->pdata[k];
			rf_descriptor_tree *branch = g_hash_table_lookup(key_node->by_value, value);
			const char *signature = compute_signature(branch);
			rf_descriptor_tree *kept = g_hash_table_lookup(key_node->by_signature, signature);

			g_hash_table_insert(key_node->lookup->results, value, (void *)signature);
			if (kept)
				merge_origins(kept, branch);
			else
				g_hash_table_insert(key_node->by_signature, (void *)signature, branch);
			g_string_append_printf(text, ",%zu:%s=%s", strlen(value), value, signature);
		}
	}
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
	return rf_config_printf(tree->config, "#%s", digest);
}

static void expect_limits(const rf_descriptor_tree *tree, struct rf_import *import)
{
	if (tree->applied && tree->applied->rule.algorithm)
		rf_import_expect(import, tree->applied->place);
	for (size_t i = 0; i < tree->key_nodes->len; i++) {
		const struct key_node *key_node = tree->key_nodes->pdata[i];
		for (size_t k = 0; k < key_node->lookup->keys->len; k++) {
			const char *value = key_node->lookup->keys->pdata[k];
			const rf_descriptor_tree *branch = g_hash_table_lookup(key_node->by_value, value);
			if (branch == g_hash_table_lookup(key_node->by_signature,
							  g_hash_table_lookup(key_node->lookup->results, value)))
				expect_limits(branch, import);
		}
		if (key_node->wildcard)
			expect_limits(key_node->wildcard, import);
	}
}

void rf_descriptor_tree_finish(rf_descriptor_tree *tree, struct rf_import *import)
{
	compute_signature(tree);
	expect_limits(tree, import);
}

static const struct rf_applied_limit *find_limit(const rf_descriptor_tree *tree, rf_probe *probe, const GArray *entries,
						 size_t depth, bool backtracks)
{
	if (depth == entries->len)
		return tree->applied;
	struct rf_descriptor_entry entry = g_array_index(entries, struct rf_descriptor_entry, depth);
	const struct key_node *key_node = find_key_node(tree, entry.key);
	const char *signature =
		key_node && key_node->lookup->keys->len ? rf_probe_look_up(probe, entry.value, key_node->lookup) : NULL;
	const struct rf_applied_limit *applied =
		signature ? find_limit(g_hash_table_lookup(key_node->by_signature, signature), probe, entries,
				       depth + 1, backtracks)
			  : NULL;

	if (applied || !key_node || !key_node->wildcard || (signature && !backtracks))
		return applied;
	return find_limit(key_node->wildcard, probe, entries, depth + 1, backtracks);
}

bool rf_descriptor_tree_find(const rf_descriptor_tree *tree, rf_probe *probe, const GArray *entries, bool backtracks,
			     struct rf_applied_limit *applied)
{
	const struct rf_applied_limit *found = find_limit(tree, probe, entries, 0, backtracks);
	g_autoptr(GString) key = g_string_new(NULL);

	if (!found)
		return false;
	for (size_t i = 0; i < entries->len; i++) {
		struct rf_descriptor_entry entry = g_array_index(entries, struct rf_descriptor_entry, i);
		g_string_append_printf(key, "%s=%s;", entry.key, entry.value);
	}
	*applied = *found;
	applied->key = rf_config_printf(tree->config, "%s", key->str);
	return true;
}

static const char *guess_value(rf_config *config, const struct key_node *key_node, rf_probe *probe)
{
	g_autofree char *key = g_ascii_strdown(key_node->key, -1);

	if (RF_ONE_OF(key, "generic_key", "header_match") && key_node->lookup->keys->len)
		return key_node->lookup->keys->pdata[0];
	if (RF_ONE_OF(key, RF_PATH, RF_METHOD))
		return rf_probe_attribute(probe, key);
	return rf_probe_attribute(probe,
				  g_str_equal(key, "remote_address") ? RF_ADDRESS : rf_header_attribute(config, key));
}

static void guess_below(const rf_descriptor_tree *tree, rf_probe *probe, GArray *entries, GPtrArray *descriptors)
{
	if (tree->applied)
		g_ptr_array_add(descriptors, g_array_copy(entries));
	for (size_t i = 0; i < tree->key_nodes->len; i++) {
		const struct key_node *key_node = tree->key_nodes->pdata[i];
		struct rf_descriptor_entry entry = { key_node->key, guess_value(tree->config, key_node, probe) };
		const char *signature =
			key_node->lookup->keys->len ? rf_probe_look_up(probe, entry.value, key_node->lookup) : NULL;
		const rf_descriptor_tree *branch =
			signature ? g_hash_table_lookup(key_node->by_signature, signature) : key_node->wildcard;

		if (!branch || !*entry.value)
			continue;
		g_array_append_val(entries, entry);
		guess_below(branch, probe, entries, descriptors);
		g_array_set_size(entries, entries->len - 1);
	}
}

void rf_descriptor_tree_guess(const rf_descriptor_tree *tree, rf_probe *probe, GPtrArray *descriptors)
{
	g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct rf_descriptor_entry));

	guess_below(tree, probe, entries, descriptors);
}
