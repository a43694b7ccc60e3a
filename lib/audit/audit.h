/*
 * Declares the audit, which measures what the callers in a log did, with no limit applied: their peaks, bursts,
 * concurrency and retries. A call is a method, a path and a query; a burst second is a calendar second in which a
 * caller sent more requests than the burst threshold.
 */
#pragma once

#include "audit/breakdown.h"

#define RF_AUDIT_FIELDS                                                                                               \
	(RF_WITH(LOGGED) | RF_WITH(DURATION) | RF_WITH(COST) | RF_WITH(RETRY_AFTER) | RF_WITH(CALL) | RF_WITH(HOST) | \
	 RF_WITH(STATUS))
#define RF_DEFAULT_BURST_THRESHOLD 10

enum rf_peak_window { RF_PEAK_SECOND, RF_PEAK_10_SECONDS, RF_PEAK_MINUTE, RF_PEAK_HOUR, RF_PEAK_DAY, RF_PEAK_WINDOWS };

struct rf_caller_peaks {
	int64_t calendar[RF_PEAK_WINDOWS]; /* the most requests in a window that is aligned with the clock */
	int64_t rolling[RF_PEAK_WINDOWS]; /* the most requests in any span of that length */
	int64_t peak_minute_us; /* the start of the earliest calendar minute that reached the peak */
	int64_t burst_seconds, burst_requests;
	int64_t active_minutes, active_days;
};

/* Figures that only some logs support; the `fields` of the trace's summary say which. */
struct rf_caller_load {
	int64_t logged_refused;
	int64_t cost, peak_minute_cost;
	int64_t peak_concurrency; /* 0 if none of its admitted requests has a duration */
	int64_t duplicates; /* sent while the same call was in flight */
	int64_t opaque_calls, opaque_refusals; /* as in the trace's summary */
};

struct rf_caller_audit {
	struct rf_caller_peaks peaks;
	struct rf_caller_load load;
};

/* How a caller reacts to a refusal. */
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
	int64_t early_retries; /* sent before Retry-After allowed them */
	int64_t recovered; /* refused calls that later succeeded */
	int64_t delay_p50_us; /* from a refusal to its retry */
	int64_t recovery_p50_us, recovery_p95_us; /* from the first refusal to success */
	enum rf_retry_style style;
};

#define RF_BUSIEST_PERIODS 5
#define RF_RECOVERY_PERCENTILES 3

/* The requests of all callers in one second, minute or day. */
struct rf_period_count {
	int64_t start_us, requests;
};

/* The traffic of all callers together. */
struct rf_audit_traffic {
	/* Busiest first, then earliest. Unused entries have no requests. */
	struct rf_period_count busiest_seconds[RF_BUSIEST_PERIODS], busiest_minutes[RF_BUSIEST_PERIODS];
	struct rf_period_count busiest_day;
	GArray *days; /* struct rf_period_count: the days with traffic, in order */
	int64_t burst_seconds; /* seconds in which all callers together exceed the burst threshold */
};

/* The callers for which some figure is above 0: highest first, then busiest first. */
struct rf_caller_ranking {
	uint32_t *callers;
	size_t count;
};

enum rf_burst_spread {
	RF_BURSTS_NONE,
	RF_BURSTS_TOO_FEW_TO_TELL, /* too few callers, or too few requests in bursts */
	RF_BURSTS_CONCENTRATED, /* the top callers send at least half of them, and could get a tier of their own */
	RF_BURSTS_WIDESPREAD,
};

struct rf_audit_bursts {
	int64_t callers, requests; /* the callers with a burst second, and their requests in those seconds */
	int64_t top_callers, top_requests; /* the same for those with most such requests, up to 5% of all callers */
	enum rf_burst_spread spread;
	int64_t peak_second; /* the most requests that one caller sent in a calendar second */
	struct rf_caller_ranking burstiest; /* by requests in bursts; then the others, by rf_peak_to_mean() */
};

/* The refusals that the log shows. */
struct rf_audit_refusals {
	int64_t requests;
	struct rf_caller_ranking most_refused;
	int64_t retries, recovered; /* RF_ABSENT if the audit has no `retries` */
	struct {
		int percent;
		int64_t duration_us; /* from a call's first refusal to its success; RF_ABSENT if none recovered */
	} recovery[RF_RECOVERY_PERCENTILES];
};

/* Requests that were sent while the caller had the same call in flight. */
struct rf_audit_duplicates {
	int64_t requests;
	uint32_t top_caller; /* the caller that sent most of them, if there are any */
};

typedef struct rf_audit {
	rf_input *input;
	int64_t burst_threshold;
	struct rf_caller_audit *callers;
	struct rf_caller_retries
		*retries; /* by caller; NULL if the log has no refusals, or cannot tell most refused calls apart */
	const uint32_t *busiest_first; /* every caller; the trace owns the array */

	struct rf_audit_traffic traffic;
	struct rf_audit_bursts bursts;
	struct rf_audit_refusals refusals;
	struct rf_audit_duplicates duplicates;
	int64_t cost; /* of all requests; it saturates at INT64_MAX */

	struct rf_cost_audit *costs; /* optional: set it from audit/costs.h, and the audit owns it */
	rf_breakdown *breakdown; /* by the role that was asked for, or NULL */
	/* Traffic that a limit should probably not be fitted to. */
	rf_breakdown *hosts; /* NULL unless there are several, and the user has not chosen among them */
	char **health_checks; /* conditions for --exclude; ends in NULL */
} rf_audit;

/* The input needs RF_AUDIT_FIELDS, and must outlive the audit. */
rf_audit *rf_audit_run(rf_input *input, int64_t burst_threshold, GError **error);
/* Adds the `breakdown` by a role, which may be NULL, and the `hosts` and `health_checks`. */
bool rf_audit_break_down(rf_audit *audit, const char *by_role, GError **error);
void rf_audit_free(rf_audit *audit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_audit, rf_audit_free)

/* The caller's busiest minute divided by its mean over the minutes in which it sent requests. */
double rf_peak_to_mean(const rf_audit *audit, size_t caller);
