/*
 * Declares limiters, which decide whether a request is admitted. A limiter is a rule's numbers, prepared for one
 * algorithm. It is read-only, so threads share it. Each key (such as a caller or an org) has a state of its own, which
 * starts as zeroed bytes. A key's budget is the cost that it may use.
 *
 *	struct rf_limiter limiter;
 *	rf_limiter_init(&limiter, &rule, zone, error);
 *	int64_t state[RF_STATE_WORDS] = { 0 };
 *	struct rf_verdict verdict = rf_limiter_peek(&limiter, state, now_us, cost);
 *	rf_limiter_commit(&limiter, state, now_us, cost, rf_admits(verdict) ? RF_ADMITTED : RF_REFUSED_HERE);
 *	rf_limiter_reset(&limiter, state);
 *
 * Time should not step back for one state. If it does, the request is taken as arriving at the latest time seen.
 * Any cost from 0 to INT64_MAX is safe.
 */
#pragma once

#include "base/calendar.h"
#include "base/decimal.h"

#define RF_MOST_COUNT INT64_C(1000000000000000) /* the largest rate count, burst or max */
#define RF_MOST_FINE_COUNT (1000 * RF_MOST_COUNT) /* the same in a rule with decimals, and the largest named cost */
#define RF_MOST_PERIOD_US (3660 * RF_DAY_US)
#define RF_NODELAY INT64_MAX
#define RF_NEVER INT64_MAX
#define RF_STATE_WORDS 6 /* no state is larger than this many int64s */
#define RF_FULL_BP 10000 /* basis points in a whole budget */

/* Where a fixed window begins. */
enum rf_align {
	RF_ALIGN_EPOCH, /* at multiples of its length since 1970, UTC */
	RF_ALIGN_CALENDAR, /* by the clock of the time zone; weeks begin on Monday */
	RF_ALIGN_FIRST_USE, /* with the first request charged after the last window ended */
};

/* The numbers of a limit. Start from rf_rule_of(); a member that the algorithm does not take stays as it is. */
struct rf_rule {
	const struct rf_algorithm *algorithm;
	struct rf_rate rate; /* for a window: its limit and its length; for envoy-timer: tokens per fill interval */
	int months; /* 1 for N/month and 12 for N/year, when `rate.period_us` is 30 or 365 days; else 0 */
	int64_t burst; /* the capacity, less the algorithm's `burst_offset` */
	int64_t max; /* requests in flight */
	int decimals; /* of the rate's count, the burst and max, and so of costs: with 2, a burst of 250 is 2.50 */
	const char *unit; /* the interned name of the cost that they count, for words; else NULL */
	int64_t delay; /* nginx's delay=; RF_NODELAY for nodelay */
	enum rf_align align;
	bool count_refused; /* a refused request is charged too, whichever limit of its stage refused it */
	/*
	 * The cost is known only when the request ends, and is settled then. On arrival, some budget must be left. With
	 * `reserves`, an estimate is taken on arrival too: pass that as the cost until the request ends.
	 */
	bool on_completion, reserves;
	int64_t expire_us; /* as in HAProxy, a key that is idle this long is forgotten; 0 is never */
	int64_t ban_us; /* after a refusal, every request of the key is refused for this long */
};

struct rf_verdict {
	int64_t used; /* ticks in use before this request, from 0 to the limiter's `capacity` */
	int64_t delay_us; /* how long the request is held; RF_ABSENT if it is refused */
};

enum rf_admission { RF_ADMITTED, RF_REFUSED_HERE, RF_REFUSED_ELSEWHERE };

/* Which members of a rule an algorithm reads. */
enum rf_takes {
	RF_TAKES_RATE = 1 << 0,
	RF_TAKES_BURST = 1 << 1,
	RF_TAKES_MAX = 1 << 2,
	RF_TAKES_DELAY = 1 << 3,
	RF_TAKES_ALIGN = 1 << 4,
	RF_TAKES_COUNT_REFUSED = 1 << 5,
	RF_TAKES_COMPLETION = 1 << 6,
	RF_TAKES_EXPIRE = 1 << 7,
};

/*
 * Algorithms of one family have the same state and give the same verdicts for the same numbers; they differ only in
 * the numbers that they take. Fast loops, exports and `explain` rely on that, and assume nothing of RF_FAMILY_OTHER.
 */
enum rf_family {
	RF_FAMILY_OTHER,
	RF_FAMILY_TOKEN_BUCKET, /* limiter/bucket.h */
	RF_FAMILY_LEAKY_BUCKET, /* admits what a token bucket does, but holds requests */
	RF_FAMILY_NGINX, /* a leaky bucket that counts in milliseconds and thousandths of a request */
	RF_FAMILY_FIXED_WINDOW, /* limiter/window.h */
	RF_FAMILY_SLIDING_LOG,
	RF_FAMILY_SLIDING_COUNTER,
	RF_FAMILY_CONCURRENCY, /* its state is the cost in flight */
};

