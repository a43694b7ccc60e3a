/*
 * Turns the fits into a policy that passes. Each limit was fitted alone, to requests that are sent once, so the whole
 * policy is replayed with its clients and outages, and the limits that make it miss a target are raised a step at a
 * time.
 */
#include "tune/recommend/proposal.h"

static const struct rf_share no_margin = { 1, 1 };

static int64_t round_half(int64_t value)
{
	int rank = rf_round_rank(value / 2);
	return rf_round_at(rank - (rank > 0 && rf_round_at(rank) > value / 2));
}

/* A new limit that saw no request is lifted above the tier below. With none below, it is half of the next one up. */
static struct rf_size unused_limit_size(const rf_proposal *proposal, size_t index)
{
	const rf_fit *fit = rf_fit_at(proposal, index);
	for (int steps = 0; !fit->search->limit_below && index < proposal->fits->len; index++) {
		const rf_fit *other = rf_fit_at(proposal, index);
		bool is_counterpart = g_strcmp0(other->limit->name, fit->limit->name) == 0;
		steps += is_counterpart && !other->requests;
		if (!is_counterpart || !other->requests)
			continue;
		struct rf_size size = rf_fit_size_at(other, other->search->point, proposal->margin);
		while (steps-- > 0)
			size = (struct rf_size){ round_half(size.count), size.burst ? round_half(size.burst) : 0 };
		return size;
	}
	return fit->search->round_sizes->sizes[0];
}

static void add_margin(const struct rf_proposer *proposer, struct rf_share margin)
{
	rf_proposal *proposal = proposer->proposal;
	proposal->margin = margin;
	for (guint index = 0; index < proposal->fits->len; index++) {
		rf_fit *fit = rf_fit_at(proposal, index);
		struct rf_fit_search *search = fit->search;
		struct rf_size own = fit->existed    ? rf_refit_size(proposer, fit, margin)
				     : fit->requests ? rf_fit_scaled_size(fit, search->point, margin)
						     : unused_limit_size(proposal, index);
		search->size = rf_size_max(own, search->floor);
		fit->lifted_to_floor = !rf_size_covers(own, search->floor);
		fit->lifted_to_costliest_route = fit->requests && !rf_size_covers(search->size, search->costliest);
		if (fit->lifted_to_costliest_route)
			search->size = rf_size_max(search->size, search->costliest);
		fit->lifted_to_tier_below = false;
		fit->raises = 0;
	}
	rf_write_sizes(proposal);
}

static bool replay(const struct rf_proposer *proposer, GError **error)
{
	rf_proposal *proposal = proposer->proposal;
	g_clear_pointer(&proposal->card, rf_scorecard_free);
	struct rf_candidate candidate = { .name = "recommended",
					  .policy = proposal->policy,
					  .scenario = proposer->scenario,
					  .tier_of = proposal->tier_of,
					  .span = proposal->span,
					  .measures = proposer->is_final ? RF_MEASURE_SPREAD : 0 };
	proposal->card = rf_evaluate(proposer->facts, candidate, error);
	if (!proposal->card)
		return false;
	proposal->outcome = proposal->card->outcome;
	return true;
}

bool rf_target_wants_tighter(enum rf_target target)
{
	return rf_target_is_capacity(target) || target == RF_TARGET_UTILIZATION_FLOOR;
}

bool rf_is_too_loose(const rf_proposal *proposal)
{
	const rf_scorecard *card = proposal->card;
	if (proposal->exceeds_capacity)
		return true;
	for (guint index = 0; index < card->scores->len; index++) {
		const struct rf_score *score = rf_score_at(card, index);
		if (score->grade == RF_GRADE_MISSED && rf_target_wants_tighter(score->target))
			return true;
	}
	return false;
}

static bool row_is_of_fit(const rf_proposal *proposal, const struct rf_limit_outcome *row, const rf_fit *fit)
{
	const struct rf_measurement *measurement = &fit->search->measurement;
	return row->limit ? row->limit == fit->limit
			  : measurement->subject == RF_SUBJECT_ONE_CALLER &&
				    proposal->tier_of[measurement->caller] == row->tier;
}

static bool is_largest(const struct rf_fit_search *search)
{
	return search->size.count >= RF_LARGEST_ROUND ||
	       (search->size.count >= search->most.count &&
		(!search->size.burst || search->size.burst >= search->most.burst));
}

/*
 * Marks in `to_raise` the fits behind one row of the outcome, and returns whether it marked any. Where a row of
 * overrides refused requests, only the overrides of refused callers are marked.
 */
static bool mark_limit(const rf_proposal *proposal, const struct rf_limit_outcome *row, bool extras_only,
		       bool *to_raise)
{
	bool any = false;
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		if (!row_is_of_fit(proposal, row, fit) || fit->unreachable || is_largest(fit->search) ||
		    (extras_only && !fit->extra))
			continue;
		if (row->limit || !row->counts->refused ||
		    rf_outcome_caller(proposal->outcome, fit->search->measurement.caller)->refused)
			any = to_raise[index] = true;
	}
	return any;
}

