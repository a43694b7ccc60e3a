/* Runs a sweep: builds the grid from the request's lists, runs it on every partition, and sums the results by tier. */
#include "replay/grid/sweep.h"

#include "containers/sort.h"
#include "replay/grid/grid_run.h"

struct cell {
	int64_t refused, callers_refused, callers_failing;
	struct rf_sweep_demand demand; /* in a tier's first cell */
};

struct rf_sweep {
	rf_grid_setup *setup;
	uint16_t *own_tier_of;
	rf_grid *grid;
	const rf_limit *limit;
	struct rf_span span;
	size_t tier_count, grid_bursts;
	size_t rate_count, burst_count; /* of the request's lists */
	size_t *rate_place, *burst_place; /* from the request's lists to the grid, which is sorted and has no repeats */
	struct cell *cells; /* by tier and point */
	int64_t *worst_callers; /* by tier, point and place, from the worst; as rf_worst_caller_pack() gives them */
	bool ranks_callers;
};

static size_t cell_index(const rf_sweep *sweep, size_t tier, size_t point)
{
	return tier * sweep->grid->count + point;
}

static size_t point_of(const rf_sweep *sweep, size_t rate, size_t burst)
{
	return sweep->rate_place[rate] * sweep->grid_bursts + sweep->burst_place[burst];
}

/* The values in rising order, each once; `places` gets where each of the given ones went. */
static GArray *sort_values(const void *values, size_t count, size_t value_bytes, GCompareFunc compare, size_t **places)
{
	GArray *sorted = g_array_append_vals(g_array_new(false, false, (guint)value_bytes), values, (guint)count);
	g_array_sort(sorted, compare);
	for (guint index = sorted->len - 1; index > 0; index--)
		if (compare(sorted->data + index * value_bytes, sorted->data + (index - 1) * value_bytes) == 0)
			g_array_remove_index(sorted, index);
	*places = g_new(size_t, count);
	for (size_t index = 0; index < count; index++) {
		guint place = 0;
		g_array_binary_search(sorted, (const char *)values + index * value_bytes, compare, &place);
		(*places)[index] = place;
	}
	return sorted;
}

static bool make_grid(rf_sweep *sweep, const struct rf_sweep_request *request, const rf_zone *zone, GError **error)
{
	g_autoptr(GArray) rates = sort_values(request->rates, request->rate_count, sizeof(struct rf_rate),
					      rf_compare_rates, &sweep->rate_place);
	g_autoptr(GArray) bursts = sort_values(request->bursts, request->burst_count, sizeof(int64_t),
					       rf_compare_int64s, &sweep->burst_place);
	sweep->grid_bursts = bursts->len;
	sweep->grid = rf_grid_new((size_t)rates->len * bursts->len, (struct rf_share){ 0 });
	struct rf_rule rule = request->limit->rule;
	unsigned takes = rule.algorithm->takes;
	for (guint rate = 0; rate < rates->len; rate++) {
		for (guint burst = 0; burst < bursts->len; burst++) {
			if (takes & RF_TAKES_MAX)
				rule.max = g_array_index(rates, struct rf_rate, rate).count;
			else
				rule.rate = g_array_index(rates, struct rf_rate, rate);
			if (takes & RF_TAKES_BURST)
				rule.burst = g_array_index(bursts, int64_t, burst);
			if (!rf_grid_add(sweep->grid, &rule, zone, error))
				return false;
		}
	}
	return true;
}

/* Puts a caller in its place among a cell's worst. Returns false if it is not one of them. */
static bool place_caller(int64_t *worst_callers, int64_t packed)
{
	size_t place = RF_MOST_SWEEP_HITS - 1;
	if (packed <= worst_callers[place])
		return false;
	for (; place > 0 && worst_callers[place - 1] < packed; place--)
		worst_callers[place] = worst_callers[place - 1];
	worst_callers[place] = packed;
	return true;
}

/*
 * Merging the workers' maxima keeps only the first place right. So each worker also tallies every caller that gets a
 * place of its own, by cell and caller, and the places are filled again from those.
 */
static void place_tallied_caller(void *context, struct rf_tally_entry entry)
{
	rf_sweep *sweep = context;
	place_caller(sweep->worst_callers + (entry.key >> 32) * RF_MOST_SWEEP_HITS, entry.sum);
}

