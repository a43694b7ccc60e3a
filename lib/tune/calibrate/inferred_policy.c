/* Makes the policy that holds a calibration's inferred limits: as the user's own, or as a provider's. */
#include "input/details.h"
#include "log/format/roles.h"
#include "log/text/models.h"
#include "log/text/scan.h"
#include "trace/amount.h"
#include "tune/calibrate/calibrate.h"

#define PROVIDER "provider"

/* A gateway's log shows its own refusals. A table with tokens, or with no callers, is a record of outbound calls. */
bool rf_logs_outbound_calls(const rf_input *input)
{
	const GPtrArray *sources = input->details->sources;
	for (guint i = 0; i < sources->len; i++) {
		const struct rf_source *source = sources->pdata[i];
		const char *const *mapping = (const char *const *)source->mapping;
		if (source->requests == 0 || !source->format)
			continue;
		bool names_callers = rf_value_of_role(mapping, "caller") || rf_value_of_role(mapping, "address");
		bool has_tokens =
			rf_maps_model_calls(source->format, mapping) || rf_source_has_amount(source, RF_PROMPT_TOKENS);
		if (!rf_is_among(rf_str_of(source->format), "csv json logfmt") || (names_callers && !has_tokens))
			return false;
	}
	return true;
}

/* A provider's limit is for all callers unless it says otherwise, which a log of one caller cannot show. */
static rf_yaml *providers_limit(const rf_limit *limit, bool has_one_caller)
{
	g_autoptr(rf_limit) copy = rf_limit_copy(limit);
	if (rf_limit_is_per(limit, "all"))
		g_clear_pointer(&copy->per, g_strfreev);
	rf_yaml *map = rf_limit_yaml(copy);
	if (!has_one_caller && rf_limit_is_per(limit, "caller") && !rf_yaml_get(map, "per"))
		rf_yaml_add_text(map, "per", "caller");
	return map;
}

/* The chain does not retry, so that a replay makes the calls that the log has. */
bool rf_give_limits_to_provider(rf_policy *policy, const rf_input *input, GError **error)
{
	policy->written.providers = rf_yaml_new(RF_YAML_MAP);
	rf_yaml *provider = rf_yaml_add(policy->written.providers, PROVIDER, rf_yaml_new(RF_YAML_MAP));
	rf_yaml *limits = rf_yaml_add(provider, "limits", rf_yaml_new(RF_YAML_LIST));
	for (guint i = 0; i < policy->limits->len; i++)
		rf_yaml_add(
			limits, NULL,
			providers_limit(policy->limits->pdata[i], rf_trace_summary(input->trace)->caller_count == 1));
	rf_policy_clear_limits(policy);

	policy->written.chains = rf_yaml_new(RF_YAML_MAP);
	rf_yaml *chain = rf_yaml_add(policy->written.chains, "default", rf_yaml_new(RF_YAML_MAP));
	chain->flow = true;
	rf_yaml_add_text(rf_yaml_add(chain, "providers", rf_yaml_new(RF_YAML_LIST)), NULL, PROVIDER);
	rf_yaml_add_count(chain, "retries", 0);
	return rf_policy_check(policy, error);
}
