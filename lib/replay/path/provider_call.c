/* One call, as its provider sees it: an incident, the real limits, the time that it takes, and the bill. */
#include "replay/path/path.h"

#define BAD_GATEWAY 502 /* the status of a call that is one of a provider's `failures` */

/* What becomes of a call that no limit refuses. An incident gives an ERROR, or with the status 429 is THROTTLED. */
enum result { SERVED, OF_NO_USE, ERROR, THROTTLED, TIMED_OUT, PAST_DEADLINE };

static bool draws(const rf_chain_walk *walk, struct rf_share share, enum rf_draw purpose, uint64_t salt)
{
	const struct rf_live_request *live = &walk->real;
	uint64_t bits = rf_attempt_bits(live->caller_state->seed, live->number, walk->waiting->calls, purpose);
	return share.parts > 0 && rf_below(salt ? rf_mix(bits, salt) : bits, share.whole) < share.parts;
}

static const struct rf_provider_incident *find_incident(const rf_engine *engine, const rf_chain_walk *walk,
							int64_t now_us)
{
	const GArray *incidents = engine->run->incidents->pdata[walk->provider];
	for (guint i = 0; i < incidents->len; i++) {
		const struct rf_provider_incident *incident = &g_array_index(incidents, struct rf_provider_incident, i);
		if (now_us >= incident->span.begin_us && now_us < incident->span.end_us &&
		    draws(walk, incident->share, RF_DRAW_INCIDENT, i))
			return incident;
	}
	return NULL;
}

static int64_t cost_of(rf_compiled_cost *cost, const struct rf_classified_request *request)
{
	return rf_cost_at(cost, request->block, request->row, request->route);
}

static int64_t duration_us(const rf_engine *engine, const rf_chain_walk *walk)
{
	const struct rf_speed *speed = &rf_provider_of(engine, walk->provider)->speed;
	const struct rf_classified_request *request = &walk->real.request;
	int64_t logged_us = rf_service_end_us(engine->run, request->block, request->row, 0);
	if (engine->run->demand.holds_are_logged)
		logged_us = MAX(logged_us - walk->held_us, 0);
	rf_int128 total_us = (rf_int128)logged_us * speed->factor.parts;
	total_us = (speed->factor.whole == 1 ? total_us : total_us / speed->factor.whole) + speed->base_us;
	rf_compiled_cost *cost = engine->run->compiled->provider_costs[walk->provider].speed;
	if (cost)
		total_us +=
			(rf_int128)MAX(cost_of(cost, request), 0) * speed->each_us / rf_power_of_ten(cost->decimals);
	return (int64_t)MIN(total_us, RF_MOST_PERIOD_US);
}

/* A provider bills the work that it does, whether or not we wait for the answer, or can use it. */
static void bill(const rf_engine *engine, const rf_chain_walk *walk, bool served)
{
	rf_compiled_cost *price = engine->run->compiled->provider_costs[walk->provider].price;
	struct rf_provider_counts *counts = rf_provider_counts_of(engine, walk);
	if (!price || !rf_walk_is_counted(walk))
		return;
	int64_t ticks = cost_of(price, &walk->real.request);
	counts->unpriced += ticks == RF_ABSENT;
	counts->billed = rf_add_saturating(counts->billed, MAX(ticks, 0));
	counts->billed_unserved = rf_add_saturating(counts->billed_unserved, served ? 0 : MAX(ticks, 0));
}

static void end_call(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	rf_chain_walk *walk = event->subject;
	enum result result = (enum result)event->cost;
	rf_own_limits_leave(engine, walk, result == SERVED || result == OF_NO_USE, now_us);
	if (result == SERVED || result == PAST_DEADLINE)
		rf_walk_end(engine, walk, result == SERVED ? RF_WALK_SERVED : RF_WALK_GIVEN_UP, now_us);
	else
		rf_chain_go_on(engine, walk, now_us);
}

