/* Finds the callers that each entry of a policy's `excused` names. */
#include "replay/setup/excuses.h"

static void add_days(rf_excuses *excuses, const rf_input *input, uint32_t caller, const GArray *days)
{
	if (caller == RF_NO_NAME || excuses->always[caller])
		return;
	for (guint i = 0; i < days->len; i++)
		rf_caller_days_add(&excuses->days, input, caller, g_array_index(days, int64_t, i));
}

static void add_network_days(rf_excuses *excuses, rf_caller_facts *facts, const char *network, const GArray *days)
{
	const rf_input *input = rf_caller_facts_input(facts);
	rf_caller_list *alone = NULL;
	rf_caller_list_add(&alone, network, NULL);
	g_autofree bool *listed = rf_caller_facts_listed(facts, alone);
	for (uint32_t caller = 0; caller < rf_trace_summary(input->trace)->caller_count; caller++)
		if (listed[caller])
			add_days(excuses, input, caller, days);
	rf_caller_list_free(alone);
}

rf_excuses *rf_excuses_new(rf_caller_facts *facts, const rf_caller_list *excused)
{
	const rf_input *input = rf_caller_facts_input(facts);
	rf_caller_list *always = NULL;
	for (size_t i = 0; i < rf_caller_list_length(excused); i++)
		if (!rf_caller_list_days(excused, i))
			rf_caller_list_add(&always, rf_caller_list_name(excused, i), NULL);
	rf_excuses *excuses = g_new0(rf_excuses, 1);
	excuses->always = rf_caller_facts_listed(facts, always);
	rf_caller_list_free(always);
	for (size_t i = 0; i < rf_caller_list_length(excused); i++) {
		const char *name = rf_caller_list_name(excused, i);
		const GArray *days = rf_caller_list_days(excused, i);
		uint32_t caller = days ? rf_input_find_caller(input, name) : RF_NO_NAME;
		if (days && caller == RF_NO_NAME && strchr(name, '/'))
			add_network_days(excuses, facts, name, days);
		else if (days)
			add_days(excuses, input, caller, days);
	}
	return excuses;
}

void rf_excuses_free(rf_excuses *excuses)
{
	if (!excuses)
		return;
	g_free(excuses->always);
	rf_caller_days_free(excuses->days);
	g_free(excuses);
}
