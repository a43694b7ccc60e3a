/* Sets a limiter's capacity in ticks, and refuses a capacity that could overflow. */
#include "limiter/budget.h"

bool rf_budget_prepare(struct rf_limiter *limiter, int64_t most_cost, int64_t ticks_per_cost, GError **error)
{
	if (most_cost > RF_MOST_TICKS / ticks_per_cost)
		return rf_fail(error,
			       "a budget of %s is too large to count exactly at this rate (the most is %s; a rounder "
			       "rate allows more)",
			       rf_decimal_words(most_cost, limiter->rule.decimals).text,
			       rf_decimal_words(RF_MOST_TICKS / ticks_per_cost, limiter->rule.decimals).text);
	limiter->most_cost = most_cost;
	limiter->ticks_per_cost = ticks_per_cost;
	limiter->capacity = most_cost * ticks_per_cost;
	limiter->bp_per_tick = RF_FULL_BP / (double)limiter->capacity;
	return true;
}
