/* This is ratefit-generate, which writes a synthetic access log for the quickstart, the tests and the benchmark. */
#include "lines.h"

#include <errno.h>
#include <stdio.h>

enum setting { LINES, CALLERS, DAYS, START, SEED, AGENTS, SHAPE, FORMAT, RATE, BURST, SETTING_COUNT };

static const struct {
	const char *name, *default_value, *help;
} settings[SETTING_COUNT] = {
	[LINES] = { "lines", "200k", "Requests, not counting retries" },
	[CALLERS] = { "callers", "400", "Callers, key-1 the largest" },
	[DAYS] = { "days", "7", "Days" },
	[START] = { "start", "2026-11-02", "The first day" },
	[SEED] = { "seed", "1", "The same seed gives the same log" },
	[AGENTS] = { "agents", "12.5%", "The share of callers that are agents" },
	[SHAPE] = { "shape", "usual", "usual, plain (customers only, on one host), one-heavy, all-new or one-second" },
	[FORMAT] = { "format", "labelled",
		     "labelled (host= key= plan= rt= msec=), combined, timed ($msec $request_time $plan), envoy or "
		     "csv" },
	[RATE] = { "rate", "1/s", "The rate of the bucket that --burst turns on" },
	[BURST] = { "burst", "0", "Enforce a token bucket; callers retry as their user agent says" },
};

static bool read_shape(const char *name, enum shape *shape, GError **error)
{
	static const char *const names[] = { "usual", "plain", "one-heavy", "all-new", "one-second" };
	for (*shape = 0; *shape < G_N_ELEMENTS(names); ++*shape)
		if (g_str_equal(name, names[*shape]))
			return true;
	return rf_fail(error, "unknown shape '%s' (try %s)", name, settings[SHAPE].help);
}

static bool read_scenario(char *const *values, struct scenario *scenario, GError **error)
{
	int64_t days, seed;
	if (!rf_parse_count(values[LINES], &scenario->lines, error) ||
	    !rf_parse_count(values[CALLERS], &scenario->caller_count, error) ||
	    !rf_parse_count(values[DAYS], &days, error) ||
	    !rf_parse_time(values[START], NULL, &scenario->span.begin_us, error) ||
	    !rf_parse_count(values[SEED], &seed, error) || !rf_parse_share(values[AGENTS], &scenario->agents, error) ||
	    !read_shape(values[SHAPE], &scenario->shape, error) ||
	    !rf_parse_rate(values[RATE], &scenario->rate, error) ||
	    !rf_parse_count(values[BURST], &scenario->burst, error))
		return false;
	if (scenario->lines < 1 || scenario->caller_count < 1 || days < 1 || days > 10000 ||
	    scenario->span.begin_us < 0)
		return rf_fail(error, "it takes at least one line and one caller, and 1 to 10,000 days from 1970 on");
	scenario->seed = (uint64_t)seed;
	scenario->span.end_us = scenario->span.begin_us + days * RF_DAY_US;
	return true;
}

static void print_request(void *format, const struct request *request)
{
	((const struct line_format *)format)->print(request);
}

static bool write_log(char *const *values, GError **error)
{
	struct scenario scenario;
	if (!read_scenario(values, &scenario, error))
		return false;
	const struct line_format *format = line_formats;
	while (format->name && !g_str_equal(format->name, values[FORMAT]))
		format++;
	if (!format->name)
		return rf_fail(error, "unknown format '%s' (try %s)", values[FORMAT], settings[FORMAT].help);
	fputs(format->header, stdout);
	generate_traffic(&scenario, print_request, (void *)format);
	return (fflush(stdout) == 0 && !ferror(stdout)) || rf_fail(error, "cannot write: %s", g_strerror(errno));
}

int main(int argc, char **argv)
{
	char *values[SETTING_COUNT + 1] = { NULL };
	GOptionEntry entries[SETTING_COUNT + 1] = { { NULL } };
	for (size_t i = 0; i < SETTING_COUNT; i++) {
		entries[i] =
			(GOptionEntry){ settings[i].name, .arg = G_OPTION_ARG_FILENAME, .arg_data = &values[i],
					.description = settings[i].help, .arg_description = settings[i].default_value };
	}
	g_autoptr(GOptionContext) context = g_option_context_new("- write a synthetic access log to standard output");
	g_option_context_add_main_entries(context, entries, NULL);
	g_autoptr(GError) error = NULL;
	bool parsed = g_option_context_parse(context, &argc, &argv, &error);
	for (size_t i = 0; i < SETTING_COUNT; i++)
		values[i] = values[i] ? values[i] : g_strdup(settings[i].default_value);
	bool written = parsed && write_log(values, &error);
	if (!written)
		fprintf(stderr, "ratefit-generate: %s\n", error->message);
	for (size_t i = 0; i < SETTING_COUNT; i++)
		g_free(values[i]);
	return written ? 0 : 2;
}
