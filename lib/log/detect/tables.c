/* Detects the formats whose columns a header names, W3C and CSV, and finds where a later header changes them. */
#include "log/detect/search.h"
#include "log/format/field_guess.h"

#define HEADER_TRIES 20
#define W3C_FIELDS "#Fields:"

size_t rf_bytes_before_header(const struct rf_parser *parser, struct rf_str text)
{
	if (!parser->header) {
		const struct rf_str mark = RF_STR("\n" W3C_FIELDS);
		if (rf_str_starts(text, RF_STR(W3C_FIELDS)))
			return 0;
		const char *found = text.len ? memmem(text.ptr, text.len, mark.ptr, mark.len) : NULL;
		return found ? (size_t)(found + 1 - text.ptr) : text.len;
	}
	bool has_quotes = text.len && memchr(text.ptr, '"', text.len);
	for (const char *at = text.ptr, *end = rf_end(text); at < end;) {
		if (!has_quotes && rf_is_digit(*at)) { /* a fast path for the usual row */
			at = rf_find(at, end, '\n') + 1;
			continue;
		}
		struct rf_frame frame = rf_frame_next(&parser->framing, at, end, true);
		if (frame.whole && rf_looks_like_header(frame.record, parser->layout) &&
		    !rf_str_equal(rf_trim(rf_skip_byte_order_mark(frame.record)), rf_str_of(parser->header)))
			return (size_t)(at - text.ptr);
		at = frame.next;
	}
	return text.len;
}

/* Ends the head at the first header from `body` on, since the rows after that have other columns. */
static void stop_at_header(struct rf_head *head, const struct rf_parser *parser, const char *body)
{
	const char *stop = body + rf_bytes_before_header(parser, rf_str_between(body, rf_end(head->text)));
	head->complete |= stop < rf_end(head->text);
	head->text = rf_str_between(head->text.ptr, stop);
}

/* CloudFront separates its names by spaces, and its values by tabs. */
static rf_layout *w3c_layout(const struct rf_format_search *search, struct rf_str names, struct rf_str line)
{
	if (!names.ptr)
		return rf_starts_like(line, "9999-99-99?99:99:99") ? rf_iis_layout() : NULL;
	char between_names = ' ';
	if (!rf_contains(names, RF_STR(" ")))
		between_names = rf_likely_delimiter(names);
	char delimiter = between_names;
	if (rf_contains(line, RF_STR("\t")))
		delimiter = '\t';
	else if (between_names == '\t')
		delimiter = ' ';
	return rf_delimited_layout(rf_arena_copy(&search->batch->split->arena, names), between_names, delimiter, false);
}

bool rf_try_w3c(struct rf_format_search *search)
{
	struct rf_str names = { 0 }, line = { 0 };
	for (const char *at = search->head.text.ptr; rf_head_next(search, &at, &line) && *line.ptr == '#';)
		if (rf_str_starts(line, RF_STR(W3C_FIELDS)))
			names = rf_trim(rf_str_between(line.ptr + strlen(W3C_FIELDS), rf_end(line)));
	g_autoptr(rf_layout) layout = line.len && *line.ptr != '#' ? w3c_layout(search, names, line) : NULL;
	if (!layout)
		return false;
	struct rf_format_search part = *search;
	stop_at_header(&part.head, &part.partial_parser, line.ptr);
	g_autoptr(GArray) lines = rf_sample_lines(&part, line.ptr);
	if (rf_count_fitting(&part, layout, lines) == 0)
		return false;
	g_auto(rf_field_samples) samples;
	rf_field_samples_of_layout(&samples, layout, lines, search->batch->split);
	const struct rf_format *format = rf_format_shown(search, RF_FORMAT_W3C, &samples);
	return format && rf_try_format(&part, format, layout, &samples);
}

