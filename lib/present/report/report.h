/* The tuning report: a study and its history, as a result tree. */
#pragma once

#include "result/tree.h"
#include "secret/secret.h"
#include "tune/monthly/history.h"

struct rf_report_options {
	bool is_month; /* the study was asked for by calendar month */
	bool is_json; /* which alone holds the whole policy, however many callers it names */
	const rf_secrets *secrets; /* if set, people will see these shortened */
	const char *command_line;
};

/* It runs the sweeps of the what-if part. The result borrows the study and the history. */
rf_node *rf_describe_report(const rf_analysis *analysis, const rf_history *history,
			    const struct rf_report_options *options, GError **error);
/* Adds the part on the log's health, for a page. Other forms get it from the program, like any result. */
void rf_describe_report_health(const rf_input *input, rf_node *result);
