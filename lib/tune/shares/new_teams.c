/* Limits the teams that a log does not have, which land on the default tier, and changes no other team's limit. */
#include "tune/shares/shares.h"

static void rename_limit(rf_limit *limit, char *name)
{
	g_free(limit->name);
	limit->name = name;
}

/* One of the teams' limits whose shape a new team's can have; NULL if there is none. */
static const rf_limit *find_model(const rf_policy *policy, const rf_teams *teams, const struct rf_divided_quota *quota)
{
	for (guint team = 0; team < teams->all->len; team++) {
		const rf_limit *limit = rf_team_limit(policy, rf_team_at(teams, team), &quota->shared);
		if (limit && !quota->parts[team].is_fixed && rf_limit_is_per(limit, teams->has_orgs ? "org" : "caller"))
			return limit;
	}
	return NULL;
}

/* A team that would inherit the added limit replaces it by name. A kept team that had none gets the whole quota. */
static void replace_for_team(rf_policy *policy, const struct rf_team *team, const struct rf_shared_quota *quota,
			     rf_limit *own, rf_limit *added)
{
	g_autoptr(GPtrArray) limits = rf_limits_of_team(policy, team);
	if (!g_ptr_array_find(limits, added, NULL) || (!own && team->is_idle))
		return;
	if (!own) {
		own = rf_team_limit_new(team, quota, NULL);
		own->rule = quota->rule;
		rf_set_team_limit(policy, team, added, own);
	}
	rename_limit(own, g_strdup(added->name));
}

static void add_limit(rf_policy *policy, const rf_teams *teams, const struct rf_shared_quota *quota, rf_limit *limit)
{
	struct rf_team new_team = rf_new_team(teams, policy);
	g_autofree rf_limit **own = g_new(rf_limit *, teams->all->len);
	for (guint team = 0; team < teams->all->len; team++)
		own[team] = rf_team_limit(policy, rf_team_at(teams, team), quota);
	if (!limit->name || rf_team_has_limit_named(policy, &new_team, limit->name)) {
		g_autofree char *name = g_strconcat("team-", rf_limit_unit(limit), NULL);
		rename_limit(limit, rf_unused_limit_name(policy, name));
	}
	g_ptr_array_add(rf_tier_at(policy, new_team.tier)->limits, limit);
	for (guint team = 0; team < teams->all->len; team++)
		replace_for_team(policy, rf_team_at(teams, team), quota, own[team], limit);
}

/* The teams that still have the limit get a copy of it first. */
static void lower_limit(rf_policy *policy, const rf_teams *teams, const struct rf_shared_quota *quota, rf_limit *limit,
			const struct rf_rule *rule)
{
	for (guint index = 0; index < teams->all->len; index++) {
		const struct rf_team *team = rf_team_at(teams, index);
		if (rf_team_limit(policy, team, quota) == limit)
			rf_set_team_limit(policy, team, limit, rf_team_limit_new(team, quota, limit));
	}
	limit->rule = *rule;
	limit->line = 0;
}

void rf_limit_new_teams(rf_policy *policy, const rf_teams *teams, const struct rf_divided_quota *quota, bool is_scarce)
{
	struct rf_team team = rf_new_team(teams, policy);
	rf_limit *today = rf_team_limit(policy, &team, &quota->shared);
	struct rf_team_part part = { .today = today ? today : find_model(policy, teams, quota) };
	for (guint index = 0; index < teams->all->len; index++)
		part.largest_call = MAX(part.largest_call, quota->parts[index].largest_call);
	g_autoptr(rf_limit) limit = rf_limit_for_part(&team, &quota->shared, &part, rf_new_team_count(teams, quota));
	if (!today)
		add_limit(policy, teams, &quota->shared, g_steal_pointer(&limit));
	else if (is_scarce && !rf_team_limit_is_fixed(&team, today) &&
		 rf_rate_in(&today->rule, &limit->rule) > limit->rule.rate.count)
		lower_limit(policy, teams, &quota->shared, today, &limit->rule);
}
