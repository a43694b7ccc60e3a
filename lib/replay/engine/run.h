/*
 * A run: one replay of a candidate, made ready for a pass. A candidate has a run as it was asked for, and may have two
 * more to compare with: one with whole seconds spread, and one with an ideal shared store.
 */
#pragma once

#include "policy/sections/clients.h"
#include "policy/sections/deployment.h"
#include "replay/engine/replay.h"
#include "replay/setup/compiled_policy.h"
#include "replay/setup/excuses.h"

enum rf_run_tally {
	RF_TALLY_ADMITTED,
	RF_TALLY_RETRIES,
	RF_TALLY_QUOTAS, /* by day and provider: 1 + the time into that day at which a quota first refused */
	RF_TALLY_FAILURES, /* by rf_failure_key(): the figures of each window in which a caller fails */
	RF_TALLY_SHORTFALLS, /* see shortfalls.c */
	RF_RUN_TALLIES,
};

enum rf_failure_figure {
	RF_FAILURE_BEGIN_US,
	RF_FAILURE_REFUSED,
	RF_FAILURE_WORST_REQUESTS,
	RF_FAILURE_WORST_REFUSED,
	RF_FAILURE_IS_OF_LIMIT,
	RF_FAILURE_LIMIT,
	RF_FAILURE_TIER,
	RF_FAILURE_IS_PARTIAL, /* it belongs among the outcome's `failing_limits` */
	RF_FAILURE_FIGURES,
};

#define RF_FAILURE_CALLER_SHIFT 32

/* A caller's failing windows are numbered from 1. The first figure of number 0 says how many it has. */
static inline int64_t rf_failure_key(uint32_t caller, int64_t number, enum rf_failure_figure figure)
{
	return ((int64_t)caller << RF_FAILURE_CALLER_SHIFT) + number * RF_FAILURE_FIGURES + figure;
}

struct rf_route_counts {
	int64_t requests, refused;
};

struct rf_run_sums {
	struct rf_client_counts clients;
	int64_t outage_attempts, unchained;
	int64_t chained; /* attempts that began a chain, outside the run's span too */
	struct rf_layer_counts layers[RF_LAYERS];
	struct rf_counts total, total_excused;
};

struct rf_run_maxima {
	int64_t concurrency, unretried_status;
	int64_t delay_us[]; /* by tier */
};

/* Where a run's figures are in the pass's accumulators. `tallies` is an index, and the others are in bytes. */
struct rf_run_offsets {
	size_t tiers, limits, providers, routes, sums;
	size_t times, maxima, longest_times, caller, tallies;
};

/* A rule of the policy's `clients`, as flags by the ids of the trace. A NULL array matches everyone. */
struct rf_client_choice {
	const rf_client_rule *rule;
	bool *tiers, *callers, *agents;
};

enum rf_variant { RF_AS_ASKED, RF_SPREAD, RF_IDEAL };

/* It is read-only during the pass, and borrows the compiled policy. */
typedef struct rf_replay_run {
	size_t candidate;
	enum rf_variant variant;
	const rf_compiled_policy *compiled;
	const rf_trace *trace;
	const rf_zone *zone;
	struct rf_targets targets;
	struct rf_demand demand;
	const struct rf_medians *medians;
	struct rf_span span;
	unsigned measures;
	const rf_excuses *excuses;

	int64_t replicas; /* as the policy says */
	rf_deployment *deployment; /* NULL if it is ideal */
	bool has_clients; /* there are clients or chains */
	bool simulates_clients; /* for that reason, or to measure latency: every request then passes client.c */
	bool acts_on_admitted; /* a chain, or some client, has work to do even for a request that is admitted at once */
	bool calls_take_time; /* the log or some provider gives durations */
	bool has_deadlines;
	bool sees_duplicates, chooses_by_agent;
	GPtrArray *client_rules;
	GArray *choices; /* struct rf_client_choice */
	GPtrArray *single_provider_chains; /* by provider, where the policy has no chains */
	const rf_chain **chain_of_route; /* by 1 + the route; NULL if there are no providers */
	GPtrArray *incidents; /* by provider: a GArray of struct rf_provider_incident, with spans in the log's zone */
	struct rf_tally provider_of_caller; /* 1 + the provider that has the caller's name */

	GHashTable *long_quotas; /* with RF_MEASURE_SHORTFALLS, the limits that outlast the log; NULL if none does */
	int64_t logged_us; /* for those: see rf_logged_us() */

	size_t route_count; /* the policy's, then the log's; 0 unless they are measured */
	struct rf_run_offsets at;
} rf_run;

rf_run *rf_run_new(rf_caller_facts *facts, const struct rf_candidate *candidate, const rf_compiled_policy *compiled,
		   enum rf_variant variant, GError **error);
void rf_run_free(rf_run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_run, rf_run_free)

static inline bool rf_run_is_counted(const rf_run *run, int64_t arrival_us)
{
	return arrival_us >= run->span.begin_us && arrival_us < run->span.end_us;
}

/*
 * After the limits' rows, each layer from our limits on has one for refusals by no limit: those of an outage that fails
 * closed, or of a provider's incident.
 */
#define RF_ROWS_WITHOUT_LIMIT (RF_LAYERS - RF_LAYER_LIMITS)

static inline uint32_t rf_row_without_limit(const rf_run *run, enum rf_layer layer)
{
	return run->compiled->rows->len + (layer - RF_LAYER_LIMITS);
}

static inline uint32_t rf_count_rows_without_limit(const rf_run *run)
{
	return run->compiled->provider_count ? RF_ROWS_WITHOUT_LIMIT : run->deployment != NULL;
}

/* Gives the run room at the end of the pass's accumulators, and adds that to their sizes. */
void rf_run_place(rf_run *run, struct rf_pass *pass);

/* After the pass: fails if there are providers, and every request went past them. */
bool rf_run_check_chains(const rf_run *run, const struct rf_pass *pass, GError **error);

/* What a pass gathered, which its outcomes share. */
struct rf_outcome_storage {
	struct rf_pass pass;
	GPtrArray *compiled_policies, *runs, *excuses_by_policy;
};

/* The storage is a GRcBox: each outcome acquires it. */
rf_outcome *rf_outcome_new(const rf_run *run, const rf_input *input, const char *name,
			   struct rf_outcome_storage *storage);
/* Sets what the outcome says of the whole path, once it has its providers. */
void rf_outcome_gather_path(rf_outcome *outcome, const rf_run *run, const struct rf_run_sums *sums);
void rf_outcome_free(rf_outcome *outcome);
struct rf_outcome_storage *rf_outcome_storage_new(void);
void rf_outcome_storage_release(struct rf_outcome_storage *storage);
