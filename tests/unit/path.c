/*
 * The whole path equals a naive simulation, which has no events or queues: at each step it looks at every request, and
 * lets the one act that is due first. Times are random to the microsecond, so few things happen at once.
 */
#include "replay/engine/replay.h"

#define CALLERS 5
#define REPLICAS 3
#define REQUESTS 400
#define SEEDS 24
#define SECOND RF_SECOND_US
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

static const char policy_format[] = "costs: {cheap: {per_request: 2}, dear: {per_request: 3}}\n"
				    "limits: [fixed-window rate=4/5s, concurrency max=2]\n"
				    "clients: %s attempts=3 workers=3 deadline=9011ms breaker=4 recovery=3013ms\n"
				    "deployment: {balancer: logged, %s}\n"
				    "providers:\n"
				    "  a:\n"
				    "    limits: [fixed-window rate=7/5s]\n"
				    "    own_limits: [token-bucket rate=1/701ms burst=2, concurrency max=2]\n"
				    "    %s\n"
				    "    timeout: 2507ms\n"
				    "    retries: 1\n"
				    "    backoff: 223ms\n"
				    "    cooldown: {after: 4, within: 2s, for: 1017ms}\n"
				    "    price: cheap\n"
				    "    incidents: [{during: 1970-01-01T00:00:30/20s, status: 503, after: 129ms}]\n"
				    "  b:\n"
				    "    limits: [fixed-window rate=3/5s]\n"
				    "    duration: 2x\n"
				    "    price: dear\n"
				    "    incidents: [{during: 1970-01-01T00:00:40/20s, status: 503, after: 129ms}]\n"
				    "chains: {default: [a, b]}\n";

enum store { SHARED, LOCAL, FAILING };

struct variant {
	bool obeys, queues;
	enum store store;
};

enum state { ARRIVING, NEEDS_WORKER, SENDING, CALLING, QUEUED, IN_CALL, DONE };
enum answer { SERVED, ERROR, TIMED_OUT, PAST_DEADLINE };

struct request {
	int64_t arrival_us, duration_us;
	uint32_t caller, replica;
	enum state state;
	int64_t due_us, turn, since_us, queued_us;
	int attempts, provider, retries, our_counters, own_counters;
	bool in_chain, has_own_slot;
	enum answer answer;
};

struct window {
	int64_t number, used;
};

/* The shared counters, or one replica's. */
struct counters {
	struct window ours[CALLERS];
	int64_t full_at_us; /* our bucket for provider a */
	int64_t failures, failing_since_us, cooling_until_us;
};

struct naive {
	struct variant variant;
	struct request requests[REQUESTS];
	int64_t now_us, turns;
	struct counters counters[1 + REPLICAS];
	struct window real[2];
	int64_t workers[CALLERS], failures[CALLERS], open_until_us[CALLERS];

	int64_t attempts, refused_requests, price, lost[CALLERS], longest_us, longest_queue_us, slow, long_queued;
	struct rf_layer_counts layers[RF_LAYERS];
	struct rf_provider_counts providers[2];
};

#define EACH(one, naive) for (struct request *one = (naive)->requests; one < (naive)->requests + REQUESTS; one++)

static int64_t deadline_us(const struct request *request)
{
	return request->arrival_us + DEADLINE_US;
}

static int counters_now(const struct naive *naive, const struct request *request)
{
	bool is_down = naive->variant.store == FAILING && naive->now_us >= 70 * SECOND && naive->now_us < 100 * SECOND;
	return naive->variant.store == LOCAL || is_down ? (int)request->replica : 0;
}

