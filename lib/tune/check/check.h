/*
 * Checks a policy against a log: whether it meets its targets, whom it refuses, what it stops, what changes against
 * the policy in force (the baseline), and how far the verdict can be trusted.
 *
 *	struct rf_check_request request = { .policy = policy };
 *	... open the input with rf_check_fields(&request) ...
 *	g_autoptr(rf_check_result) check = rf_check_policy(input, &request, error);
 *	if (check && !check->passed)
 *		...
 */
#pragma once

#include "replay/engine/scorecard.h"
#include "tune/check/policy_diff.h"
#include "tune/episodes/episodes.h"
#include "tune/protection/protection.h"

struct rf_check_request {
	const rf_policy *policy;
	const rf_policy *baseline; /* optional; it is judged by the targets of `policy` */
	struct rf_scenario scenario;
	bool notifies; /* find the org of each caller that is hurt, and what would avoid its episode */
	int64_t listed_callers; /* how many of each list of callers need an episode; with `notifies`, all have one */
	/* These two need a baseline. */
	bool only_regressions_fail;
	int64_t step_count; /* plan a step-down from the baseline, in so many steps; 0 for none */
};

#define RF_MOST_STEPS 20

/* A miss that the baseline lacks, or has by less. */
struct rf_regression {
	const struct rf_score *score;
	const struct rf_score *before; /* the baseline's score; NULL if it has no such one */
	const struct rf_failing_window *window; /* for `rejection`: one caller's worst window of those that got worse */
};

/* In the order in which a review lists them. */
enum rf_harm {
	RF_HARM_NEWLY_FAILS,
	RF_HARM_FAILS_WORSE, /* in a window, or in another one */
	RF_HARM_WITHIN_TARGET, /* it is refused more, but in no window in which it fails */
	RF_HARM_LOSES_MORE, /* though it is refused no more */
	RF_HARM_EXCUSED,
};

/* A caller that a policy refuses or loses more than the baseline, or that fails worse. With none, any refused. */
struct rf_hurt_caller {
	uint32_t caller;
	enum rf_harm harm;
	int64_t refused_before, refused; /* requests, at their first attempt */
	int64_t lost_before, lost; /* never served, after all their attempts */
	const struct rf_failing_window *window; /* the worst of those that got worse; NULL if none did */
	size_t first_step; /* from 1; 0 without steps */
	const char *org; /* with `notifies`, if it has one; else NULL */
};

/* One policy on the way from the baseline to the checked policy. */
struct rf_policy_step {
	rf_policy *policy;
	GArray *changes; /* struct rf_policy_change, against the step before */
	const rf_outcome *outcome;
	/* struct rf_hurt_caller: those that no earlier step hurts, and those that none makes fail, or fail worse */
	GArray *first_hit, *first_failing;
};

/* Some of the callers that one outcome refuses, as uint32 ids, in two orders. */
struct rf_refused_callers {
	const rf_outcome *outcome;
	GArray *busiest_first, *worst_hit_first;
};

/* How a caller's refusals under the policy compare with those under the baseline. */
enum rf_refusal_change {
	RF_NEWLY_REFUSED,
	RF_REFUSED_MORE,
	RF_RELIEVED, /* no longer refused at all */
	RF_REFUSED_LESS,
	RF_REFUSAL_CHANGES,
};

/* Whether a caller's busiest minute recurs on other days. */
enum rf_recurrence {
	RF_RECURRENCE_ONE_OFF, /* no minute of another day has over half as many requests */
	RF_RECURRENCE_HABIT, /* one has, and the caller misses the rejection target */
	RF_RECURRENCE_WITHIN_TARGET, /* one has, but the caller meets that target */
	RF_RECURRENCE_ONE_DAY_CALLER, /* the log has other days, but none with this caller */
	RF_RECURRENCE_ONE_DAY_LOG,
};

/* The busiest calendar minute of one caller, in the log as it stands. */
struct rf_busiest_minute {
	uint32_t caller;
	int64_t begin_us, requests;
	uint32_t route; /* the id of the route that has over half of the requests; 0 if none has */
	int64_t route_requests;
	int64_t other_days_peak; /* the most requests in a minute of any other day */
	enum rf_recurrence recurrence;
};

