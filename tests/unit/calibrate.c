/* Tests that calibrate's search recovers the known limit that throttled some seeded traffic. */
#include "base/random.h"
#include "containers/heap.h"
#include "tune/calibrate/sample.h"

#define KEYS 3
#define REQUESTS_EACH 400

struct known_limit {
	const char *spec;
	int64_t mean_gap_us;
};

/* The first key sends too fast all the time. The others send in bursts, with pauses between. */
static void throttle(const rf_limit *limit, int64_t mean_gap_us, size_t key, struct rf_sampled_request *requests)
{
	struct rf_limiter limiter;
	g_assert_true(rf_limiter_init(&limiter, &limit->rule, NULL, NULL));
	int64_t state[RF_STATE_WORDS] = { 0 }, now_us = 1700000000 * RF_SECOND_US;
	struct rf_heap endings = { 0 };
	for (uint64_t i = 0; i < REQUESTS_EACH; i++) {
		uint64_t seed = rf_mix(key, i);
		int64_t longest_gap_us = key == 0 ? 2 * mean_gap_us : i % 50 ? mean_gap_us / 2 : 300 * mean_gap_us;
		now_us += rf_below(seed, longest_gap_us) / RF_MS_US * RF_MS_US;
		int64_t cost = limit->cost_logged ? 1 + rf_below(rf_mix(seed, 1), 900) : 1;
		while (rf_heap_is_due(&endings, now_us))
			rf_limiter_finish(&limiter, state, rf_heap_pop(&endings).time_us, cost);
		bool admitted = rf_admits(rf_limiter_peek(&limiter, state, now_us, cost));
		rf_limiter_commit(&limiter, state, now_us, cost, admitted ? RF_ADMITTED : RF_REFUSED_HERE);
		requests[i] = (struct rf_sampled_request){
			now_us, admitted ? rf_below(rf_mix(seed, 2), RF_SECOND_US) : 0, !admitted, { 1, cost }
		};
		if (admitted)
			rf_heap_push(&endings, (struct rf_timed_event){ now_us + requests[i].duration_us, 0 });
	}
	rf_heap_clear(&endings);
	rf_limiter_reset(&limiter, state);
}

static void test_recovers(const void *data)
{
	const struct known_limit *known = data;
	g_autoptr(rf_limit) limit = rf_limit_parse(known->spec, NULL);
	struct rf_sampled_request requests[KEYS * REQUESTS_EACH];
	rf_sample sample = {
		requests, KEYS, (size_t[KEYS + 1]){ 0 }, RF_MS_US, RF_UNIT_BIT(RF_UNIT_REQUESTS), .has_durations = true
	};
	sample.units |= limit->cost_logged ? RF_UNIT_BIT(RF_UNIT_LOGGED) : 0;
	for (size_t key = 0; key < KEYS; key++) {
		throttle(limit, known->mean_gap_us, key, requests + key * REQUESTS_EACH);
		sample.key_begin[key + 1] = (key + 1) * REQUESTS_EACH;
	}
	g_autoptr(GArray) fits = rf_sample_fit(&sample, sample.units, 1);
	g_autoptr(rf_policy) policy = rf_policy_new();
	g_autoptr(GString) specs = g_string_new("\n");
	for (guint i = 0; i < fits->len; i++) {
		g_autofree char *spec = rf_limit_spec(
			rf_scored_rule_add_to(&g_array_index(fits, struct rf_scored_rule, i), NULL, policy));
		g_string_append_printf(specs, "%s\n", spec);
	}
	g_autofree char *line = g_strdup_printf("\n%s\n", known->spec);
	if (!strstr(specs->str, line))
		g_test_fail_printf("'%s' is not among%s", known->spec, g_strdelimit(specs->str, "\n", ';'));
}

int main(int argc, char **argv)
{
	static const struct known_limit known_limits[] = {
		{ "token-bucket rate=137/min burst=23", 200 * RF_MS_US },
		{ "token-bucket rate=1/7s burst=4", 2 * RF_SECOND_US },
		{ "token-bucket rate=40000/min burst=9000 cost=logged", 300 * RF_MS_US },
		{ "fixed-window rate=33/15s", 200 * RF_MS_US },
		{ "fixed-window rate=60/h align=first-use", 20 * RF_SECOND_US },
		{ "sliding-log rate=30/min count_refused", 1500 * RF_MS_US },
		{ "sliding-counter rate=20/10s", 200 * RF_MS_US },
		{ "concurrency max=4", 100 * RF_MS_US },
		{ "nginx rate=320/min burst=12 nodelay", 100 * RF_MS_US },
		{ "haproxy rate=25/5s", 150 * RF_MS_US },
		{ "traefik rate=330/min burst=20", 80 * RF_MS_US },
	};
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	for (size_t i = 0; i < G_N_ELEMENTS(known_limits); i++) {
		g_autofree char *path = g_strdup_printf("/calibrate/recovers/%zu", i);
		g_test_add_data_func(path, &known_limits[i], test_recovers);
	}
	return g_test_run();
}
