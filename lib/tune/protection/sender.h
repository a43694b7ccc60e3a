/* Sends imagined requests through the replay's own engine, so that a threat gets what a log of it would. */
#pragma once

#include "replay/setup/caller_facts.h"
#include "tune/protection/chain.h"

/* It keeps its last trace for the next call, so the traffic that it gets must differ only in its route. */
typedef struct rf_threat_sender {
	int64_t sent, span_us;
	rf_fields fields;
	rf_input *input;
	rf_caller_facts *facts;
	GError *error; /* of the first replay that failed */
} rf_threat_sender;

void rf_threat_sender_clear(rf_threat_sender *sender);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_threat_sender, rf_threat_sender_clear)

/*
 * How many are served of `sent` requests of one caller, evenly spaced over `span_us`, and never retried by it. The
 * limits are from rf_limits_seeing(). `chain` may be NULL.
 */
int64_t rf_threat_send(rf_threat_sender *sender, const GPtrArray *limits, const rf_threat_chain *chain,
		       const struct rf_threat_traffic *traffic, int64_t sent, int64_t span_us);
