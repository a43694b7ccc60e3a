/* Prepares the exports that a patch adds to a configuration: its new limits, and the selectors that narrow old ones. */
#include "gateway/export/internal.h"
#include "gateway/patch/internal.h"

rf_policy *rf_policy_part(rf_config *config, const rf_policy *policy, GHashTable *limits, bool listed)
{
	rf_policy *part = rf_kept_policy_copy(config, policy);
	g_autoptr(GPtrArray) originals = rf_policy_all_limits(policy), copies = rf_policy_all_limits(part);

	/* A limit may hide an inherited one of its name, so it stays, for a caller that does not exist. */
	for (size_t i = 0; i < copies->len; i++) {
		rf_limit *limit = copies->pdata[i];
		if (g_hash_table_contains(limits, originals->pdata[i]) == listed)
			continue;
		g_clear_pointer(&limit->counter, g_free);
		rf_caller_list_free(limit->only);
		limit->only = NULL;
		rf_caller_list_add(&limit->only, "", "");
	}
	return part;
}

static const char *key_flag(rf_config *config, const char *attribute)
{
	return g_str_has_prefix(attribute, RF_HEADER) ? attribute + strlen(RF_HEADER)
						      : rf_config_printf(config, "%s", attribute);
}

/* Where the configuration derives the tier, the exported limits read it from there, and so follow later changes. */
static void leave_tiers_to_gateway(rf_config *config, const rf_policy *today, rf_policy *policy)
{
	const rf_policy *listing = rf_kept_policy_copy(config, policy);
	rf_policy_clear_callers(policy);
	GHashTable *special = rf_config_table(config);
	const GPtrArray *names = rf_policy_listed_names(config, policy);

	for (size_t i = 0; i < names->len; i++)
		g_hash_table_add(special, names->pdata[i]);
	for (size_t i = 0; i < listing->callers->len; i++) {
		const rf_assignment *wanted = listing->callers->pdata[i];
		const rf_assignment *own = rf_policy_assignment(today, rf_listed_form(config, today, wanted->caller));

		if (g_hash_table_contains(special, wanted->caller) || wanted->seats != RF_ABSENT || wanted->org ||
		    g_strcmp0(own ? own->tier : today->default_tier, wanted->tier) != 0) {
			rf_assignment *kept = rf_policy_assign(policy, wanted->caller, wanted->tier);
			kept->seats = wanted->seats;
			kept->org = g_strdup(wanted->org);
		}
	}
	for (size_t i = 0; i < today->callers->len + names->len; i++) {
		const char *name = i < names->len
					   ? names->pdata[i]
					   : ((const rf_assignment *)today->callers->pdata[i - names->len])->caller;
		const rf_assignment *own = rf_policy_assignment(today, name);
		bool leaves_tier = own && g_strcmp0(own->tier, today->default_tier) != 0;

		if (*name && !strchr(name, '/') && (i < names->len || leaves_tier) &&
		    !rf_policy_assignment(listing, rf_listed_form(config, listing, name)))
			rf_policy_assign(policy, name, policy->default_tier);
	}
}

/* The configuration tells where a request carries each role, whatever the log calls its field. */
static void add_role_keys(const struct rf_import *import, const rf_policy *policy, rf_config *config, GPtrArray *keys,
			  rf_log_settings *input)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);

	for (size_t i = 0; i < import->fields->len; i++) {
		const struct rf_import_field *field = &g_array_index(import->fields, struct rf_import_field, i);
		bool is_counted = false;

		for (size_t l = 0; l < limits->len; l++)
			is_counted |= rf_counts_by(limits->pdata[l], field->role);
		if (!is_counted || !g_str_has_prefix(field->role, "by_") || (field->fallbacks && field->fallbacks->len))
			continue;
		g_ptr_array_add(keys, (void *)rf_config_printf(config, "%s=%s", field->role,
							       key_flag(config, field->attribute)));
		rf_log_settings_set(input, "fields",
				    rf_config_printf(config, "%s=%s", field->role,
						     rf_nginx_variable_name(config, field->attribute)),
				    NULL);
	}
}

