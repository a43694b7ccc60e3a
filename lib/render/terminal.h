/*
 * Declares the parts of terminal output: text styles, wrapped prose and tables. Widths are in terminal cells, and
 * visible text is text whose control characters have been spelled out (see render/text.h).
 */
#pragma once

#include "render/render.h"

/* Prose is hard to read in longer lines, however wide the terminal. */
#define RF_PROSE_WIDTH 100

enum rf_style { RF_STYLE_PLAIN, RF_STYLE_BOLD, RF_STYLE_DIM, RF_STYLE_GREEN, RF_STYLE_YELLOW, RF_STYLE_RED };

struct rf_terminal {
	FILE *out;
	const struct rf_render_options *options;
	GString *text;
};

enum rf_style rf_style_of_tone(enum rf_tone tone);
/* Appends visible text, in its style if `colour` is set. */
void rf_append_styled(GString *out, const char *text, enum rf_style style, bool colour);
/* Returns `text` as rf_append_prose() would append it. Free it with g_free(). */
char *rf_terminal_visible_text(const struct rf_terminal *terminal, const char *text, const char *kept);
/* Appends visible text, wrapped, and a newline to a line that already has `indent` cells. */
void rf_terminal_finish_line(struct rf_terminal *terminal, const char *visible, enum rf_style style, size_t indent);
/* Appends a sentence, indented and wrapped, on lines of its own. */
void rf_terminal_prose(struct rf_terminal *terminal, const char *text, enum rf_style style, size_t indent);
void rf_terminal_table(struct rf_terminal *terminal, const struct rf_table *table, size_t indent);
