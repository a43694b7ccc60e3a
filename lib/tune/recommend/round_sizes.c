#include "tune/recommend/round_sizes.h"

int64_t rf_round_up(int64_t value)
{
	static const int64_t tenths[] = { 10, 12, 15, 20, 25, 30, 40, 50, 60, 80 };
	for (int64_t power = 1; power < RF_MOST_COUNT; power *= 10)
		for (size_t step = 0; step < G_N_ELEMENTS(tenths); step++)
			if (tenths[step] * power % 10 == 0 && tenths[step] * power / 10 >= value)
				return tenths[step] * power / 10;
	return RF_MOST_COUNT;
}

/* value x parts / whole, rounded up, and no more than a limit can take. */
static int64_t scale_up(int64_t value, int64_t parts, int64_t whole)
{
	rf_int128 scaled = rf_scale_up(value, parts, whole);
	return (int64_t)MIN(scaled, RF_MOST_COUNT);
}

struct rf_size rf_size_times(struct rf_size size, struct rf_share factor)
{
	return (struct rf_size){ scale_up(size.count, factor.parts, factor.whole),
				 scale_up(size.burst, factor.parts, factor.whole) };
}

struct rf_size rf_size_scale(struct rf_size size, struct rf_share margin)
{
	size = rf_size_times(size, margin);
	return (struct rf_size){ rf_round_up(size.count), size.burst ? rf_round_up(size.burst) : 0 };
}

struct rf_rule rf_ladder_rule(const rf_ladder *ladder, struct rf_size size)
{
	struct rf_rule rule = ladder->shape;
	if (ladder->gateway) {
		struct rf_rate rate = { size.count, rule.rate.period_us };
		struct rf_rule expressed = ladder->gateway->bucket(rate, size.burst ? size.burst : size.count);
		rule.rate = expressed.rate;
		rule.burst = expressed.burst;
		return rule;
	}
	if (rf_rule_caps_concurrency(&rule))
		rule.max = size.count;
	else
		rule.rate.count = size.count;
	if (size.burst)
		rule.burst = size.burst - rule.algorithm->burst_offset;
	return rule;
}

struct rf_size rf_ladder_cover(const rf_ladder *ladder, const struct rf_rule *rule)
{
	if (rf_rule_caps_concurrency(rule))
		return (struct rf_size){ rule->max, 0 };
	int64_t period_us = ladder->shape.rate.period_us;
	int64_t sustained = scale_up(rule->rate.count, period_us, rule->rate.period_us);
	int64_t at_once = rf_rule_capacity(rule);
	if (rf_rule_has_burst(&ladder->shape))
		return (struct rf_size){ sustained, at_once };
	if (rf_rule_has_burst(rule))
		return (struct rf_size){ MIN(at_once + sustained, RF_MOST_COUNT), 0 };
	return (struct rf_size){ scale_up(at_once, rf_ceil_div(period_us, rule->rate.period_us), 1), 0 };
}

/* Whether a gateway has to round one of the numbers up as far as the next round one. */
static bool rounds_past(const rf_ladder *ladder, const struct rf_rule *rule, struct rf_size size)
{
	struct rf_size expressed = rf_ladder_cover(ladder, rule);
	return expressed.count >= rf_round_up(size.count + 1) || expressed.burst >= rf_round_up(size.burst + 1);
}

/* Numbers that the algorithm cannot take, or the gateway cannot express, are left out. */
static void add_point(rf_ladder *ladder, struct rf_size size)
{
	struct rf_rule rule = rf_ladder_rule(ladder, size);
	size_t point = ladder->grid->count;
	if ((ladder->gateway && rounds_past(ladder, &rule, size)) ||
	    !rf_grid_add(ladder->grid, &rule, ladder->zone, NULL))
		return;
	ladder->sizes[point] = size;
	int64_t span_us = MAX(ladder->horizon_us, rule.rate.period_us);
	ladder->allowances[point] = rf_rule_caps_concurrency(&rule)
					    ? rule.max
					    : rf_limiter_allowance(&ladder->grid->limiters[point], span_us);
}

static GArray *list_sizes(const struct rf_rule *shape)
{
	GArray *sizes = g_array_new(false, false, sizeof(struct rf_size));
	for (int64_t count = 1; count <= RF_LARGEST_ROUND; count = rf_round_up(count + 1)) {
		if (!rf_rule_has_burst(shape)) {
			g_array_append_vals(sizes, &(struct rf_size){ count, 0 }, 1);
			continue;
		}
		int64_t in_a_second = scale_up(count, RF_SECOND_US, shape->rate.period_us);
		for (int64_t burst = rf_round_up(in_a_second); burst <= count; burst = rf_round_up(burst + 1))
			g_array_append_vals(sizes, &(struct rf_size){ count, burst }, 1);
	}
	return sizes;
}

