/* How callers' programs react to a refusal: the `clients` of a policy, of its tiers and of its overrides. */
#pragma once

#include "policy/policy.h"

#define RF_MOST_ATTEMPTS 100
#define RF_LONGEST_DEADLINE_US (366 * RF_DAY_US)

/* What a client does with a Retry-After longer than it is willing to obey. */
enum rf_too_long { RF_TOO_LONG_GIVE_UP, RF_TOO_LONG_BACK_OFF, RF_TOO_LONG_SHORTEN };

/* A wait is drawn evenly from `below` less to `above` more than its plain length. Both have the same `whole`. */
struct rf_jitter {
	struct rf_share below, above;
};

struct rf_client {
	int64_t attempts; /* the first included */
	int64_t base_us, cap_us; /* its own wait doubles from the one to the other */
	struct rf_jitter jitter;
	int64_t obeys_us; /* the longest Retry-After that it waits for; 0 if it ignores the header */
	enum rf_too_long too_long;
	bool needs_header; /* it has no wait of its own: it retries only when told, and jitter only lengthens that */
	bool idempotent_only; /* it never retries a POST or a PATCH */

	bool paces; /* it holds requests back once a response shows no more than `reserve` left */
	int64_t reserve;
	bool has_bucket;
	struct rf_limiter bucket; /* each attempt waits for a token of its own bucket */
	int64_t workers; /* logical requests under way at once; 0 is any number */
	int64_t acquire_timeout_us; /* the longest wait for a worker, a token or its pace; or RF_ABSENT */

	int64_t breaker, recovery_us; /* so many refusals in a row open it for so long; 0 is no breaker */
	int64_t budget; /* retries in store, for all its requests; or RF_ABSENT */
	struct rf_share budget_refill; /* of a retry, earned by a success at the first attempt */
	int64_t deadline_us; /* from a request's arrival to its last attempt */
	bool dedupes;
};

struct rf_client_part {
	struct rf_client client;
	struct rf_share share; /* of the callers */
};

/* Who runs which clients. A NULL selector takes everyone. */
typedef struct rf_client_rule {
	GStrv tiers;
	rf_caller_list *callers;
	GStrv agents; /* patterns with * and ? */
	GArray *mix; /* struct rf_client_part, whose shares add up to 1 */
} rf_client_rule;

/* The rules in the order in which they are tried. If `instead` is set, it stands for all that the policy says. */
GPtrArray *rf_clients_read(const rf_policy *policy, const rf_yaml *replacement, GError **error);
/* Whether it may hold back a first attempt that is no duplicate. */
bool rf_client_restrains_itself(const struct rf_client *client);
/* Whether it does no more than send each request once. */
bool rf_client_is_plain(const struct rf_client *client);
/* Whether the test holds for some client of these rules. */
bool rf_clients_any(const GPtrArray *rules, bool (*test)(const struct rf_client *client));
