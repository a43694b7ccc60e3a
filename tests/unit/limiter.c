/*
 * Checks that every algorithm gives the same verdicts as a naive model of it, on seeded random traffic. Each model
 * either keeps the whole history or follows a gateway's own formulas.
 */
#include "limiter/limiter.h"
#include "base/random.h"

#define ROUNDS 60
#define REQUESTS 150

struct request {
	int64_t time_us, cost, charged, end_us;
	bool admitted;
};

struct model {
	struct rf_rule rule;
	struct request seen[REQUESTS];
	int count;
	/* For the models that keep a state. */
	bool known;
	rf_int128 level;
	int64_t last, start, current, previous;
};

/* `used` out of `budget` is the utilization. */
struct model_verdict {
	bool passes;
	int64_t delay_us;
	rf_int128 used, budget;
};

/* Gives the verdict on a request. With `commit`, it also takes `request.charged` from the budget. */
typedef struct model_verdict naive_model(struct model *model, struct request request, bool commit);

static rf_int128 ceil_div(rf_int128 value, rf_int128 divisor)
{
	return (value + divisor - 1) / divisor;
}

/* Tokens, times the period. */
static rf_int128 tokens_at(const struct model *model, int64_t now_us)
{
	rf_int128 full = (rf_int128)model->rule.burst * model->rule.rate.period_us;
	rf_int128 refilled = model->level + (rf_int128)(now_us - model->last) * model->rule.rate.count;
	return model->known ? MIN(refilled, full) : full;
}

static struct model_verdict token_bucket(struct model *model, struct request request, bool commit)
{
	rf_int128 token = model->rule.rate.period_us, full = model->rule.burst * token;
	rf_int128 tokens = tokens_at(model, request.time_us);
	if (commit) {
		model->level = MAX(tokens - request.charged * token, 0);
		model->last = request.time_us;
		model->known = true;
	}
	return (struct model_verdict){ tokens >= request.cost * token, 0, full - tokens, full };
}

/* `level` is the time at which the queue will be empty, times the rate's count. */
static struct model_verdict leaky_bucket(struct model *model, struct request request, bool commit)
{
	struct rf_rate rate = model->rule.rate;
	rf_int128 now = (rf_int128)request.time_us * rate.count, room = (rf_int128)model->rule.burst * rate.period_us;
	rf_int128 ahead = model->known ? MAX(model->level - now, 0) : 0;
	if (commit) {
		model->level = now + ahead + (rf_int128)request.charged * rate.period_us;
		model->known = true;
	}
	return (struct model_verdict){ ahead + (rf_int128)request.cost * rate.period_us <= room,
				       (int64_t)ceil_div(ahead, rate.count), ahead, room };
}

static struct model_verdict gcra(struct model *model, struct request request, bool commit)
{
	rf_int128 now_ns = (rf_int128)request.time_us * 1000;
	rf_int128 interval_ns = model->rule.rate.period_us * 1000 / model->rule.rate.count;
	rf_int128 tolerance_ns = interval_ns * model->rule.burst;
	rf_int128 arrival_ns = model->known ? MAX(model->level, now_ns) : now_ns;
	if (commit) {
		model->level = arrival_ns + request.charged * interval_ns;
		model->known = true;
	}
	return (struct model_verdict){ now_ns >= arrival_ns + request.cost * interval_ns - tolerance_ns, 0,
				       arrival_ns - now_ns, tolerance_ns };
}

static int64_t charged_between(const struct model *model, int64_t begin_us, int64_t end_us)
{
	int64_t sum = 0;
	for (int i = 0; i < model->count; i++)
		if (model->seen[i].time_us >= begin_us && model->seen[i].time_us < end_us)
			sum += model->seen[i].charged;
	return sum;
}

static struct model_verdict verdict_of_count(int64_t used, int64_t cost, int64_t limit)
{
	return (struct model_verdict){ used + cost <= limit, 0, used, limit };
}

static struct model_verdict fixed_window(struct model *model, struct request request, G_GNUC_UNUSED bool commit)
{
	int64_t length_us = model->rule.rate.period_us;
	int64_t begin_us = rf_floor_div(request.time_us, length_us) * length_us;
	if (model->rule.align == RF_ALIGN_FIRST_USE) {
		begin_us = INT64_MIN / 2;
		for (int i = 0; i < model->count; i++)
			if (model->seen[i].charged && model->seen[i].time_us >= begin_us + length_us)
				begin_us = model->seen[i].time_us;
		begin_us = request.time_us < begin_us + length_us ? begin_us : INT64_MAX;
	}
	return verdict_of_count(charged_between(model, begin_us, INT64_MAX), request.cost, model->rule.rate.count);
}

