/* Describes the backtest: how a policy that was fitted to the earlier days did on the later ones. */
#include "present/policy/policy.h"
#include "present/recommend/internal.h"
#include "present/replay/scorecard.h"
#include "present/replay/totals.h"

#define MOST_FAILURES_SHOWN 5

static void add_part(rf_node *parent, const char *key, const struct rf_counts *part)
{
	rf_node *node = key ? rf_add_object(parent, key, NULL) : parent;
	rf_add(node, "callers", NULL, rf_count(part->callers));
	static const enum rf_total totals[] = { RF_TOTAL_REQUESTS, RF_TOTAL_REFUSED, RF_TOTAL_REFUSED_REQUESTS,
						RF_TOTAL_CALLERS_REFUSED, RF_TOTAL_CALLERS_FAILING };
	for (size_t i = 0; i < G_N_ELEMENTS(totals); i++)
		rf_add_total(node, part, totals[i], NULL);
}

static void add_backtest_figures(const rf_recommendation *recommendation, rf_node *node)
{
	const rf_backtest *backtest = recommendation->backtest;
	rf_add(node, "passed", NULL, rf_flag(backtest->passed));
	rf_add(node, "fit_days", NULL, rf_count(backtest->fit_days));
	rf_add(node, "test_days", NULL, rf_count(backtest->test_days));
	rf_add(node, "test_since", NULL, rf_time(backtest->proposal->span.end_us));
	add_part(node, NULL, &backtest->all);
	add_part(node, "known", &backtest->known);
	add_part(node, "new", &backtest->newcomers);
	rf_add(node, "mean_allowance", NULL, rf_real(backtest->mean_allowance));
	rf_node *failing = rf_add_list(node, "failing", NULL);
	for (guint index = 0; index < backtest->failures->len; index++) {
		const struct rf_backtest_failure *failure =
			&g_array_index(backtest->failures, struct rf_backtest_failure, index);
		rf_node *entry = rf_add_object(failing, NULL, NULL);
		rf_add(entry, "caller", NULL,
		       rf_caller(rf_trace_caller(recommendation->input->trace, failure->caller)));
		rf_add(entry, "known", NULL, rf_flag(failure->known));
		rf_add(entry, "requests", NULL, rf_count(failure->outcome.requests));
		rf_add(entry, "refused", NULL, rf_count(failure->outcome.refused));
		rf_add(entry, "refused_requests", NULL, rf_count(failure->outcome.refused_requests));
	}
	rf_describe_policy(backtest->proposal->policy, node, "policy");
}

static const char *limits_words(const rf_proposal *proposal, rf_node *owner)
{
	GString *words = g_string_new(NULL);
	for (guint place = 0; place < proposal->policy->tiers->len && place < RF_RECOMMEND_PREVIEW_ROWS; place++) {
		int tier = proposal->tier_order[place];
		if (!proposal->main_fit[tier])
			continue;
		g_string_append(words, words->len ? "; " : " (");
		if (proposal->policy->tiers->len > 1)
			g_string_append_printf(words, "%s: ", rf_policy_tier_name(proposal->policy, tier));
		g_string_append(words, rf_rule_words(owner, &proposal->main_fit[tier]->limit->rule));
	}
	return rf_keep(owner, g_string_free(g_string_append(words, words->len ? ")" : ""), false), g_free);
}

static void say_failures(const rf_recommendation *recommendation, rf_node *node)
{
	const rf_backtest *backtest = recommendation->backtest;
	rf_node *list = rf_add_list(node, NULL, "");
	for (guint index = 0; index < MIN(backtest->failures->len, MOST_FAILURES_SHOWN); index++) {
		const struct rf_backtest_failure *failure =
			&g_array_index(backtest->failures, struct rf_backtest_failure, index);
		const struct rf_caller_outcome *counts = &failure->outcome;
		rf_say(list, RF_PLAIN, RF_CALLER_FORMAT " (%s %s) would be refused %s of %s %s.",
		       rf_trace_caller(recommendation->input->trace, failure->caller),
		       failure->known ? "known," : "new,",
		       rf_label_words(rf_profile_label(recommendation->profiles, failure->caller)),
		       rf_count_words(counts->worst_refused).text, rf_counted(counts->worst_requests, "request").text,
		       rf_worst_window_words(recommendation->proposal->outcome, counts).text);
	}
	if (backtest->failures->len > MOST_FAILURES_SHOWN)
		rf_say(list, RF_PLAIN, "… and %s more (--json lists all).",
		       rf_count_words(backtest->failures->len - MOST_FAILURES_SHOWN).text);
	rf_node *misses = rf_add_list(node, "other_misses", "");
	for (guint index = 0; index < backtest->other_misses->len; index++) {
		const struct rf_score *score = &g_array_index(backtest->other_misses, struct rf_score, index);
		rf_say(misses, RF_CAUTION, "%s: %s", score->tier ? score->tier : "all tiers",
		       rf_score_words(misses, score, backtest->proposal->policy, recommendation->input));
	}
}

void rf_describe_recommended_backtest(const rf_recommendation *recommendation, bool for_scripts, rf_node *result)
{
	const rf_backtest *backtest = recommendation->backtest;
	if (!backtest) {
		rf_add(result, "backtest", NULL, rf_null(NULL));
		if (recommendation->request.backtest)
			rf_say(result, RF_CAUTION, "There is no backtest, as it takes traffic on at least two days.");
		return;
	}
	rf_node *node = rf_add_object(result, "backtest", "Blind backtest");
	if (for_scripts)
		add_backtest_figures(recommendation, node);
	rf_say(node, RF_PLAIN, "The same procedure was run on %s alone%s, and its policy replayed on %s.",
	       rf_days_words(backtest->first_day, backtest->last_fit_day).text, limits_words(backtest->proposal, node),
	       rf_days_words(backtest->first_test_day, backtest->last_day).text);
	struct rf_counts all = backtest->all;
	const struct rf_counts *newcomers = &backtest->newcomers;
	const char *of_new = newcomers->callers ? rf_keep_printf(node, "and %s of %s failed",
								 rf_count_words(newcomers->callers_failing).text,
								 rf_counted(newcomers->callers, "new caller").text)
						: "failed, and none was new";
	rf_say(node, backtest->passed ? RF_GOOD : RF_CAUTION,
	       "On those days %s of %s %s; %s of %s would be refused (%s).",
	       rf_count_words(backtest->known.callers_failing).text,
	       rf_counted(backtest->known.callers, "known caller").text, of_new,
	       rf_count_words(all.refused_requests).text, rf_counted(all.requests, "request").text,
	       rf_share_words(all.refused_requests, all.requests).text);
	say_failures(recommendation, node);
}
