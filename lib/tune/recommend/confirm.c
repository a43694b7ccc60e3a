/*
 * From fits to a policy that passes. Each limit was fitted alone, to requests that are sent once, so the whole policy
 * is replayed with its clients and outages, and the limits that make it miss a target are raised a step at a time.
 */
#include "tune/recommend/proposal.h"

static const struct rf_share no_margin = { 1, 1 };

static struct rf_size scaled_size(const rf_fit *fit, size_t point, struct rf_share margin)
{
	const rf_ladder *ladder = fit->search->ladder;
	struct rf_size size = ladder->sizes[point];
	if (fit->days_seen)
		size = rf_size_times(size,
				     (struct rf_share){ ladder->shape.rate.period_us, fit->days_seen * RF_DAY_US });
	return rf_size_scale(size, margin);
}

struct rf_size rf_fit_size_at(const rf_fit *fit, size_t point, struct rf_share margin)
{
	const struct rf_fit_search *search = fit->search;
	return rf_size_most(scaled_size(fit, point, margin), rf_size_most(search->floor, search->costliest));
}

/* A limit that saw no request keeps its numbers. One that had none borrows from the next tier up that has traffic. */
static struct rf_size idle_size(const rf_proposal *plan, size_t index)
{
	const rf_fit *fit = rf_fit_at(plan, index);
	const struct rf_fit_search *search = fit->search;
	if (fit->existed)
		return rf_ladder_cover(search->ladder, &fit->before);
	for (; !search->limit_below && index < plan->fits->len; index++) {
		const rf_fit *other = rf_fit_at(plan, index);
		if (other->requests && g_strcmp0(other->limit->name, fit->limit->name) == 0)
			return rf_fit_size_at(other, other->search->point, plan->margin);
	}
	return search->ladder->sizes[0];
}

/* Writes the sizes into the policy, from the lowest tier up, none of them tighter than the one below. */
static void write_sizes(const rf_proposal *plan)
{
	for (guint index = 0; index < plan->fits->len; index++) {
		rf_fit *fit = rf_fit_at(plan, index);
		struct rf_fit_search *search = fit->search;
		if (search->limit_below) {
			struct rf_size below = rf_ladder_cover(search->ladder, &search->limit_below->rule);
			fit->lifted |= !rf_size_covers(search->size, below);
			search->size = rf_size_most(search->size, below);
		}
		bool kept = !fit->requests && fit->existed &&
			    fit->before.algorithm == search->ladder->shape.algorithm &&
			    rf_size_covers(rf_ladder_cover(search->ladder, &fit->before), search->size);
		struct rf_rule rule = kept ? fit->before : rf_ladder_rule(search->ladder, search->size);
		rf_limit_resize(fit->limit, &rule);
	}
}

static void add_margin(rf_proposal *plan, struct rf_share margin)
{
	plan->margin = margin;
	for (guint index = 0; index < plan->fits->len; index++) {
		rf_fit *fit = rf_fit_at(plan, index);
		struct rf_fit_search *search = fit->search;
		struct rf_size own = fit->requests ? scaled_size(fit, search->point, margin) : idle_size(plan, index);
		search->size = rf_size_most(own, search->floor);
		fit->floored = !rf_size_covers(own, search->floor);
		fit->widened = fit->requests && !rf_size_covers(search->size, search->costliest);
		if (fit->widened)
			search->size = rf_size_most(search->size, search->costliest);
		fit->lifted = false;
		fit->raises = 0;
	}
	write_sizes(plan);
}

static bool replay(const struct rf_planner *planner, GError **error)
{
	rf_proposal *plan = planner->plan;
	g_clear_pointer(&plan->card, rf_scorecard_free);
	g_clear_pointer(&plan->outcomes, g_ptr_array_unref);
	struct rf_candidate candidate = { .name = "recommended",
					  .policy = plan->policy,
					  .scenario = planner->request->scenario,
					  .tier_of = plan->tier_of,
					  .span = plan->span,
					  .measures = RF_MEASURE_CALLERS | rf_target_measures(&plan->policy->targets) |
						      (planner->final ? RF_MEASURE_SPREAD : 0) };
	plan->outcomes = rf_replay(planner->survey, &candidate, 1, NULL, error);
	if (!plan->outcomes)
		return false;
	plan->outcome = plan->outcomes->pdata[0];
	plan->card = rf_scorecard_new(plan->outcome);
	return true;
}

static bool is_target(const struct rf_score *score, const char *target)
{
	return strcmp(score->target, target) == 0;
}

bool rf_is_too_loose(const rf_scorecard *card)
{
	for (guint index = 0; index < card->scores->len; index++) {
		const struct rf_score *score = rf_score_at(card, index);
		if (score->grade == RF_GRADE_MISSED &&
		    (is_target(score, "capacity") || is_target(score, "utilization_floor")))
			return true;
	}
	return false;
}

static bool stands_for(const rf_proposal *plan, const struct rf_limit_outcome *met, const rf_fit *fit)
{
	const struct rf_gauge *gauge = &fit->search->gauge;
	return met->limit ? met->limit == fit->limit : gauge->has_caller && plan->tier_of[gauge->caller] == met->tier;
}

/* Marks, by fit, those to raise. An override is marked only if its caller is refused. Returns whether any was. */
static bool blame(const rf_proposal *plan, const struct rf_limit_outcome *met, bool extras_only, bool *blamed)
{
	bool any = false;
	for (guint index = 0; index < plan->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(plan, index);
		if (!stands_for(plan, met, fit) || fit->unreachable || fit->search->size.count >= RF_LARGEST_ROUND ||
		    (extras_only && !fit->extra))
			continue;
		if (met->limit || !met->counts->refused ||
		    rf_outcome_caller(plan->outcome, fit->search->gauge.caller)->refused)
			any = blamed[index] = true;
	}
	return any;
}

