/* Puts callers on a policy's tiers: by its `callers`, by the tier on each request's line, by org, or by default. */
#pragma once

#include "replay/setup/caller_facts.h"

#define RF_MOST_TIERS 1000

enum rf_tier_source {
	RF_TIERS_BY_POLICY, /* `callers`, else the request's line, else the org's tier, else the default */
	RF_TIERS_BY_LINE, /* the line before `callers`, which describe today and not the past */
	RF_TIERS_FIXED, /* each caller stays on one tier, by default its latest */
};

/* Whether the policy has tiers of its own. If it has none, the tiers in the log are ignored. */
bool rf_policy_names_tiers(const rf_policy *policy);
/*
 * By caller, the index of its latest tier in the policy. A logged tier that a policy with named tiers lacks draws the
 * warning `unknown-tier`. Free it with g_free().
 */
uint16_t *rf_latest_tiers(rf_caller_facts *facts, const rf_policy *policy, enum rf_tier_source source, GError **error);
/*
 * The struct rf_stay of each caller whose requests meet the tiers on their lines, by caller. One that `tier_of` has
 * moved off its latest tier has none.
 */
GArray *rf_stays_under(rf_caller_facts *facts, const rf_policy *policy, enum rf_tier_source source,
		       const uint16_t *tier_of, GError **error);
/*
 * By caller, the org that `callers` gives it, or else the policy's name for its logged org, if a tier names that; else
 * NULL. Free the array with g_free().
 */
const char **rf_policy_orgs(rf_caller_facts *facts, const rf_policy *policy, GError **error);
