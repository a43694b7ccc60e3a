/*
 * Finds each fit's limiting callers: those that keep its count and its burst from being one round step smaller. One
 * more pass then finds each one's worst moment, its need on each day, and the fit without it.
 */
#include "tune/recommend/proposal.h"

#define MOST_DAYS_COMPARED 92
/* A measurement's totals are kept until they are read, so further fits wait for another pass. */
#define MOST_MEASUREMENTS 2000

/* A limiting caller whose details the pass is to find, and the indexes of its measurements in that pass. */
struct lookup {
	rf_fit *fit;
	struct rf_limiting_caller *limiting_caller;
	size_t group;
	guint moment_index, alone_index, first_day_index, end_day_index; /* alone_index is 0 if there is none */
};

/* Finds why `point` does not pass and which caller fares worst there. Returns that caller's group. */
static size_t find_limiting_caller(const struct rf_proposer *proposer, const rf_fit *fit, size_t point,
				   struct rf_limiting_caller *limiting_caller)
{
	const struct rf_fit_search *search = fit->search;
	const struct rf_targets *targets = &proposer->proposal->policy->targets;
	int64_t worst_caller = 0, failing = 0;
	size_t its_group = 0;
	limiting_caller->tighter = rf_round_sizes_rule(search->round_sizes, search->round_sizes->sizes[point]);
	limiting_caller->cause = RF_CAUSE_TIER_BELOW;
	for (guint index = 0; index < search->groups->len; index++) {
		const struct rf_group *group = rf_group_at(search->groups, index);
		struct rf_cell cell = rf_group_cell(group, point);
		failing += cell.failing;
		if (rf_cell_passes(cell, group->callers, group->requests, targets) ||
		    group->worst_callers[point] < worst_caller)
			continue;
		worst_caller = group->worst_callers[point];
		its_group = index;
		limiting_caller->cause = cell.failing > rf_callers_that_may_fail(targets, group->callers)
						 ? RF_CAUSE_REJECTION
						 : RF_CAUSE_UTILIZATION;
	}
	limiting_caller->caller = rf_worst_caller_unpack(proposer->setup, worst_caller);
	if (failing > 1 && rf_limit_is_personal(fit->limit))
		limiting_caller->others_failing = failing - 1;
	if (limiting_caller->cause == RF_CAUSE_TIER_BELOW) {
		size_t own = rf_groups_fit(search->groups, search->round_sizes, (struct rf_size){ 0 }, targets);
		limiting_caller->own_fit = rf_round_sizes_rule(search->round_sizes, search->round_sizes->sizes[own]);
	}
	return its_group;
}

static void add_daily_measurements(const struct rf_proposer *proposer, struct rf_measurement measurement,
				   GArray *measurements)
{
	const rf_input *input = proposer->setup->input;
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	struct rf_span span = measurement.span;
	int64_t last = rf_zone_day(input->zone, MIN(summary->last_us, span.end_us - 1));
	int64_t first =
		MAX(rf_zone_day(input->zone, MAX(summary->first_us, span.begin_us)), last - MOST_DAYS_COMPARED + 1);
	for (int64_t day = first; day <= last && first < last; day++) {
		struct rf_span whole = rf_day_span(input->zone, day);
		measurement.span =
			(struct rf_span){ MAX(whole.begin_us, span.begin_us), MIN(whole.end_us, span.end_us) };
		g_array_append_val(measurements, measurement);
	}
}

