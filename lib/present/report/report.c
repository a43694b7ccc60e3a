/* Assembles the monthly report from its sections, and words the summary, the method and the log's health. */
#include "present/input/input.h"
#include "present/protection/protection.h"
#include "present/replay/outcome.h"
#include "present/replay/scorecard.h"
#include "present/replay/totals.h"
#include "present/report/parts.h"

static struct rf_words period_words(const rf_analysis *analysis, bool is_month)
{
	static const char *const months[] = { "January", "February", "March",	  "April",   "May",	 "June",
					      "July",	 "August",   "September", "October", "November", "December" };
	const struct rf_trace_summary *summary = rf_trace_summary(analysis->input->trace);
	int64_t first = rf_zone_day(analysis->input->zone, summary->first_us),
		last = rf_zone_day(analysis->input->zone, summary->last_us);
	struct rf_date date = rf_date_of_day(first);
	if (is_month)
		return rf_words_printf("%s %d", months[date.month - 1], date.year);
	return rf_days_words(first, last);
}

static const char *failing_words(const rf_analysis *analysis, rf_node *owner)
{
	const struct rf_counts *total = &analysis->outcome->total;
	const struct rf_targets *targets = &analysis->policy->targets;
	const char *who = total->callers_failing
				  ? rf_keep_printf(owner, "%s of %s", rf_count_words(total->callers_failing).text,
						   rf_counted(total->callers, "caller").text)
			  : analysis->outcome->total_excused.callers_failing ? "no caller but the excused"
									     : "no caller";
	return rf_keep_printf(owner, "in the replay, %s %s more than %s refused in %s%s", who,
			      total->callers_failing > 1 ? "have" : "has", rf_share_spec(targets->rejection).text,
			      rf_window_words(targets).text,
			      total->callers_failing && analysis->card->tolerates_failing ? ", which may_fail allows"
											  : "");
}

/* For a policy that passes. Without clients, the refusals are the losses. */
static const char *allowed_loss_words(const rf_analysis *analysis, rf_node *owner)
{
	const struct rf_counts *total = &analysis->outcome->total;
	if (!analysis->outcome->has_clients || !total->lost)
		return "";
	return rf_keep_printf(owner, " It loses %s (%s), which the targets allow.",
			      rf_counted(total->lost, "request").text,
			      rf_share_words(total->lost, total->requests).text);
}

static const char *verdict_words(const rf_analysis *analysis, const struct rf_key_figures *key, rf_node *owner)
{
	const char *subject = analysis->policy_given ? "policy" : "recommended policy",
		   *failing = failing_words(analysis, owner);
	const struct rf_score *first = key->first_miss;
	struct rf_share bound = analysis->policy->targets.rejection;
	bool bounds_rejection = bound.parts < bound.whole;
	if (!first)
		return rf_keep_printf(owner, "The %s meets every target%s%s.%s", subject, bounds_rejection ? ": " : "",
				      bounds_rejection ? failing : "", allowed_loss_words(analysis, owner));
	const char *other =
		rf_keep_printf(owner, "%s%s is %s", bounds_rejection ? ", but " : "", rf_target_key(first->target),
			       first->grade == RF_GRADE_MISSED ? "missed" : "not measurable");
	return rf_keep_printf(owner, "The %s misses %s of %s: %s%s.", subject, rf_count_words(key->targets_missed).text,
			      rf_counted(key->targets_judged, "target").text, bounds_rejection ? failing : "",
			      key->fails_callers ? "" : other);
}

static void describe_summary(const struct rf_report *report, bool is_month, rf_node *result)
{
	const rf_analysis *analysis = report->analysis;
	const rf_history *history = report->history;
	const struct rf_trace_summary *trace = rf_trace_summary(analysis->input->trace);
	const rf_zone *zone = analysis->input->zone;
	rf_node *summary = rf_add_object(
		result, NULL, rf_words_printf("Rate limits, %s", period_words(analysis, is_month).text).text);
	summary->style = "summary";
	rf_note(summary, "%s of traffic, from %s to %s (%s), under %s.",
		rf_counted(analysis->recommendation->days, "day").text, rf_minute_words(zone, trace->first_us).text,
		rf_minute_words(zone, trace->last_us).text, rf_zone_name(zone),
		analysis->policy_given ? analysis->policy->file : "the recommended limits");
	bool passed = rf_scorecard_passes(analysis->card);
	rf_add(summary, "month", NULL, rf_text(history->reported_month ? history->reported_month->name.text : NULL));
	rf_add(summary, "policy_given", NULL, rf_flag(analysis->policy_given));
	rf_add(summary, "passed", NULL, rf_flag(passed));
	const char *verdict = verdict_words(analysis, &report->figures->key, summary);
	rf_add(summary, "verdict", NULL, rf_text(verdict));
	rf_say(summary, passed ? RF_GOOD : RF_BAD, "%s", verdict)->style = "lead";
	rf_describe_losses(analysis->outcome, summary);

	rf_node *tiles = rf_add_object(summary, NULL, "");
	tiles->style = "tiles";
	rf_add(tiles, "requests", "Requests", rf_count(analysis->total.requests));
	rf_add(tiles, "caller_count", "Callers", rf_count(analysis->total.callers));
	rf_add(tiles, "logged_refused", rf_shown_if(analysis->has_verdicts, "Logged refusals"),
	       analysis->has_verdicts ? rf_count(analysis->total.logged_refused) : rf_null(NULL));
	rf_add_total(tiles, &analysis->outcome->total, RF_TOTAL_REFUSED, "Simulated refusals");
	if (analysis->outcome->has_clients)
		rf_add_total(tiles, &analysis->outcome->total, RF_TOTAL_LOST, "Never served");
	rf_add_total(tiles, &analysis->outcome->total, RF_TOTAL_CALLERS_REFUSED, NULL);
	rf_add_total(tiles, &analysis->outcome->total, RF_TOTAL_CALLERS_FAILING,
		     rf_total_label(RF_TOTAL_CALLERS_FAILING));
	rf_add(tiles, "callers_near_limit", "Callers near a limit", rf_count(analysis->total.near_limit));
	rf_describe_report_change(history, &report->figures->trend, summary);
	rf_describe_report_actions(analysis, report->actions, summary);
	rf_describe_demand(&analysis->recommendation->request.scenario.demand, summary);
	const rf_outcome *with_spread = analysis->policy_given ? analysis->replays->pdata[0] : analysis->outcome;
	rf_describe_spread(with_spread, rf_outcome_depends_on_stamps(with_spread), summary);
}

