/* The actions of the first screen, as they are gathered. */
#pragma once

#include "present/report/parts.h"
#include "tune/monthly/remedies.h"

/* By falling weight. */
enum rf_action_kind {
	RF_ACTION_UNREADABLE,
	RF_ACTION_ADOPT,
	RF_ACTION_RAISE,
	RF_ACTION_PINNED,
	RF_ACTION_SUSPECT,
	RF_ACTION_OUTGROWN,
	RF_ACTION_OR_RAISE, /* where the actions on callers are enough */
	RF_ACTION_OR_PINNED,
	RF_ACTION_MISSED,
	RF_ACTION_LOGGED_FAILURES,
	RF_ACTION_LOG_ONLY,
	RF_ACTION_MISMATCH,
	RF_ACTION_RETRY_STORM,
	RF_ACTION_HEALTH,
	RF_ACTION_MARGIN,
	RF_ACTION_HEADROOM,
	RF_ACTION_NEVER_BOUND,
};

struct rf_action {
	enum rf_action_kind kind;
	int64_t weight; /* within its kind */
	const char *title, *reason;
	const char *tier, *caller; /* that it is about; either may be NULL */
	const char *new_tier, *new_limit; /* what it proposes, the latter as a SPEC; likewise */
};

typedef struct rf_action_list {
	const rf_analysis *analysis;
	const rf_history *history;
	const rf_remedies *remedies;
	rf_node *owner; /* of the actions' strings */
	GArray *actions;
} rf_action_list;

#define rf_phrase(action_list, ...) rf_keep_printf((action_list)->owner, __VA_ARGS__)

static inline void rf_propose(const rf_action_list *action_list, struct rf_action action)
{
	g_array_append_val(action_list->actions, action);
}

static inline const char *rf_action_list_caller(const rf_action_list *action_list, uint32_t caller)
{
	return rf_trace_caller(action_list->analysis->input->trace, caller);
}

/* A limit with another rule, as a SPEC. */
const char *rf_spec_with(const rf_action_list *action_list, const rf_limit *limit, const struct rf_rule *rule);

/* Raises, headroom and idle limits of a given policy, and the targets that no raise meets. */
void rf_propose_on_limits(const rf_action_list *action_list);
/* The recommended limits, where no policy is given. */
void rf_propose_adopting(const rf_action_list *action_list);
/* Callers that have outgrown their tier, suspects, and those that do not back off. */
void rf_propose_on_callers(const rf_action_list *action_list);
/* What the log shows that the replay does not, and the log's own faults. */
void rf_propose_on_log(const rf_action_list *action_list);
