/* One attempt against its limits: which counters it meets, the verdict, and the score. */
#include "base/random.h"
#include "replay/engine/engine.h"

struct held_state {
	const struct rf_limiter *limiter;
	size_t at;
};

void rf_states_init(struct rf_states *states, size_t most_limits)
{
	*states = (struct rf_states){ .words = g_new(int64_t, RF_STATE_WORDS),
				      .capacity = RF_STATE_WORDS,
				      .to_release = g_array_new(false, false, sizeof(struct held_state)),
				      .peeked = g_new(struct rf_peeked, most_limits + 1) };
}

size_t rf_states_add(struct rf_states *states, size_t words)
{
	size_t at = states->count;
	states->count += words;
	if (states->count > states->capacity) {
		states->capacity = 2 * states->count;
		states->words = g_renew(int64_t, states->words, states->capacity);
	}
	memset(states->words + at, 0, words * sizeof(int64_t));
	return at;
}

void rf_states_release_own(struct rf_states *states, const struct rf_caller_state *member)
{
	const struct rf_limit_set *limit_set = member->limit_set;
	for (const struct rf_check *check = limit_set->limits; check < limit_set->limits + limit_set->limit_count;
	     check++)
		if (check->state_at != RF_KEYED)
			rf_limiter_reset(check->limiter, states->words + member->states_at + check->state_at);
}

void rf_states_reset(struct rf_states *states)
{
	states->count = 0;
	if (states->keyed.page_count == 0)
		return;
	for (guint i = 0; i < states->to_release->len; i++) {
		struct held_state held = g_array_index(states->to_release, struct held_state, i);
		rf_limiter_reset(held.limiter, states->words + held.at);
	}
	g_array_set_size(states->to_release, 0);
	rf_tally_clear(&states->keyed);
}

void rf_states_clear(struct rf_states *states)
{
	g_array_unref(states->to_release);
	g_free(states->words);
	g_free(states->peeked);
}

static size_t keyed_state(rf_engine *engine, const struct rf_classified_request *request, const struct rf_check *check,
			  uint32_t replica)
{
	struct rf_states *states = &engine->states;
	uint64_t key;
	if (!rf_key_spec_key(engine->run->book->classifier, engine->matcher, check->key_spec, request, &key))
		return RF_NO_STATE;
	int64_t tally_key = (int64_t)rf_mix(key ^ check->counter, replica);
	int64_t stored = rf_tally_get(&states->keyed, tally_key);
	if (stored)
		return (size_t)stored - 1;
	size_t at = rf_states_add(states, rf_state_words(check));
	rf_tally_add(&states->keyed, tally_key, (int64_t)at + 1);
	if (check->limiter->rule.algorithm->release)
		g_array_append_vals(states->to_release, &(struct held_state){ check->limiter, at }, 1);
	return at;
}

size_t rf_find_state(rf_engine *engine, const struct rf_caller_state *member,
		     const struct rf_classified_request *request, const struct rf_check *check, uint32_t replica)
{
	if (check->key_spec->filters && !rf_key_spec_sees(engine->run->book->classifier, check->key_spec, request))
		return RF_NO_STATE;
	if (check->state_at != RF_KEYED && replica == 0)
		return member->states_at + (size_t)check->state_at;
	return keyed_state(engine, request, check, replica);
}

static inline size_t state_of(rf_engine *engine, const struct rf_live_request *job, const struct rf_check *check)
{
	if (check->direct && job->replica == 0)
		return job->member->states_at + (size_t)check->state_at;
	return rf_find_state(engine, job->member, &job->request, check, job->replica);
}

/* Names the first limit to refuse, else the one with the longest hold, else (for an observer) the fullest. */
static inline void note_verdict(rf_engine *engine, struct rf_live_request *job, const struct rf_check *check,
				struct rf_verdict verdict)
{
	int bp = rf_utilization_bp(check->limiter, verdict.used);
	if (job->counted)
		rf_caller_counters_meet(&engine->ledger, &job->member->account, check->row, bp);

