/* Finds each caller's busiest second and day, and the mean cost and duration, in one pass. */
#include "tune/protection/real_traffic.h"

#include "containers/peak_counter.h"
#include "replay/setup/compiled_policy.h"

#define MOST_COUNTED RF_HOUR_US /* of one cost or duration, so that no sum overflows */

/* The values of one column, over the requests that were served. */
struct total {
	int64_t count, sum;
};

/* A named cost may have so many decimals that its sum needs two words. */
#define LOW_BITS 30

struct totals {
	struct total cost, duration_us;
	struct named_total {
		int64_t count, high, low;
	} named[];
};

struct job {
	const struct rf_real_traffic_request *request;
	GPtrArray *costs; /* rf_compiled_cost, each name once */
};

static GPtrArray *list_named_costs(const rf_compiled_policy *compiled)
{
	g_autoptr(GPtrArray) limits = rf_every_limit(compiled->policy);
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *costs = g_ptr_array_new();
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		const struct rf_limit_costs *found = g_hash_table_lookup(compiled->limit_costs, limit);
		if (found && found->cost && g_hash_table_add(names, limit->cost_name))
			g_ptr_array_add(costs, found->cost);
	}
	for (guint i = 0; i < limits->len; i++) {
		const struct rf_limit_costs *found = g_hash_table_lookup(compiled->limit_costs, limits->pdata[i]);
		if (found && found->reserve && g_hash_table_add(names, (void *)found->reserve->name))
			g_ptr_array_add(costs, found->reserve);
	}
	for (size_t i = 0; i < compiled->provider_count; i++) {
		rf_compiled_cost *speed = compiled->provider_costs[i].speed;
		if (speed && g_hash_table_add(names, (void *)speed->name))
			g_ptr_array_add(costs, speed);
	}
	return costs;
}

static void add_named_costs(struct totals *totals, const GPtrArray *costs, const struct rf_block *block, size_t row,
			    int route)
{
	for (guint i = 0; i < costs->len; i++) {
		int64_t value = rf_cost_is_weighted(costs->pdata[i], route)
					? rf_cost_at(costs->pdata[i], block, row, route)
					: RF_ABSENT;
		if (value == RF_ABSENT)
			continue;
		totals->named[i].count++;
		totals->named[i].high += value >> LOW_BITS;
		totals->named[i].low += value & ((1 << LOW_BITS) - 1);
	}
}

static GHashTable *named_means(const struct totals *totals, const GPtrArray *costs)
{
	GHashTable *means = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	for (guint i = 0; i < costs->len; i++) {
		const rf_compiled_cost *cost = costs->pdata[i];
		struct named_total total = totals->named[i];
		rf_int128 mean =
			(((rf_int128)total.high << LOW_BITS) + total.low + total.count / 2) / MAX(total.count, 1);
		g_hash_table_insert(means, (void *)cost->name,
				    g_memdup2(&(struct rf_fixed_point){ (int64_t)mean, cost->decimals },
					      sizeof(struct rf_fixed_point)));
	}
	return means;
}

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
	const GPtrArray *costs = ((const struct job *)visit->context)->costs;
	const struct rf_real_traffic_request *job = ((const struct job *)visit->context)->request;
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
				add_named_costs(visit->sums, costs, block, row, MAX(scratch->routes[row], RF_NO_ROUTE));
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
	g_autoptr(GPtrArray) costs = list_named_costs(request->outcome->compiled);
	size_t totals_bytes = sizeof(struct totals) + costs->len * sizeof(struct named_total);
	g_autofree struct totals *totals = g_malloc0(totals_bytes);
	struct rf_pass pass = { .visit = visit_caller,
				.context = &(struct job){ request, costs },
				.per_caller = traffic->peak_seconds,
				.per_caller_bytes = sizeof(int64_t),
				.sums = totals,
				.sums_bytes = totals_bytes,
				.maxima = traffic->busiest_days,
				.maxima_bytes = tier_count * sizeof(int64_t),
				.scratch_new = new_scratch,
				.scratch_free = free_scratch };
	if (!rf_trace_run(trace, &pass, error))
		return false;
	traffic->mean_cost = mean_of(totals->cost);
	traffic->mean_duration_us = mean_of(totals->duration_us);
	traffic->named_costs = named_means(totals, costs);
	return true;
}

void rf_real_traffic_clear(rf_real_traffic *traffic)
{
	g_clear_pointer(&traffic->named_costs, g_hash_table_unref);
	g_free(traffic->peak_seconds);
	g_free(traffic->busiest_days);
}
