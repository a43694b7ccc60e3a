/*
 * Defines the targets that a policy must achieve, such as the share of a caller's requests that may be refused. A share
 * that is not set has a `whole` of 0; a duration or count that is not set is RF_ABSENT.
 */
#pragma once

#include "base/units.h"
#include "policy/caller_list.h"

/* The window for `window: all`. It is a whole number of days and longer than any log, so it needs no special case. */
#define RF_WHOLE_LOG_US (4000000 * RF_DAY_US)

/* The members are named after the keys of the `targets` section. The first three are always set. */
struct rf_targets {
	struct rf_share rejection;
	int64_t window_us; /* each caller is judged in windows of this length: see rf_window_span() */
	int64_t min_requests;
	struct rf_share utilization_p95; /* whole basis points; `none` unsets it */
	struct rf_share utilization_floor; /* the p95 must be at least this, or the limit is too loose */
	int64_t delay_p95_us, delay_max_us; /* the delay that limits add to admitted requests */
	struct rf_share unreadable; /* the share of the log's lines that may be unreadable: see rf_unreadable_bound() */
	struct rf_share may_fail; /* the share of callers that may miss `rejection`; if not set, none may */
	struct rf_rate capacity_rate; /* `capacity: 500/s`, for all admitted requests; not set if its count is 0 */
	int64_t capacity_concurrency; /* `capacity: 200`; a list gives both */
	struct rf_share
		lost; /* the share of requests that may stay unserved after all their attempts: see rf_lost_bound() */
	int64_t recovery_p95_us; /* from a request's first refusal to its success */
	int64_t queue_p95_us, queue_max_us; /* all that a request waits for workers, tokens, paces and `own_limits` */
	int64_t latency_p95_us, latency_max_us; /* from a served request's arrival to the end of its answer */
	rf_caller_list *excused; /* callers that the targets ignore, always or on some days; notes are reasons */
};

/* The defaults are a rejection of 5% a day, a min_requests of 20, and a utilization_p95 of 90%. */
struct rf_targets rf_default_targets(void);
/* Applies one --target KEY=VALUE. The value `none` unsets a target, and excused=NAME adds a caller. */
bool rf_targets_set(struct rf_targets *targets, const char *assignment, GError **error);

static inline bool rf_share_is_set(struct rf_share share)
{
	return share.whole != 0;
}

/* What `none` makes of a target that has a default when it is not given. It is not set either. */
#define RF_NO_TARGET ((struct rf_share){ 1, 0 })

static inline bool rf_target_is_given(struct rf_share share)
{
	return share.whole != 0 || share.parts != 0;
}

static inline struct rf_share rf_unreadable_bound(const struct rf_targets *targets)
{
	return rf_target_is_given(targets->unreadable) ? targets->unreadable : (struct rf_share){ 1, 20 };
}

/* Without clients, what is lost is what is refused, which `rejection` judges. */
static inline struct rf_share rf_lost_bound(const struct rf_targets *targets, bool has_clients)
{
	return rf_target_is_given(targets->lost) || !has_clients ? targets->lost : targets->rejection;
}

static inline bool rf_targets_have_capacity(const struct rf_targets *targets)
{
	return targets->capacity_rate.count || targets->capacity_concurrency != RF_ABSENT;
}

static inline bool rf_targets_bound_latency(const struct rf_targets *targets)
{
	return targets->latency_p95_us != RF_ABSENT || targets->latency_max_us != RF_ABSENT;
}

static inline bool rf_targets_bound_queue(const struct rf_targets *targets)
{
	return targets->queue_p95_us != RF_ABSENT || targets->queue_max_us != RF_ABSENT;
}

/* Admissions are counted by the second, so `capacity_rate` is judged as the most in a window of whole seconds. */
struct rf_rate rf_capacity_in_seconds(const struct rf_targets *targets);

/* Whether one caller misses the rejection target in one window. */
static inline bool rf_window_fails(const struct rf_targets *targets, int64_t requests, int64_t refused)
{
	return rf_exceeds(refused, targets->rejection, MAX(requests, targets->min_requests));
}

/* The most refusals at which a caller with so many requests in a window still meets the rejection target. */
static inline int64_t rf_allowed_refusals(const struct rf_targets *targets, int64_t requests)
{
	return (int64_t)((rf_int128)MAX(requests, targets->min_requests) * targets->rejection.parts /
			 targets->rejection.whole);
}

/* "a day", "an hour", "a window of 10min" and "the whole log", to follow "in". */
struct rf_words rf_window_words(const struct rf_targets *targets);
