/* Draws random arrival times for each caller, writes them to a temporary CSV log, and opens that log as an input. */
#include "support/invented.h"

#include "base/random.h"

#include <glib/gstdio.h>
#include <inttypes.h>

#define FIRST_DAY 20000

static int64_t draw(uint64_t *seed, int64_t bound)
{
	*seed = rf_mix(*seed, 0);
	return rf_below(*seed, bound);
}

/* Each day has a run of requests; some begin just before midnight. Callers differ widely in size and pace. */
static void invent_caller(struct invented_caller *caller, uint64_t seed, int64_t step_us)
{
	int64_t most = INT64_C(2) << draw(&seed, 7), gap_us = (RF_SECOND_US / 20) << draw(&seed, 9);
	for (int64_t day = draw(&seed, INVENTED_DAYS); day < INVENTED_DAYS; day++) {
		bool late = day < INVENTED_DAYS - 1 && draw(&seed, 3) == 0;
		int64_t now_us = (FIRST_DAY + day) * RF_DAY_US +
				 (late ? RF_DAY_US - 5 * gap_us : RF_HOUR_US + draw(&seed, RF_HOUR_US));
		for (int64_t left = 1 + draw(&seed, most); left > 0; left--) {
			now_us += draw(&seed, 4) ? draw(&seed, gap_us) : 0;
			caller->arrival_us[caller->count++] = now_us / step_us * step_us;
		}
	}
}

static GString *write_csv(const struct invented *traffic, uint64_t seed)
{
	GString *csv = g_string_new("time,caller,org,path,cost,duration_ms\n");
	for (int caller = 0; caller < INVENTED_CALLERS; caller++) {
		for (size_t row = 0; row < traffic->callers[caller].count; row++) {
			char path = draw(&seed, 3) ? 'a' : 'b';
			int64_t cost = draw(&seed, 9), duration_ms = draw(&seed, 3000);
			g_string_append_printf(csv, "%s,c%d,o%d,/%c,%" PRId64 ",%" PRId64 "\n",
					       rf_time_rfc3339(traffic->callers[caller].arrival_us[row]).text, caller,
					       caller % 3, path, cost, duration_ms);
		}
	}
	return csv;
}

struct invented *invented_new(uint64_t seed, rf_fields fields, unsigned threads)
{
	struct invented *traffic = g_new0(struct invented, 1);
	for (size_t caller = 0; caller < INVENTED_CALLERS; caller++)
		invent_caller(&traffic->callers[caller], rf_mix(seed, caller), seed % 2 ? RF_SECOND_US : RF_MS_US);
	g_autoptr(GString) csv = write_csv(traffic, seed);
	g_autofree char *path = NULL;
	g_autoptr(GError) error = NULL;
	g_close(g_file_open_tmp("invented-XXXXXX.csv", &path, NULL), NULL);
	g_file_set_contents_full(path, csv->str, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
	g_autoptr(rf_log_settings) settings = rf_log_settings_new();
	struct rf_input_request request = {
		(const char *const[]){ path, NULL }, settings, fields, RF_ALL_TIME, { threads, INT64_C(1) << 28 }
	};
	traffic->input = rf_input_open(&request, &error);
	g_unlink(path);
	if (error)
		g_error("%s", error->message);
	return traffic;
}

void invented_free(struct invented *traffic)
{
	rf_input_free(traffic->input);
	g_free(traffic);
}
