/* Finds the limits that a probe meets, by running it again with each counter at each of its thresholds. */
#pragma once

#include "gateway/haproxy/transaction.h"

/* Where a limit stands in the configuration; the `origin` of its struct rf_applied_limit. */
struct rf_haproxy_origin {
	const struct rf_haproxy_proxy *frontend;
	const struct rf_haproxy_table *table;
	enum rf_haproxy_data_type type;
	const struct rf_haproxy_rule *tracker;
	const struct rf_haproxy_rule *answer; /* the rule that refuses; NULL if none does */
	GArray *thresholds; /* struct rf_haproxy_threshold: each comparison with the counter */
	int64_t bound; /* the count of earlier requests at which the limit is reached */
};

/* `start` is as for rf_haproxy_run(), and `first` is its run with empty counters. */
void rf_haproxy_apply_limits(const struct rf_haproxy_transaction *start, const struct rf_haproxy_transaction *first);
