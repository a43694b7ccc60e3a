/* For each shown tier, a sweep of its main limit around today's numbers and the recommended ones. */
#include "containers/sort.h"
#include "present/replay/totals.h"
#include "present/report/parts.h"
#include "replay/grid/sweep.h"

#define AXIS_STEPS 13
#define REACH_BELOW 4
#define REACH_ABOVE 2

struct grid {
	const rf_limit *limit;
	const struct rf_rule *current, *recommended; /* either may be NULL */
	GArray *rates, *bursts;
	rf_sweep *sweep;
	int tier;
};

/* Round numbers around `a` and `b`, thinned evenly to AXIS_STEPS. */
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

/* Takes a value if it is new, and the algorithm accepts it with every value of the other axis. */
static void offer(const struct grid *grid, const struct rf_rate *rate, const int64_t *burst)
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

static void fill_axes(struct grid *grid)
{
	const struct rf_rule *own = &grid->limit->rule, *other = grid->recommended ? grid->recommended : own;
	grid->rates = g_array_append_vals(g_array_new(false, false, sizeof(struct rf_rate)), &own->rate, 1);
	grid->bursts = g_array_append_vals(g_array_new(false, false, sizeof(int64_t)), &own->burst, 1);
	offer(grid, &other->rate, NULL);
	offer(grid, NULL, &other->burst);
	rf_int128 own_count = (rf_int128)own->rate.count * other->rate.period_us / own->rate.period_us;
	g_autoptr(GArray) counts = round_numbers((int64_t)MIN(own_count, RF_LARGEST_ROUND), other->rate.count);
	for (guint i = 0; i < counts->len; i++)
		offer(grid, &(struct rf_rate){ g_array_index(counts, int64_t, i), other->rate.period_us }, NULL);
	int offset = own->algorithm->burst_offset;
	g_autoptr(GArray) capacities = round_numbers(own->burst + offset, other->burst + offset);
	for (guint i = 0; rf_rule_has_burst(own) && i < capacities->len; i++)
		offer(grid, NULL, &(int64_t){ g_array_index(capacities, int64_t, i) - offset });
}

static const char *hit_words(const rf_analysis *analysis, const struct rf_sweep_counts *counts, rf_node *owner)
{
	if (!counts->hit_count)
		return "No caller is refused.";
	GString *words = g_string_new("Callers hit: ");
	for (size_t i = 0; i < counts->hit_count; i++) {
		g_string_append_printf(words, "%s" RF_CALLER_FORMAT, i ? ", " : "",
				       rf_trace_caller(analysis->input->trace, counts->hit[i].caller));
		if (counts->hit[i].refused != RF_ABSENT)
			g_string_append_printf(words, " (%s%s)", rf_count_words(counts->hit[i].refused).text,
					       i ? "" : " refused");
	}
	if (counts->callers_refused > (int64_t)counts->hit_count)
		g_string_append_printf(words, " and %s more",
				       rf_count_words(counts->callers_refused - (int64_t)counts->hit_count).text);
	return rf_keep(owner, g_string_free(g_string_append_c(words, '.'), false), g_free);
}

static struct rf_value is_point(const struct rf_rule *marked, const struct rf_rule *rule)
{
	return rf_flag(marked && rf_rate_compare(marked->rate, rule->rate) == 0 && marked->burst == rule->burst);
}

static struct rf_value capacity_of(const struct rf_rule *rule)
{
	return rule && rf_rule_has_burst(rule) ? rf_count(rule->burst + rule->algorithm->burst_offset) : rf_null(NULL);
}