/* 0 if the window has room. */
static int64_t window_wait_us(const struct naive *naive, struct window *window, int64_t most)
{
	if (window->number != naive->now_us / WINDOW_US)
		*window = (struct window){ naive->now_us / WINDOW_US, 0 };
	return window->used < most ? 0 : WINDOW_US - naive->now_us % WINDOW_US;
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
	request->in_chain = false;
	EACH(next, naive)
	{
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

/* A refusal has a Retry-After, and an error has NEVER. */
static void answer_client(struct naive *naive, struct request *request, enum rf_layer layer, int64_t retry_after_us)
{
	int64_t wait_us = naive->variant.obeys ? retry_after_us : DELAY_US;
	naive->refused_requests += request->attempts == 1 && retry_after_us != NEVER;
	request->in_chain = false;
	count_for_breaker(naive, request->caller);
	if (request->attempts == 3 || wait_us > deadline_us(request) - naive->now_us)
		finish(naive, request, layer);
	else
		plan(naive, request, SENDING, naive->now_us + wait_us);
}

static void fall_back(struct naive *naive, struct request *request)
{
	naive->providers[0].fallbacks++;
	request->provider = 1;
	request->retries = 0;
	plan(naive, request, CALLING, naive->now_us);
}

/* Returns when provider a has cooled down. */
static int64_t count_for_cooldown(struct naive *naive, const struct request *request)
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
	}
	return counters->cooling_until_us;
}

static void after_bad_call(struct naive *naive, struct request *request, int64_t retry_after_us)
{
	bool is_first = request->provider == 0;
	int64_t cooled_us = is_first ? count_for_cooldown(naive, request) : 0;
	int64_t wait_us = retry_after_us == NEVER ? BACKOFF_US : retry_after_us + (is_first ? 0 : SECOND);
	int64_t due_us = naive->now_us + wait_us;
	request->has_own_slot = false;
	if (request->retries++ == 0 && (is_first || retry_after_us != NEVER) && due_us <= deadline_us(request) &&
	    due_us >= cooled_us)
		plan(naive, request, CALLING, due_us);
	else if (is_first)
		fall_back(naive, request);
	else
		answer_client(naive, request, RF_LAYER_PROVIDER, retry_after_us);
}