/* What a request took on arrival, and when. */
struct rf_reservation {
	int64_t cost, taken_us;
};

struct rf_limiter;

/*
 * One algorithm. Call its operations through the rf_limiter_ functions below, which add bans and decide what is
 * charged.
 */
struct rf_algorithm {
	const char *name, *summary;
	const char *gateway; /* the gateway that it mirrors, such as "nginx"; NULL for a textbook algorithm */
	enum rf_family family;
	unsigned takes;
	int burst_offset; /* 1 where the gateway's burst leaves out the request itself */
	bool no_default_burst; /* without `burst`, the capacity is one request and not the rate's count */
	bool counts_refused; /* the default of `count_refused` */
	bool counts_whole; /* its arithmetic is that of whole requests, so it takes no `decimals` */
	bool after_holds; /* it runs after other limits have delayed the request, so its default stage is 2 */
	size_t state_bytes;

	bool (*prepare)(struct rf_limiter *limiter, GError **error);
	struct rf_verdict (*peek)(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost);
	/* The cost is 0 for a request that is not charged. */
	void (*commit)(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost, bool admitted);
	rf_int128 (*allowance)(const struct rf_limiter *limiter, int64_t span_us);
	/* Optional. Without `retry_after`, the wait is found by bisection over `peek`. */
	int64_t (*retry_after)(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost);
	void (*finish)(const struct rf_limiter *limiter, void *state, int64_t cost);
	/* With RF_TAKES_COMPLETION: gives back a part of a reservation, as far as that still counts. */
	void (*refund)(const struct rf_limiter *limiter, void *state, int64_t now_us, struct rf_reservation unused);
	/* For a state that owns memory. */
	void (*release)(void *state);
	void (*copy)(void *to, const void *from);
};

#define RF_ALGORITHMS(X)   \
	X(token_bucket)    \
	X(fixed_window)    \
	X(sliding_log)     \
	X(sliding_counter) \
	X(leaky_bucket)    \
	X(concurrency)     \
	X(gcra)            \
	X(nginx)           \
	X(nginx_conn)      \
	X(haproxy)         \
	X(traefik)         \
	X(envoy_local)     \
	X(envoy_timer)     \
	X(envoy_service)   \
	X(kong)            \
	X(kong_sliding)

/* rf_token_bucket is named "token-bucket", and so on. */
#define X(id) extern const struct rf_algorithm rf_##id;
RF_ALGORITHMS(X)
#undef X

extern const struct rf_algorithm *const rf_algorithms[]; /* ends in NULL */
/* The error suggests the nearest name. */
const struct rf_algorithm *rf_algorithm_find(const char *name, GError **error);
/* A rule with the algorithm's defaults, and no numbers yet. */
struct rf_rule rf_rule_of(const struct rf_algorithm *algorithm);

/*
 * Gives the rule's numbers at least so many decimals, with the same meaning. If one gets too large, it is cut to the
 * most that a rule takes, and the result is false.
 */
bool rf_rule_refine(struct rf_rule *rule, int decimals);
/* The rule with exactly so many decimals, rounded up where it has more. */
struct rf_rule rf_rule_with_decimals(struct rf_rule rule, int decimals);
/* The same rule with the fewest decimals. */
struct rf_rule rf_rule_simplified(struct rf_rule rule);

static inline bool rf_rule_has_burst(const struct rf_rule *rule)
{
	return rule->algorithm->takes & RF_TAKES_BURST;
}

static inline bool rf_rule_caps_concurrency(const struct rf_rule *rule)
{
	return rule->algorithm->takes & RF_TAKES_MAX;
}

/* The most cost that the rule admits at once. */
static inline int64_t rf_rule_capacity(const struct rf_rule *rule)
{
	if (rf_rule_caps_concurrency(rule))
		return rule->max;
	return rf_rule_has_burst(rule) ? rule->burst + rule->algorithm->burst_offset : rule->rate.count;
}

/* A limiter owns no memory, so it may be copied. */
struct rf_limiter {
	struct rf_rule rule;
	const rf_zone *zone; /* borrowed */
	size_t state_bytes; /* a multiple of 8 */
	bool needs_finish; /* the replay needs durations, and must call rf_limiter_finish() */
	bool holds; /* it can delay a request */
	bool is_wide; /* a bucket that no fast loop may read: see wide_bucket.c */

	/*
	 * The budget is counted in ticks, a fraction of one unit of cost that is chosen so that the arithmetic is
	 * exact.
	 */
	int64_t capacity, ticks_per_cost;
	int64_t most_cost; /* capacity / ticks_per_cost: the budget as a header would state it */
	int64_t refill_ticks; /* of a bucket: the ticks that it regains in each unit of its clock */
	int64_t most_elapsed; /* of a bucket: longer idle times are cut to this, so that the refill cannot overflow */
	int64_t slack_ticks; /* how far Traefik may overdraw */
	double bp_per_tick;
};

/* Fails for numbers that the algorithm cannot take or that could overflow. Workers pass a NULL error. */
bool rf_limiter_init(struct rf_limiter *limiter, const struct rf_rule *rule, const rf_zone *zone, GError **error);

