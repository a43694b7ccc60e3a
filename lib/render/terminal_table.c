/*
 * Lays out a table to fit the terminal's width. It first wraps the headings, and then the widest text. If the table is
 * still too wide, it continues below in further panels, each of which repeats the first column. A figure is never cut.
 */
#include "render/terminal.h"
#include "render/text.h"
#include "render/value.h"
#include "render/view.h"

#define GAP 2
#define NARROWEST_TEXT 20
#define MOST_CELL_LINES 8
#define MOST_HEADING_LINES 3
/* With no width to fit, a longer cell runs past its column, so that one long name does not pad every row. */
#define WIDEST_PADDING 120
#define UNLIMITED_TABLE_WIDTH 120
#define HEADING_ROW SIZE_MAX

struct column {
	struct rf_view_column view;
	char *heading;
	size_t cells_width; /* the width of the widest cell */
	size_t width, narrowest;
	bool holds_names;
};

struct layout {
	struct rf_terminal *terminal;
	const struct rf_table *table;
	size_t indent, row_count, column_count;
	struct column *columns;
	GString *cell;
};

/* A panel shows the first column, and the columns from `begin` up to but not including `end`. */
struct panel {
	size_t begin, end;
};

static const char *cell_words(const struct layout *layout, struct rf_value value)
{
	g_string_truncate(layout->cell, 0);
	rf_append_words(layout->cell, value, layout->terminal->options);
	return layout->cell->str;
}

static size_t wrapped_heading_width(const struct column *column, size_t least, guint most_lines)
{
	for (size_t width = MAX(least, 1);; width++) {
		g_autoptr(GPtrArray) lines = rf_wrap(column->heading, width, false);
		if (lines->len > most_lines)
			continue;
		for (guint i = 0; i < lines->len; i++)
			least = MAX(least, rf_text_width(lines->pdata[i]));
		return least;
	}
}

/* How far a cell may be narrowed: a name to two or three lines, and prose to about three of whole words. */
static size_t narrowest_cell(const char *text, size_t width, bool is_name)
{
	size_t least = is_name ? NARROWEST_TEXT : MAX(width / 3, NARROWEST_TEXT / 2);
	g_autoptr(GPtrArray) words = width > least && !is_name ? rf_wrap(text, 1, false) : NULL;
	for (guint i = 0; words && i < words->len; i++)
		least = MAX(least, rf_text_width(words->pdata[i]));
	return MIN(width, MIN(least, NARROWEST_TEXT));
}

static struct column measure_column(const struct layout *layout, struct rf_view_column view)
{
	struct column column = { .view = view, .heading = g_strdup(cell_words(layout, rf_text(view.label))) };
	size_t least_width = 0;
	for (size_t row = 0; row < layout->row_count; row++) {
		struct rf_value value = rf_table_cell(layout->table, row, view.index);
		size_t width = rf_text_width(cell_words(layout, value));
		bool is_name = value.type == RF_CALLER || (value.type == RF_TEXT && !strchr(value.text, ' '));
		bool may_wrap = is_name ? layout->terminal->options->may_cut_names
					: value.type == RF_TEXT || value.type == RF_NULL;
		least_width = MAX(least_width, may_wrap ? narrowest_cell(layout->cell->str, width, is_name) : width);
		column.cells_width = MAX(column.cells_width, width);
		column.holds_names = column.holds_names || is_name;
	}
	column.cells_width = MIN(column.cells_width, WIDEST_PADDING);
	column.narrowest = wrapped_heading_width(&column, MIN(least_width, WIDEST_PADDING), MOST_HEADING_LINES);
	return column;
}

static size_t panel_width(const struct layout *layout, struct panel panel)
{
	size_t width = layout->indent + layout->columns[0].width;
	for (size_t i = panel.begin; i < panel.end; i++)
		width += GAP + layout->columns[i].width;
	return width;
}

static bool all_fit(const struct layout *layout, size_t width)
{
	return panel_width(layout, (struct panel){ 1, layout->column_count }) <= width;
}

