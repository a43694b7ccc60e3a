/* Simulates outbound requests: each tries the providers of its chain in turn, until one serves it or none is left. */
#include "base/random.h"
#include "replay/engine/engine.h"

/* Requests that wait for room at one provider. */
struct provider_queue {
	struct rf_queue requests;
	int64_t wake_us; /* of the latest wake-up scheduled; any other is ignored */
};

struct rf_providers {
	struct provider_queue *queues; /* by provider */
	GHashTable *credits; /* by chain: an int64 for each link, for choose_first_link() */
};

void rf_providers_free(struct rf_providers *providers)
{
	g_hash_table_unref(providers->credits);
	g_free(providers->queues);
	g_free(providers);
}

static struct rf_providers *providers_of(rf_engine *engine)
{
	if (engine->providers)
		return engine->providers;
	guint count = engine->run->compiled->policy->outbound->providers->len;
	engine->providers = g_new(struct rf_providers, 1);
	engine->providers->queues = g_new(struct provider_queue, count);
	engine->providers->credits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (guint i = 0; i < count; i++)
		engine->providers->queues[i] = (struct provider_queue){ .wake_us = RF_NO_TIME };
	return engine->providers;
}

static const rf_provider *provider_of(const rf_engine *engine, const struct rf_waiting_request *waiting)
{
	return engine->run->compiled->policy->outbound->providers->pdata[waiting->provider];
}

static struct rf_provider_counts *counts_of(const rf_engine *engine, const struct rf_waiting_request *waiting)
{
	return &engine->counters.providers[waiting->provider];
}

static void note_wait(const rf_engine *engine, const struct rf_waiting_request *waiting, int64_t wait_us)
{
	struct rf_provider_counts *counts = counts_of(engine, waiting);
	if (!waiting->live.counted || wait_us == 0)
		return;
	counts->waits++;
	counts->waited_us = rf_add_saturating(counts->waited_us, wait_us);
}

static void note_quota(const rf_engine *engine, const struct rf_waiting_request *waiting, int64_t now_us)
{
	const rf_run *run = engine->run;
	struct rf_tally *quotas = &engine->counters.tallies[RF_TALLY_QUOTAS];
	int64_t day = rf_zone_day(run->zone, now_us), key = day * RF_MOST_PROVIDERS + waiting->provider;
	if (waiting->live.counted && rf_tally_get(quotas, key) == 0)
		rf_tally_add(quotas, key, 1 + now_us - rf_day_span(run->zone, day).begin_us);
}

static void try_provider(rf_engine *engine, struct rf_waiting_request *waiting, uint32_t link, int64_t now_us);

/*
 * Moves a request to its chain's next provider. After the link that it began with come the others, in the order
 * written.
 */
static void fall_back(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	struct rf_waiting_request *waiting = event->subject;
	struct rf_client_counts *counts = &engine->counters.sums->clients;
	if (waiting->links_left == 0) {
		rf_waiting_request_lose(engine, waiting, &counts->chain_exhausted, now_us);
		return;
	}
	if (now_us > rf_waiting_request_deadline_us(waiting)) {
		rf_waiting_request_lose(engine, waiting, &counts->past_deadline, now_us);
		return;
	}
	counts->fallbacks += waiting->live.counted;
	counts_of(engine, waiting)->fallbacks += waiting->live.counted;
	uint32_t link = waiting->chain->links->len - 1 - waiting->links_left--;
	try_provider(engine, waiting, link + (link >= waiting->first_link), now_us);
}

static void schedule_fallback(rf_engine *engine, struct rf_waiting_request *waiting, int64_t time_us)
{
	*rf_schedule(engine, time_us, RF_STARTING) = (struct rf_event){ fall_back, waiting };
}

static void wake_queue(rf_engine *engine, const struct rf_event *event, int64_t now_us);

static void drain_queue(rf_engine *engine, struct provider_queue *queue, int64_t now_us)
{
	while (queue->requests.head) {
		struct rf_waiting_request *waiting = queue->requests.head;
		int64_t give_up_us =
			rf_add_saturating(waiting->waiting_since_us, provider_of(engine, waiting)->acquire_timeout_us);
		give_up_us = MIN(give_up_us, rf_waiting_request_deadline_us(waiting));
		struct rf_wait wait = rf_wait_to_pass(engine, &waiting->live, now_us);
		if (wait.wait_us > 0 && wait.wait_us != RF_NEVER && !wait.on_quota && now_us < give_up_us) {
			int64_t wake_us = MIN(give_up_us, now_us + wait.wait_us);
			if (wake_us != queue->wake_us)
				*rf_schedule(engine, queue->wake_us = wake_us, RF_STARTING) =
					(struct rf_event){ wake_queue, queue };
			return;
		}
		rf_queue_pop(&queue->requests);
		note_wait(engine, waiting, now_us - waiting->waiting_since_us);
		if (wait.on_quota)
			note_quota(engine, waiting, now_us);
		if (wait.wait_us == 0)
			rf_send(engine, &waiting->live, now_us);
		else
			schedule_fallback(engine, waiting, now_us);
	}
}

