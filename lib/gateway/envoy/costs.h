/* Gives an imported limit the costs that Envoy charges it, when a request arrives and when its response ends. */
#pragma once

#include "gateway/envoy/log.h"
#include "gateway/import/probe.h"

/* One hits_addend. */
struct rf_envoy_cost {
	int64_t number;
	const char *format; /* if not NULL, the command whose value is the cost */
};

/* Returns false if nothing is ever charged, so that the limit refuses nothing. */
bool rf_envoy_set_costs(struct rf_envoy_log *log, struct rf_applied_limit *applied, struct rf_envoy_cost on_request,
			struct rf_envoy_cost on_response);
