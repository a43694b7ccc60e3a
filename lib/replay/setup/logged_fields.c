/* Finds which fields of the logs named the callers and their tiers, and records them in a policy's `fitted_to`. */
#include "replay/setup/logged_fields.h"

#include "input/details.h"

/* A format may map a field that no line fills, as the combined format does with the user. */
static bool is_unused_for_callers(const struct rf_source *source, const char *name, bool has_alternatives)
{
	if (source->callers[RF_CALLER_IDENTITY])
		return false;
	return !source->callers[RF_CALLER_KEY] ||
	       (has_alternatives && g_regex_match_simple("user", name, G_REGEX_CASELESS | G_REGEX_RAW, 0));
}

char *rf_logged_field(const rf_input *input, const char *role)
{
	const GPtrArray *sources = input->details->sources;
	g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, g_free, true);

	for (size_t i = 0; i < sources->len; i++) {
		const struct rf_source *source = sources->pdata[i];
		const char *field = rf_value_of_role((const char *const *)source->mapping, role);
		g_auto(GStrv) alternatives = g_strsplit(field && source->requests ? field : "", "|", -1);

		for (char **name = alternatives; *name; name++) {
			bool unused =
				g_str_equal(role, "caller") && is_unused_for_callers(source, *name, alternatives[1]);
			if (!unused && !g_ptr_array_find_with_equal_func(names, *name, g_str_equal, NULL))
				g_ptr_array_add(names, g_strdup(*name));
		}
	}
	return names->len ? g_strjoinv("|", (char **)names->pdata) : NULL;
}

bool rf_logs_state_orgs(const rf_input *input)
{
	const GPtrArray *sources = input->details->sources;

	for (size_t i = 0; i < sources->len; i++) {
		const struct rf_source *source = sources->pdata[i];
		if (source->requests && !(source->format && g_str_has_suffix(source->format, "litellm")))
			return false;
	}
	return sources->len > 0;
}

char *rf_logged_caller_field(const rf_input *input)
{
	return rf_logged_field(input, "caller");
}

/* Whether some caller is off the default tier only because the log says so. */
static bool log_places_callers(const rf_policy *policy, const rf_input *input, const uint16_t *tier_of)
{
	uint32_t count = rf_trace_summary(input->trace)->caller_count;
	g_autofree bool *listed = g_new0(bool, count);
	int default_tier = rf_policy_default_tier_index(policy);

	for (size_t i = 0; i < policy->callers->len; i++) {
		const rf_assignment *assignment = policy->callers->pdata[i];
		uint32_t caller = rf_input_find_caller(input, assignment->caller);
		if (assignment->tier && caller != RF_NO_NAME)
			listed[caller] = true;
	}
	for (uint32_t caller = 0; caller < count; caller++)
		if (!listed[caller] && tier_of[caller] != default_tier)
			return true;
	return false;
}

void rf_record_logged_fields(rf_policy *policy, const rf_input *input, const uint16_t *tier_of)
{
	struct rf_fitted_fields fields = { .caller = rf_logged_caller_field(input) };

	if (!fields.caller)
		fields.address = rf_logged_field(input, "address");
	/* Logs that have no tiers do not contradict an earlier fit, so its field is kept. */
	if (!(rf_trace_summary(input->trace)->fields & RF_WITH(TIER)))
		fields.tier = g_strdup(policy->fitted_to.tier);
	else if (tier_of && log_places_callers(policy, input, tier_of))
		fields.tier = rf_logged_field(input, "tier");
	rf_fitted_fields_clear(&policy->fitted_to);
	policy->fitted_to = fields;
}
