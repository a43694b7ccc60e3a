/* Searches, by replay, for the cheapest settings of the calling side that meet the targets with the fewest changes. */
#pragma once

#include "tune/calling/settings.h"
#include "tune/shares/division.h"

#define RF_MOST_TRIED 400

/* What a candidate trades. Times are RF_ABSENT, and prices have a `whole` of 0, where there is no figure. */
struct rf_trade {
	int64_t requests, lost, late;
	int64_t latency_p95_us, latency_max_us, queue_p95_us, queue_max_us;
	struct rf_share price; /* of the log's calls */
	struct rf_share fee; /* of the providers' tiers, for a month */
	bool passes;
	enum rf_target missed; /* if it does not, the first target that it misses */
};

struct rf_trade rf_trade_of(const rf_judged *judged);

/* One candidate that was replayed. */
typedef struct rf_tried {
	struct rf_setting_choice choice;
	GArray *changes; /* struct rf_setting_change */
	struct rf_trade trade;
	struct rf_team_counts *teams; /* by team; NULL if there are none */
	int64_t miss; /* how far it is from the targets, in millionths; 0 if it meets them */
	rf_int128 calls_price,
		full_price; /* in millionths, had it served every request; the second adds the log's part of the fees */
	int tiers; /* the sum of their places in their lists */
	bool is_ruled_out; /* its settings harm a team, or its tiers are too small for the floors or a division */
	bool is_slow; /* it misses a target for time, or makes requests wait far too long */
	bool is_divided; /* its figures are those with the teams' limits of a division */
	bool is_explored; /* the search has started from it */
} rf_tried;

typedef struct rf_search {
	rf_settings *settings;
	const rf_teams *teams; /* may be NULL */
	bool divides; /* a division follows, so each candidate gives every team all of each quota */
	GPtrArray *tried; /* rf_tried, in the order of their replays; the first has no changes */
	const rf_tried *best;
	bool is_cut_short; /* by RF_MOST_TRIED */
} rf_search;

/* It borrows the policy and the teams. */
rf_search *rf_search_settings(const struct rf_judge *judge, const rf_policy *policy, const rf_teams *teams,
			      bool divides, unsigned kept, GError **error);
/*
 * For a best that misses the targets as `divided`: replays it with each provider one tier higher, where it has one, and
 * returns that. It is the best itself if none has, and NULL on an error.
 */
const rf_tried *rf_try_higher_tiers(const struct rf_judge *judge, rf_search *search, const rf_judged *divided,
				    GError **error);
/* A candidate's plan: its tiers and orders, with all else as the policy has it. NULL if that was not replayed. */
const rf_tried *rf_plan_of(const rf_search *search, const rf_tried *tried);
void rf_search_free(rf_search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_search, rf_search_free)

/* trade.c */

/* Fills in all that a replay tells of a candidate. */
void rf_note_figures(rf_tried *tried, const rf_judged *judged, int64_t most_wait_us);
/* Whether its clients or chains send a refused call more often than today. */
bool rf_adds_attempts(const rf_tried *tried);
/* Whether so many changes are worth making for a miss or a loss that remains: each must take a quarter off it. */
bool rf_is_worth_changes(int64_t after, int64_t before, guint changes);
/* Where none meets the targets: the best of those whose settings are worth changing, and are no slower for it. */
const rf_tried *rf_nearest_of(const rf_search *search);
/*
 * The best of some rf_tried: of those that meet the targets, or else come nearest, the cheapest; of those one that
 * adds no attempts, and then the one that changes least.
 */
rf_tried *rf_best_of(const GPtrArray *tried);
/*
 * The candidates that no other beats in loss, latency and price together, cheapest first and at most `most`. The best
 * is always among them. The array borrows them.
 */
GPtrArray *rf_trade_offs(const rf_search *search, guint most);
