/* The naive simulation of the whole path. It follows docs/outbound.md and docs/costs.md. */
#include "support/naive_path.h"

#define NEVER INT64_MAX

/* These repeat the policy's numbers. */
#define WINDOW_US (5 * SECOND)
#define TOKEN_US 701000
#define ACQUIRE_US 2003000
#define TIMEOUT_US 2507000
#define DEADLINE_US 9011000
#define RECOVERY_US 3013000
#define COOLDOWN_US 1017000
#define DELAY_US 319000
#define BACKOFF_US 223000
#define ERROR_US 129000
#define RESERVE 300
#define OUR_TOKENS 1000
#define OWN_TOKENS 2000

static const int64_t real_calls[] = { 7, 3 }, real_tokens[] = { 1800, 900 }, spread_weights[] = { 2, 1 };

static const char policy_format[] =
	"costs: {cheap: {per_request: 2}, dear: {per_request: 3}}\n"
	"limits: [fixed-window rate=4/5s, concurrency max=2,\n"
	"  fixed-window rate=1000/5s cost=logged reserve=300]\n"
	"clients: %s attempts=3 workers=3 deadline=9011ms breaker=4 recovery=3013ms\n"
	"deployment: {balancer: logged, %s}\n"
	"providers:\n"
	"  a:\n"
	"    limits: [fixed-window rate=7/5s, fixed-window rate=1800/5s cost=logged reserve=300]\n"
	"    own_limits: [token-bucket rate=1/701ms burst=2, concurrency max=2,\n"
	"      fixed-window rate=2000/5s cost=logged reserve=300]\n"
	"    %s\n"
	"    timeout: 2507ms\n"
	"    retries: 1\n"
	"    backoff: 223ms\n"
	"    cooldown: {after: 4, within: 2s, for: 1017ms}\n"
	"    price: cheap\n"
	"    incidents: [{during: 1970-01-01T00:00:30/20s, status: 503, after: 129ms}]\n"
	"  b:\n"
	"    limits: [fixed-window rate=3/5s, fixed-window rate=900/5s cost=logged]\n"
	"    duration: 2x\n"
	"    price: dear\n"
	"    incidents: [{during: 1970-01-01T00:00:40/20s, status: 503, after: 129ms}]\n"
	"chains: {default: %s}\n";

char *naive_policy(struct variant variant)
{
	static const char *const stores[] = { "counters: shared", "counters: local",
					      "outages: [1970-01-01T00:01:10/30s], on_outage: local" };
	return g_strdup_printf(policy_format, variant.obeys ? "retry-after" : "fixed delay=319ms",
			       stores[variant.store], variant.queues ? "acquire_timeout: 2003ms" : "",
			       variant.spreads ? "{spread: {a: 2, b: 1}}" : "[a, b]");
}

static int64_t deadline_us(const struct request *request)
{
	return request->arrival_us + DEADLINE_US;
}

static int counters_now(const struct naive *naive, const struct request *request)
{
	bool is_down = naive->variant.store == FAILING && naive->now_us >= 70 * SECOND && naive->now_us < 100 * SECOND;
	return naive->variant.store == LOCAL || is_down ? (int)request->replica : 0;
}

static int64_t used_at(const struct window *window, int64_t time_us)
{
	return window->number == time_us / WINDOW_US ? window->used : 0;
}

/* 0 if the window has room for the cost. */
static int64_t window_wait_us(const struct naive *naive, const struct window *window, int64_t cost, int64_t most)
{
	return used_at(window, naive->now_us) + cost <= most ? 0 : WINDOW_US - naive->now_us % WINDOW_US;
}

static void charge(struct window *window, int64_t cost, int64_t time_us)
{
	*window = (struct window){ time_us / WINDOW_US, used_at(window, time_us) + cost };
}

/* A refund is lost if the window has turned over. */
static void settle(struct window *window, int64_t tokens, int64_t reserved_us, int64_t time_us)
{
	if (tokens > RESERVE || reserved_us / WINDOW_US == time_us / WINDOW_US)
		charge(window, tokens - RESERVE, time_us);
}

/* These free our slots and settle our reserves. We learn a call's tokens only if it is served. */
static void leave_chain(struct naive *naive, struct request *request, bool served)
{
	if (request->in_chain)
		settle(&naive->counters[request->our_counters].our_tokens[request->caller],
		       served ? request->tokens : 0, request->admitted_us, naive->now_us);
	request->in_chain = false;
}

static void leave_own_limits(struct naive *naive, struct request *request, bool served)
{
	if (request->has_own_slot)
		settle(&naive->counters[request->own_counters].own_tokens, served ? request->tokens : 0,
		       request->own_admitted_us, naive->now_us);
	request->has_own_slot = false;
}