/* Blames every limit of the tier that refused a request or, for a target on delay, held one. */
static bool blame_tier(const rf_proposal *plan, int tier, bool by_delay, bool extras_only, bool *blamed)
{
	bool any = false;
	for (size_t index = 0; index < plan->outcome->limit_count; index++) {
		const struct rf_limit_outcome *met = &plan->outcome->limits[index];
		if (met->tier == tier && (by_delay ? met->counts->delayed : met->counts->refused))
			any |= blame(plan, met, extras_only, blamed);
	}
	return any;
}

/* A limit that was only proposed beside the main one gives way first. */
static void blame_for_failures(const struct rf_planner *planner, int tier, bool *blamed)
{
	const rf_proposal *plan = planner->plan;
	const rf_outcome *outcome = plan->outcome;
	if (blame_tier(plan, tier, false, true, blamed))
		return;
	g_autofree bool *seen = g_new0(bool, outcome->limit_count);
	for (uint32_t caller = 0; caller < rf_trace_summary(outcome->input->trace)->caller_count; caller++) {
		const struct rf_caller_outcome *harm = rf_outcome_caller(outcome, caller);
		if (!harm->failing_windows || outcome->excused[caller] || plan->tier_of[caller] != tier ||
		    seen[harm->limit])
			continue;
		seen[harm->limit] = true;
		blame(plan, &outcome->limits[harm->limit], false, blamed);
	}
}

/* With `widely`, a limit is blamed for a caller's failure even if another refused that caller more. */
static void find_blame(const struct rf_planner *planner, bool widely, bool *blamed)
{
	const rf_proposal *plan = planner->plan;
	for (guint index = 0; index < plan->card->scores->len; index++) {
		const struct rf_score *score = rf_score_at(plan->card, index);
		if (score->grade != RF_GRADE_MISSED || !score->tier || score->is_floor)
			continue;
		int tier = rf_policy_tier_index(plan->policy, score->tier);
		if (score->limit)
			blame(plan, score->limit, false, blamed);
		else if (is_target(score, "rejection") && !widely)
			blame_for_failures(planner, tier, blamed);
		else
			blame_tier(plan, tier, g_str_has_prefix(score->target, "delay"), false, blamed);
	}
}

/* Until the plan passes or no limit is left to blame. */
static bool raise_limits(const struct rf_planner *planner, bool widely, GError **error)
{
	const rf_proposal *plan = planner->plan;
	for (;;) {
		g_autofree bool *blamed = g_new0(bool, plan->fits->len + 1);
		find_blame(planner, widely, blamed);
		if (!memchr(blamed, true, plan->fits->len))
			return true;
		for (guint index = 0; index < plan->fits->len; index++) {
			rf_fit *fit = rf_fit_at(plan, index);
			struct rf_size *size = &fit->search->size;
			if (blamed[index])
				*size = (struct rf_size){ rf_round_up(size->count + 1),
							  size->burst ? rf_round_up(size->burst + 1) : 0 };
			fit->raises += blamed[index];
		}
		write_sizes(plan);
		if (!replay(planner, error))
			return false;
	}
}

static bool try_margin(const struct rf_planner *planner, struct rf_share margin, bool widely, GError **error)
{
	add_margin(planner->plan, margin);
	return replay(planner, error) && raise_limits(planner, widely, error);
}

/* Puts every fit on the pair of its frontier that is `step`-th by allowance. False if none has so many. */
static bool move_along_frontiers(const rf_proposal *plan, guint step)
{
	bool moved = false;
	for (guint index = 0; index < plan->fits->len; index++) {
		rf_fit *fit = rf_fit_at(plan, index);
		if (step >= fit->frontier->len)
			continue;
		fit->search->point = g_array_index(fit->search->frontier, size_t, step);
		fit->fit = g_array_index(fit->frontier, struct rf_rule, step);
		moved = true;
	}
	return moved;
}

/* Gives up the margin, and then tries the other pairs that pass. If none will do, it leaves the least. */
static bool tighten(const struct rf_planner *planner, GError **error)
{
	const rf_proposal *plan = planner->plan;
	for (guint step = 0; move_along_frontiers(plan, step); step++) {
		if (!try_margin(planner, no_margin, false, error))
			return false;
		if (!rf_is_too_loose(plan->card))
			return true;
	}
	move_along_frontiers(plan, 0);
	return try_margin(planner, no_margin, false, error);
}

static int64_t count_missed(const rf_proposal *plan)
{
	return plan->card->graded[RF_GRADE_MISSED];
}

static int64_t count_raises(const rf_proposal *plan)
{
	int64_t raises = 0;
	for (guint index = 0; index < plan->fits->len; index++)
		raises += rf_fit_at(plan, index)->raises;
	return raises;
}

bool rf_confirm_plan(struct rf_planner *planner, GError **error)
{
	const rf_proposal *plan = planner->plan;
	if (!try_margin(planner, planner->request->margin, false, error))
		return false;
	if (rf_is_too_loose(plan->card))
		return tighten(planner, error);
	/* What is left is mostly a pinned limit's doing. Looser neighbours may yet cure it; if not, they are not kept.
	 */
	int64_t missed = count_missed(plan), raises = count_raises(plan);
	if (!raise_limits(planner, true, error))
		return false;
	return count_raises(plan) == raises || count_missed(plan) < missed ||
	       try_margin(planner, planner->request->margin, false, error);
}
