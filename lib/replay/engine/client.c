/*
 * Simulates a caller's client. Before it sends a request it may drop a duplicate, or wait for a worker, a token or the
 * pace that the headers ask for. After a refusal or an error it retries or gives up.
 */
#include "base/random.h"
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

static const struct rf_client plain_client = {
	.attempts = 1,
	.acquire_timeout_us = RF_ABSENT,
	.budget = RF_ABSENT,
	.deadline_us = RF_LONGEST_DEADLINE_US,
};

void rf_client_states_free(struct rf_client_state *client_states)
{
	while (client_states) {
		struct rf_client_state *other = client_states->other;
		rf_pacer_free(client_states->pacer);
		g_free(client_states);
		client_states = other;
	}
}

static const struct rf_client_choice *choose(const rf_run *run, const struct rf_classified_request *request)
{
	for (guint i = 0; i < run->choices->len; i++) {
		const struct rf_client_choice *choice = &g_array_index(run->choices, struct rf_client_choice, i);
		if ((!choice->tiers || choice->tiers[request->tier]) &&
		    (!choice->callers || choice->callers[request->caller]) &&
		    (!choice->agents || choice->agents[request->block->agent[request->row]]))
			return choice;
	}
	return NULL;
}

static const struct rf_client *draw_from_mix(const GArray *mix, uint64_t caller_seed)
{
	const struct rf_mix_entry *part = (const struct rf_mix_entry *)mix->data;
	int64_t draw = rf_below(rf_mix(caller_seed, UINT64_MAX), part->share.whole);
	for (; draw >= part->share.parts; part++)
		draw -= part->share.parts;
	return &part->client;
}

static struct rf_client_state *find_client_state(const rf_run *run, const struct rf_live_request *live)
{
	struct rf_client_state *client_state = live->caller_state->client_states;
	if (client_state && !run->chooses_by_agent)
		return client_state;
	const struct rf_client_choice *choice = choose(run, &live->request);
	while (client_state && client_state->choice != choice)
		client_state = client_state->other;
	if (client_state)
		return client_state;
	client_state = g_new(struct rf_client_state, 1);
	*client_state =
		(struct rf_client_state){ .client = choice ? draw_from_mix(choice->rule->mix, live->caller_state->seed)
							   : &plain_client,
					  .choice = choice,
					  .other = live->caller_state->client_states,
					  .paused_until_us = RF_NO_TIME,
					  .drain_at_us = RF_NEVER,
					  .last_token_us = RF_NO_TIME,
					  .open_until_us = RF_NO_TIME };
	client_state->pacer = client_state->client->paces ? rf_pacer_new(client_state->client) : NULL;
	return live->caller_state->client_states = client_state;
}

static struct rf_client_counts *counts_of(const rf_engine *engine)
{
	return &engine->counters.sums->clients;
}

static int64_t arrival_us(const struct rf_waiting_request *waiting)
{
	return waiting->live.request.block->arrival_us[waiting->live.request.row];
}

int64_t rf_waiting_request_deadline_us(const struct rf_waiting_request *waiting)
{
	return arrival_us(waiting) + waiting->client_state->client->deadline_us;
}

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

static void try_to_send(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us);
static void lose(rf_engine *engine, struct rf_waiting_request *waiting, int64_t *reason, int64_t now_us);

static void try_again(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	try_to_send(engine, event->subject, now_us);
}

/* A worker that comes free at a request's deadline leaves it no time. */
static void take_worker(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	if (now_us == rf_waiting_request_deadline_us(event->subject))
		lose(engine, event->subject, &counts_of(engine)->past_deadline, now_us);
	else
		try_to_send(engine, event->subject, now_us);
}

static void drain_pacing_queue(rf_engine *engine, const struct rf_event *event, int64_t now_us);

/* An earlier time takes the place of a later one, whose event then does nothing. */
static void drain_at(rf_engine *engine, struct rf_client_state *client_state, int64_t time_us)
{
	if (!client_state->pacing_queue.head || time_us >= client_state->drain_at_us)
		return;
	client_state->drain_at_us = time_us;
	*rf_schedule(engine, time_us, RF_STARTING) = (struct rf_event){ drain_pacing_queue, client_state };
}

static inline void end_attempt(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	if (G_LIKELY(!rf_is_owing(waiting)))
		return;
	rf_pacer_end_attempt(engine, waiting->client_state->pacer, waiting, now_us);
	drain_at(engine, waiting->client_state, now_us);
}