/* Finds the limiting caller at `point`, which is one step below the fit, and adds the measurements of its details. */
static void start_lookup(const struct rf_proposer *proposer, struct lookup lookup, size_t point, GArray *lookups,
			 GArray *measurements)
{
	if (point == RF_NO_POINT)
		return;
	const rf_fit *fit = lookup.fit;
	lookup.group = find_limiting_caller(proposer, fit, point, lookup.limiting_caller);
	if (lookup.limiting_caller->caller == RF_NO_NAME)
		return;
	struct rf_measurement measurement = { .limit = fit->limit,
					      .round_sizes = fit->search->round_sizes,
					      .span = proposer->proposal->span,
					      .group_count = 1,
					      .subject = RF_SUBJECT_ONE_CALLER,
					      .caller = lookup.limiting_caller->caller };
	struct rf_measurement moment_index = measurement;
	moment_index.finds_worst_moment = true;
	moment_index.moment_point = point;
	moment_index.by_utilization = lookup.limiting_caller->cause == RF_CAUSE_UTILIZATION;
	lookup.moment_index = measurements->len;
	g_array_append_val(measurements, moment_index);
	bool measured_already = lookup.limiting_caller == &fit->burst_limiting_caller &&
				fit->count_limiting_caller.caller == measurement.caller;
	if (rf_limit_is_personal(fit->limit) && !measured_already) {
		lookup.alone_index = measurements->len;
		g_array_append_val(measurements, measurement);
		lookup.first_day_index = measurements->len;
		if (fit->search->measurement.finds_needs && rf_rule_paces(&fit->fit, proposer->request->horizon_us))
			add_daily_measurements(proposer, measurement, measurements);
		lookup.end_day_index = measurements->len;
	}
	g_array_append_val(lookups, lookup);
}

static struct rf_rule rule_with_margin(const rf_proposal *proposal, const rf_fit *fit, size_t point)
{
	return rf_round_sizes_rule(fit->search->round_sizes, rf_fit_size_at(fit, point, proposal->margin));
}

/* For two rules of one algorithm. */
static bool have_same_numbers(const struct rf_rule *a, const struct rf_rule *b)
{
	return a->rate.count == b->rate.count && a->rate.period_us == b->rate.period_us && a->max == b->max &&
	       (!rf_rule_has_burst(a) || a->burst == b->burst);
}

/* Takes the limiting caller's own totals, `alone`, out of its group for a moment, and fits the other callers. */
static void fit_without_caller(const rf_proposal *proposal, const struct lookup *lookup, const struct rf_group *alone)
{
	const rf_fit *fit = lookup->fit;
	if (fit->callers < 2)
		return;
	struct rf_group *group = rf_group_at(fit->search->groups, lookup->group);
	rf_group_add(group, alone, -1);
	size_t point = rf_fit_choose(fit, &proposal->policy->targets, proposal->margin);
	rf_group_add(group, alone, 1);
	if (point == RF_NO_POINT)
		return;
	struct rf_limiting_caller *limiting_caller = lookup->limiting_caller;
	struct rf_rule with = rule_with_margin(proposal, fit, fit->search->point);
	limiting_caller->has_without = true;
	limiting_caller->without = rule_with_margin(proposal, fit, point);
	limiting_caller->changes_limit = !have_same_numbers(&with, &limiting_caller->without);
}

static void add_daily_need(struct rf_daily_needs *needs, int64_t day, int64_t need)
{
	if (needs->days++ > 0) {
		int64_t lesser = MIN(need, needs->peak);
		needs->others_least = needs->days == 2 ? lesser : MIN(needs->others_least, lesser);
		needs->others_most = MAX(needs->others_most, lesser);
		if (need <= needs->peak)
			return;
	}
	needs->peak_day = day;
	needs->peak = need;
}

static struct rf_daily_needs read_daily_needs(const rf_zone *zone, const struct lookup *lookup,
					      const GArray *measurements)
{
	struct rf_daily_needs needs = { .measured = true };
	for (guint index = lookup->first_day_index; index < lookup->end_day_index; index++) {
		const struct rf_measurement *measurement = rf_measurement_at(measurements, index);
		const struct rf_group *day = rf_group_at(measurement->groups, 0);
		size_t point = rf_group_need(day, measurement->round_sizes, (struct rf_size){ 0 }, 0);
		if (day->requests && point != RF_NO_POINT)
			add_daily_need(&needs, rf_zone_day(zone, measurement->span.begin_us),
				       measurement->round_sizes->allowances[point]);
	}
	return needs;
}

