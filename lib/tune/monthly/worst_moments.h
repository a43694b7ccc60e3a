/* A close look at each of the hardest-pressed callers: its attempts in the minutes around its worst moment. */
#pragma once

#include "tune/monthly/analysis.h"

struct rf_caller_moment {
	uint32_t caller;
	/* The second with most refusals in its worst window or, with no refusals, that of its highest utilization. */
	int64_t time_us;
	struct rf_steps steps;
	int64_t *admitted, *refused; /* by step */
	int64_t *fill_bp; /* by step: the least budget that an attempt found left; RF_ABSENT if none met a limit */
};

/* Returns an array of struct rf_caller_moment, from the analysis's timelines. */
GArray *rf_worst_moments_new(const rf_analysis *analysis);
