/* The steps of rf_actions_new(), for this folder only. Each step has its own file, and appends to the list. */
#pragma once

#include "tune/actions/actions.h"

void rf_advise_adopting(const rf_analysis *analysis, rf_actions *actions);
void rf_advise_on_misses(const rf_analysis *analysis, rf_actions *actions);
void rf_advise_on_limits(const rf_analysis *analysis, const rf_history *history, rf_actions *actions);
void rf_advise_on_callers(const rf_analysis *analysis, rf_actions *actions);
void rf_advise_on_log(const rf_analysis *analysis, rf_actions *actions);

/* Whether a caller fails, and so makes a target miss. */
static inline bool rf_caller_misses_target(const rf_scorecard *card, uint32_t caller)
{
	return rf_caller_fails(card->outcome, caller) && !card->tolerates_failing;
}

static inline void rf_actions_add(rf_actions *actions, struct rf_action action)
{
	g_array_append_val(actions->list, action);
}
