/*
 * Chooses the attributes of a request by which the gateway will count. It goes by --key, the policy and the logs, and
 * fails where they disagree. A role is what a field means to the policy: the caller, the tier, the org and so on.
 */
#include "gateway/config/networks.h"
#include "gateway/export/internal.h"
#include "gateway/export/real_names.h"
#include "replay/setup/logged_fields.h"

static unsigned key_capability(const char *attribute)
{
	if (g_str_has_prefix(attribute, RF_HEADER) || strchr(attribute, '('))
		return RF_KEY_HEADER;
	return g_str_equal(attribute, RF_ADDRESS) ? RF_KEY_ADDRESS
	       : g_str_equal(attribute, RF_USER)  ? RF_KEY_USER
						  : RF_KEY_VARIABLE;
}

/* The attribute's name must be safe in any syntax, and its value must be known before the backend answers. */
bool rf_export_can_read(const struct rf_export *export, const char *attribute)
{
	if (rf_name_matches("\\A[\\w.]+\\([\\w.-]+\\)\\z", attribute))
		return rf_export_can(export, RF_CAN_READ_SAMPLES);
	return rf_name_matches("\\A(header:\\w[\\w-]*|\\$?\\w+)\\z", attribute) &&
	       !rf_name_matches("^\\$(upstream|sent)_", attribute) && rf_export_can(export, key_capability(attribute));
}

bool rf_export_lists_callers(const struct rf_export *export)
{
	return rf_export_can(export, key_capability(export->key) << RF_KEY_TO_LISTS);
}

const char *rf_field_of_role(const rf_log_settings *settings, const char *role)
{
	return rf_value_of_role(rf_log_settings_get(settings, "fields"), role);
}

const char *rf_given_attribute(const struct rf_export *export, const char *role)
{
	const char *field = NULL;

	for (const char *const *key = export->request->keys; key && *key; key++) {
		const char *named = rf_value_of_role((const char *const[]){ *key, NULL }, role);
		field = named ? named : !strchr(*key, '=') && g_str_equal(role, "caller") ? *key : field;
	}
	return field ? rf_parse_attribute(export->config, field) : NULL;
}

/* A field that is merely called `caller` or `key` does not contradict the gateway's default key. */
static bool is_generic_name(const struct rf_export *export, const char *field)
{
	return !rf_attribute_of_field(export, field) &&
	       rf_name_matches("(?i)^(caller|(api_?)?key|capture\\d+|extra\\d+)$", field);
}

const char *rf_fitted_caller_field(const struct rf_export *export)
{
	const struct rf_fitted_fields *fitted = &export->policy->fitted_to;

	return fitted->caller ? fitted->caller : fitted->address ? "" : NULL;
}

/* The field to which the policy was fitted or, where that tells nothing, the caller's field in the logs given. */
static const char *detected_caller_field(const struct rf_export *export)
{
	const char *fitted = rf_fitted_caller_field(export);

	if (!export->request->facts || (fitted && !is_generic_name(export, fitted)))
		return fitted;
	char *logged = rf_logged_caller_field(rf_caller_facts_input(export->request->facts));
	return logged ? rf_config_keep(export->config, logged, g_free) : fitted ? fitted : "";
}

bool rf_any_limit(const rf_policy *policy, bool (*test)(const rf_limit *limit, const char *role), const char *role)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	size_t i = 0;

	while (i < limits->len && !test(limits->pdata[i], role))
		i++;
	return i < limits->len;
}

static bool has_names(const struct rf_export *export, const rf_caller_list *caller_list)
{
	size_t i = 0;

	while (i < rf_caller_list_length(caller_list) &&
	       rf_network_bits(export->config, rf_caller_list_name(caller_list, i)))
		i++;
	return i < rf_caller_list_length(caller_list);
}

/* Whether anything that the policy does depends on who the caller is. */
static bool needs_caller(const struct rf_export *export)
{
	const rf_policy *policy = export->policy;
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	bool needed = policy->tiers->len > 1 || policy->callers->len || policy->overrides->len ||
		      has_names(export, policy->exempt);

	for (size_t i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		needed |= rf_counts_by(limit, "caller") || limit->anonymous || has_names(export, limit->exempt) ||
			  has_names(export, limit->only);
	}
	return needed;
}

/* Whether the policy's addresses are those that a proxy forwarded, and so not the peers that a gateway sees. */
static bool addresses_are_forwarded(const struct rf_export *export)
{
	const char *named = rf_field_of_role(export->input, RF_ADDRESS);
	const char *field = named ? named : export->policy->fitted_to.address;
	const char *attribute = field ? rf_attribute_of_field(export, field) : NULL;

	return rf_log_settings_get(export->input, "trusted_proxies")[0] ||
	       (attribute && !g_str_equal(attribute, RF_ADDRESS));
}

