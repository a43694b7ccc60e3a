/* Chooses the rates and bursts of the report's what-if, sweeps them, and finds where callers stop failing. */
#include "tune/monthly/what_if.h"

#include "containers/sort.h"

#define AXIS_STEPS 13
/* An axis reaches from a quarter of the lower number to twice the higher one. */
#define REACH_BELOW 4
#define REACH_ABOVE 2

struct grid {
	const rf_limit *limit;
	GArray *rates, *bursts; /* struct rf_rate and int64_t, both rising */
};

/* Returns the round numbers around `a` and `b`, thinned evenly to AXIS_STEPS. */
static GArray *round_numbers(int64_t a, int64_t b)
{
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(int64_t));
	int64_t last = rf_round_up(MIN(MAX(a, b), RF_LARGEST_ROUND) * REACH_ABOVE);
	for (int64_t number = rf_round_up(MIN(MIN(a, b), RF_LARGEST_ROUND) / REACH_BELOW); number <= last;
	     number = rf_round_up(number + 1))
		g_array_append_val(all, number);
	GArray *kept = g_array_new(false, false, sizeof(int64_t));
	guint count = MIN(all->len, AXIS_STEPS);
	for (guint i = 0; i < count; i++)
		g_array_append_val(kept, g_array_index(all, int64_t, count > 1 ? i * (all->len - 1) / (count - 1) : 0));
	return kept;
}

/* Adds a rate or a burst, if it is new and the algorithm accepts it with every value of the other axis. */
static void try_adding(const struct grid *grid, const struct rf_rate *rate, const int64_t *burst)
{
	GArray *axis = rate ? grid->rates : grid->bursts;
	GCompareFunc compare = rate ? rf_compare_rates : rf_compare_int64s;
	const void *value = rate ? (const void *)rate : burst;
	struct rf_rule rule = grid->limit->rule;
	for (guint i = 0; i < (rate ? grid->bursts : grid->rates)->len; i++) {
		rule.rate = rate ? *rate : g_array_index(grid->rates, struct rf_rate, i);
		rule.burst = rate ? g_array_index(grid->bursts, int64_t, i) : *burst;
		if (rf_rule_allowance(&rule, RF_MINUTE_US) == RF_ABSENT)
			return;
	}
	if (!g_array_binary_search(axis, value, compare, NULL))
		g_array_sort(g_array_append_vals(axis, value, 1), compare);
}

static void fill_axes(struct grid *grid, const struct rf_rule *recommended)
{
	const struct rf_rule *own = &grid->limit->rule, *other = recommended ? recommended : own;
	grid->rates = g_array_append_vals(g_array_new(false, false, sizeof(struct rf_rate)), &own->rate, 1);
	grid->bursts = g_array_append_vals(g_array_new(false, false, sizeof(int64_t)), &own->burst, 1);
	try_adding(grid, &other->rate, NULL);
	try_adding(grid, NULL, &other->burst);
	rf_int128 own_count = (rf_int128)own->rate.count * other->rate.period_us / own->rate.period_us;
	g_autoptr(GArray) counts = round_numbers((int64_t)MIN(own_count, RF_LARGEST_ROUND), other->rate.count);
	for (guint i = 0; i < counts->len; i++)
		try_adding(grid, &(struct rf_rate){ g_array_index(counts, int64_t, i), other->rate.period_us }, NULL);
	int offset = own->algorithm->burst_offset;
	g_autoptr(GArray) capacities = round_numbers(own->burst + offset, other->burst + offset);
	for (guint i = 0; rf_rule_has_burst(own) && i < capacities->len; i++)
		try_adding(grid, NULL, &(int64_t){ g_array_index(capacities, int64_t, i) - offset });
}

static bool has_numbers_of(const struct rf_rule *rule, const struct rf_rule *other)
{
	return other && rf_rate_compare(other->rate, rule->rate) == 0 && other->burst == rule->burst;
}

static void mark_edge(struct rf_what_if_point *points, size_t rate_count, size_t burst_count)
{
	size_t least = burst_count;
	for (size_t rate = 0; rate < rate_count; rate++) {
		struct rf_what_if_point *at_rate = points + rate * burst_count;
		size_t burst = burst_count;
		while (burst > 0 && !at_rate[burst - 1].counts.callers_failing)
			burst--;
		if (burst == burst_count)
			continue;
		at_rate[burst].is_edge = true;
		at_rate[burst].is_corner = burst < least;
		least = MIN(least, burst);
	}
}

static void read_points(const rf_sweep *sweep, size_t rate_count, size_t burst_count, struct rf_what_if *what_if)
{
	what_if->requests = rf_sweep_demand(sweep, what_if->tier).requests;
	what_if->points = g_new(struct rf_what_if_point, rate_count * burst_count);
	for (size_t rate = 0; rate < rate_count; rate++) {
		for (size_t burst = 0; burst < burst_count; burst++) {
			const struct rf_rule *rule = &rf_sweep_limiter(sweep, rate, burst)->rule;
			what_if->points[what_if->point_count++] = (struct rf_what_if_point){
				.rule = *rule,
				.counts = rf_sweep_at(sweep, what_if->tier, rate, burst),
				.is_current = has_numbers_of(rule, what_if->current),
				.is_recommended = has_numbers_of(rule, what_if->recommended),
			};
		}
	}
	mark_edge(what_if->points, rate_count, burst_count);
}

static bool sweep_tier(const rf_analysis *analysis, int tier, GArray *what_ifs, GError **error)
{
	const rf_limit *limit = analysis->tiers[tier].limit;
	const rf_fit *fit = rf_analysis_fit(analysis, limit);
	struct rf_what_if what_if = { .tier = tier,
				      .limit = limit,
				      .current = analysis->policy_given ? &limit->rule : NULL };
	if (fit && fit->limit->rule.algorithm == limit->rule.algorithm)
		what_if.recommended = &fit->limit->rule;
	struct grid grid = { limit };
	fill_axes(&grid, what_if.recommended);
	g_autoptr(GArray) rates = grid.rates;
	g_autoptr(GArray) bursts = grid.bursts;
	struct rf_sweep_request request = { .policy = analysis->policy,
					    .limit = limit,
					    .tier_of = analysis->outcome->tier_of,
					    .demand = analysis->recommendation->request.scenario.demand,
					    .rates = (const struct rf_rate *)rates->data,
					    .rate_count = rates->len,
					    .bursts = (const int64_t *)bursts->data,
					    .burst_count = bursts->len,
					    .on_replicas = true,
					    .deployment = analysis->recommendation->request.scenario.deployment };
	g_autoptr(rf_sweep) sweep = rf_sweep_run(analysis->facts, &request, error);
	if (!sweep)
		return false;
	read_points(sweep, rates->len, bursts->len, &what_if);
	g_array_append_val(what_ifs, what_if);
	return true;
}

static void clear_what_if(void *what_if)
{
	g_free(((struct rf_what_if *)what_if)->points);
}

GArray *rf_what_ifs_new(const rf_analysis *analysis, GError **error)
{
	g_autoptr(GArray) what_ifs = g_array_new(false, false, sizeof(struct rf_what_if));
	g_array_set_clear_func(what_ifs, clear_what_if);
	for (guint shown_index = 0; shown_index < analysis->shown_tiers->len; shown_index++) {
		int tier = rf_shown_tier(analysis, shown_index);
		if (analysis->tiers[tier].limit && !sweep_tier(analysis, tier, what_ifs, error))
			return NULL;
	}
	return g_steal_pointer(&what_ifs);
}
