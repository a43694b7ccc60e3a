/*
 * Tells whether a quota's period outlasts the log, since a week's traffic neither fits nor tests a month's allowance.
 */
#pragma once

#include "input/input.h"
#include "limiter/limiter.h"

/* The most days that the input has, within `span`, of any one of the rule's periods; 0 if it has a whole one. */
int64_t rf_quota_days_seen(const rf_input *input, struct rf_span span, const struct rf_rule *rule);
/*
 * The time by which to divide the log's totals for its pace: from its first request to its last, and then its longest
 * pause, so that five working days count as five days. It is at most the log's calendar days, and at least an hour.
 */
int64_t rf_logged_us(const rf_input *input, struct rf_span span);
