/* Gathers the monthly report's actions from the other files of this folder, and sorts them by urgency. */
#include "tune/actions/steps.h"

static int compare_actions(const void *a, const void *b)
{
	const struct rf_action *first = a, *second = b;
	if (first->kind != second->kind)
		return (int)first->kind - (int)second->kind;
	return RF_COMPARE(second->weight, first->weight);
}

rf_actions *rf_actions_new(const rf_analysis *analysis, const rf_history *history)
{
	rf_actions *actions = g_new(rf_actions, 1);
	actions->list = g_array_new(false, false, sizeof(struct rf_action));
	if (analysis->policy_given)
		rf_advise_on_limits(analysis, history, actions);
	else
		rf_advise_adopting(analysis, actions);
	rf_advise_on_misses(analysis, actions);
	rf_advise_on_callers(analysis, actions);
	rf_advise_on_log(analysis, actions);
	/* The sort is stable, so equal actions stay in the order in which they were found. */
	g_array_sort(actions->list, compare_actions);
	return actions;
}

void rf_actions_free(rf_actions *actions)
{
	if (!actions)
		return;
	g_array_unref(actions->list);
	g_free(actions);
}
