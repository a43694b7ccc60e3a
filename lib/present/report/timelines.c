/* The followed callers, each around its hardest moment. */
#include "present/replay/scorecard.h"
#include "present/report/parts.h"

#define MOST_STEPS 60
#define LEAST_STEPS 12
#define PERIODS_AROUND 2 /* of the limit, on each side of the moment */

/* The first second with the highest sum in a span. */
struct peak {
	struct rf_span span;
	struct rf_tally_entry top;
};

static void note_peak(void *context, struct rf_tally_entry entry)
{
	struct peak *peak = context;
	int64_t time_us = entry.key * RF_SECOND_US;
	if (time_us >= peak->span.begin_us && time_us < peak->span.end_us && entry.sum > peak->top.sum)
		peak->top = entry;
}

static struct rf_tally_entry find_peak(const struct rf_tally *tally, struct rf_span span)
{
	struct peak peak = { span };
	rf_tally_each(tally, note_peak, &peak);
	return peak.top;
}

/* The part of a span that has requests. */
struct activity {
	struct rf_span searched, found;
};

static void note_activity(void *context, struct rf_tally_entry entry)
{
	struct activity *activity = context;
	int64_t time_us = entry.key * RF_SECOND_US;
	if (time_us >= activity->searched.begin_us && time_us < activity->searched.end_us)
		activity->found = (struct rf_span){ MIN(activity->found.begin_us, time_us),
						    MAX(activity->found.end_us, time_us + RF_SECOND_US) };
}

/* As fine as the activity around the moment allows. */
static struct rf_steps choose_steps(const rf_analysis *analysis, const struct rf_timeline *timeline, int64_t moment_us,
				    int64_t period_us)
{
	int64_t radius_us = PERIODS_AROUND * MAX(period_us, RF_MINUTE_US);
	struct activity activity = { { moment_us - radius_us, moment_us + radius_us },
				     { moment_us, moment_us + RF_SECOND_US } };
	rf_tally_each(&timeline->admitted, note_activity, &activity);
	rf_tally_each(&timeline->refused, note_activity, &activity);
	struct rf_steps steps = rf_steps_over(analysis->input->zone, activity.found, RF_SECOND_US, MOST_STEPS);
	int64_t padding = MAX(1, (LEAST_STEPS - (int64_t)steps.count) / 2);
	return (struct rf_steps){ steps.begin_us - padding * steps.step_us, steps.step_us,
				  steps.count + 2 * (size_t)padding };
}

struct binning {
	struct rf_steps steps;
	bool keeps_highest; /* and not the sum */
	int64_t *bins;
};

static void add_to_bin(void *context, struct rf_tally_entry entry)
{
	const struct binning *binning = context;
	int64_t step = rf_floor_div(entry.key * RF_SECOND_US - binning->steps.begin_us, binning->steps.step_us);
	if (step >= 0 && step < (int64_t)binning->steps.count)
		binning->bins[step] =
			binning->keeps_highest ? MAX(binning->bins[step], entry.sum) : binning->bins[step] + entry.sum;
}

static int64_t *bin(const struct rf_tally *tally, struct rf_steps steps, bool keeps_highest)
{
	struct binning binning = { steps, keeps_highest, g_new0(int64_t, steps.count) };
	rf_tally_each(tally, add_to_bin, &binning);
	return binning.bins;
}

static rf_table_builder *bin_timeline(const struct rf_timeline *timeline, struct rf_steps steps)
{
	g_autofree int64_t *admitted = bin(&timeline->admitted, steps, false);
	g_autofree int64_t *refused = bin(&timeline->refused, steps, false);
	g_autofree int64_t *utilization = bin(&timeline->utilization, steps, true);
	rf_table_builder *builder = rf_table_builder_new();
	for (size_t step = 0; step < steps.count; step++) {
		rf_put_step(builder, &steps, step);
		rf_table_builder_put(builder, "admitted", NULL, rf_count(admitted[step]));
		rf_table_builder_put(builder, "refused", NULL, rf_count(refused[step]));
		rf_table_builder_put(builder, "fill", NULL,
				     utilization[step] ? rf_share_of(RF_FULL_BP + 1 - utilization[step], RF_FULL_BP)
						       : rf_null(NULL));
		rf_table_builder_end_row(builder);
	}
	return builder;
}

static void plot_timeline(const rf_analysis *analysis, uint32_t caller, const struct rf_timeline *timeline,
			  rf_node *plots)
{
	const rf_outcome *outcome = analysis->outcome;
	const struct rf_caller_outcome *counts = rf_outcome_caller(outcome, caller);
	const struct rf_analysis_tier *tier = &analysis->tiers[outcome->tier_of[caller]];
	struct rf_tally_entry peak = { 0 };
	if (counts->worst_refused)
		peak = find_peak(&timeline->refused,
				 rf_window_span(analysis->input->zone, analysis->policy->targets.window_us,
						counts->worst_begin_us));
	if (!peak.sum)
		peak = find_peak(&timeline->utilization, RF_ALL_TIME);
	if (!peak.sum)
		return;
	const rf_limit *limit = counts->refused ? outcome->limits[counts->limit].limit : tier->limit;
	struct rf_steps steps =
		choose_steps(analysis, timeline, peak.key * RF_SECOND_US, limit ? limit->rule.rate.period_us : 0);

	const char *name = rf_trace_caller(analysis->input->trace, caller);
	rf_node *plot = rf_add_time_plot(
		plots, NULL, rf_keep_printf(plots, RF_CALLER_FORMAT " on %s", name, tier->name), "timeline", &steps);
	rf_add(plot, "caller", NULL, rf_caller(name));
	rf_add_built_table(plot, "points", NULL, bin_timeline(timeline, steps));
	const char *refusals = counts->worst_refused
				       ? rf_keep_printf(plot, "%s of its %s were refused %s",
							rf_count_words(counts->worst_refused).text,
							rf_counted(counts->worst_requests, "request").text,
							rf_worst_window_words(outcome, counts).text)
				       : "It has the greatest need on its tier, and none of its requests is refused";
	rf_say(plot, RF_PLAIN, "Requests each %s around %s, and the lowest fill that they met. %s.",
	       rf_step_words(steps.step_us).text, rf_minute_words(analysis->input->zone, peak.key * RF_SECOND_US).text,
	       refusals);
}

void rf_describe_report_timelines(const rf_analysis *analysis, rf_node *parent)
{
	rf_node *plots = rf_add_plots(parent, "timelines", "The hardest-pressed callers, at their worst moment");
	for (size_t i = 0; i < analysis->timeline_count; i++)
		plot_timeline(analysis, analysis->timeline_callers[i], &analysis->timelines[i], plots);
}
