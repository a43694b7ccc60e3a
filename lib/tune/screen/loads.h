/*
 * Each caller-day's load: what it needs of a limit in a minute and in a day, and any signs of abuse. One pass measures
 * them, for the screen and for the daily quotas.
 */
#pragma once

#include "base/round_numbers.h"
#include "replay/setup/caller_facts.h"
#include "replay/setup/repeats.h"

#define RF_LOAD_FIELDS RF_REPEAT_FIELDS

enum rf_need_kind {
	RF_NEED_MINUTE, /* the least L at which a bucket of L a minute and burst L passes, as every larger one does */
	RF_NEED_DAY, /* the least quota at which it passes */
	RF_NEED_MINUTE_COST, /* the same two, in logged cost */
	RF_NEED_DAY_COST,
	RF_NEED_KINDS,
};

/* Each is 0 unless there is enough of it to be a sign. */
struct rf_signs {
	int64_t client_errors; /* over half of the requests */
	int64_t repeats, storm_begin_us, storm_end_us; /* the first and last minute with many repeats */
	int64_t walk_steps, least_id, most_id; /* requests for the next id in a long run of them */
};

struct rf_load {
	uint32_t caller;
	int32_t day;
	int64_t requests;
	int16_t peak_minute; /* of the day, from 0 */
	uint8_t first_hour, last_hour; /* with a request */
	uint8_t need_ranks[RF_NEED_KINDS]; /* of round numbers. A storm's repeats are left out */
	bool has_signs;
};

#define RF_SIGN_WORDS (sizeof(struct rf_signs) / sizeof(int64_t))
#define RF_QUIET_DAYS 2

/* A quiet day needs no more than 1 of any kind. It has no load, and only a caller's first two are noted. */
struct rf_quiet_days {
	int32_t count, days[RF_QUIET_DAYS];
};

typedef struct rf_loads {
	uint32_t caller_count;
	GArray *all; /* struct rf_load, by caller and day */
	uint32_t *first_of; /* by caller, its first load; one more entry ends the last */
	struct rf_quiet_days *quiet; /* by caller */
	struct rf_tally signs[RF_SIGN_WORDS];
	bool has_costs;
	int64_t first_minute, end_minute; /* of the traffic, in local time since 1970 */
} rf_loads;

struct rf_load_request {
	const struct rf_targets *targets; /* their `rejection` is judged day by day, whatever their window */
	struct rf_demand demand;
	struct rf_span span;
	bool with_costs; /* if the log has them */
	bool finds_storms;
	const bool *kept; /* by caller: no storm of it is looked for */
};

rf_loads *rf_loads_new(const rf_input *input, const struct rf_load_request *request, GError **error);
void rf_loads_free(rf_loads *loads);

static inline const struct rf_load *rf_load_at(const rf_loads *loads, size_t index)
{
	return &g_array_index(loads->all, struct rf_load, index);
}

struct rf_signs rf_load_signs(const rf_loads *loads, const struct rf_load *load);