/* Marks every limit of the tier that refused a request or, for a target on delay, held one. */
static bool mark_tier_limits(const rf_proposal *proposal, int tier, bool by_delay, bool extras_only, bool *to_raise)
{
	bool any = false;
	for (size_t index = 0; index < proposal->outcome->limit_count; index++) {
		const struct rf_limit_outcome *row = &proposal->outcome->limits[index];
		if (row->tier == tier && (by_delay ? row->counts->delayed : row->counts->refused))
			any |= mark_limit(proposal, row, extras_only, to_raise);
	}
	return any;
}

/* Marks the limit that refused each failing caller most. Extra limits that refuse are raised before any other. */
static void mark_limits_of_failing_callers(const struct rf_proposer *proposer, int tier, bool *to_raise)
{
	const rf_proposal *proposal = proposer->proposal;
	const rf_outcome *outcome = proposal->outcome;
	if (mark_tier_limits(proposal, tier, false, true, to_raise))
		return;
	g_autofree bool *seen = g_new0(bool, outcome->limit_count);
	for (uint32_t caller = 0; caller < rf_trace_summary(outcome->input->trace)->caller_count; caller++) {
		const struct rf_caller_outcome *counts = rf_outcome_caller(outcome, caller);
		if (!counts->failing_windows || outcome->excused[caller] || counts->worst_tier != tier ||
		    seen[counts->limit])
			continue;
		seen[counts->limit] = true;
		mark_limit(proposal, &outcome->limits[counts->limit], false, to_raise);
	}
}

static void mark_quotas_that_run_out(const rf_proposal *proposal, bool *to_raise)
{
	for (guint index = 0; index < proposal->outcome->shortfalls->len; index++) {
		const struct rf_shortfall *shortfall = rf_shortfall_at(proposal->outcome->shortfalls, index);
		const rf_fit *fit = rf_fit_of(proposal, shortfall->limit);
		guint place;
		if (fit && !is_largest(fit->search) && rf_shortfall_fails(proposal->card, shortfall) &&
		    g_ptr_array_find(proposal->fits, fit, &place))
			to_raise[place] = true;
	}
}

/* With `every_refusing_limit`, a failure marks all of its tier's limits that refused, and not just the worst. */
static void mark_limits_to_raise(const struct rf_proposer *proposer, bool every_refusing_limit, bool *to_raise)
{
	const rf_proposal *proposal = proposer->proposal;
	mark_quotas_that_run_out(proposal, to_raise);
	for (guint index = 0; index < proposal->card->scores->len; index++) {
		const struct rf_score *score = rf_score_at(proposal->card, index);
		if (score->grade != RF_GRADE_MISSED || !score->tier || score->shortfall ||
		    score->target == RF_TARGET_UTILIZATION_FLOOR)
			continue;
		int tier = rf_policy_tier_index(proposal->policy, score->tier);
		if (score->limit)
			mark_limit(proposal, score->limit, false, to_raise);
		else if (score->target == RF_TARGET_REJECTION && !every_refusing_limit)
			mark_limits_of_failing_callers(proposer, tier, to_raise);
		else if (rf_score_is_due_to_limits(proposal->outcome, score))
			mark_tier_limits(proposal, tier,
					 score->target == RF_TARGET_DELAY_P95 || score->target == RF_TARGET_DELAY_MAX,
					 false, to_raise);
	}
}

/* Raises and replays until the policy passes, or no limit is left whose raise could help. */
static bool raise_limits(const struct rf_proposer *proposer, bool every_refusing_limit, GError **error)
{
	const rf_proposal *proposal = proposer->proposal;
	for (;;) {
		g_autofree bool *to_raise = g_new0(bool, proposal->fits->len + 1);
		mark_limits_to_raise(proposer, every_refusing_limit, to_raise);
		if (!memchr(to_raise, true, proposal->fits->len))
			return true;
		for (guint index = 0; index < proposal->fits->len; index++) {
			rf_fit *fit = rf_fit_at(proposal, index);
			struct rf_size *size = &fit->search->size;
			if (to_raise[index])
				*size = (struct rf_size){ rf_round_up(size->count + 1),
							  size->burst ? rf_round_up(size->burst + 1) : 0 };
			fit->raises += to_raise[index];
		}
		rf_write_sizes(proposal);
		if (!replay(proposer, error))
			return false;
	}
}

static bool try_margin(const struct rf_proposer *proposer, struct rf_share margin, bool every_refusing_limit,
		       GError **error)
{
	add_margin(proposer, margin);
	return replay(proposer, error) && raise_limits(proposer, every_refusing_limit, error);
}

/* Moves each fit to entry `step` of its frontier, if it has one. Returns whether any has. */
static bool move_along_frontiers(const rf_proposal *proposal, guint step)
{
	bool moved = false;
	for (guint index = 0; index < proposal->fits->len; index++) {
		rf_fit *fit = rf_fit_at(proposal, index);
		if (step >= fit->frontier->len)
			continue;
		fit->search->point = g_array_index(fit->search->frontier, size_t, step);
		fit->fit = g_array_index(fit->frontier, struct rf_rule, step);
		moved = true;
	}
	return moved;
}

