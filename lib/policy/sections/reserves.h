/* A pacing client's `reserve`: how much of each limit it leaves unused, in that limit's own unit. */
#pragma once

#include "policy/policy.h"

#define RF_MOST_RESERVES 8

struct rf_reserve {
	const char *name; /* of a limit or of what limits count, interned; NULL for every limit */
	struct rf_fixed_point amount;
	struct rf_share share; /* of the limit's size; its `whole` is 0 if an amount is given */
};

struct rf_reserves {
	struct rf_reserve entries[RF_MOST_RESERVES];
	size_t count;
};

/* A NULL node gives none. The policy's providers must have been read. */
bool rf_reserves_read(const rf_yaml *node, const rf_policy *policy, struct rf_reserves *reserves, GError **error);
/* What to leave of a limit, with the decimals of its limiter. */
int64_t rf_reserve_of(const struct rf_reserves *reserves, const rf_limit *limit, const struct rf_limiter *limiter);
