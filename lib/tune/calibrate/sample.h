/* Declares a bounded sample of a log's requests, and the search for the limits that explain its refusals. */
#pragma once

#include "policy/policy.h"
#include "replay/setup/caller_facts.h"

static inline bool rf_logged_as_refused(uint8_t logged)
{
	return logged == RF_LOGGED_REFUSED || logged == RF_LOGGED_DRY_REFUSED;
}

/* What a fitted limit may count. A tie goes to the earlier one. */
enum rf_fit_unit { RF_UNIT_REQUESTS, RF_UNIT_LOGGED, RF_UNIT_TOKENS, RF_UNIT_INPUT, RF_UNIT_OUTPUT, RF_UNITS };

#define RF_UNIT_BIT(unit) (1U << (unit))

/* Where a trace has each unit. */
struct rf_unit_columns {
	unsigned units; /* RF_UNIT_BIT() of those that it has */
	enum rf_field input, output, total; /* amounts, or RF_FIELD_COUNT */
};

struct rf_unit_columns rf_unit_columns_of(const rf_trace *trace);
/* The column of an amount; RF_FIELD_COUNT if no line has it. */
enum rf_field rf_logged_amount(const rf_trace *trace, const char *name);
/* Rounded down; 0 if the line lacks it, or `field` is RF_FIELD_COUNT. */
int64_t rf_whole_amount(const struct rf_block *block, enum rf_field field, size_t row);

struct rf_sampled_request {
	int64_t arrival_us, duration_us;
	int64_t refused;
	int64_t costs[RF_UNITS];
	/* RF_UNIT_BIT() of the costs that a refusal does not log. Each is then the largest that is likely. */
	int64_t guessed;
	int64_t caller, index; /* the index is its place in the sample as that was taken */
};

struct rf_sampled_request rf_sampled_request_at(const struct rf_unit_columns *columns, const struct rf_block *block,
						size_t row);

/* For each of the keys with most logged refusals, it holds the consecutive requests around the first refusal. */
typedef struct rf_sample {
	struct rf_sampled_request *requests;
	size_t key_count, *key_begin; /* the most refused key is first; the last entry is the number of requests */
	int64_t resolution_us;
	unsigned units, guessed_units; /* RF_UNIT_BIT() */
	bool has_durations;
	bool as_one_key; /* all callers are one key */
	/* If set, the search is for one of several limits. By index, the refusals that the others explain. */
	const bool *explained;
} rf_sample;

static inline size_t rf_sample_length(const rf_sample *sample)
{
	return sample->key_begin[sample->key_count];
}

/* Each caller is a key, unless `as_one_key` puts all callers under one. */
rf_sample *rf_sample_take(rf_caller_facts *facts, bool as_one_key, GError **error);
/* The same requests, with each caller as a key. */
rf_sample *rf_sample_by_caller(const rf_sample *sample);
void rf_sample_free(rf_sample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_sample, rf_sample_free)

/* From this size on, one more or less fits better only by chance. */
#define RF_SMALL_SIZE 1000
/* What one wrong verdict counts. A refusal of unknown cost may be wrong in part. */
#define RF_WRONG_VERDICT 16

/* A rule, and how many of the sample's verdicts it gets wrong. */
struct rf_scored_rule {
	struct rf_rule rule;
	enum rf_fit_unit unit;
	const rf_sample *sample;
	int64_t errors; /* in RF_WRONG_VERDICT; INT64_MAX if the algorithm does not accept the rule's numbers */
};

/*
 * Charges the rule as the log's verdicts say, and stores for each request how much of the budget was in use before it.
 * Returns false if the algorithm does not accept the rule's numbers.
 */
bool rf_scored_rule_follow_log(const struct rf_scored_rule *scored, int64_t *used);
/* Whether the rule's verdict on some refused requests turns on a cost that the log lacks. */
bool rf_scored_rule_rests_on_guesses(const struct rf_scored_rule *scored);
/* Sets the rule's size (its burst, its window's count or its max) to the one that best parts admitted from refused. */
void rf_scored_rule_fit_size(struct rf_scored_rule *scored);
/* Replays the rule as a gateway would run it, at its size and at one more and one less, and keeps the best. */
void rf_scored_rule_replay(struct rf_scored_rule *scored);
/* Stores by index how wrong the rule is about each request, from 0 to RF_WRONG_VERDICT. */
void rf_scored_rule_judge(const struct rf_scored_rule *scored, uint8_t *errors);
/* Adds the rule to the policy as a limit, with the cost that it needs. */
rf_limit *rf_scored_rule_add_to(const struct rf_scored_rule *scored, const struct rf_unit_columns *columns,
				rf_policy *policy);

/* Returns the struct rf_scored_rule of each algorithm that fits best, in one of `units`. The simplest come first. */
GArray *rf_sample_fit(const rf_sample *sample, unsigned units, unsigned threads);
/* The first of those with fewest errors. The array must not be empty. */
struct rf_scored_rule rf_best_scored_rule(const GArray *scored);

#define RF_MOST_FITTED_LIMITS 3 /* requests, input and output */

/* Limits that hold at once. Their samples have the same requests. */
struct rf_rule_set {
	struct rf_scored_rule rules[RF_MOST_FITTED_LIMITS];
	size_t count;
};

/*
 * Looks for limits in other units that explain the refusals which `first` does not. The set has one rule if the
 * log bears out no more. `other_keys` is NULL, or the same requests under other keys.
 */
struct rf_rule_set rf_sample_fit_several(struct rf_scored_rule first, const rf_sample *other_keys, unsigned threads);
/* The set's errors on its sample, in basis points of the errors of never refusing. */
int64_t rf_rule_set_errors_bp(const struct rf_rule_set *set);
