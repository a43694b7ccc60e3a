/* What to do about the period, the weightiest first. */
#include "present/report/actions.h"

#include "replay/grid/grid_run.h"

#define FIRST_SCREEN_ACTIONS 6

static const struct {
	const char *name;
	enum rf_tone tone;
} kinds[] = {
	[RF_DO_UNREADABLE] = { "health", RF_CAUTION },
	[RF_DO_ADOPT] = { "adopt", RF_GOOD },
	[RF_DO_SUSPECT] = { "suspect", RF_CAUTION },
	[RF_DO_OUTGROWN] = { "outgrown", RF_BAD },
	[RF_DO_RAISE] = { "raise", RF_BAD },
	[RF_DO_PINNED] = { "pinned", RF_BAD },
	[RF_DO_OR_RAISE] = { "raise", RF_CAUTION },
	[RF_DO_OR_PINNED] = { "pinned", RF_CAUTION },
	[RF_DO_MISSED] = { "missed-target", RF_BAD },
	[RF_DO_LOGGED_HARM] = { "logged-harm", RF_CAUTION },
	[RF_DO_LOG_ONLY] = { "log-only", RF_CAUTION },
	[RF_DO_MISMATCH] = { "mismatch", RF_CAUTION },
	[RF_DO_RETRY_STORM] = { "retry-storm", RF_CAUTION },
	[RF_DO_HEALTH] = { "health", RF_CAUTION },
	[RF_DO_MARGIN] = { "margin", RF_CAUTION },
	[RF_DO_HEADROOM] = { "headroom", RF_GOOD },
	[RF_DO_NEVER_BOUND] = { "never-bound", RF_PLAIN },
};

const char *rf_spec_with(const rf_agenda *agenda, const rf_limit *limit, const struct rf_rule *rule)
{
	g_autoptr(rf_limit) changed = rf_limit_copy(limit);
	rf_limit_resize(changed, rule);
	return rf_keep(agenda->owner, rf_limit_spec(changed), g_free);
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
	rf_sheet *sheet = rf_sheet_new();
	for (guint i = 0; i < actions->len; i++) {
		const struct rf_action *action = &g_array_index(actions, struct rf_action, i);
		if (i == FIRST_SCREEN_ACTIONS && actions->len > i + 1) {
			list = rf_add_list(shown, NULL, rf_words_printf("%u more", actions->len - i).text);
			list->style = "folded";
		}
		rf_say(list, kinds[action->kind].tone, "%s: %s", action->title, action->reason)->style = "lead";
		rf_sheet_put(sheet, "kind", NULL, rf_text(kinds[action->kind].name));
		rf_sheet_put(sheet, "title", NULL, rf_text(action->title));
		rf_sheet_put(sheet, "reason", NULL, rf_text(action->reason));
		rf_sheet_put(sheet, "tier", NULL, rf_text(action->tier));
		rf_sheet_put(sheet, "caller", NULL, rf_caller(action->caller));
		rf_sheet_put(sheet, "new_tier", NULL, rf_text(action->new_tier));
		rf_sheet_put(sheet, "new_limit", NULL, rf_text(action->new_limit));
		rf_sheet_end_row(sheet);
	}
	if (!actions->len)
		rf_say(shown, RF_PLAIN, "Nothing. No limit is too tight, and none is much looser than it needs to be.");
	rf_add_sheet(parent, "actions", NULL, sheet);
}

bool rf_report_actions(const rf_study *study, const rf_history *history, rf_node *parent, GError **error)
{
	g_autoptr(rf_remedies) remedies = rf_remedies_new(study, error);
	if (!remedies)
		return false;
	g_autoptr(GArray) actions = g_array_new(false, false, sizeof(struct rf_action));
	const rf_agenda agenda = { study, history, remedies, parent, actions };
	if (!study->given)
		rf_propose_adopting(&agenda);
	rf_propose_on_limits(&agenda);
	rf_propose_on_callers(&agenda);
	rf_propose_on_log(&agenda);
	g_array_sort(actions, compare_actions);
	describe_actions(actions, parent);
	return true;
}
