/* Holds every kind of lanes equal to a naive bucket. It prints TAP itself, so that it too needs nothing but libc. */
#include "replay/grid/simd_buckets.h"
#include "base/random.h"

#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 300
#define LANES 70
#define ROWS 200

__extension__ typedef __int128 wide;

struct bucket {
	int64_t count, period_us, burst;
};

struct trial {
	struct bucket buckets[LANES];
	int64_t arrival_us[ROWS], costs[ROWS];
	bool weighted;
};

struct figures {
	int64_t refused, over_utilization;
};

/* Tokens are kept times the period. A request is crowded if it finds under a tenth of them. */
static struct figures naive(const struct trial *trial, struct bucket bucket)
{
	struct figures figures = { 0 };
	wide full = (wide)bucket.burst * bucket.period_us, tokens = full;
	for (size_t row = 0; row < ROWS; row++) {
		tokens += row ? (wide)(trial->arrival_us[row] - trial->arrival_us[row - 1]) * bucket.count : 0;
		if (tokens > full)
			tokens = full;
		figures.over_utilization += tokens * 10 < full;
		wide price = (wide)(trial->weighted ? trial->costs[row] : 1) * bucket.period_us;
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
static void invent(struct trial *trial, uint64_t seed)
{
	static const int64_t periods_us[] = { 1000000, 3000000, 60000000, 86400000000 };
	bool extreme = draw(&seed, 4) == 0;
	trial->weighted = draw(&seed, 2);
	for (size_t lane = 0; lane < LANES; lane++)
		trial->buckets[lane] =
			(struct bucket){ 1 + draw(&seed, extreme && lane % 9 == 0 ? INT64_C(1) << 40 : 90),
					 periods_us[draw(&seed, 4)], 1 + draw(&seed, 40) };
	int64_t now_us = draw(&seed, INT64_C(1) << 51), step_us = draw(&seed, 2) ? 1000000 : 1;
	for (size_t row = 0; row < ROWS; row++) {
		if (draw(&seed, 3) == 0)
			now_us += draw(&seed, 3000000 / step_us) * step_us;
		if (draw(&seed, 40) == 0)
			now_us += draw(&seed, INT64_C(1) << (extreme ? 44 : 33));
		trial->arrival_us[row] = now_us;
		trial->costs[row] = extreme && draw(&seed, 20) == 0 ? INT64_MAX : draw(&seed, 6);
	}
}

/* In two runs, with a lane removed between them. */
static void run(struct rf_simd_buckets *lanes, const struct trial *trial, enum rf_simd_buckets_figures figures,
		size_t cut)
{
	rf_simd_buckets_start(lanes, figures);
	for (size_t index = 0; index < LANES; index++) {
		struct bucket bucket = trial->buckets[index];
		struct rf_simd_bucket lane;
		if (!rf_simd_bucket_init(&lane, bucket.count, bucket.period_us, bucket.burst))
			abort();
		lane.over_utilization_above_units = lane.capacity_units * 9 / 10;
		rf_simd_buckets_add(lanes, &lane, (int64_t)index);
	}
	rf_simd_buckets_run(lanes, trial->arrival_us, trial->weighted ? trial->costs : NULL, cut);
	rf_simd_buckets_remove(lanes, cut % LANES);
	rf_simd_buckets_run(lanes, trial->arrival_us + cut, trial->weighted ? trial->costs + cut : NULL, ROWS - cut);
}

/* A peak that fits is the least capacity that refuses nothing; one that does not means a refusal. */
static bool peak_is_right(const struct rf_simd_buckets *lanes, size_t index, const struct trial *trial)
{
	struct bucket bucket = trial->buckets[lanes->tag[index]];
	int64_t tokens = (lanes->peak_units[index] - 1) / lanes->token_units[index] + 1;
	if (tokens > bucket.burst)
		return naive(trial, bucket).refused > 0;
	return naive(trial, (struct bucket){ bucket.count, bucket.period_us, tokens }).refused == 0 &&
	       naive(trial, (struct bucket){ bucket.count, bucket.period_us, tokens - 1 }).refused > 0;
}

static bool lane_is_right(const struct rf_simd_buckets *lanes, size_t index, const struct trial *trial)
{
	if (lanes->figures == RF_SIMD_BUCKETS_PEAK)
		return peak_is_right(lanes, index, trial);
	struct figures expected = naive(trial, trial->buckets[lanes->tag[index]]);
	return lanes->refused[index] == expected.refused &&
	       (lanes->figures == RF_SIMD_BUCKETS_REFUSED ||
		lanes->over_utilization[index] == expected.over_utilization);
}

static bool kind_is_right(enum rf_simd_buckets_kind kind)
{
	bool right = true;
	for (size_t round = 0; round < ROUNDS && right; round++) {
		struct rf_simd_buckets *lanes = rf_simd_buckets_new(LANES, kind);
		struct trial trial;
		invent(&trial, round);
		for (enum rf_simd_buckets_figures figures = RF_SIMD_BUCKETS_REFUSED; figures <= RF_SIMD_BUCKETS_PEAK;
		     figures++) {
			run(lanes, &trial, figures, round % ROWS);
			right &= lanes->count == LANES - 1;
			for (size_t index = 0; index < lanes->count; index++)
				right &= lane_is_right(lanes, index, &trial);
		}
		if (!right)
			printf("# differs in round %zu\n", round);
		free(lanes);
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
