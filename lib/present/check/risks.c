/* How far a verdict can be trusted: other readings of the log, and what the replay leaves out. */
#include "present/replay/outcome.h"
#include "present/replay/totals.h"
#include "result/table_builder.h"
#include "tune/check/internal.h"
#include "tune/recommend/quota.h"

static const char *const treatments[] = {
	[RF_REFUSALS_KEEP] = "logged refusals counted as demand",
	[RF_REFUSALS_DROP] = "logged refusals dropped",
	[RF_REFUSALS_FOLD] = "logged retries folded into their request",
};

static bool overturns(const struct rf_check_replays *replays, const rf_scorecard *other)
{
	return other && rf_scorecard_passes(other) != rf_scorecard_passes(replays->plan);
}

static const char *would_words(const rf_scorecard *card)
{
	return rf_scorecard_passes(card) ? "pass" : "fail";
}

static void doubt_stamps(const struct rf_check_replays *replays, rf_node *verdict)
{
	const char *advice = replays->plan->outcome->input->finer_time_advice;
	rf_say(verdict, RF_CAUTION,
	       "This verdict depends on the log's whole-second stamps: with each caller's requests spread over their "
	       "second, the plan would %s. A log with milliseconds would settle it%s",
	       would_words(replays->spread), advice ? ":" : ".");
	if (advice)
		rf_add_code(verdict, "finer_time_advice", "", advice);
}

void rf_check_doubts(const struct rf_check_replays *replays, rf_node *result)
{
	rf_node *causes = rf_add_list(result, "depends_on", NULL);
	if (overturns(replays, replays->spread)) {
		rf_add(causes, NULL, NULL, rf_text("stamps"));
		doubt_stamps(replays, result);
	}
	bool refusals_matter = false;
	for (size_t way = 0; way < G_N_ELEMENTS(treatments); way++) {
		if (!overturns(replays, replays->refusals[way]))
			continue;
		refusals_matter = true;
		rf_say(result, RF_CAUTION,
		       "This verdict depends on the refusals already in the log: with %s (--logged-refusals %s), the "
		       "plan would %s.",
		       treatments[way], rf_logged_refusals_names[way], would_words(replays->refusals[way]));
	}
	if (refusals_matter)
		rf_add(causes, NULL, NULL, rf_text("logged-refusals"));
}

static void put_reading(rf_table_builder *builder, const char *name, const char *words, const rf_scorecard *card)
{
	if (!card)
		return;
	const struct rf_counts *total = &card->outcome->total;
	rf_table_builder_put(builder, "name", NULL, rf_text(name));
	rf_table_builder_put(builder, NULL, "Reading", rf_text(words));
	rf_put_total(builder, total, RF_TOTAL_REQUESTS, true);
	rf_put_total(builder, total, RF_TOTAL_REFUSED, false);
	rf_table_builder_put(builder, NULL, "Refused", rf_count(total->refused_requests));
	rf_put_total(builder, total, RF_TOTAL_CALLERS_REFUSED, true);
	rf_put_total(builder, total, RF_TOTAL_CALLERS_FAILING, true);
	rf_table_builder_put(builder, "passed", NULL, rf_flag(rf_scorecard_passes(card)));
	rf_table_builder_put(builder, NULL, "Verdict", rf_text(would_words(card)));
	rf_table_builder_end_row(builder);
}

void rf_check_sensitivity(const struct rf_check_replays *replays, rf_node *result)
{
	rf_table_builder *builder = rf_table_builder_new();
	put_reading(builder, "judged", "as judged above", replays->plan);
	put_reading(builder, "spread", "requests spread over their second", replays->spread);
	bool has_others = replays->spread;
	for (size_t way = 0; way < G_N_ELEMENTS(treatments); way++) {
		put_reading(builder, rf_logged_refusals_names[way], treatments[way], replays->refusals[way]);
		has_others = has_others || replays->refusals[way];
	}
	rf_add_built_table(result, "readings", rf_shown_if(has_others, "Other readings of the log"), builder);
	rf_describe_spread(replays->plan->outcome, rf_add_object(result, NULL, NULL));
}

