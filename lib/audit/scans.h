/* Declares the scans of one caller's requests that make up an audit. Each expects a cursor that is at its start. */
#pragma once

#include "audit/audit.h"
#include "containers/heap.h"
#include "containers/histogram.h"
#include "trace/pass.h"

void rf_scan_peaks(rf_cursor *cursor, const rf_zone *zone, int64_t burst_threshold, struct rf_caller_peaks *peaks);

/* The requests in flight. This is working memory, which one thread reuses from caller to caller. */
typedef struct rf_open_requests rf_open_requests;
rf_open_requests *rf_open_requests_new(void);
void rf_open_requests_free(rf_open_requests *in_flight);
void rf_scan_load(rf_cursor *cursor, rf_open_requests *in_flight, bool has_opaque_calls, struct rf_caller_load *load);

/* The working memory of rf_scan_retries(), reused likewise. `resolution_us` is that of the log's time stamps. */
typedef struct rf_retry_watch rf_retry_watch;
rf_retry_watch *rf_retry_watch_new(int64_t resolution_us);
void rf_retry_watch_free(rf_retry_watch *tracker);
/* Fills `retries`, and adds the time that each refused call took to succeed to `recovery_us`. */
void rf_scan_retries(rf_cursor *cursor, rf_retry_watch *tracker, struct rf_caller_retries *retries,
		     struct rf_histogram *recovery_us);
