/* Tries plans for a patch, from the one that changes least, until the edited files have the policy's limits. */
#include "gateway/export/internal.h"
#include "gateway/patch/internal.h"

/* What one plan may do. */
struct approach {
	bool moves; /* it edits the configuration's tables of callers and networks */
	bool adds_everywhere; /* new limits go into every block, not only beside those that see their requests */
	GHashTable *replaced; /* the names of the gateway's limits that it does not keep; NULL for a shadow */
};

rf_config *rf_child_config(rf_config *config)
{
	return rf_config_keep(config, rf_config_new(), (GDestroyNotify)rf_config_free);
}

rf_policy *rf_kept_policy_copy(rf_config *config, const rf_policy *policy)
{
	return rf_config_keep(config, rf_policy_copy(policy), (GDestroyNotify)rf_policy_free);
}

/* A patcher that only changes numbers cannot follow a plan that does more. */
static bool check_only_numbers(const struct rf_patch_job *job, const struct rf_patch *patch, GHashTable *rest,
			       GError **error)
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

static const rf_limit *find_namesake(const GPtrArray *limits, GHashTable *among, const rf_limit *like)
{
	for (size_t i = 0; i < limits->len; i++)
		if (g_hash_table_contains(among, limits->pdata[i]) &&
		    g_strcmp0(((const rf_limit *)limits->pdata[i])->name, like->name) == 0)
			return limits->pdata[i];
	return NULL;
}

static bool is_exported(const struct rf_export *export, const rf_limit *limit)
{
	for (size_t i = 0; i < export->limits->len; i++)
		if (((const struct rf_exported_limit *)export->limits->pdata[i])->written->line == limit->line)
			return true;
	return false;
}

/* A limit that is written anew has only what the policy says of it, and what the exporter can write. */
static bool check_replacements(const struct rf_patch_job *job, const struct rf_patch *patch, const struct rf_plan *plan,
			       const struct approach *approach, const rf_policy *today, GError **error)
{
	g_autoptr(GPtrArray) todays = rf_policy_all_limits(today), wanted = rf_policy_all_limits(job->wanted);
	g_autoptr(GHashTable) removed = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < patch->changes->len; i++)
		if (!g_array_index(patch->changes, struct rf_planned_change, i).wanted)
			g_hash_table_add(removed,
					 (void *)g_array_index(patch->changes, struct rf_planned_change, i).today);
	for (size_t i = 0; i < todays->len; i++) {
		const rf_limit *limit = todays->pdata[i], *anew = find_namesake(wanted, plan->rest, limit);
		const struct rf_applied_limit *applied = g_hash_table_lookup(job->import->applied, limit);
		const char *loss = applied->is_approximate ? "what the import's warnings say that a policy cannot"
				   : anew && anew->counter && !rf_export_can(patch->export, RF_CAN_SHARE)
					   ? "the counter that it shares"
				   : anew && !is_exported(patch->export, anew) ? "all of it"
									       : NULL;

		if (loss && g_hash_table_contains(removed, applied) &&
		    (anew || g_hash_table_contains(approach->replaced, applied->name)))
			return rf_fail(error, "the limit at %s would have to be written anew, which would lose %s",
				       rf_place_words(patch->config, applied->place), loss);
	}
	return true;
}

static struct rf_patch new_patch(const struct rf_patch_job *job)
{
	return (struct rf_patch){ job->config,
				  job->import,
				  job->request->export.policy,
				  job->caller_attribute,
				  rf_config_array(job->config, sizeof(struct rf_planned_change)),
				  rf_config_array(job->config, sizeof(struct rf_planned_addition)),
				  rf_config_array(job->config, sizeof(struct rf_planned_move)),
				  .listed_names = rf_policy_listed_names(job->config, job->request->export.policy),
				  .edits = rf_config_array(job->config, sizeof(struct rf_edit)),
				  .notes = rf_child_config(job->config) };
}

/* A copy of today's policy in which to make moves. Its limits stand for the same limits of the gateway. */
static rf_policy *copy_of_today(const struct rf_patch_job *job)
{
	rf_policy *today = rf_kept_policy_copy(job->config, job->import->policy);
	g_autoptr(GPtrArray) originals = rf_policy_all_limits(job->import->policy),
			     copies = rf_policy_all_limits(today);

	for (size_t i = 0; i < copies->len; i++)
		g_hash_table_insert(job->import->applied, copies->pdata[i],
				    g_hash_table_lookup(job->import->applied, originals->pdata[i]));
	return today;
}

