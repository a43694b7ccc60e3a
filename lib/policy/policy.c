/* Builds, copies and searches a policy in memory, and works out which limits apply to a tier or a caller. */
#include "policy/policy.h"

static void tier_free(void *data)
{
	rf_tier *tier = data;
	g_free(tier->name);
	g_free(tier->extends);
	g_strfreev(tier->org);
	g_ptr_array_unref(tier->limits);
	rf_yaml_free(tier->clients);
	g_free(tier->comment);
	g_free(tier);
}

static void assignment_free(void *data)
{
	rf_assignment *assignment = data;
	g_free(assignment->caller);
	g_free(assignment->tier);
	g_free(assignment->org);
	g_clear_pointer(&assignment->details, g_ptr_array_unref);
	g_free(assignment->comment);
	g_free(assignment);
}

rf_policy *rf_policy_new(void)
{
	rf_policy *policy = g_new(rf_policy, 1);
	*policy = (rf_policy){
		.input = rf_log_settings_new(),
		.routes = g_ptr_array_new_with_free_func((GDestroyNotify)rf_route_free),
		.costs = rf_costs_new(),
		.limits = rf_limits_new(),
		.tiers = g_ptr_array_new_with_free_func(tier_free),
		.callers = g_ptr_array_new_with_free_func(assignment_free),
		.detail_headings = g_ptr_array_new_with_free_func(g_free),
		.overrides = g_ptr_array_new_with_free_func(tier_free),
		.targets = rf_default_targets(),
		.caller_index = g_hash_table_new(g_str_hash, g_str_equal),
		.override_index = g_hash_table_new(g_str_hash, g_str_equal),
	};
	return policy;
}

void rf_fitted_fields_clear(struct rf_fitted_fields *fields)
{
	g_clear_pointer(&fields->caller, g_free);
	g_clear_pointer(&fields->address, g_free);
	g_clear_pointer(&fields->tier, g_free);
}

void rf_policy_free(rf_policy *policy)
{
	if (!policy)
		return;
	g_free(policy->file);
	g_free(policy->comment);
	rf_log_settings_free(policy->input);
	rf_fitted_fields_clear(&policy->fitted_to);
	g_ptr_array_unref(policy->routes);
	g_ptr_array_unref(policy->costs);
	g_ptr_array_unref(policy->limits);
	g_ptr_array_unref(policy->tiers);
	g_free(policy->default_tier);
	g_ptr_array_unref(policy->callers);
	g_ptr_array_unref(policy->detail_headings);
	g_free(policy->callers_file);
	g_ptr_array_unref(policy->overrides);
	rf_caller_list_free(policy->exempt);
	rf_caller_list_free(policy->targets.excused);
	rf_policy_clear_sections(policy);
	rf_yaml_free(policy->written.clients);
	rf_yaml_free(policy->written.deployment);
	rf_yaml_free(policy->written.providers);
	rf_yaml_free(policy->written.chains);
	rf_yaml_free(policy->written.teams);
	g_hash_table_unref(policy->caller_index);
	g_hash_table_unref(policy->override_index);
	g_free(policy);
}

static void copy_limits(GPtrArray *to, const GPtrArray *from)
{
	for (guint i = 0; i < from->len; i++)
		g_ptr_array_add(to, rf_limit_copy(from->pdata[i]));
}

static void copy_tiers(rf_policy *to, const GPtrArray *from, rf_tier *(*add)(rf_policy *, const char *))
{
	for (guint i = 0; i < from->len; i++) {
		const rf_tier *tier = from->pdata[i];
		rf_tier *copy = add(to, tier->name);
		copy->extends = g_strdup(tier->extends);
		copy->org = g_strdupv(tier->org);
		copy_limits(copy->limits, tier->limits);
		copy->clients = rf_yaml_copy(tier->clients);
		copy->line = tier->line;
		copy->comment = g_strdup(tier->comment);
	}
}

static void copy_callers(rf_policy *to, const GPtrArray *from)
{
	for (guint i = 0; i < from->len; i++) {
		const rf_assignment *assignment = from->pdata[i];
		rf_assignment *copy = rf_policy_assign(to, assignment->caller, assignment->tier);
		copy->org = g_strdup(assignment->org);
		copy->seats = assignment->seats;
		/* Details do not change once they are read, so copies share them. */
		copy->details = assignment->details ? g_ptr_array_ref(assignment->details) : NULL;
		copy->line = assignment->line;
		copy->comment = g_strdup(assignment->comment);
	}
}

