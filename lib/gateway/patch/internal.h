/* Declares the steps of a patch, which rf_patch() runs. */
#pragma once

#include "gateway/patch/cases.h"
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

/* Fills `moves`, and makes them in `today`. */
void rf_plan_moves(struct rf_patch *patch, rf_policy *today, const rf_policy *wanted);
/*
 * Fills `changes` and `additions`. A limit whose gateway's name is in `replaced` is not kept. Returns the new policy's
 * limits that neither covers.
 */
GHashTable *rf_plan_limits(struct rf_patch *patch, unsigned can, const struct rf_cases *cases, GHashTable *replaced);

/* Compares the first side, which the patched files import as, with the others together. Small gaps become notes. */
bool rf_patch_verify(struct rf_patch *patch, const struct rf_cases *cases, GError **error);
