/*
 * Finds out which callers an export must list, and checks that none would lose its tier. A gateway knows only the
 * callers that its configuration lists, and compares their names byte for byte.
 */
#include "gateway/config/networks.h"
#include "gateway/export/internal.h"
#include "gateway/export/real_names.h"
#include "replay/setup/placement.h"
#include "secret/secret.h"

/* Callers of one org all get the most seats that any of them has, as in a replay. */
static void share_seats(rf_policy *policy)
{
	g_autoptr(GHashTable) most = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < policy->callers->len; i++) {
		rf_assignment *assignment = policy->callers->pdata[i];
		const rf_assignment *largest = assignment->org ? g_hash_table_lookup(most, assignment->org) : NULL;
		if (assignment->org && (!largest || assignment->seats > largest->seats))
			g_hash_table_insert(most, assignment->org, assignment);
	}
	for (size_t i = 0; i < policy->callers->len; i++) {
		rf_assignment *assignment = policy->callers->pdata[i];
		if (assignment->org)
			assignment->seats = ((const rf_assignment *)g_hash_table_lookup(most, assignment->org))->seats;
	}
}

static bool logs_have_tiers(const struct rf_export *export)
{
	rf_caller_facts *facts = export->request->facts;

	return facts && rf_trace_summary(rf_caller_facts_input(facts)->trace)->fields & RF_WITH(TIER);
}

static bool logs_have_orgs_for_tiers(const struct rf_export *export)
{
	rf_caller_facts *facts = export->request->facts;

	return facts && rf_trace_summary(rf_caller_facts_input(facts)->trace)->fields & RF_WITH(ORG) &&
	       rf_policy_has_org_tiers(export->policy);
}

static bool read_logged_tiers(struct rf_export *export, const rf_real_names *names, GError **error)
{
	rf_trace *trace = rf_caller_facts_input(export->request->facts)->trace;
	g_autofree uint16_t *tier_of =
		rf_latest_tiers(export->request->facts, export->policy, RF_TIERS_BY_POLICY, error);
	g_autofree const char **orgs = tier_of ? rf_policy_orgs(export->request->facts, export->policy, error) : NULL;
	const uint32_t *order = rf_trace_busiest_first(trace);

	for (uint32_t i = 0; orgs && i < rf_trace_summary(trace)->caller_count; i++) {
		rf_assignment *logged =
			rf_policy_assign(export->logged_tiers, rf_real_name(names, rf_trace_caller(trace, order[i])),
					 rf_policy_tier_name(export->policy, tier_of[order[i]]));
		if (!logged->org)
			logged->org = g_strdup(orgs[order[i]]);
	}
	return orgs != NULL;
}

/* A listed caller that has only an org is on that org's tier, with or without logs. */
static void place_by_orgs(rf_policy *policy)
{
	for (size_t i = 0; i < policy->callers->len; i++) {
		rf_assignment *assignment = policy->callers->pdata[i];
		const rf_tier *tier = assignment->tier ? NULL : rf_policy_org_tier(policy, assignment->org);
		if (tier)
			assignment->tier = g_strdup(tier->name);
	}
}

bool rf_export_find_callers(struct rf_export *export, GError **error)
{
	const struct rf_export_request *request = export->request;
	rf_policy *policy =
		rf_config_keep(export->config, rf_policy_copy(request->policy), (GDestroyNotify)rf_policy_free);
	const rf_real_names *names =
		rf_real_names_new(export->config, policy, request->callers_file,
				  request->facts ? rf_caller_facts_input(request->facts) : NULL, error);

	if (!names)
		return false;
	rf_real_names_apply(names, policy);
	share_seats(policy);
	place_by_orgs(policy);
	export->policy = policy;
	export->logged_tiers = rf_config_keep(export->config, rf_policy_new(), (GDestroyNotify)rf_policy_free);
	return !(logs_have_tiers(export) || logs_have_orgs_for_tiers(export)) ||
	       read_logged_tiers(export, names, error);
}

bool rf_policy_assigns_tiers(const rf_policy *policy)
{
	for (size_t i = 0; i < policy->callers->len; i++)
		if (((const rf_assignment *)policy->callers->pdata[i])->tier)
			return true;
	return rf_policy_has_org_tiers(policy);
}

/* A policy takes tiers from the log if it names their field, or if it has tiers and puts nobody on them. */
bool rf_export_takes_logged_tiers(const struct rf_export *export)
{
	const rf_policy *policy = export->policy;
	const char *field = rf_field_of_role(export->input, "tier");

	return policy->tiers->len > 1 &&
	       (field ? *field != '\0' : policy->fitted_to.tier || !rf_policy_assigns_tiers(policy));
}

