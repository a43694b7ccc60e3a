/* A policy's limit has one cost, charged at one time. This chooses the nearest to Envoy's two, and notes the rest. */
#include "gateway/envoy/costs.h"

bool rf_envoy_set_costs(struct rf_envoy_log *log, struct rf_applied_limit *applied, struct rf_envoy_cost on_request,
			struct rf_envoy_cost on_response)
{
	rf_config *config = log->import->config;
	const char *format = on_response.format ? on_response.format : on_request.format;

	applied->rule.on_completion = on_response.format || on_response.number;
	/* Where the command has no value, Envoy charges nothing. */
	applied->cost = format ? 0 : on_request.number + on_response.number;
	applied->cost_logged = format != NULL;
	/* A refused request has no response of the backend's to tell its cost. */
	if (on_response.format)
		applied->rule.count_refused = false;
	if (applied->rule.on_completion && (on_request.format || on_request.number))
		rf_config_note(config, applied->place,
			       "Envoy charges a request as it arrives and again as it ends; the policy charges %s",
			       format ? "only the logged cost, at the end" : "both costs at the end");
	log->cost_format = log->cost_format ? log->cost_format : format;
	if (format && !g_str_equal(format, log->cost_format))
		rf_config_note(config, applied->place,
			       "this limit charges %s, but a log has one cost: the policy charges it %s", format,
			       log->cost_format);
	return format || applied->cost > 0;
}
