/*
 * Decides one attempt: finds the counters that it meets, asks and charges each stage of limits, and counts the verdict.
 */
#include "replay/engine/shortfalls.h"

static inline size_t state_of(rf_engine *engine, const struct rf_live_request *live, const struct rf_check *check)
{
	if (check->direct && live->replica == 0)
		return live->caller_state->states_at + (size_t)check->state_at;
	return rf_find_state(engine, live->caller_state, &live->request, check, live->replica);
}

/*
 * Keeps the limit to report: the first to refuse, else the one with the longest hold, else (for an observer) the
 * fullest.
 */
static inline void note_verdict(rf_engine *engine, struct rf_live_request *live, const struct rf_check *check,
				struct rf_verdict verdict)
{
	int bp = verdict.used == 0 ? 0 : rf_utilization_bp(check->limiter, verdict.used);
	if (live->counted && !engine->only_observes)
		rf_count_limit_check(&engine->counters, live->counters, check->row, bp);

	/* As unsigned, a refusal's RF_ABSENT is the longest hold of all. */
	uint64_t hold_us = (uint64_t)verdict.delay_us, longest_us = (uint64_t)live->longest_hold_us;
	if (hold_us > longest_us || (engine->observer && longest_us == 0 && bp > live->reported_bp)) {
		live->reported = check;
		live->reported_bp = bp;
		live->longest_hold_us = verdict.delay_us;
	}
}

/* Returns the stage's hold, or RF_ABSENT if it refuses, and moves `next` past the stage if it admits. */
static inline int64_t pass_stage(rf_engine *engine, struct rf_live_request *live, int64_t now_us)
{
	struct rf_peeked *peeked = engine->states.peeked, *last = peeked;
	const struct rf_check *check = live->next;
	uint64_t hold_us = 0;
	do {
		size_t at = state_of(engine, live, check);
		if (at == RF_NO_STATE)
			continue;
		int64_t cost = rf_check_cost(check, &live->request);
		struct rf_verdict verdict = rf_limiter_peek(check->limiter, engine->states.words + at, now_us, cost);
		*last++ = (struct rf_peeked){ check, at, cost, verdict };
		hold_us = MAX(hold_us, (uint64_t)verdict.delay_us);
		note_verdict(engine, live, check, verdict);
		if (live->counted && live->attempt == 1 && !engine->only_observes)
			rf_count_in_limit_window(&engine->counters, live->counters, check, now_us, !rf_admits(verdict));
	} while (!check++->ends_stage);

	bool admitted = (int64_t)hold_us != RF_ABSENT;
	for (; peeked < last; peeked++)
		rf_limiter_commit(peeked->check->limiter, engine->states.words + peeked->state_at, now_us, peeked->cost,
				  admitted		       ? RF_ADMITTED
				  : rf_admits(peeked->verdict) ? RF_REFUSED_ELSEWHERE
							       : RF_REFUSED_HERE);
	if (admitted)
		live->next = check;
	if (G_UNLIKELY(check[-1].stage_reserves))
		live->reserved_us = now_us;
	return (int64_t)hold_us;
}

static void finish_limit(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	rf_limiter_settle(event->subject, engine->states.words + event->state_at, now_us, event->cost,
			  event->reserved_us);
}

/* What a request still owes at its end; below 0 if its reserve was too large. */
static int64_t left_to_pay(const struct rf_peeked *admitted, const struct rf_ending *ending)
{
	const struct rf_check *check = admitted->check;
	int64_t cost = ending->served || !check->cost_logged ? rf_check_final_cost(check, ending->request) : 0;
	return cost - (check->limiter->rule.reserves ? admitted->cost : 0);
}

void rf_finish_at(rf_engine *engine, const struct rf_peeked *admitted, int64_t now_us, struct rf_ending ending)
{
	const struct rf_limiter *limiter = admitted->check->limiter;
	struct rf_event event = { finish_limit, (void *)limiter, admitted->state_at,
				  G_UNLIKELY(limiter->rule.on_completion) ? left_to_pay(admitted, &ending)
									  : admitted->cost,
				  ending.reserved_us };
	if (ending.end_us == now_us)
		finish_limit(engine, &event, now_us);
	else
		*rf_schedule(engine, ending.end_us, RF_ENDING) = event;
}

