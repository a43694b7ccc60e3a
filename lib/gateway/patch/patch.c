/* Runs the steps of a patch. If a plan fails, it tries one that replaces more of the configuration's limits. */
#include "gateway/patch/patch.h"

#include "gateway/export/internal.h"
#include "gateway/export/routes.h"
#include "gateway/patch/internal.h"

#define MOST_EXAMPLES 3

struct job {
	const struct rf_gateway *gateway;
	const struct rf_patch_request *request;
	rf_config *config; /* that of the files as they are */
	const struct rf_import *import;
	const rf_policy *wanted, *reach;
	const char *caller_attribute;
	GArray *moves;
	struct rf_cases cases; /* of today's policy, with the moves made, and the wanted one */
};

static rf_config *child_config(rf_config *config)
{
	return rf_config_keep(config, rf_config_new(), (GDestroyNotify)rf_config_free);
}

static rf_policy *kept_copy(rf_config *config, const rf_policy *policy)
{
	return rf_config_keep(config, rf_policy_copy(policy), (GDestroyNotify)rf_policy_free);
}

static void add_attributes(GHashTable *attributes, const struct rf_import *import)
{
	for (size_t i = 0; i < import->fields->len; i++) {
		const struct rf_import_field *field = &g_array_index(import->fields, struct rf_import_field, i);
		if (!g_str_equal(field->role, "tier"))
			g_hash_table_insert(attributes, (void *)field->role, (void *)field->attribute);
	}
}

static struct rf_side side_of(const struct rf_import *import, const rf_policy *policy)
{
	struct rf_side side = { policy, import->anonymous_tier, rf_config_table(import->config) };

	add_attributes(side.attributes, import);
	return side;
}

/* Whether the policy has routes only for other hosts, and no limit for requests on none. */
static bool is_silent_on(rf_config *config, const rf_policy *policy, const char *host)
{
	for (size_t i = 0; i < policy->routes->len; i++)
		if (rf_hosts_take(rf_route_hosts(config, policy->routes->pdata[i]), host))
			return false;
	return policy->routes->len > 0 && !rf_policy_limits_route(policy, NULL);
}

/*
 * Leaves out the requests that no limit can see, and those for hosts on which the policy is silent. Such a host is
 * often another name of a server whose limits the policy has, and should not be freed of them.
 */
static bool list_cases(const struct job *job, struct rf_cases *cases, GError **error)
{
	const struct rf_import_field *tier = rf_import_field(job->import, "tier");

	cases->reach = job->reach;
	cases->requests_carry_tier = tier && !job->import->tier_variable;
	cases->has_callers = !g_str_equal(job->caller_attribute, RF_ADDRESS);
	rf_list_caller_cases(cases);
	if (!rf_list_request_cases(cases, error))
		return false;
	cases->left_out = rf_config_array(cases->config, sizeof(struct rf_request_case));
	for (guint i = 0; i < cases->requests->len; i++) {
		const struct rf_request_case *request = &g_array_index(cases->requests, struct rf_request_case, i);
		if (request->is_answered || is_silent_on(cases->config, job->wanted, request->host)) {
			g_array_append_val(cases->left_out, *request);
			g_array_remove_index(cases->requests, i--);
		}
	}
	return true;
}

/* `side` is the wanted policy's. The first side is what the patched files import as. */
static void note_left_out(struct rf_patch *patch, const struct rf_cases *cases, const rf_policy *wanted, size_t side)
{
	GPtrArray *answered = rf_config_list(cases->config), *hosts = rf_config_list(cases->config);

	for (size_t i = 0; i < cases->left_out->len; i++) {
		const struct rf_request_case *request = &g_array_index(cases->left_out, struct rf_request_case, i);
		const char *host = *request->host ? request->host : "other hosts";

		if (request->is_answered && rf_policy_limits_route(wanted, request->routes[side]) &&
		    answered->len < MOST_EXAMPLES)
			g_ptr_array_add(answered, (void *)request->example);
		if (!request->is_answered && rf_policy_limits_route(cases->sides[0].policy, request->routes[0]) &&
		    !rf_list_has(hosts, host))
			g_ptr_array_add(hosts, (void *)host);
	}
	if (answered->len)
		rf_patch_note(patch, NULL, "the gateway answers some requests before any limit, such as %s",
			      rf_config_join(cases->config, answered, ", "));
	if (hosts->len)
		rf_patch_note(patch, NULL,
			      "it has no route for %s, which keep the limits that they share with its hosts",
			      rf_config_join(cases->config, hosts, ", "));
}