static bool check_tiers_are_known(const struct rf_export *export, GError **error)
{
	const rf_policy *policy = export->policy;
	const char *flag = !rf_export_can(export, RF_CAN_READ_TIER)  ? ""
			   : !export->gateway->exporter->default_key ? "give --tier tier and pass it to the script, "
			   : rf_export_can(export, RF_KEY_VARIABLE)  ? "give --tier with a variable such as '$plan', "
								     : "give --tier with a header such as X-Plan, ";

	return !rf_export_takes_logged_tiers(export) || export->tier_attribute || logs_have_tiers(export) ||
	       rf_fail(error,
		       "the policy takes its callers' tiers from the log, so %s would put them on '%s' (name logs "
		       "that have the tier, %sor list every caller under `callers` and say so with --field tier=)",
		       export->gateway->name, policy->default_tier, flag);
}

static bool has_callers(const struct rf_export *export, const char *tier)
{
	for (size_t i = 0; i < export->groups->len; i++) {
		const struct rf_caller_group *group = export->groups->pdata[i];
		if (g_str_equal(group->tier, tier) && (i == 0 || group->callers->len))
			return true;
	}
	return false;
}

static bool is_for_org(const struct rf_export *export, const char *name)
{
	const rf_tier *tier = rf_policy_tier(export->policy, name);

	return tier && tier->org;
}

/* The message names no caller, since a real name may be a secret. */
static bool check_listed(struct rf_export *export, const struct rf_caller_group *group, const char *caller,
			 GError **error)
{
	const char *gateway = export->gateway->name, *key = rf_attribute_words(export->config, export->key);
	bool is_address = rf_network_bits(export->config, caller), by_address = g_str_equal(export->key, RF_ADDRESS);

	if (!g_utf8_validate(caller, -1, NULL))
		return rf_fail(error,
			       "a caller on '%s' would lose its limits: its name is not UTF-8 (leave its lines out of "
			       "the logs)",
			       group->tier);
	if (!rf_export_lists_callers(export))
		return rf_fail(error,
			       "callers on '%s' would lose their limits: %s cannot tell callers apart by %s (%s)",
			       group->tier, gateway, key,
			       rf_export_can(export, RF_LISTS_USER)
				       ? "give --key consumer if the policy's callers are your consumers' usernames"
				       : "export a policy with one tier and no listed callers, or to another gateway");
	if (!export->gateway->exporter->default_key || is_address == by_address ||
	    (is_address && rf_export_can(export, RF_CAN_FALL_BACK)))
		return true;
	return rf_fail(error, "callers on '%s' would lose their limits: they are %s, and %s counts by %s (%s)",
		       group->tier, is_address ? "addresses" : "names", gateway, key,
		       is_address ? "give --key address, or limit requests with no key by `anonymous: true`"
				  : "name their field with --key");
}

static void add_if_hidden(GHashTable *hidden, const char **example, const char *name)
{
	if (rf_is_hidden_name(name) && g_hash_table_add(hidden, (void *)name) && !*example)
		*example = name;
}

static bool check_names_are_real(const struct rf_export *export, GError **error)
{
	GHashTable *hidden = rf_config_table(export->config);
	const char *example = NULL;
	bool writes_orgs = false;

	for (size_t p = 0; p < export->groups->len; p++) {
		const GPtrArray *callers = ((const struct rf_caller_group *)export->groups->pdata[p])->callers;
		for (size_t i = 0; i < callers->len; i++)
			add_if_hidden(hidden, &example, callers->pdata[i]);
	}
	for (size_t i = 0; rf_export_can(export, RF_CAN_COUNT_ANY) && i < export->limits->len; i++)
		writes_orgs |= rf_counts_by(((const struct rf_exported_limit *)export->limits->pdata[i])->limit, "org");
	for (size_t i = 0; writes_orgs && i < export->policy->callers->len; i++) {
		const rf_assignment *assignment = export->policy->callers->pdata[i];
		if (assignment->org)
			add_if_hidden(hidden, &example, assignment->caller);
	}
	return !example ||
	       rf_fail(error,
		       "no request carries a fingerprint or a shortened key, such as %s, so %s would lose the limits "
		       "that the policy gives them (%s)",
		       example, rf_counted(g_hash_table_size(hidden), "caller").text,
		       export->request->callers_file
			       ? "add their real names to the callers file, or take them out of the policy"
			       : "give --callers a CSV with the real names in a column headed `caller`");
}

/* If the gateway cannot exempt networks, a limit would refuse the very callers that the policy exempts. */
static bool check_networks(const struct rf_export *export, GError **error)
{
	for (size_t i = 0; !rf_export_can(export, RF_CAN_NETWORKS) && i < export->limits->len; i++) {
		const rf_caller_list *exempt =
			((const struct rf_exported_limit *)export->limits->pdata[i])->limit->exempt;
		if (exempt)
			return rf_fail(
				error,
				"%s would be limited: the export to %s cannot exempt addresses or networks (route "
				"them past the limits yourself, and take them out of `exempt`)",
				rf_caller_list_name(exempt, 0), export->gateway->name);
	}
	return true;
}

