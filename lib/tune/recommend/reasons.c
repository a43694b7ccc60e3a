/* Who sets each number of a plan, and what other algorithms would need. */
#include "tune/recommend/proposal.h"

#define MOST_DAYS_COMPARED 92

/* A setter whose details a pass has yet to find, and its gauges among that pass's. */
struct question {
	rf_fit *fit;
	struct rf_setter *setter;
	size_t group;
	guint watch, alone, first_day, end_day;
};

/* Names the caller that stands most in the way of `point`, and returns its group. */
static size_t find_setter(const struct rf_planner *planner, const rf_fit *fit, size_t point, struct rf_setter *setter)
{
	const struct rf_fit_search *search = fit->search;
	const struct rf_targets *targets = &planner->plan->policy->targets;
	int64_t witness = 0;
	size_t its_group = 0;
	setter->tighter = rf_ladder_rule(search->ladder, search->ladder->sizes[point]);
	setter->cause = RF_CAUSE_TIER_BELOW;
	for (guint index = 0; index < search->groups->len; index++) {
		const struct rf_group *group = rf_group_at(search->groups, index);
		struct rf_cell cell = rf_group_cell(group, point);
		setter->failing += cell.failing;
		if (rf_cell_passes(cell, group->callers, group->requests, targets) || group->witnesses[point] < witness)
			continue;
		witness = group->witnesses[point];
		its_group = index;
		setter->cause = cell.failing > rf_callers_that_may_fail(targets, group->callers) ? RF_CAUSE_REJECTION
												 : RF_CAUSE_UTILIZATION;
	}
	setter->caller = rf_witness_caller(planner->setting, witness);
	return its_group;
}

static void add_days(const struct rf_planner *planner, struct rf_gauge gauge, GArray *gauges)
{
	const rf_input *input = planner->setting->input;
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	struct rf_span span = gauge.span;
	int64_t last = rf_zone_day(input->zone, MIN(summary->last_us, span.end_us - 1));
	int64_t first =
		MAX(rf_zone_day(input->zone, MAX(summary->first_us, span.begin_us)), last - MOST_DAYS_COMPARED + 1);
	for (int64_t day = first; day <= last && first < last; day++) {
		struct rf_span whole = rf_day_span(input->zone, day);
		gauge.span = (struct rf_span){ MAX(whole.begin_us, span.begin_us), MIN(whole.end_us, span.end_us) };
		g_array_append_val(gauges, gauge);
	}
}

static void ask(const struct rf_planner *planner, struct question question, size_t point, GArray *questions,
		GArray *gauges)
{
	if (point == RF_NO_POINT)
		return;
	const rf_fit *fit = question.fit;
	question.group = find_setter(planner, fit, point, question.setter);
	if (question.setter->caller == RF_NO_NAME)
		return;
	struct rf_gauge gauge = { .limit = fit->limit,
				  .ladder = fit->search->ladder,
				  .span = planner->plan->span,
				  .group_count = 1,
				  .has_caller = true,
				  .caller = question.setter->caller };
	struct rf_gauge watch = gauge;
	watch.watches = true;
	watch.watched_point = point;
	watch.by_crowding = question.setter->cause == RF_CAUSE_UTILIZATION;
	question.watch = gauges->len;
	g_array_append_val(gauges, watch);
	bool asked_already = question.setter == &fit->burst_setter && fit->count_setter.caller == gauge.caller;
	if (rf_limit_is_personal(fit->limit) && !asked_already) {
		question.alone = gauges->len;
		g_array_append_val(gauges, gauge);
		question.first_day = gauges->len;
		if (fit->search->gauge.finds_needs && rf_rule_paces(&fit->fit, planner->request->horizon_us))
			add_days(planner, gauge, gauges);
		question.end_day = gauges->len;
	}
	g_array_append_val(questions, question);
}

static void answer_without(const rf_proposal *plan, const struct question *question, const struct rf_group *alone)
{
	const struct rf_fit_search *search = question->fit->search;
	if (question->fit->callers < 2)
		return;
	struct rf_group *group = rf_group_at(search->groups, question->group);
	rf_group_add(group, alone, -1);
	size_t point = rf_fit_choose(question->fit, &plan->policy->targets, plan->margin);
	rf_group_add(group, alone, 1);
	question->setter->has_without = point != RF_NO_POINT;
	if (point != RF_NO_POINT)
		question->setter->without =
			rf_ladder_rule(search->ladder, rf_fit_size_at(question->fit, point, plan->margin));
}

static GArray *answer_days(const rf_zone *zone, const struct question *question, const GArray *gauges)
{
	GArray *needs = g_array_new(false, false, sizeof(struct rf_tally_entry));
	for (guint index = question->first_day; index < question->end_day; index++) {
		const struct rf_gauge *gauge = rf_gauge_at(gauges, index);
		const struct rf_group *day = rf_group_at(gauge->groups, 0);
		size_t point = rf_group_need(day, gauge->ladder, (struct rf_size){ 0 }, 0);
		if (!day->requests || point == RF_NO_POINT)
			continue;
		struct rf_tally_entry need = { rf_zone_day(zone, gauge->span.begin_us),
					       gauge->ladder->allowances[point] };
		g_array_append_val(needs, need);
	}
	return needs;
}

