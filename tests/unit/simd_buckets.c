/* Checks each kind of SIMD buckets against a naive bucket. It prints TAP itself, so it needs nothing but libc. */
#include "replay/grid/simd_buckets.h"
#include "base/random.h"

#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 400
#define LANES 70
#define ROWS 200

__extension__ typedef __int128 wide;

struct bucket {
	int64_t count, period_us, burst;
};

struct scenario {
	struct bucket buckets[LANES];
	int64_t arrival_us[ROWS], costs[ROWS];
	bool weighted, as_nginx;
};

struct figures {
	int64_t refused, over_utilization;
};

/* As nginx counts: thousandths of a token, drained by the millisecond since the last admission, and rounded down. */
static struct figures naive_nginx(const struct scenario *scenario, struct bucket bucket)
{
	struct figures figures = { 0 };
	wide stored = 0, stored_ms = 0, full = (wide)bucket.burst * 1000;
	for (size_t row = 0; row < ROWS; row++) {
		wide now_ms = scenario->arrival_us[row] / 1000,
		     used = stored - (now_ms - stored_ms) * bucket.count / 1000;
		wide price = (wide)(scenario->weighted ? scenario->costs[row] : 1) * 1000;
		used = used > 0 ? used : 0;
		figures.over_utilization += used * 10 > full * 9;
		figures.refused += used + price > full;
		if (price && used + price <= full) {
			stored = used + price;
			stored_ms = now_ms;
		}
	}
	return figures;
}

/* Tokens are kept multiplied by the period. A request is over utilization if it finds under a tenth of them left. */
static struct figures naive(const struct scenario *scenario, struct bucket bucket)
{
	if (scenario->as_nginx)
		return naive_nginx(scenario, bucket);
	struct figures figures = { 0 };
	wide full = (wide)bucket.burst * bucket.period_us, tokens = full;
	for (size_t row = 0; row < ROWS; row++) {
		tokens += row ? (wide)(scenario->arrival_us[row] - scenario->arrival_us[row - 1]) * bucket.count : 0;
		if (tokens > full)
			tokens = full;
		figures.over_utilization += tokens * 10 < full;
		wide price = (wide)(scenario->weighted ? scenario->costs[row] : 1) * bucket.period_us;
		if (tokens >= price)
			tokens -= price;
		else
			figures.refused++;
	}
	return figures;
}

static int64_t draw(uint64_t *seed, int64_t bound)
{
	*seed = rf_mix(*seed, 0);
	return rf_below(*seed, bound);
}

/* One round in four has gaps of months, huge costs and rates past 32 bits. */
static void invent(struct scenario *scenario, uint64_t seed)
{
	static const int64_t periods_us[] = { 1000000, 3000000, 60000000, 86400000000 };
	bool extreme = draw(&seed, 4) == 0;
	scenario->weighted = draw(&seed, 2);
	scenario->as_nginx = false;
	for (size_t lane = 0; lane < LANES; lane++)
		scenario->buckets[lane] =
			(struct bucket){ 1 + draw(&seed, extreme && lane % 9 == 0 ? INT64_C(1) << 40 : 90),
					 periods_us[draw(&seed, 4)], 1 + draw(&seed, 40) };
	int64_t now_us = draw(&seed, INT64_C(1) << 51), step_us = draw(&seed, 2) ? 1000000 : 1;
	for (size_t row = 0; row < ROWS; row++) {
		if (draw(&seed, 3) == 0)
			now_us += draw(&seed, 3000000 / step_us) * step_us;
		if (draw(&seed, 40) == 0)
			now_us += draw(&seed, INT64_C(1) << (extreme ? 44 : 33));
		scenario->arrival_us[row] = now_us;
		scenario->costs[row] = extreme && draw(&seed, 20) == 0 ? INT64_MAX : draw(&seed, 6);
	}
}

/* As in a sweep: many bursts at each of two rates. The rates are near the traffic's, so buckets fill and empty. */
static void share_rates(struct scenario *scenario, uint64_t seed)
{
	size_t second_rate_lane = (size_t)draw(&seed, LANES);
	struct bucket bucket = { 0 };
	for (size_t lane = 0; lane < LANES; lane++) {
		if (lane == 0 || lane == second_rate_lane)
			bucket = (struct bucket){ 1 + draw(&seed, 12), 3000000, draw(&seed, 20) };
		bucket.burst++;
		scenario->buckets[lane] = bucket;
	}
	scenario->weighted = false;
}

