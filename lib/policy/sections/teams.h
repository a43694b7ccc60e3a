/* Describes a policy's `teams`: the weights and floors by which `recommend` divides a shared quota. */
#pragma once

#include "policy/policy.h"

#define RF_MOST_TEAM_WEIGHT 1000000

/* The least that a team gets of a quota: a share, or else `amount` in each `period_us`. */
struct rf_team_floor {
	const rf_yaml *node;
	const char *quota; /* its name, or that of its cost; NULL for any */
	struct rf_share share;
	struct rf_fixed_point amount;
	int64_t period_us;
};

struct rf_team_terms {
	const rf_yaml *node; /* its key is the team's name */
	int64_t weight;
	GArray *floors; /* struct rf_team_floor */
};

/* Returns the struct rf_team_terms, which borrow from the policy. */
GArray *rf_team_terms_read(const rf_policy *policy, GError **error);
