/* Chooses the client that a caller runs, and keeps a state for it. */
#include "base/random.h"
#include "replay/engine/client.h"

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

struct rf_client_state *rf_find_client_state(const rf_run *run, const struct rf_live_request *live)
{
	struct rf_client_state *client_state = live->caller_state->client_states;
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

bool rf_has_client_model(const struct rf_waiting_request *waiting)
{
	return waiting->client_state->choice != NULL;
}
