/*
 * Describes clients, the programs that callers run: how they retry after a refusal and how they limit themselves. They
 * come from the `clients` sections of a policy, of its tiers and of its overrides.
 */
#pragma once

#include "policy/sections/reserves.h"
#include "trace/block.h"

#define RF_MOST_ATTEMPTS 100
#define RF_LONGEST_DEADLINE_US (366 * RF_DAY_US)

/* What a client does with a Retry-After longer than it is willing to obey. */
enum rf_too_long { RF_TOO_LONG_GIVE_UP, RF_TOO_LONG_BACK_OFF, RF_TOO_LONG_SHORTEN };

/* A wait is drawn uniformly from (1 - below) to (1 + above) times its nominal length. Both have the same `whole`. */
struct rf_jitter {
	struct rf_share below, above;
};

struct rf_client {
	int64_t attempts; /* the first included */
	int64_t base_us, cap_us; /* the wait between attempts starts at `base_us` and doubles up to `cap_us` */
	struct rf_jitter jitter;
	int64_t obeys_us; /* the longest Retry-After that it waits for; 0 if it ignores the header */
	enum rf_too_long too_long;
	bool reads_ms; /* it prefers retry-after-ms, where a limit sends that */
	bool jitters_header; /* jitter lengthens the wait that a Retry-After gives */
	bool retries_first_at_once; /* the first backoff is left out */
	bool idempotent_only; /* it never retries a POST or a PATCH */
	/* By status, RF_NO_RESPONSE included: it is retried in any case, or if it comes with a Retry-After. */
	bool retries[RF_STATUS_LIMIT], retries_with_header[RF_STATUS_LIMIT];

	bool paces; /* it holds a request back until the headers show room for its cost and the reserve */
	struct rf_reserves reserves;
	bool has_bucket;
	struct rf_limiter bucket; /* each attempt waits for a token of its own bucket */
	int64_t workers; /* the most requests under way at once, retries included; 0 is no limit */
	int64_t acquire_timeout_us; /* the longest wait for a worker, a token or its pace; or RF_ABSENT */

	int64_t breaker, recovery_us; /* `breaker` refusals in a row stop it for `recovery_us`; 0 is no breaker */
	int64_t budget; /* the retry budget that all its requests share; or RF_ABSENT */
	struct rf_share budget_refill; /* the share of a retry that a success at the first attempt earns */
	int64_t deadline_us; /* from a request's arrival to its last attempt */
	bool dedupes;
};

/* One client of a mix. */
struct rf_mix_entry {
	struct rf_client client;
	struct rf_share share; /* the share of the rule's callers that run this client */
};

/* Says which callers run which clients. Of `tiers`, `callers` and `agents`, one that is NULL matches everyone. */
typedef struct rf_client_rule {
	GStrv tiers;
	rf_caller_list *callers;
	GStrv agents; /* patterns with * and ? */
	GArray *mix; /* struct rf_mix_entry, whose shares add up to 1 */
} rf_client_rule;

/*
 * Returns the rf_client_rule entries in the order to try them. A `replacement` that is not NULL is read instead of all
 * the policy's `clients` sections.
 */
GPtrArray *rf_clients_read(const rf_policy *policy, const rf_yaml *replacement, GError **error);
/* Whether the client may delay or drop a first attempt for any reason other than `dedupes`. */
bool rf_client_limits_itself(const struct rf_client *client);
/* Whether the client simply sends each request once. */
bool rf_client_sends_once(const struct rf_client *client);
/* Whether the test holds for some client of these rules. */
bool rf_clients_any(const GPtrArray *rules, bool (*test)(const struct rf_client *client));
