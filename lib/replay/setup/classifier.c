/*
 * Builds a classifier: resolves the keys, caller lists and routes of a policy to the ids and columns of one trace, and
 * fails if the log lacks a column that they need. classify.c then applies it to requests.
 */
#include "replay/setup/classifier.h"
#include "replay/setup/logged_fields.h"
#include "replay/setup/placement.h"

#include "log/format/roles.h"
#include "secret/secret.h"

static const struct role {
	const char *name;
	struct rf_key_part part;
	rf_fields fields;
} roles[] = {
	{ "caller", { RF_PART_CALLER, RF_FIELD_CALLER } },
	{ "org", { RF_PART_ORG, RF_FIELD_ORG }, RF_WITH(ORG) },
	{ "tier", { RF_PART_TIER, RF_FIELD_TIER } },
	{ "route", { RF_PART_ROUTE, RF_FIELD_ROUTE }, RF_WITH(ROUTE) },
	{ "address", { RF_PART_COLUMN, RF_FIELD_ADDRESS }, RF_WITH(ADDRESS) },
	{ "method", { RF_PART_COLUMN, RF_FIELD_METHOD }, RF_WITH(METHOD) },
	{ "path", { RF_PART_COLUMN, RF_FIELD_PATH }, RF_WITH(PATH) },
	{ "agent", { RF_PART_COLUMN, RF_FIELD_AGENT }, RF_WITH(AGENT) },
	{ "model", { RF_PART_COLUMN, RF_FIELD_MODEL }, RF_WITH(MODEL) },
	{ "host", { RF_PART_COLUMN, RF_FIELD_HOST }, RF_WITH(HOST) },
	{ "replica", { RF_PART_COLUMN, RF_FIELD_REPLICA }, RF_WITH(REPLICA) },
};

static const struct role *find_role(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
		if (g_str_equal(roles[i].name, name))
			return &roles[i];
	return NULL;
}

static bool fail_unlogged(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

static bool fail_unlogged(GError **error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	rf_fail(error, "%s", message);
	if (error)
		(*error)->code = RF_ERROR_UNLOGGED;
	return false;
}

static bool fail_for_role(const char *role, const char *subject, GError **error)
{
	return fail_unlogged(
		error,
		"%s needs each request's %s, and the log gives none (if it has one, map it with --field %s=NAME)",
		subject, role, role);
}

bool rf_require_column(const rf_input *input, enum rf_field field, const char *subject, GError **error)
{
	return (rf_trace_summary(input->trace)->fields & RF_FIELD_BIT(field)) ||
	       fail_for_role(RF_FIELD_BIT(field) & RF_URL_FIELDS ? "path" : rf_field_name(field), subject, error);
}

static const char *const *key_names(const rf_limit *limit)
{
	static const char *const caller[] = { "caller", NULL }, *const none[] = { NULL };
	return !limit->per ? caller : rf_limit_is_per(limit, "all") ? none : (const char *const *)limit->per;
}

static bool asks_for_identity(const rf_limit *limit)
{
	return limit->anonymous || (limit->missing != RF_MISSING_CALLER && g_strv_contains(key_names(limit), "caller"));
}

rf_fields rf_key_fields(const rf_limit *limit)
{
	rf_fields fields = 0;
	for (const char *const *name = key_names(limit); *name; name++) {
		const struct role *role = find_role(*name);
		fields |= role ? role->fields : RF_WITH(CUSTOM);
	}
	if (asks_for_identity(limit) || limit->missing == RF_MISSING_ADDRESS ||
	    rf_caller_list_has_addresses(limit->exempt) || rf_caller_list_has_addresses(limit->only))
		fields |= RF_WITH(ADDRESS);
	return fields;
}

enum rf_scope rf_key_scope(const rf_limit *limit)
{
	const char *const *names = key_names(limit);
	if (limit->missing == RF_MISSING_SHARED)
		return RF_SCOPE_ALL;
	if (g_strv_contains(names, "caller"))
		return RF_SCOPE_CALLER;
	return g_strv_contains(names, "org") && limit->missing != RF_MISSING_ADDRESS ? RF_SCOPE_ORG : RF_SCOPE_ALL;
}

static const rf_names *names_of(const rf_classifier *classifier, enum rf_field field)
{
	return rf_trace_names(classifier->input->trace, field);
}

static bool has_column(const rf_classifier *classifier, enum rf_field field)
{
	return rf_trace_summary(classifier->input->trace)->fields & RF_FIELD_BIT(field);
}

static bool *list_addresses(const rf_classifier *classifier, const rf_caller_list *caller_list)
{
	const rf_names *addresses = names_of(classifier, RF_FIELD_ADDRESS);
	bool *listed = g_new0(bool, rf_names_count(addresses));
	for (uint32_t id = 1; id < rf_names_count(addresses); id++)
		listed[id] = rf_caller_list_find(caller_list, rf_names_text(addresses, id)) != NULL;
	for (size_t i = 0; classifier->input->masked && i < rf_caller_list_length(caller_list); i++) {
		uint32_t id = rf_names_find(
			addresses, rf_str_of(rf_fingerprint(rf_str_of(rf_caller_list_name(caller_list, i))).text));
		if (id != RF_NO_NAME)
			listed[id] = true;
	}
	return listed;
}

static bool resolve_caller_list(const rf_classifier *classifier, rf_caller_facts *facts,
				const rf_caller_list *caller_list, struct rf_listed_ids *ids, GError **error)
{
	const char *network = rf_caller_facts_hidden_network(facts, caller_list);
	if (network)
		return rf_fail(error,
			       "addresses are masked, so no request can be placed in the policy's network %s (list its "
			       "addresses one by one, or read the logs unmasked)",
			       network);
	ids->callers = caller_list ? rf_caller_facts_listed(facts, caller_list) : NULL;
	if (!rf_caller_list_has_addresses(caller_list))
		return true;
	if (has_column(classifier, RF_FIELD_ADDRESS))
		ids->addresses = list_addresses(classifier, caller_list);
	else
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_NO_ADDRESSES });
	return true;
}

