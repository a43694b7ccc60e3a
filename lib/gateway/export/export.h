/* A policy as a gateway's configuration. */
#pragma once

#include "gateway/config/config.h"
#include "gateway/gateway.h"
#include "replay/setup/caller_facts.h"

/* All but the policy is optional. */
struct rf_export_request {
	const rf_policy *policy; /* checked, and not masked */
	const char *const
		*keys; /* each FIELD for the caller, or ROLE=FIELD, as rf_parse_attribute() reads it; ends in NULL */
	const char *tier; /* the field of a request that holds its tier */
	const char *callers_file; /* a CSV with the real names behind fingerprints and shortened keys */
	const rf_log_settings *input; /* the policy's `input` under the flags */
	rf_caller_facts *facts; /* of logs, which tell the callers' tiers */
	const char *listen, *backend; /* for the configurations that must name them */
	bool shadow;
};

/*
 * The text, which the config owns; where the gateway is looser or decides differently is in the config's notes. It
 * fails if a caller would lose its tier, or if the gateway would count by another key than the policy's. `as_run`
 * gets the policy that the gateway would really enforce, whose first tier is the default and whose `callers` name
 * all others.
 */
const char *rf_export(const struct rf_gateway *gateway, const struct rf_export_request *request, rf_config *config,
		      rf_policy **as_run, GError **error);
