/*
 * The report's what-if: limits of the policy, replayed with rates and bursts around today's and the recommended ones.
 */
#pragma once

#include "replay/grid/sweep.h"
#include "tune/monthly/analysis.h"

struct rf_what_if_point {
	struct rf_rule rule;
	struct rf_sweep_counts counts;
	bool is_current, is_recommended;
	bool is_edge; /* it has its rate's least burst at which, and above which, no caller fails */
	bool is_corner; /* it is on the edge, and every lower rate needs a larger burst */
};

struct rf_what_if {
	int tier; /* RF_ALL_TIERS for a limit that is not main, if it sees several tiers */
	bool is_main; /* the limit is the main one of `tier` */
	const rf_limit *limit;
	const struct rf_rule *current, *recommended; /* either may be NULL */
	int64_t requests; /* that the limit applies to */
	struct rf_what_if_point *points; /* by rising rate, and then by rising burst */
	size_t point_count;
};

/*
 * Sweeps the main limit of each tier that is shown or fails, lowest first, and then each other limit with a rate that
 * is too tight. Returns an array of struct rf_what_if.
 */
GArray *rf_what_ifs_new(const rf_analysis *analysis, GError **error);
