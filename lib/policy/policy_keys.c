/* Reads and writes a whole policy file, by tables of the keys of its top level, routes, tiers and overrides. */
#include "policy/keys.h"

#define MOST_TIERS 1000
#define WEIGHT_SCHEMA "{\"type\": [\"number\", \"string\"]}"
#define COST_SCHEMA                                                       \
	"{\"type\": \"object\", \"additionalProperties\": " WEIGHT_SCHEMA \
	", \"properties\": {\"routes\": " RF_SCHEMA_MAP(RF_SCHEMA_MAP(WEIGHT_SCHEMA)) "}}"
#define CLIENT_SCHEMA RF_SCHEMA_TEXT_OR(RF_SCHEMA_OF("client"))
#define CLIENTS_SCHEMA RF_SCHEMA_EITHER(CLIENT_SCHEMA, RF_SCHEMA_LIST(CLIENT_SCHEMA))

const struct rf_key rf_tier_keys[] = {
	{ "extends", RF_KEY_TEXT, offsetof(rf_tier, extends), "The tier whose limits it inherits." },
	{ "org", RF_KEY_TEXTS, offsetof(rf_tier, org),
	  "The org whose callers are on it, and then any other names that logs give that org.", .least = 1 },
	{ "limits", RF_KEY_LIMITS, offsetof(rf_tier, limits), "A request must pass all that apply to it." },
	{ "clients", RF_KEY_SECTION, offsetof(rf_tier, clients), "How this tier's clients react to a refusal.",
	  .schema = CLIENTS_SCHEMA },
	{ NULL },
};

const struct rf_key rf_override_keys[] = {
	{ "limits", RF_KEY_LIMITS, offsetof(rf_tier, limits),
	  "Added to its tier's limits, or replacing those of the same name." },
	{ "clients", RF_KEY_SECTION, offsetof(rf_tier, clients), "How this caller reacts to a refusal.",
	  .schema = CLIENTS_SCHEMA },
	{ NULL },
};

const struct rf_key rf_fitted_keys[] = {
	{ "caller", RF_KEY_TEXT, offsetof(struct rf_fitted_fields, caller), "The field that named the callers." },
	{ "address", RF_KEY_TEXT, offsetof(struct rf_fitted_fields, address),
	  "The field with the address, if callers had no other name." },
	{ "tier", RF_KEY_TEXT, offsetof(struct rf_fitted_fields, tier),
	  "The field with the tiers of callers that are not listed." },
	{ NULL },
};

static bool read_version(const rf_yaml *node, G_GNUC_UNUSED void *policy, GError **error)
{
	if (!node)
		return true;
	if (!g_strcmp0(node->text, RF_INCOMPLETE_VERSION))
		return rf_yaml_fail(node, error,
				    "this copy from a report lacks callers or whole keys (take the file from ratefit "
				    "recommend --write-policy)");
	int64_t version = RF_POLICY_VERSION;
	return rf_yaml_count(node, 1, INT64_MAX, &version, error) &&
	       (version <= RF_POLICY_VERSION ||
		rf_yaml_fail(node, error, "version %s is newer than this ratefit reads (upgrade ratefit)", node->text));
}

static void write_version(rf_yaml *map, const char *name, G_GNUC_UNUSED const void *policy)
{
	rf_yaml_add_count(map, name, RF_POLICY_VERSION);
}

static bool read_fitted_to(const rf_yaml *node, void *policy, GError **error)
{
	return rf_keys_read(node, rf_fitted_keys, &((rf_policy *)policy)->fitted_to, error);
}

static void write_fitted_to(rf_yaml *map, const char *name, const void *policy)
{
	rf_yaml *section = rf_yaml_add(map, name, rf_yaml_new(RF_YAML_MAP));
	section->flow = true;
	rf_keys_write(section, rf_fitted_keys, &((const rf_policy *)policy)->fitted_to,
		      &(struct rf_fitted_fields){ NULL });
}