static const struct rf_format *table_format(const struct rf_format_search *search, const rf_layout *layout)
{
	g_autoptr(GArray) no_lines = g_array_new(FALSE, FALSE, sizeof(struct rf_str));
	g_auto(rf_field_samples) names;
	rf_field_samples_of_layout(&names, layout, no_lines, search->batch->split);
	return rf_format_shown(search, RF_FORMAT_TABLE, &names);
}

static bool try_header(struct rf_format_search *search, struct rf_str header, const char *body)
{
	header = rf_skip_byte_order_mark(header);
	char delimiter = rf_likely_delimiter(header);
	g_autoptr(rf_layout) cells = rf_delimited_layout(header, delimiter, delimiter, true);
	const struct rf_format *format = table_format(search, cells);
	if (!format)
		return false;
	g_autoptr(rf_layout) layout = format->metadata_paths
					      ? rf_json_cell_layout(cells, "metadata", format->metadata_paths)
					      : rf_layout_ref(cells);
	g_autofree char *text = g_strstrip(g_strndup(header.ptr, header.len));
	struct rf_format_search table = *search;
	table.partial_parser.framing = (struct rf_framing){ RF_FRAME_CSV, delimiter };
	table.partial_parser.header = text;
	table.partial_parser.body_offset = body - search->head.text.ptr;
	struct rf_parser header_finder = { .framing = table.partial_parser.framing, .layout = layout, .header = text };
	stop_at_header(&table.head, &header_finder, body);
	g_autoptr(GArray) rows = rf_sample_lines(&table, body);
	return rf_try_layout(&table, format, layout, rows);
}

/* A header is short and mostly letters. This keeps a row of data, which may hold a key, out of error messages. */
static bool could_be_header(struct rf_str line)
{
	size_t letters = 0, digits = 0;
	for (size_t i = 0; i < line.len; i++) {
		if (line.ptr[i] == '\0' || line.ptr[i] == '{' || line.ptr[i] == '?')
			return false;
		letters += g_ascii_isalpha(line.ptr[i]);
		digits += rf_is_digit(line.ptr[i]);
	}
	return letters > 4 * digits && line.len < RF_SHORT_HEAD_BYTES;
}

static bool starts_with_digit(struct rf_str line)
{
	return rf_is_digit(line.ptr[*line.ptr == '"']);
}

bool rf_try_table(struct rf_format_search *search)
{
	const char *at = search->head.text.ptr;
	struct rf_str line;
	bool after_header = false;
	for (int tries = 0; tries < HEADER_TRIES && rf_head_next(search, &at, &line); tries++) {
		if (could_be_header(line) && try_header(search, line, at))
			return true;
		/* What precedes the header is skipped as a title, so that must not be rows of an earlier table. */
		if (after_header && starts_with_digit(line))
			return false;
		after_header |= rf_looks_like_header(line, NULL);
	}
	return false;
}

void rf_detect_at_header(const struct rf_parser *current, struct rf_head head, struct rf_batch *batch,
			 struct rf_detection *found)
{
	*found = (struct rf_detection){ 0 };
	struct rf_format_search search = { head, batch, { .options = current->options }, found };
	struct rf_frame header = rf_frame_line(head.text.ptr, rf_end(head.text));
	struct rf_parser header_finder = *current;
	g_autofree char *text = g_strndup(header.record.ptr, header.record.len);
	header_finder.header = current->header ? text : NULL;
	stop_at_header(&search.head, &header_finder, header.next);
	if (current->header)
		try_header(&search, header.record, header.next);
	else
		rf_try_w3c(&search);
	bool has_rows = false;
	struct rf_str row;
	for (const char *at = header.next; !has_rows && rf_head_next(&search, &at, &row);)
		has_rows =
			*row.ptr != '#' && rf_end(row) < rf_end(search.head.text); /* a last row may be half-written */
	if (!found->parser && !found->problem && has_rows)
		found->problem =
			g_strdup(found->why_not ? found->why_not : "the rows below it do not have its columns");
	if (found->parser)
		found->parser->body_offset = 0;
	rf_arena_reset(&batch->split->arena);
}
