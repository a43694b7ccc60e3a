/* Works out each team's count of a quota, with no replay. */
#pragma once

#include "tune/shares/needs.h"

#define RF_UNBOUNDED 0

/* Which division of a quota is meant. */
struct rf_division_level {
	int64_t hundredths; /* of the quota, that the limits may add up to; or RF_UNBOUNDED */
	int64_t factor; /* on the margin; RF_UNBOUNDED gives each team all that it can get */
};

/* By team. Free it with g_free(). */
int64_t *rf_share_out(const rf_teams *teams, const struct rf_division_request *request,
		      const struct rf_divided_quota *quota, struct rf_division_level level);
/* What a team that is not in the log gets: the part of one more team of weight 1. */
int64_t rf_new_team_count(const rf_teams *teams, const struct rf_divided_quota *quota);
/* Whether today's limit has the rate and the burst of the team's need. */
bool rf_today_covers_need(const struct rf_divided_quota *quota, const struct rf_team_part *part);

/* new_teams.c. Gives such a team that count if it has no limit, or under a scarce quota a higher one. */
void rf_limit_new_teams(rf_policy *policy, const rf_teams *teams, const struct rf_divided_quota *quota, bool is_scarce);

/* Today's limit as a part of the quota; RF_ABSENT if there is none. */
static inline int64_t rf_count_today(const struct rf_divided_quota *quota, const struct rf_team_part *part)
{
	return part->today ? rf_rate_in(&part->today->rule, &quota->shared.rule) : RF_ABSENT;
}

static inline int64_t rf_count_times(int64_t count, struct rf_share factor)
{
	return (int64_t)MIN((rf_int128)count * factor.parts / factor.whole, RF_MOST_COUNT);
}
