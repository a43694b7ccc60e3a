/* A set of caller-days. A caller-day is one caller's requests on one calendar day. NULL is the empty set. */
#pragma once

#include "input/input.h"

typedef struct rf_caller_days {
	const rf_zone *zone;
	bool *has_any; /* by caller */
	struct rf_tally members; /* by rf_caller_day_key() */
	int64_t first_day, last_day; /* of any member */
} rf_caller_days;

/* Keys are in the order of callers, and then of days. */
static inline int64_t rf_caller_day_key(uint32_t caller, int64_t day)
{
	return (int64_t)caller << 24 | ((day + (1 << 23)) & 0xffffff);
}

static inline uint32_t rf_caller_of_key(int64_t key)
{
	return (uint32_t)(key >> 24);
}

static inline int64_t rf_day_of_key(int64_t key)
{
	return (key & 0xffffff) - (1 << 23);
}

void rf_caller_days_add(rf_caller_days **days, const rf_input *input, uint32_t caller, int64_t day);
void rf_caller_days_free(rf_caller_days *days);

static inline bool rf_caller_days_have(const rf_caller_days *days, uint32_t caller)
{
	return G_UNLIKELY(days != NULL) && days->has_any[caller];
}

static inline bool rf_caller_days_contain(const rf_caller_days *days, uint32_t caller, int64_t day)
{
	return rf_caller_days_have(days, caller) && rf_tally_get(&days->members, rf_caller_day_key(caller, day));
}

/* Whether a request of the caller at this time is in the set. */
static inline bool rf_caller_days_hold(const rf_caller_days *days, uint32_t caller, int64_t time_us)
{
	return rf_caller_days_have(days, caller) &&
	       rf_caller_days_contain(days, caller, rf_zone_day(days->zone, time_us));
}
