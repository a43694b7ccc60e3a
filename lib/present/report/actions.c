/* What to do about the period, the weightiest first. */
#include "present/report/actions.h"

#include "replay/grid/grid_run.h"

#define FIRST_SCREEN_ACTIONS 6

static const struct {
	const char *name;
	enum rf_tone tone;
} kinds[] = {
	[RF_ACTION_UNREADABLE] = { "health", RF_CAUTION },
	[RF_ACTION_ADOPT] = { "adopt", RF_GOOD },
	[RF_ACTION_SUSPECT] = { "suspect", RF_CAUTION },
	[RF_ACTION_OUTGROWN] = { "outgrown", RF_BAD },
	[RF_ACTION_RAISE] = { "raise", RF_BAD },
	[RF_ACTION_PINNED] = { "pinned", RF_BAD },
	[RF_ACTION_OR_RAISE] = { "raise", RF_CAUTION },
	[RF_ACTION_OR_PINNED] = { "pinned", RF_CAUTION },
	[RF_ACTION_MISSED] = { "missed-target", RF_BAD },
	[RF_ACTION_LOGGED_FAILURES] = { "logged-harm", RF_CAUTION },
	[RF_ACTION_LOG_ONLY] = { "log-only", RF_CAUTION },
	[RF_ACTION_MISMATCH] = { "mismatch", RF_CAUTION },
	[RF_ACTION_RETRY_STORM] = { "retry-storm", RF_CAUTION },
	[RF_ACTION_HEALTH] = { "health", RF_CAUTION },
	[RF_ACTION_MARGIN] = { "margin", RF_CAUTION },
	[RF_ACTION_HEADROOM] = { "headroom", RF_GOOD },
	[RF_ACTION_NEVER_BOUND] = { "never-bound", RF_PLAIN },
};

const char *rf_spec_with(const rf_action_list *action_list, const rf_limit *limit, const struct rf_rule *rule)
{
	g_autoptr(rf_limit) changed = rf_limit_copy(limit);
	rf_limit_resize(changed, rule);
	return rf_keep(action_list->owner, rf_limit_spec(changed), g_free);
}

static int compare_actions(const void *a, const void *b)
{
	const struct rf_action *first = a, *second = b;
	if (first->kind != second->kind)
		return (int)first->kind - (int)second->kind;
	return RF_COMPARE(second->weight, first->weight);
}

static void describe_actions(const GArray *actions, rf_node *parent)
{
	rf_node *shown = rf_add_object(parent, NULL, "What to do"), *list = rf_add_list(shown, NULL, "");
	rf_table_builder *builder = rf_table_builder_new();
	for (guint i = 0; i < actions->len; i++) {
		const struct rf_action *action = &g_array_index(actions, struct rf_action, i);
		if (i == FIRST_SCREEN_ACTIONS && actions->len > i + 1) {
			list = rf_add_list(shown, NULL, rf_words_printf("%u more", actions->len - i).text);
			list->style = "folded";
		}
		rf_say(list, kinds[action->kind].tone, "%s: %s", action->title, action->reason)->style = "lead";
		rf_table_builder_put(builder, "kind", NULL, rf_text(kinds[action->kind].name));
		rf_table_builder_put(builder, "title", NULL, rf_text(action->title));
		rf_table_builder_put(builder, "reason", NULL, rf_text(action->reason));
		rf_table_builder_put(builder, "tier", NULL, rf_text(action->tier));
		rf_table_builder_put(builder, "caller", NULL, rf_caller(action->caller));
		rf_table_builder_put(builder, "new_tier", NULL, rf_text(action->new_tier));
		rf_table_builder_put(builder, "new_limit", NULL, rf_text(action->new_limit));
		rf_table_builder_end_row(builder);
	}
	if (!actions->len)
		rf_say(shown, RF_PLAIN, "Nothing. No limit is too tight, and none is much looser than it needs to be.");
	rf_add_built_table(parent, "actions", NULL, builder);
}

bool rf_describe_report_actions(const rf_analysis *analysis, const rf_history *history, rf_node *parent, GError **error)
{
	g_autoptr(rf_remedies) remedies = rf_remedies_new(analysis, error);
	if (!remedies)
		return false;
	g_autoptr(GArray) actions = g_array_new(false, false, sizeof(struct rf_action));
	const rf_action_list action_list = { analysis, history, remedies, parent, actions };
	if (!analysis->policy_given)
		rf_propose_adopting(&action_list);
	rf_propose_on_limits(&action_list);
	rf_propose_on_callers(&action_list);
	rf_propose_on_log(&action_list);
	g_array_sort(actions, compare_actions);
	describe_actions(actions, parent);
	return true;
}
