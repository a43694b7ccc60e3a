/* What becomes of each request in a trial, on the whole path. */
#pragma once

#include "replay/engine/trials.h"

struct rf_request_result {
	uint32_t caller;
	int tier;
	int64_t arrival_us, sent_us; /* of its first attempt; RF_NEVER if it made none */
	int64_t queued_us, held_us; /* its waits in queues, and how long limits held it */
	bool logged_refused;
	bool refused; /* its first attempt came back refused */
	bool ever_refused; /* some attempt did */
	const rf_limit
		*limit; /* of its first refusal; NULL if it had none, or if that was in an outage or an incident */
	enum rf_layer refusing_layer; /* of that refusal */
	enum rf_request_end end;
	enum rf_layer layer; /* that lost it */
};

static inline bool rf_result_is_lost(const struct rf_request_result *result)
{
	return result->end != RF_END_DONE;
}

/* A request is hit if its first attempt is refused, or if it is lost. */
static inline bool rf_result_is_hit(const struct rf_request_result *result)
{
	return result->refused || rf_result_is_lost(result);
}

/* Whether its client gave it up, though nothing refused it: for a deadline, say. */
static inline bool rf_result_is_given_up(const struct rf_request_result *result)
{
	return result->end == RF_END_LOST && !result->ever_refused;
}

typedef void rf_result_fn(void *context, const struct rf_request_result *result);

/*
 * As rf_trial_run(), but shows each request once. A caller's come in order of arrival, except that without clients one
 * that a limit holds can come after a later one.
 */
bool rf_trial_results(rf_trial_runner *runner, rf_cursor *cursor, const struct rf_trial *trial, rf_result_fn *see,
		      void *context);