	/* As unsigned, a refusal's RF_ABSENT is the longest hold of all. */
	uint64_t hold_us = (uint64_t)verdict.delay_us, longest_us = (uint64_t)job->longest_hold_us;
	if (hold_us > longest_us || (engine->observer && longest_us == 0 && bp > job->named_bp)) {
		job->named = check;
		job->named_bp = bp;
		job->longest_hold_us = verdict.delay_us;
	}
}

/* Returns the stage's hold, or RF_ABSENT if it refuses, and moves `next` past the stage if it admits. */
static inline int64_t pass_stage(rf_engine *engine, struct rf_live_request *job, int64_t now_us)
{
	struct rf_peeked *peeked = engine->states.peeked, *last = peeked;
	const struct rf_check *check = job->next;
	uint64_t hold_us = 0;
	do {
		size_t at = state_of(engine, job, check);
		if (at == RF_NO_STATE)
			continue;
		int64_t cost = rf_check_cost(check, &job->request);
		struct rf_verdict verdict = rf_limiter_peek(check->limiter, engine->states.words + at, now_us, cost);
		*last++ = (struct rf_peeked){ check, at, cost, verdict };
		hold_us = MAX(hold_us, (uint64_t)verdict.delay_us);
		note_verdict(engine, job, check, verdict);
	} while (!check++->ends_stage);

	bool admitted = (int64_t)hold_us != RF_ABSENT;
	for (; peeked < last; peeked++)
		rf_limiter_commit(peeked->check->limiter, engine->states.words + peeked->state_at, now_us, peeked->cost,
				  admitted		       ? RF_ADMITTED
				  : rf_admits(peeked->verdict) ? RF_REFUSED_ELSEWHERE
							       : RF_REFUSED_HERE);
	if (admitted)
		job->next = check;
	return (int64_t)hold_us;
}

static void finish_limit(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	rf_limiter_finish(event->subject, engine->states.words + event->state_at, now_us, event->cost);
}

void rf_finish_at(rf_engine *engine, const struct rf_peeked *admitted, int64_t now_us, int64_t end_us)
{
	struct rf_event event = { finish_limit, (void *)admitted->check->limiter, admitted->state_at, admitted->cost };
	if (end_us == now_us)
		finish_limit(engine, &event, now_us);
	else
		*rf_schedule(engine, end_us, RF_ENDING) = event;
}

static void finish_passed_stages(rf_engine *engine, const struct rf_live_request *job, int64_t now_us, int64_t end_us)
{
	for (const struct rf_check *check = job->checks->begin; check < job->next; check++) {
		size_t at = check->limiter->needs_finish ? state_of(engine, job, check) : RF_NO_STATE;
		if (at != RF_NO_STATE)
			rf_finish_at(engine, &(struct rf_peeked){ check, at, rf_check_cost(check, &job->request) },
				     now_us, end_us);
	}
}

struct rf_wait rf_wait_to_pass(rf_engine *engine, const struct rf_live_request *job, int64_t now_us)
{
	struct rf_wait longest = { .wait_us = job->shut_out ? RF_SECOND_US : 0 };
	for (const struct rf_check *check = job->checks->begin; !job->shut_out && check < job->checks->end; check++) {
		size_t at = state_of(engine, job, check);
		if (at == RF_NO_STATE)
			continue;
		int64_t cost = rf_check_cost(check, &job->request);
		int64_t wait_us = rf_limiter_retry_after(check->limiter, engine->states.words + at, now_us, cost);
		longest.wait_us = MAX(longest.wait_us, wait_us);
		longest.on_quota |=
			wait_us > 0 && wait_us != RF_NEVER && check->limiter->rule.rate.period_us >= RF_DAY_US;
	}
	return longest;
}

int64_t rf_wait_for_budget(rf_engine *engine, const struct rf_live_request *job, int64_t reserve, int64_t now_us)
{
	int64_t longest_us = 0;
	bool has_headers = job->named || job->next > job->checks->begin; /* not so in an outage */
	for (const struct rf_check *check = job->checks->begin; has_headers && check < job->checks->end; check++) {
		const struct rf_limiter *limiter = check->limiter;
		size_t at = limiter->rule.algorithm->takes & RF_TAKES_RATE ? state_of(engine, job, check) : RF_NO_STATE;
		if (at == RF_NO_STATE)
			continue;
		int64_t wanted = MIN(reserve + 1, limiter->most_cost);
		int64_t wait_us = rf_limiter_retry_after(limiter, engine->states.words + at, now_us, wanted);
		longest_us = MAX(longest_us, wait_us);
	}
	return longest_us;
}

