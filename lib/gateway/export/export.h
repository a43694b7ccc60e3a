/* Writes a policy as a gateway's configuration. */
#pragma once

#include "gateway/config/config.h"
#include "gateway/gateway.h"
#include "replay/setup/caller_facts.h"

/* All but the policy is optional. */
struct rf_export_request {
	const rf_policy *policy; /* checked, and with its callers' names not masked */
	/* Each is FIELD for the caller, or ROLE=FIELD, as rf_parse_attribute() reads it; ends in NULL. */
	const char *const *keys;
	const char *tier; /* the attribute of a request that holds its tier */
	const char *callers_file; /* a CSV with the real names behind fingerprints and shortened keys */
	const rf_log_settings *input; /* the policy's `input`, with the command's flags applied */
	rf_caller_facts *facts; /* from logs, which tell the callers' tiers */
	const char *listen, *backend; /* addresses, for the configurations that must name them */
	/* Write a shadow: a dry run that stands beside the limits in force, and only logs what it would refuse. */
	bool shadow;
};

/*
 * Returns the configuration's text, which the config owns. The config's notes say where the gateway is looser than the
 * policy or decides differently. It fails if a caller would lose its tier, or if the gateway would count by another key
 * than the policy's. `as_run` gets the policy that the gateway would really enforce: its first tier is the default, and
 * its `callers` list the callers of all other tiers.
 */
const char *rf_export(const struct rf_gateway *gateway, const struct rf_export_request *request, rf_config *config,
		      rf_policy **as_run, GError **error);
