/*
 * Generates traffic by an event simulation, with one heap each for callers' visits, requests' arrivals and their
 * endings.
 */
#include "traffic.h"

#include "base/random.h"
#include "containers/heap.h"
#include "population.h"

#define MOST_ATTEMPTS 4

static const struct endpoint endpoints[] = {
	{ 35, "GET", "/v1/users/", 1000, 30, 1 },
	{ 25, "GET", "/v1/orders/", 10000, 45, 1 },
	{ 15, "GET", "/v1/search?q=term", 500, 120, 1 },
	{ 12, "GET", "/v1/jobs/", 200, 10, 1 },
	{ 8, "POST", "/v1/orders", 0, 180, 5 },
	{ 4, "PUT", "/v1/users/", 1000, 150, 5 },
	{ 1, "POST", "/v1/reports/generate", 0, 2000, 50 },
};

struct pending_request {
	struct request request;
	enum retry_style retry_style;
	int attempts;
};

/* The simulated gateway's token bucket. It does not use lib/limiter, since tests check that code against these logs. */
struct bucket {
	int64_t used, last_us; /* in tokens times the rate's period */
};

struct generator {
	const struct scenario *scenario;
	struct caller *callers;
	struct bucket *buckets;
	int64_t offered, seen; /* requests in the whole run, and so far; `lines` of them are kept, evenly spaced */
	int64_t written;
	struct rf_heap visits, arrivals, endings;
	GArray *slots, *free_slots;
	void (*write)(void *context, const struct request *request);
	void *context;
};

static struct pending_request *pending_at(const struct generator *generator, uint64_t index)
{
	return &g_array_index(generator->slots, struct pending_request, index);
}

static void schedule_arrival(struct generator *generator, struct pending_request pending)
{
	uint64_t index = generator->slots->len;
	if (generator->free_slots->len > 0) {
		index = g_array_index(generator->free_slots, uint64_t, generator->free_slots->len - 1);
		g_array_set_size(generator->free_slots, generator->free_slots->len - 1);
	} else {
		g_array_set_size(generator->slots, generator->slots->len + 1);
	}
	*pending_at(generator, index) = pending;
	rf_heap_push(&generator->arrivals, (struct rf_timed_event){ pending.request.arrival_us, index });
}

static struct request make_request(const struct caller *caller, uint64_t id, int64_t arrival_us)
{
	const struct endpoint *endpoint = endpoints;
	for (int64_t pick = rf_below(rf_mix(id, 0), 100); pick >= endpoint->percent; endpoint++)
		pick -= endpoint->percent;
	endpoint = caller->endpoint ? caller->endpoint : endpoint;
	int64_t spread = rf_below(rf_mix(id, 1), 100), status_draw = rf_below(rf_mix(id, 2), 200);
	int64_t duration_ms = 1 + endpoint->typical_ms * (40 + spread + spread * spread * spread / 5000) / 100;
	return (struct request){
		.arrival_us = arrival_us / RF_MS_US * RF_MS_US,
		.duration_us = duration_ms * RF_MS_US,
		.caller = caller->number,
		.has_key = caller->has_key,
		.host = caller->host,
		.tier = caller->later_tier && arrival_us >= caller->change_us ? caller->later_tier : caller->tier,
		.agent = caller->agent,
		.method = endpoint->method,
		.path = endpoint->path,
		.resource = endpoint->resources ? 1 + rf_below(rf_mix(id, 3), endpoint->resources) : 0,
		.cost = endpoint->cost,
		.bytes = 80 + rf_below(rf_mix(id, 4), 4000),
		.is_limited = caller->has_key && g_str_equal(caller->host, API_HOST),
		.status = endpoint->status   ? endpoint->status
			  : status_draw == 0 ? 500
			  : status_draw < 4  ? 404
					     : 200,
		.id = id,
	};
}

static void offer_request(struct generator *generator, uint64_t caller_index, int64_t arrival_us)
{
	const struct scenario *scenario = generator->scenario;
	int64_t seen = generator->seen++;
	if (!generator->write)
		return;
	int64_t line = (int64_t)((rf_int128)(seen + 1) * scenario->lines / generator->offered);
	if (line == (int64_t)((rf_int128)seen * scenario->lines / generator->offered))
		return;
	const struct caller *caller = &generator->callers[caller_index];
	struct request request = make_request(caller, rf_mix(~scenario->seed, (uint64_t)line), arrival_us);
	schedule_arrival(generator, (struct pending_request){ request, caller->retry_style });
}

static void visit(struct generator *generator, struct rf_timed_event due)
{
	struct caller *caller = &generator->callers[due.item];
	int64_t requests =
		caller->least_requests + caller_draw(caller, caller->most_requests - caller->least_requests + 1);
	for (int64_t time_us = due.time_us; requests > 0 && time_us < caller->active.end_us; requests--) {
		offer_request(generator, due.item, time_us);
		time_us += caller_draw(caller, caller->request_gap_us);
	}
	due.time_us = caller_next_visit_us(caller, due.time_us);
	if (due.time_us < caller->active.end_us)
		rf_heap_push(&generator->visits, due);
}

