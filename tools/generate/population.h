/* Defines the synthetic callers, and when each makes a visit, which is a short series of requests. */
#pragma once

#include "traffic.h"

enum caller_kind { KIND_STEADY, KIND_AGENT, KIND_VISITOR };

enum retry_style { RETRY_NONE, RETRY_AT_ONCE, RETRY_FIXED, RETRY_BACKOFF, RETRY_AFTER, RETRY_STYLE_COUNT };

struct caller {
	enum caller_kind kind;
	enum retry_style retry_style;
	const char *tier, *agent;
	struct rf_span active;
	int64_t mean_gap_us; /* between two visits */
	int64_t least_requests, most_requests; /* in a visit */
	int64_t request_gap_us; /* the longest gap between the requests of a visit */
	uint64_t seed, draws;
};

/* Returns callers who together send about `requests` requests, the largest first. Free the array with g_free(). */
struct caller *population_new(const struct scenario *scenario, int64_t requests);
/* The caller's next random number, from 0 to bound - 1. */
int64_t caller_draw(struct caller *caller, int64_t bound);
int64_t caller_first_visit_us(struct caller *caller);
int64_t caller_next_visit_us(struct caller *caller, int64_t now_us);
