/*
 * Mirrors Envoy's local rate limit before 1.31, a bucket to which a timer adds the rate's count at each interval. A log
 * does not show the timer's phase, so here it fires at multiples of the interval since the epoch.
 */
#include "limiter/budget.h"

#define SHORTEST_INTERVAL_US (50 * RF_MS_US)

struct tokens {
	int64_t used, last_fill;
};

static bool prepare(struct rf_limiter *limiter, GError **error)
{
	int64_t interval_us = limiter->rule.rate.period_us;
	if (interval_us < SHORTEST_INTERVAL_US || interval_us % RF_MS_US != 0)
		return rf_fail(error, "Envoy's fill interval is whole milliseconds, and at least 50ms");
	limiter->most_elapsed = RF_MOST_TICKS / limiter->rule.rate.count + 1;
	return rf_budget_prepare(limiter, limiter->rule.burst, 1, error);
}

static struct tokens tokens_at(const struct rf_limiter *limiter, const struct tokens *tokens, int64_t now_us)
{
	int64_t fill = rf_floor_div(now_us, limiter->rule.rate.period_us);
	int64_t fills = CLAMP(fill - tokens->last_fill, 0, limiter->most_elapsed);
	int64_t used = tokens->used - fills * limiter->rule.rate.count;
	return used > 0 ? (struct tokens){ used, tokens->last_fill + fills } : (struct tokens){ 0, fill };
}

static struct rf_verdict peek(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	return rf_budget_verdict(limiter, tokens_at(limiter, state, now_us).used, cost);
}

static void commit(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost,
		   G_GNUC_UNUSED bool admitted)
{
	struct tokens *tokens = state;
	*tokens = tokens_at(limiter, tokens, now_us);
	tokens->used = rf_budget_add(tokens->used, cost, 1);
}

static rf_int128 allowance(const struct rf_limiter *limiter, int64_t span_us)
{
	struct rf_rate rate = limiter->rule.rate;
	return limiter->capacity + (rf_int128)rf_ceil_div(span_us, rate.period_us) * MIN(rate.count, limiter->capacity);
}

const struct rf_algorithm rf_envoy_timer = {
	.name = "envoy-timer",
	.summary = "Envoy's local rate limit before 1.31: a bucket that a timer refills in steps",
	.gateway = "envoy",
	.takes = RF_TAKES_RATE | RF_TAKES_BURST,
	.state_bytes = sizeof(struct tokens),
	.prepare = prepare,
	.peek = peek,
	.commit = commit,
	.allowance = allowance,
};
