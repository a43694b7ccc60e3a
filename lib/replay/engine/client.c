/*
 * Simulates a caller's client. Before it sends a request it may drop a duplicate, or wait for a worker, a token or the
 * pace that the headers ask for. After a refusal or an error it retries or gives up.
 */
#include "replay/engine/client.h"

#include "replay/engine/shortfalls.h"

/* Whether the log tells enough of the request to recognise another of the same call. */
static bool has_signature(const rf_engine *engine, const struct rf_classified_request *request)
{
	return engine->run->sees_duplicates && rf_call_at(request->block, request->row);
}

static int64_t signature_of(const struct rf_classified_request *request)
{
	return (int64_t)rf_request_signature(request->block, request->row);
}

bool rf_is_duplicate(const rf_engine *engine, const struct rf_classified_request *request)
{
	return engine->in_flight.page_count > 0 && has_signature(engine, request) &&
	       rf_tally_get(&engine->in_flight, signature_of(request)) > 0;
}

static void end_in_flight(rf_engine *engine, const struct rf_event *event, G_GNUC_UNUSED int64_t now_us)
{
	rf_tally_decrement(&engine->in_flight, event->cost);
}

void rf_keep_in_flight(rf_engine *engine, const struct rf_classified_request *request, int64_t end_us)
{
	if (!has_signature(engine, request))
		return;
	int64_t signature = signature_of(request);
	rf_tally_add(&engine->in_flight, signature, 1);
	*rf_schedule(engine, end_us, RF_ENDING) = (struct rf_event){ end_in_flight, .cost = signature };
}

static inline void end_attempt(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	if (G_LIKELY(!rf_is_owing(waiting)))
		return;
	rf_pacer_end_attempt(engine, waiting->client_state->pacer, waiting, now_us);
	rf_client_drain_at(engine, waiting->client_state, now_us);
}

static void end_request(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	struct rf_client_state *client_state = waiting->client_state;
	end_attempt(engine, waiting, now_us);
	if (waiting->in_flight)
		rf_tally_decrement(&engine->in_flight, waiting->signature);
	if (waiting->has_worker && client_state->worker_queue.head)
		*rf_schedule(engine, now_us, RF_STARTING) =
			(struct rf_event){ rf_client_try_again, rf_queue_pop(&client_state->worker_queue) };
	else
		client_state->busy_workers -= waiting->has_worker;
	rf_release_request(engine, waiting);
}

static void end_service(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	end_request(engine, event->subject, now_us);
}

void rf_client_lose(rf_engine *engine, struct rf_waiting_request *waiting, int64_t *reason, int64_t now_us)
{
	const struct rf_live_request *live = &waiting->live;
	if (live->counted && live->attempt == 0) {
		rf_count_request(&engine->counters, live->counters, now_us, false);
		counts_of(engine)->unsent++;
	}
	live->counters->outcome.lost += live->counted;
	*reason += live->counted;
	if (G_UNLIKELY(engine->run->long_quotas))
		rf_count_quota_loss(engine, live);
	if (G_UNLIKELY(engine->observer))
		rf_observe_end(engine, waiting,
			       reason == &counts_of(engine)->chain_exhausted ? RF_END_EXHAUSTED : RF_END_LOST);
	if (G_UNLIKELY(live->layer) && live->counted)
		rf_path_count_end(engine, waiting, false, rf_given_up_at_us(waiting, now_us));
	end_request(engine, waiting, now_us);
}