static void describe_protection(const rf_analysis *analysis, rf_node *result)
{
	const int *order = analysis->recommendation->proposal->tier_order;
	rf_node *section = rf_add_object(result, NULL, "What it stops");
	rf_say_protection(analysis->protection, section);
	rf_describe_protection(analysis->protection, order, section);
	rf_show_protection(analysis->protection, order, section);
	rf_describe_set_aside(analysis->recommendation, section);
}

static void describe_method(const rf_analysis *analysis, const char *command_line, rf_node *result)
{
	const struct rf_targets *targets = &analysis->policy->targets;
	struct rf_share margin = analysis->recommendation->proposal->margin;
	rf_node *method = rf_add_object(result, NULL, "Method"), *steps = rf_add_list(method, NULL, "");
	rf_say(steps, RF_PLAIN,
	       "Every request in the log is replayed through the policy's limiters, in the order of arrival and in "
	       "exact "
	       "integers. Budgets are full when the period begins.");
	rf_say(steps, RF_PLAIN,
	       "A caller fails if, in %s, its refusals are more than %s of its requests. Fewer than %s count as that "
	       "many.",
	       rf_window_words(targets).text, rf_share_spec(targets->rejection).text,
	       rf_counted(targets->min_requests, "request").text);
	rf_say(steps, RF_PLAIN,
	       "The recommendation sets storms, scrapers and one-day outliers aside, takes the round numbers of least "
	       "allowance that meet the targets, and multiplies "
	       "them by %g. "
	       "Allowance is the most that one caller can send in a minute: for a bucket, its burst and a minute's "
	       "rate.",
	       (double)margin.parts / (double)margin.whole);
	rf_say(steps, RF_PLAIN,
	       "A log shows what callers sent under the limits of that time. They may send more once a limit is "
	       "raised.");
	rf_say(steps, RF_PLAIN, "A caller is near a limit once a request of its own has found %s of one in use.",
	       rf_share_words(RF_NEAR_LIMIT_BP, RF_FULL_BP).text);
	rf_note(method, "Written by ratefit %s, with this command:", PACKAGE_VERSION);
	rf_add_code(method, "command", "", command_line)->style = "command";
}

void rf_describe_report_health(const rf_input *input, rf_node *result)
{
	rf_node *health = rf_add_object(result, NULL, "Log health");
	if (!input->warnings->len)
		rf_say(health, RF_GOOD, "The log draws no warning.");
	for (guint i = 0; i < input->warnings->len; i++) {
		const struct rf_warning *warning = rf_warning_at(input->warnings, i);
		g_autofree char *message = rf_warning_message(input, warning);
		rf_say(health, RF_CAUTION, "%s: %s", rf_warning_code(warning), message)->style = "lead";
	}
	rf_describe_input(input, health);
}

rf_node *rf_describe_report(const struct rf_report *report, const struct rf_report_options *options)
{
	const rf_analysis *analysis = report->analysis;
	const rf_figures *figures = report->figures;
	rf_node *result = rf_object_new();
	describe_summary(report, options->is_month, result);
	rf_describe_report_key_figures(analysis, &figures->key, result);
	describe_protection(analysis, result);
	rf_describe_report_trend(report->history, &figures->trend, result);
	rf_describe_report_traffic(analysis, &figures->traffic, result);
	rf_describe_report_what_if(analysis, figures->what_ifs, result);
	rf_describe_report_callers(analysis, figures, options, result);
	rf_describe_report_policy(analysis, options, result);
	describe_method(analysis, options->command_line, result);
	return result;
}

void rf_report_plots_failed(rf_node *result, const GError *cause)
{
	rf_node *summary = result->children->pdata[0];
	rf_say(summary, RF_CAUTION, "This report has no plots: %s.", cause->message);
}

void rf_report_plots_need_file(rf_node *result, const char *example_path)
{
	rf_say(result, RF_PLAIN, "The plots need a file to go with: add -o %s.", example_path);
}