static struct model_verdict sliding_log(struct model *model, struct request request, G_GNUC_UNUSED bool commit)
{
	int64_t begin_us = request.time_us - model->rule.rate.period_us + 1;
	return verdict_of_count(charged_between(model, begin_us, INT64_MAX), request.cost, model->rule.rate.count);
}

static struct model_verdict sliding_counter(struct model *model, struct request request, G_GNUC_UNUSED bool commit)
{
	int64_t length_us = model->rule.rate.period_us;
	int64_t begin_us = rf_floor_div(request.time_us, length_us) * length_us;
	int64_t estimate =
		charged_between(model, begin_us - length_us, begin_us) * (begin_us + length_us - request.time_us) +
		charged_between(model, begin_us, INT64_MAX) * length_us;
	return verdict_of_count(estimate, request.cost * length_us, model->rule.rate.count * length_us);
}

static struct model_verdict concurrency(struct model *model, struct request request, G_GNUC_UNUSED bool commit)
{
	int64_t in_flight = 0;
	for (int i = 0; i < model->count; i++)
		in_flight += model->seen[i].end_us > request.time_us ? model->seen[i].charged : 0;
	return verdict_of_count(in_flight, request.cost, model->rule.max);
}

static struct model_verdict nginx(struct model *model, struct request request, bool commit)
{
	const struct rf_rule *rule = &model->rule;
	int64_t rate = rule->rate.count * 1000 / (rule->rate.period_us / RF_SECOND_US);
	int64_t now_ms = rf_floor_div(request.time_us, 1000);
	int64_t excess = model->known ? MAX(model->current - rate * (now_ms - model->last) / 1000 + 1000, 0) : 0;
	if (commit && request.charged) {
		model->current = excess;
		model->last = now_ms;
		model->known = true;
	}
	bool held = rule->delay != RF_NODELAY && excess > rule->delay * 1000;
	return (struct model_verdict){ excess <= rule->burst * 1000,
				       held ? (excess - rule->delay * 1000) * 1000 / rate * 1000 : 0, excess,
				       (rf_int128)(rule->burst + 1) * 1000 };
}

static struct model_verdict haproxy(struct model *model, struct request request, bool commit)
{
	int64_t period = model->rule.rate.period_us / 1000, now = rf_floor_div(request.time_us, 1000);
	int64_t start = model->known ? model->start : now, current = model->current, previous = model->previous;
	if (model->rule.expire_us && now - model->last >= model->rule.expire_us / 1000) {
		start = now;
		current = previous = 0;
	}
	if (now - start >= period) {
		previous = current;
		current = 0;
		start += period;
		if (now - start >= period) {
			previous = 0;
			start = now;
		}
	}
	if (commit && request.charged) {
		model->known = true;
		model->start = start;
		model->last = now;
		model->current = current + request.charged;
		model->previous = previous;
	}
	return verdict_of_count((previous * (start + period - now) + current * period) / period, request.cost,
				model->rule.rate.count);
}

static struct model_verdict traefik(struct model *model, struct request request, bool commit)
{
	struct rf_rate rate = model->rule.rate;
	int64_t per_second = rate.count * RF_SECOND_US / rate.period_us,
		second = rf_floor_div(request.time_us, RF_SECOND_US);
	int64_t most_wait_ns = per_second < 1 ? 500000000 : 1000000000 / (2 * per_second);
	rf_int128 token = rate.period_us, full = model->rule.burst * token;
	rf_int128 tokens = second >= model->start ? full : tokens_at(model, request.time_us);
	rf_int128 lacking = MAX(token - tokens, 0);
	if (commit) {
		model->known = true;
		model->level = tokens - request.charged * token;
		model->last = request.time_us;
		model->start = second + (per_second >= 1 ? 2 : 1 + rate.period_us / (rate.count * RF_SECOND_US));
	}
	return (struct model_verdict){ lacking * 1000 / rate.count <= most_wait_ns,
				       (int64_t)ceil_div(lacking, rate.count), full - tokens, full };
}