/* A copy of the policy with only those limits that are in `limits`, or only the others. */
static rf_policy *part_of(rf_config *config, const rf_policy *policy, GHashTable *limits, bool listed)
{
	rf_policy *part = kept_copy(config, policy);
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
	const rf_policy *listing = kept_copy(config, policy);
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

/* Prepares the export of `policy` with the configuration's own key and tier. */
static struct rf_export *prepare_export(const struct job *job, rf_policy *policy, rf_config *notes, GError **error)
{
	const struct rf_import *import = job->import;
	const struct rf_import_field *tier = rf_import_field(import, "tier");
	struct rf_export_request *request = rf_config_new0(notes, struct rf_export_request);
	rf_log_settings *input = rf_config_keep(notes, rf_log_settings_new(), (GDestroyNotify)rf_log_settings_free);
	GPtrArray *keys = rf_config_list(notes);

	*request = job->request->export;
	if (!request->tier && job->gateway->exporter->can & RF_CAN_READ_TIER && (import->tier_variable || tier))
		request->tier = import->tier_variable ? import->tier_variable : key_flag(notes, tier->attribute);
	if (request->tier && import->tier_variable)
		leave_tiers_to_gateway(notes, job->cases.sides[RF_TODAY].policy, policy);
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
	for (const char *const *key = request->keys; key && *key; key++)
		g_ptr_array_add(keys, (void *)*key);
	g_ptr_array_add(keys, NULL);
	rf_log_settings_fill(input, request->input ? request->input : policy->input);
	request->policy = policy;
	request->input = input;
	request->keys = (const char *const *)keys->pdata;
	request->facts = NULL;
	struct rf_export *export = rf_export_new(job->gateway, request, notes);
	export->patches = true;
	return rf_export_prepare(export, error) ? export : NULL;
}

/* A patcher that only changes numbers cannot follow a plan that does more. */
static bool check_plan(const struct job *job, const struct rf_patch *patch, GHashTable *rest, GError **error)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(job->wanted);

	if (job->gateway->patcher->can & RF_PATCH_REPLACES)
		return true;
	for (size_t i = 0; i < limits->len; i++) {
		g_autofree char *label = rf_limit_label(limits->pdata[i]);
		if (g_hash_table_contains(rest, limits->pdata[i]))
			return rf_fail(error,
				       "for %s it changes only numbers, and the limit '%s' is new, or has another "
				       "algorithm, key, routes or callers",
				       job->gateway->name, label);
	}
	for (size_t i = 0; i < patch->changes->len; i++) {
		const struct rf_planned_change *change = &g_array_index(patch->changes, struct rf_planned_change, i);
		if (!change->wanted)
			return rf_fail(error, "for %s it changes only numbers, and the policy lacks the limit at %s",
				       job->gateway->name, rf_place_words(patch->config, change->today->place));
	}
	return true;
}

static const struct rf_import *import_edited(const struct job *job, const struct rf_patch *patch,
					     const struct rf_import_request *request, GError **error)
{
	rf_config *config = child_config(patch->notes);

	rf_patch_provide_files(patch, config);
	return rf_import(job->gateway, request, config, error);
}

/* A change for one host may be in a zone or a file that other hosts use too. */
static bool spares_other_hosts(const struct job *job, struct rf_patch *patch, GError **error)
{
	struct rf_import_request *whole = rf_config_new0(patch->notes, struct rf_import_request);
	struct rf_patch unchanged = *patch;

	*whole = job->request->import;
	whole->host = NULL;
	unchanged.edits = rf_config_array(patch->notes, sizeof(struct rf_edit));
	unchanged.notes = child_config(patch->notes);
	const struct rf_import *before = import_edited(job, &unchanged, whole, error);
	const struct rf_import *after = before ? import_edited(job, patch, whole, error) : NULL;
	if (!after)
		return false;
	struct rf_cases cases = { patch->notes, { side_of(after, after->policy), side_of(before, before->policy) }, 2 };
	if (!list_cases(job, &cases, error))
		return false;
	for (guint i = cases.requests->len; i-- > 0;) {
		const char *host = g_array_index(cases.requests, struct rf_request_case, i).host;
		if (!*host || rf_host_matches(host, job->import->site->host))
			g_array_remove_index(cases.requests, i);
	}
	if (rf_patch_verify(&unchanged, &cases, error))
		return true;
	g_prefix_error(error, "it would change another host too: ");
	return false;
}

