/* Compares a policy with its export: both are replayed on the same trace, and their refusals compared by caller. */
#pragma once

#include "replay/engine/replay.h"

/* A caller that has another number of requests refused under the export than under the policy. */
struct rf_changed_caller {
	uint32_t caller;
	int64_t refused_as_written, refused_as_run;
};

typedef struct rf_export_comparison {
	const rf_outcome *written, *as_run;
	GArray *changed; /* struct rf_changed_caller, the busiest first */

	/* These hold the two outcomes, and the tiers that `as_run` borrows. */
	GPtrArray *outcomes;
	uint16_t *tier_of;
} rf_export_comparison;

/* `as_run` is the policy that the gateway would enforce, as rf_export() gives it. The result borrows both policies. */
rf_export_comparison *rf_compare_export(rf_caller_facts *facts, const rf_policy *written, const rf_policy *as_run,
					const char *gateway_name, GError **error);
void rf_export_comparison_free(rf_export_comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_export_comparison, rf_export_comparison_free)
