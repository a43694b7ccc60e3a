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
	int64_t refused = -input->details->choice.counts.excluded_refused, requests = -input->excluded;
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
		if (input->details->choice.filter->fields &
		    RF_FIELD_BIT(rf_field_named(*own, rf_log_settings_custom(request->settings))))
			continue;
		const char *nearest = rf_nearest_name(*own, roles);
		rf_warn(input->warnings,
			(struct rf_warning){ RF_WARN_UNUSED_FIELD, *own, nearest ? nearest : "caller" });
	}
}

static void check_sampling(rf_input *input, const struct rf_input_request *request)
{
	if (g_strv_contains(rf_log_settings_get(request->settings, "fields"), RF_NO_SAMPLE_RATE))
		return;
	for (guint index = 0; index < input->details->sources->len; index++) {
		const struct rf_source *source = input->details->sources->pdata[index];
		if (source->sampled == 0)
			continue;
		rf_warn(input->warnings,
			(struct rf_warning){ RF_WARN_SAMPLED, source->name,
					     rf_value_of_role((const char *const *)source->mapping, "sample_rate"),
					     source->sampled, source->requests });
		return;
	}
}

bool rf_input_require_whole(const rf_input *input, const char *purpose, GError **error)
{
	for (guint index = 0; index < input->warnings->len; index++) {
		const struct rf_warning *warning = rf_warning_at(input->warnings, index);
		if (warning->kind != RF_WARN_SAMPLED)
			continue;
		rf_fail_at(error, warning->name, 0,
			   "its field %s says that it is a sample. Peaks cannot be had from a sample, and so neither "
			   "can %s "
			   "(log every request; if that field means something else, add --field " RF_NO_SAMPLE_RATE ")",
			   warning->other, purpose);
		if (error)
			(*error)->code = RF_ERROR_UNLOGGED;
		return false;
	}
	return true;
}

void rf_health_check(rf_input *input, const struct rf_input_request *request)
{
	struct rf_span span = input->details->choice.read;
	rf_health_check_sources(input, span);
	check_sampling(input, request);
	rf_health_check_choice(input);
	rf_health_check_overlaps(input);
	check_own_roles(input, request);
	check_resolution(input);
	rf_health_check_callers(input);
	rf_health_check_key_coverage(input);
	rf_health_check_times(input);
	check_refusals(input, span);
}
