/* Adds up the requests of each second by step and by hour of the week, for the report's plots. */
#include "tune/monthly/traffic.h"

#include <math.h>

#define LEAST_WEEK_PLOT_HOURS 12
#define EPOCH_WEEK_HOUR 72 /* 1970 began on a Thursday */

struct traffic_bins {
	const rf_analysis *analysis;
	int64_t *by_step;
	int64_t first_hour, last_hour, last_day;
	int64_t by_week_hour[RF_WEEK_HOURS], times_covered[RF_WEEK_HOURS];
};

/* Counts hours on the zone's clock, starting from a Monday's midnight. */
static int64_t local_hour(const rf_analysis *analysis, int64_t time_us)
{
	return rf_floor_div(rf_zone_to_local(analysis->input->zone, time_us), RF_HOUR_US) + EPOCH_WEEK_HOUR;
}

static size_t week_hour(int64_t hour)
{
	return (size_t)(hour - rf_floor_div(hour, RF_WEEK_HOURS) * RF_WEEK_HOURS);
}

/* Counts the hours of a day with traffic. A day with none is taken to be missing from the log, and lowers no mean. */
static void cover_day(struct traffic_bins *bins, int64_t day)
{
	for (int64_t hour = MAX(day * 24, bins->first_hour); hour < day * 24 + 24 && hour <= bins->last_hour; hour++)
		bins->times_covered[week_hour(hour)]++;
	bins->last_day = day;
}

static void add_second(void *context, struct rf_tally_entry second)
{
	struct traffic_bins *bins = context;
	if (!rf_is_plotted(&bins->analysis->axis, second.key * RF_SECOND_US))
		return;
	int64_t hour = local_hour(bins->analysis, second.key * RF_SECOND_US);
	bins->by_step[rf_step_of(&bins->analysis->steps, second.key * RF_SECOND_US)] += second.sum;
	bins->by_week_hour[week_hour(hour)] += second.sum;
	if (rf_floor_div(hour, 24) > bins->last_day)
		cover_day(bins, rf_floor_div(hour, 24));
}

static struct rf_plotted_limit measure_limit(const rf_analysis *analysis, size_t shown_index)
{
	int tier = rf_shown_tier(analysis, shown_index);
	int64_t allowance = rf_analysis_allowance(analysis, tier), factor = analysis->outcome->limit_factor;
	if (allowance == RF_ABSENT)
		return (struct rf_plotted_limit){ RF_ABSENT, NAN };
	struct rf_plotted_limit limit = { .allowance = rf_multiply_saturating(allowance, factor),
					  .rate_per_minute =
						  rf_per_minute(&analysis->tiers[tier].limit->rule) * (double)factor };
	size_t first = shown_index * analysis->peak_steps.count;
	for (size_t i = first; i < first + analysis->peak_steps.count; i++)
		limit.refuses_below_allowance |=
			analysis->refused_by_peak_step[i] && analysis->peaks_by_step[i] < limit.allowance;
	return limit;
}

void rf_measure_traffic(const rf_analysis *analysis, struct rf_traffic_figures *traffic)
{
	int64_t first_hour = local_hour(analysis, analysis->axis.span.begin_us);
	struct traffic_bins bins = { .analysis = analysis,
				     .by_step = g_new0(int64_t, analysis->steps.count),
				     .first_hour = first_hour,
				     .last_hour = MAX(first_hour, local_hour(analysis, analysis->axis.span.end_us - 1)),
				     .last_day = INT64_MIN };
	rf_tally_each(&rf_trace_summary(analysis->input->trace)->per_second, add_second, &bins);
	*traffic = (struct rf_traffic_figures){ .requests_by_step = bins.by_step,
						.has_week = bins.last_hour - first_hour >= LEAST_WEEK_PLOT_HOURS };
	for (size_t step = 0; step < analysis->steps.count; step++)
		if (bins.by_step[step] > bins.by_step[traffic->busiest_step])
			traffic->busiest_step = step;
	for (int64_t hour = 0; hour < RF_WEEK_HOURS; hour++) {
		int64_t times = bins.times_covered[hour];
		traffic->week_means[hour] = times ? (double)bins.by_week_hour[hour] / (double)times : NAN;
		if (times)
			traffic->highest_week_mean = MAX(traffic->highest_week_mean, traffic->week_means[hour]);
	}
	for (guint shown_index = 0; shown_index < analysis->shown_tiers->len; shown_index++)
		traffic->limits[shown_index] = measure_limit(analysis, shown_index);
}
