#include "tune/recommend/proposal.h"

static uint32_t count_callers(const struct rf_planner *planner)
{
	return rf_trace_summary(rf_survey_input(planner->survey)->trace)->caller_count;
}

static bool renew_setting(struct rf_planner *planner, GError **error)
{
	rf_trial_setting_free(planner->setting);
	planner->setting = rf_trial_setting_new(planner->survey, planner->plan->policy, planner->plan->tier_of,
						planner->request->scenario.demand, error);
	return planner->setting && rf_trial_setting_deploy(planner->setting, NULL, error);
}

/* `proposed` has the groups of the tiers' main limits, where a proposal has measured them already. */
static bool measure(struct rf_planner *planner, const GArray *proposed, GError **error)
{
	const rf_proposal *plan = planner->plan;
	g_autoptr(GArray) gauges = rf_gauges_new();
	g_autoptr(GPtrArray) searches = g_ptr_array_new();
	for (guint index = 0; index < plan->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(plan, index);
		struct rf_fit_search *search = fit->search;
		if (proposed && !fit->extra) {
			search->groups = rf_groups_new(1);
			rf_group_add(rf_group_at(search->groups, 0), rf_group_at(proposed, (size_t)fit->tier), 1);
		} else if (!search->gauge.group_count) {
			search->groups = rf_groups_new(0);
		} else {
			g_array_append_val(gauges, search->gauge);
			g_ptr_array_add(searches, search);
		}
	}
	if (!rf_gauges_run(planner->setting, gauges, proposed ? NULL : planner->gauged, error))
		return false;
	for (guint index = 0; index < gauges->len; index++)
		((struct rf_fit_search *)searches->pdata[index])->groups =
			g_steal_pointer(&rf_gauge_at(gauges, index)->groups);
	return true;
}

static void note_needs(const struct rf_planner *planner)
{
	rf_proposal *plan = planner->plan;
	plan->need = g_new(int64_t, count_callers(planner));
	for (uint32_t caller = 0; caller < count_callers(planner); caller++) {
		uint32_t need = planner->gauged[caller].need;
		const rf_ladder *ladder = need ? plan->main_fit[plan->tier_of[caller]]->search->ladder : NULL;
		plan->need[caller] = ladder && need <= ladder->grid->count ? ladder->allowances[need - 1] : RF_ABSENT;
	}
}

static void find_frontier(rf_fit *fit, const struct rf_targets *targets)
{
	struct rf_fit_search *search = fit->search;
	const rf_ladder *ladder = search->ladder;
	for (size_t place = 0; place < ladder->grid->count; place++) {
		size_t point = ladder->order[place];
		bool wanted = rf_size_covers(ladder->sizes[point], search->least);
		for (guint index = 0; wanted && index < search->frontier->len; index++)
			wanted = !rf_size_covers(ladder->sizes[point],
						 ladder->sizes[g_array_index(search->frontier, size_t, index)]);
		if (!wanted || !rf_groups_pass(search->groups, point, targets))
			continue;
		struct rf_rule rule = rf_ladder_rule(ladder, ladder->sizes[point]);
		g_array_append_val(search->frontier, point);
		g_array_append_val(fit->frontier, rule);
	}
}

/* Above a floor, the pair of least allowance may not be the one that ends up least. */
size_t rf_fit_choose(const rf_fit *fit, const struct rf_targets *targets, struct rf_share margin)
{
	const struct rf_fit_search *search = fit->search;
	const rf_ladder *ladder = search->ladder;
	size_t best = rf_groups_fit(search->groups, ladder, search->least, targets);
	for (size_t place = 0; search->floor.count && best != RF_NO_POINT && place < ladder->grid->count; place++) {
		size_t point = ladder->order[place];
		struct rf_size size = rf_fit_size_at(fit, point, margin), least = rf_fit_size_at(fit, best, margin);
		if (size.count + size.burst < least.count + least.burst &&
		    rf_size_covers(ladder->sizes[point], search->least) &&
		    rf_groups_pass(search->groups, point, targets))
			best = point;
	}
	return best;
}

/* Where the utilization target cannot be met, the least point that serves the callers, or else the top. */
static size_t nearest_point(const struct rf_fit_search *search)
{
	g_autoptr(GArray) all = rf_groups_new(1);
	for (guint index = 0; index < search->groups->len; index++)
		rf_group_add(rf_group_at(all, 0), rf_group_at(search->groups, index), 1);
	size_t point = rf_group_need(rf_group_at(all, 0), search->ladder, (struct rf_size){ 0 }, 0);
	return point == RF_NO_POINT ? search->ladder->grid->count - 1 : point;
}