/* 0 if the request is admitted. */
static int64_t wait_for_token_us(const struct scenario *scenario, struct bucket *bucket, int64_t now_us)
{
	rf_int128 refill = (rf_int128)MAX(now_us - bucket->last_us, 0) * scenario->rate.count;
	*bucket = (struct bucket){ (int64_t)MAX(bucket->used - refill, 0), MAX(now_us, bucket->last_us) };
	int64_t shortfall = bucket->used - (scenario->burst - 1) * scenario->rate.period_us;
	if (shortfall > 0)
		return rf_ceil_div(shortfall, scenario->rate.count);
	bucket->used += scenario->rate.period_us;
	return 0;
}

static int64_t retry_delay_ms(enum retry_style style, const struct pending_request *pending, int64_t retry_after_s)
{
	int64_t noise = rf_below(rf_mix(pending->request.id, (uint64_t)pending->attempts), 100);
	if (style == RETRY_BACKOFF)
		return (INT64_C(500) << pending->attempts) * (400 - noise) / 400;
	return 2 + noise / 10 + (style == RETRY_FIXED ? 3000 : style == RETRY_AFTER ? retry_after_s * 1000 : 0);
}

static void refuse(struct generator *generator, uint64_t index, int64_t wait_us)
{
	struct request *request = &pending_at(generator, index)->request;
	struct pending_request retry = *pending_at(generator, index);
	request->status = 429;
	request->duration_us = 0;
	request->retry_after_s = rf_ceil_div(wait_us, RF_SECOND_US);
	enum retry_style style = retry.retry_style;
	if (style == RETRY_NONE || ++retry.attempts == MOST_ATTEMPTS)
		return;
	retry.request.arrival_us += retry_delay_ms(style, &retry, request->retry_after_s) * RF_MS_US;
	schedule_arrival(generator, retry);
}

static void arrive(struct generator *generator, struct rf_timed_event due)
{
	const struct request *request = &pending_at(generator, due.item)->request;
	int64_t wait_us =
		generator->scenario->burst > 0 && request->is_limited
			? wait_for_token_us(generator->scenario, &generator->buckets[request->caller - 1], due.time_us)
			: 0;
	if (wait_us > 0)
		refuse(generator, due.item, wait_us);
	due.time_us += pending_at(generator, due.item)->request.duration_us;
	rf_heap_push(&generator->endings, due);
}

static void end(struct generator *generator, struct rf_timed_event due)
{
	const struct scenario *scenario = generator->scenario;
	struct request request = pending_at(generator, due.item)->request;
	if (scenario->shape == SHAPE_ONE_HEAVY && request.id % 10 != 0)
		request.caller = 1;
	if (scenario->shape == SHAPE_ALL_NEW)
		request.caller = generator->written + 1;
	if (scenario->shape == SHAPE_ONE_SECOND) {
		request.arrival_us = scenario->span.begin_us + generator->written * 500 / scenario->lines * RF_MS_US;
		request.duration_us %= 400 * RF_MS_US;
	}
	generator->write(generator->context, &request);
	generator->written++;
	g_array_append_val(generator->free_slots, due.item);
}

static int64_t next_time_us(const struct rf_heap *heap)
{
	return heap->count > 0 ? heap->entries[0].time_us : INT64_MAX;
}

static void run(struct generator *generator, int64_t requests)
{
	g_autoptr(GArray) population = population_new(generator->scenario, requests);
	struct caller *callers = generator->callers = (struct caller *)population->data;
	generator->seen = 0;
	for (uint64_t index = 0; index < population->len; index++)
		rf_heap_push(&generator->visits,
			     (struct rf_timed_event){ caller_first_visit_us(&callers[index]), index });
	while (generator->visits.count + generator->arrivals.count + generator->endings.count > 0) {
		int64_t visit_us = next_time_us(&generator->visits), arrival_us = next_time_us(&generator->arrivals);
		if (next_time_us(&generator->endings) < MIN(visit_us - RF_MS_US, arrival_us))
			end(generator, rf_heap_pop(&generator->endings));
		else if (generator->arrivals.count > 0 && arrival_us < visit_us - RF_MS_US)
			arrive(generator, rf_heap_pop(&generator->arrivals));
		else
			visit(generator, rf_heap_pop(&generator->visits));
	}
}

void generate_traffic(const struct scenario *scenario, void (*write)(void *context, const struct request *request),
		      void *context)
{
	g_autofree struct bucket *buckets =
		g_new0(struct bucket, (size_t)scenario->caller_count + 1); /* and the scraper's */
	g_autoptr(GArray) slots = g_array_new(false, false, sizeof(struct pending_request));
	g_autoptr(GArray) free_slots = g_array_new(false, false, sizeof(uint64_t));
	struct generator generator = { scenario, .buckets = buckets, .slots = slots, .free_slots = free_slots };

	/* Dry runs, which write nothing, find a population that offers a few more requests than are wanted. */
	int64_t requests = scenario->lines;
	do {
		requests += requests / 20 + 1 + (generator.seen > 0 ? scenario->lines - generator.seen : 0);
		run(&generator, requests);
	} while (generator.seen < scenario->lines);
	generator.offered = generator.seen;
	generator.write = write;
	generator.context = context;
	run(&generator, requests);
	rf_heap_clear(&generator.visits);
	rf_heap_clear(&generator.arrivals);
	rf_heap_clear(&generator.endings);
}
