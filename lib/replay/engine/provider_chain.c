/* Outbound requests: each goes down its chain until a provider serves it. */
#include "base/random.h"
#include "replay/engine/engine.h"

/* Requests that wait for room at one provider. */
struct queue {
	struct rf_queue line;
	int64_t wake_us; /* of the latest wake-up scheduled; earlier ones are void */
};

struct rf_providers {
	struct queue *queues; /* by provider */
	GHashTable *credits; /* by chain: an int64 for each link, for the spreading */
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
	guint count = engine->run->book->policy->outbound->providers->len;
	engine->providers = g_new(struct rf_providers, 1);
	engine->providers->queues = g_new(struct queue, count);
	engine->providers->credits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (guint i = 0; i < count; i++)
		engine->providers->queues[i] = (struct queue){ .wake_us = RF_NO_TIME };
	return engine->providers;
}

static const rf_provider *provider_of(const rf_engine *engine, const struct rf_waiting_request *errand)
{
	return engine->run->book->policy->outbound->providers->pdata[errand->provider];
}

static struct rf_provider_counts *counts_of(const rf_engine *engine, const struct rf_waiting_request *errand)
{
	return &engine->ledger.providers[errand->provider];
}

static void note_wait(const rf_engine *engine, const struct rf_waiting_request *errand, int64_t wait_us)
{
	struct rf_provider_counts *counts = counts_of(engine, errand);
	if (!errand->job.counted || wait_us == 0)
		return;
	counts->waits++;
	counts->waited_us = rf_add_saturating(counts->waited_us, wait_us);
}

static void note_quota(const rf_engine *engine, const struct rf_waiting_request *errand, int64_t now_us)
{
	const rf_run *run = engine->run;
	struct rf_tally *quotas = &engine->ledger.tallies[RF_TALLY_QUOTAS];
	int64_t day = rf_zone_day(run->zone, now_us), key = day * RF_MOST_PROVIDERS + errand->provider;
	if (errand->job.counted && rf_tally_get(quotas, key) == 0)
		rf_tally_add(quotas, key, 1 + now_us - rf_day_span(run->zone, day).begin_us);
}

static void approach(rf_engine *engine, struct rf_waiting_request *errand, uint32_t link, int64_t now_us);

/* After the link that it began with come the others, in the order written. */
static void fall_back(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	struct rf_waiting_request *errand = event->subject;
	struct rf_client_counts *counts = &engine->ledger.sums->clients;
	if (errand->links_left == 0) {
		rf_waiting_request_lose(engine, errand, &counts->chain_exhausted, now_us);
		return;
	}
	if (now_us > rf_waiting_request_deadline_us(errand)) {
		rf_waiting_request_lose(engine, errand, &counts->past_deadline, now_us);
		return;
	}
	counts->fallbacks += errand->job.counted;
	counts_of(engine, errand)->fallbacks += errand->job.counted;
	uint32_t link = errand->chain->links->len - 1 - errand->links_left--;
	approach(engine, errand, link + (link >= errand->first_link), now_us);
}

static void move_on(rf_engine *engine, struct rf_waiting_request *errand, int64_t time_us)
{
	*rf_schedule(engine, time_us, RF_STARTING) = (struct rf_event){ fall_back, errand };
}

static void wake_queue(rf_engine *engine, const struct rf_event *event, int64_t now_us);

static void move_queue(rf_engine *engine, struct queue *queue, int64_t now_us)
{
	while (queue->line.head) {
		struct rf_waiting_request *errand = queue->line.head;
		int64_t patience_us =
			rf_add_saturating(errand->waiting_since_us, provider_of(engine, errand)->acquire_timeout_us);
		patience_us = MIN(patience_us, rf_waiting_request_deadline_us(errand));
		struct rf_wait wait = rf_wait_to_pass(engine, &errand->job, now_us);
		if (wait.wait_us > 0 && wait.wait_us != RF_NEVER && !wait.on_quota && now_us < patience_us) {
			int64_t wake_us = MIN(patience_us, now_us + wait.wait_us);
			if (wake_us != queue->wake_us)
				*rf_schedule(engine, queue->wake_us = wake_us, RF_STARTING) =
					(struct rf_event){ wake_queue, queue };
			return;
		}
		rf_queue_leave(&queue->line);
		note_wait(engine, errand, now_us - errand->waiting_since_us);
		if (wait.on_quota)
			note_quota(engine, errand, now_us);
		if (wait.wait_us == 0)
			rf_send(engine, &errand->job, now_us);
		else
			move_on(engine, errand, now_us);
	}
}

