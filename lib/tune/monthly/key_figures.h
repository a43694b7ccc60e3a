/* The figures at the top of the report that an outcome does not already hold: the verdict, utilization and routes. */
#pragma once

#include "tune/monthly/analysis.h"

#define RF_UTILIZATION_BINS 20

/* How the requests of a tier are spread over the utilization of its tightest limit. */
struct rf_utilization_bins {
	const struct rf_limit_outcome *limit; /* the one with the highest p95; NULL if no request met any */
	int64_t p95_bp;
	int64_t requests[RF_UTILIZATION_BINS]; /* a bin includes its end; only the first includes its start */
};

struct rf_key_figures {
	int64_t targets_judged, targets_missed; /* one that cannot be measured counts as missed */
	const struct rf_score *first_miss; /* NULL if every target is met */
	bool fails_callers; /* more callers fail than `may_fail` allows */
	struct rf_utilization_bins utilization[RF_MOST_SHOWN_TIERS]; /* by shown tier */
	int64_t *logged_recoveries; /* by tier: the refused calls that later succeeded, in the log */
	GArray *logged_routes; /* struct rf_route_outcome, with only the log's refusals; the most refused first */
};

void rf_measure_key_figures(const rf_analysis *analysis, struct rf_key_figures *key);
void rf_key_figures_clear(struct rf_key_figures *key);