/* Spells an attribute as --key takes it. */
static const char *flag_words(const struct rf_export *export, const char *attribute)
{
	if (g_str_has_prefix(attribute, RF_HEADER))
		return attribute + strlen(RF_HEADER);
	return *attribute == '$' ? rf_config_printf(export->config, "'%s'", attribute) : attribute;
}

/* The --key flag that an error suggests for a role, with the likeliest value. */
static const char *suggested_flag(const struct rf_export *export, const char *role, const char *field)
{
	const char *start = g_str_equal(role, "caller") ? "" : rf_config_printf(export->config, "%s=", role);

	if (!rf_export_can(export, RF_KEY_HEADER))
		return rf_config_printf(export->config, "--key %s%s", start, export->gateway->exporter->default_key);
	if (!*start && export->gateway->exporter->own_key_fields)
		return "--key consumer or --key HEADER";
	if (!rf_export_can(export, RF_KEY_VARIABLE))
		return rf_config_printf(export->config, "--key %sHEADER", start);
	bool variable = rf_name_matches("\\A(?!upstream_|sent_|extra\\d|capture\\d)\\w+\\z", field);
	return rf_config_printf(export->config, "--key %s'$%s' or --key %sHEADER", start, variable ? field : "VARIABLE",
				start);
}

static bool refuse_field(const struct rf_export *export, const char *role, const char *field, GError **error)
{
	const char *attribute = rf_attribute_of_field(export, field), *gateway = export->gateway->name;

	if (g_str_equal(export->gateway->exporter->default_key, RF_ADDRESS))
		return rf_fail(error,
			       "the policy's %s is the log's field '%s', but %s counts only by address (fit a policy "
			       "to addresses with recommend --field caller=, or export to another gateway)",
			       role, field, gateway);
	return rf_fail(error, "the policy's %s is the log's field '%s', %s (name what holds the same value with %s)",
		       role, field,
		       attribute
			       ? rf_config_printf(export->config, "which %s cannot read as a request arrives", gateway)
			       : "whose name does not tell where a request carries it",
		       suggested_flag(export, role, field));
}

/*
 * Whether --key contradicts the policy's field. It does not where it may be another name for the same value: a
 * variable of the user's own, or what stands in for a field that this gateway cannot use.
 */
static bool contradicts(const struct rf_export *export, const char *given, const char *field)
{
	const char *stated = rf_attribute_of_field(export, field);

	if (!stated)
		return g_str_equal(given, RF_ADDRESS) && rf_name_matches("(?i)key|token|user", field);
	if (g_str_equal(given, stated))
		return false;
	if (g_str_equal(stated, RF_ADDRESS))
		return !addresses_are_forwarded(export);
	if (g_str_equal(given, RF_ADDRESS))
		return !rf_name_matches("(?i)forwarded|[_-]ip$|addr", stated);
	if (key_capability(given) == RF_KEY_VARIABLE && key_capability(stated) != RF_KEY_VARIABLE)
		return false;
	return rf_export_can_read(export, stated) && rf_export_can(export, key_capability(stated) << RF_KEY_TO_LISTS);
}

/* The field that --key must agree with; NULL if there is none. */
static const char *field_to_agree_with(const struct rf_export *export, const char *role, const char *given)
{
	const char *named = rf_field_of_role(export->input, role), *fitted = rf_fitted_caller_field(export);

	if (named || !fitted || !g_str_equal(role, "caller"))
		return named;
	/* Many logs in the combined format have a key's header in place of the user. */
	bool may_be_header = g_strcmp0(rf_attribute_of_field(export, fitted), RF_USER) == 0 &&
			     key_capability(given) == RF_KEY_HEADER;
	return may_be_header ? NULL : fitted;
}

static bool check_given(const struct rf_export *export, const char *role, const char *given, GError **error)
{
	const char *field = field_to_agree_with(export, role, given);

	if (!rf_export_can_read(export, given))
		return rf_fail(error, "--key: %s cannot name the %s by %s (try %s)", export->gateway->name, role,
			       flag_words(export, given), flag_words(export, export->gateway->exporter->default_key));
	return !field || !contradicts(export, given, field) ||
	       rf_fail(error,
		       "--key: the policy's %s is %s, so %s would count by another key (leave --key out; or if both "
		       "hold the same value, say so with --field %s=%s)",
		       role, *field ? rf_config_printf(export->config, "the log's field '%s'", field) : "the address",
		       flag_words(export, given), role, rf_nginx_variable_name(export->config, given));
}

static bool is_bearer_token(const char *name)
{
	return g_ascii_strncasecmp(name, RF_BEARER, strlen(RF_BEARER)) == 0;
}