bool rf_patch_prepare_export(const struct rf_patch_job *job, struct rf_patch *patch, const rf_policy *today,
			     rf_policy *policy, GError **error)
{
	rf_config *notes = patch->notes;
	const struct rf_import *import = job->import;
	const struct rf_import_field *tier = rf_import_field(import, "tier");
	struct rf_export_request *request = rf_config_new0(notes, struct rf_export_request);
	rf_log_settings *input = rf_config_keep(notes, rf_log_settings_new(), (GDestroyNotify)rf_log_settings_free);
	GPtrArray *keys = rf_config_list(notes);

	*request = job->request->export;
	if (!request->tier && job->gateway->exporter->can & RF_CAN_READ_TIER &&
	    (import->tier_variable ? g_str_equal(today->default_tier, policy->default_tier) : tier != NULL))
		request->tier = import->tier_variable ? import->tier_variable : key_flag(notes, tier->attribute);
	if (request->tier && import->tier_variable)
		leave_tiers_to_gateway(notes, today, policy);
	if (!request->tier)
		rf_log_settings_set(input, "fields", "tier=", NULL);
	if (rf_import_field(import, "caller")) {
		g_ptr_array_add(keys, (void *)key_flag(notes, job->caller_attribute));
		rf_log_settings_set(
			input, "fields",
			rf_config_printf(notes, "caller=%s", rf_nginx_variable_name(notes, job->caller_attribute)),
			NULL);
	} else if (!rf_field_of_role(policy->input, "caller") && !policy->fitted_to.caller) {
		g_ptr_array_add(keys, RF_ADDRESS);
	}
	if (job->gateway->exporter->can & RF_CAN_COUNT_ROLES)
		add_role_keys(import, policy, notes, keys, input);
	for (const char *const *key = request->keys; key && *key; key++)
		g_ptr_array_add(keys, (void *)*key);
	g_ptr_array_add(keys, NULL);
	rf_log_settings_fill(input, request->input ? request->input : policy->input);
	request->policy = policy;
	request->input = input;
	request->keys = (const char *const *)keys->pdata;
	request->facts = NULL;
	patch->export = rf_export_new(job->gateway, request, notes);
	patch->export->patches = true;
	return rf_export_prepare(patch->export, error);
}

/* Returns whether it needs routes. */
static bool add_selector(rf_policy *policy, GHashTable *indexes, rf_config *config, const rf_limit *selector)
{
	const char *spec = rf_config_keep(config, rf_limit_spec(selector), g_free);
	rf_limit *limit = g_hash_table_contains(indexes, spec) ? NULL : rf_limit_copy(selector);

	if (limit) {
		limit->rule = rf_plain_bucket((struct rf_rate){ 1, RF_SECOND_US }, 1);
		limit->name = g_strdup_printf("pick%u", policy->limits->len + 1);
		limit->per = g_strsplit("all", ",", 1);
		g_hash_table_insert(indexes, (void *)spec, GUINT_TO_POINTER(policy->limits->len));
		g_ptr_array_add(policy->limits, limit);
	}
	return selector->routes || selector->except;
}

static const struct rf_exported_limit *exported_selector(const struct rf_patch *patch, GHashTable *indexes,
							 const rf_limit *selector)
{
	g_autofree char *spec = selector ? rf_limit_spec(selector) : NULL;

	return spec ? patch->selection->limits->pdata[GPOINTER_TO_UINT(g_hash_table_lookup(indexes, spec))] : NULL;
}

bool rf_patch_prepare_selection(const struct rf_patch_job *job, struct rf_patch *patch, const struct rf_plan *plan,
				GError **error)
{
	rf_config *config = rf_child_config(patch->notes);
	rf_policy *policy = rf_config_keep(config, rf_policy_new(), (GDestroyNotify)rf_policy_free);
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(job->wanted);
	struct rf_export_request *request = rf_config_new0(config, struct rf_export_request);
	GHashTable *indexes = rf_config_table(config);
	static const char *const by_address[] = { RF_ADDRESS, NULL };
	bool needs_routes = false;

	if (g_hash_table_size(plan->selectors) == 0)
		return true;
	for (size_t i = 0; i < limits->len; i++)
		if (g_hash_table_contains(plan->selectors, limits->pdata[i]))
			needs_routes |= add_selector(policy, indexes, config,
						     g_hash_table_lookup(plan->selectors, limits->pdata[i]));
	for (size_t i = 0; needs_routes && i < job->wanted->routes->len; i++)
		g_ptr_array_add(policy->routes, rf_route_copy(job->wanted->routes->pdata[i]));
	*request = (struct rf_export_request){ policy, by_address };
	patch->selection = rf_export_new(job->gateway, request, config);
	patch->selection->patches = true;
	if (!rf_policy_check(policy, error) || !rf_export_prepare(patch->selection, error))
		return false;
	for (size_t i = 0; i < patch->changes->len; i++) {
		struct rf_planned_change *change = &g_array_index(patch->changes, struct rf_planned_change, i);
		change->selector =
			exported_selector(patch, indexes, g_hash_table_lookup(plan->selectors, change->wanted));
	}
	for (size_t i = 0; i < patch->additions->len; i++) {
		struct rf_planned_addition *addition = &g_array_index(patch->additions, struct rf_planned_addition, i);
		addition->selector =
			exported_selector(patch, indexes, g_hash_table_lookup(plan->selectors, addition->wanted));
	}
	return true;
}