rf_policy *rf_policy_copy(const rf_policy *policy)
{
	rf_policy *copy = rf_policy_new();
	copy->file = g_strdup(policy->file);
	copy->comment = g_strdup(policy->comment);
	rf_log_settings_fill(copy->input, policy->input);
	copy->fitted_to.caller = g_strdup(policy->fitted_to.caller);
	copy->fitted_to.address = g_strdup(policy->fitted_to.address);
	copy->fitted_to.tier = g_strdup(policy->fitted_to.tier);
	for (guint i = 0; i < policy->routes->len; i++)
		g_ptr_array_add(copy->routes, rf_route_copy(policy->routes->pdata[i]));
	rf_costs_copy(copy->costs, policy->costs);
	copy_limits(copy->limits, policy->limits);
	copy_tiers(copy, policy->tiers, rf_policy_add_tier);
	copy->normalize_paths = policy->normalize_paths;
	copy->default_tier = g_strdup(policy->default_tier);
	copy_callers(copy, policy->callers);
	for (guint i = 0; i < policy->detail_headings->len; i++)
		g_ptr_array_add(copy->detail_headings, g_strdup(policy->detail_headings->pdata[i]));
	copy->callers_file = g_strdup(policy->callers_file);
	copy->callers_file_has_keys = policy->callers_file_has_keys;
	copy_tiers(copy, policy->overrides, rf_policy_add_override);
	copy->exempt = rf_caller_list_copy(policy->exempt);
	copy->targets = policy->targets;
	copy->targets.excused = rf_caller_list_copy(policy->targets.excused);
	copy->written.clients = rf_yaml_copy(policy->written.clients);
	copy->written.deployment = rf_yaml_copy(policy->written.deployment);
	copy->written.providers = rf_yaml_copy(policy->written.providers);
	copy->written.chains = rf_yaml_copy(policy->written.chains);
	copy->written.teams = rf_yaml_copy(policy->written.teams);
	if (policy->outbound)
		rf_policy_read_sections(copy, NULL);
	return copy;
}

/* Routes and tiers both begin with their name. */
static int index_of(const GPtrArray *named, const char *name)
{
	for (guint i = 0; name && i < named->len; i++)
		if (strcmp(*(char **)named->pdata[i], name) == 0)
			return (int)i;
	return -1;
}

int rf_policy_route_index(const rf_policy *policy, const char *name)
{
	return index_of(policy->routes, name);
}

int rf_policy_tier_index(const rf_policy *policy, const char *name)
{
	return index_of(policy->tiers, name);
}

const char *rf_policy_route_name(const rf_policy *policy, size_t index)
{
	return index < policy->routes->len ? ((const rf_route *)policy->routes->pdata[index])->name : NULL;
}

const char *rf_policy_tier_name(const rf_policy *policy, int index)
{
	return rf_tier_at(policy, index)->name;
}

rf_tier *rf_policy_tier(const rf_policy *policy, const char *name)
{
	int index = rf_policy_tier_index(policy, name);
	return index < 0 ? NULL : policy->tiers->pdata[index];
}

const char *rf_policy_tier_spelling(const rf_policy *policy, const char *cell)
{
	for (guint i = 0; !rf_policy_tier(policy, cell) && i < policy->tiers->len; i++) {
		const rf_tier *tier = policy->tiers->pdata[i];
		if (g_ascii_strcasecmp(tier->name, cell) == 0)
			return tier->name;
	}
	return *cell ? cell : NULL;
}

rf_tier *rf_policy_org_tier(const rf_policy *policy, const char *org)
{
	for (guint i = 0; org && i < policy->tiers->len; i++) {
		rf_tier *tier = policy->tiers->pdata[i];
		if (tier->org && g_strv_contains((const char *const *)tier->org, org))
			return tier;
	}
	return NULL;
}

bool rf_policy_has_org_tiers(const rf_policy *policy)
{
	for (guint i = 0; i < policy->tiers->len; i++)
		if (rf_tier_at(policy, (int)i)->org)
			return true;
	return false;
}

rf_tier *rf_policy_override(const rf_policy *policy, const char *caller)
{
	return g_hash_table_lookup(policy->override_index, caller);
}

rf_assignment *rf_policy_assignment(const rf_policy *policy, const char *caller)
{
	return g_hash_table_lookup(policy->caller_index, caller);
}

rf_route *rf_policy_add_route(rf_policy *policy, const char *name)
{
	int index = rf_policy_route_index(policy, name);
	if (index >= 0)
		return policy->routes->pdata[index];
	rf_route *route = g_new0(rf_route, 1);
	route->name = g_strdup(name);
	g_ptr_array_add(policy->routes, route);
	return route;
}

static rf_tier *append_tier(GPtrArray *tiers, const char *name)
{
	rf_tier *tier = g_new(rf_tier, 1);
	*tier = (rf_tier){ .name = g_strdup(name), .limits = rf_limits_new() };
	g_ptr_array_add(tiers, tier);
	return tier;
}