static void clear_listed_ids(struct rf_listed_ids *ids)
{
	g_free(ids->callers);
	g_free(ids->addresses);
}

static void find_anonymous_callers(rf_classifier *classifier)
{
	if (classifier->caller_at_address || !has_column(classifier, RF_FIELD_ADDRESS))
		return;
	const rf_names *addresses = names_of(classifier, RF_FIELD_ADDRESS);
	classifier->caller_at_address = g_new(uint32_t, rf_names_count(addresses));
	classifier->caller_at_address[0] = RF_NO_NAME;
	for (uint32_t id = 1; id < rf_names_count(addresses); id++)
		classifier->caller_at_address[id] =
			rf_input_find_caller(classifier->input, rf_names_text(addresses, id));
}

uint32_t rf_classifier_org(const rf_classifier *classifier, const char *name)
{
	uint32_t id = rf_names_find(names_of(classifier, RF_FIELD_ORG), rf_str_of(name));
	if (id == RF_NO_NAME && classifier->input->masked)
		id = rf_names_find(names_of(classifier, RF_FIELD_ORG), rf_str_of(rf_fingerprint(rf_str_of(name)).text));
	return id != RF_NO_NAME ? id : GPOINTER_TO_UINT(g_hash_table_lookup(classifier->unlogged_orgs, name));
}

const char *rf_classifier_org_name(const rf_classifier *classifier, uint32_t caller)
{
	uint32_t org = classifier->org_of[caller];
	GHashTableIter unlogged;
	g_hash_table_iter_init(&unlogged, classifier->unlogged_orgs);
	for (void *name, *id; g_hash_table_iter_next(&unlogged, &name, &id);)
		if (GPOINTER_TO_UINT(id) == org)
			return name;
	return org ? rf_names_text(names_of(classifier, RF_FIELD_ORG), org) : NULL;
}

