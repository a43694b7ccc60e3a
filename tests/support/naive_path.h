/*
 * A naive simulation of the whole path under one policy. It has no events or queues: at each step it looks at every
 * request, and lets the one act that is due first.
 */
#pragma once

#include "replay/engine/replay.h"

#define CALLERS 5
#define REPLICAS 3
#define REQUESTS 400
#define SECOND RF_SECOND_US

enum store { SHARED, LOCAL, FAILING };

struct variant {
	bool obeys, queues, spreads;
	enum store store;
};

enum state { ARRIVING, NEEDS_WORKER, SENDING, CALLING, QUEUED, IN_CALL, DONE };
enum answer { SERVED, ERROR, TIMED_OUT, PAST_DEADLINE };

struct request {
	int64_t arrival_us, duration_us, tokens;
	uint32_t caller, replica;
	enum state state;
	int64_t due_us, turn, since_us, queued_us;
	int64_t admitted_us, own_admitted_us; /* when our reserves were taken */
	int attempts, provider, retries, our_counters, own_counters;
	bool in_chain, has_own_slot, has_fallen_back;
	enum answer answer;
};

struct window {
	int64_t number, used;
};

/* The shared counters, or one replica's. */
struct counters {
	struct window ours[CALLERS], our_tokens[CALLERS], own_tokens;
	int64_t full_at_us; /* our bucket for provider a */
	int64_t failures, failing_since_us, cooling_until_us;
	bool cools_for_refusal;
};

/* A call that provider a works on, whether or not we still wait for it. */
struct work {
	int64_t start_us, end_us, tokens;
};

struct naive {
	struct variant variant;
	struct request requests[REQUESTS];
	int64_t now_us, turns;
	struct counters counters[1 + REPLICAS];
	struct window real[2], real_tokens[2];
	struct work work[REQUESTS];
	int64_t work_count, credits[2];
	int64_t workers[CALLERS], failures[CALLERS], open_until_us[CALLERS];

	int64_t attempts, refused_requests, price, lost[CALLERS], longest_us, longest_queue_us, slow, long_queued;
	struct rf_layer_counts layers[RF_LAYERS];
	struct rf_provider_counts providers[2];
};

#define EACH_REQUEST(one, naive) \
	for (struct request *one = (naive)->requests; one < (naive)->requests + REQUESTS; one++)

/* The text of the policy that is simulated. */
char *naive_policy(struct variant variant);
/* Simulates the requests, whose first five members are set, and leaves the figures in `naive`. */
void naive_run(struct naive *naive);
