/* Imports a patch's edited files, and compares their limits with the policy's and with those of other hosts before. */
#include "gateway/export/internal.h"
#include "gateway/export/routes.h"
#include "gateway/patch/internal.h"

#define MOST_EXAMPLES 3

static void add_attributes(GHashTable *attributes, const struct rf_import *import)
{
	for (size_t i = 0; i < import->fields->len; i++) {
		const struct rf_import_field *field = &g_array_index(import->fields, struct rf_import_field, i);
		if (!g_str_equal(field->role, "tier"))
			g_hash_table_insert(attributes, (void *)field->role, (void *)field->attribute);
	}
}

struct rf_side rf_side_of(const struct rf_import *import, const rf_policy *policy)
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
bool rf_patch_list_cases(const struct rf_patch_job *job, struct rf_cases *cases, GError **error)
{
	cases->reach = job->reach;
	cases->requests_carry_tier = job->import->requests_carry_tier;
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

const struct rf_import *rf_import_edited(const struct rf_patch_job *job, const struct rf_patch *patch,
					 struct rf_import_request request, GError **error)
{
	rf_config *config = rf_child_config(patch->notes);

	request.allows_no_limits = true;
	rf_patch_provide_files(patch, config);
	return rf_import(job->gateway, rf_config_keep(config, g_memdup2(&request, sizeof(request)), g_free), config,
			 error);
}

static const struct rf_import *import_host(const struct rf_patch_job *job, const struct rf_patch *patch,
					   const char *host, GError **error)
{
	struct rf_import_request request = job->request->import;

	request.host = host;
	return rf_import_edited(job, patch, request, error);
}

/* The lines that set the import's limits, as one text. */
static const char *limit_places(const struct rf_import *import)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(import->policy), places = g_ptr_array_new();

	for (size_t i = 0; i < limits->len; i++)
		g_ptr_array_add(places, (void *)rf_place_words(import->config,
							       ((const struct rf_applied_limit *)g_hash_table_lookup(
									import->applied, limits->pdata[i]))
								       ->place));
	return rf_config_join(import->config, places, " ");
}

/* Whether the host's limits are as they were. `unchanged` is the patch with no edits. */
static bool spares_host(const struct rf_patch_job *job, struct rf_patch *patch, struct rf_patch unchanged,
			const char *host, GError **error)
{
	unchanged.notes = rf_child_config(patch->notes);
	const struct rf_import *before = import_host(job, &unchanged, host, NULL),
			       *after = import_host(job, patch, host, NULL);
	struct rf_patch_job whole = *job;

	if (!before || !after)
		return true;
	struct rf_cases cases = { patch->notes,
				  { rf_side_of(after, after->policy), rf_side_of(before, before->policy) },
				  2 };
	whole.reach = NULL;
	whole.wanted = before->policy;
	if (rf_patch_list_cases(&whole, &cases, NULL) && rf_patch_verify(&unchanged, &cases, NULL) &&
	    rf_config_notes(unchanged.notes)->len == 0)
		return true;
	if (!g_str_equal(limit_places(before), limit_places(job->import)))
		return rf_fail(error, "it would change the limits of %s too, so start from the import of all hosts",
			       host);
	rf_patch_note(patch, NULL, "%s gets the change too, since the same lines set its limits", host);
	return true;
}

/* A change for one host may be in a zone, a setting or a file that other hosts use too. */
static bool spares_other_hosts(const struct rf_patch_job *job, struct rf_patch *patch, GError **error)
{
	struct rf_patch unchanged = *patch;

	unchanged.edits = rf_config_array(patch->notes, sizeof(struct rf_edit));
	const struct rf_import *all = import_host(job, &unchanged, NULL, error);
	for (size_t i = 0; all && i < all->every_site->len; i++) {
		const struct rf_site *site = all->every_site->pdata[i];
		const char *name = *site->host ? site->host : site->listener;
		bool is_own = *site->host ? rf_host_matches(site->host, job->import->site->host) ||
						    g_str_equal(site->listener, job->request->import.host)
					  : !*name || g_str_equal(name, job->import->site->listener);

		if (!is_own && !spares_host(job, patch, unchanged, name, error))
			return false;
	}
	return all != NULL;
}

/* The policy as run has a tier for each caller group, so every caller is put on its group, as the gateway will. */
static struct rf_side added_side(const struct rf_patch_job *job, const struct rf_export *export, rf_policy *added)
{
	struct rf_side side = rf_side_of(job->import, added);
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

/*
 * What the import cannot follow in the edited files, though it could in the old ones, is the likely cause of a failure.
 */
static void add_likely_cause(const struct rf_patch_job *job, const struct rf_import *patched, GError **error)
{
	const GPtrArray *before = rf_config_notes(job->config), *after = rf_config_notes(patched->config);

	if (!error || after->len <= before->len)
		return;
	for (size_t i = 0; i < after->len; i++) {
		const char *cause = strstr(after->pdata[i], ": ");
		size_t known = 0;

		while (known < before->len && !g_str_has_suffix(before->pdata[known], cause))
			known++;
		if (known == before->len) {
			g_prefix_error(error, "%s, so ", cause + strlen(": "));
			return;
		}
	}
}

const struct rf_import *rf_patch_prove(const struct rf_patch_job *job, struct rf_patch *patch, GHashTable *rest,
				       GError **error)
{
	const struct rf_import *patched = rf_import_edited(job, patch, job->request->import, error);

	if (!patched)
		return NULL;
	const rf_policy *kept = rest ? rf_policy_part(patch->notes, job->wanted, rest, false) : job->import->policy;
	struct rf_cases cases = { patch->notes,
				  { rf_side_of(patched, patched->policy), rf_side_of(job->import, kept) },
				  2 };
	if (rest && patch->export) {
		rf_policy *added = rf_export_as_run(patch->export, error);
		if (!added)
			return NULL;
		rf_config_keep(patch->notes, added, (GDestroyNotify)rf_policy_free);
		cases.sides[cases.side_count++] = added_side(job, patch->export, added);
		cases.sides[cases.side_count++] = rf_side_of(job->import, job->import->policy);
	}
	if (!rf_patch_list_cases(job, &cases, error))
		return NULL;
	if (!rf_patch_verify(patch, &cases, error)) {
		add_likely_cause(job, patched, error);
		return NULL;
	}
	if (rest)
		note_left_out(patch, &cases, job->wanted, 1);
	return !job->request->import.host || !rest || patch->edits->len == 0 || spares_other_hosts(job, patch, error)
		       ? patched
		       : NULL;
}