static void wake_queue(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	struct queue *queue = event->subject;
	if (now_us == queue->wake_us)
		move_queue(engine, queue, now_us);
}

static void offer_room(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	move_queue(engine, event->subject, now_us);
}

static void approach(rf_engine *engine, struct rf_waiting_request *errand, uint32_t link, int64_t now_us)
{
	struct rf_live_request *job = &errand->job;
	errand->provider = g_array_index(errand->chain->links, struct rf_link, link).provider;
	errand->retried = false;
	job->checks = &rf_provider_limit_set(engine->run->book, errand->provider)->by_route[job->request.route + 1];
	if (provider_of(engine, errand)->acquire_timeout_us == RF_ABSENT) {
		rf_send(engine, job, now_us);
		return;
	}
	struct queue *queue = &providers_of(engine)->queues[errand->provider];
	errand->waiting_since_us = now_us;
	rf_queue_join(&queue->line, errand);
	if (queue->line.head == errand)
		move_queue(engine, queue, now_us);
}

/* Weighted round-robin: the link with most credit goes first, and pays what all have just earned. */
static uint32_t spread(rf_engine *engine, const rf_chain *chain)
{
	const struct rf_link *links = (const struct rf_link *)chain->links->data;
	if (links[0].weight == 0)
		return 0;
	int64_t *credits = g_hash_table_lookup(providers_of(engine)->credits, chain), earned = 0;
	if (!credits) {
		credits = g_new0(int64_t, chain->links->len);
		g_hash_table_insert(engine->providers->credits, (rf_chain *)chain, credits);
	}
	uint32_t richest = 0;
	for (uint32_t link = 0; link < chain->links->len && links[link].weight > 0; link++) {
		credits[link] += links[link].weight;
		earned += links[link].weight;
		if (credits[link] > credits[richest])
			richest = link;
	}
	credits[richest] -= earned;
	return richest;
}

bool rf_chain_enter(rf_engine *engine, struct rf_waiting_request *errand, int64_t now_us)
{
	const rf_run *run = engine->run;
	int64_t namesake = rf_tally_get(&run->provider_of_caller, errand->job.request.caller);
	errand->chain = run->chain_of_route[errand->job.request.route + 1];
	if (!errand->chain && namesake)
		errand->chain = run->lone_chains->pdata[namesake - 1];
	if (!errand->chain)
		return false;
	errand->first_link = spread(engine, errand->chain);
	errand->links_left = errand->chain->links->len - 1;
	approach(engine, errand, errand->first_link, now_us);
	return true;
}

static void retry(rf_engine *engine, const struct rf_event *event, int64_t now_us)
{
	rf_send(engine, event->subject, now_us);
}

static void hear_refusal(rf_engine *engine, struct rf_waiting_request *errand, int64_t now_us)
{
	struct rf_wait wait = rf_wait_to_pass(engine, &errand->job, now_us);
	int64_t told_us = rf_header_wait_us(wait.wait_us);
	if (wait.on_quota)
		note_quota(engine, errand, now_us);
	if (wait.on_quota || errand->retried || told_us > errand->chain->max_wait_us ||
	    told_us + RF_SECOND_US > rf_waiting_request_deadline_us(errand) - now_us) {
		move_on(engine, errand, now_us);
		return;
	}
	errand->retried = true;
	note_wait(engine, errand, told_us + RF_SECOND_US);
	*rf_schedule(engine, now_us + told_us + RF_SECOND_US, RF_STARTING) = (struct rf_event){ retry, errand };
}

void rf_chain_on_response(rf_engine *engine, struct rf_waiting_request *errand, const struct rf_attempt_result *answer)
{
	const rf_provider *provider = provider_of(engine, errand);
	struct rf_provider_counts *counts = counts_of(engine, errand);
	bool counted = errand->job.counted;
	counts->attempts += counted;
	if (!answer->admitted) {
		counts->refused += counted;
		hear_refusal(engine, errand, answer->now_us);
		return;
	}
	if (provider->acquire_timeout_us != RF_ABSENT && errand->job.checks->finishes)
		*rf_schedule(engine, answer->end_us, RF_STARTING) =
			(struct rf_event){ offer_room, &providers_of(engine)->queues[errand->provider] };
	if (rf_below(rf_draw(&errand->job, RF_DRAW_FAILURE), provider->failures.whole) < provider->failures.parts) {
		counts->failed += counted;
		move_on(engine, errand, answer->end_us);
		return;
	}
	counts->served += counted;
	rf_waiting_request_serve(engine, errand, answer);
}