static void report(rf_engine *engine, const struct rf_live_request *job, const struct rf_attempt_result *answer)
{
	const struct rf_waiting_request *errand = job->suspended ? (const struct rf_waiting_request *)job : NULL;
	const GPtrArray *providers = engine->run->book->policy->outbound->providers;
	struct rf_decision decision = {
		.candidate = engine->run->candidate,
		.block = job->request.block,
		.row = job->request.row,
		.caller = job->request.caller,
		.tier = job->request.tier,
		.attempt = job->attempt,
		.time_us = job->sent_us,
		.delay_us = answer->admitted ? answer->start_us - job->sent_us : RF_ABSENT,
		.provider = errand && errand->chain ? ((rf_provider *)providers->pdata[errand->provider])->name : NULL,
		.limit = job->named ? job->named->key_spec->limit : NULL,
		.label = job->named	 ? job->named->key_spec->label
			 : job->shut_out ? RF_OUTAGE_LABEL
					 : NULL,
		.utilization_bp = MAX(job->named_bp, 0),
		.remaining = RF_ABSENT,
		.retry_after_us = RF_ABSENT,
	};
	if (engine->observer->wants_headers && job->named) {
		size_t at = state_of(engine, job, job->named);
		decision.remaining =
			rf_limiter_remaining(job->named->limiter, engine->states.words + at, answer->now_us);
	}
	if (engine->observer->wants_headers && !answer->admitted)
		decision.retry_after_us = rf_wait_to_pass(engine, job, answer->now_us).wait_us;
	struct rf_visit visit = engine->observer_visit;
	if (visit.per_caller)
		visit.per_caller = (char *)visit.per_caller + decision.caller * engine->caller_bytes;
	engine->observer->see(&visit, &decision);
}

static void end_service(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	(void)event, (void)now_us;
	engine->in_service--;
}

static void start_service(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	int64_t duration_us = event->cost;
	engine->ledger.maxima->concurrency = MAX(engine->ledger.maxima->concurrency, engine->in_service + 1);
	if (duration_us == 0)
		return;
	engine->in_service++;
	*rf_schedule(engine, now_us + duration_us, RF_ENDING) = (struct rf_event){ end_service };
}

/* In an outage, that is longer than the Retry-After says. */
static int64_t locked_out_for_us(rf_engine *engine, const struct rf_live_request *job, int64_t now_us)
{
	return job->shut_out ? rf_outage_left_us(engine->run->deployment, now_us)
			     : rf_wait_to_pass(engine, job, now_us).wait_us;
}

static inline void score(rf_engine *engine, const struct rf_live_request *job, const struct rf_attempt_result *answer)
{
	struct rf_counters *ledger = &engine->ledger;
	struct rf_caller_counters *account = &job->member->account;
	const rf_run *run = engine->run;
	account->attempts++;
	if (job->attempt == 1)
		rf_caller_counters_request(ledger, account, answer->now_us, !answer->admitted);
	else if (run->variant == RF_AS_ASKED)
		rf_counters_tally(ledger, RF_TALLY_RETRIES, rf_floor_div(answer->now_us, RF_RETRY_PEAK_US));
	if (answer->admitted) {
		rf_caller_counters_unlock(account, answer->now_us);
	} else {
		int64_t wait_us = ledger->callers ? locked_out_for_us(engine, job, answer->now_us) : 0;
		uint32_t row = job->shut_out ? run->book->rows->len : job->named->row;
		rf_caller_counters_refusal(ledger, account, row, answer->now_us, wait_us);
		ledger->limits[row].oversized += wait_us == RF_NEVER && job->attempt == 1;
		account->outcome.lost += !run->reacts;
	}
	if (answer->admitted && job->named && answer->start_us > job->sent_us) {
		ledger->limits[job->named->row].delayed++;
		rf_caller_counters_delay(ledger, account, answer->start_us - job->sent_us);
	}
	rf_counters_attempt(ledger, &job->request, answer->admitted ? answer->start_us : RF_NO_TIME);
	if (answer->admitted && run->measures & RF_MEASURE_CONCURRENCY)
		*rf_schedule(engine, answer->start_us, RF_STARTING) =
			(struct rf_event){ start_service, .cost = answer->end_us - answer->start_us };
	if (engine->observer)
		report(engine, job, answer);
}

