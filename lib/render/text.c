/* Escapes hidden characters, and measures, cuts and wraps UTF-8 text by its width in terminal cells. */
#include "render/text.h"

#include "secret/secret.h"

#define NARROWEST_PROSE 20

bool rf_next_text_run(const char **rest, struct rf_text_run *run)
{
	const char *text = *rest;
	if (!*text)
		return false;
	run->is_caller = *text == RF_CALLER_OPEN[0];
	text += run->is_caller;
	const char *end = text + strcspn(text, run->is_caller ? RF_CALLER_CLOSE : RF_CALLER_OPEN);
	run->text = rf_str_between(text, end);
	*rest = end + (run->is_caller && *end);
	return true;
}

void rf_append_unmarked(GString *out, const char *text)
{
	for (struct rf_text_run run; rf_next_text_run(&text, &run);)
		rf_append_valid_utf8(out, run.text);
}

bool rf_is_hidden_character(gunichar character)
{
	if (character < 0x80)
		return character < ' ' || character == 0x7f;
	GUnicodeType type = g_unichar_type(character);
	bool is_noncharacter = (character & 0xfffe) == 0xfffe;
	return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT || type == G_UNICODE_LINE_SEPARATOR ||
	       type == G_UNICODE_PARAGRAPH_SEPARATOR || is_noncharacter;
}

static bool is_printable_ascii(struct rf_str text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!g_ascii_isprint(text.ptr[i]))
			return false;
	return true;
}

void rf_append_visible(GString *out, struct rf_str text, const char *kept)
{
	if (is_printable_ascii(text)) {
		g_string_append_len(out, text.ptr, (gssize)text.len);
		return;
	}
	g_autoptr(GString) valid = g_string_new(NULL);
	rf_append_valid_utf8(valid, text);
	for (const char *at = valid->str; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		if (!rf_is_hidden_character(character) || strchr(kept, *at))
			g_string_append_unichar(out, character);
		else if (character < 0x80)
			g_string_append_printf(out, "\\x%02x", character);
		else
			g_string_append_printf(out, "\\u%04x", character);
	}
}

static size_t character_width(const char *at)
{
	if ((unsigned char)*at < 0x80)
		return 1;
	gunichar character = g_utf8_get_char(at);
	if (g_unichar_iszerowidth(character))
		return 0;
	return g_unichar_iswide(character) ? 2 : 1;
}

size_t rf_text_width(const char *text)
{
	size_t width = 0;
	for (; *text; text = g_utf8_next_char(text))
		width += character_width(text);
	return width;
}

size_t rf_text_fit(const char *text, size_t width)
{
	const char *at = text;
	for (size_t used = 0; *at; at = g_utf8_next_char(at)) {
		used += character_width(at);
		if (used > width && at > text)
			break;
	}
	return (size_t)(at - text);
}

void rf_cut_text(GString *text, size_t width)
{
	if (text->len > width && rf_text_width(text->str) > width)
		g_string_append(g_string_truncate(text, rf_text_fit(text->str, width - 1)), "…");
}

static size_t first_line_bytes(const char *text, size_t width, bool break_words)
{
	size_t fit = width ? rf_text_fit(text, width) : strlen(text);
	const char *newline = memchr(text, '\n', fit + 1);
	if (newline)
		return (size_t)(newline - text);
	if (!text[fit])
		return fit;
	const char *space = memrchr(text + 1, ' ', fit);
	if (space)
		return (size_t)(space - text);
	return break_words ? fit : fit + strcspn(text + fit, " \n");
}

GPtrArray *rf_wrap(const char *text, size_t width, bool break_words)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	do {
		size_t bytes = first_line_bytes(text, width, break_words);
		g_ptr_array_add(lines, g_strndup(text, bytes));
		text += bytes;
		text += *text == '\n' ? 1 : strspn(text, " ");
	} while (*text);
	return lines;
}

void rf_append_wrapped(GString *out, const char *text, size_t indent, size_t width)
{
	size_t room = width > indent + NARROWEST_PROSE ? width - indent : NARROWEST_PROSE;
	g_autoptr(GPtrArray) lines = rf_wrap(text, width ? room : 0, false);
	for (guint i = 0; i < lines->len; i++) {
		const char *line = lines->pdata[i];
		rf_append_spaces(out, i && *line ? indent : 0);
		g_string_append_printf(out, "%s\n", line);
	}
}

void rf_append_spaces(GString *out, size_t count)
{
	g_string_set_size(out, out->len + count);
	memset(out->str + out->len - count, ' ', count);
}
