/* The figures behind the report's plots of traffic: requests over time and over the week, and each tier's limit. */
#pragma once

#include "tune/monthly/analysis.h"

#define RF_WEEK_HOURS INT64_C(168)

/* A tier's main limit, to set against its callers' busiest minutes. It is summed over the replicas that they reach. */
struct rf_plotted_limit {
	int64_t allowance; /* in a minute; RF_ABSENT if no limit paces each caller */
	double rate_per_minute; /* NAN likewise */
	bool refuses_below_allowance; /* some step has refusals, although its peak is under the allowance */
};

struct rf_traffic_figures {
	int64_t *requests_by_step; /* in the analysis's `steps`; free it with g_free() */
	size_t busiest_step;
	/* Mean requests in each local hour of the week, from Monday; NAN for an hour that the log lacks. */
	double week_means[RF_WEEK_HOURS];
	double highest_week_mean;
	bool has_week; /* the log is long enough for those means to be worth a plot */
	struct rf_plotted_limit limits[RF_MOST_SHOWN_TIERS]; /* by shown tier */
};

void rf_measure_traffic(const rf_analysis *analysis, struct rf_traffic_figures *traffic);
