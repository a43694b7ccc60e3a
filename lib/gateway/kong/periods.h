/* Lists the periods of Kong's rate-limiting plugin, shortest first, for its importer and its exporter. */
#pragma once

#include "limiter/limiter.h"

#define RF_KONG_PERIODS 6

static const struct rf_kong_period {
	const char *name;
	int64_t length_us;
	int months;
} rf_kong_periods[RF_KONG_PERIODS] = {
	{ "second", RF_SECOND_US }, { "minute", RF_MINUTE_US },	    { "hour", RF_HOUR_US },
	{ "day", RF_DAY_US },	    { "month", 30 * RF_DAY_US, 1 }, { "year", 365 * RF_DAY_US, 12 },
};

static inline struct rf_rule rf_kong_rule(const struct rf_kong_period *period, int64_t count)
{
	struct rf_rule rule = rf_rule_of(&rf_kong);

	rule.rate = (struct rf_rate){ count, period->length_us };
	rule.months = period->months;
	return rule;
}
