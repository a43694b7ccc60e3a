/* Joins each request's attempts with its end. Requests end in any order, so a result waits for the earlier ones. */
#include "tune/episodes/results.h"

/* One caller's requests, from number `first` on. So many of them have been `shown`. */
struct open_requests {
	GArray *results;
	uint64_t first;
	guint shown;
};

struct joiner {
	rf_result_fn *see;
	void *context;
	bool has_providers;
	GHashTable *open; /* struct open_requests, by caller */
};

static void free_open_requests(void *data)
{
	g_array_unref(((struct open_requests *)data)->results);
	g_free(data);
}

static struct open_requests *open_requests_of(struct joiner *joiner, uint32_t caller)
{
	if (!joiner->open)
		joiner->open = g_hash_table_new_full(NULL, NULL, NULL, free_open_requests);
	struct open_requests *open = g_hash_table_lookup(joiner->open, GUINT_TO_POINTER(caller));
	if (!open) {
		open = g_new(struct open_requests, 1);
		*open = (struct open_requests){ g_array_new(false, true, sizeof(struct rf_request_result)) };
		g_hash_table_insert(joiner->open, GUINT_TO_POINTER(caller), open);
	}
	return open;
}

static void note_attempt(struct rf_request_result *result, const struct rf_decision *decision)
{
	bool refused = decision->delay_us == RF_ABSENT;
	if (decision->attempt == 1) {
		result->sent_us = decision->time_us;
		result->refused = refused;
	}
	if (refused && !result->ever_refused) {
		result->limit = decision->limit;
		result->refusing_layer = decision->layer;
	}
	result->held_us += MAX(decision->delay_us, 0);
	result->ever_refused |= refused;
	result->layer = refused ? decision->layer : RF_LAYER_CLIENT;
}

/* Only a replay with providers tells the layer of an end. Otherwise it is that of the last refusal, or the client. */
static void note_end(struct rf_request_result *result, const struct rf_decision *decision, bool has_providers)
{
	result->caller = decision->caller;
	result->tier = decision->tier;
	result->arrival_us = decision->block->arrival_us[decision->row];
	result->logged_refused = rf_was_refused(decision->block, decision->row);
	result->end = decision->end;
	if (result->sent_us != RF_NEVER)
		result->queued_us = MAX(decision->queued_us, result->sent_us - result->arrival_us);
	if (has_providers)
		result->layer = decision->layer;
}

static void show_ended(const struct joiner *joiner, struct open_requests *open)
{
	const struct rf_request_result *results = (const void *)open->results->data;
	while (open->shown < open->results->len && results[open->shown].end != RF_END_NOT_YET)
		joiner->see(joiner->context, &results[open->shown++]);
	if (open->shown < open->results->len - open->shown)
		return;
	g_array_remove_range(open->results, 0, open->shown);
	open->first += open->shown;
	open->shown = 0;
}

static void see_decision(void *context, const struct rf_decision *decision)
{
	struct joiner *joiner = context;
	struct rf_request_result fresh = { .sent_us = RF_NEVER };
	if (decision->attempt > 0 && decision->end != RF_END_NOT_YET) {
		note_attempt(&fresh, decision);
		note_end(&fresh, decision, false);
		joiner->see(joiner->context, &fresh);
		return;
	}
	struct open_requests *open = open_requests_of(joiner, decision->caller);
	guint index = (guint)(decision->number - open->first);
	while (open->results->len <= index)
		g_array_append_val(open->results, fresh);
	struct rf_request_result *result = &g_array_index(open->results, struct rf_request_result, index);
	if (decision->attempt > 0) {
		note_attempt(result, decision);
	} else {
		note_end(result, decision, joiner->has_providers);
		show_ended(joiner, open);
	}
}

bool rf_trial_results(rf_trial_runner *runner, rf_cursor *cursor, const struct rf_trial *trial, rf_result_fn *see,
		      void *context)
{
	struct joiner joiner = { see, context, rf_trial_has_providers(runner) };
	bool valid = rf_trial_run(runner, cursor, trial, see_decision, &joiner);
	g_clear_pointer(&joiner.open, g_hash_table_unref);
	return valid;
}