static inline bool rf_admits(struct rf_verdict verdict)
{
	return verdict.delay_us >= 0;
}

/* Points at the time when a key's ban ends, which is stored after the algorithm's state. The rule must have a ban. */
static inline int64_t *rf_ban_end_us(const struct rf_limiter *limiter, const void *state)
{
	return (int64_t *)state + limiter->state_bytes / sizeof(int64_t) - 1;
}

static inline bool rf_is_banned(const struct rf_limiter *limiter, const void *state, int64_t now_us)
{
	return limiter->rule.ban_us && *rf_ban_end_us(limiter, state) && now_us < *rf_ban_end_us(limiter, state);
}

/* The budget that must be left for a request to be admitted. */
static inline int64_t rf_rule_needed(const struct rf_rule *rule, int64_t cost)
{
	return G_UNLIKELY(rule->on_completion) && !(rule->reserves && cost > 0) ? 1 : cost;
}

/* Gives the verdict on a request, without changing the state. */
static inline struct rf_verdict rf_limiter_peek(const struct rf_limiter *limiter, const void *state, int64_t now_us,
						int64_t cost)
{
	if (rf_is_banned(limiter, state, now_us))
		return (struct rf_verdict){ limiter->capacity, RF_ABSENT };
	return limiter->rule.algorithm->peek(limiter, state, now_us, rf_rule_needed(&limiter->rule, cost));
}

/* Updates the state. Call it after the peek of every real request, refused or not, with the same time and cost. */
static inline void rf_limiter_commit(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost,
				     enum rf_admission admission)
{
	const struct rf_rule *rule = &limiter->rule;
	bool charged = admission == RF_ADMITTED ? !rule->on_completion || rule->reserves : rule->count_refused;
	if (rule->ban_us && admission == RF_REFUSED_HERE && !rf_is_banned(limiter, state, now_us))
		*rf_ban_end_us(limiter, state) = now_us + rule->ban_us;
	rule->algorithm->commit(limiter, state, now_us, charged ? cost : 0, admission == RF_ADMITTED);
}

/*
 * If the limiter has `needs_finish`, call this when each request that was committed as RF_ADMITTED ends. A request that
 * a later stage of limits refuses ends at that moment.
 */
void rf_limiter_finish(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost);
/* The same for any rule, also one that `reserves`. `owed` is the cost less the reserve: below 0, it is refunded. */
static inline void rf_limiter_settle(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t owed,
				     int64_t reserved_us)
{
	if (G_LIKELY(owed >= 0))
		rf_limiter_finish(limiter, state, now_us, owed);
	else
		limiter->rule.algorithm->refund(limiter, state, now_us, (struct rf_reservation){ -owed, reserved_us });
}

/*
 * Call this after committing a refusal. It returns the wait until the same cost would be admitted, if no other request
 * came: 0 if it would be admitted now, RF_NEVER for a cost above the capacity, and one second for a full concurrency
 * cap, which cannot know. For Traefik it is the wait that Traefik announces. A Retry-After header rounds this up to
 * seconds.
 */
int64_t rf_limiter_retry_after(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost);
/* The whole units of cost that are left: after the commit, what X-RateLimit-Remaining would say. */
int64_t rf_limiter_remaining(const struct rf_limiter *limiter, const void *state, int64_t now_us);

/* Frees any memory that the state owns, and zeroes it. Call it before a state is reused or discarded. */
void rf_limiter_reset(const struct rf_limiter *limiter, void *state);
/* Makes `to`, which is zeroed or a state of the same kind, equal to `from`. */
void rf_limiter_copy(const struct rf_limiter *limiter, void *to, const void *from);

/*
 * The utilization in basis points, rounded up, from 0 to RF_FULL_BP. Targets are whole basis points, so "at most
 * the target" can be judged on this; rf_exceeds(used, share, capacity) is exact for any share.
 */
static inline int rf_utilization_bp(const struct rf_limiter *limiter, int64_t used)
{
	/* The product is within 1e-11 of the truth, so the nearest integer is the answer or one short of it. */
	int64_t nearest = (int64_t)((double)used * limiter->bp_per_tick + 0.5);
	return (int)nearest + ((rf_int128)nearest * limiter->capacity < (rf_int128)used * RF_FULL_BP);
}

/*
 * The most cost that one key can get admitted in `span_us`: burst + rate x span for a bucket, twice the limit for
 * a fixed window of that length. RF_ABSENT for a concurrency cap, which bounds no rate.
 */
int64_t rf_limiter_allowance(const struct rf_limiter *limiter, int64_t span_us);
/* Whether the rule can delay a request. */
bool rf_rule_holds(const struct rf_rule *rule);
/* Like rf_limiter_allowance(), but a concurrency cap gives its `max`. RF_ABSENT if the rule is invalid. */
int64_t rf_rule_allowance(const struct rf_rule *rule, int64_t span_us);
