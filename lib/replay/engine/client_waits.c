/* Holds a request in its client, for a token of the client's own bucket or for the pace that the headers ask for. */
#include "replay/engine/client.h"

int64_t rf_given_up_at_us(const struct rf_waiting_request *waiting, int64_t now_us)
{
	int64_t timeout_us = waiting->client_state->client->acquire_timeout_us;
	now_us = MIN(now_us, waiting->deadline_us);
	return timeout_us == RF_ABSENT ? now_us : MIN(now_us, rf_add_saturating(waiting->waiting_since_us, timeout_us));
}

static void drain_pacing_queue(rf_engine *engine, const struct rf_event *event, int64_t now_us);

/* An earlier time takes the place of a later one, whose event then does nothing. */
void rf_client_drain_at(rf_engine *engine, struct rf_client_state *client_state, int64_t time_us)
{
	if (!client_state->pacing_queue.head || time_us >= client_state->drain_at_us)
		return;
	client_state->drain_at_us = time_us;
	*rf_schedule(engine, time_us, RF_STARTING) = (struct rf_event){ drain_pacing_queue, client_state };
}

bool rf_client_can_wait(rf_engine *engine, struct rf_waiting_request *waiting, int64_t until_us, int64_t now_us)
{
	int64_t timeout_us = waiting->client_state->client->acquire_timeout_us;
	if (timeout_us != RF_ABSENT && until_us - waiting->waiting_since_us > timeout_us)
		rf_client_lose(engine, waiting, &counts_of(engine)->acquire_timeouts, now_us);
	else if (until_us > rf_last_sending_us(engine, waiting))
		rf_client_lose(engine, waiting, &counts_of(engine)->past_deadline, now_us);
	else
		return true;
	return false;
}

/*
 * Reserves the next token of the client's own bucket, and returns false if the request must wait for it. Tokens are
 * reserved in order, so the bucket's clock runs ahead while requests wait.
 */
bool rf_client_take_token(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	struct rf_client_state *client_state = waiting->client_state;
	const struct rf_limiter *bucket = &client_state->client->bucket;
	int64_t due_us = MAX(now_us, client_state->last_token_us);
	due_us += rf_limiter_retry_after(bucket, client_state->bucket, due_us, 1);
	if (!rf_client_can_wait(engine, waiting, due_us, now_us))
		return false;
	rf_limiter_commit(bucket, client_state->bucket, due_us, 1, RF_ADMITTED);
	client_state->last_token_us = due_us;
	waiting->has_token = true;
	if (due_us > now_us)
		*rf_schedule(engine, due_us, RF_STARTING) = (struct rf_event){ rf_client_try_again, waiting };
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
	return until_us != RF_NEVER || is_patient ? until_us : rf_given_up_at_us(waiting, RF_NEVER) + 1;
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
		if (until_us > now_us && at_least_us <= rf_last_sending_us(engine, waiting) &&
		    rf_given_up_at_us(waiting, at_least_us) == at_least_us) {
			look_us = next_look_us(waiting, until_us);
			break;
		}
		rf_queue_pop(&client_state->pacing_queue);
		waiting->passed_pacing = true;
		if (rf_client_can_wait(engine, waiting, at_least_us, now_us))
			rf_client_try_again(engine, &(struct rf_event){ .subject = waiting }, now_us);
	}
	client_state->drain_at_us = RF_NEVER;
	rf_client_drain_at(engine, client_state, look_us);
}

bool rf_client_pass_pacing(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	struct rf_client_state *client_state = waiting->client_state;
	bool is_first = !client_state->pacing_queue.head;
	int64_t until_us = waiting->passed_pacing ? now_us : paced_until_us(engine, waiting, now_us);
	if (waiting->passed_pacing || (is_first && until_us == now_us)) {
		rf_pacer_note_sending(engine, client_state->pacer, waiting);
		return true;
	}
	if (until_us != RF_NEVER && !rf_client_can_wait(engine, waiting, until_us, now_us))
		return false;
	rf_queue_push(&client_state->pacing_queue, waiting);
	if (is_first)
		rf_client_drain_at(engine, client_state, next_look_us(waiting, until_us));
	return false;
}

void rf_client_read_headers(rf_engine *engine, struct rf_waiting_request *waiting, const struct rf_live_request *live,
			    const struct rf_attempt_result *result)
{
	struct rf_client_state *client_state = waiting->client_state;
	if (!client_state->pacer)
		return;
	rf_pacer_read_headers(engine, client_state->pacer, waiting, live, result);
	int64_t pause_us = result->admitted ? 0 : rf_retry_after_seen_us(live);
	if (pause_us > 0)
		client_state->paused_until_us =
			MAX(client_state->paused_until_us,
			    result->now_us + rf_header_wait_us(MIN(pause_us, RF_MOST_PERIOD_US)));
	rf_client_drain_at(engine, client_state, result->now_us);
}
