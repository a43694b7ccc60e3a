/* Fits the other common algorithms in place of each tier's main limit, to show what allowance each would need. */
#include "tune/recommend/proposal.h"

static const struct rf_algorithm *const compared[] = { &rf_token_bucket, &rf_sliding_log, &rf_sliding_counter,
						       &rf_fixed_window };

static void add_alternative(rf_fit *fit, const rf_round_sizes *round_sizes, const GArray *groups,
			    const struct rf_targets *targets)
{
	size_t point = rf_groups_fit(groups, round_sizes, (struct rf_size){ 0 }, targets);
	if (point == RF_NO_POINT)
		return;
	struct rf_alternative alternative = { rf_round_sizes_rule(round_sizes, round_sizes->sizes[point]),
					      round_sizes->allowances[point] };
	guint place = fit->alternatives->len;
	while (place &&
	       g_array_index(fit->alternatives, struct rf_alternative, place - 1).allowance > alternative.allowance)
		place--;
	g_array_insert_val(fit->alternatives, place, alternative);
}

/* Adds a measurement for each compared algorithm but the fit's own. */
static bool add_other_algorithms(const struct rf_proposer *proposer, rf_fit *fit, GArray *measurements,
				 GPtrArray *owned_arrays, GError **error)
{
	const struct rf_fit_search *search = fit->search;
	int64_t *tolerated = g_new(int64_t, search->groups->len);
	g_ptr_array_add(owned_arrays, tolerated);
	for (guint group = 0; group < search->groups->len; group++)
		tolerated[group] = rf_callers_that_may_fail(&proposer->proposal->policy->targets,
							    rf_group_at(search->groups, group)->callers);
	for (size_t index = 0; index < G_N_ELEMENTS(compared); index++) {
		struct rf_rule rule = rf_rule_of(compared[index]);
		rule.rate.period_us = proposer->request->horizon_us;
		rule.decimals = fit->fit.decimals;
		rule.unit = fit->fit.unit;
		struct rf_measurement measurement = search->measurement;
		measurement.round_sizes =
			rf_round_sizes_for(proposer->recommendation->round_sizes_cache, &rule, NULL, error);
		measurement.finds_needs = NULL;
		measurement.tolerated = tolerated;
		if (!measurement.round_sizes)
			return false;
		if (measurement.round_sizes != search->round_sizes)
			g_array_append_val(measurements, measurement);
	}
	return true;
}

bool rf_compare_algorithms(struct rf_proposer *proposer, GError **error)
{
	const rf_proposal *proposal = proposer->proposal;
	g_autoptr(GArray) measurements = rf_measurements_new();
	g_autoptr(GPtrArray) owned_arrays = g_ptr_array_new_with_free_func(g_free);
	for (guint index = 0; index < proposal->fits->len; index++) {
		rf_fit *fit = rf_fit_at(proposal, index);
		if (!fit->search->measurement.finds_needs || !fit->requests || fit->fit.reserves ||
		    !rf_rule_paces(&fit->fit, proposer->request->horizon_us))
			continue;
		fit->alternatives = g_array_new(false, false, sizeof(struct rf_alternative));
		add_alternative(fit, fit->search->round_sizes, fit->search->groups, &proposal->policy->targets);
		if (!add_other_algorithms(proposer, fit, measurements, owned_arrays, error))
			return false;
	}
	if (!rf_measurements_run(proposer->setup, measurements, NULL, error))
		return false;
	rf_fit **fit = (rf_fit **)proposal->fits->pdata;
	for (guint index = 0; index < measurements->len; index++) {
		const struct rf_measurement *measurement = rf_measurement_at(measurements, index);
		while ((*fit)->limit != measurement->limit)
			fit++;
		add_alternative(*fit, measurement->round_sizes, measurement->groups, &proposal->policy->targets);
	}
	return true;
}
