/*
 * Finds out whether a log's unnamed fields hold the limit's key or more exact times. If they do, a limit that is
 * inferred with them explains the refusals much better.
 */
#include "tune/calibrate/calibrate.h"

/* Stands in for a count of mismatches where no limit could be inferred. */
#define NO_FIT INT64_MAX

static int64_t mismatches_of(const rf_calibration *inference)
{
	return inference ? rf_hypothesis_at(inference->fits, 0)->agreement.mismatches : NO_FIT;
}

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

/* Returns NO_FIT if the fields make a line unreadable, or if the input is a store, whose fields are fixed. */
static int64_t mismatches_with(const rf_input *plain, struct rf_input_request request, const rf_log_settings *settings)
{
	request.settings = settings;
	request.progress = NULL;
	g_autoptr(rf_input) input = rf_input_open(&request, NULL);
	if (!input || input->unreadable > plain->unreadable)
		return NO_FIT;
	g_autoptr(rf_calibration) inference = rf_calibrate_infer(input, NULL);
	return mismatches_of(inference);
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
					      const rf_calibration *inference)
{
	int64_t mismatches = mismatches_of(inference);
	char *const *suggested = rf_input_suggested_fields(input);
	if (!*suggested || mismatches <= rf_trace_summary(input->trace)->requests / 100 ||
	    !can_be_read_again(request->paths))
		return NULL;
	/* A limit may count by address even if the log has an API key, so the caller's field is judged apart. */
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
