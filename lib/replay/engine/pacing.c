/*
 * What a pacing client knows of the limits that it meets. Each response's headers show it a limit's state, and it knows
 * how the limit recovers from there. It does not know what others have used since. It adds what its own calls in flight
 * will still be charged.
 */
#include "replay/engine/engine.h"

/* One counter, as the client last saw it. */
struct known_limit {
	struct rf_limiter limiter; /* a copy that charges on arrival, so that it tells when a whole cost is covered */
	int64_t state[RF_STATE_WORDS], seen_us;
	int64_t reserve, owed;
};

struct rf_pacer {
	const struct rf_client *client;
	struct rf_tally place_of; /* by the index of the counter's shared state: 1 + an index of `known` */
	GArray *known; /* struct known_limit */
};

rf_pacer *rf_pacer_new(const struct rf_client *client)
{
	rf_pacer *pacer = g_new(rf_pacer, 1);
	*pacer = (rf_pacer){ client, .known = g_array_new(false, false, sizeof(struct known_limit)) };
	return pacer;
}

void rf_pacer_free(rf_pacer *pacer)
{
	if (!pacer)
		return;
	for (guint i = 0; i < pacer->known->len; i++) {
		struct known_limit *known = &g_array_index(pacer->known, struct known_limit, i);
		rf_limiter_reset(&known->limiter, known->state);
	}
	g_array_unref(pacer->known);
	rf_tally_clear(&pacer->place_of);
	g_free(pacer);
}

/*
 * Returns NULL if the limit does not see the request, or shows no budget: one that does not send the real wait is taken
 * to send no such headers. The result lasts until the next call.
 */
static struct known_limit *find_known(rf_engine *engine, rf_pacer *pacer, const struct rf_live_request *live,
				      const struct rf_check *check)
{
	const rf_limit *limit = check->key_spec->limit;
	if (!(limit->rule.algorithm->takes & RF_TAKES_RATE) ||
	    rf_limit_retry_after_seen_us(limit) != RF_RETRY_AFTER_EXACT)
		return NULL;
	size_t at = rf_find_state(engine, live->caller_state, &live->request, check, 0);
	if (at == RF_NO_STATE)
		return NULL;
	/* Limits that share a counter judge it by their own numbers. */
	int64_t key = (int64_t)rf_mix(at, check->row), place = rf_tally_get(&pacer->place_of, key);
	if (!place) {
		struct known_limit known = { *check->limiter, .seen_us = RF_NO_TIME,
					     .reserve =
						     rf_reserve_of(&pacer->client->reserves, limit, check->limiter) };
		known.limiter.rule.on_completion = known.limiter.rule.reserves = false;
		g_array_append_val(pacer->known, known);
		rf_tally_add(&pacer->place_of, key, place = pacer->known->len);
	}
	return &g_array_index(pacer->known, struct known_limit, place - 1);
}

/* The most that a call holds of a limit at any time. No budget covers more than its own size. */
static int64_t whole_cost(const struct rf_check *check, const struct rf_classified_request *request)
{
	int64_t cost = rf_check_cost(check, request);
	if (check->limiter->rule.reserves)
		cost = MAX(cost, rf_check_final_cost(check, request));
	return MIN(cost, check->limiter->most_cost);
}

static int64_t owed_for(const struct rf_check *check, const struct rf_classified_request *request, bool arrived)
{
	const struct rf_rule *rule = &check->limiter->rule;
	if (arrived && !rule->on_completion)
		return 0;
	return MAX(whole_cost(check, request) - (arrived && rule->reserves ? rf_check_cost(check, request) : 0), 0);
}

static void add_owed(rf_engine *engine, rf_pacer *pacer, const struct rf_live_request *live, struct rf_owing owing,
		     int sign)
{
	for (const struct rf_check *check = owing.checks->begin; check < owing.checks->end; check++) {
		int64_t owed = owed_for(check, &live->request, owing.arrived);
		struct known_limit *known = owed ? find_known(engine, pacer, live, check) : NULL;
		if (known)
			known->owed += sign * owed;
	}
}

static void replace_owing(rf_engine *engine, rf_pacer *pacer, const struct rf_live_request *live,
			  struct rf_owing *owing, struct rf_owing next)
{
	if (owing->checks)
		add_owed(engine, pacer, live, *owing, -1);
	*owing = next;
	if (owing->checks)
		add_owed(engine, pacer, live, *owing, 1);
}

static void look(rf_engine *engine, rf_pacer *pacer, const struct rf_live_request *live, struct rf_owing where,
		 int64_t now_us)
{
	for (const struct rf_check *check = where.checks->begin; check < where.checks->end; check++) {
		struct known_limit *known = find_known(engine, pacer, live, check);
		if (!known)
			continue;
		size_t at = rf_find_state(engine, live->caller_state, &live->request, check, where.replica);
		rf_limiter_copy(check->limiter, known->state, engine->states.words + at);
		known->seen_us = now_us;
	}
}

