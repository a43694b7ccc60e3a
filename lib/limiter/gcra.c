/*
 * Mirrors the generic cell rate algorithm (GCRA) of redis-cell and throttled. It is a token bucket whose ticks are
 * nanoseconds: the used ticks are GCRA's theoretical arrival time minus the present. The one difference is that the
 * interval between requests is rounded down to whole nanoseconds.
 */
#include "limiter/bucket.h"

#define NS_PER_US 1000

static bool prepare(struct rf_limiter *limiter, GError **error)
{
	/* Rounding the interval of a millionth of a dollar would change the rate, so decimals are counted exactly. */
	if (limiter->rule.decimals)
		return rf_bucket_prepare(limiter, error);
	int64_t interval_ns = limiter->rule.rate.period_us * NS_PER_US / limiter->rule.rate.count;
	if (interval_ns == 0)
		return rf_fail(error, "gcra cannot go faster than a request a nanosecond (try token-bucket)");
	return rf_bucket_prepare_ticks(limiter, interval_ns, NS_PER_US, error);
}

const struct rf_algorithm rf_gcra = {
	.name = "gcra",
	.summary = "the generic cell rate algorithm of redis-cell, where `burst` is max_burst + 1",
	.gateway = "redis-cell",
	.family = RF_FAMILY_TOKEN_BUCKET,
	.takes = RF_TAKES_RATE | RF_TAKES_BURST,
	.state_bytes = sizeof(struct rf_bucket),
	.prepare = prepare,
	.peek = rf_bucket_peek,
	.commit = rf_bucket_commit,
	.allowance = rf_bucket_allowance,
	.retry_after = rf_bucket_retry_after,
};
