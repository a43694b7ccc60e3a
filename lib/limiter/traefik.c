/*
 * Mirrors Traefik's rateLimit, a token bucket with two differences. It delays a request whose token is nearly due
 * instead of refusing it, and it forgets a key after a short idle time, so that the key's bucket is full again.
 */
#include "limiter/bucket.h"

#define SECOND_NS INT64_C(1000000000)
#define NS_PER_US 1000

struct expiring_bucket {
	struct rf_bucket bucket;
	int64_t expiry_us;
};

static int64_t whole_per_second(const struct rf_limiter *limiter)
{
	rf_int128 count = (rf_int128)limiter->refill_ticks * RF_SECOND_US / limiter->ticks_per_cost;
	return (int64_t)MIN(count, SECOND_NS);
}

static int64_t lifetime_us(const struct rf_limiter *limiter)
{
	struct rf_rate rate = limiter->rule.rate;
	if ((rf_int128)rate.count * RF_SECOND_US >= rate.period_us)
		return 2 * RF_SECOND_US;
	return (1 + rate.period_us / RF_SECOND_US / rate.count) * RF_SECOND_US;
}

static bool prepare(struct rf_limiter *limiter, GError **error)
{
	if (!rf_bucket_prepare(limiter, error))
		return false;
	int64_t per_second = whole_per_second(limiter);
	int64_t longest_hold_ns = SECOND_NS / (2 * MAX(per_second, 1));
	/* Traefik cuts the wait to whole nanoseconds before it compares. */
	limiter->slack_ticks = (int64_t)(((rf_int128)(longest_hold_ns + 1) * limiter->refill_ticks - 1) / NS_PER_US);
	limiter->holds = true;
	return true;
}

static struct rf_verdict peek(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	const struct expiring_bucket *entry = state;
	int64_t used = now_us < entry->expiry_us ? rf_bucket_used(limiter, &entry->bucket, now_us) : 0;
	struct rf_verdict verdict = rf_budget_verdict(limiter, used, cost);
	if (rf_admits(verdict) || cost > limiter->most_cost)
		return verdict;
	int64_t shortfall_ticks = used + cost * limiter->ticks_per_cost - limiter->capacity;
	if (shortfall_ticks <= limiter->slack_ticks)
		verdict.delay_us = rf_ceil_div(shortfall_ticks, limiter->refill_ticks);
	return verdict;
}

static void commit(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost, bool admitted)
{
	struct expiring_bucket *entry = state;
	if (now_us >= entry->expiry_us)
		entry->bucket.used = 0;
	rf_bucket_commit(limiter, &entry->bucket, now_us, cost, admitted);
	entry->expiry_us = rf_floor_div(entry->bucket.last_us, RF_SECOND_US) * RF_SECOND_US + lifetime_us(limiter);
}

/*
 * A caller that pauses until its bucket is forgotten gains a whole burst, and loses the refill during the pause. The
 * shortest such pause is the bucket's lifetime less one second.
 */
static rf_int128 allowance(const struct rf_limiter *limiter, int64_t span_us)
{
	int64_t cycle_us = lifetime_us(limiter), pause_us = cycle_us - RF_SECOND_US;
	int64_t pauses = span_us > pause_us ? rf_ceil_div(span_us - pause_us, cycle_us) : 0;
	rf_int128 at_once = limiter->capacity + limiter->slack_ticks;
	rf_int128 gain = at_once - (rf_int128)pause_us * limiter->refill_ticks;
	return (at_once + (rf_int128)span_us * limiter->refill_ticks + pauses * MAX(gain, 0)) / limiter->ticks_per_cost;
}

const struct rf_algorithm rf_traefik = {
	.name = "traefik",
	.summary = "Traefik's rateLimit: a bucket that holds requests briefly, and is full again after a short pause",
	.gateway = "traefik",
	.takes = RF_TAKES_RATE | RF_TAKES_BURST,
	.no_default_burst = true,
	.counts_whole = true,
	.state_bytes = sizeof(struct expiring_bucket),
	.prepare = prepare,
	.peek = peek,
	.commit = commit,
	.allowance = allowance,
	.retry_after = rf_bucket_retry_after,
};
