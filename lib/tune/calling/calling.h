/*
 * Recommends for the calling side: it searches for the settings with which to call a policy's providers, and then
 * divides its shared quotas among teams. Either may be all that there is to do.
 *
 *	if (rf_is_for_calling(facts, &request))
 *		g_autoptr(rf_calling) calling = rf_recommend_calling(facts, &request, error);
 */
#pragma once

#include "tune/calling/search.h"
#include "tune/recommend/recommend.h"
#include "tune/shares/division.h"

/* With no target for latency, a request that waits longer than this for its call counts as lost. */
#define RF_DEFAULT_MOST_WAIT_US RF_MINUTE_US

struct rf_calling_request {
	const struct rf_recommend_request
		*fit; /* for its policy, scenario and margin; `kept` names settings and teams */
	struct rf_share oversubscription; /* as in struct rf_division_request */
};

typedef struct rf_calling {
	const rf_input *input;
	struct rf_judge judge;
	rf_judged *today; /* the given policy, with the scenario written into it */
	GHashTable *equal_costs;
	rf_policy *base; /* what the search and the division start from: today's, but for `recounted` */
	const rf_limit *recounted; /* in it, a teams' limit that has taken its quota's cost; may be NULL */
	rf_search *search; /* NULL with no providers */
	rf_judged *chosen; /* with the settings that the search chose, and the teams' limits as given; may be NULL */
	rf_teams *teams; /* NULL if the callers are no teams */
	bool divides; /* the teams are to get limits */
	char *why_undivided; /* why orgs that have limits under a quota cannot be teams; else NULL */
	rf_division *division; /* NULL unless it divides, and if the chosen settings leave no shared quota */
	const rf_judged *result; /* if it does not pass, no policy was found, and this is the nearest */

	/* With a division. */
	struct rf_team_counts *counts_today; /* by team */
	GArray *quotas_today; /* struct rf_shared_quota */
	GArray *starved_today, *starved; /* struct rf_starvation */
	GArray *quotas; /* struct rf_shared_quota, of the result; with no division too */
} rf_calling;

/* Whether the policy is one for the calling side on any log: it has providers or `teams`, or the request bounds a
 * division.
 */
bool rf_is_only_for_calling(const struct rf_calling_request *request);
/* Whether the result may be a refit, which needs columns of its own. */
bool rf_may_refit(const struct rf_calling_request *request);
/* The columns that it needs; none if it cannot apply to the policy. */
rf_fields rf_calling_fields(const struct rf_calling_request *request);
/* Whether it applies: as above, or the policy's limits are those of a few teams under a shared quota. */
bool rf_is_for_calling(rf_caller_facts *facts, const struct rf_calling_request *request);
/*
 * Whether a refit is the first thing to try even so: no quota is to be divided, and the policy misses its targets
 * mostly at limits of our own that may be raised.
 */
bool rf_own_limits_bind(rf_caller_facts *facts, const struct rf_calling_request *request);
/* Of our limits, the one that refuses most over all tiers; else one that is too full. NULL if there is neither. */
const struct rf_limit_outcome *rf_binding_limit(const rf_scorecard *card);
bool rf_providers_refuse_most(const rf_outcome *outcome);
/*
 * Where it does not apply, a refit must still not raise a quota on a cost that has callers' or orgs' limits under it.
 * Pins those, and returns the first that was not pinned; NULL if there is none.
 */
const rf_limit *rf_pin_cost_quotas(rf_policy *policy);

/* It borrows `facts`. A missed target is no error. */
rf_calling *rf_recommend_calling(rf_caller_facts *facts, const struct rf_calling_request *request, GError **error);
void rf_calling_free(rf_calling *calling);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_calling, rf_calling_free)
