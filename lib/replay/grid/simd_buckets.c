/* Runs many token buckets over the same requests: in plain C, or with AVX2 or AVX-512 (simd_kernel.h) where it can. */
#include "replay/grid/simd_buckets.h"

#include <stdlib.h>
#include <string.h>

#define TILE_VECTORS ((size_t)4)
#define WIDEST_TILE_LANES (8 * TILE_VECTORS)
#define GROUP_LANES ((size_t)16) /* a tile of the narrower vectors, and half of the wider */
#define LEAST_COURSE_ROWS 8 /* fewer requests are quicker to replay */
#define VECTOR_BYTES ((size_t)64)
#define MILLISECOND_US 1000
#define SECOND_US 1000000
#define GRAIN_PARTS 1000 /* a millisecond refills a whole number of these parts of a grain */
#define GRAIN_PARTS_INVERSE ((INT64_C(1) << 32) / GRAIN_PARTS + 1) /* divides exactly up to a million */
#define ARRAY_COUNT ((size_t)13)
/* What is in use plus the largest price, which is one token more than the capacity, must fit in an int64. */
#define MOST_UNITS (INT64_MAX / 4)

struct requests {
	const int64_t *arrival_us, *costs;
	size_t count;
};

struct lanes {
	size_t begin, end;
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
					  &buckets->over_utilization_above_units,
					  &buckets->round_up_by,
					  &buckets->round_up_per_ms };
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
		buckets->used_units[index] = buckets->round_up_by[index] = 0;
	buckets->round_up_per_ms[index] = bucket->refill_units_per_us % GRAIN_PARTS;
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

