/* Writes a result as CSV: its main table or, if it has none, its single figures as rows of key and value. */
#include "render/text.h"
#include "render/value.h"
#include "render/view.h"

#include <csv.h>

static bool starts_formula(const char *text)
{
	text += strspn(text, " \n");
	return *text && strchr("=+-@", *text);
}

static void quote_from(GString *row, size_t start)
{
	g_autofree char *field = g_strdup(row->str + start);
	size_t bytes = row->len - start;
	size_t quoted_bytes = csv_write(NULL, 0, field, bytes);
	g_string_set_size(row, start + quoted_bytes);
	csv_write(row->str + start, quoted_bytes, field, bytes);
}

static void append_text(GString *row, const char *text)
{
	size_t start = row->len;
	rf_append_prose(row, text, "\n", &(struct rf_render_options){ 0 });
	if (starts_formula(row->str + start))
		g_string_insert_c(row, (gssize)start, '\'');
	/* Spreadsheets in many countries split cells at a semicolon, and a formula could start after it. */
	if (strpbrk(row->str + start, ",;\"\n") || row->str[start] == ' ')
		quote_from(row, start);
}

void rf_append_csv_field(GString *row, struct rf_value value)
{
	char number[RF_NUMBER_BYTES];
	if (value.type == RF_TEXT || value.type == RF_CALLER)
		append_text(row, value.text);
	else if (value.type == RF_TIME)
		g_string_append(row, rf_time_rfc3339(value.integer).text);
	else if (value.type != RF_NULL)
		g_string_append_len(row, number, rf_put_number(number, value) - number);
}

#define HEADER_ROW SIZE_MAX

static void append_row(GString *text, const struct rf_table *table, size_t row)
{
	bool first = true;
	for (size_t i = 0; i < table->column_count; i++) {
		const char *key = table->columns[i].key;
		if (!key)
			continue;
		if (!first)
			g_string_append_c(text, ',');
		first = false;
		rf_append_csv_field(text, row == HEADER_ROW ? rf_text(key) : rf_table_cell(table, row, i));
	}
	g_string_append_c(text, '\n');
}

static void write_tables(FILE *out, GString *text, const GPtrArray *tables, const struct rf_render_options *options)
{
	g_autoptr(rf_node) owner = rf_object_new();
	const struct rf_table first = rf_table_for_scripts(tables->pdata[0], options, owner);
	append_row(text, &first, HEADER_ROW);
	g_autofree char *first_header = g_strdup(text->str);
	for (guint i = 0; i < tables->len; i++) {
		const struct rf_table named = rf_table_for_scripts(tables->pdata[i], options, owner), *table = &named;
		g_autoptr(GString) header = g_string_new(NULL);
		append_row(header, table, HEADER_ROW);
		if (strcmp(header->str, first_header) != 0)
			continue;
		struct rf_script_rows rows = rf_rows_for_scripts(table, options);
		while (rf_flush_text_if_full(out, text) && rf_next_script_row(&rows))
			append_row(text, table, rows.row);
		/* The quote is left open, so that a strict reader of CSV fails too. */
		if (rows.is_broken)
			g_string_append(text, "\"ratefit: an error cut these rows short\n");
	}
}

/* Keys are paths, as in input.lines and candidates.0.name. */
static void append_figures(GString *text, const rf_node *node, const char *path)
{
	if (node->kind == RF_SCALAR) {
		append_text(text, path);
		g_string_append_c(text, ',');
		rf_append_csv_field(text, node->value);
		g_string_append_c(text, '\n');
	}
	for (guint i = 0; node->children && i < node->children->len; i++) {
		const rf_node *child = node->children->pdata[i];
		g_autofree char *step = node->kind == RF_LIST ? g_strdup_printf("%u", i) : g_strdup(child->key);
		if (!step && child->kind != RF_OBJECT)
			continue;
		g_autofree char *longer = g_strconcat(path, *path && step ? "." : "", step, NULL);
		append_figures(text, child, longer);
	}
}

void rf_write_csv(FILE *out, const rf_node *result, const struct rf_render_options *options)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GPtrArray) tables = rf_main_tables(result);
	if (tables->len) {
		write_tables(out, text, tables, options);
	} else {
		g_string_append(text, "key,value\n");
		append_figures(text, result, "");
	}
	rf_flush_text(out, text);
}