void rf_finish_passed_stages(rf_engine *engine, const struct rf_live_request *live, int64_t now_us, int64_t end_us,
			     bool served)
{
	for (const struct rf_check *check = live->checks->begin; check < live->next; check++) {
		size_t at = check->limiter->needs_finish ? state_of(engine, live, check) : RF_NO_STATE;
		if (at != RF_NO_STATE)
			rf_finish_at(engine, &(struct rf_peeked){ check, at, rf_check_cost(check, &live->request) },
				     now_us, (struct rf_ending){ &live->request, live->reserved_us, end_us, served });
	}
}

struct rf_wait rf_wait_to_pass(rf_engine *engine, const struct rf_live_request *live, int64_t now_us)
{
	struct rf_wait longest = { .wait_us = live->failed_closed ? RF_SECOND_US : 0 };
	for (const struct rf_check *check = live->checks->begin; !live->failed_closed && check < live->checks->end;
	     check++) {
		size_t at = state_of(engine, live, check);
		if (at == RF_NO_STATE)
			continue;
		int64_t cost = rf_check_cost(check, &live->request);
		int64_t wait_us = rf_limiter_retry_after(check->limiter, engine->states.words + at, now_us, cost);
		longest.wait_us = MAX(longest.wait_us, wait_us);
		longest.on_quota |=
			wait_us > 0 && wait_us != RF_NEVER && check->limiter->rule.rate.period_us >= RF_DAY_US;
	}
	return longest;
}

int64_t rf_retry_after_header_us(rf_engine *engine, const struct rf_live_request *live, int64_t now_us)
{
	int64_t fixed_us = rf_retry_after_seen_us(live);
	if (fixed_us == RF_RETRY_AFTER_NONE)
		return RF_NEVER;
	return rf_header_wait_us(fixed_us == RF_RETRY_AFTER_EXACT ? rf_wait_to_pass(engine, live, now_us).wait_us
								  : fixed_us);
}

int64_t rf_locked_out_for_us(rf_engine *engine, const struct rf_live_request *live, int64_t now_us)
{
	if (live->answer)
		return MAX(live->answer->until_us - now_us, 0);
	return live->failed_closed ? rf_outage_left_us(engine->run->deployment, now_us)
				   : rf_wait_to_pass(engine, live, now_us).wait_us;
}

static void notify_observer(rf_engine *engine, const struct rf_live_request *live,
			    const struct rf_attempt_result *result)
{
	struct rf_decision decision = rf_decision_of(engine, live, result);
	rf_observe(engine, &decision);
}

static inline __attribute__((always_inline)) void count_attempt(rf_engine *engine, const struct rf_live_request *live,
								const struct rf_attempt_result *result)
{
	struct rf_counters *counters = &engine->counters;
	struct rf_caller_counters *caller_counters = live->counters;
	const rf_run *run = engine->run;
	if (engine->only_observes) {
		notify_observer(engine, live, result);
		return;
	}
	caller_counters->attempts++;
	if (live->attempt == 1)
		rf_count_request(counters, caller_counters, result->now_us, !result->admitted);
	else
		rf_count_retry(counters, result->now_us);
	if (result->admitted) {
		rf_end_lockout(caller_counters, result->now_us);
	} else {
		int64_t wait_us = counters->callers ? rf_locked_out_for_us(engine, live, result->now_us) : 0;
		uint32_t row = live->failed_closed ? rf_row_without_limit(run, RF_LAYER_LIMITS) : live->reported->row;
		rf_count_refusal(counters, caller_counters, row, result->now_us, wait_us);
		counters->limits[row].oversized += wait_us == RF_NEVER && live->attempt == 1;
		caller_counters->outcome.lost += !run->simulates_clients;
		if (G_UNLIKELY(run->long_quotas) && !run->simulates_clients)
			rf_count_quota_loss(engine, live);
	}
	if (result->admitted && live->reported && result->start_us > live->sent_us) {
		counters->limits[live->reported->row].delayed++;
		rf_count_delay(counters, caller_counters, result->start_us - live->sent_us);
	}
	rf_count_on_route(counters, &live->request, !result->admitted);
	if (result->admitted)
		rf_measure_load(engine, result);
	if (engine->observer)
		notify_observer(engine, live, result);
}

/* A client that gives up closes its connection, and the gateway then ends the request. Returns whether that happens. */
static bool cut_off_at_deadline(rf_engine *engine, struct rf_waiting_request *waiting, struct rf_attempt_result result)
{
	if (!result.admitted || result.end_us <= waiting->deadline_us)
		return false;
	result.end_us = waiting->deadline_us;
	if (waiting->live.counted)
		count_attempt(engine, &waiting->live, &result);
	rf_finish_passed_stages(engine, &waiting->live, result.now_us, result.end_us, false);
	rf_client_on_cut_off(engine, waiting, &result);
	return true;
}

