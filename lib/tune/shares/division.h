/*
 * Divides a policy's shared quotas among teams. A team's share is its part of a quota by weighted max-min fairness, so
 * the shares add up to no more than the quota. Its limit may be higher, as far as a replay shows that this starves
 * nobody.
 */
#pragma once

#include "tune/shares/meter.h"
#include "tune/shares/teams.h"

struct rf_division_request {
	struct rf_share margin; /* the factor by which a new limit exceeds the need, where there is room */
	struct rf_share oversubscription; /* the most that limits add up to, as a factor of the quota; may be unset */
};

/* One team's part of one quota. Amounts are in the quota's period and decimals. */
struct rf_team_part {
	int64_t floor;
	int64_t largest_call; /* of those that the quota can admit */
	int64_t need; /* the least limit at which its requests, each sent once, meet `rejection` and `lost` */
	int64_t share;
	const rf_limit *today; /* NULL if it has none */
	bool is_fixed;
	const rf_limit *limit; /* as recommended; NULL if it is to have none */
	bool is_lifted; /* that is larger than its part, so that it holds the largest call */
};

/* One team's requests in one replay. */
struct rf_team_counts {
	int64_t requests, refused_requests, lost, callers_failing;
	bool fails;
};

/* The refusals of one team by a shared quota of which another team had used most, for its weight. */
struct rf_starvation {
	uint32_t quota, team, by_team;
	int64_t refused;
};

struct rf_divided_quota {
	struct rf_shared_quota shared; /* its rule has the decimals of the amounts */
	struct rf_team_part *parts; /* by team */
	int64_t need; /* of all the teams */
	int64_t limits, limited_teams; /* the sum of the teams' limits, and how many have one */
	const rf_limit *new_teams_limit; /* what a team meets that is not in the log; may be NULL */
	int64_t logged_us; /* not 0 if its period outlasts the log: needs are at the pace of so long a log */
};

/* Whether the teams would use the quota up before its period ends. Totals add up, whenever the peaks fall. */
static inline bool rf_quota_runs_out(const struct rf_divided_quota *quota)
{
	return quota->logged_us && quota->need > quota->shared.rule.rate.count;
}

typedef struct rf_division {
	const rf_teams *teams;
	struct rf_divided_quota *quotas;
	size_t quota_count;
	rf_judged *result; /* the policy with the teams' limits */
	bool is_bounded; /* by the request's `oversubscription` */
	bool keeps_limits; /* that is the policy as it came */
	struct rf_team_counts *counts; /* by team */
	/*
	 * Where limits above the shares serve more and harm no team: what each of the two loses, and the factor by
	 * which the higher ones oversubscribe. The result is one of them. Else RF_ABSENT.
	 */
	int64_t lost_at_shares, lost_above_shares;
	struct rf_share oversubscription;
	bool is_held_to_shares; /* although higher limits serve more: they too miss the targets, and nobody asked for
				   them */
} rf_division;

/* It borrows the teams and the policy, which must have a shared quota. */
rf_division *rf_divide(const struct rf_judge *judge, const rf_teams *teams, const rf_policy *policy,
		       const struct rf_division_request *request, GError **error);
void rf_division_free(rf_division *division);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_division, rf_division_free)

/* Whether each of the policy's quotas covers the teams' floors. If not, rf_divide() says why. */
bool rf_floors_fit(const rf_teams *teams, const rf_policy *policy);
/* Gives each team all of each quota, which is the most that a division would. */
bool rf_open_team_limits(const rf_teams *teams, rf_policy *policy, GError **error);
/* By team. Free it with g_free(). */
struct rf_team_counts *rf_count_teams(const rf_teams *teams, const rf_scorecard *card);
/* Whether some team fails that did not `before`, or fails and loses more. */
bool rf_harms_a_team(const rf_teams *teams, const rf_scorecard *card, const struct rf_team_counts *before);
/* Replays a policy, and returns the struct rf_starvation, most refusals first. `quota` indexes `quotas`, its own. */
GArray *rf_find_starvation(const struct rf_judge *judge, const rf_teams *teams, const rf_policy *policy,
			   const GArray *quotas, GError **error);

static inline int64_t rf_team_weight(const struct rf_team *team)
{
	return team->terms ? team->terms->weight : 1;
}
