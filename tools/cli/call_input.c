/* Turns the flags that all log-reading commands share into an input request, and opens the input. */
#include "base/parallel.h"
#include "cli/call.h"
#include "match/condition.h"

#define MOST_THREADS 1024

static bool read_settings(const rf_call *call, rf_log_settings *settings, GError **error)
{
	for (const struct rf_given *given = rf_call_given(call); given->name; given++)
		for (const struct rf_log_setting *row = rf_log_setting_table; row->flag; row++)
			if (g_str_equal(row->flag, given->name) &&
			    !rf_log_settings_set(settings, row->key, given->value, error))
				return rf_blame_option(given->name, error);
	return true;
}

static bool read_time(const rf_call *call, const char *name, const rf_zone *zone, int64_t *time_us, GError **error)
{
	const char *text = rf_call_value(call, name);
	return !text || rf_parse_time(text, zone, time_us, error) || rf_blame_option(name, error);
}

/* Only some commands take --month. */
static bool read_month(const rf_call *call, const rf_zone *zone, struct rf_span *span, GError **error)
{
	const char *month = rf_call_value(call, "month");
	if (rf_call_has(call, "since") || rf_call_has(call, "until"))
		return rf_fail(error, "--month already says when to begin and end (leave out --since and --until)");
	int64_t time_us = rf_month_span(zone, g_get_real_time()).begin_us - 1;
	if (!g_str_equal(month, "last") &&
	    (strlen(month) != strlen("2026-11") || !rf_parse_time(month, zone, &time_us, NULL)))
		return rf_fail(error, "--month: '%s' is not a month (write it as 2026-11, or as last)", month);
	*span = rf_month_span(zone, time_us);
	return true;
}

static bool read_span(const rf_call *call, const rf_log_settings *settings, struct rf_span *span, GError **error)
{
	const char *zone_name = rf_log_settings_get(settings, "timezone")[0];
	g_autoptr(rf_zone) zone = zone_name ? rf_zone_new(zone_name, error) : NULL;
	if (zone_name && !zone)
		return false;
	if (rf_call_has(call, "month"))
		return read_month(call, zone, span, error);
	*span = RF_ALL_TIME;
	if (!read_time(call, "since", zone, &span->begin_us, error) ||
	    !read_time(call, "until", zone, &span->end_us, error))
		return false;
	return span->begin_us < span->end_us ||
	       rf_fail(error, "--since is not before --until, so no time is left (--until is exclusive: for one day, "
			      "name the day after)");
}

static bool read_resources(const rf_call *call, struct rf_resources *resources, GError **error)
{
	int64_t threads = rf_default_threads();
	if (!rf_call_count(call, "threads", 1, MOST_THREADS, &threads, error))
		return false;
	*resources = (struct rf_resources){ (unsigned)threads, rf_default_memory_bytes() };
	const char *memory = rf_call_value(call, "memory");
	return !memory || rf_parse_bytes(memory, &resources->memory_bytes, error) || rf_blame_option("memory", error);
}

/* A condition may name an API key, which the output then repeats. */
static char *list_caller(const void *secrets, const char *name)
{
	rf_secrets_add_name((rf_secrets *)secrets, rf_str_of(name), false);
	return NULL;
}

struct rf_input_request *rf_call_input_request(rf_call *call, const rf_log_settings *policy_input, rf_fields fields,
					       GError **error)
{
	rf_log_settings *settings = rf_call_own(call, rf_log_settings_new(), (GDestroyNotify)rf_log_settings_free);
	if (!read_settings(call, settings, error))
		return NULL;
	if (policy_input)
		rf_log_settings_fill(settings, policy_input);
	rf_log_settings_rename_callers(settings, list_caller, call->secrets);
	rf_log_settings_rename_callers(settings, rf_mask_in_condition, &(bool){ rf_log_settings_masked(settings) });

	struct rf_input_request *request = rf_call_own(call, g_new(struct rf_input_request, 1), g_free);
	*request = (struct rf_input_request){ .paths = rf_call_operands(call), .settings = settings, .fields = fields };
	request->progress = call->progress && !rf_call_has(call, "quiet") ? rf_progress_show : NULL;
	request->progress_context = call->progress;
	if (!read_span(call, settings, &request->span, error) || !read_resources(call, &request->resources, error))
		return NULL;
	return request;
}

static bool is_known_caller(const rf_call *call, const rf_input *input, const char *name)
{
	g_autoptr(GPtrArray) keys = rf_directory_callers_named(call->directory, name);
	return keys->len || rf_input_find_caller(input, name) != RF_NO_NAME;
}

/* A policy may well excuse callers that a log lacks, but such a name in a flag is most likely mistyped. */
static void warn_of_absent_excused(rf_call *call, const rf_input *input)
{
	for (const struct rf_given *given = rf_call_given(call); given->name; given++) {
		if (!g_str_equal(given->name, "target") || !g_str_has_prefix(given->value, "excused="))
			continue;
		const char *list = strchr(given->value, '=') + 1;
		g_auto(GStrv) names = is_known_caller(call, input, list) ? NULL : g_strsplit(list, ",", 0);
		for (char **name = names; name && *name; name++)
			if (!strchr(*name, '/') && !is_known_caller(call, input, *name))
				rf_call_warn(call,
					     "--target excused: the log has no caller " RF_CALLER_FORMAT
					     " (check its spelling).",
					     *name);
	}
}

rf_input *rf_call_take_input(rf_call *call, rf_input *input)
{
	bool is_first = !call->input;
	call->input = rf_call_own(call, input, (GDestroyNotify)rf_input_free);
	call->secrets->callers_are_keys |= input->callers_are_keys;
	call->secrets->is_token = rf_input_hides_caller;
	call->secrets->context = input;
	if (is_first)
		warn_of_absent_excused(call, input);
	return input;
}

rf_input *rf_call_open(rf_call *call, const struct rf_input_request *request, GError **error)
{
	if (!request->paths[0]) {
		rf_fail(error, "%s needs logs to read (name files, folders or a store, or - for standard input)",
			call->command->name);
		return NULL;
	}
	rf_input *input = call->step ? rf_step_open(call->step, request, error) : rf_input_open(request, error);
	rf_progress_clear(call->progress);
	return input ? rf_call_take_input(call, input) : NULL;
}

rf_input *rf_call_read(rf_call *call, const rf_log_settings *policy_input, rf_fields fields, GError **error)
{
	const struct rf_input_request *request = rf_call_input_request(call, policy_input, fields, error);
	return request ? rf_call_open(call, request, error) : NULL;
}