static bool ends_elsewhere(rf_engine *engine, struct rf_live_request *live, const struct rf_attempt_result *result)
{
	if (engine->run->long_quotas && live->layer > RF_LAYER_LIMITS && result->admitted)
		rf_count_quota_call(engine, live);
	return (live->layer && rf_path_takes_verdict(engine, live, result)) ||
	       (engine->run->has_deadlines && cut_off_at_deadline(engine, (struct rf_waiting_request *)live, *result));
}

static inline void finish_attempt(rf_engine *engine, struct rf_live_request *live, int64_t now_us, int64_t hold_us)
{
	const rf_run *run = engine->run;
	struct rf_attempt_result result = { hold_us != RF_ABSENT, now_us, now_us, now_us };
	if (result.admitted) {
		result.start_us = hold_us ? rf_add_saturating(now_us, hold_us) : now_us;
		int64_t from_us = run->demand.holds_are_logged ? live->sent_us : result.start_us;
		result.end_us = rf_service_end_us(run, live->request.block, live->request.row, from_us);
		result.end_us = MAX(result.end_us, result.start_us);
	}
	if (G_UNLIKELY(run->acts_on_admitted) && ends_elsewhere(engine, live, &result))
		return;
	if (live->counted)
		count_attempt(engine, live, &result);
	if (live->checks->finishes)
		rf_finish_passed_stages(engine, live, now_us, result.end_us, result.admitted);
	if (run->simulates_clients)
		rf_client_on_response(engine, (struct rf_waiting_request *)live, &result);
	else if (live->suspended)
		rf_release_request(engine, (struct rf_waiting_request *)live);
}

/* A request that is given up in a hold of our limits never meets their later stages. */
static bool outlasts_deadline(const rf_engine *engine, const struct rf_live_request *live, int64_t hold_us,
			      int64_t now_us)
{
	return engine->run->has_deadlines && live->layer <= RF_LAYER_LIMITS &&
	       hold_us > ((const struct rf_waiting_request *)live)->deadline_us - now_us;
}

static void resume(rf_engine *engine, const struct rf_event *event, int64_t now_us);

void rf_decide(rf_engine *engine, struct rf_live_request *live, const struct rf_check *end, int64_t now_us)
{
	int64_t hold_us = live->failed_closed ? RF_ABSENT : 0;
	while (hold_us == 0 && live->next < end)
		hold_us = pass_stage(engine, live, now_us);
	if (hold_us > 0 && live->next < end && !outlasts_deadline(engine, live, hold_us, now_us))
		*rf_schedule(engine, rf_add_saturating(now_us, hold_us), RF_STARTING) =
			(struct rf_event){ resume, rf_suspend(engine, live) };
	else
		finish_attempt(engine, live, now_us, hold_us);
}

static void resume(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	struct rf_live_request *live = event->subject;
	rf_decide(engine, live, live->checks->end, now_us);
}

/* Chooses between the shared counters and a replica's. Returns false if an outage leaves the attempt with neither. */
static bool apply_deployment(rf_engine *engine, struct rf_live_request *live, int64_t now_us)
{
	const rf_deployment *deployment = engine->run->deployment;
	bool down = !deployment->local && rf_outage_left_us(deployment, now_us) > 0;
	if (deployment->local || (down && deployment->on_outage == RF_FALL_BACK_TO_LOCAL))
		live->replica = 1 + rf_choose_replica(engine, live);
	engine->counters.sums->outage_attempts += down && live->counted;
	if (!down || deployment->on_outage == RF_FALL_BACK_TO_LOCAL)
		return true;
	/* A request that no limit sees never asks the store. */
	for (const struct rf_check *check = live->checks->begin; check < live->checks->end; check++)
		live->failed_closed |=
			deployment->on_outage == RF_FAIL_CLOSED && state_of(engine, live, check) != RF_NO_STATE;
	engine->counters.limits[rf_row_without_limit(engine->run, RF_LAYER_LIMITS)].requests +=
		live->failed_closed && live->counted;
	return false;
}

void rf_send(rf_engine *engine, struct rf_live_request *live, int64_t now_us)
{
	live->attempt++;
	live->sent_us = now_us;
	live->next = live->checks->begin;
	live->reported = NULL;
	live->reported_bp = -1;
	live->longest_hold_us = 0;
	live->replica = 0;
	live->failed_closed = false;
	bool limited = !engine->run->deployment || apply_deployment(engine, live, now_us);
	rf_decide(engine, live, limited ? live->checks->end : live->next, now_us);
}
