/* Describes the limits of a checked policy, tier by tier, and the traffic that they stop. */
#include "present/check/internal.h"
#include "present/protection/protection.h"
#include "present/replay/losses_and_delays.h"
#include "present/replay/outcome.h"
#include "result/table_builder.h"

/* Without `counts`, the row is a further limit of the tier in the row above. */
static void put_tier(rf_table_builder *builder, const char *name, const char *limit, const struct rf_counts *counts)
{
	struct rf_value blank = rf_null("");
	rf_table_builder_put(builder, NULL, "Tier", rf_text(counts ? name : ""));
	rf_table_builder_put(builder, NULL, "Limits", rf_text(limit));
	rf_table_builder_put(builder, NULL, "Callers", counts ? rf_count(counts->callers) : blank);
	rf_table_builder_put(builder, NULL, "Requests", counts ? rf_count(counts->requests) : blank);
	rf_table_builder_put(builder, NULL, "Refused", counts ? rf_count(counts->refused_requests) : blank);
	rf_table_builder_put(builder, NULL, "Callers refused", counts ? rf_count(counts->callers_refused) : blank);
	rf_table_builder_put(builder, NULL, "Callers failing", counts ? rf_count(counts->callers_failing) : blank);
	rf_table_builder_end_row(builder);
}

void rf_describe_check_tiers(const rf_check_result *check, rf_node *page)
{
	const rf_outcome *outcome = check->card->outcome;
	const GPtrArray *tiers = outcome->policy->tiers;
	rf_table_builder *builder = rf_table_builder_new();
	for (guint i = 0; i < tiers->len; i++) {
		const rf_tier *tier = tiers->pdata[i];
		bool marks_default = tiers->len > 1 && g_str_equal(tier->name, outcome->policy->default_tier) &&
				     !g_str_equal(tier->name, RF_DEFAULT_TIER);
		const char *name = rf_keep_printf(page, "%s%s", tier->name, marks_default ? " (default)" : "");
		struct rf_counts counts = rf_judged_counts(&outcome->tiers[i]);
		g_autoptr(GPtrArray) limits = rf_policy_limits(outcome->policy, tier, NULL);
		if (!limits->len)
			put_tier(builder, name, "no limit", &counts);
		for (guint each = 0; each < limits->len; each++)
			put_tier(builder, name, rf_keep(page, rf_limit_words(limits->pdata[each]), g_free),
				 each ? NULL : &counts);
	}
	struct rf_counts excused = outcome->total_excused;
	excused.callers_failing = 0;
	if (excused.requests)
		put_tier(builder, "(excused)", "those of their tiers", &excused);
	rf_add_built_table(page, NULL, "The plan", builder);
	rf_show_providers_limits(outcome, page);
	rf_describe_tiers(outcome, rf_add_object(page, NULL, NULL));
}

static void say_excused(const rf_check_result *check, rf_node *section)
{
	const struct rf_counts *excused = &check->card->outcome->total_excused;
	if (!excused->requests)
		return;
	struct rf_words before = { "" };
	if (check->baseline_card)
		before = rf_words_printf(
			", against %s under the baseline",
			rf_count_words(check->baseline_card->outcome->total_excused.refused_requests).text);
	if (check->card->outcome->excuses->days) {
		rf_say(section, RF_PLAIN, "It refuses %s of the %s that the policy excuses%s.",
		       rf_count_words(excused->refused_requests).text, rf_counted(excused->requests, "request").text,
		       before.text);
		return;
	}
	rf_say(section, RF_PLAIN, "It refuses %s of the %s from %s%s.", rf_count_words(excused->refused_requests).text,
	       rf_counted(excused->requests, "request").text, rf_counted(excused->callers, "excused caller").text,
	       before.text);
	int64_t untouched = excused->callers - excused->callers_refused;
	if (untouched)
		rf_say(section, RF_PLAIN, "%s %s within the limits, and %s nothing: this is not a security control.",
		       rf_counted(untouched, "excused caller").text, untouched == 1 ? "stays" : "stay",
		       untouched == 1 ? "loses" : "lose");
}

/* Only a replay that measures the path sees the queues beyond the client's. */
static void say_queues(const rf_outcome *outcome, rf_node *section)
{
	int64_t queued = outcome->times ? 0 : rf_outcome_queued_requests(outcome);
	for (guint tier = 0; outcome->times && tier < outcome->policy->tiers->len; tier++)
		queued += outcome->times[tier].queue.count - outcome->times[tier].queue.histogram.counts[0];
	if (!queued)
		return;
	int64_t longest_us = outcome->times ? rf_outcome_queue_us(outcome, 100)
					    : rf_histogram_percentile(&outcome->clients->queued.histogram, 100);
	rf_say(section, RF_PLAIN, "It keeps %s (%s) waiting in queues, for up to %s.%s",
	       rf_counted(queued, "request").text, rf_share_words(queued, outcome->total.requests).text,
	       rf_duration_words(longest_us).text,
	       rf_targets_bound_queue(&outcome->policy->targets) || rf_targets_bound_latency(&outcome->policy->targets)
		       ? ""
		       : " No target bounds that wait (set queue_p95).");
}

static void put_peak(rf_table_builder *builder, const char *period, const struct rf_total_peak *peak)
{
	bool has_baseline = peak->baseline_admitted != RF_ABSENT;
	rf_table_builder_put(builder, NULL, "Busiest", rf_text(period));
	rf_table_builder_put(builder, "period_s", NULL, rf_duration(peak->period_us));
	rf_table_builder_put(builder, "logged", "In the log", rf_count(peak->logged));
	rf_table_builder_put(builder, "baseline", rf_shown_if(has_baseline, "Baseline admits"),
			     has_baseline ? rf_count(peak->baseline_admitted) : rf_null(NULL));
	rf_table_builder_put(builder, "admitted", "Plan admits", rf_count(peak->admitted));
	rf_table_builder_put(builder, "admitted_at", "At",
			     peak->admitted ? rf_time(peak->admitted_begin_us) : rf_null("-"));
	rf_table_builder_end_row(builder);
}

static void add_peaks(const rf_check_result *check, rf_node *section)
{
	rf_table_builder *builder = rf_table_builder_new();
	put_peak(builder, "second", &check->second_peak);
	put_peak(builder, "minute", &check->minute_peak);
	rf_add_built_table(section, "peaks", "All callers together", builder);
}

void rf_describe_check_stopped(const rf_check_result *check, rf_node *page)
{
	const rf_outcome *outcome = check->card->outcome;
	rf_node *section = rf_add_object(page, NULL, "What it stops");
	if (check->stops_nothing)
		rf_say(section, RF_PLAIN, "Nothing in this log: the plan only guards against traffic that is heavier.");
	say_queues(outcome, section);
	rf_say_protection(check->protection, section);
	rf_describe_protection(check->protection, NULL, section);
	rf_say_delays(outcome, section);
	say_excused(check, section);
	rf_describe_refused_callers(check, &check->excused_callers, section, "excused_refused", "");
	if (outcome->policy->tiers->len > 1)
		rf_show_protection(check->protection, NULL, section);
	add_peaks(check, section);
	rf_describe_routes(outcome, section, "Refusals by route");
}
