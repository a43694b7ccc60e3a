/* The report's sections and their shared helpers. Each section adds its nodes to `parent`, and borrows its data. */
#pragma once

#include "present/recommend/recommend.h"
#include "present/report/report.h"
#include "result/table_builder.h"

void rf_describe_report_actions(const rf_analysis *analysis, const rf_actions *actions, rf_node *parent);
void rf_describe_report_key_figures(const rf_analysis *analysis, const struct rf_key_figures *key, rf_node *parent);
void rf_describe_report_trend(const rf_history *history, const struct rf_trend *trend, rf_node *parent);
/* Adds one sentence on the last month against the one before, if that is known. */
void rf_describe_report_change(const rf_history *history, const struct rf_trend *trend, rf_node *parent);
void rf_describe_report_traffic(const rf_analysis *analysis, const struct rf_traffic_figures *traffic, rf_node *parent);
void rf_describe_report_callers(const rf_analysis *analysis, const rf_figures *figures,
				const struct rf_report_options *options, rf_node *parent);
void rf_describe_report_episodes(const rf_analysis *analysis, const struct rf_caller_figures *callers, rf_node *parent);
void rf_describe_report_timelines(const rf_analysis *analysis, const GArray *moments, rf_node *parent);
void rf_describe_report_what_if(const rf_analysis *analysis, const GArray *what_ifs, rf_node *parent);
void rf_describe_report_policy(const rf_analysis *analysis, const struct rf_report_options *options, rf_node *parent);

/* Adds a list of plots that stand side by side. `key` is NULL if the JSON has its figures elsewhere. */
rf_node *rf_add_plots(rf_node *parent, const char *key, const char *label);
rf_node *rf_add_time_plot(rf_node *plots, const char *key, const char *label, const char *template_name,
			  const struct rf_steps *steps);
/* Puts a step's time as the first cell in a row of a time plot. */
void rf_put_step(rf_table_builder *builder, const struct rf_steps *steps, size_t step);
/* Adds a sentence in small print. */
#define rf_note(parent, ...) (rf_say(parent, RF_PLAIN, __VA_ARGS__)->style = "note")

/* Names a limit in a few words. The text lives as long as `owner`. */
const char *rf_limit_noun(rf_node *owner, const rf_limit *limit); /* "reports limit", "quota" */