static bool settles_at_end(const struct rf_checks *checks)
{
	for (const struct rf_check *check = checks->begin; checks->finishes && check < checks->end; check++)
		if (check->limiter->rule.on_completion)
			return true;
	return false;
}

void rf_pacer_read_headers(rf_engine *engine, rf_pacer *pacer, struct rf_waiting_request *waiting,
			   const struct rf_live_request *live, const struct rf_attempt_result *result)
{
	struct rf_owing here = { live->checks, live->replica, .arrived = true };
	bool has_headers = live->reported || live->next > live->checks->begin; /* a response in an outage has none */
	if (has_headers)
		look(engine, pacer, live, here, result->now_us);
	bool runs_on = has_headers && result->admitted && settles_at_end(live->checks);
	replace_owing(engine, pacer, live, &waiting->owing[live != &waiting->live],
		      runs_on ? here : (struct rf_owing){ 0 });
}

void rf_pacer_end_attempt(rf_engine *engine, rf_pacer *pacer, struct rf_waiting_request *waiting, int64_t now_us)
{
	for (struct rf_owing *owing = waiting->owing; owing < waiting->owing + G_N_ELEMENTS(waiting->owing); owing++) {
		if (owing->arrived)
			look(engine, pacer, &waiting->live, *owing, now_us);
		replace_owing(engine, pacer, &waiting->live, owing, (struct rf_owing){ 0 });
	}
}

static int64_t ready_under_us(const struct known_limit *known, const struct rf_check *check,
			      const struct rf_classified_request *request, bool reads_ms)
{
	int64_t size = known->limiter.most_cost;
	/* No wait would get it in, so it does not hold up the calls behind it. */
	if (rf_rule_needed(&check->limiter->rule, rf_check_cost(check, request)) > size)
		return RF_NO_TIME;
	int64_t cost = whole_cost(check, request);
	int64_t wanted = MIN(MAX(cost, check->limiter->rule.on_completion) + known->reserve, size) + known->owed;
	if (wanted > size)
		return RF_NEVER;
	int64_t wait_us = known->seen_us == RF_NO_TIME
				  ? 0
				  : rf_limiter_retry_after(&known->limiter, known->state, known->seen_us, wanted);
	if (wait_us <= 0)
		return RF_NO_TIME;
	int64_t step_us = reads_ms && check->key_spec->limit->retry_after_ms ? RF_MS_US : RF_SECOND_US;
	return known->seen_us + rf_ceil_div(MIN(wait_us, RF_MOST_PERIOD_US), step_us) * step_us;
}

static int64_t ready_under_all_us(rf_engine *engine, rf_pacer *pacer, const struct rf_live_request *live,
				  const struct rf_checks *checks)
{
	int64_t ready_us = RF_NO_TIME;
	for (const struct rf_check *check = checks->begin; check < checks->end; check++) {
		const struct known_limit *known = find_known(engine, pacer, live, check);
		if (known)
			ready_us = MAX(ready_us, ready_under_us(known, check, &live->request, pacer->client->reads_ms));
	}
	return ready_us;
}

static const struct rf_checks *checks_at(const rf_run *run, const rf_chain *chain, uint32_t link, int route)
{
	uint32_t provider = g_array_index(chain->links, struct rf_chain_link, link).provider;
	return &rf_provider_limit_set(run->compiled, provider, false)->by_route[route + 1];
}

static uint32_t first_step_end(const rf_chain *chain)
{
	return chain ? g_array_index(chain->links, struct rf_chain_link, 0).step_end : 0;
}

int64_t rf_pacer_ready_us(rf_engine *engine, rf_pacer *pacer, const struct rf_live_request *live)
{
	const rf_chain *chain = rf_chain_for(engine->run, &live->request);
	int64_t provider_us = chain ? RF_NEVER : RF_NO_TIME;
	for (uint32_t link = 0; link < first_step_end(chain); link++) {
		int64_t ready_us = ready_under_all_us(engine, pacer, live,
						      checks_at(engine->run, chain, link, live->request.route));
		provider_us = MIN(provider_us, ready_us);
	}
	int64_t ours_us = ready_under_all_us(engine, pacer, live, live->checks);
	return MAX(ours_us, provider_us);
}

void rf_pacer_note_sending(rf_engine *engine, rf_pacer *pacer, struct rf_waiting_request *waiting)
{
	const struct rf_live_request *live = &waiting->live;
	const rf_chain *chain = rf_chain_for(engine->run, &live->request);
	if (first_step_end(chain) == 1)
		replace_owing(engine, pacer, live, &waiting->owing[1],
			      (struct rf_owing){ checks_at(engine->run, chain, 0, live->request.route) });
}
