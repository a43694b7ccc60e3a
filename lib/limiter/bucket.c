/*
 * Implements the operations of a continuously refilled bucket, which the token bucket, the leaky bucket, GCRA and
 * Traefik's limiter share. Amounts are in ticks, a fraction of a request small enough to keep the arithmetic exact.
 */
#include "limiter/bucket.h"

bool rf_bucket_prepare_ticks(struct rf_limiter *limiter, int64_t ticks_per_cost, int64_t refill_ticks, GError **error)
{
	limiter->refill_ticks = refill_ticks;
	limiter->most_elapsed = RF_MOST_TICKS / refill_ticks + 1;
	int64_t most_cost = limiter->rule.burst + limiter->rule.algorithm->burst_offset;
	return rf_budget_prepare(limiter, most_cost, ticks_per_cost, error);
}

bool rf_bucket_prepare(struct rf_limiter *limiter, GError **error)
{
	struct rf_rate rate = rf_rate_reduced(limiter->rule.rate);
	if (limiter->rule.decimals)
		return rf_wide_bucket_prepare(limiter, error);
	return rf_bucket_prepare_ticks(limiter, rate.period_us, rate.count, error);
}

struct rf_verdict rf_bucket_peek(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	if (G_UNLIKELY(limiter->is_wide))
		return rf_wide_bucket_peek(limiter, state, now_us, cost);
	return rf_budget_verdict(limiter, rf_bucket_used(limiter, state, now_us), cost);
}

void rf_bucket_commit(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost, bool admitted)
{
	if (G_UNLIKELY(limiter->is_wide)) {
		rf_wide_bucket_commit(limiter, state, now_us, cost, admitted);
		return;
	}
	struct rf_bucket *bucket = state;
	int64_t before = rf_bucket_used(limiter, bucket, now_us);
	int64_t after = rf_budget_add(before, cost, limiter->ticks_per_cost);
	/* A refusal that is charged takes the tokens that are left, but does not overdraw the bucket. */
	if (!admitted && after > limiter->capacity)
		after = MAX(before, limiter->capacity);
	/* `last_us` must not move back, or the same interval would refill the bucket twice. */
	bucket->last_us = bucket->used ? MAX(bucket->last_us, now_us) : now_us;
	bucket->used = after;
}

int64_t rf_bucket_retry_after(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	if (limiter->is_wide)
		return rf_wide_bucket_wait_us(limiter, state, now_us, limiter->most_cost - cost);
	const struct rf_bucket *bucket = state;
	int64_t shortfall_ticks = bucket->used + cost * limiter->ticks_per_cost - limiter->capacity;
	return bucket->last_us + rf_ceil_div(shortfall_ticks, limiter->refill_ticks) - now_us;
}

rf_int128 rf_bucket_allowance(const struct rf_limiter *limiter, int64_t span_us)
{
	if (limiter->is_wide)
		return limiter->most_cost +
		       (rf_int128)span_us * limiter->rule.rate.count / limiter->rule.rate.period_us;
	return (limiter->capacity + (rf_int128)span_us * limiter->refill_ticks) / limiter->ticks_per_cost;
}