static void wrap_headings(struct layout *layout, guint most_lines)
{
	for (size_t i = 0; i < layout->column_count; i++) {
		struct column *column = &layout->columns[i];
		column->width = wrapped_heading_width(column, column->cells_width, most_lines);
	}
}

static void fit_headings(struct layout *layout, size_t width)
{
	for (guint lines = 1; lines <= MOST_HEADING_LINES && (lines == 1 || !all_fit(layout, width)); lines++)
		wrap_headings(layout, lines);
}

/* Narrows the widest text, but to no less than `least` cells. */
static void narrow_text(struct layout *layout, size_t width, size_t least)
{
	while (!all_fit(layout, width)) {
		struct column *widest = NULL;
		for (size_t i = 0; i < layout->column_count; i++) {
			struct column *column = &layout->columns[i];
			if (column->width > MAX(column->narrowest, least) && (!widest || column->width > widest->width))
				widest = column;
		}
		if (!widest)
			return;
		widest->width--;
	}
}

/* The panel after `panel`, which takes at least one further column if any is left. */
static struct panel next_panel(const struct layout *layout, struct panel panel, size_t width)
{
	panel = (struct panel){ panel.end, MIN(panel.end + 1, layout->column_count) };
	while (panel.end < layout->column_count &&
	       panel_width(layout, (struct panel){ panel.begin, panel.end + 1 }) <= width)
		panel.end++;
	return panel;
}

static size_t count_panels(const struct layout *layout, size_t width)
{
	size_t count = 0;
	for (struct panel panel = { 1, 1 }; panel.end < layout->column_count; count++)
		panel = next_panel(layout, panel, width);
	return count;
}

static size_t widest_panel(const struct layout *layout, size_t width)
{
	size_t widest = 0;
	for (struct panel panel = { 1, 1 }; panel.end < layout->column_count;) {
		panel = next_panel(layout, panel, width);
		widest = MAX(widest, panel_width(layout, panel));
	}
	return widest;
}

/* Chooses the column widths: as few panels as possible, and then the fewest heading lines and the widest text. */
static void fit_columns(struct layout *layout, size_t width)
{
	fit_headings(layout, width);
	narrow_text(layout, width, 0);
	size_t fewest = count_panels(layout, width);
	for (guint lines = 1; fewest > 1 && lines < MOST_HEADING_LINES; lines++) {
		wrap_headings(layout, lines);
		if (count_panels(layout, width) <= fewest && widest_panel(layout, width) <= width)
			return;
	}
	for (size_t least = width * 2 / 5; fewest > 1; least--) {
		fit_headings(layout, width);
		narrow_text(layout, width, least);
		if (least == 0 || count_panels(layout, width) <= fewest)
			return;
	}
}

static GPtrArray *cell_lines(const struct layout *layout, const struct column *column, size_t row)
{
	const struct rf_render_options *options = layout->terminal->options;
	if (row == HEADING_ROW)
		return rf_wrap(column->heading, column->width, false);
	struct rf_value value = rf_table_cell(layout->table, row, column->view.index);
	bool stays_whole = !options->width || (value.type == RF_CALLER && !options->may_cut_names);
	GPtrArray *lines = rf_wrap(cell_words(layout, value), stays_whole ? 0 : column->width, options->may_cut_names);
	if (options->may_cut_names && column->holds_names && lines->len > MOST_CELL_LINES) {
		g_ptr_array_set_size(lines, MOST_CELL_LINES - 1);
		g_ptr_array_add(lines, g_strdup("…"));
	}
	return lines;
}

static void append_padded(const struct layout *layout, const struct column *column, const char *text, bool is_heading)
{
	GString *out = layout->terminal->text;
	size_t width = rf_text_width(text);
	size_t padding = column->width > width ? column->width - width : 0;
	rf_append_spaces(out, column->view.holds_amounts ? padding : 0);
	rf_append_styled(out, text, is_heading ? RF_STYLE_DIM : RF_STYLE_PLAIN, layout->terminal->options->colour);
	rf_append_spaces(out, GAP + (column->view.holds_amounts ? 0 : padding));
}

