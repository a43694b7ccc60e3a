/* Replays a policy and its export in one pass, and lists the callers whose refusals differ. */
#include "replay/engine/export_comparison.h"

/* The export's own policy lists every caller that is off the default tier, so the log's tiers must not count again. */
static uint16_t *listed_tiers(const rf_input *input, const rf_policy *as_run)
{
	uint16_t *tier_of = g_new0(uint16_t, rf_trace_summary(input->trace)->caller_count);

	for (size_t i = 0; i < as_run->callers->len; i++) {
		const rf_assignment *assignment = as_run->callers->pdata[i];
		uint32_t caller = rf_input_find_caller(input, assignment->caller);
		if (assignment->tier && caller != RF_NO_NAME)
			tier_of[caller] = (uint16_t)rf_policy_tier_index(as_run, assignment->tier);
	}
	return tier_of;
}

static GArray *find_changed_callers(const rf_outcome *written, const rf_outcome *as_run)
{
	rf_trace *trace = written->input->trace;
	const uint32_t *busiest = rf_trace_busiest_first(trace);
	GArray *changed = g_array_new(false, false, sizeof(struct rf_changed_caller));

	for (uint32_t i = 0; i < rf_trace_summary(trace)->caller_count; i++) {
		struct rf_changed_caller caller = { busiest[i],
						    rf_outcome_caller(written, busiest[i])->refused_requests,
						    rf_outcome_caller(as_run, busiest[i])->refused_requests };
		if (caller.refused_as_written != caller.refused_as_run)
			g_array_append_val(changed, caller);
	}
	return changed;
}

rf_export_comparison *rf_compare_export(rf_caller_facts *facts, const rf_policy *written, const rf_policy *as_run,
					const char *gateway_name, GError **error)
{
	g_autoptr(rf_export_comparison) comparison = g_new0(rf_export_comparison, 1);
	comparison->tier_of = listed_tiers(rf_caller_facts_input(facts), as_run);
	struct rf_candidate candidates[] = {
		{ "written", written, .measures = RF_MEASURE_CALLERS, .tier_source = RF_TIERS_FIXED },
		{ gateway_name, as_run, .measures = RF_MEASURE_CALLERS, .tier_of = comparison->tier_of,
		  .tier_source = RF_TIERS_FIXED },
	};

	comparison->outcomes = rf_replay(facts, candidates, G_N_ELEMENTS(candidates), NULL, error);
	if (!comparison->outcomes)
		return NULL;
	comparison->written = comparison->outcomes->pdata[0];
	comparison->as_run = comparison->outcomes->pdata[1];
	comparison->changed = find_changed_callers(comparison->written, comparison->as_run);
	return g_steal_pointer(&comparison);
}

void rf_export_comparison_free(rf_export_comparison *comparison)
{
	if (!comparison)
		return;
	g_clear_pointer(&comparison->changed, g_array_unref);
	g_clear_pointer(&comparison->outcomes, g_ptr_array_unref);
	g_free(comparison->tier_of);
	g_free(comparison);
}
