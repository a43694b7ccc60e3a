/*
 * Makes text from logs safe to show, and measures and wraps it. Visible text is valid UTF-8 whose control and other
 * hidden characters have been spelled out by rf_append_visible().
 */
#pragma once

#include "base/str.h"

/*
 * A run is a part of a sentence: either a caller's name that RF_CALLER_FORMAT marked, or the text between such names.
 */
struct rf_text_run {
	struct rf_str text;
	bool is_caller;
};

/* Takes the next run off `*rest`. Returns false at the end of the text. */
bool rf_next_text_run(const char **rest, struct rf_text_run *run);
/* Appends a sentence without its marks, as valid UTF-8. */
void rf_append_unmarked(GString *out, const char *text);

/* Whether a character controls a terminal or the direction of text, or cannot be seen. */
bool rf_is_hidden_character(gunichar character);
/* Appends valid UTF-8, with each hidden character but those in `kept` spelled out, as \x1b or \u202e. */
void rf_append_visible(GString *out, struct rf_str text, const char *kept);

/* The terminal cells that visible text takes. */
size_t rf_text_width(const char *text);
/* The length in bytes of the longest prefix of `text` that fits in `width` cells, but of at least one character. */
size_t rf_text_fit(const char *text, size_t width);
/* Cuts visible text that is wider than `width` cells, and ends it with an ellipsis. */
void rf_cut_text(GString *text, size_t width);
/* Visible text as lines of up to `width` cells (0: any), broken at spaces and newlines. Never an empty array. */
GPtrArray *rf_wrap(const char *text, size_t width, bool break_words);
/* Appends `text` and a newline to a line that has `indent` cells already; further lines are indented alike. */
void rf_append_wrapped(GString *out, const char *text, size_t indent, size_t width);
void rf_append_spaces(GString *out, size_t count);
