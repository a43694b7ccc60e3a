/*
 * What one limit would do to a group of callers at each of its round sizes (points), and the least point at which the
 * group meets the targets. The totals add up, so groups can be merged and split without another pass over the trace.
 */
#pragma once

#include "policy/targets.h"
#include "replay/grid/grid_run.h"
#include "tune/measure/round_sizes.h"

/* The totals of one group at one point. */
struct rf_cell {
	int64_t failing; /* callers */
	int64_t over_utilization; /* requests above the utilization target; not complete where too many callers fail */
};

/* A worst caller of this weight or more fails at the point; a lighter one is only over the utilization target. */
#define RF_FAILING_WEIGHT (INT64_C(1) << 30)

/* A group leaves out excused callers and days. A zeroed struct is an empty group. */
struct rf_group {
	int64_t callers;
	int64_t callers_seen, requests; /* that the limit sees */
	size_t point_count; /* the cells of all later points are zeros */
	struct rf_cell *cells;
	int64_t *worst_callers; /* by point: the caller that fares worst, for rf_worst_caller_unpack() */
	int64_t callers_by_day[RF_DAY_SLOTS]; /* as in a report's `days` */
};

/* An array of `count` empty groups. Freeing it frees their cells. */
GArray *rf_groups_new(size_t count);

static inline struct rf_group *rf_group_at(const GArray *groups, size_t index)
{
	return &g_array_index(groups, struct rf_group, index);
}

/* With a `sign` of -1 it subtracts `from`, but leaves `worst_callers` as if `from` were still included. */
void rf_group_add(struct rf_group *into, const struct rf_group *from, int sign);
struct rf_cell rf_group_cell(const struct rf_group *group, size_t point);

/* Whether a group of so many callers and requests, with these totals, meets the targets. */
bool rf_cell_passes(struct rf_cell cell, int64_t callers, int64_t requests, const struct rf_targets *targets);
bool rf_groups_pass(const GArray *groups, size_t point, const struct rf_targets *targets);
/* The point of least allowance that covers `least` and at which every group passes; else RF_NO_POINT. */
size_t rf_groups_fit(const GArray *groups, const rf_round_sizes *round_sizes, struct rf_size least,
		     const struct rf_targets *targets);
/* The point of least allowance that covers `least` and at which no more than `tolerated` callers fail; else
 * RF_NO_POINT. */
size_t rf_group_need(const struct rf_group *group, const rf_round_sizes *round_sizes, struct rf_size least,
		     int64_t tolerated);
