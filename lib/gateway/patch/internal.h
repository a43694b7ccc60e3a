/* Declares the steps of a patch, which rf_patch() runs. */
#pragma once

#include "gateway/patch/cases.h"
#include "gateway/patch/patch.h"
#include "gateway/patch/patcher.h"

struct rf_edit {
	const char *file;
	struct rf_extent extent;
	const char *text;
};

/* Sorts the edits by file and place, and drops repeats. It fails if two overlap. */
bool rf_patch_order_edits(struct rf_patch *patch, GError **error);
/* Gives `config` every file of the patch, as edited. */
void rf_patch_provide_files(const struct rf_patch *patch, rf_config *config);
const char *rf_patch_diff(const struct rf_patch *patch, bool *has_absolute_paths);

/* The request's policy as the configuration can hold it, with real names. It sets `caller_attribute`. */
rf_policy *rf_wanted_policy(struct rf_patch *patch, const struct rf_gateway *gateway,
			    const struct rf_export_request *request, GError **error);

/* The sides of the cases that a plan is made from. */
enum { RF_TODAY, RF_WANTED };

/* Fills `moves`, and makes them in `today`. `can` is the patcher's. */
void rf_plan_moves(struct rf_patch *patch, unsigned can, rf_policy *today, const rf_policy *wanted);

struct rf_plan {
	GHashTable *rest; /* the new policy's limits that are neither changes nor additions */
	GHashTable *neighbours; /* as in struct rf_patch */
	GHashTable *selectors; /* by limit of the new policy, an rf_limit with its selector's routes and networks */
};

/* Fills `changes` and `additions`. A limit whose name in the gateway is in `replaced` is not kept. */
struct rf_plan rf_plan_limits(struct rf_patch *patch, unsigned can, const struct rf_cases *cases, GHashTable *replaced);

/*
 * Compares the first side, which the patched files import as, with the next one or two together. Small gaps become
 * notes.
 */
bool rf_patch_verify(struct rf_patch *patch, const struct rf_cases *cases, GError **error);

/* What all attempts at one patch share. */
struct rf_patch_job {
	const struct rf_gateway *gateway;
	const struct rf_patch_request *request;
	rf_config *config; /* that of the files as they are */
	const struct rf_import *import;
	const rf_policy *wanted, *reach;
	const char *caller_attribute;
};

rf_config *rf_child_config(rf_config *config);
rf_policy *rf_kept_policy_copy(rf_config *config, const rf_policy *policy);
/* A copy of the policy in which only the limits of `limits` see anybody, or only the others. */
rf_policy *rf_policy_part(rf_config *config, const rf_policy *policy, GHashTable *limits, bool listed);
/* Sets `export` to that of `policy`, with the configuration's own key and tier. `today` has the moves made. */
bool rf_patch_prepare_export(const struct rf_patch_job *job, struct rf_patch *patch, const rf_policy *today,
			     rf_policy *policy, GError **error);
/* Sets `selection`, and the `selector` of each change and addition. */
bool rf_patch_prepare_selection(const struct rf_patch_job *job, struct rf_patch *patch, const struct rf_plan *plan,
				GError **error);

struct rf_side rf_side_of(const struct rf_import *import, const rf_policy *policy);
/* Lists the cases of the sides that `cases` has. */
bool rf_patch_list_cases(const struct rf_patch_job *job, struct rf_cases *cases, GError **error);
const struct rf_import *rf_import_edited(const struct rf_patch_job *job, const struct rf_patch *patch,
					 struct rf_import_request request, GError **error);
/* Returns the import of the edited files, if it has the wanted limits. `rest` is NULL for a shadow. */
const struct rf_import *rf_patch_prove(const struct rf_patch_job *job, struct rf_patch *patch, GHashTable *rest,
				       GError **error);