static void describe_points(const rf_analysis *analysis, const struct grid *grid, rf_node *sweeps)
{
	rf_node *object = rf_add_object(sweeps, NULL, NULL);
	object->style = "sweep";
	rf_add(object, "tier", "Tier", rf_text(analysis->tiers[grid->tier].name));
	int64_t requests = rf_sweep_demand(grid->sweep, grid->tier).requests;
	g_autoptr(rf_limit) tried = rf_limit_copy(grid->limit);
	g_clear_pointer(&tried->name, g_free);
	rf_table_builder *builder = rf_table_builder_new();
	for (guint point = 0; point < grid->rates->len * grid->bursts->len; point++) {
		size_t rate = point / grid->bursts->len, burst = point % grid->bursts->len;
		struct rf_sweep_counts counts = rf_sweep_at(grid->sweep, grid->tier, rate, burst);
		tried->rule = rf_sweep_limiter(grid->sweep, rate, burst)->rule;
		rf_table_builder_put(builder, "rate", "Rate",
				     rf_text(rf_keep_printf(object, "%s", rf_rule_rate_spec(&tried->rule).text)));
		rf_table_builder_put(builder, "rate_per_s", NULL, rf_real(rf_per_minute(tried->rule.rate) / 60));
		rf_table_builder_put(builder, "burst", "Burst", capacity_of(&tried->rule));
		struct rf_counts totals = { .attempts = MAX(requests, 1),
					    .refused = counts.refused,
					    .callers_refused = counts.callers_refused,
					    .callers_failing = counts.callers_failing };
		rf_put_total_as(builder, &totals, RF_TOTAL_REFUSED, "Refusals");
		rf_put_total_as(builder, &totals, RF_TOTAL_REFUSED_SHARE, "Share of requests");
		rf_put_total(builder, &totals, RF_TOTAL_CALLERS_REFUSED, true);
		rf_put_total(builder, &totals, RF_TOTAL_CALLERS_FAILING, true);
		rf_table_builder_put(builder, "current", "Today", is_point(grid->current, &tried->rule));
		rf_table_builder_put(builder, "recommended", "Recommended", is_point(grid->recommended, &tried->rule));
		rf_table_builder_put(builder, "limit", "Limit",
				     rf_text(rf_keep(object, rf_limit_label(tried), g_free)));
		rf_table_builder_put(builder, "hit", "Hit", rf_text(hit_words(analysis, &counts, object)));
		rf_table_builder_end_row(builder);
	}
	rf_add_built_table(object, "points", "", builder);
}

static void put_pair(rf_table_builder *builder, const struct rf_rule *rule, int64_t failing)
{
	rf_table_builder_put(builder, "per_minute", NULL, rf_real(rf_per_minute(rule->rate)));
	rf_table_builder_put(builder, "burst", NULL, capacity_of(rule));
	rf_table_builder_put(builder, "callers_failing", NULL, rf_count(failing));
	rf_table_builder_end_row(builder);
}

/* The place of the least burst at which, and above which, no caller fails; past the last if there is none. */
static guint find_edge(const struct grid *grid, guint rate)
{
	guint burst = grid->bursts->len;
	while (burst > 0 && !rf_sweep_at(grid->sweep, grid->tier, rate, burst - 1).callers_failing)
		burst--;
	return burst;
}

/* The corners of the frontier, for readers with no script and no plots. */
static void list_corners(const rf_analysis *analysis, const struct grid *grid, rf_table_builder *builder,
			 rf_node *owner)
{
	for (guint rate = 0, least = grid->bursts->len; rate < grid->rates->len; rate++) {
		guint burst = find_edge(grid, rate);
		if (burst >= least)
			continue;
		least = burst;
		struct rf_sweep_counts counts = rf_sweep_at(grid->sweep, grid->tier, rate, burst);
		rf_table_builder_put(builder, NULL, "Tier", rf_text(analysis->tiers[grid->tier].name));
		rf_table_builder_put(builder, NULL, "Limit",
				     rf_text(rf_rule_words(owner, &rf_sweep_limiter(grid->sweep, rate, burst)->rule)));
		rf_table_builder_put(builder, NULL, "Refusals", rf_count(counts.refused));
		rf_table_builder_put(builder, NULL, "Callers refused", rf_count(counts.callers_refused));
		rf_table_builder_end_row(builder);
	}
}

