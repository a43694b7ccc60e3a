/*
 * Declares the continuously refilled bucket that several algorithms are built on. Its state counts the ticks used (see
 * limiter/budget.h), so a zeroed state is a full bucket.
 */
#pragma once

#include "limiter/budget.h"

struct rf_bucket {
	int64_t used, last_us; /* `last_us` means nothing while `used` is 0 */
};

/* Chooses the size of a tick so that the rule's rate is a whole number of ticks per microsecond. */
bool rf_bucket_prepare(struct rf_limiter *limiter, GError **error);
/* Prepares a bucket with a given size of tick, and `refill_ticks` added in each unit of the algorithm's clock. */
bool rf_bucket_prepare_ticks(struct rf_limiter *limiter, int64_t ticks_per_cost, int64_t refill_ticks, GError **error);

static inline int64_t rf_bucket_used(const struct rf_limiter *limiter, const struct rf_bucket *bucket, int64_t now_us)
{
	int64_t elapsed_us = CLAMP(now_us - bucket->last_us, 0, limiter->most_elapsed);
	int64_t used = bucket->used - elapsed_us * limiter->refill_ticks;
	return MAX(used, 0);
}

struct rf_verdict rf_bucket_peek(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost);
void rf_bucket_commit(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost, bool admitted);
int64_t rf_bucket_retry_after(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost);
rf_int128 rf_bucket_allowance(const struct rf_limiter *limiter, int64_t span_us);

/* The operations above turn to these for a limiter that `is_wide`. */
bool rf_wide_bucket_prepare(struct rf_limiter *limiter, GError **error);
struct rf_verdict rf_wide_bucket_peek(const struct rf_limiter *limiter, const void *state, int64_t now_us,
				      int64_t cost);
void rf_wide_bucket_commit(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost, bool admitted);
/* The wait until no more than `most_used` is in use. */
int64_t rf_wide_bucket_wait_us(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t most_used);