/* An org that only the policy knows gets an id past those of the log. */
static uint32_t add_org(rf_classifier *classifier, const char *name)
{
	if (*name && rf_classifier_org(classifier, name) == 0)
		g_hash_table_insert(classifier->unlogged_orgs, (char *)name, GUINT_TO_POINTER(classifier->org_count++));
	return rf_classifier_org(classifier, name);
}

static bool find_orgs(rf_classifier *classifier, rf_caller_facts *facts, GError **error)
{
	const struct rf_logged_caller *logged = classifier->org_of ? NULL : rf_caller_facts_callers(facts, error);
	g_autofree const char **orgs = logged ? rf_policy_orgs(facts, classifier->policy, error) : NULL;
	if (!orgs)
		return classifier->org_of != NULL;
	uint32_t count = rf_trace_summary(classifier->input->trace)->caller_count;
	g_autofree bool *varies = g_new(bool, count);
	classifier->org_of = g_new(uint32_t, count);
	classifier->org_count = rf_names_count(names_of(classifier, RF_FIELD_ORG));
	for (uint32_t caller = 0; caller < count; caller++) {
		classifier->org_of[caller] = orgs[caller] ? add_org(classifier, orgs[caller]) : logged[caller].org;
		varies[caller] = !orgs[caller] && logged[caller].several_orgs;
	}
	if (memchr(varies, true, count))
		classifier->org_varies = g_steal_pointer(&varies);
	return true;
}

bool rf_require_route_columns(const rf_classifier *classifier, const char *subject, GError **error)
{
	const char *role = rf_unlogged_route_role(classifier->policy, classifier->input->trace);
	return !role || fail_for_role(role, subject, error);
}

static bool read_part(rf_classifier *classifier, const char *name, const char *subject, struct rf_key_part *part,
		      GError **error)
{
	const struct role *role = find_role(name);
	if (role) {
		*part = role->part;
		if (part->kind == RF_PART_ORG && classifier->org_count <= 1 && !rf_logs_state_orgs(classifier->input))
			return fail_unlogged(
				error,
				"%s is per org, and neither the log nor the policy's `callers` gives an org "
				"(map it with --field org=NAME)",
				subject);
		if (part->kind == RF_PART_ROUTE && classifier->policy->routes->len > 0)
			return rf_require_route_columns(classifier, subject, error);
		bool logged = part->kind == RF_PART_COLUMN || part->kind == RF_PART_ROUTE;
		return !logged || rf_require_column(classifier->input, part->column, subject, error);
	}
	if (classifier->routes && rf_router_has_parameter(classifier->routes->router, name)) {
		*part = (struct rf_key_part){ .kind = RF_PART_PARAMETER, .name = name };
		return true;
	}
	*part = (struct rf_key_part){ RF_PART_COLUMN, rf_trace_find_custom(classifier->input->trace, name) };
	return (part->column != RF_FIELD_COUNT && has_column(classifier, part->column)) ||
	       fail_unlogged(
		       error,
		       "%s is per '%s', which is neither a field of the log nor a parameter of its paths (map it with "
		       "--field %s=NAME)",
		       subject, name, name);
}

static void free_key_spec(void *data)
{
	struct rf_key_spec *key_spec = data;
	clear_listed_ids(&key_spec->exempt);
	clear_listed_ids(&key_spec->only);
	g_free(key_spec->parts);
	g_free(key_spec->label);
	g_free(key_spec);
}

static bool require_columns(const rf_classifier *classifier, const rf_limit *limit, const char *subject, GError **error)
{
	bool routed = limit->routes || limit->except || (limit->route_costs && limit->route_costs->len > 0) ||
		      rf_cost_differs_by_route(classifier->policy->costs, limit->cost_name) ||
		      rf_cost_differs_by_route(classifier->policy->costs, limit->reserve_name);
	return (!routed || rf_require_route_columns(classifier, subject, error)) &&
	       (!rf_limit_reads_cost_column(limit) ||
		rf_require_column(classifier->input, RF_FIELD_COST, subject, error)) &&
	       (!limit->anonymous || rf_require_column(classifier->input, RF_FIELD_ADDRESS, subject, error));
}

