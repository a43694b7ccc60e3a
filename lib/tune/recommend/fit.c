/* Chooses one limit's round size (its point) from the totals that were measured, and applies the margin to it. */
#include "tune/recommend/proposal.h"

struct rf_size rf_fit_scaled_size(const rf_fit *fit, size_t point, struct rf_share margin)
{
	const rf_round_sizes *round_sizes = fit->search->round_sizes;
	struct rf_size size = round_sizes->sizes[point];
	if (fit->seen_us)
		size = rf_size_times(size, (struct rf_share){ round_sizes->shape.rate.period_us, fit->seen_us });
	return rf_size_with_margin(size, margin);
}

struct rf_size rf_fit_size_at(const rf_fit *fit, size_t point, struct rf_share margin)
{
	const struct rf_fit_search *search = fit->search;
	return rf_size_max(rf_fit_scaled_size(fit, point, margin), rf_size_max(search->floor, search->costliest));
}

/* Lists the points that pass, leaving out each that is at least as large, in both numbers, as one already listed. */
static void find_frontier(rf_fit *fit, const struct rf_targets *targets)
{
	struct rf_fit_search *search = fit->search;
	const rf_round_sizes *round_sizes = search->round_sizes;
	for (size_t place = 0; place < round_sizes->grid->count; place++) {
		size_t point = round_sizes->order[place];
		bool wanted = rf_size_covers(round_sizes->sizes[point], search->least);
		for (guint index = 0; wanted && index < search->frontier->len; index++)
			wanted = !rf_size_covers(round_sizes->sizes[point],
						 round_sizes->sizes[g_array_index(search->frontier, size_t, index)]);
		if (!wanted || !rf_groups_pass(search->groups, point, targets))
			continue;
		struct rf_rule rule = rf_round_sizes_rule(round_sizes, round_sizes->sizes[point]);
		g_array_append_val(search->frontier, point);
		g_array_append_val(fit->frontier, rule);
	}
}

/* The least passing point within the ceiling; else the largest that misses only utilization; else RF_NO_POINT. */
static size_t choose_within_ceiling(const rf_fit *fit, const struct rf_targets *targets, struct rf_share margin)
{
	const struct rf_fit_search *search = fit->search;
	size_t nearest = RF_NO_POINT;
	for (size_t place = 0; place < search->round_sizes->grid->count; place++) {
		size_t point = search->round_sizes->order[place];
		if (!rf_size_is_within(rf_fit_size_at(fit, point, margin), search->ceiling))
			continue;
		if (rf_groups_pass(search->groups, point, targets))
			return point;
		const struct rf_group *group = rf_group_at(search->groups, 0);
		if (rf_group_cell(group, point).failing <= rf_callers_that_may_fail(targets, group->callers))
			nearest = point;
	}
	return nearest;
}

/* With a floor, the point of least allowance may not be the smallest once it is lifted to the floor. */
size_t rf_fit_choose(const rf_fit *fit, const struct rf_targets *targets, struct rf_share margin)
{
	const struct rf_fit_search *search = fit->search;
	const rf_round_sizes *round_sizes = search->round_sizes;
	size_t best = rf_groups_fit(search->groups, round_sizes, search->least, targets);
	for (size_t place = 0; search->floor.count && best != RF_NO_POINT && place < round_sizes->grid->count;
	     place++) {
		size_t point = round_sizes->order[place];
		struct rf_size size = rf_fit_size_at(fit, point, margin), least = rf_fit_size_at(fit, best, margin);
		if (size.count + size.burst < least.count + least.burst &&
		    rf_size_covers(round_sizes->sizes[point], search->least) &&
		    rf_groups_pass(search->groups, point, targets))
			best = point;
	}
	if (best == RF_NO_POINT || rf_size_is_within(rf_fit_size_at(fit, best, margin), search->ceiling))
		return best;
	size_t within = choose_within_ceiling(fit, targets, margin);
	return within == RF_NO_POINT ? best : within;
}

/* For a fit that cannot meet the targets: the least point at which no caller fails, or else the largest. */
static size_t nearest_point(const struct rf_fit_search *search)
{
	g_autoptr(GArray) all = rf_groups_new(1);
	for (guint index = 0; index < search->groups->len; index++)
		rf_group_add(rf_group_at(all, 0), rf_group_at(search->groups, index), 1);
	size_t point = rf_group_need(rf_group_at(all, 0), search->round_sizes, (struct rf_size){ 0 }, 0);
	return point == RF_NO_POINT ? search->round_sizes->grid->count - 1 : point;
}

void rf_fit_solve(rf_fit *fit, const struct rf_targets *targets, struct rf_share margin)
{
	struct rf_fit_search *search = fit->search;
	for (guint index = 0; index < search->groups->len; index++) {
		fit->callers += rf_group_at(search->groups, index)->callers_seen;
		fit->requests += rf_group_at(search->groups, index)->requests;
	}
	const struct rf_fit_search *below = search->fit_below ? search->fit_below->search : NULL;
	if (below && below->frontier && !fit->existed)
		search->least = below->point == RF_NO_POINT ? below->least : below->round_sizes->sizes[below->point];
	search->frontier = g_array_new(false, false, sizeof(size_t));
	fit->frontier = g_array_new(false, false, sizeof(struct rf_rule));
	search->point = RF_NO_POINT;
	if (!fit->requests)
		return;
	find_frontier(fit, targets);
	fit->unreachable = !search->frontier->len;
	search->point = fit->unreachable ? nearest_point(search) : rf_fit_choose(fit, targets, margin);
	fit->fit = rf_round_sizes_rule(search->round_sizes, search->round_sizes->sizes[search->point]);
	fit->scaled_fit = rf_round_sizes_rule(search->round_sizes,
					      rf_fit_scaled_size(fit, search->point, (struct rf_share){ 1, 1 }));
}

void rf_fit_free(void *data)
{
	rf_fit *fit = data;
	GArray *arrays[] = { fit->frontier, fit->alternatives, fit->search->groups, fit->search->frontier,
			     fit->search->unscreened_groups };
	for (size_t index = 0; index < G_N_ELEMENTS(arrays); index++)
		g_clear_pointer(&arrays[index], g_array_unref);
	g_free(fit->search->group_of_tier);
	g_free(fit->search->finds_needs);
	g_free(fit->search);
	g_free(fit);
}

const struct rf_rule *rf_fit_rule_without(const rf_fit *fit, uint32_t caller)
{
	const struct rf_limiting_caller *limiting =
		fit->count_limiting_caller.caller == caller ? &fit->count_limiting_caller : &fit->burst_limiting_caller;
	return limiting->caller == caller && limiting->has_without ? &limiting->without : NULL;
}

const rf_fit *rf_fit_of(const rf_proposal *proposal, const rf_limit *limit)
{
	for (guint index = 0; index < proposal->fits->len; index++)
		if (rf_fit_at(proposal, index)->limit == limit)
			return rf_fit_at(proposal, index);
	return NULL;
}

const rf_fit *rf_fit_of_given(const rf_proposal *proposal, const rf_limit *given)
{
	for (guint index = 0; index < proposal->fits->len; index++)
		if (rf_fit_at(proposal, index)->given == given && !rf_fit_at(proposal, index)->is_new_override)
			return rf_fit_at(proposal, index);
	return NULL;
}
