/* The traffic over time, as plots. */
#include "present/report/parts.h"

#define WEEK_HOURS INT64_C(168)
#define EPOCH_WEEK_HOUR 72 /* 1970 began on a Thursday */

struct traffic_bins {
	const rf_analysis *analysis;
	int64_t *by_step;
	int64_t first_hour, last_hour, last_day;
	int64_t by_week_hour[WEEK_HOURS], times_covered[WEEK_HOURS];
};

/* Hours on the zone's clock, from a Monday. */
static int64_t local_hour(const rf_analysis *analysis, int64_t time_us)
{
	return rf_floor_div(rf_zone_to_local(analysis->input->zone, time_us), RF_HOUR_US) + EPOCH_WEEK_HOUR;
}

static size_t week_hour(int64_t hour)
{
	return (size_t)(hour - rf_floor_div(hour, WEEK_HOURS) * WEEK_HOURS);
}

/* A day with no request is taken to be missing from the log, and so lowers no mean. */
static void cover_day(struct traffic_bins *traffic_bins, int64_t day)
{
	for (int64_t hour = MAX(day * 24, traffic_bins->first_hour);
	     hour < day * 24 + 24 && hour <= traffic_bins->last_hour; hour++)
		traffic_bins->times_covered[week_hour(hour)]++;
	traffic_bins->last_day = day;
}

static void add_second(void *context, struct rf_tally_entry second)
{
	struct traffic_bins *traffic_bins = context;
	if (!rf_is_plotted(&traffic_bins->analysis->axis, second.key * RF_SECOND_US))
		return;
	int64_t hour = local_hour(traffic_bins->analysis, second.key * RF_SECOND_US);
	traffic_bins->by_step[rf_step_of(&traffic_bins->analysis->steps, second.key * RF_SECOND_US)] += second.sum;
	traffic_bins->by_week_hour[week_hour(hour)] += second.sum;
	if (rf_floor_div(hour, 24) > traffic_bins->last_day)
		cover_day(traffic_bins, rf_floor_div(hour, 24));
}

static void plot_requests(const rf_analysis *analysis, const int64_t *by_step, rf_node *plots)
{
	const struct rf_steps *steps = &analysis->steps;
	rf_table_builder *builder = rf_table_builder_new();
	size_t busiest = 0;
	for (size_t step = 0; step < steps->count; step++) {
		rf_put_step(builder, steps, step);
		rf_table_builder_put(builder, "requests", NULL, rf_count(by_step[step]));
		rf_table_builder_end_row(builder);
		busiest = by_step[step] > by_step[busiest] ? step : busiest;
	}
	rf_node *plot = rf_add_time_plot(plots, "requests",
					 rf_words_printf("Requests each %s", rf_step_words(steps->step_us).text).text,
					 "traffic", steps);
	rf_add_built_table(plot, "points", NULL, builder);
	rf_say(plot, RF_PLAIN, "The most was %s, from %s.", rf_count_words(by_step[busiest]).text,
	       rf_minute_words(analysis->input->zone, steps->begin_us + (int64_t)busiest * steps->step_us).text);
}

static void plot_refusals(const rf_analysis *analysis, rf_node *plots)
{
	const struct rf_steps *steps = &analysis->steps;
	rf_table_builder *builder = rf_table_builder_new();
	for (size_t step = 0; step < steps->count; step++) {
		rf_put_step(builder, steps, step);
		rf_table_builder_put(builder, "refused", NULL, rf_count(analysis->refused_by_step[step]));
		rf_table_builder_put(builder, "logged_refused", NULL,
				     analysis->has_verdicts ? rf_count(analysis->logged_by_step[step]) : rf_null(NULL));
		rf_table_builder_end_row(builder);
	}
	int64_t simulated = analysis->outcome->total.refused, logged = analysis->total.logged_refused;
	struct rf_words label = rf_words_printf("Refusals each %s", rf_step_words(steps->step_us).text);
	rf_node *plot =
		rf_add_time_plot(plots, "refusals", rf_shown_if(simulated || logged, label.text), "refusals", steps);

	rf_add_built_table(plot, "points", NULL, builder);
	rf_say(plot, RF_PLAIN, "%s simulated%s.", rf_count_words(simulated).text,
	       analysis->has_verdicts ? rf_words_printf(", and %s in the log", rf_count_words(logged).text).text : "");
}

