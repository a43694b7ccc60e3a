/* Converts between round numbers and their ranks. */
#include "base/round_numbers.h"

#define STEPS 10 /* in each power of ten */
#define SMALL_RANKS 7

static const int64_t small[SMALL_RANKS] = { 1, 2, 3, 4, 5, 6, 8 };
static const int64_t steps[STEPS] = { 10, 12, 15, 20, 25, 30, 40, 50, 60, 80 };

int rf_round_rank(int64_t value)
{
	int rank = 0;
	while (rank < SMALL_RANKS && small[rank] < value)
		rank++;
	if (rank < SMALL_RANKS)
		return rank;
	for (int64_t power = 1;; power *= 10)
		for (int step = 0; step < STEPS; step++, rank++)
			if (steps[step] * power >= value || rank == RF_ROUND_RANKS - 1)
				return rank;
}

int64_t rf_round_at(int rank)
{
	if (rank < SMALL_RANKS)
		return small[rank];
	int64_t value = steps[(rank - SMALL_RANKS) % STEPS];
	for (int power = (rank - SMALL_RANKS) / STEPS; power > 0; power--)
		value *= 10;
	return value;
}
