/* Finds each caller's busiest second and day, and the mean cost and duration, in one pass. */
#include "tune/protection/real_traffic.h"

#include "containers/peak_counter.h"
#include "replay/setup/compiled_policy.h"

#define MOST_COUNTED RF_HOUR_US /* of one cost or duration, so that no sum overflows */

/* The values of one column, over the requests that were served. */
struct total {
	int64_t count, sum;
};

struct totals {
	struct total cost, duration_us;
};

static void add_value(struct total *total, const int64_t *column, size_t row)
{
	if (!column || column[row] == RF_ABSENT)
		return;
	total->count++;
	total->sum += MIN(column[row], MOST_COUNTED);
}

static int64_t mean_of(struct total total)
{
	return total.count ? MAX((total.sum + total.count / 2) / total.count, 1) : 1;
}

struct scratch {
	rf_matcher *matcher;
	int routes[RF_BLOCK_ROWS];
};

/* Only the requests on a caller's latest tier count, and none of an excused day. */
static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct rf_real_traffic_request *job = visit->context;
	const rf_outcome *outcome = job->outcome;
	struct scratch *scratch = visit->scratch;
	uint32_t caller = rf_cursor_partition(cursor);
	int tier = outcome->tier_of[caller];
	bool changes_tier = rf_changes_tier(outcome->compiled, caller), is_excused = false;
	bool has_override = rf_policy_override(outcome->policy, rf_trace_caller(outcome->input->trace, caller));
	struct rf_peak_counter seconds = rf_peak_counter_of(RF_SECOND_US);
	int64_t day_end_us = INT64_MIN, in_day = 0, *busiest_day = (int64_t *)visit->maxima + tier;
	for (const struct rf_block *block; !job->excuses->always[caller] && (block = rf_cursor_next(cursor));) {
		if (outcome->compiled->classifier->routes)
			rf_find_routes(outcome->compiled->classifier->routes, &scratch->matcher, block,
				       scratch->routes);
		for (size_t row = 0; row < block->count; row++) {
			int64_t now_us = block->arrival_us[row];
			if (now_us >= day_end_us) {
				day_end_us = rf_window_span(outcome->input->zone, RF_DAY_US, now_us).end_us;
				is_excused = rf_is_excused_at(job->excuses, caller, now_us);
				in_day = 0;
			}
			if (is_excused || now_us < job->span.begin_us || now_us >= job->span.end_us ||
			    !job->counts_route[tier][MAX(scratch->routes[row], RF_NO_ROUTE) + 1] ||
			    (changes_tier && rf_row_limit_set(outcome->compiled, block, row)->tier != tier))
				continue;
			rf_peak_counter_add(&seconds, now_us, 1);
			in_day++;
			if (!rf_was_refused(block, row)) {
				add_value(&((struct totals *)visit->sums)->cost, block->cost, row);
				add_value(&((struct totals *)visit->sums)->duration_us, block->duration_us, row);
			}
			*busiest_day = has_override ? *busiest_day : MAX(*busiest_day, in_day);
		}
	}
	((int64_t *)visit->per_caller)[caller] = seconds.peak;
}

static void *new_scratch(const void *context G_GNUC_UNUSED)
{
	struct scratch *scratch = g_new0(struct scratch, 1);
	for (size_t row = 0; row < RF_BLOCK_ROWS; row++)
		scratch->routes[row] = RF_NO_ROUTE;
	return scratch;
}

static void free_scratch(void *data)
{
	g_clear_pointer(&((struct scratch *)data)->matcher, rf_matcher_free);
	g_free(data);
}

bool rf_measure_real_traffic(const struct rf_real_traffic_request *request, rf_real_traffic *traffic, GError **error)
{
	rf_trace *trace = request->outcome->input->trace;
	guint tier_count = request->outcome->policy->tiers->len;
	*traffic = (rf_real_traffic){ g_new0(int64_t, rf_trace_summary(trace)->caller_count),
				      g_new0(int64_t, tier_count) };
	struct totals totals = { 0 };
	struct rf_pass pass = { .visit = visit_caller,
				.context = request,
				.per_caller = traffic->peak_seconds,
				.per_caller_bytes = sizeof(int64_t),
				.sums = &totals,
				.sums_bytes = sizeof(totals),
				.maxima = traffic->busiest_days,
				.maxima_bytes = tier_count * sizeof(int64_t),
				.scratch_new = new_scratch,
				.scratch_free = free_scratch };
	if (!rf_trace_run(trace, &pass, error))
		return false;
	traffic->mean_cost = mean_of(totals.cost);
	traffic->mean_duration_us = mean_of(totals.duration_us);
	return true;
}

void rf_real_traffic_clear(rf_real_traffic *traffic)
{
	g_free(traffic->peak_seconds);
	g_free(traffic->busiest_days);
}
