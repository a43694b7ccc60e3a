/* Visits every place where a policy names a caller, either to replace the name by its fingerprint or to list it. */
#include "policy/masking.h"

#include "base/network.h"

/* One walk over the names. `masks` says whether a name becomes its fingerprint, and uses the other members. */
struct visit {
	bool (*masks)(const struct visit *visit, const char *name, bool is_address);
	bool every_caller;
	bool (*picks)(const void *context, const char *name);
	const void *context;
	rf_secrets *secrets;
	bool from_key_field;
};

/*
 * Returns the fingerprint, or NULL if the name stays. A network always counts as an address. A single IP address does
 * so only in a list that is matched against requests' addresses; elsewhere it is a caller's name.
 */
static char *masked_name(const struct visit *visit, const char *name, bool lists_addresses)
{
	struct rf_network network;
	bool is_address = (lists_addresses || strchr(name, '/')) && rf_parse_network(rf_str_of(name), &network);
	return visit->masks(visit, name, is_address) ? g_strdup(rf_fingerprint(rf_str_of(name)).text) : NULL;
}

/* Masks a name that is a key of `index`, unless its fingerprint is already a key there. */
static void visit_indexed(const struct visit *visit, GHashTable *index, char **name)
{
	g_autofree char *masked = masked_name(visit, *name, false);
	if (!masked || g_hash_table_contains(index, masked))
		return;
	void *entry = g_hash_table_lookup(index, *name);
	g_hash_table_remove(index, *name);
	g_free(*name);
	*name = g_steal_pointer(&masked);
	g_hash_table_insert(index, *name, entry);
}

static void visit_caller_list(const struct visit *visit, rf_caller_list **callers, bool lists_addresses)
{
	rf_caller_list *visited = NULL;
	bool is_changed = false;
	for (size_t i = 0; i < rf_caller_list_length(*callers); i++) {
		const char *name = rf_caller_list_name(*callers, i);
		g_autofree char *masked = masked_name(visit, name, lists_addresses);
		rf_caller_list_add_from(&visited, masked ? masked : name, *callers, i);
		is_changed |= masked != NULL;
	}
	rf_caller_list_free(is_changed ? *callers : visited);
	if (is_changed)
		*callers = visited;
}

/* A rule of `clients` has one name or a list of them under `caller`. */
static void visit_clients(const struct visit *visit, rf_yaml *node, bool names_callers)
{
	char *masked = node && node->text && names_callers ? masked_name(visit, node->text, false) : NULL;
	if (masked) {
		g_free(node->text);
		node->text = masked;
	}
	for (guint i = 0; node && i < rf_yaml_length(node); i++) {
		rf_yaml *child = node->children->pdata[i];
		visit_clients(visit, child, names_callers || g_strcmp0(child->key, "caller") == 0);
	}
}

static char *masked_in_condition(const void *visit, const char *name)
{
	return masked_name(visit, name, false);
}

/* A team is an org or a caller. One that the policy knows as an org or a tier is no secret. */
static void visit_teams(const struct visit *visit, rf_policy *policy)
{
	for (guint i = 0; i < rf_yaml_length(policy->written.teams); i++) {
		rf_yaml *team = policy->written.teams->children->pdata[i];
		bool is_org = rf_policy_tier(policy, team->key) != NULL;
		for (guint caller = 0; caller < policy->callers->len; caller++)
			is_org |=
				g_strcmp0(((const rf_assignment *)policy->callers->pdata[caller])->org, team->key) == 0;
		char *masked = is_org ? NULL : masked_name(visit, team->key, false);
		if (masked) {
			g_free(team->key);
			team->key = masked;
		}
	}
}

