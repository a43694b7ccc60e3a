/*
 * Mirrors nginx's limit_req, which keeps a backlog in thousandths of a request on a millisecond clock. Here `used` is
 * nginx's `excess` plus the last request, so that the state of a key that nginx has not seen is all zeros.
 */
#include "limiter/bucket.h"

#define THOUSANDTHS 1000
#define MS_PER_SECOND 1000
#define MOST_NUMBER 1000000000

struct backlog {
	int64_t used, last_ms;
};

static bool prepare(struct rf_limiter *limiter, GError **error)
{
	const struct rf_rule *rule = &limiter->rule;
	rf_int128 scaled = (rf_int128)rule->rate.count * RF_MINUTE_US;
	rf_int128 per_minute = scaled / rule->rate.period_us;
	if (scaled % rule->rate.period_us != 0)
		return rf_fail(error, "nginx takes a whole number of requests a second or a minute, which %s is not",
			       rf_rate_spec(rule->rate).text);
	if (per_minute / 60 > MOST_NUMBER || rule->burst > MOST_NUMBER ||
	    (rule->delay != RF_NODELAY && (rule->delay < 0 || rule->delay > MOST_NUMBER)))
		return rf_fail(error, "nginx's rate a second, burst and delay go up to %s",
			       rf_count_words(MOST_NUMBER).text);
	limiter->holds = rule->delay < rule->burst;
	/* The refill is in thousandths a second, rounded down: 10r/m is 166. */
	return rf_bucket_prepare_ticks(limiter, THOUSANDTHS, (int64_t)(per_minute * THOUSANDTHS / 60), error);
}

static int64_t used_at(const struct rf_limiter *limiter, const struct backlog *backlog, int64_t now_ms)
{
	int64_t elapsed_ms = CLAMP(now_ms - backlog->last_ms, 0, limiter->most_elapsed);
	int64_t used = backlog->used - elapsed_ms * limiter->refill_ticks / MS_PER_SECOND;
	return MAX(used, 0);
}

static struct rf_verdict peek(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	struct rf_verdict verdict =
		rf_budget_verdict(limiter, used_at(limiter, state, rf_floor_div(now_us, RF_MS_US)), cost);
	if (limiter->holds && rf_admits(verdict)) {
		int64_t over = verdict.used - limiter->rule.delay * THOUSANDTHS;
		verdict.delay_us = MAX(over, 0) * MS_PER_SECOND / limiter->refill_ticks * RF_MS_US;
	}
	return verdict;
}

static void commit(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost,
		   G_GNUC_UNUSED bool admitted)
{
	/* Storing the drained backlog would round it, and nginx stores nothing for a refusal. */
	if (cost == 0)
		return;
	struct backlog *backlog = state;
	int64_t now_ms = rf_floor_div(now_us, RF_MS_US);
	*backlog = (struct backlog){ rf_budget_add(used_at(limiter, backlog, now_ms), cost, THOUSANDTHS),
				     backlog->used ? MAX(backlog->last_ms, now_ms) : now_ms };
}

static int64_t retry_after(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	const struct backlog *backlog = state;
	int64_t shortfall_ticks = backlog->used + cost * THOUSANDTHS - limiter->capacity;
	return (backlog->last_ms + rf_ceil_div(shortfall_ticks * MS_PER_SECOND, limiter->refill_ticks)) * RF_MS_US -
	       now_us;
}

static rf_int128 allowance(const struct rf_limiter *limiter, int64_t span_us)
{
	return (limiter->capacity + (rf_int128)rf_ceil_div(span_us, RF_MS_US) * limiter->refill_ticks / MS_PER_SECOND) /
	       THOUSANDTHS;
}

const struct rf_algorithm rf_nginx = {
	.name = "nginx",
	.summary =
		"nginx's limit_req: `burst` + 1 pass at once, and wait their turn unless `nodelay` or `delay` is set",
	.gateway = "nginx",
	.family = RF_FAMILY_NGINX,
	.takes = RF_TAKES_RATE | RF_TAKES_BURST | RF_TAKES_DELAY,
	.burst_offset = 1,
	.no_default_burst = true,
	.counts_whole = true,
	.state_bytes = sizeof(struct backlog),
	.prepare = prepare,
	.peek = peek,
	.commit = commit,
	.allowance = allowance,
	.retry_after = retry_after,
};