/* Provider a settles its reserves when its work ends, in that order. */
static void end_work(struct naive *naive)
{
	for (;;) {
		struct work *first = naive->work;
		for (struct work *work = naive->work; work < naive->work + naive->work_count; work++)
			first = work->end_us < first->end_us ? work : first;
		if (naive->work_count == 0 || first->end_us > naive->now_us)
			return;
		settle(&naive->real_tokens[0], first->tokens, first->start_us, first->end_us);
		*first = naive->work[--naive->work_count];
	}
}

static int64_t header_us(int64_t wait_us)
{
	return (wait_us + SECOND - 1) / SECOND * SECOND;
}

static void plan(struct naive *naive, struct request *request, enum state state, int64_t due_us)
{
	request->state = state;
	request->due_us = due_us;
	request->turn = naive->turns++;
}

/* `layer` is the one that loses it, or RF_LAYERS if it is served. */
static void finish(struct naive *naive, struct request *request, enum rf_layer layer)
{
	int64_t latency_us = naive->now_us - request->arrival_us;
	if (layer == RF_LAYERS) {
		naive->longest_us = MAX(naive->longest_us, latency_us);
		naive->slow += latency_us > 3 * SECOND;
	} else {
		naive->lost[request->caller]++;
		naive->layers[layer].lost++;
	}
	naive->longest_queue_us = MAX(naive->longest_queue_us, request->queued_us);
	naive->long_queued += request->queued_us > SECOND;
	request->state = DONE;
	leave_chain(naive, request, layer == RF_LAYERS);
	EACH_REQUEST (next, naive) {
		if (next->caller == request->caller && next->state == NEEDS_WORKER) {
			next->queued_us = naive->now_us - next->arrival_us;
			plan(naive, next, SENDING, naive->now_us);
			return;
		}
	}
	naive->workers[request->caller]--;
}

static void count_for_breaker(struct naive *naive, uint32_t caller)
{
	if (++naive->failures[caller] >= 4 && naive->now_us >= naive->open_until_us[caller])
		naive->open_until_us[caller] = naive->now_us + RECOVERY_US;
}

static void give_up(struct naive *naive, struct request *request, enum rf_layer layer)
{
	count_for_breaker(naive, request->caller);
	finish(naive, request, layer);
}

/* An error has NEVER for its Retry-After. */
static void answer_client(struct naive *naive, struct request *request, enum rf_layer layer, int64_t retry_after_us,
			  bool is_refusal)
{
	int64_t wait_us = naive->variant.obeys ? retry_after_us : DELAY_US;
	naive->refused_requests += request->attempts == 1 && is_refusal;
	leave_chain(naive, request, false);
	count_for_breaker(naive, request->caller);
	if (request->attempts == 3 || wait_us >= deadline_us(request) - naive->now_us)
		finish(naive, request, layer);
	else
		plan(naive, request, SENDING, naive->now_us + wait_us);
}

/* Goes to the other provider, or back to the client if it has tried both. */
static void move_on(struct naive *naive, struct request *request, enum rf_layer layer, int64_t retry_after_us,
		    bool is_refusal)
{
	if (request->has_fallen_back) {
		answer_client(naive, request, layer, retry_after_us, is_refusal);
		return;
	}
	naive->providers[request->provider].fallbacks++;
	request->provider = !request->provider;
	request->has_fallen_back = true;
	request->retries = 0;
	plan(naive, request, CALLING, naive->now_us);
}

/* Returns when provider a has cooled down. */
static int64_t count_for_cooldown(struct naive *naive, const struct request *request, bool is_refusal)
{
	struct counters *counters = &naive->counters[counters_now(naive, request)];
	if (naive->now_us < counters->cooling_until_us)
		return counters->cooling_until_us;
	if (counters->failures == 0 || naive->now_us >= counters->failing_since_us + 2 * SECOND) {
		counters->failures = 0;
		counters->failing_since_us = naive->now_us;
	}
	if (++counters->failures == 4) {
		counters->failures = 0;
		counters->cooling_until_us = naive->now_us + COOLDOWN_US;
		counters->cools_for_refusal = is_refusal;
	}
	return counters->cooling_until_us;
}

static void after_bad_call(struct naive *naive, struct request *request, int64_t retry_after_us)
{
	bool is_a = request->provider == 0;
	int64_t cooled_us = is_a ? count_for_cooldown(naive, request, retry_after_us != NEVER) : 0;
	int64_t wait_us = retry_after_us == NEVER ? BACKOFF_US : retry_after_us + (is_a ? 0 : SECOND);
	int64_t due_us = naive->now_us + wait_us;
	leave_own_limits(naive, request, false);
	if (request->retries++ == 0 && (is_a || retry_after_us != NEVER) && due_us < deadline_us(request) &&
	    due_us >= cooled_us)
		plan(naive, request, CALLING, due_us);
	else
		move_on(naive, request, RF_LAYER_PROVIDER, retry_after_us, retry_after_us != NEVER);
}

