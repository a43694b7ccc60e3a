/* Implements the arithmetic on rates and rules that exporters share. Results are capped at what a limiter takes. */
#include "gateway/export/rules.h"

#define TOO_MANY_REQUESTS 429

bool rf_counts_by(const rf_limit *limit, const char *field)
{
	return limit->per ? g_strv_contains((const char *const *)limit->per, field) : g_str_equal(field, "caller");
}

int64_t rf_count_in(struct rf_rate rate, int64_t period_us)
{
	rf_int128 count = rf_scale_up(rate.count, period_us, rate.period_us);

	return (int64_t)MIN(count, RF_MOST_COUNT);
}

int64_t rf_refill_us(struct rf_rate rate, int64_t capacity)
{
	rf_int128 refill_us = (rf_int128)capacity * rate.period_us / rate.count;

	return (int64_t)MIN(refill_us, RF_MOST_PERIOD_US);
}

struct rf_rate rf_rate_in_units(struct rf_rate rate, int64_t unit_us)
{
	rf_int128 exact_us = (rf_int128)rate.period_us / rf_gcd(rate.period_us, unit_us) * unit_us;
	int64_t period_us = (int64_t)MIN(exact_us, RF_MOST_PERIOD_US);

	return (struct rf_rate){ rf_count_in(rate, period_us), period_us };
}

struct rf_rule rf_bucket_rule(const struct rf_algorithm *algorithm, struct rf_rate rate, int64_t capacity)
{
	struct rf_rule rule = rf_rule_of(algorithm);

	rule.rate = rate;
	if (algorithm->takes & RF_TAKES_BURST)
		rule.burst = capacity - algorithm->burst_offset;
	if (algorithm->takes & RF_TAKES_DELAY)
		rule.delay = RF_NODELAY;
	return rule;
}

struct rf_rule rf_plain_bucket(struct rf_rate rate, int64_t capacity)
{
	return rf_bucket_rule(&rf_token_bucket, rate, capacity);
}

bool rf_nginx_rounds(const struct rf_rule *rule)
{
	return rule->algorithm == &rf_nginx && rf_count_in(rule->rate, RF_MINUTE_US) % 3 != 0;
}

int rf_refusal_status(const rf_limit *limit)
{
	return limit->status >= 400 ? limit->status : TOO_MANY_REQUESTS;
}

int64_t rf_fixed_retry_after_s(const rf_limit *limit)
{
	const struct rf_rule *rule = &limit->rule;
	int64_t wait_us = limit->retry_after_us;

	if (wait_us <= 0 && !rf_rule_caps_concurrency(rule) && rule->rate.count > 0)
		wait_us =
			MAX(rule->ban_us, rf_rule_has_burst(rule) ? rf_refill_us(rule->rate, 1) : rule->rate.period_us);
	return MAX(1, (wait_us + RF_SECOND_US - 1) / RF_SECOND_US);
}

bool rf_refuses_all(const rf_limit *limit)
{
	return !limit->cost_logged && limit->route_costs->len == 0 && !limit->rule.on_completion &&
	       limit->cost > rf_rule_capacity(&limit->rule);
}
