/* Measures each team's need of each quota, by bisection over replays in which the teams do not meet. */
#include "tune/shares/needs.h"

#include "input/long_quotas.h"

#define NEED_DIGITS 2
#define MOST_NEED_FACTOR 1000 /* a need is sought up to so many times the quota */

int64_t rf_round_to_digits(int64_t value, int digits, bool up)
{
	int64_t step = 1;
	while (value / step >= rf_power_of_ten(digits))
		step *= 10;
	return (up ? rf_ceil_div(value, step) : value / step) * step;
}

int64_t rf_capacity_for_part(const struct rf_shared_quota *quota, int64_t count)
{
	return (int64_t)MIN((rf_int128)rf_rule_capacity(&quota->rule) * count / quota->rule.rate.count, RF_MOST_COUNT);
}

rf_limit *rf_limit_for_part(const struct rf_team *team, const struct rf_shared_quota *quota,
			    const struct rf_team_part *part, int64_t count)
{
	rf_limit *limit = rf_team_limit_new(team, quota, part->today);
	struct rf_rule *rule = &limit->rule;
	int64_t least =
		MIN(rf_round_to_digits(MAX(part->largest_call, 1), NEED_DIGITS, true), rf_rule_capacity(&quota->rule));
	rule->decimals = quota->rule.decimals;
	rule->months = quota->rule.months;
	rule->rate = (struct rf_rate){ MAX(count, 1), quota->rule.rate.period_us };
	int64_t capacity = rf_rule_has_burst(rule) ? rf_capacity_for_part(quota, count) : count;
	capacity = capacity < MAX(part->largest_call, 1) ? least : capacity;
	if (rf_rule_has_burst(rule))
		rule->burst = capacity - rule->algorithm->burst_offset;
	else
		rule->rate.count = capacity;
	*rule = rf_rule_simplified(*rule);
	return limit;
}

static bool floor_is_for(const struct rf_team_floor *floor, const struct rf_shared_quota *quota)
{
	return (!floor->quota || g_strcmp0(floor->quota, quota->limit->name) == 0 ||
		g_str_equal(floor->quota, rf_limit_unit(quota->limit))) &&
	       (rf_share_is_set(floor->share) || rf_periods_are_alike(floor->period_us, quota->rule.rate.period_us));
}

static bool take_floor(const rf_division *division, guint team, const struct rf_team_floor *floor, int64_t sets,
		       GError **error)
{
	int matches = 0;
	for (size_t index = 0; index < division->quota_count; index++) {
		const struct rf_shared_quota *quota = &division->quotas[index].shared;
		if (!floor_is_for(floor, quota))
			continue;
		struct rf_rule asked = { .rate = { floor->amount.digits, floor->period_us },
					 .decimals = floor->amount.decimals };
		int64_t *amount = &division->quotas[index].parts[team].floor;
		*amount =
			MAX(*amount, rf_share_is_set(floor->share) ? (int64_t)((rf_int128)quota->rule.rate.count *
									       floor->share.parts / floor->share.whole)
								   : rf_rate_in(&asked, &quota->rule) / sets);
		matches++;
	}
	if (!matches)
		return rf_yaml_fail(
			floor->node, error,
			"no shared quota fits this floor (give a share such as 20%%, or the name or cost and "
			"the period of a quota, as in {%s: %s})",
			rf_limit_unit(division->quotas->shared.limit),
			rf_rule_rate_spec(&division->quotas->shared.rule).text);
	return matches == 1 || rf_share_is_set(floor->share) ||
	       rf_yaml_fail(floor->node, error, "several shared quotas fit this floor (name one, as in {%s: %s})",
			    rf_limit_unit(division->quotas->shared.limit), floor->node->text);
}

static bool take_floors(const rf_division *division, const rf_policy *policy, GError **error)
{
	const rf_teams *teams = division->teams;
	int64_t sets = rf_deployment_counter_sets(policy->deployment);
	for (guint team = 0; team < teams->all->len; team++) {
		const struct rf_team_terms *terms = rf_team_at(teams, team)->terms;
		for (guint index = 0; terms && index < terms->floors->len; index++)
			if (!take_floor(division, team, &g_array_index(terms->floors, struct rf_team_floor, index),
					sets, error))
				return false;
	}
	return true;
}

static bool check_floors(const struct rf_divided_quota *quota, const rf_teams *teams, const rf_policy *policy,
			 GError **error)
{
	struct rf_rule floors = quota->shared.rule;
	floors.rate.count = 0;
	for (guint team = 0; team < teams->all->len; team++)
		floors.rate.count += quota->parts[team].floor;
	return floors.rate.count <= quota->shared.rule.rate.count ||
	       rf_yaml_fail(
		       policy->written.teams, error,
		       "the floors add up to %s, and the shared quota of %s is %s (lower a floor, or raise the quota)",
		       rf_rule_rate_spec(&floors).text, rf_limit_unit(quota->shared.limit),
		       rf_rule_rate_spec(&quota->shared.rule).text);
}

