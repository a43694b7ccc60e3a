/* Declares a bounded sample of a log's requests, and the search for the limits that explain its refusals. */
#pragma once

#include "policy/policy.h"
#include "replay/setup/caller_facts.h"

static inline bool rf_logged_as_refused(uint8_t logged)
{
	return logged == RF_LOGGED_REFUSED || logged == RF_LOGGED_DRY_REFUSED;
}

struct rf_sampled_request {
	int64_t arrival_us, cost, duration_us;
	int64_t refused;
};

#define RF_MOST_SAMPLED_KEYS 12

/* For each of the keys with most logged refusals, it holds the consecutive requests around the first refusal. */
typedef struct rf_sample {
	struct rf_sampled_request *requests;
	size_t key_count, key_begin[RF_MOST_SAMPLED_KEYS + 1];
	int64_t resolution_us;
	bool has_costs, has_durations;
} rf_sample;

/* Each caller is a key, unless `as_one_key` puts all callers under one. */
rf_sample *rf_sample_take(rf_caller_facts *facts, bool as_one_key, GError **error);
void rf_sample_free(rf_sample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_sample, rf_sample_free)

/* A rule, and how many of the sample's verdicts it gets wrong. */
struct rf_scored_rule {
	struct rf_rule rule;
	bool cost_logged;
	int64_t errors; /* INT64_MAX if the algorithm does not accept the rule's numbers */
};

/* Sets the rule's size (its burst, its window's count or its max) to the one that best parts admitted from refused. */
void rf_scored_rule_fit_size(struct rf_scored_rule *scored, const rf_sample *sample);
/* Replays the rule as a gateway would run it, at its size and at one more and one less, and keeps the best. */
void rf_scored_rule_replay(struct rf_scored_rule *scored, const rf_sample *sample);

/* Returns the rf_limit of each algorithm that fits the sample best. The simplest algorithms come first. */
GPtrArray *rf_sample_fit(const rf_sample *sample, unsigned threads);