static struct model_verdict envoy_timer(struct model *model, struct request request, bool commit)
{
	int64_t tick = rf_floor_div(request.time_us, model->rule.rate.period_us), burst = model->rule.burst;
	int64_t tokens = model->known ? model->current : burst;
	for (int64_t fired = model->last; tokens < burst && fired < tick; fired++)
		tokens = MIN(burst, tokens + model->rule.rate.count);
	if (commit) {
		model->known = true;
		model->current = tokens - request.charged;
		model->last = tick;
	}
	return verdict_of_count(burst - tokens, request.cost, burst);
}

static const struct tested_algorithm {
	const struct rf_algorithm *algorithm;
	naive_model *model;
	bool unit_costs, unit_periods, announces_wait;
} tested_algorithms[] = {
	{ &rf_token_bucket, token_bucket },
	{ &rf_fixed_window, fixed_window },
	{ &rf_sliding_log, sliding_log },
	{ &rf_sliding_counter, sliding_counter },
	{ &rf_leaky_bucket, leaky_bucket },
	{ &rf_concurrency, concurrency, .announces_wait = true },
	{ &rf_gcra, gcra },
	{ &rf_nginx, nginx, .unit_costs = true, .unit_periods = true },
	{ &rf_nginx_conn, concurrency, .announces_wait = true },
	{ &rf_haproxy, haproxy },
	{ &rf_traefik, traefik, .unit_costs = true, .announces_wait = true },
	{ &rf_envoy_local, token_bucket },
	{ &rf_envoy_timer, envoy_timer },
	{ &rf_envoy_service, fixed_window, .unit_periods = true },
	{ &rf_kong, fixed_window, .unit_periods = true },
	{ &rf_kong_sliding, sliding_counter },
};

static int64_t draw(uint64_t *seed, int64_t bound)
{
	*seed = rf_mix(*seed, 0);
	return rf_below(*seed, bound);
}

static struct rf_rule draw_rule(const struct tested_algorithm *tested, uint64_t *seed)
{
	static const int64_t periods_ms[] = { 1000, 60000, 250, 3000, 7001 };
	unsigned takes = tested->algorithm->takes;
	struct rf_rule rule = rf_rule_of(tested->algorithm);
	rule.rate =
		(struct rf_rate){ 1 + draw(seed, 14), periods_ms[draw(seed, tested->unit_periods ? 2 : 5)] * RF_MS_US };
	rule.burst = rule.max = 1 - tested->algorithm->burst_offset + draw(seed, 9);
	if (takes & RF_TAKES_DELAY)
		rule.delay = draw(seed, 3) ? draw(seed, 4) : RF_NODELAY;
	if (takes & RF_TAKES_EXPIRE)
		rule.expire_us = draw(seed, 4) * rule.rate.period_us / 2 / RF_MS_US * RF_MS_US;
	if (takes & RF_TAKES_ALIGN)
		rule.align = draw(seed, 2) ? RF_ALIGN_EPOCH : RF_ALIGN_FIRST_USE;
	if (takes & RF_TAKES_COUNT_REFUSED)
		rule.count_refused = draw(seed, 2);
	/* Decimals change how a limiter counts, but no verdict. Only GCRA stops rounding its interval. */
	if (!tested->algorithm->counts_whole && tested->model != gcra && draw(seed, 3) == 0)
		rule.decimals = 2;
	return rule;
}

/* Mixes simultaneous requests, gaps of exactly one refill, arbitrary short gaps and long pauses. */
static int64_t draw_gap_us(struct rf_rate rate, uint64_t *seed)
{
	int64_t choice = draw(seed, 20);
	if (choice < 7)
		return 0;
	if (choice < 11)
		return rate.period_us / rate.count;
	if (choice < 18)
		return draw(seed, rate.period_us / rate.count);
	return choice == 18 ? rate.period_us : draw(seed, 3 * rate.period_us);
}

static void check_retry_after(const struct tested_algorithm *tested, struct model *model, struct request request,
			      int64_t wait_us)
{
	request.time_us += wait_us == RF_NEVER ? RF_DAY_US : wait_us;
	g_assert_cmpint(tested->model(model, request, false).passes, ==, wait_us != RF_NEVER);
	request.time_us--;
	if (wait_us > 0)
		g_assert_false(tested->model(model, request, false).passes);
}

static void check_allowance(const struct rf_limiter *limiter, const struct model *model)
{
	for (int first = 0; limiter->rule.algorithm->takes & RF_TAKES_RATE && first < model->count; first++) {
		int64_t admitted = 0;
		for (int last = first; last < MIN(model->count, first + 40); last++) {
			admitted += model->seen[last].admitted ? model->seen[last].cost : 0;
			int64_t span_us = model->seen[last].time_us - model->seen[first].time_us + 1;
			g_assert_cmpint(admitted, <=, rf_limiter_allowance(limiter, span_us));
		}
	}
}