static inline void serve(rf_engine *engine, struct rf_waiting_request *waiting, const struct rf_attempt_result *result)
{
	const struct rf_live_request *live = &waiting->live;
	if (live->counted && waiting->first_refused_us != RF_NO_TIME && !live->counters->excused)
		rf_waits_add(&engine->counters.tiers[live->request.tier].recovery,
			     result->start_us - waiting->first_refused_us, engine->run->targets.recovery_p95_us);
	if (live->counted && waiting->duplicate) {
		struct rf_client_counts *counts = counts_of(engine);
		int64_t cost = live->request.block->cost ? live->request.block->cost[live->request.row] : RF_ABSENT;
		counts->duplicates++;
		counts->duplicate_cost = rf_add_saturating(counts->duplicate_cost, cost == RF_ABSENT ? 1 : cost);
	}
	if (G_UNLIKELY(live->layer) && live->counted)
		rf_path_count_end(engine, waiting, true, result->end_us);
	if (G_UNLIKELY(engine->observer))
		rf_observe_end(engine, waiting, RF_END_DONE);
	if (result->end_us > result->now_us && (waiting->in_flight || waiting->has_worker || rf_is_owing(waiting)))
		*rf_schedule(engine, result->end_us, RF_ENDING) = (struct rf_event){ end_service, waiting };
	else
		end_request(engine, waiting, result->now_us);
}

static void try_to_send(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	const struct rf_client *client = waiting->client_state->client;
	if (now_us > waiting->waiting_since_us && !rf_client_can_wait(engine, waiting, now_us, now_us))
		return;
	if (now_us < waiting->client_state->open_until_us) {
		rf_client_lose(engine, waiting, &counts_of(engine)->breaker_open, now_us);
		return;
	}
	if (client->has_bucket && !waiting->has_token && !rf_client_take_token(engine, waiting, now_us))
		return;
	if (client->paces && !rf_client_pass_pacing(engine, waiting, now_us))
		return;
	waiting->has_token = waiting->passed_pacing = false;
	rf_send(engine, &waiting->live, now_us);
}

void rf_client_try_again(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	try_to_send(engine, event->subject, now_us);
}

/* Notes whether the request duplicates one in flight. Returns false if the client drops it for that reason. */
static bool note_duplicate(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	const struct rf_live_request *live = &waiting->live;
	waiting->duplicate = false;
	waiting->in_flight = has_signature(engine, &live->request);
	if (!waiting->in_flight)
		return true;
	waiting->signature = signature_of(&live->request);
	waiting->duplicate =
		engine->in_flight.page_count > 0 && rf_tally_get(&engine->in_flight, waiting->signature) > 0;
	rf_tally_add(&engine->in_flight, waiting->signature, 1);
	if (!waiting->duplicate || !waiting->client_state->client->dedupes)
		return true;
	if (live->counted)
		rf_count_request(&engine->counters, live->counters, now_us, false);
	counts_of(engine)->deduplicated += live->counted;
	if (engine->observer)
		rf_observe_end(engine, waiting, RF_END_DONE);
	end_request(engine, waiting, now_us);
	return false;
}

void rf_client_submit(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	struct rf_client_state *client_state = waiting->live.caller_state->client_states;
	if (!client_state || engine->run->chooses_by_agent)
		client_state = rf_find_client_state(engine->run, &waiting->live);
	waiting->client_state = client_state;
	waiting->deadline_us = arrival_us(waiting) + client_state->client->deadline_us;
	waiting->waiting_since_us = now_us;
	waiting->first_refused_us = RF_NO_TIME;
	waiting->has_worker = waiting->has_token = waiting->passed_pacing = false;
	if (!note_duplicate(engine, waiting, now_us))
		return;
	waiting->has_worker = client_state->client->workers > 0;
	if (waiting->has_worker && client_state->busy_workers == client_state->client->workers) {
		rf_queue_push(&client_state->worker_queue, waiting);
		return;
	}
	client_state->busy_workers += waiting->has_worker;
	try_to_send(engine, waiting, now_us);
}

static bool spend_budget(struct rf_client_state *client_state)
{
	const struct rf_client *client = client_state->client;
	if (client->budget == RF_ABSENT)
		return true;
	int64_t retry = client->budget_refill.whole;
	if (client_state->budget_spent + retry > (rf_int128)client->budget * retry)
		return false;
	client_state->budget_spent += retry;
	return true;
}

/* Only a success resets the count, so the first failure after the breaker closes opens it again. */
static inline void count_for_breaker(rf_engine *engine, const struct rf_waiting_request *waiting, int64_t now_us)
{
	struct rf_client_state *client_state = waiting->client_state;
	const struct rf_client *client = client_state->client;
	if (client->breaker && ++client_state->failures_in_a_row >= client->breaker &&
	    now_us >= client_state->open_until_us) {
		client_state->open_until_us = now_us + client->recovery_us;
		counts_of(engine)->breaker_trips += waiting->live.counted;
	}
}

