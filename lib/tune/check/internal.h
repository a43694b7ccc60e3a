/* Declares the steps of a check that follow its replays. Each reads the scorecards, and fills in part of the result. */
#pragma once

#include "tune/check/check.h"

/* Sets `judged_callers`, `excused_callers` and, with a baseline, `changed_callers`. */
void rf_check_group_callers(rf_check_result *check);
void rf_refused_callers_clear(struct rf_refused_callers *callers);

/* Sets `busiest_minutes`, by a pass over the trace. It needs `judged_callers`. */
bool rf_check_find_busiest_minutes(rf_check_result *check, GError **error);

/* Sets `risks` and `untested_tiers`. `unassigned` is the replay with everyone on the default tier, or NULL. */
void rf_check_find_risks(rf_check_result *check, const rf_outcome *unassigned);
