/* The limits that one imagined caller meets on one route, and what they admit of evenly spaced requests. */
#pragma once

#include "policy/limit.h"

/* What the imagined requests are like. */
struct rf_threat_traffic {
	const rf_zone *zone;
	int64_t midnight_us; /* when they begin */
	int64_t cost, duration_us; /* the log's means */
	const char *route; /* may be NULL */
	GHashTable *named_costs; /* the means of named costs, as struct rf_fixed_point by name; NULL until known */
};

/* Returns an array of those limits that would see the requests. It borrows them, and keeps their order. */
GPtrArray *rf_limits_seeing(const GPtrArray *limits, const struct rf_threat_traffic *traffic);

/* A provider, as the requests meet it. */
struct rf_threat_provider {
	GPtrArray *limits; /* that see them: our limiter's, and then in later stages its real ones */
	int64_t duration_us;
};

/*
 * These take such an array. The first replays `sent` requests over `span_us`. One that the limits admit must also pass
 * some provider of the `chain`, unless that is NULL or empty.
 */
int64_t rf_threat_admitted(const GPtrArray *limits, const GArray *chain, const struct rf_threat_traffic *traffic,
			   int64_t sent, int64_t span_us);
/* The most requests in a day that keep to the rate of every limit whose period is shorter; RF_ABSENT if none is. */
int64_t rf_paced_in_a_day(const GPtrArray *limits, const struct rf_threat_traffic *traffic);
/* The most of so many requests, paced over a calendar day, that the quotas and concurrency caps admit. */
int64_t rf_admitted_in_a_day(const GPtrArray *limits, const struct rf_threat_traffic *traffic, int64_t sent);
