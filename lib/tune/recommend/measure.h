/*
 * The passes of a recommendation. A gauge tries one limit at every point of a ladder, and adds up the harm by groups
 * of callers. Any number of gauges share a pass.
 */
#pragma once

#include "replay/grid/grid_run.h"
#include "tune/recommend/group.h"

#define RF_MOST_DEFAULT_POINTS 2
#define RF_NO_GROUP (-1)

/*
 * Groups callers by their own results. Those that fail at no gate are group 0; the others go by their need, and then
 * by the set of gates at which they fail.
 */
struct rf_need_groups {
	size_t default_points[RF_MOST_DEFAULT_POINTS], default_point_count;
	const uint32_t *level_of_need; /* by point; one more entry is for callers that no point serves */
};

static inline size_t rf_need_groups_per_level(const struct rf_need_groups *by_need)
{
	return ((size_t)1 << by_need->default_point_count) - 1;
}

/* `failed_set` has a bit for each gate, and at least one is set. */
static inline size_t rf_need_group_index(const struct rf_need_groups *by_need, size_t level, size_t failed_set)
{
	return level * rf_need_groups_per_level(by_need) + failed_set;
}

/* Which callers a measurement measures, and how it puts them into groups. */
enum rf_subject {
	RF_SUBJECT_ALL, /* every caller, as group 0 */
	RF_SUBJECT_BY_NEED, /* every caller, in the group that `by_need` gives it */
	RF_SUBJECT_BY_TIER, /* the callers of some tiers, in the groups that `group_of_tier` gives */
	RF_SUBJECT_ONE_CALLER, /* `caller`, as group 0; under a shared limit, with the rest of its partition */
};

struct rf_measurement {
	const rf_limit *limit;
	const rf_round_sizes *round_sizes;
	struct rf_span span;
	size_t group_count;
	size_t point_count; /* if not 0, no later point does any harm */

	enum rf_subject subject;
	const struct rf_need_groups *by_need;
	const int *group_of_tier; /* RF_NO_GROUP for a tier that is left out */
	uint32_t caller;

	const bool
		*finds_needs; /* optional, by tier: whose struct rf_measured_caller it writes. The limit is personal */
	/* Optional, by group. It gives up on a point once more callers than this fail, so only the fit is exact. */
	const int64_t *tolerated;
	/* For `caller`, it finds the worst moment at this point, and measures nothing else. */
	bool finds_worst_moment, by_utilization;
	size_t moment_point;

	GArray *groups; /* the result, which the gauge owns */
	struct rf_worst_moment moment;
};

/* What a gauge found of one caller. Zeros if the limit saw none of its requests. */
struct rf_measured_caller {
	uint32_t need; /* 1 + the point of least allowance at which it does not fail; past the ladder if none */
	uint32_t group;
};

/* An empty array of struct rf_measurement, which frees their groups when it goes. */
GArray *rf_measurements_new(void);

static inline struct rf_measurement *rf_measurement_at(const GArray *measurements, size_t index)
{
	return &g_array_index(measurements, struct rf_measurement, index);
}

/* `gauged` has an entry of zeros for each caller; it may be NULL if no gauge finds needs. */
bool rf_measurements_run(const rf_grid_setup *setup, GArray *measurements, struct rf_measured_caller *measured,
			 GError **error);