/* Finds the teams' present limits, and gives the quota's rule the decimals that those need. */
static void start_quota(struct rf_divided_quota *quota, const rf_teams *teams, const rf_policy *policy)
{
	struct rf_rule *rule = &quota->shared.rule;
	quota->parts = g_new0(struct rf_team_part, teams->all->len);
	quota->logged_us =
		rf_quota_days_seen(teams->input, RF_ALL_TIME, rule) ? rf_logged_us(teams->input, RF_ALL_TIME) : 0;
	for (guint team = 0; team < teams->all->len; team++) {
		struct rf_team_part *part = &quota->parts[team];
		part->today = rf_team_limit(policy, rf_team_at(teams, team), &quota->shared);
		part->is_fixed = rf_team_limit_is_fixed(rf_team_at(teams, team), part->today);
		struct rf_rule finer = *rule;
		if (part->today && part->today->rule.decimals > rule->decimals &&
		    rf_rule_refine(&finer, part->today->rule.decimals))
			*rule = finer;
	}
}

/* Also gives each quota's rule the decimals of its costs. */
static bool find_largest_calls(const struct rf_judge *judge, const rf_policy *policy, const rf_division *division,
			       GError **error)
{
	g_autoptr(GPtrArray) limits = rf_limits_new();
	for (size_t index = 0; index < division->quota_count; index++) {
		rf_limit *limit = rf_limit_copy(division->quotas[index].shared.limit);
		limit->rule = division->quotas[index].shared.rule;
		g_ptr_array_add(limits, limit);
	}
	g_autoptr(rf_meter) meter = rf_meter_new(judge, policy, limits, error);
	g_autofree struct rf_usage *usage = meter ? rf_meter_usage(meter, error) : NULL;
	for (size_t index = 0; usage && index < division->quota_count; index++) {
		struct rf_divided_quota *quota = &division->quotas[index];
		rf_rule_refine(&quota->shared.rule, rf_meter_decimals(meter, index));
		for (uint32_t caller = 0; caller < rf_trace_summary(division->teams->input->trace)->caller_count;
		     caller++) {
			int64_t *largest = &quota->parts[division->teams->team_of[caller]].largest_call;
			*largest = MAX(*largest, usage[caller * division->quota_count + index].largest);
		}
	}
	return usage != NULL;
}

/* The range in which a team's need lies: it fails below `low`, and `high` is enough or is the most that is tried. */
struct range {
	int64_t low, high;
};

/* Halves the number of digits between the ends while they are far apart, and then their difference. */
static int64_t middle_of(struct range range)
{
	int64_t middle = range.low + (range.high - range.low) / 2;
	if (range.high / 4 > range.low)
		middle = range.low << (g_bit_storage((gulong)(range.high / range.low)) / 2);
	return MAX(rf_round_to_digits(middle, NEED_DIGITS, false), range.low);
}

static bool try_middles(const struct rf_judge *judge, const rf_policy *bare, const rf_teams *teams,
			const struct rf_divided_quota *quota, struct range *ranges, GError **error)
{
	g_autoptr(rf_policy) policy = rf_policy_copy(bare);
	for (guint team = 0; team < teams->all->len; team++) {
		const struct rf_team *member = rf_team_at(teams, team);
		rf_limit *limit =
			rf_limit_for_part(member, &quota->shared, &quota->parts[team], middle_of(ranges[team]));
		g_free(limit->name);
		limit->name = g_strdup("need");
		limit->per_seat = limit->seats_included = limit->cap = 0;
		g_clear_pointer(&limit->counter, g_free);
		rf_set_team_limit(policy, member, NULL, limit);
	}
	g_autoptr(rf_judged) judged =
		rf_policy_check(policy, error) ? rf_judge_policy(judge, g_steal_pointer(&policy), error) : NULL;
	g_autofree struct rf_team_counts *counts = judged ? rf_count_teams(teams, judged->card) : NULL;
	for (guint team = 0; counts && team < teams->all->len; team++) {
		int64_t middle = middle_of(ranges[team]);
		if (!counts[team].fails)
			ranges[team].high = middle;
		else if (ranges[team].low < ranges[team].high)
			ranges[team].low = rf_round_to_digits(middle + 1, NEED_DIGITS, true);
	}
	return counts != NULL;
}