/* Counts a call that would end as `timing` says, unless we give it up first. Returns what becomes of it, and when. */
static struct rf_event conclude(rf_engine *engine, rf_chain_walk *walk, enum result result,
				struct rf_attempt_result *timing)
{
	int64_t timeout_us = rf_provider_of(engine, walk->provider)->timeout_us;
	int64_t deadline_us = walk->waiting->deadline_us;
	int64_t given_up_us = timeout_us == RF_ABSENT ? deadline_us : MIN(deadline_us, walk->real.sent_us + timeout_us);
	if (timing->end_us > given_up_us) {
		result = given_up_us == deadline_us ? PAST_DEADLINE : TIMED_OUT;
		timing->end_us = MAX(given_up_us, timing->now_us);
		rf_walk_set_answer(walk, (struct rf_answer){ RF_NO_RESPONSE, RF_RETRY_AFTER_NONE });
	}
	if (result == THROTTLED) {
		rf_walk_count_refusal(engine, walk, timing->now_us);
		return (struct rf_event){ end_call, walk, .cost = result };
	}
	struct rf_provider_counts *counts = rf_provider_counts_of(engine, walk);
	if (rf_walk_is_counted(walk)) {
		rf_measure_load(engine, timing);
		++*(result == SERVED ? &counts->served : &counts->failed);
		counts->errors += result == ERROR;
		counts->timeouts += result == TIMED_OUT || result == PAST_DEADLINE;
	}
	rf_walk_report_call(engine, walk, timing, result != SERVED);
	return (struct rf_event){ end_call, walk, .cost = result };
}

static void end_at(rf_engine *engine, struct rf_event end, const struct rf_attempt_result *timing)
{
	if (timing->end_us == timing->now_us)
		end_call(engine, &end, timing->now_us);
	else
		*rf_schedule(engine, timing->end_us, RF_ENDING) = end;
}

void rf_provider_call(rf_engine *engine, rf_chain_walk *walk, int64_t now_us)
{
	struct rf_live_request *live = rf_walk_enter_layer(engine, walk, RF_LAYER_PROVIDER, now_us);
	walk->waiting->calls++;
	rf_provider_counts_of(engine, walk)->attempts += live->counted;
	const struct rf_provider_incident *incident = find_incident(engine, walk, now_us);
	if (!incident) {
		rf_decide(engine, live, live->checks->end, now_us);
		return;
	}
	bool is_total = incident->share.parts == incident->share.whole;
	struct rf_attempt_result timing = { true, now_us, now_us, now_us + incident->after_us };
	rf_walk_set_answer(walk, (struct rf_answer){ incident->status, incident->retry_after_us,
						     rf_label_without_limit(RF_LAYER_PROVIDER),
						     is_total ? incident->span.end_us : now_us });
	end_at(engine, conclude(engine, walk, incident->status == RF_TOO_MANY_REQUESTS ? THROTTLED : ERROR, &timing),
	       &timing);
}

void rf_provider_on_verdict(rf_engine *engine, rf_chain_walk *walk, const struct rf_attempt_result *result)
{
	struct rf_live_request *live = &walk->real;
	struct rf_attempt_result timing = *result;
	if (result->admitted) {
		rf_walk_count_hold(engine, walk, live, result->start_us);
		timing.end_us = rf_add_saturating(walk->start_us = result->start_us, duration_us(engine, walk));
	}
	if (live->checks->finishes)
		rf_finish_passed_stages(engine, live, result->now_us, timing.end_us, result->admitted);
	if (!result->admitted) {
		rf_walk_count_refusal(engine, walk, result->now_us);
		rf_own_limits_leave(engine, walk, false, result->now_us);
		rf_chain_go_on(engine, walk, result->now_us);
		return;
	}
	bool is_of_no_use = draws(walk, rf_provider_of(engine, walk->provider)->failures, RF_DRAW_FAILURE, 0);
	if (is_of_no_use)
		rf_walk_set_answer(walk, (struct rf_answer){ BAD_GATEWAY, RF_RETRY_AFTER_NONE });
	struct rf_event end = conclude(engine, walk, is_of_no_use ? OF_NO_USE : SERVED, &timing);
	bill(engine, walk, end.cost == SERVED);
	if (end.cost == SERVED) {
		rf_walk_count_attempt(engine, walk, &timing);
		rf_client_read_headers(engine, walk->waiting, live, &timing);
	}
	end_at(engine, end, &timing);
}
