/* Gathers the monthly report's actions from the other files of this folder, and sorts them by urgency. */
#include "tune/actions/steps.h"

static int compare_actions(const void *a, const void *b)
{
	const struct rf_action *first = a, *second = b;
	if (first->kind != second->kind)
		return (int)first->kind - (int)second->kind;
	return RF_COMPARE(second->weight, first->weight);
}

static int64_t count_tightened_limits(const rf_analysis *analysis)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(analysis->policy);
	int64_t tightened = 0;
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		const rf_fit *fit = rf_analysis_fit(analysis, limit);
		tightened += fit && fit->limit->rule.algorithm == limit->rule.algorithm &&
			     rf_raise_rule(&fit->limit->rule, &limit->rule, &(struct rf_rule){ 0 });
	}
	return tightened;
}

rf_actions *rf_actions_new(const rf_analysis *analysis, const rf_history *history, GError **error)
{
	rf_remedies *remedies = rf_remedies_new(analysis, error);
	if (!remedies)
		return NULL;
	rf_actions *actions = g_new(rf_actions, 1);
	*actions = (rf_actions){ .list = g_array_new(false, false, sizeof(struct rf_action)),
				 .remedies = remedies,
				 .own_rules = g_ptr_array_new_with_free_func(g_free) };
	if (analysis->policy_given) {
		rf_advise_on_limits(analysis, history, actions);
		actions->tightened_limits = count_tightened_limits(analysis);
	} else {
		rf_advise_adopting(analysis, actions);
	}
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
	g_ptr_array_unref(actions->own_rules);
	rf_remedies_free(actions->remedies);
	g_free(actions);
}