static void finish_between(const struct rf_limiter *limiter, void *state, const struct model *model, int64_t now_us)
{
	for (int i = 0; limiter->needs_finish && i < model->count; i++) {
		struct request request = model->seen[i];
		if (request.admitted && request.end_us > model->seen[model->count - 1].time_us &&
		    request.end_us <= now_us)
			rf_limiter_finish(limiter, state, request.end_us, request.cost);
	}
}

/*
 * Compares the limiter with the model on one request, and returns whether the limiter refused it. Without
 * `others_admit`, some other limit refuses the request.
 */
static bool check_request(const struct tested_algorithm *tested, const struct rf_limiter *limiter, void *state,
			  struct model *model, struct request request, bool others_admit)
{
	finish_between(limiter, state, model, request.time_us);
	struct model_verdict expected = tested->model(model, request, false);
	struct rf_verdict verdict = rf_limiter_peek(limiter, state, request.time_us, request.cost);
	g_assert_cmpint(verdict.delay_us, ==, expected.passes ? expected.delay_us : RF_ABSENT);
	rf_int128 used = MIN(expected.used, expected.budget);
	g_assert_cmpint(rf_utilization_bp(limiter, verdict.used), ==,
			(int)ceil_div(used * RF_FULL_BP, expected.budget));

	request.admitted = expected.passes && others_admit;
	request.charged = request.admitted || model->rule.count_refused ? request.cost : 0;
	tested->model(model, request, true);
	model->seen[model->count++] = request;
	enum rf_admission refusal = expected.passes ? RF_REFUSED_ELSEWHERE : RF_REFUSED_HERE;
	rf_limiter_commit(limiter, state, request.time_us, request.cost, request.admitted ? RF_ADMITTED : refusal);
	if (!request.admitted && !tested->announces_wait)
		check_retry_after(tested, model, request,
				  rf_limiter_retry_after(limiter, state, request.time_us, request.cost));
	return !expected.passes;
}

static void test_equals_model(const void *data)
{
	const struct tested_algorithm *tested = data;
	int refused = 0;
	for (uint64_t round = 0; round < ROUNDS && !g_test_failed(); round++) {
		uint64_t seed = round;
		struct model model = { .rule = draw_rule(tested, &seed) };
		struct rf_limiter limiter;
		g_assert_true(rf_limiter_init(&limiter, &model.rule, NULL, NULL));
		int64_t state[RF_STATE_WORDS] = { 0 };
		int64_t now_us = round % 4 ? 1700000000 * RF_SECOND_US : -5 * RF_SECOND_US;
		while (model.count < REQUESTS) {
			now_us += draw_gap_us(model.rule.rate, &seed);
			int64_t cost = tested->unit_costs || round % 3 ? 1 : 1 + draw(&seed, 5);
			struct request request = { now_us, cost,
						   .end_us = now_us + 1 + draw(&seed, model.rule.rate.period_us) };
			refused += check_request(tested, &limiter, state, &model, request, draw(&seed, 10) != 0);
		}
		check_allowance(&limiter, &model);
		rf_limiter_reset(&limiter, state);
	}
	g_assert_cmpint(refused, >, ROUNDS * REQUESTS / 10);
	g_assert_cmpint(refused, <, ROUNDS * REQUESTS * 9 / 10);
}

static void test_every_algorithm_has_a_model(void)
{
	size_t count = 0;
	while (rf_algorithms[count])
		count++;
	g_assert_cmpuint(count, ==, G_N_ELEMENTS(tested_algorithms));
}

static void check_extremes(const struct rf_limiter *limiter)
{
	static const int64_t costs[] = { INT64_MAX, 0, 1, RF_MOST_COUNT, INT64_MAX, 1 };
	static const int64_t times_s[] = { -86400, 0, 0, 1700000000, 1700000000, 1, 253402300799 };
	int64_t state[RF_STATE_WORDS] = { 0 };
	for (size_t i = 0; i < G_N_ELEMENTS(times_s) * G_N_ELEMENTS(costs); i++) {
		int64_t now_us = times_s[i / G_N_ELEMENTS(costs)] * RF_SECOND_US, cost = costs[i % G_N_ELEMENTS(costs)];
		struct rf_verdict verdict = rf_limiter_peek(limiter, state, now_us, cost);
		g_assert_true(verdict.used >= 0 && verdict.used <= limiter->capacity);
		g_assert_false(cost == INT64_MAX && !limiter->rule.on_completion && rf_admits(verdict));
		rf_limiter_commit(limiter, state, now_us, cost, rf_admits(verdict) ? RF_ADMITTED : RF_REFUSED_HERE);
		if (rf_admits(verdict))
			rf_limiter_finish(limiter, state, now_us, cost);
		else
			g_assert_cmpint(rf_limiter_retry_after(limiter, state, now_us, cost), >, 0);
		g_assert_cmpint(rf_limiter_remaining(limiter, state, now_us), >=, 0);
	}
	g_assert_cmpint(rf_limiter_allowance(limiter, 36500 * RF_DAY_US), !=, 0);
	rf_limiter_reset(limiter, state);
}

