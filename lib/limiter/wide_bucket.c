/*
 * Implements the bucket of a rule with decimals. A month of dollars in trillionths would not fit the ticks of bucket.c,
 * so this one keeps whole units of cost, and beside them the fraction that has been refilled.
 */
#include "limiter/bucket.h"

struct wide_bucket {
	struct rf_bucket whole; /* `used` is rounded up */
	int64_t regained; /* by this much, in 1 / period_us of a unit */
};

bool rf_wide_bucket_prepare(struct rf_limiter *limiter, GError **error)
{
	limiter->is_wide = true;
	limiter->state_bytes += sizeof(struct wide_bucket) - sizeof(struct rf_bucket);
	return rf_budget_prepare(limiter, limiter->rule.burst, rf_ticks_for_utilization(limiter->rule.burst), error);
}

static struct wide_bucket refilled(const struct rf_limiter *limiter, const struct wide_bucket *bucket, int64_t now_us)
{
	struct rf_rate rate = limiter->rule.rate;
	if (bucket->whole.used == 0)
		return (struct wide_bucket){ { 0, now_us }, 0 };
	now_us = MAX(now_us, bucket->whole.last_us);
	rf_int128 regained = bucket->regained + (rf_int128)(now_us - bucket->whole.last_us) * rate.count;
	rf_int128 used = bucket->whole.used - regained / rate.period_us;
	if (used <= 0)
		return (struct wide_bucket){ { 0, now_us }, 0 };
	return (struct wide_bucket){ { (int64_t)used, now_us }, (int64_t)(regained % rate.period_us) };
}

struct rf_verdict rf_wide_bucket_peek(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	struct wide_bucket bucket = refilled(limiter, state, now_us);
	if (bucket.whole.used > limiter->most_cost)
		return rf_budget_verdict(limiter, limiter->capacity, cost);
	rf_int128 regained = (rf_int128)bucket.regained * limiter->ticks_per_cost / limiter->rule.rate.period_us;
	return rf_budget_verdict(limiter, bucket.whole.used * limiter->ticks_per_cost - (int64_t)regained, cost);
}

void rf_wide_bucket_commit(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost, bool admitted)
{
	struct wide_bucket *bucket = state;
	*bucket = refilled(limiter, bucket, now_us);
	int64_t after = rf_budget_add(bucket->whole.used, cost, 1);
	if (admitted || after <= limiter->most_cost)
		bucket->whole.used = after;
	else if (bucket->whole.used <= limiter->most_cost)
		*bucket = (struct wide_bucket){ { limiter->most_cost, bucket->whole.last_us }, 0 };
}

int64_t rf_wide_bucket_wait_us(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t most_used)
{
	struct wide_bucket bucket = refilled(limiter, state, now_us);
	struct rf_rate rate = limiter->rule.rate;
	rf_int128 excess = (rf_int128)(bucket.whole.used - most_used) * rate.period_us - bucket.regained;
	return bucket.whole.last_us - now_us + (int64_t)MIN((excess + rate.count - 1) / rate.count, RF_MOST_TICKS);
}
