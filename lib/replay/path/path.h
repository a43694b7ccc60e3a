/*
 * The path beyond our limits. An attempt that they admit walks its chain (provider_chain.c). Each call to a provider
 * passes our limiter for it (own_limits.c), and then meets the provider (provider_call.c). path.c joins all that to the
 * client and to the counters. This header is private to those files.
 */
#pragma once

#include "replay/engine/engine.h"

#define RF_NO_ROW UINT32_MAX

/* An attempt that our limits have admitted, until its chain ends. */
typedef struct rf_chain_walk {
	struct rf_waiting_request *waiting;
	const rf_chain *chain;
	uint32_t replica; /* that handles it, from 1; 0 if there is no deployment */
	int64_t held_us; /* by limits of any layer, so far */
	bool is_counted; /* the attempt is in the counters already */

	/* Its place. A round begins at `first_link`, and goes on to the `links_left` other links of that step. */
	uint32_t first_link, links_left, provider;
	int64_t rounds, retries; /* so far: at this step, and at this provider */

	/* The current call, as our limiter and as the provider see it. `last` is the one that it has reached. */
	struct rf_live_request own, real, *last;
	struct rf_answer answer; /* where no limit gives one */
	uint32_t refusing_row; /* of the outcome's limits; RF_NO_ROW unless the call was refused */
	int64_t start_us; /* when the provider began to serve it */

	struct rf_own_queue *queue; /* where it waits, if it does */
	GList queue_link;
	int64_t queued_since_us;
	int64_t turn; /* grows when it leaves a queue, which voids its timer */
	struct rf_chain_walk *next_free;
} rf_chain_walk;

/* The state of all providers in one run. */
struct rf_providers {
	GPtrArray *walks; /* all that were allocated */
	rf_chain_walk *free_walks;
	GHashTable *credits; /* by chain: an int64 for each link, for the weights of its spreads */
	GHashTable *queues; /* struct rf_own_queue, by its key */
	GPtrArray *busy_queues; /* by provider: a GPtrArray of its queues that are not empty */
	GHashTable *cooldowns; /* by provider and replica */
};

static inline const rf_provider *rf_provider_of(const rf_engine *engine, uint32_t provider)
{
	return engine->run->compiled->policy->outbound->providers->pdata[provider];
}

static inline struct rf_provider_counts *rf_provider_counts_of(const rf_engine *engine, const rf_chain_walk *walk)
{
	return &engine->counters.providers[walk->provider];
}

static inline bool rf_walk_is_counted(const rf_chain_walk *walk)
{
	return walk->waiting->live.counted;
}

/* path.c */

/* Makes `own` or `real` ready for a new call, and makes it the `last`. */
struct rf_live_request *rf_walk_enter_layer(const rf_engine *engine, rf_chain_walk *walk, enum rf_layer layer,
					    int64_t now_us);
/* Gives the call an answer that comes from no limit. */
void rf_walk_set_answer(rf_chain_walk *walk, struct rf_answer answer);
/* Fires the event at `time_us`, unless the client gives up before. Its subject is the walk. */
void rf_walk_continue(rf_engine *engine, rf_chain_walk *walk, rf_fire *fire, int64_t time_us, int64_t now_us);
/* Counts the refusal of the call by the `last` layer. */
void rf_walk_count_refusal(rf_engine *engine, rf_chain_walk *walk, int64_t now_us);
void rf_walk_count_hold(rf_engine *engine, rf_chain_walk *walk, const struct rf_live_request *live, int64_t start_us);
void rf_walk_count_wait(const rf_engine *engine, const rf_chain_walk *walk, int64_t wait_us);
/* Counts the client's attempt, once it is known whether it comes back refused. */
void rf_walk_count_attempt(rf_engine *engine, rf_chain_walk *walk, const struct rf_attempt_result *result);
/* Tells an observer that `wants_calls` of the call. */
void rf_walk_report_call(rf_engine *engine, const rf_chain_walk *walk, const struct rf_attempt_result *result,
			 bool failed);

enum rf_walk_end { RF_WALK_SERVED, RF_WALK_EXHAUSTED, RF_WALK_GIVEN_UP };

/* Frees our limits, answers the client, and releases the walk. */
void rf_walk_end(rf_engine *engine, rf_chain_walk *walk, enum rf_walk_end end, int64_t now_us);

/* provider_chain.c */

void rf_chain_begin(rf_engine *engine, const struct rf_event *event, int64_t now_us);
/* After a call that was refused or failed: retries it, tries another provider, or ends the walk. */
void rf_chain_go_on(rf_engine *engine, rf_chain_walk *walk, int64_t now_us);

/* own_limits.c */

/* Whose counters our limiter for the provider uses now, as in struct rf_live_request. */
uint32_t rf_own_counters_at(const rf_engine *engine, const rf_chain_walk *walk, uint32_t provider, int64_t now_us);
/* Begins a call to the walk's provider. */
void rf_own_limits_enter(rf_engine *engine, rf_chain_walk *walk, int64_t now_us);
void rf_own_limits_on_verdict(rf_engine *engine, rf_chain_walk *walk, const struct rf_attempt_result *result);
/* Frees what the call holds of our limiter. `answered` says whether we learn what it cost. */
void rf_own_limits_leave(rf_engine *engine, rf_chain_walk *walk, bool answered, int64_t now_us);

/* provider_call.c */

void rf_provider_call(rf_engine *engine, rf_chain_walk *walk, int64_t now_us);
void rf_provider_on_verdict(rf_engine *engine, rf_chain_walk *walk, const struct rf_attempt_result *result);
