/*
 * Generates repeatable synthetic traffic from a seed. Its callers are steady integrations, AI agents that send bursts
 * of requests, and occasional visitors, on three tiers. Unless it is plain, it also has what real logs have: see
 * other_traffic.c.
 */
#pragma once

#include "base/calendar.h"

#define API_HOST "api.example.com"
#define HEALTH_CHECKER (-1) /* a request's `caller` */

enum shape {
	SHAPE_USUAL, /* callers' sizes follow Zipf's law, and there is other traffic among them */
	SHAPE_PLAIN, /* only customers, on one host, who keep their plans; as in the shapes below */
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
	bool has_key;
	const char *host, *tier, *agent, *method;
	const char *path; /* followed by `resource`, if that is above 0 */
	int64_t resource, cost, bytes, retry_after_s;
	int status;
	bool is_limited; /* the gateway's bucket sees it */
	uint64_t id;
};

/*
 * Calls `write` for exactly `lines` requests plus their retries, in the order in which they end, as a gateway logs
 * them.
 */
void generate_traffic(const struct scenario *scenario, void (*write)(void *context, const struct request *request),
		      void *context);
