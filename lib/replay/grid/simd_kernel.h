/*
 * The vector form of run_lane() in simd_buckets.c, which includes this file once for each instruction set, with these
 * defined: NAME(x), TARGET, VECTOR, WIDTH, MULTIPLY_32(a, b), LEAST(a, b), MOST(a, b) and ADD_IF_ABOVE(sum, amount, a,
 * b).
 * Several vectors, called a tile, run together, because within one vector each request has to wait for the one before.
 */

#define LOAD(array) (*(const VECTOR *)&buckets->array[first + WIDTH * v])
#define STORE(array, value) (*(VECTOR *)&buckets->array[first + WIDTH * v] = (value))
#define EACH_VECTOR _Pragma("GCC unroll 4") for (size_t v = 0; v < vectors; v++)

TARGET static inline __attribute__((always_inline)) void NAME(run_tile)(struct rf_simd_buckets *buckets, size_t first,
									size_t vectors, struct requests requests,
									enum rf_simd_buckets_figures figures)
{
	const VECTOR zero = { 0 };
	VECTOR used[TILE_VECTORS] = { 0 }, refused[TILE_VECTORS] = { 0 }, other[TILE_VECTORS] = { 0 };
	EACH_VECTOR
	{
		used[v] = LOAD(used_units);
		refused[v] = LOAD(refused);
		other[v] = figures == RF_SIMD_BUCKETS_PEAK ? LOAD(peak_units) : LOAD(over_utilization);
	}
	/* Below this gap a 32-bit multiplication is exact, and far cheaper. */
	int64_t short_gap_us = buckets->fastest_refill <= INT32_MAX ? UINT32_MAX : 0;
	int64_t last_us = buckets->last_us;
	for (size_t row = 0; row < requests.count; row++) {
		int64_t gap_us = requests.arrival_us[row] - last_us;
		last_us += gap_us;
		VECTOR gap = zero + gap_us;
		if (__builtin_expect(gap_us <= short_gap_us, 1)) {
			EACH_VECTOR used[v] -= MULTIPLY_32(gap, LOAD(refill_units_per_us));
		} else {
			EACH_VECTOR used[v] -= LEAST(gap, LOAD(fill_us)) * LOAD(refill_units_per_us);
		}
		EACH_VECTOR
		{
			VECTOR price = LOAD(token_units);
			if (requests.costs)
				price *= LEAST(zero + requests.costs[row], LOAD(burst) + 1);
			VECTOR found = MOST(used[v], zero), wanted = found + price;
			VECTOR room = LOAD(capacity_units) - price;
			if (figures == RF_SIMD_BUCKETS_PEAK)
				other[v] = MOST(other[v], wanted);
			else
				refused[v] = ADD_IF_ABOVE(refused[v], zero + 1, found, room);
			if (figures == RF_SIMD_BUCKETS_REFUSED_AND_OVER_UTILIZATION)
				other[v] = ADD_IF_ABOVE(other[v], zero + 1, found, LOAD(over_utilization_above_units));
			used[v] = ADD_IF_ABOVE(wanted, -price, found, room);
		}
	}
	EACH_VECTOR
	{
		STORE(used_units, used[v]);
		STORE(refused, refused[v]);
		if (figures == RF_SIMD_BUCKETS_PEAK)
			STORE(peak_units, other[v]);
		else
			STORE(over_utilization, other[v]);
	}
}

/* Each branch gets its own copy of the loop, with the choice made once. */
TARGET static inline __attribute__((always_inline)) void
NAME(run_figures)(struct rf_simd_buckets *buckets, size_t first, size_t vectors, struct requests requests)
{
	if (buckets->figures == RF_SIMD_BUCKETS_PEAK)
		NAME(run_tile)(buckets, first, vectors, requests, RF_SIMD_BUCKETS_PEAK);
	else if (buckets->figures == RF_SIMD_BUCKETS_REFUSED)
		NAME(run_tile)(buckets, first, vectors, requests, RF_SIMD_BUCKETS_REFUSED);
	else
		NAME(run_tile)(buckets, first, vectors, requests, RF_SIMD_BUCKETS_REFUSED_AND_OVER_UTILIZATION);
}

TARGET static void NAME(run)(struct rf_simd_buckets *buckets, struct lanes lanes, struct requests requests)
{
	struct requests uncosted = { requests.arrival_us, NULL, requests.count };
	for (size_t first = lanes.begin; first < lanes.end; first += WIDTH * TILE_VECTORS) {
		bool half = lanes.end - first <= WIDTH * TILE_VECTORS / 2;
		if (requests.costs)
			NAME(run_figures)(buckets, first, TILE_VECTORS, requests);
		else if (half)
			NAME(run_figures)(buckets, first, TILE_VECTORS / 2, uncosted);
		else
			NAME(run_figures)(buckets, first, TILE_VECTORS, uncosted);
	}
}

#undef LOAD
#undef STORE
#undef EACH_VECTOR
#undef NAME
#undef TARGET
#undef VECTOR
#undef WIDTH
#undef MULTIPLY_32
#undef LEAST
#undef MOST
#undef ADD_IF_ABOVE