/* Extreme numbers must either be refused by rf_limiter_init() or work. UBSan catches any overflow. */
static void test_extremes(void)
{
	static const int64_t counts[] = { 1, 999999937, RF_MOST_COUNT };
	static const int64_t periods_us[] = { 1, RF_SECOND_US, RF_DAY_US, RF_MOST_PERIOD_US };
	for (const struct rf_algorithm *const *algorithm = rf_algorithms; *algorithm; algorithm++) {
		int loaded = 0;
		for (int i = 0; i < 3 * 3 * 4 * 2 * 2; i++) {
			struct rf_rule rule = rf_rule_of(*algorithm);
			rule.rate = (struct rf_rate){ counts[i % 3], periods_us[i / 9 % 4] };
			rule.burst = rule.max = counts[i / 3 % 3];
			rule.on_completion = i / 36 % 2 && ((*algorithm)->takes & RF_TAKES_COMPLETION);
			rf_rule_refine(&rule, i < 72 ? 0 : 12);
			struct rf_limiter limiter;
			if (rf_limiter_init(&limiter, &rule, NULL, NULL)) {
				check_extremes(&limiter);
				loaded++;
			}
		}
		g_assert_cmpint(loaded, >, 0);
	}
}

static int64_t minute_allowance(const struct rf_algorithm *algorithm, int64_t count, int64_t period_s, int64_t burst)
{
	struct rf_rule rule = rf_rule_of(algorithm);
	rule.rate = (struct rf_rate){ count, period_s * RF_SECOND_US };
	rule.burst = rule.max = burst;
	struct rf_limiter limiter;
	g_assert_true(rf_limiter_init(&limiter, &rule, NULL, NULL));
	return rf_limiter_allowance(&limiter, RF_MINUTE_US);
}

static void test_allowance(void)
{
	g_assert_cmpint(minute_allowance(&rf_token_bucket, 60, 60, 20), ==, 80);
	g_assert_cmpint(minute_allowance(&rf_fixed_window, 100, 60, 0), ==, 200);
	g_assert_cmpint(minute_allowance(&rf_fixed_window, 100, 10, 0), ==, 700);
	/* A counter that expires just before the month ends, one that lasts until then, and the next month's. */
	struct rf_rule kong_month = rf_rule_of(&rf_kong);
	kong_month.rate = (struct rf_rate){ 100, 30 * RF_DAY_US };
	kong_month.months = 1;
	g_assert_cmpint(rf_rule_allowance(&kong_month, RF_MINUTE_US), ==, 300);
	g_assert_cmpint(minute_allowance(&rf_sliding_log, 100, 60, 0), ==, 100);
	g_assert_cmpint(minute_allowance(&rf_sliding_counter, 100, 60, 0), ==, 200);
	g_assert_cmpint(minute_allowance(&rf_nginx, 10, 60, 2), ==, 12); /* 3 + 9.96 */
	g_assert_cmpint(minute_allowance(&rf_traefik, 1, 1, 10), ==, 355); /* 10.5 + 60, and 30 pauses that gain 9.5 */
	g_assert_cmpint(minute_allowance(&rf_concurrency, 1, 1, 5), ==, RF_ABSENT);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	for (size_t i = 0; i < G_N_ELEMENTS(tested_algorithms); i++) {
		g_autofree char *path =
			g_strconcat("/limiter/equals-model/", tested_algorithms[i].algorithm->name, NULL);
		g_test_add_data_func(path, &tested_algorithms[i], test_equals_model);
	}
	g_test_add_func("/limiter/every-algorithm-has-a-model", test_every_algorithm_has_a_model);
	g_test_add_func("/limiter/extremes", test_extremes);
	g_test_add_func("/limiter/allowance", test_allowance);
	return g_test_run();
}