/* Returns the wait if the provider's limits refuse the call, and else charges them. Only provider a reserves. */
static int64_t ask_provider(struct naive *naive, const struct request *request)
{
	int index = request->provider;
	int64_t tokens = index ? request->tokens : RESERVE, now_us = naive->now_us;
	end_work(naive);
	int64_t wait_us = MAX(window_wait_us(naive, &naive->real[index], 1, real_calls[index]),
			      window_wait_us(naive, &naive->real_tokens[index], tokens, real_tokens[index]));
	if (wait_us > 0)
		return wait_us;
	charge(&naive->real[index], 1, now_us);
	charge(&naive->real_tokens[index], tokens, now_us);
	if (index == 0)
		naive->work[naive->work_count++] =
			(struct work){ now_us, now_us + request->duration_us, request->tokens };
	return 0;
}

static void reach_provider(struct naive *naive, struct request *request)
{
	int index = request->provider;
	struct rf_provider_counts *counts = &naive->providers[index];
	int64_t incident_us = (index ? 40 : 30) * SECOND, now_us = naive->now_us;
	bool errs = now_us >= incident_us && now_us < incident_us + 20 * SECOND;
	int64_t wait_us = errs ? 0 : ask_provider(naive, request);
	counts->attempts++;
	if (wait_us > 0) {
		counts->refused++;
		naive->layers[RF_LAYER_PROVIDER].refused++;
		after_bad_call(naive, request, header_us(wait_us));
		return;
	}
	naive->price += errs ? 0 : 2 + index;
	int64_t end_us = now_us + (errs ? ERROR_US : request->duration_us * (1 + index));
	request->answer = errs ? ERROR : SERVED;
	if (index == 0 && end_us > now_us + TIMEOUT_US) {
		end_us = now_us + TIMEOUT_US;
		request->answer = TIMED_OUT;
	}
	if (end_us > deadline_us(request)) {
		end_us = deadline_us(request);
		request->answer = PAST_DEADLINE;
	}
	++*(request->answer == SERVED ? &counts->served : &counts->failed);
	plan(naive, request, IN_CALL, end_us);
}

static bool has_no_own_slot(const struct naive *naive, const struct request *request)
{
	int slots = 0;
	for (const struct request *other = naive->requests; other < naive->requests + REQUESTS; other++)
		slots += other->has_own_slot && other->own_counters == request->own_counters;
	return slots == 2;
}

/* The wait for our limiter's bucket and window. */
static int64_t own_wait_us(const struct naive *naive, const struct request *request)
{
	const struct counters *counters = &naive->counters[request->own_counters];
	return MAX(counters->full_at_us - TOKEN_US - naive->now_us,
		   window_wait_us(naive, &counters->own_tokens, RESERVE, OWN_TOKENS));
}

/* When our limiter has room for the request, if nothing else happens. */
static int64_t room_at_us(struct naive *naive, const struct request *request)
{
	EACH_REQUEST (other, naive)
		if (other->state == QUEUED && other->own_counters == request->own_counters &&
		    other->turn < request->turn)
			return NEVER;
	return has_no_own_slot(naive, request) ? NEVER : naive->now_us + own_wait_us(naive, request);
}

static void leave_queue(struct naive *naive, struct request *request)
{
	struct counters *counters = &naive->counters[request->own_counters];
	request->queued_us += naive->now_us - request->since_us;
	if (naive->now_us == deadline_us(request)) {
		give_up(naive, request, RF_LAYER_OWN_LIMITS);
	} else if (room_at_us(naive, request) == naive->now_us) {
		counters->full_at_us = MAX(counters->full_at_us, naive->now_us) + TOKEN_US;
		charge(&counters->own_tokens, RESERVE, request->own_admitted_us = naive->now_us);
		request->has_own_slot = true;
		reach_provider(naive, request);
	} else {
		int64_t wait_us = MAX(own_wait_us(naive, request), has_no_own_slot(naive, request) ? SECOND : 0);
		naive->layers[RF_LAYER_OWN_LIMITS].refused++;
		count_for_cooldown(naive, request, true);
		move_on(naive, request, RF_LAYER_OWN_LIMITS, header_us(wait_us), true);
	}
}