static inline void conclude(rf_engine *engine, struct rf_live_request *job, int64_t now_us, int64_t hold_us)
{
	struct rf_attempt_result answer = { hold_us != RF_ABSENT, now_us, now_us, now_us };
	if (answer.admitted) {
		answer.start_us = rf_add_saturating(now_us, hold_us);
		int64_t from_us = engine->run->demand.holds_are_logged ? job->sent_us : answer.start_us;
		answer.end_us = rf_service_end_us(engine->run, job->request.block, job->request.row, from_us);
		answer.end_us = MAX(answer.end_us, answer.start_us);
	}
	if (job->counted)
		score(engine, job, &answer);
	if (job->checks->finishes)
		finish_passed_stages(engine, job, now_us, answer.end_us);
	if (engine->run->reacts)
		rf_client_on_response(engine, (struct rf_waiting_request *)job, &answer);
	else if (job->suspended)
		rf_release_request(engine, (struct rf_waiting_request *)job);
}

static void resume(rf_engine *engine, const struct rf_event *event, int64_t now_us);

static void decide(rf_engine *engine, struct rf_live_request *job, const struct rf_check *end, int64_t now_us)
{
	int64_t hold_us = job->shut_out ? RF_ABSENT : 0;
	while (hold_us == 0 && job->next < end)
		hold_us = pass_stage(engine, job, now_us);
	if (hold_us > 0 && job->next < end)
		*rf_schedule(engine, rf_add_saturating(now_us, hold_us), RF_STARTING) =
			(struct rf_event){ resume, rf_suspend(engine, job) };
	else
		conclude(engine, job, now_us, hold_us);
}

static void resume(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	struct rf_live_request *job = event->subject;
	decide(engine, job, job->checks->end, now_us);
}

static uint32_t balance(const rf_deployment *deployment, const struct rf_live_request *job)
{
	struct rf_caller_state *member = job->member;
	return rf_balance(deployment, (struct rf_dispatch){ member->seed, job->number, job->attempt, member->turns++,
							    job->request.block, job->request.row });
}

/* Chooses the counters that the attempt meets. False if it meets none. */
static bool deploy(rf_engine *engine, struct rf_live_request *job, int64_t now_us)
{
	const rf_deployment *deployment = engine->run->deployment;
	bool down = rf_outage_left_us(deployment, now_us) > 0;
	if (deployment->local || (down && deployment->on_outage == RF_FALL_BACK_TO_LOCAL))
		job->replica = 1 + balance(deployment, job);
	engine->ledger.sums->outage_attempts += down && job->counted;
	if (!down || deployment->on_outage == RF_FALL_BACK_TO_LOCAL)
		return true;
	/* A request that no limit sees never asks the store. */
	for (const struct rf_check *check = job->checks->begin; check < job->checks->end; check++)
		job->shut_out |= deployment->on_outage == RF_FAIL_CLOSED && state_of(engine, job, check) != RF_NO_STATE;
	engine->ledger.limits[engine->run->book->rows->len].requests += job->shut_out && job->counted;
	return false;
}

void rf_send(rf_engine *engine, struct rf_live_request *job, int64_t now_us)
{
	job->attempt++;
	job->sent_us = now_us;
	job->next = job->checks->begin;
	job->named = NULL;
	job->named_bp = -1;
	job->longest_hold_us = 0;
	job->replica = 0;
	job->shut_out = false;
	bool deployed = engine->run->deployment && !(job->suspended && ((struct rf_waiting_request *)job)->chain);
	bool limited = !deployed || deploy(engine, job, now_us);
	decide(engine, job, limited ? job->checks->end : job->next, now_us);
}
