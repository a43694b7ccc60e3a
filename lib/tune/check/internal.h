/* The sections of a review. Each adds nothing where it has nothing to say. */
#pragma once

#include "replay/engine/scorecard.h"
#include "tune/check/check.h"

/* The replays behind one review. Each but `plan` is NULL where it does not apply. */
struct rf_check_replays {
	const struct rf_check_request *request;
	const rf_scorecard *plan, *baseline;
	const rf_scorecard *unassigned; /* with every caller on the default tier */
	const rf_scorecard *spread; /* with whole seconds spread out */
	const rf_scorecard *refusals[RF_REFUSALS_FOLD + 1]; /* with the other treatments of logged refusals */
};

void rf_check_tiers(const rf_outcome *plan, rf_node *result);
bool rf_check_hurt(const struct rf_check_replays *replays, rf_node *result, GError **error);
void rf_check_stopped(const struct rf_check_replays *replays, rf_node *result);
bool rf_check_changes(const rf_policy *before, const rf_policy *after, rf_node *result, GError **error);
void rf_check_baseline(const struct rf_check_replays *replays, rf_node *result);
/* The sentences that belong beside the verdict, and `depends_on`. */
void rf_check_doubts(const struct rf_check_replays *replays, rf_node *result);
void rf_check_sensitivity(const struct rf_check_replays *replays, rf_node *result);
void rf_check_risks(const struct rf_check_replays *replays, rf_node *result);

/* Some callers, with their worst window, lockout and limit under `outcome`. */
struct rf_check_callers {
	const rf_outcome *outcome;
	const rf_outcome *before, *after; /* both or neither: the table then compares their refusals */
	bool (*includes)(const struct rf_check_callers *callers, uint32_t caller); /* asked of refused callers only */
};

/* Adds them busiest first under `key`, and worst hit first under `label`. Returns them in that second order. */
const GArray *rf_check_caller_table(struct rf_check_callers callers, rf_node *parent, const char *key,
				    const char *label);