#define RF_MOST_BUSIEST_MINUTES 3

/* The most requests of all callers together in one calendar window. */
struct rf_total_peak {
	int64_t period_us;
	int64_t logged;
	int64_t baseline_admitted; /* RF_ABSENT without a baseline */
	int64_t admitted, admitted_begin_us;
};

/* The policy replayed under another assumption about the log. */
struct rf_sensitivity {
	rf_scorecard *card; /* NULL where the assumption does not apply */
	rf_scorecard *baseline_card; /* only if the verdict depends on the baseline */
	bool passed, changes_verdict;
};

/* What the verdict does not cover, in the order in which a result lists them. */
enum rf_risk_kind {
	RF_RISK_NO_LIMITS,
	RF_RISK_TIERS_UNASSIGNED, /* `count` callers, more than now, would fail with everyone on the default tier */
	RF_RISK_TIERS_UNTESTED, /* see the result's `untested_tiers` */
	RF_RISK_LONG_QUOTA, /* the log has only `count` days of a period of `limit` */
	RF_RISK_UNREADABLE_LINES, /* `count` of them */
	RF_RISK_NO_RETRIES, /* requests are refused, and no client is modelled to retry them */
	RF_RISK_UNKNOWN_CAPACITY,
};

struct rf_risk {
	enum rf_risk_kind kind;
	int64_t count;
	const rf_limit *limit;
};

/* The routes that the baseline and the policy give some request. NULL stands for no route. */
struct rf_route_pair {
	const char *before, *after;
};

/* It borrows the input, and all that the request points to. */
typedef struct rf_check_result {
	struct rf_check_request request;
	bool passed; /* it meets its targets or, with `only_regressions_fail`, has no regression */
	rf_scorecard *card; /* of the policy */

	/* Without a baseline, these are NULL and zeros. */
	rf_scorecard *baseline_card;
	GArray *changes; /* struct rf_policy_change */
	GArray *route_pairs; /* struct rf_route_pair; NULL if the routes stay as they are */
	GArray *regressions; /* struct rf_regression: callers, busiest first, and then the other targets */
	bool targets_differ, inputs_differ; /* those sections are taken from the policy, for the baseline too */
	/* The outcome of each group is the one that refuses its callers more. */
	struct rf_refused_callers changed_callers[RF_REFUSAL_CHANGES];

	/* struct rf_hurt_caller, by harm and then by the refusals added; empty without a baseline or `notifies` */
	GArray *hurt;
	rf_episodes *episodes; /* or NULL. A caller's chosen one is in its worst window, of those that got worse */
	GArray *steps; /* struct rf_policy_step; fewer than were asked for if the numbers allow no more */

	struct rf_refused_callers judged_callers, excused_callers;
	/* Of the worst hit of `judged_callers`, in that order, if their rate of requests is why they are refused. */
	struct rf_busiest_minute busiest_minutes[RF_MOST_BUSIEST_MINUTES];
	size_t busiest_minute_count;

	bool stops_nothing; /* no request is refused, lost or kept waiting */
	struct rf_total_peak second_peak, minute_peak;
	rf_protection *protection;

	struct rf_sensitivity spread; /* with the requests of each whole-second stamp spread over their second */
	struct rf_sensitivity logged_refusals[RF_REFUSALS_FOLD + 1]; /* for each treatment but the request's */

	GArray *risks; /* struct rf_risk */
	GArray *untested_tiers; /* int: the indexes of the tiers that no request is on */
	bool is_ready_for_shadow; /* it passes and has a limit, so the next step is the gateway's log-only mode */

	struct rf_check_storage *storage; /* private: what the scorecards borrow */
} rf_check_result;

/* Whether the score is one of the check's regressions. */
bool rf_check_has_regressed(const rf_check_result *check, const struct rf_score *score);

/* Finds a mistake in the clients or the deployment before any log is read. */
bool rf_check_request_validate(const struct rf_check_request *request, GError **error);
/* The columns to open the input with. */
rf_fields rf_check_fields(const struct rf_check_request *request);

rf_check_result *rf_check_policy(rf_input *input, const struct rf_check_request *request, GError **error);
void rf_check_result_free(rf_check_result *check);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_check_result, rf_check_result_free)
