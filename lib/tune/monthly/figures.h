/* All that the report shows beyond the analysis, the history and the actions, with a member for each section. */
#pragma once

#include "tune/monthly/callers.h"
#include "tune/monthly/key_figures.h"
#include "tune/monthly/traffic.h"
#include "tune/monthly/trend.h"
#include "tune/monthly/what_if.h"
#include "tune/monthly/worst_moments.h"

typedef struct rf_figures {
	struct rf_key_figures key;
	struct rf_trend trend;
	struct rf_traffic_figures traffic;
	GArray *what_ifs; /* struct rf_what_if */
	struct rf_caller_figures callers;
	GArray *worst_moments; /* struct rf_caller_moment */
} rf_figures;

/* It runs the sweeps of the what-if. The result borrows the analysis and the history. */
rf_figures *rf_figures_new(const rf_analysis *analysis, const rf_history *history, GError **error);
void rf_figures_free(rf_figures *figures);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_figures, rf_figures_free)
