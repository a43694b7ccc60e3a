/* What the plan is, tier by tier, and what it stops. */
#include "present/replay/losses_and_delays.h"
#include "present/replay/outcome.h"
#include "result/table_builder.h"
#include "tune/check/internal.h"

/* Without `counts` it is a further limit of the tier above. */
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

void rf_check_tiers(const rf_outcome *plan, rf_node *result)
{
	const GPtrArray *tiers = plan->policy->tiers;
	rf_table_builder *builder = rf_table_builder_new();
	for (guint i = 0; i < tiers->len; i++) {
		const rf_tier *tier = tiers->pdata[i];
		bool takes_newcomers = tiers->len > 1 && g_str_equal(tier->name, plan->policy->default_tier) &&
				       !g_str_equal(tier->name, RF_DEFAULT_TIER);
		const char *name = rf_keep_printf(result, "%s%s", tier->name, takes_newcomers ? " (default)" : "");
		struct rf_counts counts = rf_judged_counts(&plan->tiers[i]);
		g_autoptr(GPtrArray) limits = rf_policy_limits(plan->policy, tier, NULL);
		if (!limits->len)
			put_tier(builder, name, "no limit", &counts);
		for (guint each = 0; each < limits->len; each++)
			put_tier(builder, name, rf_keep(result, rf_limit_words(limits->pdata[each]), g_free),
				 each ? NULL : &counts);
	}
	struct rf_counts excused = plan->total_excused;
	excused.callers_failing = 0;
	if (excused.callers)
		put_tier(builder, "(excused)", "those of their tiers", &excused);
	rf_add_built_table(result, NULL, "The plan", builder);
	rf_describe_tiers(plan, rf_add_object(result, NULL, NULL));
}

static bool is_excused(const struct rf_check_callers *callers, uint32_t caller)
{
	return callers->outcome->excused[caller];
}

static void say_excused(const struct rf_check_replays *replays, rf_node *section)
{
	const struct rf_counts *excused = &replays->plan->outcome->total_excused;
	if (!excused->callers)
		return;
	struct rf_words before = { "" };
	if (replays->baseline)
		before = rf_words_printf(
			", against %s under the baseline",
			rf_count_words(replays->baseline->outcome->total_excused.refused_requests).text);
	rf_say(section, RF_PLAIN, "It refuses %s of the %s from %s%s.", rf_count_words(excused->refused_requests).text,
	       rf_counted(excused->requests, "request").text, rf_counted(excused->callers, "excused caller").text,
	       before.text);
	int64_t untouched = excused->callers - excused->callers_refused;
	if (untouched)
		rf_say(section, RF_PLAIN, "%s %s within the limits, and %s nothing: this is not a security control.",
		       rf_counted(untouched, "excused caller").text, untouched == 1 ? "stays" : "stay",
		       untouched == 1 ? "loses" : "lose");
}

static void put_peak(rf_table_builder *builder, const struct rf_check_replays *replays, const char *period,
		     int64_t period_us)
{
	const rf_outcome *plan = replays->plan->outcome,
			 *baseline = replays->baseline ? replays->baseline->outcome : NULL;
	const rf_outcome unlimited = { .admitted_per_second = rf_trace_summary(plan->input->trace)->per_second };
	struct rf_tally_entry admitted = rf_outcome_admitted_peak(plan, period_us);
	rf_table_builder_put(builder, NULL, "Busiest", rf_text(period));
	rf_table_builder_put(builder, "period_s", NULL, rf_duration(period_us));
	rf_table_builder_put(builder, "logged", "In the log",
			     rf_count(rf_outcome_admitted_peak(&unlimited, period_us).sum));
	rf_table_builder_put(builder, "baseline", rf_shown_if(baseline, "Baseline admits"),
			     baseline ? rf_count(rf_outcome_admitted_peak(baseline, period_us).sum) : rf_null(NULL));
	rf_table_builder_put(builder, "admitted", "Plan admits", rf_count(admitted.sum));
	rf_table_builder_put(builder, "admitted_at", "At", admitted.sum ? rf_time(admitted.key) : rf_null("-"));
	rf_table_builder_end_row(builder);
}

static void add_peaks(const struct rf_check_replays *replays, rf_node *section)
{
	rf_table_builder *builder = rf_table_builder_new();
	put_peak(builder, replays, "second", RF_SECOND_US);
	put_peak(builder, replays, "minute", RF_MINUTE_US);
	rf_add_built_table(section, "peaks", "All callers together", builder);
}

void rf_check_stopped(const struct rf_check_replays *replays, rf_node *result)
{
	const rf_outcome *plan = replays->plan->outcome;
	rf_node *section = rf_add_object(result, NULL, "What it stops");
	if (!plan->total.refused && !plan->total.delayed)
		rf_say(section, RF_PLAIN, "Nothing in this log: the plan only guards against traffic that is heavier.");
	rf_say_delays(plan, section);
	say_excused(replays, section);
	rf_check_caller_table((struct rf_check_callers){ plan, .includes = is_excused }, section, "excused_refused",
			      "");
	add_peaks(replays, section);
	rf_describe_routes(plan, section, "Refusals by route");
}