static void settle_fit(rf_fit *fit, const struct rf_targets *targets, struct rf_share margin)
{
	struct rf_fit_search *search = fit->search;
	for (guint index = 0; index < search->groups->len; index++) {
		fit->callers += rf_group_at(search->groups, index)->callers;
		fit->requests += rf_group_at(search->groups, index)->requests;
	}
	const struct rf_fit_search *below = search->fit_below ? search->fit_below->search : NULL;
	if (below && below->frontier)
		search->least = below->point == RF_NO_POINT ? below->least : below->ladder->sizes[below->point];
	search->frontier = g_array_new(false, false, sizeof(size_t));
	fit->frontier = g_array_new(false, false, sizeof(struct rf_rule));
	search->point = RF_NO_POINT;
	if (!fit->requests)
		return;
	find_frontier(fit, targets);
	fit->unreachable = !search->frontier->len;
	search->point = fit->unreachable ? nearest_point(search) : rf_fit_choose(fit, targets, margin);
	fit->fit = rf_ladder_rule(search->ladder, search->ladder->sizes[search->point]);
}

static bool make_plan(struct rf_planner *planner, GError **error)
{
	rf_proposal *plan = planner->plan;
	const struct rf_recommend_request *request = planner->request;
	if (!rf_draft_policy(planner, error))
		return false;
	g_autoptr(GArray) proposed = NULL;
	if (plan->proposed && request->most_tiers > 1 &&
	    !(renew_setting(planner, error) && (proposed = rf_propose_tiers(planner, error))))
		return false;
	if (!rf_draft_fits(planner, error) || !rf_policy_check(plan->policy, error) || !renew_setting(planner, error) ||
	    !measure(planner, proposed, error) || !rf_order_tiers(planner, error))
		return false;
	note_needs(planner);
	for (guint index = 0; index < plan->fits->len; index++)
		settle_fit(rf_fit_at(plan, index), &plan->policy->targets, request->margin);
	if (!rf_confirm_plan(planner, error))
		return false;
	return !planner->final ||
	       (rf_find_reasons(planner, error) && (!request->comparison || rf_compare_algorithms(planner, error)));
}

static rf_proposal *propose(rf_survey *survey, const struct rf_recommend_request *request, rf_ladders *ladders,
			    struct rf_span span, bool final, GError **error)
{
	g_autoptr(rf_proposal) plan = g_new0(rf_proposal, 1);
	plan->span = span;
	plan->fits = g_ptr_array_new_with_free_func(rf_fit_free);
	struct rf_planner planner = { survey, request, ladders, final, plan };
	planner.gauged = g_new0(struct rf_gauged, count_callers(&planner));
	bool made = make_plan(&planner, error);
	rf_trial_setting_free(planner.setting);
	g_free(planner.gauged);
	return made ? g_steal_pointer(&plan) : NULL;
}

/* Upper tiers keep the heaviest callers from failing. Where that is too loose, one tier lets `may_fail` fall on them.
 */
rf_proposal *rf_proposal_new(rf_survey *survey, const struct rf_recommend_request *request, rf_ladders *ladders,
			     struct rf_span span, bool final, GError **error)
{
	g_autoptr(rf_proposal) plan = propose(survey, request, ladders, span, final, error);
	if (!plan || !plan->proposed || plan->policy->tiers->len == 1 || !request->policy->targets.may_fail.parts ||
	    !rf_is_too_loose(plan->card))
		return g_steal_pointer(&plan);
	struct rf_recommend_request flat = *request;
	flat.most_tiers = 1;
	g_autoptr(rf_proposal) other = propose(survey, &flat, ladders, span, final, error);
	return !other || rf_scorecard_passes(other->card) ? g_steal_pointer(&other) : g_steal_pointer(&plan);
}

void rf_proposal_forget_callers(rf_proposal *plan)
{
	g_clear_pointer(&plan->card, rf_scorecard_free);
	g_clear_pointer(&plan->outcomes, g_ptr_array_unref);
	g_clear_pointer(&plan->need, g_free);
	plan->outcome = NULL;
}

void rf_proposal_free(rf_proposal *plan)
{
	if (!plan)
		return;
	rf_proposal_forget_callers(plan);
	g_clear_pointer(&plan->wider, g_array_unref);
	g_ptr_array_unref(plan->fits);
	g_free(plan->main_fit);
	g_free(plan->tier_order);
	g_free(plan->tier_of);
	g_clear_pointer(&plan->policy, rf_policy_free);
	g_free(plan);
}