static void mark_pair(rf_node *plot, const char *name, const struct rf_rule *rule)
{
	rf_add(plot, rf_words_printf("%s_per_minute", name).text, NULL,
	       rule ? rf_real(rf_per_minute(rule->rate)) : rf_null(NULL));
	rf_add(plot, rf_words_printf("%s_burst", name).text, NULL, capacity_of(rule));
}

static void plot_frontier(const rf_analysis *analysis, const struct grid *grid, rf_node *plots)
{
	rf_table_builder *points = rf_table_builder_new(), *edge = rf_table_builder_new();
	for (guint rate = 0; rate < grid->rates->len; rate++) {
		for (guint burst = 0; burst < grid->bursts->len; burst++)
			put_pair(points, &rf_sweep_limiter(grid->sweep, rate, burst)->rule,
				 rf_sweep_at(grid->sweep, grid->tier, rate, burst).callers_failing);
		if (find_edge(grid, rate) < grid->bursts->len)
			put_pair(edge, &rf_sweep_limiter(grid->sweep, rate, find_edge(grid, rate))->rule, 0);
	}
	const char *tier = analysis->tiers[grid->tier].name;
	rf_node *plot = rf_add_plot(plots, NULL, rf_keep_printf(plots, "Burst against rate on %s", tier), "frontier");
	rf_add(plot, "tier", NULL, rf_text(tier));
	mark_pair(plot, "current", grid->current);
	mark_pair(plot, "recommended", grid->recommended);
	rf_add_built_table(plot, "points", NULL, points);
	rf_add_built_table(plot, "edge", NULL, edge);
	rf_say(plot, RF_PLAIN, "Where it is shaded, no caller fails.");
}

static bool sweep_tier(const rf_analysis *analysis, int tier, rf_node *sweeps, rf_node *plots,
		       rf_table_builder *corners, GError **error)
{
	const rf_limit *limit = analysis->tiers[tier].limit;
	const rf_fit *fit = rf_analysis_fit(analysis, limit);
	struct grid grid = { limit, analysis->policy_given ? &limit->rule : NULL,
			     fit && fit->limit->rule.algorithm == limit->rule.algorithm ? &fit->limit->rule : NULL,
			     .tier = tier };
	fill_axes(&grid);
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
	g_autoptr(rf_sweep) sweep = grid.sweep = rf_sweep_run(analysis->facts, &request, error);
	if (!sweep)
		return false;
	describe_points(analysis, &grid, sweeps);
	list_corners(analysis, &grid, corners, sweeps);
	if (rf_rule_has_burst(&limit->rule))
		plot_frontier(analysis, &grid, plots);
	return true;
}

bool rf_describe_report_what_if(const rf_analysis *analysis, rf_node *parent, GError **error)
{
	rf_node *part = rf_add_object(parent, "what_if", "What if");
	rf_note(part,
		"Each tier's main limit with other numbers, replayed on this traffic as if it were the only limit%s. "
		"The recommendation keeps a margin from the frontier, and also meets the other targets.",
		rf_candidate_is_plain(&(struct rf_candidate){ .policy = analysis->policy,
							      .scenario = analysis->recommendation->request.scenario })
			? ""
			: ", with no retries and no outages");
	rf_node *sweeps = rf_add_list(part, "tiers", NULL), *plots = rf_add_plots(part, NULL, "");
	rf_table_builder *corners = rf_table_builder_new();
	bool swept = true;
	for (guint shown_index = 0; swept && shown_index < analysis->shown_tiers->len; shown_index++)
		if (analysis->tiers[rf_shown_tier(analysis, shown_index)].limit)
			swept = sweep_tier(analysis, rf_shown_tier(analysis, shown_index), sweeps, plots, corners,
					   error);
	rf_add_built_table(part, NULL, "The tightest limits tried at which no caller fails", corners)->style = "folded";
	if (sweeps->children->len)
		sweeps->style = "sweeps";
	else
		g_clear_pointer(&part->label, g_free);
	return swept;
}