static bool expect_entries(const rf_yaml *node, size_t most, GError **error)
{
	return rf_yaml_expect(node, RF_YAML_MAP, error) &&
	       (rf_yaml_length(node) <= most || rf_yaml_fail(node, error, "more than %zu %s", most, node->key));
}

static bool read_routes(const rf_yaml *node, void *policy, GError **error)
{
	if (!expect_entries(node, RF_MOST_ROUTES, error))
		return false;
	for (size_t i = 0; i < rf_yaml_length(node); i++) {
		const rf_yaml *entry = rf_yaml_at(node, i);
		rf_route *route = rf_policy_add_route(policy, entry->key);
		route->line = entry->line;
		if (!rf_route_read(entry, rf_log_settings_custom(((rf_policy *)policy)->input), route, error))
			return false;
	}
	return true;
}

static void write_routes(rf_yaml *map, const char *name, const void *policy)
{
	const GPtrArray *routes = ((const rf_policy *)policy)->routes;
	rf_yaml *section = rf_yaml_add(map, name, rf_yaml_new(RF_YAML_MAP));
	for (guint i = 0; i < routes->len; i++) {
		const rf_route *route = routes->pdata[i];
		rf_yaml *entry = rf_yaml_add(section, route->name, rf_yaml_new(RF_YAML_MAP));
		entry->flow = true;
		entry->comment = g_strdup(route->comment);
		rf_route_write(entry, route);
	}
}

static bool read_tier_map(const rf_yaml *node, rf_policy *policy, rf_tier *(*add)(rf_policy *, const char *),
			  const struct rf_key *keys, GError **error)
{
	for (size_t i = 0; i < rf_yaml_length(node); i++) {
		const rf_yaml *entry = rf_yaml_at(node, i);
		rf_tier *tier = add(policy, entry->key);
		tier->line = entry->line;
		if (!rf_keys_read(entry, keys, tier, error))
			return false;
	}
	return true;
}

static void write_tier_map(rf_yaml *map, const char *name, const GPtrArray *tiers, const struct rf_key *keys)
{
	rf_yaml *section = rf_yaml_add(map, name, rf_yaml_new(RF_YAML_MAP));
	for (guint i = 0; i < tiers->len; i++) {
		const rf_tier *tier = tiers->pdata[i];
		rf_yaml *entry = rf_yaml_add(section, tier->name, rf_yaml_new(RF_YAML_MAP));
		entry->comment = g_strdup(tier->comment);
		rf_keys_write(entry, keys, tier, &(rf_tier){ NULL });
	}
}

static bool read_tiers(const rf_yaml *node, void *policy, GError **error)
{
	return expect_entries(node, MOST_TIERS, error) &&
	       read_tier_map(node, policy, rf_policy_add_tier, rf_tier_keys, error);
}

static void write_tiers(rf_yaml *map, const char *name, const void *policy)
{
	write_tier_map(map, name, ((const rf_policy *)policy)->tiers, rf_tier_keys);
}

static bool read_overrides(const rf_yaml *node, void *policy, GError **error)
{
	return rf_yaml_expect(node, RF_YAML_MAP, error) &&
	       read_tier_map(node, policy, rf_policy_add_override, rf_override_keys, error);
}

static void write_overrides(rf_yaml *map, const char *name, const void *policy)
{
	write_tier_map(map, name, ((const rf_policy *)policy)->overrides, rf_override_keys);
}

/* The tiers have been read by now, so the error for an unknown name can give this key's line. */
static bool read_default_tier(const rf_yaml *node, void *object, GError **error)
{
	rf_policy *policy = object;
	if (!rf_yaml_expect(node, RF_YAML_SCALAR, error))
		return false;
	policy->default_tier = g_strdup(node->text);
	if (policy->tiers->len == 0)
		rf_policy_add_tier(policy, node->text);
	return rf_policy_check_tier_name(policy, node->text, node, error);
}

static void write_default_tier(rf_yaml *map, const char *name, const void *policy)
{
	const char *tier = ((const rf_policy *)policy)->default_tier;
	if (tier)
		rf_yaml_add_text(map, name, tier);
}

