/*
 * Sets abuse aside, recommends the limits of least allowance that meet the targets on the rest, and tests them on days
 * not yet seen. The result is plain data, which present/recommend describes.
 *
 *	struct rf_recommend_request request = rf_recommend_defaults(policy);
 *	... open the input with rf_recommend_fields(&request) ...
 *	g_autoptr(rf_recommendation) found = rf_recommend(facts, &request, error);
 *	char *text = rf_policy_text(found->proposal->policy);
 */
#pragma once

#include "tune/measure/round_sizes.h"
#include "tune/protection/protection.h"
#include "tune/recommend/findings.h"
#include "tune/recommend/trust.h"
#include "tune/screen/screen.h"
#include "tune/shares/teams.h"

#define RF_MOST_PROPOSED_TIERS 8

/* It borrows all that it points to, which must outlive the recommendation. */
struct rf_recommend_request {
	const rf_policy *policy; /* checked. With no limit in it, limits are proposed, and with no tiers, tiers too */
	struct rf_scenario scenario;
	struct rf_span span; /* the arrivals to fit */
	int most_tiers; /* to propose; 1 also sets aside the tiers that the log names */
	struct rf_share cover; /* the share of callers that a proposed default tier must serve */
	struct rf_share margin; /* the factor by which each fit is multiplied */
	int64_t horizon_us; /* the time in which allowance is counted */
	const struct rf_algorithm *algorithm; /* optional */
	const struct rf_gateway *gateway; /* optional; not with `algorithm` */
	const GPtrArray *floors; /* optional, rf_limit: promised minimums; a named one holds for limits of that name */
	const char *const *tier_order; /* optional: the given tiers, lowest first; ends in NULL */
	bool keeps_outliers; /* nothing is set aside */
	const GPtrArray *kept; /* optional: the names of callers that are never set aside */
	struct rf_share quota_factor; /* a daily quota is so many usual busy days; if not set, none is proposed */
	bool wants_quotas; /* on a refit too, where they are otherwise added only against abuse that was seen */
	int64_t forecast_days;
	/* Each of these takes further passes. */
	bool backtest, comparison, route_classes;
};

/* All time, 3 tiers, a cover of 99%, a margin of 1.5, a horizon of a minute, a quota factor of 30, a forecast for a
 * week, and every optional pass. */
struct rf_recommend_request rf_recommend_defaults(const rf_policy *policy);
rf_fields rf_recommend_fields(const struct rf_recommend_request *request);
/* Of those fields, the ones that are needed only if the log has durations. */
rf_fields rf_recommend_timed_fields(const struct rf_recommend_request *request);

/* Why one number of a fit is no smaller. */
enum rf_cause {
	RF_CAUSE_NONE, /* there is no smaller round number to go with the other */
	RF_CAUSE_REJECTION,
	RF_CAUSE_UTILIZATION,
	RF_CAUSE_TIER_BELOW,
};

/* One caller's need on each day taken alone, over the days on which it sent requests. */
struct rf_daily_needs {
	bool measured;
	int64_t days;
	int64_t peak_day, peak; /* the first day of greatest need, and that need */
	int64_t others_least, others_most; /* over the other days; 0 if there are none */
};

/* What keeps one number of a fit (its count, or its burst) from being a step smaller. */
struct rf_limiting_caller {
	enum rf_cause cause;
	struct rf_rule tighter; /* the fit, with this number one step smaller */
	struct rf_rule own_fit; /* for RF_CAUSE_TIER_BELOW: the fit, were there no tier below */

	/* The rest is for rejection and utilization; for other causes `caller` is RF_NO_NAME. */
	uint32_t caller; /* the one of greatest need that fails at `tighter`, or with most requests over utilization */
	int64_t others_failing; /* at `tighter`; 0 for a shared limit, whose measurement stops at the first failure */
	/* Its worst window at `tighter`, and that window's worst minute. Affected is refused, or over utilization. */
	int64_t window_affected, window_requests, window_us;
	int64_t minute_affected, minute_requests, minute_us;
	bool has_without;
	struct rf_rule without; /* what would be recommended without this caller, before any raise */
	bool changes_limit; /* `without` differs from what is recommended with this caller, before any raise */
	struct rf_daily_needs daily_needs;
};

/* What another algorithm would need to meet the same targets, before the margin. */
struct rf_alternative {
	struct rf_rule rule;
	int64_t allowance;
};

