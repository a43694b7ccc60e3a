/* Finds the worst second in a caller's timeline, and adds up the seconds around it in steps that can be plotted. */
#include "tune/monthly/worst_moments.h"

#define MOST_STEPS 60
#define LEAST_STEPS 12
#define PERIODS_AROUND 2 /* of the limit, on each side of the moment */

/* The search for the first second with the highest sum in a span. */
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

/* The search for the part of a span that has requests. */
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

/* Chooses the shortest steps that cover the activity around the moment, with some empty ones on each side. */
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
	bool keeps_highest; /* a bin holds its highest second, and not the sum of its seconds */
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

static int64_t *bin_fill(const struct rf_timeline *timeline, struct rf_steps steps)
{
	int64_t *bins = bin(&timeline->utilization, steps, true);
	for (size_t step = 0; step < steps.count; step++)
		bins[step] = bins[step] ? RF_FULL_BP + 1 - bins[step] : RF_ABSENT;
	return bins;
}

static void add_worst_moment(const rf_analysis *analysis, uint32_t caller, const struct rf_timeline *timeline,
			     GArray *moments)
{
	const rf_outcome *outcome = analysis->outcome;
	const struct rf_caller_outcome *counts = rf_outcome_caller(outcome, caller);
	const struct rf_analysis_tier *tier = &analysis->tiers[rf_outcome_caller_tier(outcome, caller)];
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
	struct rf_caller_moment moment = { .caller = caller,
					   .time_us = peak.key * RF_SECOND_US,
					   .steps = steps,
					   .admitted = bin(&timeline->admitted, steps, false),
					   .refused = bin(&timeline->refused, steps, false),
					   .fill_bp = bin_fill(timeline, steps) };
	g_array_append_val(moments, moment);
}

static void clear_moment(void *data)
{
	struct rf_caller_moment *moment = data;
	g_free(moment->admitted);
	g_free(moment->refused);
	g_free(moment->fill_bp);
}

GArray *rf_worst_moments_new(const rf_analysis *analysis)
{
	GArray *moments = g_array_new(false, false, sizeof(struct rf_caller_moment));
	g_array_set_clear_func(moments, clear_moment);
	for (size_t i = 0; i < analysis->timeline_count; i++)
		add_worst_moment(analysis, analysis->timeline_callers[i], &analysis->timelines[i], moments);
	return moments;
}
