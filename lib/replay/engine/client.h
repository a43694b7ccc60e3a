/* What the files that simulate a client share. This header is private to them. */
#pragma once

#include "replay/engine/engine.h"

/* One client's state, for one caller. */
struct rf_client_state {
	const struct rf_client *client;
	const struct rf_client_choice *choice; /* the rule that chose the client; NULL if none did */
	struct rf_client_state *other; /* of the same caller, for another agent */
	int64_t busy_workers;
	struct rf_queue worker_queue, pacing_queue;
	rf_pacer *pacer; /* NULL unless it paces */
	int64_t paused_until_us; /* by a fixed Retry-After */
	int64_t drain_at_us; /* when the pacing queue is next looked at, or RF_NEVER */
	int64_t bucket[RF_STATE_WORDS], last_token_us;
	int64_t failures_in_a_row, open_until_us;
	rf_int128 budget_spent; /* in retries, times the `whole` of the refill */
};

static inline struct rf_client_counts *counts_of(const rf_engine *engine)
{
	return &engine->counters.sums->clients;
}

static inline int64_t arrival_us(const struct rf_waiting_request *waiting)
{
	return waiting->live.request.block->arrival_us[waiting->live.request.row];
}

/* client_choice.c */

/* Finds or makes the state of the client that sends the request. */
struct rf_client_state *rf_find_client_state(const rf_run *run, const struct rf_live_request *live);

/* client.c */

/* An event whose subject is a waiting request, which is sent unless it must wait again. */
rf_fire rf_client_try_again;
/* Releases the request. `reason` points to the member of struct rf_client_counts to increment. */
void rf_client_lose(rf_engine *engine, struct rf_waiting_request *waiting, int64_t *reason, int64_t now_us);

/* client_waits.c */

/* A request is found to be overdue only when its turn comes, but it stopped waiting before that. */
int64_t rf_given_up_at_us(const struct rf_waiting_request *waiting, int64_t now_us);
/* Whether the request can wait until `until_us`. If that is past its timeout or deadline, it is lost at once. */
bool rf_client_can_wait(rf_engine *engine, struct rf_waiting_request *waiting, int64_t until_us, int64_t now_us);
/* These return false if the request must wait, or is lost. */
bool rf_client_take_token(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us);
bool rf_client_pass_pacing(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us);
void rf_client_drain_at(rf_engine *engine, struct rf_client_state *client_state, int64_t time_us);