/* The policy as run has a tier for each caller group, so every caller is put on its group, as the gateway will. */
static struct rf_side added_side(const struct job *job, const struct rf_export *export, rf_policy *added)
{
	struct rf_side side = side_of(job->import, added);
	const char *anonymous = job->import->anonymous_tier
					? rf_policy_tier_spelling(export->policy, job->import->anonymous_tier)
					: NULL;
	GHashTableIter roles;
	void *role, *attribute;

	for (g_hash_table_iter_init(&roles, export->role_attributes);
	     g_hash_table_iter_next(&roles, &role, &attribute);)
		g_hash_table_insert(side.attributes, role, attribute);
	side.anonymous_tier = anonymous && export->tier_attribute && rf_policy_tier(export->policy, anonymous)
				      ? rf_export_tier_group(export, anonymous)->id
				      : NULL;
	for (size_t i = 0; export->tier_attribute && i < job->wanted->callers->len; i++) {
		const rf_assignment *wanted = job->wanted->callers->pdata[i];
		if (wanted->tier && !rf_policy_assignment(added, wanted->caller))
			rf_policy_assign(added, wanted->caller, rf_export_tier_group(export, wanted->tier)->id);
	}
	return side;
}

static const struct rf_import *verify(const struct job *job, struct rf_patch *patch, GHashTable *rest, GError **error)
{
	const struct rf_import *patched = import_edited(job, patch, &job->request->import, error);

	if (!patched)
		return NULL;
	const rf_policy *kept = rest ? part_of(patch->notes, job->wanted, rest, false) : job->import->policy;
	struct rf_cases cases = { patch->notes, { side_of(patched, patched->policy), side_of(job->import, kept) }, 2 };
	if (rest && patch->export) {
		rf_policy *added = rf_export_as_run(patch->export, error);
		if (!added)
			return NULL;
		rf_config_keep(patch->notes, added, (GDestroyNotify)rf_policy_free);
		cases.sides[cases.side_count++] = added_side(job, patch->export, added);
	}
	if (!list_cases(job, &cases, error) || !rf_patch_verify(patch, &cases, error))
		return NULL;
	if (rest)
		note_left_out(patch, &cases, job->wanted, 1);
	return !job->request->import.host || !rest || spares_other_hosts(job, patch, error) ? patched : NULL;
}

/* Returns the import of the edited files. `replaced` is NULL for a shadow, which changes no limit. */
static const struct rf_import *attempt(const struct job *job, struct rf_patch *patch, GHashTable *replaced,
				       GError **error)
{
	const struct rf_patcher *patcher = job->gateway->patcher;
	GHashTable *rest = replaced ? rf_plan_limits(patch, patcher->can, &job->cases, replaced) : NULL;

	if (rest && !check_plan(job, patch, rest, error))
		return NULL;
	if (!rest || g_hash_table_size(rest)) {
		rf_policy *policy =
			rest ? part_of(patch->notes, job->wanted, rest, true) : kept_copy(patch->notes, job->wanted);
		patch->export = prepare_export(job, policy, patch->notes, error);
		if (!patch->export)
			return NULL;
	}
	return patcher->edit(patch, error) && rf_patch_order_edits(patch, error) ? verify(job, patch, rest, error)
										 : NULL;
}

static struct rf_patch new_patch(const struct job *job)
{
	return (struct rf_patch){ job->config,
				  job->import,
				  job->request->export.policy,
				  job->caller_attribute,
				  rf_config_array(job->config, sizeof(struct rf_planned_change)),
				  rf_config_array(job->config, sizeof(struct rf_planned_addition)),
				  job->moves,
				  .edits = rf_config_array(job->config, sizeof(struct rf_edit)),
				  .notes = child_config(job->config) };
}

