/*
 * The screen: which caller-days are abuse or an incident, and are set aside before limits are fitted. It works on the
 * loads alone, and makes no pass.
 */
#pragma once

#include "tune/screen/peers.h"

/* If several hold, the first counts. */
enum rf_aside_reason {
	RF_ASIDE_STORM,
	RF_ASIDE_ID_WALK,
	RF_ASIDE_CLIENT_ERRORS,
	RF_ASIDE_OUTLIER,
	RF_ASIDE_FORMER_TIER, /* no abuse: it was refused on a tier that it has since left. Only a refit adds these */
	RF_ASIDE_REASONS,
};

struct rf_set_aside {
	uint32_t caller;
	int64_t day, requests;
	enum rf_aside_reason reason;
	bool is_whole_day; /* else only the repeats of a storm are set aside */
	struct rf_signs signs;
	/* For an outlier. */
	enum rf_need_kind kind;
	int64_t need, threshold;
	int former_tier; /* for RF_ASIDE_FORMER_TIER */
};

/* Several callers' storms that overlap in time. */
struct rf_incident {
	struct rf_span span;
	int64_t callers, repeats;
};

struct rf_screen_request {
	const rf_loads *loads;
	const rf_excuses *excuses; /* these days are neither set aside nor anyone's peers */
	const bool *kept; /* by caller: none of its days is set aside */
	const uint16_t *tier_of; /* a caller's peers are those of its tier */
	size_t tier_count, default_tier;
	struct rf_share cover;
	int64_t last_day, day_count; /* of the days with traffic */
};

/* Returns the struct rf_set_aside, in no set order. */
GArray *rf_screen(const struct rf_screen_request *request);
/* Returns the struct rf_incident, in order of time. */
GArray *rf_find_incidents(const GArray *set_aside);

static inline const struct rf_set_aside *rf_set_aside_at(const GArray *set_aside, size_t index)
{
	return &g_array_index(set_aside, struct rf_set_aside, index);
}

/* How many of the day's requests are set aside. */
static inline int64_t rf_requests_set_aside(const struct rf_set_aside *entry)
{
	return entry->is_whole_day ? entry->requests : entry->signs.repeats;
}

/* Whether the caller's walks through ids, if it has any, are a scraper's and not a customer's regular sync. */
bool rf_walks_are_abuse(const rf_loads *loads, uint32_t caller, int64_t last_day, int64_t day_count);
