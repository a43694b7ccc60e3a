/* Finds the ends of JSON values in a stream. It checks their nesting and quotes; whoever parses one checks the rest. */
#include "log/stream/json_cursor.h"

#include "log/text/scan.h"

static int next_byte(struct rf_json_cursor *cursor)
{
	if (cursor->at == cursor->end) {
		cursor->at = 0;
		cursor->end = rf_stream_read(cursor->stream, cursor->bytes, sizeof(cursor->bytes));
	}
	return cursor->at < cursor->end && !cursor->raw_file->problem ? (uint8_t)cursor->bytes[cursor->at]
								      : RF_JSON_END;
}

int rf_json_peek(struct rf_json_cursor *cursor)
{
	int byte;
	for (; (byte = next_byte(cursor)) != RF_JSON_END && g_ascii_isspace(byte); cursor->at++)
		cursor->line_ends += byte == '\n';
	return byte;
}

bool rf_json_skip(struct rf_json_cursor *cursor, const char *bytes)
{
	int byte = rf_json_peek(cursor);
	bool found = byte > 0 && strchr(bytes, byte);
	cursor->at += found;
	return found;
}

void rf_json_fail(struct rf_json_cursor *cursor, const char *expected)
{
	if (next_byte(cursor) == RF_JSON_END)
		rf_raw_file_fail(cursor->raw_file, "its JSON is truncated (fetch it again)");
	rf_raw_file_fail(cursor->raw_file, "line %" G_GINT64_FORMAT " lacks %s (fetch it again)", cursor->line_ends + 1,
			 expected);
}

/* What is past the longest line is dropped, which leaves that line unreadable. */
static void keep(struct rf_json_cursor *cursor, GString *text, size_t bytes)
{
	if (text && text->len <= RF_MAX_LINE_BYTES)
		g_string_append_len(text, cursor->bytes + cursor->at, (gssize)bytes);
	cursor->at += bytes;
}

static void take_string(struct rf_json_cursor *cursor, GString *text)
{
	keep(cursor, text, 1);
	for (int byte; (byte = next_byte(cursor)) != '"';) {
		if (byte == '\\') {
			keep(cursor, text, 1);
			byte = next_byte(cursor);
		}
		if (byte == RF_JSON_END || byte == '\n') {
			rf_json_fail(cursor, "a closing quote");
			return;
		}
		const char *at = cursor->bytes + cursor->at, *stop = at + 1, *end = cursor->bytes + cursor->end;
		while (stop < end && *stop != '"' && *stop != '\\' && *stop != '\n')
			stop++;
		keep(cursor, text, (size_t)(stop - at));
	}
	keep(cursor, text, 1);
}

static bool is_in_word(int byte)
{
	return byte > 0 && (g_ascii_isalnum(byte) || strchr("+-.", byte));
}

void rf_json_take(struct rf_json_cursor *cursor, GString *text)
{
	if (text)
		g_string_truncate(text, 0);
	size_t depth = 0;
	do {
		int byte = rf_json_peek(cursor);
		if (byte == '"') {
			take_string(cursor, text);
		} else if (is_in_word(byte)) {
			while (is_in_word(next_byte(cursor)))
				keep(cursor, text, 1);
		} else if (byte > 0 && strchr(depth ? "{[]},:" : "{[", byte)) {
			depth += byte == '{' || byte == '[';
			depth -= byte == '}' || byte == ']';
			keep(cursor, text, 1);
		} else {
			rf_json_fail(cursor, "a JSON value");
			return;
		}
	} while (depth);
}

static bool expect(struct rf_json_cursor *cursor, const char *byte)
{
	bool found = rf_json_skip(cursor, byte);
	if (!found)
		rf_json_fail(cursor, (char[]){ '\'', *byte, '\'', '\0' });
	return found;
}

static bool next_between(struct rf_json_cursor *cursor, bool *first, const char *opening, const char *closing)
{
	bool begins = *first;
	*first = false;
	return (!begins || expect(cursor, opening)) && !rf_json_skip(cursor, closing) &&
	       (begins || expect(cursor, ","));
}

bool rf_json_next_element(struct rf_json_cursor *cursor, bool *first)
{
	return next_between(cursor, first, "[", "]");
}

bool rf_json_next_member(struct rf_json_cursor *cursor, bool *first, GString *key)
{
	if (!next_between(cursor, first, "{", "}"))
		return false;
	rf_json_take(cursor, key);
	return expect(cursor, ":");
}
