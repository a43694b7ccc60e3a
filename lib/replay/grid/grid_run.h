/*
 * A trial: what each point of a grid would do to the callers of one partition, were it the only limit.
 * It is exact, but it replays no point that provably neither refuses nor crowds a request.
 *
 *	rf_grid_run_partition(visit->scratch, cursor, &(struct rf_grid_request){ .setting = &setting, .limit = limit,
 *								      .grid = grid, .report = add_up, .context = sums
 *});
 */
#pragma once

#include "replay/grid/grid.h"
#include "replay/setup/limit_view.h"

/* What the trials of one pass share. Read-only once made. */
typedef struct rf_grid_setup {
	rf_caller_facts *facts;
	const rf_input *input;
	const rf_policy *policy;
	const uint16_t *tier_of;
	struct rf_demand demand;
	rf_deployment *deployment; /* NULL for one set of counters */
	rf_compiled_policy *compiled;
	bool *excused; /* by caller */
	uint32_t *rank; /* by caller: its place among the busiest, which settles ties */
	const struct rf_medians *medians; /* NULL if the log has no durations */
} rf_grid_setup;

/* It borrows the survey, the checked policy and `tier_of`. */
rf_grid_setup *rf_grid_setup_new(rf_caller_facts *facts, const rf_policy *policy, const uint16_t *tier_of,
				 struct rf_demand demand, GError **error);
/* Makes trials count as the policy's `deployment` does while its store is up. `changes` may be NULL. */
bool rf_grid_setup_deploy(rf_grid_setup *setup, const rf_yaml *changes, GError **error);
void rf_grid_setup_free(rf_grid_setup *setup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_grid_setup, rf_grid_setup_free)

/* Whether each caller has one counter, of its own. Only for such a limit does a caller's harm depend on it alone. */
bool rf_limit_is_personal(const rf_limit *limit);
/* Gives it other numbers. A cap on what seats add is raised to them, if it was lower. */
void rf_limit_resize(rf_limit *limit, const struct rf_rule *rule);
/* The `partition_of` of a pass that tries personal limits, or others. */
const uint32_t *rf_grid_partitions(const rf_grid_setup *setup, bool personal);

/* For a pass's maxima: it orders by weight, which saturates, and then by rank. Never 0. */
#define RF_MOST_WEIGHT INT32_MAX
int64_t rf_worst_caller_pack(const rf_grid_setup *setup, uint32_t caller, int64_t weight);
uint32_t rf_worst_caller_unpack(const rf_grid_setup *setup, int64_t worst_caller);

/* What one point does to one caller. */
struct rf_point_result {
	uint32_t point;
	bool failed; /* the rejection target, in some window */
	int64_t refused, over_utilization;
};

/*
 * A point that is in no report did no harm. A caller that is alone in its partition has one report, with all its
 * harms. Others have several, of which the first has the counts.
 */
struct rf_grid_report {
	uint32_t caller;
	int64_t requests, seen; /* in the span, and seen by the limit */
	const struct rf_point_result *harms;
	size_t harm_count;
};

struct rf_grid_request {
	const rf_limit *limit; /* one of the policy's: it says which requests count, at what cost and on which key */
	const rf_grid *grid;
	struct rf_span span;
	/* Once a caller fails at a point, that is all that is told of it: its refused and crowded are 0. */
	bool stop_at_failure;
	bool (*skip)(void *context, size_t point); /* optional: a point whose harm is of no further interest */
	void (*report)(void *context, const struct rf_grid_report *report);
	void *context;
};

/* One worker's working memory, for grids of up to `most_points`. */
typedef struct rf_grid_run rf_grid_run;

rf_grid_run *rf_grid_run_new(const rf_grid_setup *setup, size_t most_points);
void rf_grid_run_free(void *data);
void rf_grid_run_partition(rf_grid_run *run, rf_cursor *cursor, const struct rf_grid_request *request);

/* Where a point does one caller most harm: its worst window, and the minute in it with most requests harmed. */
struct rf_worst_moment {
	int64_t window_us, window_requests, window_refused, window_over_utilization;
	int64_t minute_us, minute_requests, minute_harmed;
};

/* With `by_utilization` the harm is crowding; else refusal. Of the plan it reads the limit, the grid and the span. */
struct rf_worst_moment rf_grid_run_worst_moment(rf_grid_run *run, rf_cursor *cursor,
						const struct rf_grid_request *request, size_t point, uint32_t caller,
						bool by_utilization);
