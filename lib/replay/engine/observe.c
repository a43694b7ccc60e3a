/* Hands verdicts to a replay's observer, and measures how many requests are in flight. */
#include "replay/engine/engine.h"

struct rf_decision rf_decision_of(rf_engine *engine, const struct rf_live_request *live,
				  const struct rf_attempt_result *result)
{
	struct rf_decision decision = {
		.candidate = engine->run->candidate,
		.block = live->request.block,
		.row = live->request.row,
		.caller = live->request.caller,
		.tier = live->request.tier,
		.number = live->number,
		.attempt = live->attempt,
		.end = engine->run->simulates_clients ? RF_END_NOT_YET
		       : result->admitted	      ? RF_END_DONE
						      : RF_END_LOST,
		.time_us = live->sent_us,
		.delay_us = result->admitted ? result->start_us - live->sent_us : RF_ABSENT,
		.layer = MAX(live->layer, RF_LAYER_LIMITS),
		.limit = live->reported ? live->reported->key_spec->limit : NULL,
		.label = live->reported	       ? live->reported->key_spec->label
			 : live->failed_closed ? rf_label_without_limit(live->layer)
					       : NULL,
		.utilization_bp = MAX(live->reported_bp, 0),
		.remaining = RF_ABSENT,
		.retry_after_us = RF_ABSENT,
	};
	if (!engine->observer->wants_headers)
		return decision;
	if (live->reported) {
		size_t at = rf_find_state(engine, live->caller_state, &live->request, live->reported, live->replica);
		decision.decimals = live->reported->limiter->rule.decimals;
		decision.remaining =
			rf_limiter_remaining(live->reported->limiter, engine->states.words + at, result->now_us);
	}
	if (!result->admitted || live->answer) {
		decision.status = rf_status_seen(live);
		decision.retry_after_us = rf_retry_after_header_us(engine, live, result->now_us);
	}
	return decision;
}

void rf_observe(const rf_engine *engine, const struct rf_decision *decision)
{
	struct rf_visit visit = engine->observer_visit;
	if (visit.per_caller)
		visit.per_caller = (char *)visit.per_caller + decision->caller * engine->caller_bytes;
	engine->observer->see(&visit, decision);
}

void rf_observe_end(const rf_engine *engine, const struct rf_waiting_request *waiting, enum rf_request_end end)
{
	const struct rf_live_request *live = &waiting->live;
	if (!engine->observer->wants_ends || !live->counted)
		return;
	bool is_on_path = live->layer && waiting->waiting_since_us == RF_NEVER;
	rf_observe(engine, &(struct rf_decision){ .candidate = engine->run->candidate,
						  .block = live->request.block,
						  .row = live->request.row,
						  .caller = live->request.caller,
						  .tier = live->request.tier,
						  .number = live->number,
						  .end = end,
						  .queued_us = live->layer && live->attempt ? waiting->queued_us : 0,
						  .layer = is_on_path ? waiting->last_layer : RF_LAYER_CLIENT });
}

static void end_service(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	(void)event, (void)now_us;
	engine->in_service--;
}

static void start_service(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	int64_t duration_us = event->cost;
	engine->counters.maxima->concurrency = MAX(engine->counters.maxima->concurrency, engine->in_service + 1);
	if (duration_us == 0)
		return;
	engine->in_service++;
	*rf_schedule(engine, now_us + duration_us, RF_ENDING) = (struct rf_event){ end_service };
}

void rf_measure_service(rf_engine *engine, const struct rf_attempt_result *result)
{
	if (result->end_us < result->start_us) /* it is given up while it is held */
		return;
	*rf_schedule(engine, result->start_us, RF_STARTING) =
		(struct rf_event){ start_service, .cost = result->end_us - result->start_us };
}