static void end_line(GString *out)
{
	size_t length = out->len;
	while (length > 0 && out->str[length - 1] == ' ')
		length--;
	g_string_append_c(g_string_truncate(out, length), '\n');
}

static const struct column *panel_column(const struct layout *layout, struct panel panel, size_t place)
{
	return &layout->columns[place ? panel.begin + place - 1 : 0];
}

static void write_row(const struct layout *layout, struct panel panel, size_t row)
{
	g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	guint height = 0;
	for (size_t place = 0; place <= panel.end - panel.begin; place++) {
		GPtrArray *lines = cell_lines(layout, panel_column(layout, panel, place), row);
		height = MAX(height, lines->len);
		g_ptr_array_add(cells, lines);
	}
	for (guint line = 0; line < height; line++) {
		rf_append_spaces(layout->terminal->text, layout->indent);
		for (guint place = 0; place < cells->len; place++) {
			const GPtrArray *lines = cells->pdata[place];
			guint top = row == HEADING_ROW ? height - lines->len : 0;
			const char *text = line >= top && line - top < lines->len ? lines->pdata[line - top] : "";
			append_padded(layout, panel_column(layout, panel, place), text, row == HEADING_ROW);
		}
		end_line(layout->terminal->text);
	}
}

static void write_rule(const struct layout *layout, struct panel panel)
{
	rf_append_spaces(layout->terminal->text, layout->indent);
	for (size_t place = 0; place <= panel.end - panel.begin; place++) {
		const struct column *column = panel_column(layout, panel, place);
		g_string_truncate(layout->cell, 0);
		for (size_t i = 0; i < column->width; i++)
			g_string_append(layout->cell, "─");
		append_padded(layout, column, layout->cell->str, true);
	}
	end_line(layout->terminal->text);
}

static bool has_headings(const struct layout *layout)
{
	for (size_t i = 0; i < layout->column_count; i++)
		if (*layout->columns[i].heading)
			return true;
	return false;
}

static void write_panels(const struct layout *layout, size_t width)
{
	struct rf_terminal *terminal = layout->terminal;
	struct panel panel = { 1, 1 };
	do {
		panel = next_panel(layout, panel, width);
		if (panel.begin > 1)
			g_string_append_c(terminal->text, '\n');
		if (has_headings(layout)) {
			write_row(layout, panel, HEADING_ROW);
			write_rule(layout, panel);
		}
		for (size_t row = 0; row < layout->row_count && rf_flush_text_if_full(terminal->out, terminal->text);
		     row++)
			write_row(layout, panel, row);
	} while (panel.end < layout->column_count);
}

static void write_view(struct rf_terminal *terminal, const struct rf_table *table, const rf_view *view, size_t indent)
{
	g_autoptr(GString) cell = g_string_new(NULL);
	g_autofree struct column *columns = g_new(struct column, view->columns->len);
	struct layout layout = { terminal, table, indent, view->row_count, view->columns->len, columns, cell };
	for (size_t i = 0; i < layout.column_count; i++)
		columns[i] = measure_column(&layout, g_array_index(view->columns, struct rf_view_column, i));

	size_t width = terminal->options->width;
	if (width)
		fit_columns(&layout, width);
	else
		fit_headings(&layout, UNLIMITED_TABLE_WIDTH);
	write_panels(&layout, width ? width : SIZE_MAX);
	for (size_t i = 0; i < layout.column_count; i++)
		g_free(columns[i].heading);
}

void rf_terminal_table(struct rf_terminal *terminal, const struct rf_table *table, size_t indent)
{
	g_autoptr(rf_view) view = rf_view_new(table, terminal->options);
	if (view->row_count && view->columns->len)
		write_view(terminal, table, view, indent);
	for (guint i = 0; i < view->notes->len; i++)
		rf_terminal_prose(terminal, view->notes->pdata[i], RF_STYLE_DIM, indent);
}