/* Whether callers are fingerprints although nothing masked them, which is how tokens are kept. */
static bool callers_were_tokens(const struct rf_export *export)
{
	const GPtrArray *listed = export->request->policy->callers;
	const rf_input *input = export->request->facts ? rf_caller_facts_input(export->request->facts) : NULL;
	bool hidden = false;

	if (rf_log_settings_masked(export->input) || (input && input->masked))
		return false;
	for (size_t i = 0; i < listed->len; i++)
		hidden |= rf_is_hidden_name(((const rf_assignment *)listed->pdata[i])->caller);
	for (uint32_t caller = 0; input && caller < rf_trace_summary(input->trace)->caller_count; caller++)
		hidden |= rf_is_hidden_name(rf_trace_caller(input->trace, caller));
	return hidden;
}

/* Chooses the key when no field is named: from the form of the listed callers' names, or else the gateway's default. */
static bool assume_key(struct rf_export *export, GError **error)
{
	const GPtrArray *callers = export->policy->callers;
	const char *format = rf_log_settings_get(export->input, "log_format")[0];
	size_t tokens = 0, addresses = 0;

	for (size_t i = 0; i < callers->len; i++) {
		const char *name = ((const rf_assignment *)callers->pdata[i])->caller;
		tokens += is_bearer_token(name);
		addresses += rf_network_bits(export->config, name) != NULL;
	}
	if (addresses && addresses == callers->len && rf_export_can(export, RF_KEY_ADDRESS))
		export->key = RF_ADDRESS;
	else if (tokens && rf_export_header(export))
		export->key = RF_HEADER "authorization";
	else if (rf_export_header(export) && callers_were_tokens(export))
		return rf_fail(error,
			       "the callers are fingerprints (fp-) or shortened keys, and nothing says where a request "
			       "carries the real ones (name that with --key, such as --key Authorization, and give "
			       "--callers a CSV with the real names)");
	else if (format && rf_export_header(export) && !rf_name_matches("(?i)x.api.key", format))
		return rf_fail(error,
			       "the policy's log_format has no X-Api-Key, and its input names no caller (name the "
			       "caller with %s, or with --key address)",
			       suggested_flag(export, "caller", ""));
	rf_export_note(export, NULL, "the caller is taken to be %s (name another with --key)",
		       rf_attribute_words(export->config, export->key));
	return true;
}

static bool choose_caller(struct rf_export *export, GError **error)
{
	const char *given = rf_given_attribute(export, "caller"), *field = rf_field_of_role(export->input, "caller");
	bool in_policy = field && g_strcmp0(field, rf_field_of_role(export->policy->input, "caller")) == 0;

	export->key = given ? given : export->gateway->exporter->default_key;
	if (given)
		return check_given(export, "caller", given, error);
	field = field ? field : detected_caller_field(export);
	const char *attribute = field ? rf_attribute_of_field(export, field) : NULL;
	if (attribute && rf_export_can_read(export, attribute)) {
		export->key = attribute;
		return true;
	}
	if (!needs_caller(export))
		return true;
	bool is_unknown =
		!field || (!in_policy && !g_str_equal(export->key, RF_ADDRESS) && is_generic_name(export, field));
	return is_unknown ? assume_key(export, error) : refuse_field(export, "caller", field, error);
}

static bool needs_address(const rf_limit *limit, const char *role)
{
	return rf_counts_by(limit, role) || limit->anonymous || rf_caller_list_has_addresses(limit->exempt) ||
	       rf_caller_list_has_addresses(limit->only);
}

/* Behind a proxy, a gateway that is not told so would give everyone the proxy's address, and one budget. */
static bool check_address(struct rf_export *export, GError **error)
{
	const char *given = rf_given_attribute(export, RF_ADDRESS);

	if (given && !g_str_equal(given, RF_ADDRESS))
		return rf_fail(error,
			       "--key: the address is the one that the gateway finds (write address=remote_addr)");
	if (given || !addresses_are_forwarded(export))
		return true;
	bool needed = g_str_equal(export->key, RF_ADDRESS) || rf_caller_list_has_addresses(export->policy->exempt) ||
		      rf_any_limit(export->policy, needs_address, RF_ADDRESS);
	if (needed && g_strcmp0(rf_given_attribute(export, "caller"), RF_ADDRESS) != 0)
		return rf_fail(error,
			       "the policy's addresses are those that a proxy forwards, but %s would count by the "
			       "proxy's own (have it take the forwarded address, as nginx's real_ip_header does, and "
			       "say so with --key address=remote_addr)",
			       export->gateway->name);
	rf_export_note(export, NULL, "an address is the proxy's own, unless %s is set to take the forwarded one",
		       export->gateway->name);
	return true;
}

static bool callers_name_orgs(const rf_policy *policy)
{
	for (size_t i = 0; i < policy->callers->len; i++)
		if (((const rf_assignment *)policy->callers->pdata[i])->org)
			return true;
	return false;
}

