/*
 * Chooses the teams' limits. Today's stay if they meet the targets. Else each team gets all that it wants, if that
 * does. Else the limits are the shares. They rise together only to meet the targets, or as far as the user allows.
 */
#include "tune/shares/shares.h"

/* What the limits may add up to, in hundredths of the quota. */
static const int64_t levels[] = { 100, 110, 125, 150, 200, 300, 500, RF_UNBOUNDED };
/* Further factors on the margin, for targets that a need does not reflect, such as utilization. */
static const int64_t margin_factors[] = { 1, 2, 4, RF_UNBOUNDED };
/* A higher level is worth its risk only if it loses no more than this share of what a lower one does. */
static const struct rf_share worthwhile = { 19, 20 };

struct divider {
	const struct rf_judge *judge;
	const struct rf_division_request *request;
	const rf_policy *policy;
	rf_division *division;
	guint team_count;
};

/* No limit that we may change gives a team more than a quota does. Returns whether one did. */
static bool hold_limits(const rf_teams *teams, rf_policy *policy, const GArray *quotas)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	for (guint team = 0; team < teams->all->len; team++)
		for (guint index = 0; rf_team_at(teams, team)->is_kept && index < quotas->len; index++)
			g_ptr_array_remove(limits, rf_team_limit(policy, rf_team_at(teams, team),
								 rf_shared_quota_at(quotas, index)));
	bool changed = false;
	for (guint index = 0; index < limits->len; index++) {
		rf_limit *limit = limits->pdata[index];
		if (!limit->pinned && !limit->counter && !limit->per_seat)
			changed |= rf_hold_to_quotas(quotas, limit);
	}
	return changed;
}

bool rf_open_team_limits(const rf_teams *teams, rf_policy *policy, GError **error)
{
	g_autoptr(GArray) quotas = rf_shared_quotas(policy, teams->equal_costs);
	rf_give_teams_tiers(teams, policy);
	for (guint index = 0; index < quotas->len; index++) {
		const struct rf_shared_quota *quota = rf_shared_quota_at(quotas, index);
		for (guint member = 0; member < teams->all->len; member++) {
			const struct rf_team *team = rf_team_at(teams, member);
			rf_limit *today = rf_team_limit(policy, team, quota);
			if (!rf_team_limit_is_fixed(team, today))
				rf_set_team_limit(policy, team, today,
						  rf_limit_for_part(team, quota,
								    &(struct rf_team_part){ .today = today },
								    quota->rule.rate.count));
		}
	}
	return rf_policy_check(policy, error);
}

static void set_limits(const struct divider *divider, const struct rf_divided_quota *quota, const int64_t *counts,
		       bool is_scarce, rf_policy *policy)
{
	for (guint index = 0; index < divider->team_count; index++) {
		const struct rf_team *team = rf_team_at(divider->division->teams, index);
		const struct rf_team_part *part = &quota->parts[index];
		int64_t count = counts[index];
		/* A burst above its part of the quota's could starve others, so it stays only while nothing is scarce.
		 */
		bool stays = count == rf_count_today(quota, part) && rf_today_covers_need(quota, part) &&
			     (!is_scarce || rf_capacity_in(&part->today->rule, &quota->shared.rule) <=
						    rf_capacity_for_part(&quota->shared, count));
		if (!part->is_fixed && !stays)
			rf_set_team_limit(policy, team, rf_team_limit(policy, team, &quota->shared),
					  rf_limit_for_part(team, &quota->shared, part, count));
	}
}

/* A policy in which the limits add up to `level_of` each quota. */
static rf_policy *policy_at(const struct divider *divider, const int64_t *level_of, int64_t factor, GError **error)
{
	const rf_division *division = divider->division;
	g_autoptr(rf_policy) policy = rf_policy_copy(divider->policy);
	rf_give_teams_tiers(division->teams, policy);
	for (size_t index = 0; index < division->quota_count; index++) {
		int64_t level = level_of ? level_of[index] : RF_UNBOUNDED;
		/* Higher limits would only let one team use up what the others need. */
		if (rf_quota_runs_out(&division->quotas[index]))
			level = levels[0];
		g_autofree int64_t *counts = rf_share_out(division->teams, divider->request, &division->quotas[index],
							  (struct rf_division_level){ level, factor });
		bool is_scarce = level != RF_UNBOUNDED || rf_share_is_set(divider->request->oversubscription);
		set_limits(divider, &division->quotas[index], counts, is_scarce, policy);
		rf_limit_new_teams(policy, division->teams, &division->quotas[index], is_scarce);
	}
	g_autoptr(GArray) quotas = rf_shared_quotas(divider->policy, division->teams->equal_costs);
	hold_limits(division->teams, policy, quotas);
	return rf_policy_check(policy, error) ? g_steal_pointer(&policy) : NULL;
}