static void say_unassigned(const struct rf_check_replays *replays, rf_node *risks)
{
	const rf_outcome *plan = replays->plan->outcome;
	int64_t failing = replays->unassigned ? replays->unassigned->outcome->total.callers_failing : 0;
	if (failing > plan->total.callers_failing)
		rf_say(risks, RF_PLAIN, "Assign the tiers first: with everyone on %s, %s would fail, against %s.",
		       plan->policy->default_tier, rf_counted(failing, "caller").text,
		       rf_count_words(plan->total.callers_failing).text);
}

static void say_untested(const rf_outcome *plan, rf_node *risks)
{
	g_autoptr(GString) idle = g_string_new(NULL);
	for (guint i = 0; i < plan->policy->tiers->len; i++)
		if (!plan->tiers[i].all.requests)
			g_string_append_printf(idle, "%s%s", idle->len ? ", " : "",
					       rf_policy_tier_name(plan->policy, (int)i));
	if (idle->len)
		rf_say(risks, RF_PLAIN,
		       "Untested, as no request in the log is on them: the limits of %s. If there should be some, name "
		       "the callers in the policy, or map the log's tier with --field tier=NAME.",
		       idle->str);
}

static void say_long_quotas(const rf_outcome *plan, rf_node *risks)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(plan->policy);
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		int64_t days = rf_quota_days_seen(plan->input, RF_ALL_TIME, &limit->rule);
		if (days)
			rf_say(risks, RF_PLAIN,
			       "The log has at most %s of a period of the quota of %s, so callers may use it up later.",
			       rf_counted(days, "day").text, (char *)rf_keep(risks, rf_limit_words(limit), g_free));
	}
}

static void say_left_out(const rf_outcome *plan, rf_node *risks)
{
	const struct rf_targets *targets = &plan->policy->targets;
	const rf_input *input = plan->input;
	if (input->unreadable)
		rf_say(risks, RF_PLAIN, "%s of %s (%s) could not be read, so the real traffic may be heavier.",
		       rf_count_words(input->unreadable).text, rf_counted(input->lines, "line").text,
		       rf_share_words(input->unreadable, input->lines).text);
	if (plan->total.refused && !plan->has_clients)
		rf_say(risks, RF_PLAIN,
		       "Retries are not included, and refused clients often send more (try --clients 'retry-after "
		       "attempts=3').");
	if (!targets->capacity_rate.count && targets->capacity_concurrency == RF_ABSENT)
		rf_say(risks, RF_PLAIN,
		       "The backend's capacity is unknown, so the plan is not checked against it (set the capacity "
		       "target).");
}

void rf_check_risks(const struct rf_check_replays *replays, rf_node *result)
{
	const rf_outcome *plan = replays->plan->outcome;
	const struct rf_targets *targets = &plan->policy->targets;
	rf_node *section = rf_add_object(result, NULL, "Risks");
	rf_node *risks = rf_add_list(section, "risks", "");
	if (!plan->limit_count)
		rf_say(risks, RF_PLAIN, "The plan has no limit at all, so it passes whatever the traffic.");
	say_unassigned(replays, risks);
	say_untested(plan, risks);
	say_long_quotas(plan, risks);
	say_left_out(plan, risks);
	if (rf_scorecard_passes(replays->plan) && plan->limit_count)
		rf_say(section, RF_PLAIN,
		       "Run the plan in log-only mode (ratefit export --shadow) before enforcing it. Roll back if a "
		       "caller "
		       "that is not excused has more than %s of its requests refused in %s, with %s or more sent.",
		       rf_share_spec(targets->rejection).text, rf_window_words(targets).text,
		       rf_count_words(targets->min_requests).text);
}