rf_tier *rf_policy_add_tier(rf_policy *policy, const char *name)
{
	rf_tier *tier = rf_policy_tier(policy, name);
	return tier ? tier : append_tier(policy->tiers, name);
}

rf_tier *rf_policy_add_override(rf_policy *policy, const char *caller)
{
	rf_tier *override = rf_policy_override(policy, caller);
	if (!override) {
		override = append_tier(policy->overrides, caller);
		g_hash_table_insert(policy->override_index, override->name, override);
	}
	return override;
}

rf_assignment *rf_policy_assign(rf_policy *policy, const char *caller, const char *tier)
{
	rf_assignment *assignment = rf_policy_assignment(policy, caller);
	if (!assignment) {
		assignment = g_new(rf_assignment, 1);
		*assignment = (rf_assignment){ .caller = g_strdup(caller), .seats = RF_ABSENT };
		g_ptr_array_add(policy->callers, assignment);
		g_hash_table_insert(policy->caller_index, assignment->caller, assignment);
	}
	if (tier && tier != assignment->tier) {
		g_free(assignment->tier);
		assignment->tier = g_strdup(tier);
	}
	return assignment;
}

void rf_policy_clear_limits(rf_policy *policy)
{
	g_ptr_array_set_size(policy->limits, 0);
	for (guint tier = 0; tier < policy->tiers->len; tier++)
		g_ptr_array_set_size(rf_tier_at(policy, (int)tier)->limits, 0);
	for (guint caller = 0; caller < policy->overrides->len; caller++)
		g_ptr_array_set_size(((rf_tier *)policy->overrides->pdata[caller])->limits, 0);
}

void rf_policy_clear_details(rf_policy *policy)
{
	for (guint i = 0; i < policy->callers->len; i++)
		g_clear_pointer(&((rf_assignment *)policy->callers->pdata[i])->details, g_ptr_array_unref);
	g_ptr_array_set_size(policy->detail_headings, 0);
}

void rf_policy_clear_callers(rf_policy *policy)
{
	g_hash_table_remove_all(policy->caller_index);
	g_ptr_array_set_size(policy->callers, 0);
	g_clear_pointer(&policy->callers_file, g_free);
}

static gboolean has_name(const void *limit, const void *name)
{
	return g_strcmp0(((const rf_limit *)limit)->name, name) == 0;
}

/* Appends each limit of `added`, except that a named limit takes the place of an earlier one of that name. */
static void add_or_replace(GPtrArray *limits, const GPtrArray *added)
{
	for (guint i = 0; i < added->len; i++) {
		rf_limit *limit = added->pdata[i];
		guint replaced;
		if (limit->name && g_ptr_array_find_with_equal_func(limits, limit->name, has_name, &replaced))
			limits->pdata[replaced] = limit;
		else
			g_ptr_array_add(limits, limit);
	}
}

static void add_tier_limits(GPtrArray *limits, const rf_policy *policy, const rf_tier *tier)
{
	if (!tier)
		return;
	add_tier_limits(limits, policy, rf_policy_tier(policy, tier->extends));
	add_or_replace(limits, tier->limits);
}

GPtrArray *rf_policy_limits(const rf_policy *policy, const rf_tier *tier, const rf_tier *override)
{
	GPtrArray *limits = g_ptr_array_new();
	g_ptr_array_extend(limits, policy->limits, NULL, NULL);
	add_tier_limits(limits, policy, tier);
	add_tier_limits(limits, policy, override);
	rf_limits_sort_by_stage(limits);
	return limits;
}

static void add_own_limits(void *tier, void *limits)
{
	g_ptr_array_extend(limits, ((rf_tier *)tier)->limits, NULL, NULL);
}

GPtrArray *rf_policy_all_limits(const rf_policy *policy)
{
	GPtrArray *limits = g_ptr_array_new();
	g_ptr_array_extend(limits, policy->limits, NULL, NULL);
	g_ptr_array_foreach(policy->tiers, add_own_limits, limits);
	g_ptr_array_foreach(policy->overrides, add_own_limits, limits);
	return limits;
}

char *rf_unused_limit_name(const rf_policy *policy, const char *name)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
	for (guint index = 0; index < limits->len; index++)
		if (((rf_limit *)limits->pdata[index])->name)
			g_hash_table_add(used, ((rf_limit *)limits->pdata[index])->name);
	char *unused = g_strdup(name);
	for (int number = 2; g_hash_table_contains(used, unused); number++) {
		g_free(unused);
		unused = g_strdup_printf("%s-%d", name, number);
	}
	return unused;
}

const rf_yaml *rf_tier_clients(const rf_policy *policy, const rf_tier *tier)
{
	while (tier && !tier->clients)
		tier = rf_policy_tier(policy, tier->extends);
	return tier ? tier->clients : NULL;
}
