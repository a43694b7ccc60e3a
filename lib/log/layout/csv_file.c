/* Loads a CSV file into memory with the same code that splits CSV logs, after searching for its header row. */
#include "log/layout/csv_file.h"

#include "base/file.h"
#include "log/layout/layout.h"
#include "log/text/framing.h"

#define MOST_FILE_BYTES ((size_t)256 << 20)
#define NAME_BYTES 64

struct rf_csv {
	GPtrArray *headings;
	GPtrArray *cells; /* row by row */
	GArray *lines; /* each row's line number */
	GStringChunk *texts;
	rf_layout *layout; /* NULL until the header is found */
	struct rf_framing framing;
};

static int column_among(const GPtrArray *names, size_t count, const char *heading)
{
	char wanted[NAME_BYTES], name[NAME_BYTES];
	rf_normalize_name(heading, wanted, sizeof(wanted));
	for (size_t column = 0; column < count; column++) {
		rf_normalize_name(names->pdata[column], name, sizeof(name));
		if (strcmp(name, wanted) == 0)
			return (int)column;
	}
	return -1;
}

static void try_header(rf_csv *csv, struct rf_str record, const char *const *headings)
{
	char delimiter = rf_likely_delimiter(record);
	g_autoptr(rf_layout) layout = rf_delimited_layout(record, delimiter, delimiter, true);
	while (*headings && column_among(layout->names, layout->names->len, *headings) < 0)
		headings++;
	if (!*headings)
		return;
	g_ptr_array_extend(csv->headings, layout->names, NULL, NULL);
	csv->framing = (struct rf_framing){ RF_FRAME_CSV, delimiter };
	csv->layout = g_steal_pointer(&layout);
}

static bool add_row(rf_csv *csv, struct rf_str record, int64_t line, struct rf_split *split)
{
	size_t columns = csv->layout->names->len;
	int outcome = csv->layout->split(csv->layout, record, columns, split);
	if (outcome != RF_RECORD_READ)
		return outcome == RF_RECORD_OTHER;
	g_autoptr(GString) cell = g_string_new("");
	for (size_t column = 0; column < columns; column++) {
		g_string_truncate(cell, 0);
		if (split->values[column].len)
			rf_append_valid_utf8(cell, split->values[column]);
		g_ptr_array_add(csv->cells, g_string_chunk_insert(csv->texts, cell->str));
	}
	g_array_append_val(csv->lines, line);
	return true;
}

/* Returns the line that could not be read, or 0. */
static int64_t read_rows(rf_csv *csv, struct rf_str text, const char *const *headings)
{
	g_autoptr(rf_split) split = rf_split_new(1);
	const char *at = text.ptr, *end = rf_end(text);
	int64_t line = 1;
	while (at < end) {
		struct rf_frame frame = rf_frame_next(&csv->framing, at, end, true);
		if (!csv->layout)
			try_header(csv, frame.record, headings);
		else if (!add_row(csv, frame.record, line, split))
			break;
		rf_arena_reset(&split->arena);
		line += rf_count_line_ends(at, frame.next);
		at = frame.next;
	}
	return at < end ? line : 0;
}

static bool parse(rf_csv *csv, const char *path, struct rf_str text, const char *const *headings, GError **error)
{
	const char *problem = rf_text_problem(text);
	if (problem)
		return rf_fail_at(error, path, 0, "%s", problem);
	g_auto(rf_arena) arena = { 0 };
	int64_t line = read_rows(csv, rf_arena_copy(&arena, rf_skip_byte_order_mark(text)), headings);
	if (line)
		return rf_fail_at(
			error, path, line,
			"the row has an open quote, or more cells than the header (quote a cell that holds '%c')",
			csv->framing.delimiter);
	return csv->layout || rf_fail_at(error, path, 0, "no row has the heading '%s' (add a header row)", headings[0]);
}

rf_csv *rf_csv_read(const char *path, const char *const *headings, GError **error)
{
	g_autoptr(GString) text = rf_read_file(path, MOST_FILE_BYTES, error);
	if (!text)
		return NULL;
	g_autoptr(rf_csv) csv = g_new0(rf_csv, 1);
	*csv = (rf_csv){ g_ptr_array_new(), g_ptr_array_new(), g_array_new(FALSE, FALSE, sizeof(int64_t)),
			 g_string_chunk_new(4096) };
	return parse(csv, path, (struct rf_str){ text->str, text->len }, headings, error) ? g_steal_pointer(&csv)
											  : NULL;
}

void rf_csv_free(rf_csv *csv)
{
	if (!csv)
		return;
	g_ptr_array_unref(csv->headings);
	g_ptr_array_unref(csv->cells);
	g_array_unref(csv->lines);
	g_string_chunk_free(csv->texts);
	rf_layout_unref(csv->layout);
	g_free(csv);
}

int rf_csv_column(const rf_csv *csv, const char *heading)
{
	return column_among(csv->headings, csv->headings->len, heading);
}

int rf_csv_columns(const rf_csv *csv)
{
	return (int)csv->headings->len;
}

const char *rf_csv_heading(const rf_csv *csv, int column)
{
	return csv->headings->pdata[column];
}

size_t rf_csv_rows(const rf_csv *csv)
{
	return csv->lines->len;
}

const char *rf_csv_cell(const rf_csv *csv, size_t row, int column)
{
	return column < 0 ? "" : csv->cells->pdata[row * csv->layout->names->len + (size_t)column];
}

int64_t rf_csv_line(const rf_csv *csv, size_t row)
{
	return g_array_index(csv->lines, int64_t, row);
}

char rf_csv_decimal_mark(const rf_csv *csv)
{
	return csv->framing.delimiter == ';' ? ',' : '.';
}
