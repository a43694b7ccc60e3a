/*
 * The measurements behind the monthly report: one period's traffic as it was logged, and as replayed under one policy.
 * That policy is the given one or, if that has no limits, the recommended one. history.h adds the earlier months,
 * figures.h derives what the report shows, and tune/actions decides what it advises.
 */
#pragma once

#include "tune/monthly/axis.h"
#include "tune/recommend/recommend.h"

#define RF_NEAR_LIMIT_BP 8000 /* a caller that meets this utilization is near its limit */
#define RF_MOST_TIMELINES 3
#define RF_MOST_SHOWN_TIERS 6 /* only the busiest tiers are shown, with plots and a sweep */

/* What the log itself shows of a caller. */
struct rf_caller_as_logged {
	int64_t peak_second, peak_minute;
	int64_t peak_minute_cost; /* its busiest calendar minute, in what its tier's main limit counts */
	int64_t refused;
	struct rf_share worst; /* the highest share refused in any window of the rejection target */
	bool failed;
	int refused_tier; /* of its latest refused request */
};

enum { RF_LOGGED_BY_ROUTE, RF_LOGGED_BY_TIER, RF_LOGGED_TALLIES };

/* One tier's totals. Failing callers, worst shares and callers near a limit leave out the excused. */
struct rf_analysis_tier {
	const char *name;
	const rf_limit *limit; /* its main limit, which paces its callers; NULL if none has a rate */
	int shown_index; /* among the shown tiers; -1 if it is not one */
	int64_t callers, requests, agent_requests;
	int64_t logged_refused, logged_failing;
	struct rf_share logged_worst, worst;
	int64_t near_limit;
};

/* One caller's attempts, by second. */
struct rf_timeline {
	struct rf_tally admitted, refused;
	struct rf_tally utilization; /* 1 + the highest utilization, in basis points */
};

typedef struct rf_analysis {
	rf_input *input;
	rf_caller_facts *facts;
	rf_recommendation *recommendation;
	bool policy_given; /* `policy` is the user's, and not the recommended one */
	const rf_policy *policy;
	const rf_outcome *outcome; /* with RF_MEASURE_CALLERS */
	rf_scorecard *card;
	rf_excuses *excuses; /* the user's own. What the log shows is not set aside */
	rf_protection *protection; /* of `policy` */
	uint32_t caller_count;
	struct rf_analysis_tier *tiers, total;
	GArray *shown_tiers; /* int, lowest first */
	struct rf_axis axis;
	struct rf_steps steps, peak_steps; /* of the plots over time; those for peaks are whole minutes */

	/* As logged. */
	bool has_verdicts; /* the log says which requests were refused */
	struct rf_caller_as_logged *logged; /* by caller */
	int64_t *logged_by_step; /* refusals */
	int64_t *peaks_by_step; /* by shown tier and peak step: the highest minute's charge of any caller */
	struct rf_histogram *recovery_us; /* by tier; NULL if the log has no refusals, or no paths */
	bool *retries_at_once; /* by caller; NULL when `recovery_us` is */
	struct rf_tally logged_by[RF_LOGGED_TALLIES]; /* refusals */

	/* As replayed. */
	GPtrArray *replays; /* one outcome, with routes */
	uint16_t *peak_bp; /* by caller: the highest utilization that it met */
	int64_t *refused_by_step;
	int64_t *refused_by_peak_step; /* laid out as `peaks_by_step`, in the same block as `refused_by_step` */
	uint32_t timeline_callers[RF_MOST_TIMELINES]; /* the callers hit worst, or else nearest to a limit */
	struct rf_timeline timelines[RF_MOST_TIMELINES];
	size_t timeline_count;
} rf_analysis;

rf_fields rf_analysis_fields(const struct rf_recommend_request *request);
/* It borrows the input, and all that the request points to. */
rf_analysis *rf_analysis_new(rf_input *input, const struct rf_recommend_request *request, GError **error);
void rf_analysis_free(rf_analysis *analysis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_analysis, rf_analysis_free)

/* The two passes of rf_analysis_new(), in logged.c and replayed.c. */
bool rf_analysis_scan_log(rf_analysis *analysis, GError **error);
bool rf_analysis_replay(rf_analysis *analysis, GError **error);

/* The fit of a limit of `policy`, with its recommended numbers; NULL if the limit is pinned. */
const rf_fit *rf_analysis_fit(const rf_analysis *analysis, const rf_limit *limit);
/* The most that one caller of a tier can send in a minute, and the least that would do. RF_ABSENT if unknown. */
int64_t rf_analysis_allowance(const rf_analysis *analysis, int tier);
int64_t rf_analysis_need(const rf_analysis *analysis, int tier);

static inline const char *rf_analysis_caller(const rf_analysis *analysis, uint32_t caller)
{
	return rf_trace_caller(analysis->input->trace, caller);
}

/* The highest utilization that any request met; RF_ABSENT if there was no request. */
static inline int64_t rf_peak_utilization(const struct rf_limit_counts *counts)
{
	return rf_utilization_percentile(counts, 100);
}

static inline double rf_per_minute(const struct rf_rule *rule)
{
	return (double)rule->rate.count * (double)RF_MINUTE_US / (double)rule->rate.period_us /
	       (double)rf_power_of_ten(rule->decimals);
}

static inline int rf_shown_tier(const rf_analysis *analysis, size_t shown_index)
{
	return g_array_index(analysis->shown_tiers, int, shown_index);
}

static inline bool rf_is_near_limit(const rf_analysis *analysis, uint32_t caller)
{
	return !analysis->outcome->excused[caller] && (analysis->peak_bp[caller] >= RF_NEAR_LIMIT_BP ||
						       rf_outcome_caller(analysis->outcome, caller)->refused > 0);
}

static inline bool rf_is_suspect(const rf_analysis *analysis, uint32_t caller)
{
	return !analysis->outcome->excused[caller] &&
	       rf_profile_label(analysis->recommendation->profiles, caller) == RF_LABEL_SUSPECT;
}

/* Whether the replays were of the log's requests under the policy as written, with no flag that changes either. */
static inline bool rf_is_as_logged(const rf_analysis *analysis)
{
	const struct rf_scenario *scenario = &analysis->recommendation->request.scenario;
	return scenario->demand.logged_refusals == RF_REFUSALS_KEEP &&
	       scenario->demand.growth.parts == scenario->demand.growth.whole && !scenario->clients &&
	       !rf_yaml_length(scenario->deployment);
}

/* A share with a `whole` of 0 counts as none. */
static inline struct rf_share rf_larger_share(struct rf_share a, struct rf_share b)
{
	return !a.whole || (b.whole && rf_exceeds(b.parts, a, b.whole)) ? b : a;
}
