/*
 * A scorecard: a replay's outcome, judged by each target of its policy.
 *
 *	g_autoptr(rf_scorecard) card = rf_evaluate(facts, (struct rf_candidate){ "now", policy }, error);
 *	if (card && !rf_scorecard_passes(card))
 *		...
 */
#pragma once

#include "base/value.h"
#include "replay/engine/replay.h"

/* In the order of a scorecard: those up to RF_TARGET_LATENCY_MAX are judged for each tier. */
enum rf_target {
	RF_TARGET_REJECTION,
	RF_TARGET_UTILIZATION_P95,
	RF_TARGET_UTILIZATION_FLOOR, /* the only one whose value must be at least its bound, and not at most */
	RF_TARGET_DELAY_P95,
	RF_TARGET_DELAY_MAX,
	RF_TARGET_LOST,
	RF_TARGET_RECOVERY_P95,
	RF_TARGET_QUEUE_P95,
	RF_TARGET_QUEUE_MAX,
	RF_TARGET_LATENCY_P95,
	RF_TARGET_LATENCY_MAX,
	RF_TARGET_QUOTA, /* it has a score only for each limit that has a shortfall */
	RF_TARGET_MAY_FAIL,
	RF_TARGET_CAPACITY_RATE,
	RF_TARGET_CAPACITY_CONCURRENCY,
	RF_TARGET_UNREADABLE,
};

enum rf_grade {
	RF_GRADE_MET,
	RF_GRADE_MISSED,
	RF_GRADE_UNMEASURED, /* the log or the scenario cannot tell, so it does not pass */
	RF_GRADE_IDLE, /* there was nothing to judge, as in a tier with no traffic */
	RF_GRADES,
};

/* Why a score has no value. */
enum rf_no_value_reason {
	RF_HAS_VALUE,
	RF_NO_VALUE_NO_REQUESTS, /* on the tier */
	RF_NO_VALUE_ALL_EXCUSED,
	RF_NO_VALUE_LIMIT_UNUSED,
	RF_NO_VALUE_NONE_ADMITTED,
	RF_NO_VALUE_NONE_REFUSED,
	RF_NO_VALUE_NONE_RECOVERS, /* of `count` refused requests, although there are clients */
	RF_NO_VALUE_NO_CLIENTS, /* to retry `count` refused requests */
	RF_NO_VALUE_NO_DURATIONS,
	RF_NO_VALUE_NO_LATENCY, /* nothing says how long calls take */
	RF_NO_VALUE_NONE_SERVED,
};

/* One target, for one tier and limit where it has them. */
struct rf_score {
	enum rf_target target;
	const char *tier; /* NULL for a target of the whole traffic */
	const struct rf_limit_outcome *limit; /* for utilization and a quota; else NULL */
	struct rf_value value, bound;
	enum rf_grade grade;
	enum rf_no_value_reason no_value_reason;
	bool is_tolerated; /* it is met only because `may_fail` covers those that fail */

	/* The figures behind the value, so that a score can be explained without its outcome. */
	int64_t count, whole; /* failing callers, late or lost requests, or unreadable lines; and all of them */
	const char *limit_label; /* for rejection, only if the worst window is one limit's */
	uint32_t worst_caller; /* for rejection; RF_NO_NAME if none was refused, or callers were not measured */
	struct rf_caller_outcome worst;
	struct rf_span peak; /* for the capacity's rate: the window that admitted most */
	const struct rf_shortfall *shortfall; /* for a quota: the earliest of `count` */
	const char *org; /* of that shortfall, if the quota is per org and the caller has one */
	bool has_clients;
};

typedef struct rf_scorecard {
	const rf_outcome *outcome;
	GArray *scores; /* struct rf_score */
	int64_t graded[RF_GRADES]; /* how many scores got each grade */
	bool tolerates_failing; /* `may_fail` covers every caller that fails */
	bool tolerates_shortfalls; /* it also covers those whose own quotas would run out */
	GPtrArray *own_outcomes; /* holds `outcome` if rf_evaluate() made the card; else NULL */
} rf_scorecard;

/* What a replay must measure for these targets. Without RF_MEASURE_CALLERS the grades hold, but name no caller. */
unsigned rf_target_measures(const struct rf_targets *targets);

/*
 * Replays a candidate, measuring its callers and all that its targets need, and judges it. The card owns the outcome.
 */
rf_scorecard *rf_evaluate(rf_caller_facts *facts, struct rf_candidate candidate, GError **error);
/* Judges an outcome, which it borrows. */
rf_scorecard *rf_scorecard_new(const rf_outcome *outcome);
void rf_scorecard_free(rf_scorecard *card);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_scorecard, rf_scorecard_free)

static inline const struct rf_score *rf_score_at(const rf_scorecard *card, size_t index)
{
	return &g_array_index(card->scores, struct rf_score, index);
}

static inline bool rf_target_is_capacity(enum rf_target target)
{
	return target == RF_TARGET_CAPACITY_RATE || target == RF_TARGET_CAPACITY_CONCURRENCY;
}

static inline bool rf_score_fails(const struct rf_score *score)
{
	return score->grade == RF_GRADE_MISSED || score->grade == RF_GRADE_UNMEASURED;
}

static inline bool rf_scorecard_passes(const rf_scorecard *card)
{
	return !card->graded[RF_GRADE_MISSED] && !card->graded[RF_GRADE_UNMEASURED];
}

/*
 * The first failing score of each target, in the card's order; the array borrows them. The two capacity targets count
 * as one, since they share a key in the policy.
 */
GPtrArray *rf_scorecard_first_failures(const rf_scorecard *card);
/* A tier's counts without its excused callers. */
struct rf_counts rf_judged_counts(const struct rf_tier_outcome *tier);
/* The share that the rejection target judges: refused against max(requests, min_requests). */
struct rf_share rf_judged_share(const rf_outcome *outcome, const struct rf_caller_outcome *caller);
/* Whether a caller misses the rejection target, and is not excused. Needs RF_MEASURE_CALLERS. */
bool rf_caller_fails(const rf_outcome *outcome, uint32_t caller);
/* False if providers, or our limiters for them, are behind most of a miss, so that raising our limits is no remedy. */
bool rf_score_is_due_to_limits(const rf_outcome *outcome, const struct rf_score *score);
/* Whether a shortfall of the card's outcome misses the target. */
bool rf_shortfall_fails(const rf_scorecard *card, const struct rf_shortfall *shortfall);

/* Whether it is a quota of our own that runs out, which no provider's tier and no client's setting mends. */
static inline bool rf_score_is_own_shortfall(const struct rf_score *score)
{
	return score->shortfall && score->limit->tier >= 0;
}
