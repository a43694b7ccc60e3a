/*
 * The passes over the trace that a recommendation makes. A measurement tries one limit at each of its round sizes
 * (points), and adds up failures and utilization by groups of callers. Any number of measurements share a pass.
 */
#pragma once

#include "replay/grid/grid_run.h"
#include "tune/measure/group.h"

#define RF_MOST_DEFAULT_POINTS 2
#define RF_NO_GROUP (-1)

/*
 * Groups callers by their own results, so that tiers can be proposed. `default_points` are the candidates for the
 * default tier's limit. Callers that fail at none of them are group 0. The others are grouped by level, which is the
 * rank of their need among all needs, and then by the set of default points at which they fail.
 */
struct rf_need_groups {
	size_t default_points[RF_MOST_DEFAULT_POINTS], default_point_count;
	/* By caller, from a pass by needed rate. Only those whose group there is flagged here are measured again. */
	const struct rf_measured_caller *known;
	const bool *is_measured_again;
	const uint32_t *level_of_need; /* by point; one more entry is for callers that no point serves */
};

static inline size_t rf_need_groups_per_level(const struct rf_need_groups *by_need)
{
	return ((size_t)1 << by_need->default_point_count) - 1;
}

/* `failed_set` has a bit for each default point, and at least one is set. */
static inline size_t rf_need_group_index(const struct rf_need_groups *by_need, size_t level, size_t failed_set)
{
	return level * rf_need_groups_per_level(by_need) + failed_set;
}

/* Which callers a measurement measures, and how it puts them into groups. */
enum rf_subject {
	RF_SUBJECT_BY_NEEDED_RATE, /* every caller, by the rank of its rate; the last group takes the rest */
	RF_SUBJECT_BY_NEED, /* the callers of `by_need`, in the groups that it gives them */
	RF_SUBJECT_BY_TIER, /* the callers of some tiers, in the groups that `group_of_tier` gives */
	RF_SUBJECT_ONE_CALLER, /* `caller`, as group 0; under a shared limit, with the rest of its partition */
};

struct rf_measurement {
	const rf_limit *limit;
	const rf_round_sizes *round_sizes;
	struct rf_span span;
	size_t group_count;
	size_t point_count; /* if not 0, only so many points are kept, as every caller passes the later ones */

	enum rf_subject subject;
	const struct rf_need_groups *by_need;
	const int *group_of_tier; /* RF_NO_GROUP for a tier that is left out */
	uint32_t caller;

	/* Optional, by tier: whether its callers get a struct rf_measured_caller. The limit must be personal. */
	const bool *finds_needs;
	/* Optional, by group. A point is given up once more callers than this fail, so only passing ones are exact. */
	const int64_t *tolerated;
	/* With `finds_worst_moment` it finds only `moment`: where `caller` fares worst at `moment_point`. */
	bool finds_worst_moment, by_utilization;
	size_t moment_point;

	GArray *groups; /* the result: struct rf_group */
	struct rf_worst_moment moment;
};

/* What a measurement found of one caller. Zeros if the limit saw none of its requests. */
struct rf_measured_caller {
	uint32_t need; /* 1 + the point of least allowance at which it does not fail; 1 + the point count if none */
	uint32_t group;
};

/* An empty array of struct rf_measurement. Freeing it frees their groups. */
GArray *rf_measurements_new(void);

static inline struct rf_measurement *rf_measurement_at(const GArray *measurements, size_t index)
{
	return &g_array_index(measurements, struct rf_measurement, index);
}

/* `measured` has an entry of zeros for each caller; it may be NULL if no measurement finds needs. */
bool rf_measurements_run(const rf_grid_setup *setup, GArray *measurements, struct rf_measured_caller *measured,
			 GError **error);
