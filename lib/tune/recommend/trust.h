/*
 * How far a recommendation can be trusted, as a list of reasons. present/recommend/trust.c has the sentence of each
 * kind.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Each comment names the members of struct rf_trust_reason that the kind sets. */
enum rf_trust_kind {
	/* The amount of traffic. */
	RF_TRUST_SHORT_LOG, /* see rf_is_too_short() */
	RF_TRUST_FEW_DAYS, /* `count` days have traffic */
	RF_TRUST_UNDER_A_DAY, /* see rf_shows_a_day() */
	RF_TRUST_SCALED_QUOTA, /* the log has no whole period of some quota */
	RF_TRUST_FEW_CALLERS, /* `count` */
	RF_TRUST_SMALL_TIER, /* `tier` was fitted to `count` callers */

	/* Whether the numbers hold on other days. */
	RF_TRUST_BACKTEST, /* `count` of its `whole` callers failed */
	RF_TRUST_SMALL_BACKTEST, /* it replayed `count` of the `whole` requests */
	RF_TRUST_VARYING_NEED, /* `caller` sets a limit of `tier`; its daily need ranged from `least` to `most` */
	RF_TRUST_OUTLYING_NEED, /* likewise, and its highest day exceeds the next by more than the margin */

	/* The quality of the log. */
	RF_TRUST_IMPLAUSIBLE_TIMES,
	RF_TRUST_PROXY_ADDRESSES,
	RF_TRUST_SHARED_IDENTITIES,
	RF_TRUST_ALREADY_THROTTLED,
	RF_TRUST_GAPS,
	RF_TRUST_UNREADABLE, /* `count` of `whole` lines */
	RF_TRUST_COARSE_TIMES,

	/* What the replay assumed. */
	RF_TRUST_SPREAD_OVER_REPLICAS, /* the limits hold only if each caller uses every replica */
	RF_TRUST_LEFT_OUT, /* `left_out` */
};

/* What the recommendation did not take into account. */
struct rf_left_out {
	bool retries, capacity, concurrency;
};

struct rf_trust_reason {
	enum rf_trust_kind kind;
	bool is_caution; /* else it is a mere remark */
	int64_t count, whole, least, most;
	uint32_t caller;
	int tier; /* an index of the proposal's tiers; -1 for a limit that is written in none */
	struct rf_left_out left_out;
};
