/* Divides an amount by weighted max-min fairness. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct rf_claim {
	int64_t weight; /* above 0 */
	int64_t least, most; /* `most` is no less than `least` */
	int64_t share; /* the result */
};

/*
 * Gives each claim its weight times one level, but no less than its least and no more than its most. The level is the
 * highest at which the shares add up to no more than `total`; each is then rounded down. Returns their sum, which
 * exceeds `total` only if the least shares do.
 */
int64_t rf_divide_fairly(int64_t total, struct rf_claim *claims, size_t count);