static void reach_provider(struct naive *naive, struct request *request)
{
	int index = request->provider;
	struct rf_provider_counts *counts = &naive->providers[index];
	int64_t incident_us = (index ? 40 : 30) * SECOND, now_us = naive->now_us;
	bool errs = now_us >= incident_us && now_us < incident_us + 20 * SECOND;
	int64_t wait_us = errs ? 0 : window_wait_us(naive, &naive->real[index], index ? 3 : 7);
	counts->attempts++;
	if (wait_us > 0) {
		counts->refused++;
		naive->layers[RF_LAYER_PROVIDER].refused++;
		after_bad_call(naive, request, header_us(wait_us));
		return;
	}
	naive->real[index].used += !errs;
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

/* When our limiter has room for the request, if nothing else happens. */
static int64_t room_at_us(struct naive *naive, const struct request *request)
{
	int slots = 0;
	EACH(other, naive)
	{
		if (other->own_counters != request->own_counters)
			continue;
		slots += other->has_own_slot;
		if (other->state == QUEUED && other->turn < request->turn)
			return NEVER;
	}
	return slots == 2 ? NEVER : MAX(naive->now_us, naive->counters[request->own_counters].full_at_us - TOKEN_US);
}

static void leave_queue(struct naive *naive, struct request *request)
{
	struct counters *counters = &naive->counters[request->own_counters];
	request->queued_us += naive->now_us - request->since_us;
	if (room_at_us(naive, request) == naive->now_us) {
		counters->full_at_us = MAX(counters->full_at_us, naive->now_us) + TOKEN_US;
		request->has_own_slot = true;
		reach_provider(naive, request);
	} else if (naive->now_us == deadline_us(request)) {
		give_up(naive, request, RF_LAYER_OWN_LIMITS);
	} else {
		naive->layers[RF_LAYER_OWN_LIMITS].refused++;
		count_for_cooldown(naive, request);
		fall_back(naive, request);
	}
}

static void call(struct naive *naive, struct request *request)
{
	request->own_counters = counters_now(naive, request);
	if (request->provider == 1) {
		reach_provider(naive, request);
	} else if (naive->now_us < naive->counters[request->own_counters].cooling_until_us) {
		naive->providers[0].skipped++;
		fall_back(naive, request);
	} else {
		request->since_us = naive->now_us;
		plan(naive, request, QUEUED, MIN(naive->now_us + ACQUIRE_US, deadline_us(request)));
		if (!naive->variant.queues || room_at_us(naive, request) == naive->now_us)
			leave_queue(naive, request);
	}
}

static void attempt(struct naive *naive, struct request *request)
{
	if (naive->now_us < naive->open_until_us[request->caller]) {
		finish(naive, request, RF_LAYER_CLIENT);
		return;
	}
	int slots = 0;
	request->our_counters = counters_now(naive, request);
	EACH(other, naive)
	slots += other->in_chain && other->caller == request->caller && other->our_counters == request->our_counters;
	struct window *window = &naive->counters[request->our_counters].ours[request->caller];
	int64_t wait_us = MAX(window_wait_us(naive, window, 4), slots == 2 ? SECOND : 0);
	request->attempts++;
	naive->attempts++;
	if (wait_us > 0) {
		naive->layers[RF_LAYER_LIMITS].refused++;
		answer_client(naive, request, RF_LAYER_LIMITS, header_us(wait_us));
		return;
	}
	window->used++;
	request->in_chain = true;
	request->provider = request->retries = 0;
	call(naive, request);
}

static void end_call(struct naive *naive, struct request *request)
{
	request->has_own_slot = false;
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

/* Lets one request act. At one instant, a call that has queued goes before those that have not. */
static bool step(struct naive *naive)
{
	static void (*const acts[])(struct naive *, struct request *) = {
		[ARRIVING] = arrive,	[SENDING] = attempt,  [CALLING] = call,
		[QUEUED] = leave_queue, [IN_CALL] = end_call,
	};
	struct request *first = NULL;
	int64_t first_us = NEVER;
	EACH(request, naive)
	{
		if (request->state == DONE || request->state == NEEDS_WORKER)
			continue;
		int64_t due_us =
			request->state == QUEUED ? MIN(request->due_us, room_at_us(naive, request)) : request->due_us;
		if (due_us < first_us || (first && due_us == first_us && request->turn < first->turn)) {
			first = request;
			first_us = due_us;
		}
	}
	naive->now_us = first_us;
	if (first)
		acts[first->state](naive, first);
	return first != NULL;
}

static rf_trace *make_requests(struct naive *naive, guint32 seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	rf_fields fields = RF_WITH(ARRIVAL) | RF_WITH(CALLER) | RF_WITH(DURATION) | RF_WITH(REPLICA);
	rf_trace *trace = rf_trace_new(fields, (struct rf_resources){ 1 + seed % 2, 1 << 28 });
	for (char name[] = "a"; name[0] < 'a' + CALLERS; name[0]++)
		rf_names_add(rf_trace_names(trace, RF_FIELD_CALLER), rf_str_of(name));
	for (char name[] = "1"; name[0] < '1' + REPLICAS; name[0]++)
		rf_names_add(rf_trace_names(trace, RF_FIELD_REPLICA), rf_str_of(name));
	g_autofree struct rf_block *block = rf_block_new(fields, REQUESTS);
	int64_t now_us = 0;
	EACH(request, naive)
	{
		size_t row = block->count++;
		block->arrival_us[row] = request->due_us = request->arrival_us = now_us +=
			g_rand_int_range(random, 1, 700000);
		block->duration_us[row] = request->duration_us = g_rand_int_range(random, 1, 3000000);
		block->callers[row] = request->caller = (uint32_t)g_rand_int_range(random, 0, CALLERS);
		block->replica[row] = request->replica = (uint32_t)g_rand_int_range(random, 1, 1 + REPLICAS);
	}
	rf_trace_append(trace, block, (struct rf_origin){ 0 });
	g_assert_true(rf_trace_seal(trace, NULL));
	return trace;
}

static rf_policy *policy_for(struct variant variant)
{
	static const char *const stores[] = { "counters: shared", "counters: local",
					      "outages: [1970-01-01T00:01:10/30s], on_outage: local" };
	g_autofree char *text = g_strdup_printf(policy_format, variant.obeys ? "retry-after" : "fixed delay=319ms",
						stores[variant.store], variant.queues ? "acquire_timeout: 2003ms" : "");
	g_autoptr(GError) error = NULL;
	rf_policy *policy = rf_policy_parse(text, "policy", &error);
	g_assert_no_error(error);
	policy->targets.latency_p95_us = 3 * SECOND;
	policy->targets.queue_p95_us = SECOND;
	return policy;
}

static void compare(const rf_outcome *outcome, const struct naive *naive)
{
	g_assert_cmpint(outcome->total.requests, ==, REQUESTS);
	g_assert_cmpint(outcome->total.attempts, ==, naive->attempts);
	g_assert_cmpint(outcome->total.refused_requests, ==, naive->refused_requests);
	for (uint32_t caller = 0; caller < CALLERS; caller++)
		g_assert_cmpint(rf_outcome_caller(outcome, caller)->lost, ==, naive->lost[caller]);
	for (enum rf_layer layer = 0; layer < RF_LAYERS; layer++) {
		g_assert_cmpint(outcome->layers[layer].refused, ==, naive->layers[layer].refused);
		g_assert_cmpint(outcome->layers[layer].lost, ==, naive->layers[layer].lost);
	}
	for (size_t i = 0; i < 2; i++) {
		const struct rf_provider_counts *got = outcome->providers[i].counts, *expected = &naive->providers[i];
		g_assert_cmpint(got->attempts, ==, expected->attempts);
		g_assert_cmpint(got->served, ==, expected->served);
		g_assert_cmpint(got->refused, ==, expected->refused);
		g_assert_cmpint(got->failed, ==, expected->failed);
		g_assert_cmpint(got->skipped, ==, expected->skipped);
		g_assert_cmpint(got->fallbacks, ==, expected->fallbacks);
	}
	g_assert_cmpint(outcome->price.parts, ==, naive->price * outcome->price.whole);
	g_assert_cmpint(rf_outcome_latency_us(outcome, 100), ==, naive->longest_us);
	g_assert_cmpint(rf_outcome_queue_us(outcome, 100), ==, naive->longest_queue_us);
	g_assert_cmpint(outcome->times->latency.over_target, ==, naive->slow);
	g_assert_cmpint(outcome->times->queue.over_target, ==, naive->long_queued);
}

static void test_against_naive(void)
{
	int64_t lost[RF_LAYERS] = { 0 };
	for (guint32 seed = 0; seed < SEEDS; seed++) {
		g_autofree struct naive *naive = g_new0(struct naive, 1);
		/* An outage moves a whole queue at one instant, which tests/cli/replay/path.sh covers. */
		naive->variant = (struct variant){ seed / 3 % 2, seed / 6 % 2 && seed % 3 != FAILING, seed % 3 };
		g_autoptr(rf_trace) trace = make_requests(naive, seed);
		g_autoptr(rf_policy) policy = policy_for(naive->variant);
		rf_input input = { .trace = trace, .resolution_us = 1 };
		g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(&input);
		struct rf_candidate candidate = { "naive", policy, .measures = RF_MEASURE_CALLERS };
		g_autoptr(GPtrArray) outcomes = rf_replay(facts, &candidate, 1, NULL, NULL);
		while (step(naive))
			continue;
		g_test_message("seed %u", seed);
		compare(outcomes->pdata[0], naive);
		for (enum rf_layer layer = 0; layer < RF_LAYERS; layer++)
			lost[layer] += naive->layers[layer].lost;
	}
	for (enum rf_layer layer = 0; layer < RF_LAYERS; layer++)
		g_assert_cmpint(lost[layer], >, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/path/naive", test_against_naive);
	return g_test_run();
}
