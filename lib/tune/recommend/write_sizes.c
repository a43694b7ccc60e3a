/*
 * Turns the fits' sizes into rules, from the lowest tier up. A tier gets twice the rate and twice the allowance of the
 * one below, and no smaller burst. Where the given policy has less of a gap, that is enough.
 */
#include "tune/recommend/proposal.h"

#define TIER_FACTOR 2

/* A limit and its counterpart in the tier below, in the sizes of the first. Today's are zeros for new limits. */
struct pair {
	struct rf_size below, today, below_today;
};

/* `below` times the lesser of `most_factor` and today's ratio. */
static int64_t due(int64_t below, int64_t today, int64_t below_today, int64_t most_factor)
{
	rf_int128 most = (rf_int128)below * most_factor;
	rf_int128 as_today = below_today ? rf_scale_up(below, today, below_today) : most;
	return (int64_t)MIN(MIN(most, as_today), RF_MOST_COUNT);
}

static struct rf_size due_size(const struct pair *pair, int64_t most_factor)
{
	return (struct rf_size){ due(pair->below.count, pair->today.count, pair->below_today.count, most_factor),
				 due(pair->below.burst, pair->today.burst, pair->below_today.burst, most_factor) };
}

static bool has_its_due(const struct pair *pair, struct rf_size size)
{
	return size.count >= due_size(pair, TIER_FACTOR).count && size.burst >= due_size(pair, 1).burst &&
	       size.count + size.burst >= due(pair->below.count + pair->below.burst,
					      pair->today.count + pair->today.burst,
					      pair->below_today.count + pair->below_today.burst, TIER_FACTOR);
}

static struct rf_size lifted(const struct pair *pair, struct rf_size size, int burst_offset)
{
	struct rf_size twice = due_size(pair, TIER_FACTOR);
	size.count = size.count < twice.count ? rf_round_up(twice.count) : size.count;
	size.burst = MAX(size.burst, due_size(pair, 1).burst);
	if (!has_its_due(pair, size) && size.burst < twice.burst)
		size.burst = rf_round_up(twice.burst - burst_offset) + burst_offset;
	while (!has_its_due(pair, size) && size.count < RF_LARGEST_ROUND)
		size.count = rf_round_up(size.count + 1);
	return size;
}

static const struct rf_rule *rule_today(const rf_proposal *proposal, const rf_limit *limit)
{
	const rf_fit *fit = rf_fit_of(proposal, limit);
	return fit ? &fit->before : &limit->rule;
}

static void lift_above_tier_below(const rf_proposal *proposal, rf_fit *fit)
{
	struct rf_fit_search *search = fit->search;
	struct pair pair = { rf_round_sizes_cover(search->round_sizes, &search->limit_below->rule) };
	if (fit->existed) {
		pair.today = rf_size_today(fit);
		pair.below_today = rf_round_sizes_cover(search->round_sizes, rule_today(proposal, search->limit_below));
	}
	bool shares_rate = fit->limit->counter && g_strcmp0(fit->limit->counter, search->limit_below->counter) == 0;
	if (shares_rate || has_its_due(&pair, search->size))
		return;
	struct rf_size size =
		lifted(&pair, search->size, fit->existed ? search->round_sizes->shape.algorithm->burst_offset : 0);
	bool today_will_do = rf_size_covers(pair.today, search->size) && has_its_due(&pair, pair.today);
	search->size = today_will_do && !rf_size_covers(pair.today, size) ? pair.today : size;
	fit->lifted_to_tier_below = true;
}

/* A rate keeps the unit that the policy gave it, where it is a whole number of them. */
static void keep_unit(struct rf_rule *rule, const struct rf_rule *before)
{
	rf_int128 count = (rf_int128)rule->rate.count * before->rate.period_us;
	if (rf_rule_has_burst(rule) && rule->algorithm == before->algorithm && count % rule->rate.period_us == 0)
		rule->rate = (struct rf_rate){ (int64_t)(count / rule->rate.period_us), before->rate.period_us };
}

/* No caller gets more than a quota that all of them share. */
static void hold_to_quotas(struct rf_fit_search *search)
{
	search->size = (struct rf_size){ MIN(search->size.count, search->most.count),
					 MIN(search->size.burst, search->most.burst) };
}

static void write_refitted(rf_fit *fit)
{
	struct rf_fit_search *search = fit->search;
	struct rf_size today = rf_size_today(fit);
	/* A raise of one number lowers no other. */
	search->size = rf_size_covers(today, search->size) ? search->size : rf_size_max(search->size, today);
	hold_to_quotas(search);
	struct rf_rule rule = rf_round_sizes_rule(search->round_sizes, search->size);
	keep_unit(&rule, &fit->before);
	if (!rf_size_covers(today, search->size)) {
		fit->change = RF_CHANGE_RAISED;
	} else if (!rf_size_covers(search->size, today)) {
		fit->change = RF_CHANGE_CUT;
	} else {
		fit->change = MAX(fit->change, RF_CHANGE_KEPT);
		rule = rule.algorithm == fit->before.algorithm && !search->round_sizes->gateway ? fit->before : rule;
	}
	rf_limit_resize(fit->limit, &rule);
}

static void write_each(const rf_proposal *proposal)
{
	for (guint index = 0; index < proposal->fits->len; index++) {
		rf_fit *fit = rf_fit_at(proposal, index);
		if (fit->search->limit_below)
			lift_above_tier_below(proposal, fit);
		if (fit->existed) {
			write_refitted(fit);
			continue;
		}
		hold_to_quotas(fit->search);
		struct rf_rule rule = rf_round_sizes_rule(fit->search->round_sizes, fit->search->size);
		rf_limit_resize(fit->limit, &rule);
	}
}

/* Limits that share a counter must have one rate, so each gets the highest. Returns whether any changed. */
static bool share_rates(const rf_proposal *proposal)
{
	bool changed = false;
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		for (guint other = 0; fit->limit->counter && other < proposal->fits->len; other++) {
			int64_t *count = &rf_fit_at(proposal, other)->search->size.count;
			if (g_strcmp0(rf_fit_at(proposal, other)->limit->counter, fit->limit->counter) != 0 ||
			    *count >= fit->search->size.count)
				continue;
			*count = fit->search->size.count;
			changed = true;
		}
	}
	return changed;
}

void rf_write_sizes(const rf_proposal *proposal)
{
	guint rounds = 0;
	do
		write_each(proposal);
	while (rounds++ < proposal->fits->len && share_rates(proposal));
}
