/*
 * The vector form of run_lane() in simd_buckets.c, which includes this file once for each instruction set, with these
 * defined: NAME(x), TARGET, VECTOR, WIDTH, MULTIPLY_32(a, b), LEAST(a, b), MOST(a, b) and ADD_IF_ABOVE(sum, amount, a,
 * b).
 * Several vectors, called a tile, run together, because within one vector each request has to wait for the one before.
 */

#define LOAD(array) (*(const VECTOR *)&buckets->array[first + WIDTH * v])
#define STORE(array, value) (*(VECTOR *)&buckets->array[first + WIDTH * v] = (value))
#define EACH_VECTOR _Pragma("GCC unroll 4") for (size_t v = 0; v < vectors; v++)

/* Vectors cannot divide, so they follow how far what is in use lies below a whole grain. With none in use, it is 0. */
TARGET static inline VECTOR NAME(round_up_after)(VECTOR round_up_by, VECTOR per_ms, int64_t gap_us, VECTOR used)
{
	const VECTOR zero = { 0 };
	VECTOR parts =
		round_up_by + MULTIPLY_32(zero + (int64_t)((uint64_t)gap_us / MILLISECOND_US % GRAIN_PARTS), per_ms);
	VECTOR grains = (MULTIPLY_32(parts, zero + GRAIN_PARTS_INVERSE) >> 32) & UINT32_MAX;
	return ADD_IF_ABOVE(zero, parts - MULTIPLY_32(grains, zero + GRAIN_PARTS), used, zero);
}

TARGET static inline __attribute__((always_inline)) void NAME(run_tile)(struct rf_simd_buckets *buckets, size_t first,
									size_t vectors, struct requests requests,
									enum rf_simd_buckets_figures figures,
									bool rounding)
{
	const VECTOR zero = { 0 };
	VECTOR used[TILE_VECTORS] = { 0 }, refused[TILE_VECTORS] = { 0 }, other[TILE_VECTORS] = { 0 };
	VECTOR round_up_by[TILE_VECTORS] = { 0 };
	EACH_VECTOR
	{
		round_up_by[v] = LOAD(round_up_by);
		used[v] = LOAD(used_units);
		refused[v] = LOAD(refused);
		other[v] = figures == RF_SIMD_BUCKETS_PEAK ? LOAD(peak_units) : LOAD(over_utilization);
	}
	/* Below this gap a 32-bit multiplication is exact, and far cheaper. */
	int64_t short_gap_us = buckets->fastest_refill <= INT32_MAX ? UINT32_MAX : 0;
	int64_t last_us = rounding ? in_whole_ms(buckets->last_us) : buckets->last_us;
	for (size_t row = 0; row < requests.count; row++) {
		int64_t gap_us =
			(rounding ? in_whole_ms(requests.arrival_us[row]) : requests.arrival_us[row]) - last_us;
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
			if (rounding)
				round_up_by[v] =
					NAME(round_up_after)(round_up_by[v], LOAD(round_up_per_ms), gap_us, used[v]);
			if (rounding && (!requests.costs || requests.costs[row])) {
				price += MULTIPLY_32(round_up_by[v], zero + RF_SIMD_BUCKETS_GRAIN_UNITS / GRAIN_PARTS);
				round_up_by[v] = ADD_IF_ABOVE(zero, round_up_by[v], found, room);
			}
			used[v] = ADD_IF_ABOVE(found + price, -price, found, room);
		}
	}
	EACH_VECTOR
	{
		STORE(used_units, used[v]);
		STORE(refused, refused[v]);
		STORE(round_up_by, round_up_by[v]);
		if (figures == RF_SIMD_BUCKETS_PEAK)
			STORE(peak_units, other[v]);
		else
			STORE(over_utilization, other[v]);
	}
}

/* Each branch gets its own copy of the loop, with the choice made once. */
TARGET static inline __attribute__((always_inline)) void NAME(run_figures)(struct rf_simd_buckets *buckets,
									   size_t first, size_t vectors,
									   struct requests requests, bool rounding)
{
	if (buckets->figures == RF_SIMD_BUCKETS_PEAK)
		NAME(run_tile)(buckets, first, vectors, requests, RF_SIMD_BUCKETS_PEAK, rounding);
	else if (buckets->figures == RF_SIMD_BUCKETS_REFUSED)
		NAME(run_tile)(buckets, first, vectors, requests, RF_SIMD_BUCKETS_REFUSED, rounding);
	else
		NAME(run_tile)
	(buckets, first, vectors, requests, RF_SIMD_BUCKETS_REFUSED_AND_OVER_UTILIZATION, rounding);
}

TARGET static void NAME(run)(struct rf_simd_buckets *buckets, struct lanes lanes, struct requests requests)
{
	struct requests uncosted = { requests.arrival_us, NULL, requests.count };
	for (size_t first = lanes.begin; first < lanes.end; first += WIDTH * TILE_VECTORS) {
		bool half = lanes.end - first <= WIDTH * TILE_VECTORS / 2;
		if (buckets->rounding && half)
			NAME(run_figures)(buckets, first, TILE_VECTORS / 2, requests, true);
		else if (buckets->rounding)
			NAME(run_figures)(buckets, first, TILE_VECTORS, requests, true);
		else if (requests.costs)
			NAME(run_figures)(buckets, first, TILE_VECTORS, requests, false);
		else if (half)
			NAME(run_figures)(buckets, first, TILE_VECTORS / 2, uncosted, false);
		else
			NAME(run_figures)(buckets, first, TILE_VECTORS, uncosted, false);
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
