/* A policy made ready for one trace: which limits each caller meets, at what cost, and on whose counters. */
#pragma once

#include "policy/compiled_cost.h"
#include "policy/sections/chains.h"
#include "replay/setup/classifier.h"

#define RF_KEYED (-1) /* the state is found by its key, and is not among the caller's own */
/* A partial limit sees only some of a caller's requests, so the rejection target is judged among those too. */
#define RF_NOT_PARTIAL (-1)

/* Where a limit finds its costs in a row. Each pointer may be NULL. */
struct rf_limit_costs {
	rf_compiled_cost *cost, *reserve;
	int64_t fixed_reserve;
	int decimals; /* of all limits of its cost */
};

/* What a provider bills, and what its calls' durations depend on. Each may be NULL. */
struct rf_provider_costs {
	rf_compiled_cost *price, *speed; /* all prices have the same decimals */
};

/* A check: one limit, as it applies to the requests of one route. */
struct rf_check {
	const struct rf_limiter *limiter;
	const struct rf_key_spec *key_spec;
	uint64_t counter; /* checks with the same one share their states */
	int64_t cost; /* with the limiter's decimals, as are all costs here */
	const struct rf_limit_costs *costs; /* NULL unless the limit has a named cost or a reserve */
	int32_t state_at; /* in words, among the caller's own states; or RF_KEYED */
	int32_t window_at; /* among its limit set's partial limits; or RF_NOT_PARTIAL */
	uint32_t row; /* of the outcome's limits */
	enum rf_family fast_family; /* RF_FAMILY_OTHER unless the fast path can update its state inline */
	bool direct; /* it sees every request of its routes, and `state_at` is not RF_KEYED */
	bool cost_logged; /* `cost` is only for a request that has none */
	bool ends_stage;
	bool stage_reserves; /* it, or an earlier check of its stage, takes a reserve */
};

struct rf_checks {
	const struct rf_check *begin, *end;
	bool finishes; /* some limiter must be told when a request ends */
};

/* A limit set: the limits of a tier for one number of seats, of an override, or of a provider. */
struct rf_limit_set {
	struct rf_limiter *limiters;
	struct rf_check *limits; /* each once, with no cost */
	int tier; /* -1 for a provider */
	int64_t seats;
	uint32_t limit_count, partial_count, state_words;
	bool releases; /* some state of the caller's own holds memory */
	struct rf_checks *by_route; /* by 1 + the route */
	struct rf_check *checks;
};

/* A row of the outcome's table of limits; see struct rf_limit_outcome. */
struct rf_outcome_row {
	int tier;
	const rf_limit *limit;
	char *label;
	enum rf_layer layer;
	const rf_provider *provider; /* NULL for a tier's limit */
};

/* Read-only, so threads share it. */
typedef struct rf_compiled_policy {
	const rf_policy *policy;
	rf_classifier *classifier;
	const uint16_t *tier_of; /* by caller; the latest, if it changes tier */
	uint16_t *own_tier_of;
	enum rf_tier_source tier_source;
	GArray *stays; /* struct rf_stay, of the callers that change tier */
	bool *changes_tier; /* by caller; NULL if none does */
	struct rf_tally limit_set_of_stay; /* by rf_stay_key(): 1 + the index */
	struct rf_fills fills; /* the costs and tiers that its feeds must fill in */
	struct rf_provider_costs *provider_costs; /* by provider */
	size_t provider_count;
	GHashTable *limit_costs; /* struct rf_limit_costs, by limit */
	const struct rf_medians *amount_medians[RF_AMOUNT_FIELDS]; /* for `fills` */
	uint32_t *limit_set_of; /* by caller; NULL if it is the tier */
	GPtrArray *limit_sets; /* the tiers', our own for the providers, the providers', then the others */
	GArray *rows; /* struct rf_outcome_row */
	uint32_t most_limits; /* in any one limit set */
	bool needs_durations;
	uint32_t *partition_of;
} rf_compiled_policy;

/* It borrows its arguments. `tier_of` may be NULL, as in a candidate. */
rf_compiled_policy *rf_compiled_policy_new(rf_caller_facts *facts, const rf_policy *policy, const uint16_t *tier_of,
					   enum rf_tier_source tier_source, GError **error);