static void answer(const struct rf_planner *planner, const struct question *question, const GArray *gauges)
{
	struct rf_setter *setter = question->setter;
	const struct rf_worst_moment *moment = &rf_gauge_at(gauges, question->watch)->moment;
	setter->harmed = setter->cause == RF_CAUSE_REJECTION ? moment->window_refused : moment->window_crowded;
	setter->window_requests = moment->window_requests;
	setter->window_us = moment->window_us;
	setter->minute_harmed = moment->minute_harmed;
	setter->minute_requests = moment->minute_requests;
	setter->minute_us = moment->minute_us;
	if (question->alone) {
		answer_without(planner->plan, question, rf_group_at(rf_gauge_at(gauges, question->alone)->groups, 0));
		setter->daily_needs = answer_days(planner->setting->input->zone, question, gauges);
	} else if (setter->caller == question->fit->count_setter.caller) {
		setter->has_without = question->fit->count_setter.has_without;
		setter->without = question->fit->count_setter.without;
	}
}

static void try_on_default(const rf_proposal *plan, rf_fit *fit)
{
	const rf_ladder *ladder = fit->search->ladder;
	struct rf_size size = plan->main_fit[0]->search->size;
	for (size_t point = 0; point < ladder->grid->count; point++)
		if (ladder->sizes[point].count == size.count && ladder->sizes[point].burst == size.burst)
			fit->failing_on_default = rf_group_cell(rf_group_at(fit->search->groups, 0), point).failing;
}

bool rf_find_reasons(struct rf_planner *planner, GError **error)
{
	g_autoptr(GArray) gauges = rf_gauges_new();
	g_autoptr(GArray) questions = g_array_new(false, false, sizeof(struct question));
	for (guint index = 0; index < planner->plan->fits->len; index++) {
		rf_fit *fit = rf_fit_at(planner->plan, index);
		const struct rf_fit_search *search = fit->search;
		fit->count_setter.caller = fit->burst_setter.caller = RF_NO_NAME;
		if (!fit->requests || fit->unreachable)
			continue;
		if (planner->plan->proposed && fit->tier > 0 && !fit->extra)
			try_on_default(planner->plan, fit);
		ask(planner, (struct question){ fit, &fit->count_setter },
		    rf_ladder_lower_count(search->ladder, search->point), questions, gauges);
		ask(planner, (struct question){ fit, &fit->burst_setter },
		    rf_ladder_lower_burst(search->ladder, search->point), questions, gauges);
	}
	if (!rf_gauges_run(planner->setting, gauges, NULL, error))
		return false;
	for (guint index = 0; index < questions->len; index++)
		answer(planner, &g_array_index(questions, struct question, index), gauges);
	return true;
}

static const struct rf_algorithm *const compared[] = { &rf_token_bucket, &rf_sliding_log, &rf_sliding_counter,
						       &rf_fixed_window };

static void add_alternative(rf_fit *fit, const rf_ladder *ladder, const GArray *groups,
			    const struct rf_targets *targets)
{
	size_t point = rf_groups_fit(groups, ladder, (struct rf_size){ 0 }, targets);
	if (point == RF_NO_POINT)
		return;
	struct rf_alternative alternative = { rf_ladder_rule(ladder, ladder->sizes[point]), ladder->allowances[point] };
	guint place = fit->alternatives->len;
	while (place &&
	       g_array_index(fit->alternatives, struct rf_alternative, place - 1).allowance > alternative.allowance)
		place--;
	g_array_insert_val(fit->alternatives, place, alternative);
}

static bool add_rivals(const struct rf_planner *planner, rf_fit *fit, GArray *gauges, GPtrArray *kept, GError **error)
{
	const struct rf_fit_search *search = fit->search;
	int64_t *tolerated = g_new(int64_t, search->groups->len);
	g_ptr_array_add(kept, tolerated);
	for (guint group = 0; group < search->groups->len; group++)
		tolerated[group] = rf_callers_that_may_fail(&planner->plan->policy->targets,
							    rf_group_at(search->groups, group)->callers);
	for (size_t index = 0; index < G_N_ELEMENTS(compared); index++) {
		struct rf_rule rule = rf_rule_of(compared[index]);
		rule.rate.period_us = planner->request->horizon_us;
		struct rf_gauge gauge = search->gauge;
		gauge.ladder = rf_ladder_for(planner->ladders, &rule, NULL, error);
		gauge.finds_needs = NULL;
		gauge.tolerated = tolerated;
		if (!gauge.ladder)
			return false;
		if (gauge.ladder != search->ladder)
			g_array_append_val(gauges, gauge);
	}
	return true;
}

bool rf_compare_algorithms(struct rf_planner *planner, GError **error)
{
	const rf_proposal *plan = planner->plan;
	g_autoptr(GArray) gauges = rf_gauges_new();
	g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
	for (guint index = 0; index < plan->fits->len; index++) {
		rf_fit *fit = rf_fit_at(plan, index);
		if (!fit->search->gauge.finds_needs || !fit->requests ||
		    !rf_rule_paces(&fit->fit, planner->request->horizon_us))
			continue;
		fit->alternatives = g_array_new(false, false, sizeof(struct rf_alternative));
		add_alternative(fit, fit->search->ladder, fit->search->groups, &plan->policy->targets);
		if (!add_rivals(planner, fit, gauges, kept, error))
			return false;
	}
	if (!rf_gauges_run(planner->setting, gauges, NULL, error))
		return false;
	rf_fit **fit = (rf_fit **)plan->fits->pdata;
	for (guint index = 0; index < gauges->len; index++) {
		const struct rf_gauge *gauge = rf_gauge_at(gauges, index);
		while ((*fit)->limit != gauge->limit)
			fit++;
		add_alternative(*fit, gauge->ladder, gauge->groups, &plan->policy->targets);
	}
	return true;
}
