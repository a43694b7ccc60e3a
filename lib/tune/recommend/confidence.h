/*
 * How far a recommendation can be trusted, as plain data: a list of reasons, each with the highest rating that it
 * allows. present/recommend/confidence.c has the sentence of each kind.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum rf_rating { RF_RATING_LOW, RF_RATING_FAIR, RF_RATING_GOOD };

/* Each comment names the members of struct rf_confidence_reason that the kind sets. */
enum rf_confidence_kind {
	/* The amount of traffic. */
	RF_CONFIDENCE_SHORT_LOG, /* see rf_is_too_short() */
	RF_CONFIDENCE_FEW_DAYS, /* `count` days have traffic */
	RF_CONFIDENCE_SCALED_QUOTA, /* the log has no whole period of some quota */
	RF_CONFIDENCE_FEW_CALLERS, /* `count` */
	RF_CONFIDENCE_SMALL_TIER, /* `tier` was fitted to `count` callers */

	/* Whether the numbers hold on other days. */
	RF_CONFIDENCE_BACKTEST, /* `count` of its `whole` callers failed */
	RF_CONFIDENCE_SMALL_BACKTEST, /* it replayed `count` of the `whole` requests */
	RF_CONFIDENCE_VARYING_NEED, /* `caller` sets a limit of `tier`, and its daily need ranged from `least` to `most`
				     */
	RF_CONFIDENCE_OUTLYING_NEED, /* likewise, and its highest day exceeds the next by more than the margin */

	/* The quality of the log. */
	RF_CONFIDENCE_IMPLAUSIBLE_TIMES,
	RF_CONFIDENCE_PROXY_ADDRESSES,
	RF_CONFIDENCE_SHARED_IDENTITIES,
	RF_CONFIDENCE_ALREADY_THROTTLED,
	RF_CONFIDENCE_GAPS,
	RF_CONFIDENCE_UNREADABLE, /* `count` of `whole` lines */
	RF_CONFIDENCE_COARSE_TIMES,

	/* What the replay assumed. */
	RF_CONFIDENCE_SPREAD_OVER_REPLICAS, /* the limits hold only if each caller uses every replica */
	RF_CONFIDENCE_LEFT_OUT, /* `left_out` */
};

/* What the recommendation did not take into account. */
struct rf_left_out {
	bool retries, capacity, concurrency;
};

struct rf_confidence_reason {
	enum rf_confidence_kind kind;
	enum rf_rating allows; /* RF_RATING_GOOD for a mere remark */
	int64_t count, whole, least, most;
	uint32_t caller;
	int tier; /* an index of the proposal's tiers; -1 for a limit that is written in none */
	struct rf_left_out left_out;
};

struct rf_confidence {
	enum rf_rating rating; /* the lowest that any reason allows */
	GArray *reasons; /* struct rf_confidence_reason */
};