static void add_report(void *context, const struct rf_grid_report *report)
{
	const struct rf_visit *visit = context;
	const rf_sweep *sweep = visit->context;
	const rf_grid_setup *setup = sweep->setup;
	size_t first = cell_index(sweep, (size_t)report->tier, 0);
	struct cell *cells = (struct cell *)visit->sums + first;
	if (report->seen) {
		cells->demand.callers++;
		cells->demand.requests += report->requests;
	}
	for (const struct rf_point_result *result = report->results; result < report->results + report->result_count;
	     result++) {
		if (!result->refused)
			continue;
		cells[result->point].refused += result->refused;
		cells[result->point].callers_refused++;
		cells[result->point].callers_failing += result->failed && !setup->excuses->always[report->caller];
		size_t cell = first + result->point;
		int64_t packed = rf_worst_caller_pack(setup, report->caller, result->refused);
		if (place_caller((int64_t *)visit->maxima + cell * RF_MOST_SWEEP_HITS, packed) && sweep->ranks_callers)
			rf_tally_add(visit->tallies, (int64_t)(cell << 32 | report->caller), packed);
	}
}

static void visit_partition(const struct rf_visit *visit, rf_cursor *cursor)
{
	const rf_sweep *sweep = visit->context;
	struct rf_visit own = *visit;
	struct rf_grid_request grid_request = {
		.limit = sweep->limit, .grid = sweep->grid, .span = sweep->span, .report = add_report, .context = &own
	};
	rf_grid_run_partition(visit->scratch, cursor, &grid_request);
}

static void *new_grid_run(const void *context)
{
	const rf_sweep *sweep = context;
	return rf_grid_run_new(sweep->setup, sweep->grid->count);
}

/* A point must be counted as it was given, also in the decimals of the log's costs. */
static bool check_sizes(const rf_sweep *sweep, GError **error)
{
	int decimals = rf_cost_decimals(sweep->setup->compiled, sweep->limit);
	struct rf_rule largest = sweep->grid->limiters[sweep->grid->count - 1].rule;
	return rf_rule_refine(&largest, decimals) ||
	       rf_fail(error, "no rate or burst above %s can be counted with the %d decimals of '%s'",
		       rf_exact_decimal_words(RF_MOST_FINE_COUNT, decimals).text, decimals, sweep->limit->cost_name);
}

static bool run_pass(rf_sweep *sweep, GError **error)
{
	size_t cell_count = cell_index(sweep, sweep->tier_count, 0);
	sweep->cells = g_new0(struct cell, cell_count);
	sweep->worst_callers = g_new0(int64_t, cell_count * RF_MOST_SWEEP_HITS);
	g_auto(rf_tally) placed = { 0 };
	struct rf_pass pass = { .visit = visit_partition,
				.context = sweep,
				.partition_of = rf_grid_partitions(sweep->setup, rf_limit_is_personal(sweep->limit)),
				.sums = sweep->cells,
				.sums_bytes = cell_count * sizeof(struct cell),
				.maxima = sweep->worst_callers,
				.maxima_bytes = cell_count * RF_MOST_SWEEP_HITS * sizeof(int64_t),
				.tallies = &placed,
				.tally_count = sweep->ranks_callers,
				.scratch_new = new_grid_run,
				.scratch_free = rf_grid_run_free };
	bool ran = rf_trace_run(sweep->setup->input->trace, &pass, error);
	if (!rf_compiled_policy_check(sweep->setup->compiled, error) || !ran)
		return false;
	if (sweep->ranks_callers) {
		memset(sweep->worst_callers, 0, pass.maxima_bytes);
		rf_tally_each(&placed, place_tallied_caller, sweep);
	}
	return true;
}

rf_sweep *rf_sweep_run(rf_caller_facts *facts, const struct rf_sweep_request *request, GError **error)
{
	size_t points = request->rate_count * request->burst_count;
	if (points == 0 || points > RF_MOST_SWEEP_POINTS) {
		rf_fail(error, "a grid of %zu rates and %zu bursts cannot be swept (give from 1 to %s pairs)",
			request->rate_count, request->burst_count, rf_count_words(RF_MOST_SWEEP_POINTS).text);
		return NULL;
	}
	g_autoptr(rf_sweep) sweep = g_new0(rf_sweep, 1);
	sweep->limit = request->limit;
	sweep->ranks_callers = request->ranks_callers;
	sweep->span = request->span.begin_us || request->span.end_us ? request->span : RF_ALL_TIME;
	sweep->rate_count = request->rate_count;
	sweep->burst_count = request->burst_count;
	sweep->tier_count = request->policy->tiers->len;
	if (!make_grid(sweep, request, rf_caller_facts_input(facts)->zone, error))
		return NULL;
	if (!request->tier_of &&
	    !(sweep->own_tier_of = rf_latest_tiers(facts, request->policy, RF_TIERS_BY_POLICY, error)))
		return NULL;
	const uint16_t *tier_of = request->tier_of ? request->tier_of : sweep->own_tier_of;
	sweep->setup = rf_grid_setup_new(facts, request->policy, tier_of, request->demand, error);
	if (!sweep->setup || (request->on_replicas && !rf_grid_setup_deploy(sweep->setup, request->deployment, error)))
		return NULL;
	return check_sizes(sweep, error) && run_pass(sweep, error) ? g_steal_pointer(&sweep) : NULL;
}