/* Adds the limits that the plan touched or, if that adds none, all. Returns whether it added any. */
static bool replace_more(const struct rf_patch *patch, GHashTable *replaced)
{
	guint before = g_hash_table_size(replaced);

	for (size_t i = 0; i < patch->additions->len; i++)
		g_hash_table_add(replaced,
				 (void *)g_array_index(patch->additions, struct rf_planned_addition, i).beside->name);
	for (int all = 0; all < 2 && (!all || g_hash_table_size(replaced) == before); all++) {
		for (size_t i = 0; i < patch->changes->len; i++) {
			const struct rf_planned_change *change =
				&g_array_index(patch->changes, struct rf_planned_change, i);
			if (all || !change->wanted || change->resizes || change->skipped->len)
				g_hash_table_add(replaced, (void *)change->today->name);
		}
	}
	return g_hash_table_size(replaced) > before;
}

static void copy_notes(rf_config *to, const rf_config *from)
{
	for (size_t i = 0; i < rf_config_notes(from)->len; i++)
		rf_config_add_note(to, rf_config_notes(from)->pdata[i]);
}

/* NULL if no request gets as far as the limits, or if there are too many kinds. */
static const rf_policy *find_reach(const struct job *job)
{
	struct rf_import_request *request = rf_config_new0(job->config, struct rf_import_request);
	struct rf_patch unchanged = new_patch(job);

	*request = job->request->import;
	request->finds_reach = true;
	const struct rf_import *import = import_edited(job, &unchanged, request, NULL);
	return import ? import->policy : NULL;
}

static bool start_job(struct job *job, rf_config *notes, GError **error)
{
	if (job->gateway->patcher->can & RF_PATCH_FINDS_REACH)
		job->reach = find_reach(job);
	job->moves = rf_config_array(job->config, sizeof(struct rf_planned_move));
	struct rf_patch patch = new_patch(job);
	patch.notes = notes;
	job->wanted = rf_wanted_policy(&patch, job->gateway, &job->request->export, error);
	if (!job->wanted)
		return false;
	job->caller_attribute = patch.caller_attribute;
	if (job->gateway->patcher->can & RF_PATCH_MOVES && !job->request->export.shadow)
		rf_plan_moves(&patch, job->import->policy, job->wanted);
	job->cases = (struct rf_cases){
		job->config, { side_of(job->import, job->import->policy), side_of(job->import, job->wanted) }, 2
	};
	return list_cases(job, &job->cases, error);
}

bool rf_patch(const struct rf_gateway *gateway, const struct rf_patch_request *request, rf_config *config,
	      struct rf_patch_result *result, GError **error)
{
	struct job job = { gateway, request, child_config(config) };
	GHashTable *replaced = request->export.shadow ? NULL : rf_config_table(config);
	g_autoptr(GError) first_error = NULL;

	if (request->export.shadow && !(gateway->patcher->can & RF_PATCH_REPLACES))
		return rf_fail(error, "--shadow: a patch for %s changes only numbers (leave --patch out)",
			       gateway->name);
	job.import = rf_import(gateway, &request->import, job.config, error);
	if (!job.import || !start_job(&job, config, error))
		return false;
	for (;;) {
		struct rf_patch patch = new_patch(&job);
		const struct rf_import *patched = attempt(&job, &patch, replaced, first_error ? NULL : &first_error);

		if (patched) {
			copy_notes(config, patch.notes);
			*result = (struct rf_patch_result){ .as_run = patched->policy,
							    .files = rf_config_files(job.config),
							    .unmodelled = rf_config_notes(job.config)->len };
			result->diff = rf_patch_diff(&patch, &result->has_absolute_paths);
			return true;
		}
		if (!replaced || !(gateway->patcher->can & RF_PATCH_REPLACES) || !replace_more(&patch, replaced))
			return rf_fail_at(error, request->import.paths[0], 0,
					  "no patch gives it the policy's limits: %s (change it by hand, or export "
					  "without --patch)",
					  first_error->message);
	}
}
