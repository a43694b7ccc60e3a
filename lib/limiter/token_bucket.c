/*
 * Defines the token bucket, and Envoy's local rate limit, which behaves the same. The bucket holds `burst` tokens,
 * starts full and refills continuously at `rate`. Its operations are in bucket.c.
 */
#include "limiter/bucket.h"

/* A refund fills the bucket no further than to its capacity. */
static void refund(const struct rf_limiter *limiter, void *state, int64_t now_us, struct rf_reservation unused)
{
	struct rf_bucket *bucket = state;
	rf_bucket_commit(limiter, state, now_us, 0, true);
	bucket->used = MAX(bucket->used - unused.cost * (limiter->is_wide ? 1 : limiter->ticks_per_cost), 0);
}

const struct rf_algorithm rf_token_bucket = {
	.name = "token-bucket",
	.summary = "a bucket of `burst` tokens that starts full and refills continuously",
	.family = RF_FAMILY_TOKEN_BUCKET,
	.takes = RF_TAKES_RATE | RF_TAKES_BURST | RF_TAKES_COUNT_REFUSED | RF_TAKES_COMPLETION,
	.state_bytes = sizeof(struct rf_bucket),
	.prepare = rf_bucket_prepare,
	.peek = rf_bucket_peek,
	.commit = rf_bucket_commit,
	.allowance = rf_bucket_allowance,
	.retry_after = rf_bucket_retry_after,
	.refund = refund,
};

const struct rf_algorithm rf_envoy_local = {
	.name = "envoy-local",
	.summary = "Envoy's local rate limit from 1.31: a token bucket whose `burst` is max_tokens",
	.gateway = "envoy",
	.family = RF_FAMILY_TOKEN_BUCKET,
	.takes = RF_TAKES_RATE | RF_TAKES_BURST,
	.state_bytes = sizeof(struct rf_bucket),
	.prepare = rf_bucket_prepare,
	.peek = rf_bucket_peek,
	.commit = rf_bucket_commit,
	.allowance = rf_bucket_allowance,
	.retry_after = rf_bucket_retry_after,
};
