/* Builds the page of `ratefit check`: the verdict, and then the sections in their order. */
#include "present/check/internal.h"
#include "present/replay/losses_and_delays.h"
#include "present/replay/outcome.h"
#include "present/replay/scorecard.h"

static char *verdict_words(const rf_scorecard *card)
{
	int64_t met = card->graded[RF_GRADE_MET], missed = card->graded[RF_GRADE_MISSED];
	int64_t unmeasured = card->graded[RF_GRADE_UNMEASURED];
	struct rf_words judged = rf_counted(met + missed + unmeasured, "target");
	if (missed && unmeasured)
		return g_strdup_printf("misses %s of %s, and %s more cannot be measured", rf_count_words(missed).text,
				       judged.text, rf_count_words(unmeasured).text);
	if (missed)
		return g_strdup_printf("misses %s of %s", rf_count_words(missed).text, judged.text);
	if (unmeasured)
		return g_strdup_printf("cannot be measured against %s of %s", rf_count_words(unmeasured).text,
				       judged.text);
	if (met < 2)
		return g_strdup(met ? "meets its one target" : "has no caller to judge, as all are excused");
	return g_strdup_printf("meets %s targets",
			       met == 2 ? "both" : rf_words_printf("all %s", rf_count_words(met).text).text);
}

static void add_verdict(const rf_check_result *check, rf_node *page)
{
	const rf_outcome *outcome = check->card->outcome;
	bool passed = check->passed;
	rf_add(page, "passed", NULL, rf_flag(passed));
	rf_node *verdict = rf_add_object(page, NULL, "Verdict");
	g_autofree char *words = verdict_words(check->card);
	rf_say(verdict, passed ? RF_GOOD : RF_BAD, "%s: %s %s. It refuses %s of %s (%s), from %s of %s.",
	       passed ? "Passed" : "Failed", outcome->name, words, rf_count_words(outcome->total.refused_requests).text,
	       rf_counted(outcome->total.requests, "request").text,
	       rf_share_words(outcome->total.refused_requests, MAX(outcome->total.requests, 1)).text,
	       rf_count_words(outcome->total.callers_refused).text, rf_counted(outcome->total.callers, "caller").text);
	rf_say_losses(outcome, verdict);
	rf_describe_demand(&check->request.scenario.demand, verdict);
	rf_describe_misses(check->card, verdict);
	rf_describe_check_dependencies(check, verdict);
}

rf_node *rf_describe_check(const rf_check_result *check)
{
	const rf_outcome *outcome = check->card->outcome;
	rf_node *page = rf_object_new();
	add_verdict(check, page);
	rf_describe_totals(outcome, page);
	rf_describe_targets(check->card, page, "Targets")->table.main = true;
	rf_describe_check_tiers(check, page);
	rf_describe_check_changes(check, page);
	rf_describe_check_baseline(check, page);
	rf_describe_check_worst_hit(check, page);
	rf_describe_check_stopped(check, page);
	rf_describe_reactions(outcome, page);
	rf_describe_check_sensitivity(check, page);
	rf_describe_check_risks(check, page);
	return page;
}
