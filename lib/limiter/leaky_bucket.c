/*
 * Implements the leaky bucket as a queue. It admits what a token bucket would, and delays each request until those
 * before it have drained.
 */
#include "limiter/bucket.h"

static bool prepare(struct rf_limiter *limiter, GError **error)
{
	limiter->holds = true;
	return rf_bucket_prepare(limiter, error);
}

static __attribute__((noinline)) struct rf_verdict peek_wide(const struct rf_limiter *limiter, const void *state,
							     int64_t now_us, int64_t cost)
{
	struct rf_verdict verdict = rf_wide_bucket_peek(limiter, state, now_us, cost);
	if (rf_admits(verdict) && verdict.used > 0)
		verdict.delay_us = rf_wide_bucket_wait_us(limiter, state, now_us, 0);
	return verdict;
}

static struct rf_verdict peek(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	if (G_UNLIKELY(limiter->is_wide))
		return peek_wide(limiter, state, now_us, cost);
	struct rf_verdict verdict = rf_budget_verdict(limiter, rf_bucket_used(limiter, state, now_us), cost);
	if (rf_admits(verdict) && verdict.used > 0)
		verdict.delay_us = rf_ceil_div(verdict.used, limiter->refill_ticks);
	return verdict;
}

const struct rf_algorithm rf_leaky_bucket = {
	.name = "leaky-bucket",
	.summary = "a queue of `burst` requests that lets them out evenly, and so delays them",
	.family = RF_FAMILY_LEAKY_BUCKET,
	.takes = RF_TAKES_RATE | RF_TAKES_BURST,
	.state_bytes = sizeof(struct rf_bucket),
	.prepare = prepare,
	.peek = peek,
	.commit = rf_bucket_commit,
	.allowance = rf_bucket_allowance,
	.retry_after = rf_bucket_retry_after,
};
