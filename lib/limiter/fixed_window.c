/*
 * Implements the fixed window, a count that restarts with each window. Kong's plugin and Envoy's rate limit service are
 * the same algorithm, but allow only certain lengths of window.
 */
#include "limiter/window.h"

#define WEEK_US (7 * RF_DAY_US)
#define FIRST_MONDAY_US (4 * RF_DAY_US)
#define SHORTEST_MONTH_US (28 * RF_DAY_US)

static bool prepare(struct rf_limiter *limiter, GError **error)
{
	if (limiter->rule.align != RF_ALIGN_CALENDAR)
		limiter->zone = NULL;
	return rf_budget_prepare(limiter, limiter->rule.rate.count, 1, error);
}

static bool is_one_unit(const struct rf_rule *rule)
{
	int64_t length_us = rule->rate.period_us;
	return length_us == RF_SECOND_US || length_us == RF_MINUTE_US || length_us == RF_HOUR_US ||
	       length_us == RF_DAY_US || rule->months;
}

static bool prepare_kong(struct rf_limiter *limiter, GError **error)
{
	if (!is_one_unit(&limiter->rule))
		return rf_fail(error,
			       "Kong counts per second, minute, hour, day, month or year (for %s try fixed-window)",
			       rf_rate_spec(limiter->rule.rate).text);
	return prepare(limiter, error);
}

static bool prepare_envoy(struct rf_limiter *limiter, GError **error)
{
	int64_t length_us = limiter->rule.rate.period_us;
	if (!is_one_unit(&limiter->rule) && length_us != WEEK_US && length_us != 30 * RF_DAY_US &&
	    length_us != 365 * RF_DAY_US)
		return rf_fail(error,
			       "Envoy's service counts per second, minute, hour, day, week, month or year (for %s try "
			       "fixed-window)",
			       rf_rate_spec(limiter->rule.rate).text);
	limiter->rule.months = 0; /* its months and years ignore the calendar */
	return prepare(limiter, error);
}

/* The first moment after `now_us` at which the wall clock reaches a multiple of the length. */
static int64_t clock_end_us(const rf_zone *zone, int64_t length_us, int64_t now_us)
{
	int64_t local_us = rf_zone_to_local(zone, now_us);
	int64_t origin_us = length_us % WEEK_US == 0 ? FIRST_MONDAY_US : 0;
	int64_t local_end_us = origin_us + (rf_floor_div(local_us - origin_us, length_us) + 1) * length_us;
	int64_t steady_end_us = now_us + local_end_us - local_us;
	if (length_us <= RF_HOUR_US) /* an hour that comes twice is two windows */
		return steady_end_us;
	int64_t end_us = rf_zone_from_local(zone, local_end_us);
	return end_us > now_us ? end_us : steady_end_us;
}

static int64_t months_end_us(const rf_zone *zone, int months, int64_t now_us)
{
	struct rf_date today = rf_date_of_day(rf_zone_day(zone, now_us));
	int next = ((today.month - 1) / months + 1) * months;
	struct rf_date first = { today.year + next / 12, next % 12 + 1, 1 };
	return rf_day_span(zone, rf_day_of_date(first)).begin_us;
}

/* Kong's counter expires 30 or 365 days after it was made, which may be on the last day of a longer month or year. */
static bool expires_early(const struct rf_rule *rule)
{
	return rule->months && rule->algorithm == &rf_kong;
}

static int64_t window_end_us(const struct rf_limiter *limiter, int64_t now_us)
{
	const struct rf_rule *rule = &limiter->rule;
	if (rule->align == RF_ALIGN_FIRST_USE)
		return now_us + rule->rate.period_us;
	if (expires_early(rule))
		return MIN(months_end_us(limiter->zone, rule->months, now_us), now_us + rule->rate.period_us);
	if (rule->months)
		return months_end_us(limiter->zone, rule->months, now_us);
	if (rule->align == RF_ALIGN_CALENDAR)
		return clock_end_us(limiter->zone, rule->rate.period_us, now_us);
	return (rf_floor_div(now_us, rule->rate.period_us) + 1) * rule->rate.period_us;
}

static struct rf_verdict peek(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	return rf_budget_verdict(limiter, rf_window_used(state, now_us), cost);
}

static void commit(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost,
		   G_GNUC_UNUSED bool admitted)
{
	struct rf_window_count *window = state;
	if (cost == 0)
		return;
	if (now_us >= window->end_us || (window->used == 0 && window->end_us == 0))
		*window = (struct rf_window_count){ 0, window_end_us(limiter, now_us) };
	window->used = rf_budget_add(window->used, cost, 1);
}

/* Only the window that was charged gets a refund. */
static void refund(const struct rf_limiter *limiter, void *state, G_GNUC_UNUSED int64_t now_us,
		   struct rf_reservation unused)
{
	struct rf_window_count *window = state;
	if (window_end_us(limiter, unused.taken_us) >= window->end_us)
		window->used = MAX(window->used - unused.cost, 0);
}

static int64_t retry_after(G_GNUC_UNUSED const struct rf_limiter *limiter, const void *state, int64_t now_us,
			   G_GNUC_UNUSED int64_t cost)
{
	return ((const struct rf_window_count *)state)->end_us - now_us;
}

static rf_int128 allowance(const struct rf_limiter *limiter, int64_t span_us)
{
	const struct rf_rule *rule = &limiter->rule;
	bool calendar_month = rule->months == 1 && rule->align != RF_ALIGN_FIRST_USE;
	int64_t shortest_us = calendar_month ? SHORTEST_MONTH_US : rule->rate.period_us;
	int64_t windows = rf_ceil_div(span_us, shortest_us) + 1;
	if (expires_early(rule)) /* each last day that the span touches may have a window of its own */
		windows += rf_ceil_div(span_us + RF_DAY_US, shortest_us);
	return (rf_int128)windows * limiter->capacity;
}

const struct rf_algorithm rf_fixed_window = {
	.name = "fixed-window",
	.summary = "a count that starts again with each window; also quotas by the day or month",
	.family = RF_FAMILY_FIXED_WINDOW,
	.takes = RF_TAKES_RATE | RF_TAKES_ALIGN | RF_TAKES_COUNT_REFUSED | RF_TAKES_COMPLETION,
	.state_bytes = sizeof(struct rf_window_count),
	.prepare = prepare,
	.peek = peek,
	.commit = commit,
	.allowance = allowance,
	.retry_after = retry_after,
	.refund = refund,
};

const struct rf_algorithm rf_kong = {
	.name = "kong",
	.summary = "Kong's rate-limiting plugin: fixed windows on the UTC calendar",
	.gateway = "kong",
	.family = RF_FAMILY_FIXED_WINDOW,
	.takes = RF_TAKES_RATE | RF_TAKES_COUNT_REFUSED,
	.state_bytes = sizeof(struct rf_window_count),
	.prepare = prepare_kong,
	.peek = peek,
	.commit = commit,
	.allowance = allowance,
	.retry_after = retry_after,
};

const struct rf_algorithm rf_envoy_service = {
	.name = "envoy-service",
	.summary = "Envoy's rate limit service: fixed windows from the epoch, in which refusals count",
	.gateway = "envoy",
	.family = RF_FAMILY_FIXED_WINDOW,
	.takes = RF_TAKES_RATE | RF_TAKES_COUNT_REFUSED | RF_TAKES_COMPLETION,
	.counts_refused = true,
	.state_bytes = sizeof(struct rf_window_count),
	.prepare = prepare_envoy,
	.peek = peek,
	.commit = commit,
	.allowance = allowance,
	.retry_after = retry_after,
	.refund = refund,
};
