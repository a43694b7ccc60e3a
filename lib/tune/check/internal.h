/* Declares the steps of a check that follow its replays. Each reads the scorecards, and fills in part of the result. */
#pragma once

#include "tune/check/check.h"

/* Sets `judged_callers`, `excused_callers` and, with a baseline, `changed_callers`. */
void rf_check_group_callers(rf_check_result *check);
void rf_refused_callers_clear(struct rf_refused_callers *callers);

/* Sets `episodes`, by a replay of the callers that are listed, and the orgs in `hurt`. */
bool rf_check_examine_hurt(rf_check_result *check, rf_caller_facts *facts, GError **error);

/* Sets `route_pairs`, by a pass over the trace, if the routes change. It needs `changes`. */
bool rf_check_pair_routes(rf_check_result *check, GError **error);
/* Whether a limit of the baseline and one of the policy may see the same request. */
bool rf_limits_share_requests(const rf_limit *old, const rf_limit *new, const GArray *route_pairs);

/* These compare outcomes that have RF_MEASURE_FAILURES. `route_pairs` are the check's. */
/* Maps each caller to its worst rf_failing_window of those that got worse. `before` may be NULL. */
GHashTable *rf_worse_windows(const rf_outcome *before, const rf_outcome *after, const GArray *route_pairs);
/* An array of struct rf_regression, which borrows the cards. */
GArray *rf_find_regressions(const rf_scorecard *before, const rf_scorecard *after, const GArray *route_pairs);
/* An array of struct rf_hurt_caller. `before` may be NULL. It needs RF_MEASURE_CALLERS too. */
GArray *rf_find_hurt_callers(const rf_outcome *before, const rf_outcome *after, const GArray *route_pairs);

/* An array of struct rf_policy_step, with only their policies and changes. The last policy equals the checked one. */
GArray *rf_plan_steps(const struct rf_check_request *request, GError **error);
/* Sets who is first hit at each step, and `first_step` in `hurt`. It needs the steps' outcomes. */
void rf_check_compare_steps(rf_check_result *check);

/* Sets `busiest_minutes`, by a pass over the trace. It needs `judged_callers`. */
bool rf_check_find_busiest_minutes(rf_check_result *check, GError **error);

/* Sets `risks` and `untested_tiers`. `unassigned` is the replay with everyone on the default tier, or NULL. */
void rf_check_find_risks(rf_check_result *check, const rf_outcome *unassigned);