static void call(struct naive *naive, struct request *request)
{
	const struct counters *counters = &naive->counters[request->own_counters = counters_now(naive, request)];
	if (request->provider == 1) {
		reach_provider(naive, request);
	} else if (naive->now_us < counters->cooling_until_us) {
		naive->providers[0].skipped++;
		move_on(naive, request, RF_LAYER_PROVIDER, header_us(counters->cooling_until_us - naive->now_us),
			counters->cools_for_refusal);
	} else {
		request->since_us = naive->now_us;
		plan(naive, request, QUEUED, MIN(naive->now_us + ACQUIRE_US, deadline_us(request)));
		if (!naive->variant.queues || room_at_us(naive, request) == naive->now_us)
			leave_queue(naive, request);
	}
}

/* A spread goes in turn by its weights, and leaves out a provider that is cooling down. */
static int first_provider(struct naive *naive, const struct counters *counters)
{
	if (!naive->variant.spreads || naive->now_us < counters->cooling_until_us)
		return naive->variant.spreads;
	naive->credits[0] += spread_weights[0];
	naive->credits[1] += spread_weights[1];
	int chosen = naive->credits[1] > naive->credits[0];
	naive->credits[chosen] -= spread_weights[0] + spread_weights[1];
	return chosen;
}

static void attempt(struct naive *naive, struct request *request)
{
	if (naive->now_us < naive->open_until_us[request->caller]) {
		finish(naive, request, RF_LAYER_CLIENT);
		return;
	}
	int slots = 0;
	struct counters *counters = &naive->counters[request->our_counters = counters_now(naive, request)];
	EACH_REQUEST (other, naive)
		slots += other->in_chain && other->caller == request->caller &&
			 other->our_counters == request->our_counters;
	struct window *calls = &counters->ours[request->caller], *tokens = &counters->our_tokens[request->caller];
	int64_t wait_us = MAX(window_wait_us(naive, calls, 1, 4), window_wait_us(naive, tokens, RESERVE, OUR_TOKENS));
	wait_us = MAX(wait_us, slots == 2 ? SECOND : 0);
	request->attempts++;
	naive->attempts++;
	if (wait_us > 0) {
		naive->layers[RF_LAYER_LIMITS].refused++;
		answer_client(naive, request, RF_LAYER_LIMITS, header_us(wait_us), true);
		return;
	}
	charge(calls, 1, naive->now_us);
	charge(tokens, RESERVE, request->admitted_us = naive->now_us);
	request->in_chain = true;
	request->has_fallen_back = false;
	request->retries = 0;
	request->provider = first_provider(naive, counters);
	call(naive, request);
}

static void end_call(struct naive *naive, struct request *request)
{
	leave_own_limits(naive, request, request->answer == SERVED);
	if (request->answer == SERVED) {
		naive->failures[request->caller] = 0;
		finish(naive, request, RF_LAYERS);
	} else if (request->answer == PAST_DEADLINE) {
		give_up(naive, request, RF_LAYER_PROVIDER);
	} else {
		after_bad_call(naive, request, NEVER);
	}
}

static void arrive(struct naive *naive, struct request *request)
{
	request->state = NEEDS_WORKER;
	if (naive->workers[request->caller] == 3)
		return;
	naive->workers[request->caller]++;
	attempt(naive, request);
}

/* At one instant, what ends goes first, and the log's own requests last. The others go in the order of their plans. */
static bool goes_before(const struct request *request, const struct request *other)
{
	static const int phases[DONE] = { [IN_CALL] = -1, [ARRIVING] = 1 };
	int phase = phases[request->state], other_phase = phases[other->state];
	return phase != other_phase ? phase < other_phase : request->turn < other->turn;
}

/* Lets one request act. */
static bool step(struct naive *naive)
{
	static void (*const acts[])(struct naive *, struct request *) = {
		[ARRIVING] = arrive,	[SENDING] = attempt,  [CALLING] = call,
		[QUEUED] = leave_queue, [IN_CALL] = end_call,
	};
	struct request *first = NULL;
	int64_t first_us = NEVER;
	EACH_REQUEST (request, naive) {
		if (request->state == DONE || request->state == NEEDS_WORKER)
			continue;
		int64_t due_us =
			request->state == QUEUED ? MIN(request->due_us, room_at_us(naive, request)) : request->due_us;
		if (due_us < first_us || (first && due_us == first_us && goes_before(request, first))) {
			first = request;
			first_us = due_us;
		}
	}
	naive->now_us = first_us;
	if (first)
		acts[first->state](naive, first);
	return first != NULL;
}

void naive_run(struct naive *naive)
{
	EACH_REQUEST (request, naive)
		request->due_us = request->arrival_us;
	while (step(naive))
		continue;
}
