/*
 * Turns the fits' sizes into rules, from the lowest tier up. A tier gets twice the allowance of the one below, and
 * neither a lower rate nor a smaller burst. Where the given policy has less of a gap, that is enough.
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
	return rf_size_covers(size, due_size(pair, 1)) &&
	       size.count + size.burst >= due(pair->below.count + pair->below.burst,
					      pair->today.count + pair->today.burst,
					      pair->below_today.count + pair->below_today.burst, TIER_FACTOR);
}

static struct rf_size lifted(const struct pair *pair, struct rf_size size)
{
	struct rf_size least = rf_size_max(size, due_size(pair, 1));
	if (has_its_due(pair, least))
		return least;
	least = rf_size_max(size, rf_size_with_margin(due_size(pair, TIER_FACTOR), (struct rf_share){ 1, 1 }));
	while (!has_its_due(pair, least) && least.count < RF_LARGEST_ROUND)
		least.count = rf_round_up(least.count + 1);
	return least;
}

static const struct rf_rule *rule_today(const rf_proposal *proposal, const rf_limit *limit)
{
	for (guint index = 0; index < proposal->fits->len; index++)
		if (rf_fit_at(proposal, index)->limit == limit)
			return &rf_fit_at(proposal, index)->before;
	return &limit->rule;
}

static void lift_above_tier_below(const rf_proposal *proposal, rf_fit *fit)
{
	struct rf_fit_search *search = fit->search;
	struct pair pair = { rf_round_sizes_cover(search->round_sizes, &search->limit_below->rule) };
	if (fit->existed) {
		pair.today = rf_size_today(fit);
		pair.below_today = rf_round_sizes_cover(search->round_sizes, rule_today(proposal, search->limit_below));
	}
	if (has_its_due(&pair, search->size))
		return;
	struct rf_size size = lifted(&pair, search->size);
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

static void write_refitted(rf_fit *fit)
{
	const struct rf_fit_search *search = fit->search;
	struct rf_size today = rf_size_today(fit);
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

void rf_write_sizes(const rf_proposal *proposal)
{
	for (guint index = 0; index < proposal->fits->len; index++) {
		rf_fit *fit = rf_fit_at(proposal, index);
		if (fit->search->limit_below)
			lift_above_tier_below(proposal, fit);
		if (fit->existed) {
			write_refitted(fit);
			continue;
		}
		struct rf_rule rule = rf_round_sizes_rule(fit->search->round_sizes, fit->search->size);
		rf_limit_resize(fit->limit, &rule);
	}
}
