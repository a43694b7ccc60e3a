/* Converts rates and rules into the numbers that gateways take, for exports and for `explain`. */
#pragma once

#include "policy/policy.h"

/* Whether the field is part of the limit's key. */
bool rf_counts_by(const rf_limit *limit, const char *field);
/* The count that `rate` comes to in `period_us`, rounded up. */
int64_t rf_count_in(struct rf_rate rate, int64_t period_us);
/* How long `rate` takes to refill `capacity`, rounded down. */
int64_t rf_refill_us(struct rf_rate rate, int64_t capacity);
/* The same rate, over a period that is a multiple of `unit_us`. */
struct rf_rate rf_rate_in_units(struct rf_rate rate, int64_t unit_us);
struct rf_rule rf_bucket_rule(const struct rf_algorithm *algorithm, struct rf_rate rate, int64_t capacity);
struct rf_rule rf_plain_bucket(struct rf_rate rate, int64_t capacity);
/* Whether the rule is nginx's, with a rate that is no whole number of thousandths of a request a second. */
bool rf_nginx_rounds(const struct rf_rule *rule);
int rf_refusal_status(const rf_limit *limit);
/* The Retry-After for a gateway that can send only a constant: the limit's own, or the longest that one more takes. */
int64_t rf_fixed_retry_after_s(const rf_limit *limit);
/* Whether its one fixed cost is above its capacity, so that it refuses all that it sees. */
bool rf_refuses_all(const rf_limit *limit);
