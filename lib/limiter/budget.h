/*
 * Provides the arithmetic that all algorithms share. A budget is the cost that a key may use. It is counted in ticks, a
 * fraction of one unit of cost that each algorithm chooses so that integers are exact.
 */
#pragma once

#include "limiter/limiter.h"

/* No capacity, charge or debt is larger, so two of them add up safely. */
#define RF_MOST_TICKS (INT64_C(1) << 61)

/* Sets the capacity to `most_cost` units of `ticks_per_cost`, unless that could overflow. */
bool rf_budget_prepare(struct rf_limiter *limiter, int64_t most_cost, int64_t ticks_per_cost, GError **error);

/* The fewest ticks per cost with which a basis point of the budget is a whole number of ticks. */
static inline int64_t rf_ticks_for_utilization(int64_t most_cost)
{
	return RF_FULL_BP / rf_gcd(most_cost, RF_FULL_BP);
}

/* Admits at once if what is left covers the cost. `used` may exceed the capacity. */
static inline struct rf_verdict rf_budget_verdict(const struct rf_limiter *limiter, int64_t used, int64_t cost)
{
	used = MIN(used, limiter->capacity);
	bool covered = cost <= limiter->most_cost && cost * limiter->ticks_per_cost <= limiter->capacity - used;
	return (struct rf_verdict){ used, covered ? 0 : RF_ABSENT };
}

/* Returns used + amount x ticks_each, but at most RF_MOST_TICKS. */
static inline int64_t rf_budget_add(int64_t used, int64_t amount, int64_t ticks_each)
{
	int64_t ticks;
	if (__builtin_mul_overflow(amount, ticks_each, &ticks) || ticks > RF_MOST_TICKS - used)
		return RF_MOST_TICKS;
	return used + ticks;
}
