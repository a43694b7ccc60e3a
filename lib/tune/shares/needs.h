/* What a division is made from: each team's floor, largest call and need. */
#pragma once

#include "tune/shares/division.h"

/* Sets the division's `quotas`, with all of their parts but the shares and the limits. */
bool rf_measure_needs(const struct rf_judge *judge, const rf_policy *policy, rf_division *division, GError **error);
/*
 * The limit that gives a team `count` of a quota. Its burst is the same part of the quota's burst, but it always holds
 * the team's largest call.
 */
rf_limit *rf_limit_for_part(const struct rf_team *team, const struct rf_shared_quota *quota,
			    const struct rf_team_part *part, int64_t count);
/* The quota's burst in proportion to `count`. */
int64_t rf_capacity_for_part(const struct rf_shared_quota *quota, int64_t count);
/* A number with so many significant digits. */
int64_t rf_round_to_digits(int64_t value, int digits, bool up);
