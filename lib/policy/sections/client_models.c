/* Lists the client models: common ways to retry, and what some libraries do by default. */
#include "policy/sections/client_models.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define DELAY_KEYS LIST("attempts", "delay", "jitter", "retry_on")
#define BACKOFF_KEYS LIST("attempts", "base", "cap", "jitter", "retry_on")
#define ERRORS LIST("4xx", "5xx")
#define SDK_STATUSES LIST("408", "409", "429", "5xx")

/* It takes a closed connection for an error that may pass. */
#define RECONNECTS .retries[RF_NO_RESPONSE] = true
#define OBEYS_RETRY_AFTER .jitter = RF_NO_JITTER, .obeys_us = RF_LONGEST_DEADLINE_US, .jitters_header = true
#define SDK_BACKOFF                                                                                          \
	.attempts = 3, .base_us = 500 * RF_MS_US, .cap_us = 8 * RF_SECOND_US, .jitter = RF_SHORTER_BY(1, 4), \
	.reads_ms = true, RECONNECTS
#define BOTOCORE_BACKOFF .base_us = RF_SECOND_US, .jitter = RF_SHORTER_BY(1, 1), RECONNECTS

const struct rf_client_model rf_client_models[] = {
	{ "none", LIST(NULL), { .attempts = 1, .jitter = RF_NO_JITTER } },
	{ "immediate", DELAY_KEYS, { .attempts = 3, .jitter = RF_NO_JITTER, RECONNECTS }, ERRORS },
	{ "fixed",
	  DELAY_KEYS,
	  { .attempts = 3, .base_us = RF_SECOND_US, .cap_us = RF_SECOND_US, .jitter = RF_NO_JITTER, RECONNECTS },
	  ERRORS },
	{ "backoff",
	  BACKOFF_KEYS,
	  { .attempts = 3, .base_us = RF_SECOND_US, .cap_us = RF_MINUTE_US, .jitter = RF_NO_JITTER, RECONNECTS },
	  ERRORS },
	{ "retry-after",
	  LIST("attempts", "jitter"),
	  { .attempts = 3, OBEYS_RETRY_AFTER },
	  .retry_with_header_on = ERRORS },
	{ "paced",
	  LIST("attempts", "jitter"),
	  { .attempts = 1, OBEYS_RETRY_AFTER, .paces = true },
	  .retry_with_header_on = ERRORS },
	{ "sequential",
	  LIST("attempts", "jitter"),
	  { .attempts = 1, OBEYS_RETRY_AFTER, .workers = 1 },
	  .retry_with_header_on = ERRORS },
	{ "openai", BACKOFF_KEYS, { SDK_BACKOFF, .obeys_us = 2 * RF_MINUTE_US }, SDK_STATUSES },
	{ "openai-node",
	  BACKOFF_KEYS,
	  { SDK_BACKOFF, .obeys_us = RF_MINUTE_US, .too_long = RF_TOO_LONG_BACK_OFF },
	  SDK_STATUSES },
	/* These two wait as long as their language's timer can. */
	{ "anthropic",
	  BACKOFF_KEYS,
	  { SDK_BACKOFF, .obeys_us = 4294967 * RF_SECOND_US, .too_long = RF_TOO_LONG_SHORTEN },
	  SDK_STATUSES },
	{ "anthropic-node",
	  BACKOFF_KEYS,
	  { SDK_BACKOFF, .obeys_us = INT32_MAX * RF_MS_US, .too_long = RF_TOO_LONG_BACK_OFF },
	  SDK_STATUSES },
	/* botocore's default mode, which it calls legacy. Its wait has no cap. */
	{ "aws",
	  BACKOFF_KEYS,
	  { BOTOCORE_BACKOFF, .attempts = 5, .cap_us = RF_LONGEST_DEADLINE_US },
	  LIST("429", "500", "502", "503", "504", "509") },
	/*
	 * Its standard mode has 500 retry tokens: a retry costs 5, and a success earns 1. It knows throttling by AWS's
	 * error code, which a 429 is taken to carry.
	 */
	{ "aws-standard",
	  BACKOFF_KEYS,
	  { BOTOCORE_BACKOFF, .attempts = 3, .cap_us = 20 * RF_SECOND_US, .budget = 100 },
	  LIST("429", "500", "502", "503", "504") },
	/* Retry(3). `retry_on` is its status_forcelist, `base` its backoff_factor, and `cap` its backoff_max. */
	{ "urllib3",
	  LIST("attempts", "base", "cap", "retry_on"),
	  { .attempts = 4,
	    .cap_us = 2 * RF_MINUTE_US,
	    .jitter = RF_NO_JITTER,
	    .obeys_us = 6 * RF_HOUR_US,
	    .too_long = RF_TOO_LONG_SHORTEN,
	    .retries_first_at_once = true,
	    .idempotent_only = true,
	    RECONNECTS },
	  .retry_with_header_on = LIST("413", "429", "503") },
};