/* Whether today's limits keep the floors, and add up to no more than they may. */
static bool today_is_allowed(const struct divider *divider, const struct rf_divided_quota *quota)
{
	struct rf_share most = divider->request->oversubscription;
	int64_t sum = 0, capacities = 0;
	for (guint team = 0; team < divider->team_count; team++) {
		const struct rf_team_part *part = &quota->parts[team];
		if (!part->is_fixed &&
		    (part->today ? rf_count_today(quota, part) < part->floor : part->floor || rf_share_is_set(most)))
			return false;
		sum += MAX(rf_count_today(quota, part), 0);
		capacities += part->today ? rf_capacity_in(&part->today->rule, &quota->shared.rule) : 0;
	}
	return !rf_share_is_set(most) || (sum <= rf_count_times(quota->shared.rule.rate.count, most) &&
					  capacities <= rf_count_times(rf_rule_capacity(&quota->shared.rule), most));
}

static bool every_team_has_a_limit(const struct divider *divider)
{
	for (guint team = 0; team < divider->team_count; team++) {
		bool has_one = false;
		for (size_t index = 0; index < divider->division->quota_count; index++)
			has_one |= divider->division->quotas[index].parts[team].today ||
				   divider->division->quotas[index].parts[team].is_fixed;
		if (!has_one)
			return false;
	}
	return true;
}

/* Where a quota must run out, or no long one is divided, no division can keep a budget from running out. */
static bool is_enough(const rf_division *division, const rf_judged *judged)
{
	bool divides_long_quota = false;
	for (size_t index = 0; index < division->quota_count; index++) {
		if (rf_quota_runs_out(&division->quotas[index]))
			return judged->serves_log;
		divides_long_quota |= division->quotas[index].logged_us > 0;
	}
	return divides_long_quota ? judged->passes : judged->serves_log;
}

/* Makes a policy the result if it meets the targets. Returns false on an error. */
static bool take_if_it_passes(const struct divider *divider, rf_policy *policy, bool is_today, GError **error)
{
	g_autoptr(rf_judged) judged = rf_judge_policy(divider->judge, policy, error);
	if (!judged)
		return false;
	if (is_today ? judged->passes : is_enough(divider->division, judged))
		divider->division->result = g_steal_pointer(&judged);
	return true;
}

static bool all_are_fixed(const struct divider *divider)
{
	for (size_t index = 0; index < divider->division->quota_count; index++)
		for (guint team = 0; team < divider->team_count; team++)
			if (!divider->division->quotas[index].parts[team].is_fixed)
				return false;
	return true;
}

static bool try_today(const struct divider *divider, GError **error)
{
	rf_division *division = divider->division;
	if (all_are_fixed(divider)) {
		division->keeps_limits = true;
		division->result = rf_judge_policy(divider->judge, rf_policy_copy(divider->policy), error);
		return division->result != NULL;
	}
	for (size_t index = 0; index < division->quota_count; index++)
		if (!today_is_allowed(divider, &division->quotas[index]))
			return true;
	if (!every_team_has_a_limit(divider))
		return true;
	rf_policy *policy = rf_policy_copy(divider->policy);
	g_autoptr(GArray) quotas = rf_shared_quotas(divider->policy, division->teams->equal_costs);
	bool is_changed = hold_limits(division->teams, policy, quotas);
	bool is_done = take_if_it_passes(divider, policy, true, error);
	division->keeps_limits = division->result && !is_changed;
	return is_done;
}

/* New limits stay within a quota that covers the needs. */
static int64_t first_level(const struct rf_divided_quota *quota, guint team_count)
{
	for (guint team = 0; team < team_count; team++)
		if (quota->parts[team].today)
			return RF_UNBOUNDED;
	return quota->need <= quota->shared.rule.rate.count ? levels[0] : RF_UNBOUNDED;
}

static bool try_all_that_is_wanted(const struct divider *divider, GError **error)
{
	const rf_division *division = divider->division;
	g_autofree int64_t *level_of = g_new(int64_t, division->quota_count);
	for (size_t index = 0; index < division->quota_count; index++)
		level_of[index] = first_level(&division->quotas[index], divider->team_count);
	if (!division->result && !take_if_it_passes(divider, policy_at(divider, level_of, 1, error), false, error))
		return false;
	for (size_t step = 0; !divider->division->result && step < G_N_ELEMENTS(margin_factors); step++)
		if (!take_if_it_passes(divider, policy_at(divider, NULL, margin_factors[step], error), false, error))
			return false;
	return true;
}

static bool is_better(const rf_division *division, const rf_judged *judged)
{
	const rf_judged *best = division->result;
	if (is_enough(division, judged) != is_enough(division, best))
		return is_enough(division, judged);
	const struct rf_counts *total = &judged->card->outcome->total, *best_total = &best->card->outcome->total;
	if (rf_unserved(judged) == rf_unserved(best))
		return best_total->refused && !rf_exceeds(total->refused, worthwhile, best_total->refused);
	return !rf_exceeds(rf_unserved(judged), worthwhile, rf_unserved(best));
}