void rf_sweep_free(rf_sweep *sweep)
{
	if (!sweep)
		return;
	rf_grid_setup_free(sweep->setup);
	g_free(sweep->own_tier_of);
	rf_grid_free(sweep->grid);
	g_free(sweep->rate_place);
	g_free(sweep->burst_place);
	g_free(sweep->cells);
	g_free(sweep->worst_callers);
	g_free(sweep);
}

static bool is_asked(int asked, size_t tier)
{
	return asked == RF_ALL_TIERS || (size_t)asked == tier;
}

struct rf_sweep_counts rf_sweep_at(const rf_sweep *sweep, int tier, size_t rate, size_t burst)
{
	struct rf_sweep_counts counts = { 0 };
	int64_t worst_callers[RF_MOST_SWEEP_HITS] = { 0 };
	size_t places = sweep->ranks_callers ? RF_MOST_SWEEP_HITS : 1;
	for (size_t each = 0; each < sweep->tier_count; each++) {
		if (!is_asked(tier, each))
			continue;
		size_t index = cell_index(sweep, each, point_of(sweep, rate, burst));
		counts.refused += sweep->cells[index].refused;
		counts.callers_refused += sweep->cells[index].callers_refused;
		counts.callers_failing += sweep->cells[index].callers_failing;
		for (size_t place = 0; place < places; place++)
			place_caller(worst_callers, sweep->worst_callers[index * RF_MOST_SWEEP_HITS + place]);
	}
	for (size_t place = 0; place < places && worst_callers[place]; place++) {
		int64_t refused = worst_callers[place] >> 32;
		counts.hit[counts.hit_count++] =
			(struct rf_sweep_hit){ rf_worst_caller_unpack(sweep->setup, worst_callers[place]),
					       refused < RF_MOST_WEIGHT ? refused : RF_ABSENT };
	}
	return counts;
}

struct rf_sweep_demand rf_sweep_demand(const rf_sweep *sweep, int tier)
{
	struct rf_sweep_demand total = { 0 };
	for (size_t each = 0; each < sweep->tier_count; each++) {
		const struct rf_sweep_demand *demand = &sweep->cells[cell_index(sweep, each, 0)].demand;
		total.callers += is_asked(tier, each) ? demand->callers : 0;
		total.requests += is_asked(tier, each) ? demand->requests : 0;
	}
	return total;
}

const struct rf_limiter *rf_sweep_limiter(const rf_sweep *sweep, size_t rate, size_t burst)
{
	return &sweep->grid->limiters[point_of(sweep, rate, burst)];
}

static size_t point_of_pair(const rf_sweep *sweep, uint32_t pair)
{
	return point_of(sweep, pair / sweep->burst_count, pair % sweep->burst_count);
}

static int compare_pairs(const void *a, const void *b, void *sweep)
{
	size_t first = point_of_pair(sweep, *(const uint32_t *)a), second = point_of_pair(sweep, *(const uint32_t *)b);
	return RF_COMPARE(first, second);
}

GArray *rf_sweep_frontier(const rf_sweep *sweep)
{
	g_autoptr(GArray) pairs = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t pair = 0; pair < sweep->rate_count * sweep->burst_count; pair++)
		g_array_append_val(pairs, pair);
	g_array_sort_with_data(pairs, compare_pairs, (rf_sweep *)sweep);

	GArray *frontier = g_array_new(false, false, sizeof(uint32_t));
	size_t least_burst_place = SIZE_MAX;
	for (guint i = 0; i < pairs->len; i++) {
		uint32_t pair = g_array_index(pairs, uint32_t, i);
		size_t rate = pair / sweep->burst_count, burst = pair % sweep->burst_count;
		if (sweep->burst_place[burst] >= least_burst_place ||
		    rf_sweep_at(sweep, RF_ALL_TIERS, rate, burst).callers_failing)
			continue;
		least_burst_place = sweep->burst_place[burst];
		g_array_append_val(frontier, pair);
	}
	return frontier;
}
