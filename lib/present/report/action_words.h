/* Words for each kind of action. The files actions_*.c each word a group of kinds, and actions.c lists the result. */
#pragma once

#include "present/report/parts.h"

/* The strings live as long as the `owner` that the function was given. */
struct rf_action_words {
	const char *title, *reason;
};

/* actions_adopt.c */
struct rf_action_words rf_adopt_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action);
struct rf_action_words rf_log_only_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action);

/* actions_callers.c */
struct rf_action_words rf_outgrown_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action);
struct rf_action_words rf_more_outgrown_words(rf_node *owner, const struct rf_action *action);
struct rf_action_words rf_set_aside_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action);
struct rf_action_words rf_suspect_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action);
struct rf_action_words rf_retry_storm_words(rf_node *owner, const struct rf_action *action);

/* actions_limits.c */
struct rf_action_words rf_raise_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action);
struct rf_action_words rf_pinned_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action);
struct rf_action_words rf_headroom_words(rf_node *owner, const struct rf_action *action);
struct rf_action_words rf_never_bound_words(rf_node *owner, const struct rf_action *action);
struct rf_action_words rf_missed_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action);

/* actions_log.c */
struct rf_action_words rf_logged_failures_words(rf_node *owner, const rf_analysis *analysis,
						const struct rf_action *action);
struct rf_action_words rf_mismatch_words(rf_node *owner, const rf_analysis *analysis);
struct rf_action_words rf_health_words(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action);
