/*
 * A grid run: what each point of a grid would do to the callers of one partition, if it were the only limit.
 *
 * A point affects a request if it refuses it, or if the request is over utilization: it finds more of the budget in use
 * than the grid's `over_utilization_above`. The results are exact, but a point that provably affects no request is not
 * replayed.
 *
 *	struct rf_grid_request request = { .limit = limit, .grid = grid, .span = RF_ALL_TIME, .report = add_up };
 *	rf_grid_run_partition(visit->scratch, cursor, &request);
 */
#pragma once

#include "replay/grid/grid.h"
#include "replay/setup/excuses.h"
#include "replay/setup/limit_view.h"

/* What the grid runs of one pass share. It is read-only once made. */
typedef struct rf_grid_setup {
	rf_caller_facts *facts;
	const rf_input *input;
	const rf_policy *policy;
	const uint16_t *tier_of;
	struct rf_demand demand;
	rf_deployment *deployment; /* NULL for one set of counters */
	rf_compiled_policy *compiled;
	rf_excuses *excuses;
	uint32_t *rank; /* by caller: its place among the busiest, which settles ties */
	const struct rf_medians *medians; /* NULL if the log has no durations */
} rf_grid_setup;

/* It borrows `facts`, the checked policy and `tier_of`. */
rf_grid_setup *rf_grid_setup_new(rf_caller_facts *facts, const rf_policy *policy, const uint16_t *tier_of,
				 struct rf_demand demand, GError **error);
/* Makes grid runs count as the policy's `deployment` does while its store is up. `changes` may be NULL. */
bool rf_grid_setup_deploy(rf_grid_setup *setup, const rf_yaml *changes, GError **error);
void rf_grid_setup_free(rf_grid_setup *setup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_grid_setup, rf_grid_setup_free)

/* Whether each caller has one counter of its own, so that its results do not depend on other callers. */
bool rf_limit_is_personal(const rf_limit *limit);
/* The `partition_of` for a pass that tries only personal limits, or else for one that tries others. */
const uint32_t *rf_grid_partitions(const rf_grid_setup *setup, bool personal);

/*
 * Packs a count, the weight, above the caller's rank, so that taking the maximum finds the worst caller. It is never 0.
 * The weight saturates at RF_MOST_WEIGHT, and the busier caller wins a tie.
 */
#define RF_MOST_WEIGHT INT32_MAX
int64_t rf_worst_caller_pack(const rf_grid_setup *setup, uint32_t caller, int64_t weight);
uint32_t rf_worst_caller_unpack(const rf_grid_setup *setup, int64_t worst_caller);

/* What one point does to one caller. Of its excused days, only the refusals count. */
struct rf_point_result {
	uint32_t point;
	bool failed; /* the caller misses the rejection target in some window, among the requests that the limit sees */
	int64_t refused, over_utilization;
};

#define RF_DAY_SLOTS 32

/*
 * Results for one caller. A point that is in none of its reports affects none of its requests. A caller that is alone
 * in its partition gets one report, with all its results. Others get several, of which the first has the counts.
 */
struct rf_grid_report {
	uint32_t caller;
	int tier; /* if it changes tier, the latest on which the limit sees it */
	int64_t requests, seen; /* in the span, and seen by the limit */
	int64_t excused_requests, excused_seen; /* those among them on excused days */
	uint32_t days; /* a bit for each UTC day, modulo RF_DAY_SLOTS, on which the limit saw a request that is not
			  excused */
	const struct rf_point_result *results;
	size_t result_count;
};

struct rf_grid_request {
	const rf_limit *limit; /* one of the policy's: it says which requests count, at what cost and on which key */
	const rf_grid *grid;
	struct rf_span span;
	/*
	 * If set, a point's replay stops once a caller fails, and `refused` and `over_utilization` are not to be used.
	 */
	bool stop_at_failure;
	bool (*skip)(void *context, size_t point); /* optional: true for a point whose results are not wanted */
	void (*report)(void *context, const struct rf_grid_report *report);
	void *context;
};

/* One worker's working memory, for grids of up to `most_points`. */
typedef struct rf_grid_run rf_grid_run;

rf_grid_run *rf_grid_run_new(const rf_grid_setup *setup, size_t most_points);
void rf_grid_run_free(void *data);
void rf_grid_run_partition(rf_grid_run *run, rf_cursor *cursor, const struct rf_grid_request *request);

/* When a point affects one caller most: its worst window, and the minute in it with most requests affected. */
struct rf_worst_moment {
	int64_t window_us, window_requests, window_refused, window_over_utilization;
	int64_t minute_us, minute_requests, minute_affected;
};

/*
 * Ranks by requests over utilization if `by_utilization`, and else by refusals. Of the request it reads only the limit,
 * the grid and the span.
 */
struct rf_worst_moment rf_grid_run_worst_moment(rf_grid_run *run, rf_cursor *cursor,
						const struct rf_grid_request *request, size_t point, uint32_t caller,
						bool by_utilization);
