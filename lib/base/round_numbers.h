/* The round numbers, in which limits are recommended: 1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6 and 8 x 10^k, where whole. */
#pragma once

#include <stdint.h>

#define RF_ROUND_RANKS 148 /* the last is 10^15, the most that a limit takes */

/* The rank, from 0, of the least round number that is no less than `value`; the last if there is none. */
int rf_round_rank(int64_t value);
int64_t rf_round_at(int rank);

static inline int64_t rf_round_up(int64_t value)
{
	return rf_round_at(rf_round_rank(value));
}
