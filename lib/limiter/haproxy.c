/*
 * Mirrors HAProxy's http_req_rate, where a request is tracked first and then denied with `gt N`. The rate is estimated
 * from two weighted windows on a millisecond clock, and rounded down. The windows begin with a key's first request, and
 * begin again once a whole window has stayed empty.
 */
#include "limiter/two_windows.h"

struct entry {
	struct rf_two_windows windows;
	int64_t last_ms;
};

static bool prepare(struct rf_limiter *limiter, GError **error)
{
	if (limiter->rule.rate.period_us % RF_MS_US != 0)
		return rf_fail(error, "HAProxy's period is whole milliseconds (try 100/10s)");
	return rf_budget_prepare(limiter, limiter->rule.rate.count, 1, error);
}

static int64_t period_ms(const struct rf_limiter *limiter)
{
	return limiter->rule.rate.period_us / RF_MS_US;
}

static struct rf_two_windows windows_at(const struct rf_limiter *limiter, const struct entry *entry, int64_t now_ms)
{
	struct rf_two_windows windows = entry->windows;
	bool expired = limiter->rule.expire_us && (now_ms - entry->last_ms) * RF_MS_US >= limiter->rule.expire_us;
	if (expired || !rf_two_windows_roll(&windows, now_ms, period_ms(limiter)))
		return (struct rf_two_windows){ .begin = now_ms };
	return windows;
}

static struct rf_verdict peek(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	int64_t now_ms = rf_floor_div(now_us, RF_MS_US);
	struct rf_two_windows windows = windows_at(limiter, state, now_ms);
	int64_t length_ms = period_ms(limiter);
	int64_t weighted_previous =
		(int64_t)rf_divide_wide(rf_two_windows_weighted_previous(&windows, now_ms, length_ms), length_ms);
	return rf_budget_verdict(limiter, weighted_previous + windows.current, cost);
}

static void commit(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost,
		   G_GNUC_UNUSED bool admitted)
{
	if (cost == 0)
		return;
	struct entry *entry = state;
	int64_t now_ms = rf_floor_div(now_us, RF_MS_US);
	*entry = (struct entry){ windows_at(limiter, entry, now_ms), now_ms };
	entry->windows.current = rf_budget_add(entry->windows.current, cost, 1);
}

static int64_t retry_after(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	const struct entry *entry = state;
	struct rf_two_windows windows = windows_at(limiter, entry, rf_floor_div(now_us, RF_MS_US));
	int64_t length_ms = period_ms(limiter);
	int64_t admission_ms =
		rf_two_windows_admission_time(windows, length_ms, limiter->most_cost - cost, length_ms - 1);
	if (limiter->rule.expire_us)
		admission_ms = MIN(admission_ms, entry->last_ms + rf_ceil_div(limiter->rule.expire_us, RF_MS_US));
	return admission_ms * RF_MS_US - now_us;
}

/*
 * A caller can send a whole limit at the very end of a window, and then keep to the rate, rounded up. If entries expire
 * sooner than the period, it gets a whole limit after each expiry.
 */
static rf_int128 allowance(const struct rf_limiter *limiter, int64_t span_us)
{
	struct rf_rate rate = limiter->rule.rate;
	if (limiter->rule.expire_us)
		rate.period_us = MIN(rate.period_us, limiter->rule.expire_us);
	return rate.count + rf_scale_up(rate.count, span_us, rate.period_us);
}

const struct rf_algorithm rf_haproxy = {
	.name = "haproxy",
	.summary = "HAProxy's http_req_rate: two weighted windows from a key's first request, in which refusals count",
	.gateway = "haproxy",
	.takes = RF_TAKES_RATE | RF_TAKES_COUNT_REFUSED | RF_TAKES_EXPIRE,
	.counts_refused = true,
	.counts_whole = true,
	.state_bytes = sizeof(struct entry),
	.prepare = prepare,
	.peek = peek,
	.commit = commit,
	.allowance = allowance,
	.retry_after = retry_after,
};