/* Drops the margin, and then tries each frontier's other sizes. If all are too loose, it returns to the first. */
static bool tighten(struct rf_proposer *proposer, GError **error)
{
	const rf_proposal *proposal = proposer->proposal;
	proposer->must_tighten = true;
	for (guint step = 0; move_along_frontiers(proposal, step); step++) {
		if (!try_margin(proposer, no_margin, false, error))
			return false;
		if (!rf_is_too_loose(proposal))
			return true;
	}
	move_along_frontiers(proposal, 0);
	return try_margin(proposer, no_margin, false, error);
}

static int64_t count_missed(const rf_proposal *proposal)
{
	return proposal->card->graded[RF_GRADE_MISSED];
}

static int64_t count_raises(const rf_proposal *proposal)
{
	int64_t raises = 0;
	for (guint index = 0; index < proposal->fits->len; index++)
		raises += rf_fit_at(proposal, index)->raises;
	return raises;
}

static bool confirm_own_limits(struct rf_proposer *proposer, GError **error)
{
	const rf_proposal *proposal = proposer->proposal;
	if (!try_margin(proposer, proposer->request->margin, false, error))
		return false;
	if (rf_is_too_loose(proposal))
		return tighten(proposer, error);
	/* Remaining misses are mostly due to a pinned limit. Raising the others is kept only if it cures some. */
	int64_t missed = count_missed(proposal), raises = count_raises(proposal);
	if (!raise_limits(proposer, true, error))
		return false;
	return count_raises(proposal) == raises || count_missed(proposal) < missed ||
	       try_margin(proposer, proposer->request->margin, false, error);
}

/*
 * The shared limits are tried with the margin first. If they refuse too much, the limits on each caller are tightened
 * until the log keeps within the capacity by those alone.
 */
static bool confirm_with_capacity(struct rf_proposer *proposer, GError **error)
{
	rf_proposal *proposal = proposer->proposal;
	GPtrArray *limits = proposal->policy->limits;
	guint added = rf_add_capacity_limits(proposer);
	if (!added)
		return confirm_own_limits(proposer, error);
	if (!try_margin(proposer, proposer->request->margin, false, error))
		return false;
	if (rf_scorecard_passes(proposal->card))
		return true;
	g_clear_pointer(&proposal->card, rf_scorecard_free);
	g_ptr_array_set_size(limits, (int)(limits->len - added));
	if (!confirm_own_limits(proposer, error))
		return false;
	bool passed = rf_scorecard_passes(proposal->card), was_too_loose = rf_is_too_loose(proposal);
	rf_add_capacity_limits(proposer);
	if (!replay(proposer, error))
		return false;
	proposal->exceeds_capacity = (passed || was_too_loose) && !rf_scorecard_passes(proposal->card);
	return true;
}

/* Bounds a fit whose rate is above a shared limit's. Under a lower rate, a larger burst still has an effect. */
static bool bound_by_shared_limits(const GArray *shared, const rf_fit *fit)
{
	struct rf_fit_search *search = fit->search;
	struct rf_rule unit = rf_round_sizes_rule(search->round_sizes, search->size);
	struct rf_quota_bound bound = rf_quota_bound_of(shared, fit->limit, &unit);
	if (search->size.count <= bound.count || fit->limit->counter)
		return false;
	search->most = (struct rf_size){ bound.count, search->most.burst };
	return true;
}

/*
 * Lowers callers' limits to the shared ones as those are refitted. That is undone if it misses a target, as a window
 * can refuse what a bucket of the same rate admits.
 */
static bool hold_to_shared_limits(const struct rf_proposer *proposer, GError **error)
{
	const rf_proposal *proposal = proposer->proposal;
	g_autoptr(GArray) given = rf_quotas_of(proposer->request->policy, RF_QUOTAS_ALL, NULL);
	if (!given->len)
		return true;
	g_autoptr(GArray) shared = rf_quotas_of(proposal->policy, RF_QUOTAS_ALL, NULL);
	g_autofree struct rf_fit_search *before = g_new(struct rf_fit_search, proposal->fits->len);
	bool any = false;
	for (guint index = 0; index < proposal->fits->len; index++) {
		before[index] = *rf_fit_at(proposal, index)->search;
		any |= bound_by_shared_limits(shared, rf_fit_at(proposal, index));
	}
	if (!any)
		return true;
	int64_t missed = count_missed(proposal);
	rf_write_sizes(proposal);
	if (!replay(proposer, error))
		return false;
	if (count_missed(proposal) <= missed)
		return true;
	for (guint index = 0; index < proposal->fits->len; index++)
		*rf_fit_at(proposal, index)->search = before[index];
	rf_write_sizes(proposal);
	return replay(proposer, error);
}

bool rf_confirm_proposal(struct rf_proposer *proposer, GError **error)
{
	add_margin(proposer, proposer->request->margin);
	rf_add_daily_quotas(proposer);
	rf_excuse_storms(proposer);
	return confirm_with_capacity(proposer, error) && hold_to_shared_limits(proposer, error);
}
