/* Implements an exact rolling window, as a log of charges. Each charge counts for one period from its own time. */
#include "limiter/budget.h"

#include <string.h>

#define FIRST_ALLOCATION 8

struct charge {
	int64_t end_us, cost;
};

/* The charges from `first` up to `end`, oldest first; `used` is their sum. */
struct charges {
	struct charge *entries;
	size_t first, end, allocated;
	int64_t used;
};

static bool prepare(struct rf_limiter *limiter, GError **error)
{
	return rf_budget_prepare(limiter, limiter->rule.rate.count, 1, error);
}

static struct rf_verdict peek(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	const struct charges *log = state;
	int64_t used = log->used;
	for (size_t i = log->first; i < log->end && log->entries[i].end_us <= now_us; i++)
		used -= log->entries[i].cost;
	return rf_budget_verdict(limiter, used, cost);
}

/*
 * Keeps the log small: drops charges that have expired, and those without which newer ones still fill the budget. Where
 * newer ones may be refunded, the old ones stay unless the sum could overflow.
 */
static void drop_old(const struct rf_limiter *limiter, struct charges *log, int64_t now_us)
{
	int64_t enough = limiter->rule.reserves ? RF_MOST_TICKS : limiter->capacity;
	for (; log->first < log->end; log->first++) {
		struct charge oldest = log->entries[log->first];
		if (oldest.end_us > now_us && log->used - oldest.cost < enough)
			break;
		log->used -= oldest.cost;
	}
}

static void make_room(struct charges *log)
{
	size_t count = log->end - log->first;
	if (count >= log->allocated / 2) {
		log->allocated = MAX(2 * log->allocated, FIRST_ALLOCATION);
		log->entries = g_renew(struct charge, log->entries, log->allocated);
	}
	memmove(log->entries, log->entries + log->first, count * sizeof(struct charge));
	log->first = 0;
	log->end = count;
}

static void commit(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost,
		   G_GNUC_UNUSED bool admitted)
{
	struct charges *log = state;
	drop_old(limiter, log, now_us);
	if (cost == 0)
		return;
	struct charge charge = { now_us + limiter->rule.rate.period_us, MIN(cost, limiter->capacity) };
	if (log->first < log->end)
		charge.end_us = MAX(charge.end_us, log->entries[log->end - 1].end_us);
	if (log->end == log->allocated)
		make_room(log);
	log->entries[log->end++] = charge;
	log->used += charge.cost;
}

/* A refund shrinks the charges of the reservation's moment, which all expire together. */
static void refund(const struct rf_limiter *limiter, void *state, G_GNUC_UNUSED int64_t now_us,
		   struct rf_reservation unused)
{
	struct charges *log = state;
	int64_t end_us = unused.taken_us + limiter->rule.rate.period_us;
	for (size_t i = log->end; i > log->first && log->entries[i - 1].end_us >= end_us; i--) {
		struct charge *charge = &log->entries[i - 1];
		int64_t part = charge->end_us == end_us ? MIN(unused.cost, charge->cost) : 0;
		charge->cost -= part;
		log->used -= part;
		unused.cost -= part;
	}
}

static int64_t retry_after(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	const struct charges *log = state;
	const struct charge *charge = log->entries + log->first;
	for (int64_t used = log->used - charge->cost; used + cost > limiter->capacity; used -= charge->cost)
		charge++;
	return charge->end_us - now_us;
}

static rf_int128 allowance(const struct rf_limiter *limiter, int64_t span_us)
{
	return (rf_int128)rf_ceil_div(span_us, limiter->rule.rate.period_us) * limiter->capacity;
}

static void release(void *state)
{
	g_free(((struct charges *)state)->entries);
}

static void copy(void *to, const void *from)
{
	struct charges *log = to;
	const struct charges *source = from;
	log->first = 0;
	log->end = source->end - source->first;
	log->used = source->used;
	if (log->end > log->allocated) {
		log->allocated = source->allocated;
		log->entries = g_renew(struct charge, log->entries, log->allocated);
	}
	if (log->end > 0)
		memcpy(log->entries, source->entries + source->first, log->end * sizeof(struct charge));
}

const struct rf_algorithm rf_sliding_log = {
	.name = "sliding-log",
	.summary = "an exact rolling window; also rolling quotas",
	.family = RF_FAMILY_SLIDING_LOG,
	.takes = RF_TAKES_RATE | RF_TAKES_COUNT_REFUSED | RF_TAKES_COMPLETION,
	.state_bytes = sizeof(struct charges),
	.prepare = prepare,
	.peek = peek,
	.commit = commit,
	.allowance = allowance,
	.retry_after = retry_after,
	.refund = refund,
	.release = release,
	.copy = copy,
};
