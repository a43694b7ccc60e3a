/* A log often holds the limit's key and exact times in fields that have no name. The refusals show if it does. */
#include "tune/calibrate/calibrate.h"

static bool can_be_read_again(const char *const *paths)
{
	for (; *paths; paths++)
		if (!g_file_test(*paths, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR))
			return false;
	return true;
}

static rf_log_settings *with_fields(const rf_log_settings *given, char *const *fields)
{
	g_autoptr(rf_log_settings) suggested = rf_log_settings_new();
	for (; *fields; fields++)
		rf_log_settings_set(suggested, "fields", *fields, NULL);
	rf_log_settings *settings = rf_log_settings_new();
	rf_log_settings_fill(settings, given);
	rf_log_settings_fill(settings, suggested);
	return settings;
}

/* RF_NO_FIT if the fields lose a request, or the input cannot honour them, as a store cannot. */
static int64_t mismatches_with(const rf_input *plain, struct rf_input_request request, const rf_log_settings *settings)
{
	request.settings = settings;
	request.progress = NULL;
	g_autoptr(rf_input) input = rf_input_open(&request, NULL);
	if (!input || input->unreadable > plain->unreadable)
		return RF_NO_FIT;
	g_autoptr(rf_policy) inferred = NULL;
	int64_t mismatches = RF_NO_FIT;
	g_autoptr(rf_node) result = rf_calibrate_infer(input, &inferred, &mismatches, NULL);
	return result ? mismatches : RF_NO_FIT;
}

static char **without_caller(char *const *fields)
{
	g_autoptr(GStrvBuilder) rest = g_strv_builder_new();
	for (; *fields; fields++)
		if (!g_str_has_prefix(*fields, "caller="))
			g_strv_builder_add(rest, *fields);
	return g_strv_builder_end(rest);
}

rf_log_settings *rf_calibrate_better_settings(const rf_input *input, const struct rf_input_request *request,
					      int64_t mismatches)
{
	char *const *suggested = rf_input_suggested_fields(input);
	if (!*suggested || mismatches <= rf_trace_summary(input->trace)->requests / 100 ||
	    !can_be_read_again(request->paths))
		return NULL;
	/* The limit may count by address although the log has a key, so the key must earn its place by itself. */
	g_auto(GStrv) timing = without_caller(suggested);
	bool has_caller = g_strv_length(timing) < g_strv_length((char **)suggested);
	char *const *const choices[] = { timing, has_caller ? suggested : NULL };
	rf_log_settings *best = NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(choices) && mismatches > 0; i++) {
		if (!choices[i] || !*choices[i])
			continue;
		g_autoptr(rf_log_settings) settings = with_fields(request->settings, choices[i]);
		int64_t left = mismatches_with(input, *request, settings);
		if (left > mismatches / 2)
			continue;
		mismatches = left;
		rf_log_settings_free(best);
		best = g_steal_pointer(&settings);
	}
	return best;
}
