/* What LiteLLM's importer and exporter both know of it. Its behaviour is that of version 1.82. */
#pragma once

#include "policy/policy.h"

/* An export's own names for deployments, and for the groups that are only fallbacks. */
#define RF_LITELLM_ID_PREFIX "ratefit-"
#define RF_LITELLM_FALLBACK_PREFIX "ratefit-fallback-"
/* The section of an export that holds the requests for the management API. LiteLLM ignores it. */
#define RF_LITELLM_REQUESTS "management_api"
#define RF_LITELLM_ENVIRONMENT "os.environ/"
#define RF_LITELLM_ENFORCE "enforce_model_rate_limits"
#define RF_LITELLM_KEY_TOKENS "tpm_tokens" /* the cost that the tpm_limit of a key or a team counts */
#define RF_LITELLM_ANY_MODEL "*"
#define RF_LITELLM_MODEL_ROLE "model"

/* The router takes an `allowed_fails` that equals the one in litellm_settings for none. This is the default there. */
#define RF_LITELLM_ALLOWED_FAILS 3
#define RF_LITELLM_OVER_BUDGET 400
/* The limiter lists a team's limit on one model twice, and so counts each request twice. */
#define RF_LITELLM_TEAM_MODEL_COUNTS 2

/* Two faults that tests against the running proxy showed, in the words of a note. */
#define RF_LITELLM_PARALLEL_LOCKOUT \
	"once max_parallel_requests refuses a call, LiteLLM 1.82 can refuse the key for up to a minute"
#define RF_LITELLM_TOKEN_LOCKOUT "without a Redis cache, LiteLLM 1.82 can hold a used-up tpm_limit for 10 minutes"

#define RF_LITELLM_OWN_COOLDOWN "refusals by its own rpm and tpm cool it down for the router's cooldown_time"

/* The values of `token_rate_limit_type`. */
enum rf_litellm_tokens { RF_LITELLM_TOTAL, RF_LITELLM_INPUT, RF_LITELLM_OUTPUT };
extern const char *const rf_litellm_token_types[];

/* Defines RF_LITELLM_KEY_TOKENS in `costs`. */
void rf_litellm_define_tokens(GPtrArray *costs, enum rf_litellm_tokens type, bool has_cached_tokens);
/* Makes a limit one of 0. A policy has no such number, so each request costs more than the limit holds. */
void rf_litellm_limit_zero(rf_limit *limit);
/* Gives a limit the window and the answer of an rpm_limit or a tpm_limit. */
void rf_litellm_limit_minute(rf_limit *limit, int64_t count, bool of_tokens);
/* Gives a limit the window and the answer of a max_budget. `window` has the amount, the period and the alignment. */
void rf_litellm_limit_budget(rf_limit *limit, const struct rf_rule *window);
/* The name by which LiteLLM stores and logs a key, given as `sk-...` or as that name. Free it with g_free(). */
char *rf_litellm_key_hash(const char *key);
