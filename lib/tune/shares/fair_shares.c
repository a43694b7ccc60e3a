/* Finds the level of a fair division by bisection, in fixed point. */
#include "tune/shares/fair_shares.h"

#include "base/units.h"

/* The level has so many binary places. With weights below 2^20 and amounts below 2^63, nothing overflows. */
#define PLACES 40

static rf_int128 scaled_share(const struct rf_claim *claim, rf_int128 level)
{
	return CLAMP(level * claim->weight, (rf_int128)claim->least << PLACES, (rf_int128)claim->most << PLACES);
}

static bool fits(int64_t total, const struct rf_claim *claims, size_t count, rf_int128 level)
{
	rf_int128 sum = 0;
	for (size_t index = 0; index < count; index++)
		sum += scaled_share(&claims[index], level);
	return sum <= (rf_int128)total << PLACES;
}

int64_t rf_divide_fairly(int64_t total, struct rf_claim *claims, size_t count)
{
	/* The search ends just above the exact level, so that a share that is whole there is not rounded down. */
	rf_int128 low = 0, high = ((rf_int128)total << PLACES) + 1;
	while (low < high) {
		rf_int128 level = low + (high - low) / 2;
		if (fits(total, claims, count, level))
			low = level + 1;
		else
			high = level;
	}
	int64_t sum = 0;
	for (size_t index = 0; index < count; index++) {
		claims[index].share = (int64_t)(scaled_share(&claims[index], low) >> PLACES);
		sum = rf_add_saturating(sum, claims[index].share);
	}
	return sum;
}