/* What a refit does to a limit, and why. */
enum rf_limit_change {
	RF_CHANGE_NEW, /* the given policy lacks it */
	RF_CHANGE_RAISED,
	RF_CHANGE_CUT,
	RF_CHANGE_KEPT, /* it meets the targets, and is not much too loose */
	RF_CHANGE_KEPT_LITTLE_TRAFFIC, /* a cut would rest on too little */
	RF_CHANGE_KEPT_SET_ASIDE, /* only setting traffic aside would justify a cut */
};

/*
 * The fitting of one limit that is not pinned. The fit itself is the tightest round size that meets the targets; the
 * recommended limit is the fit times the margin, lifted or raised where need be.
 */
typedef struct rf_fit {
	rf_limit *limit; /* in the proposal's policy, with the recommended numbers */
	int tier; /* the tier that it is written in; -1 for the policy's own limits and for overrides */
	const char *override; /* the caller's name, if it is written in an override */
	const rf_limit *given; /* the same limit in the given policy; for a new override, the one that it replaces */
	bool existed; /* its callers met it before, as `before` */
	bool is_new_override;
	enum rf_limit_change change;
	struct rf_rule before;
	bool extra; /* a concurrency cap or a cost budget, proposed beside the limit on requests */
	int64_t callers, requests; /* that it was fitted to. With no requests it has no `fit` */
	struct rf_rule fit; /* the least that meets the targets */
	int64_t seen_us; /* not 0 for a quota that outlasts the log: the fit is scaled from this to its period */
	struct rf_rule scaled_fit; /* the result of that */
	bool unreachable; /* no numbers meet the targets; `fit` leaves utilization aside */
	/* Why the limit is above the fit times the margin: */
	bool lifted_to_floor;
	bool lifted_to_tier_below;
	bool lifted_to_costliest_route; /* to hold one request of its costliest route */
	int raises; /* by so many round steps, as the replay of the whole policy missed a target */
	GArray *frontier; /* struct rf_rule, by allowance: each size that passes while no smaller one does */
	int frontier_index; /* where `fit` is in `frontier`; -1 if it is not there */
	struct rf_limiting_caller count_limiting_caller, burst_limiting_caller;
	int64_t failing_on_default; /* in a proposed upper tier: its callers that the default limit would fail */
	GArray *alternatives; /* optional; struct rf_alternative, by allowance */
	struct rf_fit_search *search;
} rf_fit;

/* A tier that another cover would give. Its rule includes the margin, but has not been replayed. */
struct rf_other_cover_tier {
	int64_t callers;
	struct rf_rule rule;
};

/* One of the few callers that a limit of the given policy fails. It gets a higher tier, or an override. */
struct rf_exception {
	uint32_t caller;
	int new_tier; /* -1 for an override */
	struct rf_caller_outcome today;
};

enum rf_quota_state {
	RF_QUOTA_ADDED,
	RF_QUOTA_OFFERED, /* on a refit, where no abuse on the tier calls for it */
	RF_QUOTA_UNENFORCEABLE, /* by the gateway */
};

/* A daily quota that would bind. */
struct rf_quota {
	int tier;
	uint32_t caller; /* for an override; else RF_NO_NAME */
	bool of_cost;
	enum rf_quota_state state;
	int64_t need, count; /* the daily need that it rests on, and the quota over all replicas */
};

/* A policy that was fitted to one span of time, with its fits and its replay. */
typedef struct rf_proposal {
	struct rf_span span;
	rf_policy *policy;
	bool proposed; /* ratefit proposed its tiers, as neither the policy nor the log has any */
	uint16_t *tier_of; /* by caller */
	uint16_t *given_tier_of; /* the same, before any caller was put on a higher tier */
	GArray *set_aside; /* struct rf_set_aside; `policy` excuses their days */
	rf_caller_days *storms; /* those among them of which only the repeats are set aside */
	GArray *exceptions; /* struct rf_exception, worst hit first */
	GArray *quotas; /* struct rf_quota: the tiers', lowest first, and then the overrides, largest first */
	const struct rf_gateway *gateway; /* the one asked for, or the one whose limiters the policy uses; or NULL */
	bool exceeds_capacity; /* the traffic does, so the shared limit makes the policy miss a target */
	int *tier_order; /* the indexes of the policy's tiers, lowest first */
	GPtrArray *fits; /* rf_fit, lowest tier first */
	rf_fit **main_fit; /* by tier: the one that callers' needs are measured on; NULL if it has none */
	int64_t *need; /* by caller: the least allowance at which it does not fail; RF_ABSENT if unknown */
	struct rf_share margin; /* 1 where the targets leave no room for the one asked for */
	struct rf_share other_cover; /* a lower cover that would make the default tier much tighter; often not set */
	GArray *other_cover_tiers; /* struct rf_other_cover_tier, lowest first; NULL with no `other_cover` */
	const rf_outcome *outcome; /* with RF_MEASURE_CALLERS */
	rf_scorecard *card; /* if it does not pass, no policy was found, and this is the nearest */
	/* On a refit, the given policy's replay with the same traffic set aside, and the copy that it is of. */
	rf_scorecard *screened_card;
	rf_policy *screened_policy;
} rf_proposal;

