/* Allocates, finds and frees the engine's state for each caller and for each limiter's counter. */
#include "base/random.h"
#include "replay/engine/engine.h"

struct state_to_release {
	const struct rf_limiter *limiter;
	size_t at;
};

void rf_states_init(struct rf_states *states, size_t most_limits)
{
	*states = (struct rf_states){ .words = g_new(int64_t, RF_STATE_WORDS),
				      .capacity = RF_STATE_WORDS,
				      .to_release = g_array_new(false, false, sizeof(struct state_to_release)),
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

static void release_own_states(struct rf_states *states, const struct rf_caller_state *caller_state)
{
	const struct rf_limit_set *limit_set = caller_state->limit_set;
	for (const struct rf_check *check = limit_set->limits; check < limit_set->limits + limit_set->limit_count;
	     check++)
		if (check->state_at != RF_KEYED)
			rf_limiter_reset(check->limiter, states->words + caller_state->states_at + check->state_at);
}

void rf_states_reset(struct rf_states *states)
{
	states->count = 0;
	if (states->keyed.page_count == 0)
		return;
	for (guint i = 0; i < states->to_release->len; i++) {
		struct state_to_release held = g_array_index(states->to_release, struct state_to_release, i);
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
	if (!rf_key_spec_key(engine->run->compiled->classifier, engine->matcher, check->key_spec, request, &key))
		return RF_NO_STATE;
	int64_t tally_key = (int64_t)rf_mix(key ^ check->counter, replica);
	int64_t stored = rf_tally_get(&states->keyed, tally_key);
	if (stored)
		return (size_t)stored - 1;
	size_t at = rf_states_add(states, rf_state_words(check));
	rf_tally_add(&states->keyed, tally_key, (int64_t)at + 1);
	if (check->limiter->rule.algorithm->release)
		g_array_append_vals(states->to_release, &(struct state_to_release){ check->limiter, at }, 1);
	return at;
}

size_t rf_find_state(rf_engine *engine, const struct rf_caller_state *caller_state,
		     const struct rf_classified_request *request, const struct rf_check *check, uint32_t replica)
{
	if (check->key_spec->filters && !rf_key_spec_sees(engine->run->compiled->classifier, check->key_spec, request))
		return RF_NO_STATE;
	if (check->state_at != RF_KEYED && replica == 0)
		return caller_state->states_at + (size_t)check->state_at;
	return keyed_state(engine, request, check, replica);
}

struct rf_caller_state *rf_add_caller_state(rf_engine *engine, uint32_t caller)
{
	const rf_run *run = engine->run;
	struct rf_caller_state *caller_state = engine->free_caller_states
						       ? engine->free_caller_states
						       : &engine->caller_states[engine->caller_state_count++];
	engine->free_caller_states = engine->free_caller_states ? caller_state->next_free : NULL;
	bool grows = run->demand.growth.parts > run->demand.growth.whole;
	caller_state->requests_left = grows ? INT64_MAX : rf_trace_summary(run->trace)->caller_requests[caller];
	caller_state->limit_set = rf_caller_limit_set(run->compiled, caller);
	caller_state->has_parts =
		rf_changes_tier(run->compiled, caller) || rf_caller_days_have(run->excuses->days, caller);
	rf_caller_counters_open(&engine->counters, &caller_state->counters, caller, caller_state->limit_set);
	caller_state->states_at = rf_states_add(&engine->states, caller_state->limit_set->state_words);
	caller_state->seed =
		run->has_clients || run->deployment ? rf_caller_seed(run->trace, caller, run->demand.seed) : 0;
	caller_state->requests = caller_state->balanced_attempts = 0;
	caller_state->client_states = NULL;
	if (engine->caller_state_index)
		engine->caller_state_index[caller] = (uint32_t)(caller_state - engine->caller_states) + 1;
	return caller_state;
}

void rf_release_caller(rf_engine *engine, struct rf_caller_state *caller_state)
{
	rf_caller_counters_close(&engine->counters, &caller_state->counters);
	if (caller_state->limit_set->releases)
		release_own_states(&engine->states, caller_state);
	if (caller_state->client_states)
		rf_client_states_free(caller_state->client_states);
	if (engine->caller_state_index)
		engine->caller_state_index[caller_state->counters.caller] = 0;
	caller_state->limit_set = NULL;
	caller_state->next_free = engine->free_caller_states;
	engine->free_caller_states = caller_state;
}
