/*
 * Writes a policy as a change to a gateway's own files. The configuration is imported, and plan.c compares that policy
 * with the new one. The gateway's patcher turns the plan into edits. The edited files are imported again, and only if
 * they then have the new policy's limits is the change printed.
 */
#pragma once

#include "gateway/export/export.h"
#include "gateway/import/import.h"

struct rf_patch_request {
	struct rf_export_request export;
	struct rf_import_request import;
};

struct rf_patch_result {
	const char *diff; /* a unified diff; empty if nothing changes */
	const rf_policy *as_run; /* the policy that the patched files import as */
	const GPtrArray *files; /* the paths that were read */
	bool has_absolute_paths;
};

/* The config owns the result. Its notes say where the patched gateway differs from the policy. */
bool rf_patch(const struct rf_gateway *gateway, const struct rf_patch_request *request, rf_config *config,
	      struct rf_patch_result *result, GError **error);
