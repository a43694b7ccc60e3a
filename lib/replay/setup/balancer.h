/* The load balancer: chooses the replica that an attempt goes to. The engine and the grid share it, so they agree. */
#pragma once

#include "base/random.h"
#include "policy/sections/deployment.h"
#include "trace/block.h"

enum rf_draw { RF_DRAW_REPLICA, RF_DRAW_JITTER, RF_DRAW_FAILURE, RF_DRAW_INCIDENT };

/* Random bits for one purpose. A caller's requests are numbered from 0, and a request's attempts from 1. */
static inline uint64_t rf_attempt_bits(uint64_t caller_seed, uint64_t request, int attempt, enum rf_draw purpose)
{
	return rf_mix(rf_mix(caller_seed, request), (uint64_t)attempt << 8 | purpose);
}

struct rf_dispatch {
	uint64_t caller_seed, request;
	int attempt;
	uint64_t balanced_before; /* how many of the caller's attempts were balanced before */
	const struct rf_block *block;
	size_t row;
};

/* Returns the replica's number, from 0. With the balancer `logged`, that is the replica's id in the trace. */
static inline uint32_t rf_balance(const rf_deployment *deployment, struct rf_dispatch dispatch)
{
	uint64_t home = (uint64_t)rf_below(dispatch.caller_seed, deployment->replicas);
	switch (deployment->balancer) {
	case RF_ROUND_ROBIN:
		return (uint32_t)((home + dispatch.balanced_before) % (uint64_t)deployment->replicas);
	case RF_RANDOM:
		return (uint32_t)rf_below(
			rf_attempt_bits(dispatch.caller_seed, dispatch.request, dispatch.attempt, RF_DRAW_REPLICA),
			deployment->replicas);
	case RF_HASHED:
		return (uint32_t)home;
	default:
		return dispatch.block->replica[dispatch.row];
	}
}
