/* Builds the grid of round sizes for a kind of limit, and converts between sizes and rules. */
#include "tune/measure/round_sizes.h"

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

struct rf_size rf_size_with_margin(struct rf_size size, struct rf_share margin)
{
	size = rf_size_times(size, margin);
	return (struct rf_size){ rf_round_up(size.count), size.burst ? rf_round_up(size.burst) : 0 };
}

struct rf_rule rf_round_sizes_rule(const rf_round_sizes *round_sizes, struct rf_size size)
{
	struct rf_rule rule = round_sizes->shape;
	if (round_sizes->gateway) {
		struct rf_rate rate = { size.count, rule.rate.period_us };
		struct rf_rule expressed = round_sizes->gateway->bucket(rate, size.burst ? size.burst : size.count);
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

struct rf_size rf_round_sizes_cover(const rf_round_sizes *round_sizes, const struct rf_rule *rule)
{
	if (rf_rule_caps_concurrency(rule))
		return (struct rf_size){ rule->max, 0 };
	int64_t period_us = round_sizes->shape.rate.period_us;
	int64_t sustained = scale_up(rule->rate.count, period_us, rule->rate.period_us);
	int64_t at_once = rf_rule_capacity(rule);
	if (rf_rule_has_burst(&round_sizes->shape))
		return (struct rf_size){ sustained, at_once };
	if (rf_rule_has_burst(rule))
		return (struct rf_size){ MIN(at_once + sustained, RF_MOST_COUNT), 0 };
	return (struct rf_size){ scale_up(at_once, rf_ceil_div(period_us, rule->rate.period_us), 1), 0 };
}

/* Whether a gateway has to round one of the numbers up as far as the next round one. */
static bool rounds_past(const rf_round_sizes *round_sizes, const struct rf_rule *rule, struct rf_size size)
{
	struct rf_size expressed = rf_round_sizes_cover(round_sizes, rule);
	return expressed.count >= rf_round_up(size.count + 1) || expressed.burst >= rf_round_up(size.burst + 1);
}

/* Numbers that the algorithm cannot take, or the gateway cannot express, are left out. */
static void add_point(rf_round_sizes *round_sizes, struct rf_size size)
{
	struct rf_rule rule = rf_round_sizes_rule(round_sizes, size);
	size_t point = round_sizes->grid->count;
	if ((round_sizes->gateway && rounds_past(round_sizes, &rule, size)) ||
	    !rf_grid_add(round_sizes->grid, &rule, round_sizes->zone, NULL))
		return;
	round_sizes->sizes[point] = size;
	int64_t span_us = MAX(round_sizes->horizon_us, rule.rate.period_us);
	round_sizes->allowances[point] = rf_rule_caps_concurrency(&rule)
						 ? rule.max
						 : rf_limiter_allowance(&round_sizes->grid->limiters[point], span_us);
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

static void fill(rf_round_sizes *round_sizes, struct rf_share utilization_p95)
{
	g_autoptr(GArray) sizes = list_sizes(&round_sizes->shape);
	round_sizes->grid = rf_grid_new(sizes->len, utilization_p95);
	round_sizes->sizes = g_new(struct rf_size, sizes->len);
	round_sizes->allowances = g_new(int64_t, sizes->len);
	round_sizes->order = g_new(uint32_t, sizes->len);
	round_sizes->place = g_new(uint32_t, sizes->len);
	for (guint index = 0; index < sizes->len; index++)
		add_point(round_sizes, g_array_index(sizes, struct rf_size, index));
	for (uint32_t point = 0; point < round_sizes->grid->count; point++)
		round_sizes->order[point] = point;
	/* The sort is stable and points were added by rate, so the lower rate comes first among equal allowances. */
	g_qsort_with_data(round_sizes->order, (int)round_sizes->grid->count, sizeof(uint32_t), compare_points,
			  round_sizes->allowances);
	for (uint32_t place = 0; place < round_sizes->grid->count; place++)
		round_sizes->place[round_sizes->order[place]] = place;
}

static void free_round_sizes(void *data)
{
	rf_round_sizes *round_sizes = data;
	rf_grid_free(round_sizes->grid);
	g_free(round_sizes->sizes);
	g_free(round_sizes->allowances);
	g_free(round_sizes->order);
	g_free(round_sizes->place);
	g_free(round_sizes);
}

rf_round_sizes_cache *rf_round_sizes_cache_new(int64_t horizon_us, const rf_zone *zone, struct rf_share utilization_p95)
{
	rf_round_sizes_cache *cache = g_new(rf_round_sizes_cache, 1);
	*cache = (rf_round_sizes_cache){ horizon_us, zone, utilization_p95,
					 g_ptr_array_new_with_free_func(free_round_sizes) };
	return cache;
}

void rf_round_sizes_cache_free(rf_round_sizes_cache *cache)
{
	if (cache)
		g_ptr_array_unref(cache->all);
	g_free(cache);
}

static bool same_shape(const struct rf_rule *a, const struct rf_rule *b)
{
	return a->algorithm == b->algorithm && a->rate.period_us == b->rate.period_us && a->months == b->months &&
	       a->delay == b->delay && a->align == b->align && a->count_refused == b->count_refused &&
	       a->on_completion == b->on_completion && a->ban_us == b->ban_us && a->expire_us == b->expire_us &&
	       a->reserves == b->reserves && a->decimals == b->decimals && a->unit == b->unit;
}

const rf_round_sizes *rf_round_sizes_for(rf_round_sizes_cache *cache, const struct rf_rule *rule,
					 const struct rf_gateway *gateway, GError **error)
{
	struct rf_rule shape = *rule;
	if (rf_rule_has_burst(rule))
		shape.rate.period_us = MAX(rule->rate.period_us, cache->horizon_us);
	for (guint index = 0; index < cache->all->len; index++) {
		const rf_round_sizes *known = cache->all->pdata[index];
		if (known->gateway == gateway && same_shape(&known->shape, &shape))
			return known;
	}
	rf_round_sizes *round_sizes = g_new(rf_round_sizes, 1);
	*round_sizes = (rf_round_sizes){
		.shape = shape, .gateway = gateway, .horizon_us = cache->horizon_us, .zone = cache->zone
	};
	fill(round_sizes, cache->utilization_p95);
	if (!round_sizes->grid->count) {
		free_round_sizes(round_sizes);
		rf_fail(error, "%s takes no rate per %s (try another --horizon, or pin the limit)",
			rule->algorithm->name, rf_duration_spec(shape.rate.period_us).text);
		return NULL;
	}
	g_ptr_array_add(cache->all, round_sizes);
	return round_sizes;
}

size_t rf_round_sizes_lower_count(const rf_round_sizes *round_sizes, size_t point)
{
	struct rf_size size = round_sizes->sizes[point];
	while (point-- > 0)
		if (round_sizes->sizes[point].count < size.count && round_sizes->sizes[point].burst <= size.burst)
			return point;
	return RF_NO_POINT;
}

size_t rf_round_sizes_lower_burst(const rf_round_sizes *round_sizes, size_t point)
{
	return point && round_sizes->sizes[point - 1].count == round_sizes->sizes[point].count ? point - 1
											       : RF_NO_POINT;
}