static void finish_lookup(const struct rf_proposer *proposer, const struct lookup *lookup, const GArray *measurements)
{
	struct rf_limiting_caller *limiting_caller = lookup->limiting_caller;
	const struct rf_worst_moment *moment = &rf_measurement_at(measurements, lookup->moment_index)->moment;
	limiting_caller->window_affected =
		limiting_caller->cause == RF_CAUSE_REJECTION ? moment->window_refused : moment->window_over_utilization;
	limiting_caller->window_requests = moment->window_requests;
	limiting_caller->window_us = moment->window_us;
	limiting_caller->minute_affected = moment->minute_affected;
	limiting_caller->minute_requests = moment->minute_requests;
	limiting_caller->minute_us = moment->minute_us;
	if (lookup->alone_index) {
		fit_without_caller(proposer->proposal, lookup,
				   rf_group_at(rf_measurement_at(measurements, lookup->alone_index)->groups, 0));
		limiting_caller->daily_needs = read_daily_needs(proposer->setup->input->zone, lookup, measurements);
	} else if (limiting_caller->caller == lookup->fit->count_limiting_caller.caller) {
		limiting_caller->has_without = lookup->fit->count_limiting_caller.has_without;
		limiting_caller->without = lookup->fit->count_limiting_caller.without;
		limiting_caller->changes_limit = lookup->fit->count_limiting_caller.changes_limit;
	}
}

static void count_failing_on_default(const rf_proposal *proposal, rf_fit *fit)
{
	const rf_round_sizes *round_sizes = fit->search->round_sizes;
	struct rf_size size = proposal->main_fit[0]->search->size;
	for (size_t point = 0; point < round_sizes->grid->count; point++)
		if (round_sizes->sizes[point].count == size.count && round_sizes->sizes[point].burst == size.burst)
			fit->failing_on_default = rf_group_cell(rf_group_at(fit->search->groups, 0), point).failing;
}

static int find_in_frontier(const struct rf_fit_search *search)
{
	for (guint index = 0; index < search->frontier->len; index++)
		if (g_array_index(search->frontier, size_t, index) == search->point)
			return (int)index;
	return -1;
}

/* Finds those of the fits from `*next` on, as many as a pass holds. */
static bool find_some_reasons(const struct rf_proposer *proposer, guint *next, GError **error)
{
	g_autoptr(GArray) measurements = rf_measurements_new();
	g_autoptr(GArray) lookups = g_array_new(false, false, sizeof(struct lookup));
	while (*next < proposer->proposal->fits->len && measurements->len < MOST_MEASUREMENTS) {
		rf_fit *fit = rf_fit_at(proposer->proposal, (*next)++);
		const struct rf_fit_search *search = fit->search;
		fit->count_limiting_caller.caller = fit->burst_limiting_caller.caller = RF_NO_NAME;
		fit->frontier_index = find_in_frontier(search);
		if (!fit->requests || fit->unreachable)
			continue;
		if (proposer->proposal->proposed && fit->tier > 0 && !fit->extra)
			count_failing_on_default(proposer->proposal, fit);
		start_lookup(proposer, (struct lookup){ fit, &fit->count_limiting_caller },
			     rf_round_sizes_lower_count(search->round_sizes, search->point), lookups, measurements);
		start_lookup(proposer, (struct lookup){ fit, &fit->burst_limiting_caller },
			     rf_round_sizes_lower_burst(search->round_sizes, search->point), lookups, measurements);
	}
	if (!rf_measurements_run(proposer->setup, measurements, NULL, error))
		return false;
	for (guint index = 0; index < lookups->len; index++)
		finish_lookup(proposer, &g_array_index(lookups, struct lookup, index), measurements);
	return true;
}

bool rf_find_reasons(struct rf_proposer *proposer, GError **error)
{
	for (guint next = 0; next < proposer->proposal->fits->len;)
		if (!find_some_reasons(proposer, &next, error))
			return false;
	return true;
}
