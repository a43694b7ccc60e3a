/* Reads and writes one route of a policy. A key that is a role, or a field of the user's own, becomes a term. */
#include "policy/keys.h"

static bool read_term(const rf_yaml *node, void *object, GError **error)
{
	rf_route *route = object;
	g_auto(GStrv) values = NULL;
	if (!rf_key_read(node, &(struct rf_key){ node->key, RF_KEY_TEXTS, .least = 1 }, &values, error))
		return false;
	if (!values)
		return rf_yaml_fail(node, error, "%s has no value (to match requests that have none, write \"\")",
				    node->key);
	if (!rf_match_term_check(&(struct rf_match_term){ node->key, values }, error))
		return rf_yaml_locate(node, error);
	route->terms = route->terms ? route->terms : rf_condition_new();
	rf_condition_add(route->terms, node->key, (const char *const *)values);
	return true;
}

/* rf_route_write() writes all terms together. */
static void write_nothing(G_GNUC_UNUSED rf_yaml *map, G_GNUC_UNUSED const char *name, G_GNUC_UNUSED const void *route)
{
}

#define TERM .read = read_term, .write = write_nothing, .schema = RF_SCHEMA_TERM

const struct rf_key rf_route_keys[] = {
	{ "method", RF_KEY_TEXTS, offsetof(rf_route, methods), "One method or several.", .least = 1,
	  .usually_one = true },
	{ "path", RF_KEY_TEXTS, offsetof(rf_route, paths), "Whole paths, where * is any text and {name} one segment.",
	  .least = 1, .usually_one = true },
	{ "regex", RF_KEY_TEXT, offsetof(rf_route, regex), "A PCRE2 pattern for the path." },
	{ "host", .help = "Hosts, where * is any text.", TERM },
	{ "model", .help = "Language models, where * is any text.", TERM },
	{ "agent", .help = "User agents, where * is any text.", TERM },
	{ "caller", .help = "Callers, where * is any text.", TERM },
	{ "address", .help = "Addresses or networks.", TERM },
	{ "tier", .help = "Tiers, as the log gives them.", TERM },
	{ "org", .help = "Orgs, as the log gives them.", TERM },
	{ "replica", .help = "Replicas.", TERM },
	{ "status", .help = "Statuses, such as 401 or 4xx.", TERM },
	{ NULL },
};

/* Refuses a path or method that could never match, since a limit on that route would silently do nothing. */
static bool check_route(const rf_yaml *node, const rf_route *route, GError **error)
{
	for (char **path = route->paths; path && *path; path++)
		if (**path != '/' && **path != '*' && **path != '{')
			return rf_yaml_fail(node, error,
					    "the path '%s' does not begin with / (for a pattern, use regex)", *path);
		else if (strchr(*path, '?'))
			return rf_yaml_fail(node, error, "the path '%s' has a query, but paths are kept without one",
					    *path);
	for (char **method = route->methods; method && *method; method++)
		if (strpbrk(*method, " ,|*"))
			return rf_yaml_fail(node, error, "'%s' is not a method (list several as [POST, PUT])", *method);
	return true;
}

/*
 * Whether a key may name a field of the user's own, which only the log can confirm. One that is close to a known key is
 * taken for a typing error, unless the policy's `input` maps it.
 */
static bool is_own_role(const char *key, const char *const *mapped)
{
	g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(1, NULL, true);
	for (const struct rf_key *row = rf_route_keys; row->name; row++)
		g_ptr_array_add(known, (char *)row->name);
	return g_strv_contains(mapped, key) || (!rf_nearest_name(key, (const char *const *)known->pdata) &&
						rf_field_named(key, NULL) == RF_FIELD_COUNT);
}

bool rf_route_read(const rf_yaml *node, const char *const *mapped_roles, rf_route *route, GError **error)
{
	g_autoptr(GArray) keys = g_array_new(true, true, sizeof(struct rf_key));
	g_array_append_vals(keys, rf_route_keys, G_N_ELEMENTS(rf_route_keys) - 1);
	for (size_t i = 0; node->kind == RF_YAML_MAP && i < rf_yaml_length(node); i++)
		if (is_own_role(rf_yaml_at(node, i)->key, mapped_roles))
			g_array_append_vals(keys, &(struct rf_key){ rf_yaml_at(node, i)->key, TERM }, 1);
	return rf_keys_read(node, (const struct rf_key *)keys->data, route, error) && check_route(node, route, error);
}

void rf_route_write(rf_yaml *map, const rf_route *route)
{
	for (guint i = 0; route->terms && i < route->terms->len; i++) {
		const struct rf_match_term *term = rf_match_term_at(route->terms, i);
		if (term->values[1])
			rf_yaml_add_texts(map, term->role, (const char *const *)term->values);
		else
			rf_yaml_add_text(map, term->role, term->values[0]);
	}
	rf_keys_write(map, rf_route_keys, route, &(rf_route){ NULL });
}