/* Whether the role is `org` or one of the user's own. The others mean the same to every gateway. */
static bool is_read_from_request(const struct rf_export *export, const char *role)
{
	if (g_str_equal(role, RF_HOST))
		return !rf_export_can(export, RF_CAN_COUNT_HOSTS) || rf_given_attribute(export, role);
	return !RF_ONE_OF(role, "caller", RF_ADDRESS, RF_PATH, RF_METHOD, "all", "tier", "route", "replica");
}

/*
 * Whether a request can supply each role that the limit counts by. If not, the limit is left out later, which is no
 * error since it only makes the gateway looser.
 */
static bool can_count_roles(const struct rf_export *export, const rf_limit *limit)
{
	for (char **role = limit->per; role && *role; role++) {
		const char *field = rf_field_of_role(export->input, *role);

		if (is_read_from_request(export, *role) && !rf_given_attribute(export, *role) && !(field && *field))
			return false;
		if (g_str_equal(*role, "org") && callers_name_orgs(export->policy))
			return false;
	}
	return limit->per && !limit->cost_logged && rf_export_can(export, RF_CAN_COUNT_ROLES);
}

static bool choose_role(struct rf_export *export, const char *role, GError **error)
{
	const char *given = rf_given_attribute(export, role), *field = rf_field_of_role(export->input, role);

	if (given && !check_given(export, role, given, error))
		return false;
	const char *attribute = given ? given : rf_attribute_of_field(export, field);
	if (!attribute || !rf_export_can_read(export, attribute))
		return refuse_field(export, role, field, error);
	g_hash_table_insert(export->role_attributes, (void *)role, (void *)attribute);
	return true;
}

static bool choose_roles(struct rf_export *export, GError **error)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(export->policy);

	for (size_t i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];

		for (char **role = can_count_roles(export, limit) ? limit->per : NULL; role && *role; role++)
			if (is_read_from_request(export, *role) && !choose_role(export, *role, error))
				return false;
	}
	for (const char *const *key = export->request->keys; key && *key; key++) {
		g_autofree char *role = g_strndup(*key, strcspn(*key, "="));
		if (strchr(*key, '=') && !RF_ONE_OF(role, "caller", RF_ADDRESS) &&
		    !g_hash_table_contains(export->role_attributes, role))
			return rf_fail(error, "--key: %s (leave it out)",
				       rf_any_limit(export->policy, rf_counts_by, role)
					       ? rf_config_printf(export->config,
								  "%s cannot take this policy's %s from a request",
								  export->gateway->name, role)
					       : rf_config_printf(export->config, "no limit counts per %s", role));
	}
	return true;
}

/* An imported policy names the variable from which the gateway logs the tier, beside the callers that it lists. */
static const char *imported_tier_variable(struct rf_export *export)
{
	const char *field = rf_field_of_role(export->input, "tier");
	const char *attribute = field && *field ? rf_attribute_of_field(export, field) : NULL;

	if (export->request->facts || export->patches || !attribute || key_capability(attribute) != RF_KEY_VARIABLE ||
	    !rf_export_can_read(export, attribute) || !rf_export_can(export, RF_CAN_READ_TIER) ||
	    !rf_policy_assigns_tiers(export->policy))
		return NULL;
	rf_export_note(export, NULL,
		       "a caller that is not listed gets the tier in %s, which must be set before the limits run",
		       attribute);
	return attribute;
}

static bool choose_tier(struct rf_export *export, GError **error)
{
	const char *given = export->request->tier ? export->request->tier : imported_tier_variable(export);

	if (!given)
		return true;
	if (!rf_export_can(export, RF_CAN_READ_TIER))
		return rf_fail(error,
			       "--tier: the export to %s cannot read a tier from a request (name logs after it, and "
			       "their callers are listed)",
			       export->gateway->name);
	export->tier_attribute = rf_parse_attribute(export->config, given);
	if (!rf_export_can_read(export, export->tier_attribute))
		return rf_fail(error,
			       "--tier: %s cannot read '%s' as a request arrives (name a header, such as X-Plan)",
			       export->gateway->name, given);
	if (g_str_has_prefix(export->tier_attribute, RF_HEADER) && export->gateway->exporter->default_key)
		rf_export_note(export, NULL, "whoever sets %s chooses the tier: see that no client can",
			       rf_attribute_words(export->config, export->tier_attribute));
	return true;
}

bool rf_export_choose_keys(struct rf_export *export, GError **error)
{
	/* An export with no default key does not read requests itself: the user's own code names the caller. */
	if (!export->gateway->exporter->default_key) {
		export->key = RF_USER;
		return choose_tier(export, error);
	}
	return choose_caller(export, error) && check_address(export, error) && choose_roles(export, error) &&
	       choose_tier(export, error);
}