static bool add_key_spec(rf_classifier *classifier, rf_caller_facts *facts, const rf_limit *limit, GError **error)
{
	const char *const *names = key_names(limit);
	struct rf_key_spec *key_spec = g_new0(struct rf_key_spec, 1);
	g_hash_table_insert(classifier->key_specs, (rf_limit *)limit, key_spec);
	key_spec->limit = limit;
	key_spec->label = rf_limit_label(limit);
	key_spec->number = g_hash_table_size(classifier->key_specs);
	key_spec->part_count = g_strv_length((char **)names);
	key_spec->parts = g_new0(struct rf_key_part, key_spec->part_count);
	key_spec->by_caller = rf_limit_is_per(limit, "caller") && limit->missing != RF_MISSING_SHARED;
	if (!resolve_caller_list(classifier, facts, limit->exempt, &key_spec->exempt, error) ||
	    !resolve_caller_list(classifier, facts, limit->only, &key_spec->only, error))
		return false;
	key_spec->filters = classifier->exempt.callers || limit->exempt || limit->only || limit->anonymous ||
			    (key_spec->by_caller && limit->missing == RF_MISSING_UNLIMITED);
	if (asks_for_identity(limit))
		find_anonymous_callers(classifier);
	if (g_strv_contains(names, "org") && !find_orgs(classifier, facts, error))
		return false;

	g_autofree char *subject = rf_limit_subject(classifier->policy, limit);
	for (size_t i = 0; i < key_spec->part_count; i++)
		if (!read_part(classifier, names[i], subject, &key_spec->parts[i], error))
			return false;
	return require_columns(classifier, limit, subject, error);
}

char *rf_limit_subject(const rf_policy *policy, const rf_limit *limit)
{
	g_autofree char *label = rf_limit_label(limit);
	if (policy->file && limit->line > 0)
		return g_strdup_printf("%s:%" G_GINT64_FORMAT ": the limit '%s'", policy->file, limit->line, label);
	return g_strdup_printf("the limit '%s'", label);
}

static bool open_routes(rf_classifier *classifier, rf_caller_facts *facts, GError **error)
{
	const rf_policy *policy = classifier->policy;
	if (policy->routes->len == 0 || rf_unlogged_route_role(policy, classifier->input->trace))
		return true;
	classifier->routes = rf_route_finder_new(facts, policy, error);
	return classifier->routes != NULL;
}

static bool uses_seats(const GPtrArray *limits)
{
	for (guint i = 0; i < limits->len; i++)
		if (((const rf_limit *)limits->pdata[i])->per_seat)
			return true;
	return false;
}

rf_classifier *rf_classifier_new(rf_caller_facts *facts, const rf_policy *policy, const GPtrArray *limits,
				 GError **error)
{
	g_autoptr(rf_classifier) classifier = g_new0(rf_classifier, 1);
	classifier->policy = policy;
	classifier->input = rf_caller_facts_input(facts);
	classifier->key_specs = g_hash_table_new_full(NULL, NULL, NULL, free_key_spec);
	classifier->unlogged_orgs = g_hash_table_new(g_str_hash, g_str_equal);
	classifier->uses_seats = uses_seats(limits);
	if (!resolve_caller_list(classifier, facts, policy->exempt, &classifier->exempt, error) ||
	    !open_routes(classifier, facts, error) || (classifier->uses_seats && !find_orgs(classifier, facts, error)))
		return NULL;
	for (guint i = 0; i < limits->len; i++)
		if (!add_key_spec(classifier, facts, limits->pdata[i], error))
			return NULL;
	return g_steal_pointer(&classifier);
}

void rf_classifier_free(rf_classifier *classifier)
{
	if (!classifier)
		return;
	rf_route_finder_free(classifier->routes);
	g_hash_table_unref(classifier->key_specs);
	g_hash_table_unref(classifier->unlogged_orgs);
	clear_listed_ids(&classifier->exempt);
	g_free(classifier->caller_at_address);
	g_free(classifier->org_of);
	g_free(classifier->org_varies);
	g_free(classifier);
}
