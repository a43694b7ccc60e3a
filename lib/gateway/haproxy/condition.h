/*
 * Evaluates HAProxy's conditions, such as `if abuse !{ src 10.0.0.0/8 }`, for a probe: an imagined request (see
 * gateway/import/probe.h). A probe's counters have no value, so the result may depend on them.
 */
#pragma once

#include "gateway/haproxy/sample.h"

#define RF_NO_BOUND INT64_MAX

/*
 * When a condition holds: never, always, if some counter is over its bound, if none is, or in a way that mixes these
 * and cannot be modelled. `bounds` has RF_NO_BOUND for each counter that the condition does not test.
 */
struct rf_truth {
	enum { RF_TRUTH_NEVER, RF_TRUTH_ALWAYS, RF_TRUTH_OVER, RF_TRUTH_NOT_OVER, RF_TRUTH_MIXED } when;
	int64_t bounds[RF_HAPROXY_SLOTS][RF_HAPROXY_COUNTERS];
};

typedef struct rf_haproxy_condition rf_haproxy_condition;

/* Whether `wanted` is true of the fetch (such as `src` or `path`) of some ACL in the rule's condition. */
bool rf_haproxy_condition_fetches(const struct rf_directive *rule, bool (*wanted)(const char *fetch, void *context),
				  void *context);

/* The config owns it. The hosts that it names are added to the import's. */
const rf_haproxy_condition *rf_haproxy_condition_new(struct rf_import *import, const struct rf_directive *rule,
						     GError **error);
struct rf_truth rf_haproxy_condition_evaluate(const rf_haproxy_condition *condition,
					      struct rf_haproxy_request *request);
