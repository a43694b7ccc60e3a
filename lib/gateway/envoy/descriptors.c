/* Runs Envoy's route matches and rate limit actions on a probe, and looks the descriptors up in trees of limits. */
#include "gateway/envoy/descriptors.h"

#include "gateway/import/documents.h"

#include <inttypes.h>

#define ANY_QUERY "(\\?.*)?"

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

static const char *header_attribute(rf_config *config, const char *name)
{
	if (RF_ONE_OF(name, ":path", ":method"))
		return name + 1;
	return RF_ONE_OF(name, ":authority", "host") ? RF_HOST : rf_header_attribute(config, name);
}

/* Envoy's regexes must match the whole text. A probe's path has no query. */
static const char *whole_regex(rf_config *config, const char *regex)
{
	g_autoptr(GString) bare = g_string_new(regex + (*regex == '^'));

	g_string_replace(bare, ANY_QUERY, "", 0);
	if (rf_regex_has_alternation(regex))
		return rf_config_printf(config, "^(?:%s)$", bare->str);
	return rf_config_printf(config, "^%s%s", bare->str, g_str_has_suffix(bare->str, "$") ? "" : "$");
}

/* The regex that a header matcher, a string matcher or a route's match stands for; NULL if it has none. */
static const char *regex_of(rf_config *config, const rf_yaml *matcher, bool caseless)
{
	static const struct {
		const char *key, *before, *after;
	} forms[] = { { "exact", "^", "$" },	   { "exact_match", "^", "$" },
		      { "path", "^", "$" },	   { "prefix", "^", "" },
		      { "prefix_match", "^", "" }, { "path_separated_prefix", "^", "(?:/|$)" },
		      { "suffix", "", "$" },	   { "suffix_match", "", "$" },
		      { "contains", "", "" },	   { "contains_match", "", "" } };
	const char *regex = rf_import_text(rf_import_get(matcher, "safe_regex"), "regex",
					   rf_import_text(rf_import_get(matcher, "safe_regex_match"), "regex", NULL));

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		const char *text = rf_import_text(matcher, forms[i].key, NULL);
		if (text)
			return rf_config_printf(config, "%s%s%s%s", caseless ? "(?i)" : "", forms[i].before,
						rf_regex_quote(config, text), forms[i].after);
	}
	return regex ? whole_regex(config, regex) : NULL;
}

static bool header_matches(rf_config *config, const rf_yaml *matcher, rf_probe *probe)
{
	const rf_yaml *string = rf_import_get(matcher, "string_match");
	const char *value = rf_probe_attribute(probe, header_attribute(config, rf_import_text(matcher, "name", "")));
	const char *regex = regex_of(config, string ? string : matcher, rf_import_flag(string, "ignore_case", false));
	bool inverted = rf_import_flag(matcher, "invert_match", false);

	if (!regex && (string || rf_import_get(matcher, "range_match")))
		return rf_probe_cannot_tell(probe, rf_yaml_place(matcher), "this kind of header match");
	if (!regex)
		return ((*value != '\0') == rf_import_flag(matcher, "present_match", true)) != inverted;
	if (!*value && !rf_import_flag(matcher, "treat_missing_header_as_empty", false))
		return false;
	return rf_probe_matches(probe, rf_yaml_place(matcher), value, regex) != inverted;
}

static bool headers_match(rf_config *config, const rf_yaml *owner, rf_probe *probe)
{
	const rf_yaml *matchers = rf_import_get(owner, "headers");

	for (size_t i = 0; i < rf_yaml_length(matchers); i++)
		if (!header_matches(config, rf_yaml_at(matchers, i), probe))
			return false;
	return true;
}

bool rf_envoy_route_matches(rf_config *config, const rf_yaml *match, rf_probe *probe)
{
	const char *regex = regex_of(config, match, !rf_import_flag(match, "case_sensitive", true));

	if (!match)
		return false;
	if (!regex || rf_import_get(match, "query_parameters") || rf_import_get(match, "runtime_fraction") ||
	    rf_import_get(match, "grpc"))
		return rf_probe_cannot_tell(probe, rf_yaml_place(match), "this route's match");
	return headers_match(config, match, probe) && rf_probe_path(probe, rf_yaml_place(match), RF_PATH_REGEX, regex);
}