static void visit_policy(const struct visit *visit, rf_policy *policy)
{
	for (guint i = 0; i < policy->callers->len; i++)
		visit_indexed(visit, policy->caller_index, &((rf_assignment *)policy->callers->pdata[i])->caller);
	for (guint i = 0; i < policy->overrides->len; i++)
		visit_indexed(visit, policy->override_index, &((rf_tier *)policy->overrides->pdata[i])->name);
	rf_log_settings_rename_callers(policy->input, masked_in_condition, visit);
	for (guint i = 0; i < policy->routes->len; i++)
		if (((rf_route *)policy->routes->pdata[i])->terms)
			rf_condition_rename(((rf_route *)policy->routes->pdata[i])->terms, masked_in_condition, visit);
	visit_caller_list(visit, &policy->exempt, true);
	visit_caller_list(visit, &policy->targets.excused, false);
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	for (guint i = 0; i < limits->len; i++) {
		rf_limit *limit = limits->pdata[i];
		visit_caller_list(visit, &limit->exempt, true);
		visit_caller_list(visit, &limit->only, true);
	}
	visit_teams(visit, policy);
	visit_clients(visit, policy->written.clients, false);
	for (guint i = 0; i < policy->tiers->len; i++)
		visit_clients(visit, ((rf_tier *)policy->tiers->pdata[i])->clients, false);
	/* The parsed client rules have their own copies of the names, so they are read again after masking. */
	if (policy->outbound && !visit->secrets)
		rf_policy_read_sections(policy, NULL);
}

static bool is_masked_in_logs(const struct visit *visit, const char *name, bool is_address)
{
	return (visit->every_caller && !is_address && !rf_shortened_digits(name)) || rf_is_credential(rf_str_of(name));
}

void rf_policy_mask(rf_policy *policy, bool every_caller)
{
	visit_policy(&(struct visit){ is_masked_in_logs, .every_caller = every_caller }, policy);
	if (every_caller)
		rf_policy_clear_details(policy);
}

static bool is_picked(const struct visit *visit, const char *name, bool is_address)
{
	return !is_address && visit->picks(visit->context, name);
}

void rf_policy_mask_if(rf_policy *policy, bool (*picks)(const void *context, const char *name), const void *context)
{
	visit_policy(&(struct visit){ is_picked, .picks = picks, .context = context }, policy);
}

static bool list_name(const struct visit *visit, const char *name, bool is_address)
{
	if (!is_address)
		rf_secrets_add_name(visit->secrets, rf_str_of(name), visit->from_key_field);
	return false;
}

static bool takes_callers_from_keys(const rf_policy *policy)
{
	for (const char *const *field = rf_log_settings_get(policy->input, "fields"); *field; field++)
		if (g_str_has_prefix(*field, "caller=") && rf_is_key_field(*field))
			return true;
	return policy->callers_file_has_keys || (policy->fitted_to.caller && rf_is_key_field(policy->fitted_to.caller));
}

void rf_policy_list_callers(rf_policy *policy, rf_secrets *secrets)
{
	visit_policy(
		&(struct visit){ list_name, .secrets = secrets, .from_key_field = takes_callers_from_keys(policy) },
		policy);
}

char *rf_policy_masked_text(const rf_policy *policy)
{
	g_autoptr(rf_policy) masked = rf_policy_copy(policy);
	/* Notes and comments may mention callers too, so the names are listed before they are masked. */
	g_autoptr(rf_secrets) secrets = rf_secrets_new();
	secrets->callers_are_keys = true;
	rf_policy_list_callers(masked, secrets);
	rf_policy_mask(masked, true);
	rf_log_settings_set(masked->input, "mask_callers", "true", NULL);
	g_autofree char *text = rf_policy_text(masked);
	g_autofree char *shareable = rf_shareable_text(rf_str_of(text), secrets);
	/*
	 * A shortened key may need other quoting. Parsing and writing again gives text that a second masking leaves as
	 * it is.
	 */
	g_autoptr(rf_policy) read = rf_policy_parse(shareable, "", NULL);
	return read ? rf_policy_text(read) : g_steal_pointer(&shareable);
}