/* The highest round count that is tried: one that makes a limiter. */
static int64_t most_need(const struct rf_shared_quota *quota)
{
	struct rf_limiter limiter;
	struct rf_rule rule = quota->rule;
	for (int64_t factor = MOST_NEED_FACTOR;; factor /= 10) {
		rule.rate.count = rf_round_to_digits(quota->rule.rate.count * factor, 1, true);
		rule.burst = rf_rule_has_burst(&rule) ? rf_capacity_for_part(quota, rule.rate.count) : rule.burst;
		if (factor == 1 || (rule.rate.count <= RF_MOST_COUNT && rf_limiter_init(&limiter, &rule, NULL, NULL)))
			return rule.rate.count;
	}
}

static bool find_needs(const struct rf_judge *judge, const rf_policy *bare, const rf_teams *teams,
		       struct rf_divided_quota *quota, GError **error)
{
	g_autofree struct range *ranges = g_new(struct range, teams->all->len);
	/* A thousandth of the quota is small enough for any team. */
	int64_t least = rf_round_to_digits(MAX(quota->shared.rule.rate.count / MOST_NEED_FACTOR, 1), NEED_DIGITS, true);
	for (guint team = 0; team < teams->all->len; team++)
		ranges[team] = (struct range){ least, most_need(&quota->shared) };
	for (guint team = 0; team < teams->all->len; team++)
		while (ranges[team].low < ranges[team].high)
			if (!try_middles(judge, bare, teams, quota, ranges, error))
				return false;
	for (guint team = 0; team < teams->all->len; team++) {
		struct rf_team_part *part = &quota->parts[team];
		g_autoptr(rf_limit) limit =
			rf_limit_for_part(rf_team_at(teams, team), &quota->shared, part, ranges[team].high);
		rf_int128 need = rf_rate_in(&limit->rule, &quota->shared.rule);
		part->need = rf_round_to_digits((int64_t)MIN(need, RF_MOST_COUNT), NEED_DIGITS, true);
		part->need = rf_team_at(teams, team)->is_idle ? 0 : part->need;
		quota->need += part->need;
	}
	return true;
}

/* The policy in which needs are measured. With no clients left, it still judges what is lost as it did. */
static rf_policy *policy_for_needs(const rf_teams *teams, const rf_policy *policy)
{
	bool has_clients = !rf_candidate_is_plain(&(struct rf_candidate){ .policy = policy });
	rf_policy *bare = rf_bare_policy(policy);
	bare->targets.lost = rf_lost_bound(&policy->targets, has_clients);
	bare->targets.queue_p95_us = bare->targets.queue_max_us = RF_ABSENT;
	bare->targets.latency_p95_us = bare->targets.latency_max_us = RF_ABSENT;
	rf_give_teams_tiers(teams, bare);
	return bare;
}

static void start_quotas(rf_division *division, const rf_policy *policy)
{
	g_autoptr(GArray) quotas = rf_shared_quotas(policy, division->teams->equal_costs);
	division->quota_count = quotas->len;
	division->quotas = g_new0(struct rf_divided_quota, quotas->len);
	for (guint index = 0; index < quotas->len; index++) {
		division->quotas[index].shared = *rf_shared_quota_at(quotas, index);
		start_quota(&division->quotas[index], division->teams, policy);
	}
}

static bool find_floors(const rf_division *division, const rf_policy *policy, GError **error)
{
	bool fits = take_floors(division, policy, error);
	for (size_t index = 0; fits && index < division->quota_count; index++)
		fits = check_floors(&division->quotas[index], division->teams, policy, error);
	return fits;
}

bool rf_floors_fit(const rf_teams *teams, const rf_policy *policy)
{
	g_autoptr(rf_division) division = g_new0(rf_division, 1);
	division->teams = teams;
	start_quotas(division, policy);
	return !division->quota_count || find_floors(division, policy, NULL);
}

/* The log says nothing of what an idle team needs, so only a floor changes its limit. */
static void leave_idle_teams(const rf_division *division)
{
	for (size_t index = 0; index < division->quota_count; index++) {
		for (guint team = 0; team < division->teams->all->len; team++) {
			struct rf_team_part *part = &division->quotas[index].parts[team];
			part->is_fixed |= rf_team_at(division->teams, team)->is_idle && !part->floor;
		}
	}
}

bool rf_measure_needs(const struct rf_judge *judge, const rf_policy *policy, rf_division *division, GError **error)
{
	start_quotas(division, policy);
	if (!find_largest_calls(judge, policy, division, error) || !find_floors(division, policy, error))
		return false;
	leave_idle_teams(division);
	g_autoptr(rf_policy) bare = policy_for_needs(division->teams, policy);
	struct rf_judge unbounded = { judge->facts, judge->demand, RF_ABSENT };
	for (size_t index = 0; index < division->quota_count; index++)
		if (!find_needs(&unbounded, bare, division->teams, &division->quotas[index], error))
			return false;
	return true;
}