static void wake_queue(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	struct provider_queue *queue = event->subject;
	if (now_us == queue->wake_us)
		drain_queue(engine, queue, now_us);
}

static void on_slot_freed(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	drain_queue(engine, event->subject, now_us);
}

static void try_provider(rf_engine *engine, struct rf_waiting_request *waiting, uint32_t link, int64_t now_us)
{
	struct rf_live_request *live = &waiting->live;
	waiting->provider = g_array_index(waiting->chain->links, struct rf_chain_link, link).provider;
	waiting->retried = false;
	live->checks =
		&rf_provider_limit_set(engine->run->compiled, waiting->provider)->by_route[live->request.route + 1];
	if (provider_of(engine, waiting)->acquire_timeout_us == RF_ABSENT) {
		rf_send(engine, live, now_us);
		return;
	}
	struct provider_queue *queue = &providers_of(engine)->queues[waiting->provider];
	waiting->waiting_since_us = now_us;
	rf_queue_push(&queue->requests, waiting);
	if (queue->requests.head == waiting)
		drain_queue(engine, queue, now_us);
}

/*
 * Smooth weighted round-robin: each link earns its weight, and the one with most credit is chosen and pays the total.
 */
static uint32_t choose_first_link(rf_engine *engine, const rf_chain *chain)
{
	const struct rf_chain_link *links = (const struct rf_chain_link *)chain->links->data;
	if (links[0].weight == 0)
		return 0;
	int64_t *credits = g_hash_table_lookup(providers_of(engine)->credits, chain), earned = 0;
	if (!credits) {
		credits = g_new0(int64_t, chain->links->len);
		g_hash_table_insert(engine->providers->credits, (rf_chain *)chain, credits);
	}
	uint32_t chosen = 0;
	for (uint32_t link = 0; link < chain->links->len && links[link].weight > 0; link++) {
		credits[link] += links[link].weight;
		earned += links[link].weight;
		if (credits[link] > credits[chosen])
			chosen = link;
	}
	credits[chosen] -= earned;
	return chosen;
}

bool rf_chain_enter(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	const rf_run *run = engine->run;
	int64_t own_provider = rf_tally_get(&run->provider_of_caller, waiting->live.request.caller);
	waiting->chain = run->chain_of_route[waiting->live.request.route + 1];
	if (!waiting->chain && own_provider)
		waiting->chain = run->single_provider_chains->pdata[own_provider - 1];
	if (!waiting->chain)
		return false;
	waiting->first_link = choose_first_link(engine, waiting->chain);
	waiting->links_left = waiting->chain->links->len - 1;
	try_provider(engine, waiting, waiting->first_link, now_us);
	return true;
}

static void retry(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	rf_send(engine, event->subject, now_us);
}

static void on_refusal(rf_engine *engine, struct rf_waiting_request *waiting, int64_t now_us)
{
	struct rf_wait wait = rf_wait_to_pass(engine, &waiting->live, now_us);
	int64_t retry_after_us = rf_retry_after_header_us(engine, &waiting->live, now_us);
	if (wait.on_quota)
		note_quota(engine, waiting, now_us);
	if (wait.on_quota || waiting->retried || retry_after_us > waiting->chain->max_wait_us ||
	    retry_after_us + RF_SECOND_US > rf_waiting_request_deadline_us(waiting) - now_us) {
		schedule_fallback(engine, waiting, now_us);
		return;
	}
	waiting->retried = true;
	note_wait(engine, waiting, retry_after_us + RF_SECOND_US);
	*rf_schedule(engine, now_us + retry_after_us + RF_SECOND_US, RF_STARTING) = (struct rf_event){ retry, waiting };
}

void rf_chain_on_response(rf_engine *engine, struct rf_waiting_request *waiting, const struct rf_attempt_result *result)
{
	const rf_provider *provider = provider_of(engine, waiting);
	struct rf_provider_counts *counts = counts_of(engine, waiting);
	bool counted = waiting->live.counted;
	counts->attempts += counted;
	if (!result->admitted) {
		counts->refused += counted;
		on_refusal(engine, waiting, result->now_us);
		return;
	}
	if (provider->acquire_timeout_us != RF_ABSENT && waiting->live.checks->finishes)
		*rf_schedule(engine, result->end_us, RF_STARTING) =
			(struct rf_event){ on_slot_freed, &providers_of(engine)->queues[waiting->provider] };
	if (rf_below(rf_draw(&waiting->live, RF_DRAW_FAILURE), provider->failures.whole) < provider->failures.parts) {
		counts->failed += counted;
		schedule_fallback(engine, waiting, result->end_us);
		return;
	}
	counts->served += counted;
	rf_waiting_request_serve(engine, waiting, result);
}
