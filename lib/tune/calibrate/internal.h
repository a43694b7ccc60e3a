/* What calibrate's files share. */
#pragma once

#include "replay/engine/replay.h"
#include "tune/calibrate/calibrate.h"

static inline bool rf_logged_as_refused(uint8_t logged)
{
	return logged == RF_LOGGED_REFUSED || logged == RF_LOGGED_DRY_REFUSED;
}

/* Predicted verdicts against logged ones, over the requests that have a logged one. */
struct rf_agreement {
	int64_t requests, logged, predicted, mismatches;
	int64_t stamp_mismatches; /* of the counts per caller and stamp, so whatever the order within a stamp */
	int64_t logged_delayed, predicted_delayed;
	int64_t far_from_limit; /* logged refusals that came with every limit under half used */
};

/* A guess at what was in force. */
struct rf_hypothesis {
	rf_policy *policy;
	const char *code; /* its kind, for scripts */
	char *words;
	const char *remedy;
	bool spread;
	struct rf_agreement agreement;
};

/* An empty array that owns its hypotheses. */
GArray *rf_hypotheses_new(void);
/* Takes over `policy` and `words`. */
struct rf_hypothesis *rf_hypothesis_add(GArray *hypotheses, const char *code, rf_policy *policy, char *words);

static inline struct rf_hypothesis *rf_hypothesis_at(const GArray *hypotheses, size_t index)
{
	return &g_array_index(hypotheses, struct rf_hypothesis, index);
}

struct rf_caller_agreement {
	int64_t requests, logged, predicted, mismatches;
	int64_t first_mismatch_us;
	/* Working memory: the predicted less the logged refusals, of one hypothesis at one stamp. */
	int64_t hypothesis, stamp, surplus;
};

enum { RF_DAILY_LOGGED, RF_DAILY_PREDICTED, RF_DAILY_MISMATCHES, RF_DAILY_COUNT };

/* The particulars of the first hypothesis. */
typedef struct rf_breakdown {
	struct rf_caller_agreement *callers;
	struct rf_tally daily[RF_DAILY_COUNT];
} rf_breakdown;

void rf_breakdown_free(rf_breakdown *breakdown);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_breakdown, rf_breakdown_free)

/* Replays all the hypotheses in one pass, and sets their agreements. */
rf_breakdown *rf_hypotheses_test(rf_caller_facts *facts, GArray *hypotheses, GError **error);
/* Adds variations on `policy`: other keys, replicas, refusals that count, and arrivals spread over their second. */
void rf_hypotheses_vary(GArray *hypotheses, const rf_policy *policy, const rf_input *input);

struct rf_sampled_request {
	int64_t arrival_us, cost, duration_us;
	int64_t refused;
};

#define RF_MOST_SAMPLED_KEYS 12

/* For the keys with most logged refusals, a run of requests around the first. */
typedef struct rf_sample {
	struct rf_sampled_request *requests;
	size_t key_count, key_begin[RF_MOST_SAMPLED_KEYS + 1];
	int64_t resolution_us;
	bool has_costs, has_durations;
} rf_sample;

/* The key is the caller; with `together`, all callers are one. */
rf_sample *rf_sample_take(const rf_input *input, bool as_one_key, GError **error);
void rf_sample_free(rf_sample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_sample, rf_sample_free)

/* A rule, tried on the sample. */
struct rf_scored_rule {
	struct rf_rule rule;
	bool cost_logged;
	int64_t errors; /* wrong verdicts; INT64_MAX for numbers that the algorithm does not take */
};

/* Sets the rule's size (its burst, its window's count or its max) to the one that best divides the logged verdicts. */
void rf_scored_rule_fit_size(struct rf_scored_rule *scored, const rf_sample *sample);
/* Replays the rule on its own verdicts, with the sizes next to it, and keeps the best. */
void rf_scored_rule_replay(struct rf_scored_rule *scored, const rf_sample *sample);

/* For each algorithm, the rf_limit that fits the sample best; the plainest algorithms come first. */
GPtrArray *rf_sample_fit(const rf_sample *sample, unsigned threads);

/* Whether it is close enough that nothing needs explaining: 99% of verdicts, and the total within 2%. */
bool rf_agreement_is_close(const struct rf_agreement *agreement);
void rf_describe_agreement(rf_node *result, const rf_input *input, const struct rf_agreement *agreement);
/* Takes over the breakdown. */
void rf_describe_breakdown(rf_node *result, const rf_input *input, rf_breakdown *breakdown);
void rf_describe_explanations(rf_node *result, const rf_input *input, const struct rf_agreement *agreement,
			      const GArray *hypotheses);
/* The best fit is the first. */
void rf_describe_inferred(rf_node *result, const GArray *fits);
void rf_describe_other_fits(rf_node *result, const GArray *fits);
