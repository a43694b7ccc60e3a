/* Declares a hypothesis, which is a guess at what the gateway enforced, and how well its replay agrees with the log. */
#pragma once

#include "policy/policy.h"

/* Compares predicted verdicts with logged ones. Requests that have no logged verdict are left out. */
struct rf_agreement {
	int64_t requests;
	int64_t logged, predicted; /* refusals */
	int64_t mismatches;
	/* The mismatches that remain if a caller's requests with the same stamp may be taken in any order. */
	int64_t stamp_mismatches;
	int64_t logged_delayed, predicted_delayed;
	int64_t far_from_limit; /* logged refusals that came while every limit was under half used */
};

/* Whether nothing needs explaining: 99% of the verdicts agree, and the totals of refusals are within 2%. */
bool rf_agreement_is_close(const struct rf_agreement *agreement);

enum rf_hypothesis_kind {
	RF_HYPOTHESIS_AS_GIVEN, /* the policy, unchanged */
	RF_HYPOTHESIS_COARSE_TIME, /* the requests of each whole-second stamp were spread over their second */
	RF_HYPOTHESIS_REPLICAS, /* each of `replicas` had counters of its own */
	RF_HYPOTHESIS_KEY, /* every limit counted by `key` */
	RF_HYPOTHESIS_COUNT_REFUSED, /* refused requests were charged, or were not, as `count_refused` says */
	RF_HYPOTHESIS_REFUSED_COST, /* refused requests that log no cost were as large as any of their route */
	RF_HYPOTHESIS_FITTED_LIMIT, /* the policy's limits were fitted to the logged refusals */
	RF_HYPOTHESIS_HEADERS, /* its limits are those that the logged headers state */
};

enum rf_supposed_key {
	RF_SUPPOSED_CALLER,
	RF_SUPPOSED_ADDRESS,
	RF_SUPPOSED_ORG,
	RF_SUPPOSED_ALL, /* all callers shared one counter */
};

struct rf_hypothesis {
	enum rf_hypothesis_kind kind;
	rf_policy *policy;
	int64_t replicas; /* RF_ABSENT stands for the replicas that the log names */
	enum rf_supposed_key key;
	bool count_refused;

	struct rf_agreement agreement;
	int64_t sample_errors_bp; /* of a fit to refusals that lack their costs: see rf_rule_set_errors_bp(). Else 0 */
	bool explains; /* it removes at least half of the mismatches of the policy that was compared */
};

/* Returns an empty array of hypotheses, which owns their policies. */
GArray *rf_hypotheses_new(void);
/* Takes over the hypothesis's policy. */
void rf_hypotheses_add(GArray *hypotheses, struct rf_hypothesis hypothesis);
/* Puts those that agree best with the log first. Ties keep their order. */
void rf_hypotheses_sort(GArray *hypotheses);

static inline struct rf_hypothesis *rf_hypothesis_at(const GArray *hypotheses, size_t index)
{
	return &g_array_index(hypotheses, struct rf_hypothesis, index);
}
