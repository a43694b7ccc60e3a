/* Takes an attempt from our limits to its chain and back to its client, and counts what happens on the way. */
#include "replay/path/path.h"

static struct rf_providers *providers_new(guint count)
{
	struct rf_providers *providers = g_new(struct rf_providers, 1);
	*providers = (struct rf_providers){
		.walks = g_ptr_array_new_with_free_func(g_free),
		.credits = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.queues = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
		.busy_queues = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
		.cooldowns = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	for (guint i = 0; i < count; i++)
		g_ptr_array_add(providers->busy_queues, g_ptr_array_new());
	return providers;
}

void rf_providers_free(struct rf_providers *providers)
{
	g_ptr_array_unref(providers->walks);
	g_hash_table_unref(providers->credits);
	g_hash_table_unref(providers->queues);
	g_ptr_array_unref(providers->busy_queues);
	g_hash_table_unref(providers->cooldowns);
	g_free(providers);
}

/* Walks are reused and never freed before the run ends, so a void timer can still read one. */
static rf_chain_walk *take_walk(rf_engine *engine)
{
	if (!engine->providers)
		engine->providers = providers_new(engine->run->compiled->policy->outbound->providers->len);
	rf_chain_walk *walk = engine->providers->free_walks;
	if (walk)
		engine->providers->free_walks = walk->next_free;
	else
		g_ptr_array_add(engine->providers->walks, walk = g_new0(rf_chain_walk, 1));
	return walk;
}

const rf_chain *rf_chain_for(const rf_run *run, const struct rf_classified_request *request)
{
	const rf_chain *chain = run->chain_of_route ? run->chain_of_route[request->route + 1] : NULL;
	int64_t named = chain ? 0 : rf_tally_get(&run->provider_of_caller, request->caller);
	return named ? run->single_provider_chains->pdata[named - 1] : chain;
}

static void begin_walk(rf_engine *engine, struct rf_waiting_request *waiting, const rf_chain *chain,
		       const struct rf_attempt_result *result)
{
	struct rf_live_request *live = &waiting->live;
	rf_chain_walk *walk = take_walk(engine);
	walk->waiting = waiting;
	walk->chain = chain;
	walk->replica = live->replica || !engine->run->deployment ? live->replica : 1 + rf_choose_replica(engine, live);
	walk->held_us = 0;
	walk->is_counted = false;
	walk->last = live;
	walk->own.checks = NULL;
	rf_walk_count_hold(engine, walk, live, result->start_us);
	rf_client_read_headers(engine, waiting, live, result);
	struct rf_event begin = { rf_chain_begin, walk };
	if (result->start_us == result->now_us && result->now_us <= rf_last_sending_us(engine, waiting))
		rf_chain_begin(engine, &begin, result->now_us);
	else
		rf_walk_continue(engine, walk, rf_chain_begin, result->start_us, result->now_us);
}

static bool on_our_verdict(rf_engine *engine, struct rf_waiting_request *waiting,
			   const struct rf_attempt_result *result)
{
	const struct rf_live_request *live = &waiting->live;
	if (live->attempt == 1)
		waiting->queued_us = waiting->calls = 0;
	waiting->queued_us += live->sent_us - waiting->waiting_since_us;
	waiting->waiting_since_us = RF_NEVER;
	waiting->last_layer = RF_LAYER_LIMITS;
	const rf_chain *chain = result->admitted ? rf_chain_for(engine->run, &live->request) : NULL;
	engine->counters.sums->layers[RF_LAYER_LIMITS].refused += !result->admitted && live->counted;
	engine->counters.sums->unchained += result->admitted && !chain && live->counted;
	engine->counters.sums->chained += chain != NULL;
	if (chain)
		begin_walk(engine, waiting, chain, result);
	return chain != NULL;
}

bool rf_path_takes_verdict(rf_engine *engine, struct rf_live_request *live, const struct rf_attempt_result *result)
{
	if (live->layer == RF_LAYER_LIMITS)
		return on_our_verdict(engine, (struct rf_waiting_request *)live, result);
	if (live->layer == RF_LAYER_OWN_LIMITS)
		rf_own_limits_on_verdict(engine, (rf_chain_walk *)((char *)live - offsetof(rf_chain_walk, own)),
					 result);
	else
		rf_provider_on_verdict(engine, (rf_chain_walk *)((char *)live - offsetof(rf_chain_walk, real)), result);
	return true;
}

struct rf_live_request *rf_walk_enter_layer(const rf_engine *engine, rf_chain_walk *walk, enum rf_layer layer,
					    int64_t now_us)
{
	const struct rf_live_request *attempt = &walk->waiting->live;
	const struct rf_limit_set *limit_set =
		rf_provider_limit_set(engine->run->compiled, walk->provider, layer == RF_LAYER_OWN_LIMITS);
	const struct rf_checks *checks = &limit_set->by_route[attempt->request.route + 1];
	walk->last = layer == RF_LAYER_OWN_LIMITS ? &walk->own : &walk->real;
	*walk->last = (struct rf_live_request){ .request = attempt->request,
						.caller_state = attempt->caller_state,
						.counters = attempt->counters,
						.checks = checks,
						.next = checks->begin,
						.sent_us = now_us,
						.number = attempt->number,
						.reported_bp = -1,
						.attempt = attempt->attempt,
						.counted = attempt->counted,
						.suspended = true,
						.layer = (uint8_t)layer };
	walk->refusing_row = RF_NO_ROW;
	return walk->last;
}

void rf_walk_set_answer(rf_chain_walk *walk, struct rf_answer answer)
{
	static const struct rf_checks none;
	walk->answer = answer;
	walk->real.answer = &walk->answer;
	walk->real.checks = &none;
	walk->real.reported = walk->real.next = NULL;
}

static void give_up(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	rf_own_limits_leave(engine, event->subject, false, now_us);
	rf_walk_end(engine, event->subject, RF_WALK_GIVEN_UP, now_us);
}

void rf_walk_continue(rf_engine *engine, rf_chain_walk *walk, rf_fire *fire, int64_t time_us, int64_t now_us)
{
	if (time_us <= rf_last_sending_us(engine, walk->waiting))
		*rf_schedule(engine, time_us, RF_STARTING) = (struct rf_event){ fire, walk };
	else
		*rf_schedule(engine, MAX(walk->waiting->deadline_us, now_us), RF_ENDING) =
			(struct rf_event){ give_up, walk };
}

/* An attempt is shown as our limits saw it, but with the limit whose refusal it comes back with. */
static void report_attempt(rf_engine *engine, const rf_chain_walk *walk, const struct rf_attempt_result *result)
{
	const GArray *rows = engine->run->compiled->rows;
	const struct rf_live_request *live = &walk->waiting->live;
	struct rf_attempt_result ours = { true, result->now_us, live->sent_us + walk->held_us, result->end_us };
	struct rf_decision decision = rf_decision_of(engine, live, &ours);
	if (!result->admitted) {
		const struct rf_outcome_row *row =
			walk->refusing_row < rows->len ? &g_array_index(rows, struct rf_outcome_row, walk->refusing_row)
						       : NULL;
		decision.delay_us = RF_ABSENT;
		decision.layer = walk->last->layer;
		decision.limit = row ? row->limit : NULL;
		decision.label =
			row ? row->label : rf_label_without_limit(RF_LAYER_LIMITS + (walk->refusing_row - rows->len));
	}
	rf_observe(engine, &decision);
}

void rf_walk_report_call(rf_engine *engine, const rf_chain_walk *walk, const struct rf_attempt_result *result,
			 bool failed)
{
	if (!engine->observer || !engine->observer->wants_calls || !rf_walk_is_counted(walk))
		return;
	struct rf_decision decision = rf_decision_of(engine, walk->last, result);
	decision.provider = rf_provider_of(engine, walk->provider)->name;
	decision.failed = failed;
	if (!result->admitted && walk->last->answer)
		decision.label = walk->last->answer->label;
	rf_observe(engine, &decision);
}

void rf_walk_count_refusal(rf_engine *engine, rf_chain_walk *walk, int64_t now_us)
{
	const struct rf_live_request *live = walk->last;
	struct rf_provider_counts *counts = rf_provider_counts_of(engine, walk);
	walk->refusing_row = live->reported ? live->reported->row : rf_row_without_limit(engine->run, live->layer);
	if (walk->waiting->first_refused_us == RF_NO_TIME)
		walk->waiting->first_refused_us = now_us;
	if (!live->counted)
		return;
	++*(live->layer == RF_LAYER_OWN_LIMITS ? &counts->own_refused : &counts->refused);
	engine->counters.sums->layers[live->layer].refused++;
	engine->counters.limits[walk->refusing_row].requests += !live->reported;
	engine->counters.limits[walk->refusing_row].refused++;
	rf_walk_report_call(engine, walk, &(struct rf_attempt_result){ false, now_us, now_us, now_us }, false);
}

void rf_walk_count_hold(rf_engine *engine, rf_chain_walk *walk, const struct rf_live_request *live, int64_t start_us)
{
	walk->held_us += start_us - live->sent_us;
	if (live->counted && live->reported && start_us > live->sent_us)
		engine->counters.limits[live->reported->row].delayed++;
}

void rf_walk_count_wait(const rf_engine *engine, const rf_chain_walk *walk, int64_t wait_us)
{
	struct rf_provider_counts *counts = rf_provider_counts_of(engine, walk);
	if (!rf_walk_is_counted(walk) || wait_us == 0)
		return;
	counts->waits++;
	counts->waited_us = rf_add_saturating(counts->waited_us, wait_us);
}

void rf_walk_count_attempt(rf_engine *engine, rf_chain_walk *walk, const struct rf_attempt_result *result)
{
	struct rf_counters *counters = &engine->counters;
	const struct rf_live_request *live = &walk->waiting->live;
	walk->is_counted = true;
	if (!live->counted)
		return;
	live->counters->attempts++;
	if (live->attempt == 1)
		rf_count_request(counters, live->counters, result->now_us, !result->admitted);
	else
		rf_count_retry(counters, live->sent_us);
	if (result->admitted) {
		rf_end_lockout(live->counters, result->now_us);
	} else {
		int64_t wait_us = counters->callers ? rf_locked_out_for_us(engine, walk->last, result->now_us) : 0;
		rf_count_caller_refusal(counters, live->counters, walk->refusing_row, result->now_us, wait_us);
		counters->limits[walk->refusing_row].oversized += wait_us == RF_NEVER && live->attempt == 1;
	}
	if (result->admitted && walk->held_us > 0)
		rf_count_delay(counters, live->counters, walk->held_us);
	rf_count_on_route(counters, &live->request, !result->admitted);
	if (engine->observer && !engine->observer->wants_calls)
		report_attempt(engine, walk, result);
}

void rf_walk_end(rf_engine *engine, rf_chain_walk *walk, enum rf_walk_end end, int64_t now_us)
{
	struct rf_waiting_request *waiting = walk->waiting;
	bool is_refused = end == RF_WALK_EXHAUSTED && walk->refusing_row != RF_NO_ROW;
	if (!walk->is_counted)
		rf_walk_count_attempt(engine, walk, &(struct rf_attempt_result){ !is_refused, now_us, now_us, now_us });
	if (waiting->live.checks->finishes)
		rf_finish_passed_stages(engine, &waiting->live, now_us, now_us, end == RF_WALK_SERVED);
	waiting->last_layer = walk->last->layer;
	struct rf_attempt_result result = { end == RF_WALK_SERVED, now_us, walk->start_us, now_us };
	rf_client_on_chain_end(engine, waiting, end == RF_WALK_GIVEN_UP ? NULL : walk->last, &result);
	walk->next_free = engine->providers->free_walks;
	engine->providers->free_walks = walk;
}

static void add_time(struct rf_waits *waits, int64_t *longest_us, int64_t time_us, int64_t target_us)
{
	rf_waits_add(waits, time_us, target_us);
	*longest_us = MAX(*longest_us, time_us);
}

void rf_path_count_end(rf_engine *engine, const struct rf_waiting_request *waiting, bool served, int64_t end_us)
{
	const struct rf_live_request *live = &waiting->live;
	const struct rf_targets *targets = &engine->run->targets;
	bool is_in_client = waiting->waiting_since_us != RF_NEVER;
	engine->counters.sums->layers[is_in_client ? RF_LAYER_CLIENT : waiting->last_layer].lost += !served;
	if (live->counters->excused)
		return;
	struct rf_path_times *times = &engine->counters.times[live->request.tier];
	struct rf_longest_times *longest = &engine->counters.longest_times[live->request.tier];
	int64_t queued_us =
		(live->attempt ? waiting->queued_us : 0) + (is_in_client ? end_us - waiting->waiting_since_us : 0);
	add_time(&times->queue, &longest->queue_us, queued_us, targets->queue_p95_us);
	if (served)
		add_time(&times->latency, &longest->latency_us,
			 end_us - live->request.block->arrival_us[live->request.row], targets->latency_p95_us);
}
