/* Draws the progress bar on one line of the terminal, with the speed of reading and the time that is left. */
#include "cli/progress.h"

#include "base/units.h"
#include "cli/screen.h"
#include "render/text.h"

#include <stdio.h>
#include <unistd.h>

#define FIRST_DRAW_US (400 * RF_MS_US)
#define REDRAW_US (100 * RF_MS_US)
#define BAR_CELLS 20

struct rf_progress {
	int64_t began_us, next_draw_us;
	bool on_screen;
};

rf_progress *rf_progress_new(void)
{
	if (!rf_screen_of(STDERR_FILENO).supports_escapes)
		return NULL;
	int64_t now_us = g_get_monotonic_time();
	return g_memdup2(&(rf_progress){ now_us, now_us + FIRST_DRAW_US }, sizeof(rf_progress));
}

static void append_bar(GString *line, double share)
{
	for (int cell = 0; cell < BAR_CELLS; cell++)
		g_string_append(line, cell < (int)(share * BAR_CELLS) ? "█" : "░");
	g_string_append_printf(line, " %3d%%  ", (int)(share * 100));
}

void rf_progress_show(void *context, int64_t done_bytes, int64_t total_bytes)
{
	rf_progress *progress = context;
	int64_t now_us = g_get_monotonic_time();
	if (now_us < progress->next_draw_us || done_bytes <= 0)
		return;
	progress->next_draw_us = now_us + REDRAW_US;
	progress->on_screen = true;

	double bytes_per_s = (double)done_bytes * RF_SECOND_US / (double)(now_us - progress->began_us);
	g_autofree char *done = g_format_size((guint64)done_bytes), *rate = g_format_size((guint64)bytes_per_s);
	g_autoptr(GString) line = g_string_new("Reading ");
	if (total_bytes > 0)
		append_bar(line, MIN((double)done_bytes / (double)total_bytes, 1));
	g_string_append_printf(line, "%s at %s/s", done, rate);
	if (total_bytes > done_bytes) {
		int64_t left_s = (int64_t)((double)(total_bytes - done_bytes) / bytes_per_s) + 1;
		g_string_append_printf(line, ", %s left", rf_duration_words(left_s * RF_SECOND_US).text);
	}
	g_autofree char *valid = g_utf8_make_valid(line->str, -1);
	(void)fprintf(stderr, "\r%.*s\033[K", (int)rf_text_fit(valid, rf_screen_of(STDERR_FILENO).width - 1), valid);
}

void rf_progress_clear(rf_progress *progress)
{
	if (!progress || !progress->on_screen)
		return;
	(void)fputs("\r\033[K", stderr);
	progress->on_screen = false;
}