static void end_request(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	struct rf_client_state *client_state = waiting->client_state;
	end_attempt(engine, waiting, now_us);
	if (waiting->in_flight)
		rf_tally_decrement(&engine->in_flight, waiting->signature);
	if (waiting->has_worker && client_state->worker_queue.head)
		*rf_schedule(engine, now_us, RF_STARTING) =
			(struct rf_event){ take_worker, rf_queue_pop(&client_state->worker_queue) };
	else
		client_state->busy_workers -= waiting->has_worker;
	rf_release_request(engine, waiting);
}

static void end_service(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	end_request(engine, event->subject, now_us);
}

/* A request is found to be overdue only when its turn comes, but it stopped waiting before that. */
static int64_t given_up_at_us(const struct rf_waiting_request *waiting, int64_t now_us)
{
	int64_t timeout_us = waiting->client_state->client->acquire_timeout_us;
	now_us = MIN(now_us, rf_waiting_request_deadline_us(waiting));
	return timeout_us == RF_ABSENT ? now_us : MIN(now_us, rf_add_saturating(waiting->waiting_since_us, timeout_us));
}

/* This and serve() release the request. `reason` points to the member of struct rf_client_counts to increment. */
static void lose(rf_engine *engine, struct rf_waiting_request *waiting, int64_t *reason, int64_t now_us)
{
	const struct rf_live_request *live = &waiting->live;
	if (live->counted && live->attempt == 0) {
		rf_count_request(&engine->counters, live->counters, now_us, false);
		counts_of(engine)->unsent++;
	}
	live->counters->outcome.lost += live->counted;
	*reason += live->counted;
	if (G_UNLIKELY(engine->observer))
		rf_observe_end(engine, waiting,
			       reason == &counts_of(engine)->chain_exhausted ? RF_END_EXHAUSTED : RF_END_LOST);
	if (G_UNLIKELY(live->layer) && live->counted)
		rf_path_count_end(engine, waiting, false, given_up_at_us(waiting, now_us));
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

/* Whether the request can wait until `until_us`. If that is past its timeout or deadline, it is lost at once. */
static bool can_wait(rf_engine *engine, struct rf_waiting_request *waiting, int64_t until_us, int64_t now_us)
{
	int64_t timeout_us = waiting->client_state->client->acquire_timeout_us;
	if (timeout_us != RF_ABSENT && until_us - waiting->waiting_since_us > timeout_us)
		lose(engine, waiting, &counts_of(engine)->acquire_timeouts, now_us);
	else if (until_us > rf_waiting_request_deadline_us(waiting))
		lose(engine, waiting, &counts_of(engine)->past_deadline, now_us);
	else
		return true;
	return false;
}

/*
 * Reserves the next token of the client's own bucket, and returns false if the request must wait for it. Tokens are
 * reserved in order, so the bucket's clock runs ahead while requests wait.
 */
static bool take_token(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	struct rf_client_state *client_state = waiting->client_state;
	const struct rf_limiter *bucket = &client_state->client->bucket;
	int64_t due_us = MAX(now_us, client_state->last_token_us);
	due_us += rf_limiter_retry_after(bucket, client_state->bucket, due_us, 1);
	if (!can_wait(engine, waiting, due_us, now_us))
		return false;
	rf_limiter_commit(bucket, client_state->bucket, due_us, 1, RF_ADMITTED);
	client_state->last_token_us = due_us;
	waiting->has_token = true;
	if (due_us > now_us)
		*rf_schedule(engine, due_us, RF_STARTING) = (struct rf_event){ try_again, waiting };
	return due_us == now_us;
}

/* As rf_pacer_ready_us(), but never in the past. */
static int64_t paced_until_us(rf_engine *engine, const struct rf_waiting_request *waiting, int64_t now_us)
{
	int64_t ready_us = rf_pacer_ready_us(engine, waiting->client_state->pacer, &waiting->live);
	return MAX(ready_us, MAX(waiting->client_state->paused_until_us, now_us));
}

/* When to look at the head of the queue again. One that waits for a call's end is looked at once it is overdue. */
static int64_t next_look_us(const struct rf_waiting_request *waiting, int64_t until_us)
{
	const struct rf_client *client = waiting->client_state->client;
	bool is_patient = client->acquire_timeout_us == RF_ABSENT && client->deadline_us == RF_LONGEST_DEADLINE_US;
	return until_us != RF_NEVER || is_patient ? until_us : given_up_at_us(waiting, RF_NEVER) + 1;
}

/* Requests leave in order, so that small ones do not starve a large one. One that cannot wait its turn is lost. */
static void drain_pacing_queue(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	struct rf_client_state *client_state = event->subject;
	if (now_us != client_state->drain_at_us)
		return;
	int64_t look_us = RF_NEVER;
	for (struct rf_waiting_request *waiting; (waiting = client_state->pacing_queue.head);) {
		int64_t until_us = paced_until_us(engine, waiting, now_us);
		int64_t at_least_us = until_us == RF_NEVER ? now_us : until_us;
		if (until_us > now_us && given_up_at_us(waiting, at_least_us) == at_least_us) {
			look_us = next_look_us(waiting, until_us);
			break;
		}
		rf_queue_pop(&client_state->pacing_queue);
		waiting->passed_pacing = true;
		if (can_wait(engine, waiting, at_least_us, now_us))
			try_to_send(engine, waiting, now_us);
	}
	client_state->drain_at_us = RF_NEVER;
	drain_at(engine, client_state, look_us);
}

static bool pass_pacing(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	struct rf_client_state *client_state = waiting->client_state;
	bool is_first = !client_state->pacing_queue.head;
	int64_t until_us = waiting->passed_pacing ? now_us : paced_until_us(engine, waiting, now_us);
	if (waiting->passed_pacing || (is_first && until_us == now_us)) {
		rf_pacer_note_sending(engine, client_state->pacer, waiting);
		return true;
	}
	if (until_us != RF_NEVER && !can_wait(engine, waiting, until_us, now_us))
		return false;
	rf_queue_push(&client_state->pacing_queue, waiting);
	if (is_first)
		drain_at(engine, client_state, next_look_us(waiting, until_us));
	return false;
}

static void try_to_send(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	const struct rf_client *client = waiting->client_state->client;
	if (now_us > waiting->waiting_since_us && !can_wait(engine, waiting, now_us, now_us))
		return;
	if (now_us < waiting->client_state->open_until_us) {
		lose(engine, waiting, &counts_of(engine)->breaker_open, now_us);
		return;
	}
	if (client->has_bucket && !waiting->has_token && !take_token(engine, waiting, now_us))
		return;
	if (client->paces && !pass_pacing(engine, waiting, now_us))
		return;
	waiting->has_token = waiting->passed_pacing = false;
	rf_send(engine, &waiting->live, now_us);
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
	struct rf_client_state *client_state = waiting->client_state = find_client_state(engine->run, &waiting->live);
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
		lose(engine, waiting, retry.reason, now_us);
	} else if (now_us + retry.wait_us > rf_waiting_request_deadline_us(waiting)) {
		lose(engine, waiting, &counts->past_deadline, now_us);
	} else if (!spend_budget(waiting->client_state)) {
		lose(engine, waiting, &counts->out_of_budget, now_us);
	} else {
		waiting->waiting_since_us = now_us + retry.wait_us;
		*rf_schedule(engine, now_us + retry.wait_us, RF_STARTING) = (struct rf_event){ try_again, waiting };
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
	lose(engine, event->subject, &counts_of(engine)->past_deadline, now_us);
}

void rf_client_read_headers(rf_engine *engine, struct rf_waiting_request *waiting, const struct rf_live_request *live,
			    const struct rf_attempt_result *result)
{
	struct rf_client_state *client_state = waiting->client_state;
	if (!client_state->pacer)
		return;
	bool was_owing = rf_is_owing(waiting);
	rf_pacer_read_headers(engine, client_state->pacer, waiting, live, result);
	int64_t pause_us = result->admitted ? 0 : rf_retry_after_seen_us(live);
	if (pause_us > 0)
		client_state->paused_until_us =
			MAX(client_state->paused_until_us,
			    result->now_us + rf_header_wait_us(MIN(pause_us, RF_MOST_PERIOD_US)));
	if (was_owing)
		drain_at(engine, client_state, result->now_us);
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
	else if (G_LIKELY(result->end_us <= rf_waiting_request_deadline_us(waiting)))
		on_success(engine, waiting, result);
	else
		*rf_schedule(engine, MAX(rf_waiting_request_deadline_us(waiting), result->now_us), RF_ENDING) =
			(struct rf_event){ give_up, waiting };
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
