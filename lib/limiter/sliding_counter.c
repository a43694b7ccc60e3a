/*
 * Implements the sliding window counter. It estimates usage as the current window's count, plus the previous window's
 * count weighted by how much of it a sliding window would still cover.
 */
#include "limiter/two_windows.h"

/*
 * A tick is a basis point of a request, or with decimals as large as a basis point of the limit allows. Rounding
 * the estimate up to ticks then changes no verdict or utilization.
 */
static bool prepare(struct rf_limiter *limiter, GError **error)
{
	int64_t count = limiter->rule.rate.count;
	return rf_budget_prepare(limiter, count, limiter->rule.decimals ? rf_ticks_for_utilization(count) : RF_FULL_BP,
				 error);
}

static struct rf_two_windows windows_at(const struct rf_limiter *limiter, const void *state, int64_t now_us)
{
	struct rf_two_windows windows = *(const struct rf_two_windows *)state;
	int64_t length_us = limiter->rule.rate.period_us;
	if (rf_two_windows_roll(&windows, now_us, length_us))
		return windows;
	return (struct rf_two_windows){ .begin = rf_floor_div(now_us, length_us) * length_us };
}

static struct rf_verdict peek(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	struct rf_two_windows windows = windows_at(limiter, state, now_us);
	int64_t length_us = limiter->rule.rate.period_us;
	uint16_t ticks = (uint16_t)limiter->ticks_per_cost; /* a narrow factor is quicker to multiply by */
	rf_int128 used = (rf_int128)windows.current * ticks;
	if (windows.previous)
		used += rf_divide_wide(rf_two_windows_weighted_previous(&windows, now_us, length_us) * ticks +
					       length_us - 1,
				       length_us);
	return rf_budget_verdict(limiter, (int64_t)MIN(used, limiter->capacity), cost);
}

static void commit(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost,
		   G_GNUC_UNUSED bool admitted)
{
	struct rf_two_windows *windows = state;
	*windows = windows_at(limiter, state, now_us);
	windows->current = rf_budget_add(windows->current, cost, 1);
}

/* A refund goes to the window that was charged, if that is the current or the previous one. */
static void refund(const struct rf_limiter *limiter, void *state, int64_t now_us, struct rf_reservation unused)
{
	struct rf_two_windows *windows = state;
	*windows = windows_at(limiter, state, now_us);
	int64_t *count = unused.taken_us >= windows->begin ? &windows->current : &windows->previous;
	if (unused.taken_us >= windows->begin - limiter->rule.rate.period_us)
		*count = MAX(*count - unused.cost, 0);
}

static int64_t retry_after(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	struct rf_two_windows windows = windows_at(limiter, state, now_us);
	return rf_two_windows_admission_time(windows, limiter->rule.rate.period_us, limiter->most_cost - cost, 0) -
	       now_us;
}

/* A caller can send a whole limit at the very end of a window, and then keep to the rate. */
static rf_int128 allowance(const struct rf_limiter *limiter, int64_t span_us)
{
	struct rf_rate rate = limiter->rule.rate;
	return rate.count + (rf_int128)rate.count * span_us / rate.period_us;
}

const struct rf_algorithm rf_sliding_counter = {
	.name = "sliding-counter",
	.summary = "this window's count plus a fading share of the last one's",
	.family = RF_FAMILY_SLIDING_COUNTER,
	.takes = RF_TAKES_RATE | RF_TAKES_COUNT_REFUSED | RF_TAKES_COMPLETION,
	.state_bytes = sizeof(struct rf_two_windows),
	.prepare = prepare,
	.peek = peek,
	.commit = commit,
	.allowance = allowance,
	.retry_after = retry_after,
	.refund = refund,
};

const struct rf_algorithm rf_kong_sliding = {
	.name = "kong-sliding",
	.summary = "Kong's rate-limiting-advanced plugin: a sliding counter in which refusals count",
	.gateway = "kong",
	.family = RF_FAMILY_SLIDING_COUNTER,
	.takes = RF_TAKES_RATE | RF_TAKES_COUNT_REFUSED,
	.counts_refused = true,
	.state_bytes = sizeof(struct rf_two_windows),
	.prepare = prepare,
	.peek = peek,
	.commit = commit,
	.allowance = allowance,
	.retry_after = retry_after,
};
