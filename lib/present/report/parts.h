/* The parts of a report. Each adds its nodes to `parent`, and borrows its arguments. */
#pragma once

#include "present/recommend/recommend.h"
#include "present/report/report.h"
#include "result/table_builder.h"

bool rf_describe_report_actions(const rf_analysis *analysis, const rf_history *history, rf_node *parent,
				GError **error);
void rf_describe_report_key_figures(const rf_analysis *analysis, rf_node *parent);
void rf_describe_report_trend(const rf_history *history, rf_node *parent);
/* One sentence on the last month against the one before, if that is known. */
void rf_describe_report_change(const rf_history *history, rf_node *parent);
void rf_describe_report_traffic(const rf_analysis *analysis, rf_node *parent);
void rf_describe_report_callers(const rf_analysis *analysis, const rf_history *history, rf_node *parent);
void rf_describe_report_timelines(const rf_analysis *analysis, rf_node *parent);
bool rf_describe_report_what_if(const rf_analysis *analysis, rf_node *parent, GError **error);
void rf_describe_report_policy(const rf_analysis *analysis, const struct rf_report_options *options, rf_node *parent);

/* A list of plots that stand side by side. It has no key if scripts get its figures elsewhere. */
rf_node *rf_add_plots(rf_node *parent, const char *key, const char *label);
rf_node *rf_add_time_plot(rf_node *plots, const char *key, const char *label, const char *template_name,
			  const struct rf_steps *steps);
/* The first cell of a row of such a plot. */
void rf_put_step(rf_table_builder *builder, const struct rf_steps *steps, size_t step);
/* A sentence in small print. */
#define rf_note(parent, ...) (rf_say(parent, RF_PLAIN, __VA_ARGS__)->style = "note")

/* These strings live as long as `owner`. */
const char *rf_limit_noun(rf_node *owner, const rf_limit *limit); /* "reports limit", "quota" */
/* What a limit, which may be NULL, counts: "requests" or "cost". */
const char *rf_limit_unit(const rf_limit *limit);
/* A tier's allowance over all the replicas that a caller reaches; RF_ABSENT if no limit paces each caller. */
int64_t rf_effective_allowance(const rf_analysis *analysis, int tier);
/* The highest utilization that any request met; RF_ABSENT if there was none. */
int64_t rf_peak_utilization(const struct rf_limit_counts *counts);

static inline double rf_per_minute(struct rf_rate rate)
{
	return (double)rate.count * (double)RF_MINUTE_US / (double)rate.period_us;
}
