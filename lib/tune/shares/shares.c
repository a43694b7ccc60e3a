/* Hands a quota out in stages, each by weighted max-min fairness. */
#include "tune/shares/shares.h"

#include "tune/shares/fair_shares.h"

#define SHARE_DIGITS 3
#define ROUND_DIGITS 2

/* Each stage hands out what the one before has left. */
enum stage {
	OWN_PARTS, /* only if the needs exceed the total: the need with the margin, as far as the team's weight gives it
		    */
	NEEDS,
	MARGINS,
	SLACK, /* what today's limits have beyond that */
	SURPLUS, /* what the quota itself has left, for the limits that change */
};

struct sharer {
	const struct rf_divided_quota *quota;
	struct rf_share margin;
	int64_t factor, whole, total, weights;
};

bool rf_today_covers_need(const struct rf_divided_quota *quota, const struct rf_team_part *part)
{
	return part->today && rf_count_today(quota, part) >= part->need &&
	       (!rf_rule_has_burst(&part->today->rule) ||
		rf_capacity_in(&part->today->rule, &quota->shared.rule) >=
			MAX(rf_capacity_for_part(&quota->shared, part->need), part->largest_call));
}

static int64_t sum_of_weights(const rf_teams *teams)
{
	int64_t sum = 0;
	for (guint team = 0; team < teams->all->len; team++)
		sum += rf_team_weight(rf_team_at(teams, team));
	return sum;
}

int64_t rf_new_team_count(const rf_teams *teams, const struct rf_divided_quota *quota)
{
	return rf_round_to_digits(quota->shared.rule.rate.count / (sum_of_weights(teams) + 1), ROUND_DIGITS, false);
}

/* The most that a team takes by the end of a stage. A limit that covers the need is not raised. */
static int64_t claimed(const struct sharer *sharer, const struct rf_team_part *part, int64_t weight, enum stage stage)
{
	int64_t today = rf_count_today(sharer->quota, part);
	bool stays = sharer->factor == 1 && rf_today_covers_need(sharer->quota, part);
	int64_t with_margin = rf_round_to_digits(rf_count_times(part->need * MAX(sharer->factor, 1), sharer->margin),
						 ROUND_DIGITS, true);
	with_margin = stays ? MIN(with_margin, today) : with_margin;
	switch (stage) {
	case OWN_PARTS:
		return MIN(with_margin, rf_count_times(sharer->total, (struct rf_share){ weight, sharer->weights }));
	case NEEDS:
		return part->need;
	case MARGINS:
		return with_margin;
	case SLACK:
		return sharer->factor == RF_UNBOUNDED ? sharer->whole : today;
	default:
		return stays || !part->need ? today : sharer->whole;
	}
}

/* Returns whether every team got all that it claimed. */
static bool hand_out(const struct sharer *sharer, enum stage stage, struct rf_claim *claims, guint count)
{
	for (guint team = 0; team < count; team++) {
		const struct rf_team_part *part = &sharer->quota->parts[team];
		int64_t most = claimed(sharer, part, claims[team].weight, stage);
		if (part->is_fixed && part->today)
			most = MIN(most, rf_count_today(sharer->quota, part));
		claims[team].least = claims[team].share;
		claims[team].most = MAX(claims[team].share, MIN(most, sharer->whole));
	}
	rf_divide_fairly(stage == SURPLUS ? sharer->whole : sharer->total, claims, count);
	bool is_met = true;
	for (guint team = 0; team < count; team++)
		is_met &= claims[team].share == claims[team].most;
	return is_met;
}

static int64_t sum_of_fixed(const struct rf_divided_quota *quota, guint count)
{
	int64_t sum = 0;
	for (guint team = 0; team < count; team++)
		sum += quota->parts[team].is_fixed ? MAX(rf_count_today(quota, &quota->parts[team]), 0) : 0;
	return sum;
}

int64_t *rf_share_out(const rf_teams *teams, const struct rf_division_request *request,
		      const struct rf_divided_quota *quota, struct rf_division_level level)
{
	int64_t whole = quota->shared.rule.rate.count, needed = 0;
	struct sharer sharer = { quota, request->margin, level.factor, whole, INT64_MAX, sum_of_weights(teams) };
	if (level.hundredths != RF_UNBOUNDED)
		sharer.total = (int64_t)((rf_int128)whole * level.hundredths / 100);
	if (rf_share_is_set(request->oversubscription))
		sharer.total = MIN(sharer.total, rf_count_times(whole, request->oversubscription));
	guint count = teams->all->len;
	/* Limits that may not change come off the quota first, unless that leaves the other teams nothing. */
	bool reserves_fixed = sum_of_fixed(quota, count) < whole;
	g_autofree struct rf_claim *claims = g_new(struct rf_claim, count);
	for (guint team = 0; team < count; team++) {
		const struct rf_team_part *part = &quota->parts[team];
		bool is_fixed = part->is_fixed && part->today && reserves_fixed;
		claims[team].weight = rf_team_weight(rf_team_at(teams, team));
		claims[team].share = is_fixed ? MIN(rf_count_today(quota, part), whole) : part->floor;
		needed += MAX(claims[team].share, is_fixed ? 0 : MIN(part->need, whole));
	}
	enum stage stage = needed > sharer.total ? OWN_PARTS : NEEDS;
	while (hand_out(&sharer, stage, claims, count) && stage < SURPLUS)
		stage++;
	int64_t *counts = g_new(int64_t, count);
	for (guint team = 0; team < count; team++) {
		const struct rf_team_part *part = &quota->parts[team];
		int64_t share = claims[team].share;
		bool is_exact = share == whole || share == rf_count_today(quota, part);
		counts[team] = is_exact ? share : MAX(rf_round_to_digits(share, SHARE_DIGITS, false), part->floor);
	}
	return counts;
}
