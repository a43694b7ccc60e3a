/* Describes a provider: someone else's API with its limits, price and faults, and what we put in front of it. */
#pragma once

#include "policy/policy.h"

#define RF_MOST_PROVIDERS 1000
#define RF_DEFAULT_HANG_US (10 * RF_MINUTE_US) /* the timeout of OpenAI's and Anthropic's SDKs */

/* Who refuses an attempt or gives a request up, in the order in which a request meets them. */
enum rf_layer { RF_LAYER_CLIENT, RF_LAYER_LIMITS, RF_LAYER_OWN_LIMITS, RF_LAYER_PROVIDER, RF_LAYERS };

/* As the output names them: client, limits, own_limits, provider. */
extern const char *const rf_layer_names[RF_LAYERS];

/* A plan that a provider sells. */
typedef struct rf_provider_tier {
	char *name;
	GPtrArray *limits; /* rf_limit */
	struct rf_share fee; /* for a month, in the unit of the price; no replay's price includes it */
} rf_provider_tier;

/* A call takes `factor` times its logged duration, plus `base_us`, plus `each_us` for each unit of `cost`. */
struct rf_speed {
	struct rf_share factor;
	int64_t base_us, each_us;
	char *cost; /* NULL unless `each_us` is given */
};

/* A time in which a provider fails a share of the calls. They meet none of its limits, and are not billed. */
struct rf_provider_incident {
	char *during; /* as written: a replay reads it in the log's zone */
	struct rf_span span; /* in UTC */
	struct rf_share share;
	int status; /* RF_NO_RESPONSE for an outage, and for a call that hangs */
	int64_t after_us; /* how long the call takes to fail */
	int64_t retry_after_us; /* or RF_RETRY_AFTER_NONE */
};

/* `after` failures or refusals inside `within_us` of the first make chains skip the provider for `for_us`. */
struct rf_cooldown {
	int64_t after; /* 0 is no cooldown */
	int64_t within_us, for_us;
	bool obeys_retry_after; /* a Retry-After takes the place of `for_us` */
};

/* Where our limiter for a provider, and its cooldown, count. */
enum rf_own_counters { RF_OWN_SHARED, RF_OWN_LOCAL, RF_OWN_AS_DEPLOYED };

/* Each array of limits is sorted by stage, and `per` is "all" unless a limit says otherwise. */
typedef struct rf_provider {
	char *name;
	GPtrArray *limits; /* rf_limit: its real limits, with those of the tier in force */
	GPtrArray *tiers; /* rf_provider_tier, cheapest first; may be empty */
	int tier; /* the index of the one in force, or -1 */
	char *price; /* the name of the cost that it bills, or NULL */
	struct rf_speed speed;
	struct rf_share failures; /* the share of admitted calls whose answer is of no use; they are billed */
	GArray *incidents; /* struct rf_provider_incident */

	GPtrArray *own_limits; /* rf_limit: our limiter for it, on our replicas */
	bool mirrors_limits; /* `own_limits` are copies of `limits`, as there is an `acquire_timeout` and no others */
	enum rf_own_counters counters;
	int64_t acquire_timeout_us; /* how long a request may queue at `own_limits`; with RF_ABSENT, it moves on */
	bool queues_for_slots_only; /* it queues at a concurrency limit, and moves on from any other */
	int64_t timeout_us; /* we give a call up after this long; or RF_ABSENT */
	/* Calls after the first, before the chain moves on. With RF_ABSENT, the chain's `retries` hold. */
	int64_t retries;
	int64_t backoff_us, backoff_cap_us; /* the wait with no Retry-After, which doubles up to the cap */
	struct rf_cooldown cooldown;
} rf_provider;

/* Whether each replica counts our limiter for the provider for itself. */
static inline bool rf_provider_counts_locally(const rf_provider *provider, bool deployment_is_local)
{
	return provider->counters == RF_OWN_AS_DEPLOYED ? deployment_is_local : provider->counters == RF_OWN_LOCAL;
}

/* Whether there are providers, and each says how long a call takes without the log's durations. */
bool rf_providers_give_durations(const GPtrArray *providers);
/* Appends an rf_provider for each entry of the policy's `providers` to an array from rf_providers_new(). */
bool rf_providers_read(const rf_policy *policy, GPtrArray *providers, GError **error);
GPtrArray *rf_providers_new(void);
