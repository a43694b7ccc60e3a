/* The figures of the report's section on callers: how their peaks are spread, and which of them to list. */
#pragma once

#include "tune/monthly/history.h"

/* The callers whose busiest minute is in a range. */
struct rf_peak_bin {
	int64_t least, most, callers;
};

/* Callers with one label that are alike in size. The first two figures are rounded on a logarithmic scale. */
struct rf_caller_cluster {
	int64_t requests, peak_second;
	enum rf_label label;
	int64_t callers;
};

struct rf_caller_figures {
	GArray *peak_bins; /* struct rf_peak_bin, rising; none is empty */
	GArray *clusters; /* struct rf_caller_cluster */
	GArray *listed; /* uint32_t: the callers that the policy refuses, worst first, and then the busiest */
	const rf_month *month_before; /* a caller that it lacks is new; NULL if new callers cannot be told */
};

/* The result borrows the history. */
void rf_measure_callers(const rf_analysis *analysis, const rf_history *history, struct rf_caller_figures *callers);
void rf_caller_figures_clear(struct rf_caller_figures *callers);

/* If several hold, a caller has the last of them. */
enum rf_caller_status {
	RF_STATUS_WITHIN_LIMITS,
	RF_STATUS_NEAR_LIMIT,
	RF_STATUS_FAILS,
	RF_STATUS_EXCUSED,
};

enum rf_caller_status rf_caller_status_of(const rf_analysis *analysis, uint32_t caller);