static void run_lane(struct rf_simd_buckets *buckets, size_t lane, struct requests requests)
{
	const bool rounding = buckets->rounding;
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

static void run_portable(struct rf_simd_buckets *buckets, struct lanes lanes, struct requests requests)
{
	for (size_t lane = lanes.begin; lane < lanes.end; lane++)
		run_lane(buckets, lane, requests);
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

static void replay(struct rf_simd_buckets *buckets, struct lanes lanes, struct requests requests)
{
	static void (*const runners[])(struct rf_simd_buckets *, struct lanes, struct requests) = {
		[RF_SIMD_BUCKETS_PORTABLE] = run_portable,
#ifdef __x86_64__
		[RF_SIMD_BUCKETS_AVX2] = run_avx2,
		[RF_SIMD_BUCKETS_AVX512] = run_avx512,
#endif
	};
	if (lanes.begin < lanes.end)
		runners[buckets->kind](buckets, lanes, requests);
}

/*
 * The course of what is in use at one rate, if it had no bounds: each request adds a token, and time takes the refill
 * off. It starts at 0, and is the same for every burst.
 */
struct course {
	int64_t token_units, refill_units_per_us;
	int64_t lowest, highest, last; /* before a request, after one, and after the last */
	int64_t largest_rise, largest_fall;
};

static struct course find_course(const struct rf_simd_buckets *buckets, size_t lane, struct requests requests)
{
	struct course course = { buckets->token_units[lane], buckets->refill_units_per_us[lane] };
	int64_t last_us = buckets->last_us;
	for (size_t row = 0; row < requests.count; row++) {
		course.last -= (requests.arrival_us[row] - last_us) * course.refill_units_per_us;
		last_us = requests.arrival_us[row];
		course.lowest = least(course.lowest, course.last);
		course.largest_fall = most(course.largest_fall, course.highest - course.last);
		course.last += course.token_units;
		course.highest = most(course.highest, course.last);
		course.largest_rise = most(course.largest_rise, course.last - course.lowest);
	}
	return course;
}

/*
 * A bucket leaves the course at its two bounds: it loses refill when it is full, and refuses when it is empty. If it
 * meets only one of them, the course tells what it does. Returns its refusals, or -1 if it may meet both.
 */
static int64_t refusals_on_course(const struct rf_simd_buckets *buckets, size_t lane, const struct course *course)
{
	int64_t used = buckets->used_units[lane], capacity = buckets->capacity_units[lane];
	int64_t excess = used + course->highest - capacity;
	if (excess <= 0 && course->largest_rise <= capacity)
		return 0;
	/* After a refusal less than a token is left, so only a fall of nearly the capacity fills the bucket again. */
	bool may_fill = used + course->lowest < 0 || course->largest_fall > capacity - course->token_units;
	return may_fill ? -1 : (excess - 1) / course->token_units + 1;
}

/* Brings a group of lanes of the course's rate up to date without a replay, or returns false and changes none. */
static bool follow_course(struct rf_simd_buckets *buckets, size_t first, const struct course *course)
{
	int64_t refusals[GROUP_LANES];
	for (size_t index = 0; index < GROUP_LANES; index++)
		if ((refusals[index] = refusals_on_course(buckets, first + index, course)) < 0)
			return false;
	for (size_t index = 0; index < GROUP_LANES; index++) {
		int64_t *used = &buckets->used_units[first + index];
		*used = most(*used, -course->lowest) + course->last - refusals[index] * course->token_units;
		buckets->refused[first + index] += refusals[index];
	}
	return true;
}

static bool has_one_rate(const struct rf_simd_buckets *buckets, size_t first)
{
	int64_t differences = 0;
	for (size_t lane = first; lane < first + GROUP_LANES; lane++)
		differences |= (buckets->token_units[lane] ^ buckets->token_units[first]) |
			       (buckets->refill_units_per_us[lane] ^ buckets->refill_units_per_us[first]);
	return !differences;
}

/* Makes `course` that of a group of lanes. Returns false if their rates differ, or if it could overflow. */
static bool set_course(const struct rf_simd_buckets *buckets, size_t first, struct requests requests,
		       struct course *course)
{
	int64_t token_units = buckets->token_units[first], refill_units_per_us = buckets->refill_units_per_us[first];
	if (!has_one_rate(buckets, first))
		return false;
	if (token_units == course->token_units && refill_units_per_us == course->refill_units_per_us)
		return true;
	if (requests.arrival_us[requests.count - 1] - buckets->last_us > MOST_UNITS / refill_units_per_us ||
	    (int64_t)requests.count > MOST_UNITS / token_units)
		return false;
	*course = find_course(buckets, first, requests);
	return true;
}

/* Replays the lanes, except for the groups that can follow their rate's course. */
static void run_lanes(struct rf_simd_buckets *buckets, struct requests requests)
{
	bool tries_courses = buckets->figures == RF_SIMD_BUCKETS_REFUSED && !buckets->rounding && !requests.costs &&
			     requests.count >= LEAST_COURSE_ROWS;
	struct course course = { -1, -1 }; /* of no rate */
	size_t done = 0;
	for (size_t first = 0; tries_courses && first + GROUP_LANES <= buckets->count; first += GROUP_LANES) {
		if (set_course(buckets, first, requests, &course) && follow_course(buckets, first, &course)) {
			replay(buckets, (struct lanes){ done, first }, requests);
			done = first + GROUP_LANES;
		}
	}
	replay(buckets, (struct lanes){ done, buckets->count }, requests);
}

void rf_simd_buckets_run(struct rf_simd_buckets *buckets, const int64_t *arrival_us, const int64_t *costs, size_t count)
{
	if (count == 0)
		return;
	if (!buckets->running)
		buckets->last_us = arrival_us[0];
	buckets->running = true;
	/* For as long as stamps are whole seconds, there is nothing to round. */
	for (size_t row = 0; buckets->as_nginx && row < count; row++)
		buckets->rounding |= arrival_us[row] % SECOND_US != 0;
	run_lanes(buckets, (struct requests){ arrival_us, costs, count });
	buckets->last_us = arrival_us[count - 1];
}