static inline rf_fit *rf_fit_at(const rf_proposal *proposal, size_t index)
{
	return proposal->fits->pdata[index];
}

/* The fit of a limit of the proposal's policy; NULL if it has none. */
const rf_fit *rf_fit_of(const rf_proposal *proposal, const rf_limit *limit);
/* The fit of a limit of the given policy; NULL if it is pinned. */
const rf_fit *rf_fit_of_given(const rf_proposal *proposal, const rf_limit *given);
/* What would be recommended without a caller that sets one of the fit's numbers; NULL for any other, or if unknown. */
const struct rf_rule *rf_fit_rule_without(const rf_fit *fit, uint32_t caller);

struct rf_backtest_failure {
	uint32_t caller;
	bool known; /* it was seen on the fit days */
	struct rf_caller_outcome outcome;
};

/* The same procedure run on the earlier days alone (the fit days), and its policy replayed on the later ones. */
typedef struct rf_backtest {
	int64_t fit_days, test_days;
	int64_t first_day, last_fit_day, first_test_day, last_day;
	rf_proposal *proposal; /* from the fit days alone; it has no outcome, card or needs */
	/* The later days of callers that are not excused: those seen on the fit days, the others, and both. */
	struct rf_counts known, newcomers, all;
	GArray *failures; /* struct rf_backtest_failure, worst first */
	GArray *other_misses; /* struct rf_score, with no `limit`: the missed targets other than rejection */
	bool passed;
	double mean_allowance; /* over those callers; NAN if some have no limit on their rate */
} rf_backtest;

/* How many callers will fail in the days to come, with a chance of 90%. */
struct rf_forecast {
	int64_t days;
	int64_t low, high; /* RF_ABSENT if the log is too short to tell */
};

/* From so many callers that failed unforetold in `over_days`: the interval of a negative binomial, for drift. */
struct rf_forecast rf_forecast_of(int64_t failed, int64_t over_days, int64_t days);

typedef struct rf_recommendation {
	struct rf_recommend_request request;
	const rf_input *input;
	int64_t days; /* that have traffic */
	struct rf_span traffic; /* from the first second that has any, to the end of the last */
	rf_proposal *proposal;
	rf_backtest *backtest; /* NULL with under two days */
	const rf_outcome *before; /* the given policy's, with RF_MEASURE_CALLERS; NULL if it has no limits */
	rf_profiles *profiles;
	struct rf_findings findings;
	GArray *incidents; /* struct rf_incident */
	struct rf_forecast forecast;
	rf_protection *protection; /* of the proposal */
	GArray *trust; /* struct rf_trust_reason */
	struct rf_route_classes *route_classes; /* NULL where durations suggest none */
	rf_scorecard *before_card; /* owns `before` */
	rf_round_sizes_cache *round_sizes_cache;
	GArray *shared_quotas; /* struct rf_shared_quota, of the given policy */
	GHashTable *equal_costs; /* for those; may be NULL */
	GArray *day_list; /* int64_t: the days that have traffic */
	bool *kept; /* by caller */
	rf_loads *loads;
} rf_recommendation;

/* It borrows the input of `facts`. A missed target is no error: see the proposal's card. */
rf_recommendation *rf_recommend(rf_caller_facts *facts, const struct rf_recommend_request *request, GError **error);
void rf_recommendation_free(rf_recommendation *recommendation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_recommendation, rf_recommendation_free)

/* How long traffic must last for rates to be measured, and whether the recommendation's traffic is shorter. */
int64_t rf_least_traffic_us(const rf_recommendation *recommendation);
bool rf_is_too_short(const rf_recommendation *recommendation);
/* Whether the traffic before `end_us` lasts long enough to tell a day's volume. */
bool rf_shows_a_day(const rf_recommendation *recommendation, int64_t end_us);
