/* Runs all the checks of an input's health, which warn where a log cannot be trusted. The short checks are here too. */
#include "input/details.h"
#include "input/internal.h"
#include "log/format/roles.h"

static void check_resolution(rf_input *input)
{
	if (input->resolution_us < RF_SECOND_US)
		return;
	rf_warn(input->warnings, (struct rf_warning){ RF_WARN_COARSE_TIME });
}

static void check_refusals(rf_input *input, struct rf_span span)
{
	int64_t refused = 0, requests = 0;
	for (guint index = 0; index < input->details->sources->len; index++) {
		const struct rf_source *source = input->details->sources->pdata[index];
		refused += source->refused;
		requests += source->requests;
		for (guint place = 0; place < source->days->len; place++) {
			const struct rf_source_day *day = &g_array_index(source->days, struct rf_source_day, place);
			bool outside =
				(day->day + 1) * RF_DAY_US <= span.begin_us || day->day * RF_DAY_US >= span.end_us;
			refused -= outside ? day->refused : day->refused_duplicates;
			requests -= outside ? day->requests : day->duplicates;
		}
	}
	if (refused == 0)
		return;
	rf_warn(input->warnings, (struct rf_warning){ RF_WARN_ALREADY_THROTTLED, .count = refused, .whole = requests });
}

/* --field takes any unknown role as one of the user's own, so a mistyped role would otherwise go unnoticed. */
static void check_own_roles(rf_input *input, const struct rf_input_request *request)
{
	const char *roles[RF_ROLE_CUSTOM + 1] = { 0 };
	for (enum rf_role role = 0; role < RF_ROLE_CUSTOM; role++)
		roles[role] = rf_role_name(role);
	for (const char *const *own = rf_log_settings_custom(request->settings);
	     *own && !(request->fields & RF_WITH(CUSTOM)); own++) {
		const char *nearest = rf_nearest_name(*own, roles);
		rf_warn(input->warnings,
			(struct rf_warning){ RF_WARN_UNUSED_FIELD, *own, nearest ? nearest : "caller" });
	}
}

void rf_health_check(rf_input *input, const struct rf_input_request *request)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	struct rf_span span = { summary->first_us, summary->last_us + 1 };
	rf_health_check_sources(input, span);
	rf_health_check_overlaps(input);
	check_own_roles(input, request);
	check_resolution(input);
	rf_health_check_callers(input);
	rf_health_check_times(input);
	check_refusals(input, span);
}
