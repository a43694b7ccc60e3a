/* Runs many token buckets over the same requests: in plain C, or with AVX2 or AVX-512 (simd_kernel.h) where it can. */
#include "replay/grid/simd_buckets.h"

#include <stdlib.h>
#include <string.h>

#define TILE_VECTORS ((size_t)4)
#define WIDEST_TILE_LANES (8 * TILE_VECTORS)
#define VECTOR_BYTES ((size_t)64)
#define MILLISECOND_US 1000
#define SECOND_US 1000000
#define ARRAY_COUNT ((size_t)11)
/* What is in use plus the largest price, which is one token more than the capacity, must fit in an int64. */
#define MOST_UNITS (INT64_MAX / 4)

struct requests {
	const int64_t *arrival_us, *costs;
	size_t count;
};

static int64_t least(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static int64_t most(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

bool rf_simd_bucket_init(struct rf_simd_bucket *bucket, int64_t refill_units_per_us, int64_t token_units, int64_t burst)
{
	if (burst > MOST_UNITS / token_units || refill_units_per_us > MOST_UNITS)
		return false;
	int64_t capacity_units = burst * token_units;
	*bucket = (struct rf_simd_bucket){ .burst = burst,
					   .token_units = token_units,
					   .refill_units_per_us = refill_units_per_us,
					   .capacity_units = capacity_units,
					   .fill_us = capacity_units / refill_units_per_us + 1,
					   .over_utilization_above_units = capacity_units };
	return true;
}

struct rf_simd_buckets *rf_simd_buckets_new(size_t capacity, enum rf_simd_buckets_kind kind)
{
	/* A vector's worth of padding keeps the arrays from all falling into the same sets of the cache. */
	size_t stride = (capacity / WIDEST_TILE_LANES + 1) * WIDEST_TILE_LANES + VECTOR_BYTES / sizeof(int64_t);
	size_t head_bytes = (sizeof(struct rf_simd_buckets) / VECTOR_BYTES + 1) * VECTOR_BYTES;
	size_t size_bytes = head_bytes + ARRAY_COUNT * stride * sizeof(int64_t);
	struct rf_simd_buckets *buckets = aligned_alloc(VECTOR_BYTES, size_bytes);
	if (!buckets)
		return NULL;
	memset(buckets, 0, size_bytes);
	int64_t **arrays[ARRAY_COUNT] = { &buckets->tag,
					  &buckets->refused,
					  &buckets->over_utilization,
					  &buckets->peak_units,
					  &buckets->used_units,
					  &buckets->burst,
					  &buckets->token_units,
					  &buckets->refill_units_per_us,
					  &buckets->capacity_units,
					  &buckets->fill_us,
					  &buckets->over_utilization_above_units };
	for (size_t array = 0; array < ARRAY_COUNT; array++)
		*arrays[array] = (int64_t *)buckets + head_bytes / sizeof(int64_t) + array * stride;
	buckets->stride = stride;
	buckets->kind = kind;
	return buckets;
}

void rf_simd_buckets_start(struct rf_simd_buckets *buckets, enum rf_simd_buckets_figures figures)
{
	buckets->count = 0;
	buckets->figures = figures;
	buckets->running = buckets->rounding = false;
}

void rf_simd_buckets_add(struct rf_simd_buckets *buckets, const struct rf_simd_bucket *bucket, int64_t tag)
{
	size_t index = buckets->count++;
	buckets->tag[index] = tag;
	buckets->refused[index] = buckets->over_utilization[index] = buckets->peak_units[index] =
		buckets->used_units[index] = 0;
	buckets->burst[index] = bucket->burst;
	buckets->token_units[index] = bucket->token_units;
	buckets->refill_units_per_us[index] = bucket->refill_units_per_us;
	buckets->capacity_units[index] = bucket->capacity_units;
	buckets->fill_us[index] = bucket->fill_us;
	buckets->over_utilization_above_units[index] = bucket->over_utilization_above_units;
	/*
	 * This is never lowered, because removed lanes still run in the rest of the last tile, though nothing reads
	 * them.
	 */
	buckets->fastest_refill = most(buckets->fastest_refill, bucket->refill_units_per_us);
}

void rf_simd_buckets_remove(struct rf_simd_buckets *buckets, size_t index)
{
	size_t last = --buckets->count;
	for (size_t array = 0; array < ARRAY_COUNT; array++)
		buckets->tag[array * buckets->stride + index] = buckets->tag[array * buckets->stride + last];
}

static int64_t in_whole_ms(int64_t time_us)
{
	return time_us - (time_us % MILLISECOND_US + MILLISECOND_US) % MILLISECOND_US;
}

static int64_t in_whole_grains(int64_t units)
{
	return (int64_t)((uint64_t)(units + RF_SIMD_BUCKETS_GRAIN_UNITS - 1) / RF_SIMD_BUCKETS_GRAIN_UNITS) *
	       RF_SIMD_BUCKETS_GRAIN_UNITS;
}

static inline __attribute__((always_inline)) void run_lane(struct rf_simd_buckets *buckets, size_t lane,
							   struct requests requests, bool rounding)
{
	int64_t used = buckets->used_units[lane], last_us = rounding ? in_whole_ms(buckets->last_us) : buckets->last_us;
	int64_t refused = 0, over_utilization = 0, peak = buckets->peak_units[lane];
	for (size_t row = 0; row < requests.count; row++) {
		int64_t now_us = rounding ? in_whole_ms(requests.arrival_us[row]) : requests.arrival_us[row];
		int64_t gap_us = least(now_us - last_us, buckets->fill_us[lane]);
		last_us = now_us;
		int64_t cost = requests.costs ? least(requests.costs[row], buckets->burst[lane] + 1) : 1;
		int64_t found = most(used - gap_us * buckets->refill_units_per_us[lane], 0);
		int64_t wanted = found + cost * buckets->token_units[lane];
		bool fits = wanted <= buckets->capacity_units[lane];
		peak = most(peak, wanted);
		over_utilization += found > buckets->over_utilization_above_units[lane];
		refused += !fits;
		used = !fits ? found : rounding && cost ? in_whole_grains(wanted) : wanted;
	}
	buckets->used_units[lane] = used;
	buckets->refused[lane] += refused;
	buckets->over_utilization[lane] += over_utilization;
	buckets->peak_units[lane] = peak;
}

static void run_portable(struct rf_simd_buckets *buckets, struct requests requests)
{
	for (size_t lane = 0; lane < buckets->count; lane++)
		run_lane(buckets, lane, requests, false);
}

static void run_rounding(struct rf_simd_buckets *buckets, struct requests requests)
{
	for (size_t lane = 0; lane < buckets->count; lane++)
		run_lane(buckets, lane, requests, true);
}

#ifdef __x86_64__
#include <immintrin.h>

#define NAME(x) x##_avx2
#define TARGET __attribute__((target("avx2")))
#define VECTOR __m256i
#define WIDTH 4
#define MULTIPLY_32(a, b) _mm256_mul_epu32(a, b)
#define LEAST(a, b) _mm256_blendv_epi8(a, b, _mm256_cmpgt_epi64(a, b))
#define MOST(a, b) _mm256_blendv_epi8(b, a, _mm256_cmpgt_epi64(a, b))
#define ADD_IF_ABOVE(sum, amount, a, b) ((sum) - (-(amount)&_mm256_cmpgt_epi64(a, b)))
#include "replay/grid/simd_kernel.h"

#define NAME(x) x##_avx512
#define TARGET __attribute__((target("avx512f,avx512dq")))
#define VECTOR __m512i
#define WIDTH 8
#define MULTIPLY_32(a, b) _mm512_mul_epu32(a, b)
#define LEAST(a, b) _mm512_min_epi64(a, b)
#define MOST(a, b) _mm512_max_epi64(a, b)
#define ADD_IF_ABOVE(sum, amount, a, b) _mm512_mask_add_epi64(sum, _mm512_cmpgt_epi64_mask(a, b), sum, amount)
#include "replay/grid/simd_kernel.h"
#endif

enum rf_simd_buckets_kind rf_simd_buckets_best(void)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
		return RF_SIMD_BUCKETS_AVX512;
	if (__builtin_cpu_supports("avx2"))
		return RF_SIMD_BUCKETS_AVX2;
#endif
	return RF_SIMD_BUCKETS_PORTABLE;
}

void rf_simd_buckets_run(struct rf_simd_buckets *buckets, const int64_t *arrival_us, const int64_t *costs, size_t count)
{
	static void (*const runners[])(struct rf_simd_buckets *, struct requests) = {
		[RF_SIMD_BUCKETS_PORTABLE] = run_portable,
#ifdef __x86_64__
		[RF_SIMD_BUCKETS_AVX2] = run_avx2,
		[RF_SIMD_BUCKETS_AVX512] = run_avx512,
#endif
	};
	if (count == 0)
		return;
	if (!buckets->running)
		buckets->last_us = arrival_us[0];
	buckets->running = true;
	/* For as long as stamps are whole seconds, there is nothing to round. */
	for (size_t row = 0; buckets->as_nginx && row < count; row++)
		buckets->rounding |= arrival_us[row] % SECOND_US != 0;
	(buckets->rounding ? run_rounding : runners[buckets->kind])(buckets,
								    (struct requests){ arrival_us, costs, count });
	buckets->last_us = arrival_us[count - 1];
}
