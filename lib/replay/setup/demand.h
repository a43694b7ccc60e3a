/*
 * The demand: the requests that a replay is offered. A feed reads a cursor's blocks and changes them on the way. It
 * drops or folds logged refusals, scales traffic by --growth, fills in what lines lack, and spaces requests that
 * share a whole-second stamp over that second. Where nothing is to change, it hands on the cursor's own blocks.
 *
 *	rf_feed_start(feed, cursor, &demand, (struct rf_fills){ 0 });
 *	for (const struct rf_block *block; (block = rf_feed_next(feed));)
 *		...
 *
 * A caller's demand is the same whatever else its partition holds.
 */
#pragma once

#include "base/random.h"
#include "replay/setup/caller_days.h"
#include "replay/setup/medians.h"

#define RF_MOST_GROWTH 1000

enum rf_logged_refusals {
	RF_REFUSALS_KEEP,
	RF_REFUSALS_DROP,
	RF_REFUSALS_FOLD, /* a refused request stays, and the retries that repeat it go */
};

extern const char *const rf_logged_refusals_names[]; /* by value; ends in NULL */

/* Zeroed, it is the log as it stands. */
struct rf_demand {
	enum rf_logged_refusals logged_refusals;
	struct rf_share growth; /* a factor; it is unset if its `whole` is 0 */
	uint64_t seed; /* of every random choice in a replay */
	bool spread; /* a caller's n requests of one second arrive 1/n s apart */
	bool holds_are_logged; /* the policy was in force, so the log's durations include its holds */
	const rf_caller_days *storms; /* optional: the repeats of these caller-days are left out */
};

/* The columns that a feed reads. Durations are always among them, as they settle the order of equal arrivals. */
rf_fields rf_demand_fields(const struct rf_demand *demand);
/* Fails if the log cannot support the demand: a fold needs to know which calls are the same. */
bool rf_demand_check(const struct rf_demand *demand, const rf_trace *trace, GError **error);

/* What the log says of a caller. The ids are those of the trace's names, and 0 where it says nothing. */
struct rf_logged_caller {
	uint32_t tier, org; /* the latest */
	uint32_t first_tier;
	bool several_tiers, several_orgs;
};

/* What a feed gives to the requests that lack it. Each may be NULL. */
struct rf_fills {
	const struct rf_medians *durations, *costs;
	/* By column, from RF_FIELD_AMOUNT. Set it only for the amounts that calls use up, and not for headers. */
	const struct rf_medians *const *amounts;
	const struct rf_logged_caller
		*tiers; /* by caller: a line with no tier gets the one before it, else the first */
};

/* A feed gives the demand block by block. Each worker has its own. */
typedef struct rf_feed rf_feed;

rf_feed *rf_feed_new(const rf_trace *trace);
void rf_feed_free(rf_feed *feed);
/* Rewinds the cursor, and may use its extra cursor 0. */
void rf_feed_start(rf_feed *feed, rf_cursor *cursor, const struct rf_demand *demand, struct rf_fills fills);
/* Returns the next block, or NULL at the end, as rf_cursor_next() does. */
const struct rf_block *rf_feed_next(rf_feed *feed);
/* A hash of a caller's name, from which its random choices are drawn. */
uint64_t rf_caller_seed(const rf_trace *trace, uint32_t caller, uint64_t seed);

/* Equal for two requests of one caller with the same method, path and query. */
static inline uint64_t rf_request_signature(const struct rf_block *block, size_t row)
{
	return rf_mix(0, (uint64_t)rf_block_caller(block, row) << 32 | (block->call_hash ? block->call_hash[row] : 0));
}