static int compare_points(const void *a, const void *b, void *context)
{
	const int64_t *allowances = context;
	int64_t first = allowances[*(const uint32_t *)a], second = allowances[*(const uint32_t *)b];
	return RF_COMPARE(first, second);
}

static void fill(rf_ladder *ladder, struct rf_share utilization_p95)
{
	g_autoptr(GArray) sizes = list_sizes(&ladder->shape);
	ladder->grid = rf_grid_new(sizes->len, utilization_p95);
	ladder->sizes = g_new(struct rf_size, sizes->len);
	ladder->allowances = g_new(int64_t, sizes->len);
	ladder->order = g_new(uint32_t, sizes->len);
	ladder->place = g_new(uint32_t, sizes->len);
	for (guint index = 0; index < sizes->len; index++)
		add_point(ladder, g_array_index(sizes, struct rf_size, index));
	for (uint32_t point = 0; point < ladder->grid->count; point++)
		ladder->order[point] = point;
	/* The sort is stable, and points come by rate. */
	g_qsort_with_data(ladder->order, (int)ladder->grid->count, sizeof(uint32_t), compare_points,
			  ladder->allowances);
	for (uint32_t place = 0; place < ladder->grid->count; place++)
		ladder->place[ladder->order[place]] = place;
}

static void free_ladder(void *data)
{
	rf_ladder *ladder = data;
	rf_grid_free(ladder->grid);
	g_free(ladder->sizes);
	g_free(ladder->allowances);
	g_free(ladder->order);
	g_free(ladder->place);
	g_free(ladder);
}

rf_ladders *rf_ladders_new(int64_t horizon_us, const rf_zone *zone, struct rf_share utilization_p95)
{
	rf_ladders *ladders = g_new(rf_ladders, 1);
	*ladders = (rf_ladders){ horizon_us, zone, utilization_p95, g_ptr_array_new_with_free_func(free_ladder) };
	return ladders;
}

void rf_ladders_free(rf_ladders *ladders)
{
	if (ladders)
		g_ptr_array_unref(ladders->all);
	g_free(ladders);
}

static bool same_shape(const struct rf_rule *a, const struct rf_rule *b)
{
	return a->algorithm == b->algorithm && a->rate.period_us == b->rate.period_us && a->months == b->months &&
	       a->delay == b->delay && a->align == b->align && a->count_refused == b->count_refused &&
	       a->on_completion == b->on_completion && a->ban_us == b->ban_us && a->expire_us == b->expire_us;
}

const rf_ladder *rf_ladder_for(rf_ladders *ladders, const struct rf_rule *rule, const struct rf_gateway *gateway,
			       GError **error)
{
	struct rf_rule shape = *rule;
	if (rf_rule_has_burst(rule))
		shape.rate.period_us = MAX(rule->rate.period_us, ladders->horizon_us);
	for (guint index = 0; index < ladders->all->len; index++) {
		const rf_ladder *known = ladders->all->pdata[index];
		if (known->gateway == gateway && same_shape(&known->shape, &shape))
			return known;
	}
	rf_ladder *ladder = g_new(rf_ladder, 1);
	*ladder = (rf_ladder){
		.shape = shape, .gateway = gateway, .horizon_us = ladders->horizon_us, .zone = ladders->zone
	};
	fill(ladder, ladders->utilization_p95);
	if (!ladder->grid->count) {
		free_ladder(ladder);
		rf_fail(error, "%s takes no rate per %s (try another --horizon, or pin the limit)",
			rule->algorithm->name, rf_duration_spec(shape.rate.period_us).text);
		return NULL;
	}
	g_ptr_array_add(ladders->all, ladder);
	return ladder;
}

size_t rf_ladder_lower_count(const rf_ladder *ladder, size_t point)
{
	struct rf_size size = ladder->sizes[point];
	while (point-- > 0)
		if (ladder->sizes[point].count < size.count && ladder->sizes[point].burst <= size.burst)
			return point;
	return RF_NO_POINT;
}

size_t rf_ladder_lower_burst(const rf_ladder *ladder, size_t point)
{
	return point && ladder->sizes[point - 1].count == ladder->sizes[point].count ? point - 1 : RF_NO_POINT;
}