static void plot_week(const struct traffic_bins *traffic_bins, rf_node *plots)
{
	rf_table_builder *builder = rf_table_builder_new();
	double most = 0;
	for (int64_t hour = 0; hour < WEEK_HOURS; hour++) {
		int64_t times = traffic_bins->times_covered[hour];
		double mean = times ? (double)traffic_bins->by_week_hour[hour] / (double)times : 0;
		rf_table_builder_put(builder, "weekday", NULL, rf_count(hour / 24));
		rf_table_builder_put(builder, "hour", NULL, rf_count(hour % 24));
		rf_table_builder_put(builder, "mean_requests", NULL, times ? rf_real(mean) : rf_null(NULL));
		rf_table_builder_end_row(builder);
		most = MAX(most, mean);
	}
	rf_node *plot = rf_add_plot(
		plots, "week",
		rf_shown_if(traffic_bins->last_hour - traffic_bins->first_hour >= 12, "The week's rhythm"), "week");
	rf_add_built_table(plot, "points", NULL, builder);
	rf_say(plot, RF_PLAIN,
	       "Mean requests by weekday and hour, over the days with traffic. The strongest shade is %s an hour.",
	       rf_count_words((int64_t)(most + 0.5)).text);
}

static void plot_peaks(const rf_analysis *analysis, size_t shown_index, rf_node *plots)
{
	const struct rf_steps *steps = &analysis->peak_steps;
	int index = rf_shown_tier(analysis, shown_index);
	const struct rf_analysis_tier *tier = &analysis->tiers[index];
	const int64_t *peaks = analysis->peaks_by_step + shown_index * steps->count,
		      *refused = analysis->refused_by_peak_step + shown_index * steps->count;
	int64_t allowance = rf_effective_allowance(analysis, index), factor = analysis->outcome->limit_factor;
	bool is_refused_below = false;
	rf_table_builder *builder = rf_table_builder_new();
	for (size_t step = 0; step < steps->count; step++) {
		is_refused_below |= refused[step] && peaks[step] < allowance;
		rf_put_step(builder, steps, step);
		rf_table_builder_put(builder, "peak_minute", NULL, rf_count(peaks[step]));
		rf_table_builder_put(builder, "refused", NULL, rf_count(refused[step]));
		rf_table_builder_end_row(builder);
	}
	rf_node *plot = rf_add_time_plot(plots, NULL, rf_keep_printf(plots, "Peaks on %s", tier->name), "peaks", steps);
	rf_add(plot, "tier", NULL, rf_text(tier->name));
	rf_add(plot, "rate_per_minute", NULL,
	       allowance == RF_ABSENT ? rf_null(NULL)
				      : rf_real(rf_per_minute(tier->limit->rule.rate) * (double)factor));
	rf_add(plot, "allowance", NULL, rf_count_or_null(allowance));
	rf_add_built_table(plot, "points", NULL, builder);
	if (allowance == RF_ABSENT)
		rf_say(plot, RF_PLAIN, "In %s. No limit paces each caller of this tier.", rf_limit_unit(tier->limit));
	else
		rf_say(plot, RF_PLAIN, "In %s, against %s%s.%s", rf_limit_unit(tier->limit),
		       rf_rule_words(plot, &tier->limit->rule),
		       factor > 1 ? rf_words_printf(" on each of %s", rf_counted(factor, "replica").text).text : "",
		       is_refused_below ? " A peak under the allowance can be refused, if it comes all at once." : "");
}

void rf_describe_report_traffic(const rf_analysis *analysis, rf_node *parent)
{
	g_autofree int64_t *by_step = g_new0(int64_t, analysis->steps.count);
	const struct rf_trace_summary *summary = rf_trace_summary(analysis->input->trace);
	int64_t first_hour = local_hour(analysis, analysis->axis.span.begin_us);
	struct traffic_bins traffic_bins = { analysis, by_step, first_hour,
					     MAX(first_hour, local_hour(analysis, analysis->axis.span.end_us - 1)),
					     INT64_MIN };
	rf_tally_each(&summary->per_second, add_second, &traffic_bins);
	rf_node *traffic = rf_add_object(parent, "traffic", "Traffic");
	rf_add(traffic, "unplotted", NULL, rf_count(analysis->axis.strays));
	if (analysis->axis.strays > 0)
		rf_note(traffic, "The plots leave out %s more than a month from the rest, which the totals include.",
			rf_counted(analysis->axis.strays, "request").text);
	rf_node *plots = rf_add_object(traffic, NULL, "");
	plots->style = "plots";
	plot_requests(analysis, by_step, plots);
	plot_refusals(analysis, plots);
	plot_week(&traffic_bins, plots);
	rf_node *peaks = rf_add_plots(traffic, "peaks",
				      rf_words_printf("The busiest minute of any caller, each %s",
						      rf_step_words(analysis->peak_steps.step_us).text)
					      .text);
	for (guint shown_index = 0; shown_index < analysis->shown_tiers->len; shown_index++)
		plot_peaks(analysis, shown_index, peaks);
}