/* A count is in thousandths a second. Stamps begin as whole seconds, and then come so close that rounding decides. */
static void make_nginx(struct scenario *scenario, uint64_t seed)
{
	scenario->as_nginx = true;
	for (size_t lane = 0; lane < LANES; lane++)
		scenario->buckets[lane] = (struct bucket){ 1 + draw(&seed, 90000), 1000 * RF_SIMD_BUCKETS_GRAIN_UNITS,
							   1 + draw(&seed, 12) };
	int64_t now_us = 0;
	for (size_t row = 0; row < ROWS; row++) {
		now_us += row < 10 ? draw(&seed, 2) * 1000000 : draw(&seed, draw(&seed, 30) ? 20000 : 3000000);
		scenario->arrival_us[row] = now_us;
	}
}

/* In several runs, with a lane removed after the first. */
static void run(struct rf_simd_buckets *buckets, const struct scenario *scenario, enum rf_simd_buckets_figures figures,
		size_t cut)
{
	buckets->as_nginx = scenario->as_nginx;
	rf_simd_buckets_start(buckets, figures);
	for (size_t index = 0; index < LANES; index++) {
		struct bucket bucket = scenario->buckets[index];
		struct rf_simd_bucket lane;
		if (!rf_simd_bucket_init(&lane, bucket.count, bucket.period_us, bucket.burst))
			abort();
		lane.over_utilization_above_units = lane.capacity_units * 9 / 10;
		rf_simd_buckets_add(buckets, &lane, (int64_t)index);
	}
	rf_simd_buckets_run(buckets, scenario->arrival_us, scenario->weighted ? scenario->costs : NULL, cut);
	rf_simd_buckets_remove(buckets, cut % LANES);
	for (size_t row = cut, count; row < ROWS; row += count) {
		count = ROWS - row < 1 + cut ? ROWS - row : 1 + cut;
		rf_simd_buckets_run(buckets, scenario->arrival_us + row,
				    scenario->weighted ? scenario->costs + row : NULL, count);
	}
}

/* A peak that fits is the least capacity that refuses nothing; one that does not means a refusal. */
static bool peak_is_right(const struct rf_simd_buckets *buckets, size_t index, const struct scenario *scenario)
{
	struct bucket bucket = scenario->buckets[buckets->tag[index]];
	int64_t tokens = (buckets->peak_units[index] - 1) / buckets->token_units[index] + 1;
	if (tokens > bucket.burst)
		return naive(scenario, bucket).refused > 0;
	return naive(scenario, (struct bucket){ bucket.count, bucket.period_us, tokens }).refused == 0 &&
	       naive(scenario, (struct bucket){ bucket.count, bucket.period_us, tokens - 1 }).refused > 0;
}

static bool lane_is_right(const struct rf_simd_buckets *buckets, size_t index, const struct scenario *scenario)
{
	if (buckets->figures == RF_SIMD_BUCKETS_PEAK)
		return peak_is_right(buckets, index, scenario);
	struct figures expected = naive(scenario, scenario->buckets[buckets->tag[index]]);
	return buckets->refused[index] == expected.refused &&
	       (buckets->figures == RF_SIMD_BUCKETS_REFUSED ||
		buckets->over_utilization[index] == expected.over_utilization);
}

static bool kind_is_right(enum rf_simd_buckets_kind kind)
{
	bool right = true;
	for (size_t round = 0; round < ROUNDS && right; round++) {
		struct rf_simd_buckets *buckets = rf_simd_buckets_new(LANES, kind);
		struct scenario scenario;
		invent(&scenario, round);
		if (round % 2)
			share_rates(&scenario, round);
		if (round % 5 == 4)
			make_nginx(&scenario, round);
		for (enum rf_simd_buckets_figures figures = RF_SIMD_BUCKETS_REFUSED; figures <= RF_SIMD_BUCKETS_PEAK;
		     figures++) {
			run(buckets, &scenario, figures, round % (round % 2 ? 41 : ROWS));
			right &= buckets->count == LANES - 1;
			for (size_t index = 0; index < buckets->count; index++)
				right &= lane_is_right(buckets, index, &scenario);
		}
		if (!right)
			printf("# differs in round %zu\n", round);
		free(buckets);
	}
	return right;
}

int main(void)
{
	static const char *const names[] = { "portable", "AVX2", "AVX-512" };
	bool all_right = true;
	puts("1..4");
	for (enum rf_simd_buckets_kind kind = RF_SIMD_BUCKETS_PORTABLE; kind <= RF_SIMD_BUCKETS_AVX512; kind++) {
		bool runs = kind <= rf_simd_buckets_best(), right = !runs || kind_is_right(kind);
		printf("%s %d - %s lanes equal a naive bucket%s\n", right ? "ok" : "not ok", (int)kind + 1, names[kind],
		       runs ? "" : " # SKIP this processor lacks them");
		all_right &= right;
	}
	struct rf_simd_bucket lane;
	bool refused = !rf_simd_bucket_init(&lane, 7, 86400000000, INT64_C(1) << 40);
	printf("%s 4 - a bucket that could overflow is refused\n", refused ? "ok" : "not ok");
	return all_right && refused ? EXIT_SUCCESS : EXIT_FAILURE;
}
