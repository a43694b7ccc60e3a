/* Appends coloured and wrapped text to terminal output, for both terminal.c and terminal_table.c. */
#include "render/terminal.h"

#include "render/text.h"
#include "render/value.h"

enum rf_style rf_style_of_tone(enum rf_tone tone)
{
	const enum rf_style styles[] = {
		[RF_PLAIN] = RF_STYLE_PLAIN,
		[RF_GOOD] = RF_STYLE_GREEN,
		[RF_CAUTION] = RF_STYLE_YELLOW,
		[RF_BAD] = RF_STYLE_RED,
	};
	return styles[tone];
}

void rf_append_styled(GString *out, const char *text, enum rf_style style, bool colour)
{
	const char *const codes[] = { [RF_STYLE_BOLD] = "1",
				      [RF_STYLE_DIM] = "2",
				      [RF_STYLE_GREEN] = "32",
				      [RF_STYLE_YELLOW] = "33",
				      [RF_STYLE_RED] = "31" };
	if (colour && style != RF_STYLE_PLAIN && *text)
		g_string_append_printf(out, "\033[%sm%s\033[0m", codes[style], text);
	else
		g_string_append(out, text);
}

void rf_terminal_finish_line(struct rf_terminal *terminal, const char *visible, enum rf_style style, size_t indent)
{
	g_autoptr(GString) lines = g_string_new(NULL);
	rf_append_wrapped(lines, visible, indent, MIN(terminal->options->width, RF_PROSE_WIDTH));
	g_string_truncate(lines, lines->len - 1);
	rf_append_styled(terminal->text, lines->str, style, terminal->options->colour);
	g_string_append_c(terminal->text, '\n');
}

char *rf_terminal_visible_text(const struct rf_terminal *terminal, const char *text, const char *kept)
{
	GString *visible = g_string_new(NULL);
	rf_append_prose(visible, text, kept, terminal->options);
	return g_string_free(visible, false);
}

void rf_terminal_prose(struct rf_terminal *terminal, const char *text, enum rf_style style, size_t indent)
{
	g_autofree char *visible = rf_terminal_visible_text(terminal, text, "");
	rf_append_spaces(terminal->text, indent);
	rf_terminal_finish_line(terminal, visible, style, indent);
}
