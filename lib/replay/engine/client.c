/* A caller's client: what it does before it sends a request, and after the answer. */
#include "base/random.h"
#include "replay/engine/engine.h"

/* One client's state, for one caller. */
struct rf_sender {
	const struct rf_client *client;
	const struct rf_client_choice *choice; /* that chose it; NULL for a caller that no rule takes */
	struct rf_sender *other; /* of the same caller, for another agent */
	int64_t busy_workers;
	struct rf_queue for_worker, for_pace;
	int64_t paced_until_us;
	int64_t bucket[RF_STATE_WORDS], last_token_us;
	int64_t refusals_in_a_row, open_until_us;
	rf_int128 budget_spent; /* in retries, times the `whole` of the refill */
};

static const struct rf_client plain_client = {
	.attempts = 1,
	.acquire_timeout_us = RF_ABSENT,
	.budget = RF_ABSENT,
	.deadline_us = RF_LONGEST_DEADLINE_US,
};

void rf_senders_free(struct rf_sender *senders)
{
	while (senders) {
		struct rf_sender *other = senders->other;
		g_free(senders);
		senders = other;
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
	const struct rf_client_part *part = (const struct rf_client_part *)mix->data;
	int64_t lot = rf_below(rf_mix(caller_seed, UINT64_MAX), part->share.whole);
	for (; lot >= part->share.parts; part++)
		lot -= part->share.parts;
	return &part->client;
}

static struct rf_sender *find_sender(const rf_run *run, const struct rf_live_request *job)
{
	struct rf_sender *sender = job->member->senders;
	if (sender && !run->chooses_by_agent)
		return sender;
	const struct rf_client_choice *choice = choose(run, &job->request);
	while (sender && sender->choice != choice)
		sender = sender->other;
	if (sender)
		return sender;
	sender = g_new(struct rf_sender, 1);
	*sender = (struct rf_sender){ .client = choice ? draw_from_mix(choice->rule->mix, job->member->seed)
						       : &plain_client,
				      .choice = choice,
				      .other = job->member->senders,
				      .paced_until_us = RF_NO_TIME,
				      .last_token_us = RF_NO_TIME,
				      .open_until_us = RF_NO_TIME };
	return job->member->senders = sender;
}

static struct rf_client_counts *counts_of(const rf_engine *engine)
{
	return &engine->ledger.sums->clients;
}

static int64_t arrival_us(const struct rf_waiting_request *errand)
{
	return errand->job.request.block->arrival_us[errand->job.request.row];
}

int64_t rf_waiting_request_deadline_us(const struct rf_waiting_request *errand)
{
	return arrival_us(errand) + errand->sender->client->deadline_us;
}

/* False where nothing tells equal calls. */
static bool has_signature(const rf_engine *engine, const struct rf_classified_request *request)
{
	return engine->run->sees_duplicates && request->block->call_hash[request->row];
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

static void land(rf_engine *engine, const struct rf_event *event, G_GNUC_UNUSED int64_t now_us)
{
	rf_tally_take_one(&engine->in_flight, event->cost);
}

void rf_keep_in_flight(rf_engine *engine, const struct rf_classified_request *request, int64_t end_us)
{
	if (!has_signature(engine, request))
		return;
	rf_tally_add(&engine->in_flight, signature_of(request), 1);
	*rf_schedule(engine, end_us, RF_ENDING) = (struct rf_event){ land, .cost = signature_of(request) };
}

static void try_to_send(rf_engine *engine, struct rf_waiting_request *errand, int64_t now_us);

static void try_again(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	try_to_send(engine, event->subject, now_us);
}

static void end_errand(rf_engine *engine, struct rf_waiting_request *errand, int64_t now_us)
{
	struct rf_sender *sender = errand->sender;
	if (errand->in_flight)
		rf_tally_take_one(&engine->in_flight, signature_of(&errand->job.request));
	if (errand->has_worker && sender->for_worker.head)
		*rf_schedule(engine, now_us, RF_STARTING) =
			(struct rf_event){ try_again, rf_queue_leave(&sender->for_worker) };
	else
		sender->busy_workers -= errand->has_worker;
	rf_release_request(engine, errand);
}

static void end_service(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	end_errand(engine, event->subject, now_us);
}

void rf_waiting_request_lose(rf_engine *engine, struct rf_waiting_request *errand, int64_t *reason, int64_t now_us)
{
	const struct rf_live_request *job = &errand->job;
	if (job->counted && job->attempt == 0) {
		rf_caller_counters_request(&engine->ledger, &job->member->account, now_us, false);
		counts_of(engine)->unsent++;
	}
	job->member->account.outcome.lost += job->counted;
	*reason += job->counted;
	end_errand(engine, errand, now_us);
}

void rf_waiting_request_serve(rf_engine *engine, struct rf_waiting_request *errand,
			      const struct rf_attempt_result *answer)
{
	const struct rf_live_request *job = &errand->job;
	if (job->counted && errand->first_refused_us != RF_NO_TIME && !job->member->account.excused)
		rf_waits_add(&engine->ledger.tiers[job->request.tier].recovery,
			     answer->start_us - errand->first_refused_us, engine->run->targets.recovery_p95_us);
	if (job->counted && errand->duplicate) {
		struct rf_client_counts *counts = counts_of(engine);
		int64_t cost = job->request.block->cost ? job->request.block->cost[job->request.row] : RF_ABSENT;
		counts->duplicates++;
		counts->duplicate_cost = rf_add_saturating(counts->duplicate_cost, cost == RF_ABSENT ? 1 : cost);
	}
	if (answer->end_us > answer->now_us && (errand->in_flight || errand->has_worker))
		*rf_schedule(engine, answer->end_us, RF_ENDING) = (struct rf_event){ end_service, errand };
	else
		end_errand(engine, errand, answer->now_us);
}

/* Loses the errand, at once, if it could not be sent until too late. */
static bool can_wait(rf_engine *engine, struct rf_waiting_request *errand, int64_t until_us, int64_t now_us)
{
	int64_t timeout_us = errand->sender->client->acquire_timeout_us;
	if (timeout_us != RF_ABSENT && until_us - errand->waiting_since_us > timeout_us)
		rf_waiting_request_lose(engine, errand, &counts_of(engine)->acquire_timeouts, now_us);
	else if (until_us > rf_waiting_request_deadline_us(errand))
		rf_waiting_request_lose(engine, errand, &counts_of(engine)->past_deadline, now_us);
	else
		return true;
	return false;
}

/* Tokens are promised in turn, so the bucket's clock runs ahead while errands wait. False if this one has to. */
static bool take_token(rf_engine *engine, struct rf_waiting_request *errand, int64_t now_us)
{
	struct rf_sender *sender = errand->sender;
	const struct rf_limiter *bucket = &sender->client->bucket;
	int64_t due_us = MAX(now_us, sender->last_token_us);
	due_us += rf_limiter_retry_after(bucket, sender->bucket, due_us, 1);
	if (!can_wait(engine, errand, due_us, now_us))
		return false;
	rf_limiter_commit(bucket, sender->bucket, due_us, 1, RF_ADMITTED);
	sender->last_token_us = due_us;
	errand->has_token = true;
	if (due_us > now_us)
		*rf_schedule(engine, due_us, RF_STARTING) = (struct rf_event){ try_again, errand };
	return due_us == now_us;
}

/* While the line is not empty, exactly one of these is scheduled. */
static void move_paced_line(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	struct rf_sender *sender = event->subject;
	while (sender->for_pace.head && now_us >= sender->paced_until_us) {
		struct rf_waiting_request *errand = rf_queue_leave(&sender->for_pace);
		errand->has_turn = true;
		try_to_send(engine, errand, now_us);
	}
	if (sender->for_pace.head)
		*rf_schedule(engine, sender->paced_until_us, RF_STARTING) = *event;
}

static bool take_turn(rf_engine *engine, struct rf_waiting_request *errand, int64_t now_us)
{
	struct rf_sender *sender = errand->sender;
	if (errand->has_turn || (!sender->for_pace.head && now_us >= sender->paced_until_us))
		return true;
	if (!can_wait(engine, errand, MAX(now_us, sender->paced_until_us), now_us))
		return false;
	if (!sender->for_pace.head)
		*rf_schedule(engine, sender->paced_until_us, RF_STARTING) =
			(struct rf_event){ move_paced_line, sender };
	rf_queue_join(&sender->for_pace, errand);
	return false;
}

static void try_to_send(rf_engine *engine, struct rf_waiting_request *errand, int64_t now_us)
{
	const struct rf_client *client = errand->sender->client;
	if (!can_wait(engine, errand, now_us, now_us))
		return;
	if (now_us < errand->sender->open_until_us) {
		rf_waiting_request_lose(engine, errand, &counts_of(engine)->breaker_open, now_us);
		return;
	}
	if (client->has_bucket && !errand->has_token && !take_token(engine, errand, now_us))
		return;
	if (client->paces && !take_turn(engine, errand, now_us))
		return;
	errand->has_token = errand->has_turn = false;
	if (!engine->run->chain_of_route || !rf_chain_enter(engine, errand, now_us))
		rf_send(engine, &errand->job, now_us);
}

/* False if the client drops it. */
static bool note_duplicate(rf_engine *engine, struct rf_waiting_request *errand, int64_t now_us)
{
	const struct rf_live_request *job = &errand->job;
	errand->duplicate = rf_is_duplicate(engine, &job->request);
	errand->in_flight = has_signature(engine, &job->request);
	if (errand->in_flight)
		rf_tally_add(&engine->in_flight, signature_of(&job->request), 1);
	if (!errand->duplicate || !errand->sender->client->dedupes)
		return true;
	if (job->counted)
		rf_caller_counters_request(&engine->ledger, &job->member->account, now_us, false);
	counts_of(engine)->deduplicated += job->counted;
	end_errand(engine, errand, now_us);
	return false;
}

void rf_sender_take(rf_engine *engine, struct rf_waiting_request *errand, int64_t now_us)
{
	struct rf_sender *sender = errand->sender = find_sender(engine->run, &errand->job);
	errand->waiting_since_us = now_us;
	errand->first_refused_us = RF_NO_TIME;
	errand->has_worker = errand->has_token = errand->has_turn = false;
	if (!note_duplicate(engine, errand, now_us))
		return;
	errand->has_worker = sender->client->workers > 0;
	if (errand->has_worker && sender->busy_workers == sender->client->workers) {
		rf_queue_join(&sender->for_worker, errand);
		return;
	}
	sender->busy_workers += errand->has_worker;
	try_to_send(engine, errand, now_us);
}

static int64_t scale(int64_t wait_us, struct rf_share share)
{
	return share.parts == 0 ? 0 : (int64_t)((rf_int128)wait_us * share.parts / share.whole);
}

static int64_t backoff_us(const struct rf_client *client, const struct rf_live_request *job)
{
	int64_t wait_us = client->base_us;
	for (int attempt = 1; attempt < job->attempt && wait_us < client->cap_us; attempt++)
		wait_us *= 2;
	wait_us = MIN(wait_us, client->cap_us);
	int64_t below_us = scale(wait_us, client->jitter.below), above_us = scale(wait_us, client->jitter.above);
	return wait_us - below_us + rf_below(rf_draw(job, RF_DRAW_JITTER), below_us + above_us + 1);
}

static bool is_idempotent(const rf_run *run, const struct rf_classified_request *request)
{
	if (!request->block->method)
		return true;
	const char *method =
		rf_names_text(rf_trace_names(run->trace, RF_FIELD_METHOD), request->block->method[request->row]);
	return g_ascii_strcasecmp(method, "POST") != 0 && g_ascii_strcasecmp(method, "PATCH") != 0;
}

/* RF_NEVER if the client will not retry. A cost that can never pass gets no Retry-After. */
static int64_t retry_wait_us(rf_engine *engine, const struct rf_waiting_request *errand, int64_t now_us)
{
	const struct rf_client *client = errand->sender->client;
	const struct rf_live_request *job = &errand->job;
	if (job->attempt >= client->attempts || (client->idempotent_only && !is_idempotent(engine->run, &job->request)))
		return RF_NEVER;
	int64_t told_us = client->obeys_us ? rf_header_wait_us(rf_wait_to_pass(engine, job, now_us).wait_us) : RF_NEVER;
	if (told_us == RF_NEVER)
		return client->needs_header ? RF_NEVER : backoff_us(client, job);
	if (told_us > client->obeys_us && client->too_long != RF_TOO_LONG_SHORTEN)
		return client->too_long == RF_TOO_LONG_BACK_OFF ? backoff_us(client, job) : RF_NEVER;
	told_us = MIN(told_us, client->obeys_us);
	int64_t extra_us = client->needs_header ? scale(told_us, client->jitter.below) : 0;
	return told_us + rf_below(rf_draw(job, RF_DRAW_JITTER), extra_us + 1);
}

static bool spend_budget(struct rf_sender *sender)
{
	const struct rf_client *client = sender->client;
	if (client->budget == RF_ABSENT)
		return true;
	int64_t retry = client->budget_refill.whole;
	if (sender->budget_spent + retry > (rf_int128)client->budget * retry)
		return false;
	sender->budget_spent += retry;
	return true;
}

static void hear_refusal(rf_engine *engine, struct rf_waiting_request *errand, int64_t now_us)
{
	struct rf_sender *sender = errand->sender;
	const struct rf_client *client = sender->client;
	struct rf_client_counts *counts = counts_of(engine);
	/* The count stays up until a success, so a refused probe opens the breaker again. */
	if (client->breaker && ++sender->refusals_in_a_row >= client->breaker && now_us >= sender->open_until_us) {
		sender->open_until_us = now_us + client->recovery_us;
		counts->breaker_trips += errand->job.counted;
	}
	int64_t wait_us = retry_wait_us(engine, errand, now_us);
	if (wait_us == RF_NEVER) {
		rf_waiting_request_lose(engine, errand, &counts->out_of_attempts, now_us);
	} else if (now_us + wait_us > rf_waiting_request_deadline_us(errand)) {
		rf_waiting_request_lose(engine, errand, &counts->past_deadline, now_us);
	} else if (!spend_budget(sender)) {
		rf_waiting_request_lose(engine, errand, &counts->out_of_budget, now_us);
	} else {
		errand->waiting_since_us = now_us + wait_us;
		*rf_schedule(engine, now_us + wait_us, RF_STARTING) = (struct rf_event){ try_again, errand };
	}
}

void rf_client_on_response(rf_engine *engine, struct rf_waiting_request *errand, const struct rf_attempt_result *answer)
{
	struct rf_sender *sender = errand->sender;
	const struct rf_client *client = sender->client;
	const struct rf_live_request *job = &errand->job;
	if (job->attempt == 1 && job->counted && !job->member->account.excused)
		rf_waits_add(&counts_of(engine)->queued, job->sent_us - arrival_us(errand), RF_ABSENT);
	if (!answer->admitted && errand->first_refused_us == RF_NO_TIME)
		errand->first_refused_us = answer->now_us;
	if (errand->chain) {
		rf_chain_on_response(engine, errand, answer);
		return;
	}
	int64_t pause_us = client->paces ? rf_wait_for_budget(engine, job, client->reserve, answer->now_us) : 0;
	if (pause_us > 0)
		sender->paced_until_us = answer->now_us + rf_header_wait_us(MIN(pause_us, RF_MOST_PERIOD_US));
	if (!answer->admitted) {
		hear_refusal(engine, errand, answer->now_us);
		return;
	}
	sender->refusals_in_a_row = 0;
	sender->budget_spent -= job->attempt > 1 ? client->budget_refill.whole : client->budget_refill.parts;
	sender->budget_spent = MAX(sender->budget_spent, 0);
	rf_waiting_request_serve(engine, errand, answer);
}
