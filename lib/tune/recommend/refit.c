/*
 * Sizes a limit that is in force already. It is raised only if it fails more than a few callers, and cut only if much
 * traffic shows it to be much too loose.
 */
#include "tune/recommend/proposal.h"

/* What a cut must rest on. */
#define LEAST_DAYS 7
#define LEAST_BUSY_DAYS 5 /* on which the limit saw more than one caller */
#define LEAST_CALLERS 5
#define LEAST_REQUESTS 1000
/* A cut is worth its trouble only if it leaves no more than this share of the allowance. */
static const struct rf_share worthwhile = { 2, 3 };

struct rf_size rf_size_today(const rf_fit *fit)
{
	return rf_round_sizes_cover(fit->search->round_sizes, &fit->before);
}

static int64_t allowance_of(struct rf_size size)
{
	return size.count + size.burst;
}

/* The burst is halved as the gateway spells it, so that 100 becomes 50. */
static struct rf_size half_of_today(const rf_fit *fit)
{
	struct rf_size today = rf_size_today(fit);
	int64_t offset = fit->search->round_sizes->shape.algorithm->burst_offset;
	int64_t count = rf_round_up(rf_ceil_div(today.count, 2)),
		burst = rf_round_up(rf_ceil_div(today.burst - offset, 2)) + offset;
	return (struct rf_size){ MIN(count, today.count), MIN(burst, today.burst) };
}

static bool is_better(struct rf_size size, struct rf_size best, struct rf_size highest)
{
	return (!best.count || allowance_of(size) < allowance_of(best)) &&
	       (!highest.count || rf_size_covers(highest, size));
}

/*
 * The size of least allowance that covers `lowest`, is within `highest` unless that is zeros, and has the margin above
 * a point that passes. Zeros if there is none. A new burst is round as the gateway spells it.
 */
static struct rf_size least_size(const rf_fit *fit, const GArray *groups, const struct rf_targets *targets,
				 struct rf_share margin, struct rf_size lowest, struct rf_size highest)
{
	const rf_round_sizes *round_sizes = fit->search->round_sizes;
	struct rf_size best = { 0 };
	for (size_t place = 0; place < round_sizes->grid->count; place++) {
		size_t point = round_sizes->order[place];
		/* A margin only adds to a size, so most points are out before it is worked out. */
		if ((margin.parts >= margin.whole &&
		     !is_better(rf_size_max(round_sizes->sizes[point], lowest), best, highest)) ||
		    !rf_groups_pass(groups, point, targets))
			continue;
		struct rf_size size = rf_fit_size_at(fit, point, margin);
		size.burst += size.burst > lowest.burst ? round_sizes->shape.algorithm->burst_offset : 0;
		size = rf_size_max(size, lowest);
		if (is_better(size, best, highest))
			best = size;
	}
	return best;
}

/* Daily volumes vary far more than peaks do, so a quota keeps the room that a new one would get. */
static struct rf_size cut_size(const struct rf_proposer *proposer, const rf_fit *fit, const GArray *groups,
			       struct rf_share margin)
{
	struct rf_share quota_factor = proposer->request->quota_factor;
	bool is_quota = !rf_rule_caps_concurrency(&fit->before) && fit->before.rate.period_us >= RF_DAY_US;
	if (is_quota && !proposer->must_tighten && rf_share_is_set(quota_factor))
		margin = quota_factor;
	struct rf_size today = rf_size_today(fit);
	struct rf_size size =
		least_size(fit, groups, &proposer->proposal->policy->targets, margin, half_of_today(fit), today);
	bool is_too_small = !proposer->must_tighten && rf_exceeds(allowance_of(size), worthwhile, allowance_of(today));
	return is_too_small ? (struct rf_size){ 0 } : size;
}

static int count_busy_days(const rf_fit *fit)
{
	int days = 0;
	for (int slot = 0; slot < RF_DAY_SLOTS; slot++) {
		int64_t callers = 0;
		for (guint index = 0; index < fit->search->groups->len; index++)
			callers += rf_group_at(fit->search->groups, index)->callers_by_day[slot];
		days += callers > 1;
	}
	return days;
}

static bool has_enough_traffic(const struct rf_proposer *proposer, const rf_fit *fit)
{
	return proposer->must_tighten ||
	       (proposer->day_count >= LEAST_DAYS && count_busy_days(fit) >= LEAST_BUSY_DAYS &&
		fit->callers >= LEAST_CALLERS && fit->requests >= LEAST_REQUESTS && !fit->seen_us);
}

bool rf_measure_unscreened(struct rf_proposer *proposer, GError **error)
{
	const rf_proposal *proposal = proposer->proposal;
	if (!proposal->screened_card || (!proposer->setup->excuses->days && !proposal->storms))
		return true;
	g_autoptr(GArray) measurements = rf_measurements_new();
	g_autoptr(GPtrArray) searches = g_ptr_array_new();
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		struct rf_measurement measurement = fit->search->measurement;
		measurement.finds_needs = NULL;
		if (!fit->requests || fit->search->is_tight || !has_enough_traffic(proposer, fit) ||
		    !cut_size(proposer, fit, fit->search->groups, proposer->request->margin).count)
			continue;
		g_array_append_val(measurements, measurement);
		g_ptr_array_add(searches, fit->search);
	}
	rf_grid_setup unscreened = *proposer->setup;
	unscreened.excuses = &(rf_excuses){ proposer->setup->excuses->always };
	unscreened.demand.storms = NULL;
	if (!rf_measurements_run(&unscreened, measurements, NULL, error))
		return false;
	for (guint index = 0; index < searches->len; index++)
		((struct rf_fit_search *)searches->pdata[index])->unscreened_groups =
			g_steal_pointer(&rf_measurement_at(measurements, index)->groups);
	return true;
}

struct rf_size rf_refit_size(const struct rf_proposer *proposer, rf_fit *fit, struct rf_share margin)
{
	const struct rf_fit_search *search = fit->search;
	struct rf_size today = rf_size_today(fit), size = { 0 };
	fit->change = RF_CHANGE_KEPT;
	if (!fit->requests)
		return today;
	if (search->is_tight) {
		size = least_size(fit, search->groups, &proposer->proposal->policy->targets, margin, today,
				  (struct rf_size){ 0 });
		return size.count ? size : rf_size_max(today, rf_fit_size_at(fit, search->point, margin));
	}
	/* A limit is measured alone, which says too little of one that shares its counter. */
	size = fit->limit->counter ? size : cut_size(proposer, fit, search->groups, margin);
	if (size.count && !has_enough_traffic(proposer, fit)) {
		fit->change = RF_CHANGE_KEPT_LITTLE_TRAFFIC;
		return today;
	}
	if (size.count && search->unscreened_groups && !proposer->must_tighten) {
		size = cut_size(proposer, fit, search->unscreened_groups, margin);
		fit->change = size.count ? RF_CHANGE_KEPT : RF_CHANGE_KEPT_SET_ASIDE;
	}
	return size.count ? size : today;
}
