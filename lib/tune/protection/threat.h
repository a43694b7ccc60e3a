/* The limits that one imagined caller meets on one route, and the most that they admit of it in a day. */
#pragma once

#include "policy/limit.h"

/* What the imagined requests are like. */
struct rf_threat_traffic {
	const rf_zone *zone;
	int64_t midnight_us; /* when they begin */
	int64_t cost, duration_us; /* the log's means */
	const char *route; /* may be NULL */
	GHashTable *named_costs; /* the means of named costs and reserves, as in rf_real_traffic; NULL until known */
};

/* The mean of what the limit counts, where the log gives that. */
struct rf_fixed_point rf_threat_mean_cost(const rf_limit *limit, const struct rf_threat_traffic *traffic);
/* The limit's rule, and what a request reserves there, in the decimals of that mean. */
struct rf_rule rf_threat_rule(const rf_limit *limit, const struct rf_threat_traffic *traffic);
int64_t rf_threat_reserve(const rf_limit *limit, const struct rf_threat_traffic *traffic);

bool rf_limit_sees(const rf_limit *limit, const struct rf_threat_traffic *traffic);
/* Returns an array of those limits that would see the requests. It borrows them, and keeps their order. */
GPtrArray *rf_limits_seeing(const GPtrArray *limits, const struct rf_threat_traffic *traffic);

/* The most requests in a day that keep to the rate of every limit whose period is shorter; RF_ABSENT if none is. */
int64_t rf_paced_in_a_day(const GPtrArray *limits, const struct rf_threat_traffic *traffic);
/* The most of so many requests, paced over a calendar day, that the quotas and concurrency caps admit. */
int64_t rf_admitted_in_a_day(const GPtrArray *limits, const struct rf_threat_traffic *traffic, int64_t sent);
