/*
 * The round numbers that a recommendation may choose for one kind of limit, ranked by what they allow. A size is a
 * limit's count and burst; a point is the index of one round size, and of its rule in the grid.
 */
#pragma once

#include "base/round_numbers.h"
#include "gateway/gateway.h"
#include "replay/grid/grid.h"

#define RF_LARGEST_ROUND INT64_C(1000000000000)
#define RF_NO_POINT SIZE_MAX

/* The numbers of a limit. */
struct rf_size {
	int64_t count; /* per period of the rule; for a concurrency cap, the max */
	int64_t burst; /* the capacity; 0 for an algorithm that has none */
};

/* Both numbers times `factor`, each raised to a whole number. */
struct rf_size rf_size_times(struct rf_size size, struct rf_share factor);
/* Both numbers times `margin`, each raised to a round number. */
struct rf_size rf_size_with_margin(struct rf_size size, struct rf_share margin);

static inline bool rf_size_covers(struct rf_size size, struct rf_size other)
{
	return size.count >= other.count && size.burst >= other.burst;
}

/* Whether neither the rate nor the allowance is above the ceiling's. A ceiling of zeros is none. */
static inline bool rf_size_is_within(struct rf_size size, struct rf_size ceiling)
{
	return !ceiling.count ||
	       (size.count <= ceiling.count && size.count + size.burst <= ceiling.count + ceiling.burst);
}

static inline struct rf_size rf_size_max(struct rf_size a, struct rf_size b)
{
	return (struct rf_size){ MAX(a.count, b.count), MAX(a.burst, b.burst) };
}

/* Every round size of one kind of limit. Points are numbered by count, and then by burst. */
typedef struct rf_round_sizes {
	struct rf_rule shape; /* what all the rules share: everything but their size */
	const struct rf_gateway *gateway; /* optional: the rules are then in numbers that it can express */
	int64_t horizon_us;
	const rf_zone *zone;
	rf_grid *grid;
	struct rf_size *sizes; /* by point */
	int64_t *allowances; /* by point */
	uint32_t *order; /* the points by allowance, and then by rate */
	uint32_t *place; /* by point, where it stands in `order` */
} rf_round_sizes;

/* The round sizes that one recommendation has needed so far. Limits of one shape share theirs. */
typedef struct rf_round_sizes_cache {
	int64_t horizon_us;
	const rf_zone *zone;
	struct rf_share utilization_p95;
	GPtrArray *all;
} rf_round_sizes_cache;

rf_round_sizes_cache *rf_round_sizes_cache_new(int64_t horizon_us, const rf_zone *zone,
					       struct rf_share utilization_p95);
void rf_round_sizes_cache_free(rf_round_sizes_cache *cache);

/*
 * The round sizes for limits like `rule`, which `cache` owns. A window keeps its length. A bucket's rate is per
 * horizon, or per its own period if that is longer, and it refills in between a second and that time.
 */
const rf_round_sizes *rf_round_sizes_for(rf_round_sizes_cache *cache, const struct rf_rule *rule,
					 const struct rf_gateway *gateway, GError **error);

struct rf_rule rf_round_sizes_rule(const rf_round_sizes *round_sizes, struct rf_size size);
/* The least size that is no tighter than `rule`. It need not be round. */
struct rf_size rf_round_sizes_cover(const rf_round_sizes *round_sizes, const struct rf_rule *rule);
/* The point that is one step tighter in one number; RF_NO_POINT if there is none. */
size_t rf_round_sizes_lower_count(const rf_round_sizes *round_sizes, size_t point);
size_t rf_round_sizes_lower_burst(const rf_round_sizes *round_sizes, size_t point);

/* Whether the rule bounds a rate within the horizon, and so is neither a quota nor a concurrency cap. */
static inline bool rf_rule_paces(const struct rf_rule *rule, int64_t horizon_us)
{
	return !rf_rule_caps_concurrency(rule) && rule->rate.period_us <= horizon_us;
}
