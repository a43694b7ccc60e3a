#include "replay/setup/classifier.h"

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
	{ "replica", { RF_PART_COLUMN, RF_FIELD_REPLICA }, RF_WITH(REPLICA) },
};

static const struct role *find_role(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
		if (g_str_equal(roles[i].name, name))
			return &roles[i];
	return NULL;
}

static const char *role_of_field(enum rf_field field)
{
	for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
		if (roles[i].part.column == field && field != RF_FIELD_ROUTE)
			return roles[i].name;
	return field == RF_FIELD_DURATION ? "duration" : field == RF_FIELD_COST ? "cost" : "path";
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

bool rf_require_column(const rf_input *input, enum rf_field field, const char *subject, GError **error)
{
	const char *role = role_of_field(field);
	return (rf_trace_summary(input->trace)->fields & RF_FIELD_BIT(field)) ||
	       fail_unlogged(error,
			     "%s needs each request's %s, and the log gives none (if it has one, map it with --field "
			     "%s=NAME)",
			     subject, role, role);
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
	    rf_roster_has_addresses(limit->exempt) || rf_roster_has_addresses(limit->only))
		fields |= RF_WITH(ADDRESS);
	return fields;
}

rf_fields rf_route_fields(const rf_policy *policy)
{
	rf_fields fields = 0;
	for (guint i = 0; i < policy->routes->len; i++) {
		const rf_route *route = policy->routes->pdata[i];
		fields |= (route->methods ? RF_WITH(METHOD) : 0) | (route->paths || route->regex ? RF_WITH(PATH) : 0);
	}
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

static const rf_names *names_of(const rf_sorter *sorter, enum rf_field field)
{
	return rf_trace_names(sorter->input->trace, field);
}

static bool has_column(const rf_sorter *sorter, enum rf_field field)
{
	return rf_trace_summary(sorter->input->trace)->fields & RF_FIELD_BIT(field);
}

static bool *list_addresses(const rf_sorter *sorter, const rf_roster *roster)
{
	const rf_names *addresses = names_of(sorter, RF_FIELD_ADDRESS);
	bool *listed = g_new0(bool, rf_names_count(addresses));
	for (uint32_t id = 1; id < rf_names_count(addresses); id++)
		listed[id] = rf_roster_find(roster, rf_names_text(addresses, id)) != NULL;
	for (size_t i = 0; sorter->input->masked && i < rf_roster_length(roster); i++) {
		uint32_t id =
			rf_names_find(addresses, rf_str_of(rf_fingerprint(rf_str_of(rf_roster_name(roster, i))).text));
		if (id != RF_NO_NAME)
			listed[id] = true;
	}
	return listed;
}

static bool list_roster(const rf_sorter *sorter, rf_survey *survey, const rf_roster *roster, struct rf_listing *listing,
			GError **error)
{
	const char *network = rf_survey_hidden_network(survey, roster);
	if (network)
		return rf_fail(error,
			       "addresses are masked, so no request can be placed in the policy's network %s (list its "
			       "addresses one by one, or read the logs unmasked)",
			       network);
	listing->callers = roster ? rf_survey_listed(survey, roster) : NULL;
	if (!rf_roster_has_addresses(roster))
		return true;
	if (has_column(sorter, RF_FIELD_ADDRESS))
		listing->addresses = list_addresses(sorter, roster);
	else
		rf_survey_warn(
			survey, "no-addresses",
			"The log has no address field, so the policy's addresses and networks are matched against "
			"callers' names alone (if it has one, map it with --field address=NAME).");
	return true;
}

static void clear_listing(struct rf_listing *listing)
{
	g_free(listing->callers);
	g_free(listing->addresses);
}

static void find_unnamed_callers(rf_sorter *sorter)
{
	if (sorter->caller_at_address || !has_column(sorter, RF_FIELD_ADDRESS))
		return;
	const rf_names *addresses = names_of(sorter, RF_FIELD_ADDRESS);
	sorter->caller_at_address = g_new(uint32_t, rf_names_count(addresses));
	sorter->caller_at_address[0] = RF_NO_NAME;
	for (uint32_t id = 1; id < rf_names_count(addresses); id++)
		sorter->caller_at_address[id] = rf_input_find_caller(sorter->input, rf_names_text(addresses, id));
}

uint32_t rf_sorter_org(const rf_sorter *sorter, const char *name)
{
	uint32_t id = rf_names_find(names_of(sorter, RF_FIELD_ORG), rf_str_of(name));
	if (id == RF_NO_NAME && sorter->input->masked)
		id = rf_names_find(names_of(sorter, RF_FIELD_ORG), rf_str_of(rf_fingerprint(rf_str_of(name)).text));
	return id != RF_NO_NAME ? id : GPOINTER_TO_UINT(g_hash_table_lookup(sorter->unlogged_orgs, name));
}

/* An org that only the policy knows gets an id past those of the log. */
static uint32_t add_org(rf_sorter *sorter, const char *name)
{
	if (*name && rf_sorter_org(sorter, name) == 0)
		g_hash_table_insert(sorter->unlogged_orgs, (char *)name, GUINT_TO_POINTER(sorter->org_count++));
	return rf_sorter_org(sorter, name);
}

static bool find_orgs(rf_sorter *sorter, rf_survey *survey, GError **error)
{
	const struct rf_logged_caller *logged = sorter->org_of ? NULL : rf_survey_callers(survey, error);
	if (!logged)
		return sorter->org_of != NULL;
	uint32_t count = rf_trace_summary(sorter->input->trace)->caller_count;
	g_autofree bool *varies = g_new(bool, count);
	sorter->org_of = g_new(uint32_t, count);
	sorter->org_count = rf_names_count(names_of(sorter, RF_FIELD_ORG));
	for (uint32_t caller = 0; caller < count; caller++) {
		sorter->org_of[caller] = logged[caller].org;
		varies[caller] = logged[caller].several_orgs;
	}
	for (guint i = 0; i < sorter->policy->callers->len; i++) {
		const rf_assignment *assignment = sorter->policy->callers->pdata[i];
		uint32_t caller =
			assignment->org ? rf_input_find_caller(sorter->input, assignment->caller) : RF_NO_NAME;
		if (caller == RF_NO_NAME)
			continue;
		sorter->org_of[caller] = add_org(sorter, assignment->org);
		varies[caller] = false;
	}
	if (memchr(varies, true, count))
		sorter->org_varies = g_steal_pointer(&varies);
	return true;
}

bool rf_require_route_columns(const rf_sorter *sorter, const char *subject, GError **error)
{
	RF_EACH_FIELD (field, rf_route_fields(sorter->policy))
		if (!rf_require_column(sorter->input, field, subject, error))
			return false;
	return true;
}

static bool read_part(rf_sorter *sorter, const char *name, const char *subject, struct rf_key_part *part,
		      GError **error)
{
	const struct role *role = find_role(name);
	if (role) {
		*part = role->part;
		if (part->kind == RF_PART_ORG && sorter->org_count <= 1)
			return fail_unlogged(
				error,
				"%s is per org, and neither the log nor the policy's `callers` gives an org "
				"(map it with --field org=NAME)",
				subject);
		if (part->kind == RF_PART_ROUTE && sorter->policy->routes->len > 0)
			return rf_require_route_columns(sorter, subject, error);
		bool logged = part->kind == RF_PART_COLUMN || part->kind == RF_PART_ROUTE;
		return !logged || rf_require_column(sorter->input, part->column, subject, error);
	}
	if (sorter->router && rf_router_has_parameter(sorter->router, name)) {
		*part = (struct rf_key_part){ .kind = RF_PART_PARAMETER, .name = name };
		return true;
	}
	*part = (struct rf_key_part){ RF_PART_COLUMN, rf_trace_find_custom(sorter->input->trace, name) };
	return (part->column != RF_FIELD_COUNT && has_column(sorter, part->column)) ||
	       fail_unlogged(
		       error,
		       "%s is per '%s', which is neither a field of the log nor a parameter of its paths (map it with "
		       "--field %s=NAME)",
		       subject, name, name);
}

static void free_keying(void *data)
{
	struct rf_keying *keying = data;
	clear_listing(&keying->exempt);
	clear_listing(&keying->only);
	g_free(keying->parts);
	g_free(keying->label);
	g_free(keying);
}

static bool require_columns(const rf_sorter *sorter, const rf_limit *limit, const char *subject, GError **error)
{
	bool routed = limit->routes || limit->except || (limit->route_costs && limit->route_costs->len > 0);
	return (!routed || rf_require_route_columns(sorter, subject, error)) &&
	       (!limit->cost_logged || rf_require_column(sorter->input, RF_FIELD_COST, subject, error)) &&
	       (!limit->anonymous || rf_require_column(sorter->input, RF_FIELD_ADDRESS, subject, error));
}

static bool add_keying(rf_sorter *sorter, rf_survey *survey, const rf_limit *limit, GError **error)
{
	const char *const *names = key_names(limit);
	struct rf_keying *keying = g_new0(struct rf_keying, 1);
	g_hash_table_insert(sorter->keyings, (rf_limit *)limit, keying);
	keying->limit = limit;
	keying->label = rf_limit_label(limit);
	keying->number = g_hash_table_size(sorter->keyings);
	keying->part_count = g_strv_length((char **)names);
	keying->parts = g_new0(struct rf_key_part, keying->part_count);
	keying->by_caller = rf_limit_is_per(limit, "caller") && limit->missing != RF_MISSING_SHARED;
	if (!list_roster(sorter, survey, limit->exempt, &keying->exempt, error) ||
	    !list_roster(sorter, survey, limit->only, &keying->only, error))
		return false;
	keying->filters = sorter->exempt.callers || limit->exempt || limit->only || limit->anonymous ||
			  (keying->by_caller && limit->missing == RF_MISSING_UNLIMITED);
	if (asks_for_identity(limit))
		find_unnamed_callers(sorter);
	if (g_strv_contains(names, "org") && !find_orgs(sorter, survey, error))
		return false;

	g_autofree char *subject = rf_limit_subject(sorter->policy, limit);
	for (size_t i = 0; i < keying->part_count; i++)
		if (!read_part(sorter, names[i], subject, &keying->parts[i], error))
			return false;
	return require_columns(sorter, limit, subject, error);
}

char *rf_limit_subject(const rf_policy *policy, const rf_limit *limit)
{
	g_autofree char *label = rf_limit_label(limit);
	if (policy->file && limit->line > 0)
		return g_strdup_printf("%s:%" G_GINT64_FORMAT ": the limit '%s'", policy->file, limit->line, label);
	return g_strdup_printf("the limit '%s'", label);
}

static bool names_method(const GPtrArray *routes, const char *method)
{
	for (guint i = 0; i < routes->len; i++)
		for (char **named = ((const rf_route *)routes->pdata[i])->methods; named && *named; named++)
			if (g_ascii_strcasecmp(*named, method) == 0)
				return true;
	return false;
}

static void classify_methods(rf_sorter *sorter)
{
	const rf_names *methods = names_of(sorter, RF_FIELD_METHOD);
	sorter->method_class = g_new0(uint32_t, rf_names_count(methods));
	sorter->method_classes = 1;
	for (uint32_t id = 0; id < rf_names_count(methods); id++)
		if (names_method(sorter->policy->routes, rf_names_text(methods, id)))
			sorter->method_class[id] = (uint32_t)sorter->method_classes++;
}

/* Policies with the same routes share one cache, from pass to pass. */
static void open_route_cache(rf_sorter *sorter, rf_survey *survey)
{
	g_autoptr(GString) name = g_string_new("routes");
	for (guint i = 0; i < sorter->policy->routes->len; i++) {
		const rf_route *route = sorter->policy->routes->pdata[i];
		g_autofree char *pattern = rf_route_pattern(route);
		g_autofree char *methods = route->methods ? g_strjoinv(",", route->methods) : g_strdup("");
		g_string_append_printf(name, "\n%s %zu %s", methods, pattern ? strlen(pattern) : 0,
				       pattern ? pattern : "");
	}
	classify_methods(sorter);
	size_t entries = rf_names_count(names_of(sorter, RF_FIELD_PATH)) * sorter->method_classes;
	sorter->routes = rf_survey_memo(survey, name->str, entries * sizeof(*sorter->routes));
}

static bool open_router(rf_sorter *sorter, rf_survey *survey, GError **error)
{
	const rf_policy *policy = sorter->policy;
	if (policy->routes->len == 0 || rf_route_fields(policy) & ~rf_trace_summary(sorter->input->trace)->fields)
		return true;
	if (policy->routes->len > UINT16_MAX - RF_ROUTE_OFFSET)
		return rf_fail(error, "a policy can have %d routes at most", UINT16_MAX - RF_ROUTE_OFFSET);
	sorter->router = rf_router_new(policy->routes, policy->file, error);
	if (sorter->router)
		open_route_cache(sorter, survey);
	return sorter->router != NULL;
}

static bool uses_seats(const GPtrArray *limits)
{
	for (guint i = 0; i < limits->len; i++)
		if (((const rf_limit *)limits->pdata[i])->per_seat)
			return true;
	return false;
}

rf_sorter *rf_sorter_new(rf_survey *survey, const rf_policy *policy, const GPtrArray *limits, GError **error)
{
	g_autoptr(rf_sorter) sorter = g_new0(rf_sorter, 1);
	sorter->policy = policy;
	sorter->input = rf_survey_input(survey);
	sorter->keyings = g_hash_table_new_full(NULL, NULL, NULL, free_keying);
	sorter->unlogged_orgs = g_hash_table_new(g_str_hash, g_str_equal);
	sorter->uses_seats = uses_seats(limits);
	if (!list_roster(sorter, survey, policy->exempt, &sorter->exempt, error) ||
	    !open_router(sorter, survey, error) || (sorter->uses_seats && !find_orgs(sorter, survey, error)))
		return NULL;
	for (guint i = 0; i < limits->len; i++)
		if (!add_keying(sorter, survey, limits->pdata[i], error))
			return NULL;
	return g_steal_pointer(&sorter);
}

void rf_sorter_free(rf_sorter *sorter)
{
	if (!sorter)
		return;
	g_clear_pointer(&sorter->router, rf_router_free);
	g_hash_table_unref(sorter->keyings);
	g_hash_table_unref(sorter->unlogged_orgs);
	clear_listing(&sorter->exempt);
	g_free(sorter->method_class);
	g_free(sorter->caller_at_address);
	g_free(sorter->org_of);
	g_free(sorter->org_varies);
	g_free(sorter);
}
