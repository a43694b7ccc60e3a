/* Finds where a quota's periods begin by asking its limiter, and measures how much of one the log covers. */
#include "input/long_quotas.h"

#define WHOLE_TENTHS 9 /* so much of a period counts as all of it, as February does for a month */

/* When a budget that is used up at `now_us` is whole again. */
static int64_t renewal_us(struct rf_rule rule, const rf_zone *zone, int64_t now_us)
{
	struct rf_limiter limiter;
	rule.on_completion = false;
	if (rf_rule_has_burst(&rule) || !rf_limiter_init(&limiter, &rule, zone, NULL))
		return now_us + rule.rate.period_us;
	int64_t state[RF_STATE_WORDS] = { 0 };
	rf_limiter_commit(&limiter, state, now_us, limiter.most_cost, RF_ADMITTED);
	int64_t wait_us = rf_limiter_retry_after(&limiter, state, now_us, limiter.most_cost);
	rf_limiter_reset(&limiter, state);
	return now_us + MIN(wait_us, 2 * rule.rate.period_us);
}

/* The calendar days that the input has within the span. */
static struct rf_span logged_days(const rf_input *input, struct rf_span span)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	return (struct rf_span){
		rf_window_span(input->zone, RF_DAY_US, MAX(summary->first_us, span.begin_us)).begin_us,
		rf_window_span(input->zone, RF_DAY_US, MIN(summary->last_us, span.end_us - 1)).end_us
	};
}

int64_t rf_quota_days_seen(const rf_input *input, struct rf_span span, const struct rf_rule *rule)
{
	if (rule->rate.period_us <= RF_DAY_US)
		return 0;
	struct rf_span days = logged_days(input, span);
	int64_t begin_us = days.begin_us, end_us = days.end_us;
	int64_t turn_us = MIN(renewal_us(*rule, input->zone, begin_us), end_us);
	int64_t seen_us = MAX(turn_us - begin_us, MIN(renewal_us(*rule, input->zone, turn_us), end_us) - turn_us);
	if (seen_us >= rule->rate.period_us / 10 * WHOLE_TENTHS)
		return 0;
	return MAX((seen_us + RF_DAY_US / 2) / RF_DAY_US, 1);
}

struct traffic {
	struct rf_span within;
	int64_t first_us, last_us, longest_pause_us;
};

static void note_second(void *context, struct rf_tally_entry entry)
{
	struct traffic *traffic = context;
	int64_t time_us = entry.key * RF_SECOND_US;
	if (time_us + RF_SECOND_US <= traffic->within.begin_us || time_us >= traffic->within.end_us)
		return;
	if (traffic->first_us == RF_NEVER)
		traffic->first_us = traffic->last_us = time_us;
	traffic->longest_pause_us = MAX(traffic->longest_pause_us, time_us - traffic->last_us);
	traffic->last_us = time_us;
}

int64_t rf_logged_us(const rf_input *input, struct rf_span span)
{
	struct traffic traffic = { span, RF_NEVER, RF_NEVER };
	rf_tally_each(&rf_trace_summary(input->trace)->per_second, note_second, &traffic);
	struct rf_span days = logged_days(input, span);
	int64_t logged_us = traffic.last_us - traffic.first_us + traffic.longest_pause_us;
	return MAX(MIN(logged_us, days.end_us - days.begin_us), RF_HOUR_US);
}
