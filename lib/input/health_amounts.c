/* Checks that the logs have the amounts that the user named. One that they lack would count as 0. */
#include "input/details.h"
#include "input/internal.h"
#include "log/text/amounts.h"

static bool check_amount(rf_input *input, const char *name, GError **error)
{
	const GPtrArray *sources = input->details->sources;
	const struct rf_source *lacking = NULL;
	bool some_have = false;
	for (guint i = 0; i < sources->len; i++) {
		const struct rf_source *source = sources->pdata[i];
		some_have |= rf_source_has_amount(source, name);
		if (!lacking && rf_unique_requests(source) > 0 && !rf_source_has_amount(source, name))
			lacking = source;
	}
	bool is_logged = some_have || rf_trace_summary(input->trace)->fields &
					      RF_FIELD_BIT(rf_trace_find_amount(input->trace, name));
	/* Many logs name cached tokens only where there are some, so their lack is no error. */
	if (rf_amount_kind_of(name) == RF_AMOUNT_CACHED_TOKENS) {
		if (!is_logged)
			rf_warn(input->warnings, (struct rf_warning){ RF_WARN_UNLOGGED_CACHE, name });
		return true;
	}
	if (!is_logged)
		return rf_fail_for_amount(sources, name, error);
	if (some_have && lacking)
		rf_warn(input->warnings, (struct rf_warning){ RF_WARN_PARTLY_LOGGED_AMOUNT, lacking->name, name });
	return true;
}

bool rf_health_check_amounts(rf_input *input, const struct rf_input_request *request, GError **error)
{
	for (const char *const *name = rf_log_settings_named_amounts(request->settings);
	     request->fields & RF_WITH(AMOUNT) && *name; name++)
		if (!check_amount(input, *name, error))
			return false;
	return true;
}
