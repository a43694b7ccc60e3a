/* HAProxy's conditions (`if abuse !{ src 10.0.0.0/8 }`) for a probe, whose counters have no value. */
#pragma once

#include "gateway/haproxy/sample.h"

#define RF_NO_BOUND INT64_MAX

/* A condition holds always, never, or depending on whether any counter is over its bound. */
struct rf_truth {
	enum { RF_TRUTH_NEVER, RF_TRUTH_ALWAYS, RF_TRUTH_OVER, RF_TRUTH_NOT_OVER, RF_TRUTH_MIXED } when;
	int64_t bounds[RF_HAPROXY_SLOTS][RF_HAPROXY_COUNTERS];
};

typedef struct rf_haproxy_condition rf_haproxy_condition;

/* Whether `wanted` holds for the fetch of some ACL in the rule's condition. */
bool rf_haproxy_condition_fetches(const struct rf_directive *rule, bool (*wanted)(const char *fetch, void *context),
				  void *context);

/* The config owns it. The hosts that it names are added to the import's. */
const rf_haproxy_condition *rf_haproxy_condition_new(struct rf_import *import, const struct rf_directive *rule,
						     GError **error);
struct rf_truth rf_haproxy_condition_evaluate(const rf_haproxy_condition *condition,
					      struct rf_haproxy_request *request);
