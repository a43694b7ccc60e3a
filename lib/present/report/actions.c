/* The report's list "What to do": a sentence for people and a row for scripts, for each action. */
#include "present/report/action_words.h"

#define FIRST_SCREEN_ACTIONS 6

static const struct {
	const char *name;
	enum rf_tone tone;
} kinds[] = {
	[RF_ACTION_UNREADABLE] = { "health", RF_CAUTION },
	[RF_ACTION_ADOPT] = { "adopt", RF_GOOD },
	[RF_ACTION_INCIDENT] = { "incident", RF_CAUTION },
	[RF_ACTION_SET_ASIDE] = { "suspect", RF_CAUTION },
	[RF_ACTION_SUSPECT] = { "suspect", RF_CAUTION },
	[RF_ACTION_OUTGROWN] = { "outgrown", RF_BAD },
	[RF_ACTION_MORE_OUTGROWN] = { "outgrown", RF_BAD },
	[RF_ACTION_RAISE] = { "raise", RF_BAD },
	[RF_ACTION_PINNED] = { "pinned", RF_BAD },
	[RF_ACTION_MISSED] = { "missed-target", RF_BAD },
	[RF_ACTION_LOGGED_FAILURES] = { "logged-harm", RF_CAUTION },
	[RF_ACTION_LOG_ONLY] = { "log-only", RF_CAUTION },
	[RF_ACTION_MISMATCH] = { "mismatch", RF_CAUTION },
	[RF_ACTION_RETRY_STORM] = { "retry-storm", RF_CAUTION },
	[RF_ACTION_HEALTH] = { "health", RF_CAUTION },
	[RF_ACTION_HEADROOM] = { "headroom", RF_GOOD },
	[RF_ACTION_NEVER_BOUND] = { "never-bound", RF_PLAIN },
};

static struct rf_action_words word_action(rf_node *owner, const rf_analysis *analysis, const struct rf_action *action)
{
	switch (action->kind) {
	case RF_ACTION_UNREADABLE:
	case RF_ACTION_HEALTH:
		return rf_health_words(owner, analysis, action);
	case RF_ACTION_ADOPT:
		return rf_adopt_words(owner, analysis, action);
	case RF_ACTION_INCIDENT:
	case RF_ACTION_SET_ASIDE:
		return rf_set_aside_words(owner, analysis, action);
	case RF_ACTION_SUSPECT:
		return rf_suspect_words(owner, analysis, action);
	case RF_ACTION_OUTGROWN:
		return rf_outgrown_words(owner, analysis, action);
	case RF_ACTION_MORE_OUTGROWN:
		return rf_more_outgrown_words(owner, action);
	case RF_ACTION_RAISE:
		return rf_raise_words(owner, analysis, action);
	case RF_ACTION_PINNED:
		return rf_pinned_words(owner, analysis, action);
	case RF_ACTION_MISSED:
		return rf_missed_words(owner, analysis, action);
	case RF_ACTION_LOGGED_FAILURES:
		return rf_logged_failures_words(owner, analysis, action);
	case RF_ACTION_LOG_ONLY:
		return rf_log_only_words(owner, analysis, action);
	case RF_ACTION_MISMATCH:
		return rf_mismatch_words(owner, analysis);
	case RF_ACTION_RETRY_STORM:
		return rf_retry_storm_words(owner, action);
	case RF_ACTION_HEADROOM:
		return rf_headroom_words(owner, action);
	case RF_ACTION_NEVER_BOUND:
		return rf_never_bound_words(owner, action);
	}
	g_assert_not_reached();
}

/* The limit that an action proposes, as a SPEC; NULL if it proposes none. */
static const char *new_limit_spec(rf_node *owner, const struct rf_action *action)
{
	if (!action->new_rule)
		return NULL;
	g_autoptr(rf_limit) changed = rf_limit_copy(action->limit);
	rf_limit_resize(changed, action->new_rule);
	return rf_keep(owner, rf_limit_spec(changed), g_free);
}

void rf_describe_report_actions(const rf_analysis *analysis, const rf_actions *actions, rf_node *parent)
{
	rf_node *shown = rf_add_object(parent, NULL, "What to do"), *list = rf_add_list(shown, NULL, "");
	rf_table_builder *builder = rf_table_builder_new();
	for (guint i = 0; i < actions->list->len; i++) {
		const struct rf_action *action = rf_action_at(actions, i);
		struct rf_action_words words = word_action(parent, analysis, action);
		if (i == FIRST_SCREEN_ACTIONS && actions->list->len > i + 1) {
			list = rf_add_list(shown, NULL, rf_words_printf("%u more", actions->list->len - i).text);
			list->style = "folded";
		}
		rf_say(list, kinds[action->kind].tone, "%s: %s", words.title, words.reason)->style = "lead";
		rf_table_builder_put(builder, "kind", NULL, rf_text(kinds[action->kind].name));
		rf_table_builder_put(builder, "title", NULL, rf_text(words.title));
		rf_table_builder_put(builder, "reason", NULL, rf_text(words.reason));
		rf_table_builder_put(builder, "tier", NULL, rf_text(action->tier));
		rf_table_builder_put(builder, "caller", NULL, rf_caller(action->caller));
		rf_table_builder_put(builder, "new_tier", NULL, rf_text(action->new_tier));
		rf_table_builder_put(builder, "new_limit", NULL, rf_text(new_limit_spec(parent, action)));
		rf_table_builder_end_row(builder);
	}
	bool has_more = analysis->outcome->provider_count > 0 || analysis->policy->written.teams;
	if (!actions->list->len)
		rf_say(shown, RF_PLAIN,
		       "Nothing%s. No limit is too tight, and none is much looser than it needs to be.",
		       has_more ? " about your limits for callers" : "");
	if (has_more)
		rf_say(shown, RF_PLAIN,
		       "This advice is about your limits for callers. For providers, clients and teams' shares, run "
		       "ratefit recommend.");
	rf_add_built_table(parent, "actions", NULL, builder);
}
