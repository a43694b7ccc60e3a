/* What callers did: their peaks, bursts, concurrency and retries. */
#pragma once

#include "input/input.h"

#define RF_AUDIT_FIELDS (RF_WITH(LOGGED) | RF_WITH(DURATION) | RF_WITH(COST) | RF_WITH(RETRY_AFTER) | RF_WITH(CALL))
#define RF_DEFAULT_BURST_THRESHOLD 10

enum rf_peak_window { RF_PEAK_SECOND, RF_PEAK_10_SECONDS, RF_PEAK_MINUTE, RF_PEAK_HOUR, RF_PEAK_DAY, RF_PEAK_WINDOWS };

struct rf_caller_peaks {
	int64_t calendar[RF_PEAK_WINDOWS];
	int64_t rolling[RF_PEAK_WINDOWS]; /* in any span of that length */
	int64_t peak_minute_us; /* the start of the first such minute */
	int64_t burst_seconds, burst_requests;
	int64_t active_minutes, active_days;
};

/* Figures that only some logs give: check the trace's fields first. */
struct rf_caller_load {
	int64_t logged_refused;
	int64_t cost, peak_minute_cost;
	int64_t peak_concurrency; /* 0 if none of its admitted requests has a duration */
	int64_t duplicates; /* sent while the same call was in flight */
};

struct rf_caller_audit {
	struct rf_caller_peaks peaks;
	struct rf_caller_load load;
};

enum rf_retry_style {
	RF_RETRY_UNKNOWN, /* too few refusals to tell */
	RF_RETRY_NONE,
	RF_RETRY_IMMEDIATE,
	RF_RETRY_FIXED,
	RF_RETRY_BACKOFF,
	RF_RETRY_AFTER,
	RF_RETRY_IRREGULAR,
};

struct rf_caller_retries {
	int64_t retries;
	int64_t early_retries; /* before Retry-After allowed */
	int64_t recovered; /* refused calls that later succeeded */
	int64_t delay_p50_us; /* from a refusal to its retry */
	int64_t recovery_p50_us, recovery_p95_us; /* from the first refusal to success */
	enum rf_retry_style style;
};

typedef struct rf_audit {
	rf_input *input;
	int64_t burst_threshold;
	struct rf_caller_audit *callers;
	struct rf_caller_retries *retries; /* by caller; NULL if the log has no refusals, or no paths */
	struct rf_histogram *recovery_us; /* of all callers; NULL likewise */
} rf_audit;

/* The input needs RF_AUDIT_FIELDS, and must outlive the audit. */
rf_audit *rf_audit_run(rf_input *input, int64_t burst_threshold, GError **error);
void rf_audit_free(rf_audit *audit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_audit, rf_audit_free)