static inline void on_failure(rf_engine *engine, struct rf_waiting_request *waiting, struct rf_retry retry,
			      int64_t now_us)
{
	struct rf_client_counts *counts = counts_of(engine);
	if (waiting->first_refused_us == RF_NO_TIME)
		waiting->first_refused_us = now_us;
	end_attempt(engine, waiting, now_us);
	count_for_breaker(engine, waiting, now_us);
	if (retry.wait_us == RF_NEVER) {
		rf_client_lose(engine, waiting, retry.reason, now_us);
	} else if (now_us + retry.wait_us > rf_last_sending_us(engine, waiting)) {
		rf_client_lose(engine, waiting, &counts->past_deadline, now_us);
	} else if (!spend_budget(waiting->client_state)) {
		rf_client_lose(engine, waiting, &counts->out_of_budget, now_us);
	} else {
		waiting->waiting_since_us = now_us + retry.wait_us;
		*rf_schedule(engine, now_us + retry.wait_us, RF_STARTING) =
			(struct rf_event){ rf_client_try_again, waiting };
	}
}

static inline void on_success(rf_engine *engine, struct rf_waiting_request *waiting,
			      const struct rf_attempt_result *result)
{
	struct rf_client_state *client_state = waiting->client_state;
	const struct rf_share refill = client_state->client->budget_refill;
	client_state->failures_in_a_row = 0;
	if (client_state->budget_spent > 0)
		client_state->budget_spent =
			MAX(client_state->budget_spent - (waiting->live.attempt > 1 ? refill.whole : refill.parts), 0);
	serve(engine, waiting, result);
}

/* The answer has not come by the deadline, so the client stops waiting for it. */
static void give_up(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	count_for_breaker(engine, event->subject, now_us);
	rf_client_lose(engine, event->subject, &counts_of(engine)->past_deadline, now_us);
}

static inline void count_first_wait(rf_engine *engine, const struct rf_waiting_request *waiting)
{
	const struct rf_live_request *live = &waiting->live;
	if (live->attempt == 1 && live->counted && !live->counters->excused)
		rf_waits_add(&counts_of(engine)->queued, live->sent_us - arrival_us(waiting), RF_ABSENT);
}

void rf_client_on_response(rf_engine *engine, struct rf_waiting_request *waiting,
			   const struct rf_attempt_result *result)
{
	const struct rf_client *client = waiting->client_state->client;
	count_first_wait(engine, waiting);
	if (client->paces)
		rf_client_read_headers(engine, waiting, &waiting->live, result);
	if (!result->admitted)
		on_failure(engine, waiting, rf_plan_retry(engine, client, &waiting->live, result->now_us),
			   result->now_us);
	else
		on_success(engine, waiting, result);
}

void rf_client_on_cut_off(rf_engine *engine, struct rf_waiting_request *waiting, const struct rf_attempt_result *result)
{
	count_first_wait(engine, waiting);
	rf_client_read_headers(engine, waiting, &waiting->live, result);
	*rf_schedule(engine, result->end_us, RF_ENDING) = (struct rf_event){ give_up, waiting };
}

void rf_client_on_chain_end(rf_engine *engine, struct rf_waiting_request *waiting, struct rf_live_request *last,
			    const struct rf_attempt_result *result)
{
	count_first_wait(engine, waiting);
	if (!last) {
		give_up(engine, &(struct rf_event){ .subject = waiting }, result->now_us);
	} else if (result->admitted) {
		on_success(engine, waiting, result);
	} else {
		rf_client_read_headers(engine, waiting, last, result);
		/* Whatever keeps the client from retrying, the loss is counted as the chain's alone. */
		last->counted = false;
		int64_t wait_us = rf_plan_retry(engine, waiting->client_state->client, last, result->now_us).wait_us;
		on_failure(engine, waiting, (struct rf_retry){ wait_us, &counts_of(engine)->chain_exhausted },
			   result->now_us);
	}
}
