/* Finds the ends of records that may span lines: container logs, CSV with quoted cells, and JSON documents. */
#include "log/text/framing.h"

#define MOST_LINES_BETWEEN_PIECES 64 /* a container that is killed may never end its line */

static struct rf_frame frame_pieces(const struct rf_pieces *pieces, const char *at, const char *end)
{
	struct rf_frame last = rf_frame_line(at, end);
	if (!pieces->is_piece(last.record))
		return last;
	bool open[2] = { false };
	for (int between = 0; last.whole; last = rf_frame_line(last.next, end)) {
		bool stream = pieces->is_stderr(last.record);
		between += open[!stream];
		open[stream] = pieces->is_piece(last.record);
		if (!open[stream] && (!open[!stream] || between >= MOST_LINES_BETWEEN_PIECES))
			break;
	}
	return rf_frame_ending(at, last.next - last.whole, end);
}

static bool opens_cell(const char *begin, const char *quote, char delimiter)
{
	while (quote > begin && quote[-1] == ' ')
		quote--;
	return quote == begin || quote[-1] == delimiter;
}

static const char *closing_quote(const char *at, const char *end)
{
	while ((at = rf_find(at, end, '"')) + 1 < end && at[1] == '"')
		at += 2;
	return at;
}

/* A quote that is never properly closed spoils its own line only. */
static struct rf_frame frame_csv(char delimiter, const char *begin, const char *end, bool final)
{
	const char *at = begin;
	for (; (at = rf_find_either(at, end, '\n', '"')) < end && *at == '"'; at++) {
		if (!opens_cell(begin, at, delimiter))
			continue;
		at = closing_quote(at + 1, end);
		if (end - at < 2 && !final)
			return rf_frame_ending(begin, end, end);
		if (at == end || (at + 1 < end && at[1] != delimiter && !g_ascii_isspace(at[1])))
			return rf_frame_line(begin, end);
	}
	return rf_frame_ending(begin, at, end);
}

/* Returns the end of a JSON string. An unclosed string ends with its line. */
static const char *string_end(const char *quote, const char *end)
{
	return rf_find(quote + 1, rf_find_closing_quote(quote + 1, end), '\n');
}

/*
 * An envelope is an object that wraps the records, as in {"records": [...]}. If the key at `quote` names such an array,
 * returns where its elements start; else NULL.
 */
static const char *envelope_content(const char *object, const char *quote, const char *stop, const char *end)
{
	struct rf_str key = rf_str_between(quote + 1, stop);
	if (!rf_str_equal(key, RF_STR("logEvents")) &&
	    !(quote - object < 16 && rf_trim(rf_str_between(object + 1, quote)).len == 0 &&
	      rf_is_among(key, "records Records events entries logs requests items data")))
		return NULL;
	const char *at = stop + 1;
	while (at < end && (g_ascii_isspace(*at) || *at == ':'))
		at++;
	return at < end && *at == '[' ? at + 1 : NULL;
}

static struct rf_frame frame_object(const char *begin, const char *end)
{
	size_t depth = 0;
	for (const char *at = begin; at < end; at++) {
		if (*at == '"') {
			const char *stop = string_end(at, end);
			if (stop == end || *stop == '\n')
				return rf_frame_ending(begin, stop, end);
			const char *content = depth == 1 ? envelope_content(begin, at, stop, end) : NULL;
			if (content)
				return (struct rf_frame){ { begin, 0 }, content, true };
			at = stop;
		} else if (*at == '{' || *at == '[') {
			if (at > begin && *at == '{' && at[-1] == '\n') /* the next record: this one is broken */
				return rf_frame_ending(begin, at - 1, end);
			depth++;
		} else if ((*at == '}' || *at == ']') && --depth == 0) {
			return (struct rf_frame){ rf_str_between(begin, at + 1), at + 1, true };
		}
	}
	return rf_frame_ending(begin, end, end);
}

/* Between objects stand the brackets and commas of arrays, and the further members of an envelope. */
static struct rf_frame frame_document(const char *at, const char *end)
{
	while (at < end && (g_ascii_isspace(*at) || (*at && strchr("[],:}", *at))))
		at++;
	if (at == end)
		return (struct rf_frame){ { at, 0 }, end, true };
	if (*at == '{')
		return frame_object(at, end);
	const char *stop = *at == '"' ? string_end(at, end) : end;
	if (stop < end && *stop == '"')
		return (struct rf_frame){ { at, 0 }, stop + 1, true };
	return rf_frame_line(at, end);
}

struct rf_frame rf_frame_next(const struct rf_framing *framing, const char *at, const char *end, bool final)
{
	switch (framing->kind) {
	case RF_FRAME_PIECES:
		return frame_pieces(framing->pieces, at, end);
	case RF_FRAME_CSV:
		return frame_csv(framing->delimiter, at, end, final);
	case RF_FRAME_DOCUMENTS:
		return frame_document(at, end);
	default:
		return rf_frame_line(at, end);
	}
}

size_t rf_whole_records(const struct rf_framing *framing, struct rf_str text, bool final)
{
	const char *at = text.ptr, *end = rf_end(text);
	if (text.len == 0)
		return 0;
	if (framing->kind == RF_FRAME_LINES || (framing->kind == RF_FRAME_CSV && !memchr(at, '"', text.len))) {
		const char *line_end = memrchr(at, '\n', text.len);
		return line_end ? (size_t)(line_end + 1 - at) : 0;
	}
	for (struct rf_frame frame; at < end && (frame = rf_frame_next(framing, at, end, final)).whole;)
		at = frame.next;
	return (size_t)(at - text.ptr);
}

int64_t rf_count_line_ends(const char *at, const char *end)
{
	int64_t count = 0;
	for (; (at = rf_find(at, end, '\n')) < end; at++)
		count++;
	return count;
}

const char *rf_text_problem(struct rf_str head)
{
	static const struct {
		const char *magic, *problem;
	} kinds[] = {
		{ "\xff\xfe", "it is UTF-16 text (save it as UTF-8, or use iconv -f UTF-16 -t UTF-8)" },
		{ "\xfe\xff", "it is UTF-16 text (save it as UTF-8, or use iconv -f UTF-16 -t UTF-8)" },
		{ "PK\x03\x04", "it is a zip file or a spreadsheet (unzip it, or save it as CSV)" },
		{ "\x04\x22\x4d\x18", "it is compressed with lz4 (pipe it through lz4 -dc)" },
		{ "SQLite format 3", "it is an SQLite file (name a store by itself, uncompressed)" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (rf_str_starts(head, rf_str_of(kinds[i].magic)))
			return kinds[i].problem;
	if (!rf_contains(head, RF_STR("\n")) && rf_contains(rf_trim(head), RF_STR("\r")))
		return "its lines end in a bare carriage return (convert it with tr '\\r' '\\n')";
	return NULL;
}

/* Most runs of 64 bytes have one line end or none, and a branch between those two would be hard to predict. */
size_t rf_find_line_ends(struct rf_str text, uint16_t offsets[RF_LINE_END_SEARCH_BYTES + 1])
{
	size_t count = 0;
	for (size_t begin = 0; begin < text.len; begin += 64) {
		uint64_t hits = rf_hits_in_64(text.ptr + begin, '\n');
		if (G_UNLIKELY(text.len - begin < 64))
			hits &= (UINT64_C(1) << (text.len - begin)) - 1;
		do {
			offsets[count] = (uint16_t)(begin + (unsigned)__builtin_ctzll(hits | UINT64_C(1) << 63));
			count += hits != 0;
		} while (G_UNLIKELY(hits &= hits - 1));
	}
	return count;
}