bool rf_export_check_callers(struct rf_export *export, GError **error)
{
	if (export->gateway->exporter->describes_only)
		return true;
	if (!check_tiers_are_known(export, error) ||
	    (rf_export_lists_callers(export) && !check_names_are_real(export, error)))
		return false;
	if (export->tierless_callers)
		return rf_fail(error,
			       "--tier: the tier of %s with an override, seats or a limit's exemption is not known "
			       "(give it under `callers`, or name logs that have it)",
			       rf_counted(export->tierless_callers, "caller").text);
	for (size_t p = 0; p < export->groups->len; p++) {
		const struct rf_caller_group *group = export->groups->pdata[p];

		for (size_t i = 0; i < group->callers->len; i++)
			if (!check_listed(export, group, group->callers->pdata[i], error))
				return false;
		if (!export->tier_attribute && !export->patches && !has_callers(export, group->tier) &&
		    !is_for_org(export, group->tier))
			rf_export_note(export, NULL, "no caller is on the tier %s (list them under `callers`)",
				       group->tier);
	}
	if (logs_have_tiers(export) && !export->tier_attribute && export->policy->tiers->len > 1)
		rf_export_note(export, NULL,
			       "tiers are as the logs last showed them, and any other caller is on %s (export again "
			       "when they change)",
			       export->policy->default_tier);
	if (rf_policy_has_org_tiers(export->policy) && !export->gateway->exporter->has_teams)
		rf_export_note(export, NULL,
			       "an org's tier goes only to the callers that the policy or the logs put in that org, "
			       "and any other is on %s",
			       export->policy->default_tier);
	return check_networks(export, error);
}

/*
 * Returns the caller's name with `Bearer ` added or removed, or NULL if no request can carry that form. Both forms have
 * one fingerprint, so the policy takes them for one caller, and a user's own variable may hold either.
 */
static const char *other_form(const struct rf_export *export, const char *caller, bool was_hidden)
{
	bool in_authorization = g_strcmp0(rf_export_header(export), "authorization") == 0;

	if (g_ascii_strncasecmp(caller, RF_BEARER, strlen(RF_BEARER)) == 0)
		return in_authorization ? NULL : caller + strlen(RF_BEARER);
	if (strchr(caller, ' ') || rf_network_bits(export->config, caller))
		return NULL;
	bool never_has_scheme = export->gateway->exporter->default_key &&
				RF_ONE_OF(export->key, RF_USER, RF_ADDRESS, RF_HEADER "x-api-key");
	return in_authorization || (was_hidden && !never_has_scheme)
		       ? rf_config_printf(export->config, RF_BEARER "%s", caller)
		       : NULL;
}

/* Whether the policy or the logs know the caller by its fingerprint, as they do every token. */
static bool is_kept_as_fingerprint(const struct rf_export *export, const char *caller)
{
	const rf_policy *written = export->request->policy;
	const rf_input *input = export->request->facts ? rf_caller_facts_input(export->request->facts) : NULL;
	struct rf_words fingerprint = rf_fingerprint(rf_str_of(caller));

	return rf_policy_assignment(written, fingerprint.text) || rf_policy_override(written, fingerprint.text) ||
	       rf_caller_list_find(written->exempt, fingerprint.text) ||
	       (input && rf_input_find_caller(input, fingerprint.text) != RF_NO_NAME);
}

void rf_export_add_token_forms(struct rf_export *export)
{
	GHashTable *listed = rf_config_table(export->config);

	/* Where the gateway names callers itself, as consumers or by API key ids, the names are not tokens. */
	if (export->gateway->exporter->own_key_fields)
		return;
	for (size_t p = 0; p < export->groups->len; p++) {
		const GPtrArray *callers = ((const struct rf_caller_group *)export->groups->pdata[p])->callers;
		for (size_t i = 0; i < callers->len; i++)
			g_hash_table_add(listed, callers->pdata[i]);
	}
	for (size_t p = 0; p < export->groups->len; p++) {
		GPtrArray *callers = ((struct rf_caller_group *)export->groups->pdata[p])->callers;
		for (size_t i = 0, count = callers->len; i < count; i++) {
			const char *caller = callers->pdata[i];
			const char *other = other_form(export, caller, is_kept_as_fingerprint(export, caller));
			if (other && *other && g_hash_table_add(listed, (void *)other))
				g_ptr_array_add(callers, (void *)other);
		}
	}
}