/* Fills the patch's plan. Returns the policy's limits that its export has. */
static GHashTable *make_plan(const struct rf_patch_job *job, struct rf_patch *patch, const struct approach *approach,
			     GError **error)
{
	unsigned can = job->gateway->patcher->can;
	rf_policy *today = copy_of_today(job);
	struct rf_cases cases = { job->config,
				  { rf_side_of(job->import, today), rf_side_of(job->import, job->wanted) },
				  2 };

	if (approach->moves && can & RF_PATCH_MOVES)
		rf_plan_moves(patch, can, today, job->wanted);
	if (!rf_patch_list_cases(job, &cases, error))
		return NULL;
	struct rf_plan plan = rf_plan_limits(patch, can, &cases, approach->replaced);
	patch->neighbours = approach->adds_everywhere || !(can & RF_PATCH_NARROWS) ? NULL : plan.neighbours;
	if (!check_only_numbers(job, patch, plan.rest, error) || !rf_patch_prepare_selection(job, patch, &plan, error))
		return NULL;
	if (g_hash_table_size(plan.rest) == 0)
		return plan.rest;
	return rf_patch_prepare_export(job, patch, today, rf_policy_part(patch->notes, job->wanted, plan.rest, true),
				       error) &&
			       check_replacements(job, patch, &plan, approach, today, error)
		       ? plan.rest
		       : NULL;
}

/* Returns the import of the edited files. */
static const struct rf_import *attempt(const struct rf_patch_job *job, struct rf_patch *patch,
				       const struct approach *approach, GError **error)
{
	GHashTable *rest = approach->replaced ? make_plan(job, patch, approach, error) : NULL;

	if (approach->replaced ? !rest
			       : !rf_patch_prepare_export(job, patch, job->import->policy,
							  rf_kept_policy_copy(patch->notes, job->wanted), error))
		return NULL;
	if (!job->gateway->patcher->edit(patch, error) || !rf_patch_order_edits(patch, error))
		return NULL;
	return rf_patch_prove(job, patch, rest, error);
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
			if (all || !change->wanted || change->resizes || change->skipped->len || change->selector)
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

/* Changes the approach after a failure. Returns false if nothing is left to try. */
static bool try_harder(const struct rf_patch_job *job, const struct rf_patch *failed, struct approach *approach)
{
	if (!approach->replaced)
		return false;
	approach->adds_everywhere = !approach->adds_everywhere && failed->export && failed->neighbours;
	if (approach->adds_everywhere)
		return true;
	if (failed->moves->len) {
		approach->moves = false;
		return true;
	}
	return job->gateway->patcher->can & RF_PATCH_REPLACES && replace_more(failed, approach->replaced);
}

static bool start_job(struct rf_patch_job *job, rf_config *notes, GError **error)
{
	struct rf_patch patch = new_patch(job);
	struct rf_import_request request = job->request->import;

	request.finds_reach = job->gateway->patcher->can & RF_PATCH_FINDS_REACH;
	const struct rf_import *reach = request.finds_reach ? rf_import_edited(job, &patch, request, NULL) : NULL;
	job->reach = reach ? reach->policy : NULL;
	patch.notes = notes;
	job->wanted = rf_wanted_policy(&patch, job->gateway, &job->request->export, error);
	job->caller_attribute = patch.caller_attribute;
	return job->wanted != NULL;
}

/* A patch must not take the running limits out where the gateway can hold none of those that replace them. */
static bool check_keeps_a_limit(const struct rf_patch *patch, const rf_policy *patched, GError **error)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(patched);

	return limits->len || !patch->export || rf_export_check_has_limits(patch->export, error);
}

bool rf_patch(const struct rf_gateway *gateway, const struct rf_patch_request *request, rf_config *config,
	      struct rf_patch_result *result, GError **error)
{
	struct rf_patch_job job = { gateway, request, rf_child_config(config) };
	struct approach approach = { .moves = true,
				     .replaced = request->export.shadow ? NULL : rf_config_table(config) };
	g_autoptr(GError) cause = NULL;

	if (request->export.shadow && !(gateway->patcher->can & RF_PATCH_REPLACES))
		return rf_fail(error, "--shadow: a patch for %s changes only numbers (leave --patch out)",
			       gateway->name);
	job.import = rf_import(gateway, &request->import, job.config, error);
	if (!job.import || !start_job(&job, config, error))
		return false;
	for (;;) {
		struct rf_patch patch = new_patch(&job);
		/* The cause that is reported is why the configuration's own limits cannot be kept. */
		bool keeps_limits = !approach.replaced || g_hash_table_size(approach.replaced) == 0;

		if (keeps_limits)
			g_clear_error(&cause);
		const struct rf_import *patched = attempt(&job, &patch, &approach, keeps_limits ? &cause : NULL);
		if (patched) {
			copy_notes(config, patch.notes);
			if (!check_keeps_a_limit(&patch, patched->policy, error))
				return false;
			*result = (struct rf_patch_result){ .as_run = patched->policy,
							    .files = rf_config_files(job.config) };
			result->diff = rf_patch_diff(&patch, &result->has_absolute_paths);
			return true;
		}
		g_assert(cause);
		if (!try_harder(&job, &patch, &approach))
			return rf_fail_at(error, request->import.paths[0], 0,
					  "no patch gives it the policy's limits: %s (change it by hand, or export "
					  "without --patch)",
					  cause->message);
	}
}
