/* Runs Envoy's route matches, header matchers and rate limit actions on a probe. */
#include "gateway/envoy/internal.h"

/* The text of a header matcher, a string matcher or a route's match, and its kind; NULL if it has none. */
static const char *text_of(const rf_yaml *matcher, enum rf_envoy_match *kind)
{
	static const struct {
		const char *key;
		enum rf_envoy_match kind;
	} forms[] = { { "exact", RF_ENVOY_EXACT },
		      { "exact_match", RF_ENVOY_EXACT },
		      { "path", RF_ENVOY_EXACT },
		      { "prefix", RF_ENVOY_PREFIX },
		      { "prefix_match", RF_ENVOY_PREFIX },
		      { "suffix", RF_ENVOY_SUFFIX },
		      { "suffix_match", RF_ENVOY_SUFFIX },
		      { "contains", RF_ENVOY_CONTAINS },
		      { "contains_match", RF_ENVOY_CONTAINS },
		      { "safe_regex", RF_ENVOY_REGEX },
		      { "safe_regex_match", RF_ENVOY_REGEX } };

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		const rf_yaml *node = rf_import_get(matcher, forms[i].key);
		*kind = forms[i].kind;
		if (node)
			return *kind == RF_ENVOY_REGEX ? rf_import_text(node, "regex", NULL) : node->text;
	}
	return NULL;
}

void rf_envoy_add_matchers(struct rf_envoy *envoy, const rf_yaml *matchers)
{
	for (size_t i = 0; i < rf_yaml_length(matchers); i++) {
		const rf_yaml *node = rf_yaml_at(matchers, i), *string = rf_import_get(node, "string_match");
		enum rf_envoy_match kind;
		const char *text = text_of(string ? string : node, &kind);
		if (!text)
			continue;
		struct rf_envoy_matcher *matcher =
			rf_envoy_matcher_new(envoy->import, rf_yaml_place(node), rf_import_text(node, "name", ""), kind,
					     text, rf_import_flag(string, "ignore_case", false));
		g_hash_table_insert(envoy->matchers, (void *)node, matcher);
		if (matcher->hosts)
			g_ptr_array_extend(envoy->matched_hosts, (GPtrArray *)matcher->hosts, NULL, NULL);
	}
}

static bool header_matches(struct rf_envoy *envoy, const rf_yaml *node, rf_probe *probe)
{
	const struct rf_envoy_matcher *matcher = g_hash_table_lookup(envoy->matchers, node);
	bool inverted = rf_import_flag(node, "invert_match", false);

	if (!matcher && (rf_import_get(node, "string_match") || rf_import_get(node, "range_match")))
		return rf_probe_cannot_tell(probe, rf_yaml_place(node), "this kind of header match");
	bool is_present = rf_envoy_has(probe, rf_yaml_place(node),
				       matcher ? matcher->attribute
					       : rf_envoy_attribute(envoy->config, rf_import_text(node, "name", "")));
	if (!matcher)
		return (is_present == rf_import_flag(node, "present_match", true)) != inverted;
	if (!is_present && !rf_import_flag(node, "treat_missing_header_as_empty", false))
		return false;
	return rf_envoy_matches(matcher, probe) != inverted;
}

bool rf_envoy_headers_match(struct rf_envoy *envoy, const rf_yaml *owner, rf_probe *probe)
{
	const rf_yaml *matchers = rf_import_get(owner, "headers");

	for (size_t i = 0; i < rf_yaml_length(matchers); i++)
		if (!header_matches(envoy, rf_yaml_at(matchers, i), probe))
			return false;
	return true;
}

/* Unlike a header matcher, a route's match sees the path without its query, unless a prefix reaches into that. */
static const char *route_regex(rf_config *config, const rf_yaml *match)
{
	bool caseless = !rf_import_flag(match, "case_sensitive", true);
	const char *separated = rf_import_text(match, "path_separated_prefix", NULL);
	enum rf_envoy_match kind;
	const char *text = text_of(match, &kind);

	if (separated)
		return rf_config_printf(config, "%s(?:/|$)",
					rf_envoy_match_regex(config, RF_ENVOY_PREFIX, separated, caseless));
	return text && !(kind == RF_ENVOY_PREFIX && strchr(text, '?'))
		       ? rf_envoy_match_regex(config, kind, text, caseless)
		       : NULL;
}

bool rf_envoy_route_matches(struct rf_envoy *envoy, const rf_yaml *match, rf_probe *probe)
{
	const char *regex = route_regex(envoy->config, match);
	int testable = 1 + (rf_import_get(match, "headers") != NULL) + (rf_import_get(match, "case_sensitive") != NULL);

	if (!match)
		return false;
	if (!regex || rf_yaml_length(match) > (size_t)testable)
		return rf_probe_cannot_tell(probe, rf_yaml_place(match), "this route's match");
	return rf_envoy_headers_match(envoy, match, probe) &&
	       rf_probe_path(probe, rf_yaml_place(match), RF_PATH_REGEX, regex);
}

/* Returns the value of the descriptor entry that an action makes; "" if the action finds nothing. */
static const char *run_action(struct rf_envoy *envoy, const rf_yaml *action, const char *kind, rf_probe *probe)
{
	const char *fixed = rf_import_text(action, "descriptor_value", "");
	struct rf_place place = rf_yaml_place(action);

	if (g_str_equal(kind, "request_headers"))
		return rf_envoy_header_value(envoy->import, place, rf_import_text(action, "header_name", ""), probe);
	if (g_str_equal(kind, "remote_address"))
		return rf_probe_attribute(probe, RF_ADDRESS);
	if (g_str_equal(kind, "generic_key"))
		return fixed;
	if (g_str_equal(kind, "header_value_match"))
		return rf_envoy_headers_match(envoy, action, probe) == rf_import_flag(action, "expect_match", true)
			       ? fixed
			       : "";
	if (g_str_equal(kind, "metadata"))
		return rf_probe_attribute_at(probe, place, rf_import_text(action, "descriptor_key", kind));
	rf_import_leave_out(envoy->import, place, "the action %s is not modelled, so what it limits is left out", kind);
	return "";
}

/* Envoy's JSON may spell a field in camel case. */
static const char *action_kind(const rf_yaml *item, const rf_yaml *action)
{
	static const char *const kinds[] = { "request_headers", "remote_address", "generic_key", "header_value_match" };

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (rf_import_get(item, kinds[i]))
			return kinds[i];
	return action->key ? action->key : "";
}

GArray *rf_envoy_descriptor(struct rf_envoy *envoy, const rf_yaml *rate_limit, rf_probe *probe)
{
	g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct rf_descriptor_entry));
	const rf_yaml *actions = rf_import_get(rate_limit, "actions");

	for (size_t i = 0; i < rf_yaml_length(actions); i++) {
		const rf_yaml *item = rf_yaml_at(actions, i),
			      *action = rf_yaml_length(item) ? rf_yaml_at(item, 0) : item;
		const char *kind = action_kind(item, action);
		struct rf_descriptor_entry entry = {
			rf_import_text(action, "descriptor_key",
				       g_str_equal(kind, "header_value_match") ? "header_match" : kind),
			run_action(envoy, action, kind, probe)
		};

		if (*entry.value)
			g_array_append_val(entries, entry);
		else if (!rf_import_flag(action, "skip_if_absent", false))
			return NULL;
	}
	return entries->len ? g_steal_pointer(&entries) : NULL;
}
