/* Finds the actions on the log itself: refusals by the gateway that the replay does not explain, and warnings. */
#include "tune/actions/steps.h"

/* Logged and simulated refusals may differ by this many, or by a quarter if that is more. */
#define LEAST_MISMATCH 20
#define GRAVE_UNREADABLE_PERCENT 5

/* Leaves out the tiers on which the given policy fails callers too, since the actions on its limits cover those. */
static int64_t count_unexplained_failing(const rf_analysis *analysis)
{
	int64_t failing = 0;
	for (guint tier = 0; tier < analysis->policy->tiers->len; tier++)
		if (!analysis->policy_given || !analysis->outcome->tiers[tier].all.callers_failing)
			failing += analysis->tiers[tier].logged_failing;
	return failing;
}

static void advise_on_refusals(const rf_analysis *analysis, rf_actions *actions)
{
	int64_t logged = analysis->total.logged_refused, simulated = analysis->outcome->total.refused;
	int64_t unexplained = count_unexplained_failing(analysis);
	if (unexplained)
		rf_actions_add(actions, (struct rf_action){
						RF_ACTION_LOGGED_FAILURES,
						.logged_failures = { unexplained,
								     unexplained < analysis->total.logged_failing } });
	else if (analysis->policy_given && analysis->has_verdicts && rf_is_as_logged(analysis) &&
		 ABS(logged - simulated) > MAX(LEAST_MISMATCH, MAX(logged, simulated) / 4))
		rf_actions_add(actions, (struct rf_action){ RF_ACTION_MISMATCH });
}

static void advise_on_health(const rf_input *input, rf_actions *actions)
{
	bool is_grave = rf_exceeds(input->unreadable, (struct rf_share){ GRAVE_UNREADABLE_PERCENT, 100 }, input->lines);
	struct rf_action action = { is_grave ? RF_ACTION_UNREADABLE : RF_ACTION_HEALTH };
	for (guint i = 0; i < input->warnings->len; i++) {
		const struct rf_warning *warning = rf_warning_at(input->warnings, i);
		/* The log's refusals have actions of their own. */
		if (warning->kind == RF_WARN_ALREADY_THROTTLED)
			continue;
		if (action.health.count < RF_QUOTED_WARNINGS)
			action.health.first[action.health.count] = warning;
		action.health.count++;
	}
	if (action.health.count)
		rf_actions_add(actions, action);
}

void rf_advise_on_log(const rf_analysis *analysis, rf_actions *actions)
{
	advise_on_refusals(analysis, actions);
	advise_on_health(analysis->input, actions);
}
