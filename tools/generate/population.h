/* Defines the synthetic callers, and when each makes a visit, which is a short series of requests. */
#pragma once

#include "traffic.h"

enum caller_kind { KIND_STEADY, KIND_AGENT, KIND_VISITOR };

enum retry_style { RETRY_NONE, RETRY_AT_ONCE, RETRY_FIXED, RETRY_BACKOFF, RETRY_AFTER, RETRY_STYLE_COUNT };

/* A kind of request. */
struct endpoint {
	int percent; /* of a customer's requests */
	const char *method, *path;
	int64_t resources, typical_ms, cost;
	int status; /* if it is always the same */
};

struct caller {
	enum caller_kind kind;
	enum retry_style retry_style;
	int64_t number; /* of its key and its address */
	bool has_key;
	const char *host, *tier, *agent;
	const char *later_tier; /* if set, its plan from `change_us` on */
	int64_t change_us;
	const struct endpoint *endpoint; /* if set, the only one that it calls */
	bool keeps_time; /* it visits at fixed intervals, day and night */
	struct rf_span active;
	int64_t mean_gap_us; /* between two visits */
	int64_t least_requests, most_requests; /* in a visit */
	int64_t request_gap_us; /* the longest gap between the requests of a visit */
	uint64_t seed, draws;
};

/*
 * Returns the struct caller who together send about `requests` requests: the customers, largest first, then the rest.
 */
GArray *population_new(const struct scenario *scenario, int64_t requests);
/* The share of the requests that other_traffic_add() brings. */
#define OTHER_TRAFFIC_PERCENT 15
/* Moves some customers to another host or plan, and adds callers that are no customers, or behave like none. */
void other_traffic_add(GArray *callers, const struct scenario *scenario, int64_t requests);
/* The caller's next random number, from 0 to bound - 1. */
int64_t caller_draw(struct caller *caller, int64_t bound);
int64_t caller_first_visit_us(struct caller *caller);
int64_t caller_next_visit_us(struct caller *caller, int64_t now_us);
