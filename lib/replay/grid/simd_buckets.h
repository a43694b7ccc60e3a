/*
 * Many token buckets fed the same requests at once, one to each lane of the processor's vectors.
 * It needs nothing but libc.
 *
 *	rf_simd_buckets_start(buckets, RF_SIMD_BUCKETS_REFUSED);
 *	rf_simd_buckets_add(buckets, &bucket, tag);
 *	rf_simd_buckets_run(buckets, arrival_us, NULL, count);
 *	printf("%" PRId64 "\n", buckets->refused[0]);
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One bucket, in units so small that a microsecond refills a whole number of them. */
struct rf_simd_bucket {
	int64_t burst, token_units, refill_units_per_us;
	int64_t capacity_units, fill_us;
	int64_t over_utilization_above_units; /* a request that finds more than this in use is over utilization */
};

/* The three numbers must be positive. Returns false if they are too large for exact arithmetic. */
bool rf_simd_bucket_init(struct rf_simd_bucket *bucket, int64_t refill_units_per_us, int64_t token_units,
			 int64_t burst);

enum rf_simd_buckets_kind { RF_SIMD_BUCKETS_PORTABLE, RF_SIMD_BUCKETS_AVX2, RF_SIMD_BUCKETS_AVX512 };

/* The widest kind that this processor runs. It runs the narrower ones too, and all give the same results. */
enum rf_simd_buckets_kind rf_simd_buckets_best(void);

/* What a run must keep up to date. The other figures mean nothing afterwards. */
enum rf_simd_buckets_figures {
	RF_SIMD_BUCKETS_REFUSED,
	RF_SIMD_BUCKETS_REFUSED_AND_OVER_UTILIZATION,
	RF_SIMD_BUCKETS_PEAK,
};

/* nginx reads its clock in milliseconds, and rounds what it stores up to a thousandth of a token: this many units. */
#define RF_SIMD_BUCKETS_GRAIN_UNITS INT64_C(1000000)

/* Each array has an entry for each lane. */
struct rf_simd_buckets {
	size_t count;
	int64_t *tag;
	int64_t *refused, *over_utilization; /* the user may reset these between runs */
	int64_t *peak_units; /* the most in use plus asked for: a bucket of this rate and capacity refuses nothing */

	bool as_nginx; /* the user sets it before a start; a lane's token must then be whole grains */

	enum rf_simd_buckets_kind kind;
	enum rf_simd_buckets_figures figures;
	bool running, rounding;
	int64_t last_us;
	int64_t *used_units, *burst, *token_units, *refill_units_per_us, *capacity_units, *fill_us,
		*over_utilization_above_units;
	/* For vectors, in thousandths of a grain: what rounding would add to `used_units`, and what a millisecond adds
	 * to that. */
	int64_t *round_up_by, *round_up_per_ms;
	int64_t fastest_refill;
	size_t stride;
};

/* Makes room for `capacity` lanes. Returns NULL if memory ran out; free it with free(). */
struct rf_simd_buckets *rf_simd_buckets_new(size_t capacity, enum rf_simd_buckets_kind kind);
/* Removes every lane, for another caller. */
void rf_simd_buckets_start(struct rf_simd_buckets *buckets, enum rf_simd_buckets_figures figures);
/* Adds a lane, whose bucket starts full. `tag` is for the user to know it by. */
void rf_simd_buckets_add(struct rf_simd_buckets *buckets, const struct rf_simd_bucket *bucket, int64_t tag);
/* Removes a lane. The last lane takes its place. */
void rf_simd_buckets_remove(struct rf_simd_buckets *buckets, size_t index);
/* Arrivals never step back, within a run or from one to the next. With NULL `costs` each request costs 1. */
void rf_simd_buckets_run(struct rf_simd_buckets *buckets, const int64_t *arrival_us, const int64_t *costs,
			 size_t count);