void rf_compiled_policy_free(rf_compiled_policy *compiled);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_compiled_policy, rf_compiled_policy_free)

/* Returns the array for a pass's `partition_of`, which the compiled policy owns. */
const uint32_t *rf_compiled_policy_partitions(const rf_compiled_policy *compiled);
/* After a pass: fails if a route's pattern gave up on some path, or a request's cost could not be found. */
bool rf_compiled_policy_check(const rf_compiled_policy *compiled, GError **error);

/* The policy's limits and its providers', borrowed. */
GPtrArray *rf_every_limit(const rf_policy *policy);

static inline const struct rf_limit_set *rf_caller_limit_set(const rf_compiled_policy *compiled, uint32_t caller)
{
	return compiled->limit_sets
		->pdata[compiled->limit_set_of ? compiled->limit_set_of[caller] : compiled->tier_of[caller]];
}

static inline bool rf_changes_tier(const rf_compiled_policy *compiled, uint32_t caller)
{
	return compiled->changes_tier && compiled->changes_tier[caller];
}

/* The limit set that a row meets, which for a caller that changes tier depends on the row. */
static inline const struct rf_limit_set *rf_row_limit_set(const rf_compiled_policy *compiled,
							  const struct rf_block *block, size_t row)
{
	uint32_t caller = rf_block_caller(block, row);
	int64_t stored = rf_changes_tier(compiled, caller)
				 ? rf_tally_get(&compiled->limit_set_of_stay, rf_stay_key(caller, block->tier[row]))
				 : 0;
	return stored ? compiled->limit_sets->pdata[stored - 1] : rf_caller_limit_set(compiled, caller);
}

static inline const struct rf_limit_set *rf_provider_limit_set(const rf_compiled_policy *compiled, uint32_t provider,
							       bool own)
{
	return compiled->limit_sets
		->pdata[compiled->policy->tiers->len + (own ? 0 : compiled->provider_count) + provider];
}

/* The size of a check's state. One that several limits share must be large enough for any algorithm. */
static inline uint32_t rf_state_words(const struct rf_check *check)
{
	return check->key_spec->limit->counter ? RF_STATE_WORDS
					       : (uint32_t)(check->limiter->state_bytes / sizeof(int64_t));
}

/* limit_set.c */

/* The tier or provider that a limit set is built for, with its range of the outcome's rows. */
struct rf_limit_owner {
	int tier; /* -1 for a provider */
	uint32_t first_row, end_row;
	int64_t seats;
	bool is_for_stays; /* its states are all found by key, so that they outlast a change of tier */
	const rf_provider *provider;
	bool is_own; /* it is our limiter for the provider */
};

/* Appends it to `limit_sets`, once the owner's rows and the limits' costs are there. */
bool rf_add_limit_set(rf_compiled_policy *compiled, rf_caller_facts *facts, const struct rf_limit_owner *owner,
		      const GPtrArray *limits, GError **error);
void rf_limit_set_free(void *data);

/* limit_costs.c */

/* Fills `limit_costs` and `provider_costs`, once there is a classifier. */
bool rf_compile_limit_costs(rf_compiled_policy *compiled, rf_caller_facts *facts, const GPtrArray *limits,
			    GError **error);
bool rf_check_limit_costs(const rf_compiled_policy *compiled, GError **error);
/* The decimals in which a replay counts the limit's costs. They are no fewer than its rule's. */
int rf_cost_decimals(const rf_compiled_policy *compiled, const rf_limit *limit);
void rf_limit_costs_free(void *data);

/* What a request really costs under a check. */
int64_t rf_check_final_cost(const struct rf_check *check, const struct rf_classified_request *request);
int64_t rf_check_reserve(const struct rf_check *check, const struct rf_classified_request *request);

/* The cost with which a request arrives at the limiter: its reserve, if the rule `reserves`. */
static inline int64_t rf_check_cost(const struct rf_check *check, const struct rf_classified_request *request)
{
	if (!check->cost_logged)
		return check->cost;
	if (G_UNLIKELY(check->costs))
		return (check->limiter->rule.reserves ? rf_check_reserve : rf_check_final_cost)(check, request);
	int64_t logged = request->block->cost[request->row];
	return logged == RF_ABSENT ? check->cost : logged;
}
