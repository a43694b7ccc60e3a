/* Declares the last steps of an audit, which turn the trace's summary and each caller's figures into totals. */
#pragma once

#include "audit/audit.h"
#include "containers/histogram.h"

/* Fills `traffic` from the trace's count of requests in each second. */
void rf_audit_count_traffic(rf_audit *audit);

/*
 * Fills `bursts`, `refusals`, `duplicates` and `cost` from `callers` and `retries`. `recovery_us` has the recovery
 * times of all callers, and is read only if the audit has `retries`.
 */
void rf_audit_sum_callers(rf_audit *audit, const struct rf_histogram *recovery_us);