static bool read_targets(const rf_yaml *node, void *policy, GError **error)
{
	return rf_keys_read(node, rf_target_keys, &((rf_policy *)policy)->targets, error);
}

static void write_targets(rf_yaml *map, const char *name, const void *policy)
{
	struct rf_targets defaults = rf_default_targets();
	rf_keys_write(rf_yaml_add(map, name, rf_yaml_new(RF_YAML_MAP)), rf_target_keys,
		      &((const rf_policy *)policy)->targets, &defaults);
}

#define AT(member) offsetof(rf_policy, member)
const struct rf_key rf_policy_keys[] = {
	{ "version", .help = "The version of this format.", .read = read_version, .write = write_version,
	  .schema = "{\"const\": " G_STRINGIFY(RF_POLICY_VERSION) "}" },
	{ "input", .help = "How to read the logs, as the input flags say it.", .read = rf_input_section_read,
	  .write = rf_input_section_write, .schema = RF_SCHEMA_OF("input") },
	{ "fitted_to", .help = "The fields of the logs that the limits were fitted to, which an export must follow.",
	  .read = read_fitted_to, .write = write_fitted_to, .schema = RF_SCHEMA_OF("fitted_to") },
	{ "routes", .help = "Named classes of requests. The first that matches wins.", .read = read_routes,
	  .write = write_routes, .schema = RF_SCHEMA_MAP(RF_SCHEMA_OF("route")) },
	{ "normalize_paths", RF_KEY_FLAG, AT(normalize_paths),
	  "Routes match the decoded path, with its slashes merged and its dots resolved." },
	{ "costs", .help = "Named sums of the log's fields, each field with its weight; `routes` has weights by route.",
	  .read = rf_costs_read, .write = rf_costs_write, .schema = RF_SCHEMA_MAP(COST_SCHEMA) },
	{ "limits", RF_KEY_LIMITS, AT(limits), "Limits for every tier." },
	{ "tiers", .help = "The plans, each with its limits.", .read = read_tiers, .write = write_tiers,
	  .schema = RF_SCHEMA_MAP(RF_SCHEMA_OF("tier")) },
	{ "default_tier", .help = "The tier of a caller that neither callers nor the log places.",
	  .read = read_default_tier, .write = write_default_tier, .schema = "{\"type\": \"string\"}" },
	{ "callers", .help = "Each caller's tier, org and seats, or the path of a CSV of them.",
	  .read = rf_callers_read, .write = rf_callers_write,
	  .schema = RF_SCHEMA_TEXT_OR(RF_SCHEMA_MAP(RF_SCHEMA_TEXT_OR(RF_SCHEMA_OF("caller")))) },
	{ "overrides", .help = "Limits of single callers.", .read = read_overrides, .write = write_overrides,
	  .schema = RF_SCHEMA_MAP(RF_SCHEMA_OF("override")) },
	{ "exempt", RF_KEY_CALLER_LIST, AT(exempt), "Callers, addresses and networks that no limit sees." },
	{ "targets", .help = "What the policy must achieve.", .read = read_targets, .write = write_targets,
	  .schema = RF_SCHEMA_OF("targets") },
	{ "clients", RF_KEY_SECTION, AT(written.clients), "How clients react to a refusal.", .schema = CLIENTS_SCHEMA },
	{ "deployment", RF_KEY_SECTION, AT(written.deployment), "Replicas, their counters, and outages.",
	  .schema = RF_SCHEMA_OF("deployment") },
	{ "providers", RF_KEY_SECTION, AT(written.providers), "Other people's APIs, with their limits.",
	  .schema = RF_SCHEMA_MAP(RF_SCHEMA_OF("provider")) },
	{ "chains", RF_KEY_SECTION, AT(written.chains), "For each route, the providers to try in turn.",
	  .schema =
		  RF_SCHEMA_MAP(RF_SCHEMA_TEXT_OR(RF_SCHEMA_EITHER("{\"type\": \"array\"}", RF_SCHEMA_OF("chain")))) },
	{ "teams", RF_KEY_SECTION, AT(written.teams),
	  "The weights and floors by which recommend divides a shared quota.",
	  .schema = RF_SCHEMA_MAP(RF_SCHEMA_EITHER("{\"type\": \"integer\"}", RF_SCHEMA_OF("team"))) },
	{ NULL },
};

