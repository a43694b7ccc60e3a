/*
 * Generates repeatable synthetic traffic from a seed. Its callers are steady integrations, AI agents that send bursts
 * of requests, and occasional visitors, on three tiers.
 */
#pragma once

#include "base/calendar.h"

enum shape {
	SHAPE_USUAL, /* callers' sizes follow Zipf's law */
	SHAPE_ONE_HEAVY, /* one caller sends 90% */
	SHAPE_ALL_NEW, /* every request has a caller of its own */
	SHAPE_ONE_SECOND, /* every request arrives within one second */
};

struct scenario {
	uint64_t seed;
	int64_t lines, caller_count;
	struct rf_span span;
	struct rf_share agents;
	enum shape shape;
	/* With a burst above 0, the gateway enforces this token bucket, and callers retry. */
	struct rf_rate rate;
	int64_t burst;
};

struct request {
	int64_t arrival_us, duration_us;
	int64_t caller; /* from 1 */
	const char *tier, *agent, *method;
	const char *path; /* followed by `resource`, if that is above 0 */
	int64_t resource, cost, bytes, retry_after_s;
	int status;
	uint64_t id;
};

/*
 * Calls `write` for exactly `lines` requests plus their retries, in the order in which they end, as a gateway logs
 * them.
 */
void generate_traffic(const struct scenario *scenario, void (*write)(void *context, const struct request *request),
		      void *context);