/* Tries each higher level for the quotas from `first` to before `end`, and leaves the best in `level_of`. */
static bool raise_levels(const struct divider *divider, size_t first, size_t end,
			 const struct rf_team_counts *at_shares, int64_t *level_of, GError **error)
{
	rf_division *division = divider->division;
	size_t bytes = division->quota_count * sizeof(*level_of);
	g_autofree int64_t *tried = g_memdup2(level_of, bytes);
	for (size_t step = 1; step < G_N_ELEMENTS(levels) && level_of[first] != RF_UNBOUNDED; step++) {
		if (levels[step] != RF_UNBOUNDED && levels[step] <= level_of[first])
			continue;
		for (size_t index = first; index < end; index++)
			tried[index] = levels[step];
		g_autoptr(rf_judged) judged =
			rf_judge_policy(divider->judge, policy_at(divider, tried, 1, error), error);
		if (!judged)
			return false;
		if (!is_better(division, judged) || rf_harms_a_team(division->teams, judged->card, at_shares))
			continue;
		rf_judged_free(division->result);
		division->result = g_steal_pointer(&judged);
		memcpy(level_of, tried, bytes);
	}
	return true;
}

static bool rise_from_shares(const struct divider *divider, GError **error)
{
	rf_division *division = divider->division;
	size_t count = division->quota_count;
	g_autofree int64_t *level_of = g_new(int64_t, count);
	for (size_t index = 0; index < count; index++)
		level_of[index] = levels[0];
	division->result = rf_judge_policy(divider->judge, policy_at(divider, level_of, 1, error), error);
	if (!division->result)
		return false;
	g_autofree struct rf_team_counts *at_shares = rf_count_teams(division->teams, division->result->card);
	int64_t lost_at_shares = division->result->card->outcome->total.lost;
	bool is_done = raise_levels(divider, 0, count, at_shares, level_of, error);
	for (size_t index = 0; is_done && count > 1 && index < count; index++)
		is_done = raise_levels(divider, index, index + 1, at_shares, level_of, error);
	int64_t highest = levels[0];
	for (size_t index = 0; index < count; index++) {
		highest = MAX(highest,
			      level_of[index] == RF_UNBOUNDED ? 100 * (int64_t)divider->team_count : level_of[index]);
		level_of[index] = levels[0];
	}
	if (!is_done || highest == levels[0])
		return is_done;
	division->lost_at_shares = lost_at_shares;
	division->lost_above_shares = division->result->card->outcome->total.lost;
	division->oversubscription = (struct rf_share){ MIN(highest, 100 * (int64_t)divider->team_count), 100 };
	if (division->is_bounded || is_enough(division, division->result))
		return true;
	division->is_held_to_shares = true;
	rf_judged_free(division->result);
	division->result = rf_judge_policy(divider->judge, policy_at(divider, level_of, 1, error), error);
	return division->result != NULL;
}

static void note_limits(const struct divider *divider, struct rf_divided_quota *quota)
{
	const rf_division *division = divider->division;
	g_autofree int64_t *shares =
		rf_share_out(division->teams, divider->request, quota, (struct rf_division_level){ levels[0], 1 });
	struct rf_team new_team = rf_new_team(division->teams, divider->policy);
	quota->new_teams_limit = rf_team_limit(division->result->policy, &new_team, &quota->shared);
	for (guint team = 0; team < divider->team_count; team++) {
		struct rf_team_part *part = &quota->parts[team];
		part->share = shares[team];
		part->limit =
			rf_team_limit(division->result->policy, rf_team_at(division->teams, team), &quota->shared);
		if (!part->limit)
			continue;
		const struct rf_rule *rule = &part->limit->rule;
		int64_t count = rf_rate_in(rule, &quota->shared.rule);
		int64_t own = rf_rule_has_burst(rule) ? count : part->share;
		quota->limits += count;
		quota->limited_teams++;
		part->is_lifted =
			!part->is_fixed && count != rf_count_today(quota, part) &&
			(rf_rule_has_burst(rule) ? rf_capacity_for_part(&quota->shared, own) : own) <
				part->largest_call &&
			rf_capacity_in(rule, &quota->shared.rule) <= rf_round_to_digits(part->largest_call, 2, true);
	}
}

rf_division *rf_divide(const struct rf_judge *judge, const rf_teams *teams, const rf_policy *policy,
		       const struct rf_division_request *request, GError **error)
{
	g_autoptr(rf_division) division = g_new(rf_division, 1);
	*division = (rf_division){ teams, .is_bounded = rf_share_is_set(request->oversubscription),
				   .lost_at_shares = RF_ABSENT, .lost_above_shares = RF_ABSENT };
	struct divider divider = { judge, request, policy, division, teams->all->len };
	if (!rf_measure_needs(judge, policy, division, error) || !try_today(&divider, error) ||
	    !try_all_that_is_wanted(&divider, error) || (!division->result && !rise_from_shares(&divider, error)))
		return NULL;
	for (size_t index = 0; index < division->quota_count; index++)
		note_limits(&divider, &division->quotas[index]);
	division->counts = rf_count_teams(teams, division->result->card);
	return g_steal_pointer(&division);
}

void rf_division_free(rf_division *division)
{
	if (!division)
		return;
	for (size_t index = 0; index < division->quota_count; index++)
		g_free(division->quotas[index].parts);
	g_free(division->quotas);
	g_free(division->counts);
	rf_judged_free(division->result);
	g_free(division);
}