/* Returns the descriptor entry that an action makes. Its value is "" if the action finds nothing. */
static struct rf_descriptor_entry run_action(rf_config *config, const rf_yaml *action, rf_probe *probe)
{
	const char *kind = action->key ? action->key : "", *key = rf_import_text(action, "descriptor_key", kind);
	const char *fixed = rf_import_text(action, "descriptor_value", "");

	if (g_str_equal(kind, "request_headers"))
		return (struct rf_descriptor_entry){
			key,
			rf_probe_attribute(probe, header_attribute(config, rf_import_text(action, "header_name", "")))
		};
	if (g_str_equal(kind, "remote_address"))
		return (struct rf_descriptor_entry){ key, rf_probe_attribute(probe, RF_ADDRESS) };
	if (g_str_equal(kind, "generic_key"))
		return (struct rf_descriptor_entry){ key, fixed };
	if (g_str_equal(kind, "header_value_match"))
		return (struct rf_descriptor_entry){ rf_import_text(action, "descriptor_key", "header_match"),
						     headers_match(config, action, probe) ==
								     rf_import_flag(action, "expect_match", true)
							     ? fixed
							     : "" };
	if (g_str_equal(kind, "metadata"))
		return (struct rf_descriptor_entry){ key, rf_probe_attribute(probe, key) };
	rf_config_note(config, rf_yaml_place(action), "the action %s is not modelled, so what it limits is left out",
		       kind);
	return (struct rf_descriptor_entry){ key, "" };
}

GArray *rf_envoy_descriptor(rf_config *config, const rf_yaml *rate_limit, rf_probe *probe)
{
	g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct rf_descriptor_entry));
	const rf_yaml *actions = rf_import_get(rate_limit, "actions");

	if (rf_import_get(rate_limit, "hits_addend") || rf_import_get(rate_limit, "limit"))
		rf_config_note(config, rf_yaml_place(rate_limit),
			       "hits_addend and limit overrides are not modelled: each request costs 1");
	for (size_t i = 0; i < rf_yaml_length(actions); i++) {
		const rf_yaml *item = rf_yaml_at(actions, i),
			      *action = rf_yaml_length(item) ? rf_yaml_at(item, 0) : item;
		struct rf_descriptor_entry entry = run_action(config, action, probe);

		if (*entry.value)
			g_array_append_val(entries, entry);
		else if (!rf_import_flag(action, "skip_if_absent", false))
			return NULL;
	}
	return entries->len ? g_steal_pointer(&entries) : NULL;
}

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

/* Returns a text that is equal for trees with the same limits, and indexes the tree's branches by theirs. */
static const char *compute_signature(rf_descriptor_tree *tree)
{
	const struct rf_rule *rule = tree->applied ? &tree->applied->rule : &(struct rf_rule){ .burst = -1 };
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "%" PRId64 " %" PRId64 " %" PRId64 " %d", rule->rate.count, rule->rate.period_us,
			rule->burst, tree->applied && tree->applied->dry_run);
	for (size_t i = 0; i < tree->key_nodes->len; i++) {
		struct key_node *key_node = tree->key_nodes->pdata[i];
		g_string_append_printf(text, "(%s:%s", key_node->key,
				       key_node->wildcard ? compute_signature(key_node->wildcard) : "");
		for (size_t k = 0; k < key_node->lookup->keys->len; k++) {
			char *value = key_node->lookup->keys->pdata[k];
			const char *signature = compute_signature(g_hash_table_lookup(key_node->by_value, value));

			g_hash_table_insert(key_node->lookup->results, value, (void *)signature);
			if (!g_hash_table_contains(key_node->by_signature, signature))
				g_hash_table_insert(key_node->by_signature, (void *)signature,
						    g_hash_table_lookup(key_node->by_value, value));
			g_string_append_printf(text, ",%s=%s", value, signature);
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
