/* Groups a log's callers into teams, and gives teams limits of their own in a policy. */
#pragma once

#include "policy/sections/teams.h"
#include "replay/setup/caller_facts.h"
#include "tune/shares/shared_quota.h"

#define RF_MOST_TEAMS 100

/* An org, or a caller that has none. */
struct rf_team {
	const char *name;
	bool is_org;
	char *const *names; /* the `org` of its tier, which begins with `name`; NULL if no tier has it */
	const char *caller; /* one of its callers; NULL for an org that is idle */
	bool is_idle; /* the policy gives it a floor, and the log has no request of it */
	bool follows_lines; /* the log has tiers, which win over a tier's `org` */
	int tier; /* of all its callers, in the policy that it was found in */
	bool owns_tier; /* no other caller is on that tier or inherits from it, and new callers do not land there */
	const struct rf_team_terms *terms; /* from the policy's `teams`; may be NULL */
	bool is_kept; /* its limits are to stay as they are */
};

typedef struct rf_teams {
	GArray *all; /* struct rf_team, by name */
	uint32_t *team_of; /* by caller */
	const rf_input *input;
	GArray *terms;
	GHashTable *equal_costs; /* for rf_shared_quotas() */
	bool has_orgs;
	bool ignores_orgs; /* each caller is a team, although some have an org */
} rf_teams;

/*
 * It borrows the policy and the table. With too many teams, or callers that cannot be given limits as teams, it fails
 * with the code RF_ERROR_UNLOGGED.
 */
rf_teams *rf_teams_new(rf_caller_facts *facts, const rf_policy *policy, GHashTable *equal_costs, bool by_caller,
		       GError **error);
void rf_teams_free(rf_teams *teams);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_teams, rf_teams_free)

static inline struct rf_team *rf_team_at(const rf_teams *teams, size_t index)
{
	return &g_array_index(teams->all, struct rf_team, index);
}

/* The name by which people know it, where its first is an id; else NULL. */
static inline const char *rf_team_alias(const struct rf_team *team)
{
	return team->names ? team->names[1] : NULL;
}

/* `name` may be NULL. */
bool rf_is_name_of_team(const struct rf_team *team, const char *name);
/* By any of its names. NULL if there is none. */
struct rf_team *rf_team_named(const rf_teams *teams, const char *name);

/*
 * The functions below take the policy that the teams were found in, or a changed copy of it.
 */

/* A team that neither the log nor the policy has. It is on the default tier. */
struct rf_team rf_new_team(const rf_teams *teams, const rf_policy *policy);
/* As rf_policy_limits(). */
GPtrArray *rf_limits_of_team(const rf_policy *policy, const struct rf_team *team);
bool rf_team_has_limit_named(const rf_policy *policy, const struct rf_team *team, const char *name);
/* The limit that holds the team to a part of the quota; NULL if it has none. */
rf_limit *rf_team_limit(const rf_policy *policy, const struct rf_team *team, const struct rf_shared_quota *quota);
/* Whether a recommendation must leave that limit as it is. */
bool rf_team_limit_is_fixed(const struct rf_team *team, const rf_limit *limit);
/* Puts each org on a tier of its own, which extends its present one. The policy must then be checked. */
void rf_give_teams_tiers(const rf_teams *teams, rf_policy *policy);
/* The index of the team's tier, if no other team is on it; else -1. */
int rf_team_own_tier(const rf_policy *policy, const struct rf_team *team);
/* A limit for one team that is like the quota, and like `today` if that is not NULL. Its numbers are still theirs. */
rf_limit *rf_team_limit_new(const struct rf_team *team, const struct rf_shared_quota *quota, const rf_limit *today);
/* Gives a team this limit, which the policy takes over. rf_give_teams_tiers() must come first. */
void rf_set_team_limit(rf_policy *policy, const struct rf_team *team, rf_limit *replaced, rf_limit *limit);
/*
 * token_costs.c. Gives the teams' limits on tokens their quota's cost, so that each team has one such limit. Returns
 * the first that changed, or NULL. The policy must then be checked.
 */
const rf_limit *rf_count_tokens_as_quotas(const rf_teams *teams, rf_policy *policy);