static rf_policy *read_policy(const rf_yaml *root, const char *file, GError **error)
{
	if (!root)
		return NULL;
	if (root->kind != RF_YAML_MAP) {
		rf_yaml_fail(root, error, "%s (a policy has keys such as tiers and limits)",
			     root->kind == RF_YAML_NULL ? "the file is empty" : "this is not a policy");
		return NULL;
	}
	g_autoptr(rf_policy) policy = rf_policy_new();
	policy->file = g_strdup(file);
	/* The version is checked first, since "too new" is a better error than "unknown key". */
	bool read = read_version(rf_yaml_get(root, "version"), policy, error) &&
		    rf_keys_read(root, rf_policy_keys, policy, error) && rf_policy_check(policy, error);
	return read ? g_steal_pointer(&policy) : NULL;
}

rf_policy *rf_policy_load(const char *path, GError **error)
{
	g_autoptr(rf_yaml) root = rf_yaml_load(path, error);
	return read_policy(root, path, error);
}

rf_policy *rf_policy_parse(const char *text, const char *file, GError **error)
{
	g_autoptr(rf_yaml) root = rf_yaml_parse(rf_str_of(text), file, error);
	return read_policy(root, file, error);
}

rf_policy *rf_policy_from_spec(const char *spec, GError **error)
{
	rf_limit *limit = rf_limit_parse(spec, error);
	if (!limit)
		return NULL;
	g_autoptr(rf_policy) policy = rf_policy_new();
	g_ptr_array_add(rf_policy_add_tier(policy, RF_DEFAULT_TIER)->limits, limit);
	if (rf_policy_check(policy, error))
		return g_steal_pointer(&policy);
	g_prefix_error(error, "'%s': ", spec);
	return NULL;
}

rf_yaml *rf_policy_yaml(const rf_policy *policy, const char *kept_section)
{
	rf_yaml *root = rf_yaml_new(RF_YAML_MAP);
	root->comment = g_strdup(policy->comment);
	rf_keys_write(root, rf_policy_keys, policy, &(rf_policy){ NULL });
	for (guint i = root->children->len; i-- > 0;) {
		const rf_yaml *section = rf_yaml_at(root, i);
		if (section->children && section->children->len == 0 && g_strcmp0(section->key, kept_section) != 0)
			g_ptr_array_remove_index(root->children, i);
	}
	return root;
}

/* Whether the policy's only tier is the empty default one, which reading the file would add anyway. */
static bool has_implied_tier(const rf_yaml *root)
{
	const rf_yaml *tiers = rf_yaml_get(root, "tiers"), *tier = rf_yaml_get(tiers, RF_DEFAULT_TIER);
	return rf_yaml_length(tiers) == 1 && tier && rf_yaml_length(tier) == 0 && !tier->comment;
}

rf_yaml *rf_policy_file_yaml(const rf_policy *policy)
{
	rf_yaml *root = rf_policy_yaml(policy, NULL);
	if (has_implied_tier(root)) {
		g_ptr_array_remove(root->children, (void *)rf_yaml_get(root, "tiers"));
		g_ptr_array_remove(root->children, (void *)rf_yaml_get(root, "default_tier"));
	}
	return root;
}

static char *policy_text(const rf_policy *policy, bool with_details)
{
	g_autoptr(rf_yaml) root = rf_policy_file_yaml(policy);
	if (with_details)
		rf_callers_add_details((rf_yaml *)rf_yaml_get(root, "callers"), policy);
	GString *text = g_string_new(NULL);
	rf_yaml_write(text, root);
	return g_string_free(text, false);
}

char *rf_policy_text(const rf_policy *policy)
{
	return policy_text(policy, false);
}

char *rf_policy_text_with_details(const rf_policy *policy)
{
	return policy_text(policy, true);
}
